//! Commands on nodes, in pods and on the operator's machine.

use std::time::Duration;

use garboard_calls::{self as calls, Capture, Intent, Place};
use serde::de::DeserializeOwned;

use crate::{
    Code, Output, Result, Secret, Value,
    sys::{self, Opener, to_call},
};

/// A command that has not run yet. [`Node::observe`](crate::Node::observe) and its like make one.
#[derive(Debug, Clone)]
#[must_use = "a command does nothing until it is run"]
pub struct Command(pub(crate) calls::Command, pub(crate) Opener);

impl Command {
    pub(crate) fn new(place: Place, open: Opener, intent: Intent) -> Self {
        Self(calls::Command { place, intent, ..Default::default() }, open)
    }

    fn name(&self) -> String {
        self.0.label.clone().unwrap_or_else(|| self.0.argv.join(" "))
    }

    /// Adds an argument.
    pub fn arg(mut self, argument: impl AsRef<str>) -> Self {
        self.0.argv.push(argument.as_ref().to_owned());
        self
    }

    /// Adds arguments.
    pub fn args(self, arguments: impl IntoIterator<Item: AsRef<str>>) -> Self {
        arguments.into_iter().fold(self, Self::arg)
    }

    /// Runs as root.
    pub fn sudo(self) -> Self {
        self.sudo_if(true)
    }

    /// Runs as root, or not.
    pub fn sudo_if(mut self, sudo: bool) -> Self {
        self.0.sudo = sudo;
        self
    }

    /// Sets a variable, to text or a secret.
    pub fn env(mut self, name: impl Into<String>, value: impl Into<Value>) -> Self {
        self.0.env.push((name.into(), to_call(value)));
        self
    }

    /// Gives it input, which is otherwise empty.
    pub fn stdin(mut self, value: impl Into<Value>) -> Self {
        self.0.stdin = Some(to_call(value));
        self
    }

    /// Starts it in this folder, in place of the login user's home.
    pub fn cwd(mut self, path: impl Into<String>) -> Self {
        self.0.cwd = Some(path.into());
        self
    }

    /// Ends its whole process tree after this long. The stage's timeout always holds.
    pub fn timeout(mut self, timeout: impl Into<Duration>) -> Self {
        self.0.timeout = Some(timeout.into());
        self
    }

    /// Keeps all of stdout, where `run` and `start` would keep its last 16 KiB.
    pub fn capture(mut self) -> Self {
        if self.0.capture == Capture::Tail {
            self.0.capture = Capture::Whole;
        }
        self
    }

    /// Keeps all of stdout as a secret.
    pub fn capture_secret(mut self) -> Self {
        self.0.capture = Capture::Secret;
        self
    }

    /// Shows the output to the operator as it comes.
    pub fn show_output(mut self) -> Self {
        self.0.show_output = true;
        self
    }

    /// A 0600 file that lives as long as the command, with its path in this variable. An argument
    /// that is exactly `{{VARIABLE}}` becomes the path too. It works in a plan's observations.
    pub fn scratch_file(mut self, variable: impl Into<String>, content: impl Into<Value>) -> Self {
        self.0.scratch_files.push((variable.into(), to_call(content)));
        self
    }

    /// What plans and the journal call this command.
    pub fn label(mut self, text: impl Into<String>) -> Self {
        self.0.label = Some(text.into());
        self
    }

    /// Notes on the node, before this change starts, that a follow-up is owed.
    pub fn owes(mut self, follow_up: impl Into<String>) -> Self {
        self.0.owes.push(follow_up.into());
        self
    }

    /// Clears a follow-up as this change succeeds, even if the host is gone by then.
    pub fn settles(mut self, follow_up: impl Into<String>) -> Self {
        self.0.settles.push(follow_up.into());
        self
    }

    /// A reboot or a power-off: losing the connection once it has started counts as success.
    pub fn ends_connection(mut self) -> Self {
        self.0.ends_connection = true;
        self
    }

    /// Gives a program of [`process`](crate::process) a KUBECONFIG that reaches the cluster.
    /// It needs the permissions `Kubectl` and `ClusterKinds` for everything.
    pub fn with_kubeconfig(mut self) -> Self {
        self.0.with_kubeconfig = true;
        self
    }

    /// Gives a program of [`process`](crate::process) a variable with the options by which `ssh` reaches
    /// the node's address as the host does. It needs the permission `Sudo` on that node.
    pub fn with_ssh_options(mut self, node: &crate::Node, variable: impl Into<String>) -> Self {
        self.0.ssh_options.push((variable.into(), node.name.clone()));
        self
    }

    /// Runs it. A status other than 0 is the error `Exited`. A plan withholds a change and carries on.
    pub fn run(mut self) -> Result<Output> {
        self.0.check = true;
        self.run_as_set()
    }

    /// Runs it and keeps all of stdout. Any exit status is a result.
    pub fn output(self) -> Result<Output> {
        self.capture().run_as_set()
    }

    /// Whether it exits with 0. Not knowing, as after a timeout, is an error and never `false`.
    pub fn succeeds(self) -> Result<bool> {
        self.run_as_set()?.succeeded()
    }

    /// Runs it, checked, for stdout without the white space at its end.
    pub fn text(self) -> Result<String> {
        self.capture().run()?.text()
    }

    /// Runs it, checked, for stdout as it is.
    pub fn bytes(self) -> Result<Vec<u8>> {
        Ok(self.capture().run()?.stdout()?.to_vec())
    }

    /// Runs it, checked, and parses stdout.
    pub fn json<T: DeserializeOwned>(self) -> Result<T> {
        self.capture().run()?.json()
    }

    /// Runs it, checked, for stdout as a secret.
    pub fn secret(self) -> Result<Secret> {
        self.capture_secret().run()?.secret()
    }

    /// Starts it, checked, and returns. A stage doesn't end until its jobs have.
    pub fn start(mut self) -> Job {
        self.0.check = true;
        Job { job: sys::start_command(&self), name: self.name() }
    }

    fn run_as_set(self) -> Result<Output> {
        Ok(Output::new(self.name(), sys::run_command(&self)?))
    }
}

/// A command that has been started.
#[must_use = "a job's failure is lost unless it is waited for"]
pub struct Job {
    job: sys::Job,
    name: String,
}

impl Job {
    /// Waits for its end. A status other than 0 is the error `Exited`.
    pub fn wait(self) -> Result<Output> {
        Ok(Output::new(self.name, sys::wait_command(self.job)?))
    }
}

/// Runs commands side by side, in one round trip, each as [`Command::output`] does.
pub fn run_all(commands: impl IntoIterator<Item = Command>) -> Vec<Result<Output>> {
    let commands: Vec<_> = commands.into_iter().map(Command::capture).collect();
    let results = sys::run_commands(&commands);
    commands.iter().zip(results).map(|(command, result)| Ok(Output::new(command.name(), result?))).collect()
}

/// Like [`run_all`] for a fixed list, failing unless every command exited, with any status.
///
/// ```no_run
/// # use garboard_sdk::prelude::*;
/// # fn stage(node: &Node) -> Result<()> {
/// let [kernel, active] = outputs([node.observe(["uname", "-r"]), node.observe(["pidof", "kubelet"])])?;
/// let (kernel, active) = (kernel.text()?, active.succeeded()?);
/// # Ok(()) }
/// ```
pub fn outputs<const N: usize>(commands: [Command; N]) -> Result<[Output; N]> {
    let all = run_all(commands).into_iter().collect::<Result<Vec<_>>>()?;
    all.try_into().map_err(|_| Code::Failed.with("the host answered another number of commands"))
}
