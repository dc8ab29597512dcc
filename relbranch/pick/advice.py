"""Says what an entry lacks, and what upstream has done with it since: reverted, followed up or merged it."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from relbranch.errors import Finding, OutOfReach
from relbranch.git.store.diffs import Size, sizes
from relbranch.history.changes import Change, Origin
from relbranch.history.followups import follow_ups
from relbranch.history.prerequisites import prerequisites, proven_subset
from relbranch.history.presence.answers import is_present, presence_of_all
from relbranch.history.presence.backports import originals, upstream_twin
from relbranch.history.presence.branches import Branch
from relbranch.history.pulls.landings import landed_origin, merged_elsewhere, pull_origin
from relbranch.history.repository import IndexedRepository, as_reference
from relbranch.history.reverts import revert_status
from relbranch.names import PullRef
from relbranch.pick.checks.fidelity import difference
from relbranch.pick.result import Advice, EntryResult, Pick, PickResult, Reason
from relbranch.wording import counted, listed, short

_SOON_AFTER = 2000
"""Commits of upstream that are searched for a revert with no message. All of XLA's would double a build's cost."""


def advise(
    repository: IndexedRepository, series: PickResult, result: EntryResult, update_command: str
) -> EntryResult:
    """`update_command` is what a hint offers for taking a PR as it is now."""
    origin, change = result.origin, result.entry.change
    if not origin:
        return result
    if origin.landing == "patch":
        return replace(result, advice=(*result.advice, *_landings(repository, result)))
    pull = change if isinstance(change, PullRef) else None
    landed = _landed_now(repository, pull) if pull else None
    # Upstream speaks of the form that landed, even where the PR's own commits are picked.
    forms = list(dict.fromkeys([*origin.changes, *(landed.changes if landed and origin.head else ())]))
    reverts = list(_reverts(repository, series, forms, landed))
    if any(each.kind == "follow-up" for each in reverts):
        # A part of a merge was reverted, which may be the whole of one of its commits.
        own = [pick.change for pick in result.picks if pick.merge]
        whole = [each for each in _reverts(repository, series, own, None) if each.kind == "reverted"]
        reverts = [
            *whole,
            *(each for each in reverts if all(each.commits != other.commits for other in whole)),
        ]
    if not reverts and result.commits:
        reverts += _silent_reverts(repository, series, forms)
    advice = [*reverts, *_follow_ups(repository, series, forms, pull)]
    reasons = list(result.reasons)
    if pull:
        advice += _moves(repository, result, pull, landed, update_command)
        if elsewhere := merged_elsewhere(repository, pull, origin):
            reasons.append(Reason("unmerged", elsewhere))
        if origin.head and not landed:
            reasons += (Reason("unmerged", each) for each in _unmerged(repository, pull, origin.head))
    if not pull or pull.repo != repository.upstream.name:
        advice += _landings(repository, result)
    idle = sorted(result.entry.resolve.keys() - set(result.conflicts))
    if idle and result.status in ("picked", "resolved"):
        reasons.append(Reason("unused-key", f"`resolve` names {listed(idle)}, which did not conflict"))
    return replace(result, advice=(*result.advice, *advice), reasons=tuple(reasons))


def explain_conflict(repository: IndexedRepository, series: PickResult, result: EntryResult) -> EntryResult:
    """Adds what the entry is missing, if a set of commits is proved to clear its conflict."""
    pick = result.picks[-1]
    tree = repository.store.tree_of(pick.onto)
    if pick.change.patch or not repository.pick(pick.change, tree).conflicts:
        return result
    below = {
        change: later.entry.ref
        for later in series.entries[series.entries.index(result) + 1 :]
        if later.origin and later.origin.landing != "patch" and later.status != "present"
        for change in later.origin.changes
    }
    nearby = [change for change in below if not repository.files(change).keys().isdisjoint(pick.conflicts)]
    with repository.progress.task(f"Looking for what {result.entry.ref} needs"):
        needed = proven_subset(repository, nearby, pick.change, tree) or prerequisites(
            branch_before(repository, series, result, pick), pick.change
        )
    if not needed:
        return result
    measured = sizes(repository.store, [repository.trees(change) for change in needed])
    labels = dict.fromkeys(below.get(change) or repository.label(change.commit) for change in needed)
    hint = None
    if all(change in below for change in needed):
        message = (
            f"the entries are in the wrong order: it applies cleanly after {listed(labels)}, listed below it"
        )
    else:
        count, total = counted(len(needed), "earlier commit"), sum(measured, Size())
        paths = {path for change in needed for path in repository.files(change)}
        cost = replace(total, files=min(total.files, len(paths)))
        message = f"it applies cleanly after {count} that the branch lacks ({cost}): {listed(labels)}"
        hint = "`--verbose` lists them" if len(needed) > 1 else None
    details = tuple(
        f"{repository.label_and_title(change.commit)}: {size}{'; listed below it' if change in below else ''}"
        for change, size in zip(needed, measured, strict=True)
    )
    return replace(
        result,
        advice=(Advice("prerequisite", tuple(change.commit for change in needed), message, details, hint),),
    )


def branch_before(
    repository: IndexedRepository, series: PickResult, result: EntryResult, pick: Pick
) -> Branch:
    """Gives the branch as one of an entry's picks found it."""
    above = (commit for each in series.entries[: series.entries.index(result)] for commit in each.commits)
    own = (each.commit for each in result.picks[: result.picks.index(pick)] if each.commit)
    return Branch(repository, series.base, (*above, *own))


def _landings(repository: IndexedRepository, result: EntryResult) -> Iterator[Advice]:
    """A patch, or a commit or a PR of the release's own may have reached upstream since it was listed."""
    if not (repository.main and result.origin):
        return
    for change in result.origin.changes:
        forms = [change, *(() if change.patch else originals(repository, change.commit))]
        if any(repository.is_upstream(each.commit) for each in forms):
            continue
        # Following a change through all that upstream has done since is the dearest part of a check.
        if not (commit := change.patch and upstream_twin(repository, change)):
            verdict = presence_of_all(Branch(repository, repository.main), [change])
            commit = verdict.commit if verdict.status == "present" else None
        if commit:
            landed = repository.index.merge_of(commit, repository.main)
            landed = landed if repository.pull_of(landed) else commit
            which = (
                "it" if len(result.origin.changes) == 1 else f"its commit {repository.title(change.commit)!r}"
            )
            yield Advice(
                "landed", (landed,), f"{which} has landed upstream as {repository.label_and_title(landed)}"
            )


def _landed_now(repository: IndexedRepository, pull: PullRef) -> Origin | None:
    """A locked entry builds without this, so an answer that cannot be had is no error."""
    try:
        return landed_origin(repository, pull) if repository.main else None
    except (OutOfReach, Finding):
        return None


def is_entry_of(repository: IndexedRepository, result: EntryResult, commit: str) -> bool:
    """Tells whether the entry picks the commit, skips it, or takes another revision of its PR."""
    entry = result.entry
    if commit in result.sources:
        return True
    return bool(entry.skip or entry.head) and (
        entry.change == repository.pull_of(commit) or commit.startswith(entry.ref)
    )


def _has(repository: IndexedRepository, series: PickResult, commit: str) -> bool:
    """The branch has the commit or once had it, or the manifest has dealt with it."""
    if any(is_entry_of(repository, result, commit) for result in series.entries):
        return True
    branch = Branch(repository, series.base, series.commits)
    return branch.has(commit) or is_present(branch, Change(commit))


def _reverts(
    repository: IndexedRepository, series: PickResult, forms: list[Change], landed: Origin | None
) -> Iterator[Advice]:
    if not repository.main:
        return
    for change in forms:
        ended = revert_status(repository, change, repository.main)
        again = (
            [each.commit for each in landed.changes if each not in forms] if landed and ended.revert else []
        )
        if ended.revert and not again and not ended.partly:
            message = (
                f"upstream reverted it in {repository.label_and_title(ended.revert)}, and has not relanded it"
            )
            yield Advice("reverted", (ended.revert,), message)
        elif ended.revert and ended.partly and not _has(repository, series, ended.revert):
            yield Advice(
                "follow-up",
                (ended.revert,),
                f"upstream reverted a part of it in {repository.label_and_title(ended.revert)}",
            )
        for reland in filter(None, [ended.reland, *again]):
            if repository.delta(Change(reland)) != repository.delta(change) and not _has(
                repository, series, reland
            ):
                message = f"upstream reverted it, and relanded it with changes in {repository.label_and_title(reland)}"
                yield Advice("follow-up", (reland,), message)


def _silent_reverts(
    repository: IndexedRepository, series: PickResult, forms: list[Change]
) -> Iterator[Advice]:
    """No message says why these were undone, so they stop nothing."""
    main, index = repository.main, repository.index
    for change in forms:
        if not (main and repository.is_upstream(change.commit) and _is_undone_at_tip(repository, change)):
            continue
        if later := index.first_parents(main, index.merge_of(change.commit, main))[:_SOON_AFTER]:
            verdict = presence_of_all(Branch(repository, later[-1]), [change])
            if (
                verdict.status == "reverted"
                and verdict.commit
                and not _has(repository, series, verdict.commit)
            ):
                undoing = repository.label_and_title(verdict.commit)
                yield Advice("follow-up", (verdict.commit,), f"upstream has since undone it in {undoing}")


def _is_undone_at_tip(repository: IndexedRepository, change: Change) -> bool:
    """Tells whether upstream has all the files that the change edits, with the lines that they had before it."""
    contents, files = repository.contents, repository.files(change)
    tips = {path: repository.entry_at(repository.main, path) for path in files}
    if any(bool(tips[path]) != bool(before) for path, (before, _) in files.items()):
        return False
    for path, (before, after) in files.items():
        delta = contents.file_delta(before, after)
        for lines in (delta.added, delta.removed):
            if contents.lines_among(lines, tips[path]) != contents.lines_among(lines, before):
                return False
    return True


def _follow_ups(
    repository: IndexedRepository, series: PickResult, forms: list[Change], pull: PullRef | None
) -> Iterator[Advice]:
    commits = [change.commit for change in forms]
    pull = pull or (repository.pull_of(commits[0]) if len(commits) == 1 else None)
    is_upstreams = pull and pull.repo == repository.upstream.name
    for commit in follow_ups(repository, commits, as_reference(pull) if pull and is_upstreams else None):
        if not _has(repository, series, commit):
            yield Advice(
                "follow-up",
                (commit,),
                f"followed up by {repository.label_and_title(commit)}, which the branch lacks",
            )


def _moves(
    repository: IndexedRepository,
    result: EntryResult,
    pull: PullRef,
    landed: Origin | None,
    update_command: str,
) -> Iterator[Advice]:
    origin = result.origin
    assert origin
    hint = "remove `head` to take that" if result.entry.head else f"`{update_command}` takes that"
    if landed and landed.changes != origin.changes:
        commits = tuple(change.commit for change in landed.changes)
        landing = listed(map(short, commits))
        ours, theirs = ([repository.trees(change) for change in each.changes] for each in (origin, landed))
        details = difference(repository.store, ours, theirs, ("as picked", "as merged"))
        if details:
            picked, merged = (sum(sizes(repository.store, trees), Size()) for trees in (ours, theirs))
            message = f"it has since merged differently, as {landing} ({merged}, against {picked} here)"
            yield Advice("moved", commits, message, tuple(details), hint)
        elif origin.head:
            yield Advice(
                "moved",
                commits,
                f"it has since merged with the same change, as {landing}",
            )
    elif origin.head and not landed and (head := _head_now(repository, pull)) not in (None, origin.head):
        assert head
        yield Advice(
            "moved",
            (head,),
            f"its head has moved from {short(origin.head)} to {short(head)}",
            _head_difference(repository, pull, origin, head),
            hint,
        )
    if any(pick.other_revision for pick in result.picks):
        yield Advice(
            "moved", result.sources, "the branch has an earlier revision of it, not the one that merged"
        )


def _head_difference(
    repository: IndexedRepository, pull: PullRef, origin: Origin, head: str
) -> tuple[str, ...]:
    ours, theirs = (
        [repository.trees(change) for change in each.changes]
        for each in (origin, pull_origin(repository, pull, head))
    )
    return tuple(difference(repository.store, ours, theirs, ("as picked", "as it is now")))


def _head_now(repository: IndexedRepository, pull: PullRef) -> str | None:
    try:
        return repository.pull_head(pull)
    except OutOfReach:
        return None


def _unmerged(repository: IndexedRepository, pull: PullRef, head: str) -> list[str]:
    facts = repository.pull_facts(pull)
    if facts is None:
        return [f"it is not merged, and whether {short(head)} was approved is not known"]
    if facts.approved and facts.head == head:
        return [] if facts.state == "open" else ["it was closed without being merged"]
    return [
        f"it is {'not merged' if facts.state == 'open' else 'closed and not merged'}, and {short(head)} is not approved"
    ]
