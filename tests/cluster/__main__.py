"""Tests Garboard on virtual machines, or leaves a cluster of them running."""

import argparse
import os
import shutil
import signal
import sys
import tempfile
import time
from collections.abc import Callable, Mapping
from pathlib import Path
from types import FrameType
from typing import TypeVar

from .bed import Bed, say
from .capture import capture
from .qemu import CACHE, TIED, Failure
from .scenarios import SCENARIOS, SMALL_SCENARIOS
from .site import Site
from .small import SmallSite

AnySite = TypeVar("AnySite", Site, SmallSite)


def parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="tools/cluster", description=__doc__)
    parser.add_argument("command", choices=["test", "test-node", "demo", "capture", "stop"])
    names = f"{', '.join(SCENARIOS)}; for test-node, {', '.join(SMALL_SCENARIOS)}; all by default"
    parser.add_argument("scenarios", nargs="*", metavar="SCENARIO", help=names)
    parser.add_argument("--garboard", type=Path, default="target/release/garboard", help="the program to test")
    parser.add_argument("--module", type=Path, help="a .wasm file to use in place of builtin:kubeadm")
    parser.add_argument("--cni-module", type=Path, default="examples/modules/site-cni", help="that example, built")
    parser.add_argument("--keep", type=Path, metavar="FOLDER", help="put the guests here, and leave them running")
    parser.add_argument("--resume", action="store_true", help="with --keep: wipe no guest that is running")
    parser.add_argument("--minutes", type=int, default=240, help="give up, and end a test's guests, after this long")
    parser.add_argument("--cuts", type=int, default=20, help="how often power-cuts cuts the power")
    parser.add_argument("--seed", type=int, default=1, help="chooses the moments of those cuts")
    options = parser.parse_intermixed_args()
    known = list(SMALL_SCENARIOS) if options.command == "test-node" else list(SCENARIOS)
    if unknown := [name for name in options.scenarios if name not in known]:
        parser.error(f"there is no scenario {unknown[0]}; choose from {', '.join(known)}")
    options.scenarios = options.scenarios or known
    return options


def give_up(number: int, _frame: FrameType | None) -> None:
    sys.exit("the time limit has passed" if number == signal.SIGALRM else 130)


def test(site: AnySite, scenarios: Mapping[str, Callable[[AnySite], None]], names: list[str]) -> int:
    """Stops at the first failure, since the scenarios share guests."""
    results = {name: "not run" for name in names}
    for name in names:
        say(f"== {name}: {scenarios[name].__doc__}")
        started = time.monotonic()
        try:
            scenarios[name](site)
        except Failure as failure:
            say(str(failure))
            results[name] = "FAILED"
            break
        results[name] = f"passed in {time.monotonic() - started:.0f} s"
    print("", *(f"{name}: {result}" for name, result in results.items()), *site.figures, sep="\n")
    return int("FAILED" in results.values())


def demo(site: Site) -> int:
    try:
        environment, _ = site.running()
        cluster = site.cluster()
        print(cluster.kubectl("get", "nodes", "-o", "wide"))
        print(f"export KUBECONFIG={cluster.kubeconfig}\n{cluster.program} get pods --all-namespaces")
        print(f"{site.program} -f {environment.file} plan\nssh -F {site.bed.ssh_config} cp-1")
        return 0
    finally:
        print("\nThe guests keep running. To end them and delete their disks: tools/cluster stop")


def main() -> int:
    options = parse()
    for number in signal.SIGALRM, signal.SIGTERM, signal.SIGHUP, signal.SIGINT:
        signal.signal(number, give_up)
    signal.alarm(60 * options.minutes)
    kept = options.keep or (None if options.command in ("test", "test-node", "capture") else CACHE / "demo")
    folder = kept.resolve() if kept else Path(tempfile.mkdtemp(prefix="garboard-cluster-"))
    if folder.exists() and any(folder.iterdir()) and not (folder / "ports.json").exists():
        sys.exit(f"{folder} holds other files than a bed's: name a new folder")
    leash = ["timeout", f"{options.minutes}m"] if kept else TIED
    bed = Bed(folder, [] if options.command == "demo" else leash)
    module = str(options.module.resolve()) if options.module else "builtin:kubeadm"
    versions = (os.environ.get("KUBERNETES") or "1.32.3 1.33.4").split()
    site = Site(bed, options.garboard.resolve(), module, options.cni_module.resolve(), versions, options.resume)
    try:
        if options.command == "test":
            return test(site, SCENARIOS, options.scenarios)
        if options.command == "test-node":
            return test(SmallSite(bed, site.program, options.cuts, options.seed), SMALL_SCENARIOS, options.scenarios)
        if options.command == "capture":
            capture(site)
        return demo(site) if options.command == "demo" else 0
    except Failure as failure:
        sys.exit(str(failure))
    finally:
        if not kept or options.command == "stop":
            bed.stop()
            shutil.rmtree(folder)


sys.exit(main())
