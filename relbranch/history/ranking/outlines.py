"""What can be told of a change without reading a file."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from relbranch.history.pulls.ranges import plain_title
from relbranch.history.repository import IndexedRepository


@dataclass(frozen=True)
class Outline:
    author: str
    title: str
    message: str
    paths: tuple[str, ...]

    @staticmethod
    def of_all(parts: Sequence[Outline]) -> Outline:
        """Gives that of a pull request which landed as several commits."""
        paths = tuple(dict.fromkeys(path for each in parts for path in each.paths))
        return Outline(parts[0].author, parts[0].title, "\n".join(each.message for each in parts), paths)

    @property
    def folders(self) -> set[str]:
        return {posixpath.dirname(path) for path in self.paths}

    @property
    def words(self) -> set[str]:
        return set(re.findall(r"[^\W\d_]{2,}", self.title.lower()))


def outlines(repository: IndexedRepository, commits: Collection[str]) -> dict[str, Outline]:
    """A merge is made by whoever pressed the button, so its head gives the author, and adds its message."""
    store, found = repository.store, {}
    for oid, files in repository.index.touched.changes(commits).items():
        own = [store.commit(each) for each in (oid, *filter(store.has, store.commit(oid).parents[1:2]))]
        message = "\n".join(each.message for each in own)
        found[oid] = Outline(own[-1].author.name, plain_title(repository, oid), message, tuple(files))
    return found
