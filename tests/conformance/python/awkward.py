"""The operations of conformance. Made by `garboard inspect --wrappers`: do not edit. Call these by their names:
untyped.
"""

# fmt: off
from collections.abc import Mapping, Sequence
from typing import Any, Literal, NotRequired, TypedDict, Unpack

from garboard.inventory import Node
from garboard.operations import Call, CallOptions, Field, Result
from garboard.secrets import Secret

__all__ = [
    "ImportParts", "ImportResult10", "ImportResultResult", "ImportSelf", "MarkResult", "import_",
    "import_result", "mark",
]


class MarkResult(Result):
    changed = Field[bool]("changed")
    said = Field[str]("said")
    token = Field[Secret]("token")


def mark(
    _on: Node | Call,
    /,
    *,
    path: str,
    token: Secret,
    from_: str | None = None,
    notify_: str | None = None,
    **_options: Unpack[CallOptions],
) -> MarkResult:
    """Leaves a mark.

    from_: The default is 'absent.j2'.
    """
    return MarkResult(Call(_on, **_options).run("conformance/mark", {
        "path": path,
        "token": token,
        "from": from_,
        "notify": notify_,
    }))


ImportSelf = TypedDict("ImportSelf", {  # noqa: UP013, RUF100
    # - type: broken
    "class": str,
    "inner": NotRequired[Any],
})


ImportParts = TypedDict("ImportParts", {  # noqa: UP013, RUF100
    "int": NotRequired[int],
})


class ImportResult10(Result):
    parts = Field[Sequence[ImportParts] | None]("parts")
    str_ = Field[str | None]("str")


def import_(
    _on: Node | Call | None = None,
    /,
    *,
    type: Literal["self", "a-b", "a_b", "2x"],
    self: Sequence[ImportSelf],
    x2fa: Mapping[str, Sequence[str]] | None = None,
    a_b: float | None = None,
    a_b4: bool | None = None,
    as_: int | None = None,
    run: Any | None = None,
    stdin: Mapping[str, Any] | None = None,
    **_options: Unpack[CallOptions],
) -> ImportResult10:
    """''' * / broken(); '' ?/ ` broken ` broken() \\.

    type: - ** / broken \\.
    self: '''broken'
    """
    return ImportResult10(Call(_on, **_options).run("conformance/import", {
        "type": type,
        "self": self,
        "2fa": x2fa,
        "a-b": a_b,
        "a_b": a_b4,
        "as": as_,
        "run": run,
        "stdin": stdin,
    }))


class ImportResultResult(Result):
    pass


def import_result(
    _on: Node | Call | None = None,
    /,
    **_options: Unpack[CallOptions],
) -> ImportResultResult:
    return ImportResultResult(Call(_on, **_options).run("conformance/import-result", {
    }))
