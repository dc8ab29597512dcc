"""Goes down the rows of `missing`, and does with each what a person says."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import Literal, Protocol

from relbranch.commands.missing import Missing, MissingChange, append
from relbranch.commands.shortlist.dismiss import dismiss
from relbranch.errors import RelbranchError
from relbranch.working_copy import WorkingCopy

Decision = Literal["take", "pass", "dismiss", "quit"]


class Reviewer(Protocol):
    def decide(self, row: MissingChange, number: int, count: int) -> Decision: ...

    def reason(self) -> str:
        """Gives why the row is dismissed, or nothing to be asked about the row again."""

    def tell(self, error: RelbranchError) -> None: ...


@dataclass(frozen=True)
class Review:
    branch: str
    taken: tuple[str, ...]
    """In the order in which to pick them."""
    dismissed: tuple[str, ...]
    manifest: Path | None
    added: tuple[str, ...]


def review(copy: WorkingCopy, missing: Missing, reviewer: Reviewer, manifest: Path | None) -> Review:
    """Ctrl-C ends it as `quit` does, so that no decision is lost."""
    decided: dict[str, Decision] = {}
    for number, row in enumerate(missing.changes, 1):
        try:
            decision = _decision(copy, reviewer, row, number, len(missing.changes))
        except KeyboardInterrupt:
            break
        if decision == "quit":
            break
        decided[str(row.change.ref)] = decision
    taken = [each.change for each in missing.oldest_first if decided.get(str(each.change.ref)) == "take"]
    return Review(
        missing.branch,
        tuple(str(each.ref) for each in taken),
        tuple(ref for ref, decision in decided.items() if decision == "dismiss"),
        manifest,
        append(copy, manifest, taken) if manifest and taken else (),
    )


def _decision(copy: WorkingCopy, reviewer: Reviewer, row: MissingChange, number: int, count: int) -> Decision:
    while (decision := reviewer.decide(row, number, count)) == "dismiss":
        if reason := reviewer.reason():
            try:
                dismiss(copy, row.change.ref, reason)
                break
            except RelbranchError as error:
                reviewer.tell(error)
    return decision
