"""The scenarios in which something is lost or given up: a control plane, objects, the whole cluster."""

from . import encryption
from .bed import Guest, run, say
from .first_day import expect_undisturbed, has_kubernetes_state
from .garboard import Environment
from .kubernetes import Cluster, containers, expect, life_signs
from .site import Site
from .states import PREPARED

OWN_RULE = '-A INPUT -p tcp -m tcp --dport 9999 -m comment --comment "not KUBE-SERVICES" -j ACCEPT'
VOLUME = "/var/lib/kubelet/pods/gone/volumes/kubernetes.io~local-volume/the data"


def remove_control_plane(site: Site) -> None:
    """A live control plane leaves etcd and is wiped, and the one that is left goes on alone."""
    environment, _ = site.running()
    environment.succeed("run", "remove-node", "--nodes", "cp-2", "--yes")
    expect(not has_kubernetes_state(site.bed.guests["cp-2"]), "cp-2 was not wiped")
    site.bed.guests["cp-2"].process.stop()
    environment.write(["cp-1", "wk-1"])
    environment.succeed("apply")
    cluster = site.cluster()
    cluster.expect_voters("cp-1")
    cluster.expect_ready("cp-1", "wk-1")


def replace_control_plane(site: Site) -> None:
    """The first control plane dies, is removed, and a blank one joins at its address, which is the endpoint."""
    environment, names = site.running()
    identity = site.cluster("cp-2").identity()
    site.bed.guests["cp-1"].process.stop()

    environment.refuse("run", "remove-node", "--nodes", "cp-2", "--yes", saying="etcd would lose its quorum")
    environment.settings["version"] = site.version.rpartition(".")[0] + ".99"
    environment.write(names)
    environment.refuse("apply", "--skip-unreachable", saying="etcd's member cp-1 doesn't answer")
    environment.set_version(site.version)
    environment.write(names)

    environment.succeed("run", "remove-node", "--nodes", "cp-1", "--yes")
    cluster = site.cluster("cp-2")
    cluster.expect_voters("cp-2", "cp-3")
    expect("cp-1" not in cluster.get("nodes"), "its Node is still there")

    site.install(PREPARED, ["cp-1"])
    site.bed.start("cp-1")
    environment.succeed("apply")
    cluster = site.cluster("cp-1")
    expect(cluster.identity() == identity, "it is another cluster now")
    expect("DETOUR" not in cluster.guest.sh("iptables-save"), "the join left its firewall rule")
    cluster.expect_voters("cp-1", "cp-2", "cp-3")
    cluster.expect_ready(*names)


def rejoin(site: Site) -> None:
    """A worker is wiped and joins again, and its pods reach the others from their new range."""
    environment, names = site.running()
    cluster = site.cluster()
    before = cluster.get("nodes")["wk-1"]
    environment.succeed("run", "rejoin", "--nodes", "wk-1", "--yes")
    after = cluster.get("nodes")["wk-1"]
    expect(after["metadata"]["uid"] != before["metadata"]["uid"], "it has its old Node")
    say(f"its pods' range was {before['spec']['podCIDR']}, and is {after['spec']['podCIDR']}")
    cluster.expect_ready(*names)
    cluster.expect_pods_connect(*names)
    cluster.expect_dns("wk-1")
    environment.succeed("plan", "--check")


def use_key(environment: Environment, names: list[str], name: str) -> None:
    key = environment.folder / name
    if not key.exists():
        run(["age-keygen", "-o", key])
    environment.secrets["backup-key"] = {"file": name}
    recipient = run(["age-keygen", "-y", key]).strip()
    environment.settings["backup"] = {"recipients": [recipient], "identity": {"secret": "backup-key"}}
    environment.write(names)


def back_up_and_delete(environment: Environment, names: list[str], cluster: Cluster) -> str:
    """Returns the uid of an object that is now only in the backup."""
    cluster.kubectl("create", "configmap", "precious")
    uid = str(cluster.get("configmaps")["precious"]["metadata"]["uid"])
    use_key(environment, names, "backup.key")
    environment.succeed("run", "backup")
    cluster.kubectl("delete", "configmap", "precious")
    cluster.kubectl("create", "configmap", "later")
    return uid


def expect_restored(cluster: Cluster, uid: str, names: list[str]) -> None:
    found = cluster.get("configmaps")
    expect("later" not in found and found["precious"]["metadata"]["uid"] == uid, f"the ConfigMaps are {list(found)}")
    say("the deleted object is back, and the later one is gone")
    cluster.expect_ready(*names)
    cluster.expect_voters(*(name for name in names if name.startswith("cp-")))


def restore(site: Site) -> None:
    """Deleted objects come back on every member. A wrong key or a damaged backup is refused with nothing stopped."""
    environment, names = site.running()
    uid = back_up_and_delete(environment, names, site.cluster())
    before = {guest: life_signs(guest) for guest in site.guests(names)}

    use_key(environment, names, "other.key")
    environment.refuse("run", "restore", "--yes", saying="is damaged, or `backup.identity` is not its key")
    use_key(environment, names, "backup.key")
    damaged = bytearray(max((environment.folder / "backups").iterdir()).read_bytes())
    damaged[len(damaged) // 2] ^= 1
    (environment.folder / "damaged.tar.age").write_bytes(damaged)
    environment.settings["backup"]["file"] = "damaged.tar.age"
    environment.write(names)
    environment.refuse("run", "restore", "--yes", saying="is damaged, or `backup.identity` is not its key")
    expect_undisturbed(before)

    use_key(environment, names, "backup.key")
    environment.succeed("plan", "restore")
    environment.succeed("run", "restore", "--yes")
    expect_restored(site.cluster(), uid, names)


def wipe(site: Site, environment: Environment, names: list[str]) -> None:
    """Resets the cluster, in which the operator has a firewall rule and a mounted volume."""
    for guest in site.guests(names):
        # The kubelet is paused, or it might tidy the unknown pod's folder away before anything is mounted there.
        guest.sh(
            f"iptables {OWN_RULE}; pkill -STOP -x kubelet || :; "
            f"mkdir -p /srv/volume '{VOLUME}'; echo precious >/srv/volume/data; "
            f"mount --bind /srv/volume '{VOLUME}'; pkill -CONT -x kubelet || :"
        )
    environment.succeed("run", "reset", "--yes")
    for guest in site.guests(names):
        rules = [line for line in guest.sh("iptables-save; ip6tables-save").splitlines() if line.startswith("-A")]
        expect(rules == [OWN_RULE], f"{guest.name} has the rules {rules}")
        expect(guest.sh("cat /srv/volume/data") == "precious\n", f"{guest.name} lost the volume's data")
        left = guest.sh("ls -A /var/lib/kubelet /etc/cni/net.d | grep -v : || :; ip -br link | grep cni0 || :").split()
        expect(not (left or containers(guest) or has_kubernetes_state(guest)), f"{guest.name} is not blank: {left}")
    say("the nodes are blank, and the operator's rule and volume are as they were")
    expect(not environment.succeed("run", "reset", "--yes").changes(), "a second reset changed something")


def restore_onto_wiped(site: Site) -> None:
    """A backup brings the same cluster back, with its encrypted Secrets, on a new disk and a node that was reset."""
    environment, names = site.running()
    identity = site.cluster().identity()
    encryption.encrypt_by_hand(site.cluster())
    uid = back_up_and_delete(environment, names, site.cluster())
    wipe(site, environment, names)
    site.install(PREPARED, ["cp-1"])
    site.bed.start("cp-1")
    environment.succeed("run", "restore", "--yes")
    cluster = site.cluster()
    expect(cluster.identity() == identity, "it is another cluster now")
    expect_restored(cluster, uid, names)
    encryption.expect_secret(cluster)
    cluster.expect_pods_connect(*names)
    environment.succeed("plan", "--check")


def rollback(site: Site) -> None:
    """The snapshot from before an upgrade outlasts `reset`, and brings the old version back."""
    environment, names = site.running()
    cluster = site.cluster()
    cluster.kubectl("create", "configmap", "precious")
    uid = str(cluster.get("configmaps")["precious"]["metadata"]["uid"])
    environment.set_version(site.options.versions[1])
    environment.write(names)
    environment.succeed("apply")
    cluster.kubectl("create", "configmap", "later")

    environment.succeed("run", "reset", "--yes")
    environment.set_version(site.version)
    use_key(environment, names, "backup.key")
    environment.settings["backup"]["file"] = "before-upgrade"
    environment.write(names)
    environment.succeed("run", "restore", "--yes")
    cluster = site.cluster()
    expect_restored(cluster, uid, names)
    cluster.expect_version(site.version)


def reset(site: Site) -> None:
    """`reset` spares the operator's firewall rule and volume, and `apply` then makes a new cluster that works."""
    environment, names = site.running()
    identity = site.cluster().identity()
    wipe(site, environment, names)
    environment.succeed("apply")
    cluster = site.cluster()
    expect(cluster.identity() != identity, "it is the old cluster")
    cluster.expect_ready(*names)
    cluster.expect_pods_connect(*names)


def inventory_of(guest: Guest) -> set[str]:
    """Its packages and paths, less what a system that has run keeps of its own: logs, caches and dpkg's files."""
    paths = "find /etc /opt /usr /var/lib -xdev"
    # A static pod makes /etc/ssl/certs, which only the bed lacks.
    own = "^/var/lib/(apt|dpkg|systemd|sudo|garboard)(/|$)|-$|^/etc/(ld.so.cache|ssl|ssl/certs)$"
    packages = "dpkg-query -W -f 'package ${Package}\\n'"
    edited = "grep -H . /etc/fstab; grep -c garboard /etc/hosts || :"
    return set(guest.sh(f"{paths} | grep -Ev '{own}'; {packages}; {edited}").splitlines())


def uninstall(site: Site) -> None:
    """After `uninstall` the nodes have the packages and files of a bare one."""
    environment, names = site.running()
    bare = inventory_of(site.bed.guests["wk-2"])
    site.bed.guests["wk-2"].process.stop()
    environment.succeed("run", "uninstall", "--yes")
    for guest in site.guests(names):
        found = inventory_of(guest)
        expect(found == bare, f"{guest.name} has gained {sorted(found - bare)} and lost {sorted(bare - found)}")
    say("both nodes have just the packages and files of a bare one")
    expect(not environment.succeed("run", "uninstall", "--yes").changes(), "a second uninstall changed something")
