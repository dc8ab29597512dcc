"""C, C++, CUDA and HIP. A name is judged by the file and all that it includes."""

from __future__ import annotations

import functools
import re
from collections.abc import Collection, Iterable, Iterator
from dataclasses import replace
from itertools import accumulate

from relbranch.git.process import decode
from relbranch.pick.checks.names.c_scanner import Code, Occurrence, after_leading_comments, new_statements
from relbranch.pick.checks.names.includes import Include, Includes, includes_in
from relbranch.pick.checks.names.language import Comparison, MissingName
from relbranch.pick.checks.names.protobuf import generated_names
from relbranch.pick.checks.names.trees import SourceTree, SourceTrees, words_in
from relbranch.pick.checks.names.versioned import of_a_later_version

_UNITS = (".c", ".cc", ".cpp", ".cxx", ".c++", ".cu", ".hip")
_HEADERS = (".h", ".hh", ".hpp", ".hxx", ".h++", ".cuh", ".inc", ".inl", ".ipp", ".tcc")
_CALLED = re.compile(rb"\b(\w+)\s*\(")
_SEVERAL_WORDS = re.compile(rb"[a-z0-9][A-Z]|[a-z0-9]_[a-z]")
_KEYWORDS = frozenset(
    b"alignas alignof auto bool break case catch char class const constexpr continue decltype default define delete "
    b"do double else enum explicit extern false final float for friend goto if inline int long mutable namespace new "
    b"noexcept nullptr operator override private protected public return short signed sizeof static static_assert "
    b"struct switch template this throw true try typedef typename union unsigned using virtual void volatile "
    b"while".split()
)


class CFamily:
    def __init__(self, trees: SourceTrees, includes: Includes) -> None:
        self._trees, self.includes = trees, includes
        self._code = functools.lru_cache(256)(lambda oid: Code(trees.store.blob(oid) if oid else b""))
        self.new_words = functools.lru_cache(2**13)(self._new_words)
        self.declares_anew = functools.lru_cache(2**15)(self._declares_anew)
        self._new_statements = functools.lru_cache(2**10)(
            lambda oid, other: new_statements(self._code(oid).text, self._code(other).text)
        )

    def reads(self, path: str) -> bool:
        return path.endswith(_UNITS + _HEADERS)

    def code(self, tree: SourceTree, path: str) -> Code:
        return self._code(tree.files.get(path))

    def exported(self, tree: SourceTree, path: str, words: Collection[bytes]) -> Iterable[bytes]:
        if path.endswith(_UNITS):
            return ()
        return (
            word
            for word in words
            if word not in _KEYWORDS
            and any(not each.is_local for each in self.code(tree, path).declarations(word))
        )

    def missing(self, comparison: Comparison) -> Iterator[MissingName]:
        yield from self.includes.missing(comparison)
        yield from _FileCheck(self, comparison).missing()

    def _declares_anew(self, name: bytes, oid: str, other: str | None) -> bool:
        return self._code(oid).may_declare_in(self._new_statements(oid, other), name)

    def _new_words(self, is_proto: bool, oid: str, other: str | None) -> frozenset[bytes]:
        """Gives the words of the statements that only the first blob has. No other name can be declared anew."""
        text, other_text = self._trees.store.blob(oid), self._trees.store.blob(other) if other else b""
        if is_proto:
            return generated_names(text) - generated_names(other_text)
        text, other_text = after_leading_comments(text), after_leading_comments(other_text)
        if text == other_text:
            return frozenset()
        return frozenset(words_in(b" ".join(new_statements(text, other_text)) if other else text))


class _FileCheck:
    """Starts from what the other tree's scope has and this one lacks, so that most names need no look at all."""

    def __init__(self, language: CFamily, comparison: Comparison) -> None:
        self._language, self._comparison = language, comparison
        self._here, self._there, self._path = comparison.here, comparison.there, comparison.path

    @functools.cached_property
    def _code(self) -> Code:
        return self._language.code(self._here, self._path)

    @functools.cached_property
    def _upstream(self) -> Code:
        return Code(self._comparison.upstream)

    def _is_old(self, word: bytes) -> bool:
        before = self._comparison.before
        return before is not None and self._had(before, self._path, word)

    @functools.cached_property
    def _scope(self) -> dict[str, None]:
        return self._language.includes.scope(self._here, self._path)

    @functools.cached_property
    def _scope_there(self) -> dict[str, None]:
        return self._language.includes.scope(self._there, self._comparison.path_there)

    def missing(self) -> Iterator[MissingName]:
        comparison = self._comparison
        lines = self._here.read(self._path).split(b"\n")
        rows = (lines[number - 1].partition(b"//")[0] for number in comparison.lines)
        text = b" ".join(row for row in rows if not row.lstrip().startswith((b"#include", b"* ")))
        words = words_in(text)
        words = {word for word in words - _KEYWORDS if not word[:1].isdigit()}
        words = words.intersection(comparison.removed) if comparison.removed else words
        for name, paths in (
            sorted(self._candidates(words, set(_CALLED.findall(text))).items()) if words else ()
        ):
            found = (
                self._local(use, paths) or self._shared(use, paths) or self._call(use, paths)
                for use in self._uses(name, in_each_block=comparison.path_there in paths)
            )
            if missing := next(filter(None, found), None):
                yield missing
        for name in sorted(words) if comparison.before else ():
            if missing := of_a_later_version(comparison, name):
                use = next(self._uses(name), None)
                if use and not any(self._is_known_in(path, name) for path in self._scope):
                    yield replace(missing, line=use.line)

    def _candidates(self, words: set[bytes], called: set[bytes]) -> dict[bytes, list[str]]:
        """Gives the words that the other tree declares and this one may not, each with the files to look in."""
        language, found = self._language, dict[bytes, list[str]]()
        for path in self._scope_there:
            counterpart, is_proto = self._counterpart(path), path.endswith(".proto")
            oid, other = self._there.files[path], self._here.files[counterpart] if counterpart else None
            if oid == other or not (new := words & language.new_words(is_proto, oid, other)):
                continue
            for word in new:
                # A word that the file had can only be a local variable, or a function whose parameters have changed.
                if counterpart != self._path and not (other and word in called) and self._is_old(word):
                    continue
                if is_proto or language.declares_anew(word, oid, other):
                    found.setdefault(word, []).append(path)
        return found

    def _counterpart(self, path_there: str) -> str | None:
        if path_there == self._comparison.path_there:
            return self._path
        return path_there if path_there in self._scope else None

    def _uses(self, name: bytes, *, in_each_block: bool = False) -> Iterator[Occurrence]:
        """Leaves out a use that would be judged as an earlier one was."""
        seen = set()
        for start, end in self._spans:
            for use in self._code.occurrences(name, start, end):
                if use.is_declaration:
                    continue
                block = in_each_block and use.block
                shape = block, use.is_member_access, use.qualifier, len(use.arguments or ())
                if shape not in seen:
                    seen.add(shape)
                    yield use

    @functools.cached_property
    def _spans(self) -> list[tuple[int, int]]:
        """Gives where each run of the lines starts and ends in the code."""
        sizes = list(accumulate(map(len, self._code.text.split(b"\n")), initial=0))
        lines = self._comparison.lines
        firsts, lasts = ([number for number in lines if number + step not in lines] for step in (-1, 1))
        return [
            (sizes[first - 1] + first - 1, sizes[last] + last)
            for first, last in zip(firsts, lasts, strict=True)
        ]

    def _local(self, use: Occurrence, paths: list[str]) -> MissingName | None:
        """Finds a variable, parameter or label that only the other tree's version of the function has."""
        path_there, block, name = self._comparison.path_there, use.block, use.name
        if path_there not in paths or not block or use.is_member_access or use.qualifier is not None:
            return None
        is_old = self._comparison.before is not None
        if block.kind != "function" or any(
            each.is_declaration
            or (
                is_old
                and not each.is_member_access
                and not any(start <= each.position < end for start, end in self._spans)
            )
            for each in self._code.occurrences(name, block.start, block.end)
        ):
            return None
        there = self._language.code(self._there, path_there)
        function = _function_with_the_line(there, use) or _function_name(self._code, block.start)
        is_defined_by = functools.partial(_declares_in_function, name, function)
        if not _has_local(there, name, function):
            return None
        # In C, no member of a struct is in scope by its bare name.
        has_members = not self._path.endswith(".c")
        for code in self._codes_with(name):
            for each in code.declarations(name):
                if not each.is_local and (has_members or not _is_member(each)):
                    return None
        return MissingName(decode(name), use.line, path_there, is_defined_by)

    def _shared(self, use: Occurrence, paths: list[str]) -> MissingName | None:
        """Finds a name that the other tree declares outside any function, and that nothing in scope here knows."""
        name, before = use.name, self._comparison.before
        if self._is_old(name):
            return None
        # The type of what is before the dot is not known, and `get` or `size` may be any type's.
        if (
            not before
            and self._path not in paths
            and (
                (name in self._comparison.upstream and self._upstream.has(name))
                or (use.is_member_access and not _SEVERAL_WORDS.search(name))
            )
        ):
            return None
        if any(self._is_known_in(each, name) for each in filter(None, map(self._counterpart, paths))):
            return None
        path = next((path for path in paths if self._declares_there(path, use)), None)
        if not path or any(self._is_known_in(each, name) for each in self._scope):
            return None
        if (
            path in self._here.files
            and path not in self._scope
            and _declares(path, name, self._here.read(path))
        ):
            # Whoever includes a header may have included what it needs.
            return self._lost_include(use, path) if self._path.endswith(_UNITS) else None
        if path not in self._here.files and (self._is_from_outside(path) or self._is_of_the_system(path)):
            return None
        return MissingName(decode(name), use.line, path, functools.partial(_declares, path, name))

    def _had(self, tree: SourceTree, path: str, name: bytes) -> bool:
        return name in tree.read(path) and self._language.code(tree, path).has(name)

    def _is_known_in(self, path: str, name: bytes) -> bool:
        """Any mention in old code counts, since a macro may declare it. In new code only a declaration does."""
        here, before = self._here, self._comparison.before
        if path.endswith(".proto"):
            return name in generated_names(here.read(path))
        if name not in here.read(path):
            return False
        code = self._language.code(here, path)
        if before and before.files.get(path) != here.files[path]:
            return self._had(before, path, name) or any(code.declarations(name))
        return any(code.declarations(name)) if path == self._path else code.has(name)

    def _declares_there(self, path: str, use: Occurrence) -> bool:
        if path.endswith(".proto"):
            return use.is_member_access or (use.name[:1].isupper() and self._is_qualified_by(path, use))
        code = self._language.code(self._there, path)
        # A fallback stands in for a name that the system mostly has.
        if re.search(
            rb"(?:ifndef|! ?defined)[ (]*(?:HAVE_(?:DECL_)?)?%s\b" % use.name, code.source, re.IGNORECASE
        ):
            return False
        return self._is_qualified_by(path, use) and any(
            not each.is_local and self._can_mean(use, each) for each in code.declarations(use.name)
        )

    def _is_qualified_by(self, path: str, use: Occurrence) -> bool:
        """Tells `std::name` from a namesake of the project's own."""
        if not use.qualifier:
            return True
        if path.endswith(".proto"):
            return use.qualifier in words_in(self._there.read(path))
        pattern = rb"\b(?:namespace|class|struct|enum|union)\b[\w\s:]*\b%s\b" % use.qualifier
        return bool(re.search(pattern, self._language.code(self._there, path).text))

    def _can_mean(self, use: Occurrence, declaration: Occurrence) -> bool:
        if use.is_member_access:
            return _is_member(declaration)
        return not (self._path.endswith(".c") and _is_member(declaration))

    def _is_from_outside(self, path: str) -> bool:
        """The branch includes a file of that name which it does not hold, such as a generated one."""
        includes, name = self._language.includes, path.rpartition("/")[2]
        return any(
            include.name.rpartition("/")[2] == name and not includes.resolve(self._here, each, include)
            for each in self._scope
            for include in includes.of(self._comparison.before or self._here, each)
        )

    def _is_of_the_system(self, path: str) -> bool:
        """The other tree reaches the file through its namesake of a system header, as in a C library of its own."""
        includes, there = self._language.includes, self._there
        return any(
            not include.surely_means(found) and path in includes.scope(there, found)
            for each in self._scope
            for include in includes.of(self._here, each)
            if not includes.resolve(self._here, each, include)
            for found in includes.resolve(there, each, include)
        )

    def _lost_include(self, use: Occurrence, path: str) -> MissingName | None:
        """The branch has the header, so what it lacks is an include on the way there."""
        includes, there = self._language.includes, self._there
        for includer in filter(self._counterpart, self._scope_there):
            for include in includes.of(there, includer):
                new = (each for each in includes.resolve(there, includer, include) if each not in self._scope)
                if any(path in includes.scope(there, each) for each in new):
                    has_it = functools.partial(_has_include, includer, include)
                    return MissingName(decode(use.name), use.line, includer, has_it)
        return None

    def _call(self, use: Occurrence, paths: list[str]) -> MissingName | None:
        """Finds a call whose number of arguments only the other tree's declaration takes."""
        name, before = use.name, self._comparison.before
        if use.arguments is None or any(
            re.search(rb"\.\.\.|\b[A-Z_0-9]*ARGS?\w*", each) for each in use.arguments
        ):
            return None
        count = len(use.arguments)
        for path in (path for path in paths if not path.endswith(".proto")):
            counterpart = self._counterpart(path)
            ours = _functions(self._language.code(self._here, counterpart), name) if counterpart else []
            if not ours or any(each.takes(count) for each in ours):
                continue
            theirs = _functions(self._language.code(self._there, path), name)
            if not any(each.takes(count) and self._can_mean(use, each) for each in theirs):
                continue
            if self._is_qualified_by(path, use) and not self._is_called_so(name, count, before):
                return MissingName(
                    decode(name), use.line, path, functools.partial(_takes, name, count), is_call=True
                )
        return None

    def _is_called_so(self, name: bytes, count: int, before: SourceTree | None) -> bool:
        """Tells whether a declaration in scope takes that many arguments, or old code passes as many."""
        if any(each.takes(count) for code in self._codes_with(name) for each in code.declarations(name)):
            return True
        calls = (each for code in self._codes_with(name, before) for each in code.occurrences(name))
        return bool(before) and any(
            each.arguments is not None and len(each.arguments) == count for each in calls
        )

    def _codes_with(self, name: bytes, tree: SourceTree | None = None) -> Iterator[Code]:
        tree = tree or self._here
        return (self._language.code(tree, path) for path in self._scope if name in tree.read(path))


def _is_member(declaration: Occurrence) -> bool:
    block = declaration.block
    if block and block.kind == "function":
        block = declaration.code.block_at(block.start - 1)
    return bool(block and block.kind == "class" and not declaration.is_macro)


def _functions(code: Code, name: bytes) -> list[Occurrence]:
    return [each for each in code.declarations(name) if not each.is_local]


def _function_name(code: Code, start: int) -> bytes:
    """Gives a function's head up to its parameters. A test's macro takes its first arguments along."""
    head = code.text[start : code.text.index(b"{", start)]
    found = re.findall(rb"\b[A-Z_0-9]+\s*\([\w\s,]*\)\s*$|[\w:~]+(?=\s*\()", head)
    return b"".join(next((each for each in found if not each.isupper()), head).split())


def _function_with_the_line(code: Code, use: Occurrence) -> bytes | None:
    """Gives the one function of another version of the file that has the use's line, as it may have another name."""
    block = code.block_at(code.text.find(use.line_text)) if code.text.count(use.line_text) == 1 else None
    return _function_name(code, block.start) if block and block.kind == "function" else None


def _has_local(code: Code, name: bytes, function: bytes) -> bool:
    return any(
        each.is_local
        and (block := each.block)
        and block.kind == "function"
        and _function_name(code, block.start) == function
        for each in code.declarations(name)
    )


def _declares_in_function(name: bytes, function: bytes, text: bytes) -> bool:
    return name in text and _has_local(Code(text), name, function)


def _declares(path: str, name: bytes, text: bytes) -> bool:
    if path.endswith(".proto"):
        return name in generated_names(text)
    return name in text and bool(_functions(Code(text), name))


def _takes(name: bytes, count: int, text: bytes) -> bool:
    return name in text and any(each.takes(count) for each in _functions(Code(text), name))


def _has_include(path: str, include: Include, text: bytes) -> bool:
    return include in includes_in(path, text)
