"""Guests in one folder: their disks, ports and keys."""

import contextlib
import fcntl
import json
import shlex
import signal
import socket
import subprocess
import time
from collections.abc import Iterator, Sequence
from pathlib import Path

from .qemu import CACHE, REPOSITORIES, Failure, Process, guest_arguments, switch_arguments, wait_for

# One address starts with another, which a careless search among etcd's members would mix up.
HOST_NUMBERS = {"cp-1": 2, "cp-2": 21, "cp-3": 23, "wk-1": 31, "wk-2": 32}
# Every bed logs in with the same key, since a saved guest knows only the one that it booted with.
KEY = CACHE / "key"


def say(text: str) -> None:
    print(time.strftime("%H:%M:%S"), text, flush=True)


def run(command: Sequence[str | Path], stdin: str = "", seconds: float = 3600) -> str:
    """The command's output. It must succeed."""
    try:
        done = subprocess.run(command, input=stdin, capture_output=True, text=True, timeout=seconds, check=False)
    except subprocess.TimeoutExpired as error:
        raise Failure(str(error)) from error
    if done.returncode != 0:
        words = " ".join(map(str, command))
        raise Failure(f"{words} exited {done.returncode}\n{done.stdout[-3000:]}{done.stderr[-3000:]}")
    return done.stdout


@contextlib.contextmanager
def cache_lock() -> Iterator[None]:
    """Keeps other drivers from the key and the saved states."""
    CACHE.mkdir(parents=True, exist_ok=True)
    with (CACHE / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield


def public_key() -> str:
    with cache_lock():
        if not KEY.exists():
            run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", KEY])
        return KEY.with_suffix(".pub").read_text().split()[1]


def copy(source: Path, target: Path) -> None:
    run(["cp", "-a", "--reflink=auto", source, target])


def free_ports(count: int) -> list[int]:
    listeners = [socket.create_server(("127.0.0.1", 0)) for _ in range(count)]
    ports = [listener.getsockname()[1] for listener in listeners]
    for listener in listeners:
        listener.close()
    return ports


class Guest:
    image = CACHE / "disk"

    def __init__(self, bed: "Bed", name: str, ssh_port: int, api_port: int) -> None:
        self.bed = bed
        self.name = name
        self.ssh_port = ssh_port
        self.api_port = api_port
        self.address = f"192.168.77.{HOST_NUMBERS[name]}"
        self.is_control_plane = name.startswith("cp-")
        self.folder = bed.folder / name
        self.folder.mkdir(exist_ok=True)
        self.disk = self.folder / "disk.qcow2"
        self.process = Process(self.folder / "qemu.pid")

    def sh(self, script: str, stdin: str = "", seconds: float = 3600) -> str:
        """Runs a script as root, through OpenSSH and not through Garboard."""
        quoted = script.replace("'", "'\\''")
        return run(["ssh", "-F", self.bed.ssh_config, self.name, f"sudo sh -ec '{quoted}'"], stdin, seconds)

    def offer_extras(self) -> None:
        """Adds the repository of image/extras.txt to apt's sources, and fetches no list."""
        self.sh(f"echo 'deb [trusted=yes] {REPOSITORIES}/extras ./' >/etc/apt/sources.list.d/extras.list")

    def boot_id(self) -> str:
        return self.sh("cat /proc/sys/kernel/random/boot_id", seconds=120)

    def start(self, memory: Path | None = None) -> None:
        """Switches it on, if it is off. With a saved memory, it loads that in place of booting."""
        if not self.process.pid():
            incoming = ["-incoming", f"exec:zstd -dc {shlex.quote(str(memory))}"] if memory else []
            self.process.start(self.arguments() + incoming, self.bed.leash)

    def arguments(self) -> list[str]:
        identity = {"name": self.name, "address": self.address, "key": self.bed.public_key}
        return guest_arguments(self.image, self.folder, identity, {22: self.ssh_port, 6443: self.api_port})

    def switch_off(self) -> None:
        if self.process.pid():
            self.sh("sync")
            self.process.stop()

    def replace_disk(self, saved: Path | None) -> None:
        """Ends the guest, and gives it a copy-on-write disk over the bare image: an empty one, or a saved one.

        A saved disk is copied, so that its state can be replaced while this guest lives.
        """
        self.process.stop()
        if saved:
            copy(saved, self.disk)
        else:
            run(["qemu-img", "create", "-q", "-f", "qcow2", "-b", self.image / "root.img", "-F", "raw", self.disk])
        (self.folder / "known_hosts").unlink(missing_ok=True)

    @contextlib.contextmanager
    def frozen(self) -> Iterator[None]:
        """Meanwhile it answers nothing, as if its cable were pulled."""
        self.process.signal(signal.SIGSTOP)
        try:
            yield
        finally:
            self.process.signal(signal.SIGCONT)

    def set_clock(self) -> None:
        """A paused guest's clocks stand still, but its hardware clock is the host's.

        Only the time of day jumps. Leases and elections count monotonic time, and so notice no pause.
        """
        before = time.time()
        now = float(self.sh("date -s @$(cat /sys/class/rtc/rtc0/since_epoch).5 +%s.%N", seconds=300))
        if not before - 2 < now < time.time() + 2:
            raise Failure(f"{self.name}'s clock says {time.ctime(now)}")


class Bed:
    """Opening a folder again finds its guests as they were left."""

    def __init__(self, folder: Path, leash: list[str]) -> None:
        self.folder = folder
        self.leash = leash
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        ports_file = folder / "ports.json"
        if not ports_file.exists():
            ports_file.write_text(json.dumps(free_ports(2 * len(HOST_NUMBERS))))
        ports = iter(json.loads(ports_file.read_text()))
        self.public_key = public_key()
        self.guests = {name: Guest(self, name, next(ports), next(ports)) for name in HOST_NUMBERS}
        self.switch = Process(folder / "switch.pid")
        self.ssh_config = folder / "ssh_config"
        hosts = [
            f'Host {name}\n  Port {guest.ssh_port}\n  UserKnownHostsFile "{guest.folder}/known_hosts"\n'
            for name, guest in self.guests.items()
        ]
        self.ssh_config.write_text(
            "".join(hosts) + f'Host *\n  HostName 127.0.0.1\n  User ops\n  IdentityFile "{KEY}"\n'
            "  IdentitiesOnly yes\n  BatchMode yes\n  StrictHostKeyChecking accept-new\n  LogLevel ERROR\n"
            "  ConnectTimeout 60\n  ServerAliveInterval 30\n  ServerAliveCountMax 40\n"
            "  Ciphers chacha20-poly1305@openssh.com\n  KexAlgorithms curve25519-sha256\n"
        )

    def start_switch(self) -> None:
        if not self.switch.pid():
            sockets = [guest.folder / "link" for guest in self.guests.values()]
            self.switch.start(switch_arguments(sockets), self.leash)

    def start(self, *names: str) -> None:
        """Returns when each of these guests answers."""
        self.start_switch()
        for name in names:
            self.guests[name].start()
        for name in names:
            guest = self.guests[name]
            wait_for(f"{name} to boot; see {guest.folder}/console.log", guest.boot_id, every=1)

    def save(self, names: list[str], folder: Path) -> None:
        """Writes these guests' memories and disks as of one instant, and leaves the guests paused."""
        for name in names:
            self.guests[name].process.ask("stop")
        for name in names:
            self.guests[name].process.begin_saving(folder / f"{name}.memory")
        for name in names:
            self.guests[name].process.finish_saving(folder / f"{name}.memory")
            copy(self.guests[name].disk, folder / f"{name}.qcow2")

    def load(self, names: list[str], folder: Path) -> None:
        """Brings back what `save` wrote, still paused."""
        self.start_switch()
        for name in names:
            self.guests[name].replace_disk(folder / f"{name}.qcow2")
            self.guests[name].start(folder / f"{name}.memory")
        for name in names:
            self.guests[name].process.finish_loading()

    def resume(self, names: list[str]) -> None:
        for name in names:
            self.guests[name].process.ask("cont")
        for name in names:
            self.guests[name].set_clock()

    def stop(self) -> None:
        for guest in self.guests.values():
            guest.process.stop()
        self.switch.stop()
