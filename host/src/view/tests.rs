use std::time::Duration;

use garboard_effect::{Change, ChangeKind, Code, Error, Event, Outcome, Summary, Task};
use proptest::{prelude::*, test_runner::RngSeed};
use serde_json::json;

use super::{text::is_unsafe, *};

fn task(stage: &str, node: &str) -> Task {
    Task { stage: stage.into(), node: Some(node.into()).filter(|node: &String| !node.is_empty()) }
}

fn workers(count: usize) -> Vec<String> {
    (1..=count).map(|number| format!("wk-{number}")).collect()
}

fn begin(plan: bool, stages: &[&str]) -> Vec<Event> {
    let stages = stages.iter().map(|stage| stage.to_string()).collect();
    vec![Event::RunStarted {
        run: "r1".into(),
        environment: "prod".into(),
        action: "apply".into(),
        plan,
        stages,
    }]
}

fn change(task: &Task, summary: &str, diff: Option<&str>) -> Event {
    let (on, summary, diff) = (task.node.clone(), summary.into(), diff.map(Into::into));
    Event::Change { task: task.clone(), change: Change { kind: ChangeKind::File, on, summary, diff } }
}

fn ended(task: &Task, outcome: Outcome, milliseconds: u64, error: Option<Error>) -> Event {
    Event::TaskEnded { task: task.clone(), outcome, milliseconds, error }
}

fn stage(name: &str, nodes: &[String], each: impl Fn(&Task) -> Vec<Event>) -> Vec<Event> {
    let mut events = vec![Event::StageStarted { stage: name.into(), nodes: nodes.to_vec() }];
    let once = [String::new()];
    for node in if nodes.is_empty() { &once } else { nodes } {
        events.push(Event::TaskStarted { task: task(name, node) });
        events.extend(each(&task(name, node)));
    }
    events
}

fn story(events: Vec<Event>, manner: Manner, page: Page) -> Story {
    let mut story =
        Story::new(page, manner, Hints { file: " -f prod.yaml".into(), again: Some("apply".into()) });
    events.into_iter().for_each(|event| story.tell(event));
    story
}

fn told(events: Vec<Event>, manner: Manner, width: Option<usize>) -> String {
    story(events, manner, Page::new(width, false)).page.take()
}

fn failing_apply(nodes: usize) -> Vec<Event> {
    let mut events = begin(false, &["site/check", "site/motd", "site/enrol"]);
    events.extend(stage("site/check", &[], |task| {
        let (header, rows) = (vec!["NODE".into(), "DISK".into()], vec![vec!["wk-1".into(), "80%".into()]]);
        vec![
            Event::Table { task: task.clone(), title: "disks".into(), header, rows },
            Event::Warning { task: task.clone(), text: "one control plane:\nno failover".into() },
            ended(task, Outcome::Unchanged, 12, None),
        ]
    }));
    events.extend(stage("site/motd", &workers(nodes), |task| {
        let step = Event::Step { task: task.clone(), text: "rendering".into() };
        vec![
            step,
            change(task, "write /etc/motd", Some("+hello\n")),
            ended(task, Outcome::Changed, 1500, None),
        ]
    }));
    events.extend(stage("site/enrol", &workers(nodes), |task| {
        let node = task.node.clone().unwrap();
        let output: String = (1..=22).map(|line| format!("line {line}\n")).collect();
        let error = match node.as_str() {
            "wk-1" => {
                Code::Denied.with("site may not use sudo on wk-1; to let it, add:\nallow: { sudo: [wk-1] }")
            }
            _ => Code::Exited
                .with(format!("./enrol ended with status 3 on {node}"))
                .with_details(json!({ "command": "./enrol", "status": 3, "output": output })),
        };
        vec![ended(task, Outcome::Failed, 62_000, Some(error))]
    }));
    let summary =
        Summary { changed: nodes, unchanged: 1, failed: nodes, milliseconds: 64_000, ..Summary::default() };
    events.push(Event::Summary(summary));
    events
}

fn plan() -> Vec<Event> {
    let mut events = begin(true, &["site/config", "site/health"]);
    // A rolling group, in batches of three.
    for batch in workers(6).chunks(3) {
        events.extend(stage("site/config", batch, |task| {
            let mut events =
                vec![change(task, "write /etc/site.conf", Some("@@ -1,2 +1,2 @@\n a\n-b\r\n+c\n"))];
            if task.node.as_deref() == Some("wk-2") {
                events.push(change(task, "remove /etc/old.conf", None));
            }
            events.push(change(task, "run sudo systemctl restart site", None));
            events.push(ended(task, Outcome::Changed, 5, None));
            events
        }));
        events.extend(stage("site/health", batch, |task| {
            vec![ended(
                task,
                Outcome::AfterApply,
                1,
                Some(Code::Withheld.with("it waits for the site to answer")),
            )]
        }));
    }
    events.push(Event::Summary(Summary {
        plan: true,
        changed: 6,
        after_apply: 6,
        milliseconds: 40,
        ..Summary::default()
    }));
    events
}

#[test]
fn a_pipe_gets_a_line_for_each_thing() {
    insta::assert_snapshot!(told(failing_apply(3), Manner::Plain, None));
}

#[test]
fn a_narrow_terminal_shows_one_failure_of_200_nodes_once() {
    insta::assert_snapshot!(told(failing_apply(200), Manner::Live, Some(44)));
}

#[test]
fn a_plan_shows_shared_changes_once() {
    insta::assert_snapshot!(told(plan(), Manner::Plain, None));
}

#[test]
fn a_denial_that_nodes_share_says_that_each_needs_naming() {
    let denied = |task: &Task| {
        let line = format!("allow: {{ exec: [{}] }}", task.node.clone().unwrap());
        vec![ended(
            task,
            Outcome::Failed,
            1,
            Some(Code::Denied.with(&line).with_details(json!({ "allow": line }))),
        )]
    };
    let advises = |nodes| {
        let events =
            [stage("site/x", &workers(nodes), denied), vec![Event::Summary(Summary::default())]].concat();
        told(events, Manner::Plain, None).contains("Name each of these nodes")
    };
    assert!(advises(2) && !advises(1));
}

#[test]
fn a_diff_is_coloured() {
    let text = story(plan(), Manner::Live, Page::new(Some(80), true)).page.take();
    assert!(text.contains("\x1b[32m+\x1b[0m\x1b[32mc\x1b[0m") && text.contains("\x1b[31m-"), "{text}");
}

#[test]
fn the_live_view_fits_any_screen() {
    let mut events = begin(false, &["site/check", "site/images"]);
    events.extend(stage("site/images", &workers(200), |task| {
        let step =
            Event::Step { task: task.clone(), text: "pulling 日本語 images from the mirror".into() };
        vec![step, Event::Progress { task: task.clone(), done: 3, total: 8 }]
    }));
    events.push(ended(&task("site/images", "wk-2"), Outcome::Failed, 1, None));
    let mut story = story(events, Manner::Live, Page::new(None, true));
    for (rows, columns) in [(1, 1), (2, 2), (3, 9), (24, 33), (24, 80), (100, 300)] {
        let frame = live::frame(&story, Duration::ZERO, (rows, columns));
        assert!(frame.len() < rows, "{frame:?}");
        assert!(frame.iter().all(|line| console::measure_text_width(line) < columns), "{frame:?}");
    }
    story.page.colour = false;
    story.open[0].running.values_mut().for_each(|activity| activity.started = 0);
    let frame = live::frame(&story, Duration::ZERO, (7, 50)).join("\n");
    insta::with_settings!({ filters => vec![(r"\) \d+s", ") 1s")] }, { insta::assert_snapshot!(frame) });
}

/// Every event that carries a guest's text, with `text` in each such place.
fn hostile(text: &str, plan: bool) -> Vec<Event> {
    let own = || text.to_owned();
    let mut events = begin(plan, &["site/x"]);
    for (name, nodes) in [("site/x", workers(1)), ("site/y", Vec::new())] {
        events.extend(stage(name, &nodes, |task| {
            let details = json!({ "command": text, "status": text, "output": text });
            let error = Code::Exited.with(text).with_details(details);
            vec![
                Event::Step { task: task.clone(), text: own() },
                Event::Waiting { task: task.clone(), what: own(), last_seen: own(), seconds_left: 1 },
                Event::Output { task: task.clone(), text: own() },
                Event::Note { task: task.clone(), text: own() },
                Event::Warning { task: task.clone(), text: own() },
                Event::Table {
                    task: task.clone(),
                    title: own(),
                    header: vec![own()],
                    rows: vec![vec![own(), own()]],
                },
                change(task, text, Some(text)),
                Event::Retry { task: task.clone(), attempt: 2, error: error.clone() },
                ended(task, Outcome::Failed, 1, Some(error)),
            ]
        }));
    }
    events.push(Event::Summary(Summary { plan, failed: 2, ..Summary::default() }));
    events
}

fn hostile_text() -> impl Strategy<Value = String> {
    let tricks = [
        "\n",
        "\r",
        "\t",
        "\x1b[2J",
        "\x1b]0;x\x07",
        "\u{9b}",
        "\u{202e}",
        "\u{2028}",
        "\u{e0041}",
        "::error::",
        "日",
        "Done in 1s: ",
    ];
    let piece = prop_oneof![
        proptest::sample::select(tricks.to_vec()).prop_map(String::from),
        any::<char>().prop_map(String::from),
        " {1,60}",
    ];
    proptest::collection::vec(piece, 0..24).prop_map(|pieces| pieces.concat())
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 128, rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn a_guest_can_neither_steer_the_terminal_nor_forge_a_line(
        text in hostile_text(), plan: bool, width in proptest::option::of(30..100usize),
    ) {
        let manner = if width.is_some() { Manner::Live } else { Manner::Plain };
        let at_edge = |page: &str| -> Vec<String> {
            page.lines().filter(|line| !line.is_empty() && !line.starts_with(' ')).map(String::from).collect()
        };
        let page = told(hostile(&text, plan), manner, width);
        prop_assert!(!page.chars().any(|c| c != '\n' && is_unsafe(c)), "{page:?}");
        prop_assert_eq!(at_edge(&page), at_edge(&told(hostile("x", plan), manner, width)));
        for line in page.lines().filter(|line| line.starts_with(' ')) {
            prop_assert!(!line.trim_start().starts_with("::"), "{line:?}");
            prop_assert!(console::measure_text_width(line) <= width.unwrap_or(usize::MAX), "{line:?}");
        }
    }

    #[test]
    fn the_live_view_shows_no_control_characters(text in hostile_text()) {
        let events = stage(&text, &workers(1), |task| vec![Event::Step { task: task.clone(), text: text.clone() }]);
        let frame = live::frame(&story(events, Manner::Live, Page::default()), Duration::ZERO, (24, 80));
        prop_assert!(!frame.concat().chars().any(is_unsafe), "{frame:?}");
    }

    #[test]
    fn json_is_one_safe_line_that_reads_back_the_same(text in hostile_text()) {
        for event in hostile(&text, false) {
            let line = json::line(&event);
            prop_assert!(!line.strip_suffix('\n').unwrap().chars().any(is_unsafe), "{line:?}");
            prop_assert_eq!(serde_json::from_str::<Event>(&line).unwrap(), event);
        }
    }
}
