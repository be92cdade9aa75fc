use std::{sync::Arc, time::Duration};

use async_trait::async_trait;
use garboard_effect::{
    ALL, Action, Allow, Code, Command, Description, Host, Limits, MODULE_FORMAT, Module, Permission, Place,
    Reach, Result, RunRequest, Stage, StageList, StagesRequest, Want,
};
use garboard_engine::Selection;
use garboard_environment::{ModuleSource, Workflow};

use crate::{exit::Exit, flags::Global, session::CliRun};

/// The name of the workflow and of its action.
pub const EXEC: &str = "exec";
const LONGEST: Duration = Duration::from_secs(7 * 24 * 60 * 60);
/// What the stage may take beyond its command, whose own timeout gives the better message.
const SLACK: Duration = Duration::from_secs(60);

/// Run one command on many nodes
#[derive(clap::Args)]
#[command(after_help = "Examples:
  garboard exec -- uname -r
  garboard exec --nodes worker --sudo -- 'journalctl -u kubelet | tail -n 3'")]
pub struct Exec {
    /// Only these nodes or groups
    #[arg(long, value_name = "A,B", value_delimiter = ',')]
    nodes: Vec<String>,
    /// Run as root
    #[arg(long)]
    sudo: bool,
    /// End the command after this long, such as 30s or 5m
    #[arg(long, value_name = "TIME", default_value = "1h", value_parser = time)]
    timeout: Duration,
    /// Leave out the nodes that don't answer
    #[arg(long)]
    skip_unreachable: bool,
    /// A program and its arguments, which arrive unchanged; or one word, which is a line for /bin/sh -e
    #[arg(last = true, required = true, value_name = "CMD")]
    command: Vec<String>,
}

/// A bare number counts seconds, as in an environment file.
fn time(text: &str) -> Result<Duration, &'static str> {
    let time = text.parse().map(Duration::from_secs).or_else(|_| humantime::parse_duration(text));
    let time = time.ok().filter(|time| !time.is_zero() && *time <= LONGEST);
    time.ok_or("write a time such as 30s, 5m or 2h, above 0 and up to 7 days")
}

impl Exec {
    pub async fn perform(self, global: &Global) -> Result<Exit> {
        let environment = global.environment()?;
        let mut environment = environment.with_late_inventory()?.unwrap_or(environment);
        let mut workflow = Workflow::new(ModuleSource::Builtin(EXEC.into()));
        workflow.allow = Allow::Requested;
        environment.workflows = vec![workflow];

        // A node without a shell is passed over, unless it was asked for by name.
        let nodes = environment
            .nodes
            .iter()
            .filter(|node| node.reach != Reach::None || self.nodes.contains(&node.name));
        let nodes: Vec<String> = nodes.map(|node| node.name.clone()).collect();
        if nodes.is_empty() {
            return Err(
                Code::Invalid.with(format!("{} has no node that can run a command", global.file.display()))
            );
        }
        let nodes = if nodes.len() == environment.nodes.len() { vec![ALL.into()] } else { nodes };
        let argv = match self.command.as_slice() {
            [line] => vec!["/bin/sh".into(), "-c".into(), "-e".into(), line.clone()],
            _ => self.command,
        };
        let command = Command {
            argv,
            sudo: self.sudo,
            timeout: Some(self.timeout),
            check: true,
            show_output: true,
            show_all: true,
            ..Command::default()
        };
        let run = CliRun {
            environment,
            action: EXEC.into(),
            mode: garboard_gate::Mode::Apply,
            reports: Default::default(),
            selection: Selection {
                nodes: self.nodes,
                skip_unreachable: self.skip_unreachable,
                ..Selection::default()
            },
            yes: false,
            native: Some(Arc::new(OneCommand { description: description(), nodes, command })),
            again: None,
        };
        run.perform(global, false).await
    }
}

/// A module like any other, so that the command is locked, journalled and redacted like any other.
struct OneCommand {
    description: Description,
    nodes: Vec<String>,
    command: Command,
}

fn description() -> Description {
    Description {
        format: MODULE_FORMAT,
        name: EXEC.into(),
        version: env!("CARGO_PKG_VERSION").into(),
        actions: vec![Action { name: EXEC.into(), ..Action::default() }],
        permissions: [Permission::Exec, Permission::Sudo]
            .map(|key| (key, vec![Want::Entry(ALL.into())]))
            .into(),
        ..Description::default()
    }
}

#[async_trait]
impl Module for OneCommand {
    fn description(&self) -> &Description {
        &self.description
    }

    async fn stages(&self, _: &StagesRequest<'_>, _: Arc<dyn Host>, _: Limits) -> Result<StageList> {
        let stage = Stage {
            name: "command".into(),
            nodes: Some(self.nodes.clone()),
            timeout: self.command.timeout.map(|timeout| timeout + SLACK),
            keep_going: true,
            ..Stage::default()
        };
        Ok(StageList { format: MODULE_FORMAT, stages: vec![stage], rolling: Vec::new() })
    }

    async fn run(&self, request: &RunRequest<'_>, host: Arc<dyn Host>, _: Limits) -> Result<()> {
        let node = request.node.ok_or_else(|| Code::Invalid.with("the command was given no node"))?;
        host.run(Command { place: Place::Node(node.name.clone()), ..self.command.clone() }).await.map(drop)
    }
}

#[cfg(test)]
mod tests {
    use garboard_effect::{Admission, Gate};
    use garboard_environment::Environment;
    use garboard_gate::Mode;

    use super::*;
    use crate::fleet::quiet_fleet;

    #[test]
    fn a_time_is_bounded_and_may_be_bare() {
        assert_eq!(["90", "2h"].map(time), [90, 7200].map(|seconds| Ok(Duration::from_secs(seconds))));
        assert!(["0", "0s", "8d", "500000000000y", "-1", "soon"].map(time).iter().all(Result::is_err));
    }

    #[tokio::test]
    async fn the_stage_outlasts_the_longest_command() {
        let command = Command { timeout: Some(LONGEST), ..Command::default() };
        let module = OneCommand { description: description(), nodes: Vec::new(), command };
        let gate = quiet_fleet(Arc::new(Environment::empty("lab"))).gate(Mode::Plan, Vec::new());
        gate.admit(Admission { id: EXEC.into(), ..Admission::default() }).unwrap();
        let request = StagesRequest {
            format: MODULE_FORMAT,
            environment: "lab",
            action: EXEC,
            settings: &serde_json::Value::Null,
            chosen: None,
            nodes_pending: false,
            following: None,
            overridden: Default::default(),
        };
        let list = module.stages(&request, gate.listing_host(EXEC).unwrap(), Limits::default()).await;
        assert!(list.unwrap().stages[0].timeout > Some(LONGEST));
    }
}
