//! Reaching the nodes and the state outside a run.

use std::{
    collections::{BTreeMap, HashSet},
    sync::Arc,
    time::Duration,
};

use futures::{StreamExt, stream};
use garboard_effect::{Code, Event, Node, Reach, Result};
use garboard_engine::Selection;
use garboard_environment::Environment;
use garboard_live::Fleet;
use garboard_shell::NodeShell;

use crate::view;

const AT_ONCE: usize = 64;
/// Shorter than an `ssh.wait` for booting nodes, since somebody is waiting for the answer.
const PATIENCE: Duration = Duration::from_secs(30);

/// What it has to tell goes to stderr.
pub fn quiet_fleet(environment: Arc<Environment>) -> Arc<Fleet> {
    let sink = |event| match event {
        Event::Note { task, text } | Event::Warning { task, text } => match task.node {
            Some(node) => view::print_note(&format!("{node}: {text}")),
            None => view::print_note(&text),
        },
        _ => {}
    };
    Fleet::new(environment, garboard_state::new_run_id(), Arc::new(sink))
}

/// The nodes that `--nodes` chose, or all.
pub fn chosen(environment: &Environment, selectors: &[String]) -> Result<Vec<Node>> {
    let names = Selection { nodes: selectors.to_vec(), ..Selection::default() }.chosen(environment)?;
    let names: Option<HashSet<_>> = names.map(HashSet::from_iter);
    let is_chosen = |node: &&Node| names.as_ref().is_none_or(|names| names.contains(&node.name));
    Ok(environment.nodes.iter().filter(is_chosen).cloned().collect())
}

/// The answer of each node that has a shell, by name.
pub async fn survey<T, F: Future<Output = Result<T>>>(
    fleet: &Arc<Fleet>,
    nodes: &[Node],
    ask: impl Fn(Arc<NodeShell>) -> F,
) -> BTreeMap<String, Result<T>> {
    let ask_one = async |node: &Node| {
        let answer = tokio::time::timeout(PATIENCE, async { ask(fleet.shell(&node.name)?).await }).await;
        let late = |_| Err(Code::Timeout.with(format!("no answer within {}s", PATIENCE.as_secs())));
        (node.name.clone(), answer.unwrap_or_else(late))
    };
    let nodes = stream::iter(nodes.iter().filter(|node| node.reach != Reach::None));
    nodes.map(ask_one).buffer_unordered(AT_ONCE).collect().await
}
