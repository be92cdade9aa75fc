"""The errors that cross the border between host and guest, in both directions."""

from typing import Any, ClassVar


class Error(Exception):
    """It was tried and did not work. What the host does next depends on the class, so let it pass."""

    code: ClassVar[str] = "failed"

    def __init__(self, message: str, *, details: Any = None) -> None:
        super().__init__(message)
        self.details = details
        """For a command, `{"command", "status", "output"}`; for Kubernetes, its Status object."""

    @property
    def may_pass(self) -> bool:
        """Whether looking again later could give another answer. It never makes a change safe to repeat."""
        return not isinstance(self, (Invalid, Denied, Withheld, Waiting, Limit, Stopped))


class Invalid(Error):
    """The request or the settings make no sense."""

    code = "invalid"

    @classmethod
    def in_settings(cls, pointer: str, message: str) -> "Invalid":
        """From the JSON pointer, the host finds the line."""
        return cls(message, details={"pointer": pointer})


class Exited(Error):
    """A checked command ended with a status other than 0."""

    code = "exited"


class Denied(Error):
    """The module lacks a permission, or sudo or a host key was refused."""

    code = "denied"


class NotFound(Error):
    """The thing is known not to exist."""

    code = "not-found"


class Conflict(Error):
    """Somebody else changed it first."""

    code = "conflict"


class Busy(Error):
    """Refused for now, as by a disruption budget."""

    code = "busy"


class Unreachable(Error):
    """It did not start."""

    code = "unreachable"


class Timeout(Error):
    """Time ran out; a command's processes were ended."""

    code = "timeout"


class Unknown(Error):
    """It may or may not have happened."""

    code = "unknown"


class Withheld(Error):
    """A plan can't know this. It ends the stage as "known after apply"."""

    code = "withheld"


class Waiting(Error):
    """A person must act first."""

    code = "waiting"


class Limit(Error):
    """A stated limit was passed."""

    code = "limit"


class Stopped(Error):
    """The run was interrupted or lost its lock."""

    code = "stopped"


BY_CODE = {kind.code: kind for kind in Error.__subclasses__()}
