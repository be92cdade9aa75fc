//! `helm`: a release of a chart.

use garboard_sdk::{helm::Release, syntax};

use super::{check_namespace, check_timeout, require};
use crate::prelude::*;

#[derive(Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Helm {
    /// The release's name.
    pub name: String,
    /// A name in `repository`, a URL such as `oci://…`, or a local folder or archive. Only `absent` needs none.
    pub chart: Option<String>,
    /// The repository's URL.
    pub repository: Option<String>,
    /// The chart's version [the newest, whenever anything else differs].
    pub version: Option<String>,
    /// The release's namespace, which is made if it is missing [default].
    #[schemars(extend("minLength" = 1))]
    pub namespace: Option<String>,
    /// Files of values, merged in order.
    #[serde(default)]
    #[schemars(extend("x-local" = "path"))]
    pub values_files: Vec<String>,
    /// Values, merged over those. A secret may stand wherever a string does.
    #[serde(default)]
    pub values: serde_json::Map<String, Json>,
    /// Whether a change lasts until the workloads are ready [true].
    pub wait: Option<bool>,
    /// For that wait, and for each hook [5m].
    pub timeout: Option<TimeSpan>,
    /// Uninstalls the release, which needs consent.
    #[serde(default)]
    pub absent: bool,
}

pub fn check(helm: &Helm) -> Result<()> {
    let why = "a release's name is at most 53 lower-case letters, digits, `-` and `.`";
    require(is_release_name(&helm.name), "/name", why)?;
    let chart = helm.chart.as_deref().unwrap_or_default();
    require(helm.absent || !chart.is_empty(), "", "`helm` needs a `chart`, or `absent: true`")?;
    // Helm's plugins add schemes. A password in a URL would stand in the arguments.
    let urls = [
        ("/chart", Some(chart).filter(|it| it.contains("://"))),
        ("/repository", helm.repository.as_deref()),
    ];
    for (pointer, url) in urls {
        let scheme = url.and_then(|url| url.split_once("://")).map_or("https", |(scheme, _)| scheme);
        if let Some(fault) = url.and_then(|url| syntax::url_fault(url, &[scheme])) {
            return Err(Error::in_settings(pointer, fault));
        }
    }
    let is_registry = helm.repository.as_ref().is_some_and(|url| url.starts_with("oci://"));
    require(
        !is_registry,
        "/repository",
        "for a registry, leave this out, and give `chart: oci://HOST/PATH/NAME`",
    )?;
    require(helm.values_files.iter().all(|path| !path.is_empty()), "/values_files", "a path is empty")?;
    check_namespace(helm.namespace.as_deref()).and_then(|()| check_timeout(helm.timeout))
}

pub fn is_release_name(name: &str) -> bool {
    name.len() <= 53 && syntax::is_dns_name(name)
}

pub fn run(_: &Call, helm: &Helm) -> Result<Changed> {
    let chart = helm.chart.as_deref().unwrap_or_default();
    ensure!(
        helm.repository.is_none() || helm.absent || !File::local(chart).exists().unwrap_or(false),
        Code::Invalid,
        "Helm 3 would take the local `{chart}` for the chart, and ignore `repository`; rename that file or folder"
    );
    converge(garboard_sdk::helm::release(&helm.name, chart), helm)
}

/// `release` has the name and the chart. It may also say where Helm runs, and have values that go under the others.
pub fn converge(release: Release, helm: &Helm) -> Result<Changed> {
    let mut release = release.show_objects().wait(helm.wait.unwrap_or(true));
    release = helm.namespace.iter().fold(release, Release::namespace);
    release = helm.timeout.into_iter().fold(release, Release::timeout);
    if helm.absent {
        return release.uninstall().map(Changed::from);
    }
    release = helm.repository.iter().fold(release, Release::repository);
    release = helm.version.iter().fold(release, Release::version);
    for path in &helm.values_files {
        release = release.values_file(File::local(path).read_existing_text()?);
    }
    release.values(helm.values.clone().into()).converge().map(Changed::from)
}
