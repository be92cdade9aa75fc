//! `--only`, `--from`, `--skip` and `--nodes`.

use garboard_effect::{Code, Result};
use garboard_environment::{Environment, suggest};

use crate::{names::Names, step::Step};

/// What the command line narrows a run to. An empty list narrows nothing.
#[derive(Debug, Clone, Default)]
pub struct Selection {
    pub only: Vec<String>,
    pub from: Option<String>,
    pub skip: Vec<String>,
    /// Names of nodes or groups.
    pub nodes: Vec<String>,
    pub skip_unreachable: bool,
}

impl Selection {
    pub fn has_every_stage(&self) -> bool {
        self.only.is_empty() && self.from.is_none() && self.skip.is_empty()
    }

    /// The names of the nodes that `--nodes` chose, if it was given.
    pub fn chosen(&self, environment: &Environment) -> Result<Option<Vec<String>>> {
        let nodes = &environment.nodes;
        if let Some(unknown) =
            self.nodes.iter().find(|selector| !nodes.iter().any(|node| node.matches(selector)))
            && environment.late_inventory.is_none()
        {
            let known = nodes.iter().flat_map(|node| node.groups.iter().chain([&node.name]));
            let advice = match suggest(unknown, known) {
                Some(near) => format!("did you mean `{near}`?"),
                None => "`garboard inventory` lists them".to_owned(),
            };
            return Err(
                Code::Invalid.with(format!("--nodes: no node has the name or group `{unknown}`; {advice}"))
            );
        }
        let chosen = nodes.iter().filter(|node| node.matches_any(&self.nodes)).map(|node| node.name.clone());
        Ok((!self.nodes.is_empty()).then(|| chosen.collect()))
    }

    pub(crate) fn narrow(&self, mut steps: Vec<Step>, names: &Names) -> Result<Vec<Step>> {
        let only = resolve("--only", &self.only, names)?;
        let from = resolve("--from", self.from.as_slice(), names)?;
        let skip = resolve("--skip", &self.skip, names)?;
        let named = |step: &Step, names: &[&str]| names.iter().any(|name| step.answers_to(name));

        if !from.is_empty() {
            steps.drain(..steps.iter().position(|step| named(step, &from)).unwrap_or(steps.len()));
        }
        steps.retain(|step| !step.skipped && !named(step, &skip) && (only.is_empty() || named(step, &only)));
        if steps.is_empty() && !(only.is_empty() && from.is_empty()) {
            return Err(
                Code::Invalid.with("--only and --from leave no stage to run; `garboard stages` lists them")
            );
        }
        Ok(steps)
    }
}

fn resolve<'a>(flag: &str, given: &[String], names: &'a Names) -> Result<Vec<&'a str>> {
    let full_name = |name: &str| Ok(names.find(name, None)?.ok_or_else(|| Names::unknown(name, &[names]))?.0);
    given.iter().map(|name| full_name(name)).collect::<Result<_>>().map_err(|error| error.context(flag))
}
