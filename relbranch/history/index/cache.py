"""What one run keeps for the next, in a SQLite file that is made again if it is damaged."""

from __future__ import annotations

import functools
import hashlib
import json
import sqlite3
import time
import zlib
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

from relbranch.errors import EnvironmentFault
from relbranch.files import remove
from relbranch.git.process import encode, git_version
from relbranch.git.remotes.project import RelatedRepositories
from relbranch.git.store.store import Store
from relbranch.history.index.batches import Batch

# Part of the file's name: raise it when the tables or what a batch holds change.
_VERSION = 11
_PATIENCE_SECONDS = 900
_KEPT_BRANCH_BATCHES = 20
_KEPT_CONTEXTS = 16
_SAVE_SECONDS = 20
"""A run that is killed outright loses at most this much work."""
_TABLES = """
PRAGMA synchronous = OFF;
PRAGMA cache_size = -32000;
CREATE TABLE IF NOT EXISTS batches (name TEXT PRIMARY KEY, data BLOB);
CREATE TABLE IF NOT EXISTS diffs (name TEXT PRIMARY KEY, commits BLOB, paths BLOB);
CREATE TABLE IF NOT EXISTS runs (run INTEGER PRIMARY KEY AUTOINCREMENT, context TEXT, missed TEXT);
CREATE TABLE IF NOT EXISTS answers (
    context TEXT, question TEXT, answer TEXT, run INTEGER, PRIMARY KEY (context, question)
);
"""

T = TypeVar("T")


class Cache:
    def __init__(self, project: RelatedRepositories, shallow_boundary: Sequence[str]) -> None:
        # A shallow history has other parents than the whole one, so the two never share a file.
        digest = hashlib.sha256("".join(shallow_boundary).encode()).hexdigest()[:12]
        self.path = (
            project.cache / f"history-{_VERSION}{f'-shallow-{digest}' * bool(shallow_boundary)}.sqlite"
        )
        self._connection: sqlite3.Connection | None = None
        self.before_closing: list[Callable[[], None]] = []

    def close(self) -> None:
        """Keeps what is worked out so far, also where an error or Ctrl-C ends the run."""
        for save in self.before_closing:
            # The run's own result or error matters more than a cache that cannot be written.
            with suppress(EnvironmentFault, OSError):
                save()
        self._disconnect()

    def _disconnect(self) -> None:
        if self._connection:
            self._connection.close()
        self._connection = None

    def transact(self, work: Callable[[sqlite3.Connection], T]) -> T:
        """Does the work in one transaction. If the file is damaged, does it again on an empty one."""
        try:
            return self._transact(work)
        except sqlite3.ProgrammingError:
            raise
        except (sqlite3.DatabaseError, zlib.error, json.JSONDecodeError):
            self._disconnect()
            for file in self.path.parent.glob(f"{self.path.name}*"):
                remove(file)
        try:
            return self._transact(work)
        except sqlite3.Error as error:
            raise EnvironmentFault(
                f"cannot write the history index {self.path}: {error}",
                "make room there, or set XDG_CACHE_HOME",
            ) from None

    def _transact(self, work: Callable[[sqlite3.Connection], T]) -> T:
        if self._connection is None:
            self.path.parent.mkdir(parents=True, exist_ok=True)
            self._connection = sqlite3.connect(self.path, _PATIENCE_SECONDS, isolation_level="IMMEDIATE")
            self._connection.executescript(_TABLES)
        with self._connection as database:
            return work(database)

    def batch(self, name: str) -> Batch | None:
        def read(database: sqlite3.Connection) -> Batch | None:
            row = database.execute(
                "SELECT CAST(data AS BLOB) FROM batches WHERE name = ?", (name,)
            ).fetchone()
            return Batch.from_bytes(row[0]) if row else None

        return self.transact(read)

    def batch_names(self) -> set[str]:
        return self.transact(
            lambda database: {name for (name,) in database.execute("SELECT name FROM batches")}
        )

    def keep_batch(self, name: str, batch: Batch) -> None:
        """Stores a batch. Of those that hold other branches than the main line, only the newest few stay."""

        def write(database: sqlite3.Connection) -> None:
            database.execute("INSERT OR REPLACE INTO batches VALUES (?, ?)", (name, batch.to_bytes()))
            old = (
                "SELECT rowid FROM batches WHERE name GLOB 'branches *' ORDER BY rowid DESC LIMIT -1 OFFSET ?"
            )
            database.execute(f"DELETE FROM batches WHERE rowid IN ({old})", (_KEPT_BRANCH_BATCHES,))

        self.transact(write)

    def diffed_commits(self) -> dict[str, list[str]]:
        """Gives the commits of each stored diff, by its name."""
        query = "SELECT name, CAST(commits AS BLOB) FROM diffs"
        return self.transact(
            lambda database: {name: _unpacked(commits) for name, commits in database.execute(query)}
        )

    def diff(self, name: str) -> dict[str, str] | None:
        def read(database: sqlite3.Connection) -> dict[str, str] | None:
            row = database.execute("SELECT CAST(paths AS BLOB) FROM diffs WHERE name = ?", (name,)).fetchone()
            return _unpacked(row[0]) if row else None

        return self.transact(read)

    def keep_diff(self, diffs: dict[str, str]) -> None:
        row = hashlib.sha256("".join(diffs).encode()).hexdigest(), _packed(list(diffs)), _packed(diffs)
        self.transact(lambda database: database.execute("INSERT OR REPLACE INTO diffs VALUES (?, ?, ?)", row))


def _packed(value: object) -> bytes:
    """Does not compress, but adds a checksum."""
    return zlib.compress(json.dumps(value).encode(), 0)


def _unpacked(data: bytes) -> Any:
    return json.loads(zlib.decompress(data))


class AnswerCache:
    """An answer is used again only if all that it was drawn from is the same."""

    def __init__(self, cache: Cache, store: Store, settings: str) -> None:
        """`settings` names whatever can change an answer, beyond its question, the code and the store's objects."""
        self._cache, self._store = cache, store
        self._context = hashlib.sha256(encode(f"{_code_digest()} {git_version()} {settings}")).hexdigest()[
            :24
        ]
        self._new: dict[str, str] = {}
        self._saved_at = time.monotonic()
        self._are_grounds_unchanged: dict[int | None, bool] = {}
        cache.before_closing.append(self.save)

    def get(self, question: str, work_out: Callable[[], object]) -> Any:
        """Gives the answer as JSON would, so a tuple comes back as a list."""
        query = "SELECT answer, run FROM answers WHERE context = ? AND question = ?"

        def read(database: sqlite3.Connection) -> list[Any]:
            rows = database.execute(query, (self._context, question)).fetchall()
            return [json.loads(answer) for answer, run in rows if self._are_still_missing(database, run)]

        if self._has_answers and (kept := self._cache.transact(read)):
            return kept[0]
        self._new[question] = answer = json.dumps(work_out())
        if time.monotonic() - self._saved_at > _SAVE_SECONDS:
            # Checking this run's own misses again would cost more than working out the few questions that recur.
            self._are_grounds_unchanged[self._write()] = False
        return json.loads(answer)

    @functools.cached_property
    def _has_answers(self) -> bool:
        """Spares a first run a query for each question."""
        query = "SELECT 1 FROM runs WHERE context = ?"
        return bool(
            self._cache.transact(lambda database: database.execute(query, (self._context,)).fetchall())
        )

    def _are_still_missing(self, database: sqlite3.Connection, run: int) -> bool:
        """An object that has been fetched since that run may be the evidence that it lacked."""
        if run not in self._are_grounds_unchanged:
            row = database.execute("SELECT missed FROM runs WHERE run = ?", (run,)).fetchone()
            self._are_grounds_unchanged[run] = bool(row) and not any(map(self._store.has, row[0].split()))
        return self._are_grounds_unchanged[run]

    def save(self) -> None:
        """Ends a command. The next one on the same store may have fetched more."""
        if self._new:
            self._write()
        self._are_grounds_unchanged.clear()
        vars(self).pop("_has_answers", None)

    def _write(self) -> int | None:
        """Stores the new answers as one run. Only those of the few contexts that were written last stay."""

        def write(database: sqlite3.Connection) -> int | None:
            missed = " ".join(sorted(self._store.missed))
            run = database.execute("INSERT INTO runs VALUES (NULL, ?, ?)", (self._context, missed)).lastrowid
            rows = ((self._context, *pair, run) for pair in self._new.items())
            database.executemany("INSERT OR REPLACE INTO answers VALUES (?, ?, ?, ?)", rows)
            old = "SELECT context FROM runs GROUP BY context ORDER BY max(run) DESC LIMIT -1 OFFSET ?"
            for table in ("answers", "runs"):
                database.execute(f"DELETE FROM {table} WHERE context IN ({old})", (_KEPT_CONTEXTS,))
            return run

        run = self._cache.transact(write)
        self._new, self._saved_at = {}, time.monotonic()
        return run


@functools.cache
def _code_digest() -> str:
    """Changes with the code that judges, so that a corrected answer is never hidden by an old one."""
    package = Path(__file__).parents[2]
    folders = ("diff", "forge", "git", "history", "pick")
    sources = [*package.glob("*.py"), *(file for each in folders for file in package.glob(f"{each}/**/*.py"))]
    return hashlib.sha256(b"".join(map(Path.read_bytes, sorted(sources)))).hexdigest()
