"""Python: names, imports, the attributes of modules and classes, and the arguments of calls."""

from __future__ import annotations

import ast
import functools
import re
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass, replace
from keyword import iskeyword

from relbranch.git.process import decode, encode
from relbranch.git.store.store import Store
from relbranch.pick.checks.names.language import Comparison, MissingName, Unreadable
from relbranch.pick.checks.names.python_scopes import FUNCTIONS, Scope, parse
from relbranch.pick.checks.names.python_values import (
    Absent,
    Definition,
    Found,
    Lookup,
    Meanings,
    ProjectModule,
)
from relbranch.pick.checks.names.trees import SourceTree, has_word

_BINDS = rb"(?m)(?:def |class |^)%s\b|import .*\b%s\b(?! as )"


@dataclass(frozen=True)
class _Reference:
    key: tuple[str, ...]
    """Says which reference of another version of the file is the same one."""
    name: str
    line: int
    lookup: Callable[[], Lookup]
    is_attribute: bool = False
    call: ast.Call | None = None


class Python:
    def __init__(self, store: Store) -> None:
        self._parse = functools.lru_cache(64)(lambda oid: parse(store.blob(oid)))

    def reads(self, path: str) -> bool:
        return path.endswith((".py", ".pyi"))

    def exported(self, tree: SourceTree, path: str, words: Collection[bytes]) -> Iterable[bytes]:
        text = tree.read(path)
        names = (word for word in words if not iskeyword(decode(word)))
        return (name for name in names if re.search(_BINDS % (name, name), text))

    def missing(self, comparison: Comparison) -> Iterator[MissingName]:
        is_stub = comparison.path.endswith(".pyi")
        here, there, before = (
            Meanings(tree, self._parse, for_a_stub=is_stub)
            for tree in (comparison.here, comparison.there, comparison.before or comparison.here)
        )
        for reference in _references(here, comparison.path, comparison.lines):
            if comparison.removed and encode(reference.name.rpartition(".")[2]) not in comparison.removed:
                continue
            if (lookup := reference.lookup()) is None and reference.is_attribute:
                yield from _of_an_unknown_class(here, comparison, reference)
            if not isinstance(lookup, Absent):
                continue
            if comparison.before and _was_used(before, comparison.path, reference):
                continue
            lines = _lines_with(comparison.there.read(comparison.path_there), reference)
            theirs = [
                each.lookup()
                for each in _references(there, comparison.path_there, lines)
                if each.key == reference.key
            ]
            found = [each for each in theirs if isinstance(each, Found)]
            # A stub may merely have caught up with a compiled module.
            if found and found == theirs and (is_stub or not found[0].path.endswith(".pyi")):
                yield from _missing(reference, found[0])


def _of_an_unknown_class(
    here: Meanings, comparison: Comparison, reference: _Reference
) -> Iterator[MissingName]:
    """Finds a method that a module which the file imports has only there, if no file of the branch has the word."""
    name, before, there = encode(reference.name), comparison.before, comparison.there
    if not before or b"_" not in name.strip(b"_") or name in before.read(comparison.path):
        return
    has_method = functools.partial(_has_method, name)
    for path in here.imported_files(comparison.path):
        if there.files.get(path) in (None, here.tree.files[path]) or not has_method(there.read(path)):
            continue
        ours = {each: oid for each, oid in here.tree.files.items() if each.endswith((".py", ".pyi", ".pyx"))}
        here.tree.prefetch(ours)
        is_known = b"super().%s" % name in there.read(path) or any(
            has_word(before.read(each), name)
            if before.files.get(each) == oid
            else name in before.read(each)
            or re.search(rb"(?<![\w.])%s\b|\.%s *[:=] " % (name, name), here.tree.read(each))
            for each, oid in ours.items()
        )
        if not is_known:
            yield MissingName(reference.name, reference.line, path, has_method)
        return


def _has_method(name: bytes, text: bytes) -> bool:
    return name in text and bool(re.search(rb"(?m)^[ \t]+(?:async )?def %s\(" % name, text))


def _lines_with(text: bytes, reference: _Reference) -> list[int]:
    name = encode(reference.name.rpartition(".")[2])
    return [number for number, line in enumerate(text.split(b"\n"), 1) if name in line]


def _was_used(before: Meanings, path: str, reference: _Reference) -> bool:
    """Code may set an attribute or a built-in from anywhere, so what the file did without before is there."""
    text = before.tree.read(path)
    if reference.is_attribute:
        return bool(re.search(rb"%s\b" % re.escape(encode(reference.key[-1])), text))
    lines = _lines_with(text, reference)
    return bool(lines) and any(
        each.name == reference.name
        and each.key[-1] == reference.key[-1]
        and isinstance(each.lookup(), Absent)
        for each in _references(before, path, lines)
    )


def _missing(reference: _Reference, found: Found) -> Iterator[MissingName]:
    if not found.scope:
        yield MissingName(reference.name, reference.line, found.path)
        return
    if reference.is_attribute and b"super().%s" % encode(reference.name) in found.scope.text:
        # It overrides a method of a base, which may be from outside.
        return
    bindings = found.scope.bindings.get(reference.name, ())
    node = found.scope.node
    # A bare annotation declares to a type checker what is set elsewhere. Only a decorator or a base makes it a field.
    is_annotation = bindings and all(
        isinstance(each, ast.AnnAssign) and not each.value for each, _ in bindings
    )
    if reference.call or not (is_annotation and isinstance(node, ast.ClassDef) and not _has_fields(node)):
        is_defined_by = functools.partial(_defines, found.scope.names, reference)
        is_call = bool(
            reference.call and reference.name not in [each.arg for each in reference.call.keywords]
        )
        yield MissingName(reference.name, reference.line, found.path, is_defined_by, is_call=is_call)


def _references(values: Meanings, path: str, lines: Collection[int]) -> Iterator[_Reference]:
    for scope, node in values.scope_of(path).references(sorted(lines)):
        if isinstance(node, ast.Name):
            lookup = functools.partial(values.name, path, scope, node.id)
            yield _Reference((*scope.names[-1:], node.id), node.id, node.lineno, lookup)
        elif isinstance(node, ast.Attribute) and (line := node.end_lineno or 0) in lines:
            lookup = functools.partial(_attribute, values, path, scope, node)
            yield _Reference((ast.unparse(node),), node.attr, line, lookup, is_attribute=True)
        elif isinstance(node, ast.Call):
            yield from _arguments(values, path, scope, node)
        elif isinstance(node, (ast.Import, ast.ImportFrom)):
            yield from (each for each in _imports(values, path, node) if each.line in lines)


def _attribute(values: Meanings, path: str, scope: Scope, node: ast.Attribute) -> Lookup:
    return values.attribute(values.of(path, scope, node.value), node.attr)


def _imports(values: Meanings, path: str, node: ast.Import | ast.ImportFrom) -> Iterator[_Reference]:
    def whole(dotted: str, level: int) -> Lookup:
        module = values.module(path, dotted, level)
        return Found(file, None, lambda: module) if module and (file := values.file_of(module)) else Absent()

    def member(module: ProjectModule | None, dotted: str, level: int) -> Lookup:
        return values.attribute(module, dotted.rpartition(".")[2]) if module else whole(dotted, level)

    if isinstance(node, ast.Import):
        for alias in node.names:
            yield _Reference(
                ("import", alias.name), alias.name, alias.lineno, functools.partial(whole, alias.name, 0)
            )
        return
    start, level = node.module or "", node.level
    if start:
        yield _Reference(
            ("import", "." * level + start), start, node.lineno, functools.partial(whole, start, level)
        )
    module = values.module(path, start, level)
    for alias in node.names:
        dotted = f"{start}.{alias.name}".lstrip(".")
        yield _Reference(
            ("import", "." * level + dotted),
            alias.name,
            alias.lineno,
            functools.partial(member, module, dotted, level),
        )


def _arguments(values: Meanings, path: str, scope: Scope, call: ast.Call) -> Iterator[_Reference]:
    """Gives a reference for each keyword, and one for the rest of the call's shape."""
    name = getattr(call.func, "attr", None) or getattr(call.func, "id", None)
    if not name:
        return

    @functools.cache
    def callee() -> Definition | None:
        return _callee(values, values.of(path, scope, call.func))

    def lookup(keyword: str | None) -> Lookup:
        if not (found := callee()):
            return None
        return Found(found.path, found.scope, lambda: None) if _takes(found, call, keyword) else Absent()

    keywords = [each for each in call.keywords if each.arg]
    for each in keywords:
        yield _Reference(
            (name, f"{each.arg}="),
            each.arg or "",
            each.lineno,
            functools.partial(lookup, each.arg),
            call=call,
        )
    shape = (name, str(len(call.args)), *sorted(each.arg or "" for each in keywords))
    yield _Reference(
        shape, name, call.func.end_lineno or call.lineno, functools.partial(lookup, None), call=call
    )


def _callee(values: Meanings, value: object) -> Definition | None:
    """Gives the function that a call runs, or a class whose fields are its parameters."""
    if not isinstance(value, Definition):
        return None
    node = value.scope.node
    if not isinstance(node, ast.ClassDef):
        return value
    if value.is_bound or node.keywords or "__new__" in value.scope.bindings:
        return None
    if "__init__" not in value.scope.bindings and _has_fields(node):
        return (
            None if any(isinstance(each, Definition) for each in list(values.ancestry(value))[1:]) else value
        )
    constructor = values.member(replace(value, is_bound=True), "__init__")
    found = constructor.value() if isinstance(constructor, Found) else None
    return found if isinstance(found, Definition) else None


def _has_fields(node: ast.ClassDef) -> bool:
    marks = " ".join(map(ast.unparse, [*node.decorator_list, *node.bases]))
    return bool(re.search(r"dataclass|NamedTuple|\battrs?\.|\bdefine\b|\bfrozen\b", marks))


def _takes(callee: Definition, call: ast.Call, keyword: str | None) -> bool:
    """Tells whether it takes that keyword, or for None the number of arguments."""
    node = callee.scope.node
    if not isinstance(node, FUNCTIONS):
        return keyword is None or bool({keyword, f"_{keyword}"} & callee.scope.bindings.keys())
    parameters = node.args
    if keyword:
        return bool(parameters.kwarg) or keyword in [
            each.arg for each in (*parameters.args, *parameters.kwonlyargs)
        ]
    given = {each.arg for each in call.keywords}
    if None in given or any(isinstance(each, ast.Starred) for each in call.args):
        return True
    positional = [*parameters.posonlyargs, *parameters.args]
    count = len(call.args) + callee.is_bound
    required = [
        *positional[count : len(positional) - len(parameters.defaults)],
        *(
            each
            for each, default in zip(parameters.kwonlyargs, parameters.kw_defaults, strict=True)
            if not default
        ),
    ]
    return (count <= len(positional) or bool(parameters.vararg)) and all(
        each.arg in given for each in required
    )


def _defines(names: tuple[str, ...], reference: _Reference, text: bytes) -> bool:
    """Tells whether a version of a file has what the reference needs, in the scope of those names."""
    if encode(reference.name) not in text:
        return False
    try:
        scope = parse(text)
    except Unreadable:
        return False
    for name in names:
        nodes = [
            node for node, _ in scope.bindings.get(name, ()) if isinstance(node, (*FUNCTIONS, ast.ClassDef))
        ]
        if not nodes:
            return False
        scope = scope.child(nodes[-1])
    if call := reference.call:
        keyword = reference.name if reference.key[-1].endswith("=") else None
        is_method = bool(scope.parent and isinstance(scope.parent.node, ast.ClassDef))
        return _takes(Definition("", scope, is_method), call, keyword)
    return reference.name in scope.bindings or (
        isinstance(scope.node, ast.ClassDef) and reference.name in scope.attributes
    )
