//! Where Helm runs, and what charts have in common.

use garboard_sdk::{helm::Release, prelude::*};

use crate::bootstrap::live_control_plane;
use crate::bootstrap::traces::ADMIN_CONF;

#[derive(Deserialize, JsonSchema)]
#[serde(default)]
#[schemars(rename = "Helm")]
pub struct Settings {
    /// The machine that has the program.
    runs_on: Place,
    /// The program.
    program: String,
}

#[derive(PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
#[schemars(rename = "HelmPlace")]
enum Place {
    /// The operator's machine.
    Here,
    /// A control plane, as root.
    ControlPlane,
}

impl Default for Settings {
    fn default() -> Self {
        Self { runs_on: Place::Here, program: "helm".into() }
    }
}

pub fn release(settings: &crate::Settings, name: &str, chart: &str) -> Result<Release> {
    let own = &settings.finish.helm;
    let mut release = garboard_sdk::helm::release(name, chart).program(&own.program);
    if own.runs_on == Place::ControlPlane {
        release = release.on(&live_control_plane()?, ADMIN_CONF);
        for (name, value) in crate::prepare::proxy_variables(settings)? {
            release = release.env(name, value);
        }
    }
    Ok(release)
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
