"""Calling an operation by its name. `ops` has the bundled ones, typed; `Workflow.operation` offers your own."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Generic, TypedDict, TypeVar, Unpack, cast

from ._commands import CommandOptions, Output
from ._errors import Invalid, Withheld
from ._files import File, FileOptions, Path
from ._host import call, names, refuse_unknown
from .inventory import Node
from .secrets import _dumps, _loads

# build.sh leaves it out of a module whose source names no operation.
with suppress(ImportError):
    from wit_world.imports import operations as host

__all__ = ["Call", "CallOptions", "Changed", "Field", "Result"]

T = TypeVar("T")


class CallOptions(TypedDict, total=False):
    sudo: bool
    notify: str | Sequence[str]
    """Follow-ups to note on the node before each change."""
    handles: str | None
    """Makes it a handler: it runs only if this follow-up is owed, and then clears it."""
    vars: Mapping[str, Any]
    """For templates. Secrets may stand in them."""


class Call:
    """Where and how operations run. One that is made from another adds to its `notify` and `vars`."""

    def __init__(self, on: "Node | Call | None" = None, /, **options: Unpack[CallOptions]) -> None:
        refuse_unknown(options, CallOptions.__optional_keys__)
        if not (on is None or isinstance(on, (Node, Call))):
            raise TypeError(f"an operation runs on a Node or a Call, not on {on!r}")
        base = on if isinstance(on, Call) else None
        self._node: Node | None = on._node if isinstance(on, Call) else on
        self.sudo: bool = options.get("sudo", base.sudo if base else False)
        self.notify: list[str] = [*(base.notify if base else ()), *names(options.get("notify", ()))]
        self.handles: str | None = options.get("handles", base.handles if base else None)
        self.vars: dict[str, Any] = {**(base.vars if base else {}), **options.get("vars", {})}

    def run(self, operation: str, arguments: Mapping[str, Any] | None = None) -> Any:
        """Runs `builtin:MODULE/OPERATION` or `ID/OPERATION`, and gives its JSON. None leaves an argument out."""
        document = {
            "node": self._node.name if self._node else None,
            "sudo": self.sudo,
            "notify": self.notify,
            "handles": self.handles,
            "vars": self.vars,
            "with": {key: it for key, it in (arguments or {}).items() if it is not None},
        }
        return _loads(call(_interface().call, operation, _dumps(document)))

    @property
    def node(self) -> Node:
        if self._node is None:
            raise Invalid("this operation needs a node")
        return self._node

    def file(self, path: Path, **options: Unpack[FileOptions]) -> File:
        """A path on the node, with this call's `sudo` and `notify`."""
        own: FileOptions = {"sudo": self.sudo, "owes": self.notify}
        return self.node.file(path, **own | options)

    def observe(self, argv: Sequence[str], **options: Unpack[CommandOptions]) -> Output:
        """Runs a command that only looks, with this call's `sudo`."""
        own: CommandOptions = {"sudo": self.sudo}
        return self.node.observe(argv, **own | options)

    def change(self, argv: Sequence[str], **options: Unpack[CommandOptions]) -> Output:
        """Runs a command that changes something, with this call's `sudo` and `notify`."""
        own: CommandOptions = {"sudo": self.sudo, "owes": self.notify}
        return self.node.change(argv, **own | options)


@dataclass(frozen=True)
class Changed:
    changed: bool
    """Whether anything differed."""


class Result:
    """What a typed wrapper gives. Its fields are attributes."""

    def __init__(self, document: Any) -> None:
        self._document: dict[str, Any] = document if isinstance(document, dict) else {}

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self._document})"


class Field(Generic[T]):
    """A field of a result. One that is missing is None, and one that a plan can't know raises `Withheld`."""

    def __init__(self, key: str) -> None:
        self._key = key

    def __get__(self, result: Result, owner: object = None) -> T:
        value = result._document.get(self._key)
        if isinstance(value, dict) and "$withheld" in value:
            raise Withheld(f"an operation's `{self._key}` is known after apply")
        return cast(T, value)


def _interface() -> Any:
    if "host" not in globals():
        raise RuntimeError(
            "no .py file of the module has the word `ops` or `operations`, so it can't use them"
        )
    return host
