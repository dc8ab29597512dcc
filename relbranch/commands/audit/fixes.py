"""Finds upstream's fixes that a branch needs and lacks."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from relbranch.commands.audit.branch import AuditedBranch
from relbranch.commands.audit.mending import to_backport
from relbranch.commands.audit.model import AuditFinding
from relbranch.commands.audit.upstream import UpstreamHistory, commits_of
from relbranch.git.store.graph import commits_between
from relbranch.history.changes import Change
from relbranch.history.copies.sources import landing_of
from relbranch.history.paths import is_news_fragment, is_test_or_prose
from relbranch.history.presence.answers import presence
from relbranch.history.presence.backports import originals
from relbranch.history.presence.branches import Branch
from relbranch.history.repository import IndexedRepository
from relbranch.history.reverts import is_rollback, says_it_reverts
from relbranch.wording import listed, short


def missing_fixes(release: AuditedBranch, upstream: UpstreamHistory) -> Iterator[AuditFinding]:
    """Upstream has a fix twice once it merges a branch that backported it. That is one finding."""
    repository, told = release.repository, set[str]()
    for finding in _missing_fixes(release, upstream):
        forms = [
            {commit, *(each.commit for each in originals(repository, commit))}
            for commit in commits_of(repository, finding.commits[0])
        ]
        if any(map(told.isdisjoint, forms)):
            told.update(*forms)
            yield finding


def _missing_fixes(release: AuditedBranch, upstream: UpstreamHistory) -> Iterator[AuditFinding]:
    repository, branch = release.repository, release.branch
    taken = (repository.index.merge_of(each, upstream.branch.base) for each in release.backports)
    for landing in dict.fromkeys([*upstream.blamed, *taken]):
        if branch.has(landing):
            continue
        causes = _unmended(release, upstream, landing, landing, upstream.blamed.get(landing, ()))
        if causes and _is_one_change(repository, landing):
            yield _fix_missing(release, landing, causes, _mender(repository, upstream, landing, causes))
            continue
        # A branch may have taken some of a merge's commits, and not the one that mends.
        for fix, blamed in upstream.blamed_within(landing).items():
            if (
                not branch.has(fix)
                and (causes := _unmended(release, upstream, fix, landing, blamed))
                and presence(branch, Change(landing)).status != "present"
                and not upstream.undone_by(landing)
            ):
                yield _fix_missing(release, fix, causes, f"it came with {repository.label(landing)}, and")


def _is_one_change(repository: IndexedRepository, landing: str) -> bool:
    """A merge of a whole line of history, as `git pull` makes, is nothing that anyone would backport."""
    store = repository.store
    if not store.commit(landing).is_merge or repository.pull_of(landing):
        return True
    return commits_between(store, store.commit(landing).parents[:1], landing, "--merges") == [landing]


def _unmended(
    release: AuditedBranch, upstream: UpstreamHistory, fix: str, landing: str, blamed: Sequence[str]
) -> list[str]:
    """Gives the blamed commits for which the branch needs the fix. That is `landing`, or one of its own commits."""
    causes = _causes_on(release, landing, blamed)
    if not causes or any(upstream.undone_by(each) == fix for each in causes if each in release.backports):
        return []
    # The cause may be partly reverted on the branch, or rewritten. So the fix's own hunks decide.
    is_needed = _has_old_lines_of(release.branch, fix) and _lacks(release, fix, causes)
    return causes if is_needed and not upstream.undone_by(fix) else []


def _fix_missing(release: AuditedBranch, fix: str, causes: list[str], mender: str) -> AuditFinding:
    repository = release.repository
    names = dict.fromkeys(
        repository.label(landing_of(repository, each)) if repository.is_upstream(each) else short(each)
        for each in causes
    )
    verb = "reverts" if _reverted_causes(repository, fix, causes) == causes else "mends"
    evidence = f"{mender} {verb} {listed(names, most=3)}, and the branch has the code that it changes"
    return to_backport("fix-missing", release, fix, evidence, causes)


def _causes_on(release: AuditedBranch, fix: str, blamed: Sequence[str]) -> list[str]:
    repository = release.repository
    causes = [
        each
        for each in blamed
        if release.branch.has(each)
        or (repository.is_upstream(each) and landing_of(repository, each) in release.backports)
    ]
    # One of several commits that reverts something mostly drops a workaround which the others make needless.
    # And to revert a rollback is to land its change again.
    unmended = [
        each
        for each in _reverted_causes(repository, fix, causes)
        if len(commits_of(repository, fix)) > 1 or is_rollback(repository, each)
    ]
    return [each for each in causes if each not in unmended]


def _lacks(release: AuditedBranch, fix: str, causes: Sequence[str]) -> bool:
    """The rollback of a reland is like the first rollback, which the branch had until that reland."""
    if release.lacks(fix):
        return True
    verdict = None if fix in release.backports else presence(release.branch, Change(fix))
    return bool(verdict and verdict.status == "reverted" and verdict.commit in causes)


def _mender(repository: IndexedRepository, upstream: UpstreamHistory, fix: str, causes: Sequence[str]) -> str:
    """A merge may do much else, and the branch may want only the commit that mends."""
    within = upstream.blamed_within(fix) if len(commits_of(repository, fix)) > 1 else {}
    menders = [each for each, blamed in within.items() if set(causes) & set(blamed)]
    return f"its commit {short(menders[0])}" if len(menders) == 1 else "it"


def _reverted_causes(repository: IndexedRepository, fix: str, causes: Sequence[str]) -> list[str]:
    own = commits_of(repository, fix) if causes else []
    return [
        cause for cause in causes if any(says_it_reverts(repository, each, Change(cause)) for each in own)
    ]


def _has_old_lines_of(branch: Branch, commit: str) -> bool:
    """Tells whether code that the commit changes stands on the branch as the commit found it."""
    repository = branch.repository
    files = [
        file
        for file in repository.contents.file_diffs(*repository.trees(Change(commit)))
        if file.old_path and not is_news_fragment(file.path)
    ]
    start = repository.start_of(Change(commit))
    for file in [each for each in files if not is_test_or_prose(each.path)] or files:
        entry = (
            branch.entry_at(branch.head, file.old_path or file.path)
            or branch.log_of(file.path, start)[-1].entry
        )
        text = repository.contents.text(entry, file.kind)
        if entry and any(hunk.place_in(text).state == "unapplied" for hunk in file.diff.hunks):
            return True
    return False
