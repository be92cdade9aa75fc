//! Helm releases, installed or upgraded only when their chart, version or values differ.
//!
//! ```no_run
//! # use garboard_sdk::{helm, prelude::*};
//! # fn stage(token: &Secret) -> Result<()> {
//! helm::release("dns", "external-dns")
//!     .repository("https://charts.example.com")
//!     .version("1.19.0")
//!     .namespace("dns")
//!     .values(json!({ "replicas": 2, "token": token }))
//!     .converge()?;
//! # Ok(()) }
//! ```
//!
//! On the operator's machine it needs the permission `Process` for the program, `Kubectl` and
//! `ClusterKinds` for everything, and `Read` for a chart that is a local folder or archive.
//!
//! Each revision's description holds a digest of what it was made from, so a revision that somebody
//! else made is noticed. Secrets are no part of the digest: the host compares them with the release's.

use std::time::Duration;

use serde::Deserialize;
use sha2::{Digest, Sha256};

use crate::{
    Code, Command, Context, File, FileKind, Json, Node, Result, Secret, Value, bail, care, ensure, json,
    kubectl, mins, process, report, run, secrets, state,
};

const OUR_DESCRIPTION: &str = "Made by Garboard from ";

/// Far deeper than charts of charts go; it ends a loop of symlinks.
const DEEPEST_FOLDER: usize = 32;

/// The release of this name. `chart` is a name in `repository`, a URL, or a path where Helm runs.
pub fn release(name: impl Into<String>, chart: impl Into<String>) -> Release {
    Release {
        name: name.into(),
        chart: chart.into(),
        namespace: "default".into(),
        repository: None,
        version: None,
        values_files: Vec::new(),
        values: json!({}),
        wait: false,
        shows_objects: false,
        timeout: mins(5),
        program: "helm".into(),
        node: None,
        variables: Vec::new(),
    }
}

/// What a release should be.
#[derive(Debug, Clone)]
#[must_use = "a release does nothing until it is converged"]
pub struct Release {
    name: String,
    chart: String,
    namespace: String,
    repository: Option<String>,
    version: Option<String>,
    values_files: Vec<String>,
    values: Json,
    wait: bool,
    shows_objects: bool,
    timeout: Duration,
    program: String,
    node: Option<(Node, String)>,
    variables: Vec<(String, Value)>,
}

/// One line of `helm history`.
#[derive(Debug, Clone, Deserialize)]
pub struct Revision {
    /// From 1.
    pub revision: u64,
    /// Such as `deployed`, `superseded`, `failed` or `pending-upgrade`.
    pub status: String,
    /// `NAME-VERSION`.
    chart: String,
    /// What Helm, or whoever ran it, says of it.
    #[serde(default)]
    pub description: String,
}

impl Revision {
    /// Runs a `helm history --output=json`. The oldest comes first, and a release that doesn't exist has none.
    pub fn list(history: Command) -> Result<Vec<Self>> {
        let history = history.output()?;
        if !history.succeeded()? && history.stderr_text()?.ends_with("release: not found") {
            return Ok(Vec::new());
        }
        let mut revisions = history.json::<Vec<Self>>()?;
        revisions.sort_by_key(|one| one.revision);
        Ok(revisions)
    }

    /// The chart's version.
    pub fn version(&self) -> &str {
        version_of(&self.chart)
    }

    /// Whether [`Release::converge`] made it.
    pub fn is_ours(&self) -> bool {
        self.description.starts_with(OUR_DESCRIPTION)
    }
}

impl Release {
    /// `default` unless set. It is made if it is missing.
    pub fn namespace(mut self, namespace: impl Into<String>) -> Self {
        self.namespace = namespace.into();
        self
    }

    /// The URL of the chart's repository. Nothing is added to Helm's own list of them.
    pub fn repository(mut self, url: impl Into<String>) -> Self {
        self.repository = Some(url.into());
        self
    }

    /// The chart's version. Without one, the newest is taken whenever anything else differs.
    pub fn version(mut self, version: impl Into<String>) -> Self {
        self.version = Some(version.into());
        self
    }

    /// Adds the text of a values file. Later ones win, and `values` wins over all.
    pub fn values_file(mut self, text: impl Into<String>) -> Self {
        self.values_files.push(text.into());
        self
    }

    /// Merges these over the values so far. Secrets may stand wherever a string does.
    pub fn values(mut self, values: Json) -> Self {
        overlay(&mut self.values, values);
        self
    }

    /// Whether an install or upgrade lasts until the workloads are ready.
    pub fn wait(mut self, wait: bool) -> Self {
        self.wait = wait;
        self
    }

    /// Makes a live plan show the diff of the rendered objects, without the data of Secrets. For that it runs
    /// `helm template` and `helm get manifest`.
    pub fn show_objects(mut self) -> Self {
        self.shows_objects = true;
        self
    }

    /// For the wait, and for each hook; 5 minutes unless set.
    pub fn timeout(mut self, timeout: impl Into<Duration>) -> Self {
        self.timeout = timeout.into();
        self
    }

    /// The program, in place of `helm`.
    pub fn program(mut self, program: impl Into<String>) -> Self {
        self.program = program.into();
        self
    }

    /// Runs Helm on this node, as root, with the kubeconfig at this path there.
    pub fn on(mut self, node: &Node, kubeconfig: impl Into<String>) -> Self {
        self.node = Some((node.clone(), kubeconfig.into()));
        self
    }

    /// Sets a variable for Helm, such as `HELM_CACHE_HOME`.
    pub fn env(mut self, name: impl Into<String>, value: impl Into<Value>) -> Self {
        self.variables.push((name.into(), value.into()));
        self
    }

    /// The chart version of its latest revision, if there is one.
    pub fn installed_version(&self) -> Result<Option<String>> {
        Ok(self.latest()?.map(|latest| latest.version().to_owned()))
    }

    /// Installs or upgrades it if anything differs, and returns whether anything did.
    ///
    /// A revision that this workflow left pending, by being killed, is dropped and made again. One
    /// that somebody else began may still be under way, and is the error `Waiting`.
    pub fn converge(&self) -> Result<bool> {
        self.try_converge().with_context(|| self.title())
    }

    /// Uninstalls it, with the operator's consent, and returns whether it was there. Its chart doesn't matter.
    pub fn uninstall(&self) -> Result<bool> {
        self.try_uninstall().with_context(|| self.title())
    }

    fn title(&self) -> String {
        format!("the Helm release {}/{}", self.namespace, self.name)
    }

    /// Holds the revision that this workflow has begun, until Helm has finished it.
    fn state_key(&self) -> String {
        format!("helm/{}/{}", self.namespace, self.name)
    }

    fn try_uninstall(&self) -> Result<bool> {
        let latest = self.latest()?.filter(|latest| latest.status != "uninstalled");
        if let Some(latest) = &latest {
            care::destroy(format!("uninstall {}", self.title()))?;
            if self.shows_objects && run::is_plan() {
                kubectl::manifests("").preview(&self.objects_of(Some(latest.revision)))?;
            }
            self.waiting(self.helm(true, ["uninstall"])).args(["--", &self.name]).run()?;
        }
        state::durable().delete(&self.state_key())?;
        Ok(latest.is_some())
    }

    fn try_converge(&self) -> Result<bool> {
        let (store, key) = (state::durable(), self.state_key());
        let begun: Option<u64> = store.get_json(&key)?;
        let (latest, description) = (self.latest()?, self.description()?);
        let next = match &latest {
            Some(latest) if latest.status == "deployed" && self.is_met_by(latest, &description)? => {
                if begun.is_some() {
                    store.delete(&key)?;
                }
                return Ok(false);
            }
            Some(latest) if latest.status.starts_with("pending") || latest.status == "uninstalling" => {
                self.drop_unfinished(latest, begun)?;
                latest.revision
            }
            Some(latest) => latest.revision + 1,
            None => 1,
        };
        if self.shows_objects && run::is_plan() {
            let is_gone = latest.is_some_and(|latest| latest.status == "uninstalled");
            self.preview((next > 1 && !is_gone).then(|| next - 1))?;
        }
        report::step(format!("{} {}", if next == 1 { "installing" } else { "upgrading" }, self.name));
        store.set_json(&key, &next)?;
        let upgraded = self.upgrade(&description)?.run();
        // If Helm failed before it recorded anything, that number may go to somebody else's revision.
        let has_exited = upgraded.as_ref().is_err_and(|error| error.code == Code::Exited);
        let is_unused = || self.latest().is_ok_and(|latest| latest.is_none_or(|it| it.revision < next));
        if upgraded.is_ok() || has_exited && is_unused() {
            store.delete(&key)?;
        }
        upgraded.map(|_| true)
    }

    /// Helm refuses every operation while one is pending. What that one had made carries the
    /// release's annotations, so the next takes it over.
    fn drop_unfinished(&self, latest: &Revision, begun: Option<u64>) -> Result<()> {
        let (Self { name, namespace, .. }, Revision { revision, status, .. }) = (self, latest);
        let record = format!("sh.helm.release.v1.{name}.v{revision}");
        ensure!(
            begun == Some(*revision) && status != "uninstalling",
            Code::Waiting,
            "its revision {revision} is {status}, and this environment didn't begin that. Wait for it to \
             end; if its Helm is gone, run `kubectl -n {namespace} delete secret {record}`"
        );
        report::note(format!("revision {revision} of {name} was cut off, and is made again"));
        kubectl::objects("v1", "Secret").namespace(namespace).name(record).delete().map(drop)
    }

    fn is_met_by(&self, latest: &Revision, description: &str) -> Result<bool> {
        let mut secrets = Vec::new();
        without_secrets(&self.values, "", &mut secrets);
        let values = || self.helm(false, ["get", "values", "--output=json"]).args(["--", &self.name]);
        if latest.description == description {
            if secrets.is_empty() {
                return Ok(true);
            }
            let live = values().secret()?;
            for (pointer, wanted) in &secrets {
                if !live.pointer(pointer)?.equals(wanted)? {
                    return Ok(false);
                }
            }
            return Ok(true);
        }
        // A release that was made by other means is left alone if it says the same.
        let chart = self.chart.rsplit('/').next().unwrap_or_default();
        let version = self.version.as_deref().unwrap_or(latest.version()).trim_start_matches('v');
        let is_same_chart = ["", "v"].iter().any(|v| latest.chart == format!("{chart}-{v}{version}"));
        if latest.is_ours() || !is_same_chart || !secrets.is_empty() || self.local_chart()?.is_some() {
            return Ok(false);
        }
        let (mut wanted, mut live) = (json!({}), json!({}));
        for text in &self.values_files {
            overlay(&mut wanted, json::from_yaml(text)?);
        }
        overlay(&mut wanted, self.values.clone());
        overlay(&mut live, values().json()?);
        Ok(wanted == live)
    }

    fn latest(&self) -> Result<Option<Revision>> {
        let history = self.helm(false, ["history", "--max=1", "--output=json"]).args(["--", &self.name]);
        Ok(Revision::list(history)?.pop())
    }

    fn objects_of(&self, revision: Option<u64>) -> kubectl::Manifests {
        revision.into_iter().fold(kubectl::manifests("").namespace(&self.namespace), |none, number| {
            let get = self.helm(false, ["get", "manifest", &format!("--revision={number}")]);
            none.add_output(format!("revision {number}"), get.args(["--", &self.name]))
        })
    }

    /// Renders the chart with as much knowledge of the cluster as this Helm can use.
    fn preview(&self, earlier: Option<u64>) -> Result<()> {
        let before = self.objects_of(earlier);
        let render = |options: &[&str]| {
            let template = self.helm(false, ["template", "--no-hooks"]).args(options);
            let template = self.with_chart(template.args(earlier.map(|_| "--is-upgrade")))?;
            let objects = kubectl::manifests("").namespace(&self.namespace);
            objects.add_output("the rendered chart", template.label("helm template")).preview(&before)
        };
        // Helm 4 refuses `--validate`. Checks fail for kinds that only the chart's `crds`, or an earlier step, will add.
        let may_do_with_less = |error: &crate::Error| {
            let output = error.details.as_ref().map_or("", |details| json::text(&details["output"]));
            ["[validate dry-run]", "\"--dry-run\" flag", "no matches for kind"]
                .iter()
                .any(|it| output.contains(it))
        };
        let mut shown = render(&["--dry-run=server", "--validate"]);
        for options in [&["--dry-run=server"][..], &[]] {
            if shown.as_ref().is_err_and(may_do_with_less) {
                let server: Json = serde_json::from_slice(kubectl::server_info("/version")?.as_bytes())?;
                let version = format!("--kube-version={}", json::text(&server["gitVersion"]));
                shown = render(&[options, &[version.as_str()]].concat());
            }
        }
        shown
    }

    fn description(&self) -> Result<String> {
        let mut files = Vec::new();
        if let Some(path) = self.local_chart()? {
            digests_below(path, "", &mut files)?;
        }
        let chart = if files.is_empty() { json!([self.repository, self.chart]) } else { json!(files) };
        let values = without_secrets(&self.values, "", &mut Vec::new());
        let values_files: Vec<_> = self.values_files.iter().map(|text| text.replace("\r\n", "\n")).collect();
        let digest = Sha256::digest(json!([chart, self.version, values_files, values]).to_string());
        Ok(format!("{OUR_DESCRIPTION}{}", hex::encode(&digest[..12])))
    }

    /// As for Helm, a path that exists goes before `REPOSITORY/NAME`.
    fn local_chart(&self) -> Result<Option<&str>> {
        let may_be_path = self.node.is_none() && self.repository.is_none() && !self.chart.contains("://");
        Ok((may_be_path && File::local(&self.chart).exists()?).then_some(&self.chart))
    }

    fn upgrade(&self, description: &str) -> Result<Command> {
        let command = self.helm(true, ["upgrade", "--install", "--create-namespace", "--reset-values"]);
        self.with_chart(self.waiting(command.arg(format!("--description={description}"))))
    }

    fn waiting(&self, command: Command) -> Command {
        command
            .arg(format!("--timeout={}s", self.timeout.as_secs().max(1)))
            .args(self.wait.then_some("--wait"))
    }

    /// Ends a command with the chart and the values.
    fn with_chart(&self, command: Command) -> Result<Command> {
        let mut command = command
            .args(self.repository.iter().map(|url| format!("--repo={url}")))
            .args(self.version.iter().map(|version| format!("--version={version}")));
        for (number, text) in self.values_files.iter().enumerate() {
            let variable = format!("VALUES_{number}");
            command = command.args(["--values", &format!("{{{{{variable}}}}}")]).scratch_file(variable, text);
        }
        Ok(command
            .args(["--values=-", "--", &self.name, &self.chart])
            .stdin(secrets::fill_json(&self.values)?))
    }

    fn helm<const N: usize>(&self, changes: bool, words: [&str; N]) -> Command {
        let program = [&self.program];
        let command = match &self.node {
            Some((node, kubeconfig)) if changes => node.change(program).sudo().env("KUBECONFIG", kubeconfig),
            Some((node, kubeconfig)) => node.observe(program).sudo().env("KUBECONFIG", kubeconfig),
            None if changes => process::change(program).with_kubeconfig(),
            None => process::observe(program).with_kubeconfig(),
        };
        // The operator's own choice of a context could only be wrong for this kubeconfig.
        let command =
            command.args(words).args([&format!("--namespace={}", self.namespace), "--kube-context="]);
        self.variables.iter().fold(command, |command, (name, value)| command.env(name, value))
    }
}

/// `1.2.3-rc.1` of `k8s-2fa-1.2.3-rc.1`: it starts at the first part that holds a dot.
fn version_of(chart: &str) -> &str {
    let before_dot = chart.split('.').next().unwrap_or_default();
    before_dot.rfind('-').and_then(|dash| chart.get(dash + 1..)).unwrap_or(chart)
}

/// As Helm merges values files. A `null` stays, since it removes one of the chart's defaults.
fn overlay(base: &mut Json, over: Json) {
    let (Json::Object(base), Json::Object(over)) = (base, over) else { return };
    for (key, value) in over {
        match base.get_mut(&key) {
            Some(old)
                if [&*old, &value].iter().all(|one| one.is_object() && one.get("$secret").is_none()) =>
            {
                overlay(old, value);
            }
            _ => drop(base.insert(key, value)),
        }
    }
}

/// The document with a fixed mark for each secret, which is added to `found` with its pointer.
fn without_secrets(json: &Json, pointer: &str, found: &mut Vec<(String, Secret)>) -> Json {
    if json.get("$secret").is_some()
        && let Ok(secret) = Secret::deserialize(json)
    {
        found.push((pointer.to_owned(), secret));
        return json!({ "$secret": null });
    }
    let mut below = |step: &str, part| {
        without_secrets(part, &format!("{pointer}/{}", step.replace('~', "~0").replace('/', "~1")), found)
    };
    match json {
        Json::Object(fields) => fields.iter().map(|(key, part)| (key.clone(), below(key, part))).collect(),
        Json::Array(items) => {
            items.iter().enumerate().map(|(at, part)| below(&at.to_string(), part)).collect()
        }
        other => other.clone(),
    }
}

/// Hidden files are left out: editors and file managers leave those, and colleagues' differ.
fn digests_below(root: &str, relative: &str, found: &mut Vec<(String, Option<String>)>) -> Result<()> {
    if relative.matches('/').count() > DEEPEST_FOLDER {
        bail!(Code::Limit, "the chart {root} has folders more than {DEEPEST_FOLDER} deep");
    }
    let file = File::local(format!("{root}{relative}"));
    let names = match file.stat()?.map(|found| found.kind) {
        Some(FileKind::Directory) => file.entries()?,
        Some(FileKind::Symlink) => file.entries().ok().flatten(),
        _ => None,
    };
    let Some(names) = names else {
        found.push((relative.to_owned(), file.sha256()?));
        return Ok(());
    };
    let mut shown = names.iter().filter(|name| !name.starts_with('.'));
    shown.try_for_each(|name| digests_below(root, &format!("{relative}/{name}"), found))
}

#[test]
fn a_version_is_told_from_a_name_with_dashes_and_digits() {
    assert_eq!(version_of("k8s-2fa-1.2.3-rc.1"), "1.2.3-rc.1");
    assert_eq!(version_of("cert-manager-v1.19.1"), "v1.19.1");
}
