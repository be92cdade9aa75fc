"""A web server with two replicas and a disruption budget, and a client that keeps asking it."""

import contextlib
import json
from collections.abc import Iterator

from .bed import say
from .kubernetes import Cluster, Object, expect
from .qemu import wait_for

ADDRESS = "10.96.0.80"
LABELS = {"app": "shop"}


def deploy(cluster: Cluster, must_stay: int, grace_seconds: int = 30) -> None:
    """Returns once both replicas answer. httpd ignores SIGTERM, and so serves through its grace period."""
    serve = "echo open >/dev/shm/index.html; exec httpd -f -p 8080 -h /dev/shm"
    selector = {"matchLabels": LABELS}
    spread = {"maxSkew": 1, "topologyKey": "kubernetes.io/hostname", "whenUnsatisfiable": "ScheduleAnyway"}
    container = {"name": "web", "image": "bed.invalid/busybox:1", "command": ["sh", "-c", serve]}
    pod = {
        "containers": [container | {"startupProbe": {"tcpSocket": {"port": 8080}, "failureThreshold": 60}}],
        "terminationGracePeriodSeconds": grace_seconds,
        "tolerations": [{"key": "node-role.kubernetes.io/control-plane", "operator": "Exists"}],
        "topologySpreadConstraints": [spread | {"labelSelector": selector}],
    }
    template = {"metadata": {"labels": LABELS}, "spec": pod}
    specs: list[tuple[str, str, Object]] = [
        ("apps/v1", "Deployment", {"replicas": 2, "selector": selector, "template": template}),
        ("v1", "Service", {"clusterIP": ADDRESS, "selector": LABELS, "ports": [{"port": 8080}]}),
        ("policy/v1", "PodDisruptionBudget", {"minAvailable": must_stay, "selector": selector}),
    ]
    for version, kind, spec in specs:
        document = {"apiVersion": version, "kind": kind, "metadata": {"name": "shop"}, "spec": spec}
        cluster.kubectl("apply", "--server-side", "--validate=false", "-f", "-", stdin=json.dumps(document))

    def is_up() -> bool:
        status = cluster.get("poddisruptionbudgets")["shop"]["status"]
        return bool(status["currentHealthy"] == 2 and status["desiredHealthy"] == must_stay)

    wait_for("both replicas", is_up)
    wait_for("their Service", lambda: cluster.guest.sh(f"curl -sf -m 20 http://{ADDRESS}:8080/"))


def nodes(cluster: Cluster) -> list[str]:
    return [pod["spec"]["nodeName"] for pod in cluster.get("pods", "-l", "app=shop").values()]


def remove(cluster: Cluster) -> None:
    cluster.kubectl("delete", "--wait=false", "deployment,service,poddisruptionbudget", "shop")


@contextlib.contextmanager
def always_answering(cluster: Cluster) -> Iterator[None]:
    guest = cluster.guest
    ask = f"while :; do curl -sf -m 30 http://{ADDRESS}:8080/ || date +failed-%T; sleep 4; done"
    guest.sh("cat >/run/ask.sh; systemd-run -u ask sh -c 'sh /run/ask.sh >/run/answers'", ask)
    yield
    answers = guest.sh("systemctl stop ask; cat /run/answers").split()
    failures = [answer for answer in answers if answer != "open"]
    expect(len(answers) > 20 and not failures, f"of {len(answers)} requests, these got no answer: {failures}")
    say(f"all {len(answers)} requests to the workload were answered")
