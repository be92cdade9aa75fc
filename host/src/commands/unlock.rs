use std::sync::Arc;

use garboard_effect::{Code, Error, Result};
use serde_json::json;

use crate::{
    arguments::Global,
    exit::Exit,
    session::quiet_fleet,
    survey::survey,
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

        let fenced: Vec<&String> =
            answers.iter().filter_map(|(node, answer)| answer.is_ok().then_some(node)).collect();
        let missed =
            answers.iter().filter_map(|(node, answer)| Some((node, &answer.as_ref().err()?.message)));
        let missed: std::collections::BTreeMap<_, _> = missed.collect();
        view::answer(
            global.json,
            &json!({ "unlocked": self.run, "fenced": fenced, "not_fenced": missed }),
            |page| {
                page.line(0, Tone::Good, &format!("Run {} no longer holds the lock.", self.run));
                if !fenced.is_empty() {
                    page.line(
                        0,
                        Tone::Plain,
                        &format!("Its changes are refused on {}.", node_list(&fenced, usize::MAX)),
                    );
                }
                for (node, reason) in &missed {
                    let text = format!("{node} is fenced only once the next run reaches it: {reason}");
                    page.led(0, (Tone::Notice, "warning: "), Tone::Plain, &text);
                }
                page.unwrapped((Tone::Strong, "Next: "), &global.suggest("status"));
            },
        );
        Ok(Exit::Done)
    }
}
