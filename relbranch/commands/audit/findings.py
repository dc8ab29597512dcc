"""A function for each kind of finding."""

from __future__ import annotations

import functools
from collections.abc import Collection, Iterator, Sequence

from relbranch.commands.audit.branch import AuditedBranch
from relbranch.commands.audit.model import AuditFinding, Kind
from relbranch.commands.audit.own_edits import own_edits
from relbranch.diff.adaptations import has_words
from relbranch.git.store.graph import commits_between
from relbranch.hints import clone_command
from relbranch.history.changes import Change
from relbranch.history.copies.sources import landing_of
from relbranch.history.copies.thresholds import A_TRACE, NEARLY_ALL
from relbranch.history.faults import reads_as_a_revert
from relbranch.history.followups import blamed_in
from relbranch.history.paths import is_changelog, is_news_fragment, is_test_or_prose
from relbranch.history.presence.answers import is_present, presence, reverted_by
from relbranch.history.presence.branches import Branch
from relbranch.history.pulls.ranges import entry_name, plain_title
from relbranch.history.repository import IndexedRepository
from relbranch.history.reverts import is_rollback, revert_status, says_it_reverts
from relbranch.names import CommitRef, as_typed
from relbranch.wording import counted, listed, short


class UpstreamHistory:
    """What upstream did after the branches were cut. It is read once for all of them."""

    def __init__(self, repository: IndexedRepository, bases: Collection[str]) -> None:
        self._repository, self.branch = repository, Branch(repository, repository.upstream_tip)
        self.undone_by = functools.cache(self._undone_by)
        tip = repository.upstream_tip
        oldest = [min(bases, key=lambda base: repository.store.commit(base).committer.time)]
        commits = commits_between(repository.store, oldest, tip, "--first-parent")
        repository.store.read_commits(commits)
        repository.index.touched.read(reversed(commits))
        self.blamed: dict[str, list[str]] = {}
        """For each commit that says what it mends, those commits."""
        with repository.progress.task("Reading upstream's fixes", len(commits)) as advance:
            for commit in commits:
                if blamed := blamed_in(repository, commit, tip):
                    self.blamed[commit] = blamed
                advance(1)

    def _undone_by(self, commit: str) -> str | None:
        status = revert_status(self._repository, Change(commit), self.branch.base)
        if status.chain:
            # A reland need not name what it brings back.
            is_undone = status.revert and not status.partly and not is_present(self.branch, Change(commit))
            return status.revert if is_undone else None
        return None if _keeps_a_line_of(self.branch, commit) else reverted_by(self.branch, commit)


def missing_fixes(release: AuditedBranch, upstream: UpstreamHistory) -> Iterator[AuditFinding]:
    repository, branch = release.repository, release.branch
    for fix, blamed in upstream.blamed.items():
        causes = [] if branch.has(fix) else _causes_on(release, fix, blamed)
        if not causes or any(upstream.undone_by(each) == fix for each in causes if each in release.backports):
            continue
        # The cause may be partly reverted on the branch, or rewritten. So the fix's own hunks decide.
        if _has_old_lines_of(branch, fix) and _lacks(release, fix, causes) and not upstream.undone_by(fix):
            names = listed(
                dict.fromkeys(
                    repository.label(landing_of(repository, each))
                    if repository.is_upstream(each)
                    else short(each)
                    for each in causes
                ),
                most=3,
            )
            mender = _mender(repository, fix, causes)
            verb = "reverts" if _reverted_causes(repository, fix, causes) == causes else "mends"
            evidence = f"{mender} {verb} {names}, and the branch has the code that it changes"
            yield _to_backport("fix-missing", release, fix, evidence, causes)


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
        if len(_own_commits(repository, fix)) > 1 or is_rollback(repository, each)
    ]
    return [each for each in causes if each not in unmended]


def _lacks(release: AuditedBranch, fix: str, causes: Sequence[str]) -> bool:
    """The rollback of a reland is like the first rollback, which the branch had until that reland."""
    if release.lacks(fix):
        return True
    verdict = None if fix in release.backports else presence(release.branch, Change(fix))
    return bool(verdict and verdict.status == "reverted" and verdict.commit in causes)


def _mender(repository: IndexedRepository, fix: str, causes: Sequence[str]) -> str:
    """A merge may do much else, and the branch may want only the commit that mends."""
    own, tip = _own_commits(repository, fix), repository.upstream_tip
    menders = [each for each in own if len(own) > 1 and set(causes) & set(blamed_in(repository, each, tip))]
    return f"its commit {short(menders[0])}" if len(menders) == 1 else "it"


def _own_commits(repository: IndexedRepository, commit: str) -> list[str]:
    return repository.merged_by(commit) or [commit]


def _reverted_causes(repository: IndexedRepository, fix: str, causes: Sequence[str]) -> list[str]:
    own = _own_commits(repository, fix) if causes else []
    return [
        cause for cause in causes if any(says_it_reverts(repository, each, Change(cause)) for each in own)
    ]


def _keeps_a_line_of(branch: Branch, commit: str) -> bool:
    """Tells whether code that only the commit brought still stands. Then nothing has undone all of it."""
    repository, contents = branch.repository, branch.repository.contents
    for path, (before, after) in repository.files(Change(commit)).items():
        own = contents.novel_worded_lines(before, after) if after and _is_code(path) else set()
        if len(contents.lines_among(own, branch.entry_at(branch.head, path))) > len(own) * (1 - NEARLY_ALL):
            return True
    return False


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
            command = _backport_command(release, revert)
            ref, title = entry_name(repository, Change(commit)), plain_title(repository, commit)
            yield AuditFinding(
                "reverted", ref, title, (commit, copy, revert), evidence, command, _hints(command)
            )


def _is_meant_to_undo(repository: IndexedRepository, revert: str, commit: str) -> bool:
    """A change also goes with the code around it, or gives way to a better one. Neither is a verdict on it."""
    if reads_as_a_revert(repository.title(revert)):
        return True
    undone = repository.delta(Change(commit)).inverse
    for each in map(Change, _own_commits(repository, revert)):
        if repository.delta(each).share_in(undone) >= A_TRACE:
            code = [path for path in repository.files(each) if _is_code(path)]
            added = repository.contents.delta(*repository.trees(each), code).added
            if not any(map(has_words, added - undone.added)):
                return True
    return False


def _is_code(path: str) -> bool:
    return not (is_test_or_prose(path) or is_news_fragment(path))


def regressions(
    release: AuditedBranch, older: Sequence[AuditedBranch], upstream: UpstreamHistory
) -> Iterator[AuditFinding]:
    for commit in dict.fromkeys(commit for each in older for commit in each.backports):
        if release.branch.has(commit) or _only_edits_changelogs(release.repository, commit):
            continue
        if not release.lacks(commit):
            continue
        takers = [each.name for each in older if commit in each.backports and each.holds(commit)]
        if takers and not upstream.undone_by(commit):
            evidence = f"{listed(takers, most=3)} took it, and this later branch lacks it"
            yield _to_backport("regression", release, commit, evidence)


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


def _to_backport(
    kind: Kind, release: AuditedBranch, commit: str, evidence: str, cited: Sequence[str] = ()
) -> AuditFinding:
    repository, command = release.repository, _backport_command(release, commit)
    ref, title = entry_name(repository, Change(commit)), plain_title(repository, commit)
    return AuditFinding(kind, ref, title, (commit, *cited), evidence, command, _hints(command))


def _backport_command(release: AuditedBranch, commit: str) -> tuple[str, ...]:
    ref = entry_name(release.repository, Change(commit))
    name = short(commit) if isinstance(ref, CommitRef) else as_typed(ref, release.repository.upstream.name)
    return "backport", name, "--to", release.name


def _hints(command: Sequence[str]) -> tuple[str, ...]:
    return (f"run `{clone_command(*command)}`",)
