//! `wait`: until objects are in some state.

use std::time::Duration;

use super::{check_namespace, check_timeout, evidence, require};
use crate::prelude::*;

/// The built-in kinds that are worth a wait, by their API version.
const KINDS: [(&str, &str); 8] = [
    (
        "v1",
        "ConfigMap Endpoints Namespace Node PersistentVolume PersistentVolumeClaim Pod Secret Service ServiceAccount",
    ),
    ("apps/v1", "DaemonSet Deployment ReplicaSet StatefulSet"),
    ("batch/v1", "CronJob Job"),
    ("apiextensions.k8s.io/v1", "CustomResourceDefinition"),
    ("apiregistration.k8s.io/v1", "APIService"),
    ("networking.k8s.io/v1", "Ingress IngressClass"),
    ("policy/v1", "PodDisruptionBudget"),
    ("storage.k8s.io/v1", "CSIDriver StorageClass"),
];

const ROLL_OUT: [&str; 3] = ["Deployment", "DaemonSet", "StatefulSet"];

#[derive(Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct WaitFor {
    /// Such as `Deployment`.
    pub kind: String,
    /// Such as `cert-manager.io/v1` [that of the built-in kind].
    pub api_version: Option<String>,
    /// The object's name [all that match, of which there must be one].
    pub name: Option<String>,
    /// Labels, such as `app=web,tier!=db`.
    pub selector: Option<String>,
    /// Where the objects are [default].
    #[schemars(extend("minLength" = 1))]
    pub namespace: Option<String>,
    /// `exists`, `deleted`, `rollout`, or `condition=TYPE` with an optional `=STATUS` [`rollout` for a Deployment, DaemonSet or StatefulSet; `condition=Complete` for a Job; `condition=Ready` for a Pod or Node; `condition=Established` for a definition; or else `exists`].
    pub until: Option<String>,
    /// How long to wait [5m].
    pub timeout: Option<TimeSpan>,
}

impl WaitFor {
    /// The API version and the kind. A built-in kind may be written in any case.
    fn kind(&self) -> Result<(&str, &str)> {
        if let Some(api_version) = &self.api_version {
            return Ok((api_version, &self.kind));
        }
        let mut all =
            KINDS.iter().flat_map(|(version, kinds)| kinds.split(' ').map(move |kind| (*version, kind)));
        all.find(|(_, kind)| kind.eq_ignore_ascii_case(&self.kind)).ok_or_else(|| {
            Error::in_settings(
                "/kind",
                format!("check the spelling of `{}`, or add its `api_version`", self.kind),
            )
        })
    }

    fn until(&self, kind: &str) -> &str {
        self.until.as_deref().unwrap_or(match kind {
            "Job" => "condition=Complete",
            "Pod" | "Node" => "condition=Ready",
            "CustomResourceDefinition" => "condition=Established",
            _ if ROLL_OUT.contains(&kind) => "rollout",
            _ => "exists",
        })
    }
}

pub fn check(wait: &WaitFor) -> Result<()> {
    let (_, kind) = wait.kind()?;
    let is_goal = match wait.until(kind).split('=').collect::<Vec<_>>()[..] {
        ["exists" | "deleted"] => true,
        ["rollout"] => ROLL_OUT.contains(&kind),
        ["condition", name] | ["condition", name, _] => !name.is_empty(),
        _ => false,
    };
    let why = "use `exists`, `deleted`, `condition=TYPE[=STATUS]`, or `rollout` for a Deployment, DaemonSet or StatefulSet";
    require(is_goal, "/until", why)?;
    require(
        wait.name.is_none() || wait.selector.is_none(),
        "/selector",
        "give `name` or `selector`, not both",
    )?;
    require(wait.name.as_deref() != Some(""), "/name", "the name is empty")?;
    check_namespace(wait.namespace.as_deref()).and_then(|()| check_timeout(wait.timeout))
}

pub fn run(_: &Call, wait: &WaitFor) -> Result<Changed> {
    let (api_version, kind) = wait.kind()?;
    let objects =
        kubectl::objects(api_version, kind).namespace(wait.namespace.as_deref().unwrap_or("default"));
    let objects = wait.name.iter().fold(objects, kubectl::Objects::name);
    let objects = wait.selector.iter().fold(objects, kubectl::Objects::labels);
    match objects.wait(wait.until(kind), wait.timeout.map_or(mins(5), Duration::from)) {
        Err(mut error) if error.code == Code::Timeout => {
            error.message += &evidence::about(&objects);
            Err(error)
        }
        waited => waited.map(|()| false.into()),
    }
}
