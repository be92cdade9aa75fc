//! Cilium, by Helm.

use garboard_operations::cluster::helm as operation;
use garboard_sdk::helm::{Release, Revision};

use super::{
    Traits, cilium_release,
    fitness::Subject,
    present::{self, Network},
};
use crate::{addons::helm::Helm, prelude::*, releases};

pub const REPOSITORY: &str = "https://helm.cilium.io";

/// The value by which the chart replaces its agents when their config changes, and the annotation that it then sets.
const RESTARTS: &str = "rollOutCiliumPods";
const CHECKSUM: &str = "cilium.io/cilium-configmap-checksum";

#[derive(Deserialize, JsonSchema)]
#[serde(default)]
pub struct Cilium {
    /// The chart's version [the installed one, or else the one that goes with `version`].
    version: Option<String>,
    /// The chart's name in `repository`; or an `oci://` URL, or a path with a `/` in it.
    chart: String,
    /// The chart's repository.
    repository: String,
    /// Where it is installed.
    namespace: String,
    /// Whether a new cluster is made without kube-proxy, and Cilium does its work.
    replaces_kube_proxy: bool,
    /// Replace the values of a release that was made, or last changed, by other means.
    take_over: bool,
    /// Files of values, merged in order over what follows from the cluster's settings.
    values_files: Vec<String>,
    /// Values, merged over those.
    values: serde_json::Map<String, Json>,
}

impl Default for Cilium {
    fn default() -> Self {
        Self {
            version: None,
            chart: "cilium".into(),
            repository: REPOSITORY.into(),
            namespace: "kube-system".into(),
            replaces_kube_proxy: true,
            take_over: false,
            values_files: Vec::new(),
            values: serde_json::Map::new(),
        }
    }
}

impl Cilium {
    pub fn traits(&self) -> Traits {
        let daemon_set = Some(format!("{}/cilium", self.namespace));
        Traits { daemon_set, replaces_kube_proxy: self.replaces_kube_proxy }
    }

    fn values_for(&self, network: &LiveNetwork) -> Result<Json> {
        let mut values = base_values(self.replaces_kube_proxy.then_some((&network.host, network.port)));
        if network.pod_cidr.contains(':') {
            values["ipv6"] = json!({ "enabled": true });
            values["ipv4"] = json!({ "enabled": network.pod_cidr.contains('.') });
        }
        // The chart's two operators never share a node.
        if inventory::nodes("all")?.len() == 1 {
            values["operator"] = json!({ "replicas": 1 });
        }
        Ok(values)
    }

    /// Before the cluster is made, grows or is upgraded.
    pub(super) fn check(&self, subject: &Subject) -> Result<()> {
        let Subject { helm, access, network, version, live_version, .. } = subject;
        helm.require(&subject.first).context("Cilium is installed by Helm")?;
        let installed = match live_version {
            Some(_) => self.admit(helm, access, network)?,
            None => None,
        };
        if installed.is_some() && live_version.is_some_and(|live| live.minor == version.minor) {
            return Ok(());
        }
        // Kubernetes is upgraded before Cilium is, so the installed one must do.
        let cilium = match &installed {
            Some(installed) => Version::parse(installed.version()),
            None => self.version.as_deref().and_then(Version::parse),
        };
        let release = releases::of(*version);
        let Some(cilium) = cilium.filter(|cilium| cilium.minor < *release.cilium_minors.start()) else {
            return Ok(());
        };
        bail!(
            "Cilium {cilium} is too old for Kubernetes {version}, which goes with {}. Raise `cni.cilium.version`{}",
            release.cilium,
            if installed.is_some() {
                " one minor at a time, and apply each, before you raise `version`"
            } else {
                ""
            }
        )
    }

    /// Refuses to touch what isn't ours, or to make a change that Cilium doesn't survive.
    fn admit(&self, helm: &Helm, access: &Access, network: &LiveNetwork) -> Result<Option<Revision>> {
        withhold_before_init()?;
        let place = [&format!("--namespace={}", self.namespace), "--kube-context=", "--", "cilium"];
        let history = helm.observe(["history", "--output=json"], access, true)?.args(place);
        let Some(installed) = cilium_release::installed(history, &self.namespace)? else {
            return match present::find(access)? {
                Network::Absent => Ok(None),
                Network::Other(_) if cilium_release::is_begun(&self.namespace)? => Ok(None),
                Network::Other(found) => Err(present::second_network("Cilium", &found)),
                Network::Ours(kind) => Err(present::second_network("Cilium", kind.title())),
            };
        };
        ensure!(
            installed.is_ours() || self.take_over,
            "Garboard didn't make the Helm release {0}/cilium as it now is, and would drop its values. Set `cni: \
             existing` to leave it alone; or put what `helm get values -n {0} cilium` shows into \
             `cni.cilium.values`, and set `cni.cilium.take_over: true`",
            self.namespace
        );
        if let Some((from, to)) = Version::parse(installed.version()).zip(self.asked_version(helm, access)?) {
            cilium_release::refuse_leap(from, to, "cni.cilium.version")?;
        }
        let values = self.over(self.values_for(network)?)?;
        let config =
            kubectl::objects("v1", "ConfigMap").namespace(&self.namespace).name("cilium-config").get()?;
        let config = &config.unwrap_or_default()["data"];
        cilium_release::refuse_other_addresses(config, &values)?;
        cilium_release::refuse_other_proxy(config, &values, &self.over(json!({}))?)?;
        Ok(Some(installed))
    }

    fn is_path(&self) -> bool {
        self.chart.contains('/') && !self.chart.contains("://")
    }

    /// `None` if the installed one stays. Helm knows which a local chart is, and which a range stands for.
    fn asked_version(&self, helm: &Helm, access: &Access) -> Result<Option<Version>> {
        let mut show = helm.observe(["show", "chart"], access, false)?;
        if !self.is_path() {
            let Some(version) = &self.version else { return Ok(None) };
            if let Some(exact) = Version::parse(version) {
                return Ok(Some(exact));
            }
            let repository = (!self.chart.contains('/')).then(|| format!("--repo={}", self.repository));
            show = show.arg(format!("--version={version}")).args(repository);
        }
        let chart = json::from_yaml(&show.args(["--", &self.chart]).text()?)?;
        Ok(Version::parse(json::text(&chart["version"])))
    }

    fn agents(&self) -> kubectl::Objects {
        kubectl::objects("apps/v1", "DaemonSet").namespace(&self.namespace).name("cilium")
    }

    pub fn converge(
        &self,
        helm: &Helm,
        access: &Access,
        kubernetes: Version,
        network: &LiveNetwork,
    ) -> Result<()> {
        let installed = self.admit(helm, access, network)?;
        let kept = installed.as_ref().map_or(releases::of(kubernetes).cilium, Revision::version);
        let arguments = operation::Helm {
            namespace: Some(self.namespace.clone()),
            version: (!self.is_path()).then(|| self.version.as_deref().unwrap_or(kept).into()),
            values_files: self.values_files.clone(),
            values: self.values.clone(),
            wait: Some(false),
            ..Default::default()
        };
        let converge = |values: &Json| -> Result<bool> {
            let release =
                with_repository(helm.release("cilium", &self.chart, access)?, &self.chart, &self.repository);
            Ok(operation::converge(release.values_file(values.to_string()), &arguments)?.changed)
        };

        // Most values only reach a ConfigMap. Unless the chart replaces the pods for that, the old ones count
        // as rolled out. Turning it on replaces them too, so a release without it waits for its next change.
        let mut values = self.values_for(network)?;
        let follows_config =
            |agents: Json| agents["spec"]["template"]["metadata"]["annotations"][CHECKSUM].is_string();
        if self.over(json!({}))?.get(RESTARTS).is_some() {
            return converge(&values).map(drop);
        }
        let may_rest = installed.as_ref().is_some_and(Revision::is_ours)
            && !self.agents().get()?.is_none_or(follows_config);
        if may_rest && (!converge(&values)? || run::is_plan()) {
            return Ok(());
        }
        let restarts = json!({ "rollOutPods": true });
        merge(&mut values, &json!({ RESTARTS: true, "operator": restarts, "envoy": restarts }));
        converge(&values).map(drop)
    }

    /// `base` with the operator's values over it.
    fn over(&self, mut base: Json) -> Result<Json> {
        for path in &self.values_files {
            let file = json::from_yaml(&File::local(path).read_existing_text()?)?;
            if file.is_object() {
                merge(&mut base, &file);
            }
        }
        merge(&mut base, &self.values.clone().into());
        Ok(base)
    }
}

/// With the API's host and port, Cilium replaces kube-proxy: nothing serves the API's own Service until it runs.
pub fn base_values(api: Option<(&str, u16)>) -> Json {
    let mut values = json!({ "ipam": { "mode": "kubernetes" }, "kubeProxyReplacement": api.is_some() });
    if let Some((host, port)) = api {
        (values["k8sServiceHost"], values["k8sServicePort"]) = (host.into(), port.into());
    }
    values
}

/// A chart with a `/` is a URL or a path, and needs none.
pub fn with_repository(release: Release, chart: &str, repository: &str) -> Release {
    if chart.contains('/') { release } else { release.repository(repository) }
}
