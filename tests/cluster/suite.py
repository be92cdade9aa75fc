"""Runs scenarios, each on a bed of its own, and remembers which have passed."""

import inspect
import json
import shutil
import signal
import tempfile
import time
import traceback
from argparse import Namespace
from pathlib import Path

from . import states
from .bed import Bed, run, say
from .qemu import CACHE, TIED, Failure
from .scenarios import MAKERS, Scenario
from .site import Site


def discard(bed: Bed) -> None:
    bed.stop()
    # Nix leaves folders that can't be written to.
    run(["chmod", "-R", "u+w", bed.folder])
    shutil.rmtree(bed.folder)


class Suite:
    def __init__(self, options: Namespace) -> None:
        self.options = options
        self.results: dict[str, str] = {}
        self.failed = False
        programs = [options.garboard] + ([] if options.module.startswith("builtin:") else [Path(options.module)])
        self.build = " with ".join(f"{path} ({states.digest(path)})" for path in programs)
        self.build_digest = states.digest(*programs)

    def recipe(self) -> dict[str, str]:
        return states.recipe(self.options.versions[0])

    def record(self, scenario: Scenario) -> Path:
        """Where a pass is noted. It holds for this build, on this bed, until the scenario's file changes."""
        conditions = states.digest(self.recipe(), self.options.versions, Path(inspect.getfile(scenario.play)))
        return CACHE / "results" / self.build_digest / f"{scenario.name}-{conditions}"

    def test(self, scenario: Scenario) -> None:
        if scenario.name in self.results:
            return
        if self.options.command == "test" and not (self.options.again or self.options.keep):
            record = self.record(scenario)
            if record.exists():
                self.results[scenario.name] = f"on {time.ctime(record.stat().st_mtime)}, {record.read_text()}"
                return
        self.attempt(scenario, self.options.keep)

    def provide(self, state: str) -> bool:
        """Makes the state if it is missing or stale, unless that has failed in this run."""
        if state == states.BARE or not (reason := states.why_unusable(state, self.recipe())):
            return True
        maker = MAKERS[state]
        if not self.results.get(maker.name, "").startswith(("FAILED", "NOT RUN")):
            say(f"the state {state} {reason}, so {maker.name} runs first")
            self.attempt(maker, None)
        return not states.why_unusable(state, self.recipe())

    def attempt(self, scenario: Scenario, kept: Path | None) -> None:
        """The guests in a `kept` folder outlive the driver. Any other bed leaves only a failure's logs."""
        if missing := next((state for state in scenario.start if not self.provide(state)), None):
            self.fail(scenario, f"NOT RUN, for want of the state {missing}")
            return
        say(f"== {scenario.name}: {scenario.play.__doc__}")
        leash = [] if self.options.command == "demo" else ["timeout", f"{self.options.minutes + 150}m"]
        bed = Bed(kept, leash) if kept else Bed(Path(tempfile.mkdtemp(prefix="garboard-cluster-")), TIED)
        began, has_failed = time.monotonic(), False
        signal.alarm(60 * self.options.minutes)
        try:
            self.play(scenario, Site(bed, self.options))
            if scenario.makes:
                self.save(scenario, bed, goes_on=bool(kept))
        except Exception as error:  # noqa: BLE001 - a fault in one scenario must not stop the others
            signal.alarm(0)
            has_failed = True
            say(str(error) if isinstance(error, Failure) else traceback.format_exc())
            what = "FAILED to save its state" if (bed.folder / states.UNSAVED).exists() else "FAILED"
            self.fail(scenario, f"{what} after {time.monotonic() - began:.0f} s; see {bed.folder}")
        finally:
            signal.alarm(0)
            if not kept:
                bed.stop()
            if (bed.folder / states.UNSAVED).exists():
                say(f"the disks are kept; to save the state from them: tools/cluster save --keep {bed.folder}")
            elif not kept and has_failed:
                for guest in bed.guests.values():
                    guest.disk.unlink(missing_ok=True)
            elif not kept:
                discard(bed)

    def play(self, scenario: Scenario, site: Site) -> None:
        record = self.record(scenario) if self.options.command == "test" else None
        if record:
            record.unlink(missing_ok=True)
        began = time.monotonic()
        site.start(scenario.start)
        started = time.monotonic()
        say(f"started in {started - began:.0f} s")
        scenario.play(site)
        result = f"passed: {started - began:.0f} s to start, {time.monotonic() - started:.0f} s to run"
        self.results[scenario.name] = "\n    ".join([result, *site.figures])
        if record:
            record.parent.mkdir(parents=True, exist_ok=True)
            record.write_text(self.results[scenario.name])

    def save(self, scenario: Scenario, bed: Bed, goes_on: bool) -> None:
        names = sorted(name for names in scenario.start.values() for name in names)
        about = {"name": scenario.makes, "guests": names, "build": self.build, "time": time.time()}
        (bed.folder / states.UNSAVED).write_text(json.dumps(about | {"recipe": self.recipe()}))
        states.save(bed)
        if goes_on:
            bed.resume([name for name in names if bed.guests[name].process.pid()])
            bed.start(*names)

    def fail(self, scenario: Scenario, result: str) -> None:
        self.results[scenario.name] = result
        self.failed = True
