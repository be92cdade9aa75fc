use std::sync::Arc;

use garboard_effect::{Node, Reach, Result};
use garboard_gate::OPERATOR;
use garboard_shell::Earlier;
use serde_json::{Value as Json, json};

use crate::{
    exit::Exit,
    flags::Global,
    fleet::{chosen, quiet_fleet, survey},
    view::{self, Tone},
};

/// End the changes that are still running, with all that they started
#[derive(clap::Args)]
#[command(after_help = "Examples:
  garboard cancel
  garboard cancel --nodes wk-1")]
pub struct Cancel {
    /// Only on these nodes or groups
    #[arg(long, value_name = "A,B", value_delimiter = ',')]
    nodes: Vec<String>,
}

impl Cancel {
    /// It takes no lock, since the run that has it may be waiting for those changes.
    pub async fn perform(self, global: &Global) -> Result<Exit> {
        let environment = Arc::new(global.present_environment()?);
        let mut machines = chosen(&environment, &self.nodes)?;
        if self.nodes.is_empty() {
            machines.push(Node { name: OPERATOR.into(), reach: Reach::Local, ..Node::default() });
        }
        let fleet = quiet_fleet(environment);
        let answers = survey(&fleet, &machines, |shell| async move { shell.cancel(None).await }).await;
        fleet.close().await;

        let change =
            |change: &Earlier| json!({ "id": change.id, "run": change.run, "summary": change.summary });
        let node = |(name, answer): (&String, &Result<Vec<Earlier>>)| match answer {
            Ok(ended) => json!({ "name": name, "ended": ended.iter().map(change).collect::<Json>() }),
            Err(error) => json!({ "name": name, "ended": [], "error": error }),
        };
        let document = || json!({ "nodes": answers.iter().map(node).collect::<Json>() });
        view::answer(global.json, document, |page| {
            for (node, answer) in &answers {
                for Earlier { run, summary, .. } in answer.iter().flatten() {
                    page.led(
                        0,
                        (Tone::Notice, "ended: "),
                        Tone::Plain,
                        &format!("{node}, run {run}: {summary}"),
                    );
                }
                if let Err(reason) = answer {
                    page.led(0, (Tone::Bad, "not asked: "), Tone::Plain, &format!("{node}: {reason}"));
                }
            }
            if answers.values().all(|answer| answer.as_ref().is_ok_and(Vec::is_empty)) {
                page.line(0, Tone::Good, "No change is running.");
            }
            page.unwrapped((Tone::Strong, "Next: "), &global.suggest("status"));
        });
        Ok(if answers.values().all(Result::is_ok) { Exit::Done } else { Exit::Failed })
    }
}
