use std::sync::Arc;

use garboard_effect::{Node, Reach, Result};
use garboard_environment::Environment;
use garboard_live::ThisMachine;
use serde_json::{Value as Json, json};

use crate::{
    exit::Exit,
    flags::Global,
    view::{self, Tone},
};

/// List the resolved nodes
#[derive(clap::Args)]
#[command(after_help = "Examples:
  garboard inventory
  garboard inventory -f prod.yaml --json")]
pub struct Inventory {}

impl Inventory {
    pub fn perform(self, global: &Global) -> Result<Exit> {
        let environment = global.present_environment()?;
        let nodes = environment.nodes.iter().map(|node| document(&environment, node));
        let masked = || {
            let mut document = json!({ "nodes": nodes.collect::<Json>() });
            garboard_gate::mask(&environment, Arc::new(ThisMachine), &mut document);
            document
        };
        view::answer(global.json, masked, |page| {
            if environment.nodes.is_empty() {
                return page.line(0, Tone::Plain, &format!("{} has no nodes.", environment.name));
            }
            let rows: Vec<_> = environment.nodes.iter().map(|node| row(&environment, node)).collect();
            page.table(0, &["NODE", "ADDRESS", "GROUPS", "REACHED BY", "LABELS"], &rows);
        });
        Ok(Exit::Done)
    }
}

/// `ssh` holds what the environment sets, or is `false` for a node that is not reached that way.
fn document(environment: &Environment, node: &Node) -> Json {
    let mut document = json!(node);
    document["ssh"] = match node.reach {
        Reach::Ssh => serde_json::to_value(environment.ssh(&node.name)).unwrap_or_default(),
        Reach::Local | Reach::None => false.into(),
    };
    document
}

fn row(environment: &Environment, node: &Node) -> Vec<String> {
    let reach = match node.reach {
        Reach::Local => "local".into(),
        Reach::None => "API only".into(),
        Reach::Ssh => {
            let ssh = environment.ssh(&node.name);
            let user = (!ssh.user.is_empty()).then(|| format!(" as {}", ssh.user.join(" or ")));
            let port = ssh.port.map(|port| format!(" port {port}"));
            let jump = (!ssh.jump.is_empty()).then(|| format!(" via {}", ssh.jump.join(" or ")));
            let jump = jump.or_else(|| ssh.proxy_option().map(|_| " via a proxy".into()));
            format!("ssh{}", [user, port, jump].into_iter().flatten().collect::<String>())
        }
    };
    let labels: Vec<_> = node.labels.iter().map(|(key, value)| format!("{key}={value}")).collect();
    vec![node.name.clone(), node.address.clone(), node.groups.join(","), reach, labels.join(",")]
}
