"""Telling the operator what is going on. The host redacts all text and makes it safe to show."""

from collections.abc import Iterable

from wit_world.imports import report as host

from ._host import call

__all__ = ["note", "progress", "step", "table", "warn"]


def step(text: str) -> None:
    """What the stage is doing now. The next step replaces it."""
    call(host.step, text)


def progress(done: int, total: int) -> None:
    call(host.progress, done, total)


def note(text: str) -> None:
    """A line that stays."""
    call(host.note, text)


def warn(text: str) -> None:
    call(host.warn, text)


def table(title: str, header: Iterable[str], rows: Iterable[Iterable[object]]) -> None:
    call(host.table, title, list(header), [[str(cell) for cell in row] for row in rows])
