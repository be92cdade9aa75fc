from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TypeVar

from garboard import Error, Secret, report

from particular import Kinds

T = TypeVar("T")


@dataclass
class Settings:
    site: str
    """A plain server."""
    mutual: str
    """A server that asks for a client's certificate."""
    open: str
    """A server whose certificate nobody trusts."""
    namespace: str
    """A namespace of the module's own."""
    token: Secret
    """Its text is `open sesame`."""
    kinds: Kinds = field(default_factory=Kinds)


def say(functions: str, *seen: object) -> None:
    """`functions` are those of the stage's interface that it took to see this."""
    words = (str(it).lower() if isinstance(it, bool) else str(it) for it in seen)
    report.note(f"{functions} = {' '.join(words)}")


def code(attempt: Callable[[], object]) -> str:
    try:
        attempt()
    except Error as error:
        return error.code
    return "no error"


def found(value: T | None) -> T:
    if value is None:
        raise Error("it is missing")
    return value
