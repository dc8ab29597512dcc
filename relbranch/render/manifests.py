"""What `init` and `add` wrote."""

from __future__ import annotations

from typing import TYPE_CHECKING

from relbranch.render.terminal import say
from relbranch.wording import counted, short, short_ids

if TYPE_CHECKING:
    from relbranch.commands.add import Added
    from relbranch.commands.init import Started


def print_added(added: Added) -> None:
    for each in added.entries:
        say(f"Added {short_ids(each.entry.ref)}  {each.comment}".rstrip())
    for ref in added.moved:
        say(f"Moved {short_ids(ref)} up")
    if not (added.entries or added.moved):
        say("Nothing was added.")


def print_started(started: Started) -> None:
    if not started.tree:
        say(
            f"Wrote {started.manifest}. Check its `repo` and `branch`, then list changes with `relbranch add`."
        )
        return
    entries = counted(len(started.entries), "entry", "entries")
    say(f"Wrote {started.manifest}: {entries}, giving tree {short(started.tree)}.")
    for file in started.files:
        say(f"Wrote {file}")
