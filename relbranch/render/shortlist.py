"""Asks at a terminal what to do with each row of `missing`."""

from __future__ import annotations

import sys

from relbranch.commands.missing import MissingChange
from relbranch.commands.shortlist.review import Decision, Review
from relbranch.errors import RelbranchError
from relbranch.hints import clone_command, manifest_command
from relbranch.manifest.defaults import FILE_NAME
from relbranch.render.keys import read_key
from relbranch.render.missing import details
from relbranch.render.terminal import console, plain, print_error, say
from relbranch.wording import counted, short_ids

_KEYS: dict[str, Decision] = {"t": "take", "p": "pass", "d": "dismiss", "q": "quit"}


class TerminalReviewer:
    def decide(self, row: MissingChange, number: int, count: int) -> Decision:
        facts = [f"{number} of {count}", row.verdict.status]
        facts += [f"score {row.rank.score:.1f}"] if row.rank else []
        facts += [] if row.applies is None else ["applies" if row.applies else "does not apply alone"]
        say()
        console().print(plain(f"{short_ids(str(row.change.ref))}  {row.change.subject}", "bold"))
        for line in (", ".join(facts), *details(row)):
            say(f"  {line}")
        return _KEYS[read_key(_KEYS)]

    def reason(self) -> str:
        console().print("Why? (Enter alone goes back)", end=" ")
        return sys.stdin.readline().strip()

    def tell(self, error: RelbranchError) -> None:
        print_error(error)


def print_review(review: Review) -> None:
    say(f"\nTook {counted(len(review.taken), 'change')}, and dismissed {len(review.dismissed)}.")
    if review.dismissed:
        say(f"Commit {FILE_NAME} to share what you dismissed.")
    if review.manifest and review.taken:
        say(f"Added {counted(len(review.added), 'entry', 'entries')} to {review.manifest}.")
        say(f"Next: {manifest_command('check', review.manifest)}")
    elif review.taken:
        say(f"Next: {clone_command('backport', *review.taken, '--to', review.branch)}")
