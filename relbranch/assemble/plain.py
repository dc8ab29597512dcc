"""Picks that need no reading of their files, which is the dearest part of a large build.

Nobody can have ported a change by hand into a file in which the branch merely lags upstream.
"""

from __future__ import annotations

from relbranch.assemble.fidelity import grows_alike
from relbranch.errors import MissingObject
from relbranch.history.changes import Change
from relbranch.history.history import History


class PlainPicks:
    def __init__(self, history: History, base: str) -> None:
        self._history, self._base = history, base
        self._strayed: set[str] = set()
        """Files that this run changed in a way of its own."""
        self._newest: dict[str, int] = {}
        """For each file, when upstream made the newest change that this run has put in it."""

    def is_plain(self, change: Change, tree: str) -> bool:
        """A later commit of upstream's main line, every edit of which merges cleanly into such files."""
        history, upstream = self._history, self._history.upstream
        if not (upstream and self._is_later_upstream(change)) or history.claims(change.commit).is_revert:
            return False
        wanted, time = history.files(change), history.store.commit(change.commit).committer.time
        if any(path in self._strayed or self._newest.get(path, 0) > time for path in wanted):
            return False
        if history.index.is_cut(self._base) or history.index.touching(wanted, self._base, upstream):
            return False
        try:
            merge = history.pick(change, tree)
        except MissingObject:
            return False
        made = history.footprints.changes(tree, merge.tree)
        return (
            not merge.conflicts
            and made.keys() == wanted.keys()
            and all(
                made[path] == step or grows_alike(history.store, step, made[path])
                for path, step in wanted.items()
            )
        )

    def note(self, change: Change, before: str, after: str, *, is_clean: bool) -> None:
        """Takes account of a commit that this run made."""
        paths = self._history.footprints.changes(before, after)
        if is_clean and self._is_later_upstream(change):
            time = self._history.store.commit(change.commit).committer.time
            self._newest |= {path: max(time, self._newest.get(path, 0)) for path in paths}
        else:
            self._strayed.update(paths)

    def _is_later_upstream(self, change: Change) -> bool:
        index, upstream = self._history.index, self._history.upstream
        return bool(
            upstream
            and not change.since
            and index.contains(upstream, change.commit, first_parent=True)
            and not index.contains(self._base, change.commit)
        )
