"""Runs Garboard against the guests, as an operator would."""

import json
import os
import subprocess
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from .bed import Bed, Guest, run, say
from .kubernetes import Object, expect
from .qemu import TIED
from .settings import kubeadm_settings, overrides

Host = subprocess.Popen[str]
Watch = Callable[[Object, Host], None]


@dataclass
class Run:
    """Each event has gained `at`, the time when it was read."""

    status: int
    events: list[Object]

    def of_kind(self, kind: str) -> list[Object]:
        return [event for event in self.events if event["event"] == kind]

    def changes(self) -> list[str]:
        return [f"{each['stage']} on {each['on']}: {each['summary']}" for each in self.of_kind("change")]

    def errors(self) -> str:
        return json.dumps([event["error"] for event in self.events if event.get("error")])


def show(event: Object) -> None:
    text = event.get("summary") or event.get("text") or event.get("outcome")
    if event["event"] == "waiting":
        text = f"waiting for {event['what']}: {event['last_seen']}"
    if event["event"] == "table":
        text = "".join("\n    " + " | ".join(row) for row in [event["header"], *event["rows"]])
    if error := event.get("error"):
        details = json.dumps(error["details"], indent=1).replace("\\n", "\n") if error.get("details") else ""
        text = f"{text or ''} {error['message']}\n{details}".rstrip()
    if text and text != "unchanged":
        say(f"  {event.get('stage', '')} {event.get('node') or ''}: {text}")


class Project:
    """An environment file in a folder of its own, with its state."""

    def __init__(self, bed: Bed, name: str, program: Path) -> None:
        self.bed = bed
        self.name = name
        self.program = program
        self.folder = bed.folder / name
        self.folder.mkdir(exist_ok=True)
        self.file = self.folder / "garboard.yaml"
        self.trace = self.folder / "trace.log"
        self.variables = dict(os.environ)

    def run(self, *arguments: str, watch: Watch = lambda *_: None) -> Run:
        """`watch` sees each event as it comes, with the process that it came from."""
        say(f"garboard {' '.join(arguments)}")
        command = [*TIED, str(self.program), "-f", str(self.file), "--json", "-v", *arguments]
        events = []
        with (
            self.trace.open("w") as trace,
            subprocess.Popen(
                command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=trace, text=True, env=self.variables
            ) as host,
        ):
            try:
                for line in host.stdout or []:
                    events.append(json.loads(line) | {"at": time.time()})
                    show(events[-1])
                    watch(events[-1], host)
            except BaseException:
                host.kill()
                raise
        return Run(host.returncode, events)

    def kill_during(self, command: str, guest: Guest, stage: str, watch: Watch = lambda *_: None) -> None:
        """Applies, and kills the host once this stage's command is seen running on the guest."""

        def kill(event: Object, host: Host) -> None:
            watch(event, host)
            # A command can end sooner than a login does, so the guest looks for it, from the stage's start.
            if [event.get(field) for field in ("event", "stage", "node")] == ["task-started", stage, guest.name]:
                guest.sh(f"timeout 900 sh -c \"until pgrep -f '^[^ ]*{command}'; do sleep 0.5; done\"")
                host.kill()

        done = self.run("apply", watch=kill)
        expect(done.status == -9, f"apply exited {done.status} before it ran {command} on {guest.name}")
        say(f"killed the host during {command} on {guest.name}")

    def succeed(self, *arguments: str) -> Run:
        done = self.run(*arguments)
        expect(done.status == 0, f"garboard {' '.join(arguments)} exited {done.status}")
        return done

    def refuse(self, *arguments: str, saying: str) -> Run:
        """The run must fail with these words, and change nothing."""
        done = self.run(*arguments)
        expect(done.status in (1, 2), f"garboard {' '.join(arguments)} exited {done.status}")
        expect(saying in done.errors(), f"the failure doesn't say {saying!r}: {done.errors()}")
        expect(not done.changes(), f"there were changes: {done.changes()}")
        return done

    def journal(self) -> list[Any]:
        """The latest run's."""
        return [json.loads(line) for line in run([self.program, "-f", self.file, "--json", "log"]).splitlines()]


class Environment(Project):
    """A project that builds a cluster."""

    def __init__(self, bed: Bed, name: str, program: Path, module: str, version: str) -> None:
        super().__init__(bed, name, program)
        self.secrets: Object = {}
        self.settings = kubeadm_settings(version)
        self.overrides = overrides(version)
        self.workflows: list[Object] = [{"use": module, "id": "kubeadm", "allow": "requested", "with": self.settings}]

    def set_version(self, version: str) -> None:
        self.settings |= {key: kubeadm_settings(version)[key] for key in ("version", "bundle")}
        self.overrides = overrides(version)

    def write(self, names: Sequence[str], ports: dict[str, int] | None = None) -> None:
        """`ports` take the place of these nodes' SSH ports."""
        nodes: dict[str, Object] = {}
        for name in names:
            guest = self.bed.guests[name]
            nodes[name] = {
                "cluster_address": guest.address,
                "groups": ["control-plane" if guest.is_control_plane else "worker"],
                "ssh": {"port": (ports or {}).get(name, guest.ssh_port)},
            }
        self.workflows[0]["overrides"] = {name: own for name, own in self.overrides.items() if name in names}
        ssh = {"config": str(self.bed.ssh_config)}
        document = {"name": self.name, "nodes": nodes, "ssh": ssh, "secrets": self.secrets, "workflows": self.workflows}
        self.file.write_text(json.dumps(document, indent=2) + "\n")
