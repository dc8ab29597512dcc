"""Refuses arguments that no program can be given."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable, Iterable, Mapping
from pathlib import PurePath
from typing import ParamSpec, TypeVar

from relbranch.errors import UsageError

_Parameters = ParamSpec("_Parameters")
_Result = TypeVar("_Result")


def refuse_nul(values: Iterable[object]) -> None:
    for value in values:
        if isinstance(value, str | PurePath) and "\0" in str(value):
            raise UsageError(f"the argument {str(value)[:200]!r} holds a NUL", "leave that character out")
        if isinstance(value, Mapping | list | tuple):
            refuse_nul(value.items() if isinstance(value, Mapping) else value)


def checked(function: Callable[_Parameters, _Result]) -> Callable[_Parameters, _Result]:
    @functools.wraps(function)
    def call(*arguments: _Parameters.args, **options: _Parameters.kwargs) -> _Result:
        refuse_nul((arguments, options))
        return function(*arguments, **options)

    return call


def with_checked_methods(kind: type[_Result]) -> type[_Result]:
    for name, method in list(vars(kind).items()):
        if inspect.isfunction(method) and not name.startswith("_"):
            setattr(kind, name, checked(method))
    return kind
