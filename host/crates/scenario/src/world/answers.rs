//! Answering commands and HTTP requests from the scenario.

use garboard_effect::{Code, Exchange, Place, Result, Route, known_argv};
use garboard_gate::Execution;
use garboard_shell::Exit;

use super::{Inner, Simulation};
use crate::format::{Answer, OPERATOR};
use crate::text::{fits, for_node, quoted};

struct Question<'a> {
    words: &'a [String],
    machine: &'a str,
    is_change: bool,
    /// The lines that lead to its answers in the file, and the start of one.
    section: &'static str,
    entry: String,
}

impl Simulation {
    pub(super) fn command(&self, inner: &mut Inner, execution: &Execution, is_change: bool) -> Result<Exit> {
        let (scenario, words) = (&self.scenario, &known_argv(&execution.invocation.argv));
        let own =
            |machine: &str| scenario.machines.get(machine).map(|it| &it.commands[..]).unwrap_or_default();
        let (machine, answers, section) = match &execution.place {
            Place::Node(node) => (node.as_str(), [own(node), &scenario.commands], "commands:\n"),
            Place::Operator => (OPERATOR, [own(OPERATOR), &[]], "operator:\n  commands:\n  "),
            Place::Pod { .. } => {
                self.reach_cluster(inner)?;
                (OPERATOR, [&scenario.kubernetes.commands[..], &[]], "kubernetes:\n  commands:\n  ")
            }
        };
        let is_bare = |word: &String| {
            word.starts_with(|c| c != '#') && !word.contains([' ', '\t', '\n', '\\', '\'', '"'])
        };
        let entry = match &words[..] {
            [sh, c, script] if sh == "sh" && c == "-c" => format!("shell: {}", quoted(script)),
            _ if words.iter().all(is_bare) => format!("run: {}", quoted(&words.join(" "))),
            _ => format!("run: [{}]", words.iter().map(|word| quoted(word)).collect::<Vec<_>>().join(", ")),
        };
        let entry = entry + if is_change { "" } else { ", status: 0, stdout: \"\"" };
        let question = Question { words, machine, is_change, section, entry };
        let Some(answer) = self.answer(inner, question, answers.into_iter().flatten())? else {
            return Ok(Exit::default());
        };

        let (status, stderr) = (answer.status.into(), for_node(&answer.stderr, machine).into());
        let mut exit =
            Exit { status, stdout: for_node(&answer.stdout, machine).into(), stderr, ..Exit::default() };
        if let Some(path) = answer.prints.as_ref().map(|path| for_node(path, machine)) {
            match inner.state.disk(machine)?.get(&path, true) {
                Some(file) => exit.stdout = file.content.to_vec(),
                None => {
                    (exit.status, exit.stderr) = (1, format!("{path}: No such file or directory\n").into())
                }
            }
        }
        if let Some(show) = &execution.invocation.on_output {
            inner.to_show.push((show.clone(), exit.clone()));
        }
        Ok(exit)
    }

    pub(super) fn request(
        &self,
        inner: &mut Inner,
        exchange: &Exchange,
        route: &Route,
        is_change: bool,
    ) -> Result<garboard_effect::Answer> {
        let machine = if let Route::Node(node) = route { self.reach(node)? } else { OPERATOR };
        let words = [exchange.method.clone(), exchange.url.to_string()];
        let entry =
            format!("method: {}, url: {}, status: 200, body: \"\"", quoted(&words[0]), quoted(&words[1]));
        let question = Question { words: &words, machine, is_change, section: "http:\n", entry };
        let Some(answer) = self.answer(inner, question, self.scenario.http.iter())? else {
            return Ok(garboard_effect::Answer { status: 200, ..Default::default() });
        };
        Ok(garboard_effect::Answer {
            status: answer.status,
            headers: answer
                .headers
                .iter()
                .map(|(name, value)| (name.to_ascii_lowercase(), value.clone()))
                .collect(),
            body: exchange.body_limit.map(|_| for_node(&answer.stdout, machine).into()).unwrap_or_default(),
            certificate: Vec::new(),
        })
    }

    /// The first that fits, after its effects. Without one the run goes on as if all went well, so that
    /// one try finds most of what is missing.
    fn answer<'a>(
        &self,
        inner: &mut Inner,
        question: Question,
        mut answers: impl Iterator<Item = &'a Answer>,
    ) -> Result<Option<&'a Answer>> {
        let Question { words, machine, is_change, section, entry } = question;
        let node = self.nodes.iter().find(|node| node.name == machine);
        let is_it = |answer: &&Answer| {
            (answer.words.len() == words.len() || answer.is_prefix && answer.words.len() < words.len())
                && answer
                    .words
                    .iter()
                    .zip(words)
                    .all(|(pattern, word)| fits(&for_node(pattern, machine), word))
                && (answer.nodes.is_empty() || node.is_some_and(|node| node.matches_any(&answer.nodes)))
                && inner.state.holds(&answer.condition, machine)
        };
        let Some(answer) = answers.find(is_it) else {
            let lines = inner.record.unanswered.entry(section).or_default();
            let line = format!("  - {{ {entry} }}");
            lines.extend((!lines.contains(&line)).then_some(line));
            return Ok(None);
        };
        if !is_change && !answer.effects.is_empty() {
            inner.record.mislabelled.insert(format!("`{}` on {machine}", words.join(" ")));
        }
        if answer.error != Some(Code::Unreachable) {
            inner.state.undergo(&answer.effects, machine)?;
        }
        match answer.error {
            Some(code) => {
                Err(code.with(format!("the scenario answers `{}` with the error {code}", words.join(" "))))
            }
            None => Ok(Some(answer)),
        }
    }
}
