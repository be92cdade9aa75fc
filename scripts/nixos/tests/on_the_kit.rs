//! The workflow on fake nodes. tests/e2e/nixos.rs has the real nix and sshd.

use garboard_nixos::workflow;
use garboard_sdk::{
    Code, Json, json,
    testing::{Bed, Call, FakeNode, Reply},
};

const MASK: &str = "/run/systemd/system.control/kubelet.service";

fn bed(mut settings: Json, nodes: &[&str]) -> Bed {
    settings["flake"] = "nixos".into();
    let mut bed = Bed::new(workflow, settings);
    for name in nodes {
        let node = bed.add_node(name, []);
        node.set("system", "/nix/store/old");
        node.set("trusted", json!(["root", "@builders"]));
    }
    bed.on_program(["nix", "--extra-experimental-features", "nix-command flakes", "eval", "--expr"], |_| {
        Reply::ok()
    });
    bed.on_program(["nixos-rebuild", "--help"], |_| Reply::fail(1, "man: not found"));
    bed.on_program(["nix", "--extra-experimental-features"], |call| {
        let path =
            call.argv.iter().find_map(|word| word.strip_prefix("./nixos#nixosConfigurations")).unwrap();
        match path.split('"').nth(1) {
            None => Reply::out(r#"["cp-1","wk-1"]"#),
            Some("stranger") => Reply::fail(1, "error: does not provide attribute"),
            Some(name) => {
                let mut system = json!({
                    "path": format!("/nix/store/{name}"),
                    "inhibitors": { "dbus-implementation": "broker", "new": "one" },
                    "kubelet": kubelet_unit("1.34.3"),
                    "packages": ["kubernetes-helm-3.19.0"],
                });
                for (key, value) in call.world.facts.clone() {
                    system[key] = value;
                }
                Reply::out(system.to_string())
            }
        }
    });
    bed.on_program(["nixos-rebuild", "switch"], switch);
    bed.on_program(["nixos-rebuild", "boot"], |call| {
        let (node, system) = target(call);
        node.set("booting", system);
        Reply::ok()
    });
    bed.on_label("look at the system", |call| {
        let node = call.node();
        let system = node.fact("system").as_str().unwrap();
        let booting = node.fact("booting").as_str().unwrap_or(system);
        let more = node.fact("survey").as_str().unwrap_or_default();
        Reply::out(format!("running {system}\nbooting {booting}\nuser ops\ngroups users wheel\n{more}"))
    });
    bed.on_label("ask the kubelet for its version", |_| Reply::out("Kubernetes v1.34.1"));
    bed.on_label("look for the API server's image", |call| {
        let version = call.node().fact("api").as_str();
        Reply::out(version.map(|it| format!("registry.k8s.io/kube-apiserver:v{it}")).unwrap_or_default())
    });
    bed.on_label("ask the node's API server", |call| Reply::ok_if(call.node().fact("api").is_string()));
    bed.on_label("look for the kubelet's files", |call| {
        let paths = call.argv[4..].to_vec();
        Reply::out(paths.into_iter().filter(|path| call.node().files.contains_key(path)).collect::<String>())
    });
    bed.on_label("add ops to nix.conf's trusted users", |call| {
        call.node().set("trusted", json!(["root", "@builders", "ops"]));
        Reply::ok()
    });
    bed.on(["nix"], |call| {
        Reply::out(json!({ "trusted-users": { "value": call.node().fact("trusted") } }).to_string())
    });
    bed.on(["sudo"], |call| Reply::ok_if(call.node().fact("asks for a password") != true));
    bed.on_label("watch the kubelet", |call| Reply::ok_if(call.node().fact("kubelet") == true));
    for program in ["systemctl", "nix-collect-garbage"] {
        bed.on([program], |_| Reply::ok());
    }
    bed.repeatable("nixos-rebuild switch");
    // A switch that is done again needs the trust that the first took away.
    bed.repeatable("sh -c # shellcheck shell=sh\n# Adds the user");
    bed.repeatable("systemctl try-restart");
    bed
}

fn kubelet_unit(version: &str) -> String {
    format!(
        "Environment=\"PATH=/nix/store/a-kubernetes-1.99.0/bin\"\nExecStart=/nix/store/b-kubernetes-{version}/bin/kubelet -v2"
    )
}

/// The node that nixos-rebuild is for, and the system that it builds.
fn target<'a>(call: &'a mut Call) -> (&'a mut FakeNode, String) {
    let (flake, host) = (call.option("--flake").unwrap(), call.option("--target-host").unwrap());
    let name = call.world.nodes.values().find(|node| node.info.address == host).unwrap().info.name.clone();
    assert!(call.env["NIX_SSHOPTS"].contains(&name));
    (call.world.node(&name), format!("/nix/store/{}", flake.split_once('#').unwrap().1))
}

/// As the real one, it makes the system current before any unit can fail, and writes nix.conf anew.
fn switch(call: &mut Call) -> Reply {
    let (node, system) = target(call);
    assert!(node.fact("trusted").to_string().contains("ops") || node.fact("system") != "/nix/store/old");
    node.set("system", system);
    if node.fact("loses its API server") == true {
        node.set("api", Json::Null);
    }
    node.set("trusted", json!(["root", "@builders"]));
    if node.fact("loses its kubelet") == true {
        node.set("kubelet", false);
    }
    let failures = node.fact("failures").as_u64().unwrap_or(0);
    node.set("failures", failures.saturating_sub(1));
    if failures > 0 { Reply::fail(4, "warning: the following units failed") } else { Reply::ok() }
}

fn switches(changes: &[String]) -> Vec<&str> {
    changes.iter().filter_map(|change| change.split_once("nixos#")?.1.split(' ').next()).collect()
}

#[test]
fn new_nodes_are_rebuilt_with_their_kubelets_held_wherever_the_run_is_cut() {
    let mut bed = bed(json!({ "collect_garbage": true }), &["a-worker", "cp-1"]);
    bed.node("a-worker").write("/var/lib/kubelet/config.yaml", "stale");
    assert!(bed.plan("apply").ok().known_after_apply().is_empty());
    bed.repeatable("nix-collect-garbage");
    let changes = bed.sweep("apply").changed();
    assert_eq!(switches(&changes), ["cp-1", "a-worker"]);
    let place = |text: &str| changes.iter().rposition(|change| change.contains(text)).unwrap();
    let order = ["try-restart nix-daemon", "systemctl stop kubelet", "nix-collect-garbage", "switch", MASK];
    assert!(order.map(place).is_sorted(), "{changes:#?}");
    assert!(!changes.iter().any(|change| change.contains("--delete")));
    assert!(
        bed.node("a-worker").files.keys().all(|path| !path.contains("kubelet.") && !path.contains("config"))
    );
    bed.plan("apply").assert_unchanged();
}

#[test]
fn a_member_keeps_its_kubelet_and_must_get_it_back() {
    let mut bed = bed(json!({ "retries": 0 }), &["cp-1", "cp-2"]);
    for name in ["cp-1", "cp-2"] {
        bed.node(name).write("/etc/kubernetes/kubelet.conf", "");
        bed.node(name).write("/var/lib/kubelet/config.yaml", "in use");
        bed.node(name).set("kubelet", true);
    }
    bed.node("cp-1").set("loses its kubelet", true);
    for _ in 0..2 {
        let outcome = bed.apply();
        assert_eq!(outcome.failure().code, Code::Timeout);
        assert_eq!(switches(&outcome.changed()), ["cp-1"]);
        assert!(!outcome.changed().iter().any(|change| change.contains("kubelet")));
    }
}

#[test]
fn a_switch_that_failed_is_tried_again_although_its_system_is_current() {
    let mut bed = bed(json!({}), &["wk-1", "wk-2", "wk-3"]);
    bed.node("wk-1").set("failures", 3);
    bed.node("wk-2").set("failures", 2);
    let outcome = bed.apply();
    assert_eq!(outcome.failure().code, Code::Exited);
    assert_eq!(switches(&outcome.changed()), ["wk-1", "wk-2", "wk-3", "wk-1", "wk-2", "wk-1", "wk-2"]);
    assert_eq!(switches(&bed.apply().ok().changed()), ["wk-1"]);
    bed.apply().assert_unchanged();
}

#[test]
fn what_would_stop_a_rebuild_is_found_before_any_change() {
    let refused = |mut bed: Bed, cause: &str| {
        let outcome = bed.apply();
        assert!(outcome.failure().message.contains(cause), "{}", outcome.failure());
        assert_eq!(outcome.changed(), [""; 0]);
    };
    refused(bed(json!({}), &["cp-1", "stranger"]), "no nixosConfigurations.stranger, only [cp-1, wk-1]");
    refused(bed(json!({ "attribute": "a\"b" }), &["cp-1"]), "can't be an `attribute`");
    refused(bed(json!({ "delete_generations": "old" }), &["cp-1"]), "needs `collect_garbage: true`");
    for (fact, value, cause) in
        [("asks for a password", json!(true), "sudo asks ops"), ("system", json!(""), "doesn't run NixOS")]
    {
        let mut bed = bed(json!({}), &["cp-1", "wk-1"]);
        bed.node("wk-1").set(fact, value);
        refused(bed, cause);
    }
}

#[test]
fn generations_are_deleted_only_as_asked() {
    for (choice, flags) in [("old", "--delete-old"), ("30d", "--delete-older-than 30d")] {
        let mut bed = bed(json!({ "collect_garbage": true, "delete_generations": choice }), &["wk-1"]);
        assert!(bed.apply().ok().changed().contains(&format!("wk-1: nix-collect-garbage {flags}")));
    }
}

#[test]
fn the_last_good_generation_outlives_a_failed_switch() {
    let mut bed =
        bed(json!({ "collect_garbage": true, "delete_generations": "old", "retries": 0 }), &["wk-1"]);
    bed.node("wk-1").set("failures", 1);
    assert_eq!(bed.apply().failure().code, Code::Exited);
    assert!(bed.apply().ok().changed().contains(&"wk-1: nix-collect-garbage".into()));
}

#[test]
fn a_working_kubelet_that_kubeadm_did_not_make_is_not_held() {
    let mut bed = bed(json!({}), &["wk-1"]);
    bed.node("wk-1").set("kubelet", true);
    assert!(!bed.apply().ok().changed().iter().any(|change| change.contains("kubelet")));
}

#[test]
fn a_member_that_was_reset_after_a_failed_switch_is_not_waited_for() {
    let mut bed = bed(json!({ "retries": 0 }), &["wk-1"]);
    bed.node("wk-1").set("kubelet", true);
    bed.node("wk-1").set("failures", 1);
    assert_eq!(bed.apply().failure().code, Code::Exited);
    bed.node("wk-1").set("kubelet", false);
    bed.apply().ok();
}

#[test]
fn without_a_rebuild_only_an_untrusted_user_is_changed() {
    let mut bed = bed(json!({ "rebuild": false }), &["stranger", "wk-1"]);
    bed.node("wk-1").set("trusted", json!(["@wheel"]));
    let changes = bed.sweep("prepare").changed();
    assert!(
        changes.len() == 2 && changes.iter().all(|change| change.starts_with("stranger: ")),
        "{changes:?}"
    );
}

/// Members whose kubelets are at 1.34.
fn cluster(settings: Json, api_servers: [&str; 2]) -> Bed {
    let mut bed = bed(settings, &["cp-1", "cp-2", "wk-1"]);
    for node in bed.world.nodes.values_mut() {
        node.write("/etc/kubernetes/kubelet.conf", "");
        node.set("kubelet", true);
    }
    bed.node("cp-1").set("api", api_servers[0]);
    bed.node("cp-2").set("api", api_servers[1]);
    bed
}

#[track_caller]
fn refuses(bed: &mut Bed, words: &str) {
    let outcome = bed.apply();
    assert!(outcome.failure().message.contains(words), "{}", outcome.failure());
    assert_eq!(outcome.changed(), [""; 0]);
}

fn rebuilds(changes: &[String], verb: &str) -> usize {
    changes.iter().filter(|change| change.contains(&format!("nixos-rebuild {verb} "))).count()
}

#[test]
fn a_kubelet_that_the_cluster_cannot_have_is_refused() {
    let mut bed = cluster(json!({}), ["1.35.0", "1.34.3"]);
    bed.world.facts.insert("kubelet".into(), kubelet_unit("1.35.0").into());
    refuses(&mut bed, "the kubelet 1.35, and the API server of cp-2 is at 1.34.3");
    bed.chosen = Some(vec!["wk-1".into()]);
    refuses(&mut bed, "--skip kubeadm/rollout");
    bed.world.facts.insert("kubelet".into(), kubelet_unit("1.31.0").into());
    refuses(&mut bed, "more than 3 minors behind");

    bed.world.facts.insert("kubelet".into(), "ExecStart=/run/current-system/sw/bin/kubelet".into());
    refuses(&mut bed, "set `kubelet_version`");
    bed.settings["kubelet_version"] = "1.36.0".into();
    refuses(&mut bed, "the kubelet 1.36");
    bed.world.facts.insert("packages".into(), json!(["kubernetes-1.37.1"]));
    refuses(&mut bed, "the kubelet 1.37");
}

#[test]
fn a_worker_asks_the_api_when_the_control_planes_are_not_this_workflows() {
    let mut bed = bed(json!({}), &["wk-1"]);
    bed.node("wk-1").write("/etc/kubernetes/kubelet.conf", "");
    bed.on(["kubectl"], |_| Reply::out(r#"{"gitVersion": "v1.34.3"}"#));
    bed.world.facts.insert("kubelet".into(), kubelet_unit("1.35.0").into());
    refuses(&mut bed, "the API server is at 1.34.3");
}

#[test]
fn a_kubelets_new_minor_waits_for_a_reboot_and_a_new_patch_does_not() {
    let mut bed = cluster(json!({}), ["1.35.0"; 2]);
    assert_eq!(rebuilds(&bed.clone().sweep("apply").changed(), "switch"), 3);

    bed.world.facts.insert("kubelet".into(), kubelet_unit("1.35.0").into());
    let outcome = bed.apply();
    assert_eq!(outcome.failure().code, Code::Waiting);
    assert!(outcome.failure().message.contains("`garboard run reboot --nodes cp-1,cp-2,wk-1`"));
    assert_eq!(["boot", "switch"].map(|verb| rebuilds(&outcome.changed(), verb)), [3, 0]);
}

#[test]
fn a_system_that_inhibits_a_switch_is_booted_and_the_running_one_is_kept_until_then() {
    let mut bed = cluster(json!({ "collect_garbage": true, "delete_generations": "old" }), ["1.34.3"; 2]);
    bed.node("cp-1").set("survey", r#"inhibitors {"dbus-implementation": "dbus"}"#);
    bed.node("cp-2").set("survey", r#"inhibitors {"dbus-implementation": "broker", "gone": "one"}"#);
    assert_eq!(bed.plan("apply").ok().known_after_apply(), ["rebooted"]);
    let outcome = bed.apply();
    assert_eq!(outcome.failure().code, Code::Waiting);
    assert!(outcome.failure().message.contains("dbus-implementation from \"dbus\" to \"broker\""));
    assert_eq!(["boot", "switch"].map(|verb| rebuilds(&outcome.changed(), verb)), [1, 2]);

    let again = bed.apply();
    assert_eq!(again.failure().code, Code::Waiting);
    assert!(again.changed().contains(&"cp-1: nix-collect-garbage".into()));

    bed.node("cp-1").set("system", "/nix/store/cp-1");
    bed.apply().assert_unchanged();
}

#[test]
fn a_system_with_another_init_waits_for_a_reboot_and_is_not_tried_again() {
    // The older nixos-rebuild ends with 1, whatever the switch did.
    for status in [100, 1] {
        let mut bed = bed(json!({}), &["wk-1"]);
        let mut rebooted = bed.clone();
        bed.on_program(["nixos-rebuild", "switch"], move |call| {
            let (node, system) = target(call);
            node.set("booting", system);
            Reply::fail(status, "The new configuration\nwon't take effect until you reboot the system.\n")
        });
        let outcome = bed.apply();
        assert_eq!((outcome.failure().code, rebuilds(&outcome.changed(), "switch")), (Code::Waiting, 1));
        assert!(outcome.failure().message.contains("wk-1 must boot into its new system"));

        rebooted.world = bed.world;
        rebooted.node("wk-1").set("system", "/nix/store/wk-1");
        rebooted.apply().ok();
        rebooted.apply().assert_unchanged();
    }
}

#[test]
fn a_kernel_that_is_not_booted_yet_is_reported_by_every_run() {
    let mut bed = bed(json!({}), &["wk-1"]);
    bed.node("wk-1").set("survey", "unbooted kernel");
    for _ in 0..2 {
        assert!(bed.apply().ok().reports.iter().any(|line| line.contains("new kernel only after a reboot")));
    }
}

#[test]
fn a_control_plane_must_serve_again_before_the_next_is_switched() {
    let mut bed = cluster(json!({ "retries": 0 }), ["1.34.3"; 2]);
    bed.node("cp-1").set("loses its API server", true);
    for _ in 0..2 {
        let outcome = bed.apply();
        assert!(outcome.failure().message.contains("the API server of cp-1"), "{}", outcome.failure());
        assert_eq!(switches(&outcome.changed()), ["cp-1"]);
    }
}

#[test]
fn another_system_than_the_one_that_was_checked_stops_the_run() {
    let mut bed = cluster(json!({}), ["1.34.3"; 2]);
    bed.world.facts.insert("path".into(), "/nix/store/evaluated".into());
    let outcome = bed.apply();
    assert!(outcome.failure().message.contains("not /nix/store/evaluated"), "{}", outcome.failure());
    assert_eq!(switches(&outcome.changed()), ["cp-1"]);
}

#[test]
fn with_build_on_node_nothing_is_built_here() {
    let changes = bed(json!({ "build_on_node": true }), &["wk-1"]).apply().ok().changed();
    assert!(changes.iter().any(|change| change.contains("--build-host 192.0.2.1 --fast")), "{changes:?}");
}
