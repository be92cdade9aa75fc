//! The seeded faults, and what those that strike a node's notes and processes do.

use std::{
    fs,
    hash::{DefaultHasher, Hash, Hasher},
    path::PathBuf,
    time::Duration,
};

use rustix::process::{Pid, Signal, kill_process};

use super::NODES;
use crate::harness::Site;

/// It strikes `delay` after the `count`th line of output that holds `trigger`.
#[derive(Debug, Clone, Copy)]
pub struct Fault {
    pub trigger: &'static str,
    pub count: u64,
    pub delay: Duration,
    pub kind: Kind,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Kind {
    Kill,
    /// Of these nodes' connections.
    Cut(&'static [&'static str]),
    /// Of the shells that watch changes, and perhaps of the host too.
    KillWatchers {
        and_host: bool,
    },
    /// The host is killed, and the notes of follow-ups and claims lose all but this many bytes.
    Tear(u64),
}

impl Fault {
    pub fn seeded(seed: u64, number: usize) -> Self {
        let below = |what: &str, bound: u64| {
            let mut hasher = DefaultHasher::new();
            (seed, number, what).hash(&mut hasher);
            hasher.finish() % bound
        };
        // Counting every event reaches logins, recovery and observations too.
        let (trigger, most) =
            if below("trigger", 4) == 0 { ("event", 12) } else { (r#""event":"change""#, 8) };
        let longest = [2_000, 15_000, 60_000][below("scale", 3) as usize];
        let kind = match below("kind", 10) {
            0 => Kind::Cut(&NODES),
            1 => Kind::Cut(&NODES[..1]),
            2 => Kind::Cut(&NODES[1..]),
            3 | 4 => Kind::Kill,
            number @ 5..8 => Kind::KillWatchers { and_host: number == 5 },
            _ => Kind::Tear(below("length", 3) * 2),
        };
        let delay = Duration::from_micros(below("delay", longest));
        Self { trigger, count: 1 + below("count", most), delay, kind }
    }
}

/// The user's and root's, whose names start with one of these.
fn notes(site: &Site, node: &str, prefixes: &[&str]) -> Vec<PathBuf> {
    let folders = [site.bed.node(node).notes(), site.path(node, ".garboard")];
    let notes =
        folders.iter().flat_map(|base| fs::read_dir(base.join("nodes/lab").join(node))).flatten().flatten();
    let is_wanted = |name: &str| prefixes.iter().any(|prefix| name.starts_with(prefix));
    notes.filter(|note| is_wanted(&note.file_name().to_string_lossy())).map(|note| note.path()).collect()
}

/// Gives the summaries of the changes whose outcome nobody can now know.
pub fn kill_watchers(site: &Site, node: &str) -> Vec<String> {
    let kill = |note: PathBuf| {
        let unfinished = || fs::read_to_string(&note).ok().filter(|text| text.lines().count() == 2);
        let text = unfinished()?;
        let [_, pid, session, _, label] = text.split_whitespace().collect::<Vec<_>>()[..] else {
            return None;
        };
        let stat = fs::read_to_string(format!("/proc/{pid}/stat")).ok()?;
        let fields: Vec<_> = stat.rsplit_once(") ")?.1.split(' ').collect();
        (fields[0] != "Z" && fields[3] == session).then_some(())?;
        kill_process(Pid::from_raw(pid.parse().ok()?)?, Signal::KILL).ok()?;
        unfinished()?;
        String::from_utf8(hex::decode(label.rsplit(':').next()?).ok()?).ok()
    };
    notes(site, node, &["change."]).into_iter().filter_map(kill).collect()
}

/// Says whether the node had a follow-up's note to tear.
pub fn tear(site: &Site, node: &str, length: u64) -> bool {
    let tear =
        |note: &PathBuf| fs::File::options().write(true).open(note).and_then(|file| file.set_len(length));
    notes(site, node, &["claim", "holder"]).iter().for_each(|note| drop(tear(note)));
    notes(site, node, &["owed."]).iter().flat_map(tear).count() > 0
}
