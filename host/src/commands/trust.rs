use std::sync::Arc;

use console::Term;
use garboard_effect::{Code, Result};
use garboard_ssh::{HostKey, SshLink};
use serde_json::json;

use crate::{
    consent,
    exit::Exit,
    flags::Global,
    fleet::quiet_fleet,
    view::{self, Page, Tone},
};

/// Accept a node's new host key, as after a reinstall
#[derive(clap::Args)]
#[command(after_help = "Examples:
  garboard trust wk-1
  garboard trust wk-1 --fingerprint SHA256:0Jz5Qm1tq8cYw3kN7vHs2LrXbE9uFaD4gPiT6oWyKeU")]
pub struct Trust {
    /// The node whose entry in known_hosts is replaced
    node: String,
    /// Accept only this key, as `ssh-keygen -l` prints it on the node's console; needed without a terminal
    #[arg(long, value_name = "SHA256:…")]
    fingerprint: Option<String>,
}

impl Trust {
    pub async fn perform(self, global: &Global) -> Result<Exit> {
        let fleet = quiet_fleet(Arc::new(global.present_environment()?));
        let key = self.accept(&*fleet.ssh(&self.node)?).await;
        fleet.close().await;
        let key = key?;
        let document =
            || json!({ "node": self.node, "fingerprint": key.fingerprint, "changed": !key.trusted });
        view::answer(global.json, document, |page| {
            let verdict = if key.trusted { "was trusted already" } else { "is now trusted" };
            page.line(0, Tone::Good, &format!("The host key of {} {verdict}.", self.node));
            show(&key, page);
        });
        Ok(Exit::Done)
    }

    async fn accept(&self, link: &SshLink) -> Result<HostKey> {
        if let Some(fingerprint) = &self.fingerprint {
            return link.trust(fingerprint).await;
        }
        let (node, key) = (&self.node, link.host_key().await?);
        if key.trusted {
            return Ok(key);
        }
        let check =
            format!("run `ssh-keygen -lf /etc/ssh/ssh_host_{}_key.pub` on its console", file_type(&key));
        if !consent::has_terminal() {
            return Err(Code::Invalid.with(format!(
                "{node} offers a host key that is not trusted, and there is no terminal to ask on: \
                 {check}, and pass what that prints as --fingerprint"
            )));
        }
        let mut page = Page::on(&Term::stderr());
        page.line(0, Tone::Notice, &format!("{node} offers a host key that is not trusted."));
        show(&key, &mut page);
        page.line(0, Tone::Plain, &format!("To check it, {check}."));
        let question = format!("{}Paste that fingerprint, or type yes if it is the same: ", page.take());
        match consent::ask(&question).await.as_str() {
            "yes" => link.trust(&key.fingerprint).await,
            pasted if pasted.starts_with("SHA256:") => link.trust(pasted).await,
            _ => {
                Err(Code::Denied
                    .with(format!("the host key of {node} was not accepted; nothing was changed")))
            }
        }
    }
}

fn show(key: &HostKey, page: &mut Page) {
    page.led(2, (Tone::Faint, "now: "), Tone::Plain, &format!("{} {}", key.algorithm, key.fingerprint));
    for old in key.known.iter().filter(|_| !key.trusted) {
        let text = format!("{} {} ({}:{})", old.algorithm, old.fingerprint, old.file.display(), old.line);
        page.led(2, (Tone::Faint, "was: "), Tone::Plain, &text);
    }
}

/// The key's type, as the names of sshd's files have it.
fn file_type(key: &HostKey) -> &'static str {
    ["ecdsa", "rsa"].into_iter().find(|kind| key.algorithm.contains(kind)).unwrap_or("ed25519")
}
