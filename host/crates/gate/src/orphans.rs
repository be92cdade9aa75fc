//! The follow-ups that no stage will run.

use garboard_effect::{APPLY, Gate, Node, Result, Task};

use crate::run::RunGate;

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
        let owing = self.run.pending().await?.owing;
        let nodes: Vec<_> = self.run.context.nodes().iter().filter(|node| is_chosen(node)).collect();
        // No stage may be left that connects to such a node. One that is away stays on the list.
        let unvisited = nodes.iter().filter(|node| owing.contains(&node.name));
        futures::future::join_all(unvisited.map(|node| self.reach(&node.name))).await;

        let (standings, tasks, mut orphans) = (self.run.standings.lock(), self.tasks.lock(), Vec::new());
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
}
