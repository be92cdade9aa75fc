"""What the compiler imports. The memory that this leaves is the start of every instance."""

import importlib
import sys

from componentize_py_types import Err
from wit_world import exports
from wit_world.imports import types

from garboard import Error, Workflow, _crash, _host, _memory, _sources


def load() -> Workflow[object]:
    sys.dont_write_bytecode = True
    workflow = getattr(importlib.import_module("app"), "workflow", None)
    if not isinstance(workflow, Workflow):
        raise TypeError("app.py must set `workflow = garboard.Workflow(...)`")
    return workflow


def failure(cause: BaseException) -> Err[types.Error]:
    error = cause if isinstance(cause, Error) else Error(f"the module crashed:\n{_crash.explain(cause)}")
    return Err(_host.error_to_host(error))


class Module(exports.Module):
    def describe(self) -> str:
        return DESCRIPTION

    def stages(self, request: str) -> str:
        try:
            return WORKFLOW._answer_stages(request)
        except BaseException as cause:  # noqa: BLE001
            raise failure(cause) from None

    def run(self, request: str) -> None:
        try:
            WORKFLOW._answer_run(request)
        except BaseException as cause:  # noqa: BLE001
            raise failure(cause) from None


try:
    WORKFLOW = load()
    DESCRIPTION = WORKFLOW._describe()
except BaseException as cause:
    for line in ["", *(f"module| {line}" for line in _crash.explain(cause).splitlines())]:
        print(line, file=sys.stderr)
    raise

_sources.embed()
_host.is_present = True
_memory.settle()
