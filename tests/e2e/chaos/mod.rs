//! Strikes runs with seeded faults, and counts lost and doubled changes, and nodes that are down at once.
//! docs/resume.md has the method, and the variables that set the number, the seed and the binary.

mod faults;

use std::{
    collections::BTreeSet,
    env, fs,
    io::{BufRead, BufReader},
    process::{Child, Command, Stdio},
    thread::sleep,
    time::Duration,
};

use garboard_bed::sshd::Spec;

use self::faults::{Fault, Kind, kill_watchers, tear};
use crate::harness::{GARBOARD, Project, Site, sudoer};

const NODES: [&str; 3] = ["n1", "n2", "n3"];
/// How long each service's commands take, in seconds. The next run still finds the slow ones running.
const SERVICES: [&str; 4] = ["0.02", "0.7", "0.05", "0"];
const MOST_FAULTS_IN_A_ROUND: usize = 10;

/// Each service gets a file, a command, and the restart that the file owes. A careless workflow has no
/// guard, and restarts only if this run changed the file. Amid them, each run takes each node down for a
/// moment, which only a careful workflow says is disruptive.
fn workflow(round: usize, is_careful: bool, sudo: bool, outages: &str) -> String {
    let service = |(number, seconds)| {
        let id = format!("{round}-{number}");
        let logged =
            |what| format!("echo began {what} >> ledger; sleep {seconds}; echo ended {what} >> ledger");
        let (enrol, restart) = (logged(format!("enrol {id}")), logged(format!("restart $(cat conf-{id})")));
        let (guard, reason) = if is_careful { ("unless: { result: done }", "owed") } else { ("", "wrote") };
        format!(
            "
- {{ name: file-{number}, nodes: all, calls: [{{ write: conf-{id}, content: '{id}', owes: restart-{id}, sudo: {sudo}, as: wrote }}] }}
- name: enrol-{number}
  nodes: all
  calls:
    - {{ read: done-{id}, as: done }}
    - {{ exec: '{enrol}; : > done-{id}', sudo: {sudo}, check: true, {guard} }}
- name: restart-{number}
  nodes: all
  calls:
    - {{ is_owed: restart-{id}, as: owed }}
    - {{ exec: '{restart}', settles: restart-{id}, sudo: {sudo}, check: true, if: {{ result: {reason} }} }}"
        )
    };
    let outage = |word| format!("echo {word} $NAME >> {outages}");
    let mut stages: Vec<_> = SERVICES.iter().enumerate().map(service).collect();
    let bounce = format!(
        "
- name: bounce
  nodes: all
  disruptive: {is_careful}
  calls: [{{ exec: '{}; sleep 0.25; {}', env: {{ NAME: {{ request: /node/name }} }}, sudo: {sudo}, check: true }}]",
        outage("down"),
        outage("up")
    );
    stages.insert(2, bounce);
    stages.concat()
}

#[derive(Debug, Default)]
struct Tally {
    kills: usize,
    cuts: usize,
    watchers: usize,
    tears: usize,
    /// Faults that struck while a node's ledger showed a command begun and not ended.
    inside_a_command: usize,
    /// Changes that a later run found still running, and waited for.
    awaited: usize,
    runs: usize,
    changes: usize,
    lost: usize,
    doubled: usize,
    /// Restarts that ran again, after the first had ended, since its watcher was killed before it could tell.
    repeated: usize,
    most_down: usize,
}

struct Chaos {
    site: Site,
    sudo: bool,
    tally: Tally,
    /// This round's changes whose watchers were killed: the node, and the summary.
    unwatched: Vec<(&'static str, String)>,
    /// The output of this round's runs.
    transcript: String,
}

impl Chaos {
    /// With `sudo`, the login is a user's and the changes are root's.
    fn new(sudo: bool) -> Self {
        let site = Site::start(NODES.map(|name| if sudo { sudoer(name) } else { Spec::new(name) }));
        Self { site, sudo, tally: Tally::default(), unwatched: Vec::new(), transcript: String::new() }
    }

    fn faults(&self) -> usize {
        self.tally.kills + self.tally.cuts + self.tally.watchers + self.tally.tears
    }

    /// The one ledger that all nodes share.
    fn outages(&self) -> String {
        self.site.bed.dir().join("outages").display().to_string()
    }

    /// Runs the workflow until it succeeds. `next` gets the number of faults so far.
    fn round(&mut self, round: usize, is_careful: bool, mut next: impl FnMut(usize) -> Option<Fault>) {
        self.site.set(
            ["state: local", "state: { node: n1 }"][round % 2],
            &workflow(round, is_careful, self.sudo, &self.outages()),
        );
        NODES.iter().for_each(|node| self.site.write(node, "ledger", ""));
        fs::write(self.outages(), "").unwrap();
        self.unwatched.clear();
        self.transcript.clear();
        loop {
            let before = self.faults();
            if self.run(&mut next) {
                return self.count(round);
            }
            assert!(self.faults() > before, "a run failed with no fault\n{}", self.transcript);
        }
    }

    fn run(&mut self, next: &mut impl FnMut(usize) -> Option<Fault>) -> bool {
        let mut child = apply(&self.site.project).spawn().unwrap();
        self.tally.runs += 1;
        let mut fault = next(self.faults());
        for line in BufReader::new(child.stdout.take().unwrap()).lines().map(Result::unwrap) {
            self.tally.awaited += usize::from(line.contains("waiting for a change"));
            self.transcript += &format!("{line}\n");
            let Some(due) = fault.as_mut().filter(|fault| line.contains(fault.trigger)) else { continue };
            due.count -= 1;
            if due.count == 0 {
                let goes_on = self.strike(*due, &mut child);
                fault = if goes_on { next(self.faults()) } else { None };
            }
        }
        child.wait().unwrap().success()
    }

    /// Counts the fault only if it hits a live process or connection. Returns whether the run goes on.
    fn strike(&mut self, fault: Fault, child: &mut Child) -> bool {
        sleep(fault.delay);
        let Self { site, tally, unwatched, .. } = self;
        let mut kill = || {
            child.kill().unwrap();
            child.wait().unwrap().code().is_none()
        };
        let (counter, hit) = match fault.kind {
            Kind::Kill => (kill().then_some(&mut tally.kills), &NODES[..]),
            Kind::Cut(hit) => {
                let nodes = hit.iter().map(|node| site.bed.node(node));
                let connected: Vec<_> = nodes.filter(|node| node.connections() > 0).collect();
                connected.iter().for_each(|node| node.cut().unwrap());
                ((!connected.is_empty()).then_some(&mut tally.cuts), hit)
            }
            Kind::KillWatchers { and_host } => {
                let (was_killed, before) = (and_host && kill(), unwatched.len());
                for node in NODES {
                    unwatched.extend(kill_watchers(site, node).into_iter().map(|summary| (node, summary)));
                }
                let watchers = (unwatched.len() > before).then_some(&mut tally.watchers);
                (watchers.or(was_killed.then_some(&mut tally.kills)), &NODES[..])
            }
            Kind::Tear(length) => {
                let was_killed = kill();
                let tears =
                    NODES.map(|node| tear(site, node, length)).contains(&true).then_some(&mut tally.tears);
                (tears.or(was_killed.then_some(&mut tally.kills)), &NODES[..])
            }
        };
        if let Some(counter) = counter {
            let is_busy = |node: &&str| {
                let ledger = site.read(node, "ledger");
                ledger.matches("began").count() > ledger.matches("ended").count()
            };
            *counter += 1;
            tally.inside_a_command += usize::from(hit.iter().any(is_busy));
            self.transcript += &format!("{fault:?}\n");
        }
        child.try_wait().unwrap().is_none()
    }

    fn count(&mut self, round: usize) {
        for (node, number) in
            NODES.iter().flat_map(|node| (0..SERVICES.len()).map(move |number| (node, number)))
        {
            let (id, ledger) = (format!("{round}-{number}"), self.site.read(node, "ledger"));
            let restart = format!("restart $(cat conf-{id})");
            let unwatched =
                self.unwatched.iter().filter(|(on, it)| on == node && it.contains(&restart)).count();
            for (what, may_repeat) in [("enrol", 0), ("restart", unwatched)] {
                let words = ledger.lines().filter_map(|line| line.strip_suffix(&format!(" {what} {id}")));
                let words: Vec<_> = words.collect();
                let again = words.iter().filter(|word| **word == "began").count().saturating_sub(1);
                let overlaps = words.windows(2).filter(|pair| pair == &["began"; 2]).count();
                let repeated = (again - overlaps).min(may_repeat);
                self.tally.lost += usize::from(!words.contains(&"ended"));
                self.tally.doubled += again - repeated;
                self.tally.repeated += repeated;
            }
            self.tally.lost += usize::from(self.site.read(node, &format!("conf-{id}")) != id);
            self.tally.changes += 3;
        }
        let (outages, mut down) = (fs::read_to_string(self.outages()).unwrap(), BTreeSet::new());
        for (word, node) in outages.lines().map(|line| line.split_once(' ').unwrap()) {
            _ = if word == "down" { down.insert(node) } else { down.remove(node) };
            self.tally.most_down = self.tally.most_down.max(down.len());
        }
    }
}

fn apply(project: &Project) -> Command {
    let program = env::var_os("GARBOARD_CHAOS_BINARY").unwrap_or_else(|| GARBOARD.into());
    let mut command = project.program(fs::canonicalize(program).unwrap());
    command.args(["apply", "--json"]).stderr(Stdio::null());
    command
}

#[test]
fn no_change_is_lost_or_doubled() {
    endure(Chaos::new(false));
}

#[test]
fn nor_is_one_through_sudo_needs_root() {
    endure(Chaos::new(true));
}

fn endure(mut chaos: Chaos) {
    let setting = env::var("GARBOARD_CHAOS").unwrap_or_else(|_| "12:1".into());
    let (faults, seed) = setting.split_once(':').expect("GARBOARD_CHAOS is FAULTS:SEED");
    let (faults, seed): (usize, u64) = (faults.parse().unwrap(), seed.parse().unwrap());
    let mut drawn = 0..;
    for round in 0.. {
        let limit = faults.min(chaos.faults() + MOST_FAULTS_IN_A_ROUND);
        chaos.round(round, true, |so_far| {
            (so_far < limit).then(|| Fault::seeded(seed, drawn.next().unwrap()))
        });
        let Chaos { tally, transcript, site, .. } = &chaos;
        let ledgers = NODES.map(|node| site.read(node, "ledger"));
        assert_eq!((tally.lost, tally.doubled, tally.most_down), (0, 0, 1), "{transcript}\n{ledgers:?}");
        println!("round {round}: {tally:?}");
        if chaos.faults() >= faults {
            break;
        }
    }
}

#[test]
fn a_careless_workflow_loses_and_doubles_changes_and_takes_nodes_down_together() {
    let mut chaos = Chaos::new(false);
    // The first service is enrolled by then, and the second has its file and awaits its restart.
    let kill =
        Fault { trigger: r#""stage":"puppet/enrol-1""#, count: 1, delay: Duration::ZERO, kind: Kind::Kill };
    chaos.round(0, false, |so_far| (so_far == 0).then_some(kill));
    assert!(
        chaos.tally.lost > 0 && chaos.tally.doubled > 0 && chaos.tally.most_down > 1,
        "{:?}",
        chaos.tally
    );
}
