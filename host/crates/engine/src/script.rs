//! What building a pipeline hands to its run.

use std::{collections::HashSet, sync::Arc};

use garboard_effect::{Node, Roster};
use garboard_environment::Disruption;

use crate::step::Step;

/// All that a run is told, shared by its tasks.
#[derive(Clone)]
pub(crate) struct Script {
    pub environment: String,
    pub action: String,
    pub steps: Vec<Arc<Step>>,
    /// How many of the steps run before a late inventory is read, if they include its `after`.
    pub before_inventory: Option<usize>,
    /// By `--only`.
    pub is_narrowed: bool,
    /// It has all of the action's stages.
    pub has_every_stage: bool,
    pub chosen: Option<Vec<String>>,
    pub skip_unreachable: bool,
    pub disruption: Disruption,
    pub warnings: Vec<String>,
    pub chosen_set: Option<HashSet<String>>,
    pub nodes: Arc<Roster>,
}

impl Script {
    /// The same, with only these steps.
    pub fn with_steps(&self, steps: impl IntoIterator<Item = Arc<Step>>) -> Self {
        Self { steps: steps.into_iter().collect(), ..self.clone() }
    }

    /// Whether the step may run for this node, before `nodes_from` has its say.
    pub fn covers(&self, step: &Step, node: &Node) -> bool {
        let is_chosen = self.chosen_set.as_ref().is_none_or(|chosen| chosen.contains(&node.name));
        step.selects(node) && (is_chosen || step.stage.ignores_chosen)
    }
}
