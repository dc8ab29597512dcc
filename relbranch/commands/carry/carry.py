"""Reads the old release, has each change decided, and writes the new manifest."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from relbranch.commands.adoption import (
    HandMadeCommits,
    require_new,
    titled,
    upstreams_first,
    writing_manifest,
)
from relbranch.commands.assembly import pick_all
from relbranch.commands.carry.candidates import CandidateReader, OldRelease
from relbranch.commands.carry.fates import Candidate, Carry, Outcome
from relbranch.commands.carry.new_branch import NewBranch
from relbranch.commands.carry.proof import net_change, unaccounted
from relbranch.commands.carry.sections import NextRelease, sections
from relbranch.commands.init import as_branch, branch_for, new_manifest_for
from relbranch.commands.series import origin_of, series_of
from relbranch.conflicts.records import load_records
from relbranch.errors import UsageError
from relbranch.files import read_input
from relbranch.history.changes import Change
from relbranch.history.copies.files import paths_of
from relbranch.history.copies.parts import remainder_of
from relbranch.history.repository import IndexedRepository
from relbranch.history.revisions import branch_or_revision, revision_range
from relbranch.manifest.companions import PATCHES, RESOLUTIONS, bare_name
from relbranch.manifest.lock import read_lock
from relbranch.manifest.reader import parse_manifest, read_manifest
from relbranch.manifest.writer import NewManifest, comment
from relbranch.pick.result import EntryResult
from relbranch.pick.series import PatchRef, Step
from relbranch.wording import listed, short_ids
from relbranch.working_copy import WorkingCopy
from relbranch.workspace import Workspace, open_workspace


def carry(copy: WorkingCopy, path: Path, source: str, onto: str, wanted: NextRelease) -> Carry:
    require_new(path, wanted.branch)
    if os.path.isfile(source) or ".." not in source or source.endswith((".yaml", ".yml")):
        if not os.path.exists(source):
            raise UsageError(
                f"--from: there is no manifest {source}", "give a manifest's path, or a range BASE..TIP"
            )
        with open_workspace(read_manifest(Path(source)), copy.access, copy.clone_path) as workspace:
            return _carry_manifest(workspace, path, onto, wanted)
    wanted.require_whole(None)
    repository = copy.repository()
    base, tip = revision_range(repository, source)
    new_base = branch_or_revision(repository, onto)
    repository.index.add([tip, new_base])
    hand_made = HandMadeCommits(repository, path, base, tip)
    old = OldRelease(base, tip, CandidateReader(repository, hand_made, base, new_base).of_range(tip))
    if not old.items:
        raise UsageError(f"{source} holds no commit", "write the older commit first; it is left out")
    outcomes = _decided(NewBranch(repository, new_base, {}, hand_made), old)
    steps = upstreams_first(repository, [each.step for each in outcomes if each.step])
    files = {path.parent / name: patch for name, patch in hand_made.patches.items()}
    new = new_manifest_for(copy, path, wanted.branch or branch_for(repository, onto))
    return _written(
        repository, replace(new, base=new_base, rest=sections(path, None, wanted)), outcomes, steps, files
    )


def _carry_manifest(workspace: Workspace, path: Path, onto: str, wanted: NextRelease) -> Carry:
    repository, old = workspace.repository, workspace.manifest
    wanted.require_whole(old)
    new_base, records = branch_or_revision(repository, onto), load_records(old.resolutions_path)
    series = series_of(workspace, read_lock(old), update=False)
    built = pick_all(workspace)
    hand_made = HandMadeCommits(repository, path, new_base, new_base)
    reader = CandidateReader(repository, hand_made, series.base, new_base)
    items = [
        item
        for step, result in zip(series.steps, built.entries, strict=True)
        for item in _candidates(workspace, reader, step, result)
    ]
    new_branch = NewBranch(repository, new_base, records, hand_made)
    outcomes = _decided(
        new_branch, OldRelease(series.base, built.head, reader.without_cancelled(items, built.head))
    )
    folder = path.with_name(bare_name(path) + RESOLUTIONS)
    files = {folder / each.name: read_input(each, "record") for each in sorted(new_branch.records_kept)}
    files |= {path.parent / name: patch for name, patch in hand_made.patches.items()}
    for position, outcome in enumerate(outcomes):
        step = outcome.step
        if step and isinstance(patch := step.entry.change, PatchRef) and not outcome.candidate.needs_patch:
            patches, file = f"{bare_name(path)}{PATCHES}", Path(patch.path).name
            is_taken = path.parent / patches / file in files
            moved = PatchRef(f"{patches}/{position}-{file}" if is_taken else f"{patches}/{file}")
            files[path.parent / moved.path] = read_input(old.folder / patch.path, "patch")
            outcomes[position] = replace(outcome, step=replace(step, entry=replace(step.entry, change=moved)))
    new = NewManifest(
        path,
        old.repo,
        old.upstream,
        wanted.branch or branch_for(repository, onto) or as_branch(bare_name(path)),
        old.upstream_branch,
        new_base,
        old.ignore,
        old.messages.template,
        rest=sections(path, old, wanted),
    )
    copied = ["consumers"] * bool(old.consumers and not wanted.consumer_branch) + ["gates"] * bool(old.gates)
    warnings = [f"{listed(copied)} are copied as they were: check the branches and versions that they name"]
    return replace(
        _written(repository, new, outcomes, [each.step for each in outcomes if each.step], files),
        warnings=tuple(warnings if copied else ()),
    )


def _candidates(
    workspace: Workspace, reader: CandidateReader, step: Step, built: EntryResult
) -> list[Candidate | Outcome]:
    """An entry keeps its keys, except the word on which commit of the old branch was its backport."""
    entry = replace(step.entry, backported_as=None)
    origin = origin_of(workspace, entry) if entry.skip else step.origin
    if origin and origin.landing == "open":
        # With no lock, the new manifest would take the PR as it is today, and not as it was released.
        entry = replace(entry, head=origin.head)
    sources = tuple(change.commit for change in origin.changes) if origin else ()
    subject = (
        workspace.repository.title(sources[0])
        if sources
        else "".join(each.message for each in step.mails[:1]).partition("\n")[0]
    )
    subject = f'Revert "{subject}"' if entry.is_revert else subject
    # A branch that has merged the picks gives no commits for them. Their sources then say what shipped.
    shipped = tuple(map(Change, built.commits)) or (
        origin.changes if origin and not (entry.skip or entry.is_revert) else ()
    )
    step = replace(
        step, entry=entry, origin=origin, backport=None, keeps_merges_whole=False, locked_tree=None
    )
    whole = Candidate(entry.ref, subject, sources, step, shipped)
    # A resolution belongs to the whole entry.
    if entry.skip or entry.is_revert or built.status == "resolved" or len(shipped) != 1 or len(sources) > 1:
        return [whole]
    return reader.of_entry(whole, sources[0] if sources else shipped[0].commit)


def _decided(new: NewBranch, old: OldRelease) -> list[Outcome]:
    repository, outcomes = new.branch.repository, []
    with repository.progress.task("Carrying", len(old.items)) as advance:
        for each in old.items:
            outcomes += new.offer(each) if isinstance(each, Candidate) else [each]
            advance(1)
    net = net_change(repository, old.base, old.tip, new.branch.base)
    if left_over := unaccounted(net, new.branch, outcomes):
        paths = paths_of(left_over)
        whole = next(
            (
                each.candidate
                for each in reversed(outcomes)
                if any(
                    path in repository.files(change) for change in each.candidate.shipped for path in paths
                )
            ),
            outcomes[-1].candidate,
        )
        doubt = f"the old release has these edits to {listed(paths, most=3)}, and no other entry accounts for them"
        rest = new.remainder(whole, remainder_of(repository, net, left_over, whole.ref), doubt)
        outcomes.append(new.keep(rest, "doubtful", doubt))
    repository.answers.save()
    return outcomes


def _written(
    repository: IndexedRepository,
    new: NewManifest,
    outcomes: list[Outcome],
    steps: Sequence[Step],
    files: dict[Path, bytes],
) -> Carry:
    doubts = {
        each.step.entry.ref: f"doubtful: {each.evidence}"
        for each in outcomes
        if each.step and each.fate == "doubtful"
    }
    entries = [replace(each, remark=doubts.get(each.entry.ref, "")) for each in titled(repository, steps)]
    text = str(replace(new, entries=entries, rest="\n".join([*_left_out(outcomes), new.rest])))
    with writing_manifest(new.path, text, files):
        parse_manifest(text, new.path)
    assert new.base
    compared = repository.upstream_branch if repository.main else None
    return Carry(new.path, new.base, tuple(outcomes), tuple(files), compared)


def _left_out(outcomes: list[Outcome]) -> Iterator[str]:
    if dropped := [each for each in outcomes if not each.step]:
        yield comment("Not carried:")
        for each in dropped:
            by = f" by {each.by}" if each.by else ""
            yield comment(short_ids(f"  {each.ref}  {each.fate}{by}: {each.subject}"))
        yield ""
