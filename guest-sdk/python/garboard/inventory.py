"""The nodes that this workflow is for, and the way to their commands, files and follow-ups."""

from collections.abc import Callable
from dataclasses import dataclass, field, fields
from typing import Any, Unpack

from wit_world.imports import exec as commands
from wit_world.imports import inventory as host
from wit_world.imports import types

from ._commands import Place
from ._errors import NotFound
from ._files import File, FileOptions, Path
from ._host import call
from .secrets import _loads

__all__ = ["first", "nodes"]


@dataclass(frozen=True, kw_only=True)
class Node(Place):
    """A machine of the inventory."""

    name: str
    address: str = ""
    """What the host calls it."""
    cluster_address: str = ""
    """What the other nodes call it."""
    groups: list[str] = field(default_factory=list, hash=False)
    labels: dict[str, str] = field(default_factory=dict, hash=False)
    taints: list[str] = field(default_factory=list, hash=False)
    vars: dict[str, Any] = field(default_factory=dict, hash=False)
    reach: str = "ssh"
    """`ssh`, `local` or `none`."""

    def matches(self, selector: str) -> bool:
        """A selector is a node's name, a group's, or `all`."""
        return selector in ("all", self.name, *self.groups)

    @property
    def is_control_plane(self) -> bool:
        """By its group. A node in neither `control-plane` nor `worker` is one if it is `cp-*` or `*-cp-*`."""
        by_name = "worker" not in self.groups and "-cp-" in f"-{self.name.lower()}"
        return "control-plane" in self.groups or by_name

    def file(self, path: Path, **options: Unpack[FileOptions]) -> File:
        """A relative path starts in the login user's home."""
        return File(self.name, path, options)

    def is_owed(self, follow_up: str) -> bool:
        """Whether a change of this workflow, in any run, left this follow-up owed."""
        return call(commands.is_owed, self.name, follow_up)

    def owe(self, follow_up: str) -> None:
        """Notes a follow-up, before a change that has no `owes`: a program's, a request's or the cluster's."""
        call(commands.owe, self.name, follow_up)

    def settle(self, follow_up: str) -> None:
        """Clears a follow-up, once it has succeeded."""
        call(commands.settle, self.name, follow_up)

    def if_owed(self, follow_up: str, work: Callable[[], object]) -> bool:
        """Does a follow-up if it is owed, clears it, and returns whether it was.

        A run that is cut off before the clearing does the work again. For exactly once, give the last
        command `settles`.
        """
        owed = self.is_owed(follow_up)
        if owed:
            work()
            self.settle(follow_up)
        return owed

    def _open(self, argv: list[str], intent: types.Intent) -> commands.Command:
        return call(commands.Command, self.name, argv, intent)


_FIELDS = [it.name for it in fields(Node)]


def _node(document: dict[str, Any]) -> Node:
    return Node(**{name: document[name] for name in _FIELDS if name in document})


def nodes(selector: str = "all") -> list[Node]:
    """Those with this name or in this group, in natural order."""
    return [_node(_loads(text)) for text in call(host.nodes, selector)]


def first(selector: str) -> Node:
    """The node with this name, or the first in this group."""
    for node in nodes(selector):
        return node
    raise NotFound(f"no node is named `{selector}` or is in such a group")
