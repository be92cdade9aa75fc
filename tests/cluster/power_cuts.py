"""Real power cuts: QEMU is killed during an apply, and the next apply must finish the work."""

import hashlib
import random
import threading
import time
from collections import Counter

from .bed import say
from .garboard import Host, Project, Run
from .kubernetes import Object, expect
from .small import SmallSite

ROOTS, USERS = "/srv/site", "/home/ops/site"
# It has a second name, so it is written in place, and may be torn until the next apply.
IN_PLACE = f"{ROOTS}/linked"
COMMANDS = 2


def files_of(number: int) -> dict[str, str]:
    """What the apply with this number writes."""
    lines = {f"{ROOTS}/small": 5, f"{USERS}/small": 5, f"{ROOTS}/large": 20_000, IN_PLACE: 3000 + number % 2 * 3000}
    lines |= {f"{ROOTS}/new-{number}": 5, f"{USERS}/folder-{number}/new": 5}
    return {path: f"apply {number} of {path}\n" * count for path, count in lines.items()}


def seen_path(path: str) -> str:
    """Where a file's follow-up keeps the digest of what it saw."""
    return f"/srv/seen/{path.replace('/', '-')}"


def digest(text: str | None) -> str | None:
    return None if text is None else hashlib.sha256(text.encode()).hexdigest()


def write_steps(site: SmallSite, project: Project, number: int) -> None:
    steps: list[Object] = []
    for index, (path, content) in enumerate(files_of(number).items()):
        (project.folder / f"source-{index}").write_text(content)
        then = f"sha256sum {path} >{seen_path(path)} && sync {seen_path(path)} /srv/seen"
        file = {"path": path, "source": f"source-{index}"}
        steps.append({"name": f"file-{index}", "sudo": path.startswith(ROOTS), "file": file, "then": then})
    for index in range(COMMANDS):
        done = f"/srv/done/{number}-{index}"
        command = {"name": f"command-{index}", "run": f"mkdir {done} && sync /srv/done", "unless": f"test -d {done}"}
        steps.insert(2 + 3 * index, command | {"sudo": index == 0})
    site.write_steps(project, steps)


def digests(listing: str) -> dict[str, str]:
    return {path: sha256 for sha256, _, path in (line.partition("  ") for line in listing.splitlines())}


def check_whole(site: SmallSite, number: int, had_succeeded: bool) -> None:
    """After the boot: each file is old or new, and new if Garboard had said so."""
    old, new = files_of(number - 1), files_of(number)
    # A journal that commits often lets more orders of writes reach the disk.
    found = digests(site.guest.sh(f"mount -o remount,commit=1 /dev/vda /; sha256sum {' '.join(new)} || true"))
    for path, content in new.items():
        if had_succeeded:
            expect(found.get(path) == digest(content), f"{path} was lost, although the apply had succeeded")
        elif path != IN_PLACE:
            expect(found.get(path) in (digest(old.get(path)), digest(content)), f"{path} is neither old nor new")


def check_finished(site: SmallSite, number: int) -> None:
    new = files_of(number)
    paths, seen_paths = " ".join(new), " ".join(map(seen_path, new))
    litter = f"find {ROOTS} {USERS} -name '.garboard*'"
    script = f"sha256sum {paths}; echo =; cat {seen_paths} || true; echo =; ls /srv/done; echo =; {litter}; sync"
    files, seen, done, drafts = site.guest.sh(script).split("=\n")
    for path, content in new.items():
        expect(digests(files)[path] == digest(content), f"{path} is not new")
        expect(digests(seen).get(path) == digest(content), f"the follow-up of {path} did not run after its change")
    expect(all(f"{number}-{index}" in done.split() for index in range(COMMANDS)), "a command did not run")
    expect(not drafts, f"drafts were left: {drafts}")


def apply_and_cut(site: SmallSite, project: Project, seconds: float, host_too: bool) -> tuple[Run, bool]:
    """Cuts the power this long after the first change, or as the apply ends. Says whether it had ended."""
    first_change, ended = threading.Event(), threading.Event()
    hosts: list[Host] = []
    runs: list[Run] = []

    def watch(event: Object, host: Host) -> None:
        if event["event"] == "change":
            hosts.append(host)
            first_change.set()

    def apply() -> None:
        try:
            runs.append(project.run("apply", watch=watch))
        finally:
            first_change.set()
            ended.set()

    thread = threading.Thread(target=apply, daemon=True)
    thread.start()
    first_change.wait()
    had_ended = ended.wait(seconds)
    site.guest.cut_power()
    expect(bool(hosts), "the apply changed nothing")
    if host_too:
        hosts[0].kill()
    site.guest.boot()
    thread.join()
    return runs[0], had_ended


def power_cuts(site: SmallSite) -> None:
    """After a power cut each file is whole, and the next apply finishes the files, commands and follow-ups."""
    project, chance = site.fresh("power-cuts"), random.Random(site.options.seed)
    site.guest.sh(f"mkdir -m 777 {ROOTS} /srv/seen /srv/done; echo old >{IN_PLACE}; ln {IN_PLACE} {ROOTS}/other-name")
    for number in -1, 0:
        write_steps(site, project, number)
        first_change = project.succeed("apply").of_kind("change")[0]["at"]
        length = time.time() - first_change
    check_whole(site, 0, had_succeeded=True)
    check_finished(site, 0)

    moments: Counter[str] = Counter()
    for number in range(1, site.options.cuts + 1):
        # A guest that has just booted is slower. A host that lives on finds the node back, and may carry on.
        seconds, host_too = chance.uniform(0, 1.3 * length), chance.random() < 0.5
        say(
            f"cut {number} of {site.options.cuts}, with seed {site.options.seed}: {seconds:.2f} s after the first change"
        )
        write_steps(site, project, number)
        cut, had_ended = apply_and_cut(site, project, seconds, host_too)
        expect(cut.status == 0 or not had_ended, f"the apply exited {cut.status} before the cut")
        check_whole(site, number, had_succeeded=cut.status == 0)
        project.succeed("apply")
        check_finished(site, number)
        moments["as it ended" if had_ended else "with the host killed too" if host_too else "with the host alive"] += 1
        kinds = ", ".join(f"{count} {moment}" for moment, count in sorted(moments.items()))
        site.figures[:] = [f"power cuts of an apply that did no harm: {number} ({kinds})"]
