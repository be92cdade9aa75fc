use std::sync::Arc;

use garboard_effect::Result;
use serde_json::json;

use crate::{
    exit::Exit,
    flags::Global,
    fleet::quiet_fleet,
    view::{self, Tone},
};

/// Accept a node's new host key, as after a reinstall
#[derive(clap::Args)]
#[command(after_help = "Examples:
  garboard trust wk-1
  garboard trust wk-1 --fingerprint SHA256:0Jz5Qm1tq8cYw3kN7vHs2LrXbE9uFaD4gPiT6oWyKeU")]
pub struct Trust {
    /// The node whose entry in known_hosts is replaced
    node: String,
    /// Accept only this key, as `ssh-keygen -l` prints it on the node's console
    #[arg(long, value_name = "SHA256:…")]
    fingerprint: Option<String>,
}

impl Trust {
    pub async fn perform(self, global: &Global) -> Result<Exit> {
        let fleet = quiet_fleet(Arc::new(global.present_environment()?));
        let key = fleet.ssh(&self.node)?.trust(self.fingerprint.as_deref()).await;
        fleet.close().await;
        let key = key?;
        let document =
            || json!({ "node": self.node, "fingerprint": key.fingerprint, "changed": !key.trusted });
        view::answer(global.json, document, |page| {
            let verdict = if key.trusted { "was trusted already" } else { "is now trusted" };
            page.line(0, Tone::Good, &format!("The host key of {} {verdict}.", self.node));
            page.led(
                2,
                (Tone::Faint, "now: "),
                Tone::Plain,
                &format!("{} {}", key.algorithm, key.fingerprint),
            );
            if key.trusted {
                return;
            }
            for old in &key.known {
                let text =
                    format!("{} {} ({}:{})", old.algorithm, old.fingerprint, old.file.display(), old.line);
                page.led(2, (Tone::Faint, "was: "), Tone::Plain, &text);
            }
            if self.fingerprint.is_none() {
                let advice =
                    "this is the key of whoever answered: compare it with the one on the node's console";
                page.led(0, (Tone::Notice, "warning: "), Tone::Plain, advice);
            }
        });
        Ok(Exit::Done)
    }
}
