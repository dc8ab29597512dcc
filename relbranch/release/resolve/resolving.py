"""The modes of `resolve`. Each finds its pick in the manifest's result, and the last ones save a record."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import replace

from relbranch.conflicts.pending import Proposal
from relbranch.conflicts.proposals.precedents import as_backported
from relbranch.conflicts.proposals.ranking import Proposals, combinations
from relbranch.conflicts.replay import Stale
from relbranch.conflicts.review import review
from relbranch.conflicts.tools import Tools, Verifier
from relbranch.conflicts.work_tree import OpenResolution
from relbranch.errors import Finding, UsageError
from relbranch.files import locked
from relbranch.git.worktree import WorkTree
from relbranch.history.backports import is_backport, match_of
from relbranch.history.changes import Change
from relbranch.history.revisions import revision
from relbranch.manifest.model import Manifest
from relbranch.release.assembly import command_for
from relbranch.release.resolve.picks import Picks, described, require_none_open, work_tree_of
from relbranch.release.resolve.results import Aborted, Clean, Opened, Proposed, Recorded
from relbranch.wording import counted, listed, short
from relbranch.workspace import Workspace

_NO_TOOLS = Tools()


def list_proposals(
    workspace: Workspace, *, update: bool = False, tools: Tools = _NO_TOOLS
) -> Proposed | Clean:
    """Gives the proposals for the first open conflict, and writes nothing."""
    picks, tools = Picks(workspace, update=update), tools.or_configured(workspace.project)
    if not (pending := picks.first_conflict()):
        return Clean()
    proposals = picks.proposals(pending, tools)
    files = [review(pending, path, each) for path, each in proposals.items()]
    if tools.verify and all(proposals.values()):
        verifier = Verifier(pending, tools.verify)
        others = verifier.first_passing(combinations(proposals)) or next(combinations(proposals))
        for number, file in enumerate(files):
            tried = (
                replace(
                    each, passed=not verifier.failure(pending.tree_with({**others, file.path: each.proposal}))
                )
                for each in file.proposals
            )
            files[number] = replace(file, proposals=tuple(tried))
    subject = workspace.repository.bare_title(pending.change.commit)
    needed = picks.prerequisites(pending)
    return Proposed(pending.entry.ref, subject, tuple(files), needed, pending.pick.obstacles, update)


def accept(
    workspace: Workspace, choices: Sequence[str] = (), *, update: bool = False, tools: Tools = _NO_TOOLS
) -> Recorded | Clean:
    """Records proposals for the first open conflict. A choice is `PATH=N`, and other files get their first."""
    require_none_open(workspace.manifest)
    picks, tools = Picks(workspace, update=update), tools.or_configured(workspace.project)
    if not (pending := picks.first_conflict()):
        return Clean()
    proposals = _narrowed(picks.proposals(pending, tools), choices, picks.command)
    if not (proposals and all(proposals.values())):
        raise Finding(
            f"there is no proposal for {listed([path for path in pending.pick.conflicts if not proposals.get(path)])}",
            *pending.pick.obstacles,
            f"resolve it by hand: {picks.command} --open",
            place=pending.entry.place,
        )
    verifier = Verifier(pending, tools.verify)
    if not (chosen := verifier.first_passing(combinations(proposals))):
        raise Finding(
            f"no proposal that was tried for {pending.entry.ref} passes; with the first, "
            f"{verifier.failure(pending.tree_with(next(combinations(proposals))))}",
            f"nothing was recorded; to edit the first: {picks.command} --accept --open",
            place=pending.entry.place,
        )
    return picks.save(pending, pending.tree_with(chosen), chosen)


def _narrowed(proposals: Proposals, choices: Sequence[str], command: str) -> Proposals:
    chosen: dict[str, list[Proposal]] = {}
    hint = f"see the files and their proposals: {command} --list"
    for choice in choices:
        path, _, number = choice.rpartition("=")
        path = path.removeprefix("./")
        if not (path and re.fullmatch("[0-9]{1,9}", number)):
            raise UsageError(f"{choice!r} is not PATH=N", hint)
        if path not in proposals:
            raise UsageError(f"{path} is not among the files in conflict: {listed(proposals)}", hint)
        if path in chosen:
            raise UsageError(f"{path} is chosen twice", "give one PATH=N for each file")
        if not 1 <= int(number) <= len(proposals[path]):
            raise UsageError(
                f"{path} has {counted(len(proposals[path]), 'proposal')}, so no number {number}", hint
            )
        chosen[path] = [proposals[path][int(number) - 1]]
    return {**proposals, **chosen}


def open_conflict(
    workspace: Workspace,
    edit: str | None = None,
    *,
    full: bool = False,
    paths: Sequence[str] = (),
    choices: Sequence[str] | None = None,
    update: bool = False,
    tools: Tools = _NO_TOOLS,
) -> Opened | Clean:
    """Opens the first conflict, or the pick that `edit` names. With `choices`, files start from their proposals."""
    require_none_open(workspace.manifest)
    picks = Picks(workspace, update=update)
    if not (pending := picks.named(edit) if edit else picks.first_conflict()):
        return Clean()
    starts: Proposals = {}
    if choices is not None:
        proposals = picks.proposals(pending, tools.or_configured(workspace.project))
        starts = _narrowed(proposals, choices, picks.command)
    opened = picks.open(pending, None if full else paths)
    opened.with_files(pending, {path: each[0] for path, each in starts.items() if each})
    return described(pending, opened)


def finish(workspace: Workspace, *, tools: Tools = _NO_TOOLS) -> Recorded:
    """Records the open work. If anything is wrong with it, it stays where it is."""
    with locked(work_tree_of(workspace.manifest).folder):
        opened = OpenResolution.load(_require_open(workspace.manifest))
        # Without a lock file the branch may have moved on. The record then replays there if the conflict is the same.
        picks = Picks(workspace, update=opened.update, base=opened.base)
        pending = picks.opened_as(opened)
        resolved = opened.resolved_tree(pending)
        if failure := Verifier(pending, tools.or_configured(workspace.project).verify).failure(resolved):
            raise Finding(
                f"the resolution of {opened.entry} does not pass: {failure}",
                f"your work is kept in {opened.work_tree.folder}; `--verify ''` records it all the same",
            )
        return picks.save_and_close(pending, resolved, opened)


def abort(manifest: Manifest) -> Aborted:
    with locked(work_tree_of(manifest).folder):
        work_tree = _require_open(manifest)
        work_tree.remove()
    return Aborted(work_tree.folder)


def import_resolution(
    workspace: Workspace, backport: str, edit: str | None = None, *, update: bool = False
) -> Recorded:
    """Records what an earlier backport made of whichever entry it is a backport of."""
    repository, picks = workspace.repository, Picks(workspace, update=update)
    commit, named = revision(repository, backport), picks.named(edit) if edit else None
    found = [
        (result, pick)
        for result, pick in picks
        if (pick is named.pick if named else pick.commit or pick.status == "conflict")
        and is_backport(repository, commit, pick.change)
    ]
    if not found:
        refs = [named.entry.ref] if named else [result.entry.ref for result in picks.assembly.entries]
        raise UsageError(
            f"{repository.label_and_title(commit)} is not a backport of {refs[0] if len(refs) == 1 else 'any entry'}",
            "give the commit that carried that change on another branch",
        )
    # What its message names comes before what merely has like lines.
    result, pick = min(
        found,
        key=lambda each: (not match_of(repository, commit, each[1].change), each[1].status != "conflict"),
    )
    others = {
        each.change.commit for entry in picks.assembly.entries for each in entry.picks if each is not pick
    }
    if squashed := (others & set(repository.references(commit).copies)) - set(
        repository.references(pick.change.commit).copies
    ):
        raise UsageError(
            f"{short(commit)} is a squash that holds {counted(len(squashed), 'other entry', 'other entries')} too",
            "give the commit from before the squash, which the PR's head has",
        )
    pending = picks.pending(result, pick)
    try:
        return picks.save(pending, as_backported(pending, Change(commit)), {})
    except Stale as difference:
        raise Finding(
            f"{short(commit)} resolved another conflict than this one: {difference}",
            f"resolve it with proposals or by hand: {picks.command}",
            place=result.entry.place,
        ) from None


def _require_open(manifest: Manifest) -> WorkTree:
    work_tree = work_tree_of(manifest)
    if not work_tree.folder.exists():
        raise UsageError(
            f"no resolution is open for {manifest.path}", f"open one: {command_for('resolve', manifest)}"
        )
    return work_tree
