//! No text of a guest's can become markup or a command in a report.

use std::{
    io::Write,
    process::{Command, Stdio},
};

use garboard_effect::{Change, ChangeKind, Code, Event, Outcome, Summary, Task};
use proptest::{
    collection::vec,
    prelude::*,
    sample::select,
    strategy::ValueTree,
    test_runner::{RngSeed, TestRunner},
};
use serde_json::json;

use super::{Hints, Manner, Page, Story, json, junit, markdown, report::Report};

const TRICKS: &[&str] = &[
    "`",
    "``",
    "```",
    "````````````",
    "~~~",
    "\n",
    "\n\n",
    "\r",
    " ",
    "    ",
    "\t",
    "\\",
    "#",
    "[",
    ":",
    "|",
    "*",
    "-",
    "&",
    "\"",
    "'",
    "\0",
    "\x1b[2J",
    "\u{85}",
    "\u{a0}",
    "\u{2028}",
    "\u{ffff}",
    "é",
    "@EVIL",
    "<EVIL>",
    "</details>",
    "<!--",
    "]]>",
    "</testcase>",
    "&#0;",
    "[EVIL](x)",
    "::EVIL::",
    "##[EVIL]",
    "##vso[EVIL]",
    "/EVIL",
    "[[ATTACHMENT|EVIL]]",
];

fn tricky() -> impl Strategy<Value = String> {
    vec(select(TRICKS), 0..8).prop_map(|pieces| pieces.concat())
}

fn change(task: &Task, summary: &str, diff: &str) -> Event {
    let change =
        Change { kind: ChangeKind::File, on: None, summary: summary.into(), diff: Some(diff.into()) };
    Event::Change { task: task.clone(), change }
}

/// A run with `text` in every place that a guest can reach.
fn run_with(text: &str) -> (Vec<Event>, Summary) {
    let task = Task { stage: format!("w/{text}"), node: Some("n".into()) };
    let error = Code::Exited.with(text).with_details(json!({ "command": text, "status": 1, "output": text }));
    let summary =
        Summary { action: text.into(), plan: true, error: Some(error.clone()), ..Summary::default() };
    let ended = |outcome| Event::TaskEnded {
        task: task.clone(),
        outcome,
        milliseconds: 1,
        error: Some(error.clone()),
    };
    let (run, environment) = (String::new(), "lab".into());
    let events = vec![
        Event::RunStarted { run, environment, action: text.into(), plan: true, stages: Vec::new() },
        change(&task, text, &format!("@@\n {}\n+{}\n", text.replace('\n', "\n "), text.replace('\n', "\n+"))),
        Event::Output { task: task.clone(), text: text.into() },
        Event::Warning { task: task.clone(), text: text.into() },
        ended(Outcome::AfterApply),
        ended(Outcome::Failed),
        Event::Summary(summary.clone()),
    ];
    (events, summary)
}

fn report_of(events: &[Event]) -> Report {
    let mut report = Report::default();
    events.iter().for_each(|event| report.take(event));
    report
}

/// What is left of a document without its code, by CommonMark's rules for fences and spans.
fn outside_code(document: &str) -> String {
    let run = |text: &str| text.len() - text.trim_start_matches('`').len();
    let (mut outside, mut open) = (String::new(), None);
    for mut line in document.split(['\n', '\r']) {
        match open {
            Some(fence) if run(line.trim()) >= fence && run(line.trim()) == line.trim().len() => open = None,
            Some(_) => {}
            None if run(line) >= 3 => open = Some(run(line)),
            None => {
                while let Some(start) = line.find('`') {
                    outside += &line[..start];
                    let length = run(&line[start..]);
                    line = &line[start + length..];
                    loop {
                        line = &line[line.find('`').expect("the span ends")..];
                        let found = run(line);
                        line = &line[found..];
                        if found == length {
                            break;
                        }
                    }
                }
                outside += line;
            }
        }
    }
    assert_eq!(open, None, "{document}");
    outside
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn in_markdown_a_guests_text_is_only_ever_code(text in tricky()) {
        let document = |text: &str| {
            let (events, summary) = run_with(text);
            outside_code(&markdown::document(&report_of(&events), &summary)).replace(char::is_numeric, "")
        };
        prop_assert_eq!(document(&text), document("plain"));
    }

    #[test]
    fn no_view_gives_a_runner_a_command(text in tricky()) {
        let (events, summary) = run_with(&text);
        let mut story = Story::new(Page::default(), Manner::Plain, Hints::default());
        events.iter().for_each(|event| story.tell(event.clone()));
        let lines: String = events.iter().map(json::line).collect();
        for (line, event) in lines.lines().zip(&events) {
            prop_assert_eq!(&serde_json::from_str::<Event>(line).unwrap(), event);
        }
        for output in [markdown::document(&report_of(&events), &summary), story.page.take(), lines] {
            prop_assert!(!output.contains("##[") && !output.contains("##vso["), "{output}");
            for line in output.split(['\n', '\r']) {
                prop_assert!(!line.trim_start().starts_with("::") && !line.starts_with('/'), "{output}");
            }
        }
    }
}

#[test]
fn pythons_parser_finds_only_our_elements_in_junit() {
    const SHAPES: &str = "import json, sys, xml.etree.ElementTree as tree
print(*{str([(e.tag, len(e.attrib)) for e in tree.fromstring(text).iter()]) for text in json.load(sys.stdin)}, sep='\\n')";
    let mut runner = TestRunner::deterministic();
    let xml = |_| {
        let (events, summary) = run_with(&tricky().new_tree(&mut runner).unwrap().current());
        junit::report(&report_of(&events).suites(&summary)).to_string().unwrap()
    };
    let documents: Vec<_> = (0..300).map(xml).collect();
    assert!(documents.iter().all(|document| !document.contains("[[ATTACHMENT|")));
    let mut python = Command::new("python3");
    python.args(["-X", "utf8", "-c", SHAPES]).stdin(Stdio::piped()).stdout(Stdio::piped());
    let mut python = python.spawn().unwrap();
    python.stdin.take().unwrap().write_all(json!(documents).to_string().as_bytes()).unwrap();
    assert_eq!(
        String::from_utf8(python.wait_with_output().unwrap().stdout).unwrap(),
        "[('testsuites', 6), ('testsuite', 6), ('testcase', 3), ('failure', 1), ('system-out', 0), \
         ('testsuite', 6), ('testcase', 3), ('failure', 1)]\n"
    );
}

#[test]
fn a_long_plan_loses_diffs_first_and_says_so() {
    let task = Task { stage: "w/s".into(), node: None };
    let plan = |changes: usize| {
        let change = |number| change(&task, &format!("create file-{number}"), &"+a line\n".repeat(1000));
        markdown::document(&report_of(&Vec::from_iter((0..changes).map(change))), &Summary::default())
    };
    assert!(!plan(3).contains("is cut"));
    let (long, longer) = (plan(20), plan(2000));
    assert!(long.contains("`create file-19`") && long.contains("lacks 13 diffs"), "{long:.400}");
    assert!(longer[..300].contains("lacks its end") && !longer.contains("file-1999"));
    for document in [long, longer] {
        assert!(document.len() <= markdown::MOST_BYTES);
        assert_eq!(
            outside_code(&document).matches("<details>").count(),
            document.matches("</details>").count()
        );
    }
}
