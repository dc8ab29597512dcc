"""An index of commit messages, ancestry and touched paths, kept in the cache and extended as history grows.

Commits are numbered as they are added, parents first, so a set of commits is one integer's bits.
"""

from __future__ import annotations

import hashlib
import re
import sqlite3
import zlib
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Concatenate, ParamSpec, TypeVar

from relbranch.errors import EnvironmentFault
from relbranch.history.claims import read_claims
from relbranch.repo.graph import messages_between, paths_touched
from relbranch.repo.process import decode, encode
from relbranch.repo.project import Project

# Part of the file's name: raise it when the tables or `Claims.index_keys` change.
_VERSION = 3
_PATIENCE_SECONDS = 900
_TABLES = """
CREATE TABLE IF NOT EXISTS commits (number INTEGER PRIMARY KEY, oid TEXT UNIQUE, parents TEXT);
CREATE TABLE IF NOT EXISTS tips (oid TEXT PRIMARY KEY);
CREATE TABLE IF NOT EXISTS claims (key TEXT, number INTEGER, PRIMARY KEY (key, number)) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS touched (name BLOB, path BLOB, number INTEGER, PRIMARY KEY (name, number, path))
    WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS sets (name TEXT PRIMARY KEY, bits BLOB);
CREATE TABLE IF NOT EXISTS runs (run INTEGER PRIMARY KEY AUTOINCREMENT, context TEXT, missed TEXT);
CREATE TABLE IF NOT EXISTS answers (question TEXT PRIMARY KEY, answer TEXT, run INTEGER);
"""

P = ParamSpec("P")
R = TypeVar("R")


def _rebuilding(method: Callable[Concatenate[Index, P], R]) -> Callable[Concatenate[Index, P], R]:
    """Starts again from nothing if the file turns out to be damaged. Callers hold ids only, so they never know."""

    def guarded(index: Index, /, *arguments: P.args, **options: P.kwargs) -> R:
        try:
            return method(index, *arguments, **options)
        except (sqlite3.Error, zlib.error, LookupError, ValueError, TypeError):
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
        self.cut = project.cut_commits()
        # Cut history has other parents than whole history, so the two never share a file.
        variant = "-cut-" + hashlib.sha256("".join(self.cut).encode()).hexdigest()[:12] if self.cut else ""
        self.path = project.cache / f"history-{_VERSION}{variant}.sqlite"
        self._connection: sqlite3.Connection | None = None
        self._sets: dict[str, int] = {}
        self._numbers: dict[str, int] = {}
        self._parents: list[str] = []
        self._spans: dict[int, list[tuple[int, int]]] = {}

    def close(self) -> None:
        if self._connection:
            self._connection.close()
        self._connection, self._sets, self._numbers, self._parents = None, {}, {}, []

    @_rebuilding
    def add(self, tips: Iterable[str]) -> None:
        """Indexes several histories in one pass. Any other method adds its own as needed."""
        self._add(list(tips))

    @_rebuilding
    def contains(self, tip: str, commit: str, *, first_parent: bool = False) -> bool:
        reach = self._reach(tip, first_parent)
        number = self._number(commit)
        return number is not None and bool(reach >> number & 1)

    @_rebuilding
    def find(self, keys: Iterable[str], *tips: str) -> list[str]:
        """The commits in those histories that are filed under any of the keys, oldest first."""
        self._add(tips)
        reach = self._reach(tips[0]) if len(tips) == 1 else self._walk([self._numbers[tip] for tip in tips])
        query = "SELECT number, oid FROM claims JOIN commits USING (number) WHERE key = ?"
        rows = {row for key in keys for row in self._database.execute(query, (key,))}
        return [oid for number, oid in sorted(rows) if reach >> number & 1]

    @_rebuilding
    def commonest(self, prefix: str, tip: str) -> str | None:
        """What follows `prefix` in the key that most commits of that history are filed under."""
        reach = set(_members(self._reach(tip)))
        rows = self._database.execute("SELECT key, number FROM claims WHERE key GLOB ?", (f"{prefix}*",))
        counts = Counter(key.removeprefix(prefix) for key, number in rows if number in reach)
        return max(counts, key=counts.__getitem__, default=None)

    @_rebuilding
    def is_cut(self, tip: str) -> bool:
        return any(self.contains(tip, commit) for commit in self.cut)

    @_rebuilding
    def touching(self, paths: Iterable[str], tip: str, apart_from: str) -> dict[str, set[str]]:
        """Commits that only `tip` has, newest first, with the paths of those file names that they changed."""
        own = self._reach(tip) & ~self._shared(tip, apart_from)
        if not own:
            return {}
        self._index_paths(own)
        # A common name such as BUILD has rows for much of history, and a branch's own commits are few.
        query = (
            "SELECT number, oid, path FROM touched JOIN commits USING (number) "
            "WHERE name = ? AND number BETWEEN ? AND ?"
        )
        if own not in self._spans:
            self._spans[own] = [(run.start(), run.end() - 1) for run in re.finditer("1+", bin(own)[:1:-1])]
        file_names = {encode(path.rpartition("/")[2]) for path in paths}
        rows = (
            row
            for name in file_names
            for run in self._spans[own]
            for row in self._database.execute(query, (name, *run))
        )
        found: dict[str, set[str]] = {}
        for _, oid, path in sorted(rows, reverse=True):
            found.setdefault(oid, set()).add(decode(path))
        return found

    @_rebuilding
    def answer(self, context: str, question: str) -> tuple[str, str] | None:
        """What was kept for it, and the objects that were missed at the time."""
        query = "SELECT answer, missed FROM answers JOIN runs USING (run) WHERE question = ? AND context = ?"
        row = self._database.execute(query, (question, context)).fetchone()
        return row and (row[0], row[1])

    @_rebuilding
    def keep_answers(self, context: str, answers: Mapping[str, str], missed: str) -> None:
        """Those of any other context make way."""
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

    def _add(self, tips: Sequence[str]) -> None:
        if all(self._number(tip) is not None for tip in tips):
            return
        with self.progress.task("Indexing history"), self._writing() as database:
            new_tips = [tip for tip in dict.fromkeys(tips) if self._number(tip) is None]
            known = [oid for (oid,) in database.execute("SELECT oid FROM tips") if self.store.has(oid)]
            (count,) = database.execute("SELECT coalesce(max(number) + 1, 0) FROM commits").fetchone()
            is_empty = not count
            commits: list[tuple[int, str, str]] = []
            claims: list[tuple[str, int]] = []
            for oid, parents, message in messages_between(self.store, known, new_tips):
                if is_empty or self._number(oid) is None:
                    self._numbers[oid] = number = count + len(commits)
                    commits.append((number, oid, " ".join(str(self._number(parent)) for parent in parents)))
                    claims += [
                        (key, number) for key in read_claims(message, is_merge=len(parents) > 1).index_keys()
                    ]
            database.executemany("INSERT INTO commits VALUES (?, ?, ?)", commits)
            database.executemany("INSERT OR IGNORE INTO claims VALUES (?, ?)", sorted(claims))
            database.executemany("INSERT OR IGNORE INTO tips VALUES (?)", ((tip,) for tip in new_tips))

    def _index_paths(self, wanted: int) -> None:
        if not wanted & ~(self._stored("with paths") or 0):
            return
        with self.progress.task("Indexing changed paths"), self._writing() as database:
            self._sets.pop("with paths", None)
            done = self._stored("with paths") or 0
            query = "SELECT oid FROM commits WHERE number = ?"
            numbers = {
                database.execute(query, (number,)).fetchone()[0]: number
                for number in _members(wanted & ~done)
            }
            rows = [
                (encode(path.rpartition("/")[2]), encode(path), numbers[oid])
                for oid, path in paths_touched(self.store, numbers)
            ]
            database.executemany("INSERT OR IGNORE INTO touched VALUES (?, ?, ?)", sorted(rows))
            self._store("with paths", done | wanted)

    def _reach(self, tip: str, first_parent: bool = False) -> int:
        name = f"{'first parents' if first_parent else 'ancestors'} of {tip}"
        reach = self._stored(name)
        if reach is None:
            self._add([tip])
            reach = self._store(name, self._walk([self._numbers[tip]], first_parent))
        return reach

    def _shared(self, tip: str, other: str) -> int:
        """A set with every commit that both have. Many picks leave a branch at one point, and share its set."""
        if (reach := self._stored(f"ancestors of {other}")) is not None:
            return reach
        pending, seen, shared = [other], {other}, 0
        while pending and len(seen) < 50:
            commit = pending.pop()
            if self.contains(tip, commit):
                shared |= self._reach(commit)
            elif commit not in self.cut:
                parents = set(self.store.commit(commit).parents) - seen
                pending += parents
                seen |= parents
        return self._reach(other) if pending else shared

    def _walk(self, starts: list[int], first_parent: bool = False) -> int:
        newest = max(starts)
        if len(self._parents) <= newest:
            query = "SELECT parents FROM commits WHERE number >= ? ORDER BY number"
            self._parents += (parents for (parents,) in self._database.execute(query, (len(self._parents),)))
        digits, one = bytearray(b"0" * (newest + 1)), ord("1")
        for start in starts:
            digits[start] = one
        number = newest
        while number >= 0:
            for parent in self._parents[number].split()[: 1 if first_parent else None]:
                digits[int(parent)] = one
            number = digits.rfind(b"1", 0, number)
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
