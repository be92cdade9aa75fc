//! One verified run of one contender, watched for its time, its memory or its traffic.

use std::{
    fs::{self, File},
    path::Path,
    process::{Child, Command},
    thread,
    time::{Duration, Instant},
};

use anyhow::{Context, Result, ensure};

use crate::{contender::Contender, site::Site, workload::Workload};

const MIB: f64 = (1 << 20) as f64;

/// Runs the commands side by side, and gives a figure of them.
pub type Watch = fn(Vec<Command>) -> Result<f64>;

/// A workload on a site, ready for any contender.
pub struct Trial<'a> {
    garboard: &'a Path,
    site: &'a Site,
    workload: Workload,
}

impl<'a> Trial<'a> {
    pub fn new(garboard: &'a Path, site: &'a Site, workload: Workload) -> Result<Self> {
        workload.write_sources(&site.controller())?;
        Ok(Self { garboard, site, workload })
    }

    /// Fills the caches, Garboard's of compiled modules among them.
    pub fn warm_up(&self, contender: Contender) -> Result<()> {
        self.run(contender, "s (warm-up)", time).map(drop)
    }

    /// From the first program's start to the last one's end.
    pub fn seconds(&self, contender: Contender) -> Result<f64> {
        self.run(contender, "s", time)
    }

    /// The highest PSS of Garboard and its children. Looking slows it down, so this run isn't timed.
    pub fn peak_mib(&self) -> Result<f64> {
        self.run(Contender::Garboard, "MiB PSS", peak_mib)
    }

    /// All that crossed the loopback interface meanwhile, so at least what Garboard sent.
    pub fn traffic_mib(&self) -> Result<f64> {
        self.run(Contender::Garboard, "MiB on loopback", |commands| {
            let before = loopback_bytes()?;
            finish(start(commands)?)?;
            Ok((loopback_bytes()? - before) as f64 / MIB)
        })
    }

    fn run(&self, contender: Contender, unit: &str, watch: Watch) -> Result<f64> {
        let what = format!("{}, {self}", contender.name());
        let (controller, nodes) = (self.site.controller(), &self.site.nodes);
        let before = nodes
            .iter()
            .map(|node| self.workload.reset(&controller, &node.home))
            .collect::<Result<Vec<_>>>()?;
        let commands = contender.prepare(self.garboard, self.site, self.workload)?;
        let figure = logged(commands, &controller, watch).context(what.clone())?;
        for (node, before) in nodes.iter().zip(&before) {
            let verdict = self.workload.verify(&controller, &node.home, before);
            verdict.with_context(|| format!("{what}: the workload was not done on {}", node.name))?;
        }
        eprintln!("{what}: {figure:.3} {unit}");
        Ok(figure)
    }
}

impl std::fmt::Display for Trial<'_> {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(out, "{}, {}", self.workload, self.site)
    }
}

/// Their output goes to a file in `folder`, and its end into any error.
pub fn logged(mut commands: Vec<Command>, folder: &Path, watch: Watch) -> Result<f64> {
    let log_path = folder.join("output.log");
    let log = File::create(&log_path)?;
    for command in &mut commands {
        command.stdout(log.try_clone()?).stderr(log.try_clone()?);
    }
    // So that no run pays for writing out what an earlier one left.
    Command::new("sync").arg("--file-system").arg(folder).status().context("run sync")?;
    watch(commands).with_context(|| tail(&log_path))
}

pub fn time(commands: Vec<Command>) -> Result<f64> {
    let started = Instant::now();
    finish(start(commands)?)?;
    Ok(started.elapsed().as_secs_f64())
}

fn start(commands: Vec<Command>) -> Result<Vec<Child>> {
    let spawn = |mut command: Command| {
        command.spawn().with_context(|| format!("start {}", command.get_program().display()))
    };
    commands.into_iter().map(spawn).collect()
}

fn finish(children: Vec<Child>) -> Result<()> {
    let statuses: Vec<_> = children.into_iter().map(|mut child| child.wait()).collect();
    for status in statuses {
        let status = status?;
        ensure!(status.success(), "it ended with {status}");
    }
    Ok(())
}

/// Of a process and its descendants. One that has just ended counts as 0.
fn pss_kib(pid: u32) -> u64 {
    let rollup = fs::read_to_string(format!("/proc/{pid}/smaps_rollup")).unwrap_or_default();
    let own =
        rollup.lines().find_map(|line| line.strip_prefix("Pss:")?.trim_end_matches("kB").trim().parse().ok());
    let threads = fs::read_dir(format!("/proc/{pid}/task")).into_iter().flatten().flatten();
    let children: String =
        threads.filter_map(|task| fs::read_to_string(task.path().join("children")).ok()).collect();
    // Until it starts its program, a spawned child shares its parent's memory, and reports all of it.
    let program = |pid: u32| fs::read_link(format!("/proc/{pid}/exe")).ok();
    let children = children.split_whitespace().flat_map(str::parse);
    own.unwrap_or(0) + children.filter(|child| program(*child) != program(pid)).map(pss_kib).sum::<u64>()
}

fn loopback_bytes() -> Result<u64> {
    let devices = fs::read_to_string("/proc/net/dev")?;
    let counters = devices.lines().find_map(|line| line.trim_start().strip_prefix("lo:"));
    let received = counters.and_then(|counters| counters.split_whitespace().next());
    Ok(received.context("/proc/net/dev has no `lo`")?.parse()?)
}

fn tail(log: &Path) -> String {
    let text = fs::read_to_string(log).unwrap_or_default();
    let lines: Vec<_> = text.lines().collect();
    lines[lines.len().saturating_sub(30)..].join("\n")
}

/// The highest PSS of the commands and their children.
pub fn peak_mib(commands: Vec<Command>) -> Result<f64> {
    let mut children = start(commands)?;
    let mut peak = 0;
    for child in &mut children {
        while child.try_wait()?.is_none() {
            peak = peak.max(pss_kib(child.id()));
            thread::sleep(Duration::from_millis(2));
        }
    }
    finish(children)?;
    ensure!(peak > 0, "/proc gave no figure for its memory");
    Ok(peak as f64 * 1024.0 / MIB)
}
