"""A store, the remotes that fill it, and the history that they share. It knows no manifest."""

from __future__ import annotations

import functools
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from relbranch.diff.deltas import LineDelta
from relbranch.errors import EnvironmentFault, ManifestError, MissingObject, OutOfReach, Place
from relbranch.forge.github.client import GitHub
from relbranch.forge.github.facts import PullFacts, read_pull_facts
from relbranch.git.messages import trailer_block
from relbranch.git.remotes.project import Project
from relbranch.git.store.graph import commits_between
from relbranch.git.store.merges import Merge, Merger
from relbranch.git.store.objects import TreeEntry
from relbranch.git.store.trees import Changes, leaf_at
from relbranch.history.changes import Change
from relbranch.history.contents import Contents
from relbranch.history.index.cache import AnswerCache
from relbranch.history.index.commits import Index
from relbranch.history.index.references import Pull, References, authored_key, lands_key, read_references
from relbranch.names import PullRef, RepoName
from relbranch.wording import short

_MERGE_SUBJECT = re.compile(r"Merge pull request #[0-9]+ from \S+$|Merge commit from fork$")
_SAMPLED_IMPORTS = 500


@dataclass(frozen=True)
class Upstream:
    """The repository and the branch where pull requests land."""

    name: RepoName
    branch: str | None = None
    """None stands for its default branch."""
    place: Place | None = None
    """Where the user wrote this, for errors."""


class Repository:
    def __init__(
        self,
        project: Project,
        github: GitHub,
        upstream: Upstream,
        *,
        release_branch: str | None = None,
        ignore: Sequence[str] = (),
    ) -> None:
        """A fork's PRs are sought on `release_branch` first. Paths that match `ignore` do not count for presence."""
        self.project, self.store, self.progress = project, project.store, project.access.progress
        self.upstream, self.release_branch, self.ignore = upstream, release_branch, tuple(ignore)
        self._github = github
        self.merger, self.contents = Merger(self.store), Contents(self.store)
        self.references = functools.cache(self._references)
        self.entry_at = functools.lru_cache(2**16)(self._entry_at)
        self.parts = functools.cache(self._parts)
        self.pull_facts = functools.cache(self._pull_facts)
        self.pull_head = functools.cache(self._pull_head)

    def close(self) -> None:
        if "index" in vars(self):
            self.index.cache.close()

    @functools.cached_property
    def upstream_branch(self) -> str:
        name, branch, place = self.upstream.name, self.upstream.branch, self.upstream.place
        if branch := branch or self.project.source(name).default_branch():
            return branch
        raise ManifestError(
            f"cannot tell the default branch of {name}", "name it with `upstream-branch`", place=place
        )

    @functools.cached_property
    def upstream_tip(self) -> str:
        source = self.project.source(self.upstream.name)
        if tip := source.branch(self.upstream_branch):
            return tip
        if not source.is_current:
            message = f"the local copy of {source.name} has no branch {self.upstream_branch}"
            raise OutOfReach(message, "fetch it, use --mirror, or drop --offline")
        message = f"{source.name} has no branch {self.upstream_branch}"
        raise ManifestError(message, "correct `upstream-branch`", place=self.upstream.place)

    @functools.cached_property
    def main(self) -> str | None:
        """Gives upstream's tip, if it is at hand. Commits can be picked without it."""
        try:
            return self.upstream_tip
        except (OutOfReach, ManifestError) as error:
            if isinstance(error, ManifestError) and self.upstream.branch:
                raise
            return None

    @functools.cached_property
    def index(self) -> Index:
        # Fetching upstream comes first, as it may complete a shallow clone's history.
        return Index(self.project, self.main, self.references)

    @functools.cached_property
    def answers(self) -> AnswerCache:
        return AnswerCache(
            self.index.cache, self.store, f"{self.main} {self.project.access.offline} {self.ignore!r}"
        )

    def is_upstream(self, commit: str) -> bool:
        return self.main is not None and self.index.contains(self.main, commit)

    def is_on_main_line(self, commit: str) -> bool:
        """Tells whether it is one of upstream's first parents. A merged release branch's commits are not."""
        return self.main is not None and self.index.contains(self.main, commit, first_parent=True)

    def start_of(self, change: Change) -> str | None:
        return change.since or self.store.commit(change.commit).parent

    def trees(self, change: Change) -> tuple[str, str]:
        """Gives the trees before and after the change."""
        start = self.start_of(change)
        if start and change.commit in self.index.shallow_boundary and not self.store.has(start):
            raise EnvironmentFault(
                f"history is cut at {short(change.commit)}, so what it changes is not known",
                "deepen the shallow copy (git fetch --unshallow), or drop --offline",
            )
        return self.store.tree_of(start), self.store.tree_of(change.commit)

    def files(self, change: Change) -> Changes:
        return self.contents.changes(*self.trees(change))

    def delta(self, change: Change) -> LineDelta:
        return self.contents.delta(*self.trees(change))

    def delta_near(self, commit: str, change: Change) -> LineDelta:
        """Gives what a commit does to the files of a change."""
        return self.contents.delta_near(*self.trees(Change(commit)), self.files(change))

    def pick(self, change: Change, tree: str) -> Merge:
        before, after = self.trees(change)
        try:
            return self.merger.merge(before, tree, after)
        except MissingObject as error:
            # Git looked for it, so the store has not seen the miss.
            self.store.missed.add(error.oid)
            raise

    def clean_pick(self, change: Change, tree: str) -> str | None:
        """Gives the tree after the pick, or None if it conflicts or needs a file that no copy has."""
        try:
            merge = self.pick(change, tree)
        except MissingObject:
            return None
        return None if merge.conflicts else merge.tree

    def by_author_date(self, commit: str, tip: str) -> list[str]:
        """Gives the commits of a history that have the commit's author date, which picks and rebases keep."""
        return self.index.find([authored_key(self.store.commit(commit).author.time)], tip)

    def landings(self, number: int) -> list[str]:
        """Gives upstream's commits that say they land a PR of that number, oldest first."""
        return self.index.find([lands_key(number)], self.upstream_tip, after=self.index.before_pull(number))

    @functools.cached_property
    def imported_project(self) -> str | None:
        """Gives the project whose PRs upstream's newest commits most often say they land."""

        def count() -> str | None:
            options = (f"--max-count={_SAMPLED_IMPORTS}", "--grep=/pull/")
            commits = self.store.git.text("rev-list", *options, self.upstream_tip).split()
            counts = Counter(
                pull.project for each in commits for pull in self.references(each).lands if pull.project
            )
            return max(counts, key=counts.__getitem__, default=None)

        project: str | None = self.answers.get("imported project", count)
        return project

    def title(self, commit: str) -> str:
        """Gives the subject, or for GitHub's merge commit the title of its pull request."""
        found = self.store.commit(commit)
        if len(found.parents) < 2 or not _MERGE_SUBJECT.match(found.subject):
            return found.subject
        body = found.message.strip().partition("\n\n")[2].strip().partition("\n")[0].strip()
        if body and body not in trailer_block(found.message):
            return body
        parts = self.parts(Change(commit)) if all(map(self.store.has, found.parents)) else []
        return self.store.commit(parts[0]).subject if parts else found.subject

    def bare_title(self, commit: str) -> str:
        """Gives the title without the number that an import puts before it."""
        return re.sub(r"^PR #[0-9]+: ", "", self.title(commit))

    def label(self, commit: str) -> str:
        """Gives the upstream PR that a commit landed, else its short id."""
        return str(self.pull_of(commit) or short(commit))

    def label_and_title(self, commit: str) -> str:
        pull, title = self.pull_of(commit), self.bare_title(commit)
        return (
            f"{pull} ({title.removesuffix(f' (#{pull.number})')})" if pull else f"{short(commit)} ({title})"
        )

    def pull_of(self, commit: str) -> PullRef | None:
        """Gives the upstream PR that a commit landed."""
        for pull in self.references(commit).lands if self.is_upstream(commit) else ():
            if pull.may_be(as_reference(PullRef(self.upstream.name, pull.number))):
                return PullRef(self.upstream.name, pull.number)
        return None

    def _pull_facts(self, pull: PullRef) -> PullFacts | None:
        """Gives what GitHub says of a PR, or None offline or if GitHub does not have it."""
        return (
            None if self.project.access.offline or not pull.repo.slug else read_pull_facts(self._github, pull)
        )

    def _pull_head(self, pull: PullRef) -> str | None:
        return self.project.source(pull.repo).ref(f"refs/pull/{pull.number}/head")

    def _entry_at(self, commit: str | None, path: str) -> TreeEntry | None:
        return leaf_at(self.store, self.store.tree_of(commit), path)

    def _parts(self, change: Change) -> list[str]:
        """Gives the PR's own commits, for a change that stands for a whole PR."""
        parents = self.store.commit(change.commit).parents
        if change.since:
            return commits_between(self.store, [change.since], change.commit, "--no-merges")
        if len(parents) > 1:
            return commits_between(self.store, parents[:1], parents[1], "--no-merges")
        return list(self.references(change.commit).listed)

    def _references(self, oid: str) -> References:
        commit = self.store.commit(oid)
        return read_references(commit.message, is_merge=len(commit.parents) > 1)


def as_reference(pull: PullRef) -> Pull:
    return Pull((pull.repo.slug or "").lower(), pull.number)
