"""`missing`: what upstream, or an earlier release, has that a branch lacks."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, ClassVar

from relbranch.commands.add import add
from relbranch.errors import UsageError
from relbranch.forge.github.labels import pulls_with
from relbranch.git.store.graph import commits_between
from relbranch.history.copies.sources import upstream_landings
from relbranch.history.dates import landed_since, typed_date
from relbranch.history.filters import Filters as Filters
from relbranch.history.filters import filtered
from relbranch.history.followups import cited_on, follow_ups
from relbranch.history.inherited import Merged, is_left_out, merged_into, reverted_on
from relbranch.history.presence.answers import presence_of_all
from relbranch.history.presence.branches import Branch
from relbranch.history.presence.check import Verdict
from relbranch.history.pulls.ranges import NamedChange, by_pull_request
from relbranch.history.repository import Repository, as_reference
from relbranch.history.reverts import revert_status
from relbranch.history.revisions import branch_or_revision, revision_range
from relbranch.manifest.reader import read_manifest
from relbranch.names import PullRef
from relbranch.pick.result import Advice
from relbranch.wording import short, short_ids
from relbranch.working_copy import WorkingCopy


@dataclass(frozen=True)
class MissingChange:
    change: NamedChange
    verdict: Verdict
    applies: bool | None
    """Whether it alone applies cleanly to the branch's tip. None if that was not tried."""
    advice: tuple[Advice, ...]

    def to_json(self) -> dict[str, Any]:
        return {
            "ref": str(self.change.ref),
            "subject": self.change.subject,
            "sources": self.change.sources,
            "status": self.verdict.status,
            "evidence": self.verdict.evidence,
            "applies": self.applies,
            "advice": [each.to_json() for each in self.advice],
        }


@dataclass(frozen=True)
class Missing:
    branch: str
    changes: tuple[MissingChange, ...]
    present: int
    """How many changes passed the filters, and are on the branch."""
    added: tuple[str, ...] | None = None
    """What was appended to a manifest, if that was asked for."""
    not_compared: int = 0
    """How many later changes passed the filters, and were left alone because the limit was reached."""
    ok: ClassVar = True

    def worth_adding(self) -> list[NamedChange]:
        """Leaves out what was reverted, on the branch or at its source, and the reverts of what is left out."""
        undone = [each for each in self.changes if any(advice.kind == "reverted" for advice in each.advice)]
        reverts = {
            oid
            for each in undone
            for advice in each.advice
            if advice.kind == "reverted"
            for oid in advice.commits
        }
        return [
            each.change
            for each in self.changes
            if each not in undone
            and each.verdict.status != "reverted"
            and reverts.isdisjoint(each.change.sources)
        ]

    def to_json(self) -> dict[str, Any]:
        added = {} if self.added is None else {"added": list(self.added)}
        return {
            "ok": True,
            "changes": [each.to_json() for each in self.changes],
            "present": self.present,
            "not_compared": self.not_compared,
        } | added


def missing(
    copy: WorkingCopy,
    to: str,
    source: str | None,
    filters: Filters,
    *,
    trying: bool = False,
    add_to: Path | None = None,
    limit: int | None = None,
) -> Missing:
    if limit is not None and limit < 1:
        raise UsageError(f"--limit: {limit} would list nothing", "give 1 or more")
    repository = copy.repository()
    if add_to and not f"/{to}".endswith(f"/{(other := read_manifest(add_to).branch)}"):
        repository.progress.note(f"{add_to} is for {other}, and gets what {to} lacks")
    branch = Branch(repository, branch_or_revision(repository, to))
    since, tip = _span(repository, source)
    candidates = _candidates(copy, branch, since, tip, filters)
    found: list[MissingChange] = []
    present = compared = 0
    with repository.progress.task(f"Comparing with {to}", len(candidates)) as advance:
        for change, merged in candidates:
            if len(found) == limit:
                break
            compared += 1
            advance(1)
            if merged and not is_left_out(repository, change.changes, merged):
                continue
            if (verdict := _verdict(branch, change, found)).status == "present":
                present += 1
                continue
            if merged:
                evidence = f"the merge {short(merged.merge)} brought its commit, but not all of its change"
                verdict = replace(verdict, evidence=evidence, commit=merged.merge)
            applies = _applies(branch, change) if trying else None
            found.append(MissingChange(change, verdict, applies, tuple(_advice(branch, change, tip))))
    repository.answers.save()
    result = Missing(to, tuple(found), present, not_compared=len(candidates) - compared)
    return replace(result, added=_append(copy, add_to, result)) if add_to else result


def _verdict(branch: Branch, change: NamedChange, earlier: Sequence[MissingChange]) -> Verdict:
    """A revert seems present on a branch that lacks what it reverts. Whoever picks that needs the revert too."""
    repository, verdict = branch.repository, presence_of_all(branch, change.changes)
    if verdict.status == "present" and not verdict.commit:
        removed = {line for each in change.changes for line in repository.delta(each).removed}
        files = {path for each in change.changes for path in repository.files(each)}
        for other in reversed(earlier):
            for each in other.change.changes:
                if files & repository.files(each).keys() and removed & repository.delta(each).added.keys():
                    return Verdict(
                        "absent",
                        f"it undoes lines of {short_ids(str(other.change.ref))}, which the branch lacks too",
                    )
    return verdict


def _span(repository: Repository, source: str | None) -> tuple[list[str], str]:
    if source and ".." in source:
        since, tip = revision_range(repository, source)
        return [since], tip
    return [], branch_or_revision(repository, source) if source else repository.upstream_tip


def _candidates(
    copy: WorkingCopy, branch: Branch, since: list[str], tip: str, filters: Filters
) -> list[tuple[NamedChange, Merged | None]]:
    """Gives the changes to compare, oldest first. One that a merge brought to the branch comes with that merge."""
    repository = branch.repository
    repository.project.shallow_boundary()
    oldest = typed_date(repository, filters.since) if filters.since else None
    reverted, merged = reverted_on(branch, since, tip), merged_into(branch, since, tip)
    commits = [
        *repository.index.oldest_first({*reverted, *merged}),
        *commits_between(repository.store, [branch.base, *since], tip, "--first-parent"),
    ]
    if oldest is not None:
        commits = landed_since(repository, tip, commits, oldest)
    changes = by_pull_request(repository, commits)
    if filters.labels or filters.milestone:
        numbers = pulls_with(
            copy.github, repository.upstream.name, labels=filters.labels, milestone=filters.milestone
        )
        changes = [
            change
            for change in changes
            if any(not numbers.isdisjoint(_pull_numbers(repository, each)) for each in change.sources)
        ]
    return [
        (change, merged.get(change.sources[-1]) if reverted.isdisjoint(change.sources) else None)
        for change in filtered(repository, changes, filters)
    ]


def _pull_numbers(repository: Repository, commit: str) -> set[int]:
    return {
        pull.number for each in upstream_landings(repository, commit) if (pull := repository.pull_of(each))
    }


def _applies(branch: Branch, change: NamedChange) -> bool:
    tree: str | None = branch.tree
    for each in change.changes:
        tree = tree and branch.repository.clean_pick(each, tree)
    return bool(tree)


def _advice(branch: Branch, change: NamedChange, tip: str) -> Iterator[Advice]:
    repository = branch.repository
    for commit in cited_on(branch, change.sources):
        how = "is in the branch's history" if branch.has(commit) else "the branch has as a backport"
        yield Advice("cites", (commit,), f"it cites {repository.label_and_title(commit)}, which {how}")
    for each in change.changes:
        status = revert_status(repository, each, tip)
        if status.revert:
            message = f"{'partly ' * status.partly}reverted by {repository.label(status.revert)}"
            yield Advice("follow-up" if status.partly else "reverted", (status.revert,), message)
        elif status.reland:
            yield Advice(
                "follow-up",
                (status.reland,),
                f"reverted, and landed again as {repository.label(status.reland)}",
            )
    pull = as_reference(change.ref) if isinstance(change.ref, PullRef) else None
    later = follow_ups(repository, change.sources, pull)
    for commit in dict.fromkeys(repository.index.merge_of(each, repository.upstream_tip) for each in later):
        if commit not in change.sources:
            yield Advice("follow-up", (commit,), f"followed up by {repository.label(commit)}")


def _append(copy: WorkingCopy, manifest: Path, found: Missing) -> tuple[str, ...]:
    refs = [str(change.ref) for change in found.worth_adding()]
    added = add(manifest, refs, copy.access, copy.clone_path, may_be_listed=True)
    return tuple(each.entry.ref for each in added.entries)
