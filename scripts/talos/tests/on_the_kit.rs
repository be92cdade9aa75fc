//! The workflow on fakes. tests/e2e/talos.rs has the real programs.

use garboard_sdk::{
    Code, Json, json,
    json::{items, text},
    testing::{Bed, Call, Outcome, Reply},
};
use garboard_talos::workflow;

const COMPONENTS: [&str; 4] = ["kubelet", "kube-apiserver", "kube-controller-manager", "kube-scheduler"];
const SECRETS: &str = "site/talsecret.yaml";

fn bed() -> Bed {
    let settings = json!({
        "directory": "site",
        "cluster": { "id": 1, "name": "lab", "kubernetes_version": "1.34.3" },
        "proxmox": { "endpoint": "https://pve.example.com", "storage": "fast", "token": { "secret": "token" } },
        "image": { "version": "1.12.4" },
        "network": { "cidr": "192.0.2.0/24", "gateway": "192.0.2.254" },
        "cilium": { "install": "if-absent" },
        "settle": "10s",
        "timeout": "30s",
    });
    let mut bed = Bed::new(workflow, settings);
    bed.secret("token", "correct-horse-battery");
    for (id, name, group) in
        [(101, "cp-1", "control-plane"), (102, "cp-2", "control-plane"), (121, "wk-1", "worker")]
    {
        bed.add_node(name, [group]).info.vars.insert("vm".into(), json!({ "id": id }));
        let status = json!({ "conditions": [{ "type": "Ready", "status": "True" }] });
        bed.world.cluster.insert(json!({ "kind": "Node", "metadata": { "name": name }, "status": status }));
    }
    bed.world.operator.write("site/terraform/main.tf", "");
    bed.world.cluster.server_info.insert("/readyz".into(), "ok".into());
    bed.on_program(["tofu"], tofu);
    bed.on_program(["talosctl"], talosctl);
    bed.on_program(["helm"], helm);
    bed.on_program(["talhelper", "--help"], |_| Reply::ok());
    bed.on_program(["talhelper", "genconfig"], talhelper);
    for harmless in [
        "tofu init",
        "tofu plan",
        "talhelper",
        "write site/terraform/garboard.tfplan",
        "remove site/terraform/garboard.tfplan",
    ] {
        bed.repeatable(harmless);
    }
    bed
}

/// A config has the images, and the node's patches as they are.
fn talhelper(call: &mut Call) -> Reply {
    let input = format!("site/{}", call.option("--config-file").unwrap());
    let input: Json = serde_json::from_str(&call.node().text(&input).unwrap()).unwrap();
    let version = text(&input["kubernetesVersion"]);
    for node in items(&input["nodes"]) {
        let components = if node["controlPlane"] == true { &COMPONENTS[..] } else { &COMPONENTS[..1] };
        let images: String =
            components.iter().map(|name| format!("image: example.com/{name}:{version}\n")).collect();
        let patches: Vec<_> = items(&node["patches"]).iter().map(text).collect();
        let config = format!("{images}key: the-authority's-key\n{}", patches.join("\n"));
        call.node().write(&format!("site/private/lab-{}.yaml", text(&node["hostname"])), config);
    }
    call.node().write("site/private/talosconfig", "a client's certificate");
    Reply::ok()
}

/// The operator's fact `vms` says that they are made, and a node's `stale vm` that its VM is to be updated.
fn tofu(call: &mut Call) -> Reply {
    let has = |word: &str| call.argv.iter().any(|one| one == word);
    let (is_made, destroys) = (call.world.operator.fact("vms") == true, has("-destroy"));
    let address = |name: &str| format!("proxmox_virtual_environment_vm.node[\"{name}\"]");
    let is_whole = !call.argv.iter().any(|word| word.starts_with("-target="));
    let stale = call.world.nodes.iter().filter(|(_, node)| !node.fact("stale vm").is_null());
    let updated: Vec<_> = stale
        .map(|(name, _)| name.clone())
        .filter(|name| is_whole || has(&format!("-target={}", address(name))))
        .collect();
    let event = |name: &String| {
        let change = json!({ "action": "update", "resource": { "addr": address(name) } });
        format!("{}\n", json!({ "type": "planned_change", "change": change }))
    };
    match call.argv[1].as_str() {
        "state" if is_made => Reply::out("vm"),
        "state" => Reply::fail(1, "No state file was found!"),
        "output" => Reply::out(r#"{"id":1,"name":"lab"}"#),
        "plan" if has("-json") => {
            if has("-out=garboard.tfplan") {
                let plan = json!({ "destroys": destroys, "updates": updated });
                call.node().write("site/terraform/garboard.tfplan", plan.to_string());
            }
            Reply::out(updated.iter().map(event).collect::<String>())
        }
        "plan" if has("-detailed-exitcode") && (is_made == destroys || !updated.is_empty()) => {
            Reply::out("Plan").status(2)
        }
        "apply" => {
            let plan: Json =
                serde_json::from_str(&call.node().text("site/terraform/garboard.tfplan").unwrap()).unwrap();
            assert!(items(&plan["updates"]).len() <= 1, "VMs restart together: {plan}");
            if let Some(name) = plan["updates"][0].as_str() {
                let node = call.world.nodes.get_mut(name).unwrap();
                node.unreachable = node.facts.remove("stale vm").unwrap() == "won't boot";
                return Reply::ok();
            }
            call.node().set("vms", plan["destroys"] == false);
            call.world.nodes.values_mut().for_each(|node| node.facts.clear());
            Reply::ok()
        }
        _ => Reply::ok(),
    }
}

fn image_of<'a>(config: &'a str, component: &str) -> &'a str {
    let mut images = config.lines().filter_map(|line| line.strip_prefix("image: "));
    images.find(|image| image.contains(component)).unwrap_or_default()
}

fn minor_of(config: &str, component: &str) -> Option<u32> {
    image_of(config, component).rsplit('.').nth(1)?.parse().ok()
}

/// It has rolled out.
fn add_on(kind: &str, name: &str, tag: &str) -> Json {
    let containers = json!([{ "name": name, "image": format!("example.com/{name}:{tag}"), "args": ["own"] }]);
    json!({
        "apiVersion": "apps/v1", "kind": kind, "metadata": { "name": name, "namespace": "kube-system" },
        "spec": { "replicas": 1, "template": { "spec": { "containers": containers } } },
        "status": {
            "observedGeneration": 9, "replicas": 1, "updatedReplicas": 1, "availableReplicas": 1,
            "desiredNumberScheduled": 1, "updatedNumberScheduled": 1, "numberAvailable": 1,
        },
    })
}

/// A config with `breaks` in it makes its node unhealthy, which Talos reports from the second look on.
fn talosctl(call: &mut Call) -> Reply {
    let Some(address) = call.option("--nodes") else {
        return match call.argv[1].as_str() {
            "version" => Reply::out("Client:\n\tTag: v1.12.6\n"),
            _ => Reply::out(json!({ "certs": { "os": { "key": "the-authority's-key" } } }).to_string()),
        };
    };
    let has = |word: &str| call.argv.iter().any(|one| one == word);
    let config = call.option("--file").and_then(|path| call.world.operator.text(&path));
    if let Some(config) = config.as_ref().filter(|_| !has("--dry-run")) {
        let configs = call.world.nodes.values().map(|node| text(node.fact("config")));
        let oldest = configs.filter_map(|config| minor_of(config, "kube-apiserver")).min();
        for component in COMPONENTS.into_iter().filter(|name| *name != "kube-apiserver") {
            assert!(
                oldest.is_none() || minor_of(config, component) <= oldest,
                "{component} is ahead of an API server"
            );
        }
    }
    let (is_made, now) = (call.world.operator.fact("vms") == true, call.world.now.as_secs());
    let has_etcd = call.world.nodes.values().any(|node| node.fact("etcd") == true);
    let node = call.world.nodes.values_mut().find(|node| node.info.address == address).unwrap();
    let has_etcd = has_etcd && node.fact("alone") != true;
    let (is_configured, live) = (!node.fact("config").is_null(), text(node.fact("config")).to_owned());
    if !is_made || node.unreachable {
        return Reply::error(Code::Timeout);
    } else if has("--insecure") == is_configured {
        return Reply::fail(1, if is_configured { "tls: certificate required" } else { "unknown authority" });
    }
    let image = image_of(&live, "kube-apiserver");
    let spec = |spec: Json| Reply::out(json!({ "spec": spec }).to_string());
    match call.argv[1].as_str() {
        "get" if has("podstatus") => {
            return spec(
                json!({ "containerStatuses": [{ "name": "kube-apiserver", "ready": true, "image": image }] }),
            );
        }
        "get" if has("machinestatus") => {
            let is_broken = live.contains("breaks") && *node.fact("broken at") != now;
            let unmet = Vec::from_iter(
                is_broken.then(|| json!({ "name": "services", "reason": "kubelet not healthy" })),
            );
            let stage = if is_configured { "running" } else { "maintenance" };
            return spec(json!({ "stage": stage, "status": { "unmetConditions": unmet } }));
        }
        "get" if has("manifests") => {
            return match call.argv[3].as_str() {
                _ if live.contains("no add-ons") => {
                    Reply::fail(1, "rpc error: code = NotFound desc = resource doesn't exist")
                }
                "10-kube-proxy" => {
                    spec(json!([add_on("DaemonSet", "kube-proxy", image.rsplit(':').next().unwrap())]))
                }
                _ => spec(json!([{ "kind": "ConfigMap" }, add_on("Deployment", "coredns", "v1.13.2")])),
            };
        }
        "get" => return Reply::out(image_of(&live, &call.argv[3])),
        "apply-config" if has("--dry-run") && config.as_ref() == Some(&live) => {
            return Reply::fail(0, "Config diff:\n\nNo changes.");
        }
        "apply-config" if has("--dry-run") && node.fact("long diff").is_string() => {
            let is_refused = has("try") && node.fact("long diff") == "reboots";
            return Reply::fail(is_refused.into(), "+  the last line of a long diff");
        }
        "apply-config" if has("--dry-run") => {
            let signed =
                |sign, config: &str| config.lines().map(|line| format!("{sign}{line}\n")).collect::<String>();
            let (old, new) = (signed('-', &live), signed('+', &config.unwrap()));
            return Reply::fail(0, format!("Config diff:\n\n--- a\n+++ b\n@@ -1 +1 @@\n{old}{new}"));
        }
        "apply-config" => {
            if config.as_ref().unwrap().contains("breaks") {
                node.set("broken at", now);
            }
            node.set("config", config);
        }
        "bootstrap" => node.set("etcd", true),
        "list" => {
            let empty = node.fact("listing").as_str().unwrap_or("NODE NAME\nn .");
            return Reply::out(if has_etcd { format!("{empty}\nmember") } else { empty.into() });
        }
        "read" => return Reply::out(format!("booted with {live}")),
        "service" => {
            return Reply::out(if has_etcd { "STATE Running\nHEALTH OK" } else { "STATE Preparing" });
        }
        _ => return Reply::out("the text of a kubeconfig"),
    }
    Reply::ok()
}

/// With the operator's fact `cilium crashes`, the pods of a new revision never become available.
fn helm(call: &mut Call) -> Reply {
    match call.argv[1].as_str() {
        "history" if call.node().fact("release").is_null() => Reply::fail(1, "Error: release: not found"),
        "history" => Reply::out(json!([call.node().fact("release")]).to_string()),
        "get" => Reply::out(call.node().fact("values").to_string()),
        "upgrade" => {
            let (description, chart) =
                (call.option("--description"), format!("cilium-{}", call.option("--version").unwrap()));
            let release =
                json!({ "revision": 1, "status": "deployed", "chart": chart, "description": description });
            call.node().set("release", release);
            let updated = if call.node().fact("cilium crashes") == true { 0 } else { 3 };
            call.world.cluster.insert(json!({
                "apiVersion": "apps/v1", "kind": "DaemonSet", "metadata": { "name": "cilium", "namespace": "kube-system" },
                "status": { "desiredNumberScheduled": 3, "updatedNumberScheduled": updated, "numberAvailable": 3 },
            }));
            Reply::ok()
        }
        _ => Reply::ok(),
    }
}

fn converged() -> Bed {
    let mut bed = bed();
    bed.apply().ok();
    bed
}

#[test]
fn an_apply_can_be_cut_off_anywhere_and_ends_with_a_whole_plan() {
    let mut bed = bed();
    bed.world.nodes.remove("cp-2");
    assert!(!bed.plan("apply").ok().known_after_apply().is_empty());
    let changed = bed.sweep("apply").changed();
    assert_eq!(changed.iter().filter(|change| change.contains("talosctl bootstrap")).count(), 1);
    assert!(bed.plan("apply").ok().assert_unchanged().known_after_apply().is_empty());
    assert_eq!(bed.world.outputs["api_host"].content, b"192.0.2.1");
    assert!(bed.world.cluster.published.is_some());
}

#[test]
fn a_rebuild_can_be_cut_off_anywhere_and_keeps_the_secrets() {
    let mut bed = converged();
    // Each rebuild makes the machines anew.
    for anew in [
        "tofu",
        "talosctl apply-config",
        "talosctl bootstrap",
        "write site/terraform/garboard.tfplan",
        "remove site/terraform/garboard.tfplan",
    ] {
        bed.every_run(anew);
    }
    let changed = bed.sweep("rebuild").changed();
    assert!(
        changed.iter().any(|change| change.contains("-target=proxmox_virtual_environment_vm.node -destroy"))
    );
    assert!(changed.iter().all(|change| !change.contains("talsecret")), "{changed:?}");
}

#[test]
fn a_silent_node_stops_new_secrets() {
    let mut bed = bed();
    bed.node("wk-1").unreachable = true;
    assert_eq!(bed.apply().failure().code, Code::Timeout);
    assert!(!bed.world.operator.exists(SECRETS));
}

#[test]
fn a_silent_control_plane_stops_a_bootstrap() {
    let mut bed = converged();
    bed.node("cp-1").set("etcd", false);
    bed.node("cp-2").unreachable = true;
    bed.only = vec!["etcd"];
    let outcome = bed.apply();
    assert!(outcome.failure().message.contains("cp-2") && outcome.changes.is_empty());
}

#[test]
fn an_empty_etcd_folder_is_recognised_wherever_the_heading_stands() {
    for listing in ["NODE        NAME\n192.0.2.1   .\n", ".\nNODE   NAME\n", ".\n"] {
        let mut bed = converged();
        bed.node("cp-1").set("etcd", false);
        bed.world.nodes.values_mut().for_each(|node| node.set("listing", listing));
        assert!(bed.apply().ok().changed().concat().contains("talosctl bootstrap"), "{listing}");
        bed.apply().ok().assert_unchanged();
    }
}

#[test]
fn a_long_diff_reboots_a_node_only_if_talos_needs_that() {
    for (diff, mode) in [("is harmless", "--mode no-reboot"), ("reboots", "--mode auto")] {
        let mut bed = converged();
        bed.node("wk-1").set("config", "an older one");
        bed.node("wk-1").set("long diff", diff);
        assert!(bed.apply().ok().changed().concat().contains(mode), "{diff}");
    }
}

#[test]
fn a_blank_first_control_plane_is_not_bootstrapped_beside_a_live_one() {
    let mut bed = converged();
    bed.node("cp-1").facts.remove("etcd");
    bed.node("cp-1").set("alone", true);
    bed.node("cp-2").set("etcd", true);
    let outcome = bed.apply();
    assert!(outcome.failure().message.contains("healthy on cp-1") && outcome.changes.is_empty());
}

#[test]
fn no_control_plane_reboots_while_another_is_down() {
    let mut bed = converged();
    bed.node("cp-1").set("config", "an older one");
    bed.node("cp-2").unreachable = true;
    let outcome = bed.apply();
    assert!(outcome.failure().message.contains("cp-2 to be up") && outcome.changes.is_empty());
}

#[test]
fn cilium_is_left_to_flux_once_it_exists() {
    let mut bed = converged();
    bed.settings["cilium"]["version"] = "1.21.0".into();
    assert_eq!(bed.apply().ok().changed(), ["write site/private/resolved.json (no diff)"]);
    bed.settings["cilium"]["install"] = "always".into();
    assert!(bed.apply().ok().changed().concat().contains("--version=1.21.0"));
}

#[test]
fn a_vms_settings_come_from_the_node_then_its_group_then_the_defaults() {
    let mut bed = bed();
    bed.settings["vm"] = json!({ "cores": 3, "memory": 2048, "tags": ["z", "a"] });
    bed.settings["vm_by_group"] = json!({ "worker": { "cores": 8, "memory": 8192 } });
    bed.node("wk-1").info.vars["vm"]["memory"] = 9000.into();
    bed.apply().ok();
    let written = bed.world.operator.text("site/terraform/garboard.auto.tfvars.json").unwrap();
    let nodes = &serde_json::from_str::<Json>(&written).unwrap()["nodes"];
    assert_eq!(
        json!([nodes["cp-1"]["cores"], nodes["wk-1"]["cores"], nodes["wk-1"]["memory"]]),
        json!([3, 8, 9000])
    );
    assert_eq!(nodes["wk-1"]["tags"], json!(["a", "z"]));
    assert_eq!(nodes["wk-1"]["networks"][0]["address"], "192.0.2.3/24");
}

#[test]
fn a_releases_marker_still_says_whose_the_folder_is() {
    let mut bed = bed();
    bed.world.operator.write("site/garboard-cluster.json", include_str!("released/1/garboard-cluster.json"));
    bed.plan("apply").ok();
    bed.settings["cluster"]["id"] = 2.into();
    assert!(bed.plan("apply").failure().message.contains("belongs to the cluster lab (id 1)"));
}

/// The last number of each address that got a config, in order.
fn reconfigured(outcome: &Outcome) -> Vec<String> {
    let applied = outcome.changed().into_iter().filter(|change| change.contains("apply-config"));
    applied.map(|change| change.split("192.0.2.").nth(1).unwrap()[..1].to_owned()).collect()
}

#[track_caller]
fn assert_refused(bed: &mut Bed, cause: &str) {
    let outcome = bed.apply();
    let changed = outcome.changed();
    assert!(outcome.failure().message.contains(cause), "{}", outcome.failure());
    assert!(
        changed.iter().all(|change| change.starts_with("write site/") || change.contains("talhelper")),
        "{changed:?}"
    );
}

#[test]
fn an_upgrade_goes_node_by_node_wherever_it_is_cut() {
    let mut bed = converged();
    bed.settings["cluster"]["kubernetes_version"] = "1.35.2".into();
    bed.plan("apply").ok();
    let outcome = bed.sweep("apply");
    assert_eq!(reconfigured(&outcome), ["1", "2", "1", "2", "3"]);
    assert!(outcome.reports.concat().contains("+image: example.com/kubelet:v1.35.2"));
    assert!(bed.world.nodes.values().all(|node| !text(node.fact("config")).contains("1.34")));

    bed.settings["cluster"]["kubernetes_version"] = "1.35.3".into();
    assert_eq!(reconfigured(&bed.apply().ok()), ["1", "2", "3"]);
}

fn with_add_ons(coredns: &str) -> Bed {
    let mut bed = converged();
    bed.world.cluster.insert(add_on("DaemonSet", "kube-proxy", "v1.34.3"));
    bed.world.cluster.insert(add_on("Deployment", "coredns", coredns));
    bed.settings["cluster"]["kubernetes_version"] = "1.35.2".into();
    bed
}

#[track_caller]
fn assert_add_ons(bed: &Bed, proxy: &str, coredns: &str) {
    for (kind, name, tag) in [("DaemonSet", "kube-proxy", proxy), ("Deployment", "coredns", coredns)] {
        assert_eq!(
            bed.world.cluster.get(kind, "kube-system", name).unwrap()["spec"],
            add_on(kind, name, tag)["spec"]
        );
    }
}

#[test]
fn one_upgraded_control_plane_keeps_all_else_behind_the_other_api_servers() {
    let mut bed = with_add_ons("v1.13.2");
    bed.chosen = Some(vec!["cp-1".into()]);
    assert_eq!(reconfigured(&bed.apply().ok()), ["1"]);
    assert_add_ons(&bed, "v1.34.3", "v1.13.2");
    bed.chosen = None;
    assert_eq!(reconfigured(&bed.apply().ok()), ["2", "1", "2", "3"]);
}

#[test]
fn kube_proxy_and_coredns_follow_an_upgrade_unless_they_are_newer_or_not_from_talos() {
    let mut bed = with_add_ons("v1.12.4");
    bed.sweep("apply");
    assert_add_ons(&bed, "v1.35.2", "v1.13.2");
    assert!(bed.plan("apply").ok().assert_unchanged().known_after_apply().is_empty());

    let mut newer = with_add_ons("v1.14.0");
    newer.apply().ok();
    assert_add_ons(&newer, "v1.35.2", "v1.14.0");

    let mut own = with_add_ons("v1.12.4");
    own.settings["cluster"]["patches"] = json!(["no add-ons"]);
    own.apply().ok();
    assert_add_ons(&own, "v1.34.3", "v1.12.4");
}

#[test]
fn an_add_on_that_does_not_roll_out_fails_every_run() {
    let mut bed = with_add_ons("v1.13.2");
    bed.world.cluster.get_mut("DaemonSet", "kube-system", "kube-proxy").unwrap()["status"]["numberAvailable"] =
        0.into();
    for _ in 0..2 {
        assert!(bed.apply().failure().message.contains("kube-proxy"));
    }
}

#[test]
fn a_downgrade_a_skipped_minor_and_a_kubelet_ahead_of_the_api_are_refused() {
    for (version, cause) in [("1.34.1", "would be a downgrade"), ("1.36.0", "would skip a minor")] {
        let mut bed = converged();
        bed.settings["cluster"]["kubernetes_version"] = version.into();
        let outcome = bed.apply();
        assert!(outcome.failure().message.contains(cause) && outcome.changes.is_empty());
        // A fresh checkout can ask the nodes only once it has generated the configs.
        bed.world.operator.files.remove("site/private/talosconfig");
        assert_refused(&mut bed, cause);
    }
    let mut bed = converged();
    bed.settings["cluster"]["kubernetes_version"] = "1.35.2".into();
    bed.chosen = Some(vec!["wk-1".into()]);
    assert_refused(&mut bed, "apply to the control planes first");
}

#[test]
fn a_bad_change_stops_at_one_node_in_every_run_and_can_be_undone() {
    let mut bed = converged();
    let good = bed.settings.clone();
    bed.settings["cluster"]["patches"] = json!(["breaks"]);
    bed.settings["cluster"]["kubernetes_version"] = "1.35.2".into();
    for expected in [&["1"][..], &[]] {
        let outcome = bed.apply();
        assert!(outcome.failure().message.contains("kubelet not healthy"), "{}", outcome.failure());
        assert_eq!(reconfigured(&outcome), expected);
    }
    bed.settings = good;
    assert_eq!(reconfigured(&bed.apply().ok()), ["1"]);
    bed.apply().ok().assert_unchanged();
}

#[test]
fn a_bad_change_takes_no_further_worker_in_a_second_run() {
    let mut bed = bed();
    bed.add_node("wk-2", ["worker"]).info.vars.insert("vm".into(), json!({ "id": 122 }));
    bed.skip = vec!["cilium"];
    bed.apply().ok();
    bed.settings["vm_by_group"] = json!({ "worker": { "patches": ["breaks"] } });
    assert_eq!([bed.apply(), bed.apply()].map(|outcome| reconfigured(&outcome).len()), [1, 0]);
}

#[test]
fn taking_a_node_over_shows_the_diff_without_secrets_and_needs_consent() {
    let mut bed = converged();
    bed.world.durable.clear();
    bed.refuses_consent = true;
    let theirs = "image: example.com/kubelet:v1.34.3\n  - content: |\n      open sesame\n    x: hunter2\n  - 192.0.2.53";
    bed.node("wk-1").set("config", theirs);
    let outcome = bed.apply();
    assert!(outcome.failure().code == Code::Waiting && outcome.changes.is_empty());
    let shown = "-  - content: |\n-      (hidden)\n-    x: (hidden)\n-  - 192.0.2.53";
    assert!(outcome.reports.concat().contains(shown), "{:?}", outcome.reports);
}

#[test]
fn vms_are_updated_one_at_a_time_wherever_that_is_cut() {
    let mut bed = converged();
    bed.world.nodes.values_mut().for_each(|node| node.set("stale vm", true));
    add_pod(&mut bed, json!([]));
    bed.plan("apply").ok();
    let outcome = bed.sweep("apply");
    assert_eq!(
        among(&outcome, &["evict", "tofu apply"]),
        ["tofu apply", "tofu apply", "evict", "tofu apply"]
    );
    assert_eq!(cordoned(&bed), [""; 0]);
}

/// A ReplicaSet's, on wk-1.
fn add_pod(bed: &mut Bed, volumes: Json) {
    let owners = json!([{ "kind": "ReplicaSet", "name": "web", "controller": true }]);
    bed.world.cluster.insert(json!({
        "apiVersion": "v1", "kind": "Pod",
        "metadata": { "namespace": "shop", "name": "web-1", "ownerReferences": owners },
        "spec": { "nodeName": "wk-1", "volumes": volumes },
    }));
}

/// For each change that holds one of these texts, that text.
fn among<'a>(outcome: &Outcome, texts: &[&'a str]) -> Vec<&'a str> {
    let held = |change: &String| texts.iter().copied().find(|text| change.contains(text));
    outcome.changed().iter().filter_map(held).collect()
}

fn cordoned(bed: &Bed) -> Vec<&str> {
    let nodes = bed.world.cluster.all("Node").filter(|node| node["spec"]["unschedulable"] == true);
    nodes.map(|node| text(&node["metadata"]["name"])).collect()
}

#[test]
fn a_config_drains_its_node_only_if_it_reboots_it() {
    for (diff, order) in [("is harmless", &["apply-config"][..]), ("reboots", &["evict", "apply-config"])] {
        let mut bed = converged();
        add_pod(&mut bed, json!([]));
        bed.node("wk-1").set("config", "an older one");
        bed.node("wk-1").set("long diff", diff);
        assert_eq!(among(&bed.sweep("apply"), &["evict", "apply-config"]), order);
        assert_eq!(cordoned(&bed), [""; 0]);
    }
}

#[test]
fn no_vm_is_updated_while_a_ready_node_could_not_be_drained() {
    let mut bed = converged();
    bed.world.nodes.values_mut().for_each(|node| node.set("stale vm", true));
    add_pod(&mut bed, json!([{ "name": "cache", "emptyDir": {} }]));
    let (mut allowed, mut unready, mut silent) = (bed.clone(), bed.clone(), bed.clone());
    silent.world.cluster.unreachable = true;
    for (bed, way_out) in [(&mut bed, "`drain.delete_local_data`"), (&mut silent, "`drain.enabled: false`")] {
        let outcome = bed.apply();
        assert!(outcome.failure().message.contains(way_out), "{}", outcome.failure());
        assert_eq!((among(&outcome, &["tofu apply"]).len(), cordoned(bed).len()), (0, 0));
    }
    allowed.settings["drain"] = json!({ "delete_local_data": true });
    bed.settings["drain"] = json!({ "enabled": false });
    unready.world.cluster.get_mut("Node", "", "wk-1").unwrap()["status"] = json!({});
    unready.skip = vec!["cilium"];
    let counts =
        [allowed, bed, unready].map(|mut bed| among(&bed.apply().ok(), &["evict", "tofu apply"]).len());
    assert_eq!(counts, [4, 3, 3]);
}

#[test]
fn objects_that_the_next_minor_has_dropped_stop_an_upgrade() {
    let mut bed = bed();
    bed.settings["image"]["version"] = "1.14.0".into();
    bed.settings["cluster"]["kubernetes_version"] = "1.36.3".into();
    bed.apply().ok();
    bed.settings["cluster"]["kubernetes_version"] = "1.37.1".into();
    let (version, metadata) = ("scheduling.k8s.io/v1alpha2", json!({ "namespace": "ml", "name": "train" }));
    bed.world.cluster.insert(json!({ "apiVersion": version, "kind": "PodGroup", "metadata": metadata }));
    assert_refused(&mut bed, "has no PodGroup of scheduling.k8s.io/v1alpha2");
    for path in ["site/private/talosconfig", "site/private/kubeconfig"] {
        bed.world.operator.files.remove(path);
    }
    assert_refused(&mut bed, "such as train; delete them first");
    bed.world.cluster.missing_kinds.insert("PodGroup".into());
    bed.apply().ok();
}

#[test]
fn a_vm_that_stays_down_stops_the_updates_and_nodes_narrows_them() {
    let stale = |bed: &Bed| bed.world.nodes.values().filter(|node| !node.fact("stale vm").is_null()).count();
    let mut bed = converged();
    bed.world.nodes.values_mut().for_each(|node| node.set("stale vm", true));
    bed.chosen = Some(vec!["wk-1".into()]);
    bed.apply().ok();
    assert_eq!(stale(&bed), 2);

    bed.chosen = None;
    bed.node("cp-1").set("stale vm", "won't boot");
    for _ in 0..2 {
        assert!(bed.apply().failure().message.contains("cp-1 to be healthy"));
        assert_eq!((stale(&bed), cordoned(&bed)), (1, vec!["cp-1"]));
    }
    bed.node("cp-1").unreachable = false;
    bed.apply().ok();
    assert_eq!((stale(&bed), cordoned(&bed).len()), (0, 0));
}

#[test]
fn a_cilium_that_crashes_or_a_node_that_is_not_ready_fails_every_run() {
    let mut crashing = bed();
    crashing.world.operator.set("cilium crashes", true);
    let mut unready = bed();
    unready.world.cluster.get_mut("Node", "", "wk-1").unwrap()["status"]["conditions"][0]["status"] =
        "False".into();
    for _ in 0..2 {
        assert!(crashing.apply().failure().message.contains("0 of 3 updated"));
        assert!(unready.apply().failure().message.contains("the nodes to be Ready"));
    }
}

#[test]
fn an_installed_cilium_keeps_its_version_and_its_values() {
    let mut bed = converged();
    bed.settings["cilium"] = json!({});
    let release = json!({ "revision": 4, "status": "deployed", "chart": "cilium-1.18.6", "description": "Upgrade complete" });
    bed.world.operator.set("release", release);
    let values = json!({ "encryption": { "enabled": true }, "ipam": { "mode": "cluster-pool" }, "k8sServicePort": "7445" });
    bed.world.operator.set("values", values.clone());
    assert_refused(&mut bed, "encryption.enabled, ipam.mode, k8sServiceHost, kubeProxyReplacement,");
    for (version, cause) in [("1.18.4", "is never taken back"), ("1.20.1", "can't go straight to")] {
        bed.settings["cilium"] = json!({ "version": version });
        assert_refused(&mut bed, cause);
    }

    let mut stated = json!({
        "k8sServiceHost": "", "kubeProxyReplacement": false, "l2announcements": { "enabled": false },
        "cgroup": { "autoMount": { "enabled": false }, "hostRoot": "/sys/fs/cgroup" },
        "securityContext": { "capabilities": { "ciliumAgent": [], "cleanCiliumState": [] } },
    });
    stated.as_object_mut().unwrap().extend(values.as_object().unwrap().clone());
    bed.settings["cilium"] = json!({ "values": stated });
    assert!(bed.apply().ok().changed().concat().contains("--version=1.18.6"));
}

#[test]
fn cilium_is_not_installed_beside_flannel() {
    let mut bed = bed();
    let metadata = json!({ "name": "kube-flannel", "namespace": "kube-system" });
    bed.world.cluster.insert(json!({ "apiVersion": "apps/v1", "kind": "DaemonSet", "metadata": metadata }));
    assert!(bed.apply().failure().message.contains("has a network already"));
    bed.settings["cilium"]["install"] = "never".into();
    assert!(!bed.apply().ok().changed().concat().contains("helm"));
}

#[test]
fn the_proxy_is_turned_off_as_the_talos_version_wants_and_a_nodes_patches_come_last() {
    let old = "cluster:\n  proxy:\n    disabled: true\n";
    let new = "apiVersion: v1alpha1\nkind: KubeProxyConfig\nenabled: false\n";
    for (version, control_plane, worker) in [
        ("1.13.9", json!([old, "all"]), json!([old, "all", "own"])),
        ("1.14.0-rc.1", json!([new, "all"]), json!(["all", "own"])),
    ] {
        let mut bed = bed();
        bed.settings["image"]["version"] = version.into();
        bed.settings["cluster"]["patches"] = json!(["all"]);
        bed.node("wk-1").info.vars["vm"]["patches"] = json!(["own"]);
        bed.apply().ok();
        let input: Json =
            serde_json::from_str(&bed.world.operator.text("site/garboard-talconfig.yaml").unwrap()).unwrap();
        let patches = json!([input["patches"], input["nodes"][0]["patches"], input["nodes"][2]["patches"]]);
        assert_eq!(patches, json!([null, control_plane, worker]));
    }
}

#[test]
fn an_old_talosctl_and_a_kubernetes_that_talos_lacks_are_refused_before_any_vm() {
    let mut old = bed();
    old.on_program(["talosctl", "version"], |_| Reply::out("Client:\n\tTag: v1.11.5\n"));
    assert_refused(&mut old, "talosctl is 1.11.5");
    let mut ahead = bed();
    ahead.settings["cluster"]["kubernetes_version"] = "1.36.3".into();
    assert_refused(&mut ahead, "runs Kubernetes 1.30 to 1.35");

    let mut silent = bed();
    silent.on_program(["talosctl", "gen"], |_| Reply::out("nothing: here"));
    assert!(
        silent.apply().failure().message.contains("printed no secrets")
            && !silent.world.operator.exists(SECRETS)
    );
}

#[test]
fn the_operators_own_talconfig_is_used_if_it_agrees_with_the_environment() {
    let mut bed = bed();
    bed.settings["talconfig"] = "talconfig.yaml".into();
    let node =
        |name| json!({ "hostname": name, "controlPlane": name != "wk-1", "patches": ["@./disk.yaml"] });
    let mut own = json!({ "clusterName": "lab", "kubernetesVersion": "v1.33.0", "nodes": [node("cp-1"), node("cp-2")] });
    bed.world.operator.write("site/talconfig.yaml", own.to_string());
    for cause in ["site/disk.yaml does not exist", "make them agree", "no worker with `hostname: wk-1`"] {
        assert_refused(&mut bed, cause);
    }
    own["kubernetesVersion"] = "v1.34.3".into();
    own["nodes"] = json!(["cp-1", "cp-2", "wk-1"].map(node));
    bed.world.operator.write("site/talconfig.yaml", own.to_string());
    bed.world.operator.write("site/disk.yaml", "one");
    assert!(bed.apply().ok().changed().concat().contains("--config-file talconfig.yaml"));
    bed.apply().ok().assert_unchanged();
    bed.world.operator.write("site/disk.yaml", "another");
    assert!(bed.apply().ok().changed().concat().contains("talhelper"));
    bed.settings["cluster"]["domain"] = "lab.internal".into();
    assert_refused(&mut bed, "`cluster.domain` has no effect");
}
