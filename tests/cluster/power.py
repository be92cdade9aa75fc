"""builtin:power on a real cluster."""

import json
import shutil
from functools import partial
from pathlib import Path

from .bed import say
from .garboard import Environment
from .kubernetes import Cluster, expect
from .qemu import wait_for
from .site import Site

KINDS = Path(__file__).resolve().parent / "flux-kinds.yaml"


def stranger(site: Site, names: list[str], mode: str) -> Environment:
    """An environment with no state, as on another operator's machine."""
    shutil.rmtree(site.bed.folder / "power", ignore_errors=True)
    environment = site.environment("power")
    environment.overrides = {}
    environment.workflows = [{"use": "builtin:power", "with": {"mode": mode, "timeout": "20m"}}]
    environment.write(names)
    return environment


def expect_as_before(cluster: Cluster) -> None:
    suspended = [name for name, item in cluster.get("kustomizations").items() if item["spec"].get("suspend")]
    cordoned = [name for name, node in cluster.get("nodes").items() if node["spec"].get("unschedulable")]
    expect((suspended, cordoned) == (["paused"], ["cp-1"]), f"{suspended} are suspended, and {cordoned} cordoned")
    cluster.expect_ready("cp-1", "wk-1")
    say("only what a person had suspended or cordoned still is")


def power(site: Site) -> None:
    """A cluster is powered off and brought back, then stopped and started. A person's cordon and suspension stay."""
    _, names = site.running()
    cluster, guests = site.cluster(), site.guests(names)
    cluster.kubectl("apply", "--server-side", "-f", str(KINDS))
    for name in ("apps", "paused"):
        item = {"apiVersion": "kustomize.toolkit.fluxcd.io/v1", "kind": "Kustomization", "metadata": {"name": name}}
        text = json.dumps(item | {"spec": {"suspend": name == "paused"}})
        wait_for("Flux's kinds", partial(cluster.kubectl, "apply", "-f", "-", stdin=text))
    cluster.kubectl("cordon", "cp-1")

    stranger(site, names, "power-off").succeed("run", "shutdown", "--skip", "stop-control-planes")
    stranger(site, names, "power-off").succeed("run", "shutdown")
    wait_for("the guests to be off", lambda: not any(guest.process.pid() for guest in guests))
    for guest in guests:
        guest.start()
    stranger(site, names, "power-off").succeed("run", "startup")
    expect_as_before(cluster)
    about = guests[0].sh("stat -c '%a %s' /var/backups/etcd/before-shutdown.db").split()
    expect(about[0] == "600" and int(about[1]) > 100_000, f"the snapshot's mode and size are {about}")

    stranger(site, names, "stop").succeed("run", "shutdown")
    left = guests[0].sh("pgrep -l 'etcd|kube' || :")
    expect(not left, f"these still run: {left}")
    stranger(site, names, "stop").succeed("run", "startup")
    expect_as_before(cluster)
