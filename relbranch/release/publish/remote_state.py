"""Where a request stands on its server, read from git and GitHub afresh each time."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Iterable

from relbranch.errors import Finding, MissingObject
from relbranch.git.graph import commits_between, is_ancestor
from relbranch.git.remote import Remote
from relbranch.git.work_branch import likeness
from relbranch.github.client import GitHub
from relbranch.github.pulls import Pull, Pulls
from relbranch.release.publish.body import Body
from relbranch.release.publish.request import PublishRequest
from relbranch.wording import short


class RemoteState:
    def __init__(
        self, request: PublishRequest, github: GitHub, owner: str | None, *, direct: bool = False
    ) -> None:
        """`owner` names the fork that holds the work branch. With `direct`, there is no work branch."""
        self.request, self.github, self._store = request, github, request.project.store
        self.direct = direct = direct and not request.provisional
        repo, fork = request.project.name, None if direct else request.fork_named(owner)
        self.target = Remote(request.project, repo)
        self.home = Remote(request.project, fork) if fork and fork != repo else self.target
        """Where the work branch lives."""
        own_branches = [] if direct or self.home is not self.target else [request.work_branch]
        tips = self.target.tips(request.branch, *own_branches)
        self.target_tip = tips.get(request.branch)
        if self.home is not self.target:
            tips = self.home.tips(request.work_branch)
        self.work_tip = tips.get(request.work_branch) if self.target.is_live else None
        request.project.shallow_boundary()
        uses_pulls = (
            repo.slug and not direct and not request.provisional and not request.project.access.offline
        )
        self.api = Pulls(github, repo) if uses_pulls else None

    @functools.cached_property
    def pulls(self) -> list[Pull]:
        """Every pull request from the work branch, newest first."""
        request = self.request
        return self.api.from_branch(self.home.name, request.work_branch, request.branch) if self.api else []

    @property
    def open_pull(self) -> Pull | None:
        return next((pull for pull in self.pulls if pull.is_open), None)

    @functools.cached_property
    def published(self) -> list[str]:
        """The request's first commits, as the work branch has them."""
        return self.copies_in(self.work_tip)

    @functools.cached_property
    def landed(self) -> list[str]:
        """The request's first commits, as the target branch has them."""
        return self.copies_in(self.target_tip)

    @functools.cached_property
    def merged_pull(self) -> Pull | None:
        """The pull request that took the whole request in."""
        for pull in self._merged_since_base:
            if self.target.obtain(pull.head) and len(self.copies_in(pull.head)) == len(self.request.commits):
                return pull
        return None

    @functools.cached_property
    def merge_commit(self) -> str | None:
        """The target branch's commit that took the whole request in."""
        request, store = self.request, self._store
        if not self.target_tip or not self._base_is_on_target:
            return None
        if not request.commits:
            return request.base
        line = commits_between(store, [request.base], self.target_tip, "--first-parent")
        if len(self.landed) == len(request.commits):
            return next(oid for oid in line if is_ancestor(store, self.landed[-1], oid))
        # A squash or a rebase gives other commits. Unless the branch had moved, it gives the same tree.
        if (tree := store.tree_of(request.commits[-1])) in self._new_trees:
            return next((oid for oid in line if store.tree_of(oid) == tree), self.target_tip)
        return self.merged_pull.merge_commit if self.merged_pull else None

    def obstacle(self) -> Finding | None:
        """Why this build cannot be offered to the target branch as it is now."""
        request, where = self.request, f"{self.request.branch} of {self.target.name}"
        if not self.target_tip:
            return (
                None
                if request.creates_branch
                else Finding(f"there is no branch {where}", request.when_missing)
            )
        if not self._base_is_on_target:
            message = f"the base {short(request.base)} is not on {where}, so unlisted commits would go in too"
            return Finding(message, request.when_outdated)
        if self.merge_commit:
            return None
        if self._merged_since_base:
            message = f"{self._merged_since_base[0].url} was merged after this build's base"
            return Finding(message, request.when_outdated)
        if self.api and not self._new_trees.isdisjoint(map(self._store.tree_of, request.commits)):
            return Finding(f"{where} has the first part of this build already", request.when_outdated)
        return None

    def copies_in(self, tip: str | None) -> list[str]:
        """The commits in `tip`'s history that are the request's, signed or not, as far as they go."""
        if not tip:
            return []
        store, base = self._store, self.request.base
        children = {
            (store.commit(oid).parents, likeness(self._store, oid)): oid
            for oid in commits_between(store, [base], tip)
        }
        chain = [base]
        for commit in self.request.commits:
            if not (copy := children.get(((chain[-1],), likeness(self._store, commit)))):
                break
            chain.append(copy)
        return chain[1:]

    def surplus(self, kept: Iterable[str]) -> list[str]:
        """The work branch's commits that are neither kept nor merged."""
        merged = [pull.head for pull in self.pulls if pull.merge_commit and self._store.has(pull.head)]
        safe = filter(None, [self.request.base, self.target_tip, *kept, *merged])
        return commits_between(self._store, safe, self.work_tip) if self.work_tip else []

    def foreign(self, commits: Iterable[str]) -> list[str]:
        """Those that would be lost in a rewrite: relbranch did not make them, and the manifest lacks them."""
        return [
            oid
            for oid in commits
            if not oid.startswith(self.request.listed)
            and likeness(self._store, oid) not in self._ours
            and not self.is_clean_merge(oid)
        ]

    def is_clean_merge(self, oid: str) -> bool:
        """As GitHub's "Update branch" button makes: it holds nobody's work."""
        commit = self._store.commit(oid)
        if len(commit.parents) == 2:
            with contextlib.suppress(MissingObject):
                merged = self._store.git.run("merge-tree", "--write-tree", *commit.parents, ok=None)
                return not merged.returncode and merged.stdout.decode().strip() == commit.tree
        return False

    @functools.cached_property
    def _ours(self) -> set[object]:
        """This build, earlier ones that the clone's reflog remembers, and what the PRs say was published."""
        request, store = self.request, self._store
        heads = [tip for tip in request.project.clone.tips_we_wrote(request.work_branch) if store.has(tip)]
        for pull in self.pulls[:1]:
            if (stamp := Body.of(pull).stamp) and self.home.obtain(stamp.head):
                heads.append(stamp.head)
        known = [oid for oid in (request.base, self.target_tip) if oid]
        earlier = (oid for head in dict.fromkeys(heads) for oid in commits_between(store, known, head))
        return {likeness(self._store, oid) for oid in (*request.commits, *earlier)}

    @functools.cached_property
    def _base_is_on_target(self) -> bool:
        return bool(self.target_tip and is_ancestor(self._store, self.request.base, self.target_tip))

    @functools.cached_property
    def _since_base(self) -> list[str]:
        return commits_between(self._store, [self.request.base], self.target_tip) if self.target_tip else []

    @functools.cached_property
    def _new_trees(self) -> set[str]:
        store = self._store
        return set(map(store.tree_of, self._since_base)) - {store.tree_of(self.request.base)}

    @property
    def _merged_since_base(self) -> list[Pull]:
        # One that was merged after we read the branch has a merge commit that we have not seen.
        return [
            pull
            for pull in self.pulls
            if pull.merge_commit
            and (pull.merge_commit in self._since_base or pull.head == self.work_tip in self.published)
        ]
