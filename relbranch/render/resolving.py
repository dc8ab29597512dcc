"""What `resolve` did, and what to do next."""

from __future__ import annotations

import shlex
from pathlib import Path

from relbranch.manifest.model import Manifest
from relbranch.release.assembly import command_for
from relbranch.release.resolve.recording import Recorded
from relbranch.release.resolve.resolving import Opened
from relbranch.render.terminal import print_json, say
from relbranch.wording import listed


def report_opened(manifest: Manifest, opened: Opened | None, *, as_json: bool) -> None:
    if as_json and opened:
        details = {"entry": opened.entry, "worktree": str(opened.folder), "conflicts": list(opened.conflicts)}
        print_json({"ok": True, "state": "open", **details})
    elif as_json:
        print_json({"ok": True, "state": "clean"})
    elif opened is None:
        say("", "", "Nothing conflicts. To adapt a clean pick, name it with --edit.")
    else:
        command = command_for("resolve", manifest)
        for obstacle in opened.obstacles:
            say("note", "bold", obstacle)
        lines = [f"{opened.entry} is open in", f"  {shlex.quote(str(opened.folder))}"]
        lines += (f"conflict ({', '.join(kinds)}): {path}" for path, kinds in opened.conflicts.items())
        lines += [
            "",
            f"Edit the files there{', or run `git mergetool`' if opened.conflicts else ''}. Then, from here:",
        ]
        say(
            "",
            "",
            "\n".join([*lines, f"  {command} --continue", f"  {command} --abort     (to discard the work)"]),
        )


def report_recorded(manifest: Manifest, recorded: Recorded, *, as_json: bool) -> None:
    if as_json:
        details = {
            "conflicts": list(recorded.conflicts),
            "other_edits": list(recorded.other_edits),
            "warnings": _warnings(recorded),
        }
        print_json(
            {
                "ok": True,
                "state": "recorded",
                "entry": recorded.entry,
                "record": str(recorded.path),
                **details,
            }
        )
        return
    say("", "", f"Recorded {recorded.entry} in {recorded.path}: commit it with the manifest.")
    if recorded.conflicts and recorded.other_edits:
        say("note", "bold", f"it also edits {listed(recorded.other_edits)}, which did not conflict")
    for warning in _warnings(recorded):
        say("warning", "bold yellow", warning)
    say("", "", f"Next: {command_for('build', manifest, update=recorded.is_update)}")


def _warnings(recorded: Recorded) -> list[str]:
    warnings = []
    if recorded.dropped_edits:
        warnings.append(f"a stale record also edited {listed(recorded.dropped_edits)}, and this one does not")
    if recorded.set_aside:
        places = listed(map(str, recorded.set_aside), most=3)
        warnings.append(f"ignored files are not recorded, and were moved to {places}")
    return warnings


def report_aborted(folder: Path, *, as_json: bool) -> None:
    if as_json:
        print_json({"ok": True, "state": "aborted"})
    else:
        say("", "", f"Discarded {folder}")
