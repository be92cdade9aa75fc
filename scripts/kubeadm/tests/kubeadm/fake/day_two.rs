//! What the day-2 actions run: kubeadm's upgrade, the scripts that wipe, save and restore, and age.
//!
//! The scripts themselves are tested in tests/shell. A snapshot here is a list of objects.

use garboard_sdk::{
    Json, json,
    testing::{Bed, Call, FakeNode, Reply, World},
};

use super::{
    kubeadm::{self, API_SERVER, CA, PODS},
    machine,
};

const LEFT_BY_KUBERNETES: [&str; 10] = [
    "/etc/kubernetes",
    "/var/lib/kubelet",
    "/etc/cni/net.d",
    "/etc/garboard/bridge.sh",
    "/etc/garboard/bridge.table",
    "/etc/systemd/system/garboard-bridge.service",
    "/etc/garboard/vxlan.sh",
    "/etc/garboard/vxlan.table",
    "/etc/systemd/system/garboard-vxlan.service",
    "/var/lib/garboard-restore",
];

pub fn install(bed: &mut Bed) {
    upgrades(bed);
    restarts(bed);
    wipes(bed);
    backups(bed);
    restores(bed);
}

fn setting(fact: &'static str, value: impl Into<Json> + Clone) -> impl Fn(&mut Call) -> Reply {
    move |call| {
        call.node().set(fact, value.clone());
        Reply::ok()
    }
}

fn upgrades(bed: &mut Bed) {
    bed.on(["kubeadm", "upgrade"], upgrade);
    // kubeadm's own advice for an upgrade that was cut off is to run it again.
    bed.repeatable("kubeadm upgrade node");
    bed.repeatable("systemctl restart kubelet");
    bed.on_label("restart kube-vip", |_| Reply::ok());
    bed.on_label("look for a static pod's process", |_| Reply::out("1207\n"));
}

pub fn upgrade(call: &mut Call) -> Reply {
    let (config, name) = (kubeadm::documents(call).remove(0), call.node_name.unwrap());
    let own = machine::program(call.node(), "kubeadm").unwrap();
    let mut cluster = kubeadm::cluster_config(call.world);
    if call.node().fact("fails at") == "upgrade" {
        return Reply::fail(1, "error execution phase control-plane: couldn't upgrade control plane\n");
    }
    if call.argv[2] == "apply" {
        assert_eq!(config["apply"]["kubernetesVersion"], own);
        cluster["kubernetesVersion"] = own.as_str().into();
        let map = call.world.cluster.get_mut("ConfigMap", "kube-system", "kubeadm-config").unwrap();
        map["data"]["ClusterConfiguration"] = cluster.to_string().into();
    }
    assert_eq!(cluster["kubernetesVersion"], own, "`upgrade node` follows `upgrade apply`");
    let node = call.world.node(name);
    if node.exists(API_SERVER) {
        let mut ours = config[&call.argv[2]].clone();
        ours["localAPIEndpoint"] = json!({ "advertiseAddress": node.info.cluster_address, "bindPort": 6443 });
        kubeadm::write_manifests(node, &ours, &cluster, &PODS);
    }
    Reply::ok()
}

/// A new life has a new name each time, which a sweep leaves out of its comparisons.
fn new_life(call: &mut Call, fact: &str) -> Reply {
    let life = call.world.random(8);
    call.node().set(fact, life);
    Reply::ok()
}

fn restarts(bed: &mut Bed) {
    let life = |fact: &'static str| {
        move |call: &mut Call| Reply::out(call.node().fact(fact).as_str().unwrap_or("first"))
    };
    bed.on(["cat", "/proc/sys/kernel/random/boot_id"], life("boots"));
    bed.on(["systemctl", "show", "--property=InvocationID"], life("lives"));
    bed.on(["systemctl", "reboot"], |call| new_life(call, "boots"));
    bed.on_label("restart containerd, the kubelet and the control plane", |call| new_life(call, "lives"));
    bed.on(["test", "-w", "/etc/systemd/system"], |call| {
        Reply::ok_if(call.node().fact("read-only /etc") != true)
    });
    bed.on(["systemctl", "disable", "--now", "kubelet"], setting("unit kubelet", "inactive disabled"));
    bed.on_label("renew the certificates, and restart their users", |call| {
        let is_stuck = call.node().fact("keeps its certificate") == true;
        for name in ["apiserver.crt", "etcd/server.crt"] {
            call.node()
                .write(&format!("/etc/kubernetes/pki/{name}"), "-----BEGIN-----\nbmV3\n-----END-----\n");
            call.node().set(&format!("serves {name}"), if is_stuck { "old" } else { "new" });
        }
        call.node().set("api down", Json::Null);
        Reply::ok()
    });
    bed.on_label("read the certificates", |call| {
        let body: String = CA.lines().filter(|line| !line.starts_with('-')).collect();
        let line = format!("file /etc/kubernetes/pki/ca.crt {body}\n");
        Reply::out(if call.node().exists("/etc/kubernetes/pki/ca.crt") { line } else { String::new() })
    });
}

fn wipes(bed: &mut Bed) {
    bed.on_label("look for what Kubernetes has left", |call| {
        let node = call.node();
        let left = LEFT_BY_KUBERNETES.iter().filter(|path| node.exists(path));
        let holder = node.fact("holds etcd's data").as_str().map(|name| format!("holder {name}\n"));
        Reply::out(left.map(|path| format!("path {path}\n")).chain(holder).collect::<String>())
    });
    bed.on_label("wipe Kubernetes' containers, data, keys and network", |call| {
        let data = call.env["ETCD_DATA"].clone();
        let node = call.node();
        LEFT_BY_KUBERNETES.into_iter().chain([&*data]).for_each(|path| node.remove(path));
        ["kubelet runs", "routes", "bridge unit", "detour"]
            .iter()
            .for_each(|fact| node.set(fact, Json::Null));
        if !call.world.nodes.values().any(|node| node.exists(API_SERVER)) {
            call.world.cluster = Default::default();
            call.world.cluster.unreachable = true;
            call.world.facts.remove("etcd");
        }
        Reply::ok()
    });
    bed.on_label("lead the endpoint to another control plane for the join", setting("detour", true));
    bed.on_label("lead the endpoint to this node again", setting("detour", Json::Null));
    bed.on_label("look at what was added", |call| {
        let (mark, ledger) = (call.argv[4].clone(), call.argv[5].clone());
        let node = call.node();
        let added: String =
            node.text(&ledger).unwrap_or_default().lines().map(|line| format!("added {line}\n")).collect();
        let is_ours = |path: &&String| {
            let is_marked = node.text(path).unwrap().starts_with(&mark) && !path.ends_with("config.toml");
            is_marked || path.starts_with("/etc/apt/keyrings/garboard-")
        };
        let ours: String = machine::paths_below(node, "/etc")
            .iter()
            .filter(is_ours)
            .map(|path| format!("ours {path}\n"))
            .collect();
        let links: String =
            machine::paths_below(node, "/opt/cni/bin").iter().map(|path| format!("link {path}\n")).collect();
        let folders =
            ["/opt/cni/bin"].iter().filter(|path| node.exists(path)).map(|path| format!("folder {path}\n"));
        Reply::out(machine::common(node) + &added + &ours + &links + &folders.collect::<String>())
    });
    bed.on(["systemctl", "unmask", "swap.target"], setting("swap-unit swap.target", Json::Null));
    bed.repeatable("systemctl unmask");
}

fn snapshot(world: &World) -> Vec<Json> {
    let kinds = ["ConfigMap", "Node", "Deployment", "DaemonSet"];
    kinds.iter().flat_map(|kind| world.cluster.all(kind)).cloned().collect()
}

/// A key `secret-NAME` opens what was encrypted to `age1NAME`.
fn backups(bed: &mut Bed) {
    bed.on_label("save etcd and the cluster's keys", |call| {
        let mut archive = json!({ "backup.json": call.stdin, "snapshot.db": snapshot(call.world) });
        for path in call.env["FILES"].clone().lines() {
            archive[path] = call.node().text(path).unwrap().into();
        }
        let path = format!("{}/{}", call.argv[5], call.argv[6]);
        call.node().write(&path, archive.to_string()).mode = 0o600;
        Reply::ok()
    });
    bed.on_label("look for the snapshot from before an upgrade", |call| {
        let path = call.argv[4].clone();
        Reply::out(if call.node().exists(&path) { "1767225600\n" } else { "" })
    });
    bed.on_program(["age", "--encrypt"], |call| Reply::out(format!("{}:{}.", call.argv[3], call.stdin)));
    bed.on_program(["age", "--decrypt"], |call| {
        let recipient = call.scratch_files["IDENTITY"].trim().replace("secret-", "age1");
        match call.stdin.strip_prefix(&format!("{recipient}:")).map(|rest| rest.strip_suffix('.')) {
            None => Reply::fail(1, "age: error: no identity matched any of the recipients\n"),
            Some(None) => Reply::fail(1, "age: error: failed to decrypt and authenticate payload chunk\n"),
            Some(Some(plain)) => Reply::out(plain),
        }
    });
}

fn archive(node: &FakeNode) -> Json {
    node.text("/var/lib/garboard-restore/backup.tar").unwrap().parse().unwrap()
}

fn restores(bed: &mut Bed) {
    bed.on_label("read what the backup holds", |call| {
        Reply::out(archive(call.node())["backup.json"].as_str().unwrap())
    });
    bed.on(["kubeadm", "config", "images", "pull"], |_| Reply::ok());
    bed.on_label("make etcd's data from the snapshot", |call| {
        let node = call.node();
        node.write("/var/lib/etcd/garboard-restored", archive(node)["snapshot.db"].to_string());
        Reply::ok()
    });
    bed.on_label("place the cluster's keys", |call| {
        call.node().write("/etc/kubernetes/pki/ca.crt", CA).mode = 0o600;
        Reply::ok()
    });
    bed.on_label("place the files that the control plane reads", |call| {
        for path in call.argv[6..].iter() {
            let saved = archive(call.node())[path].clone();
            call.node().write(path, saved.as_str().unwrap());
        }
        Reply::ok()
    });
    bed.on_label("stop the control plane", setting("api down", true));
    bed.on_label("put the restored data in place", |call| {
        let file = call.node().files.remove("/var/lib/etcd/garboard-restored").unwrap();
        call.world.facts.insert("restored".into(), serde_json::from_slice(&file.content).unwrap());
        kubeadm::add_member(call.world, call.node_name.unwrap(), false);
        Reply::ok()
    });
    bed.on(["systemctl", "start", "kubelet"], |call| {
        call.node().set("api down", Json::Null);
        if let Some(Json::Array(objects)) = call.world.facts.remove("restored") {
            call.world.cluster = Default::default();
            objects.into_iter().for_each(|object| call.world.cluster.insert(object));
        }
        Reply::ok()
    });
}
