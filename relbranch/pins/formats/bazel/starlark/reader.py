"""Follows constants, loads and macros down to the calls that declare repositories.

Where a condition cannot be told, both ways are followed, and whatever depends on it is UNKNOWN.
"""

from __future__ import annotations

import ast
import functools
import posixpath
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from typing import Any

from relbranch.errors import Finding, Place
from relbranch.pins.files import ConsumerFiles
from relbranch.pins.formats.bazel.starlark import operations
from relbranch.pins.formats.bazel.starlark.source import Function, StarlarkFile, label_path
from relbranch.pins.formats.bazel.starlark.values import (
    UNKNOWN,
    Foreign,
    Rule,
    String,
    Struct,
    Value,
    plain,
    truth,
)

MAX_STEPS = 1_000_000
ROOT_FILES = ("WORKSPACE", "WORKSPACE.bazel", "WORKSPACE.bzlmod", "MODULE.bazel")

Keywords = dict[Any, Value]
"""Has the key UNKNOWN if there may be more of them."""


@dataclass(frozen=True)
class CallSite:
    name: str
    module: StarlarkFile
    node: ast.Call
    callee: Value


@dataclass(frozen=True)
class Call:
    """A call that names something, followed as far as the files go."""

    name: str
    callee: Foreign | Rule
    keywords: Keywords
    sites: tuple[CallSite, ...]
    """The calls that carry the name, from the outermost macro to the rule."""

    @property
    def module(self) -> StarlarkFile:
        return self.sites[0].module

    @property
    def line(self) -> int:
        return self.sites[0].node.lineno


@dataclass
class _Frame:
    module: StarlarkFile
    names: dict[str, Value]
    results: list[Value]


@dataclass(frozen=True)
class _Loaded:
    """A name from a `load`, whose file is read only if the name is used."""

    label: str
    name: str


class Reader:
    def __init__(self, files: ConsumerFiles) -> None:
        self.files = files
        self.calls: list[Call] = []
        self.unreadable: dict[str, SyntaxError] = {}
        self._modules: dict[str, StarlarkFile | None] = {}
        self._own_names: dict[str, set[str]] = {}
        self._entered: set[ast.FunctionDef] = set()
        self._stack: list[ast.FunctionDef] = []
        self._sites: list[CallSite] = []
        self._steps = 0
        self._doubts = 0
        """How many of the conditions around the current statement cannot be told."""

    def read(self, path: str) -> None:
        """Reads a file's top level, and whatever that calls."""
        with self._within_limits(path):
            self._module(path)

    def read_unused_macros(self, path: str) -> None:
        """Reads the functions that nothing has called so far. Another project may call them."""
        if not (module := self._modules.get(path)):
            return
        definitions = [node for node in module.body if isinstance(node, ast.FunctionDef)]
        used = {node.id for each in definitions for node in ast.walk(each) if isinstance(node, ast.Name)}
        with self._within_limits(path):
            for node in sorted(definitions, key=lambda node: node.name in used):
                if node not in self._entered:
                    self._enter(Function(module, node), [], {})

    def path_of(self, label: str, module: StarlarkFile, package: str) -> str | None:
        if module.root not in self._own_names:
            texts = (self.files.read(posixpath.join(module.root, name)) or b"" for name in ROOT_FILES)
            declared = rb"""^(?:workspace|module)\([^)]{0,1000}?\bname\s*=\s*["']([\w.-]+)"""
            names = re.findall(declared, b"\n".join(texts), re.MULTILINE)
            self._own_names[module.root] = {name.decode() for name in names}
        return label_path(label, module.root, package, self._own_names[module.root])

    def global_value(self, module: StarlarkFile, name: str) -> Value:
        value = module.names.get(name, Foreign(name))
        if isinstance(value, _Loaded):
            module.names[name] = Foreign(value.name, value.label)
            path = self.path_of(value.label, module, posixpath.dirname(module.path))
            if path and (loaded := self._module(path)) and value.name in loaded.names:
                module.names[name] = self.global_value(loaded, value.name)
            return module.names[name]
        return value

    @contextmanager
    def _within_limits(self, path: str) -> Iterator[None]:
        try:
            yield
        except RecursionError:
            raise Finding(
                "the Starlark is nested too deeply, or loops too long, to be read",
                "narrow the search with the consumer's `folder`",
                place=Place(self.files.shown(path)),
            ) from None

    def _module(self, path: str) -> StarlarkFile | None:
        if path not in self._modules:
            self._modules[path] = None
            if (data := self.files.read(path)) is not None:
                try:
                    module = self._modules[path] = StarlarkFile(path, self._root_of(path), data)
                except SyntaxError as error:
                    self.unreadable[path] = error
                else:
                    self._run(module.body, _Frame(module, module.names, []))
        return self._modules[path]

    def _root_of(self, path: str) -> str:
        while path := posixpath.dirname(path):
            if any(f"{path}/{name}" in self.files.paths for name in ROOT_FILES):
                break
        return path

    def _run(self, statements: list[ast.stmt], frame: _Frame) -> bool:
        """Tells whether the function certainly ends here."""
        return any(self._statement(statement, frame) for statement in statements)

    def _statement(self, node: ast.stmt, frame: _Frame) -> bool:
        self._spend(1)
        match node:
            case ast.Expr(ast.Call(ast.Name("load"), [ast.Constant(str(label)), *symbols])):
                for symbol in symbols:
                    alias, _, name = str(getattr(symbol, "value", "")).rpartition("=")
                    frame.names[alias or name] = _Loaded(label, name)
            case ast.Expr(value):
                self._value(value, frame)
            case ast.Assign([target], value):
                self._assign(target, self._value(value, frame), frame)
            case ast.AugAssign(target, operation, value):
                self._assign(target, self._value(ast.BinOp(target, operation, value), frame), frame)
            case ast.FunctionDef(name):
                frame.names[name] = Function(frame.module, node)
            case ast.Return(value):
                frame.results.append(self._value(value, frame) if value else None)
                return True
            case ast.If(test, body, otherwise):
                if (holds := truth(self._value(test, frame))) is not None:
                    return self._run(body if holds else otherwise, frame)
                return self._either(body, otherwise, frame)
            case ast.For():
                return self._loop(node, frame)
        return False

    def _loop(self, node: ast.For, frame: _Frame) -> bool:
        inside = list(ast.walk(node))
        self._spend(len(inside) // 4)
        leaves_early = any(isinstance(each, ast.Break | ast.Continue) for each in inside)
        for item in operations.items(self._value(node.iter, frame)):
            self._assign(node.target, item, frame)
            if item is UNKNOWN or leaves_early:
                self._either(node.body, [], frame)
            elif self._run(node.body, frame):
                return True
        return False

    def _either(self, one: list[ast.stmt], other: list[ast.stmt], frame: _Frame) -> bool:
        self._spend(len(frame.names) // 4)
        self._doubts += 1
        outcomes = []
        for statements in (one, other):
            branch = replace(frame, names=dict(frame.names))
            if not self._run(statements, branch):
                outcomes.append(branch.names)
        self._doubts -= 1
        for name in {name for names in outcomes for name in names}:
            first, last = outcomes[0].get(name, UNKNOWN), outcomes[-1].get(name, UNKNOWN)
            frame.names[name] = first if first is last else UNKNOWN
        return not outcomes

    def _assign(self, target: ast.expr, value: Value, frame: _Frame) -> None:
        match target:
            case ast.Name(name):
                frame.names[name] = value
            case ast.Tuple(targets) | ast.List(targets):
                fits = isinstance(value, list) and len(value) == len(targets)
                for position, each in enumerate(targets):
                    self._assign(each, value[position] if fits else UNKNOWN, frame)
            case ast.Subscript(owner, key):
                container, slot = self._value(owner, frame), self._value(key, frame)
                if isinstance(container, dict):
                    container[_key(slot)] = UNKNOWN if self._doubts else value
                elif isinstance(container, list):
                    container.append(UNKNOWN)

    def _spend(self, steps: int) -> None:
        self._steps += steps
        if self._steps > MAX_STEPS:
            raise RecursionError

    def _value(self, node: ast.expr, frame: _Frame) -> Value:
        try:
            value = self._expression(node, frame)
        except operations.CANNOT_TELL:
            value = UNKNOWN
        # Handling a long value takes long, so it counts towards the limit.
        size = len(value.pieces) + len(value.value) // 64 if isinstance(value, String) else 0
        self._spend(1 + (len(value) if isinstance(value, list | dict) else size) // 8)
        return value

    def _expression(self, node: ast.expr, frame: _Frame) -> Value:
        value = functools.partial(self._value, frame=frame)
        match node:
            case ast.Constant(constant):
                return frame.module.literal(node, constant) if isinstance(constant, str) else plain(constant)
            case ast.Name(name) if name in frame.names and not isinstance(frame.names[name], _Loaded):
                return frame.names[name]
            case ast.Name(name):
                return self.global_value(frame.module, name)
            case ast.List(elements) | ast.Tuple(elements):
                return [_listed(value(element), element, frame.module) for element in elements]
            case ast.Dict(keys, values):
                return {_key(key and value(key)): value(item) for key, item in zip(keys, values, strict=True)}
            case ast.ListComp(element, [loop]):
                return list(self._comprehension(element, loop, frame))
            case ast.Attribute(owner, name):
                return _member(value(owner), name)
            case ast.Call():
                return self._call_expression(node, frame)
        return operations.operate(node, value)

    def _comprehension(self, element: ast.expr, loop: ast.comprehension, outer: _Frame) -> Iterator[Value]:
        self._spend(len(outer.names) // 64)
        frame = replace(outer, names=dict(outer.names))
        for item in operations.items(self._value(loop.iter, frame)):
            self._assign(loop.target, item, frame)
            conditions = [truth(self._value(condition, frame)) for condition in loop.ifs]
            if False not in conditions:
                result = self._value(element, frame)
                yield UNKNOWN if item is UNKNOWN or None in conditions else result

    def _call_expression(self, node: ast.Call, frame: _Frame) -> Value:
        arguments: list[Value] = []
        for argument in node.args:
            is_spread = isinstance(argument, ast.Starred)
            given = self._value(argument.value if isinstance(argument, ast.Starred) else argument, frame)
            arguments += operations.items(given) if is_spread else [given]
        keywords: Keywords = {}
        for keyword in node.keywords:
            given = self._value(keyword.value, frame)
            keywords |= (
                {keyword.arg: given} if keyword.arg else given if type(given) is dict else {UNKNOWN: 0}
            )
        if not isinstance(node.func, ast.Attribute):
            return self._call(self._value(node.func, frame), arguments, keywords, frame.module, node)
        owner, method = self._value(node.func.value, frame), node.func.attr
        if isinstance(owner, String):
            return operations.call_text_method(owner, method, arguments, keywords)
        if isinstance(owner, list | dict):
            in_doubt = self._doubts > 0
            return operations.call_container_method(owner, method, arguments, keywords, in_doubt=in_doubt)
        return self._call(_member(owner, method), arguments, keywords, frame.module, node)

    def _call(
        self, callee: Value, arguments: list[Value], keywords: Keywords, module: StarlarkFile, node: ast.Call
    ) -> Value:
        match callee, arguments:
            case Foreign("repository_rule"), _:
                attributes = given if isinstance(given := keywords.get("attrs"), dict) else {}
                lists = (
                    key
                    for key, kind in attributes.items()
                    if isinstance(kind, Foreign) and kind.name.endswith("_list")
                )
                return Rule(keywords.get("implementation") or arguments[0], tuple(lists))
            case Foreign(_, "attr"), _:
                return callee
            case Foreign("use_repo_rule"), [String(label), String(name)]:
                module.names[f"<{node.lineno}>"] = _Loaded(label, name)
                return self.global_value(module, f"<{node.lineno}>")
            case Foreign("maybe"), [rule, *rest]:
                return self._call(rule, [], {"name": rest[0], **keywords} if rest else keywords, module, node)
            case Foreign("Label"), [String() as label] if label.value.startswith(":"):
                package = posixpath.dirname(module.path).removeprefix(module.root).lstrip("/")
                return String.joined([String.of(f"//{package}"), label])
            case Foreign("Label"), [label]:
                return label
            case Foreign(name), [String() as url] if name.endswith("mirror_urls"):
                # TensorFlow's helper, loaded from elsewhere. The mirror that it adds follows the URL.
                return [url]
            case Foreign(name, ""), _:
                with suppress(*operations.CANNOT_TELL):
                    return operations.call_builtin(name, arguments, keywords)
        return self._declare(callee, arguments, keywords, module, node)

    def _declare(
        self, callee: Value, arguments: list[Value], keywords: Keywords, module: StarlarkFile, node: ast.Call
    ) -> Value:
        """Follows a call, and notes it if it names something that no call inside it names."""
        named = keywords.get("module_name") or keywords.get("name")
        if not isinstance(named, String):
            return self._enter(callee, arguments, keywords) if isinstance(callee, Function) else UNKNOWN
        self._sites.append(CallSite(named.value, module, node, callee))
        try:
            before = len(self.calls)
            result = self._enter(callee, arguments, keywords) if isinstance(callee, Function) else UNKNOWN
            if not any(call.name == named.value for call in self.calls[before:]):
                sites = tuple(site for site in self._sites if site.name == named.value)
                if not isinstance(callee, Foreign | Rule):
                    callee = Foreign(callee.node.name if isinstance(callee, Function) else "a macro")
                self.calls.append(Call(named.value, callee, keywords, sites))
            return result
        finally:
            self._sites.pop()

    def _enter(self, function: Function, arguments: list[Value], keywords: Keywords) -> Value:
        node, rest = function.node, dict(keywords)
        if node in self._stack:
            return UNKNOWN
        self._entered.add(node)
        frame, signature = _Frame(function.module, {}, []), node.args
        padding: list[ast.expr | None] = [None] * (len(signature.args) - len(signature.defaults))
        defaults = [*padding, *signature.defaults, *signature.kw_defaults]
        given = dict(zip((parameter.arg for parameter in signature.args), arguments, strict=False))
        for parameter, default in zip([*signature.args, *signature.kwonlyargs], defaults, strict=True):
            if parameter.arg in rest:
                given[parameter.arg] = rest.pop(parameter.arg)
            elif parameter.arg not in given:
                given[parameter.arg] = (
                    self._value(default, frame) if default and UNKNOWN not in rest else UNKNOWN
                )
        if signature.vararg:
            given[signature.vararg.arg] = arguments[len(signature.args) :]
        if signature.kwarg:
            given[signature.kwarg.arg] = rest
        frame.names = given
        self._stack.append(node)
        try:
            ended = self._run(node.body, frame)
        finally:
            self._stack.pop()
        results = frame.results if ended else [*frame.results, None]
        return results[0] if len(results) == 1 else UNKNOWN


def _key(value: Value) -> Value:
    return value.value if isinstance(value, String) else value if isinstance(value, int) else UNKNOWN


def _member(owner: Value, name: str) -> Value:
    if isinstance(owner, Struct):
        return owner.fields[name]
    return Foreign(name, owner.label or owner.name) if isinstance(owner, Foreign) else UNKNOWN


def _listed(value: Value, node: ast.expr, module: StarlarkFile) -> Value:
    return replace(value, listed_at=module.span(node)) if isinstance(value, String) else value
