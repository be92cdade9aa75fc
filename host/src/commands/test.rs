use std::path::{Path, PathBuf};

use garboard_effect::{Code, Error, OrCode, Result};
use garboard_scenario::{Check, Outcome, Scenario, Site};
use serde::Serialize;
use serde_json::json;

use crate::{
    exit::Exit,
    flags::Global,
    modules,
    reports::Reports,
    view::{
        self, Page, Report, Tone,
        junit::{self, Case, Suite, Verdict},
        text::count,
    },
};

/// Run modules against scenario files: simulated nodes, what they answer, and the changes to expect
#[derive(clap::Args)]
#[command(after_help = "Examples:
  garboard test
  garboard test tests/upgrade.scenario.yaml --module out/site.wasm --junit report.xml")]
pub struct Test {
    /// Scenario files, or folders to search for *.scenario.yaml
    #[arg(value_name = "PATH", default_value = ".")]
    paths: Vec<PathBuf>,
    /// Use this module for each scenario's first workflow, or for the one with this id. A source folder is built, with your rights
    #[arg(long = "module", value_name = "[ID=]PATH")]
    modules: Vec<String>,
    /// Also write a JUnit report
    #[arg(long, value_name = "FILE")]
    junit: Option<PathBuf>,
}

#[derive(Serialize)]
#[serde(tag = "event", rename = "scenario")]
struct Tested {
    file: String,
    name: Option<String>,
    outcome: Outcome,
    checks: Vec<Check>,
    /// Why it could not be run.
    #[serde(skip_serializing_if = "Option::is_none")]
    error: Option<Error>,
}

impl Test {
    pub async fn perform(self, global: &Global) -> Result<Exit> {
        let reports = Reports::begin(self.junit.clone(), false, Report::default())?;
        let mut all = Vec::new();
        for file in garboard_scenario::find(&self.paths).inspect_err(|error| reports.refuse(error))? {
            let (name, checks, error) = match self.run(&file).await {
                Ok((name, checks)) => (name, checks, None),
                Err(error) => (None, Vec::new(), Some(error)),
            };
            let passed = error.is_none() && checks.iter().all(|check| check.outcome != Outcome::Failed);
            let outcome = if passed { Outcome::Passed } else { Outcome::Failed };
            let tested = Tested { file: file.display().to_string(), name, outcome, checks, error };
            view::answer(global.json, || &tested, |page| tested.write(page));
            all.push(tested);
        }
        if let Some(path) = &self.junit {
            junit::save(path, &all.iter().map(Tested::suite).collect::<Vec<_>>())?;
        }
        let passed = all.iter().filter(|tested| tested.outcome == Outcome::Passed).count();
        let failed = all.len() - passed;
        view::answer(
            global.json,
            || json!({ "event": "summary", "passed": passed, "failed": failed }),
            |page| {
                let tone = if failed == 0 { Tone::Good } else { Tone::Bad };
                page.line(
                    0,
                    tone,
                    &format!("{}: {passed} passed, {failed} failed", count(all.len(), "scenario")),
                );
            },
        );
        Ok(match failed {
            0 => Exit::Done,
            _ if all.iter().flat_map(|tested| &tested.error).any(|error| error.code == Code::Invalid) => {
                Exit::BadInput
            }
            _ => Exit::Failed,
        })
    }

    async fn run(&self, file: &Path) -> Result<(Option<String>, Vec<Check>)> {
        let mut site = Site::new(Scenario::load(file)?)?;
        for module in &self.modules {
            let named = module.split_once('=').filter(|(id, _)| !id.contains('/'));
            let (id, path) = named.map_or((None, module.as_str()), |(id, path)| (Some(id), path));
            if !site.replace_module(id, modules::source(path)) {
                let file = file.display();
                return Err(Code::Invalid
                    .with(format!("--module {module}: {file} has no such workflow; give one that `id`")));
            }
        }
        let loaded = modules::load_for_scenario(&site.environment, view::print_note).await?;
        let checking = move || Ok((site.scenario.name.clone(), garboard_scenario::check(&site, &loaded)?));
        tokio::task::spawn_blocking(checking)
            .await
            .or_code(Code::Failed, "a bug in Garboard ended the scenario")?
    }
}

impl Tested {
    fn title(&self) -> String {
        self.name.as_ref().map_or_else(|| self.file.clone(), |name| format!("{}: {name}", self.file))
    }

    fn write(&self, page: &mut Page) {
        page.line(0, Tone::Strong, &self.title());
        if let Some(error) = &self.error {
            page.led(2, (Tone::Bad, "error: "), Tone::Plain, &error.message);
        }
        for check in &self.checks {
            let lead = match check.outcome {
                Outcome::Passed => (Tone::Good, "ok       "),
                Outcome::Failed => (Tone::Bad, "FAILED   "),
                Outcome::Skipped => (Tone::Faint, "skipped  "),
            };
            page.led(2, lead, Tone::Plain, format!("{:12}{}", check.name, check.remark).trim_end());
            write_faults(page, 4, check);
        }
        page.blank();
    }

    fn suite(&self) -> Suite {
        let case = |check: &Check| {
            let mut faults = Page::new(None, false);
            write_faults(&mut faults, 0, check);
            let verdict = match check.outcome {
                Outcome::Passed => Verdict::Passed,
                Outcome::Failed => Verdict::Failed(faults.take()),
                Outcome::Skipped => Verdict::Skipped(check.remark.clone()),
            };
            Case { name: check.name.into(), milliseconds: check.milliseconds, verdict, ..Case::default() }
        };
        let unread = |error: &Error| Case {
            name: "load".into(),
            verdict: Verdict::Failed(error.message.clone()),
            ..Case::default()
        };
        Suite {
            name: self.title(),
            cases: self.checks.iter().map(case).chain(self.error.iter().map(unread)).collect(),
        }
    }
}

fn write_faults(page: &mut Page, indent: usize, check: &Check) {
    for fault in &check.faults {
        let legend = if fault.diff.is_some() { " (- expected, + seen)" } else { "" };
        page.line(indent, Tone::Plain, &format!("{}{legend}", fault.message));
        fault.diff.iter().for_each(|diff| page.diff(indent + 2, diff));
        fault
            .add
            .iter()
            .flat_map(|lines| lines.lines())
            .for_each(|line| page.line(indent + 2, Tone::Info, line));
    }
}
