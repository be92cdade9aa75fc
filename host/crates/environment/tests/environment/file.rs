use std::time::Duration;

use garboard_effect::{Allow, Limits, Permission, Reach};
use garboard_environment::{
    Environment, HostKeys, ModuleSource, Placement, Quota, Relation, SecretSource, Ssh, StateLocation,
    Transport, Tree,
};
use serde_json::json;

use crate::{Site, node, sample, summary};

fn everything() -> Environment {
    Environment::load(&sample("garboard.yaml")).unwrap()
}

#[test]
fn nodes_come_in_natural_order_with_their_defaults() {
    let environment = everything();
    assert_eq!(
        summary(&environment),
        "cp-1=192.0.2.10:control-plane here=here: talos=2001:db8::1: \
         wk-2=wk-2.example.com:worker+storage wk-10=wk-10:worker"
    );
    let reach: Vec<_> = environment.nodes.iter().map(|node| node.reach).collect();
    assert_eq!(reach, [Reach::Ssh, Reach::Local, Reach::None, Reach::Ssh, Reach::Ssh]);
    assert_eq!(node(&environment, "cp-1").cluster_address, "10.0.0.10");
    let worker = node(&environment, "wk-2");
    assert_eq!(worker.cluster_address, "wk-2.example.com");
    assert_eq!(json!(worker.labels), json!({ "disk": "ssd", "example.com/tier": "1.10" }));
    assert_eq!(worker.taints, ["dedicated=storage:NoSchedule"]);
    assert_eq!(json!(worker.vars), json!({ "country": "no", "town": "Malmö" }));
    assert!(environment.warnings.is_empty());
    assert_eq!(environment.node("cp1").unwrap_err().message, "there is no node `cp1`; did you mean `cp-1`?");
}

#[test]
fn a_nodes_ssh_lies_over_the_top_levels() {
    let environment = everything();
    let shared = Ssh {
        config: Some(sample("ssh_config")),
        user: vec!["ops".into(), "root".into()],
        key: vec![std::env::home_dir().unwrap().join(".ssh/id_ed25519")],
        jump: vec!["bastion.example.com".into(), "direct".into()],
        wait: Some(Duration::from_secs(300)),
        connect_timeout: Some(Duration::from_secs(10)),
        known_hosts: Some(sample("known_hosts")),
        host_keys: Some(HostKeys::AcceptNew),
        transport: Some(Transport::System),
        sudo_password: Some("sudo".into()),
        ..Ssh::default()
    };
    assert_eq!(environment.ssh("cp-1"), shared);
    assert_eq!(environment.ssh("wk-2"), Ssh { port: Some(2222), user: vec!["admin".into()], ..shared });
}

#[test]
fn ssh_settings_are_printed_as_a_file_would_hold_them() {
    let ssh = json!({
        "user": ["ops"], "port": 2, "wait": "1m 30s", "connect_timeout": "500ms", "host_keys": "accept-new",
        "transport": "system", "password": { "secret": "s" }, "sudo_password": { "secret": "s" },
    });
    let file = json!({ "name": "a", "secrets": { "s": { "env": "S" } }, "ssh": ssh });
    assert_eq!(json!(Site::new(file.to_string()).load().ssh("any")), ssh);
}

#[test]
fn secrets_state_and_disruption_are_described() {
    let environment = everything();
    let sources = [
        SecretSource::Sops { file: sample("secrets.yaml"), key: Some("state".into()) },
        SecretSource::Command(vec!["pass".into(), "show".into(), "prod".into()]),
        SecretSource::Env("SUDO_PASSWORD".into()),
        SecretSource::File(sample("token.txt")),
    ];
    assert_eq!(environment.secrets.into_values().collect::<Vec<_>>(), sources);
    assert_eq!(environment.state, StateLocation::Node { node: "cp-1".into(), sudo: true });
    assert_eq!(environment.state_key.as_deref(), Some("key"));
    assert_eq!(environment.kubernetes.kubeconfig, Some(sample("kubeconfig")));
    assert_eq!(environment.kubernetes.via.as_deref(), Some("cp-1"));
    assert_eq!(environment.disruption.control_planes, Quota::Count(1));
    assert_eq!([0, 3, 11, 100].map(|total| environment.disruption.workers.of(total)), [1, 1, 2, 25]);
}

#[test]
fn workflows_have_their_placement_permissions_and_limits() {
    let environment = everything();
    let [kubeadm, cni, steps] = &environment.workflows[..] else { panic!("three workflows") };
    assert_eq!(kubeadm.source, ModuleSource::Builtin("kubeadm".into()));
    assert_eq!(kubeadm.settings, json!({ "version": "1.34.3" }));
    assert_eq!(kubeadm.nodes, ["all"]);
    assert_eq!(kubeadm.skip, ["preflight"]);
    assert_eq!((&cni.source, &cni.settings), (&ModuleSource::Path(sample("site-cni.wasm")), &json!({})));
    let placement = [
        Placement { part: None, relation: Relation::Replaces, target: "kubeadm/cni".into() },
        Placement { part: Some("check".into()), relation: Relation::After, target: "kubeadm/join".into() },
    ];
    assert_eq!(cni.placement, placement);
    let granted = [
        (Permission::Kubectl, "kube-system"),
        (Permission::ClusterKinds, "ClusterRole"),
        (Permission::Commands, "echo 'a b'"),
    ];
    assert_eq!(cni.allow, Allow::Keys(granted.map(|(key, entry)| (key, vec![entry.to_owned()])).into()));
    assert_eq!(
        cni.limits,
        Limits { memory_bytes: 128 << 20, cpu: Duration::from_secs(60), ..Limits::default() }
    );
    assert_eq!(steps.settings["steps"][1]["env"], json!({ "TOKEN": { "secret": "token" } }));
}

#[test]
fn a_pointer_finds_its_line_or_its_nearest_parents() {
    let site = Site::new("name: a\nworkflows:\n- use: x\n  with:\n    steps:\n    - a/b: 1\n    - run: go\n");
    let workflow = &site.load().workflows[0];
    let places = ["/use", "/with/steps/1/run", "/with/steps/0/a~1b", "/with/steps/7", "/replaces", ""];
    let places = places.map(|pointer| site.short(workflow.locate(pointer)).replace("garboard.yaml:", ""));
    assert_eq!(places, ["3:8", "7:12", "6:12", "5:5", "3:3", "3:3"]);
}

#[test]
fn overrides_apply_groups_in_file_order_and_then_the_node() {
    let environment = Site::new(
        "name: a
nodes: { one: { groups: [worker, big] }, two: { groups: worker }, three: }
secrets: { s: { env: S } }
workflows:
- use: builtin:x
  with: { by: base, map: { a: 1 }, list: [1], token: { secret: s } }
  overrides:
    one: { by: node }
    worker: { by: worker, last: worker, map: { b: 2 }, list: [2] }
    big: { last: big, token: { path: p } }
",
    )
    .load();
    let workflow = &environment.workflows[0];
    let applied = ["one", "two", "three"].map(|name| workflow.overrides_for(node(&environment, name)));
    assert_eq!(applied, [vec![1, 2, 0], vec![1], vec![]]);
    assert_eq!(
        workflow.settings_for(node(&environment, "one")),
        json!({ "by": "node", "last": "big", "map": { "a": 1, "b": 2 }, "list": [2], "token": { "path": "p" } })
    );
}

#[test]
fn a_scalar_never_changes_its_spelling() {
    let settings = "[1.30, 0644, no, 1e3, 0x1f, 22:22, 2026-01-02, 123456789012345678901, '7', !!str 8, 1.5, -3, True, ~]";
    let environment =
        Site::new(format!("name: 007\nworkflows: [{{ use: x, with: {{ a: {settings} }} }}]")).load();
    assert_eq!(environment.name, "007");
    assert_eq!(
        environment.workflows[0].settings["a"],
        json!([
            "1.30",
            "0644",
            "no",
            "1e3",
            "0x1f",
            "22:22",
            "2026-01-02",
            "123456789012345678901",
            "7",
            "8",
            1.5,
            -3,
            true,
            null
        ])
    );
}

#[test]
fn empty_sections_are_valid() {
    for empty in ["", "[]", "{}"] {
        let environment =
            Site::new(format!("name: a\nnodes: {empty}\nssh: {empty}\nsecrets: {empty}\nworkflows:\n"))
                .load();
        assert!(environment.nodes.is_empty() && environment.workflows.is_empty());
    }
}

#[test]
fn an_empty_list_never_widens_a_workflow() {
    let site =
        Site::new("name: a\nworkflows:\n- use: x\n  nodes: null\n  allow:\n    commands:\n    sudo: false\n");
    let workflow = &site.load().workflows[0];
    assert!(workflow.nodes.is_empty());
    assert_eq!(
        workflow.allow,
        Allow::Keys([(Permission::Commands, vec![]), (Permission::Sudo, vec![])].into())
    );
}

#[test]
fn anchors_merge_keys_and_short_forms_work() {
    let nodes = "  a: &a { address: h, groups: [worker] }\n  b: { address: i, <<: *a }\n  c: 192.0.2.1\n  d:\n    address: [2001:db8::1]";
    let environment = Site::new(format!("---\nname: a\nnodes:\n{nodes}\n---\n")).load();
    assert_eq!(summary(&environment), "a=h:worker b=i:worker c=192.0.2.1: d=2001:db8::1:");
}

#[test]
fn line_endings_and_byte_order_marks_change_nothing() {
    let text = std::fs::read_to_string(sample("garboard.yaml")).unwrap();
    let windows = format!("\u{feff}{}", text.replace('\n', "\r\n"));
    let utf16: Vec<u8> = windows.encode_utf16().flat_map(u16::to_le_bytes).collect();
    for bytes in [windows.into_bytes(), utf16] {
        assert_eq!(Site::new(bytes).load().resolved().to_json(), everything().resolved().to_json());
    }
}

#[test]
fn a_group_that_is_nearly_a_role_gets_a_warning() {
    let site = Site::new("name: a\nnodes:\n  a: { groups: [workers] }\n");
    let warning = "garboard.yaml:3:17: no node is in `worker`; is this group meant to be it?";
    assert_eq!(site.short(site.load().warnings.join("\n")), warning);
}

#[test]
fn any_yaml_file_loads_as_it_is_written() {
    let site = Site::new("extends: { var: no }").with("twice", "a: 1\na: 2");
    let load = |name| Tree::load(&site.path(name), 1, &site.path(""));
    let tree = load("garboard.yaml").unwrap();
    assert_eq!(tree.to_json(), json!({ "extends": { "var": "no" } }));
    assert!(site.short(load("twice").unwrap_err()).starts_with("twice:2:1: duplicate key"));
}
