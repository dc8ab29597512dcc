"""A store, the remotes that fill it, and the history that they share. It knows no manifest."""

from __future__ import annotations

import functools
import itertools
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from relbranch.diff.deltas import LineDelta
from relbranch.errors import EnvironmentFault, ManifestError, MissingObject, OutOfReach, Place
from relbranch.forge.forges import Forges
from relbranch.forge.model import PullFacts
from relbranch.git.remotes.project import RelatedRepositories
from relbranch.git.store.graph import commits_between, newest_commits
from relbranch.git.store.merges import Merge, Merger
from relbranch.git.store.objects import Commit, TreeEntry
from relbranch.git.store.trees import Changes, changes_between, leaf_at
from relbranch.history.changes import Change
from relbranch.history.contents import Contents
from relbranch.history.index.cache import AnswerCache
from relbranch.history.index.commits import Index
from relbranch.history.index.references import (
    PullMention,
    References,
    authored_key,
    lands_key,
    read_references,
)
from relbranch.history.pulls.numbering import Numbering, numbering_of
from relbranch.history.pulls.titles import stated_title
from relbranch.history.pulls.topics import topic_commits
from relbranch.names import PullRef, RepoName
from relbranch.wording import short

_SAMPLED_COMMITS = 200
_SAMPLED_IMPORTS = 500


@dataclass(frozen=True)
class Upstream:
    """The repository and the branch where pull requests land."""

    name: RepoName
    branch: str | None = None
    """None stands for its default branch."""
    place: Place | None = None
    """Where the user wrote this, for errors."""


class IndexedRepository:
    def __init__(
        self,
        project: RelatedRepositories,
        forges: Forges,
        upstream: Upstream,
        *,
        release_branch: str | None = None,
        ignore: Sequence[str] = (),
    ) -> None:
        """A fork's PRs are sought on `release_branch` first. Paths that match `ignore` do not count for presence."""
        self.project, self.store, self.progress = project, project.store, project.access.progress
        self.upstream, self.release_branch, self.ignore = upstream, release_branch, tuple(ignore)
        self.forges = forges
        self.repo_is_a_guess = False
        """Nobody said which repository holds the release branches, so the clone's origin was taken."""
        self.merger, self.contents = Merger(self.store), Contents(self.store, self._changes)
        self._commits_by_trees: dict[tuple[str, str], str] = {}
        self._stated = functools.cache(self._read_references)
        self.references = functools.cache(self._references)
        self.title, self.bare_title = functools.cache(self._title), functools.cache(self._bare_title)
        self.entry_at = functools.lru_cache(2**16)(self._entry_at)
        self.own_commits = functools.cache(self._own_commits)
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
        """Gives upstream's tip, if a copy or a server has it. Commits can be picked without it."""
        try:
            return self.upstream_tip
        except (OutOfReach, ManifestError) as error:
            if isinstance(error, ManifestError) and self.upstream.branch:
                raise
            return None

    @functools.cached_property
    def index(self) -> Index:
        # Fetching upstream comes first, as it may complete a shallow clone's history.
        return Index(self.project, self.main, self._stated)

    @functools.cached_property
    def answers(self) -> AnswerCache:
        context = f"{self.main} {self.upstream.name.web_url} {self.project.access.offline} {self.ignore!r}"
        return AnswerCache(self.index.cache, self.store, context)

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
        trees = self.store.tree_of(start), self.store.tree_of(change.commit)
        if not change.since:
            self._commits_by_trees[trees] = change.commit
        return trees

    def _changes(self, old: str, new: str) -> Changes:
        """A commit that the index has diffed costs no reading of trees."""
        commit = self._commits_by_trees.get((old, new))
        if commit and "index" in vars(self) and self.index.touched.has_read([commit]):
            return self.index.touched.changes([commit])[commit]
        return changes_between(self.store, old, new)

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
            before, after = self.trees(change)
            return self.merger.clean_merge(before, tree, after)
        except MissingObject as error:
            self.store.missed.add(error.oid)
            return None

    def by_author_date(self, commit: str, tip: str) -> list[str]:
        """Gives the commits of a history that have the commit's author date, which picks and rebases keep."""
        return self.index.find([authored_key(self.store.commit(commit).author.time)], tip)

    def landings(self, number: int) -> list[str]:
        """Gives upstream's commits that say they land a PR of that number, oldest first."""
        after = None if self.numbering.style == "gitlab" else self.index.before_pull(number)
        found = self.index.find([lands_key(number)], self.upstream_tip, after=after)
        return [each for each in found if any(pull.number == number for pull in self.references(each).lands)]

    @functools.cached_property
    def numbering(self) -> Numbering:
        """Gives what the numbers in upstream's messages stand for."""
        newest = itertools.islice(self._main_line(), _SAMPLED_COMMITS)
        server = self.upstream.name.server
        found = numbering_of(((each, self._stated(each.oid)) for each in newest), server)
        if self.main and not found.style:
            source = self.project.source(self.upstream.name)
            if source.holds_refs("refs/merge-requests") and not source.holds_refs("refs/pull"):
                return replace(found, style="gitlab")
        return found

    def _main_line(self) -> Iterator[Commit]:
        """Gives upstream's first parents, newest first, as far as the copies on this machine go."""
        oid = self.main
        while oid and self.store.has(oid):
            yield (commit := self.store.commit(oid))
            oid = commit.parent

    def as_numbered(self, pull: PullRef) -> PullRef:
        """Gives the PR as its repository's history names it: a bare number may stand for a merge request."""
        if pull.is_merge_request or pull.repo != self.upstream.name or self.numbering.style != "gitlab":
            return pull
        # A mirror on another forge can have pull requests of its own.
        if pull.repo.server and not any(map(self.pull_of, self.landings(pull.number))):
            return pull
        return replace(pull, is_merge_request=True)

    @functools.cached_property
    def imported_project(self) -> str | None:
        """Gives the project whose PRs upstream's newest commits most often say they land."""

        def count() -> str | None:
            commits = newest_commits(self.store, self.upstream_tip, _SAMPLED_IMPORTS, "--grep=/pull/")
            counts = Counter(
                pull.project for each in commits for pull in self.references(each).lands if pull.project
            )
            return max(counts, key=counts.__getitem__, default=None)

        project: str | None = self.answers.get("imported project", count)
        return project

    def _title(self, commit: str) -> str:
        """Gives the subject, or for a forge's merge commit the title of what it merged."""
        found = self.store.commit(commit)
        if (title := stated_title(found, self._stated(commit))) is not None:
            return title
        is_whole = found.is_merge and all(map(self.store.has, found.parents))
        own = self.own_commits(Change(commit)) if is_whole else []
        return self.store.commit(own[0]).subject if own else found.subject

    def _bare_title(self, commit: str) -> str:
        """Gives the title without the number that an import puts before it."""
        return re.sub(r"^PR #[0-9]+: ", "", self.title(commit))

    def label(self, commit: str) -> str:
        """Gives the upstream PR that a commit landed, else its short id."""
        return str(self.pull_of(commit) or short(commit))

    def label_and_title(self, commit: str) -> str:
        pull, title = self.pull_of(commit), self.bare_title(commit)
        return f"{pull} ({title.removesuffix(f' ({pull.short})')})" if pull else f"{short(commit)} ({title})"

    def pull_of(self, commit: str) -> PullRef | None:
        """Gives the upstream PR that a commit landed."""
        for pull in self.references(commit).lands if self.is_upstream(commit) else ():
            if self.is_upstreams_number(pull) and not self.is_from_another_history(commit, pull):
                return PullRef(self.upstream.name, pull.number, pull.is_merge_request)
        return None

    def landed_pull(self, commit: str) -> PullRef | None:
        """Gives the PR that any commit landed. One of a release branch is of the repository that holds the branch."""
        if self.is_upstream(commit):
            return self.pull_of(commit)
        said, name = self.references(commit), self.project.name
        # A copy keeps its original's message, and a merge request's line comes after that message.
        for pull, how in reversed(said.lands.items()):
            if how == "copybara" or (said.copies and self.is_copied(commit, pull)):
                continue
            ref = PullRef(name, pull.number, pull.is_merge_request, is_qualified=name != self.upstream.name)
            if name == self.upstream.name:
                is_its = self.is_upstreams_number(pull)
            else:
                is_its = pull.may_be(as_reference(ref)) and not (
                    pull.project and self._is_upstreams_path(pull)
                )
            if is_its and not self._landed_upstream(commit, pull):
                return ref
        return None

    def is_from_another_history(self, commit: str, pull: PullMention) -> bool:
        """Tells whether a merge brought an upstream commit from a repository that has numbers of its own."""
        if pull.project or not self.main or self.is_on_main_line(commit):
            return False
        if not self.index.fork_point(commit, self.main) and not self.index.is_shallow(self.main):
            return True
        # One number stands for one PR, and the main line's claim is the better one. A backport shares that claim.
        rivals = [
            each
            for each in self.landings(pull.number)
            if self.is_on_main_line(each) and not self.index.contains(each, commit)
        ]
        author = self.store.commit(commit).author
        return bool(rivals) and not any(
            self.title(each) in self.title(commit) or self.store.commit(each).author == author
            for each in rivals
        )

    def is_upstreams_number(self, pull: PullMention) -> bool:
        if pull.is_merge_request:
            return self.numbering.style == "gitlab" and (not pull.project or self._is_upstreams_path(pull))
        ref = PullRef(self.upstream.name, pull.number)
        return self.numbering.style != "gitlab" and pull.may_be(as_reference(ref))

    def _is_upstreams_path(self, pull: PullMention) -> bool:
        return pull.project in (self.numbering.project, _path_of(self.upstream.name))

    def is_copied(self, commit: str, pull: PullMention) -> bool:
        """Tells whether the number came with the message of a commit that this one was picked from."""
        sources = filter(None, map(self.store.only_commit_starting, self.references(commit).copies))
        return any(pull in self._stated(source).lands for source in sources)

    def _landed_upstream(self, commit: str, pull: PullMention) -> bool:
        """Tells whether upstream landed that number under the commit's title, so that the commit is a copy."""
        found = self.landings(pull.number) if self.main else []
        return any(
            pull in self.references(each).lands and self.title(each) in self.title(commit) for each in found
        )

    def _pull_facts(self, pull: PullRef) -> PullFacts | None:
        """Gives what its forge says of a PR, or None if that is not known."""
        return (
            self.forges.of(pull.repo).facts(pull.number) if self.as_numbered(pull).is_on_its_forge else None
        )

    def _pull_head(self, pull: PullRef) -> str | None:
        source = self.project.source(pull.repo)
        if self.as_numbered(pull).is_merge_request:
            kinds = ["merge-requests"]
        else:
            kinds = ["pull"] if pull.repo.server else ["pull", "merge-requests"]
        return next(filter(None, (source.ref(f"refs/{kind}/{pull.number}/head") for kind in kinds)), None)

    def _entry_at(self, commit: str | None, path: str) -> TreeEntry | None:
        return leaf_at(self.store, self.store.tree_of(commit), path)

    def merged_by(self, commit: str) -> list[str]:
        """Gives a merge's own commits, and nothing for any other commit."""
        return self.own_commits(Change(commit)) if self.store.commit(commit).is_merge else []

    def _own_commits(self, change: Change) -> list[str]:
        """Gives the PR's own commits, oldest first, for a change that stands for a whole PR."""
        if change.since:
            return commits_between(self.store, [change.since], change.commit, "--no-merges")
        if self.store.commit(change.commit).is_merge:
            return topic_commits(self, change.commit)
        return list(self.references(change.commit).listed)

    @functools.cached_property
    def merges_on_branches(self) -> dict[str, list[str]]:
        return self.project.merges_on_branches(self.main)

    def _read_references(self, oid: str) -> References:
        commit = self.store.commit(oid)
        return read_references(commit.message, is_merge=commit.is_merge)

    def _references(self, oid: str) -> References:
        """Gives what the message says. Where `#12` is an issue, a subject that ends with it only cites that."""
        said = self._stated(oid)
        issues = [pull for pull in said.lands if not (pull.is_merge_request or pull.project)]
        if not issues or self.numbering.style in (None, "github"):
            return said
        if self.project.name != self.upstream.name and self.project.name.server and not self.is_upstream(oid):
            return said  # A fork can live on another forge.
        lands = {pull: how for pull, how in said.lands.items() if pull not in issues}
        return replace(said, lands=lands, cited_pulls=(*said.cited_pulls, *issues))


def as_reference(pull: PullRef) -> PullMention:
    return PullMention(_path_of(pull.repo), pull.number, pull.is_merge_request)


def _path_of(repo: RepoName) -> str:
    """Gives the name by which messages cite a repository. A mirror on an unknown host may have another."""
    return (repo.full_name or "").lower() if repo.server else ""
