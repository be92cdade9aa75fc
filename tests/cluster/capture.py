"""Saves what the real programs print, from which the workflow's fake nodes make their answers."""

import base64
import json
import re
from pathlib import Path

from .kubernetes import ASK_ETCD
from .site import Site

FOLDER = Path(__file__).resolve().parents[2] / "scripts/kubeadm/tests/kubeadm/fake/printed"
ETCD = ASK_ETCD + " https://127.0.0.1:2379"
PODS = ["etcd", "kube-apiserver", "kube-controller-manager", "kube-scheduler"]
SCRIPTS = {f"{pod}.yaml": f"cat /etc/kubernetes/manifests/{pod}.yaml" for pod in PODS} | {
    "admin.conf": "cat /etc/kubernetes/admin.conf",
    "kubelet-config.yaml": "cat /var/lib/kubelet/config.yaml",
    "kubeadm-flags.env": "cat /var/lib/kubelet/kubeadm-flags.env",
    "addresses.txt": "ip -o addr show",
    "etcd-members.json": ETCD + "/v3/cluster/member/list -d {}",
    "etcd-health.json": ETCD + "/health",
    "preflight.txt": "kubeadm init phase preflight --ignore-preflight-errors=NumCPU 2>&1 | grep -F '[ERROR'",
}
OBJECTS = {
    "kubeadm-config.json": ["configmap", "-n", "kube-system", "kubeadm-config"],
    "node.json": ["node", "cp-1"],
}


def stand_in(field: re.Match[str]) -> str:
    """A kubeconfig's key or certificate becomes its own name."""
    return f"{field[1]}: {base64.b64encode(field[1].encode()).decode()}"


def capture(site: Site) -> None:
    """Writes the fake nodes' samples anew, from the first control plane. It checks nothing."""
    guest, cluster = site.bed.guests["cp-1"], site.cluster()

    def without_address(text: str) -> str:
        return re.sub(re.escape(guest.address) + r"\b", "ADDRESS", text)

    for name, script in SCRIPTS.items():
        without_keys = re.sub(r"([a-z-]+-data): \S+", stand_in, guest.sh(script))
        (FOLDER / name).write_text(without_address(without_keys))
    for name, words in OBJECTS.items():
        found = json.loads(without_address(cluster.kubectl("get", *words, "-o", "json")))
        found.get("status", {}).pop("images", None)
        (FOLDER / name).write_text(json.dumps(found, indent=1) + "\n")
