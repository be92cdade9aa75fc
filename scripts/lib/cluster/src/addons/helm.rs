//! Where Helm runs, and what charts have in common.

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
    pub fn release(&self, name: &str, chart: &str, access: &Access) -> Result<Release> {
        let release = garboard_sdk::helm::release(name, chart).program(&self.program);
        if self.runs_on == RunsOn::Here {
            return Ok(release);
        }
        let release = release.on(&(access.control_plane)()?, access.kubeconfig);
        Ok(access.proxy_variables.iter().fold(release, |release, (name, value)| release.env(name, value)))
    }
}

pub fn with_values(
    mut release: Release,
    files: &[String],
    values: &serde_json::Map<String, Json>,
) -> Result<Release> {
    for path in files {
        release = release.values_file(File::local(path).read_existing_text()?);
    }
    Ok(release.values(values.clone().into()))
}
