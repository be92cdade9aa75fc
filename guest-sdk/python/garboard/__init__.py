"""Write a Garboard workflow in Python. A module's app.py sets `workflow` to a `Workflow`.

What `__all__` lists, here and in the modules that it lists, is kept in every later version.
"""

from . import care, http, inventory, kubectl, operations, ops, report, run, secrets, state
from ._commands import Command, CommandOptions, Job, Output, Place, process, run_all
from ._errors import (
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
from ._files import File, FileOptions, Metadata, read_all, write_all
from ._host import Duration
from ._settings import Mode, NoSettings
from ._waiting import NotYet, wait
from ._workflow import Action, Stage, StageOptions, Workflow, setting
from ._yaml import yaml_documents
from .inventory import Node
from .operations import Call, Changed
from .secrets import Secret, Value

__all__ = [
    "Action", "Busy", "Call", "Changed", "Command", "CommandOptions", "Conflict", "Denied", "Duration",
    "Error", "Exited", "File", "FileOptions", "Invalid", "Job", "Limit", "Metadata", "Mode", "NoSettings",
    "Node", "NotFound", "NotYet", "Output", "Place", "Secret", "Stage", "StageOptions", "Stopped", "Timeout",
    "Unknown", "Unreachable", "Value", "Waiting", "Withheld", "Workflow", "care", "http", "inventory",
    "kubectl", "operations", "ops", "process", "read_all", "report", "run", "run_all", "secrets", "setting",
    "state", "wait", "write_all", "yaml_documents",
]  # fmt: skip
