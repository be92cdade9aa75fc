//! Kills the host and cuts connections at seeded points, and counts lost and doubled changes.
//! docs/resume.md has the method, and the variables that set the number, the seed and the binary.

use std::{
    env, fs,
    hash::{DefaultHasher, Hash, Hasher},
    io::{BufRead, BufReader},
    process::{Child, Command, Stdio},
    thread::sleep,
    time::Duration,
};

use garboard_bed::sshd::{Bed, Spec};

use crate::harness::{Project, Site};

const NODES: [&str; 3] = ["n1", "n2", "n3"];
/// How long each service's commands take, in seconds. The next run still finds the slow ones running.
const SERVICES: [&str; 4] = ["0.02", "0.7", "0.05", "0"];
const MOST_FAULTS_IN_A_ROUND: usize = 10;

/// Each service gets a file, a command, and the restart that the file owes. A careless workflow has no
/// guard, and restarts only if this run changed the file.
fn workflow(round: usize, is_careful: bool, sudo: bool) -> String {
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
    SERVICES.iter().enumerate().map(service).collect()
}

/// It strikes `delay` after the `count`th line of output that holds `trigger`.
#[derive(Debug, Clone, Copy)]
struct Fault {
    trigger: &'static str,
    count: u64,
    delay: Duration,
    /// The nodes whose connections are cut. With none, the host is killed.
    cut: &'static [&'static str],
}

const CHANGE: &str = r#""event":"change""#;

impl Fault {
    fn seeded(seed: u64, number: usize) -> Self {
        let below = |what: &str, bound: u64| {
            let mut hasher = DefaultHasher::new();
            (seed, number, what).hash(&mut hasher);
            hasher.finish() % bound
        };
        // Counting every event reaches logins, recovery and observations too.
        let (trigger, most) = if below("trigger", 4) == 0 { ("event", 12) } else { (CHANGE, 5) };
        let longest = [2_000, 15_000, 60_000][below("scale", 3) as usize];
        let cuts = [&NODES[..], &NODES[..1], &NODES[1..]];
        Self {
            trigger,
            count: 1 + below("count", most),
            delay: Duration::from_micros(below("delay", longest)),
            cut: cuts.get(below("kind", 6) as usize).copied().unwrap_or_default(),
        }
    }
}

#[derive(Debug, Default)]
struct Tally {
    kills: usize,
    cuts: usize,
    /// Faults that struck while a node's ledger showed a command begun and not ended.
    inside_a_command: usize,
    /// Changes that a later run found still running, and waited for.
    awaited: usize,
    runs: usize,
    changes: usize,
    lost: usize,
    doubled: usize,
}

struct Chaos {
    site: Site,
    sudo: bool,
    tally: Tally,
    /// The output of this round's runs.
    transcript: String,
}

impl Chaos {
    /// With `sudo`, the login is a user's and the changes are root's.
    fn new(sudo: bool) -> Self {
        let spec = |name| match sudo {
            true => Spec::new(name).account("ops", "/bin/sh", None, &["ops ALL=(ALL) NOPASSWD: ALL"]),
            false => Spec::new(name),
        };
        let site = Site { project: Project::new(""), bed: Bed::start(NODES.map(spec)).unwrap() };
        Self { site, sudo, tally: Tally::default(), transcript: String::new() }
    }

    fn faults(&self) -> usize {
        self.tally.kills + self.tally.cuts
    }

    /// Runs the workflow until it succeeds. `next` gets the number of faults so far.
    fn round(&mut self, round: usize, is_careful: bool, mut next: impl FnMut(usize) -> Option<Fault>) {
        self.site
            .set(["state: local", "state: { node: n1 }"][round % 2], &workflow(round, is_careful, self.sudo));
        NODES.iter().for_each(|node| self.site.write(node, "ledger", ""));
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
        let hit = if fault.cut.is_empty() { &NODES } else { fault.cut };
        let is_busy = |node: &&str| {
            let ledger = self.site.read(node, "ledger");
            ledger.matches("began").count() > ledger.matches("ended").count()
        };
        let has_landed = if fault.cut.is_empty() {
            child.kill().unwrap();
            child.wait().unwrap().code().is_none()
        } else {
            let nodes = hit.iter().map(|node| self.site.bed.node(node));
            let connected: Vec<_> = nodes.filter(|node| node.connections() > 0).collect();
            connected.iter().for_each(|node| node.cut().unwrap());
            !connected.is_empty()
        };
        if has_landed {
            self.tally.inside_a_command += usize::from(hit.iter().any(is_busy));
            *if fault.cut.is_empty() { &mut self.tally.kills } else { &mut self.tally.cuts } += 1;
            self.transcript += &format!("{fault:?}\n");
        }
        child.try_wait().unwrap().is_none()
    }

    fn count(&mut self, round: usize) {
        for (node, number) in
            NODES.iter().flat_map(|node| (0..SERVICES.len()).map(move |number| (node, number)))
        {
            let (id, ledger) = (format!("{round}-{number}"), self.site.read(node, "ledger"));
            let times = |line: String| ledger.lines().filter(|found| *found == line).count();
            for what in ["enrol", "restart"] {
                self.tally.lost += usize::from(times(format!("ended {what} {id}")) == 0);
                self.tally.doubled += times(format!("began {what} {id}")).saturating_sub(1);
            }
            self.tally.lost += usize::from(self.site.read(node, &format!("conf-{id}")) != id);
            self.tally.changes += 3;
        }
    }
}

fn apply(project: &Project) -> Command {
    let usual = project.command(&["apply", "--json"]);
    let program = env::var_os("GARBOARD_CHAOS_BINARY").unwrap_or_else(|| usual.get_program().into());
    let mut command = Command::new(fs::canonicalize(program).unwrap());
    command.args(usual.get_args()).current_dir(project.path("")).env_clear();
    command.envs(usual.get_envs().filter_map(|(name, value)| Some((name, value?))));
    command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::null());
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
    let setting = env::var("GARBOARD_CHAOS").unwrap_or_else(|_| "10:1".into());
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
        assert_eq!((tally.lost, tally.doubled), (0, 0), "{transcript}\n{ledgers:?}");
        println!("round {round}: {tally:?}");
        if chaos.faults() >= faults {
            break;
        }
    }
}

#[test]
fn a_careless_workflow_loses_and_doubles_changes() {
    let mut chaos = Chaos::new(false);
    // The first service is enrolled by then, and the second has its file and awaits its restart.
    let kill = Fault { trigger: r#""stage":"puppet/enrol-1""#, count: 1, delay: Duration::ZERO, cut: &[] };
    chaos.round(0, false, |so_far| (so_far == 0).then_some(kill));
    assert!(chaos.tally.lost > 0 && chaos.tally.doubled > 0, "{:?}", chaos.tally);
}
