//! A bed's runs, on the real engine and gate.

use std::{panic::resume_unwind, sync::Arc};

use garboard_effect::{Allow, Module};
use garboard_engine::Selection;
use garboard_environment::{Environment, ModuleSource, Workflow, natural_order};
use garboard_sim::{Ended, MOST_CALLS, Trial};
use parking_lot::Mutex;

use super::{
    Bed, Change, Outcome, World,
    answers::{FromHandlers, HANDLERS},
    log::Log,
    module::NativeModule,
};
use crate::{Json, Result, json, sys::lift_error};

impl Bed {
    /// Runs `apply`.
    pub fn apply(&mut self) -> Outcome {
        self.run("apply")
    }

    /// Runs an action.
    pub fn run(&mut self, action: &str) -> Outcome {
        let ended = self.trial(action, false, |trial| trial.run(&self.world));
        self.take(ended)
    }

    /// Plans an action.
    pub fn plan(&mut self, action: &str) -> Outcome {
        let ended = self.trial(action, false, |trial| trial.plan(&self.world));
        self.take(ended)
    }

    /// The document that the host would get from `stages`.
    pub fn stages(&mut self, action: &str) -> Result<Json> {
        let ended = self.trial(action, true, |trial| trial.plan(&self.world));
        let listing = ended.answers.log.lock().listing.clone();
        let (_, outcome) = conclude(ended);
        listing.unwrap_or_else(|| Err(outcome.failure().clone()))
    }

    pub(super) fn take(&mut self, ended: Ended<FromHandlers>) -> Outcome {
        let outcome;
        (self.world, outcome) = conclude(ended);
        outcome
    }

    pub(super) fn trial<T>(
        &self,
        action: &str,
        only_lists: bool,
        work: impl FnOnce(&Trial<FromHandlers>) -> garboard_effect::Result<T>,
    ) -> T {
        let names = |names: &[&str]| names.iter().map(|name| name.to_string()).collect();
        let nodes = self.chosen.clone().unwrap_or_default();
        let selection =
            Selection { only: names(&self.only), skip: names(&self.skip), nodes, ..Selection::default() };
        let cast = || {
            let secrets =
                self.secrets.values().map(|text| text.trim().to_owned()).filter(|text| !text.is_empty());
            let log = Arc::new(Mutex::new(Log {
                secrets: secrets.collect(),
                offers: self.offers.clone(),
                ..Log::default()
            }));
            let (exports, description) = (self.exports.clone(), self.description.clone());
            let module =
                NativeModule { exports, description, log: log.clone(), only_lists, turn: Default::default() };
            (vec![Arc::new(module) as Arc<dyn Module>], FromHandlers::new(log))
        };
        let outer = HANDLERS.replace(self.handlers.clone());
        let result = work(&Trial {
            environment: &self.environment(),
            secrets: &self.secrets,
            own_workflow: &self.description.name,
            action,
            selection: &selection,
            has_consent: !self.refuses_consent,
            cast: &cast,
        });
        HANDLERS.set(outer);
        result.unwrap_or_else(|error| panic!("{error}"))
    }

    fn environment(&self) -> Environment {
        let mut environment = Environment::empty("test");
        environment.folder = self.world.operator.login.home.clone().into();
        let node = |node: &super::FakeNode| {
            serde_json::from_value(json!(node.info)).expect("a node is the host's too")
        };
        environment.nodes = self.world.nodes.values().map(node).collect();
        environment.nodes.sort_by(|a, b| natural_order(&a.name, &b.name));
        let mut workflow = Workflow::new(ModuleSource::Path(environment.folder.join("module.wasm")));
        (workflow.overrides, workflow.allow) = (self.overrides.clone(), Allow::Requested);
        if !self.settings.is_null() {
            workflow.settings = self.settings.clone();
        }
        environment.workflows.push(workflow);
        environment
    }
}

/// Raises the run's panic again, if it had one.
pub(super) fn conclude(ended: Ended<FromHandlers>) -> (World, Outcome) {
    let log = std::mem::take(&mut *ended.answers.log.lock());
    let Log { panic, listing, stages, calls, reports, round_trips, api_requests, .. } = log;
    if let Some(panic) = panic {
        resume_unwind(panic);
    }
    assert!(
        !ended.is_endless,
        "the run was ended after {MOST_CALLS} calls; does it wait for what never comes?"
    );
    // The module's own refusal is better than the engine's, which has no file to point at.
    let error =
        listing.and_then(Result::err).or(ended.failures.into_iter().next().map(|(_, it)| lift_error(it)));
    let changes = ended.changes.iter().map(Change::of).collect();
    (ended.world, Outcome { error, stages, changes, calls, reports, round_trips, api_requests })
}
