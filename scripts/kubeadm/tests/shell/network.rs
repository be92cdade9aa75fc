//! The network's scripts. Shell functions stand for `ip`, `bridge` and `iptables`, and print what those do.

use std::process::Command;

const VXLAN: &str = include_str!("../../../lib/cluster/src/cni/vxlan.sh");
const LINK: &str = include_str!("../../../lib/cluster/src/cni/link.sh");

/// Each look is answered by the lines of KERNEL that start with its words. The scripts run in modes that only look.
const PROGRAMS: &str = r#"
    answer() { printf '%s\n' "$KERNEL" | awk -F ' => ' -v asked="$*" '$1 == asked { if (NF > 1) print $2; n++ } END { exit !n }'; }
    ip() { answer ip "$@"; }
    bridge() { answer bridge "$@"; }
    iptables() { answer iptables "$@"; }
    ip6tables() { answer ip6tables "$@"; }
    getent() { echo "$2 STREAM"; }
    modprobe() { answer modprobe "$@"; }
"#;

const TABLE: &str = "tunnel 192.0.2.1 02:00:00:00:00:01 8472 1450
range 4 10.244.1.0/24
address 4 10.244.1.1/32
peer 02:00:00:00:00:02 198.51.100.2
neighbour 4 10.244.2.1 02:00:00:00:00:02
route 4 10.244.2.0/24 10.244.2.1
";

const HOST: &str = r"
ip -o address show to 192.0.2.1 => 3: eth1    inet 192.0.2.1/24 scope global eth1\       valid_lft forever
ip -o link show dev eth1 => 3: eth1: <BROADCAST,MULTICAST,UP,LOWER_UP> mtu 1442 qdisc fq_codel state UP
ip -o address show dev eth1 scope global => 3: eth1    inet 192.0.2.1/24 scope global eth1\       valid_lft forever
ip -o route get 198.51.100.2 => 198.51.100.2 via 192.0.2.254 dev eth1 src 192.0.2.1 uid 0 \    cache
iptables -w -S FORWARD => -A FORWARD -j REJECT --reject-with icmp-host-prohibited
iptables -w -t filter -S FORWARD => -P FORWARD ACCEPT
iptables -w -t filter -S FORWARD => -A FORWARD -m conntrack --ctstate NEW -j KUBE-SERVICES
iptables -w -t filter -S FORWARD => -A FORWARD -j REJECT --reject-with icmp-host-prohibited
iptables -w -t filter -S FORWARD => -A FORWARD -j KUBE-LATE
";

const CONVERGED: &str = r"
ip -d -o link show dev garboard-vxlan => 7: garboard-vxlan: <BROADCAST,MULTICAST,UP,LOWER_UP> mtu 1450 qdisc noqueue state UNKNOWN\    link/ether 02:00:00:00:00:01 brd ff:ff:ff:ff:ff:ff promiscuity 0 minmtu 68 maxmtu 65535 \    vxlan id 171 local 192.0.2.1 fan-map srcport 0 0 dstport 8472 nolearning ttl auto
bridge fdb show dev garboard-vxlan => 02:00:00:00:00:02 dst 198.51.100.2 self permanent
ip -4 -o address show dev garboard-vxlan scope global => 7: garboard-vxlan    inet 10.244.1.1/32 scope global garboard-vxlan\       valid_lft forever
ip -4 neigh show dev garboard-vxlan nud permanent => 10.244.2.1 lladdr 02:00:00:00:00:02 PERMANENT
ip -4 route show proto 171 => 10.244.2.0/24 via 10.244.2.1 dev garboard-vxlan onlink
iptables -w -t filter -S GARBOARD-VXLAN-IN => -N GARBOARD-VXLAN-IN
iptables -w -t filter -S GARBOARD-VXLAN-IN => -A GARBOARD-VXLAN-IN -i garboard-vxlan -p tcp -m tcp --dport 8472 -j ACCEPT
iptables -w -t filter -S GARBOARD-VXLAN-IN => -A GARBOARD-VXLAN-IN ! -p udp -j RETURN
iptables -w -t filter -S GARBOARD-VXLAN-IN => -A GARBOARD-VXLAN-IN -s 198.51.100.2/32 -p udp -m udp --dport 8472 -j ACCEPT
iptables -w -t filter -S GARBOARD-VXLAN-IN => -A GARBOARD-VXLAN-IN -p udp -m udp --dport 8472 -j DROP
iptables -w -t filter -S GARBOARD-VXLAN => -A GARBOARD-VXLAN -s 10.244.1.0/24 -j ACCEPT
iptables -w -t filter -S GARBOARD-VXLAN => -A GARBOARD-VXLAN -d 10.244.1.0/24 -j ACCEPT
iptables -w -t nat -S GARBOARD-VXLAN => -A GARBOARD-VXLAN -s 10.244.1.0/24 ! -d 10.244.1.0/24 ! -o garboard-vxlan -j MASQUERADE
iptables -w -t filter -C INPUT -j GARBOARD-VXLAN-IN
iptables -w -t filter -C FORWARD -j GARBOARD-VXLAN
iptables -w -t nat -C POSTROUTING -j GARBOARD-VXLAN
";

fn run(script: &str, arguments: &[&str], kernel: &str, input: &str) -> String {
    let output = Command::new("sh")
        .args(["-c", r#"printf %s "$INPUT" | sh -c "$0" sh "$@""#, &[PROGRAMS, script].concat()])
        .args(arguments)
        .envs([("KERNEL", kernel), ("INPUT", input)])
        .output()
        .unwrap();
    assert!(output.status.success() && output.stderr.is_empty(), "{output:?}");
    String::from_utf8(output.stdout).unwrap()
}

fn differences(table: &str) -> String {
    run(VXLAN, &["check"], &[HOST, CONVERGED].concat(), table)
}

#[test]
fn a_bare_node_gets_the_device_and_rules_that_go_before_a_reject() {
    assert_eq!(
        run(VXLAN, &["check"], HOST, TABLE),
        "ip link add garboard-vxlan address 02:00:00:00:00:01 type vxlan id 171 local 192.0.2.1 dstport 8472 nolearning noudpcsum
ip link set dev garboard-vxlan mtu 1450 up
bridge fdb replace 02:00:00:00:00:02 dev garboard-vxlan dst 198.51.100.2 self permanent
replace_chain filter GARBOARD-VXLAN-IN
iptables -w -t filter -I INPUT 1 -j GARBOARD-VXLAN-IN
replace_chain filter GARBOARD-VXLAN
iptables -w -t filter -I FORWARD 2 -j GARBOARD-VXLAN
replace_chain nat GARBOARD-VXLAN
iptables -w -t nat -A POSTROUTING -j GARBOARD-VXLAN
ip -4 address replace 10.244.1.1/32 dev garboard-vxlan
ip -4 neigh replace 10.244.2.1 lladdr 02:00:00:00:00:02 dev garboard-vxlan nud permanent
ip -4 route replace 10.244.2.0/24 via 10.244.2.1 onlink dev garboard-vxlan proto 171
"
    );
    assert!(run(VXLAN, &["check"], "", TABLE).contains("id 171 dstport"), "no interface has its address");
}

#[test]
fn only_what_differs_is_changed() {
    assert_eq!(differences(TABLE), "");
    assert_eq!(differences(&TABLE.replace("1450", "1400")), "ip link set dev garboard-vxlan mtu 1400 up\n");
    assert!(
        differences(&TABLE.replace("8472", "4789"))
            .starts_with("ip link delete garboard-vxlan\nip link add ")
    );
    assert_eq!(
        differences(&TABLE[..TABLE.find("peer").unwrap()]),
        "bridge fdb del 02:00:00:00:00:02 dev garboard-vxlan dst 198.51.100.2 self
replace_chain filter GARBOARD-VXLAN-IN
ip -4 neigh del 10.244.2.1 dev garboard-vxlan
ip -4 route del 10.244.2.0/24 proto 171
"
    );
}

#[test]
fn ipv6_pods_go_through_the_same_device() {
    let more = "range 6 fd00:1::/64\naddress 6 fd00:1::1/128\nneighbour 6 fe80::200:0:2 02:00:00:00:00:02\n\
                route 6 fd00:2::/64 fe80::200:0:2\n";
    let found = differences(&[TABLE, more].concat());
    assert!(found.contains("ip6tables -w -t nat -A POSTROUTING") && !found.contains("ip -4"), "{found}");
    assert!(found.ends_with(
        "ip -6 address replace fd00:1::1/128 nodad dev garboard-vxlan
ip -6 neigh replace fe80::200:0:2 lladdr 02:00:00:00:00:02 dev garboard-vxlan nud permanent
ip -6 route replace fd00:2::/64 via fe80::200:0:2 dev garboard-vxlan proto 171
"
    ));
}

#[test]
fn a_node_tells_its_mtu_a_router_and_a_closing_reject() {
    let folder = tempfile::tempdir().unwrap();
    let [table, config] = [("table", TABLE), ("config", "{\n  \"mtu\": 1400,\n}")].map(|(name, text)| {
        std::fs::write(folder.path().join(name), text).unwrap();
        folder.path().join(name).display().to_string()
    });
    let kernel = format!("{HOST}modprobe --dry-run --quiet vxlan");
    let facts = run(LINK, &["192.0.2.1", &table, &config, "198.51.100.2"], &kernel, "");
    let facts: Vec<_> = facts.lines().filter(|line| !line.starts_with("table ")).collect();
    assert_eq!(
        facts.join("; "),
        "mtu 1442; tunnel-mtu 1450; config-mtu 1400; address 192.0.2.1; router 192.0.2.254; family inet; \
         forward-ends-in REJECT"
    );
}
