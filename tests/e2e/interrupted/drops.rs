//! The connection drops at each point of a run in turn, and the run succeeds all the same.

use std::time::Duration;

use garboard_bed::{relay::Relay, sshd::Spec};

use super::set_steps;
use crate::harness::Site;

fn sweep(spec: Spec, top: &str, options: &str) {
    let site = Site::start([spec]);
    let relay = Relay::start(site.bed.node("n1").socket_addr(), Duration::ZERO).unwrap();
    let steps = format!(
        "{{ steps: [{{ name: config, file: {{ path: conf, source: conf }}, then: cat conf >> ledger, {options} }}, \
         {{ name: guarded, run: exit 1, unless: test -e conf }}, {{ name: large, file: {{ path: large, source: large }} }}] }}"
    );
    set_steps(&site, top, &steps);
    let password = if top.contains("secrets") { ", sudo_password: { secret: sudo }" } else { "" };
    site.project.edit("ssh: {", &format!("ssh: {{ port: {}{password},", relay.port()));
    let mut ledger = String::new();
    for cut in 1.. {
        site.project.write("conf", format!("{cut}\n"));
        site.project.write("large", format!("{cut:8}").repeat(20_000));
        relay.cut_at_reply(cut);
        println!("cutting at reply {cut}");
        site.project.run(&["apply", "--json"]).exits(0).counts([2, 1, 0]);
        ledger += &format!("{cut}\n");
        assert_eq!(site.read("n1", "ledger"), ledger);
        if !relay.has_cut() {
            return assert!(cut > 10, "a run had only {cut} replies");
        }
    }
}

#[test]
fn in_a_login_a_look_or_a_change() {
    sweep(Spec::new("n1").rc("echo welcome"), "", "");
}

#[test]
fn in_sudo_or_taking_the_lock_needs_root() {
    let rules = ["Defaults lecture=always", "ops ALL=(ALL) ALL"];
    let spec = Spec::new("n1").account("ops", "/bin/sh", Some("open sesame"), &rules);
    let top = "state: { node: n1, sudo: true }\nsecrets: { sudo: { command: [echo, open sesame] } }";
    sweep(spec, top, "sudo: true");
}
