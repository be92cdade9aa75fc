use std::os::unix::fs::symlink;

use super::root::Root;

const TRUSTED_CA: &str = "/usr/local/share/ca-certificates/garboard-kubernetes.crt";
const VOLUME: &str = "/var/lib/kubelet/pods/1/volumes/my data";

const KUBERNETES: [&str; 18] = [
    "/data/etcd/member/db",
    "/etc/cni/net.d/10-garboard-bridge.conflist",
    "/etc/garboard/bridge.table",
    "/etc/kubernetes/admin.conf",
    "/etc/kubernetes/kubelet.conf",
    "/etc/kubernetes/manifests/.kube-scheduler.yaml",
    "/etc/kubernetes/manifests/etcd.yaml",
    "/etc/kubernetes/pki/ca.key",
    "/etc/systemd/system/garboard-bridge.service",
    "/etc/kubernetes/pki/etcd/ca.key",
    "/etc/garboard/vxlan.table",
    "/etc/systemd/system/garboard-vxlan.service",
    "/sys/class/net/cni0",
    "/sys/class/net/garboard-vxlan",
    "/sys/fs/bpf/cilium/socketlb/links/cgroup/cil_sock4_connect",
    TRUSTED_CA,
    "/var/lib/kubelet/config.yaml",
    "/var/log/pods/one/0.log",
];

const THE_OPERATORS: [&str; 9] = [
    "/data/etcd/lost+found/1",
    "/data/etcd/own-snapshot.db",
    "/etc/cni/net.d/87-podman.conflist",
    "/etc/garboard/added-v1",
    "/etc/kubernetes/audit-policy.yaml",
    "/etc/kubernetes/pki/encryption.yaml",
    "/sys/class/net/eth0",
    "/usr/local/share/ca-certificates/site.crt",
    "/var/lib/garboard-backups/before-upgrade.tar",
];

const RULES: &str = "*filter
:INPUT ACCEPT [0:0]
:KUBE-FIREWALL - [0:0]
:SITE - [0:0]
-A INPUT -j KUBE-FIREWALL
-A INPUT -m comment --comment \"not -j KUBE-FIREWALL\" -j SITE
-A KUBE-FIREWALL -j DROP
COMMIT
";

fn mount(root: &Root, path: &str) {
    let line = format!("1 1 0:1 / {} rw - ext4 /dev/vdb rw\n", root.at(path).replace(' ', "\\040"));
    root.write("/proc/self/mountinfo", &(root.read("/proc/self/mountinfo").unwrap_or_default() + &line));
}

/// A control plane with etcd and the kubelet on disks of their own, and a pod's volume.
fn member() -> Root {
    let root = Root::new();
    KUBERNETES.iter().chain(&THE_OPERATORS).for_each(|path| root.write(path, "content"));
    root.write(&format!("{VOLUME}/table"), "rows");
    ["", "/data/etcd", "/var/lib/kubelet", VOLUME].iter().for_each(|path| mount(&root, path));
    root.write("/stubs/rules", RULES);
    root.write("/stubs/vip", "2: eth0 inet 192.0.2.100/32 scope global eth0\n");
    ["containers", "kubelet", "trusted"]
        .iter()
        .for_each(|name| root.write(&format!("/stubs/{name}"), "yes\n"));
    root
}

/// As the stage runs it: once etcd's manifest has gone, it knows of no etcd.
fn run(root: &Root, verb: &str) -> Result<String, String> {
    let has_manifest = root.read("/etc/kubernetes/manifests/etcd.yaml").is_some();
    let (data, ca) = (if has_manifest { root.at("/data/etcd") } else { "none".into() }, root.at(TRUSTED_CA));
    let variables = [
        ("ETCD_DATA", &*data),
        ("TRUSTED_CA", &ca),
        ("UPDATE_TRUST", "update-trust --fresh"),
        ("VIP", "192.0.2.100"),
    ];
    root.run(include_str!("../../src/maintain/wipe.sh"), &[verb, &root.at("/")], &variables)
}

#[test]
fn a_look_names_what_is_left_and_changes_nothing() {
    let root = member();
    let seen = run(&root, "look").unwrap();
    for line in ["path /data/etcd/member", "device cni0", "containers", "rules"] {
        assert!(seen.lines().any(|its| its == line), "{line} in {seen}");
    }
    assert_eq!(root.log(), [""; 0]);
}

#[test]
fn only_what_is_kubernetes_goes_and_in_a_safe_order() {
    let root = member();
    run(&root, "wipe").unwrap();
    let mut left: Vec<_> = root.files().into_keys().filter(|path| !path.starts_with("/stubs/")).collect();
    left.retain(|path| !THE_OPERATORS.contains(&path.as_str()));
    assert_eq!(left, ["/disks/my data/table", "/proc/self/mountinfo"]);
    assert!(THE_OPERATORS.iter().all(|path| root.read(path).is_some()));
    assert_eq!(root.log().iter().filter(|line| line.starts_with("umount")).count(), 1);
    assert_eq!(
        root.read("/stubs/undone").unwrap(),
        "*filter\n-D INPUT -j KUBE-FIREWALL\n-F KUBE-FIREWALL\n-X KUBE-FIREWALL\nCOMMIT\n"
    );
    root.assert_order(&[
        "systemctl stop kubelet",
        "systemctl disable --now garboard-bridge.service",
        "systemctl disable --now garboard-vxlan.service",
        "umount",
        "rm -f /etc/kubernetes/admin.conf",
        "kubeadm reset phase cleanup-node",
        "iptables-restore --wait --noflush",
        "ip link delete cni0",
        "ip address delete 192.0.2.100/32 dev eth0",
        "rm -rf /data/etcd/member",
        "rm -rf /etc/kubernetes/pki/ca.key",
        "update-trust",
        "systemctl daemon-reload",
    ]);
    assert_eq!(run(&root, "look").unwrap(), "");
}

#[test]
fn another_etcd_keeps_its_data_and_keys_and_the_api_servers_copy_of_its_ca_goes() {
    let root = member();
    std::fs::remove_file(root.at("/etc/kubernetes/manifests/etcd.yaml")).unwrap();
    let theirs =
        ["/var/lib/etcd/member/db", "/etc/kubernetes/pki/etcd/ca.crt", "/etc/kubernetes/pki/etcd/ca.key"];
    theirs.iter().for_each(|path| root.write(path, "theirs"));
    run(&root, "wipe").unwrap();
    assert!(theirs.iter().all(|path| root.read(path).is_some()));
    assert_eq!(run(&root, "look").unwrap(), "");

    std::fs::remove_file(root.at(theirs[2])).unwrap();
    run(&root, "wipe").unwrap();
    assert_eq!(theirs.map(|path| root.read(path).is_some()), [true, false, false]);
}

#[test]
fn a_look_names_a_process_outside_the_pods_that_has_the_data_open() {
    let root = member();
    for (process, group) in [(7, "kubepods.slice/pod1"), (8, "system.slice/etcd.service")] {
        root.write(&format!("/proc/{process}/cgroup"), &format!("0::/{group}\n"));
        root.write(&format!("/proc/{process}/comm"), "etcd\n");
        root.write(&format!("/proc/{process}/fd/0"), "");
        symlink(root.at("/data/etcd/member/db"), root.at(&format!("/proc/{process}/fd/9"))).unwrap();
    }
    let seen = run(&root, "look").unwrap();
    assert_eq!(
        seen.lines().filter(|line| line.starts_with("holder")).collect::<Vec<_>>(),
        ["holder etcd (process 8)"]
    );
}

#[track_caller]
fn assert_nothing_is_deleted(root: &Root, complaint: &str) {
    let said = run(root, "wipe").unwrap_err();
    assert!(said.contains(complaint), "{said}");
    assert!(!root.log().iter().any(|line| line.starts_with("rm ") || line.starts_with("kubeadm ")));
}

#[test]
fn a_busy_volume_or_a_kubelet_that_stays_stops_it_before_any_deletion() {
    for (failing, complaint) in [("umount *", VOLUME), ("systemctl stop kubelet", "doesn't stop")] {
        let mut root = member();
        root.failing = failing;
        assert_nothing_is_deleted(&root, complaint);
    }
}

#[test]
fn the_operators_own_mount_is_refused_before_any_change_even_behind_a_symlink() {
    let root = member();
    root.write("/big/cni/shared/table", "rows");
    symlink(root.at("/big/cni"), root.at("/var/lib/cni")).unwrap();
    mount(&root, "/big/cni/shared");
    assert_nothing_is_deleted(&root, "/big/cni/shared");
    assert_eq!(root.log(), [""; 0]);
}

#[test]
fn mounts_that_are_unknown_are_not_taken_for_none() {
    let root = member();
    std::fs::remove_file(root.at("/proc/self/mountinfo")).unwrap();
    assert_nothing_is_deleted(&root, "can't be listed");
}

#[test]
fn etcd_keeps_its_data_while_containers_stay() {
    let root = member();
    root.write("/stubs/stuck", "");
    assert!(run(&root, "wipe").unwrap_err().contains("could not remove these containers"));
    assert_eq!(root.log().iter().filter(|line| line.starts_with("kubeadm reset")).count(), 5);
    assert!(root.read("/data/etcd/member/db").is_some());
}

#[test]
fn a_second_try_leaves_a_trust_store_alone_that_never_had_our_ca() {
    let mut root = member();
    std::fs::remove_file(root.at(TRUSTED_CA)).unwrap();
    root.failing = "umount *";
    run(&root, "wipe").unwrap_err();
    root.failing = "update-trust *";
    run(&root, "wipe").unwrap();
}

#[test]
fn a_wipe_that_was_cut_off_at_any_change_is_seen_and_finished() {
    let whole = member();
    run(&whole, "wipe").unwrap();
    for changes in 0..whole.log().len() {
        let mut root = member();
        root.cut_after = changes;
        run(&root, "wipe").unwrap_err();
        root.cut_after = 1000;
        assert_ne!(run(&root, "look").unwrap(), "", "after {changes} changes");
        run(&root, "wipe").unwrap();
        assert_eq!(root.files(), whole.files(), "after {changes} changes");
    }
}
