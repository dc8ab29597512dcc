"""Works out which module, class or function a Python expression means in one tree. Where in doubt, it does not know."""

from __future__ import annotations

import ast
import builtins
import importlib
import posixpath
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

from relbranch.pick.checks.names.python_scopes import FUNCTIONS, Binding, Scope
from relbranch.pick.checks.names.trees import SourceTree

_BUILT_IN = {*dir(builtins), "WindowsError", "ExceptionGroup", "BaseExceptionGroup"}
_SETS_ANY_NAME = re.compile(rb"\b(?:globals|locals|vars)\(\)(?:\[|\.update)|\bsys\.modules\[__name__\]")
_KNOWN_BASES = ("abc", "asyncio", "builtins", "collections.abc", "enum", "typing", "unittest")
"""Modules of the standard library that are asked which attributes their classes have."""
_SOURCES, _STUBS = ("/__init__.py", ".py"), ("/__init__.pyi", ".pyi")
_MOST_STEPS = 24


@dataclass(frozen=True)
class ProjectModule:
    path: str
    """Without `.py` or `/__init__.py`."""


@dataclass(frozen=True)
class Definition:
    """A class or a function."""

    path: str
    scope: Scope
    is_bound: bool = False
    """It is an instance of the class, or a method of an instance."""


@dataclass(frozen=True)
class Outside:
    """Something from outside the repository, by its dotted name."""

    name: str


Meaning = ProjectModule | Definition | Outside | None


@dataclass(frozen=True)
class Found:
    path: str
    scope: Scope | None
    """The scope that binds it. None if it is a whole module."""
    value: Callable[[], Meaning]


class Absent:
    """The name is sought in a place that is fully known, and is not there."""


Lookup = Found | Absent | None


class Meanings:
    def __init__(self, tree: SourceTree, parse: Callable[[str], Scope], *, for_a_stub: bool) -> None:
        """`parse` takes a blob's id. A stub imports from other stubs, where there are any."""
        self._endings = _STUBS + _SOURCES if for_a_stub else _SOURCES + _STUBS
        self.tree, self._parse = tree, parse
        self._steps = 0
        self._imported: dict[str, list[str]] = {}

    def scope_of(self, path: str) -> Scope:
        return self._parse(self.tree.files[path])

    def file_of(self, module: ProjectModule) -> str | None:
        paths = (module.path + end for end in self._endings)
        return next((path for path in paths if path in self.tree.files), None)

    def module(self, path: str, dotted: str, level: int = 0) -> ProjectModule | None:
        """Gives the module that a file imports, if the repository has exactly one that fits."""
        tail = dotted.replace(".", "/")
        if level:
            module = ProjectModule(posixpath.normpath(posixpath.join(path, *[".."] * level, tail)))
            return module if self.file_of(module) else None
        roots = {
            file[: -len(tail + end)]
            for end in ("/__init__.py", ".py", ".pyi")
            for file in self.tree.ending_in(tail + end)
        }
        # A folder on the import path is no package, and is the top, a source folder or a folder above the file.
        roots = {
            root
            for root in roots
            if f"{root}__init__.py" not in self.tree.files
            and (path.startswith(root) or root.endswith(("src/", "lib/", "python/")))
        }
        return ProjectModule(min(roots, key=len) + tail) if roots else None

    def imported_files(self, path: str) -> list[str]:
        """Gives the file itself, and the repository's files that it imports at its top."""
        if path not in self._imported:
            modules = []
            for node, alias in (each for bound in self.scope_of(path).bindings.values() for each in bound):
                start, level = getattr(node, "module", None) or "", getattr(node, "level", 0)
                names = [start, f"{start}.{alias.name}".lstrip(".")] if alias else []
                modules += [self.module(path, name, level) for name in filter(None, names)]
            self._imported[path] = [
                path,
                *sorted({file for each in modules if each and (file := self.file_of(each))}),
            ]
        return self._imported[path]

    def name(self, path: str, scope: Scope, name: str) -> Lookup:
        if binder := scope.binder(name):
            return self._bound(path, binder, name)
        if name in _BUILT_IN or name.startswith("__"):
            return None
        return self._from_stars(path, name)

    def attribute(self, value: Meaning, name: str) -> Lookup:
        if name.startswith("__") and name.endswith("__"):
            return None
        if isinstance(value, ProjectModule):
            return self._in_module(value, name)
        if isinstance(value, Definition) and isinstance(value.scope.node, ast.ClassDef):
            return self.member(value, name)
        return None

    def member(self, owner: Definition, name: str) -> Lookup:
        lookup: Lookup = Absent()
        for each in self.ancestry(owner):
            if not isinstance(each, Definition):
                lookup = None if _may_have(each, name) else lookup
            elif name in each.scope.bindings:
                return self._of_a_class(self._bound(each.path, each.scope, name), owner)
            elif name in each.scope.attributes:
                return self._set_by_a_method(each, name)
            elif {"__getattr__", "__getattribute__"} & each.scope.bindings.keys():
                lookup = None
        return lookup

    def ancestry(self, owner: Definition, depth: int = 0) -> Iterator[Meaning]:
        yield owner
        node, around = owner.scope.node, owner.scope.parent
        assert isinstance(node, ast.ClassDef) and around
        for base in node.bases:
            value = self.of(owner.path, around, base.value if isinstance(base, ast.Subscript) else base)
            if isinstance(value, Definition) and isinstance(value.scope.node, ast.ClassDef):
                yield from (
                    self.ancestry(value, depth + 1) if depth < _MOST_STEPS and value != owner else [None]
                )
            else:
                yield value

    def of(self, path: str, scope: Scope, node: ast.AST | None) -> Meaning:
        if isinstance(node, ast.Name):
            if node.id in _BUILT_IN and not scope.binder(node.id):
                return Outside(f"builtins.{node.id}")
            return self._value(self.name(path, scope, node.id))
        if isinstance(node, ast.Attribute):
            owner = self.of(path, scope, node.value)
            if isinstance(owner, Outside):
                return Outside(f"{owner.name}.{node.attr}")
            return self._value(self.attribute(owner, node.attr))
        if isinstance(node, ast.Call) and isinstance(called := self.of(path, scope, node.func), Definition):
            if isinstance(called.scope.node, ast.ClassDef):
                return None if called.is_bound else replace(called, is_bound=True)
            return self._returned(called)
        return None

    def _value(self, lookup: Lookup) -> Meaning:
        """Follows a name to what it means, but not round a circle."""
        if not isinstance(lookup, Found) or self._steps >= _MOST_STEPS:
            return None
        self._steps += 1
        try:
            return lookup.value()
        finally:
            self._steps -= 1

    def _in_module(self, module: ProjectModule, name: str) -> Lookup:
        inner, path = ProjectModule(f"{module.path}/{name}"), self.file_of(module)
        file = self.file_of(inner)
        if file and not (path and name.encode() in self.tree.read(path)):
            return Found(file, None, lambda: inner)
        if not path:
            return None
        scope = self.scope_of(path)
        if name in scope.bindings and not (file and isinstance(scope.bindings[name][0][0], ast.ImportFrom)):
            return self._bound(path, scope, name)
        if file:
            # A package may import a function of the same name from its module.
            return Found(file, None, lambda: None if name in scope.bindings else inner)
        return (
            None
            if "__getattr__" in scope.bindings and name.encode() in scope.text
            else self._unbound(module, path, name)
        )

    def _unbound(self, module: ProjectModule, path: str, name: str) -> Lookup:
        """A compiled module has no Python file, and a module's `__getattr__` may give anything."""
        if any(
            f"{module.path}/{name}{end}" in self.tree.files for end in (".pyx", ".c", ".cc", ".cpp", ".py.in")
        ):
            return None
        bound = self.scope_of(path).bindings.get("__getattr__", ())
        return None if any(isinstance(node, FUNCTIONS) for node, _ in bound) else self._from_stars(path, name)

    def _from_stars(self, path: str, name: str) -> Lookup:
        scope = self.scope_of(path)
        lookup: Lookup = None if _SETS_ANY_NAME.search(scope.text) else Absent()
        for node, _ in scope.bindings.get("*", ()):
            assert isinstance(node, ast.ImportFrom)
            module = self.module(path, node.module or "", node.level)
            self._steps += 1
            inner = self._in_module(module, name) if module and self._steps < _MOST_STEPS // 4 else None
            self._steps -= 1
            if isinstance(inner, Found):
                return inner
            lookup = lookup and inner
        return lookup

    def _bound(self, path: str, scope: Scope, name: str) -> Found:
        def value() -> Meaning:
            bindings = [each for each in scope.bindings[name] if not _is_decorated(each[0], "overload")]
            if all(isinstance(node, ast.Import) for node, _ in bindings):
                bindings = bindings[:1]
            return self._value_of_binding(path, scope, bindings[0]) if len(bindings) == 1 else None

        return Found(path, scope, value)

    def _value_of_binding(self, path: str, scope: Scope, binding: Binding) -> Meaning:
        node, alias = binding
        if isinstance(node, (*FUNCTIONS, ast.ClassDef)):
            return Definition(path, scope.child(node))
        if isinstance(node, ast.Import) and alias:
            dotted = alias.name if alias.asname else alias.name.partition(".")[0]
            return self.module(path, dotted) or Outside(dotted)
        if isinstance(node, ast.ImportFrom) and alias:
            if module := self.module(path, node.module or "", node.level):
                return self._value(self._in_module(module, alias.name))
            dotted = ".".join(filter(None, [node.module, alias.name]))
            return self.module(path, dotted, node.level) or Outside(dotted)
        if isinstance(node, ast.arg):
            return self._parameter(path, scope, node)
        return self._assigned(path, scope, node)

    def _assigned(self, path: str, scope: Scope, node: ast.AST) -> Meaning:
        if isinstance(node, ast.AnnAssign):
            return self._instance(path, scope, node.annotation)
        if isinstance(node, ast.Assign) and isinstance(node.targets[0], (ast.Name, ast.Attribute)):
            return self.of(path, scope, node.value)
        return None

    def _parameter(self, path: str, scope: Scope, node: ast.arg) -> Meaning:
        function, around = scope.node, scope.parent
        if not (isinstance(function, FUNCTIONS) and around) or node in (
            function.args.vararg,
            function.args.kwarg,
        ):
            return None
        is_first = [*function.args.posonlyargs, *function.args.args][:1] == [node]
        if is_first and isinstance(around.node, ast.ClassDef) and node.arg in ("self", "cls"):
            return Definition(path, around, is_bound=node.arg == "self")
        return self._instance(path, around, node.annotation)

    def _instance(self, path: str, scope: Scope, annotation: ast.AST | None) -> Meaning:
        if isinstance(annotation, ast.BinOp) and isinstance(annotation.right, ast.Constant):
            annotation = annotation.left
        if isinstance(annotation, ast.Constant) and str(annotation.value).isidentifier():
            annotation = ast.Name(str(annotation.value))
        value = self.of(
            path, scope, annotation.value if isinstance(annotation, ast.Subscript) else annotation
        )
        is_class = isinstance(value, Definition) and isinstance(value.scope.node, ast.ClassDef)
        return replace(value, is_bound=True) if is_class and isinstance(value, Definition) else None

    def _returned(self, function: Definition) -> Meaning:
        node, around = function.scope.node, function.scope.parent
        is_plain = isinstance(node, ast.FunctionDef) and not _is_decorated(node, "contextmanager")
        return (
            self._instance(function.path, around, getattr(node, "returns", None))
            if is_plain and around
            else None
        )

    def _of_a_class(self, found: Found, owner: Definition) -> Found:
        return replace(found, value=lambda: self._as_member(found.value(), owner))

    def _as_member(self, value: Meaning, owner: Definition) -> Meaning:
        if not (isinstance(value, Definition) and isinstance(node := value.scope.node, FUNCTIONS)):
            return value
        if _is_decorated(node, "property"):
            return self._returned(value)
        is_bound = _is_decorated(node, "classmethod") or (
            owner.is_bound and not _is_decorated(node, "staticmethod")
        )
        return replace(value, is_bound=is_bound)

    def _set_by_a_method(self, owner: Definition, name: str) -> Found:
        (method, statement), *others = owner.scope.attributes[name]
        is_sure = isinstance(statement, ast.AnnAssign) or not others
        return Found(
            owner.path,
            owner.scope,
            lambda: self._assigned(owner.path, method, statement) if is_sure else None,
        )


def _is_decorated(node: ast.AST, ending: str) -> bool:
    return any(ast.unparse(each).endswith(ending) for each in getattr(node, "decorator_list", ()))


def _may_have(base: Meaning, name: str) -> bool:
    """An unknown base may well have a name of one word, such as `close`."""
    module, _, member = base.name.rpartition(".") if isinstance(base, Outside) else ("", "", "")
    if module in _KNOWN_BASES and (known := getattr(importlib.import_module(module), member, None)):
        return hasattr(known, name)
    return "_" not in name
