"""What the cluster itself says, asked with kubectl and OpenSSH and never through Garboard."""

import json
from collections import Counter
from typing import Any

from .bed import Guest, run, say
from .qemu import CACHE, Failure, wait_for

Object = dict[str, Any]
ASK_ETCD = (
    "curl -sS --cacert /etc/kubernetes/pki/etcd/ca.crt --cert /etc/kubernetes/pki/apiserver-etcd-client.crt "
    "--key /etc/kubernetes/pki/apiserver-etcd-client.key"
)


def expect(holds: object, otherwise: str) -> None:
    if not holds:
        raise Failure(otherwise)


def is_ready(item: Object) -> bool:
    conditions = item["status"].get("conditions", [])
    return any(each["type"] == "Ready" and each["status"] == "True" for each in conditions)


def containers(guest: Guest) -> set[str]:
    """The running containers' ids. A restarted container has a new one."""
    tasks = [line.split() for line in guest.sh("ctr -n k8s.io tasks ls").splitlines()[1:]]
    return {task[0] for task in tasks if task[2] == "RUNNING"}


def life_signs(guest: Guest) -> set[str]:
    """Facts of which one goes if anything on the node is restarted or its Kubernetes files are rewritten."""
    facts = guest.sh(
        "systemctl show -p InvocationID containerd kubelet; "
        "find /etc/kubernetes /etc/containerd /var/lib/kubelet/config.yaml -type f -printf '%p %i %T@\\n'"
    )
    return set(filter(None, facts.splitlines())) | containers(guest)


class Cluster:
    """The API server of one control plane, through its port on loopback."""

    def __init__(self, guest: Guest, version: str) -> None:
        self.guest = guest
        self.kubeconfig = guest.folder / "kubeconfig"
        self.kubeconfig.touch(0o600)
        self.kubeconfig.write_text(guest.sh("cat /etc/kubernetes/admin.conf"))
        self.program = CACHE / f"bundle-{version}/amd64/bin/kubectl"
        name = self.kubectl("config", "view", "-o", "jsonpath={.clusters[0].name}")
        server = f"--server=https://127.0.0.1:{guest.api_port}"
        self.kubectl("config", "set-cluster", name, server, "--tls-server-name=kubernetes")

    def kubectl(self, *arguments: str, stdin: str = "") -> str:
        places = [f"--kubeconfig={self.kubeconfig}", f"--cache-dir={self.guest.folder / 'kubectl-cache'}"]
        return run([self.program, *places, *arguments], stdin, seconds=300)

    def get(self, *arguments: str) -> dict[str, Object]:
        items = json.loads(self.kubectl("get", *arguments, "-o", "json"))["items"]
        return {item["metadata"]["name"]: item for item in items}

    def identity(self) -> str:
        return str(self.get("namespaces")["kube-system"]["metadata"]["uid"])

    def ready_nodes(self) -> set[str]:
        return {name for name, node in self.get("nodes").items() if is_ready(node)}

    def expect_ready(self, *names: str) -> None:
        ready = self.ready_nodes()
        expect(ready == set(names), f"{sorted(ready)} are Ready, and not {names}")
        say(f"Ready: {', '.join(names)}")

    def settle(self) -> None:
        """Waits until every pod is Ready, and runs: after a boot, the API's word is stale at first."""

        def has_settled() -> bool:
            pods = self.get("pods", "--all-namespaces").values()
            if not all(map(is_ready, pods)):
                return False
            # Each pod has a sandbox and one container.
            counts = Counter(pod["spec"]["nodeName"] for pod in pods)
            return all(len(containers(self.guest.bed.guests[node])) >= 2 * count for node, count in counts.items())

        wait_for("every pod to be Ready", has_settled, every=5)

    def serve_name(self, node: str) -> str:
        """Starts a pod on the node that serves the node's name, and returns its address."""
        name = f"web-{node}"
        serve = f"echo {node} >/dev/shm/index.html; exec httpd -f -p 8080 -h /dev/shm"
        container = {"name": "web", "image": "bed.invalid/busybox:1", "command": ["sh", "-c", serve]}
        spec = {"nodeName": node, "containers": [container], "terminationGracePeriodSeconds": 0}
        pod = {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": name}, "spec": spec}
        wait_for(f"{name} to be admitted", lambda: self.kubectl("apply", "-f", "-", stdin=json.dumps(pod)))
        wait_for(f"{name} to be Ready", lambda: is_ready(self.get("pods")[name]))
        return str(self.get("pods")[name]["status"]["podIP"])

    def expect_pods_connect(self, one: str, other: str) -> None:
        def reaches(source: str, target: str) -> bool:
            url = f"http://{self.serve_name(target)}:8080/"
            return self.kubectl("exec", f"web-{source}", "--", "wget", "-qO-", "-T", "20", url).strip() == target

        self.serve_name(one)
        wait_for(f"a pod on {one} to reach one on {other}", lambda: reaches(one, other), seconds=600)
        wait_for(f"a pod on {other} to reach one on {one}", lambda: reaches(other, one), seconds=600)
        say(f"pods on {one} and {other} reach each other")

    def expect_dns(self, node: str) -> None:
        """This takes CoreDNS, and kube-proxy for its Service."""
        ask = ["exec", f"web-{node}", "--", "nslookup", "-type=a", "kubernetes.default.svc.cluster.local"]
        wait_for("the cluster's DNS", lambda: "Address: 10.96.0.1\n" in self.kubectl(*ask), seconds=600)
        say(f"a pod on {node} resolves a Service's name")

    def expect_voters(self, *names: str) -> None:
        members = json.loads(self.guest.sh(f"{ASK_ETCD} https://127.0.0.1:2379/v3/cluster/member/list -d {{}}"))[
            "members"
        ]
        voters = sorted(each["name"] for each in members if not each.get("isLearner"))
        expect(voters == sorted(names) and len(members) == len(names), f"etcd's members are {members}")
        for member in members:
            health = json.loads(self.guest.sh(f"{ASK_ETCD} {member['clientURLs'][0]}/health"))
            expect(health["health"] == "true", f"{member['name']}'s health is {health}")
        say(f"etcd's voters are {', '.join(names)}, all healthy")

    def expect_version(self, version: str) -> None:
        kubelets = {node["status"]["nodeInfo"]["kubeletVersion"] for node in self.get("nodes").values()}
        images = {pod["spec"]["containers"][0]["image"] for pod in self.get("pods", "-n", "kube-system").values()}
        tags = {image.rpartition(":")[2] for image in images if "/kube-" in image}
        expect(kubelets | tags == {f"v{version}"}, f"the kubelets are {kubelets}, and the images {images}")
        say(f"every kubelet and component is at {version}")

    def is_cordoned(self, node: str) -> bool:
        return bool(self.get("nodes")[node]["spec"].get("unschedulable"))
