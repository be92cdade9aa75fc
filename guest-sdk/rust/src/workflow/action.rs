//! An action: a name, and its stages in order.

use std::collections::BTreeMap;

use serde::de::DeserializeOwned;

use super::{
    FORMAT, Stage,
    stage::{Body, body},
};
use crate::{Code, Json, Node, Result, bail, ensure, json, settings};

enum Part<S> {
    Fixed(Vec<Stage>),
    Computed(fn(&S) -> Result<Vec<Stage>>),
}

/// Something that an operator can run: `apply`, `reset`, `backup`.
#[must_use]
pub struct Action<S> {
    pub(super) name: &'static str,
    summary: &'static str,
    needs_nodes: bool,
    parts: Vec<Part<S>>,
    shared_body: Option<Body>,
}

impl<S: DeserializeOwned> Action<S> {
    /// An action with no stages yet. One named [`ANY`](crate::ANY) stands for all that aren't declared.
    pub fn new(name: &'static str, summary: &'static str) -> Self {
        Self { name, summary, needs_nodes: false, parts: Vec::new(), shared_body: None }
    }

    /// It is refused without `--nodes`.
    pub fn needs_nodes(mut self) -> Self {
        self.needs_nodes = true;
        self
    }

    /// Adds stages.
    pub fn stages(mut self, stages: impl IntoIterator<Item = Stage>) -> Self {
        self.parts.push(Part::Fixed(stages.into_iter().collect()));
        self
    }

    /// Adds stages that depend on the settings or the inventory.
    ///
    /// Each instance calls `list` again to find its function, with its node's overrides merged in,
    /// so an override must not take a stage away.
    pub fn stages_from(mut self, list: fn(&S) -> Result<Vec<Stage>>) -> Self {
        self.parts.push(Part::Computed(list));
        self
    }

    /// The one function of all computed stages, which are then made by [`Stage::named`]. An instance
    /// needs no list to find it, so these stages can use `settings_at`.
    pub fn run_with<T: DeserializeOwned + 'static>(
        mut self,
        run: fn(Option<&Node>, &T) -> Result<()>,
    ) -> Self {
        self.shared_body = Some(body(run));
        self
    }

    pub(super) fn describe(&self) -> Json {
        json!({ "name": self.name, "summary": self.summary, "needs_nodes": self.needs_nodes })
    }

    pub(super) fn list(&self, settings: &S) -> Result<Json> {
        let mut list = List::default();
        for part in &self.parts {
            match part {
                Part::Fixed(stages) => {
                    stages.iter().try_for_each(|stage| list.add(stage, stage.body.is_some()))?
                }
                Part::Computed(compute) => {
                    for stage in compute(settings)? {
                        let is_found_again =
                            stage.body.is_some() && !stage.options.contains_key("settings_at");
                        let shares = self.shared_body.is_some();
                        list.add(&stage, if shares { stage.body.is_none() } else { is_found_again })?;
                    }
                }
            }
        }
        let rolling: Vec<_> =
            list.rolling.iter().map(|(group, batch)| json!({ "group": group, "batch": batch })).collect();
        Ok(json!({ "format": FORMAT, "stages": list.stages, "rolling": rolling }))
    }

    pub(super) fn run(&self, name: &str, node: Option<&Node>, settings: &Json) -> Result<()> {
        let run_in = |stages: &[Stage]| {
            let body = stages.iter().find(|stage| stage.name == name)?.body.as_ref()?;
            Some(body(node, settings))
        };
        for part in &self.parts {
            if let Part::Fixed(stages) = part
                && let Some(result) = run_in(stages)
            {
                return result;
            }
        }
        if let Some(body) = &self.shared_body {
            return body(node, settings);
        }
        let parsed: S = settings::parse(settings)?;
        for part in &self.parts {
            if let Part::Computed(compute) = part
                && let Some(result) = run_in(&compute(&parsed)?)
            {
                return result;
            }
        }
        bail!(Code::Invalid, "these settings have no stage `{name}`; an override can't add or remove a stage")
    }
}

#[derive(Default)]
struct List {
    stages: Vec<Json>,
    rolling: BTreeMap<String, usize>,
}

impl List {
    fn add(&mut self, stage: &Stage, can_run: bool) -> Result<()> {
        let name = &stage.name;
        ensure!(
            can_run,
            Code::Invalid,
            "an instance could not find the function of the stage `{name}`: `Stage::named` and \
             `Action::run_with` go together, and a computed stage needs them for `settings_at`"
        );
        if let Some(batch) = stage.batch {
            let Some(group) = stage.options.get("group").and_then(Json::as_str) else {
                bail!(Code::Invalid, "the stage `{name}` is rolling but has no group");
            };
            self.rolling.insert(group.to_owned(), batch);
        }
        let mut document = stage.options.clone();
        document.insert("name".into(), name.as_str().into());
        self.stages.push(document.into());
        Ok(())
    }
}
