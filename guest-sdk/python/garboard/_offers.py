"""An operation that this module offers, and the answer to the host's request for it."""

import inspect
from collections.abc import Callable
from dataclasses import is_dataclass
from typing import Any, get_type_hints

from ._errors import Invalid, NotFound
from ._host import call
from ._settings import shape_of
from .inventory import Node, nodes
from .operations import Call, _interface
from .secrets import _dumps


class Offer:
    def __init__(
        self, name: str, function: Callable[[Call, Any], Any], summary: str, needs_node: bool
    ) -> None:
        if inspect.iscoroutinefunction(function) or inspect.isgeneratorfunction(function):
            raise TypeError(f"the operation `{name}` is async or a generator, so calling it would do nothing")
        hints, parameters = get_type_hints(function), list(inspect.signature(function).parameters)
        kinds = [hints.get(parameters[1]) if len(parameters) == 2 else None, hints.get("return")]
        if not all(map(is_dataclass, kinds)):
            raise TypeError(
                f"`{name}` must be (call: Call, arguments: A) -> R, where A and R are dataclasses"
            )
        self._name, self._function, self._needs_node = name, function, needs_node
        self._arguments, self._result = map(shape_of, kinds)
        self.description = {
            "name": name,
            "summary": summary or (function.__doc__ or "").strip().partition("\n")[0],
            "needs_node": needs_node,
            "arguments": self._arguments.schema,
            "result": self._result.schema,
        }

    def answer(self, written: dict[str, Any], only_checks: bool) -> None:
        node = _named(written["node"]) if written.get("node") else None
        notify, handles = written.get("notify") or [], written.get("handles")
        if self._needs_node and node is None:
            raise Invalid(f"`{self._name}` needs a node")
        if not self._needs_node and (notify or (handles and node is None)):
            raise Invalid(f"`{self._name}` changes no node, and follow-ups are kept on nodes")
        arguments = self._arguments.load(written.get("with") or {}, "", "arguments")
        if only_checks:
            return
        # Without `handles`, or else the first operation that the function calls would clear the follow-up.
        given = Call(node, sudo=bool(written.get("sudo")), notify=notify, vars=written.get("vars") or {})

        def perform() -> None:
            call(_interface().answer, _dumps(self._result.write(self._function(given, arguments))))

        if not handles:
            perform()
        elif not given.node.if_owed(handles, perform):
            call(_interface().answer, _dumps({"changed": False}))


def _named(name: str) -> Node:
    for node in nodes(name):
        if node.name == name:
            return node
    raise NotFound(f"`{name}` is none of this workflow's nodes")
