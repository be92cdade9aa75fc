//! A full disk, a torn journal and a newer format: each gives a clear error, and loses nothing.

use std::{
    fs,
    io::{BufRead, BufReader},
    os::unix::fs::symlink,
    path::{Path, PathBuf},
    process::{Child, Command, Stdio},
};

use crate::harness::Site;

/// A tmpfs in a private mount namespace, reached through the process that holds it.
struct SmallDisk {
    holder: Child,
    path: PathBuf,
}

impl SmallDisk {
    fn at(link: &Path) -> Self {
        let point = link.with_extension("disk");
        fs::create_dir(&point).unwrap();
        let mount = r#"mount -t tmpfs -o size=512k small "$0" && echo ready && read -r _"#;
        let mut unshare = Command::new("unshare");
        unshare.args(["--mount", "--propagation", "private", "sh", "-c", mount]).arg(&point);
        let mut holder = unshare.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let said = BufReader::new(holder.stdout.take().unwrap()).lines().next();
        let disk = Self { path: format!("/proc/{}/root{}", holder.id(), point.display()).into(), holder };
        assert_eq!(said.transpose().unwrap().as_deref(), Some("ready"));
        let _ = fs::remove_dir(link);
        symlink(&disk.path, link).unwrap();
        disk
    }

    fn fill(&self) {
        fs::write(self.path.join("filler"), vec![1; 1 << 20]).unwrap_err();
    }

    fn free(&self) {
        fs::remove_file(self.path.join("filler")).unwrap();
    }
}

impl Drop for SmallDisk {
    fn drop(&mut self) {
        // `wait` closes its input first.
        let _ = self.holder.wait();
    }
}

const STEPS: usize = 8;

/// Keeps a value, pauses, and then makes guarded changes whose intents fill several pages.
fn job() -> String {
    let step = |number| {
        let command = format!("echo {number} >> ledger; touch done-{number} # {}", "padding ".repeat(100));
        format!(
            "- {{ name: step-{number}, nodes: n1, calls: [{{ read: done-{number}, as: done }}, \
             {{ exec: '{command}', unless: {{ result: done }} }}] }}\n"
        )
    };
    let start =
        "- { name: pause, nodes: n1, calls: [{ state_set: token, value: kept }, { exec: 'UNTIL_GO' }] }\n";
    let recall = "- { name: recall, action: backup, calls: [{ state_get: token, gives: kept }] }";
    format!("{start}{}{recall}", (0..STEPS).map(step).collect::<String>())
}

#[track_caller]
fn assert_nothing_lost(site: &Site) {
    site.project.play(&["run", "backup"]);
    site.project.run(&["apply"]).exits(0);
    assert_eq!(site.read("n1", "ledger"), (0..STEPS).map(|number| format!("{number}\n")).collect::<String>());
}

#[test]
fn a_full_disk_stops_the_run_and_loses_nothing_needs_root() {
    // Under the local state, the state on a node, and a node's notes.
    for (state, node) in [("state: local", None), ("state: { node: n2 }", Some("n2")), ("", Some("n1"))] {
        let site = Site::new(&["n1", "n2"], state, &job());
        let disk = SmallDisk::at(&node.map_or(site.project.path(".garboard"), |node| site.notes(node)));
        let running = site.under_way("n1", &["apply"]);
        disk.fill();
        site.go("n1");
        let run = running.finish().exits(1).says("space");
        assert!(!site.read("n1", "ledger").contains(&(STEPS - 1).to_string()), "{run}");

        disk.free();
        disk.fill();
        let ledger = site.read("n1", "ledger");
        site.project.run(&["apply"]).exits(1).says("space");
        assert_eq!(site.read("n1", "ledger"), ledger);
        site.project.run(&["status"]).exits(0);
        disk.free();
        assert_nothing_lost(&site);
    }
}

/// With the path of its state, after a run was killed in its pause, and that run's id.
fn killed(state: &str) -> (Site, PathBuf, String) {
    let site = Site::new(&["n1"], state, &job());
    let running = site.under_way("n1", &["apply"]);
    let run = site.project.holder();
    running.kill();
    site.go("n1");
    if state == STATES[0] {
        let folder = site.project.path(".garboard/lab");
        return (site, folder, run);
    }
    // Or this machine's copy would fix the node's.
    fs::remove_dir_all(site.project.path(".garboard")).unwrap();
    let folder = site.notes("n1").join("_state/lab");
    (site, folder, run)
}

const STATES: [&str; 2] = ["state: local", "state: { node: n1 }"];

#[test]
fn a_truncated_journal_is_named_and_the_change_is_still_collected() {
    for state in STATES {
        let (site, folder, run) = killed(state);
        let journal = folder.join(format!("journal/{run}.jsonl"));
        let text = fs::read_to_string(&journal).unwrap();
        fs::write(&journal, &text[..text.rfind(r#""intent""#).unwrap()]).unwrap();
        site.project.run(&["log", &run]).exits(0).says("cut short");
        site.project
            .run(&["apply"])
            .exits(0)
            .says("cut short")
            .says(&format!("run {run} started has succeeded"));
        assert_nothing_lost(&site);
    }
}

#[test]
fn damaged_or_newer_state_stops_a_run_and_is_left_as_it_is() {
    for state in STATES {
        let (site, folder, run) = killed(state);
        for name in ["values.json".to_owned(), format!("journal/{run}.jsonl")] {
            let file = folder.join(&name);
            let good = fs::read_to_string(&file).unwrap();
            for (format, cause) in [(r#""format":2"#, "upgrade Garboard"), (r#""format"?"#, "damaged")] {
                let bad = good.replacen(r#""format":1"#, format, 1);
                fs::write(&file, &bad).unwrap();
                site.project.run(&["apply"]).exits(1).says(&name).says(cause);
                assert_eq!((fs::read_to_string(&file).unwrap(), site.read("n1", "ledger")), (bad, "".into()));
            }
            fs::write(&file, good).unwrap();
        }
        assert_nothing_lost(&site);
    }
}
