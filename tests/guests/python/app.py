"""A module on the raw WIT, which keeps the contract fit for a language other than Rust."""

import json
from typing import Any

from wit_world import exports
from wit_world.imports import exec as commands
from wit_world.imports import files, report, state
from wit_world.imports.types import Intent, Value_Plain

DESCRIPTION = {
    "format": 1,
    "name": "greeter",
    "version": "1.0.0",
    "summary": "Writes a greeting on each node, and counts how often it had to",
    "settings": {
        "type": "object",
        "properties": {"greeting": {"type": "string"}, "path": {"type": "string"}},
        "additionalProperties": False,
    },
    "actions": [{"name": "apply"}],
    "permissions": {"exec": ["all"]},
}


def greet(node: str, settings: dict[str, Any]) -> None:
    greeting = settings.get("greeting", "hello")
    if not greeting:
        raise ValueError("the greeting is empty")
    path = settings.get("path", "greeting.txt")

    report.step(f"writing {path}")
    if files.File(node, path).write(Value_Plain(f"{greeting} from {node}\n".encode())):
        count_write(node)

    read_back = commands.Command(node, ["cat", "--", path], Intent.OBSERVE)
    read_back.check()
    output = read_back.run().stdout
    if isinstance(output, Value_Plain):
        report.note(f"{path} says: {output.value.decode().strip()}")


def count_write(node: str) -> None:
    store = state.Store.durable()
    before = store.get(f"writes/{node}")
    count = int(before.value) + 1 if isinstance(before, Value_Plain) else 1
    store.set(f"writes/{node}", Value_Plain(str(count).encode()))
    print(f"write number {count}", flush=True)


class Module(exports.Module):
    def describe(self) -> str:
        return json.dumps(DESCRIPTION)

    def stages(self, request: str) -> str:
        stage = {"name": "greet", "nodes": ["all"]}
        return json.dumps({"format": 1, "stages": [stage]})

    def run(self, request: str) -> None:
        asked = json.loads(request)
        greet(asked["node"]["name"], asked["settings"])
