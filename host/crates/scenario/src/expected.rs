//! Holding a run against the scenario's `expect`.

use std::collections::BTreeMap;

use garboard_effect::{Error, FileKind, Result, Task};
use garboard_sim::{File, OPERATOR, comparable, fits, title};
use serde_json::Value as Json;

use crate::answers::Ended;
use crate::format::{Failure, FileSpec, Which};
use crate::text::{diff, for_node, quoted};
use crate::{Fault, Site};

pub fn faults(site: &Site, run: &Ended) -> Result<Vec<Fault>> {
    let expect = &site.scenario.expect;
    let mut faults = failures(expect.failure.as_ref(), run);
    // What a failure left undone is no news.
    if faults.is_empty() {
        faults.extend(changes(site, run));
        for (selector, files) in &expect.files {
            for machine in places(site, selector) {
                for (path, expected) in files {
                    let path = for_node(path, machine);
                    let found = match machine {
                        OPERATOR => run.world.local_file(&path, expected.link.is_none())?,
                        node => run
                            .world
                            .machine(node)?
                            .get(&path, expected.link.is_none())
                            .map(|it| it.into_owned()),
                    };
                    faults.extend(file(&format!("{path} on {machine}"), machine, expected, found));
                }
            }
        }
        faults.extend(objects(site, run));
    }
    let reports = &run.answers.reports;
    for pattern in expect.reports.iter().filter(|pattern| !reports.iter().any(|report| fits(pattern, report)))
    {
        let message = format!("nothing like {} was reported", quoted(pattern));
        faults.push(Fault::differs(message, diff(&format!("{pattern}\n"), &(reports.join("\n") + "\n"))));
    }
    Ok(faults)
}

fn places<'a>(site: &'a Site, selector: &'a str) -> Vec<&'a str> {
    let nodes = site.environment.nodes.iter().filter(|node| node.matches(selector));
    let nodes: Vec<_> = nodes.map(|node| node.name.as_str()).collect();
    if nodes.is_empty() && selector != garboard_effect::ALL { vec![selector] } else { nodes }
}

fn with_output(error: &Error) -> String {
    let output = error.details.as_ref().and_then(|details| details["output"].as_str()).unwrap_or_default();
    format!("{}\n{output}", error.message).trim_end().to_owned()
}

pub fn failure((Task { stage, node }, error): &(Task, Error)) -> Fault {
    let subject = if stage.is_empty() { "the run" } else { stage };
    let place = node.as_ref().map(|node| format!(" on {node}")).unwrap_or_default();
    Fault::new(format!("{subject} failed{place} with the code {}: {}", error.code, with_output(error)))
}

fn failures(expected: Option<&Failure>, run: &Ended) -> Vec<Fault> {
    let Some(Failure { code, saying, stage, node }) = expected else {
        return run.failures.iter().map(failure).collect();
    };
    let is_it = |(task, error): &&(Task, Error)| {
        code.is_none_or(|code| code == error.code)
            && saying.as_ref().is_none_or(|text| with_output(error).contains(text))
            && stage
                .as_ref()
                .is_none_or(|stage| task.stage == *stage || task.stage.ends_with(&format!("/{stage}")))
            && (node.is_none() || *node == task.node)
    };
    let others: Vec<_> = run.failures.iter().filter(|failure| !is_it(failure)).map(failure).collect();
    match () {
        () if run.failures.is_empty() => vec![Fault::new("a failure was expected, but the run succeeded")],
        () if others.is_empty() => others,
        () => others.into_iter().map(|fault| fault.after("this is not the expected failure")).collect(),
    }
}

fn changes(site: &Site, run: &Ended) -> Vec<Fault> {
    let mut by_place: BTreeMap<&str, (Vec<String>, Vec<&str>)> = BTreeMap::new();
    for made in &run.changes {
        by_place.entry(made.target()).or_default().1.push(&made.summary);
    }
    let expect = &site.scenario.expect;
    if expect.is_empty() {
        let mut add = format!("expect:\n  changes:{}\n", if by_place.is_empty() { " {}" } else { "" });
        for (place, (_, seen)) in &by_place {
            add += &format!("    {place}:\n");
            add.extend(seen.iter().map(|summary| format!("      - {}\n", quoted(summary))));
        }
        return vec![Fault {
            add: Some(add),
            ..Fault::new("the scenario expects nothing; if these changes are right, add them")
        }];
    }
    let Some(expected) = &expect.changes else { return Vec::new() };
    for (selector, patterns) in expected {
        for place in places(site, selector) {
            by_place
                .entry(place)
                .or_default()
                .0
                .extend(patterns.iter().map(|pattern| for_node(pattern, place)));
        }
    }
    let line = |summary: &str| format!("{}\n", quoted(summary));
    let compare = |(place, (expected, seen)): (&str, (Vec<String>, Vec<&str>))| {
        if expected.len() == seen.len()
            && expected.iter().zip(&seen).all(|(pattern, seen)| fits(pattern, seen))
        {
            return None;
        }
        // A pattern is shown as what it fits, so that only real differences stand out.
        let mut unused = seen.clone();
        let filled =
            expected.iter().map(|pattern| match unused.iter().position(|seen| fits(pattern, seen)) {
                Some(index) => line(unused.remove(index)),
                None => line(pattern),
            });
        let diff = diff(&filled.collect::<String>(), &seen.into_iter().map(line).collect::<String>());
        Some(Fault::differs(format!("the changes on {place} are not as expected"), diff))
    };
    by_place.into_iter().filter_map(compare).collect()
}

fn file(name: &str, machine: &str, expected: &FileSpec, found: Option<File>) -> Vec<Fault> {
    let found = match (found, expected.is_absent) {
        (None, true) => return Vec::new(),
        (None, false) => return vec![Fault::new(format!("{name} does not exist"))],
        (Some(_), true) => return vec![Fault::new(format!("{name} exists, and should not"))],
        (Some(found), false) => found,
    };
    let (text, octal) = (found.text(), |mode| format!("{mode:04o}"));
    let kinds = [
        (expected.is_folder, FileKind::Directory),
        (expected.link.is_some(), FileKind::Symlink),
        (expected.content.is_some(), FileKind::File),
    ];
    let properties = [
        ("kind", kinds.iter().find(|(is, _)| *is).map(|(_, kind)| kind.to_string()), found.kind.to_string()),
        ("mode", expected.mode.map(octal), octal(found.mode)),
        ("owner", expected.owner.clone(), found.owner),
        ("group", expected.group.clone(), found.group),
    ];
    let mut faults = Vec::new();
    for (property, wanted, seen) in properties {
        let wrong = wanted.filter(|wanted| *wanted != seen);
        faults.extend(
            wrong.map(|wanted| Fault::new(format!("{name} has the {property} {seen}, not {wanted}"))),
        );
    }
    let wanted = expected.content.as_ref().or(expected.link.as_ref()).map(|wanted| for_node(wanted, machine));
    if let Some(wanted) = wanted.filter(|wanted| *wanted != text) {
        faults.push(Fault::differs(format!("{name} is not as expected"), diff(&wanted, &text)));
    }
    let lacking =
        expected.contains.iter().map(|part| for_node(part, machine)).filter(|part| !text.contains(part));
    faults.extend(lacking.map(|part| {
        Fault::differs(format!("{name} does not contain {}", quoted(&part)), diff(&part, &text))
    }));
    faults
}

fn objects(site: &Site, run: &Ended) -> Vec<Fault> {
    let (expect, mut faults) = (&site.scenario.expect, Vec::new());
    let find = |which: &Which| run.world.cluster.objects().find(|object| which.matches(object));
    for (which, expected) in expect.objects.iter().map(|object| (Which::of(object), comparable(object))) {
        match find(&which).map(|found| as_far_as(&expected, &comparable(found))) {
            None => faults.push(Fault::new(format!("{which} does not exist"))),
            Some(seen) if seen == expected => {}
            Some(seen) => {
                let diff = diff(&format!("{expected:#}\n"), &format!("{seen:#}\n"));
                faults.push(Fault::differs(format!("{which} is not as expected"), diff));
            }
        }
    }
    let present = expect.absent.iter().filter_map(find);
    faults.extend(present.map(|object| Fault::new(format!("{} exists, and should not", title(object)))));
    faults
}

/// `seen` without the keys that `expected` leaves out. A missing key is null.
fn as_far_as(expected: &Json, seen: &Json) -> Json {
    match (expected, seen) {
        (Json::Object(fields), Json::Object(_) | Json::Null) if !fields.is_empty() => {
            fields.iter().map(|(key, field)| (key.clone(), as_far_as(field, &seen[key]))).collect()
        }
        (Json::Array(_), Json::Array(items)) => {
            items.iter().enumerate().map(|(index, item)| as_far_as(&expected[index], item)).collect()
        }
        _ => seen.clone(),
    }
}
