"""The clusters that scenarios share."""

import json
import shutil
import signal
import time
from pathlib import Path

from .bed import Bed, Guest, say
from .garboard import Environment, Host, Run
from .kubernetes import Cluster, Object, expect


class Site:
    """The bed holds one cluster at a time. What it holds is kept in its folder, so a later run can go on with it."""

    def __init__(
        self, bed: Bed, program: Path, module: str, cni_module: Path, versions: list[str], resume: bool
    ) -> None:
        self.bed = bed
        self.program = program
        self.module = module
        self.cni_module = cni_module
        self.versions = versions
        self.resume = resume
        self.figures: list[str] = []
        self.pauses: list[tuple[float, float]] = []
        self.prepared = bed.folder / "prepared.qcow2"
        self.record = bed.folder / "cluster.json"

    @property
    def version(self) -> str:
        """That of the cluster that the bed holds; a new one gets the first."""
        return str(self.held().get("version", self.versions[0]))

    def held(self) -> Object:
        return json.loads(self.record.read_text()) if self.record.exists() else {}

    def environment(self, name: str) -> Environment:
        return Environment(self.bed, name, self.program, self.module, self.version)

    def cluster(self, name: str = "cp-1") -> Cluster:
        return Cluster(self.bed.guests[name], self.version)

    def guests(self, names: list[str]) -> list[Guest]:
        return [self.bed.guests[name] for name in names]

    def members(self, environment: str) -> list[str]:
        """The nodes of this environment's cluster; none if the bed holds another, or half of one."""
        return list(self.held().get(environment, []))

    def holds(self, environment: Environment, names: list[str]) -> None:
        self.record.write_text(json.dumps({environment.name: names, "version": environment.settings["version"]}))

    def clear(self, environment: str) -> Environment:
        """Ends the cluster that the bed holds, and gives an environment with no state."""
        if not self.resume:
            self.record.unlink(missing_ok=True)
            self.bed.stop()
            shutil.rmtree(self.bed.folder / environment, ignore_errors=True)
        return self.environment(environment)

    def start_new(self, *names: str, disk: Path | None = None) -> None:
        """Starts these guests from a snapshot, or bare. A resumed run takes those that are running as they are."""
        for guest in self.guests(list(names)):
            if not (self.resume and guest.process.pid()):
                guest.replace_disk(disk if disk and disk.exists() else None)
        self.bed.start(*names)

    def keep_prepared_disk(self, event: Object, host: Host) -> None:
        """Watches an apply. Later guests start from a copy of cp-1's disk before init, which saves minutes each."""
        seen = [event.get(field) for field in ("event", "stage", "node", "outcome")]
        if seen == ["task-ended", "kubeadm/images", "cp-1", "changed"] and not self.prepared.exists():
            started = time.time()
            host.send_signal(signal.SIGSTOP)
            self.bed.guests["cp-1"].snapshot(self.prepared)
            host.send_signal(signal.SIGCONT)
            self.pauses.append((started, time.time()))

    def bring_up(self, environment: Environment, names: list[str]) -> Run:
        done = environment.run("apply", watch=self.keep_prepared_disk)
        expect(done.status == 0, f"apply exited {done.status}")
        self.holds(environment, names)
        return done

    def running(self) -> tuple[Environment, list[str]]:
        """The main cluster and its nodes. It is brought up if no earlier scenario has left it."""
        if names := self.members("main"):
            environment = self.environment("main")
            environment.write(names)
            self.bed.start(*names)
        else:
            environment, names = self.clear("main"), ["cp-1", "wk-1"]
            environment.write(names)
            self.start_new(*names)
            self.bring_up(environment, names)
        return environment, names

    def running_with(self, *wanted: str) -> tuple[Environment, list[str]]:
        """The main cluster with just these nodes."""
        environment, names = self.running()
        if extra := [name for name in names if name not in wanted]:
            environment.succeed("run", "remove-node", "--nodes", ",".join(extra), "--yes")
            for guest in self.guests(extra):
                guest.process.stop()
        missing = [name for name in wanted if name not in names]
        self.start_new(*missing, disk=self.prepared)
        environment.write(wanted)
        if extra or missing:
            self.bring_up(environment, list(wanted))
        return environment, list(wanted)

    def figure(self, text: str, meets_target: bool) -> None:
        self.figures.append(f"{text}: {'meets' if meets_target else 'MISSES'} its target")
        say(self.figures[-1])
