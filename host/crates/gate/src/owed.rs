//! The follow-ups that a node is owed, and those that no stage will run.

use std::collections::{BTreeMap, BTreeSet};

use garboard_effect::{APPLY, Gate, Node, Result, Task};
use garboard_shell::{Cause, torn_name};

use crate::RunGate;

/// As the node has them, or as a plan would leave them.
#[derive(Default)]
pub struct Owed {
    pub names: BTreeSet<String>,
    /// For those that earlier runs left.
    pub causes: BTreeMap<String, Cause>,
    /// Those noted under an earlier name of the node or in another login's folder, each with that place.
    pub stranded: BTreeSet<(String, String)>,
    /// Those that a stage of this run has asked about, owed or settled.
    minded: BTreeSet<String>,
}

impl Owed {
    pub fn has(&mut self, name: &str) -> bool {
        if self.names.remove(&torn_name(name)) {
            self.names.insert(name.to_owned());
        }
        self.minded.insert(name.to_owned());
        self.names.contains(name)
    }

    pub fn add(&mut self, name: &str) {
        self.has(name);
        self.names.insert(name.to_owned());
    }

    pub fn remove(&mut self, name: &str) {
        self.has(name);
        self.names.remove(name);
    }
}

/// A follow-up that stays owed however often its action is run.
pub struct Orphan {
    pub node: String,
    pub follow_up: String,
    /// The node's earlier name or another login's folder, if it is noted there.
    pub elsewhere: Option<String>,
    /// The follow-ups that this run minded on the node, of which one may be its new name.
    pub successors: Vec<String>,
}

impl RunGate {
    /// After a run of all of an action's stages that went well: the follow-ups on these nodes that no
    /// stage has asked about, and whose own stage is no longer there.
    pub async fn orphans(&self, action: &str, is_chosen: impl Fn(&Node) -> bool) -> Result<Vec<Orphan>> {
        let owing = self.pending().await?.owing;
        let nodes: Vec<_> = self.context.nodes().iter().filter(|node| is_chosen(node)).collect();
        // No stage may be left that connects to such a node. One that is away stays on the list.
        let unvisited = nodes.iter().filter(|node| owing.contains(&node.name));
        futures::future::join_all(unvisited.map(|node| self.reach(&node.name))).await;

        let (standings, tasks, mut orphans) = (self.standings.lock(), self.tasks.lock(), Vec::new());
        for Node { name: node, .. } in nodes {
            let Some(owed) = standings.get(node).map(|standing| standing.owed.lock()) else { continue };
            let is_orphan = |name: &&String| {
                let cause = owed.causes.get(*name);
                let (its_action, stage) = cause.map_or((APPLY, *name), |it| (&it.action, &it.stage));
                let has_run = |node| tasks.contains(&Task { stage: stage.clone(), node });
                // A stage may owe what only another action runs, but not under its own name.
                its_action == action && (stage == *name || !has_run(Some(node.clone())) && !has_run(None))
            };
            let here = owed.names.difference(&owed.minded).filter(is_orphan).map(|name| (name, None));
            let stranded = owed.stranded.iter().map(|(place, name)| (name, Some(place.clone())));
            orphans.extend(here.chain(stranded).map(|(name, elsewhere)| Orphan {
                node: node.clone(),
                follow_up: name.clone(),
                elsewhere,
                successors: owed.minded.iter().cloned().collect(),
            }));
        }
        Ok(orphans)
    }

    /// Notes which nodes are owed something, so that a later run asks them even if no stage does.
    pub(crate) async fn note_owing_nodes(&self) -> Result<()> {
        let standings = self.standings.lock().clone();
        self.amend_pending(|pending| {
            pending.owing.retain(|node| self.context.node(node).is_ok());
            for (node, standing) in standings.into_iter().filter(|(_, standing)| standing.is_known()) {
                let owed = standing.owed.lock();
                match owed.names.is_empty() && owed.stranded.is_empty() {
                    true => pending.owing.remove(&node),
                    false => pending.owing.insert(node),
                };
            }
        })
        .await
    }
}
