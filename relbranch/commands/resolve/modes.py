"""Each mode of `resolve` is a method here. It finds its pick among the manifest's, and most end in a record."""

from __future__ import annotations

import shlex
from collections.abc import Mapping, Sequence
from dataclasses import replace

from relbranch.commands.resolve.picks import Picks, require_none_open, require_open, work_tree_of
from relbranch.commands.resolve.results import Aborted, Clean, Opened, Proposed, Recorded, review
from relbranch.conflicts.pending import PendingPick, Proposal
from relbranch.conflicts.proposals.precedents import as_backported
from relbranch.conflicts.proposals.ranking import Proposals, combinations
from relbranch.conflicts.replay import Stale
from relbranch.conflicts.tools import Tools, Verifier
from relbranch.conflicts.work_tree import OpenResolution
from relbranch.errors import Finding, UsageError
from relbranch.files import locked
from relbranch.git.store.trees import changes_between
from relbranch.history.changes import Change
from relbranch.history.revisions import revision
from relbranch.manifest.model import Manifest
from relbranch.wording import counted, listed, short
from relbranch.workspace import Workspace

Choices = Mapping[str, int]
"""The number of a proposal, counted from 1, for some of the files. The others get their first."""


class Resolving:
    """Resolves a manifest's conflicts. Each call picks anew, and so sees what the last one recorded."""

    def __init__(
        self, workspace: Workspace, *, update: bool, verify: str | None, resolver: str | None
    ) -> None:
        self.workspace, self.update = workspace, update
        self.tools = Tools.of(workspace.project, verify, resolver)

    def proposals(self) -> Proposed | Clean:
        """Gives the proposals for the first open conflict, and writes nothing."""
        picks = Picks(self.workspace, self.tools, update=self.update)
        if not (pending := picks.first_conflict()):
            return Clean()
        proposals, _ = picks.proposals(pending)
        files = [review(pending, path, each) for path, each in proposals.items()]
        if self.tools.verify and all(proposals.values()):
            verifier = Verifier(pending, self.tools.verify)
            others = verifier.first_passing(combinations(proposals)) or next(combinations(proposals))
            for number, file in enumerate(files):
                tried = (
                    replace(each, passed=verifier.passes({**others, file.path: each.proposal}))
                    for each in file.proposals
                )
                files[number] = replace(file, proposals=tuple(tried))
        needed = picks.prerequisites(pending)
        return Proposed(
            pending.entry.ref, pending.title, tuple(files), needed, pending.pick.refusals, picks.command
        )

    def accept(self, choices: Choices | None = None) -> Recorded | Clean:
        """Records proposals for the first open conflict. One that breaks its file has to be chosen by number."""
        require_none_open(self.workspace.manifest, self.tools)
        picks = Picks(self.workspace, self.tools, update=self.update)
        if not (pending := picks.first_conflict()):
            return Clean()
        proposals = self._narrowed(picks, pending, choices or {})
        if not (proposals and all(proposals.values())):
            lacking = [path for path in pending.pick.conflicts if not proposals.get(path)]
            raise Finding(
                f"there is no proposal for {listed(lacking)}",
                *pending.pick.refusals,
                f"resolve it by hand: {picks.command} --open",
                place=pending.entry.place,
            )
        if pending.stale_edits and not choices:
            raise Finding(
                f"a stale record also edits {listed(sorted(pending.stale_edits))}, and no proposal does",
                f"nothing was recorded; to redo that by hand: {picks.command} --accept --open",
                f"to do without it: {picks.command} --accept {shlex.quote(f'{min(proposals)}=1')}",
                place=pending.entry.place,
            )
        proposals = {
            path: each if path in (choices or {}) else self._unbroken(picks, pending, path, each)
            for path, each in proposals.items()
        }
        verifier = Verifier(pending, self.tools.verify)
        if not (chosen := verifier.first_passing(combinations(proposals))):
            raise Finding(
                f"no proposal that was tried for {pending.entry.ref} passes; with the first, "
                f"{verifier.failure(pending.tree_with(next(combinations(proposals))))}",
                f"nothing was recorded; to edit the first: {picks.command} --accept --open",
                place=pending.entry.place,
            )
        return picks.save(pending, pending.tree_with(chosen), chosen)

    def from_backport(self, commit: str, *, edit: str | None = None) -> Recorded:
        """Records what an earlier backport made of its entry, which `edit` may name."""
        picks = Picks(self.workspace, self.tools, update=self.update)
        pending, resolved = self._as_backported(picks, commit, edit)
        self._require_passing(pending, resolved, "nothing was recorded")
        return picks.save(pending, resolved, {})

    def open_backport(
        self, commit: str, *, edit: str | None = None, full: bool = False, paths: Sequence[str] = ()
    ) -> Opened:
        """Opens what `from_backport` would record."""
        require_none_open(self.workspace.manifest, self.tools)
        picks = Picks(self.workspace, self.tools, update=self.update)
        pending, resolved = self._as_backported(picks, commit, edit)
        edited = [
            path for path, (old, _) in changes_between(pending.store, pending.tree, resolved).items() if old
        ]
        opened = picks.open(pending, None if full else [*paths, *edited])
        opened.with_tree(pending, resolved)
        return Opened.of(pending, opened, picks.command)

    def _as_backported(self, picks: Picks, commit: str, edit: str | None) -> tuple[PendingPick, str]:
        backport = revision(self.workspace.repository, commit)
        pending = picks.backported_by(backport, edit)
        try:
            resolved = as_backported(pending, Change(backport))
        except Stale as difference:
            raise Finding(
                f"{short(backport)} resolved another conflict than this one: {difference}",
                f"resolve it with proposals or by hand: {picks.command}",
                place=pending.entry.place,
            ) from None
        if marked := pending.markers(resolved):
            raise Finding(
                f"{short(backport)} left a conflict marker in {listed(marked)}",
                f"resolve it with proposals or by hand: {picks.command}",
                place=pending.entry.place,
            )
        return pending, resolved

    def open(
        self,
        edit: str | None = None,
        *,
        full: bool = False,
        paths: Sequence[str] = (),
        choices: Choices | None = None,
    ) -> Opened | Clean:
        """Opens the first conflict, or the pick that `edit` names. With `choices`, files start from their proposals."""
        require_none_open(self.workspace.manifest, self.tools)
        picks = Picks(self.workspace, self.tools, update=self.update)
        if not (pending := picks.named(edit) if edit else picks.first_conflict()):
            return Clean()
        starts = {} if choices is None else self._narrowed(picks, pending, choices)
        opened = picks.open(pending, None if full else paths)
        opened.with_files(pending, {path: each[0] for path, each in starts.items() if each})
        return Opened.of(pending, opened, picks.command)

    def finish(self) -> Recorded:
        """Records the open work. If anything is wrong with it, it stays where it is."""
        manifest = self.workspace.manifest
        with locked(work_tree_of(manifest).folder):
            opened = OpenResolution.load(require_open(manifest))
            # Without a lock the branch may have moved on. The record still replays if the conflict is the same.
            picks = Picks(self.workspace, self.tools, update=opened.update, base=opened.base)
            pending = picks.opened_as(opened)
            resolved = opened.resolved_tree(pending)
            self._require_passing(pending, resolved, f"your work is kept in {opened.work_tree.folder}")
            return picks.save_and_close(pending, resolved, opened)

    def _unbroken(
        self, picks: Picks, pending: PendingPick, path: str, proposals: list[Proposal]
    ) -> list[Proposal]:
        """The next proposal may drop the fix, so only a verify command lets it stand in for a broken first."""
        first, sound = proposals[0], [each for each in proposals if not each.breaks_the_file]
        if sound and (self.tools.verify or not first.breaks_the_file):
            return sound
        reason = next(each.message for each in first.problems if each.breaks_the_file)
        needed = picks.prerequisites(pending)
        raise Finding(
            f"the first proposal for {path} {reason}",
            *([needed.message] if needed else []),
            f"nothing was recorded; see the others: {picks.command} --list",
            f"or mend it by hand: {picks.command} --accept --open",
            f"to take it all the same: {picks.command} --accept {shlex.quote(f'{path}=1')}",
            place=pending.entry.place,
        )

    def _require_passing(self, pending: PendingPick, resolved: str, outcome: str) -> None:
        if failure := Verifier(pending, self.tools.verify).failure(resolved):
            raise Finding(
                f"the resolution of {pending.entry.ref} does not pass: {failure}",
                f"{outcome}; `--verify ''` records it all the same",
            )

    def _narrowed(self, picks: Picks, pending: PendingPick, choices: Choices) -> Proposals:
        """Gives the proposals, with only the chosen one for each file that has a choice."""
        proposals = dict(picks.proposals(pending, is_accepting=True)[0])
        hint = f"see the files and their proposals: {picks.command} --list"
        for path, number in choices.items():
            if path not in proposals:
                raise UsageError(f"{path} is not among the files in conflict: {listed(proposals)}", hint)
            if not 1 <= number <= len(proposals[path]):
                raise UsageError(
                    f"{path} has {counted(len(proposals[path]), 'proposal')}, so no number {number}", hint
                )
            proposals[path] = [proposals[path][number - 1]]
        return proposals


def abort(manifest: Manifest) -> Aborted:
    """Discards the open work. It needs no repository, so it works when they cannot be opened."""
    with locked(work_tree_of(manifest).folder):
        work_tree = require_open(manifest)
        work_tree.remove()
    return Aborted(work_tree.folder)
