"""One small guest, which boots in seconds, for what a node's own kernel and disk must show."""

import json
import re
import signal

from .bed import Guest
from .garboard import Project
from .kubernetes import Object, expect
from .qemu import CACHE, machine_arguments, wait_for
from .site import Site


class SmallGuest(Guest):
    image = CACHE / "small-disk"
    kernel_options = ""

    def arguments(self) -> list[str]:
        words = f"{self.kernel_options} bed.key={self.bed.public_key}"
        return machine_arguments(self.image, self.folder, words, {22: self.ssh_port})

    def boot(self) -> None:
        self.start()
        console = self.folder / "console.log"
        wait_for("the guest to boot", lambda: re.search(b"sshd is up|panic", console.read_bytes()), 300, every=0.1)
        said = console.read_text(errors="replace")
        expect("panic" not in said, f"the guest's init failed: {said.partition('panic')[0]}")
        wait_for("sshd to answer", self.boot_id, 300, every=0.1)

    def cut_power(self) -> None:
        """All that the guest's kernel has not yet written to its disk is lost."""
        self.process.signal(signal.SIGKILL)
        wait_for("QEMU to end", lambda: not self.process.pid(), every=0.02)


class SmallSite:
    def __init__(self, site: Site) -> None:
        self.bed = site.bed
        self.options = site.options
        self.figures = site.figures
        # It takes a worker's name and port, and so is reached and stopped like any guest.
        worker = self.bed.guests["wk-1"]
        self.guest = SmallGuest(self.bed, worker.name, worker.ssh_port, worker.api_port)

    def fresh(self, name: str, kernel_options: str = "") -> Project:
        """Boots the guest from a new disk."""
        self.guest.replace_disk(None)
        self.guest.kernel_options = kernel_options
        self.guest.boot()
        return Project(self.bed, name, self.options.garboard)

    def write_steps(self, project: Project, steps: list[Object]) -> None:
        document = {
            "name": project.name,
            "nodes": {self.guest.name: {}},
            "ssh": {"config": str(self.bed.ssh_config)},
            "workflows": [{"use": "builtin:steps", "allow": "requested", "with": {"steps": steps}}],
        }
        project.file.write_text(json.dumps(document, indent=2) + "\n")
