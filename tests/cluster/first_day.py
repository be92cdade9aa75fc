"""The scenarios in which clusters are made, grown and adopted."""

from pathlib import Path

from .bed import Guest, say
from .figures import share_outside_commands, trips_of, trips_of_connecting
from .garboard import Environment, Run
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
    environment, names = site.clear("main"), ["cp-1", "wk-1"]
    environment.write(names)
    site.start_new(*names)
    listing = (
        "find /etc /opt /usr/local /var/lib /home -printf '%p %T@\\n' | grep -v ^/var/lib/systemd; cat /proc/swaps"
    )
    before = [guest.sh(listing) for guest in site.guests(names)]
    expect(environment.succeed("plan").changes(), "the plan shows no change")
    expect(before == [guest.sh(listing) for guest in site.guests(names)], "the plan changed a node")

    done = site.bring_up(environment, names)
    share = share_outside_commands(done, environment, site.pauses)
    site.figure(f"{share:.1%} of the bring-up was outside the nodes' commands and waits", share < 0.05)
    cluster = site.cluster()
    cluster.expect_ready(*names)
    cluster.expect_pods_connect(*names)
    cluster.expect_dns("wk-1")


def converged(site: Site) -> None:
    """A second apply changes nothing, and `plan --check` exits 0."""
    environment, names = site.running()
    site.cluster().settle()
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
    site.start_new("wk-2", disk=site.prepared)
    cluster = site.cluster()
    cluster.settle()
    before = {guest: life_signs(guest) for guest in site.guests(names)}
    environment.write([*names, "wk-2"])
    done = environment.succeed("apply")
    site.holds(environment, [*names, "wk-2"])
    allowed = ("kubeadm/join-workers", "kubeadm/bridge")
    others = [each for each in done.of_kind("change") if each["on"] in names and not each["stage"].startswith(allowed)]
    expect(not others, f"other nodes were changed: {others}")
    expect_undisturbed(before)
    cluster.expect_ready(*names, "wk-2")
    cluster.expect_pods_connect("wk-1", "wk-2")

    # Later scenarios are quicker without it.
    site.bed.guests["wk-2"].process.stop()
    cluster.kubectl("delete", "pod", "web-wk-2", "--force")
    cluster.kubectl("delete", "node", "wk-2")
    environment.write(names)
    environment.succeed("apply", "--only", "kubeadm/cni")
    site.holds(environment, names)


def unreachable(site: Site) -> None:
    """The only live control plane is silent, and the one that answers is blank: nothing is initialised or reset."""
    environment, names = site.running()
    site.start_new("cp-2", disk=site.prepared)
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
    blank.process.stop()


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


def three_control_planes(site: Site) -> None:
    """Two more control planes give three healthy etcd voters."""
    _, names = site.running_with("cp-1", "cp-2", "cp-3", "wk-1")
    cluster = site.cluster("cp-3")
    cluster.expect_ready(*names)
    cluster.expect_voters("cp-1", "cp-2", "cp-3")


def second_cluster(site: Site) -> tuple[Environment, list[str]]:
    """The environment of two scenarios, in which the example module makes the network. Its guests are running."""
    names = ["cp-2", "wk-2"]
    is_up = site.members("second")
    environment = site.environment("second") if is_up else site.clear("second")
    environment.settings["cni"] = "existing"
    example = {"use": str(site.cni_module), "id": "site-cni", "replaces": "kubeadm/cni", "allow": "requested"}
    environment.workflows.append(example)
    environment.write(names)
    if is_up:
        site.bed.start(*names)
    else:
        site.start_new(*names, disk=site.prepared)
    return environment, names


def killed(site: Site) -> None:
    """The host is killed during init, and again during a join; the next apply finishes the job."""
    site.record.unlink(missing_ok=True)
    environment, names = second_cluster(site)
    control_plane, worker = site.guests(names)
    environment.kill_during("kubeadm init --", control_plane, "kubeadm/init")
    environment.kill_during("kubeadm join --", worker, "kubeadm/join-workers")
    done = site.bring_up(environment, names)
    again = [change for change in done.changes() if "kubeadm init" in change or "kubeadm join" in change]
    expect(not again, f"these ran twice: {again}")
    site.cluster(control_plane.name).expect_ready(*names)
    environment.succeed("plan", "--check")


def other_cni(site: Site) -> None:
    """An example module takes the place of the `cni` stage, in the same Garboard binary."""
    environment, names = second_cluster(site)
    if not site.members("second"):
        site.bring_up(environment, names)
    for guest in site.guests(names):
        configs = guest.sh("ls /etc/cni/net.d").split()
        expect(configs == ["05-site.conflist"], f"{guest.name} has the network configs {configs}")
    cluster = site.cluster(names[0])
    cluster.expect_ready(*names)
    cluster.expect_pods_connect(*names)


def adopt(site: Site) -> None:
    """A cluster that was made by hand is adopted, and nothing in it restarts."""
    environment, guest = site.clear("adopted"), site.bed.guests["cp-3"]
    by_hand = site.bed.folder / "by-hand.qcow2"
    site.start_new(guest.name, disk=by_hand)
    if not by_hand.exists():
        say("making a cluster by hand")
        variables = f"VERSION={site.version} ADDRESS={guest.address}"
        guest.sh(f"cat >by_hand.sh; {variables} sh by_hand.sh </dev/null", (HERE / "by_hand.sh").read_text())
        guest.snapshot(by_hand)
    cluster = site.cluster(guest.name)
    # Five pods and two of CoreDNS, each with a sandbox. After a boot, the API's word on them is stale at first.
    wait_for("the cluster's containers", lambda: len(containers(guest)) >= 14, every=10)
    cluster.settle()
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
