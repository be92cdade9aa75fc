//! A folder of many small files, beside `rsync -c`.

use std::{collections::BTreeMap, fs, path::Path, process::Command, time::Duration};

use anyhow::{Context, Result, ensure};
use garboard_bed::sshd::output_of;
use serde_json::json;

use crate::{
    Options,
    contender::{
        self,
        Contender::{self, Garboard, LeanRsync, Rsync},
    },
    report::{Report, Samples, Target},
    run,
    site::Site,
    workload::{self, Stamps},
};

const FOLDER: &str = "site";
const SUBFOLDERS: u32 = 50;
const CHANGED: u32 = 10;
const CASES: [&str; 3] = ["new", "ten changed", "unchanged"];

pub fn measure(options: &Options, report: &mut Report) -> Result<()> {
    let site = Site::start(1, Duration::ZERO)?;
    let source = site.controller().join(FOLDER);
    for number in 0..options.folder_files {
        fs::create_dir_all(source.join(subfolder(number)))?;
        fs::write(source.join(file(number)), workload::settings(number, options.file_bytes))?;
    }

    // It fills the compile cache.
    sample(options, &site, Garboard)?;
    let mut contenders = options.contenders(&[Rsync, LeanRsync]);
    let mut times = CASES.map(|_| BTreeMap::<_, Samples>::new());
    for _ in 0..options.repeat {
        for &contender in &contenders {
            for (times, seconds) in times.iter_mut().zip(sample(options, &site, contender)?) {
                times.entry(contender).or_default().add(seconds);
            }
        }
        contenders.rotate_left(1);
    }

    for (case, times) in CASES.into_iter().zip(times) {
        let what = format!("a folder of {} files, {case}", options.folder_files);
        let over = |rival| Some(times[&Garboard].median() / times.get(&rival)?.median());
        if let Some(ratio) = over(Rsync) {
            report.target(format!("{what}: over rsync"), ratio, "×", Target::AtMost(1.0));
        }
        if let Some(ratio) = over(LeanRsync) {
            report.figure(format!("{what}: over the lean rsync"), ratio, "×");
        }
        report.workload(what, times);
    }
    Ok(())
}

fn subfolder(number: u32) -> String {
    format!("part-{}", number % SUBFOLDERS)
}

fn file(number: u32) -> String {
    format!("{}/{number}.conf", subfolder(number))
}

/// The seconds for each of the cases.
fn sample(options: &Options, site: &Site, contender: Contender) -> Result<[f64; 3]> {
    let (source, copy) = (site.controller().join(FOLDER), site.nodes[0].home.join(FOLDER));
    let converge = || {
        let seconds = run::logged(vec![command(options, site, contender)?], &site.controller(), run::time)?;
        let compared = output_of(Command::new("diff").arg("-rq").args([&source, &copy]));
        compared.map(|_| seconds).with_context(|| format!("{} left the copy different", contender.name()))
    };
    if copy.exists() {
        fs::remove_dir_all(&copy)?;
    }
    let new = converge()?;
    // Other content of the same size.
    for number in 0..CHANGED.min(options.folder_files) {
        fs::write(copy.join(file(number)), workload::settings(number + 1, options.file_bytes))?;
    }
    let changed = converge()?;
    let before = stamps(&copy)?;
    let unchanged = converge()?;
    ensure!(stamps(&copy)? == before, "{} wrote a file that was right", contender.name());
    eprintln!(
        "{}, a folder: new {new:.3}, changed {changed:.3}, unchanged {unchanged:.3} s",
        contender.name()
    );
    Ok([new, changed, unchanged])
}

fn stamps(copy: &Path) -> Result<Vec<Stamps>> {
    workload::stamps(copy)?.iter().map(|(subfolder, ..)| workload::stamps(subfolder)).collect()
}

fn command(options: &Options, site: &Site, contender: Contender) -> Result<Command> {
    if contender == Garboard {
        let step = json!({ "name": "site", "folder": { "path": FOLDER, "source": FOLDER, "prune": true } });
        return contender::apply_steps(&options.garboard, site, &[step]);
    }
    let lean = if contender == LeanRsync { contender::LEAN.join(" ") } else { String::new() };
    let mut rsync = contender::isolated(Path::new("rsync"), &site.controller());
    rsync.args(["-rlc", "--delete", "-e", &format!("ssh -F ssh_config {lean}")]);
    rsync.args([format!("{FOLDER}/"), format!("{}:{FOLDER}/", site.nodes[0].name)]);
    Ok(rsync)
}
