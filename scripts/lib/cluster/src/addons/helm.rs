//! Where Helm runs.

use garboard_sdk::helm::Release;

use crate::prelude::*;

#[derive(Deserialize, JsonSchema)]
#[serde(default)]
pub struct Helm {
    /// The machine that has the program.
    runs_on: RunsOn,
    /// The program.
    program: String,
}

#[derive(PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
#[schemars(rename = "HelmPlace")]
enum RunsOn {
    /// The operator's machine.
    Here,
    /// A control plane, as root.
    ControlPlane,
}

impl Default for Helm {
    fn default() -> Self {
        Self { runs_on: RunsOn::Here, program: "helm".into() }
    }
}

impl Helm {
    /// A command of Helm's that only looks.
    pub fn observe(&self, words: [&str; 2], access: &Access, needs_cluster: bool) -> Result<Command> {
        if self.runs_on == RunsOn::Here {
            let command = process::observe([&self.program]).args(words);
            return Ok(if needs_cluster { command.with_kubeconfig() } else { command });
        }
        let command = (access.control_plane)()?.observe([&self.program]).args(words).sudo();
        let command = command.env("KUBECONFIG", access.kubeconfig);
        Ok(access.proxy_variables.iter().fold(command, |command, (name, value)| command.env(name, value)))
    }

    /// `first` is the control plane that it would run on. In a plan, that may be yet to get it.
    pub fn require(&self, first: &Node) -> Result<()> {
        let (command, place) = match self.runs_on {
            RunsOn::Here => (process::observe([&self.program]), "on this machine".into()),
            RunsOn::ControlPlane if run::is_plan() => return Ok(()),
            RunsOn::ControlPlane => (first.observe([&self.program]).sudo(), format!("on {}", first.name)),
        };
        let advice = "install it there, or set `helm.program` or `helm.runs_on`";
        let tried = command.arg("version").run().map(drop);
        tried.with_context(|| format!("`{}` doesn't run {place}; {advice}", self.program))
    }

    pub fn release(&self, name: &str, chart: &str, access: &Access) -> Result<Release> {
        let release = garboard_sdk::helm::release(name, chart).program(&self.program);
        if self.runs_on == RunsOn::Here {
            return Ok(release);
        }
        let release = release.on(&(access.control_plane)()?, access.kubeconfig);
        Ok(access.proxy_variables.iter().fold(release, |release, (name, value)| release.env(name, value)))
    }
}
