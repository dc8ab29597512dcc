"""A function for each kind of finding, but for the missing fixes of `fixes.py`."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from relbranch.commands.audit.branch import AuditedBranch
from relbranch.commands.audit.mending import backport_command, hints_for, to_backport
from relbranch.commands.audit.model import AuditFinding
from relbranch.commands.audit.own_edits import own_edits
from relbranch.commands.audit.upstream import UpstreamHistory, commits_of, is_code
from relbranch.diff.adaptations import has_words
from relbranch.git.store.graph import commits_between
from relbranch.history.changes import Change
from relbranch.history.copies.sources import landing_of
from relbranch.history.copies.thresholds import A_TRACE
from relbranch.history.faults import reads_as_a_revert
from relbranch.history.paths import is_changelog
from relbranch.history.presence.answers import presence
from relbranch.history.pulls.ranges import entry_name, plain_title
from relbranch.history.repository import IndexedRepository
from relbranch.names import CommitRef
from relbranch.wording import counted, listed, short


def reverted_backports(release: AuditedBranch, upstream: UpstreamHistory) -> Iterator[AuditFinding]:
    repository = release.repository
    for commit in release.backports:
        revert = upstream.undone_by(commit)
        if (
            revert
            and revert not in release.backports
            and _is_meant_to_undo(repository, revert, commit)
            and presence(release.branch, Change(commit)).status == "present"
        ):
            revert, copy = landing_of(repository, revert), release.backports[commit][0].within[0]
            evidence = (
                f"it came with {short(copy)}, and upstream has since undone it in {repository.label(revert)}"
            )
            command = backport_command(release, revert)
            ref, title = entry_name(repository, Change(commit)), plain_title(repository, commit)
            yield AuditFinding(
                "reverted", ref, title, (commit, copy, revert), evidence, command, hints_for(command)
            )


def _is_meant_to_undo(repository: IndexedRepository, revert: str, commit: str) -> bool:
    """A change also goes with the code around it, or gives way to a better one. Neither is a verdict on it."""
    if reads_as_a_revert(repository.title(revert)):
        return True
    undone = repository.delta(Change(commit)).inverse
    for each in map(Change, commits_of(repository, revert)):
        if repository.delta(each).share_in(undone) >= A_TRACE:
            code = [path for path in repository.files(each) if is_code(path)]
            added = repository.contents.delta(*repository.trees(each), code).added
            if not any(map(has_words, added - undone.added)):
                return True
    return False


def regressions(
    release: AuditedBranch, older: Sequence[AuditedBranch], upstream: UpstreamHistory
) -> Iterator[AuditFinding]:
    for landing in dict.fromkeys(landing for each in older for landing in each.backports):
        if release.branch.has(landing) or _only_edits_changelogs(release.repository, landing):
            continue
        takers = [each for each in older if landing in each.backports]
        lacking = {landing: takers} if release.lacks(landing) else _lacking_of_merge(release, landing, takers)
        for commit, branches in lacking.items():
            names = [each.name for each in branches if each.holds(commit)]
            if (
                names
                and not _only_edits_changelogs(release.repository, commit)
                and not (upstream.undone_by(commit) or upstream.undone_by(landing))
            ):
                evidence = f"{listed(names, most=3)} took it, and this later branch lacks it"
                yield to_backport("regression", release, commit, evidence)


def _lacking_of_merge(
    release: AuditedBranch, landing: str, takers: Sequence[AuditedBranch]
) -> dict[str, list[AuditedBranch]]:
    """A branch may have taken fewer of a merge's commits than older ones did. Gives each with those that took it."""
    taken = {
        commit: [each for each in takers if commit in each.sources[landing]]
        for commit in release.repository.merged_by(landing)
        if commit not in release.sources.get(landing, ())
    }
    lacking = {commit: branches for commit, branches in taken.items() if branches and release.lacks(commit)}
    return lacking if lacking and presence(release.branch, Change(landing)).status == "unknown" else {}


def _only_edits_changelogs(repository: IndexedRepository, commit: str) -> bool:
    """The notes of an older branch's release are copied to upstream, and no later branch needs them."""
    return all(map(is_changelog, repository.files(Change(commit))))


def own_changes(release: AuditedBranch, upstream: UpstreamHistory) -> Iterator[AuditFinding]:
    repository = release.repository
    with_backports = {part.within[0] for parts in release.backports.values() for part in parts}
    for commit, parts in release.own.items():
        edits = own_edits(release, upstream.branch, parts)
        if edits.paths:
            has_more = edits.is_partly_upstream or commit in with_backports
            start = (
                "upstream has a part of it, but" if has_more else "upstream has landed no version of it, and"
            )
            inner = [each for each in edits.commits if has_more and each != commit]
            origin = f" (from {listed(map(short, inner), most=3)})" if inner else ""
            yield AuditFinding(
                "not-upstream",
                repository.landed_pull(commit) or CommitRef(commit),
                plain_title(repository, commit),
                (commit, *inner),
                f"{start} lacks its edits to {listed(edits.paths, most=3)}{origin}",
                hints=("send it upstream, or dismiss it if only this branch needs it",),
            )


def pins_behind(
    release: AuditedBranch, others: Sequence[AuditedBranch], pins: dict[str, str]
) -> Iterator[AuditFinding]:
    """`pins` has the commit that each of a consumer's branches pins. One in upstream's history is of no release."""
    repository, tip = release.repository, release.branch.base
    pinning: dict[str, list[str]] = {}
    for name, pinned in pins.items():
        pinning.setdefault(pinned, []).append(name)
    for pinned, names in pinning.items():
        is_its_own = release.branch.has(pinned) and not repository.is_on_main_line(pinned)
        is_at_its_base = pinned == release.base and sum(each.base == pinned for each in others) == 1
        if (is_its_own or is_at_its_base) and pinned != tip:
            behind = counted(
                len(commits_between(repository.store, [pinned], tip, "--first-parent")), "commit"
            )
            yield AuditFinding(
                "pin-behind",
                CommitRef(tip),
                plain_title(repository, tip),
                (tip, pinned),
                f"the consumer pins {short(pinned)} on {listed(names, most=3)}, which is {behind} behind",
                hints=(
                    f"run `relbranch pin MANIFEST --commit {short(tip)}`, with a manifest that lists the consumer",
                ),
            )
