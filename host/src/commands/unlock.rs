use std::sync::Arc;

use garboard_effect::{Code, Error, Result};
use serde_json::{Value as Json, json};

use crate::{
    exit::Exit,
    flags::Global,
    fleet::{quiet_fleet, survey},
    view::{self, Tone, text::node_list},
};

/// Take a dead run's lock, and make the nodes refuse that run's changes
#[derive(clap::Args)]
#[command(after_help = "Example:
  garboard unlock 261225-112606-7kq2m")]
pub struct Unlock {
    /// The run that holds the lock, as `garboard status` shows it
    run: String,
}

impl Unlock {
    pub async fn perform(self, global: &Global) -> Result<Exit> {
        let environment = Arc::new(global.present_environment()?);
        let fleet = quiet_fleet(environment.clone());
        if let Err(error) = fleet.storage()?.unlock(&self.run).await {
            fleet.close().await;
            return Err(match error.code {
                Code::NotFound | Code::Conflict => Error { code: Code::Invalid, ..error },
                _ => error,
            });
        }
        let answers = survey(&fleet, &environment.nodes, |shell| async move { shell.fence().await }).await;
        fleet.close().await;

        let node = |(name, answer): (&String, &Result<()>)| match answer {
            Ok(()) => json!({ "name": name, "fenced": true }),
            Err(error) => json!({ "name": name, "fenced": false, "error": error }),
        };
        let document = || json!({ "run": self.run, "nodes": answers.iter().map(node).collect::<Json>() });
        view::answer(global.json, document, |page| {
            page.line(0, Tone::Good, &format!("Run {} no longer holds the lock.", self.run));
            let fenced: Vec<_> =
                answers.iter().filter_map(|(node, answer)| answer.is_ok().then_some(node)).collect();
            if !fenced.is_empty() {
                let nodes = node_list(&fenced, usize::MAX);
                page.line(0, Tone::Plain, &format!("Its changes are refused on {nodes}."));
            }
            for (node, answer) in &answers {
                if let Err(reason) = answer {
                    let text = format!("{node} is fenced only once the next run reaches it: {reason}");
                    page.led(0, (Tone::Notice, "warning: "), Tone::Plain, &text);
                }
            }
            page.unwrapped((Tone::Strong, "Next: "), &global.suggest("status"));
        });
        Ok(Exit::Done)
    }
}
