//! One action's stages: built, listed and run.

use std::sync::Arc;

use garboard_effect::{ALL, Code, Gate, Module, Result, Summary};
use garboard_environment::{Environment, LateInventory};

use crate::{
    Consent, Selection,
    following::Following,
    listing::Lister,
    member,
    names::Names,
    overview::{self, ListedStage},
    perform::perform,
    placement::Layout,
    script::Script,
    step::Step,
};

/// One action's selected stages, in order.
pub struct Pipeline(Script);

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
        let following = Following { lister: &lister, action, chosen: chosen.as_deref() };
        let listed = following.gather(lister.steps(action, chosen.as_deref()).await?).await?;

        let names = Names::of(&members, &listed);
        let mut layout = Layout::read(&members, &names, &listed, &environment.nodes)?;
        let (mut makes_machines, mut stranded) = (None, Vec::new());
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
            stranded = following.strand(&listed, &names, &elsewhere).await?;
        }
        let mut steps = layout.arrange(&listed)?;
        steps.retain(|step| !stranded.contains(&step.name));
        let steps = selection.narrow(steps, &names)?;
        layout.warnings.extend(steps.iter().filter_map(|step| outside_its_workflow(step, environment)));

        Ok(Self(Script {
            environment: environment.name.clone(),
            action: action.to_owned(),
            before_inventory: makes_machines.and_then(|(name, _)| count_through(&steps, name)),
            steps: steps.into_iter().map(Arc::new).collect(),
            chosen_set: chosen.as_ref().map(|chosen| chosen.iter().cloned().collect()),
            chosen,
            is_narrowed: !selection.only.is_empty(),
            has_every_stage: selection.has_every_stage(),
            skip_unreachable: selection.skip_unreachable,
            disruption: environment.disruption,
            warnings: layout.warnings,
            nodes: gate.nodes(),
        }))
    }

    pub fn stages(&self) -> Vec<ListedStage> {
        overview::stages(&self.0)
    }

    /// Whether one of its stages makes the machines that a late inventory lists.
    pub fn makes_machines(&self) -> bool {
        self.0.before_inventory.is_some()
    }

    /// Emits every event but the summary.
    ///
    /// `whole` is awaited only if it [makes machines](Self::makes_machines), once that is done. It gives the
    /// pipeline for the whole inventory, whose other stages then run.
    pub async fn run(
        &self,
        gate: Arc<dyn Gate>,
        consent: Arc<dyn Consent>,
        run_id: &str,
        whole: impl Future<Output = Result<Self>>,
    ) -> Summary {
        perform(&self.0, gate, consent, run_id, async { Ok(whole.await?.0) }).await
    }
}

/// How many steps there are up to the last with this name, and the rest of its rolling group.
fn count_through(steps: &[Step], name: &str) -> Option<usize> {
    let last = steps.iter().rposition(|step| step.answers_to(name))?;
    Some(last + steps[last..].chunk_by(Step::rolls_with).next()?.len())
}

/// A warning, where the operator gave a stage nodes that the workflow's own `nodes` leave out.
fn outside_its_workflow(step: &Step, environment: &Environment) -> Option<String> {
    let entry = &step.member.entry;
    let is_outside = |selector: &&String| {
        let mut nodes = environment.nodes.iter().filter(|node| node.matches(selector)).peekable();
        *selector != ALL
            && environment.late_inventory.is_none()
            && nodes.peek().is_some()
            && nodes.all(|node| !node.matches_any(&entry.nodes))
    };
    // Only such a stage has settings of its own.
    let selector = step.stage.settings_at.as_ref().and(step.stage.nodes.as_ref())?.iter().find(is_outside)?;
    Some(format!("{} is for `{selector}`, which is none of its workflow's `nodes`", step.name))
}
