"""Takes a person through all open conflicts. Each choice is on disk before the next question."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal, Protocol

from relbranch.commands.add import Added, add_prerequisites
from relbranch.commands.resolve.modes import Resolving
from relbranch.commands.resolve.picks import Picks, work_tree_of
from relbranch.commands.resolve.results import FileReview, Opened, Recorded, review
from relbranch.conflicts.pending import PendingPick, Proposal
from relbranch.conflicts.tools import Verifier
from relbranch.conflicts.work_tree import OpenResolution
from relbranch.errors import Finding, RelbranchError
from relbranch.files import locked
from relbranch.manifest.reader import read_manifest
from relbranch.pick.result import Advice

Action = Literal["accept", "next", "prerequisites", "edit", "markers", "mergetool", "skip", "quit"]
_Outcome = Literal["done", "skip", "quit"]


@dataclass(frozen=True)
class Question:
    entry: str
    subject: str
    open_conflicts: int
    file: FileReview
    file_number: int
    file_count: int
    shown: int
    """Which of the file's proposals is on offer, counted from 0."""
    prerequisites: Advice | None
    obstacles: tuple[str, ...]
    actions: tuple[Action, ...]


class Person(Protocol):
    def ask(self, question: Question) -> Action:
        """Gives one of the question's actions."""

    def tell(self, news: Recorded | Added | RelbranchError) -> None: ...


@dataclass(frozen=True)
class Walked:
    recorded: tuple[Recorded, ...]
    still_open: tuple[str, ...]
    """The entries that are left in conflict."""
    opened: Opened | None
    """The folder, if there is unfinished work in it."""
    is_update: bool
    command: str
    """`resolve` with the options that it was given."""


def walk(resolving: Resolving, person: Person) -> Walked:
    """Starts with the open resolution, if there is one."""
    workspace, update = resolving.workspace, resolving.update
    work_tree = work_tree_of(workspace.manifest)
    recorded: list[Recorded] = []
    skipped: set[str] = set()
    while True:
        opened = OpenResolution.load(work_tree) if work_tree.folder.exists() else None
        update = opened.update if opened else update
        picks = Picks(workspace, resolving.tools, update=update, base=opened.base if opened else None)
        still_open = tuple(result.entry.ref for result, pick in picks if pick.status == "conflict")
        pending = picks.opened_as(opened) if opened else _next_conflict(picks, skipped, person)
        if not pending:
            return Walked(tuple(recorded), still_open, None, update, picks.command)
        current = _PickInProgress(picks, pending, opened, person, len(still_open))
        outcome = current.run()
        recorded += filter(None, [current.recorded])
        if outcome == "quit" or current.opened:
            left = Opened.of(pending, current.opened, picks.command) if current.opened else None
            return Walked(tuple(recorded), still_open, left, update, picks.command)
        if outcome == "skip":
            skipped.add(pending.entry.ref)
        workspace = workspace.with_manifest(read_manifest(workspace.manifest.path))


def _next_conflict(picks: Picks, skipped: set[str], person: Person) -> PendingPick | None:
    """Skips a conflict that cannot be opened, and passes over one that a skipped conflict may be causing."""
    for result, pick in picks:
        if pick.status == "conflict" and not result.provisional and result.entry.ref not in skipped:
            try:
                return picks.pending(result, pick)
            except Finding as reason:
                person.tell(reason)
                skipped.add(result.entry.ref)
    return None


class _PickInProgress:
    """Asks about each file of one pick. The folder is opened only for work that a record cannot hold yet."""

    def __init__(
        self,
        picks: Picks,
        pending: PendingPick,
        opened: OpenResolution | None,
        person: Person,
        open_conflicts: int,
    ) -> None:
        self._picks, self._pending, self._person = picks, pending, person
        self.opened, self._open_conflicts = opened, open_conflicts
        self.recorded: Recorded | None = None
        self._proposals = {path: list(each) for path, each in picks.proposals(pending).items()}
        self._prerequisites = picks.prerequisites(pending) if pending.conflicts else None
        self._verifier = Verifier(pending, picks.tools.verify)
        self._chosen: dict[str, Proposal] = {}
        self._shown = dict.fromkeys(self._proposals, 0)

    def run(self) -> _Outcome:
        if not self._proposals:
            # An adaptation has no file in conflict, so all there is to offer is the folder.
            self._folder()
            return "quit"
        paths = list(self._proposals)
        if self.opened:
            paths = self.opened.unfinished(self._pending) or paths
            for path in self._proposals:
                self._take_in_folder(path)
        while True:
            has_skipped = False
            for path in paths:
                outcome = self._decide(path, is_last=path == paths[-1] and not has_skipped)
                if outcome in ("quit", "done"):
                    return outcome
                has_skipped |= outcome == "skip"
            if has_skipped:
                return "skip"
            if self._record():
                return "done"
            paths = list(self._proposals)

    def _decide(self, path: str, *, is_last: bool) -> _Outcome | None:
        """Gives None once a proposal is accepted."""
        pending, proposals = self._pending, self._proposals[path]
        while True:
            action = self._person.ask(self._question(path))
            shown = proposals[self._shown[path]] if proposals else None
            if action == "skip" or action == "quit":
                return action
            if action == "next":
                self._shown[path] = (self._shown[path] + 1) % len(proposals)
            elif action == "prerequisites":
                self._person.tell(add_prerequisites(self._picks.workspace, self._picks.result_of(pending)))
                return "done"
            elif action != "accept":
                self._edit(path, None if action == "markers" else shown, with_mergetool=action == "mergetool")
            elif shown and (line := pending.marker_in(path, shown.entry)):
                self._person.tell(Finding(f"{path} still has a conflict marker, on line {line}"))
            elif shown:
                self._chosen[path] = shown
                if self.opened or not is_last:
                    self.opened = self._folder().with_files(pending, {path: shown})
                    self.opened.work_tree.mark_resolved(path)
                return None

    def _question(self, path: str) -> Question:
        pending, proposals = self._pending, self._proposals[path]
        has_lines = bool(pending.conflicts[path].text)
        offered: dict[Action, object] = {
            "accept": proposals,
            "next": len(proposals) > 1,
            # They would change the pick under the work that is in the folder.
            "prerequisites": self._prerequisites and not self.opened,
            "edit": (entry := pending.untouched(path).entry) and entry.is_file,
            "markers": has_lines,
            "mergetool": has_lines,
            "skip": True,
            "quit": True,
        }
        return Question(
            pending.entry.ref,
            pending.title,
            self._open_conflicts,
            review(pending, path, proposals),
            list(self._proposals).index(path) + 1,
            len(self._proposals),
            self._shown[path],
            self._prerequisites,
            pending.pick.obstacles,
            tuple(action for action, is_offered in offered.items() if is_offered),
        )

    def _folder(self) -> OpenResolution:
        self.opened = self.opened or self._picks.open(self._pending, ())
        return self.opened

    def _edit(self, path: str, start: Proposal | None, *, with_mergetool: bool) -> None:
        pending = self._pending
        # A file that is left out has no text to start from.
        start = start if start and start.entry else pending.untouched(path)
        self.opened = self._folder().with_files(pending, {path: start})
        work_tree = self.opened.work_tree
        try:
            work_tree.run_mergetool(path) if with_mergetool else work_tree.run_editor(path)
        except RelbranchError as error:
            self._person.tell(error)
        self._take_in_folder(path)

    def _take_in_folder(self, path: str) -> None:
        """Offers the file as it stands in the folder."""
        assert self.opened
        proposals, found = self._proposals[path], self.opened.file(self._pending, path)
        entries = [each.entry for each in proposals]
        if found.entry in entries:
            self._shown[path] = entries.index(found.entry)
        elif found.entry != self._pending.untouched(path).entry:
            proposals.append(found)
            self._shown[path] = len(entries)

    def _record(self) -> bool:
        picks, pending, opened = self._picks, self._pending, self.opened
        with locked(work_tree_of(picks.manifest).folder):
            resolved = opened.resolved_tree(pending) if opened else pending.tree_with(self._chosen)
            if failure := self._verifier.failure(resolved):
                self._person.tell(Finding(f"this resolution does not pass: {failure}"))
                return False
            self.recorded = (
                picks.save_and_close(pending, resolved, opened)
                if opened
                else picks.save(pending, resolved, self._chosen)
            )
        self.opened = None
        self._person.tell(self.recorded)
        return True
