"""The QEMU processes: guests, and the switch that joins them."""

import contextlib
import json
import os
import shlex
import signal
import socket
import subprocess
import time
import uuid
from collections.abc import Callable
from pathlib import Path
from typing import Any

CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "garboard/cluster"
REPOSITORIES = "http://10.0.2.100"
# The kernel ends a program that runs under this when the thread that started it ends.
TIED = ["setpriv", "--pdeathsig", "KILL"]

# With random addresses, QEMU would translate each program anew every time that it starts.
KERNEL_OPTIONS = (
    "console=ttyS0 quiet mitigations=off net.ifnames=0 nokaslr norandmaps audit=0 apparmor=0 selinux=0 nowatchdog "
    "tsc=reliable no_timer_check init_on_alloc=0 cryptomgr.notests rcupdate.rcu_cpu_stall_suppress=1 "
    "systemd.default_timeout_start_sec=900 systemd.service_watchdogs=0 preempt=none panic=1"
)


class Failure(Exception):
    """A check that did not hold, or a bed that did not work."""


def wait_for(what: str, holds: Callable[[], object], seconds: float = 1200, every: float = 3) -> None:
    """Waits until `holds` gives something true. A Failure from it means "not yet"."""
    deadline = time.monotonic() + seconds
    while True:
        last = ""
        try:
            if holds():
                return
        except Failure as failure:
            last = f": {failure}"
        if time.monotonic() > deadline:
            raise Failure(f"waited {seconds:.0f} s for {what}{last}")
        time.sleep(every)


class Process:
    """One QEMU, known by its pid file, so that a later run can find it."""

    def __init__(self, pid_file: Path) -> None:
        self.pid_file = pid_file
        self.monitor = pid_file.with_suffix(".qmp")
        self.log = pid_file.with_suffix(".log")

    def pid(self) -> int | None:
        """None unless it runs. A pid that another program has taken since doesn't count."""
        with contextlib.suppress(OSError, ValueError):
            pid = int(self.pid_file.read_text())
            if bytes(self.pid_file) in Path(f"/proc/{pid}/cmdline").read_bytes():
                return pid
        return None

    def start(self, arguments: list[str], leash: list[str]) -> None:
        """`leash` is the command that it runs under, and that decides how long it may live."""
        qemu = ["qemu-system-x86_64", "-nodefaults", "-display", "none", "-pidfile", str(self.pid_file)]
        qemu += ["-qmp", f"unix:{self.monitor},server=on,wait=off"]
        with self.log.open("w") as output:
            child = subprocess.Popen(
                leash + qemu + arguments, stdin=subprocess.DEVNULL, stdout=output, stderr=output, start_new_session=True
            )
        wait_for("QEMU to start", lambda: self.pid() or child.poll() is not None, every=0.1)
        with contextlib.suppress(subprocess.TimeoutExpired):
            child.wait(1)
            raise Failure(f"QEMU ended at once: {self.log.read_text()}")

    def ask(self, command: str, arguments: dict[str, object] | None = None) -> Any:
        """Runs one command of QEMU's machine protocol, QMP."""
        requests = [{"execute": "qmp_capabilities"}, {"execute": command, "arguments": arguments or {}, "id": 1}]
        with contextlib.suppress(OSError), socket.socket(socket.AF_UNIX) as monitor:
            monitor.settimeout(120)
            monitor.connect(str(self.monitor))
            monitor.sendall("".join(map(json.dumps, requests)).encode())
            with monitor.makefile() as lines:
                for reply in map(json.loads, lines):
                    if "error" in reply:
                        raise Failure(f"QEMU refused {command}: {reply['error']['desc']}")
                    if "id" in reply:
                        return reply["return"]
        raise Failure(f"QEMU did not answer {command}: {self.log.read_text()}")

    def begin_saving(self, memory: Path) -> None:
        """Migrates the paused machine into a file. QEMU before 8.2 can do that only through a program."""
        draft, whole = shlex.quote(f"{memory}.part"), shlex.quote(str(memory))
        self.ask("migrate-set-parameters", {"max-bandwidth": 1 << 40})
        self.ask("migrate", {"uri": f"exec:zstd -q -1 -o {draft} && mv {draft} {whole}"})

    def finish_saving(self, memory: Path) -> None:
        """QEMU has then flushed the disk too."""
        ends = ("completed", "failed")
        wait_for(
            "the memory to be saved", lambda: not self.pid() or self.ask("query-migrate")["status"] in ends, every=0.3
        )
        if self.ask("query-migrate")["status"] == "failed":
            raise Failure(f"QEMU could not write {memory}: {self.log.read_text()}")
        wait_for(f"zstd to finish {memory}; see {self.log}", memory.exists, 60, every=0.1)

    def finish_loading(self) -> None:
        """The machine is then paused, as it was saved."""
        wait_for(
            "the memory to load", lambda: not self.pid() or self.ask("query-status")["status"] == "paused", every=0.3
        )
        if not self.pid():
            raise Failure(f"QEMU could not load the saved memory: {self.log.read_text()}")

    def signal(self, number: signal.Signals) -> None:
        if pid := self.pid():
            os.kill(pid, number)

    def stop(self) -> None:
        self.signal(signal.SIGTERM)
        self.signal(signal.SIGCONT)
        wait_for("QEMU to end", lambda: not self.pid(), every=0.1)


def switch_arguments(sockets: list[Path]) -> list[str]:
    """A QEMU with no machine, whose hub repeats each guest's frames to the others."""
    arguments = ["-machine", "none"]
    for number, path in enumerate(sockets):
        arguments += ["-netdev", f"stream,id=socket{number},server=on,addr.type=unix,addr.path={path}"]
        arguments += ["-netdev", f"hubport,id=port{number},hubid=0,netdev=socket{number}"]
    return arguments


def machine_arguments(image: Path, folder: Path, words: str, ports: dict[int, int]) -> list[str]:
    """`words` are for the kernel's command line; `ports` maps the guest's to ports on loopback."""
    if os.environ.get("KVM") == "1":
        processor = ["-accel", "kvm", "-cpu", "host", "-smp", "2"]
    else:
        # Vector instructions are slower to emulate than the plain code that programs use without them.
        # A second processor spins whenever a busy machine has set the first aside.
        processor = ["-accel", "tcg,tb-size=1024", "-cpu", "qemu64"]
    forwards = "".join(f",hostfwd=tcp:127.0.0.1:{outer}-10.0.2.15:{inner}" for inner, outer in ports.items())
    repositories = f"guestfwd=tcp:10.0.2.100:80-cmd:busybox httpd -i -h '{CACHE / 'www'}'"
    options = [
        ("-machine", "pc"),
        ("-m", "3072"),
        ("-kernel", str(image / "vmlinuz")),
        ("-initrd", str(image / "initrd")),
        ("-append", f"{KERNEL_OPTIONS} {words}"),
        ("-serial", f"file:{folder / 'console.log'}"),
        ("-drive", f"file={folder / 'disk.qcow2'},if=virtio,cache=unsafe"),
        ("-device", "virtio-rng-pci"),
        ("-netdev", f"user,id=outside,restrict=on,ipv6=off{forwards},{repositories}"),
        ("-device", "virtio-net-pci,netdev=outside,romfile="),
    ]
    return processor + [word for option in options for word in option]


def guest_arguments(image: Path, folder: Path, identity: dict[str, str], ports: dict[int, int]) -> list[str]:
    """A machine with a link to the switch. `identity` is for image/boot.sh."""
    machine_id = uuid.uuid5(uuid.NAMESPACE_DNS, identity["name"])
    words = " ".join(f"bed.{key}={value}" for key, value in identity.items())
    host_number = int(identity["address"].rpartition(".")[2])
    machine = machine_arguments(image, folder, f"systemd.machine_id={machine_id.hex} {words}", ports)
    options = [
        ("-uuid", str(machine_id)),
        ("-netdev", f"stream,id=link,server=off,addr.type=unix,addr.path={folder / 'link'}"),
        ("-device", f"virtio-net-pci,netdev=link,romfile=,mac=52:54:00:77:00:{host_number:02x}"),
    ]
    return machine + [word for option in options for word in option]
