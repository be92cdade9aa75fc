"""Work on secrets without reading them."""

import json
from contextlib import suppress
from typing import Any, Literal, NoReturn, overload

from wit_world.imports import secrets as host
from wit_world.imports import types

from ._errors import Invalid
from ._host import call

# build.sh leaves it out of a module whose source doesn't name it.
with suppress(ImportError):
    from wit_world.imports import reveal

__all__ = ["Transform", "fill_json", "generate", "join", "merge", "pick", "transform"]


class Secret:
    """Stands for text that a workflow can use but not read. It is valid for one run.

    In settings, the operator writes `{ secret: NAME }`. In a Kubernetes object it may stand wherever a
    string does. `"Bearer " + token` is a secret too.
    """

    __slots__ = ("_handle",)

    def __init__(self, handle: str) -> None:
        self._handle = handle

    def __repr__(self) -> str:
        return "<a secret>"

    def __str__(self) -> NoReturn:
        raise TypeError("a secret can't be made text; join it with +, or pass it by env, stdin or a file")

    def __eq__(self, other: object) -> bool:
        if isinstance(other, (str, bytes, Secret)):
            raise TypeError("a secret can only be compared with another, by `equals`")
        return NotImplemented

    def __hash__(self) -> int:
        return id(self)

    def __add__(self, other: "Value") -> "Secret":
        return _secret(join(self, other))

    def __radd__(self, other: "Value") -> "Secret":
        return _secret(join(other, self))

    def check(self) -> None:
        """Has the host read its source now, so that a preflight finds one that is missing or empty."""
        call(host.check, types.Secret(self._handle))

    def equals(self, other: "Secret") -> bool:
        """Whether both have the same text. Refused for a secret that holds text of the workflow's own."""
        return call(host.equal, types.Secret(self._handle), types.Secret(_secret(other)._handle))

    def reveal(self) -> bytes:
        """The text itself. It needs the permission `reveal`, and shows in the module's imports."""
        if "reveal" not in globals():
            raise RuntimeError(
                "no .py file of the module has the word `reveal`, so it was built without that"
            )
        return call(reveal.text, types.Secret(self._handle))


Value = str | bytes | Secret
"""Text or bytes that the workflow knows, or a secret that the host fills in."""

Transform = Literal["trim", "last-line", "base64", "from-base64", "hex", "url", "json", "shell", "documents"]


def generate(size: int, encoding: Literal["hex", "base64", "raw"] = "hex") -> Secret:
    """This many random bytes."""
    return Secret(call(host.generate, size, encoding).handle)


def join(*parts: Value) -> bytes | Secret:
    """The parts end to end; a secret if any of them is."""
    return _from_host(call(host.join, [_to_host(part) for part in parts]))


@overload
def transform(value: Secret, how: Transform) -> Secret: ...
@overload
def transform(value: str | bytes, how: Transform) -> bytes: ...
def transform(value: Value, how: Transform) -> bytes | Secret:
    """`url` percent-encodes; `json` and `shell` quote; `documents` makes a JSON list of a YAML stream."""
    return _transform(value, how)


@overload
def pick(document: Secret, pointer: str) -> Secret: ...
@overload
def pick(document: str | bytes, pointer: str) -> bytes: ...
def pick(document: Value, pointer: str) -> bytes | Secret:
    """That part of a JSON or YAML document, such as `/users/0/name`."""
    return _transform(document, f"pointer:{pointer}")


def merge(document: Value, patch: Any) -> bytes | Secret:
    """A JSON or YAML map with `patch` merged into it, as YAML; as it was, if nothing differs.

    None removes a key, and a list's items merge by their `name`. Secrets may stand in the patch.
    """
    return _from_host(call(host.merge, _to_host(document), _dumps(patch)))


def fill_json(document: Any) -> bytes | Secret:
    """As JSON text, which YAML reads too, with each secret filled in. It is a secret if it holds any."""
    return _from_host(call(host.fill, _dumps(document)))


def _transform(value: Value, how: str) -> bytes | Secret:
    return _from_host(call(host.transform, _to_host(value), how))


def _to_host(value: Value) -> types.Value:
    if isinstance(value, Secret):
        return types.Value_Secret(types.Secret(value._handle))
    if isinstance(value, (str, bytes, bytearray)):
        return types.Value_Plain(value.encode() if isinstance(value, str) else bytes(value))
    raise TypeError(f"expected text, bytes or a secret, not {type(value).__name__}")


def _from_host(value: types.Value) -> bytes | Secret:
    return value.value if isinstance(value, types.Value_Plain) else Secret(value.value.handle)


def _plain(value: bytes | Secret, what: str = "the value") -> bytes:
    if isinstance(value, Secret):
        raise Invalid(f"{what} is a secret, which a workflow can't read")
    return value


def _secret(value: bytes | Secret, what: str = "the value") -> Secret:
    if not isinstance(value, Secret):
        raise Invalid(f"{what} is not a secret")
    return value


def _encode(value: object) -> dict[str, str]:
    if not isinstance(value, Secret):
        raise TypeError(f"JSON has no {type(value).__name__}")
    return {"$secret": value._handle}


def _decode(members: dict[str, Any]) -> Any:
    return Secret(members["$secret"]) if len(members) == 1 and "$secret" in members else members


_dumps = json.JSONEncoder(default=_encode, allow_nan=False).encode
_loads = json.JSONDecoder(object_hook=_decode).decode
