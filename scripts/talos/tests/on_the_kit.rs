//! The workflow on fakes. tests/e2e/talos.rs has the real programs.

use garboard_sdk::{
    Code, Json, json,
    testing::{Bed, Call, Reply},
};
use garboard_talos::workflow;

const SECRETS: &str = "site/talsecret.yaml";

fn bed() -> Bed {
    let settings = json!({
        "directory": "site",
        "cluster": { "id": 1, "name": "lab", "kubernetes_version": "1.34.3" },
        "proxmox": { "endpoint": "https://pve.example.com", "storage": "fast", "token": { "secret": "token" } },
        "image": { "version": "1.12.4" },
        "network": { "cidr": "192.0.2.0/24", "gateway": "192.0.2.254" },
        "cilium": { "install": "if-absent" },
    });
    let mut bed = Bed::new(workflow, settings);
    bed.secret("token", "correct-horse-battery");
    for (id, name, group) in
        [(101, "cp-1", "control-plane"), (102, "cp-2", "control-plane"), (121, "wk-1", "worker")]
    {
        bed.add_node(name, [group]).info.vars.insert("vm".into(), json!({ "id": id }));
    }
    bed.world.operator.write("site/terraform/main.tf", "");
    bed.world.cluster.server_info.insert("/readyz".into(), "ok".into());
    bed.on_program(["tofu"], tofu);
    bed.on_program(["talosctl"], talosctl);
    bed.on_program(["helm"], helm);
    bed.on_program(["talhelper", "--help"], |_| Reply::ok());
    bed.on_program(["talhelper", "genconfig"], |call| {
        let secrets = call.node().text(SECRETS).unwrap();
        for name in ["lab-cp-1.yaml", "lab-cp-2.yaml", "lab-wk-1.yaml", "talosconfig"] {
            call.node().write(&format!("site/private/{name}"), secrets.as_str());
        }
        Reply::ok()
    });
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

fn tofu(call: &mut Call) -> Reply {
    let has = |word: &str| call.argv.iter().any(|one| one == word);
    let (is_made, destroys) = (call.world.operator.fact("vms") == true, has("-destroy"));
    match call.argv[1].as_str() {
        "state" if is_made => Reply::out("vm"),
        "state" => Reply::fail(1, "No state file was found!"),
        "output" => Reply::out(r#"{"id":1,"name":"lab"}"#),
        "plan" if has("-out=garboard.tfplan") => {
            call.node().write("site/terraform/garboard.tfplan", destroys.to_string());
            Reply::ok()
        }
        "plan" if has("-detailed-exitcode") && is_made == destroys => Reply::out("Plan").status(2),
        "apply" => {
            let makes = call.node().text("site/terraform/garboard.tfplan").unwrap() == "false";
            call.node().set("vms", makes);
            call.world.nodes.values_mut().for_each(|node| node.facts.clear());
            Reply::ok()
        }
        _ => Reply::ok(),
    }
}

fn talosctl(call: &mut Call) -> Reply {
    let Some(address) = call.option("--nodes") else {
        return Reply::out(json!({ "certs": { "os": { "key": "the-authority's-key" } } }).to_string());
    };
    let has = |word: &str| call.argv.iter().any(|one| one == word);
    let config = call.option("--file").and_then(|path| call.world.operator.text(&path));
    let is_made = call.world.operator.fact("vms") == true;
    let has_etcd = call.world.nodes.values().any(|node| node.fact("etcd") == true);
    let node = call.world.nodes.values_mut().find(|node| node.info.address == address).unwrap();
    let has_etcd = has_etcd && node.fact("alone") != true;
    let is_configured = !node.fact("config").is_null();
    if !is_made || node.unreachable {
        return Reply::error(Code::Timeout);
    } else if has("--insecure") == is_configured {
        return Reply::fail(1, if is_configured { "tls: certificate required" } else { "unknown authority" });
    }
    let status = |stage| Reply::out(json!({ "spec": { "stage": stage } }).to_string());
    match call.argv[1].as_str() {
        "get" => return status(if is_configured { "running" } else { "maintenance" }),
        "apply-config" if has("--dry-run") && *node.fact("config") == json!(config) => {
            return Reply::fail(0, "Config diff:\n\nNo changes.");
        }
        "apply-config" if has("--dry-run") && node.fact("long diff").is_string() => {
            let is_refused = has("try") && node.fact("long diff") == "reboots";
            return Reply::fail(is_refused.into(), "+  the last line of a long diff");
        }
        "apply-config" if has("try") => return Reply::fail(1, "can't be applied in immediate mode"),
        "apply-config" if has("--dry-run") => return Reply::fail(0, "Applied configuration with a reboot"),
        "apply-config" => node.set("config", config),
        "bootstrap" => node.set("etcd", true),
        "list" => {
            let empty = node.fact("listing").as_str().unwrap_or("NODE NAME\nn .");
            return Reply::out(if has_etcd { format!("{empty}\nmember") } else { empty.into() });
        }
        "read" => return Reply::out(format!("booted with {}", node.fact("config"))),
        "service" => {
            return Reply::out(if has_etcd { "STATE Running\nHEALTH OK" } else { "STATE Preparing" });
        }
        _ => return Reply::out("the text of a kubeconfig"),
    }
    Reply::ok()
}

fn helm(call: &mut Call) -> Reply {
    match call.argv[1].as_str() {
        "history" if call.node().fact("release").is_null() => Reply::fail(1, "Error: release: not found"),
        "history" => Reply::out(json!([call.node().fact("release")]).to_string()),
        "upgrade" => {
            let description = call.option("--description");
            let release = json!({ "revision": 1, "status": "deployed", "chart": "cilium-1.0.0", "description": description });
            call.node().set("release", release);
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
    bed.settings["cilium"]["version"] = "1.19.0".into();
    assert_eq!(bed.apply().ok().changed(), ["write site/private/resolved.json (no diff)"]);
    bed.settings["cilium"]["install"] = "always".into();
    assert!(bed.apply().ok().changed().concat().contains("--version=1.19.0"));
}

#[test]
fn a_vms_settings_come_from_the_node_then_its_group_then_the_defaults() {
    let mut bed = bed();
    bed.settings["vm"] = json!({ "cores": 3, "memory": 2048, "tags": ["z", "a"] });
    bed.settings["vm_by_group"] = json!({ "worker": { "cores": 8, "memory": 8192 } });
    bed.node("wk-1").info.vars["vm"]["memory"] = 9000.into();
    bed.apply().ok();
    let text = bed.world.operator.text("site/terraform/garboard.auto.tfvars.json").unwrap();
    let nodes = &serde_json::from_str::<Json>(&text).unwrap()["nodes"];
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
