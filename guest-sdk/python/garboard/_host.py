"""Calls to the host, with its errors as exceptions."""

import json
import math
from collections.abc import Callable, Iterable, Mapping
from datetime import timedelta
from typing import Any, ParamSpec, TypeVar, get_args, get_origin

from componentize_py_types import Err, Ok
from wit_world.imports import types

from ._errors import BY_CODE, Error

P = ParamSpec("P")
T = TypeVar("T")

Duration = float | timedelta
"""A number is seconds."""

is_present = False
"""False while the module is being built."""


def call(function: Callable[P, T], *arguments: P.args, **keywords: P.kwargs) -> T:
    if not is_present:
        raise RuntimeError("top-level code runs during the build, with no host; move this call into a stage")
    # The bindings abort on an argument of the wrong type, with no word of where it came from.
    declared: Any = function
    declared = declared.__init__ if isinstance(function, type) else declared
    for (name, kind), argument in zip(declared.__annotations__.items(), arguments, strict=False):
        _check(name, kind, argument)
    try:
        return function(*arguments, **keywords)
    except Err as failure:
        raise _error_from_host(failure.value) from None


def _check(name: str, kind: Any, argument: object) -> None:
    if get_origin(kind) is list and isinstance(argument, list):
        for item in argument:
            _check(name, get_args(kind)[0], item)
    elif kind is str or (argument is not None and get_args(kind) == (str, type(None))):
        if not isinstance(argument, str):
            raise TypeError(f"`{name}` takes text, not {argument!r}")
    elif kind is int and not (isinstance(argument, int) and argument >= 0):
        raise TypeError(f"`{name}` takes a whole number from 0 up, not {argument!r}")


def results(answers: Iterable[Ok[T] | Err[types.Error]]) -> list[T]:
    """Raises the first error among them."""
    values = []
    for answer in answers:
        if isinstance(answer, Err):
            raise _error_from_host(answer.value)
        values.append(answer.value)
    return values


def _error_from_host(error: types.Error) -> Error:
    details = None if error.details is None else json.loads(error.details)
    return BY_CODE.get(error.code, Error)(error.message, details=details)


def error_to_host(error: Error) -> types.Error:
    details = None if error.details is None else json.dumps(error.details, default=repr)
    message = "\n".join([str(error), *getattr(error, "__notes__", [])])
    return types.Error(error.code, message.encode(errors="replace").decode(), details)


def intent(changes: bool) -> types.Intent:
    return types.Intent.CHANGE if changes else types.Intent.OBSERVE


def milliseconds(duration: Duration) -> int:
    """Rounded up, so that a short time isn't none."""
    span = duration if isinstance(duration, timedelta) else timedelta(seconds=duration)
    return math.ceil(span / timedelta(milliseconds=1))


def names(given: str | Iterable[str]) -> list[str]:
    return [given] if isinstance(given, str) else list(given)


def refuse_unknown(options: Mapping[str, object], known: frozenset[str]) -> None:
    """`**options` takes any name, and a misspelt one could be a safeguard."""
    for name in options.keys() - known:
        raise TypeError(f"there is no option `{name}`; there are {', '.join(sorted(known))}")
