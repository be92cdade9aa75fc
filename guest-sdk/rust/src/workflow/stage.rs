//! A stage: a function, and how the host is to run it.

use std::time::Duration;

use serde::de::DeserializeOwned;

use crate::{Context, Json, Node, Result, settings};

pub(super) type Body = Box<dyn Fn(Option<&Node>, &Json) -> Result<()>>;

pub(super) fn body<T: DeserializeOwned>(run: impl Fn(Option<&Node>, &T) -> Result<()> + 'static) -> Body {
    Box::new(move |node, written| run(node, &settings::parse(written)?))
}

/// One step of an action. Its function runs in a fresh instance, and must look before it changes,
/// since it may run again after any interruption.
#[must_use]
pub struct Stage {
    pub(super) name: String,
    pub(super) body: Option<Body>,
    pub(super) batch: Option<usize>,
    pub(super) options: serde_json::Map<String, Json>,
}

impl Stage {
    /// Runs for each node: all of them, unless `nodes` narrows it.
    pub fn each<T: DeserializeOwned>(
        name: impl Into<String>,
        run: impl Fn(&Node, &T) -> Result<()> + 'static,
    ) -> Self {
        let run =
            body(move |node, settings| run(node.context("the stage was started for no node")?, settings));
        Self { body: Some(run), ..Self::named(name) }.nodes(["all"])
    }

    /// Runs once, for no node.
    pub fn once<T: DeserializeOwned>(
        name: impl Into<String>,
        run: impl Fn(&T) -> Result<()> + 'static,
    ) -> Self {
        Self { body: Some(body(move |_, settings| run(settings))), ..Self::named(name) }
    }

    /// Runs by [`Action::run_with`](crate::Action::run_with): once, unless it is given `nodes`.
    pub fn named(name: impl Into<String>) -> Self {
        Self { name: name.into(), body: None, batch: None, options: serde_json::Map::new() }
    }

    /// Its name, for taking a part of a list.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// One line for `stages` and `inspect`.
    pub fn summary(self, summary: impl Into<String>) -> Self {
        self.set("summary", summary.into().into())
    }

    /// Names, groups or `all`, resolved when the stage starts.
    pub fn nodes(self, selectors: impl IntoIterator<Item: AsRef<str>>) -> Self {
        self.set("nodes", selectors.into_iter().map(|selector| Json::from(selector.as_ref())).collect())
    }

    /// A key of [`state::this_run`](crate::state::this_run) where an earlier stage put a list of
    /// names, by `set_json`. Only those of `nodes` run, in that order; none do if the key is unset.
    pub fn nodes_from(self, key: impl Into<String>) -> Self {
        self.set("nodes_from", key.into().into())
    }

    /// A JSON pointer: the function gets only that part of the settings, and takes its type.
    pub fn settings_at(self, pointer: impl Into<String>) -> Self {
        self.set("settings_at", pointer.into().into())
    }

    /// A JSON pointer to a second part of the settings, which [`run::shared_settings`](crate::run::shared_settings) gives.
    pub fn shared_settings_at(self, pointer: impl Into<String>) -> Self {
        self.set("shared_settings_at", pointer.into().into())
    }

    /// What the listing has worked out for the function, which gets it from [`run::parameters`](crate::run::parameters).
    pub fn parameters(self, parameters: Json) -> Self {
        self.set("parameters", parameters)
    }

    /// It runs on its nodes whatever `--nodes` says. For a stage that only looks, on behalf of later ones.
    pub fn ignores_chosen(self) -> Self {
        self.set("ignores_chosen", true.into())
    }

    /// Local files and folders that it needs, so that a missing one is refused before anything connects.
    pub fn reads(self, paths: impl IntoIterator<Item: AsRef<str>>) -> Self {
        self.set("reads", paths.into_iter().map(|path| Json::from(path.as_ref())).collect())
    }

    /// A name by which an environment can replace or skip several stages. They stand next to each other.
    pub fn group(self, group: impl Into<String>) -> Self {
        self.set("group", group.into().into())
    }

    /// Makes its group rolling: a batch of at most this many nodes passes through the whole group
    /// before the next starts. It is enough to say so on one stage.
    pub fn rolling(mut self, batch: usize) -> Self {
        self.batch = Some(batch);
        self
    }

    /// The most nodes at once.
    pub fn concurrency(self, nodes: usize) -> Self {
        self.set("concurrency", nodes.into())
    }

    /// For each attempt on each node.
    pub fn timeout(self, timeout: impl Into<Duration>) -> Self {
        self.set_duration("timeout", timeout.into())
    }

    /// Tries again this often after a failure, but never after an unknown outcome.
    pub fn retries(self, retries: u32, delay: impl Into<Duration>) -> Self {
        self.set("retries", retries.into()).set_duration("retry_delay", delay.into())
    }

    /// It takes its node out of service, so the environment's disruption limits hold.
    pub fn disruptive(self) -> Self {
        self.set("disruptive", true.into())
    }

    /// It destroys data, so the operator must consent.
    pub fn destructive(self) -> Self {
        self.set("destructive", true.into())
    }

    /// Lets a failure on one node pass: the others go on to later stages, and the run fails at its end.
    pub fn keep_going(self) -> Self {
        self.set("keep_going", true.into())
    }

    fn set_duration(self, key: &str, duration: Duration) -> Self {
        self.set(key, format!("{}ms", crate::sys::milliseconds(duration)).into())
    }

    fn set(mut self, key: &str, value: Json) -> Self {
        self.options.insert(key.into(), value);
        self
    }
}
