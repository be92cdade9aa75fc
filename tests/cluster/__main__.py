"""Tests Garboard on virtual machines, or leaves a cluster of them running."""

import argparse
import os
import signal
import sys
from pathlib import Path
from types import FrameType

from . import states
from .bed import Bed
from .capture import capture
from .qemu import CACHE, TIED, Failure
from .scenarios import CLUSTER_SCENARIOS, ONE, SMALL_SCENARIOS, Scenario
from .site import Site
from .suite import Suite, discard


def demo(site: Site) -> None:
    """A cluster to look around in."""
    environment, _ = site.running()
    cluster = site.cluster()
    print(cluster.kubectl("get", "nodes", "-o", "wide"))
    print(f"export KUBECONFIG={cluster.kubeconfig}\n{cluster.program} get pods --all-namespaces")
    print(f"{environment.program} -f {environment.file} plan\nssh -F {site.bed.ssh_config} cp-1")


COMMANDS = {
    "test": CLUSTER_SCENARIOS,
    "test-node": SMALL_SCENARIOS,
    "demo": [Scenario(demo, ONE)],
    "capture": [Scenario(capture, ONE)],
    "save": [],
    "stop": [],
}


def absolute(path: str) -> Path:
    return Path(path).resolve()


def parse() -> tuple[argparse.Namespace, list[Scenario]]:
    parser = argparse.ArgumentParser(prog="tools/cluster", description=__doc__)
    parser.add_argument("command", choices=COMMANDS)
    large, small = (", ".join(each.name for each in COMMANDS[command]) for command in ("test", "test-node"))
    parser.add_argument("names", nargs="*", metavar="SCENARIO", help=f"{large}; for test-node, {small}; all by default")
    parser.add_argument("--garboard", type=absolute, default="target/release/garboard", help="the program to test")
    parser.add_argument("--module", type=absolute, help="a .wasm file to use in place of builtin:kubeadm")
    parser.add_argument("--cni-module", type=absolute, default="examples/modules/site-cni", help="that example, built")
    parser.add_argument("--again", action="store_true", help="run even what has passed with this build")
    parser.add_argument("--keep", type=absolute, metavar="FOLDER", help="leave one scenario's guests running here")
    parser.add_argument("--minutes", type=int, default=90, help="fail a scenario that takes longer")
    parser.add_argument("--cuts", type=int, default=20, help="how often power-cuts cuts the power")
    parser.add_argument("--seed", type=int, default=1, help="chooses the moments of those cuts")
    options = parser.parse_intermixed_args()
    known = {each.name: each for each in COMMANDS[options.command]}
    if unknown := [name for name in options.names if name not in known]:
        parser.error(f"{options.command} has no scenario {unknown[0]}; choose from {', '.join(known) or 'none'}")
    scenarios = [known[name] for name in options.names or known]
    if options.keep and len(scenarios) > 1:
        parser.error("--keep takes one scenario")
    if options.command in ("demo", "save", "stop"):
        options.keep = options.keep or CACHE / "demo"
    options.module = str(options.module or "builtin:kubeadm")
    options.versions = os.environ.get("KUBERNETES", "").split() or ["1.32.3", "1.33.4"]
    return options, scenarios


def give_up(number: int, _frame: FrameType | None) -> None:
    """The time limit is no Failure, which a wait would take for "not yet"."""
    raise RuntimeError("the time limit has passed") if number == signal.SIGALRM else SystemExit(130)


def close(folder: Path, save: bool) -> None:
    """Ends the bed that an earlier run left, after saving its state if asked to."""
    if save and not (folder / states.UNSAVED).exists():
        raise Failure(f"{folder} holds no state to save")
    if not folder.exists():
        return
    if not (folder / "ports.json").exists():
        raise Failure(f"{folder} is not a bed")
    bed = Bed(folder, TIED)
    if save:
        for name in (name for name, guest in bed.guests.items() if guest.process.pid()):
            bed.resume([name])
        states.save(bed)
    discard(bed)


def main() -> int:
    options, scenarios = parse()
    for number in signal.SIGALRM, signal.SIGTERM, signal.SIGHUP, signal.SIGINT:
        signal.signal(number, give_up)
    if options.command in ("save", "stop"):
        close(options.keep, save=options.command == "save")
        return 0
    stop = f"tools/cluster stop --keep {options.keep}"
    if options.keep and options.keep.exists() and any(options.keep.iterdir()):
        raise Failure(f"{options.keep} is not empty: name a new folder, or end the bed there with {stop}")
    suite = Suite(options)
    try:
        for scenario in scenarios:
            suite.test(scenario)
    finally:
        results = dict.fromkeys((each.name for each in scenarios), "not finished") | suite.results
        print(f"\nWith {suite.build}:", *(f"{name}: {result}" for name, result in results.items()), sep="\n")
        if options.keep:
            print(f"\nThe guests keep running. To end them and delete their disks: {stop}")
    return int(suite.failed)


try:
    sys.exit(main())
except (Failure, OSError) as failure:
    sys.exit(str(failure))
