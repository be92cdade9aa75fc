//! Answering commands and requests from the scenario.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use garboard_effect::{self as effect, Code, Event, Exchange, Node, Place, Result, Route, known_argv};
use garboard_gate::{Execution, KubeRequest};
use garboard_sim::{Answers, Exit, OPERATOR, Purpose, Reply, Server, fits, title};
use serde_json::{Value as Json, json};

use crate::format::Answer;
use crate::scene::{World, holds, settled_status, undergo};
use crate::text::{for_node, quoted};
use crate::{Scenario, Site};

pub type Ended = garboard_sim::Ended<FromScenario>;

#[derive(Clone)]
pub struct FromScenario {
    scenario: Arc<Scenario>,
    nodes: Vec<Node>,
    /// Lines for the scenario, by those that they go under.
    pub unanswered: BTreeMap<&'static str, Vec<String>>,
    /// Observations whose answers have effects.
    pub mislabelled: BTreeSet<String>,
    pub reports: Vec<String>,
}

struct Question<'a> {
    words: &'a [String],
    label: Option<&'a str>,
    input: &'a [u8],
    sudo: bool,
    machine: &'a str,
    purpose: Purpose,
    /// The lines that lead to its answers in the file, and the start of one.
    section: &'static str,
    entry: String,
}

impl FromScenario {
    pub fn new(site: &Site) -> Self {
        let (unanswered, mislabelled, reports) = Default::default();
        Self {
            scenario: site.scenario.clone(),
            nodes: site.environment.nodes.clone(),
            unanswered,
            mislabelled,
            reports,
        }
    }

    /// The first that fits, after its effects. Without one the run goes on as if all went well, so that
    /// one try finds most of what is missing.
    fn answer<'a>(
        &mut self,
        world: &mut World,
        question: Question,
        mut answers: impl Iterator<Item = &'a Answer>,
    ) -> Result<Option<&'a Answer>> {
        let Question { words, label, input, sudo, machine, purpose, section, entry } = question;
        let node = self.nodes.iter().find(|node| node.name == machine);
        let is_like = |pattern: &str, text: &str| fits(&for_node(pattern, machine), text);
        let is_it = |answer: &&Answer| {
            (answer.words.len() == words.len() || answer.is_prefix && answer.words.len() < words.len())
                && answer.words.iter().zip(words).all(|(pattern, word)| is_like(pattern, word))
                && answer
                    .label
                    .as_ref()
                    .is_none_or(|pattern| label.is_some_and(|label| is_like(pattern, label)))
                && answer
                    .input
                    .as_ref()
                    .is_none_or(|pattern| is_like(pattern, &String::from_utf8_lossy(input)))
                && answer.sudo.is_none_or(|wanted| wanted == sudo)
                && (answer.nodes.is_empty() || node.is_some_and(|node| node.matches_any(&answer.nodes)))
                && holds(world, &answer.condition, machine)
        };
        let Some(answer) = answers.find(is_it) else {
            if purpose != Purpose::Filter {
                let (lines, line) =
                    (self.unanswered.entry(section).or_default(), format!("  - {{ {entry} }}"));
                lines.extend((!lines.contains(&line)).then_some(line));
            }
            return Ok(None);
        };
        if purpose != Purpose::Change && !answer.effects.is_empty() {
            self.mislabelled.insert(format!("`{}` on {machine}", words.join(" ")));
        }
        if answer.error != Some(Code::Unreachable) {
            undergo(world, &answer.effects, machine)?;
        }
        match answer.error {
            Some(code) => {
                Err(code.with(format!("the scenario answers `{}` with the error {code}", words.join(" "))))
            }
            None => Ok(Some(answer)),
        }
    }
}

fn exit_of(answer: &Answer, world: &World, machine: &str) -> Result<Exit> {
    let (status, stderr) = (answer.status.into(), for_node(&answer.stderr, machine).into());
    let mut exit =
        Exit { status, stdout: for_node(&answer.stdout, machine).into(), stderr, ..Exit::default() };
    if let Some(path) = answer.prints.as_ref().map(|path| for_node(path, machine)) {
        match world.machine(machine)?.get(&path, true) {
            Some(file) => exit.stdout = file.content.clone(),
            None => (exit.status, exit.stderr) = (1, format!("{path}: No such file or directory\n").into()),
        }
    }
    Ok(exit)
}

impl Answers for FromScenario {
    type Info = ();

    fn command(&mut self, world: &mut World, execution: &Execution, purpose: Purpose) -> Reply {
        let Execution { place, label, invocation, .. } = execution;
        let (scenario, words) = (self.scenario.clone(), &known_argv(&invocation.argv));
        let own =
            |machine: &str| scenario.machines.get(machine).map(|it| &it.commands[..]).unwrap_or_default();
        let (machine, answers, section) = match place {
            Place::Node(node) => (node.as_str(), [own(node), &scenario.commands], "commands:\n"),
            Place::Operator => (OPERATOR, [own(OPERATOR), &[]], "operator:\n  commands:\n  "),
            Place::Pod { .. } => {
                (OPERATOR, [&scenario.kubernetes.commands[..], &[]], "kubernetes:\n  commands:\n  ")
            }
        };
        let is_bare = |word: &String| {
            word.starts_with(|c| c != '#') && !word.contains([' ', '\t', '\n', '\\', '\'', '"'])
        };
        let entry = match (&words[..], label) {
            (_, Some(label)) if words.iter().any(|word| word.contains('\n')) => {
                format!("label: {}", quoted(label))
            }
            ([sh, c, script], _) if sh == "sh" && c == "-c" => format!("shell: {}", quoted(script)),
            _ if words.iter().all(is_bare) => format!("run: {}", quoted(&words.join(" "))),
            _ => format!("run: [{}]", words.iter().map(|word| quoted(word)).collect::<Vec<_>>().join(", ")),
        };
        let entry = entry + if purpose == Purpose::Change { "" } else { ", status: 0, stdout: \"\"" };
        let (label, input, sudo) =
            (label.as_deref(), invocation.stdin.as_deref().unwrap_or_default(), invocation.sudo);
        let question = Question { words, label, input, sudo, machine, purpose, section, entry };
        let answer = self.answer(world, question, answers.into_iter().flatten());
        let takes = answer.iter().flatten().map(|answer| answer.takes).sum();
        let exit = answer.and_then(|answer| match answer {
            Some(answer) => exit_of(answer, world, machine),
            None if purpose == Purpose::Filter => Ok(Exit { stdout: input.into(), ..Exit::default() }),
            None => Ok(Exit::default()),
        });
        Reply { exit, takes }
    }

    fn request(
        &mut self,
        world: &mut World,
        exchange: &Exchange,
        route: &Route,
        purpose: Purpose,
    ) -> Result<effect::Answer> {
        let (scenario, machine) =
            (self.scenario.clone(), if let Route::Node(node) = route { node } else { OPERATOR });
        let words = &[exchange.method.clone(), exchange.url.to_string()];
        let entry =
            format!("method: {}, url: {}, status: 200, body: \"\"", quoted(&words[0]), quoted(&words[1]));
        let (input, section) = (&exchange.body, "http:\n");
        let question = Question { words, label: None, input, sudo: false, machine, purpose, section, entry };
        let Some(answer) = self.answer(world, question, scenario.http.iter())? else {
            return Ok(effect::Answer { status: 200, ..Default::default() });
        };
        Ok(effect::Answer {
            status: answer.status,
            headers: answer
                .headers
                .iter()
                .map(|(name, it)| (name.to_ascii_lowercase(), it.clone()))
                .collect(),
            body: for_node(&answer.stdout, machine).into(),
            certificate: Vec::new(),
        })
    }

    fn kube(&mut self, world: &mut World, request: &KubeRequest, _: Purpose) -> Result<effect::Answer> {
        let given = &self.scenario.kubernetes;
        if request.path.contains("/log?") {
            let log_of = |pod: &Json| {
                let name = title(pod).split_off("Pod ".len());
                given
                    .logs
                    .iter()
                    .find(|(pattern, _)| fits(pattern, &name))
                    .map(|(_, log)| (name, log.clone()))
            };
            world.cluster.logs = world.cluster.all("Pod").filter_map(log_of).collect();
        }
        let statuses: Vec<_> =
            given.statuses.iter().filter(|(_, when, _)| holds(world, when, OPERATOR)).collect();
        // A healthy status, under the object's own, under the first that the scenario gives for it.
        let report = |object: &mut Json| {
            let given = statuses.iter().find(|(which, ..)| which.matches(object)).map(|(.., it)| it.clone());
            for status in [settled_status(object), object["status"].clone()].into_iter().chain(given) {
                if !status.is_null() {
                    json_patch::merge(object, &json!({ "status": status }));
                }
            }
        };
        Ok(Server { cluster: &mut world.cluster, report: &report }.serve(request))
    }

    fn is_cluster_up(&self, world: &World) -> bool {
        holds(world, &self.scenario.kubernetes.condition, OPERATOR)
    }

    fn has_gaps(&self) -> bool {
        !self.unanswered.is_empty()
    }

    fn note_event(&mut self, event: &Event) {
        self.reports.extend(garboard_sim::report_line(event));
    }
}
