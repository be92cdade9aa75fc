//! kubeadm, and what it starts: API servers, kubelets and etcd's members.
//!
//! A node's facts steer it: `fails at` names the phase at which init or join gives up, and `api down`
//! and `kubelet down` keep those from answering.

use garboard_sdk::{
    Code, Json, json,
    testing::{Bed, Call, FakeNode, HttpCall, HttpReply, Reply, World},
};

use super::printed;

pub const CA: &str = include_str!("../bootstrap/ca.crt");
pub const API_SERVER: &str = "/etc/kubernetes/manifests/kube-apiserver.yaml";
pub const KUBELET_CONF: &str = "/etc/kubernetes/kubelet.conf";
pub const KUBELET_CONFIG: &str = "/var/lib/kubelet/config.yaml";
pub const KUBELET_FLAGS: &str = "/var/lib/kubelet/kubeadm-flags.env";
pub const CRI_SOCKET: &str = "kubeadm.alpha.kubernetes.io/cri-socket";
/// An argument or a kubelet field with this in its name keeps the component from starting.
pub const FATAL: &str = "no-such";

pub const PODS: [(&str, &str); 4] = [
    ("kube-apiserver", "/apiServer"),
    ("kube-controller-manager", "/controllerManager"),
    ("kube-scheduler", "/scheduler"),
    ("etcd", "/etcd/local"),
];

pub fn install(bed: &mut Bed) {
    bed.on_label("look for kubeadm's files", |call| {
        let paths = call.argv[4..].to_vec();
        let node = call.node();
        let line = |path: &String| {
            let text = node.text(path).unwrap_or_default();
            let server = text.lines().find_map(|line| line.trim().strip_prefix("server: "));
            format!("{path} {}\n", server.unwrap_or_default())
        };
        Reply::out(paths.iter().filter(|path| node.exists(path)).map(line).collect::<String>())
    });
    bed.on_label("list the files that the control plane reads", |call| {
        let paths = call.argv[4..].to_vec();
        let is_below =
            |file: &&String| paths.iter().any(|path| format!("{file}/").starts_with(&format!("{path}/")));
        Reply::out(
            call.node().files.keys().filter(is_below).map(|file| format!("{file}\n")).collect::<String>(),
        )
    });
    bed.on_label("list the node's addresses", |call| {
        let node = call.node();
        let own = node.fact("eth1").as_str().unwrap_or(&node.info.cluster_address);
        Reply::out(printed::at(own, printed::ADDRESSES))
    });
    bed.on_label("resolve the node's address", |call| {
        Reply::out(call.node().fact("resolves to").as_str().unwrap())
    });
    bed.on_label("read the control plane's clock", |_| Reply::out("1800000000\n"));
    bed.on_label("gather the kubelet's status and log", |_| {
        Reply::out("kubelet[812]: failed to run Kubelet\n")
    });
    bed.on_label("point kubeconfigs at loopback", |call| {
        let (server, paths) = (call.argv[4].clone(), call.argv[5..].to_vec());
        for path in paths {
            call.node().write(&path, kubeconfig(&server));
        }
        Reply::ok()
    });
    bed.on_label("restart the kubeconfigs' users", |_| Reply::ok());
    bed.on_label("stop trusting the cluster's CA", |call| {
        let path = call.argv[4].clone();
        call.node().remove(&path);
        Reply::ok()
    });
    bed.on(["update-ca-certificates"], |_| Reply::ok());
    bed.on(["systemctl", "restart", "kubelet"], |call| {
        start_kubelet(call.node());
        Reply::ok()
    });
    bed.on(["kubeadm", "config", "validate"], |_| Reply::out("ok\n"));
    bed.on(["kubeadm", "init"], init);
    bed.on(["kubeadm", "join"], join);
    bed.on(["kubeadm", "init", "phase"], phase);
    bed.on_create("SubjectAccessReview", |_, _| json!({ "status": { "allowed": true } }));
    bed.on_http("GET", "http://127.0.0.1:10248/healthz", |call| {
        let node = call.world.node(call.via.unwrap());
        let is_broken = node.fact("kubelet down") == true
            || node.text(KUBELET_CONFIG).is_none_or(|it| it.contains(FATAL));
        if is_broken { HttpReply::error(Code::Unreachable) } else { HttpReply::new(200, "ok") }
    });
    bed.on_http("GET", "https://192.0.2.", livez);
    bed.on_http("GET", "https://127.0.0.1:", livez);
    bed.on_http("POST", "https://127.0.0.1:2379/v3/cluster/member/", etcd);
    bed.controller(mirror_pods);
    // Each attempt has secrets of its own, and a later run deletes those that a cut-off one left.
    bed.repeatable("apply Secret kube-system/bootstrap-token-");
    bed.repeatable("kubeadm init phase upload-certs");
    bed.repeatable("delete Secret kube-system/kubeadm-certs");
}

pub fn api_image(node: &FakeNode) -> Option<String> {
    let manifest = node.text(API_SERVER)?;
    manifest.split(['"', ' ', '\n']).find(|word| word.contains("kube-apiserver:v")).map(String::from)
}

pub fn start_kubelet(node: &mut FakeNode) {
    node.set("kubelet runs", super::machine::program(node, "kubelet"));
}

/// The documents of the file for `--config`.
pub fn documents(call: &Call) -> Vec<Json> {
    call.scratch_files["CONFIG"].split("\n---\n").map(|text| serde_saphyr::from_str(text).unwrap()).collect()
}

pub fn cluster_config(world: &World) -> Json {
    let map = world.cluster.get("ConfigMap", "kube-system", "kubeadm-config").unwrap();
    serde_saphyr::from_str(map["data"]["ClusterConfiguration"].as_str().unwrap()).unwrap()
}

/// As after a plain `kubeadm init` by hand, with these fields in its configuration.
pub fn init_by_hand(world: &mut World, name: &str, mut cluster: Json) {
    cluster["apiVersion"] = "kubeadm.k8s.io/v1beta4".into();
    cluster["kind"] = "ClusterConfiguration".into();
    if cluster["kubernetesVersion"].is_null() {
        cluster["kubernetesVersion"] = "v1.34.3".into();
    }
    let node = world.node(name);
    let ours =
        json!({ "localAPIEndpoint": { "advertiseAddress": node.info.cluster_address, "bindPort": 6443 } });
    write_credentials(node, &cluster, true);
    write_manifests(node, &ours, &cluster, &PODS);
    write_kubelet(node, &ours);
    add_member(world, name, false);
    upload(world, name, &cluster, "");
}

fn kubeconfig(server: &str) -> String {
    printed::ADMIN_CONF.replace("https://ADDRESS:6443", server)
}

fn keep_or_write(node: &mut FakeNode, path: &str, content: &str) {
    if !node.exists(path) {
        node.write(path, content).mode = 0o600;
    }
}

pub fn write_credentials(node: &mut FakeNode, cluster: &Json, is_first: bool) {
    let own = format!("{}:6443", node.info.cluster_address);
    let config = kubeconfig(&format!("https://{}", cluster["controlPlaneEndpoint"].as_str().unwrap_or(&own)));
    for name in ["admin", "controller-manager", "scheduler", "super-admin", "kubelet"]
        .iter()
        .take(if is_first { 5 } else { 3 })
    {
        keep_or_write(node, &format!("/etc/kubernetes/{name}.conf"), &config);
    }
    keep_or_write(node, "/etc/kubernetes/pki/ca.crt", CA);
    for name in ["etcd/ca.crt", "apiserver-etcd-client.crt", "apiserver-etcd-client.key"] {
        keep_or_write(node, &format!("/etc/kubernetes/pki/{name}"), &format!("PEM of {name}"));
    }
}

fn flags(arguments: Option<&Json>) -> Vec<String> {
    let flag = |name: &str, value: &Json| format!("--{name}={}", value.as_str().unwrap());
    match arguments {
        Some(Json::Array(all)) => {
            all.iter().map(|it| flag(it["name"].as_str().unwrap(), &it["value"])).collect()
        }
        Some(Json::Object(all)) => all.iter().map(|(name, value)| flag(name, value)).collect(),
        _ => Vec::new(),
    }
}

fn patches(node: &FakeNode, ours: &Json, target: &str) -> Vec<Json> {
    let Some(folder) = ours["patches"]["directory"].as_str() else { return Vec::new() };
    assert!(node.exists(folder), "kubeadm refuses a folder of patches that doesn't exist");
    let names = node.entries(folder).into_iter().filter(|name| name.starts_with(target));
    names
        .map(|name| serde_json::from_str(&node.text(&format!("{folder}/{name}")).unwrap()).unwrap())
        .collect()
}

/// Patches are listed in the manifest, and of their effects only those on the probe's host and on variables are shown.
pub fn write_manifests(node: &mut FakeNode, ours: &Json, cluster: &Json, pods: &[(&str, &str)]) {
    let endpoint = ours.get("localAPIEndpoint").unwrap_or(&ours["controlPlane"]["localAPIEndpoint"]);
    let address = endpoint["advertiseAddress"].as_str().unwrap();
    for (name, section) in pods.iter().filter(|pod| pod.0 != "etcd" || cluster["etcd"]["external"].is_null())
    {
        let mut container = printed::container(name, address);
        let command = container["command"].as_array_mut().unwrap();
        command.push(format!("--secure-port={}", endpoint["bindPort"]).into());
        command.extend(flags(cluster.pointer(&format!("{section}/extraArgs"))).into_iter().map(Json::from));
        if let Some(version) = cluster["kubernetesVersion"].as_str() {
            container["image"] = container["image"].as_str().unwrap().replace("v1.33.4", version).into();
        }
        let patches = patches(node, ours, name);
        let host = "/spec/containers/0/livenessProbe/httpGet/host";
        if let Some(host) = patches.iter().find_map(|patch| patch.pointer(host)) {
            container["livenessProbe"]["httpGet"]["host"] = host.clone();
        }
        if let Some(variables) = patches.iter().find_map(|patch| patch.pointer("/spec/containers/0/env")) {
            container["env"] = variables.clone();
        }
        let mut pod = json!({ "spec": { "containers": [container] }, "patches": patches });
        if let Some(Json::Array(volumes)) = cluster.pointer(&format!("{section}/extraVolumes")) {
            let source = |it: &Json| json!({ "name": it["name"], "hostPath": { "path": it["hostPath"] } });
            pod["spec"]["volumes"] = volumes.iter().map(source).collect();
            pod["spec"]["containers"][0]["volumeMounts"] = volumes.clone().into();
        }
        node.write(&format!("/etc/kubernetes/manifests/{name}.yaml"), pod.to_string()).mode = 0o600;
    }
}

pub fn write_kubelet(node: &mut FakeNode, ours: &Json) {
    let mut config = json!({ "kind": "KubeletConfiguration", "healthzPort": 10248, "syncFrequency": "1m0s" });
    for patch in patches(node, ours, "kubeletconfiguration") {
        config.as_object_mut().unwrap().extend(patch.as_object().unwrap().clone());
    }
    node.write(KUBELET_CONFIG, config.to_string());
    start_kubelet(node);
    let flags = flags(ours.pointer("/nodeRegistration/kubeletExtraArgs")).join(" ");
    node.write(KUBELET_FLAGS, format!("KUBELET_KUBEADM_ARGS=\"{flags}\"\n"));
}

fn object(kind: &str, namespace: &str, name: &str, data: Json) -> Json {
    let version = if matches!(kind, "Deployment" | "DaemonSet") { "apps/v1" } else { "v1" };
    json!({ "apiVersion": version, "kind": kind, "metadata": { "namespace": namespace, "name": name }, "data": data })
}

fn register(world: &mut World, name: &str) {
    world
        .cluster
        .insert(json!({ "apiVersion": "v1", "kind": "Node", "metadata": { "name": name.to_lowercase() } }));
}

fn registered<'a>(world: &'a mut World, name: &str) -> &'a mut Json {
    world.cluster.get_mut("Node", "", &name.to_lowercase()).unwrap()
}

fn mark_control_plane(world: &mut World, name: &str) {
    let (node, role) = (registered(world, name), "node-role.kubernetes.io/control-plane");
    node["metadata"]["labels"][role] = "".into();
    node["spec"]["taints"] = json!([{ "key": role, "effect": "NoSchedule" }]);
}

fn upload(world: &mut World, name: &str, cluster: &Json, skipped: &str) {
    world.cluster.unreachable = false;
    register(world, name);
    mark_control_plane(world, name);
    let mut whole = printed::cluster_defaults();
    if cluster["apiVersion"] == "kubeadm.k8s.io/v1beta3" {
        // That version has no such fields.
        whole.as_object_mut().unwrap().retain(|key, _| key != "certificateValidityPeriod" && key != "proxy");
    }
    whole.as_object_mut().unwrap().extend(cluster.as_object().unwrap().clone());
    let mut add = |kind, namespace, name, data| world.cluster.insert(object(kind, namespace, name, data));
    add("ConfigMap", "kube-system", "kubeadm-config", json!({ "ClusterConfiguration": whole.to_string() }));
    add(
        "ConfigMap",
        "kube-system",
        "kubelet-config",
        json!({ "kubelet": "kind: KubeletConfiguration\nhealthzPort: 10248\nsyncFrequency: 1m0s\n" }),
    );
    add("ConfigMap", "kube-public", "cluster-info", json!({}));
    add("Deployment", "kube-system", "coredns", json!({}));
    if !skipped.contains("addon/kube-proxy") {
        add("DaemonSet", "kube-system", "kube-proxy", json!({}));
    }
}

pub fn members(world: &mut World) -> &mut Vec<Json> {
    world.facts.entry("etcd".into()).or_insert(json!([])).as_array_mut().unwrap()
}

pub fn add_member(world: &mut World, name: &str, is_learner: bool) {
    let node = world.node(name);
    node.write("/var/lib/etcd/member/wal", "");
    let address = node.info.cluster_address.clone();
    let id = format!("10{}", address.rsplit('.').next().unwrap());
    members(world).retain(|member| member["ID"] != id);
    let mut member = printed::json(&address, printed::ETCD_MEMBERS)["members"][0].take();
    (member["ID"], member["name"]) = (id.into(), name.into());
    if is_learner {
        member["isLearner"] = true.into();
    }
    members(world).push(member);
}

/// The preflight checks that an earlier attempt fails: on a control plane, all that the real one did.
fn refusal(call: &mut Call) -> Option<Reply> {
    let ignored = call.option("--ignore-preflight-errors").unwrap_or_default();
    if ignored == "all" || call.option("--skip-phases").is_some_and(|it| it.contains("preflight")) {
        return None;
    }
    let is_join = call.argv[1] == "join";
    let node = call.node();
    let mut lines: Vec<_> = printed::PREFLIGHT.lines().filter(|_| node.exists(API_SERVER)).collect();
    lines.extend(
        (is_join && node.exists(KUBELET_CONF))
            .then_some("\t[ERROR FileAvailable--etc-kubernetes-kubelet.conf]: exists"),
    );
    lines.retain(|line| !ignored.split(',').any(|check| line.contains(&format!("[ERROR {check}]"))));
    (!lines.is_empty()).then(|| Reply::fail(1, lines.join("\n")))
}

fn gives_up(call: &mut Call, phase: &str) -> Option<Reply> {
    (call.node().fact("fails at") == phase)
        .then(|| Reply::fail(1, format!("error execution phase {phase}\n")))
}

pub fn init(call: &mut Call) -> Reply {
    let (all, name) = (documents(call), call.node_name.unwrap());
    let (ours, cluster) = (&all[0], &all[1]);
    let skipped = call.option("--skip-phases").unwrap_or(ours["skipPhases"].to_string());
    if let Some(reply) = refusal(call) {
        return reply;
    }
    write_credentials(call.node(), cluster, true);
    write_manifests(call.node(), ours, cluster, &PODS);
    write_kubelet(call.node(), ours);
    if cluster["etcd"]["external"].is_null() {
        add_member(call.world, name, false);
    }
    call.world.cluster.unreachable = false;
    if let Some(reply) = gives_up(call, "wait-control-plane") {
        return reply;
    }
    if !skipped.contains("upload-config") {
        upload(call.world, name, cluster, &skipped);
        let id = &ours["bootstrapTokens"][0]["token"].as_str().unwrap()[..6];
        let mut token = object("Secret", "kube-system", &format!("bootstrap-token-{id}"), json!({}));
        token["type"] = "bootstrap.kubernetes.io/token".into();
        call.world.cluster.insert(token);
    }
    Reply::out("Your Kubernetes control-plane has initialized successfully!\n")
}

pub fn phase(call: &mut Call) -> Reply {
    let all = documents(call);
    match call.argv[3].as_str() {
        "certs" | "mark-control-plane" | "kubelet-finalize" => {}
        "kubelet-start" => write_kubelet(call.node(), &all[0]),
        "kubeconfig" => write_credentials(call.node(), &all[1], true),
        "control-plane" => write_manifests(call.node(), &all[0], &all[1], &PODS[..3]),
        "etcd" => write_manifests(call.node(), &all[0], &all[1], &PODS[3..]),
        "upload-certs" => {
            assert!(call.argv.contains(&"--skip-certificate-key-print".into()));
            let mut secret = object("Secret", "kube-system", "kubeadm-certs", json!({}));
            secret["key"] = all[0]["certificateKey"].clone();
            call.world.cluster.insert(secret);
        }
        other => panic!("the fake kubeadm has no phase `{other}`"),
    }
    Reply::ok()
}

pub fn join(call: &mut Call) -> Reply {
    let (ours, name) = (documents(call).remove(0), call.node_name.unwrap());
    let (cluster, is_control_plane) = (cluster_config(call.world), ours["controlPlane"].is_object());
    let id = &ours["discovery"]["tlsBootstrapToken"].as_str().unwrap()[..6];
    assert!(call.world.cluster.get("Secret", "kube-system", &format!("bootstrap-token-{id}")).is_some());
    assert!(call.node().exists(ours["discovery"]["file"]["kubeConfigPath"].as_str().unwrap()));
    if call.argv.get(2).is_none_or(|word| word != "phase") {
        if let Some(reply) = refusal(call).or_else(|| gives_up(call, "preflight")) {
            return reply;
        }
        if is_control_plane {
            let uploaded = call.world.cluster.get("Secret", "kube-system", "kubeadm-certs").unwrap();
            assert_eq!(uploaded["key"], ours["controlPlane"]["certificateKey"]);
            write_credentials(call.node(), &cluster, false);
            write_manifests(call.node(), &ours, &cluster, &PODS);
        }
        keep_or_write(call.node(), "/etc/kubernetes/pki/ca.crt", CA);
        write_kubelet(call.node(), &ours);
        if let Some(reply) = gives_up(call, "kubelet-start") {
            return reply;
        }
        call.node().write(KUBELET_CONF, kubeconfig("https://192.0.2.1:6443")).mode = 0o600;
        register(call.world, name);
        if let Some(reply) = gives_up(call, "cri-socket") {
            return reply;
        }
        registered(call.world, name)["metadata"]["annotations"][CRI_SOCKET] =
            ours["nodeRegistration"]["criSocket"].clone();
    }
    if is_control_plane && cluster["etcd"]["external"].is_null() {
        assert!(
            !members(call.world).iter().any(|it| it["isLearner"] == true && it["name"] != name),
            "one learner at a time"
        );
        let is_slow = call.node().fact("stays a learner") == true;
        add_member(call.world, name, is_slow);
    }
    if let Some(reply) = gives_up(call, "control-plane-join") {
        return reply;
    }
    if is_control_plane {
        mark_control_plane(call.world, name);
    }
    Reply::out("This node has joined the cluster\n")
}

fn livez(call: &mut HttpCall) -> HttpReply {
    let host = call.url.trim_start_matches("https://").split(':').next().unwrap();
    if let Some(path) = call.url.split_once(":2379").map(|(_, path)| path) {
        let is_there = |node: &&FakeNode| match call.via == Some(&node.info.name) {
            true => host == "127.0.0.1",
            false => host == node.info.cluster_address,
        };
        return match call.world.nodes.values().find(is_there).filter(|node| !node.unreachable) {
            None => HttpReply::error(Code::Unreachable),
            Some(_) if path == "/version" => served(call, "etcd/server.crt"),
            Some(node) if node.fact("etcd alarm") == true => {
                HttpReply::new(503, r#"{"health":"false","reason":"ALARM NOSPACE"}"#)
            }
            Some(_) => HttpReply::new(200, printed::ETCD_HEALTH),
        };
    }
    let learners: Vec<_> = call.world.facts.get("etcd").and_then(Json::as_array).cloned().unwrap_or_default();
    let serves = |node: &FakeNode| {
        let is_there = match host {
            "127.0.0.1" => call.via == Some(&node.info.name),
            _ => {
                let vip = node.text("/etc/kubernetes/manifests/kube-vip.yaml").unwrap_or_default();
                node.text(API_SERVER).is_some_and(|it| {
                    it.split(['"', ' ', '\n'])
                        .any(|word| word.strip_prefix("--advertise-address=") == Some(host))
                }) || vip.contains(&format!("\"{host}\""))
            }
        };
        let is_learner = learners.iter().any(|it| it["name"] == node.info.name && it["isLearner"] == true);
        let is_up = !node.unreachable && node.fact("api down").is_null() && !is_learner;
        is_there && is_up && node.text(API_SERVER).is_some_and(|manifest| !manifest.contains(FATAL))
    };
    let has_detour = call.via.is_some_and(|via| call.world.nodes[via].fact("detour") == true);
    if has_detour || call.world.nodes.values().any(serves) {
        served(call, "apiserver.crt")
    } else {
        HttpReply::error(Code::Unreachable)
    }
}

/// The certificate is what the asking node's server read when it last started.
fn served(call: &mut HttpCall, name: &str) -> HttpReply {
    let read = call.via.and_then(|via| call.world.nodes[via].fact(&format!("serves {name}")).as_str());
    HttpReply::new(200, "ok").certificate(read.unwrap_or_default())
}

fn etcd(call: &mut HttpCall) -> HttpReply {
    assert!(call.trust.is_some() && call.client_certificate.is_some());
    let asked: Json = serde_json::from_str(&call.body).unwrap();
    let members = members(call.world);
    match call.url.rsplit('/').next().unwrap() {
        "remove" => members.retain(|member| member["ID"] != asked["ID"]),
        "promote" => {
            let member = members.iter_mut().find(|member| member["ID"] == asked["ID"]).unwrap();
            member.as_object_mut().unwrap().remove("isLearner");
        }
        _ => {}
    }
    let mut answer = printed::json("", printed::ETCD_MEMBERS);
    answer["members"] = members.clone().into();
    HttpReply::new(200, answer.to_string())
}

/// The manifest's text stands for its hash.
fn mirror_pods(world: &mut World) {
    for node in world.nodes.values() {
        for (component, _) in PODS {
            let name = format!("{component}-{}", node.info.name);
            let manifest = node.text(&format!("/etc/kubernetes/manifests/{component}.yaml"));
            let Some(manifest) = manifest else {
                world.cluster.remove("Pod", "kube-system", &name);
                continue;
            };
            const HASH: &str = "kubernetes.io/config.hash";
            if world
                .cluster
                .get("Pod", "kube-system", &name)
                .is_some_and(|pod| pod["metadata"]["annotations"][HASH] == manifest)
            {
                continue;
            }
            let mut pod = object("Pod", "kube-system", &name, json!({}));
            let ready = if manifest.contains(FATAL) { "False" } else { "True" };
            pod["metadata"]["annotations"] = json!({ HASH: manifest, "kubernetes.io/config.mirror": "" });
            pod["metadata"]["labels"] = json!({ "component": component, "tier": "control-plane" });
            let image =
                manifest.split(['"', ' ', '\n']).find(|word| word.contains(&format!("/{component}:")));
            pod["spec"] = json!({ "nodeName": node.info.name, "containers": [{ "image": image }] });
            pod["status"] =
                json!({ "phase": "Running", "conditions": [{ "type": "Ready", "status": ready }] });
            world.cluster.insert(pod);
        }
    }
}
