"""Finding an earlier round of a manifest that was squashed onto the branch.

Built on the squash's parent, the manifest gives the squash's tree. That is proof where messages and lines give
none, as when two picks edit one line or a pick was adapted.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress

from relbranch.assemble.plan import Step
from relbranch.assemble.records import Record
from relbranch.assemble.result import EntryResult
from relbranch.errors import MissingObject
from relbranch.history.carriers import Carrier, neighbours
from relbranch.history.changes import Change
from relbranch.history.history import History
from relbranch.history.presence import after_carrier
from relbranch.history.reverts import fate
from relbranch.wording import short

_MOST_REBUILDS = 12


class EarlierRounds:
    def __init__(
        self,
        history: History,
        steps: Iterable[Step],
        records: Iterable[Record],
        build_on: Callable[[str], Iterator[EntryResult]],
    ) -> None:
        self._history, self._steps, self._records, self._build_on = history, steps, records, build_on
        self._carried: dict[str, set[str]] = {}

    def evidence_for(self, change: Change, base: str, head: str) -> str | None:
        history = self._history
        for commit in neighbours(history, change, base):
            if (
                commit not in self._carried
                and len(self._carried) < _MOST_REBUILDS
                and self._may_be_ours(commit)
            ):
                # Without the proof the pick goes on as it would have, so a blob that only it needs is no error.
                with suppress(MissingObject):
                    self._rebuild(commit)
            if change.key in self._carried.get(commit, ()):
                carrier = Carrier(commit, f"{short(commit)} is what this manifest builds on its parent")
                verdict = after_carrier(history, Change(commit), carrier, base, head)
                if verdict.status == "present" and not fate(history, change, base, commit).revert:
                    return carrier.evidence
        return None

    @functools.cached_property
    def _file_names(self) -> set[str]:
        paths = {file.path for record in self._records for file in record.files}
        for step in self._steps:
            paths.update(path for mail in step.mails for path in mail.paths)
            for change in step.origin.changes if step.origin else ():
                paths.update(self._history.files(change))
        return {path.rpartition("/")[2] for path in paths}

    def _may_be_ours(self, commit: str) -> bool:
        written = (path for path, (_, after) in self._history.files(Change(commit)).items() if after)
        return all(path.rpartition("/")[2] in self._file_names for path in written)

    def _rebuild(self, commit: str) -> None:
        landed = self._history.store.commit(commit)
        self._carried[commit] = set()
        keys: set[str] = set()
        for result in self._build_on(landed.parents[0]):
            if result.status == "conflict":
                return
            keys.update(pick.change.key for pick in result.picks if pick.commit)
            if result.tree == landed.tree:
                self._carried[commit] = keys
                return
