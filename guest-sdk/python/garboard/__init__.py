"""Write a Garboard workflow in Python. A module's app.py sets `workflow` to a `Workflow`."""

from . import care, http, inventory, kubectl, report, run, secrets, state
from .commands import Command, Job, Output, process, run_all
from .errors import (
    Busy,
    Conflict,
    Denied,
    Error,
    Exited,
    Invalid,
    Limit,
    NotFound,
    Stopped,
    Timeout,
    Unknown,
    Unreachable,
    Waiting,
    Withheld,
)
from .files import File, Metadata, read_all, write_all
from .inventory import Node
from .secrets import Secret, Value
from .settings import Mode, NoSettings
from .waiting import NotYet, wait
from .workflow import Action, Stage, Workflow, setting

__all__ = [
    "Action", "Busy", "Command", "Conflict", "Denied", "Error", "Exited", "File", "Invalid", "Job", "Limit",
    "Metadata", "Mode", "NoSettings", "Node", "NotFound", "NotYet", "Output", "Secret", "Stage", "Stopped",
    "Timeout", "Unknown", "Unreachable", "Value", "Waiting", "Withheld", "Workflow", "care", "http",
    "inventory", "kubectl", "process", "read_all", "report", "run", "run_all", "secrets", "setting", "state",
    "wait", "write_all",
]  # fmt: skip
