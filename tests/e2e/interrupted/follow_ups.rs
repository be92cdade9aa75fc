//! No follow-up is lost, whatever happens to its note or its name.

use std::fs;

use garboard_bed::sshd::Spec;

use super::set_steps;
use crate::harness::{Finished, Site, sudoer};

/// The file is written, and its `then` has failed. It would now succeed.
fn owing(spec: Spec, sudo: bool) -> Site {
    let site = Site::start([spec]);
    let steps = format!(
        "{{ steps: [{{ name: config, sudo: {sudo}, file: {{ path: conf, content: x }}, \
         then: 'test -e fixed && echo restarted >> ledger' }}] }}"
    );
    set_steps(&site, "", &steps);
    site.project.run(&["apply"]).exits(1);
    site.write("n1", "fixed", "");
    site
}

#[track_caller]
fn runs_it_once(site: &Site) {
    for _ in 0..2 {
        site.project.run(&["apply"]).exits(0).never_says("unknown");
        assert_eq!(site.read("n1", "ledger"), "restarted\n");
    }
    site.project.run(&["status"]).exits(0).never_says("owed");
}

fn tear(site: &Site, torn: fn(Vec<u8>) -> Vec<u8>) {
    for note in fs::read_dir(site.notes("n1").join("nodes/lab/n1")).unwrap().flatten() {
        fs::write(note.path(), torn(fs::read(note.path()).unwrap())).unwrap();
    }
}

#[test]
fn a_torn_note_is_still_owed() {
    let tears: [fn(Vec<u8>) -> Vec<u8>; 4] = [
        |_| Vec::new(),
        |note| vec![0; note.len()],
        |note| note[..note.len() / 2].to_vec(),
        |note| note.iter().map(|_| b'\'').collect(),
    ];
    for torn in tears {
        let site = owing(Spec::new("n1"), false);
        fs::write(site.notes("n1").join("nodes/lab/n1/change.0-0"), "").unwrap();
        tear(&site, torn);
        site.project.run(&["plan", "--check"]).exits(3).says("echo restarted");
        runs_it_once(&site);
    }
}

#[test]
fn so_is_one_of_roots_needs_root() {
    let site = owing(sudoer("n1"), true);
    tear(&site, |_| Vec::new());
    runs_it_once(&site);
}

#[test]
fn the_note_is_synced_before_the_file_changes() {
    let bin = tempfile::tempdir().unwrap();
    let sync = "#!/bin/sh\ncase $1 in */owed.*) echo \"$# $(cat conf)\" >> synced ;; esac\n";
    fs::write(bin.path().join("script"), sync).unwrap();
    let install = std::process::Command::new("install").args(["script", "sync"]).current_dir(&bin).status();
    assert!(install.unwrap().success());
    let site = Site::start([Spec::new("n1").path(&format!("{}:/usr/bin:/bin", bin.path().display()))]);
    site.write("n1", "conf", "old");
    set_steps(&site, "", "{ steps: [{ name: config, file: { path: conf, content: new }, then: ':' }] }");
    site.project.run(&["apply"]).exits(0);
    assert_eq!(site.read("n1", "synced"), "2 old\n", "the note and its folder, while the file is old");
}

/// Runs the command that follows these words in the refusal.
#[track_caller]
fn obey(site: &Site, refusal: &Finished, words: &str) {
    let command =
        refusal.stderr.split_once(&format!("{words}: garboard ")).unwrap_or_else(|| panic!("{refusal}")).1;
    site.project.run(&command.lines().next().unwrap().split(' ').collect::<Vec<_>>()).exits(0);
}

const RENAMES: [(&str, &str); 3] = [
    ("name: config", "name: settings"),
    ("  n1: {}", "  renamed: { address: n1 }"),
    ("use: builtin:steps", "id: site, use: builtin:steps"),
];

#[test]
fn after_a_rename_the_apply_waits_and_names_the_command_that_runs_it() {
    for (old, new) in RENAMES {
        let site = owing(Spec::new("n1"), false);
        site.project.edit(old, new);
        let refusal = site.project.run(&["apply"]).exits(4).says("steps/config is still owed");
        assert_eq!(site.project.status()["next"], "garboard plan");
        site.project.run(&["plan", "--check"]).exits(4).says("garboard drop steps/config");
        obey(&site, &refusal, "do it");
        assert_eq!(site.project.status()["next"], "garboard apply");
        runs_it_once(&site);
    }
}

#[test]
fn or_drops_it() {
    // With its step gone, nothing else would even connect to the node.
    let gone = ("name: config,", "name: config, action: other,");
    let moved = (", then:", " }, { name: other, file: { path: conf, content: x }, then:");
    for (old, new) in RENAMES.into_iter().chain([gone, moved]) {
        let site = owing(Spec::new("n1"), false);
        site.project.edit(old, new);
        obey(&site, &site.project.run(&["apply"]).exits(4), "give it up");
        site.project.run(&["apply"]).exits(0);
        assert_eq!(site.read("n1", "ledger"), "");
        site.project.run(&["drop", "steps/config"]).exits(2).says("no node has");
    }
}

#[test]
fn a_secret_that_is_typed_to_drop_or_reassign_stays_out_of_the_journal() {
    let (site, secrets) = (owing(Spec::new("n1"), false), ["Zq7xK2mVw9Ad", "Lr4Tb8Yc1HnQ"]);
    site.project.write("first.txt", secrets[0]);
    site.project.write("second.txt", secrets[1]);
    let declared = "secrets: { first: { file: first.txt }, second: { command: [cat, second.txt] } }";
    site.project.append(&format!("\n{declared}\n"));
    let name = format!("steps/{}", secrets.join("-"));
    site.project.run(&["reassign", "steps/config", "--to", &name]).exits(0);
    site.project.run(&["drop", &name]).exits(0);

    let files = fs::read_dir(site.project.path(".garboard/lab/journal")).unwrap().flatten();
    let journals: String = files.map(|file| fs::read_to_string(file.path()).unwrap()).collect();
    assert!(journals.contains("is now owed as") && journals.contains("is dropped on"), "{journals}");
    assert!(!secrets.iter().any(|secret| journals.contains(secret)), "{journals}");
}

#[test]
fn one_that_another_action_is_to_run_holds_up_no_apply() {
    let stages = "
- { name: kernel, nodes: n1, calls: [{ write: kernel, content: new, owes: reboot }] }
- { name: reboot, nodes: n1, action: reset, calls: [{ exec: ':', settles: reboot }] }";
    let site = Site::new(&["n1"], "", stages);
    for _ in 0..2 {
        site.project.run(&["apply"]).exits(0);
    }
    site.project.run(&["status"]).exits(0).says("owed: puppet/reboot");
}
