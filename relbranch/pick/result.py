"""What picking a series gives. The table, the JSON, the lock and the description all read this."""

from __future__ import annotations

from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from relbranch.history.changes import Change, Origin
from relbranch.pick.checks.fidelity import Fidelity
from relbranch.pick.checks.model import Problem
from relbranch.pick.series import Entry, MergeForm

if TYPE_CHECKING:
    from relbranch.pick.checks.names.check import Undefined

Status = Literal["picked", "resolved", "present", "empty", "skipped", "conflict"]
AdviceKind = Literal["reverted", "follow-up", "prerequisite", "moved", "landed", "cites"]


@dataclass(frozen=True)
class Advice:
    """What upstream's history says of an entry."""

    kind: AdviceKind
    commits: tuple[str, ...]
    statement: str
    details: tuple[str, ...] = ()
    hint: str | None = None
    """What the release engineer can do about it. Reviewers are shown only the statement."""

    @property
    def message(self) -> str:
        return f"{self.statement}; {self.hint}" if self.hint else self.statement

    def to_json(self) -> dict[str, Any]:
        return {
            "kind": self.kind,
            "commits": list(self.commits),
            "message": self.message,
            "details": list(self.details),
        }


@dataclass(frozen=True)
class Reason:
    """The ground for a warning about an entry as a whole."""

    kind: Literal["unmerged", "unused-key", "skipped-but-present"]
    statement: str
    hint: str | None = None

    @property
    def message(self) -> str:
        return f"{self.statement}; {self.hint}" if self.hint else self.statement


@dataclass(frozen=True)
class Pick:
    """What became of one source commit."""

    change: Change
    status: Status
    onto: str
    """The commit that it was tried on."""
    commit: str | None = None
    evidence: str | None = None
    conflicts: tuple[str, ...] = ()
    """The paths that conflicted, resolved or not."""
    strategies: dict[str, str] = field(default_factory=dict)
    record: Path | None = None
    proposal: str | None = None
    """Where the record's resolution came from, if it was an accepted proposal."""
    fidelity: Fidelity | None = None
    warnings: tuple[str, ...] = ()
    refusals: tuple[str, ...] = ()
    """Why a strategy or a record did not resolve the conflict."""
    other_revision: bool = False
    can_be_resolved: bool = True
    """False for a patch that cannot be merged, and so has no conflict to open."""
    driver_paths: tuple[str, ...] = ()
    """Those of the open conflicts that only a merge driver causes."""
    problems: tuple[Problem, ...] = ()
    merge: Change | None = None
    """The merge that the entry names, if this is one of its own commits."""
    clean_form: MergeForm | None = None
    """For a conflict in a merge's commit: how else that merge would apply."""


@dataclass(frozen=True)
class EntryResult:
    entry: Entry
    origin: Origin | None
    """None for a skipped entry."""
    picks: tuple[Pick, ...]
    tip: str
    """The branch after this entry."""
    tree: str
    committer: str
    provisional: bool
    """An earlier entry that touches one of its files is in conflict, and resolving it may change this result."""
    advice: tuple[Advice, ...] = ()
    reasons: tuple[Reason, ...] = ()
    merge_form: MergeForm | None = None
    """How its merges were picked, if it has any."""
    names: tuple[Undefined, ...] = ()
    """What it uses and the series' final tree lacks, whether the entry allows that or not."""
    not_checked: tuple[str, ...] = ()
    """Its source files whose names could not be judged."""

    @property
    def status(self) -> Status:
        found = {pick.status for pick in self.picks}
        order: tuple[Status, ...] = ("conflict", "resolved", "picked", "present", "empty")
        return next(
            (status for status in order if status in found), "skipped" if self.entry.skip else "empty"
        )

    @property
    def title_commit(self) -> str | None:
        """The commit whose title stands for the entry."""
        if not self.picks:
            return None
        first = self.picks[0]
        return (first.merge if first.merge and not first.merge.since else first.change).commit

    @property
    def sources(self) -> tuple[str, ...]:
        return (
            tuple(change.commit for change in self.origin.changes if not change.patch) if self.origin else ()
        )

    @property
    def commits(self) -> tuple[str, ...]:
        return () if self.status == "conflict" else tuple(pick.commit for pick in self.picks if pick.commit)

    @property
    def conflicts(self) -> tuple[str, ...]:
        """The open conflict's paths, or else those that were resolved."""
        picks = [pick for pick in self.picks if pick.status == "conflict"] or self.picks
        return tuple(dict.fromkeys(path for pick in picks for path in pick.conflicts))

    @property
    def evidence(self) -> str | None:
        reasons = dict.fromkeys(pick.evidence for pick in self.picks if pick.evidence)
        return self.entry.skip or "; ".join(reasons) or None

    @property
    def warnings(self) -> tuple[str, ...]:
        return (*(each.message for each in self.reasons), *self.pick_warnings)

    @property
    def pick_warnings(self) -> tuple[str, ...]:
        """Those about what was built. A problem that `force` settles is among them."""
        of_picks = (warning for pick in self.picks for warning in pick.warnings)
        forced = (each.message for pick in self.picks for each in pick.problems if self._is_forced(each))
        return tuple(dict.fromkeys((*of_picks, *forced)))

    @property
    def problems(self) -> tuple[Problem, ...]:
        """Those that the entry does not settle. Each is a finding."""
        picks = () if self.status == "conflict" else self.picks
        return tuple(each for pick in picks for each in pick.problems if not self._is_forced(each))

    @property
    def undefined(self) -> tuple[Undefined, ...]:
        """The names that the entry does not allow. They are a finding."""
        return tuple(each for each in self.names if each.name not in self.entry.allow_undefined)

    def _is_forced(self, problem: Problem) -> bool:
        return bool(self.entry.force) and problem.kind != "merge-edits"

    @property
    def fidelity(self) -> Fidelity | None:
        found = {pick.fidelity for pick in self.picks if pick.commit in self.commits}
        if "adapted" in found:
            return "adapted"
        if found and ("partial" in found or any(not pick.commit for pick in self.picks)):
            return "partial"
        return "identical" if "identical" in found else None

    def to_json(self) -> dict[str, Any]:
        return {
            "ref": self.entry.ref,
            "group": self.entry.group,
            "line": self.entry.place.line,
            "status": self.status,
            "provisional": self.provisional,
            "landing": self.origin.landing if self.origin else None,
            "sources": list(self.sources),
            "commits": list(self.commits),
            "conflicts": list(self.conflicts),
            "fidelity": self.fidelity,
            "evidence": self.evidence,
            "advice": [each.to_json() for each in self.advice],
            "warnings": list(self.warnings),
            "temporary": self.entry.temporary,
            "as": self.merge_form,
            "problems": [each.to_json() for each in self.problems],
            "undefined": [each.to_json() for each in self.undefined],
            "not_checked": list(self.not_checked),
        }


@dataclass(frozen=True)
class PickResult:
    base: str
    base_tree: str
    entries: tuple[EntryResult, ...]

    @property
    def complete(self) -> bool:
        """No conflict is open, so `head` and `tree` are the release's."""
        return all(result.status != "conflict" for result in self.entries)

    @property
    def head(self) -> str:
        return self.entries[-1].tip if self.entries else self.base

    @property
    def tree(self) -> str:
        return self.entries[-1].tree if self.entries else self.base_tree

    @property
    def commits(self) -> tuple[str, ...]:
        return tuple(commit for result in self.entries for commit in result.commits)
