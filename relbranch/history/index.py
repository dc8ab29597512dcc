"""An index of commit messages, ancestry and touched paths, kept in the cache and extended as history grows.

Commits are numbered as they are added, parents first, so a set of commits is one integer's bits.
"""

from __future__ import annotations

import hashlib
import sqlite3
import zlib
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import takewhile
from typing import Concatenate, ParamSpec, TypeVar

from relbranch.errors import EnvironmentFault
from relbranch.git.graph import messages_between, paths_touched
from relbranch.git.objects import TreeEntry
from relbranch.git.process import encode
from relbranch.git.project import Project
from relbranch.history.references import authored_key, read_references

# Part of the file's name: raise it when the tables or `References.index_keys` change.
_VERSION = 4
_PATIENCE_SECONDS = 900
_TABLES = """
CREATE TABLE IF NOT EXISTS commits (number INTEGER PRIMARY KEY, oid TEXT UNIQUE, parents TEXT);
CREATE TABLE IF NOT EXISTS tips (oid TEXT PRIMARY KEY);
CREATE TABLE IF NOT EXISTS keys (key TEXT, number INTEGER, PRIMARY KEY (key, number)) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS touched (path BLOB, number INTEGER, item TEXT, PRIMARY KEY (path, number)) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS sets (name TEXT PRIMARY KEY, bits BLOB);
CREATE TABLE IF NOT EXISTS runs (run INTEGER PRIMARY KEY AUTOINCREMENT, context TEXT, missed TEXT);
CREATE TABLE IF NOT EXISTS answers (question TEXT PRIMARY KEY, answer TEXT, run INTEGER);
"""

P = ParamSpec("P")
R = TypeVar("R")


def _rebuilding(method: Callable[Concatenate[Index, P], R]) -> Callable[Concatenate[Index, P], R]:
    """Starts again from nothing if the file turns out to be damaged. Callers hold ids only, so they never know.

    The method then runs twice, so it takes collections and no iterators.
    """

    def guarded(index: Index, /, *arguments: P.args, **options: P.kwargs) -> R:
        try:
            return method(index, *arguments, **options)
        except sqlite3.ProgrammingError:
            raise
        except (sqlite3.DatabaseError, zlib.error):
            index.close()
            for file in index.path.parent.glob(f"{index.path.name}*"):
                file.unlink(missing_ok=True)
        try:
            return method(index, *arguments, **options)
        except sqlite3.Error as error:
            raise EnvironmentFault(
                f"cannot write the history index {index.path}: {error}",
                "make room there, or set XDG_CACHE_HOME",
            ) from None

    return guarded


def _members(bits: int) -> Iterator[int]:
    digits = bin(bits)[:1:-1]
    number = digits.find("1")
    while number >= 0:
        yield number
        number = digits.find("1", number + 1)


class Index:
    def __init__(self, project: Project) -> None:
        self.store, self.progress = project.store, project.access.progress
        self.shallow_boundary = boundary = project.shallow_boundary()
        # Cut history has other parents than whole history, so the two never share a file.
        variant = (
            "-shallow-" + hashlib.sha256("".join(boundary).encode()).hexdigest()[:12] if boundary else ""
        )
        self.path = project.cache / f"history-{_VERSION}{variant}.sqlite"
        self._connection: sqlite3.Connection | None = None
        self._sets: dict[str, int] = {}
        self._numbers: dict[str, int] = {}
        self._parents: list[tuple[int, ...]] = []

    def close(self) -> None:
        if self._connection:
            self._connection.close()
        self._connection, self._sets, self._numbers, self._parents = None, {}, {}, []

    @_rebuilding
    def add(self, tips: Collection[str]) -> None:
        """Indexes several histories in one pass. Any other method adds its own as needed."""
        self._add(list(tips))

    @_rebuilding
    def contains(self, tip: str, commit: str, *, first_parent: bool = False) -> bool:
        reach = self._reach(tip, first_parent)
        number = self._number(commit)
        return number is not None and bool(reach >> number & 1)

    @_rebuilding
    def find(self, keys: Collection[str], *tips: str) -> list[str]:
        """The commits in those histories that are filed under any of the keys, oldest first."""
        self._add(tips)
        reach = self._reach(tips[0]) if len(tips) == 1 else self._walk(list(map(self._known_number, tips)))
        query = "SELECT number, oid FROM keys JOIN commits USING (number) WHERE key = ?"
        rows = {row for key in keys for row in self._database.execute(query, (key,))}
        return [oid for number, oid in sorted(rows) if reach >> number & 1]

    @_rebuilding
    def commonest(self, prefix: str, tip: str) -> str | None:
        """What follows `prefix` in the key that most commits of that history are filed under."""
        reach = set(_members(self._reach(tip)))
        rows = self._database.execute("SELECT key, number FROM keys WHERE key GLOB ?", (f"{prefix}*",))
        counts = Counter(key.removeprefix(prefix) for key, number in rows if number in reach)
        return max(counts, key=counts.__getitem__, default=None)

    @_rebuilding
    def newest(self, commits: Collection[str]) -> str:
        self._add(list(commits))
        return max(commits, key=self._known_number)

    def is_shallow(self, tip: str) -> bool:
        return any(self.contains(tip, commit) for commit in self.shallow_boundary)

    @_rebuilding
    def fork_point(self, commit: str, tip: str, main: str | None) -> str | None:
        """Gives the newest commit that the first parents of both share. Most commits soon reach `main`'s."""
        line, main_line = self._reach(tip, True), self._reach(main or tip, True)
        for each in self._first_parents(commit):
            if (number := self._number(each)) is not None and (line | main_line) >> number & 1:
                shared = line & (2 << number) - 1 & (line if line >> number & 1 else main_line)
                return self._oid(shared.bit_length() - 1) if shared else None
        return None

    @_rebuilding
    def first_parents(self, commit: str, since: str) -> list[str]:
        """Gives the commits after `since` that lead to `commit`, oldest first."""
        unindexed = list(takewhile(lambda each: self._number(each) is None, self._first_parents(commit)))
        newest = self.store.commit(unindexed[-1]).parents[0] if unindexed else commit
        line, first = set(_members(self._reach(newest, True))), self._known_number(since) + 1
        query = "SELECT number, oid FROM commits WHERE number BETWEEN ? AND ? ORDER BY number"
        rows = self._database.execute(query, (first, self._known_number(newest)))
        return [oid for number, oid in rows if number in line] + unindexed[::-1]

    @_rebuilding
    def merge_of(self, commit: str, tip: str) -> str:
        """Gives the commit among `tip`'s first parents that is one of its ancestors, or that merged it."""
        line, number = self._reach(tip, True), self._known_number(commit)
        descendants = {number}
        while not (line >> number & 1 and number in descendants):
            number += 1
            if not descendants.isdisjoint(self._parents_of(number)):
                descendants.add(number)
        return self._oid(number)

    @_rebuilding
    def log(
        self, paths: Collection[str], tip: str, since: str | None, *, merged: bool = False
    ) -> list[tuple[str, TreeEntry | None]]:
        """Gives `tip`'s first parents after `since` that changed the paths, oldest first, with what they left.

        With `merged`, gives the commits that those first parents merged.
        """
        line = self._reach(tip, True)
        first = self._known_number(since) + 1 if since else 0
        own = line >> first << first
        if merged and own:
            own = self._reach(tip) & ~line
            own &= ~self._reach(since) if since and own else own
        if not own:
            return []
        self._index_paths(own)
        query = (
            "SELECT number, oid, item FROM touched JOIN commits USING (number) "
            "WHERE path = ? AND number BETWEEN ? AND ?"
        )
        span = (own & -own).bit_length() - 1, own.bit_length()
        rows = sorted(row for path in paths for row in self._database.execute(query, (encode(path), *span)))
        return [
            (oid, TreeEntry(*item.split()) if item else None)
            for number, oid, item in rows
            if own >> number & 1
        ]

    @_rebuilding
    def answer(self, context: str, question: str) -> tuple[str, str] | None:
        """What was kept for it, and the objects that were missed at the time."""
        query = "SELECT answer, missed FROM answers JOIN runs USING (run) WHERE question = ? AND context = ?"
        row = self._database.execute(query, (question, context)).fetchone()
        return row and (row[0], row[1])

    @_rebuilding
    def keep_answers(self, context: str, answers: Mapping[str, str], missed: str) -> None:
        """Stores the answers, and deletes those of any other context."""
        with self._writing() as database:
            database.execute("DELETE FROM runs WHERE context != ?", (context,))
            database.execute("DELETE FROM answers WHERE run NOT IN (SELECT run FROM runs)")
            run = database.execute("INSERT INTO runs VALUES (NULL, ?, ?)", (context, missed)).lastrowid
            rows = ((*pair, run) for pair in answers.items())
            database.executemany("INSERT OR REPLACE INTO answers VALUES (?, ?, ?)", rows)

    @property
    def _database(self) -> sqlite3.Connection:
        if self._connection is None:
            self.path.parent.mkdir(parents=True, exist_ok=True)
            self._connection = sqlite3.connect(self.path, timeout=_PATIENCE_SECONDS, isolation_level=None)
            self._connection.executescript(f"PRAGMA synchronous = OFF; PRAGMA cache_size = -32000; {_TABLES}")
        return self._connection

    @contextmanager
    def _writing(self) -> Iterator[sqlite3.Connection]:
        """Waits for any other run that is writing, so look again inside for what it added."""
        self._database.execute("BEGIN IMMEDIATE")
        with self._database as database:
            yield database

    def _number(self, commit: str) -> int | None:
        if commit not in self._numbers:
            row = self._database.execute("SELECT number FROM commits WHERE oid = ?", (commit,)).fetchone()
            if row is None:
                return None
            self._numbers[commit] = row[0]
        return self._numbers[commit]

    def _known_number(self, commit: str) -> int:
        if (number := self._number(commit)) is None:
            raise sqlite3.DatabaseError("a commit's row is lost")
        return number

    def _oid(self, number: int) -> str:
        row = self._database.execute("SELECT oid FROM commits WHERE number = ?", (number,)).fetchone()
        if row is None:
            raise sqlite3.DatabaseError("a commit's row is lost")
        return str(row[0])

    def _add(self, tips: Sequence[str]) -> None:
        if all(self._number(tip) is not None for tip in tips):
            return
        with self.progress.task("Indexing history"), self._writing() as database:
            new_tips = [tip for tip in dict.fromkeys(tips) if self._number(tip) is None]
            known = [oid for (oid,) in database.execute("SELECT oid FROM tips") if self.store.has(oid)]
            (count,) = database.execute("SELECT coalesce(max(number) + 1, 0) FROM commits").fetchone()
            is_empty = not count
            commits: list[tuple[int, str, str]] = []
            keys: list[tuple[str, int]] = []
            for oid, parents, time, message in messages_between(self.store, known, new_tips):
                if is_empty or self._number(oid) is None:
                    self._numbers[oid] = number = count + len(commits)
                    commits.append((number, oid, " ".join(str(self._number(parent)) for parent in parents)))
                    references = read_references(message, is_merge=len(parents) > 1)
                    keys += [(key, number) for key in (authored_key(time), *references.index_keys())]
            database.executemany("INSERT INTO commits VALUES (?, ?, ?)", commits)
            database.executemany("INSERT OR IGNORE INTO keys VALUES (?, ?)", sorted(keys))
            database.executemany("INSERT OR IGNORE INTO tips VALUES (?)", ((tip,) for tip in new_tips))

    def _index_paths(self, wanted: int) -> None:
        if not wanted & ~(self._stored("with paths") or 0):
            return
        with self.progress.task("Indexing changed paths"), self._writing() as database:
            self._sets.pop("with paths", None)
            done = self._stored("with paths") or 0
            numbers = {self._oid(number): number for number in _members(wanted & ~done)}
            rows = [
                (encode(path), numbers[oid], item) for oid, path, item in paths_touched(self.store, numbers)
            ]
            database.executemany("INSERT OR IGNORE INTO touched VALUES (?, ?, ?)", sorted(rows))
            self._store("with paths", done | wanted)

    def _reach(self, tip: str, first_parent: bool = False) -> int:
        name = f"{'first parents' if first_parent else 'ancestors'} of {tip}"
        reach = self._stored(name)
        if reach is None:
            self._add([tip])
            reach = self._store(name, self._walk([self._known_number(tip)], first_parent))
        return reach

    def _first_parents(self, commit: str) -> Iterator[str]:
        """Starts with the commit itself, which need not be indexed."""
        while (number := self._number(commit)) is None:
            yield commit
            if commit in self.shallow_boundary or not (parent := self.store.commit(commit).parent):
                return
            commit = parent
        yield commit
        while parents := self._parents_of(number):
            number = parents[0]
            yield self._oid(number)

    def _parents_of(self, number: int) -> tuple[int, ...]:
        query = "SELECT parents FROM commits WHERE number >= ? ORDER BY number"
        try:
            if len(self._parents) <= number:
                rows = self._database.execute(query, (len(self._parents),))
                self._parents += (tuple(map(int, parents.split())) for (parents,) in rows)
            return self._parents[number]
        except (IndexError, ValueError) as error:
            raise sqlite3.DatabaseError("a commit's row is lost or garbled") from error

    def _walk(self, starts: list[int], first_parent: bool = False) -> int:
        newest = max(starts)
        self._parents_of(newest)
        digits, one, followed = bytearray(b"0" * (newest + 1)), ord("1"), 1 if first_parent else None
        for start in starts:
            digits[start] = one
        for number in range(newest, -1, -1):
            if digits[number] == one:
                for parent in self._parents[number][:followed]:
                    digits[parent] = one
        return int(digits[::-1], 2)

    def _stored(self, name: str) -> int | None:
        if name not in self._sets:
            row = self._database.execute("SELECT bits FROM sets WHERE name = ?", (name,)).fetchone()
            if row is None:
                return None
            self._sets[name] = int.from_bytes(zlib.decompress(row[0]), "little")
        return self._sets[name]

    def _store(self, name: str, bits: int) -> int:
        packed = zlib.compress(bits.to_bytes(bits.bit_length() // 8 + 1, "little"), 1)
        self._database.execute("INSERT OR REPLACE INTO sets VALUES (?, ?)", (name, packed))
        self._sets[name] = bits
        return bits
