"""The scenarios in which nodes take turns: upgrades, reboots, drains and new certificates."""

import hashlib
import ssl

from . import workload
from .bed import say
from .garboard import Environment, Host
from .kubernetes import Cluster, Object, expect
from .qemu import Failure, wait_for
from .site import Site


class OwnStep:
    """A step of the environment's own after each drain, and the nodes that were cordoned while it ran."""

    def __init__(self, environment: Environment, cluster: Cluster) -> None:
        step = {"name": "patch", "action": ["apply", "reboot"], "run": "sleep 15"}
        environment.workflows.append({"use": "builtin:steps", "after": "kubeadm/drain", "with": {"steps": [step]}})
        self.cluster = cluster
        self.seen: list[str] = []

    def watch(self, event: Object, _host: Host) -> None:
        if event["event"] == "change" and event["stage"] == "steps/patch":
            node = event["on"]
            expect(self.cluster.is_cordoned(node), f"the step ran on {node} while that was in service")
            expect(node not in workload.nodes(self.cluster), f"the step ran before {node} was drained")
            self.seen.append(node)

    def expect_on(self, names: list[str]) -> None:
        expect(set(self.seen) == set(names), f"the step ran on {self.seen}")
        cordoned = [name for name in names if self.cluster.is_cordoned(name)]
        expect(not cordoned, f"{cordoned} are still cordoned")
        say(f"the environment's step ran on {', '.join(self.seen)}, each drained")


def upgrade(site: Site) -> None:
    """A higher version upgrades the cluster under a workload that keeps answering, although the host is killed twice."""
    environment, names = site.running()
    old, new = site.options.versions[:2]
    minor = int(old.split(".")[1])
    for version, reason in (f"1.{minor - 1}.0", "can't be downgraded"), (f"1.{minor + 2}.0", "no minor can be skipped"):
        environment.settings["version"] = version
        environment.write(names)
        environment.refuse("apply", saying=reason)

    cluster = site.cluster()
    # An upgrade restarts kube-proxy, which under emulation takes minutes to follow a Service again.
    workload.deploy(cluster, must_stay=1, grace_seconds=150)
    step = OwnStep(environment, cluster)
    environment.set_version(new)
    environment.write(names)
    planned = environment.succeed("plan").changes()
    expect(any("kubeadm upgrade" in change for change in planned), "the plan shows no upgrade")
    with workload.always_answering(cluster):
        for node, command, stage in (
            ("cp-1", "kubeadm upgrade apply", "kubeadm/upgrade-control-planes"),
            ("wk-1", "kubeadm upgrade node", "kubeadm/upgrade-node"),
        ):
            environment.kill_during(command, site.bed.guests[node], stage, step.watch)
        expect(environment.run("apply", watch=step.watch).status == 0, "the next apply failed")

    step.expect_on(names)
    cluster.expect_ready(*names)
    cluster.expect_version(new)
    site.bed.guests["cp-1"].sh("tar -tf /var/lib/garboard-backups/before-upgrade.tar snapshot.db")
    environment.succeed("plan", "--check")


def upgrade_three(site: Site) -> None:
    """Three control planes go to the next minor in turn, and end as three healthy voters."""
    environment, names = site.running()
    new = site.options.versions[1]
    environment.set_version(new)
    environment.write(names)
    environment.succeed("apply")
    cluster = site.cluster()
    cluster.expect_ready(*names)
    cluster.expect_version(new)
    cluster.expect_voters("cp-1", "cp-2", "cp-3")
    # Three emulated control planes can fail a health check under the plan's own load, which a plan reports as a wait.
    for _ in range(4):
        cluster.settle()
        plan = environment.run("plan", "--check")
        expect(not plan.changes(), f"the plan has changes: {plan.changes()}")
        if plan.status == 0:
            return
        for guest in site.guests(["cp-1", "cp-2", "cp-3"]):
            failed = guest.sh("grep -h 'check failed' -A1 /var/log/pods/*_kube-apiserver-*/*/*.log | tail -n 4")
            say(f"{guest.name}'s API server last failed these checks:\n{failed}")
    raise Failure(f"`plan --check` still exits {plan.status}")


def changed_settings(site: Site) -> None:
    """New arguments for the API server and etcd, and a new kubelet field, reach a running cluster."""
    environment, names = site.running()
    own = environment.settings["kubeadm"]
    own["extra_args"]["api_server"]["event-ttl"] = "2h"
    own["extra_args"]["etcd"]["snapshot-count"] = 20000
    own["kubelet_configuration"]["maxPods"] = 50
    environment.write(names)
    environment.succeed("apply")
    cluster = site.cluster()
    cluster.guest.sh("pgrep -f '^kube-apiserver .*--event-ttl=2h'; pgrep -f '^etcd .*--snapshot-count=20000'")

    def has_new_capacity() -> bool:
        return all(node["status"]["capacity"]["pods"] == "50" for node in cluster.get("nodes").values())

    wait_for("every Node to hold 50 pods", has_new_capacity, 300)
    cluster.expect_ready(*names)
    cluster.expect_voters("cp-1")
    environment.succeed("plan", "--check")


def blocked_drain(site: Site) -> None:
    """A budget that blocks a drain is named, and our cordon is undone; a person's stays."""
    environment, names = site.running()
    cluster = site.cluster()
    workload.deploy(cluster, must_stay=2)
    node = workload.nodes(cluster)[0]
    boot = site.bed.guests[node].boot_id()
    environment.settings["drain"]["timeout"] = "20s"
    environment.write(names)
    for was_cordoned in False, True:
        cluster.kubectl("cordon" if was_cordoned else "uncordon", node)
        done = environment.run("run", "reboot", "--nodes", node)
        expect(done.status == 1 and "disruption budget shop" in done.errors(), f"it said {done.errors()}")
        expect(cluster.is_cordoned(node) == was_cordoned, f"{node}'s cordon is not as it was")
    expect(site.bed.guests[node].boot_id() == boot, f"{node} was rebooted")


def rolling_reboot(site: Site) -> None:
    """`reboot` takes one drained node at a time, with the environment's own step; `restart` keeps a person's cordon."""
    environment, names = site.running()
    cluster = site.cluster()
    workload.deploy(cluster, must_stay=1)
    step = OwnStep(environment, cluster)
    environment.write(names)
    boots = [guest.boot_id() for guest in site.guests(names)]
    expect(environment.run("run", "reboot", watch=step.watch).status == 0, "the reboot failed")
    step.expect_on(names)
    expect(not set(boots) & {guest.boot_id() for guest in site.guests(names)}, "a node was not rebooted")
    cluster.expect_ready(*names)
    workload.remove(cluster)

    worker, life = site.bed.guests["wk-1"], "systemctl show -p InvocationID kubelet"
    before = worker.sh(life)
    cluster.kubectl("cordon", worker.name)
    environment.succeed("run", "restart", "--nodes", worker.name)
    expect(worker.sh(life) != before and cluster.is_cordoned(worker.name), "the kubelet is old, or the cordon gone")


def renew_certs(site: Site) -> None:
    """After `renew-certs` the API server presents a new certificate, and `status` shows the cluster."""
    environment, names = site.running()
    guest = site.bed.guests["cp-1"]

    def served() -> str:
        pem = ssl.get_server_certificate(("127.0.0.1", guest.api_port), timeout=120)
        return hashlib.sha256(ssl.PEM_cert_to_DER_cert(pem)).hexdigest()

    before, kubeconfig = served(), (environment.folder / "kubeconfig").read_text()
    environment.succeed("run", "renew-certs")
    on_disk = guest.sh("sed /-----/d /etc/kubernetes/pki/apiserver.crt | base64 -d | sha256sum").split()[0]
    expect(before != served() == on_disk, "the API server presents its old certificate")
    expect((environment.folder / "kubeconfig").read_text() != kubeconfig, "the local kubeconfig is the old one")
    say("the API server presents a new certificate")

    environment.settings["certificate_warning"] = "400days"
    environment.write(names)
    done = environment.succeed("run", "status")
    [table] = done.of_kind("table")
    expected = ["cp-1", "control-plane", "Ready", site.version, site.version, "voter"]
    expect(table["rows"][0][:6] == expected, f"the table is {table['rows']}")
    expect("renew-certs" in str(done.events), "it warns of no certificate that ends within 400 days")
