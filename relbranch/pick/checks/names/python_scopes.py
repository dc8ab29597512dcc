"""A Python file's scopes, and what binds each name in them. They are worked out only as far as they are asked for."""

from __future__ import annotations

import ast
import functools
import re
import warnings
from bisect import bisect_left
from collections.abc import Iterator, Sequence

from relbranch.pick.checks.names.language import Unreadable

FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)
_COMPREHENSIONS = (ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)
_SCOPES = (*FUNCTIONS, ast.ClassDef, ast.Lambda, *_COMPREHENSIONS)
_ASKS_FIRST = re.compile(r"\bhasattr\(|(?:_version_*|__version_info__)\)? [<>]")
_LOOKUP_ERRORS = {"ImportError", "ModuleNotFoundError", "AttributeError", "NameError"}

Binding = tuple[ast.AST, ast.alias | None]
"""The node that binds a name, and for an import the part of it that does."""


def parse(text: bytes) -> Scope:
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            return Scope(ast.parse(text), None, text)
    except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
        raise Unreadable from error


class Scope:
    def __init__(self, node: ast.AST, parent: Scope | None, text: bytes) -> None:
        self.node, self.parent, self.text = node, parent, text
        self._children: dict[ast.AST, Scope] = {}

    def child(self, node: ast.AST) -> Scope:
        return self._children.setdefault(node, Scope(node, self, self.text))

    @property
    def names(self) -> tuple[str, ...]:
        """Gives the names of the classes and functions from the module down to here."""
        name = [self.node.name] if isinstance(self.node, (*FUNCTIONS, ast.ClassDef)) else []
        return (*self.parent.names, *name) if self.parent else ()

    @functools.cached_property
    def bindings(self) -> dict[str, list[Binding]]:
        """A star import stands under `*`."""
        found: dict[str, list[Binding]] = {}
        has_walrus = b":=" in self.text
        for child in ast.iter_child_nodes(self.node):
            for name, binding in _bindings(child, has_walrus):
                found.setdefault(name, []).append(binding)
        if not self.parent and b"global " in self.text:
            for names in re.findall(r"(?m)^\s+global ([\w, ]+)", self.text.decode(errors="replace")):
                for name in names.replace(",", " ").split():
                    found.setdefault(name, []).append((self.node, None))
        return found

    @functools.cached_property
    def attributes(self) -> dict[str, list[tuple[Scope, ast.AST]]]:
        """For a class: the attributes that its methods set, each with the method and the statement."""
        found: dict[str, list[tuple[Scope, ast.AST]]] = {}
        for method in (node for node in ast.iter_child_nodes(self.node) if isinstance(node, FUNCTIONS)):
            for statement in _statements(method):
                for target in _targets(statement):
                    if isinstance(target, ast.Attribute):
                        found.setdefault(target.attr, []).append((self.child(method), statement))
        return found

    def binder(self, name: str) -> Scope | None:
        """Gives the scope that a name means here."""
        scope: Scope | None = self
        while scope:
            is_visible = scope is self or not isinstance(scope.node, ast.ClassDef)
            if is_visible and name in scope.bindings:
                return scope
            scope = scope.parent
        return None

    def references(self, lines: Sequence[int]) -> Iterator[tuple[Scope, ast.AST]]:
        """Gives the names, attributes, calls and imports that touch those lines, which are in order."""
        for child in ast.iter_child_nodes(self.node):
            yield from self._references(child, lines)

    def _references(self, node: ast.AST, lines: Sequence[int]) -> Iterator[tuple[Scope, ast.AST]]:
        if isinstance(node, (ast.stmt, ast.expr)):
            start = min(each.lineno for each in (node, *getattr(node, "decorator_list", ())))
            index = bisect_left(lines, start)
            if index == len(lines) or lines[index] > (node.end_lineno or start):
                return
        if isinstance(node, (ast.Import, ast.ImportFrom, ast.Call)) or (
            isinstance(node, (ast.Name, ast.Attribute)) and isinstance(node.ctx, ast.Load)
        ):
            yield self, node
        inner = self.child(node) if isinstance(node, _SCOPES) else self
        guarded = _guarded(node)
        # Decorators, defaults, annotations and the first iterable are worked out in the scope around.
        outer = [
            *getattr(node, "decorator_list", ()),
            *getattr(node, "bases", ()),
            getattr(node, "returns", None),
        ]
        for child in ast.iter_child_nodes(node):
            if child not in guarded:
                is_outer = child in outer or isinstance(child, ast.arguments)
                yield from (self if is_outer else inner)._references(child, lines)


def _guarded(node: ast.AST) -> list[ast.stmt]:
    """Gives the statements of code that is written to run with and without some name."""
    if isinstance(node, ast.If) and _ASKS_FIRST.search(ast.unparse(node.test)):
        return node.body + node.orelse
    if not isinstance(node, ast.Try):
        return []
    caught = (each for handler in node.handlers if handler.type for each in ast.walk(handler.type))
    return (
        node.body if any(isinstance(each, ast.Name) and each.id in _LOOKUP_ERRORS for each in caught) else []
    )


def _bindings(node: ast.AST, has_walrus: bool) -> Iterator[tuple[str, Binding]]:
    if isinstance(node, (*FUNCTIONS, ast.ClassDef)):
        yield node.name, (node, None)
    elif isinstance(node, (ast.Import, ast.ImportFrom)):
        yield from ((alias.asname or alias.name.partition(".")[0], (node, alias)) for alias in node.names)
    elif isinstance(node, ast.arg):
        yield node.arg, (node, None)
    elif isinstance(node, ast.expr):
        walruses = (each for each in ast.walk(node) if isinstance(each, ast.NamedExpr)) if has_walrus else ()
        yield from ((each.target.id, (each, None)) for each in walruses)
    else:
        yield from ((each.id, (node, None)) for each in _targets(node) if isinstance(each, ast.Name))
        # Handlers, patterns and type parameters hold their name as text.
        name = getattr(node, "name", None) or getattr(node, "rest", None)
        if name := name.id if isinstance(name, ast.Name) else name:
            yield name, (node, None)
        for child in ast.iter_child_nodes(node):
            if has_walrus or not isinstance(child, ast.expr):
                yield from _bindings(child, has_walrus)


def _targets(node: ast.AST) -> Iterator[ast.AST]:
    single = getattr(node, "target", None) or getattr(node, "optional_vars", None)
    for target in node.targets if isinstance(node, ast.Assign) else filter(None, [single]):
        yield from (each for each in ast.walk(target) if isinstance(getattr(each, "ctx", None), ast.Store))


def _statements(node: ast.AST) -> Iterator[ast.AST]:
    for child in ast.iter_child_nodes(node):
        if not isinstance(child, ast.expr):
            yield child
            yield from _statements(child)
