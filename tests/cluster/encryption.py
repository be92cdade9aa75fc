"""Secrets that are encrypted at rest in the way of Kubernetes' guide: by an edit of the API server's manifest."""

import base64
import json
import secrets

from .bed import say
from .kubernetes import ASK_ETCD, Cluster, expect
from .qemu import wait_for

FOLDER = "/etc/kubernetes/enc"
MANIFEST = "/etc/kubernetes/manifests/kube-apiserver.yaml"


def encrypt_by_hand(cluster: Cluster) -> None:
    """Leaves a Secret that only the new key opens."""
    key = {"name": "one", "secret": base64.b64encode(secrets.token_bytes(32)).decode()}
    resources = [{"resources": ["secrets"], "providers": [{"aescbc": {"keys": [key]}}, {"identity": {}}]}]
    config = {"apiVersion": "apiserver.config.k8s.io/v1", "kind": "EncryptionConfiguration", "resources": resources}
    guest = cluster.guest
    guest.sh(f"mkdir {FOLDER}; umask 077; cat >{FOLDER}/enc.yaml", json.dumps(config))
    manifest = guest.sh(f"cat {MANIFEST}")
    for line, added in (
        ("    - kube-apiserver\n", f"    - --encryption-provider-config={FOLDER}/enc.yaml\n"),
        ("    volumeMounts:\n", f"    - {{name: enc, mountPath: {FOLDER}, readOnly: true}}\n"),
        ("  volumes:\n", f"  - {{name: enc, hostPath: {{path: {FOLDER}, type: DirectoryOrCreate}}}}\n"),
    ):
        manifest = manifest.replace(line, line + added)
    guest.sh(f"cat >/etc/kubernetes/draft; mv /etc/kubernetes/draft {MANIFEST}", manifest)
    wait_for("the new API server", lambda: guest.sh("pgrep -f '^kube-apiserver --encryption'"))
    wait_for("a Secret", lambda: cluster.kubectl("create", "secret", "generic", "vault", "--from-literal=word=sesame"))
    expect_secret(cluster)


def expect_secret(cluster: Cluster) -> None:
    question = json.dumps({"key": base64.b64encode(b"/registry/secrets/default/vault").decode()})
    answer = json.loads(cluster.guest.sh(f"{ASK_ETCD} https://127.0.0.1:2379/v3/kv/range -d @-", question))
    expect(base64.b64decode(answer["kvs"][0]["value"]).startswith(b"k8s:enc:aescbc:"), "etcd has it in the clear")
    expect(base64.b64decode(cluster.get("secrets")["vault"]["data"]["word"]) == b"sesame", "it has another value")
    say("the Secret is encrypted in etcd, and the API server reads it")
