"""What upstream did after the branches were cut: which commits it mended, and which it undid."""

from __future__ import annotations

import functools
from collections.abc import Collection

from relbranch.git.store.graph import commits_between
from relbranch.history.changes import Change
from relbranch.history.copies.thresholds import NEARLY_ALL
from relbranch.history.followups import blamed_in
from relbranch.history.paths import is_news_fragment, is_test_or_prose
from relbranch.history.presence.answers import is_present, reverted_by
from relbranch.history.presence.branches import Branch
from relbranch.history.repository import IndexedRepository
from relbranch.history.reverts import revert_status


class UpstreamHistory:
    """It is read once for all the branches."""

    def __init__(self, repository: IndexedRepository, bases: Collection[str]) -> None:
        self._repository, self.branch = repository, Branch(repository, repository.upstream_tip)
        self.undone_by = functools.cache(self._undone_by)
        self.blamed_within = functools.cache(self._blamed_within)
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

    def _blamed_within(self, merge: str) -> dict[str, list[str]]:
        """Gives the same for a merge's own commits, which may also mend one another."""
        repository = self._repository
        found = {each: blamed_in(repository, each, self.branch.base) for each in repository.merged_by(merge)}
        return {commit: blamed for commit, blamed in found.items() if blamed}

    def _undone_by(self, commit: str) -> str | None:
        status = revert_status(self._repository, Change(commit), self.branch.base)
        if status.chain:
            # A reland need not name what it brings back.
            is_undone = status.revert and not status.partly and not is_present(self.branch, Change(commit))
            return status.revert if is_undone else None
        return None if _keeps_a_line_of(self.branch, commit) else reverted_by(self.branch, commit)


def _keeps_a_line_of(branch: Branch, commit: str) -> bool:
    """Tells whether code that only the commit brought still stands. Then nothing has undone all of it."""
    repository, contents = branch.repository, branch.repository.contents
    for path, (before, after) in repository.files(Change(commit)).items():
        own = contents.novel_worded_lines(before, after) if after and is_code(path) else set()
        if len(contents.lines_among(own, branch.entry_at(branch.head, path))) > len(own) * (1 - NEARLY_ALL):
            return True
    return False


def commits_of(repository: IndexedRepository, commit: str) -> list[str]:
    return repository.merged_by(commit) or [commit]


def is_code(path: str) -> bool:
    return not (is_test_or_prose(path) or is_news_fragment(path))
