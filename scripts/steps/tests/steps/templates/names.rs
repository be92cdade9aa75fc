//! What a template sees, and what that costs.

use garboard_operations::template::results;
use garboard_sdk::{prelude::*, testing::Reply};

use super::{FIRST, Lab, SECOND};

const ROCKY: &str = r#"system Linux
machine aarch64
nodename db-1.example.com
release NAME="Rocky Linux"
release VERSION="9.4 (Blue Onyx)"
release ID="rocky"
release ID_LIKE="rhel centos fedora"
release VERSION_ID="9.4"
vcpus 4
memory MemTotal:        2014364 kB
link 1: lo: <LOOPBACK,UP> mtu 65536 qdisc noqueue \    link/loopback 00:00:00:00:00:00
link 2: eth0@if9: <BROADCAST,UP> mtu 1450 qdisc noqueue \    link/ether 02:00:00:00:00:01 brd ff:ff:ff:ff:ff:ff
address 1: lo    inet 127.0.0.1/8 scope host lo\       valid_lft forever
address 2: eth0    inet 10.1.2.3/23 brd 10.1.3.255 scope global eth0\       valid_lft forever
address 2: eth0    inet 10.1.2.9/32 scope global eth0\       valid_lft forever
route4 default via 10.1.2.1 dev eth0 proto static
"#;

fn with_facts(mut lab: Lab) -> Lab {
    lab.0.on_label("gather facts", |_| Reply::out(ROCKY));
    lab
}

#[test]
fn the_calls_vars_come_before_results_and_those_before_the_nodes_vars() {
    let results = json!({
        "/a": "shared", "/b": "shared", "/c": "shared", format!("{FIRST}/b"): "own", format!("{SECOND}/c"): "peer's",
    });
    let mut lab = Lab::new(json!({ "vars": { "a": "call" }, "results": results }));
    lab.0.node(FIRST).info.vars.extend(["a", "b", "c", "namespace"].map(|name| (name.into(), json!("node"))));
    assert_eq!(
        lab.text("{{ a }} {{ b }} {{ c }} {{ namespace }} {{ node.vars.a }}"),
        "call own shared node node"
    );
    assert_eq!(lab.text("{% set peer = hostvars[groups.db[1]] %}{{ peer.b }} {{ peer.c }}"), "shared peer's");
    let peers =
        "{% for n in nodes if 'db' in n.groups %}{{ n.cluster_address }}={{ n.vars.weight }} {% endfor %}";
    assert_eq!(lab.text(peers), "192.0.2.1=1 192.0.2.2=2 ");
}

#[test]
fn a_var_is_a_template_only_where_it_says_so_and_only_once_it_is_used() {
    let mut lab = Lab::new(json!({
        "vars": {
            "plain": "{{ weight }}",
            "app": { "port": { "render": "{{ 8000 + weight }}" }, "urls": [{ "render": "http://x:{{ app.port }}" }] },
            "broken": { "render": "{{ 1 / 0 }}" },
            "loose": { "render": "x{{ nope }}" },
            "a": { "render": "{{ b }}" }, "b": { "c": { "render": "{{ a.c }}" } },
            "item": { "render": "{{ weight }}" },
        },
        "results": { "/out": { "render": "{{ weight }}" } },
    }));
    lab.0.node(SECOND).info.vars.insert("id".into(), json!({ "render": "{{ weight * 10 }}" }));
    assert_eq!(
        lab.text("{{ plain }} {{ item.render }} {{ out.render }}"),
        "{{ weight }} ".repeat(3).trim_end()
    );
    assert_eq!(
        lab.text("{{ app.port + 1 }} {{ app | to_json }}"),
        r#"8002 {"port": 8001, "urls": ["http://x:8001"]}"#
    );
    assert_eq!(lab.text("{{ hostvars[groups.db[1]].id }} {{ loose | default('unset') }}"), "20 unset");
    lab.refuses("{{ loose }}", "the var `loose`: `nope` is not defined");
    lab.refuses("{{ broken | default(1) }}", "the var `broken`");
    lab.refuses("{{ a.c }}", "in a circle: b.c -> b.c");
    let mut lab = Lab::with_vars(json!({ "a": { "render": "{{ b }}" }, "b": { "render": "{{ a }}" } }));
    lab.refuses("{{ a }}", "in a circle: a -> b -> a");
}

#[test]
fn a_withheld_result_is_withheld_only_where_it_is_used() {
    let results =
        json!({ "/made": { "changed": true, "stdout": results::withheld() }, "/later": results::withheld() });
    let mut lab = Lab::new(json!({ "results": results }));
    assert_eq!(lab.text("{{ made is changed }} {{ made.stdout if false else '' }}"), "True ");
    for text in
        ["{{ made.stdout }}", "{{ made | to_json }}", "{{ later is changed }}", "{{ later.x | default(1) }}"]
    {
        lab.0.settings["how"] = "text".into();
        lab.0.settings["source"] = text.into();
        assert_eq!(lab.0.plan("apply").ok().known_after_apply().len(), 1, "{text}");
    }
}

#[test]
fn facts_have_ansibles_names() {
    let mut lab = with_facts(Lab::new(json!({})));
    let text = "{{ ansible_distribution }} {{ facts.distribution_major_version }} {{ facts.distribution_release }} \
                {{ ansible_facts['os_family'] }} {{ facts.pkg_mgr }} {{ facts.hostname }} {{ facts.domain }} \
                {{ facts.processor_vcpus + 1 }} {{ facts.memtotal_mb }} {{ facts.kernel | default('?') }}";
    assert_eq!(lab.text(text), "Rocky 9 Blue Onyx RedHat dnf db-1 example.com 5 1967 ?");
    let network =
        "[facts.default_ipv4, facts.default_ipv6, facts.all_ipv4_addresses, ansible_eth0.ipv4.address]";
    let default = json!({
        "address": "10.1.2.3", "prefix": "23", "netmask": "255.255.254.0", "network": "10.1.2.0", "broadcast": "10.1.3.255",
        "interface": "eth0", "gateway": "10.1.2.1", "macaddress": "02:00:00:00:00:01", "mtu": 1450,
    });
    let expected = json!([default, {}, ["10.1.2.3", "10.1.2.9"], "10.1.2.3"]);
    assert_eq!(lab.run("expression", network).unwrap(), expected.to_string());
    lab.refuses("{{ facts.distributon }}", "did you mean `distribution`?");
}

#[test]
fn a_node_is_asked_for_its_facts_once_in_a_run_and_only_if_they_are_used() {
    let mut lab = with_facts(Lab::new(json!({})));
    lab.0.chosen = None;
    let mut asked =
        |text| lab.outcome("text", text).ok().calls.iter().filter(|call| call.contains("os-release")).count();
    assert_eq!(asked("{{ node }} {{ hostvars | to_json }} {{ ansible_user | default('root') }}"), 0);
    assert_eq!(asked("{{ facts.machine }} {{ ansible_machine }}"), 2);
    assert_eq!(asked("{% for name in groups.all %}{{ hostvars[name].ansible_machine }}{% endfor %}"), 2);
}

#[test]
fn a_node_that_cannot_be_asked_has_no_default_facts() {
    let mut lab = Lab::new(json!({}));
    lab.0.on_label("gather facts", |_| Reply::error(Code::Timeout));
    assert_eq!(lab.run("text", "{{ facts.machine | default('x') }}").unwrap_err().code, Code::Timeout);
}
