//! JUnit XML, as CI systems read it. Any text may go in.

use std::{path::Path, time::Duration};

use garboard_effect::{Code, OrCode, Result};
use quick_junit::{NonSuccessKind, Report, TestCase, TestCaseStatus, TestSuite};

use super::text::clean;

#[derive(Debug, Clone, Default)]
pub struct Suite {
    pub name: String,
    pub cases: Vec<Case>,
}

#[derive(Debug, Clone, Default)]
pub struct Case {
    pub name: String,
    pub milliseconds: u64,
    pub verdict: Verdict,
    pub output: String,
}

/// The first line of a reason is its message.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub enum Verdict {
    #[default]
    Passed,
    Failed(String),
    Skipped(String),
}

pub fn save(path: &Path, suites: &[Suite]) -> Result<()> {
    let folder = path.parent().map_or(Ok(()), std::fs::create_dir_all);
    let attempt = format!("--junit: writing {}", path.display());
    let mut file = folder.and_then(|()| std::fs::File::create(path)).or_code(Code::Invalid, &attempt)?;
    let xml = report(suites).to_string().or_code(Code::Failed, &attempt)?;
    std::io::Write::write_all(&mut file, xml.as_bytes()).or_code(Code::Failed, &attempt)
}

pub fn report(suites: &[Suite]) -> Report {
    let mut report = Report::new("garboard");
    for Suite { name, cases } in suites {
        let mut suite = TestSuite::new(safe_line(name));
        suite.set_time(total_time(cases)).add_test_cases(cases.iter().map(|case| test_case(name, case)));
        report.add_test_suite(suite);
    }
    report.set_time(suites.iter().map(|suite| total_time(&suite.cases)).sum());
    report
}

fn total_time(cases: &[Case]) -> Duration {
    Duration::from_millis(cases.iter().map(|case| case.milliseconds).sum())
}

fn test_case(suite: &str, case: &Case) -> TestCase {
    let explained = |mut status: TestCaseStatus, reason: &str| {
        status.set_message(safe_line(reason.lines().next().unwrap_or_default()));
        status.set_description(safe_lines(reason));
        status
    };
    let status = match &case.verdict {
        Verdict::Passed => TestCaseStatus::success(),
        Verdict::Failed(reason) => explained(TestCaseStatus::non_success(NonSuccessKind::Failure), reason),
        Verdict::Skipped(reason) => explained(TestCaseStatus::skipped(), reason),
    };
    let mut test = TestCase::new(safe_line(&case.name), status);
    test.set_classname(safe_line(suite)).set_time(Duration::from_millis(case.milliseconds));
    test.system_out = (!case.output.is_empty()).then(|| safe_lines(&case.output).into());
    test
}

fn safe_lines(text: &str) -> String {
    text.split('\n').map(safe_line).collect::<Vec<_>>().join("\n")
}

/// GitLab and Jenkins would attach the file that `[[ATTACHMENT|` names. XML can't hold U+FFFE and U+FFFF,
/// and quick-junit lets them through.
fn safe_line(text: &str) -> String {
    let line = clean(text).replace("[[ATTACHMENT|", "[[ATTACHMENT\\|");
    line.replace('\u{fffe}', r"\u{fffe}").replace('\u{ffff}', r"\u{ffff}")
}
