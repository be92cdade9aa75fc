//! Each `ansible-list.json` is what `ansible-inventory -i FILE --list` printed for the sample beside it.

use std::collections::BTreeSet;
use std::fs;

use garboard_effect::Reach;
use garboard_environment::Environment;
use serde_json::{Value, json};

use crate::{Site, node, sample, summary};

fn load(name: &str) -> Environment {
    Site::new(format!("name: a\ninventory: {}", json!(sample(name)))).load()
}

fn hosts_of(listed: &Value, group: &str) -> BTreeSet<String> {
    let names = |key| serde_json::from_value::<Vec<String>>(listed[group][key].clone()).unwrap_or_default();
    names("children").iter().flat_map(|child| hosts_of(listed, child)).chain(names("hosts")).collect()
}

fn agrees_with_ansible(folder: &str, file: &str) {
    let environment = load(&format!("{folder}/{file}"));
    let printed = format!("{folder}/ansible-list.json");
    let listed: Value = serde_json::from_slice(&fs::read(sample(&printed)).unwrap()).unwrap();

    let ours = environment.nodes.iter().flat_map(|node| &node.groups);
    let groups = listed.as_object().unwrap().keys().chain(ours);
    for group in
        groups.filter(|group| !["_meta", "ungrouped", "worker", "control-plane"].contains(&group.as_str()))
    {
        let members = environment.nodes.iter().filter(|node| node.matches(group));
        assert_eq!(
            members.map(|node| node.name.clone()).collect::<BTreeSet<_>>(),
            hosts_of(&listed, group),
            "{group}"
        );
    }
    for node in &environment.nodes {
        let mut vars = listed["_meta"]["hostvars"][&node.name].as_object().unwrap().clone();
        let address = vars.get("ansible_ssh_host").or(vars.get("ansible_host"));
        assert_eq!(&json!(node.address), address.unwrap_or(&json!(node.name)));
        let ssh = environment.ssh(&node.name);
        assert_eq!(&json!(ssh.port), vars.get("ansible_port").unwrap_or(&Value::Null), "{}", node.name);
        assert_eq!(json!(ssh.user), json!([vars["ansible_user"]]), "{}", node.name);
        vars.retain(|key, _| !key.starts_with("ansible_"));
        for value in vars.values_mut() {
            *value = value.get("__ansible_unsafe").unwrap_or(value).clone();
        }
        assert_eq!(node.vars, vars, "{}", node.name);
    }
    assert_eq!(load(&printed).nodes.len(), environment.nodes.len());
    assert_eq!(summary(&load(&printed)), summary(&environment));
}

#[test]
fn ini_agrees_with_ansible() {
    agrees_with_ansible("ini", "hosts.ini");
}

#[test]
fn yaml_agrees_with_ansible() {
    agrees_with_ansible("yaml", "hosts.yaml");
}

#[test]
fn kubesprays_groups_and_variables_carry_over() {
    let environment = load("ini/hosts.ini");
    let (first, worker) = (node(&environment, "cp-1"), node(&environment, "wk-08"));
    assert_eq!(first.groups, ["control-plane", "etcd", "k8s_cluster", "kube_control_plane"]);
    assert_eq!(first.cluster_address, "10.0.0.10");
    assert_eq!(worker.groups, ["east", "k8s_cluster", "kube_node", "worker"]);
    assert_eq!(json!(worker.labels), json!({ "site": "east" }));
    assert!(node(&load("yaml/hosts.yaml"), "cp-2").matches("control-plane"));
}

#[test]
fn connection_variables_become_ssh_settings() {
    let site = Site::of_inventory(
        "inv/hosts",
        r#"a ansible_ssh_common_args='-o ProxyJump=ops@b1' ansible_host='{{ inventory_hostname }}.{{ zone }}' zone=lan
b ansible_ssh_common_args='-o ProxyCommand="ssh -W %h:%p -q -p 2 ops@b2"'
c ansible_connection=local
"#,
    )
    .with("inv/group_vars/all.yml", "ansible_ssh_private_key_file: keys/id");
    let environment = site.load();
    assert_eq!(node(&environment, "a").address, "a.lan");
    assert_eq!([environment.ssh("a").jump, environment.ssh("b").jump], [["ops@b1"], ["ops@b2:2"]]);
    assert_eq!(environment.ssh("a").key, [site.path("inv/keys/id")]);
    assert_eq!(node(&environment, "c").reach, Reach::Local);
}

#[test]
fn passwords_and_vaults_are_left_out_with_a_warning() {
    let site = Site::of_inventory("hosts", "a ansible_become_password=hunter2")
        .with("group_vars/all.yml", "$ANSIBLE_VAULT;1.1;AES256\n3031\n")
        .with("host_vars/a.yml", "token: !vault |\n  3031\n");
    let environment = site.load();
    assert_eq!(json!(environment.nodes[0].vars), json!({ "token": null }));
    assert_eq!(environment.warnings.len(), 3, "{:?}", environment.warnings);
    assert!(!format!("{environment:?}").contains("hunter2"));
}

#[test]
fn a_misspelt_connection_variable_gets_a_warning() {
    for key in ["ANSIBLE_HOST", "ansible_hots"] {
        let environment = Site::of_inventory("hosts", format!("a {key}=h")).load();
        assert!(environment.warnings[0].ends_with("did you mean `ansible_host`?"), "{key}");
        assert!(environment.nodes[0].vars.is_empty());
    }
}

#[test]
fn a_group_with_no_hosts_can_be_selected() {
    let site = Site::new("name: a\ninventory: hosts\nworkflows: [{ use: x, nodes: spare }]")
        .with("hosts", "a\n[spare]");
    assert_eq!(site.load().workflows[0].nodes, ["spare"]);
}

#[test]
fn a_mistake_is_named_with_its_lines() {
    for (text, place, words) in [
        ("[x]\na ansible_host=h\n[y]\na ansible_host=i", "4:1", "another value on line 2"),
        ("[web]\n[x:children]\nwbe", "3:1", "did you mean `web`?"),
        ("[x:var]", "1:1", "is not a section"),
        ("[x:children]\ny\n[y:children]\nx", "4:1", "its own descendant"),
        ("a b", "1:1", "NAME=VALUE"),
        ("a[1:99999999999]", "1:1", "over 100000 hosts"),
        ("a[1:1000][1:1000]", "1:1", "over 100000 hosts"),
        ("a[3:1]", "1:1", "lower end"),
        ("a[01:100]", "1:1", "as many digits"),
        ("a[1-3]", "1:1", "write a range as"),
        ("a ansible_host='{{ lookup(1) }}'", "1:1", "templates aren't expanded"),
        ("all:\n  host:\n    a:", "2:3", "did you mean `hosts`?"),
        ("all:\n  hosts:\n    a:\n    a:", "4:5", "duplicate key `a`, first on line 3"),
        ("plugin: aws_ec2", "1:9", "ansible-inventory"),
    ] {
        Site::of_inventory("hosts", text).refuses(&format!("hosts:{place}"), words);
    }
}

#[test]
fn ten_thousand_hosts_load_in_order() {
    let environment = Site::of_inventory("hosts", "[kube_node]\nwk-[1:10000]").load();
    assert!(
        environment.nodes.iter().map(|node| node.name.clone()).eq((1..=10_000).map(|n| format!("wk-{n}")))
    );
}
