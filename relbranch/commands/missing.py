"""`missing`: what upstream, or an earlier release, has that a branch lacks."""

from __future__ import annotations

import gc
from collections.abc import Generator, Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

from relbranch.commands.add import add
from relbranch.commands.dismissals import Dismissals
from relbranch.commands.shortlist.verdicts import Verdicts
from relbranch.errors import UsageError
from relbranch.git.store.graph import commits_between
from relbranch.history.copies.sources import upstream_landings
from relbranch.history.dates import landed_since, typed_date
from relbranch.history.filters import Filters, filtered
from relbranch.history.followups import cited_on, follow_ups
from relbranch.history.inherited import Merged, merged_into, reverted_on
from relbranch.history.limits import refuse_long_range
from relbranch.history.presence.branches import Branch
from relbranch.history.presence.check import Verdict
from relbranch.history.pulls.ranges import NamedChange, by_pull_request
from relbranch.history.ranking.order import Rank, ranked
from relbranch.history.repository import IndexedRepository, as_reference
from relbranch.history.reverts import revert_status
from relbranch.history.revisions import branch_or_revision, revision_range
from relbranch.manifest.reader import read_manifest
from relbranch.names import PullRef
from relbranch.pick.result import Advice
from relbranch.progress import Advance
from relbranch.working_copy import WorkingCopy

if TYPE_CHECKING:
    from relbranch.pick.checks.names.check import Undefined

_FIRST_BATCH = 64
_LARGEST_BATCH = 4096
_ROWS_BETWEEN_COLLECTIONS = 250


@dataclass(frozen=True)
class MissingChange:
    change: NamedChange
    verdict: Verdict
    applies: bool | None
    """Whether it alone applies cleanly to the branch's tip. None if that was not tried."""
    advice: tuple[Advice, ...]
    undefined: tuple[Undefined, ...] = ()
    """What it uses and the branch lacks, if it applies."""
    not_checked: tuple[str, ...] = ()
    rank: Rank | None = None

    def to_json(self) -> dict[str, Any]:
        names = {
            "undefined": [each.to_json() for each in self.undefined],
            "not_checked": list(self.not_checked),
        }
        return {
            "ref": str(self.change.ref),
            "subject": self.change.subject,
            "sources": self.change.sources,
            "status": self.verdict.status,
            "evidence": self.verdict.evidence,
            "applies": self.applies,
            "advice": [each.to_json() for each in self.advice],
            **({} if self.applies is None else names),
            **(self.rank.to_json() if self.rank else {}),
        }


@dataclass(frozen=True)
class Missing:
    branch: str
    changes: tuple[MissingChange, ...]
    present: int
    """How many changes passed the filters, and are on the branch."""
    added: tuple[str, ...] | None = None
    """What was appended to a manifest, if that was asked for."""
    is_cut_short: bool = False
    """The limit was reached, and there may be more rows."""
    dismissed: int = 0
    """How many changes passed the filters, and are listed under `dismiss`."""
    ok: ClassVar = True

    @property
    def oldest_first(self) -> list[MissingChange]:
        """Gives the rows in the order in which to pick them."""
        return sorted(self.changes, key=lambda each: each.rank.position if each.rank else 0)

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
            for each in self.oldest_first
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
            "dismissed": self.dismissed,
            "truncated": self.is_cut_short,
        } | added


@dataclass(frozen=True)
class MissingByBranch:
    branches: tuple[Missing, ...]
    ok: ClassVar = True

    def to_json(self) -> dict[str, Any]:
        return {"ok": True, "branches": {each.branch: each.to_json() for each in self.branches}}


def missing(
    copy: WorkingCopy,
    to: str,
    source: str | None,
    filters: Filters,
    *,
    trying: bool = False,
    add_to: Path | None = None,
    limit: int | None = None,
    rank: bool = False,
) -> Missing:
    if limit is not None and limit < 1:
        raise UsageError(f"--limit: {limit} would list nothing", "give 1 or more")
    repository = copy.repository()
    check_manifest(copy, add_to, to)
    branch = Branch(repository, branch_or_revision(repository, to))
    since, tip = _span(repository, source)
    commits, merged = _commits(branch, since, tip, filters)
    found: list[MissingChange] = []
    verdicts, dismissals = Verdicts(branch, merged), Dismissals(repository, copy.defaults.dismissed)

    def in_order() -> Generator[tuple[NamedChange, Rank | None], None, None]:
        with repository.progress.task(f"Comparing with {to}", len(commits)) as advance:
            changes = verdicts.to_judge(_candidates(copy, commits, filters, advance))
            if not rank:
                yield from ((each, None) for each in changes)
                return
            oldest_first = list(changes)
        yield from ranked(branch, to, oldest_first)

    present, dismissed, is_cut_short = 0, 0, False
    with closing(in_order()) as rows:
        for number, (change, its_rank) in enumerate(rows, 1):
            # Tracing leaves diffs in cycles, and they are too few to set off a collection but too large to keep.
            if not number % _ROWS_BETWEEN_COLLECTIONS:
                gc.collect(0)
            if dismissals.reason_for(change.ref, change.sources):
                dismissed += 1
            elif (verdict := verdicts.of(change)).status == "present":
                present += 1
            else:
                advice = tuple(_advice(branch, change, tip))
                found.append(MissingChange(change, verdict, None, advice, rank=its_rank))
            if len(found) == limit:
                is_cut_short = next(rows, None) is not None if rank else change.sources[-1] != commits[-1]
                break
    if trying:
        found = list(_tried(branch, found, checks_names=copy.defaults.checks_names))
    repository.answers.save()
    result = Missing(to, tuple(found), present, is_cut_short=is_cut_short, dismissed=dismissed)
    return replace(result, added=append(copy, add_to, result.worth_adding())) if add_to else result


def check_manifest(copy: WorkingCopy, manifest: Path | None, to: str) -> None:
    """Reads the manifest that is to get the rows, so that a fault in it shows before any work is done."""
    if manifest and not f"/{to}".endswith(f"/{(other := read_manifest(manifest).branch)}"):
        copy.access.progress.note(f"{manifest} is for {other}, and gets what {to} lacks")


def _span(repository: IndexedRepository, source: str | None) -> tuple[list[str], str]:
    if source and ".." in source:
        since, tip = revision_range(repository, source)
        return [since], tip
    return [], branch_or_revision(repository, source) if source else repository.upstream_tip


def _commits(
    branch: Branch, since: list[str], tip: str, filters: Filters
) -> tuple[list[str], dict[str, Merged]]:
    """Gives the first parents of `tip` that the branch may lack, oldest first, and those of them that it merged."""
    repository = branch.repository
    repository.project.shallow_boundary()
    oldest = typed_date(repository, filters.since) if filters.since else None
    commits = commits_between(repository.store, [branch.base, *since], tip, "--first-parent")
    if oldest is not None:
        commits = landed_since(repository, tip, commits, oldest)
    refuse_long_range(len(commits), "narrow it with --since DATE or --from A..B")
    merged = merged_into(branch, since, tip)
    reverted = reverted_on(branch, since, tip, merged)
    inherited = repository.index.oldest_first({*reverted, *merged})
    if oldest is not None:
        inherited = landed_since(repository, tip, inherited, oldest)
    return [*inherited, *commits], {commit: how for commit, how in merged.items() if commit not in reverted}


def _candidates(
    copy: WorkingCopy, commits: list[str], filters: Filters, advance: Advance
) -> Iterator[NamedChange]:
    """Gives the changes that pass the filters. They are read in growing batches, as a limit may soon be reached."""
    repository, numbers = copy.repository(), None
    if filters.labels or filters.milestone:
        numbers = copy.forges.of(repository.upstream.name).pulls_with(filters.labels, filters.milestone)
    start, size = 0, _FIRST_BATCH
    while True:
        end = min(start + size, len(commits))
        while (
            end < len(commits)
            and (pull := repository.pull_of(commits[end]))
            and pull == repository.pull_of(commits[end - 1])
        ):
            end += 1
        changes = [
            change
            for change in by_pull_request(repository, commits[start:end])
            if numbers is None
            or any(not numbers.isdisjoint(_pull_numbers(repository, each)) for each in change.sources)
        ]
        changes = filtered(repository, changes, filters)
        advance(end - start - sum(len(change.changes) for change in changes))
        for change in changes:
            yield change
            advance(len(change.changes))
        if end == len(commits):
            return
        start, size = end, min(size * 4, _LARGEST_BATCH)


def _pull_numbers(repository: IndexedRepository, commit: str) -> set[int]:
    return {
        pull.number for each in upstream_landings(repository, commit) if (pull := repository.pull_of(each))
    }


def _tried(branch: Branch, rows: list[MissingChange], *, checks_names: bool) -> Iterator[MissingChange]:
    """Picks each change alone onto the branch's tip."""
    from relbranch.pick.checks.names.check import NameCheck  # Slow to import, and only `--try` needs it.

    repository, names = branch.repository, NameCheck(branch.repository)
    with repository.progress.task("Trying each change", len(rows)) as advance:
        for row in rows:
            trees = [branch.tree]
            for change in row.change.changes:
                if not (tree := repository.clean_pick(change, trees[-1])):
                    break
                trees.append(tree)
            applies = len(trees) > len(row.change.changes)
            picks = (
                zip(row.change.changes, trees, trees[1:], strict=False) if applies and checks_names else ()
            )
            found = [names.findings(*pick, trees[-1], base=branch.base) for pick in picks]
            undefined = tuple(each for one in found for each in one.undefined)
            not_checked = tuple(dict.fromkeys(path for one in found for path in one.not_checked))
            yield replace(row, applies=applies, undefined=undefined, not_checked=not_checked)
            advance(1)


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


def append(copy: WorkingCopy, manifest: Path, changes: Iterable[NamedChange]) -> tuple[str, ...]:
    refs = [str(change.ref) for change in changes]
    added = add(manifest, refs, copy.access, copy.clone_path, may_be_listed=True)
    return tuple(each.entry.ref for each in added.entries)
