"""The settings of builtin:kubeadm for guests that are slow and have no internet."""

from .kubernetes import Object
from .qemu import CACHE, REPOSITORIES


def kubeadm_settings(version: str) -> Object:
    return {
        "version": version,
        "cni": "bridge",
        "bundle": str(CACHE / f"bundle-{version}"),
        "apt": {"kubernetes": {"url": REPOSITORIES + "/core:/stable:/v{minor}/deb"}},
        "ready_timeout": "30m",
    }
