//! `drop` and `reassign`: for what an earlier run left to do, and no run will.

use std::{collections::BTreeMap, sync::Arc};

use garboard_effect::{APPLY, Code, Event, Gate, Node, Result, Summary, Task};
use garboard_gate::{Mode, RunGate};
use garboard_shell::{Cause, NodeShell};
use garboard_state::Record;
use serde_json::{Value as Json, json};

use crate::{
    exit::Exit,
    flags::Global,
    fleet::{chosen, quiet_fleet, survey},
    session::command_line,
    view::{self, Tone, text::node_list},
};

/// Their runs' actions in the journal.
pub const DROP: &str = "drop";
pub const REASSIGN: &str = "reassign";

#[derive(clap::Args)]
struct Which {
    /// Its full name, as `garboard status` shows it
    name: String,
    /// Only on these nodes or groups
    #[arg(long, value_name = "A,B", value_delimiter = ',')]
    nodes: Vec<String>,
}

/// Give up a follow-up that is owed, or a disruption that was not finished
#[derive(clap::Args)]
#[command(after_help = "Examples:
  garboard drop steps/old-config --nodes wk-1
  garboard drop --disruption steps/patch --nodes cp-2")]
pub struct Drop {
    #[command(flatten)]
    which: Which,
    /// NAME is a stage or group that was not finished, and the nodes are in service all the same
    #[arg(long)]
    disruption: bool,
}

/// Hand a follow-up that is owed to a renamed stage or node, so that the next run does it
#[derive(clap::Args)]
#[command(after_help = "Example:
  garboard reassign steps/old-config --to steps/config")]
pub struct Reassign {
    #[command(flatten)]
    which: Which,
    /// Its new name; leave this out if only the node's name or the login has changed
    #[arg(long, value_name = "NAME")]
    to: Option<String>,
}

#[derive(Clone, Copy)]
enum Amendment<'a> {
    Drop,
    DropDisruption,
    Reassign(&'a String),
}

impl Drop {
    pub async fn perform(self, global: &Global) -> Result<Exit> {
        self.which
            .amend(global, if self.disruption { Amendment::DropDisruption } else { Amendment::Drop })
            .await
    }
}

impl Reassign {
    pub async fn perform(self, global: &Global) -> Result<Exit> {
        let to = self.to.as_ref().unwrap_or(&self.which.name);
        if !to.contains('/') {
            return Err(Code::Invalid.with(format!("`{to}` is no follow-up's full name; write --to ID/NAME")));
        }
        self.which.amend(global, Amendment::Reassign(to)).await
    }
}

impl Which {
    /// Under the lock, and with a journal, as any other change.
    async fn amend(&self, global: &Global, amendment: Amendment<'_>) -> Result<Exit> {
        let to = if let Amendment::Reassign(to) = amendment { Some(to) } else { None };
        let environment = Arc::new(global.present_environment()?);
        let (nodes, name) = (chosen(&environment, &self.nodes)?, &self.name);
        let fleet = quiet_fleet(environment);
        let action = if to.is_some() { REASSIGN } else { DROP };
        let gate = fleet.gate(Mode::Apply, command_line());
        gate.learn_secrets().await;
        let run = gate.open_journal(action).await?;

        let answers: BTreeMap<_, _> = match amendment {
            Amendment::DropDisruption => drop_disruptions(&gate, &nodes, name)
                .await?
                .into_iter()
                .map(|node| (node, Ok(true)))
                .collect(),
            _ => survey(&fleet, &nodes, |shell| async move { hand_over(&shell, name, to).await }).await,
        };

        let done: Vec<_> =
            answers.iter().filter(|(_, done)| **done == Ok(true)).map(|(node, _)| node).collect();
        let failed = answers.values().filter(|answer| answer.is_err()).count();
        let nodes = node_list(&done, usize::MAX);
        let mut text = match to {
            Some(to) => format!("{name} is now owed as {to} on {nodes}."),
            None => format!("{name} is dropped on {nodes}."),
        };
        fleet.context.redact(&mut text);
        if !done.is_empty() {
            run.record(Record::Event(Event::Note { task: Task::default(), text: text.clone() }));
        }
        let summary = Summary {
            run: run.id().into(),
            action: action.into(),
            changed: done.len(),
            failed,
            ..Summary::default()
        };
        run.end(&summary).await?;
        fleet.close().await;
        if done.is_empty() && failed == 0 {
            return Err(
                Code::Invalid.with(format!("no node has `{name}` pending; `garboard status` lists what is"))
            );
        }

        let node = |(name, answer): (&String, &Result<bool>)| match answer {
            Ok(changed) => json!({ "name": name, "changed": changed }),
            Err(error) => json!({ "name": name, "changed": false, "error": error }),
        };
        let document = || json!({ "run": run.id(), "nodes": answers.iter().map(node).collect::<Json>() });
        view::answer(global.json, document, |page| {
            if !done.is_empty() {
                page.led(0, (Tone::Good, ""), Tone::Good, &text);
            }
            for (node, reason) in
                answers.iter().filter_map(|(node, answer)| Some((node, answer.as_ref().err()?)))
            {
                page.led(0, (Tone::Bad, "not asked: "), Tone::Plain, &format!("{node}: {reason}"));
            }
            page.unwrapped((Tone::Strong, "Next: "), &global.suggest("status"));
        });
        Ok(if failed == 0 { Exit::Done } else { Exit::Failed })
    }
}

/// Gives the nodes that were disrupted in this stage or group.
async fn drop_disruptions(gate: &RunGate, nodes: &[Node], stage: &str) -> Result<Vec<String>> {
    let disrupted = gate.disrupted().await?;
    let names = nodes.iter().map(|node| &node.name);
    let dropped: Vec<_> =
        names.filter(|name| disrupted.get(*name).is_some_and(|left| left.stage == stage)).cloned().collect();
    gate.note_disrupted(dropped.iter().map(|node| (node.clone(), None)).collect()).await?;
    Ok(dropped)
}

/// Says whether the node had the follow-up. The new debt is noted before the old is cleared.
async fn hand_over(shell: &NodeShell, name: &str, to: Option<&String>) -> Result<bool> {
    let left = shell.recover(false, &|_| {}).await?;
    let places: Vec<_> =
        left.stranded.iter().filter(|(_, its)| its == name).map(|(place, _)| place).collect();
    let is_here = left.owed.contains(name) && to.is_none_or(|to| to != name);
    if !is_here && places.is_empty() {
        return Ok(false);
    }
    if let Some(to) = to {
        let action = left.causes.get(name).map_or(APPLY, |cause| &cause.action).to_owned();
        shell.owe(to, &Cause { action, stage: to.clone() }).await?;
    }
    if is_here {
        shell.settle(name).await?;
    }
    for place in places {
        shell.settle_stranded(place, name).await?;
    }
    Ok(true)
}
