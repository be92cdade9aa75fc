use garboard_cluster::{
    etcd::{ClientFiles, snapshot},
    sh,
};

use super::root::Root;

const FOLDER: &str = "/var/lib/garboard-restore";
const SHARED_KEYS: [&str; 4] = ["ca.crt", "ca.key", "etcd/ca.key", "sa.key"];
const OWN_KEYS: [&str; 3] = ["apiserver.crt", "apiserver-etcd-client.key", "etcd/peer.key"];

fn with_functions(root: &Root, script: &str, arguments: &[&str]) -> Result<String, String> {
    // In place of the builtin. A cut ends the script, which would otherwise wait for ever.
    let kill = "kill() { end-process \"$@\" && return; [ $? = 1 ] || exit 137; return 1; }\n";
    let (files, registries) = (named(root).join("\n"), root.at("/etc/containerd/certs.d"));
    let script = [kill, include_str!("../../../lib/cluster/src/static_pod.sh"), script].concat();
    root.run(&script, arguments, &[("FILES", &files), ("REGISTRIES", &registries)])
}

/// The encryption config, and two other files that flags name.
fn named(root: &Root) -> [String; 3] {
    ["/site/enc.yaml", "/site/audit policy.yaml", "/site/more/webhook.yaml"].map(|path| root.at(path))
}

/// A control plane whose etcd has moved on since the backup that lies ready on it.
fn backed_up() -> Root {
    let root = Root::new();
    SHARED_KEYS.iter().chain(&OWN_KEYS).for_each(|name| root.write(&format!("/old/pki/{name}"), name));
    root.write("/var/lib/etcd/member/db", "saved");
    root.write("/var/lib/etcd/own-snapshot.db", "the operator's");
    root.write("/old/manifests/kube-apiserver.yaml", "");
    named(&root).iter().for_each(|path| root.write(&path.replace(&root.at(""), ""), "saved"));
    let (folder, etc, db) =
        (root.at(FOLDER), root.at("/old"), root.at(&format!("{FOLDER}/work/snapshot.db")));
    let save = snapshot::save_command("endpoint", &ClientFiles { ca: "a", certificate: "b", key: "c" }, &db);
    let arguments = [vec!["etcd", &folder, "backup.tar", "etcd", "etcdutl", &etc], save].concat();
    assert_eq!(
        with_functions(&root, sh!("../../src/maintain/backup.sh"), &arguments).unwrap(),
        "lacks-image\n"
    );
    ["/var/lib/etcd/member/db", "/site/enc.yaml", "/site/audit policy.yaml"]
        .iter()
        .for_each(|it| root.write(it, "live"));
    std::fs::remove_dir_all(root.at("/site/more")).unwrap();
    // No real process can have such an id.
    root.write(
        "/stubs/tasks",
        "etcd 5000001 RUNNING\nkube-apiserver 5000002 RUNNING\nshop 5000003 RUNNING\n",
    );
    root.write("/var/lib/etcd/member.before-restore/db", "from an earlier restore");
    root
}

fn swap(root: &Root) -> Result<String, String> {
    let arguments = [&*root.at("/var/lib/etcd"), &root.at(&format!("{FOLDER}/swapped"))];
    root.run(sh!("../../src/maintain/restore_swap.sh"), &arguments, &[])
}

/// The scripts of the stages `rebuild-etcd` and `replace-etcd`.
fn restore(root: &Root) -> Result<String, String> {
    let (folder, data) = (root.at(FOLDER), root.at("/var/lib/etcd"));
    let arguments = ["etcd", &folder, &data, "etcdutl", "snapshot", "restore"];
    with_functions(root, sh!("../../src/maintain/restore_rebuild.sh"), &arguments)?;
    root.run(
        sh!("../../src/maintain/restore_keys.sh"),
        &[&folder, &root.at("/etc/kubernetes/pki"), &root.at("/etc/kubernetes/ssl")],
        &[],
    )?;
    with_functions(root, sh!("../../src/maintain/restore_stop.sh"), &[])?;
    let [key, policy, webhook] = &named(root);
    root.run(sh!("../../src/maintain/restore_files.sh"), &[&folder, key, key, policy, webhook], &[])?;
    swap(root)
}

fn below(root: &Root, folder: &str) -> Vec<String> {
    root.files()
        .iter()
        .filter_map(|(path, text)| Some(format!("{}: {text}", path.strip_prefix(folder)?)))
        .collect()
}

const RESTORED: [&str; 4] = [
    "member.before-restore.2/db: live",
    "member.before-restore/db: from an earlier restore",
    "member/db: saved",
    "own-snapshot.db: the operator's",
];
const SITE: [&str; 4] = [
    "audit policy.yaml: live",
    "enc.yaml: saved",
    "enc.yaml.before-restore: live",
    "more/webhook.yaml: saved",
];

#[test]
fn a_backup_leaves_only_its_archive() {
    let left: Vec<_> = backed_up().files().into_keys().filter(|path| path.starts_with(FOLDER)).collect();
    assert_eq!(left, [format!("{FOLDER}/backup.tar")]);
}

#[test]
fn the_snapshot_and_the_shared_keys_come_back_and_the_live_data_is_kept_beside() {
    let root = backed_up();
    restore(&root).unwrap();
    assert_eq!(below(&root, "/var/lib/etcd/"), RESTORED);
    assert_eq!(below(&root, "/etc/kubernetes/pki/"), SHARED_KEYS.map(|name| format!("{name}: {name}")));
    assert_eq!(root.read("/etc/kubernetes/ssl/ca.key").unwrap(), "ca.key");
    assert_eq!(below(&root, "/site/"), SITE);
    root.assert_order(&[
        "images pull --hosts-dir /etc/containerd/certs.d etcd",
        "--data-dir /var/lib/etcd/garboard-restored --bump-revision 1000000000 --mark-compacted",
        "systemctl stop kubelet",
        "end-process 5000002",
        "end-process 5000001",
        "mv member member.before-restore",
        "mv garboard-restored/member member",
    ]);
    assert_eq!(root.read("/stubs/tasks").unwrap(), "shop 5000003 RUNNING\n");
}

#[test]
fn nothing_is_swapped_without_restored_data() {
    let root = backed_up();
    let before = root.files();
    swap(&root).unwrap_err();
    assert_eq!(root.files(), before);
}

#[test]
fn the_live_data_stays_if_it_can_not_be_set_aside() {
    let mut root = backed_up();
    root.failing = "mv member *";
    restore(&root).unwrap_err();
    assert_eq!(root.read("/var/lib/etcd/member/db").unwrap(), "live");
}

#[test]
fn a_restore_that_was_cut_off_at_any_change_or_not_at_all_can_be_run_again() {
    let whole = backed_up();
    let first = whole.log().len();
    restore(&whole).unwrap();
    let last = whole.log().len();
    for changes in first..=last {
        let mut root = backed_up();
        root.cut_after = changes;
        assert_eq!(restore(&root).is_ok(), changes == last);
        root.cut_after = 1000;
        restore(&root).unwrap();
        assert_eq!(below(&root, "/var/lib/etcd/"), RESTORED, "after {changes} changes");
        assert_eq!(below(&root, "/site/"), SITE, "after {changes} changes");
        assert_eq!(below(&root, "/etc/"), below(&whole, "/etc/"), "after {changes} changes");
    }
}
