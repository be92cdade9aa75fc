"""For a stage that finds out only while it runs that it must take care."""

from wit_world.imports import care as host

from ._host import call
from .inventory import Node

__all__ = ["destroy", "disrupt"]


def destroy(what: str) -> None:
    """Asks the operator's consent to destroy data. Without it, raises `Waiting`."""
    call(host.destroy, what)


def disrupt(node: Node) -> None:
    """Waits until the environment's limits let this node be disrupted, and holds that place."""
    call(host.disrupt, node.name)
