//! One action's stages: built, listed and run.

use std::{collections::HashSet, sync::Arc};

use garboard_effect::{Code, Gate, Module, Node, Result, Summary};
use garboard_environment::{Disruption, Environment, LateInventory};
use serde::Serialize;

use crate::{Consent, Selection, listing::Lister, member, names::Names, placement::Layout, run, step::Step};

/// One line of `garboard stages`.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct ListedStage {
    /// `ID/STAGE`.
    pub name: String,
    pub workflow: String,
    pub summary: String,
    /// `ID/GROUP`. For a stage that was put inside a rolling group, that group.
    pub group: Option<String>,
    /// The most nodes in a batch, if the group rolls.
    pub rolling: Option<usize>,
    /// `None` for a stage that runs once.
    pub nodes: Option<Vec<String>>,
    /// An earlier stage picks from `nodes` at run time.
    pub picked_at_run_time: bool,
    pub disruptive: bool,
    pub destructive: bool,
}

/// One action's selected stages, in order.
pub struct Pipeline(pub(crate) Arc<Script>);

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
    pub chosen: Option<Vec<String>>,
    pub skip_unreachable: bool,
    pub disruption: Disruption,
    pub warnings: Vec<String>,
    chosen_set: Option<HashSet<String>>,
    pub nodes: Arc<Vec<Node>>,
}

impl Script {
    /// The same, with only these steps.
    pub fn with_steps(&self, steps: impl IntoIterator<Item = Arc<Step>>) -> Arc<Self> {
        Arc::new(Self { steps: steps.into_iter().collect(), ..self.clone() })
    }

    /// Whether the step may run for this node, before `nodes_from` has its say.
    pub fn covers(&self, step: &Step, node: &Node) -> bool {
        step.selects(node) && self.chosen_set.as_ref().is_none_or(|chosen| chosen.contains(&node.name))
    }
}

impl Pipeline {
    /// `modules` has one module for each of the environment's workflows. Touches nothing, and
    /// refuses bad input with [`Code::Invalid`].
    pub async fn build(
        environment: &Environment,
        modules: &[Arc<dyn Module>],
        gate: &dyn Gate,
        action: &str,
        selection: &Selection,
    ) -> Result<Self> {
        let members = member::admit_all(environment, modules, gate)?;
        let chosen = selection.chosen(environment)?;
        let lister = Lister { environment, members: &members, gate };
        let listed = lister.steps(action, chosen.as_deref()).await?;

        let names = Names::of(&members, &listed);
        let mut layout = Layout::read(&members, &names, &listed)?;
        let mut makes_machines = None;
        if let Some(LateInventory { after, at, .. }) = &environment.late_inventory {
            makes_machines = names.find(after, None).map_err(|error| error.context(at))?;
            layout.absent.extend(makes_machines.is_none().then(|| (after.clone(), at.clone())));
        }
        if !layout.absent.is_empty() {
            let elsewhere = Names::of(&members, &lister.other_steps(action).await);
            let misspelt =
                layout.absent.iter().filter(|(name, _)| matches!(elsewhere.find(name, None), Ok(None)));
            let lines: Vec<String> = misspelt
                .map(|(name, at)| format!("{at}: {}", Names::unknown(name, &[&names, &elsewhere])))
                .collect();
            if !lines.is_empty() {
                return Err(Code::Invalid.with(lines.join("\n")));
            }
        }
        let steps = selection.narrow(layout.arrange(&listed)?, &names)?;

        Ok(Self(Arc::new(Script {
            environment: environment.name.clone(),
            action: action.to_owned(),
            before_inventory: makes_machines.and_then(|(name, _)| count_through(&steps, name)),
            steps: steps.into_iter().map(Arc::new).collect(),
            chosen_set: chosen.as_ref().map(|chosen| chosen.iter().cloned().collect()),
            chosen,
            is_narrowed: !selection.only.is_empty(),
            skip_unreachable: selection.skip_unreachable,
            disruption: environment.disruption,
            warnings: layout.warnings,
            nodes: gate.nodes(),
        })))
    }

    pub fn stages(&self) -> Vec<ListedStage> {
        let list = |step: &Arc<Step>| {
            let nodes = self.0.nodes.iter().filter(|node| self.0.covers(step, node));
            ListedStage {
                name: step.name.clone(),
                workflow: step.member.id.clone(),
                summary: step.stage.summary.clone(),
                group: step.rolling.as_ref().map(|rolling| &rolling.name).or(step.group.as_ref()).cloned(),
                rolling: step.rolling.as_ref().map(|rolling| rolling.batch),
                nodes: (!step.runs_once()).then(|| nodes.map(|node| node.name.clone()).collect()),
                picked_at_run_time: step.stage.nodes_from.is_some(),
                disruptive: step.stage.disruptive,
                destructive: step.stage.destructive,
            }
        };
        self.0.steps.iter().map(list).collect()
    }

    /// Whether one of its stages makes the machines that a late inventory lists.
    pub fn makes_machines(&self) -> bool {
        self.0.before_inventory.is_some()
    }

    /// Emits every event but the summary.
    pub async fn run(&self, gate: Arc<dyn Gate>, consent: Arc<dyn Consent>, run_id: &str) -> Summary {
        self.run_with(gate, consent, run_id, async { Ok(Self(self.0.clone())) }).await
    }

    /// If it [makes machines](Self::makes_machines), `whole` is awaited once that is done. It gives the
    /// pipeline for the whole inventory, whose other stages then run.
    pub async fn run_with(
        &self,
        gate: Arc<dyn Gate>,
        consent: Arc<dyn Consent>,
        run_id: &str,
        whole: impl Future<Output = Result<Self>>,
    ) -> Summary {
        run::perform(&self.0, gate, consent, run_id, whole).await
    }
}

/// How many steps there are up to the last with this name, and the rest of its rolling group.
fn count_through(steps: &[Step], name: &str) -> Option<usize> {
    let last = steps.iter().rposition(|step| step.answers_to(name))?;
    Some(last + steps[last..].chunk_by(Step::rolls_with).next()?.len())
}
