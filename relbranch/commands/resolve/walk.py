"""Takes a person through the conflicts, then the undefined names. Each choice is on disk before the next question."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from relbranch.commands.add import add_prerequisites
from relbranch.commands.assembly import with_names
from relbranch.commands.resolve.modes import Resolving
from relbranch.commands.resolve.picks import Picks, work_tree_of
from relbranch.commands.resolve.questions import Action, KeySet, NamesQuestion, Prompter, Question
from relbranch.commands.resolve.results import Opened, Recorded, review
from relbranch.conflicts.pending import PendingPick, Proposal
from relbranch.conflicts.tools import Verifier
from relbranch.conflicts.work_tree import OpenResolution
from relbranch.errors import Finding, RelbranchError
from relbranch.files import locked
from relbranch.manifest.companions import belongs_to_a_backport
from relbranch.manifest.editor import edit_manifest, with_entry_key
from relbranch.manifest.reader import parse_manifest, read_manifest
from relbranch.pick.result import EntryResult
from relbranch.pick.undefined import suppliers_of
from relbranch.wording import listed

_Outcome = Literal["done", "skip", "quit"]


@dataclass(frozen=True)
class Walked:
    recorded: tuple[Recorded, ...]
    still_open: tuple[str, ...]
    """The entries that are left in conflict."""
    opened: Opened | None
    """The folder, if there is unfinished work in it."""
    is_update: bool
    is_manifest_edited: bool
    still_undefined: tuple[str, ...]
    """The entries that are left with undefined names."""
    command: str
    """`resolve` with the options that it was given."""


def walk(resolving: Resolving, prompter: Prompter) -> Walked:
    """Starts with the open resolution, if there is one."""
    workspace, update = resolving.workspace, resolving.update
    work_tree = work_tree_of(workspace.manifest)
    recorded: list[Recorded] = []
    skipped: set[str] = set()
    entries = workspace.manifest.entries
    while True:
        opened = OpenResolution.load(work_tree) if work_tree.folder.exists() else None
        update = opened.update if opened else update
        picks = Picks(workspace, resolving.tools, update=update, base=opened.base if opened else None)
        still_open = tuple(result.entry.ref for result, pick in picks if pick.status == "conflict")
        left, lacking = None, []
        if pending := picks.opened_as(opened) if opened else _next_conflict(picks, skipped, prompter):
            current = _PickInProgress(picks, pending, opened, prompter, len(still_open))
            ref, outcome = pending.entry.ref, current.run()
            recorded += filter(None, [current.recorded])
            left = Opened.of(pending, current.opened, picks.command) if current.opened else None
        else:
            lacking = [each for each in with_names(picks.assembly).entries if each.undefined]
            result = next((each for each in lacking if each.entry.ref not in skipped), None)
            ref, outcome = (
                (result.entry.ref, _settle_names(picks, result, prompter)) if result else ("", "quit")
            )
        if outcome == "quit" or left:
            is_edited, undefined = (
                workspace.manifest.entries != entries,
                tuple(each.entry.ref for each in lacking),
            )
            return Walked(tuple(recorded), still_open, left, update, is_edited, undefined, picks.command)
        if outcome == "skip":
            skipped.add(ref)
        workspace = workspace.with_manifest(read_manifest(workspace.manifest.path))


def _settle_names(picks: Picks, result: EntryResult, prompter: Prompter) -> _Outcome:
    repository, entry = picks.workspace.repository, result.entry
    suppliers = tuple(map(repository.label_and_title, suppliers_of(repository, result.undefined)))
    names = list(dict.fromkeys(each.name for each in result.undefined))
    actions: list[Action] = ["prerequisites"] if suppliers else []
    actions += ["allow", "leave out", "skip", "quit"] if _keeps_edits(picks) else ["skip", "quit"]
    subject = repository.bare_title(result.picks[-1].change.commit)
    while True:
        action = prompter.ask(NamesQuestion(entry.ref, subject, result.undefined, suppliers, tuple(actions)))
        if action == "skip" or action == "quit":
            return action
        if action == "allow":
            prompter.tell(_set_key(picks, result, "allow-undefined", [*entry.allow_undefined, *names]))
        elif action == "leave out":
            prompter.tell(
                _set_key(picks, result, "skip", f"it needs {listed(names, most=3)}, which the branch lacks")
            )
        elif (
            added := add_prerequisites(picks.workspace, result, update=picks.update)
        ).entries or added.moved:
            prompter.tell(added)
        else:
            actions.remove("prerequisites")
            continue
        return "done"


def _keeps_edits(picks: Picks) -> bool:
    """`backport` writes its manifest anew on each run."""
    return not belongs_to_a_backport(picks.manifest.path)


def _set_key(picks: Picks, result: EntryResult, key: str, value: str | Sequence[str]) -> KeySet:
    path = picks.manifest.path

    def edit(text: str) -> str:
        # The person may have edited the manifest while the question stood.
        refs = [entry.ref for entry in parse_manifest(text, path).entries]
        if result.entry.ref not in refs:
            raise Finding(f"{result.entry.ref} is no longer in {path}", f"start again: {picks.command}")
        return with_entry_key(text, path, refs.index(result.entry.ref), key, value)

    edit_manifest(path, edit)
    return KeySet(path, result.entry.ref, key)


def _next_conflict(picks: Picks, skipped: set[str], prompter: Prompter) -> PendingPick | None:
    """Skips a conflict that cannot be opened, and passes over one that a skipped conflict may be causing."""
    for result, pick in picks:
        if pick.status == "conflict" and not result.provisional and result.entry.ref not in skipped:
            try:
                return picks.pending(result, pick)
            except Finding as reason:
                prompter.tell(reason)
                skipped.add(result.entry.ref)
    return None


class _PickInProgress:
    """Asks about each file of one pick. The folder is opened only for work that a record cannot hold yet."""

    def __init__(
        self,
        picks: Picks,
        pending: PendingPick,
        opened: OpenResolution | None,
        prompter: Prompter,
        open_conflicts: int,
    ) -> None:
        self._picks, self._pending, self._prompter = picks, pending, prompter
        self.opened, self._open_conflicts = opened, open_conflicts
        self.recorded: Recorded | None = None
        proposals, self._inspection = picks.proposals(pending)
        self._proposals = {path: list(each) for path, each in proposals.items()}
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
            action = self._prompter.ask(self._question(path))
            shown = proposals[self._shown[path]] if proposals else None
            if action == "skip" or action == "quit":
                return action
            if action == "next":
                self._shown[path] = (self._shown[path] + 1) % len(proposals)
            elif action == "upstream":
                self._offer(
                    path, Proposal("the whole file as the pick has it", pending.conflicts[path].sides.theirs)
                )
            elif action in ("prerequisites", "leave out"):
                self._edit_manifest(leave_out=action == "leave out")
                return "done"
            elif action != "accept":
                self._edit(path, None if action == "markers" else shown, with_mergetool=action == "mergetool")
            elif shown and (line := pending.marker_in(path, shown.entry)):
                self._prompter.tell(Finding(f"{path} still has a conflict marker, on line {line}"))
            elif shown:
                self._chosen[path] = shown
                if self.opened or not is_last:
                    self.opened = self._folder().with_files(pending, {path: shown})
                    self.opened.work_tree.mark_resolved(path)
                return None

    def _edit_manifest(self, *, leave_out: bool) -> None:
        picks, result = self._picks, self._picks.result_of(self._pending)
        if leave_out:
            self._prompter.tell(
                _set_key(picks, result, "skip", f"it conflicts in {listed(result.conflicts, most=3)}")
            )
        else:
            self._prompter.tell(add_prerequisites(picks.workspace, result, update=picks.update))

    def _question(self, path: str) -> Question:
        pending, proposals = self._pending, self._proposals[path]
        has_lines = bool(pending.conflicts[path].text)
        offered: dict[Action, object] = {
            "accept": proposals,
            "next": len(proposals) > 1,
            "upstream": pending.conflicts[path].sides.theirs,
            # This, and leaving it out, would change the pick under the work that is in the folder.
            "prerequisites": self._prerequisites and not self.opened,
            "edit": (entry := pending.untouched(path).entry) and entry.is_file,
            "markers": has_lines,
            "mergetool": has_lines,
            "leave out": _keeps_edits(self._picks) and not self.opened,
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
            pending.pick.refusals,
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
            self._prompter.tell(error)
        self._take_in_folder(path)

    def _take_in_folder(self, path: str) -> None:
        """Offers the file as it stands in the folder."""
        assert self.opened
        found = self.opened.file(self._pending, path)
        is_listed = any(each.entry == found.entry for each in self._proposals[path])
        if is_listed or found.entry != self._pending.untouched(path).entry:
            self._offer(path, found)

    def _offer(self, path: str, proposal: Proposal) -> None:
        entries = [each.entry for each in self._proposals[path]]
        if proposal.entry not in entries:
            self._proposals[path].append(self._inspection.of(path, proposal))
        self._shown[path] = [*entries, proposal.entry].index(proposal.entry)

    def _record(self) -> bool:
        picks, pending, opened = self._picks, self._pending, self.opened
        with locked(work_tree_of(picks.manifest).folder):
            resolved = opened.resolved_tree(pending) if opened else pending.tree_with(self._chosen)
            if failure := self._verifier.failure(resolved):
                self._prompter.tell(Finding(f"this resolution does not pass: {failure}"))
                return False
            self.recorded = (
                picks.save_and_close(pending, resolved, opened)
                if opened
                else picks.save(pending, resolved, self._chosen)
            )
        self.opened = None
        self._prompter.tell(self.recorded)
        return True
