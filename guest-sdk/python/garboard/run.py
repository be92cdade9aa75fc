"""The run that this call belongs to."""

from typing import Any

__all__ = ["action", "attempt", "chosen", "environment", "is_plan", "nodes_are_pending", "stage"]

_request: dict[str, Any] = {}


def environment() -> str:
    return str(_request.get("environment", ""))


def action() -> str:
    return str(_request.get("action", ""))


def stage() -> str:
    """The stage's own name. It is empty while stages are listed."""
    return str(_request.get("stage", ""))


def is_plan() -> bool:
    """The host withholds changes itself, so few stages need to ask."""
    return bool(_request.get("plan"))


def nodes_are_pending() -> bool:
    """Whether stages are being listed before the inventory is whole, so that a missing node is no mistake."""
    return bool(_request.get("nodes_pending"))


def attempt() -> int:
    """Which try of the stage this is, from 1."""
    return int(_request.get("attempt", 1))


def chosen() -> list[str] | None:
    """The nodes that `--nodes` chose, if it was given."""
    return _request.get("chosen")
