"""Evaluates operators, methods and built-in functions on known values. Each raises where it cannot tell."""

from __future__ import annotations

import ast
import operator
import re
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from relbranch.pins.formats.bazel.starlark.values import (
    MAX_ITEMS,
    UNKNOWN,
    String,
    Struct,
    Value,
    plain,
    truth,
)

CANNOT_TELL = (ValueError, TypeError, LookupError, AttributeError)

_COMPARISONS: dict[type[ast.cmpop], Callable[[Any, Any], bool]] = {
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
    ast.In: lambda item, container: item in container,
    ast.NotIn: lambda item, container: item not in container,
}


def operate(node: ast.expr, value: Callable[[ast.expr], Value]) -> Value:
    """Gives the result of an operator. `value` evaluates an operand."""
    match node:
        case ast.Subscript(owner, ast.Slice(lower, upper, None)):
            start, stop = (plain(value(bound)) if bound else None for bound in (lower, upper))
            whole = value(owner)
            return (
                whole.sliced(start, stop) if isinstance(whole, String) else _index(whole, slice(start, stop))
            )
        case ast.Subscript(owner, key):
            return _index(value(owner), value(key))
        case ast.BinOp(left, operation, right):
            return _combine(operation, value(left), value(right))
        case ast.Compare(left, [comparison], [right]):
            return _compare(comparison, value(left), value(right))
        case ast.UnaryOp(ast.USub(), operand):
            return -value(operand)
        case ast.UnaryOp(ast.Not(), operand) if (holds := truth(value(operand))) is not None:
            return not holds
        case ast.IfExp(test, body, otherwise) if (holds := truth(value(test))) is not None:
            return value(body if holds else otherwise)
        case ast.BoolOp(operation, operands):
            for operand in operands[:-1]:
                if (holds := truth(result := value(operand))) is not isinstance(operation, ast.And):
                    return UNKNOWN if holds is None else result
            return value(operands[-1])
    return UNKNOWN


def _compare(comparison: ast.cmpop, left: Value, right: Value) -> bool:
    if isinstance(comparison, ast.Eq | ast.NotEq) and right is None and isinstance(left, list | dict):
        return isinstance(comparison, ast.NotEq)
    return _COMPARISONS[type(comparison)](plain(left), plain(items(right) if type(right) is dict else right))


def _combine(operation: ast.operator, left: Value, right: Value) -> Value:
    match operation, left, right:
        case ast.Add(), String(), String():
            return String.joined([left, right])
        case ast.Add(), list(), list() if len(left) + len(right) <= MAX_ITEMS:
            return left + right
        case ast.BitOr(), dict(), dict():
            return left | right
        case ast.Mod(), String(), _:
            arguments = list(right) if isinstance(right, list) else [right]
            return _fill(left, r"%.", lambda field: _percent_field(field, arguments))
    raise ValueError("the operation is not followed")


def items(value: Value) -> list[Value]:
    """Gives what a loop goes over. A dict that has the key UNKNOWN may have any others."""
    if isinstance(value, dict):
        return [String.of(key) if isinstance(key, str) else key for key in value]
    return list(value) if isinstance(value, list) else [UNKNOWN]


def _index(container: Value, key: Value) -> Value:
    if UNKNOWN in (container if isinstance(container, dict | list) else [UNKNOWN]):
        raise ValueError("the contents are not known")
    return container[key if isinstance(key, slice) else plain(key)]


def call_builtin(name: str, arguments: list[Value], keywords: dict[Any, Value]) -> Value:
    match name, arguments:
        case "str", [only]:
            return _as_text(only)
        case "list" | "tuple", [only]:
            return items(only)
        case "len", [list() as only] if UNKNOWN not in only:
            return len(only)
        case "len", [String(value)]:
            return len(value)
        case "len", [dict() as only] if UNKNOWN not in only:
            return len(only)
        case "dict", []:
            return keywords
        case "dict", [dict() as only]:
            return only | keywords
        case "struct", []:
            return Struct(keywords)
    raise ValueError("the function is not followed")


def call_text_method(text: String, name: str, arguments: list[Value], keywords: dict[Any, Value]) -> Value:
    match name, arguments:
        case "format", _:
            remaining = list(arguments)
            pattern = r"\{\{|\}\}|\{[^{}]*\}"
            return _fill(text, pattern, lambda field: _brace_field(field, arguments, remaining, keywords))
        case "join", [list() as parts]:
            return String.joined([piece for part in parts for piece in (text, part)][1:])
        case "replace", [String(old), String() as new] if old:
            return _fill(text, re.escape(old), lambda _: new)
        case "startswith" | "endswith", [String(affix)]:
            return getattr(text.value, name)(affix)
    raise ValueError("the method is not followed")


def call_container_method(
    container: Value, name: str, arguments: list[Value], keywords: dict[Any, Value], *, in_doubt: bool
) -> Value:
    """A change that may not happen, or that is not followed, leaves UNKNOWN among the contents."""
    match container, name, arguments:
        case dict(), "get", [key, *default] if UNKNOWN not in container:
            return container.get(plain(key), next(iter(default), None))
        case dict(), "keys", []:
            return items(container)
        case dict(), "values", []:
            return list(container.values())
        case dict(), "items", []:
            return [list(pair) for pair in zip(items(container), container.values(), strict=True)]
        case _, "get" | "index", _:
            return UNKNOWN
    if not in_doubt and len(container) <= MAX_ITEMS:
        with suppress(ValueError):
            return _change(container, name, arguments, keywords)
    if isinstance(container, list):
        container.append(UNKNOWN)
    else:
        container[UNKNOWN] = UNKNOWN
    return UNKNOWN


def _change(container: Value, name: str, arguments: list[Value], keywords: dict[Any, Value]) -> Value:
    match container, name, arguments:
        case list(), "append", [item]:
            return container.append(item)
        case list(), "extend", [more]:
            return container.extend(items(more))
        case dict(), "pop", [String(key), *default] if UNKNOWN not in container:
            return container.pop(key, next(iter(default), None))
        case dict(), "setdefault", [String(key), default] if UNKNOWN not in container:
            return container.setdefault(key, default)
        case dict(), "update", [] | [dict()]:
            return container.update(next(iter(arguments), {}) | keywords)
    raise ValueError("the method is not followed")


def _as_text(value: Value) -> String:
    if isinstance(value, String):
        return value
    if type(value) is int:
        return String.of(str(value))
    raise ValueError("the value is not known")


def _fill(template: String, pattern: str, value_of: Callable[[str], Value]) -> String:
    if len(template.value) > MAX_ITEMS:
        raise ValueError("the string is too long")
    parts, position = [], 0
    for field in re.finditer(pattern, template.value):
        parts += [template.sliced(position, field.start()), _as_text(value_of(field[0]))]
        position = field.end()
    return String.joined([*parts, template.sliced(position)])


def _percent_field(field: str, remaining: list[Value]) -> Value:
    if field == "%%":
        return String.of("%")
    return remaining.pop(0) if field in ("%s", "%d") else UNKNOWN


def _brace_field(
    field: str, arguments: list[Value], remaining: list[Value], named: dict[Any, Value]
) -> Value:
    if field in ("{{", "}}"):
        return String.of(field[0])
    name = field[1:-1]
    return remaining.pop(0) if not name else arguments[int(name)] if name.isdecimal() else named[name]
