"""The saved states from which scenarios start. Each is a folder that depends only on the bare disk."""

import hashlib
import json
import os
import shutil
import time
from pathlib import Path

from .bed import Bed, Guest, cache_lock, copy, public_key, run, say
from .kubernetes import Cluster, Object, expect
from .qemu import CACHE, guest_arguments
from .settings import kubeadm_settings, overrides

STATES = CACHE / "states"
BARE = "bare"
# Only a disk, from which any guest can boot under its own identity. The other states are running clusters.
PREPARED = "prepared"
# A saved cluster's certificates last a year. This keeps it far from their end, and from the kubelet's renewal.
DAYS_TO_LIVE = 90
# A bed holds this file, which describes a state, from the end of the state's scenario until it is saved.
UNSAVED = "unsaved.json"
ENVIRONMENT = "main"


def digest(*parts: object) -> str:
    """A path stands for its file's content."""
    contents = (part.read_bytes() if isinstance(part, Path) else json.dumps(part).encode() for part in parts)
    return hashlib.sha256(b"\0".join(contents)).hexdigest()[:12]


def recipe(version: str) -> dict[str, str]:
    """All that a state is made from, except Garboard."""
    built = ["disk/root.img", "www/debian", f"www/core:/stable:/v{version.rpartition('.')[0]}/deb", f"bundle-{version}"]
    missing = [name for name in built if not (CACHE / name).exists()]
    expect(not missing, f"{CACHE} lacks {', '.join(missing)}: run tools/setup cluster")
    machine = guest_arguments(Guest.image, Path(), {"name": "any", "address": "0.0.0.0"}, {})
    return {
        "Kubernetes version": version,
        "accelerator": "KVM" if os.environ.get("KVM") == "1" else "emulation",
        "QEMU": run(["qemu-system-x86_64", "--version"]).splitlines()[0],
        "disk image, repository or bundle": digest([(CACHE / name).stat().st_mtime_ns for name in built]),
        "virtual hardware": digest(machine),
        "SSH key": digest(public_key()),
        "set of settings": digest(kubeadm_settings(version), overrides(version), Path(__file__).parent / "by_hand.sh"),
    }


def why_unusable(name: str, wanted: dict[str, str]) -> str | None:
    try:
        about = json.loads((STATES / name / "about.json").read_text())
    except (OSError, ValueError):
        return "has not been saved"
    if changed := [key for key in wanted if about["recipe"].get(key) != wanted[key]]:
        return f"was made with another {' and another '.join(changed)}"
    if not 0 <= time.time() - about["time"] < DAYS_TO_LIVE * 86400:
        return f"was not made in the last {DAYS_TO_LIVE} days"
    return None


def load(bed: Bed, name: str, guests: list[str], wanted: dict[str, str]) -> None:
    """Gives these guests the state's disks. A cluster's also get their memories, and are left paused."""
    folder = STATES / name
    with cache_lock():
        # Another driver may have replaced it since this one looked.
        reason = why_unusable(name, wanted)
        expect(not reason, f"the state {name} {reason}")
        about = json.loads((folder / "about.json").read_text())
        say(f"loading the state {name}, made on {time.ctime(about['time'])} by {about['build']}")
        if name == PREPARED:
            for guest in guests:
                bed.guests[guest].replace_disk(folder / "disk.qcow2")
        else:
            bed.load(guests, folder)
        if (folder / ENVIRONMENT).exists():
            copy(folder / ENVIRONMENT, bed.folder)


def save(bed: Bed) -> None:
    """Saves the state that the bed describes, and leaves its guests paused or off. The old state stays until then."""
    about: Object = json.loads((bed.folder / UNSAVED).read_text())
    name, names = about["name"], about["guests"]
    version = about["recipe"]["Kubernetes version"]
    expect(about["recipe"] == recipe(version), f"the bed has changed since {name} was made")
    say(f"saving the state {name}")
    bed.start(*names)
    guests = [bed.guests[each] for each in names]
    # After this, a save that fails can be tried again from the disks alone.
    for guest in guests:
        guest.sh("sync")
    if name != PREPARED:
        Cluster(guests[0], version).settle()

    draft, folder = STATES / "draft", STATES / name
    with cache_lock():
        shutil.rmtree(draft, ignore_errors=True)
        draft.mkdir(mode=0o700, parents=True)
        try:
            if name == PREPARED:
                guests[0].process.stop()
                copy(guests[0].disk, draft / "disk.qcow2")
            else:
                bed.save(names, draft)
                if (bed.folder / ENVIRONMENT).exists():
                    copy(bed.folder / ENVIRONMENT, draft)
            (draft / "about.json").write_text(json.dumps(about, indent=2))
            run(["sync", *draft.rglob("*")])
            if folder.exists():
                (folder / "about.json").unlink(missing_ok=True)
                shutil.rmtree(folder)
            draft.rename(folder)
        finally:
            shutil.rmtree(draft, ignore_errors=True)
    (bed.folder / UNSAVED).unlink()
    say(f"saved {sum(file.stat().st_size for file in folder.iterdir()) / 2**30:.1f} GiB in {folder}")
