//! Routes, host keys and clients.

use std::fs;

use garboard_bed::sshd::{Server, Spec, SshNodes, openssh_10, output_of};

use crate::harness::{Project, Site, Terminal, UNTIL_GO, nodes_of};

#[test]
fn an_inventorys_proxy_command_is_the_route() {
    let bed = SshNodes::with_nodes(["gate", "a"]).unwrap();
    let (config, key) = (bed.ssh_config(), bed.client_key());
    let proxy = format!("ssh -F {} -i {} -W %h:%p gate", config.display(), key.display());
    for transport in ["builtin", "system"] {
        let ssh = format!("ssh: {{ config: {}, transport: {transport} }}", config.display());
        let project = Project::new(&format!("name: lab\ninventory: hosts.ini\n{ssh}"));
        project.write("hosts.ini", format!("a ansible_ssh_common_args='-o ProxyCommand=\"{proxy}\"'\n"));
        project.run(&["exec", "--", "pwd"]).exits(0).says("nodes/a/home").never_says("warning");
    }
    assert_eq!(bed.node("gate").logins(), 2);
}

#[test]
fn trust_asks_on_a_terminal_and_elsewhere_needs_the_fingerprint() {
    let bed = SshNodes::with_nodes(["a"]).unwrap();
    let project = Project::new(&format!("name: lab\n{}", nodes_of(&bed)));
    let known = || fs::read_to_string(bed.known_hosts()).unwrap();
    let answering = |answer: &str, outcome: &str| {
        let terminal = Terminal::open(&project, (160, 24), r#""$GARBOARD" trust a"#);
        assert!(terminal.wait_for("type yes").contains("now: ssh-ed25519 SHA256:"));
        terminal.press(&[answer, "Enter"]);
        terminal.wait_for(outcome);
    };
    let before = known();
    bed.node("a").rekey().unwrap();
    project.run(&["trust", "a"]).exits(2).says("--fingerprint");
    answering("y", "nothing was changed");
    answering("SHA256:other", "nothing was changed");
    assert_eq!(known(), before);
    answering("yes", "is now trusted");

    bed.node("a").rekey().unwrap();
    let mut keygen = std::process::Command::new("ssh-keygen");
    let printed = output_of(keygen.arg("-lf").arg(bed.node("a").host_key("ed25519"))).unwrap();
    answering(printed.split(' ').nth(1).unwrap(), "is now trusted");
    project.run(&["exec", "--", "true"]).exits(0);
}

#[test]
fn ctrl_c_spares_the_programs_that_carry_the_connection() {
    let proxy = |bed: &SshNodes| format!("ssh -F {} -W %h:%p gate", bed.ssh_config().display());
    for by_proxy in [false, true] {
        let bed = SshNodes::with_nodes(["gate", "a"]).unwrap();
        let way = match by_proxy {
            true => format!("options: {{ ProxyCommand: '{}' }}", proxy(&bed)),
            false => "transport: system".into(),
        };
        let project = Project::new(&format!(
            "name: lab\nssh: {{ config: {}, {way} }}\nnodes: {{ a: {{}} }}\nworkflows:\n  - use: builtin:steps\n    \
             with: {{ steps: [{{ name: slow, run: '{UNTIL_GO}' }}] }}\n",
            bed.ssh_config().display()
        ));
        let site = Site { project, bed };
        let mut running = site.under_way("a", &["apply"]);
        running.press_ctrl_c();
        running.wait_for_output("Ctrl-C");
        site.go("a");
        running.finish().says("1 changed");
        assert_eq!(site.bed.node("a").logins(), 1);
    }
}

fn applies_a_file(bed: &SshNodes, transport: &str, path: &str) {
    let project = Project::new(&format!(
        "name: lab\nssh: {{ config: {}, transport: {transport}, jump: gate, user: [absent, {}] }}\nnodes: {{ a: {{}} }}\n\
         workflows:\n  - use: builtin:steps\n    with:\n      steps:\n        \
         - {{ name: write, file: {{ path: motd, content: {transport} }}, then: cp motd copy }}\n",
        bed.ssh_config().display(),
        bed.node("a").user(),
    ));
    for counts in [[1, 0, 0], [0, 1, 0]] {
        project.run_with(&[("PATH", path)], &["apply", "--json"]).exits(0).counts(counts);
    }
    assert_eq!(fs::read_to_string(bed.node("a").home().join("copy")).unwrap(), transport);
}

#[test]
fn openssh_10_works_as_the_server_and_as_the_client() {
    let bed = SshNodes::start(["gate", "a"].map(|name| Spec::new(name).server(Server::OpenSsh10))).unwrap();
    for transport in ["builtin", "system"] {
        applies_a_file(&bed, transport, &format!("{}:/usr/bin:/bin", openssh_10().unwrap().display()));
    }
    assert_eq!(bed.node("a").log().matches("Invalid user").count(), 2);
}

#[test]
fn dropbear_works_as_the_server_needs_root() {
    let dropbear = |name| Spec::new(name).server(Server::Dropbear).account("ops", "/bin/sh", None, &[]);
    let bed = SshNodes::start(["gate", "a"].map(dropbear)).unwrap();
    for transport in ["builtin", "system"] {
        applies_a_file(&bed, transport, "/usr/bin:/bin");
    }
}
