"""The scenario in which nodes are on two subnets, as in a cloud that forwards only its machines' own addresses."""

from .bed import Guest, say
from .kubernetes import expect
from .site import Site

# Each node with the length of its subnet, and the router's address there.
SUBNETS = {"cp-2": (28, "192.168.77.17"), "wk-2": (31, "192.168.77.33")}
MACHINES = "192.168.77.0/24"
NARROW_MTU = 1400


def split(router: Guest, nodes: list[Guest]) -> None:
    """The subnets share the switch, so the router sends no redirect that would lead around it."""
    quiet = " ".join(f"net.ipv4.conf.{device}.send_redirects=0" for device in ("all", "eth1"))
    router.sh(f"sysctl -qw net.ipv4.ip_forward=1 {quiet}; ip address flush dev eth1")
    for node in nodes:
        length, gateway = SUBNETS[node.name]
        router.sh(f"ip address add {gateway}/{length} dev eth1")
        node.sh(
            f"ip address add {node.address}/{length} dev eth1; ip address delete {node.address}/24 dev eth1; "
            f"ip route add {MACHINES} via {gateway}"
        )


def dropped(router: Guest) -> int:
    return int(router.sh("iptables-save -c -t filter | sed -n 's/^:FORWARD DROP .\\([0-9]*\\):.*/\\1/p'"))


def two_subnets(site: Site) -> None:
    """Through a router that drops pods' addresses, a bridge fails `check`, and the default network works."""
    environment, names, router = site.environment("subnets"), list(SUBNETS), site.bed.guests["cp-3"]
    nodes = site.guests(names)
    environment.settings["cni"] = "bridge"
    environment.write(names)
    environment.succeed("apply")

    split(router, nodes)
    ranges = {name: node["spec"]["podCIDR"] for name, node in site.cluster("cp-2").get("nodes").items()}
    for node, other in zip(nodes, reversed(nodes), strict=True):
        router.sh(f"ip route add {ranges[node.name]} via {node.address}")
        # The bridge's own routes can't cross a router, so these stand for a cloud's, which lead through one unseen.
        route = f"{ranges[other.name]} via {SUBNETS[node.name][1]} proto 171"
        node.sh(f"systemctl stop garboard-bridge; ip route replace {route}")
    environment.succeed("run", "check")
    router.sh(f"iptables -A FORWARD -s {MACHINES} -d {MACHINES} -j ACCEPT; iptables -P FORWARD DROP")
    done = environment.run("run", "check")
    expect(done.status == 1 and "vxlan" in done.errors(), f"check exited {done.status}: {done.errors()}")
    expect(dropped(router), "the router dropped nothing")
    say("the bridge passes `check` while the router forwards pods' addresses, and fails once it drops them")

    environment.succeed("run", "reset", "--yes")
    environment.refuse("apply", saying="the bridge needs all nodes on one link")

    nodes[1].sh(f"ip link set eth1 mtu {NARROW_MTU}")
    router.sh(f"ip route add {nodes[1].address} dev eth1 mtu {NARROW_MTU}")
    del environment.settings["cni"]
    environment.write(names)
    environment.succeed("apply")
    cluster = site.cluster("cp-2")
    cluster.expect_pods_connect(*names)
    cluster.expect_dns("wk-2")
    for name in names:
        mtu = int(cluster.kubectl("exec", f"web-{name}", "--", "cat", "/sys/class/net/eth0/mtu"))
        expect(mtu == NARROW_MTU - 50, f"a pod on {name} has the MTU {mtu}")
    environment.succeed("run", "check")
    environment.succeed("plan", "--check")
