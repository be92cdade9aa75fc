"""The scenarios in which clusters are made, grown and adopted."""

from pathlib import Path

from .bed import Guest
from .figures import share_outside_commands, trips_of, trips_of_connecting
from .garboard import Run
from .kubernetes import containers, expect, life_signs
from .qemu import wait_for
from .site import Site

HERE = Path(__file__).resolve().parent


def expect_no_change(done: Run) -> None:
    expect(not done.changes(), f"there were changes: {done.changes()}")


def expect_undisturbed(before: dict[Guest, set[str]]) -> None:
    for guest, signs in before.items():
        lost = signs - life_signs(guest)
        expect(not lost, f"on {guest.name}, these were restarted or rewritten: {sorted(lost)}")


def has_kubernetes_state(guest: Guest) -> bool:
    return bool(guest.sh("ls -d /etc/kubernetes/pki/* /etc/kubernetes/*.conf /var/lib/etcd/member 2>/dev/null || :"))


def bring_up(site: Site) -> None:
    """A plan touches nothing on bare machines; an apply gives Ready nodes whose pods reach each other."""
    environment, names = site.environment(), ["cp-1", "wk-1"]
    environment.write(names)
    listing = (
        "find /etc /opt /usr/local /var/lib /home -printf '%p %T@\\n' | grep -v ^/var/lib/systemd; cat /proc/swaps"
    )
    before = [guest.sh(listing) for guest in site.guests(names)]
    expect(environment.succeed("plan").changes(), "the plan shows no change")
    expect(before == [guest.sh(listing) for guest in site.guests(names)], "the plan changed a node")

    share = share_outside_commands(environment.succeed("apply"), environment)
    site.figure(f"{share:.1%} of the bring-up was outside the nodes' commands and waits", share < 0.05)
    cluster = site.cluster()
    cluster.expect_ready(*names)
    cluster.expect_pods_connect(*names)
    cluster.expect_dns("wk-1")
    # The saved cluster has no pods but its own. With a grace period, kubectl waits until they have stopped.
    cluster.kubectl("delete", "pods", "--all", "--grace-period=1")


def prepare(site: Site) -> None:
    """`prepare` installs what a node needs, and makes no cluster."""
    environment, guest = site.environment(), site.bed.guests["cp-1"]
    environment.settings["allow_no_workers"] = True
    environment.write([guest.name])
    environment.succeed("run", "prepare")
    found = guest.sh("kubeadm version -o short; ctr -n k8s.io images ls -q").split()
    wanted = {f"v{site.version}", f"registry.k8s.io/kube-apiserver:v{site.version}"}
    expect(wanted <= set(found), f"kubeadm's version and the images are {found}")
    expect(not has_kubernetes_state(guest), "it made a cluster")


def converged(site: Site) -> None:
    """A second apply changes nothing, and `plan --check` exits 0."""
    environment, names = site.running()
    before = {guest: life_signs(guest) for guest in site.guests(names)}
    connecting = trips_of_connecting(environment, names)
    done, whole = trips_of(environment, names, "apply")
    trips = {name: whole[name] - connecting[name] for name in names}
    expect_no_change(done)
    site.figure(
        f"round trips of an apply with no change, {trips} after {connecting} to connect", max(trips.values()) <= 30
    )
    environment.succeed("plan", "--check")
    expect_undisturbed(before)


def add_worker(site: Site) -> None:
    """A worker that is added to the environment joins, and the other nodes only get a route to its pods."""
    environment, names = site.running()
    cluster = site.cluster()
    before = {guest: life_signs(guest) for guest in site.guests(names)}
    environment.write([*names, "wk-2"])
    done = environment.succeed("apply")
    allowed = ("kubeadm/join-workers", "kubeadm/network", "kubeadm/bridge")
    others = [each for each in done.of_kind("change") if each["on"] in names and not each["stage"].startswith(allowed)]
    expect(not others, f"other nodes were changed: {others}")
    expect_undisturbed(before)
    cluster.expect_ready(*names, "wk-2")
    cluster.expect_pods_connect("wk-1", "wk-2")


def unreachable(site: Site) -> None:
    """The only live control plane is silent, and the one that answers is blank: nothing is initialised or reset."""
    environment, names = site.running()
    live, blank, worker = site.guests(["cp-1", "cp-2", "wk-1"])
    identity, kubelet_conf = site.cluster().identity(), worker.sh("cat /etc/kubernetes/kubelet.conf")
    environment.write([*names, "cp-2"])
    with live.frozen():
        for flags in [], ["--skip-unreachable"], ["--nodes", "cp-2", "--from", "kubeadm/discover"]:
            done = environment.run("apply", "--yes", *flags)
            expect(done.status == 1, f"apply {flags} exited {done.status}")
            expect("cp-1" in done.errors(), f"the failure doesn't name cp-1: {done.errors()}")
            expect(not has_kubernetes_state(blank), "cp-2 was initialised")
    expect(worker.sh("cat /etc/kubernetes/kubelet.conf") == kubelet_conf, "wk-1 was reset")
    wait_for("the same cluster to answer", lambda: site.cluster().identity() == identity)


def reboot(site: Site) -> None:
    """After a reboot of every guest the cluster comes back by itself."""
    environment, names = site.running()
    cluster = site.cluster()
    boots = {guest.name: guest.boot_id().strip() for guest in site.guests(names)}
    for guest in site.guests(names):
        guest.sh("systemd-run --on-active=1 --timer-property=AccuracySec=1s systemctl reboot")

    def all_are_back() -> bool:
        nodes = cluster.get("nodes")
        rebooted = all(nodes[name]["status"]["nodeInfo"]["bootID"] != boots[name] for name in names)
        return rebooted and cluster.ready_nodes() == set(names)

    wait_for("every node to be Ready after its reboot", all_are_back, every=5)
    cluster.expect_pods_connect(*names[:2])
    cluster.expect_dns("wk-1")
    environment.succeed("plan", "--check")


def grow_to(site: Site, *control_planes: str) -> None:
    environment, names = site.environment(), [*control_planes, "wk-1"]
    environment.write(names)
    environment.succeed("apply")
    cluster = site.cluster(control_planes[-1])
    cluster.expect_ready(*names)
    cluster.expect_voters(*control_planes)


def two_control_planes(site: Site) -> None:
    """A second control plane joins, and votes in etcd."""
    grow_to(site, "cp-1", "cp-2")


def three_control_planes(site: Site) -> None:
    """Two more control planes give three healthy etcd voters."""
    grow_to(site, "cp-1", "cp-2", "cp-3")


def killed(site: Site) -> None:
    """The host is killed during init, and again during a join; the next apply finishes the job."""
    environment, names = site.environment("killed"), ["cp-2", "wk-2"]
    environment.write(names)
    control_plane, worker = site.guests(names)
    environment.kill_during("kubeadm init --", control_plane, "kubeadm/init")
    environment.kill_during("kubeadm join --", worker, "kubeadm/join-workers")
    done = environment.succeed("apply")
    again = [change for change in done.changes() if "kubeadm init" in change or "kubeadm join" in change]
    expect(not again, f"these ran twice: {again}")
    site.cluster(control_plane.name).expect_ready(*names)
    environment.succeed("plan", "--check")


def other_cni(site: Site) -> None:
    """An example module takes the place of the `cni` stage, in the same Garboard binary."""
    environment, names = site.environment("other-cni"), ["cp-2", "wk-2"]
    environment.settings["cni"] = "existing"
    module = str(site.options.cni_module)
    environment.workflows.append({"use": module, "id": "site-cni", "replaces": "kubeadm/cni", "allow": "requested"})
    environment.write(names)
    environment.succeed("apply")
    for guest in site.guests(names):
        configs = guest.sh("ls /etc/cni/net.d").split()
        expect(configs == ["05-site.conflist"], f"{guest.name} has the network configs {configs}")
    cluster = site.cluster(names[0])
    cluster.expect_ready(*names)
    cluster.expect_pods_connect(*names)


def by_hand(site: Site) -> None:
    """A cluster of one node is made without Garboard."""
    guest = site.bed.guests["cp-3"]
    variables = f"VERSION={site.version} ADDRESS={guest.address}"
    guest.sh(f"cat >by_hand.sh; {variables} sh by_hand.sh </dev/null", (HERE / "by_hand.sh").read_text())
    # Five pods and two of CoreDNS, each with a sandbox.
    wait_for("the cluster's containers", lambda: len(containers(guest)) >= 14, every=10)


def adopt(site: Site) -> None:
    """A cluster that was made by hand is adopted, and nothing in it restarts."""
    environment, guest = site.environment("adopted"), site.bed.guests["cp-3"]
    cluster = site.cluster(guest.name)
    identity, before = cluster.identity(), {guest: life_signs(guest)}

    environment.settings.clear()
    environment.settings |= {"version": site.version, "allow_no_workers": True}
    environment.write([guest.name])
    restarts = [change for change in environment.succeed("plan").changes() if "restart" in change]
    expect(not restarts, f"the plan proposes {restarts}")
    environment.succeed("apply")
    expect_undisturbed(before)
    expect(cluster.identity() == identity, "it is another cluster now")
    environment.succeed("plan", "--check")
