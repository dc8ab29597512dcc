"""Go: a file's imports, a function's variables, and what the repository's own packages declare.

Files are taken to be laid out as gofmt leaves them, with only top-level declarations in the margin.
"""

from __future__ import annotations

import functools
import posixpath
import re
from collections.abc import Callable, Collection, Iterable, Iterator
from itertools import chain, filterfalse
from operator import attrgetter

from relbranch.git.process import decode
from relbranch.pick.checks.names.language import Comparison, MissingName
from relbranch.pick.checks.names.trees import SourceTree, words_in

_NO_CODE = re.compile(rb"""//.*|/\*(?s:.*?)\*/|`[^`]*`|"(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])+'""")
_LAST_DOT = re.compile(rb"\.(?<!\.\.)([ \r]*\n\s*)")
_IMPORTS = re.compile(rb"(?m)^import ?(?:\((?!.*\))(?s:.*?)^\)|.*)")
_IMPORT = re.compile(rb'(?m)^(?:import)?[ \t(]*(?:([\w.]+) +)?"([^"\s]+)"')
_DECLARATION = re.compile(rb"\n(?=(?:func|type|var|const) )")
_TOP_LEVEL = re.compile(rb"\n(?:func|type|var|const) (\w+(?:, \w+)*)|\n(?:type|var|const) \(((?s:.*?))\n\)")
_IN_GROUP = re.compile(rb"\n\t(\w+(?:, \w+)*)")
_METHOD = re.compile(rb"\nfunc \([^)]*\) (\w+)")
# Names before a type or `:=`, and methods. An assignment passes for a declaration, which only silences.
_DECLARED = re.compile(
    rb"(?:\b(?:var|const|type) |[(\[{,;\t] *)(?=(\w+(?:,\s+\w+)*) +(?:[\w(\[=]|[*.]+[\w\[(]|<-chan))"
    rb"|(?:\bfor|\bif|\bswitch|\bcase|[\t;{]) ?(?=(\w+(?:, \w+)*) :=)"
    rb"|\) (?=(\w+)\()"
)
_IN_TYPE = re.compile(rb"\n\t+(?:(\w+(?:, \w+)*)[ (]|\*?(?:\w+\.)?(\w+))")
_USE = re.compile(rb"(?:(?<!\.)(\.)|(?<![\w\x80-\xff]))([A-Za-z_]\w*)(?=(?:\.([A-Za-z_]\w*)|(:)(?!=))?)")
_RESERVED = words_in(
    b"break case chan const continue default defer else fallthrough for func go goto if import interface map"
    b" package range return select struct switch type var _ any append bool byte cap clear close comparable"
    b" complex copy delete error false float32 float64 int int8 int16 int32 int64 iota len make max min new nil"
    b" panic print println recover rune string true uint uint8 uint16 uint32 uint64 uintptr"
)
_MODULE = re.compile(rb'(?m)^module\s+"?([^\s"]+)')
_REQUIRED = re.compile(rb"(\S+) v[0-9]")


def imports_in(text: bytes) -> Iterator[tuple[re.Match[bytes], set[bytes]]]:
    """Gives each import with the names that it may bring, since only its package clause could tell which."""
    for block in _IMPORTS.finditer(text, 0, end if (end := text.find(b"\nfunc ")) >= 0 else len(text)):
        for found in _IMPORT.finditer(text, block.start(), block.end()):
            *folders, last = found[2].split(b"/")
            parts = [*folders[-1:], last] if re.fullmatch(rb"v[0-9]+", last) else [last]
            guesses = words_in(
                b" ".join([*parts, b"".join(parts), *(each.replace(b"-", b"") for each in parts)])
            )
            yield found, {found[1]} if found[1] else guesses


def code_of(text: bytes) -> bytes:
    """Empties comments and strings, and gives a line's last dot to the name below. Lines keep their numbers."""
    code = _NO_CODE.sub(lambda each: b'""' * (each[0][:1] != b"/") + b"\n" * each[0].count(b"\n"), text)
    return _LAST_DOT.sub(rb"\1.", code)


def _words_of(matches: Iterable[tuple[bytes, ...]]) -> set[bytes]:
    return words_in(b" ".join(map(b" ".join, matches)))


class _File:
    def __init__(self, text: bytes) -> None:
        self.text = text

    @functools.cached_property
    def code(self) -> bytes:
        return b"\n" + code_of(self.text)

    @functools.cached_property
    def words(self) -> set[bytes]:
        return words_in(self.text)

    @functools.cached_property
    def imports(self) -> dict[bytes, str]:
        return {name: decode(found[2]) for found, names in imports_in(self.text) for name in names}

    @functools.cached_property
    def top_level(self) -> set[bytes]:
        return _words_of((names, *_IN_GROUP.findall(group)) for names, group in _TOP_LEVEL.findall(self.code))

    @functools.cached_property
    def members(self) -> set[bytes]:
        types = b"\n".join(each for each in self.declarations if each.startswith(b"type "))
        return _words_of(_IN_TYPE.findall(types)).union(_METHOD.findall(self.code))

    @functools.cached_property
    def declarations(self) -> list[bytes]:
        return _DECLARATION.split(self.code)

    @functools.cached_property
    def lines(self) -> list[tuple[bytes, bytes]]:
        """Gives each line, counted from 1, with the top-level declaration that it is in."""
        return [(line, each) for each in self.declarations for line in each.split(b"\n")]


_file = functools.lru_cache(2**10)(_File)
_Names = Callable[[_File], Collection[bytes]]
_TOP, _MEMBERS, _IMPORTED, _WORDS = map(attrgetter, ("top_level", "members", "imports", "words"))


@functools.lru_cache(2**10)
def _locals(declaration: bytes) -> set[bytes]:
    return _words_of(_DECLARED.findall(declaration))


def _has(names: _Names, name: bytes, text: bytes) -> bool:
    return name in names(_file(text))


class _Packages:
    """The Go files of a tree, by folder."""

    def __init__(self, tree: SourceTree) -> None:
        self._tree = tree
        self.folders: dict[str, list[str]] = {}
        self._modules: dict[str, str] = {}
        self._required: set[str] = set()
        for path in tree.files:
            folder, _, name = path.rpartition("/")
            if name.endswith(".go"):
                self.folders.setdefault(folder, []).append(path)
            elif name == "go.mod" and not _is_vendored(path) and (found := _MODULE.search(tree.read(path))):
                self._modules[folder] = decode(found[1])
                self._required.update(map(decode, _REQUIRED.findall(tree.read(path))))
        # Without a go.mod, what is not vendored is the repository's own, under HOST/NAME or HOST/OWNER/NAME.
        self._is_all_in_tree = "" not in self._modules and any(
            each.startswith("vendor/") for each in self.folders
        )
        self._files_in = functools.cache(self._read)

    def folders_of(self, imported: str) -> list[str]:
        """Gives the folders that an import may stand for. A module may be in the tree and vendored too."""
        own = (
            posixpath.join(folder, imported[len(module) + 1 :]).rstrip("/")
            for folder, module in self._modules.items()
            if f"{imported}/".startswith(f"{module}/")
        )
        found = [each for each in (*own, f"vendor/{imported}") if each in self.folders]
        if found or not self._is_all_in_tree:
            return found
        tails = ("/".join(imported.split("/")[depth:]) for depth in (2, 3))
        return [each for each in tails if each and each in self.folders and "." in imported]

    def is_outside(self, imported: str) -> bool:
        """Tells whether a module that is not in the tree may have the package."""
        if self._is_all_in_tree or not self._modules:
            return not self._is_all_in_tree
        outside = self._required.difference(self._modules.values())
        return any(f"{imported}/".startswith(f"{module}/") for module in outside)

    def with_name(self, names: _Names, name: bytes, folders: Iterable[str]) -> str | None:
        """Gives the first of the folders' files that has the name among those names."""
        files = (each for folder in folders for each in self._files_in(folder))
        return next((path for path, file in files if name in file.words and name in names(file)), None)

    def folders_with(self, name: bytes) -> list[str]:
        """Reads all of the repository's own code, so it is asked only before an alarm."""
        own = {folder: paths for folder, paths in self.folders.items() if not _is_vendored(f"{folder}/")}
        self._tree.prefetch(chain.from_iterable(own.values()))
        return [
            folder for folder, paths in own.items() if any(name in self._tree.read(each) for each in paths)
        ]

    def _read(self, folder: str) -> list[tuple[str, _File]]:
        paths = self.folders.get(folder, [])
        self._tree.prefetch(paths)
        return [(path, _file(self._tree.read(path))) for path in paths]


def _is_vendored(path: str) -> bool:
    return "/vendor/" in f"/{path}"


class Go:
    def __init__(self) -> None:
        self._packages = functools.lru_cache(8)(_Packages)

    def reads(self, path: str) -> bool:
        """Vendored packages are copied whole, and the compiler skips `testdata`."""
        return path.endswith(".go") and not _is_vendored(path) and "/testdata/" not in f"/{path}"

    def exported(self, tree: SourceTree, path: str, words: Collection[bytes]) -> Iterable[bytes]:
        return _file(tree.read(path)).top_level.intersection(words)

    def missing(self, comparison: Comparison) -> Iterator[MissingName]:
        return _Uses(comparison, self._packages).missing()


class _Uses:
    """The names in some lines of one file."""

    def __init__(self, comparison: Comparison, packages: Callable[[SourceTree], _Packages]) -> None:
        self._comparison = comparison
        self._here, self._there = packages(comparison.here), packages(comparison.there)
        self._before = packages(comparison.before) if comparison.before else None
        self._file = _file(comparison.here.read(comparison.path))
        self._file_there = _file(comparison.there.read(comparison.path_there))
        self._folder, self._folder_there = map(posixpath.dirname, (comparison.path, comparison.path_there))

    def missing(self) -> Iterator[MissingName]:
        yield from self._packages()
        removed = self._comparison.removed
        for number in self._comparison.lines:
            line, declaration = self._file.lines[number]
            for dot, name, selected, colon in _USE.findall(line):
                if name in _RESERVED or (removed and name not in removed and selected not in removed):
                    continue
                if dot or colon:
                    found = self._member(name, number)
                elif name in _locals(declaration) or line.startswith((b"package ", b"import ")):
                    continue
                elif selected and name in self._file.imports:
                    found = self._of_package(name, selected, number)
                else:
                    found = self._in_scope(name, number, is_qualifier=bool(selected))
                if found:
                    yield found

    def _packages(self) -> Iterator[MissingName]:
        for found, _ in imports_in(self._file.text):
            imported, number = decode(found[2]), self._file.text.count(b"\n", 0, found.end()) + 1
            if number not in self._comparison.lines or self._here.folders_of(imported):
                continue
            own = list(filterfalse(_is_vendored, self._there.folders_of(imported)))
            # Every tree has its root.
            if any(own) and not self._here.is_outside(imported):
                yield MissingName(imported, number, self._there.folders[own[0]][0])

    def _of_package(self, package: bytes, name: bytes, number: int) -> MissingName | None:
        imported = self._file.imports[package]
        here = self._here.folders_of(imported)
        if not here or self._here.with_name(_TOP, name, here):
            return None
        there = self._there.folders_of(self._file_there.imports.get(package, imported))
        return self._declared_there(_TOP, name, there, number, f"{decode(package)}.")

    def _in_scope(self, name: bytes, number: int, *, is_qualifier: bool) -> MissingName | None:
        imports, path = self._file.imports, self._comparison.path_there
        opened = self._here.folders_of(imports[b"."]) if b"." in imports else []
        if self._here.with_name(_TOP, name, [self._folder, *opened]):
            return None
        if is_qualifier and (imported := self._file_there.imports.get(name)):
            if imported in imports.values():
                return None
            return MissingName(decode(name), number, path, functools.partial(_has, _IMPORTED, name))
        line = self._file.lines[number][0]
        around = [each for each in self._file_there.declarations if line in each]
        if around and all(name in _locals(each) for each in around):
            heading = re.split(rb"(?<=\w)[(\[]| =", around[0])[0]

            def beside(file: _File) -> set[bytes]:
                return set().union(*(_locals(each) for each in file.declarations if each.startswith(heading)))

            return MissingName(decode(name), number, path, functools.partial(_has, beside, name))
        if b"." in imports and name[:1].isupper():
            return None
        return self._declared_there(_TOP, name, [self._folder_there], number)

    def _member(self, name: bytes, number: int) -> MissingName | None:
        """Types are not followed, so a field or method is missing only if no old code mentions it."""
        if not self._before or name in _locals(self._file.lines[number][1]):
            return None
        if self._before.with_name(_WORDS, name, [self._folder]):
            return None
        # Only its own package can have a name that is not exported.
        is_exported = name[:1].isupper()
        there = [self._folder_there]
        for imported in dict.fromkeys(self._file_there.imports.values()) if is_exported else ():
            there += filterfalse(_is_vendored, self._there.folders_of(imported))
        if not (found := self._declared_there(_MEMBERS, name, there, number)):
            return None
        here = self._here.folders_with(name) if is_exported else [self._folder]
        lookups = (self._before, _WORDS), (self._here, _MEMBERS), (self._here, _TOP)
        return None if any(tree.with_name(names, name, here) for tree, names in lookups) else found

    def _declared_there(
        self, names: _Names, name: bytes, folders: list[str], number: int, prefix: str = ""
    ) -> MissingName | None:
        if not (path := self._there.with_name(names, name, folders)):
            return None
        return MissingName(prefix + decode(name), number, path, functools.partial(_has, names, name))
