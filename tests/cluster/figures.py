"""What Garboard itself adds to the nodes' work."""

import contextlib
import re
from collections.abc import Iterator, Sequence
from datetime import datetime
from typing import Any

from .garboard import Environment, Run
from .relay import relay_to

Span = tuple[float, float]


def seconds(timestamp: str) -> float:
    return datetime.fromisoformat(timestamp).timestamp()


def changes(journal: list[Any]) -> Iterator[Span]:
    begun = {}
    for entry in journal:
        if entry["event"] == "change":
            begun[entry["id"]] = seconds(entry["at"])
        elif entry["event"] == "change-ended" and entry["id"] in begun:
            yield begun[entry["id"]], seconds(entry["at"])


def waits(done: Run) -> Iterator[Span]:
    """A task waits from a `waiting` event to its next event."""
    waiting: dict[tuple[Any, Any], float] = {}
    for event in done.events:
        task = (event.get("stage"), event.get("node"))
        if task in waiting:
            yield waiting.pop(task), event["at"]
        if event["event"] == "waiting":
            waiting[task] = event["at"]


def observations(trace: str) -> Iterator[Span]:
    """Commands that only look, which the journal leaves out."""
    for end, length in re.findall(r"^(\S+) .* an observation .* milliseconds=(\d+)", trace, re.MULTILINE):
        yield seconds(end) - int(length) / 1000, seconds(end)


def share_outside_commands(done: Run, environment: Environment) -> float:
    """The part of the latest run with no command or change running on a node, and no wait.

    Reading files and asking the API count against Garboard.
    """
    spans = [*changes(environment.journal()), *observations(environment.trace.read_text()), *waits(done)]
    covered, reached = 0.0, 0.0
    for start, end in sorted(spans):
        covered += max(0.0, end - max(start, reached))
        reached = max(reached, end)
    length = float(done.events[-1]["milliseconds"]) / 1000
    return (length - covered) / length


def trips_of(environment: Environment, names: Sequence[str], *arguments: str) -> tuple[Run, dict[str, int]]:
    """A run, and at most how many sequential round trips each node's connection took."""
    with contextlib.ExitStack() as stack:
        relays = {name: stack.enter_context(relay_to(environment.bed.guests[name].ssh_port)) for name in names}
        stack.callback(environment.write, names)
        environment.write(names, {name: relay.port for name, relay in relays.items()})
        done = environment.succeed(*arguments)
    return done, {name: relay.trips for name, relay in relays.items()}


def trips_of_connecting(environment: Environment, names: Sequence[str]) -> dict[str, int]:
    """The login, sudo, the look for unfinished changes and the farewell: a run of one command, less that one."""
    _, trips = trips_of(environment, names, "apply", "--only", "kubeadm/survey")
    return {name: count - 1 for name, count in trips.items()}
