//! What is measured, and the target of each figure.

use std::{collections::BTreeMap, time::Duration};

use anyhow::Result;
use clap::ValueEnum;

use crate::{
    Options, calls,
    contender::Contender::{self, Ansible, Floor, Garboard, LeanFloor, Pyinfra},
    folder, inventory, languages, manifests,
    report::{Report, Samples, Target},
    run::{self, Trial},
    site::Site,
    workload::Workload,
};

const LOOPBACK: Duration = Duration::ZERO;

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Measure {
    /// 20 commands on 10 nodes
    Commands,
    /// 20 files on 10 nodes
    Files,
    /// The same files, already right
    Unchanged,
    /// 20 commands on 100 nodes
    ManyNodes,
    /// 20 commands on 10 nodes, with a 20 ms round trip
    SlowLink,
    /// One step on the local node
    Local,
    /// The host's peak with 10 and 100 nodes
    Memory,
    /// What a command and an unchanged file cost on a slow link
    RoundTrips,
    /// A large file, beside scp
    Upload,
    /// A folder of 2,000 files, new, with a few changed and unchanged, beside rsync
    Folder,
    /// What calling an operation across the WIT adds
    Calls,
    /// From 20 nodes to 200
    ScaleNodes,
    /// From 20 steps to 200
    ScaleSteps,
    /// Loading 10,000 nodes, in each format
    Inventory,
    /// Each language's first module: its size, its starts, and a stage on 100 nodes
    Languages,
    /// 50 and 2,000 Kubernetes objects, new and unchanged, near and far, beside kubectl
    Manifests,
}

impl Measure {
    pub fn take(self, options: &Options, report: &mut Report) -> Result<()> {
        let &Options { nodes, steps, .. } = options;
        let mut bench = Bench { options, report };
        let commands = Workload::Commands { count: steps };
        match self {
            Self::Commands => bench.workload(commands, nodes, LOOPBACK),
            Self::Files => bench.workload(bench.files(steps, false), nodes, LOOPBACK),
            Self::Unchanged => bench.workload(bench.files(steps, true), nodes, LOOPBACK),
            Self::ManyNodes => bench.workload(commands, 10 * nodes, LOOPBACK),
            Self::SlowLink => bench.workload(commands, nodes, Duration::from_millis(20)),
            Self::Local => bench.local(),
            Self::Memory => {
                bench.memory(commands, nodes, 40.0)?;
                bench.memory(commands, 10 * nodes, 55.0)
            }
            Self::RoundTrips => {
                bench.round_trips("a command", [1, 2].map(|n| Workload::Commands { count: n * steps }))?;
                bench.round_trips("an unchanged file", [1, 2].map(|n| bench.files(n * steps, true)))
            }
            Self::Upload => bench.upload(),
            Self::Folder => folder::measure(options, report),
            Self::Calls => calls::measure(options, report),
            Self::ScaleNodes => bench.growth("nodes", 2 * nodes, |count| (count, steps)),
            Self::ScaleSteps => bench.growth("steps", steps, |count| (2 * nodes, count)),
            Self::Inventory => bench.inventory(1000 * nodes),
            Self::Languages => languages::ALL.iter().try_for_each(|name| bench.language(name, 10 * nodes)),
            Self::Manifests => manifests::measure(options, report),
        }
    }
}

struct Bench<'a> {
    options: &'a Options,
    report: &'a mut Report,
}

impl Bench<'_> {
    fn workload(&mut self, workload: Workload, nodes: u32, round_trip: Duration) -> Result<()> {
        let site = Site::start(nodes, round_trip)?;
        let trial = Trial::new(&self.options.garboard, &site, workload)?;
        let times = self.race(&trial, &[Floor, LeanFloor, Pyinfra, Ansible])?;
        if round_trip == LOOPBACK {
            if let Some(ratio) = ratio(&times, Garboard, Floor) {
                self.report.target(format!("{trial}: over the floor"), ratio, "×", Target::AtMost(1.25));
            }
            if let Some(ratio) = ratio(&times, Pyinfra, Garboard) {
                self.report.target(format!("{trial}: faster than pyinfra"), ratio, "×", Target::AtLeast(3.0));
            }
        }
        self.record(&trial, times);
        Ok(())
    }

    fn local(&mut self) -> Result<()> {
        let site = Site::local()?;
        let trial = Trial::new(&self.options.garboard, &site, Workload::Commands { count: 1 })?;
        trial.warm_up(Garboard)?;
        let seconds = self.median(|| trial.seconds(Garboard))?;
        self.report.target(format!("{trial}: warm apply"), seconds * 1000.0, " ms", Target::AtMost(50.0));
        Ok(())
    }

    fn inventory(&mut self, nodes: u32) -> Result<()> {
        let folder = tempfile::tempdir()?;
        for file in inventory::FILES {
            let time = |nodes| {
                inventory::write(folder.path(), file, nodes)?;
                self.median(|| inventory::seconds(&self.options.garboard, folder.path(), nodes))
            };
            let (few, many) = (time(nodes / 10)?, time(nodes)?);
            self.report.target(
                format!("{nodes} nodes in {file}"),
                many * 1000.0,
                " ms",
                Target::AtMost(1000.0),
            );
            self.report.figure(format!("{nodes} nodes in {file}: over a tenth of them"), many / few, "×");
        }
        Ok(())
    }

    fn language(&mut self, name: &str, nodes: u32) -> Result<()> {
        let module = languages::Module::build(&self.options.garboard, name)?;
        self.report.figure(format!("{name}: size"), module.mib()?, " MiB");
        self.report.figure(format!("{name}: first start"), run::time(module.first_start()?)?, " s");
        let warm = self.median(|| run::time(module.apply(1)?))?;
        self.report.target(format!("{name}: warm start"), warm * 1000.0, " ms", Target::AtMost(100.0));
        let seconds = self.median(|| run::time(module.apply(nodes)?))?;
        module.check(nodes)?;
        self.report.figure(format!("{name}: a stage on {nodes} nodes"), seconds, " s");
        let peak = self.median(|| run::peak_mib(module.apply(nodes)?))?;
        self.report.target(format!("{name}: its peak memory"), peak, " MiB", Target::AtMost(300.0));
        Ok(())
    }

    fn memory(&mut self, workload: Workload, nodes: u32, limit: f64) -> Result<()> {
        let site = Site::start(nodes, LOOPBACK)?;
        let trial = Trial::new(&self.options.garboard, &site, workload)?;
        trial.warm_up(Garboard)?;
        let peak = self.median(|| trial.peak_mib())?;
        self.report.target(format!("{trial}: peak memory"), peak, " MiB", Target::AtMost(limit));
        Ok(())
    }

    /// The second workload has `--steps` more steps than the first. What those cost on a slow link, less what
    /// they cost on a fast one, is their waiting.
    fn round_trips(&mut self, what: &str, workloads: [Workload; 2]) -> Result<()> {
        let round_trip = Duration::from_millis(50);
        let slope = |site: Site| -> Result<f64> {
            let [few, many] = workloads.map(|workload| Trial::new(&self.options.garboard, &site, workload));
            let (few, many) = (few?, many?);
            few.warm_up(Garboard)?;
            let extra = self.median(|| Ok(many.seconds(Garboard)? - few.seconds(Garboard)?))?;
            Ok(extra / f64::from(self.options.steps))
        };
        let waiting = slope(Site::start(1, round_trip)?)? - slope(Site::start(1, LOOPBACK)?)?;
        let trips = waiting / round_trip.as_secs_f64();
        self.report.target(format!("round trips for {what}"), trips, "", Target::About(1.0));
        Ok(())
    }

    fn upload(&mut self) -> Result<()> {
        let (site, mib) = (Site::start(1, LOOPBACK)?, self.options.upload_mib);
        // Each trial replaces the source file of the one before.
        let upload =
            |mib, unchanged| Trial::new(&self.options.garboard, &site, Workload::Upload { mib, unchanged });

        let trial = upload(mib, false)?;
        let times = self.race(&trial, &[Floor, LeanFloor])?;
        if let Some(ratio) = ratio(&times, Garboard, Floor) {
            self.report.target(format!("{trial}: over scp"), ratio, "×", Target::AtMost(1.2));
        }
        self.record(&trial, times);

        let peak = trial.peak_mib()?;
        let small_mib = mib.div_ceil(16);
        let small_peak = upload(small_mib, false)?.peak_mib()?;
        let what = format!("{trial}: peak memory, {peak:.1} MiB, over that for {small_mib} MiB");
        self.report.target(what, peak / small_peak, "×", Target::AtMost(1.25));

        let again = upload(mib, true)?;
        let share = 100.0 * again.traffic_mib()? / f64::from(mib);
        self.report.target(format!("{again}: traffic, of its size"), share, "%", Target::AtMost(1.0));
        Ok(())
    }

    /// `size` gives the nodes and steps for a count of `what`.
    fn growth(&mut self, what: &str, from: u32, size: impl Fn(u32) -> (u32, u32)) -> Result<()> {
        let at = |count| -> Result<_> {
            let (nodes, steps) = size(count);
            let site = Site::start(nodes, LOOPBACK)?;
            let trial = Trial::new(&self.options.garboard, &site, Workload::Commands { count: steps })?;
            Ok((self.race(&trial, &[Floor])?, trial.peak_mib()?, trial.to_string()))
        };
        let to = 10 * from;
        let ((small, small_peak, small_name), (large, large_peak, large_name)) = (at(from)?, at(to)?);
        let limit = Target::AtMost(10.0);
        let time = large[&Garboard].median() / small[&Garboard].median();
        self.report.target(format!("from {from} {what} to {to}: time"), time, "×", limit);
        let memory =
            format!("from {from} {what} to {to}: peak memory, {small_peak:.1} to {large_peak:.1} MiB");
        self.report.target(memory, large_peak / small_peak, "×", limit);
        self.report.workload(format!("few {what}: {small_name}"), small);
        self.report.workload(format!("many {what}: {large_name}"), large);
        Ok(())
    }

    fn record(&mut self, trial: &Trial, times: BTreeMap<Contender, Samples>) {
        if let Some(ratio) = ratio(&times, Garboard, LeanFloor) {
            self.report.figure(format!("{trial}: over the lean floor"), ratio, "×");
        }
        self.report.workload(trial.to_string(), times);
    }

    /// The contenders take turns, so that a slow spell of the machine falls on all of them.
    fn race(&self, trial: &Trial, rivals: &[Contender]) -> Result<BTreeMap<Contender, Samples>> {
        let (mut quick, slow): (Vec<_>, Vec<_>) =
            self.options.contenders(rivals).into_iter().partition(|contender| *contender != Ansible);
        trial.warm_up(Garboard)?;
        let mut times = BTreeMap::<_, Samples>::new();
        for _ in 0..self.options.repeat {
            for &contender in &quick {
                times.entry(contender).or_default().add(trial.seconds(contender)?);
            }
            quick.rotate_left(1);
        }
        // Last, since its connections stay open.
        for contender in slow {
            times.entry(contender).or_default().add(trial.seconds(contender)?);
        }
        Ok(times)
    }

    fn median(&self, sample: impl Fn() -> Result<f64>) -> Result<f64> {
        let mut samples = Samples::default();
        for _ in 0..self.options.repeat {
            samples.add(sample()?);
        }
        Ok(samples.median())
    }

    fn files(&self, count: u32, unchanged: bool) -> Workload {
        Workload::Files { count, bytes: self.options.file_bytes, unchanged }
    }
}

fn ratio(times: &BTreeMap<Contender, Samples>, of: Contender, to: Contender) -> Option<f64> {
    Some(times.get(&of)?.median() / times.get(&to)?.median())
}
