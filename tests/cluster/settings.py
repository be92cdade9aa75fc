"""The settings of builtin:kubeadm for guests that are slow and have no internet."""

from .kubernetes import Object
from .qemu import CACHE, REPOSITORIES

# No scenario has volumes, quotas or autoscalers, and each of these controllers wakes many times a second.
IDLE_CONTROLLERS = (
    "attachdetach persistentvolume-binder persistentvolume-expander horizontalpodautoscaling resourcequota"
)


def overrides(version: str) -> Object:
    """Workers are spared the control plane's images. The first takes its programs from the bundle too."""
    bundle = {"bundle": str(CACHE / f"bundle-{version}/worker")}
    return {"wk-1": bundle | {"packages": "bundle"}, "wk-2": bundle}


def extra_args() -> Object:
    # A leader that misses its deadline exits, and starting again is the costliest thing that a guest can do.
    leases = {
        "leader-elect-lease-duration": "70s",
        "leader-elect-renew-deadline": "60s",
        "leader-elect-retry-period": "10s",
    }
    controllers = "*,bootstrapsigner,tokencleaner,-" + IDLE_CONTROLLERS.replace(" ", ",-")
    return {
        "kubelet": {"housekeeping-interval": "5m"},
        "api_server": {
            "enable-priority-and-fairness": False,
            "etcd-healthcheck-timeout": "30s",
            "etcd-readycheck-timeout": "30s",
        },
        "controller_manager": leases | {"node-monitor-grace-period": "4m", "controllers": controllers},
        "scheduler": leases,
        "etcd": {
            "heartbeat-interval": 1000,
            "election-timeout": 10000,
            "experimental-watch-progress-notify-interval": "10m",
        },
    }


def kubeadm_settings(version: str) -> Object:
    waits = ["wait", "control_plane", "kubelet", "api_call", "etcd_call", "tls_bootstrap", "discovery"]
    rarely = {"spec": {"containers": [{"name": "etcd", "readinessProbe": {"periodSeconds": 20}}]}}
    return {
        "version": version,
        "apt": {
            # Without ca-certificates, which takes minutes to configure.
            "base_packages": ["conntrack", "curl", "iptables"],
            "kubernetes": {"url": REPOSITORIES + "/core:/stable:/v{minor}/deb"},
        },
        "packages": "apt",
        "bundle": str(CACHE / f"bundle-{version}"),
        "drain": {"delete_unmanaged": True, "timeout": "20m"},
        "ready_timeout": "30m",
        "containerd": {"timeout": "30m"},
        "probes": {
            "startup": {"failures": 120},
            "liveness": {"failures": 60, "timeout": "60s", "period": "2m"},
            "readiness": {"period": "20s", "timeout": "60s"},
        },
        "kubeadm": {
            "timeouts": dict.fromkeys(waits, "20m") | {"probe": "60s"},
            # RSA keys take minutes to make.
            "cluster_configuration": {"encryptionAlgorithm": "ECDSA-P256"},
            "kubelet_configuration": {
                "runtimeRequestTimeout": "10m",
                "nodeLeaseDurationSeconds": 160,
                "nodeStatusUpdateFrequency": "20s",
                "containerLogMonitorInterval": "10m",
                "syncFrequency": "5m",
                "localStorageCapacityIsolation": False,
            },
            # The bed has one etcd for every version.
            "etcd_upgrade": "direct",
            # The second gives a pod 15 seconds to run.
            "ignore_preflight": ["NumCPU", "CreateJob"],
            "patches": [{"target": "etcd", "patch": rarely}],
            "extra_args": extra_args(),
        },
    }
