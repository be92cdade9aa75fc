"""Waiting for something, at the host's pace."""

from collections.abc import Callable
from typing import TypeVar

from wit_world.imports import report as host

from ._errors import Error
from ._host import Duration, call, milliseconds

T = TypeVar("T")


class NotYet(Exception):
    """Raised by a look, with what it saw. The operator sees that as progress, and after a timeout."""


def wait(
    what: str,
    look: Callable[[], T | None],
    *,
    timeout: Duration,
    every: Duration = 1,
    through_errors: bool = False,
) -> T:
    """Looks until the answer is true, and returns it. `what` completes "waiting for ...".

    A plan looks once, and if that falls short the stage is "known after apply". `through_errors` takes an
    error that may pass as "not yet", as for a node that is booting; it is for looks that change nothing.
    """
    pace = call(host.Wait, what, milliseconds(timeout), milliseconds(every))
    while True:
        seen = "not yet"
        try:
            if found := look():
                return found
        except NotYet as short:
            seen = str(short) or seen
        except Error as error:
            if not (through_errors and error.may_pass):
                raise
            seen = str(error)
        call(pace.again, seen)
