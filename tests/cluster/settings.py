"""The settings of builtin:kubeadm for guests that are slow and have no internet."""

from .kubernetes import Object
from .qemu import CACHE, REPOSITORIES


def overrides(version: str) -> Object:
    """The first worker starts bare, and is spared the control plane's images."""
    return {"wk-1": {"bundle": str(CACHE / f"bundle-{version}/worker")}}


def kubeadm_settings(version: str) -> Object:
    # A leader that misses its deadline exits, and starting again is the costliest thing that a guest can do.
    leases = {
        "leader-elect-lease-duration": "240s",
        "leader-elect-renew-deadline": "200s",
        "leader-elect-retry-period": "10s",
    }
    waits = ["wait", "control_plane", "kubelet", "api_call", "etcd_call", "tls_bootstrap", "discovery"]
    return {
        "version": version,
        "apt": {
            # Without ca-certificates, which takes minutes to configure.
            "base_packages": ["conntrack", "curl", "iptables"],
            "kubernetes": {"url": REPOSITORIES + "/core:/stable:/v{minor}/deb"},
        },
        "cni": "bridge",
        "packages": "apt",
        "bundle": str(CACHE / f"bundle-{version}"),
        "ready_timeout": "30m",
        "containerd": {"timeout": "30m"},
        "probes": {"startup": {"failures": 120}, "liveness": {"failures": 60, "timeout": "60s", "period": "60s"}},
        "kubeadm": {
            "timeouts": dict.fromkeys(waits, "20m") | {"probe": "60s"},
            # RSA keys take minutes to make.
            "cluster_configuration": {"encryptionAlgorithm": "ECDSA-P256"},
            "kubelet_configuration": {"runtimeRequestTimeout": "10m"},
            "ignore_preflight": "NumCPU",
            "extra_args": {
                "kubelet": {"housekeeping-interval": "60s"},
                "controller_manager": leases | {"node-monitor-grace-period": "5m"},
                "scheduler": leases,
                "etcd": {"heartbeat-interval": 1000, "election-timeout": 10000},
            },
        },
    }
