"""A project's history, with the means of asking it things."""

from __future__ import annotations

import functools
import re

from relbranch.errors import EnvironmentFault, ManifestError, MissingObject, OutOfReach
from relbranch.history.changes import Change
from relbranch.history.claims import Claims, Pull, read_claims
from relbranch.history.footprints import Footprint, Footprints
from relbranch.history.index import Index
from relbranch.manifest.names import PullRef
from relbranch.repo.graph import commits_between
from relbranch.repo.merging import Merge, Merger
from relbranch.repo.trees import Changes
from relbranch.wording import short
from relbranch.workspace import Workspace


class History:
    def __init__(self, workspace: Workspace) -> None:
        self.workspace, self.store = workspace, workspace.store
        self.merger = Merger(self.store)
        self.footprints = Footprints(self.store)
        self.claims = functools.cache(self._claims)
        self.parts = functools.cache(self._parts)

    @functools.cached_property
    def upstream(self) -> str | None:
        """Upstream's tip. Commits can be picked without it, so being out of reach is no error here."""
        try:
            return self.workspace.upstream_tip
        except (OutOfReach, ManifestError) as error:
            if isinstance(error, ManifestError) and self.workspace.manifest.upstream_branch:
                raise
            return None

    @functools.cached_property
    def index(self) -> Index:
        # Fetching upstream comes first, as it may complete a shallow clone's history.
        _ = self.upstream
        index = Index(self.workspace.project)
        self.workspace.resources.callback(index.close)
        return index

    def is_upstream(self, commit: str) -> bool:
        return self.upstream is not None and self.index.contains(self.upstream, commit)

    def trees(self, change: Change) -> tuple[str, str]:
        """Before and after."""
        store = self.store
        start = change.since or store.commit(change.commit).parent
        if start and change.commit in self.index.cut and not store.has(start):
            raise EnvironmentFault(
                f"history is cut at {short(change.commit)}, so what it changes is not known",
                "deepen the shallow copy (git fetch --unshallow), or drop --offline",
            )
        return store.tree_of(start), store.tree_of(change.commit)

    def files(self, change: Change) -> Changes:
        return self.footprints.changes(*self.trees(change))

    def footprint(self, change: Change) -> Footprint:
        return self.footprints.of(*self.trees(change))

    def footprint_near(self, commit: str, change: Change) -> Footprint:
        """What a commit does to the files of a change."""
        return self.footprints.near(*self.trees(Change(commit)), self.files(change))

    def pick(self, change: Change, tree: str) -> Merge:
        before, after = self.trees(change)
        try:
            return self.merger.merge(before, tree, after)
        except MissingObject as error:
            # Git looked for it, so the store has not seen the miss.
            self.store.missed.add(error.oid)
            raise

    def changes_nothing(self, change: Change, tree: str) -> bool:
        """False too where the merge needs a file that no copy has."""
        try:
            merge = self.pick(change, tree)
        except MissingObject:
            return False
        return merge.tree == tree and not merge.conflicts

    def applies(self, change: Change, tree: str) -> bool:
        try:
            return not self.pick(change, tree).conflicts
        except MissingObject:
            return False

    def label(self, commit: str) -> str:
        """The upstream PR that a commit landed, else its short id."""
        return str(self.pull_of(commit) or short(commit))

    def subject(self, commit: str) -> str:
        """Without the number that an import puts before it."""
        return re.sub(r"^PR #[0-9]+: ", "", self.store.commit(commit).subject)

    def title(self, commit: str) -> str:
        return f"{self.label(commit)} ({self.subject(commit)})"

    def pull_of(self, commit: str) -> PullRef | None:
        """The upstream PR that a commit landed."""
        upstream = self.workspace.manifest.upstream
        for pull in self.claims(commit).lands if self.is_upstream(commit) else ():
            if pull.may_be(as_claim(PullRef(upstream, pull.number))):
                return PullRef(upstream, pull.number)
        return None

    def _parts(self, change: Change) -> list[str]:
        """The PR's own commits, for a change that stands for a whole PR."""
        parents = self.store.commit(change.commit).parents
        if change.since:
            return commits_between(self.store, [change.since], change.commit, "--no-merges")
        if len(parents) > 1:
            return commits_between(self.store, parents[:1], parents[1], "--no-merges")
        return list(self.claims(change.commit).listed)

    def _claims(self, oid: str) -> Claims:
        commit = self.store.commit(oid)
        return read_claims(commit.message, is_merge=len(commit.parents) > 1)


def as_claim(pull: PullRef) -> Pull:
    return Pull((pull.repo.slug or "").lower(), pull.number)
