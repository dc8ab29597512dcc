"""Finds what a pick uses and the branch lacks, and what it removes while the branch still uses it."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import astuple, dataclass, replace
from itertools import compress, count
from typing import Any

from relbranch.errors import MissingObject
from relbranch.git.process import encode
from relbranch.git.store.diffs import is_binary
from relbranch.history.changes import Change
from relbranch.history.repository import IndexedRepository
from relbranch.pick.checks.names.bazel import Bazel
from relbranch.pick.checks.names.c_family import CFamily
from relbranch.pick.checks.names.go import Go
from relbranch.pick.checks.names.includes import Includes
from relbranch.pick.checks.names.language import Comparison, Language, MissingName, Unreadable
from relbranch.pick.checks.names.protobuf import Protobuf
from relbranch.pick.checks.names.python import Python
from relbranch.pick.checks.names.suppliers import Suppliers
from relbranch.pick.checks.names.trees import SourceTree, SourceTrees, Words, words_in

_OTHER_SOURCES = re.compile(
    r"\.(go|rs|java|kts?|scala|groovy|cs|fs|[cm]?[jt]sx?|vue|swift|mm?|rb|php|p[lm]|lua|dart|zig|hs|mli?|exs?|erl|jl"
    r"|r|f(?:90|95|03)?|pyx|pxd|td|vala|s|asm|cl)$",
    re.IGNORECASE,
)
"""Sources that are listed as not checked, unless a module here reads them."""
_DEFINES = re.compile(
    rb"(?m)\b(?:def|class|define) (\w+)|\bimport ([\w, ]+)|^[ \t]*(?:[\w:<>,]+[ *&]+){0,4}(\w+)(?: =|;|,$)"
)
_BEYOND_THE_CHECK = (MissingObject, Unreadable, RecursionError)


@dataclass(frozen=True)
class Undefined:
    name: str
    path: str
    line: int
    is_removed: bool = False
    """The pick removes it, and the branch still uses it."""
    supplied_by: tuple[str, ...] = ()
    """The upstream commit that defines it, or for a removed name the one that ends this use."""
    is_call: bool = False
    """The branch has the name, but with other parameters."""

    @property
    def message(self) -> str:
        if self.is_call:
            return f"{self.path}:{self.line} calls {self.name} with arguments that the branch's does not take"
        if self.is_removed:
            return f"{self.path}:{self.line} still uses {self.name}, which the pick removes"
        return f"{self.path}:{self.line} uses {self.name}, which the branch lacks"

    def to_json(self) -> dict[str, Any]:
        return {
            "name": self.name,
            "path": self.path,
            "line": self.line,
            "supplied_by": list(self.supplied_by),
        }


@dataclass(frozen=True)
class NameFindings:
    undefined: tuple[Undefined, ...] = ()
    not_checked: tuple[str, ...] = ()


class NameCheck:
    """Keeps what it has read, so one serves a whole run."""

    def __init__(self, repository: IndexedRepository, series: Sequence[Change] = ()) -> None:
        """`series` has the changes that will be asked about, in order, so that git can read ahead."""
        self._repository, store = repository, repository.store
        self._trees, self._suppliers = SourceTrees(repository.contents), Suppliers(repository)
        self._series = series
        includes = Includes(self._trees)
        self._languages: list[Language] = [
            CFamily(self._trees, includes),
            Python(store),
            Go(),
            Bazel(),
            Protobuf(includes),
        ]
        self._last_built: SourceTree | None = None
        self._last_source: SourceTree | None = None

    def findings(
        self, change: Change, onto: str, result: str, final: str | None = None, *, base: str | None = None
    ) -> NameFindings:
        """Judges the pick that made the tree `result` of `onto`. What the tree `final` defines is not missing.

        With `base`, the commit that the branch starts from, each name gets its supplier.
        """

        def work_out() -> object:
            found = self._findings(change, onto, result, final or result, base)
            return list(map(astuple, found.undefined)), found.not_checked

        question = f"names of {change} from {onto} to {result} in {final or result} on {base}"
        rows, not_checked = self._repository.answers.get(question, work_out)
        undefined = (Undefined(*row) for row in rows)
        return NameFindings(
            tuple(replace(each, supplied_by=tuple(each.supplied_by)) for each in undefined),
            tuple(not_checked),
        )

    def _language_of(self, path: str) -> Language | None:
        return next((each for each in self._languages if each.reads(path)), None)

    def _findings(self, change: Change, onto: str, result: str, final: str, base: str | None) -> NameFindings:
        repository = self._repository
        changes = repository.contents.changes(onto, result)
        languages = {path: language for path in changes if (language := self._language_of(path))}
        unread = {path for path, (_, new) in changes.items() if new and _OTHER_SOURCES.search(path)}
        unread.difference_update(languages)
        if not languages:
            return NameFindings((), tuple(sorted(unread)))
        if not self._last_source:
            read = (each for each in self._series if any(map(self._language_of, repository.files(each))))
            self._trees.prefetch([repository.trees(each)[1] for each in read])
        before = self._trees.get(onto, self._last_built)
        after = self._last_built = self._trees.get(result, before)
        source = self._last_source = self._trees.get(repository.trees(change)[1], self._last_source)
        pick = _PickedFiles(languages, before, after, source, repository.files(change).keys())
        found, last = pick.missing_in(after), after
        if found and final != result:
            last = self._trees.get(final, after)
            found = {
                key: each
                for key, each in pick.missing_in(last, {path for path, _, _ in found}).items()
                if key in found
            }
        start = repository.start_of(change)
        undefined = []
        for (path, name, is_removed), missing in sorted(
            found.items(), key=lambda each: (each[0][0], each[1].line)
        ):
            needed = _end_of_use(last, path, missing) if is_removed else missing
            supplier = self._suppliers.of(needed, start, base) if start and base else None
            supplied_by = (supplier,) if supplier else ()
            undefined.append(Undefined(name, path, missing.line, is_removed, supplied_by, missing.is_call))
        return NameFindings(tuple(undefined), tuple(sorted(unread | pick.not_checked)))


def _end_of_use(tree: SourceTree, path: str, missing: MissingName) -> MissingName:
    """What a removal needs is the commit after which the file no longer has that line."""
    line = b"".join(tree.read(path).split(b"\n")[missing.line - 1 : missing.line]).strip()
    return replace(missing, defining_path=path, is_defined_by=lambda text: line not in text)


class _PickedFiles:
    def __init__(
        self,
        languages: Mapping[str, Language],
        before: SourceTree,
        after: SourceTree,
        source: SourceTree,
        source_paths: Collection[str],
    ) -> None:
        self._languages, self._source_paths = languages, source_paths
        self._before, self._after, self._source = before, after, source
        self.not_checked: set[str] = set()

    def missing_in(
        self, tree: SourceTree, paths: Collection[str] | None = None
    ) -> dict[tuple[str, str, bool], MissingName]:
        """Gives each name's first use in a file, by the file, the name and whether the pick removed it."""
        found: dict[tuple[str, str, bool], MissingName] = {}
        for language, comparison in (*self._new_lines(tree), *self._old_lines(tree)):
            try:
                for each in language.missing(comparison) if paths is None or comparison.path in paths else ():
                    found.setdefault((comparison.path, each.name, comparison.there is self._before), each)
            except _BEYOND_THE_CHECK:
                self.not_checked.add(comparison.path)
        return {key: each for key, each in found.items() if not key[2] or (*key[:2], False) not in found}

    def _new_lines(self, tree: SourceTree) -> Iterator[tuple[Language, Comparison]]:
        """Sets the lines that the pick adds against the source's own tree."""
        for path, language in self._languages.items():
            try:
                if is_binary(text := tree.read(path)):
                    raise Unreadable
                added = self._after.added_since(self._before, path)
                if numbers := _numbered(text, added):
                    path_there = self._path_in_source(path, added)
                    yield language, Comparison(tree, path, numbers, self._source, path_there, self._before)
            except _BEYOND_THE_CHECK:
                self.not_checked.add(path)

    def _path_in_source(self, path: str, added: Collection[bytes]) -> str:
        """The branch may have the file under another name."""
        source = self._source
        if path in source.files:
            return path
        others = [
            each for each in self._source_paths if each in source.files and each not in self._after.files
        ]
        if not others:
            raise Unreadable
        return max(others, key=lambda each: len(_numbered(source.read(each), added)))

    def _old_lines(self, tree: SourceTree) -> Iterator[tuple[Language, Comparison]]:
        """Sets the lines that mention what the pick removes against the tree before."""
        wanted: dict[str, tuple[Language, set[bytes]]] = {}
        exported: dict[Language, set[bytes]] = {}
        for path, language in self._languages.items():
            try:
                own, shared = self._removed_words(path, language)
            except _BEYOND_THE_CHECK:
                self.not_checked.add(path)
                continue
            wanted[path] = language, own
            exported.setdefault(language, set()).update(shared)
        for language, words in exported.items():
            for path, used in self._users(tree, language, words) if words else ():
                wanted.setdefault(path, (language, set()))[1].update(used)
        for path, (language, words) in wanted.items():
            if words and path in tree.files and path in self._before.files:
                yield from ((language, each) for each in self._uses_of(tree, path, words))

    def _uses_of(self, tree: SourceTree, path: str, words: set[bytes]) -> Iterator[Comparison]:
        upstream, text = self._source.read(path), tree.read(path)
        if text == upstream:
            return
        own = tree.lines_not_in(self._source, path)
        if numbers := _numbered(text, {line for line in own if not words.isdisjoint(words_in(line))}):
            yield Comparison(tree, path, numbers, self._before, path, removed=words, upstream=upstream)
        # A line that upstream still has may rest on a second definition, which the branch lacks.
        if lost := self._no_longer_defined(path):
            mentions = set(filter(re.compile(b"|".join(lost)).search, text.split(b"\n")))
            if numbers := _numbered(text, mentions - own):
                yield Comparison(tree, path, numbers, self._source, path, removed=lost)

    def _no_longer_defined(self, path: str) -> set[bytes]:
        """Gives the words that the lines which a file loses seem to define, and those which it gains do not."""
        if path not in self._languages:
            return set()
        before, after = self._before, self._after
        lost, gained = (
            words_in(b" ".join(map(b" ".join, _DEFINES.findall(b"\n".join(lines)))))
            for lines in (before.lines_not_in(after, path), after.lines_not_in(before, path))
        )
        return lost - gained

    def _removed_words(self, path: str, language: Language) -> tuple[set[bytes], set[bytes]]:
        """Gives the words of the lines that a file loses, and those of them that other files may have used."""
        words = words_in(b" ".join(self._before.lines_not_in(self._after, path)))
        if path not in self._after.files:
            # Whatever used its names also names the file.
            stem = posixpath.basename(path.removesuffix("/__init__.py").removesuffix("/BUILD")).partition(
                "."
            )[0]
            return set(), set(sorted(words_in(encode(stem)), key=len)[-1:])
        kept = Words((self._source if path in self._source.files else self._after).read(path))
        gone = {word for word in words if word not in kept}
        return words, set(language.exported(self._before, path, gone))

    def _users(
        self, tree: SourceTree, language: Language, words: set[bytes]
    ) -> Iterator[tuple[str, set[bytes]]]:
        """Gives the files that have some of the words in lines which the source's versions lack."""
        source = self._source
        paths = sorted(path for path, _ in tree.files.items() - source.files.items() if language.reads(path))
        tree.prefetch(paths)
        source.prefetch(paths)
        for path in paths:
            try:
                if used := words & tree.trees.added_words(source.files.get(path), tree.files[path]):
                    yield path, used
            except MissingObject:
                self.not_checked.add(path)


def _numbered(text: bytes, lines: Collection[bytes]) -> dict[int, None]:
    """Gives the numbers of those lines, in order and quick to look up."""
    return dict.fromkeys(compress(count(1), map(lines.__contains__, text.split(b"\n")))) if lines else {}
