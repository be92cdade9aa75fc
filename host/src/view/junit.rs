//! JUnit XML, as CI systems read it. Any text may go in.

use std::{fmt::Write, path::Path};

use garboard_effect::{Code, OrCode, Result};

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
    std::io::Write::write_all(&mut file, xml(suites).as_bytes()).or_code(Code::Failed, &attempt)
}

pub fn xml(suites: &[Suite]) -> String {
    let mut xml = String::from("<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n");
    let all: Vec<_> = suites.iter().flat_map(|suite| &suite.cases).collect();
    let _ = writeln!(xml, "<testsuites name=\"garboard\" {}>", totals(&all));
    for suite in suites {
        let name = escape(&suite.name);
        let _ = writeln!(xml, "  <testsuite name=\"{name}\" {}>", totals(&Vec::from_iter(&suite.cases)));
        suite.cases.iter().for_each(|case| write_case(&mut xml, &name, case));
        xml += "  </testsuite>\n";
    }
    xml + "</testsuites>\n"
}

fn write_case(xml: &mut String, class: &str, case: &Case) {
    let (name, time) = (escape(&case.name), seconds(case.milliseconds));
    let _ = writeln!(xml, "    <testcase classname=\"{class}\" name=\"{name}\" time=\"{time}\">");
    if let Verdict::Failed(reason) | Verdict::Skipped(reason) = &case.verdict {
        let tag = if matches!(case.verdict, Verdict::Failed(_)) { "failure" } else { "skipped" };
        let message = escape(reason.lines().next().unwrap_or_default());
        let _ = writeln!(xml, "      <{tag} message=\"{message}\">{}</{tag}>", escape_lines(reason));
    }
    if !case.output.is_empty() {
        let _ = writeln!(xml, "      <system-out>{}</system-out>", escape_lines(&case.output));
    }
    *xml += "    </testcase>\n";
}

fn totals(cases: &[&Case]) -> String {
    let failures = cases.iter().filter(|case| matches!(case.verdict, Verdict::Failed(_))).count();
    let skipped = cases.iter().filter(|case| matches!(case.verdict, Verdict::Skipped(_))).count();
    let time = seconds(cases.iter().map(|case| case.milliseconds).sum());
    format!(
        "tests=\"{}\" failures=\"{failures}\" errors=\"0\" skipped=\"{skipped}\" time=\"{time}\"",
        cases.len()
    )
}

fn seconds(milliseconds: u64) -> String {
    format!("{}.{:03}", milliseconds / 1000, milliseconds % 1000)
}

fn escape_lines(text: &str) -> String {
    text.split('\n').map(escape).collect::<Vec<_>>().join("\n")
}

/// One line, for an attribute or an element.
fn escape(text: &str) -> String {
    let mut escaped = String::with_capacity(text.len());
    // GitLab and Jenkins would attach the file that this names.
    for c in clean(text).replace("[[ATTACHMENT|", "[[ATTACHMENT\\|").chars() {
        match c {
            '<' => escaped += "&lt;",
            '>' => escaped += "&gt;",
            '&' => escaped += "&amp;",
            '"' => escaped += "&quot;",
            // XML has no way to hold these.
            '\u{fffe}' | '\u{ffff}' => escaped.extend(c.escape_unicode()),
            _ => escaped.push(c),
        }
    }
    escaped
}
