"""Settings as dataclasses: their schema, and the way from JSON to them. Both are worked out in the build."""

import ast
import inspect
import re
import textwrap
from collections.abc import Callable, Mapping, Sequence
from dataclasses import MISSING, dataclass, fields, is_dataclass
from datetime import timedelta
from enum import Enum
from itertools import pairwise
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, NewType, Union, get_args, get_origin, get_type_hints

from ._errors import Invalid
from ._host import milliseconds
from .secrets import Secret

Mode = NewType("Mode", int)
"""Permission bits, written as quoted octal digits: `"0644"`."""


@dataclass(frozen=True)
class NoSettings:
    pass


@dataclass(frozen=True)
class Shape:
    schema: dict[str, Any]
    fits: Callable[[Any], bool]
    """Tells a union's members apart. The host has checked the rest against the schema."""
    convert: Callable[[Any, str], Any] = lambda written, pointer: written
    write: Callable[[Any], Any] = lambda value: value
    """A default or a result, as the operator would write it."""

    def load(self, written: Any, pointer: str, what: str = "settings") -> Any:
        if not self.fits(written):
            required = self.schema.get("required", []) if isinstance(written, dict) else []
            missing = [f"`{key}` is missing" for key in required if key not in written]
            why = ", ".join(missing) or "they are not of the declared type"
            raise Invalid.in_settings(pointer, f"bad {what}: {why}")
        return self.convert(written, pointer)


_SECONDS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600, "d": 86400}
_SPAN = re.compile(r"([0-9]+(?:\.[0-9]+)?) ?(ms|[smhd])")
_SPANS = r"^([0-9]+(\.[0-9]+)? ?(ms|s|secs?|seconds?|m|mins?|minutes?|h|hours?|d|days?) ?)+$"


def _read_span(written: str, pointer: str) -> timedelta:
    try:
        return timedelta(seconds=sum(float(count) * _SECONDS[unit] for count, unit in _SPAN.findall(written)))
    except OverflowError:
        raise Invalid.in_settings(pointer, f"`{written}` is too long a time") from None


def _write_span(span: timedelta) -> str:
    total = milliseconds(span)
    sizes = ((unit, int(seconds * 1000)) for unit, seconds in reversed(_SECONDS.items()))
    return next(f"{total // size}{unit}" for unit, size in sizes if total % size == 0)


def _text(pattern: str, example: str, read: Callable[[str, str], Any], write: Callable[[Any], str]) -> Shape:
    schema, whole = {"type": "string", "pattern": pattern, "examples": [example]}, re.compile(pattern)
    return Shape(schema, lambda it: isinstance(it, str) and bool(whole.match(it)), read, write)


_SIMPLE: dict[Any, Shape] = {
    Any: Shape({}, lambda it: True),
    NoneType: Shape({"type": "null"}, lambda it: it is None),
    str: Shape({"type": "string"}, lambda it: type(it) is str),
    bool: Shape({"type": "boolean"}, lambda it: type(it) is bool),
    int: Shape(
        {"type": "integer"},
        lambda it: type(it) is int or (type(it) is float and it.is_integer()),
        lambda it, _: int(it),
    ),
    float: Shape({"type": "number"}, lambda it: type(it) in (int, float), lambda it, _: float(it)),
    Secret: Shape(
        {"type": "object", "properties": {"secret": {"type": "string"}}, "required": ["secret"]}
        | {"additionalProperties": False},
        lambda it: isinstance(it, Secret),
    ),
    timedelta: _text(_SPANS, "5m", _read_span, _write_span),
    Mode: _text("^0?[0-7]{3,4}$", "0644", lambda it, _: int(it, 8), "{:04o}".format),
}


def shape_of(kind: Any, within: tuple[type, ...] = ()) -> Shape:
    """`within` is the dataclasses that hold this type."""
    origin, arguments = get_origin(kind) or kind, get_args(kind)
    if origin is Annotated:
        inner = shape_of(arguments[0], within)
        extra = {key: it for note in arguments[1:] if isinstance(note, dict) for key, it in note.items()}
        return Shape(inner.schema | extra, inner.fits, inner.convert, inner.write)
    if origin in _SIMPLE:
        return _SIMPLE[origin]
    if origin in (Union, UnionType):
        return _union([shape_of(member, within) for member in arguments if member is not bytes])
    if origin is Literal:
        return Shape({"enum": list(arguments)}, lambda it: not isinstance(it, Secret) and it in arguments)
    if origin in (list, Sequence) or (origin is tuple and arguments[1:] == (...,)):
        return _list(shape_of(arguments[0] if arguments else Any, within), tuple if origin is tuple else list)
    if origin in (dict, Mapping) and arguments[:1] in ((), (str,)):
        return _map(shape_of(arguments[1] if arguments else Any, within))
    if isinstance(kind, type) and issubclass(kind, Enum):
        values = shape_of(Literal[tuple(it.value for it in kind)])
        return Shape(values.schema, values.fits, lambda it, _: kind(it), lambda it: it.value)
    if isinstance(kind, type) and is_dataclass(kind):
        return _record(kind, within)
    if wrapped := getattr(kind, "__supertype__", None) or getattr(kind, "__value__", None):
        return shape_of(wrapped, within)
    raise TypeError(f"a setting can't be a {kind}")


def _below(pointer: str, key: str) -> str:
    return f"{pointer}/{key.replace('~', '~0').replace('/', '~1')}"


def _list(item: Shape, make: Callable[[Any], Any]) -> Shape:
    return Shape(
        {"type": "array", "items": item.schema},
        lambda it: isinstance(it, list) and all(map(item.fits, it)),
        lambda it, pointer: make(item.convert(each, f"{pointer}/{at}") for at, each in enumerate(it)),
        lambda it: [item.write(each) for each in it],
    )


def _map(item: Shape) -> Shape:
    return Shape(
        {"type": "object", "additionalProperties": item.schema},
        lambda it: isinstance(it, dict) and all(map(item.fits, it.values())),
        lambda it, pointer: {key: item.convert(each, _below(pointer, key)) for key, each in it.items()},
        lambda it: {key: item.write(each) for key, each in it.items()},
    )


def _union(members: list[Shape]) -> Shape:
    schemas = [member.schema for member in members]
    schema: dict[str, Any] = {"anyOf": schemas}
    # The host explains a mistake better in one schema than among alternatives.
    if len(schemas) == 2 and schemas[1] == {"type": "null"} and isinstance(schemas[0].get("type"), str):
        schema = schemas[0] | {"type": [schemas[0]["type"], "null"]}

    def write(value: Any) -> Any:
        for member in members:
            try:
                # A secret can't be compared, but a list compares its items by identity first.
                if member.fits(written := member.write(value)) and [member.convert(written, "")] == [value]:
                    return written
            except (AttributeError, TypeError, ValueError):
                continue
        raise TypeError(f"{value!r} is not of the declared type")

    return Shape(
        schema,
        lambda it: any(member.fits(it) for member in members),
        lambda it, pointer: next(member for member in members if member.fits(it)).convert(it, pointer),
        write,
    )


def _record(kind: Any, within: tuple[type, ...]) -> Shape:
    if kind in within:
        raise TypeError(f"{kind.__name__} holds itself, which settings can't")
    hints, descriptions = get_type_hints(kind, include_extras=True), _descriptions(kind)
    names: dict[str, str] = {}
    shapes: dict[str, Shape] = {}
    properties: dict[str, Any] = {}
    required = []
    for field in (it for it in fields(kind) if it.init):
        key = field.name.removesuffix("_")
        default = field.default if field.default_factory is MISSING else field.default_factory()
        try:
            names[key], shapes[key] = field.name, shape_of(hints[field.name], (*within, kind))
            properties[key] = dict(shapes[key].schema)
            if default is MISSING:
                required.append(key)
            elif default is not None:
                properties[key]["default"] = shapes[key].write(default)
        except TypeError as cause:
            raise TypeError(f"{kind.__name__}.{field.name}: {cause}") from None
        if field.name in descriptions:
            properties[key]["description"] = descriptions[field.name]

    def fits(written: Any) -> bool:
        return (
            isinstance(written, dict)
            and all(key in written for key in required)
            and all(key in shapes and shapes[key].fits(it) for key, it in written.items())
        )

    def convert(written: dict[str, Any], pointer: str) -> Any:
        values = {names[key]: shapes[key].convert(it, _below(pointer, key)) for key, it in written.items()}
        try:
            return kind(**values)
        except ValueError as cause:
            raise Invalid.in_settings(pointer, str(cause)) from None

    schema = {"type": "object", "properties": properties, "required": required, "additionalProperties": False}
    if "" in descriptions:
        schema["description"] = descriptions[""]
    return Shape(schema, fits, convert, lambda it: {k: shapes[k].write(getattr(it, names[k])) for k in names})


def _descriptions(kind: type) -> dict[str, str]:
    """The string below each field, which Python itself doesn't keep; and under "", the class's own."""
    found = {}
    for base in reversed(kind.__mro__[:-1]):
        try:
            definition = ast.parse(textwrap.dedent(inspect.getsource(base))).body[0]
        except (OSError, TypeError, SyntaxError):
            continue
        if not isinstance(definition, ast.ClassDef):
            continue
        if own := ast.get_docstring(definition):
            found[""] = own
        for pair in pairwise(definition.body):
            match pair:
                case ast.AnnAssign(target=ast.Name(id=name)), ast.Expr(value=ast.Constant(value=str(text))):
                    found[name] = inspect.cleandoc(text)
    return found
