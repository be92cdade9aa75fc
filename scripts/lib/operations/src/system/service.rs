//! `service`: a systemd unit, now and at boot.

use std::time::Duration;

use garboard_sdk::{syntax::is_word, systemd::explained};

use super::look::{self, refuse_unless_planning};
use crate::{facts::Facts, prelude::*};

const PATIENCE: Duration = mins(5);

#[derive(Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Service {
    /// The unit, such as `nginx` or `backup.timer`.
    pub name: String,
    /// `restarted` and `reloaded` are a change each time, so they belong in a handler [as it is].
    pub state: Option<State>,
    /// Whether it starts at boot [as it is].
    pub enabled: Option<bool>,
    /// Whether nothing can start it [as it is].
    pub masked: Option<bool>,
    /// How long it may take to start or stop [5m].
    pub timeout: Option<TimeSpan>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum State {
    Running,
    Stopped,
    Restarted,
    Reloaded,
}

impl Service {
    /// Runs now, and starts at boot.
    pub fn running(name: &str) -> Self {
        Self { name: name.into(), state: Some(State::Running), enabled: Some(true), ..Self::default() }
    }

    fn is_to_run(&self) -> bool {
        self.state.is_some_and(|state| state != State::Stopped)
    }

    fn is_in_use(&self) -> bool {
        self.is_to_run() || self.enabled == Some(true)
    }

    fn patience(&self) -> Duration {
        self.timeout.map_or(PATIENCE, Duration::from)
    }
}

pub fn check(service: &Service) -> Result<()> {
    let refuse = |key: &str, why: String| Err(Error::in_settings(key, why));
    let name = &service.name;
    if !is_word(name, "-_.:@\\") || name.len() > 255 {
        return refuse("/name", format!("{name:?} is not the name of one unit"));
    }
    if name.ends_with('@') || name.rsplit_once('.').is_some_and(|(stem, _)| stem.ends_with('@')) {
        return refuse("/name", format!("`{name}` is a template; name an instance after the `@`"));
    }
    if service.state.is_none() && service.enabled.is_none() && service.masked.is_none() {
        return refuse("", "it needs `state`, `enabled` or `masked`".into());
    }
    if service.masked == Some(true) && service.is_in_use() {
        return refuse("/masked", "a masked unit can neither run nor be enabled".into());
    }
    Ok(())
}

pub fn converge(call: &Call, service: &Service) -> Result<Changed> {
    Unit::look(call, &service.name)?.converge(call, service)
}

/// What systemd says of a unit.
pub struct Unit(Facts);

impl Unit {
    pub fn look(call: &Call, name: &str) -> Result<Self> {
        look::as_root(look::command(call, "look at the unit", include_str!("service.sh"))?.arg(name))
            .map(Self)
    }

    pub fn is_running(&self) -> bool {
        matches!(self.0.get("ActiveState"), "active" | "reloading" | "refreshing")
    }

    pub fn is_stopped(&self) -> bool {
        matches!(self.0.get("ActiveState"), "inactive" | "failed")
    }

    pub fn is_enabled(&self) -> bool {
        self.0.get("enablement") == "enabled"
    }

    /// Other units start it, and it has nothing to enable or disable.
    fn is_static(&self) -> bool {
        matches!(self.0.get("enablement"), "static" | "generated" | "transient" | "alias")
    }

    fn is_masked(&self) -> bool {
        self.0.get("enablement").starts_with("masked")
    }

    /// Changes what differs from this look.
    pub fn converge(mut self, call: &Call, service: &Service) -> Result<Changed> {
        let name = service.name.as_str();
        let mut changed = false;
        if service.masked == Some(false) && self.is_masked() {
            let runtime = (self.0.get("enablement") == "masked-runtime").then_some("--runtime");
            call.change(["systemctl", "unmask"])?.args(runtime).arg(name).run()?;
            changed = true;
        } else if self.0.has("stale") {
            call.change(["systemctl", "daemon-reload"])?
                .label(format!("the files of {name} have changed"))
                .run()?;
            changed = true;
        }
        if changed && !run::is_plan() {
            self = Self::look(call, name)?;
        }
        self.check_fit(service)?;

        // `enable` and `mask` refuse an alias, such as `sshd` for `ssh`.
        let id = self.0.get("Id");
        let own_name = if id.is_empty() || id.strip_suffix(".service") == Some(name) { name } else { id };
        let commands = self.commands(service);
        for (index, words) in commands.iter().enumerate() {
            let command = call.change(["systemctl"])?.args(*words).arg(own_name).timeout(service.patience());
            // The node clears it as the command succeeds, so a kill can't make a handler restart twice.
            let settled = call.handles.iter().filter(|_| index + 1 == commands.len());
            explained(call.node()?, name, settled.fold(command, Command::settles).run())?;
        }
        let was_started = !self.is_running() || service.state != Some(State::Running);
        if service.is_to_run() && was_started && !run::is_plan() {
            let runs = stays_up(call, service);
            if let (Err(Error { code: Code::Failed | Code::Timeout, .. }), Some(follow_up)) =
                (&runs, &call.handles)
            {
                call.node()?.owe(follow_up)?;
            }
            explained(call.node()?, name, runs)?;
        }
        Ok((changed || !commands.is_empty()).into())
    }

    fn check_fit(&self, service: &Service) -> Result<()> {
        let name = &service.name;
        let is_missing = self.0.get("LoadState") == "not-found" && !self.0.has("stale");
        if is_missing && service.is_in_use() {
            refuse_unless_planning(format!("the node has no unit `{name}`"))?;
        } else if is_missing && service.masked.is_none() {
            report::note(format!("the node has no unit `{name}`"));
        } else if self.is_masked() && service.is_in_use() && service.masked.is_none() {
            refuse_unless_planning(format!("{name} is masked; to undo that, add `masked: false`"))?;
        } else if self.is_static() && service.enabled == Some(false) && service.masked != Some(true) {
            report::note(format!(
                "{name} can't be disabled, since only other units start it; `masked: true` stops those"
            ));
        }
        Ok(())
    }

    /// The arguments of `systemctl`, in order.
    fn commands(&self, service: &Service) -> Vec<&'static [&'static str]> {
        let enables = service.enabled == Some(true) && !self.is_enabled() && !self.is_static();
        let disables = service.enabled == Some(false) && self.is_enabled();
        let is = |state| service.state == Some(state);
        let (enables_now, disables_now) = (enables && is(State::Running), disables && is(State::Stopped));
        let starts = (is(State::Running) || is(State::Reloaded)) && !self.is_running();
        let all: [(bool, &[&str]); 7] = [
            (enables, if enables_now { &["enable", "--now"] } else { &["enable"] }),
            (disables, if disables_now { &["disable", "--now"] } else { &["disable"] }),
            (starts && !enables_now, &["start"]),
            (is(State::Stopped) && !self.is_stopped() && !disables_now, &["stop"]),
            (is(State::Restarted), &["restart"]),
            (is(State::Reloaded) && !starts, &["reload"]),
            (service.masked == Some(true) && self.0.get("enablement") != "masked", &["mask"]),
        ];
        all.into_iter().filter_map(|(is_needed, words)| is_needed.then_some(words)).collect()
    }
}

/// `systemctl start` succeeds as soon as most services have forked, so two looks must see the same run.
fn stays_up(call: &Call, service: &Service) -> Result<()> {
    let (name, mut first_run) = (&service.name, None);
    wait(format!("{name} to run"), service.patience(), || {
        let unit = Unit::look(call, name)?;
        let fact = |key| unit.0.get(key);
        ensure!(
            fact("ConditionResult") != "no" || fact("ConditionTimestamp").is_empty() || unit.is_running(),
            "{name} did not start, since a condition in its unit is not met"
        );
        if unit.is_stopped() && fact("Type") == "oneshot" && fact("Result") == "success" {
            return Ok(Look::Done(()));
        }
        let is_same_run = first_run.as_ref().is_none_or(|id: &String| id == fact("InvocationID"));
        let has_ended = unit.is_stopped() || fact("SubState").starts_with("auto-restart") || !is_same_run;
        ensure!(!has_ended, "{name} started, and then ended");
        let is_second_look =
            unit.is_running() && first_run.replace(fact("InvocationID").to_owned()).is_some();
        Ok(Look::when(is_second_look, format!("it is {}", fact("ActiveState"))))
    })
}
