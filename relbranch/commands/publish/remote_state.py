"""What the server has of a publish request. It is read from git and the forge on every run, and never stored."""

from __future__ import annotations

import functools
from collections.abc import Iterable

from relbranch.commands.publish.body import Body
from relbranch.commands.publish.model import PublishRequest
from relbranch.errors import Finding
from relbranch.forge.forges import Forges
from relbranch.forge.model import PullRequest
from relbranch.git.clone.landed import copies_in, landed_commit
from relbranch.git.clone.work_branch import foreign_commits
from relbranch.git.remotes.remote import Remote
from relbranch.git.store.clean_merges import is_clean_merge
from relbranch.git.store.graph import commits_between, is_ancestor
from relbranch.wording import short


class RemoteState:
    def __init__(
        self, request: PublishRequest, forges: Forges, fork: str | None, *, direct: bool = False
    ) -> None:
        """With `direct`, the commits go to the target branch itself, and there is no work branch."""
        project = request.project
        self.request, self.forges, self._store = request, forges, project.store
        self.direct = direct and not request.provisional
        work_repo = (None if self.direct else request.fork_named(fork)) or project.name
        self.target = Remote(project, project.name)
        self.work_remote = self.target if work_repo == project.name else Remote(project, work_repo)
        is_beside_target = not self.direct and self.work_remote is self.target
        tips = self.target.tips(request.branch, *([request.work_branch] if is_beside_target else []))
        self.target_tip = tips.get(request.branch)
        if self.work_remote is not self.target:
            tips = self.work_remote.tips(request.work_branch)
        self.work_tip = tips.get(request.work_branch) if self.target.is_live else None
        project.shallow_boundary()
        forge = None if self.direct or request.provisional else forges.of(project.name)
        self.api = forge if forge and forge.is_known else None
        """The forge, if the request gets a pull request."""

    @functools.cached_property
    def pulls(self) -> list[PullRequest]:
        """Gives every pull request from the work branch, newest first."""
        if not self.api:
            return []
        return self.api.pulls_from(self.work_remote.name, self.request.work_branch, self.request.branch)

    @property
    def open_pull(self) -> PullRequest | None:
        return next((pull for pull in self.pulls if pull.is_open), None)

    @property
    def rejected_pull(self) -> PullRequest | None:
        """Gives the newest pull request, if a person closed it without merging."""
        if not self.pulls or self.open_pull or self.pulls[0].merge_commit or self.merge_commit:
            return None
        return self.pulls[0]

    @functools.cached_property
    def on_work_branch(self) -> list[str]:
        """Gives the request's first commits, under the ids that the work branch has for them."""
        return self._copies_in(self.work_tip)

    @functools.cached_property
    def on_target(self) -> list[str]:
        """Gives the request's first commits, under the ids that the target branch has for them."""
        return self._copies_in(self.target_tip)

    @functools.cached_property
    def merged_pull(self) -> PullRequest | None:
        """Gives the pull request that merged all the request's commits."""
        for pull in self._merged_since_base:
            if self.target.obtain(pull.head) and len(self._copies_in(pull.head)) == len(self.request.commits):
                return pull
        return None

    @functools.cached_property
    def merge_commit(self) -> str | None:
        """Gives the target branch's commit that merged all the request's commits."""
        if not self.target_tip or not self._has_base:
            return None
        base, commits, landed = self.request.base, self.request.commits, None
        if self._since_base or not commits:
            landed = landed_commit(self._store, base, commits, self.target_tip)
        # A squash onto a branch that had moved has another tree, so only the forge can tell.
        return landed or (self.merged_pull.merge_commit if self.merged_pull else None)

    def require_mergeable(self) -> None:
        """Raises a Finding if merging the commits would give the target more than they hold, or some twice."""
        request, where = self.request, f"{self.request.branch} of {self.target.name}"
        if not self.target_tip:
            if not request.creates_branch:
                raise Finding(f"there is no branch {where}", request.missing_branch_hint)
        elif not self._has_base:
            message = f"the base {short(request.base)} is not on {where}, so unlisted commits would go in too"
            raise Finding(message, request.outdated_hint)
        elif not self.merge_commit:
            if self._merged_since_base:
                message = f"{self._merged_since_base[0].url} was merged after this build's base"
                raise Finding(message, request.outdated_hint)
            tree_of = self._store.tree_of
            new_trees = set(map(tree_of, self._since_base)) - {tree_of(request.base)}
            if self.api and not new_trees.isdisjoint(map(tree_of, request.commits)):
                raise Finding(f"{where} has the first part of this build already", request.outdated_hint)

    def replaced_by_push(self, kept: Iterable[str]) -> list[str]:
        """Gives the work branch's commits that are neither kept nor merged."""
        return commits_between(self._store, self._safe_tips(kept), self.work_tip) if self.work_tip else []

    def foreign(self, kept: Iterable[str]) -> list[str]:
        """Gives the commits that a push would lose: relbranch did not make them, and the manifest lacks them."""
        if not self.work_tip:
            return []
        found = foreign_commits(self._store, self.work_tip, self._safe_tips(kept), self._own_commits())
        return [
            oid
            for oid in found
            if not oid.startswith(self.request.listed) and not is_clean_merge(self._store, oid)
        ]

    def _copies_in(self, tip: str | None) -> list[str]:
        return copies_in(self._store, self.request.base, self.request.commits, tip) if tip else []

    def _safe_tips(self, kept: Iterable[str]) -> list[str]:
        merged = [pull.head for pull in self.pulls if pull.merge_commit and self._store.has(pull.head)]
        return list(filter(None, [self.request.base, self.target_tip, *kept, *merged]))

    def _own_commits(self) -> list[str]:
        """Gives this build, the earlier ones in the clone's reflog, and the one that the newest PR names."""
        request, store = self.request, self._store
        heads = set(filter(store.has, request.project.clone.tips_we_wrote(request.work_branch)))
        if self.pulls and (marker := Body.of(self.pulls[0]).marker) and self.work_remote.obtain(marker.head):
            heads.add(marker.head)
        bases = [oid for oid in (request.base, self.target_tip) if oid]
        return [*request.commits, *(oid for head in heads for oid in commits_between(store, bases, head))]

    @functools.cached_property
    def _has_base(self) -> bool:
        base, tip = self.request.base, self.target_tip
        return tip == base or bool(tip and is_ancestor(self._store, base, tip))

    @functools.cached_property
    def _since_base(self) -> list[str]:
        base, tip = self.request.base, self.target_tip
        return commits_between(self._store, [base], tip) if tip and tip != base else []

    @property
    def _merged_since_base(self) -> list[PullRequest]:
        # One that was merged after we read the branch has a merge commit that we have not seen.
        return [
            pull
            for pull in self.pulls
            if pull.merge_commit
            and (pull.merge_commit in self._since_base or pull.head == self.work_tip in self.on_work_branch)
        ]
