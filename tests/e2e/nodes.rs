//! Nodes as they are: odd logins, strict sshd settings, sudo, and the ways to reach them.

use std::{fs, net::TcpListener, os::unix::fs::MetadataExt, process::Command};

use garboard_bed::http_server::{HttpServer, Reply};
use garboard_bed::sshd::{Spec, SshNodes, output_of};
use serde_json::json;
use tempfile::TempDir;

use crate::harness::{Project, mode_of, tunnelling_node, tunnels};

/// A command, a small file with an odd name, and a file large enough for a channel of its own.
const JOB: [&str; 3] = [
    r#"{ name: command, SUDO run: 'printf "%s\n" "$ODD" >>log', unless: test -e log, env: { ODD: "it's $é!" } }"#,
    r#"{ name: small, SUDO file: { path: "-a b/it's $é!", content: "text\n", mode: "0640" } }"#,
    "{ name: large, SUDO file: { path: large, source: large } }",
];

fn large() -> Vec<u8> {
    (0..=255).collect::<Vec<u8>>().repeat(1200)
}

/// `ssh` has more keys for the environment's `ssh`, and `top` has `nodes` and other top-level keys.
fn project(bed: &SshNodes, ssh: &str, top: &str, steps: &[impl AsRef<str>]) -> Project {
    let steps: String = steps.iter().map(|step| format!("        - {}\n", step.as_ref())).collect();
    let project = Project::new(&format!(
        "name: lab\nssh: {{ config: {}, connect_timeout: 2m, {ssh} }}\n{top}\n\
         workflows:\n  - use: builtin:steps\n    with:\n      steps:\n{steps}",
        json!(bed.ssh_config())
    ));
    project.write("large", large());
    project
}

fn job(sudo: bool) -> [String; 3] {
    JOB.map(|step| step.replace("SUDO", if sudo { "sudo: true," } else { "" }))
}

fn all_nodes(bed: &SshNodes) -> String {
    bed.nodes().iter().fold("nodes:".into(), |text, node| format!("{text}\n  {}: {{}}", node.name()))
}

#[track_caller]
fn assert_done(bed: &SshNodes, name: &str) {
    let home = bed.node(name).home();
    assert_eq!(fs::read_to_string(home.join("log")).unwrap(), "it's $é!\n", "{name}");
    let small = home.join("-a b/it's $é!");
    assert_eq!(fs::read_to_string(&small).unwrap(), "text\n", "{name}");
    assert_eq!(mode_of(small), 0o640, "{name}");
    assert!(fs::read(home.join("large")).unwrap() == large(), "{name}");
}

/// The job is done once, and then found to be done.
#[track_caller]
fn converges(project: &Project, bed: &SshNodes, names: &[&str]) {
    let count = (JOB.len() * names.len()) as u64;
    project.run(&["apply", "--json"]).exits(0).counts([count, 0, 0]);
    project.run(&["plan", "--check"]).exits(0);
    names.iter().for_each(|name| assert_done(bed, name));
}

#[track_caller]
fn all_converge(specs: impl IntoIterator<Item = Spec>, ssh: &str) -> SshNodes {
    let bed = SshNodes::start(specs).unwrap();
    let names: Vec<_> = bed.nodes().iter().map(|node| node.name()).collect();
    converges(&project(&bed, ssh, &all_nodes(&bed), &job(false)), &bed, &names);
    bed
}

fn noisy(shell: &str) -> Spec {
    Spec::new(shell).shell(shell).rc(r"printf 'welcome\0, with no newline'; echo oops >&2").banner("Keep out")
}

#[test]
fn fish_and_tcsh_may_be_noisy() {
    all_converge([noisy("fish"), noisy("tcsh")], "");
}

#[test]
fn busybox_is_enough() {
    let tools = TempDir::new().unwrap();
    output_of(Command::new("busybox").args(["--install", "-s"]).arg(tools.path())).unwrap();
    all_converge([Spec::new("small").path(tools.path().to_str().unwrap())], "");
}

#[test]
fn a_german_node_speaks_german_only_in_commands() {
    let locales = TempDir::new().unwrap();
    let built = locales.path().join("de_DE.UTF-8");
    output_of(Command::new("localedef").args(["-i", "de_DE", "-f", "UTF-8"]).arg(built)).unwrap();
    let spec = Spec::new("de").env("LOCPATH", locales.path().to_str().unwrap()).env("LC_ALL", "de_DE.UTF-8");
    // A file in a missing folder is known to be missing by the words of `stat`.
    let bed = all_converge([spec], "");
    let step = "{ name: month, run: date -d 2020-10-10 +%B >month }";
    project(&bed, "", &all_nodes(&bed), &[step]).run(&["apply"]).exits(0);
    assert_eq!(fs::read_to_string(bed.node("de").home().join("month")).unwrap(), "Oktober\n");
}

fn strict_nodes() -> [Spec; 2] {
    [Spec::new("one-session").config("MaxSessions 1"), Spec::new("closed").config("DisableForwarding yes")]
}

#[test]
fn one_session_and_no_forwarding_are_enough() {
    all_converge(strict_nodes(), "transport: builtin");
}

#[test]
fn the_system_ssh_does_the_same() {
    all_converge(strict_nodes().into_iter().chain([noisy("fish")]), "transport: system");
}

#[test]
fn sftp_is_not_needed() {
    // The bed's nodes serve SFTP through their login script, as they do commands.
    let spec = Spec::new("node").rc("case $SSH_ORIGINAL_COMMAND in *sftp* | scp*) exit 1 ;; esac");
    let bed = all_converge([spec], "");
    let mut sftp = Command::new("sftp");
    assert!(output_of(sftp.arg("-F").arg(bed.ssh_config()).args(["-b", "/dev/null", "node"])).is_err());
}

#[test]
fn a_tunnel_through_a_node_that_forbids_it_names_the_setting() {
    let bed = SshNodes::start([Spec::new("node").config("AllowTcpForwarding no")]).unwrap();
    let site = HttpServer::start(|_| Reply::ok("fine")).unwrap();
    let step = format!(r#"{{ name: site, probe: "{}", via: node, timeout: 5s }}"#, site.url("/"));
    project(&bed, "", &all_nodes(&bed), &[step]).run(&["apply"]).exits(1).says("AllowTcpForwarding");
    assert!(site.requests().is_empty());
}

#[test]
fn sudo_takes_its_password_from_a_secret_on_a_terminal_needs_root() {
    const PASSWORD: &str = "it's a $ecret";
    let sudoers = ["Defaults requiretty, lecture=always", "bed-ops ALL=(ALL) ALL"];
    let bed =
        SshNodes::start([Spec::new("node").account("bed-ops", "/bin/sh", Some(PASSWORD), &sudoers)]).unwrap();
    let top = format!("{}\nsecrets: {{ sudo: {{ file: sudo.txt }} }}", all_nodes(&bed));
    let project = project(&bed, "sudo_password: { secret: sudo }", &top, &job(true));
    project.write("sudo.txt", "not-the-password\n");
    project.run(&["apply"]).exits(1).says("sudo refused the password").never_says("not-the-password");
    assert!(!bed.node("node").home().join("log").exists());

    project.write("sudo.txt", format!("{PASSWORD}\n"));
    converges(&project, &bed, &["node"]);
    for name in ["log", "large"] {
        assert_eq!(bed.node("node").home().join(name).metadata().unwrap().uid(), 0);
    }
}

#[test]
fn a_node_is_reached_through_a_jump_host_as_the_second_user() {
    let bed = SshNodes::start([tunnelling_node("bastion"), Spec::new("node")]).unwrap();
    let node = bed.node("node");
    let ssh = format!("jump: bastion, user: [bed-nobody, {}]", node.user());
    converges(&project(&bed, &ssh, "nodes: { node: {} }", &job(false)), &bed, &["node"]);
    assert!(node.log().contains("Invalid user bed-nobody"), "{}", node.log());
    assert!(tunnels(bed.node("bastion"), node.port()) > node.logins());
}

#[test]
fn a_node_that_starts_late_is_waited_for() {
    let bed = SshNodes::start([tunnelling_node("bastion"), Spec::new("late")]).unwrap();
    let late = bed.node("late");
    late.stop().unwrap();
    let project = project(&bed, "jump: bastion, wait: 4m", "nodes: { late: {} }", &job(false));
    let mut running = project.spawn(&["apply"]);
    // The jump host's log shows the attempts that found nothing there.
    running.wait_for("it tried again", |_| tunnels(bed.node("bastion"), late.port()) > 1);
    late.start().unwrap();
    running.finish().exits(0);
    assert_done(&bed, "late");
}

#[test]
fn an_unreachable_node_fails_the_run_unless_it_is_skipped() {
    let bed = SshNodes::with_nodes(["alive", "gone"]).unwrap();
    bed.node("gone").stop().unwrap();
    let project = project(&bed, "", &all_nodes(&bed), &job(false));
    let attempt = format!("{}@127.0.0.1:{}", bed.node("gone").user(), bed.node("gone").port());
    project.run(&["apply"]).exits(1).says(&attempt).says("refused");
    project.run(&["apply", "--skip-unreachable"]).exits(0).says("gone");
    assert_done(&bed, "alive");
}

#[test]
fn a_batch_for_a_silent_node_waits_for_one_timeout() {
    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = silent.local_addr().unwrap().port();
    let top = format!(
        "ssh: {{ connect_timeout: 2s }}\nnodes:\n  mute: {{ address: 127.0.0.1, ssh: {{ port: {port} }} }}"
    );
    let files = ["{ path: a, node: mute }"; 8].join(", ");
    let failures = ["{ error: { code: unreachable } }"; 8].join(", ");
    let stages = format!("- name: read\n  calls: [{{ read_all: [{files}], gives: [{failures}] }}]");
    Project::with_puppet(&top, &stages).play(&["plan"]);
    silent.set_nonblocking(true).unwrap();
    assert_eq!(silent.incoming().map_while(Result::ok).count(), 1);
}

#[test]
fn a_changed_host_key_stops_the_run_and_is_not_recorded() {
    let bed = SshNodes::with_nodes(["reinstalled"]).unwrap();
    let (node, known) = (bed.node("reinstalled"), fs::read(bed.known_hosts()).unwrap());
    node.rekey().unwrap();
    for transport in ["builtin", "system"] {
        let project = project(&bed, &format!("transport: {transport}"), &all_nodes(&bed), &job(false));
        project.run(&["apply"]).exits(1).says("garboard trust");
        project.run(&["apply", "--skip-unreachable"]).exits(1).says("garboard trust");
    }
    assert_eq!((node.logins(), fs::read(bed.known_hosts()).unwrap()), (0, known));
}
