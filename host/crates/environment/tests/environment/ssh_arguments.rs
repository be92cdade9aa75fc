//! The arguments that an Ansible inventory gives to `ssh`, and `ssh.options`.

use serde_json::json;

use crate::Site;

fn with_arguments(environment: &str, arguments: &str) -> Site {
    let hosts =
        json!({ "all": { "hosts": { "a": { "ansible_port": 22, "ansible_ssh_common_args": arguments } } } });
    Site::new(format!("name: lab\ninventory: hosts.json\n{environment}"))
        .with("hosts.json", hosts.to_string())
}

#[test]
fn each_argument_that_picks_the_route_the_login_or_the_trust_is_used() {
    let command = "ssh -i 'my key' -W %h:%p gate";
    for (arguments, expected) in [
        (
            &*format!("-o ProxyCommand=\"{command}\" -J later"),
            json!({ "options": { "proxycommand": command } }),
        ),
        ("-qJgate -oProxyCommand=false", json!({ "jump": ["gate"] })),
        ("-l ops -p 2222 -i /one -o IdentityFile=/two", json!({ "user": ["ops"], "key": ["/one", "/two"] })),
        ("-F /config -o 'User = \"ops\"'", json!({ "config": "/config", "user": ["ops"] })),
        (
            "-4 -o HostKeyAlias=pet -o StrictHostKeyChecking=yes",
            json!({ "options": { "addressfamily": "inet", "hostkeyalias": "pet", "stricthostkeychecking": "yes" } }),
        ),
        ("-C -tt -L 1:a:2 -o ControlMaster=auto -o ControlPersist=60s", json!({})),
        ("-S ~/.ssh/prod-%C", json!({ "options": { "controlpath": "none" } })),
        ("-o ControlPath=none", json!({ "options": { "controlpath": "none" } })),
    ] {
        let (environment, mut expected) = (with_arguments("", arguments).load(), expected);
        expected["port"] = json!(22);
        assert_eq!((json!(environment.ssh("a")), environment.warnings), (expected, vec![]), "{arguments}");
    }
}

#[test]
fn an_inventory_cannot_turn_host_key_checks_off() {
    for option in
        ["UserKnownHostsFile=/dev/null", "StrictHostKeyChecking=No", "NoHostAuthenticationForLocalhost=yes"]
    {
        let environment = with_arguments("", &format!("-o {option}")).load();
        assert_eq!(json!(environment.ssh("a")), json!({ "port": 22 }));
        assert!(environment.warnings[0].contains("host keys are still checked"));
    }
}

#[test]
fn a_plugins_proxy_command_is_used_only_with_that_plugin() {
    for (plugin, expected) in
        [("ssh", json!({})), ("paramiko", json!({ "options": { "proxycommand": "near" } }))]
    {
        let hosts = format!("a ansible_connection={plugin} ansible_paramiko_proxy_command=near");
        assert_eq!(json!(Site::of_inventory("hosts", &hosts).load().ssh("a")), expected);
    }
}

#[test]
fn what_cannot_be_used_is_refused() {
    for (arguments, why) in [
        ("-W other:22", "can't use the SSH argument `-W`"),
        ("-o ProxyCommand=ssh gate", "no option"),
        ("-o 'ProxyCommand=ssh gate", "quotes closed"),
        ("-J", "needs a value"),
        ("-o Include=/file", "`ssh -o`"),
        ("-J {{ hostvars['gate'].ansible_host }}", "template"),
    ] {
        with_arguments("", arguments).refuses("hosts.json:1", why);
    }
    Site::of_inventory("hosts", "a ansible_ssh_executable=/bin/tsh").refuses("hosts:1", "another program");
    with_arguments("nodes: { a: { ssh: { options: { ProxyJump: gate } } } }", "-J {{ a.b }}").load();
}

#[test]
fn a_nodes_own_route_wins_over_the_top_levels() {
    let top = "ssh: { jump: far, options: { ProxyJump: far, Tag: lab } }";
    let ssh = with_arguments(top, "-o ProxyCommand=near").load().ssh("a");
    assert_eq!(json!(ssh), json!({ "port": 22, "options": { "proxycommand": "near", "tag": "lab" } }));
}
