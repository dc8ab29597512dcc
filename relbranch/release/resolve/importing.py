"""`resolve --from`: a record taken from an earlier backport of the same change."""

from __future__ import annotations

from relbranch.conflicts.records import Record, Stale, record_files, replay
from relbranch.errors import Finding, UsageError
from relbranch.history.backports import is_backport
from relbranch.history.changes import Change
from relbranch.release.assembly import command_for, pick_all
from relbranch.release.resolve.recording import Job, Recorded, Target, choose_job
from relbranch.wording import counted, short
from relbranch.workspace import Workspace


def import_resolution(workspace: Workspace, backport: str, edit: Target | None, *, update: bool) -> Recorded:
    """Records what an earlier backport of the same change made of it."""
    repository, assembly = workspace.repository, pick_all(workspace, update=update)
    earlier = Change(backport)
    job = choose_job(repository, assembly, edit)
    picks = [(result.entry, pick) for result in assembly.entries for pick in result.picks]
    job = job or next(
        (
            Job(repository, assembly, *each)
            for each in picks
            if each[1].commit and is_backport(repository, backport, each[1].change)
        ),
        None,
    )
    if not job or not is_backport(repository, backport, job.pick.change):
        what = job.entry.ref if job else "any entry"
        raise UsageError(
            f"{repository.label_and_title(backport)} is not a backport of {what}",
            "give the commit that carried that change on another branch",
        )
    named = {pick.change.commit for _, pick in picks if pick is not job.pick} & set(
        repository.references(backport).copies
    )
    if named - set(repository.references(job.pick.change.commit).copies):
        raise UsageError(
            f"{short(backport)} is a squash that holds {counted(len(named), 'other entry', 'other entries')} too",
            "give the commit from before the squash, which the PR's head has",
        )
    return job.record(_as_backported(job, earlier))


def _as_backported(job: Job, backport: Change) -> str:
    repository, store = job.repository, job.store
    before, after = repository.trees(backport)
    there = job.draft_onto(before)
    try:
        return replay(store, Record("", "", "", record_files(store, there, after)), job.draft)
    except Stale as difference:
        merge = repository.pick(backport, job.onto)
        if not merge.conflicts:
            return merge.tree
        raise Finding(
            f"{short(backport.commit)} resolved another conflict than this one: {difference}",
            f"resolve it by hand: {command_for('resolve', job.assembly.manifest, update=job.assembly.is_update)}",
            place=job.entry.place,
        ) from None
