//! The Kubernetes API. Changing calls return whether anything differed; a plan uses the server's
//! dry run. Each value in a Secret's `data` comes back as a handle to its base64 text, which
//! deserializes as a [`Secret`](crate::Secret).
//!
//! While there is no kubeconfig, a call fails as `Unreachable` with the details `{"reason": "NoConnection"}`.

use std::time::Duration;

use garboard_calls::{self as calls, Intent, Kubeconfig, ManifestFile, Place};
use serde::{Deserialize, de::DeserializeOwned};

use crate::{
    Code, Command, Context, File, FileKind, Json, Node, Result, Value, ensure,
    sys::{self, to_call},
};

/// All objects of a kind, such as `apps/v1` and `Deployment`, until narrowed.
pub fn objects(api_version: &str, kind: &str) -> Objects {
    Objects(calls::Objects { api_version: api_version.into(), kind: kind.into(), ..Default::default() })
}

/// This node's Node.
pub fn node(node: &Node) -> Objects {
    objects("v1", "Node").name(node.kubernetes_name())
}

/// One object, or all of a kind that match.
#[derive(Debug, Clone)]
#[must_use = "this only names objects"]
pub struct Objects(calls::Objects);

impl Objects {
    /// Unless set, `default` for a named object, and every namespace for a list.
    pub fn namespace(mut self, namespace: impl Into<String>) -> Self {
        self.0.namespace = Some(namespace.into());
        self
    }

    /// Only the one with this name.
    pub fn name(mut self, name: impl Into<String>) -> Self {
        self.0.name = Some(name.into());
        self
    }

    /// Such as `app=web,tier!=db`.
    pub fn labels(mut self, selector: impl Into<String>) -> Self {
        self.0.label_selector = Some(selector.into());
        self
    }

    /// Such as `spec.nodeName=wk-1`.
    pub fn fields(mut self, selector: impl Into<String>) -> Self {
        self.0.field_selector = Some(selector.into());
        self
    }

    /// Such as `status` or `scale`, for gets and patches.
    pub fn subresource(mut self, name: impl Into<String>) -> Self {
        self.0.subresource = Some(name.into());
        self
    }

    /// The named object, if it exists.
    pub fn get(&self) -> Result<Option<Json>> {
        self.get_as()
    }

    /// Like `get`, as a type of your own.
    pub fn get_as<T: DeserializeOwned>(&self) -> Result<Option<T>> {
        sys::get_object(&self.0)?.map(|object| self.parse(&object)).transpose()
    }

    /// All that match. A kind that the server lacks is the error `NotFound`.
    pub fn items(&self) -> Result<Vec<Json>> {
        self.items_as()
    }

    /// Like `items`, as a type of your own.
    pub fn items_as<T: DeserializeOwned>(&self) -> Result<Vec<T>> {
        sys::list_objects(&self.0)?.iter().map(|object| self.parse(object)).collect()
    }

    /// A JSON merge patch: `null` removes a key, and lists are replaced.
    pub fn merge_patch(&self, patch: &Json) -> Result<bool> {
        sys::patch_object(&self.0, "merge", &patch.to_string())
    }

    /// Merges in the patch that `patch_for` makes of the named object, and returns it. If somebody else
    /// changes the object first, it looks again.
    pub fn edit(&self, patch_for: impl Fn(&Json) -> Option<Json>) -> Result<Option<Json>> {
        let mut tries_left = 10;
        loop {
            let name = self.0.name.as_deref().unwrap_or_default();
            let missing = || Code::NotFound.with(format!("the cluster has no {} {name}", self.0.kind));
            let object = self.get()?.ok_or_else(missing)?;
            let Some(mut patch) = patch_for(&object) else { return Ok(None) };
            if let Some(version) = object["metadata"].get("resourceVersion") {
                patch["metadata"]["resourceVersion"] = version.clone();
            }
            match self.merge_patch(&patch) {
                Err(error) if error.code == Code::Conflict && tries_left > 0 => tries_left -= 1,
                patched => return patched.map(|_| Some(patch)),
            }
        }
    }

    /// A strategic merge patch, for built-in kinds.
    pub fn strategic_patch(&self, patch: &Json) -> Result<bool> {
        sys::patch_object(&self.0, "strategic", &patch.to_string())
    }

    /// A JSON patch: a list of operations.
    pub fn json_patch(&self, patch: &Json) -> Result<bool> {
        sys::patch_object(&self.0, "json", &patch.to_string())
    }

    /// Asks for the named object's deletion, and doesn't wait for it.
    pub fn delete(&self) -> Result<bool> {
        sys::delete_object(&self.0)
    }

    /// Waits for `exists`, `deleted`, `rollout`, or `condition=TYPE` with an optional `=STATUS`.
    /// Without a name, at least one object must match, and all that do must meet it.
    pub fn wait(&self, until: &str, timeout: impl Into<Duration>) -> Result<()> {
        sys::wait_objects(&self.0, until, timeout.into())
    }

    fn parse<T: DeserializeOwned>(&self, object: &str) -> Result<T> {
        serde_json::from_slice(object.as_bytes()).with_context(|| format!("parse a {}", self.0.kind))
    }
}

/// YAML or JSON: one object, a List, or several documents. It may be empty, if files are added.
pub fn manifests(text: impl Into<Value>) -> Manifests {
    let files = vec![ManifestFile { name: None, text: to_call(text) }];
    Manifests(calls::Manifests { files, ..Default::default() }, Vec::new())
}

/// Local files and folders, to apply in one call. See [`Manifests::add_local`].
pub fn local_manifests(paths: impl IntoIterator<Item: AsRef<str>>) -> Manifests {
    paths.into_iter().fold(manifests(""), |manifests, path| manifests.add_local(path.as_ref()))
}

/// The path and text of each of [`manifest_paths`], for a module that changes the text before it applies it.
pub fn read_manifests(path: &str) -> Result<Vec<(String, String)>> {
    let read = |path: String| File::local(&path).read_existing_text().map(|text| (path, text));
    manifest_paths(path)?.into_iter().map(read).collect()
}

/// The path of each .yaml, .yml and .json file in a local folder, by name. Any other path gives itself.
pub fn manifest_paths(path: &str) -> Result<Vec<String>> {
    let place = File::local(path);
    let names = match place.stat()?.map(|found| found.kind) {
        Some(FileKind::Directory) => place.entries()?,
        Some(FileKind::Symlink) => place.entries().ok().flatten(),
        _ => None,
    };
    let Some(mut names) = names else { return Ok(vec![path.into()]) };
    names.retain(|name| {
        !name.starts_with('.')
            && [".yaml", ".yml", ".json"].iter().any(|end| name.to_lowercase().ends_with(end))
    });
    ensure!(!names.is_empty(), Code::Invalid, "the folder {path} has no .yaml, .yml or .json file");
    Ok(names.iter().map(|name| format!("{}/{name}", path.trim_end_matches('/'))).collect())
}

/// Applies one object or a List. Secrets in it are filled in by the host.
pub fn apply(object: &Json) -> Result<bool> {
    manifests(object.to_string()).apply()
}

/// Objects to apply on the server's side.
#[derive(Debug, Clone)]
#[must_use = "manifests do nothing until they are applied"]
pub struct Manifests(pub(crate) calls::Manifests, pub(crate) Vec<sys::Printed>);

impl Manifests {
    /// One more file, whose name appears in errors.
    pub fn add(mut self, name: impl Into<String>, text: impl Into<Value>) -> Self {
        self.0.files.push(ManifestFile { name: Some(name.into()), text: to_call(text) });
        self
    }

    /// A local file, or the .yaml, .yml and .json files of a folder. The host reads them when they are applied,
    /// in any encoding that kubectl takes. It needs the permission `Read`.
    pub fn add_local(mut self, path: impl Into<String>) -> Self {
        self.0.local_paths.push(path.into());
        self
    }

    /// One more file: what an observing command prints, such as `kustomize build`. It reaches neither the module
    /// nor a recording. The command runs each time that the manifests are used.
    pub fn add_output(mut self, name: impl Into<String>, program: Command) -> Self {
        self.1.push(sys::printed(name.into(), program));
        self
    }

    /// Fields that are set when their object is created, and afterwards left as the cluster has them, such as
    /// `Deployment/web:/spec/replicas` or `/webhooks/*/clientConfig/caBundle`.
    pub fn ignore_fields(mut self, fields: impl IntoIterator<Item: AsRef<str>>) -> Self {
        self.0.ignored_fields.extend(fields.into_iter().map(|field| field.as_ref().to_owned()));
        self
    }

    /// For objects that name none; `default` unless set.
    pub fn namespace(mut self, namespace: impl Into<String>) -> Self {
        self.0.namespace = Some(namespace.into());
        self
    }

    /// Reads every file, then applies the objects in the order of their kinds. It takes over the fields of
    /// `kubectl apply`, and any field that it sets and another manager owns.
    pub fn apply(&self) -> Result<bool> {
        sys::apply_manifests(self)
    }

    /// Like `apply`, and the host remembers the objects as this workflow's set of this name. It deletes nothing.
    pub fn apply_as(&self, set: &str) -> Result<AppliedSet> {
        Ok(serde_json::from_slice(sys::apply_manifests_as(self, set)?.as_bytes())?)
    }

    /// Which objects these are. It only looks.
    pub fn identities(&self) -> Result<Vec<Identity>> {
        sys::manifest_identities(self)?.iter().map(|it| Ok(serde_json::from_slice(it.as_bytes())?)).collect()
    }

    /// For objects that a program is to apply: a live plan shows how they differ from `before`, without the data
    /// of Secrets. Any other run does nothing.
    pub fn preview(&self, before: &Self) -> Result<()> {
        sys::preview_manifests(self, before)
    }
}

/// What [`Manifests::apply_as`] found.
#[derive(Debug, Clone, Deserialize)]
#[non_exhaustive]
pub struct AppliedSet {
    /// Whether anything differed.
    pub changed: bool,
    /// How many objects the manifests hold.
    pub count: usize,
    /// This run has applied other objects under the name, so these became a further set.
    pub repeated: bool,
    /// The set's earlier objects that still exist, and that nobody has replaced or applies from elsewhere.
    pub left: Vec<Identity>,
}

/// Names one object. It is shown as `Deployment web/app`.
#[derive(Debug, Clone, Deserialize)]
#[non_exhaustive]
pub struct Identity {
    /// Such as `apps/v1`.
    pub api_version: String,
    /// Such as `Deployment`.
    pub kind: String,
    /// `None` for a kind that has none.
    pub namespace: Option<String>,
    /// Its name.
    pub name: String,
    /// For a namespace or definition that has left its set: an object of any set that would go with it.
    pub needed_by: Option<String>,
    error: Option<Json>,
}

impl Identity {
    /// The object. For one that has left its set and could not be looked at, the error says why.
    pub fn object(&self) -> Result<Objects> {
        if let Some(error) = &self.error {
            let [code, message] = ["code", "message"].map(|key| crate::json::text(&error[key]));
            return Err(Code::parse(code).with(format!("{self}: {message}")));
        }
        let named = objects(&self.api_version, &self.kind).name(&self.name);
        Ok(self.namespace.iter().fold(named, Objects::namespace))
    }
}

impl std::fmt::Display for Identity {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match &self.namespace {
            Some(namespace) => write!(f, "{} {namespace}/{}", self.kind, self.name),
            None => write!(f, "{} {}", self.kind, self.name),
        }
    }
}

/// Posts an object, as a change, and returns the answer.
pub fn create(object: &Json) -> Result<Json> {
    Ok(serde_json::from_slice(sys::create_object(&object.to_string(), Intent::Change)?.as_bytes())?)
}

/// Posts an access review, which only looks, and returns the answer.
pub fn review(object: &Json) -> Result<Json> {
    Ok(serde_json::from_slice(sys::create_object(&object.to_string(), Intent::Observe)?.as_bytes())?)
}

/// The body of `/version`, `/livez`, `/readyz`, `/healthz` or a path below one.
pub fn server_info(path: &str) -> Result<String> {
    sys::server_info(path)
}

/// One pod.
pub fn pod(namespace: impl Into<String>, name: impl Into<String>) -> Pod {
    Pod(calls::Pod { namespace: namespace.into(), name: name.into(), container: None })
}

/// A pod, for what only pods can do.
#[derive(Debug, Clone)]
#[must_use = "this only names a pod"]
pub struct Pod(calls::Pod);

impl Pod {
    /// The container for logs and commands.
    pub fn container(mut self, name: impl Into<String>) -> Self {
        self.0.container = Some(name.into());
        self
    }

    /// False if it is gone already. A disruption budget's refusal is the error `Busy`.
    pub fn evict(&self) -> Result<bool> {
        sys::evict(&self.0)
    }

    /// The end of its log.
    pub fn logs(&self, last_lines: u32) -> Result<String> {
        sys::logs(&self.0, last_lines)
    }

    /// A command that only looks. It has no `sudo`, `env`, `cwd`, scratch files or follow-ups.
    pub fn observe(&self, argv: impl IntoIterator<Item: AsRef<str>>) -> Command {
        self.command(Intent::Observe).args(argv)
    }

    /// A command that changes something, with the same limits.
    pub fn change(&self, argv: impl IntoIterator<Item: AsRef<str>>) -> Command {
        self.command(Intent::Change).args(argv)
    }

    fn command(&self, intent: Intent) -> Command {
        let calls::Pod { namespace, name: pod, container } = self.0.clone();
        Command::new(Place::Pod { namespace, pod, container }, sys::IN_POD, intent)
    }
}

/// How later stages reach the cluster, unless the environment says so itself. The kubeconfig must
/// hold its credentials inline.
#[derive(Debug, Clone)]
#[must_use = "a connection does nothing until it is published"]
pub struct Connection(calls::Connection);

impl Connection {
    /// The host remembers where the file is, so later runs find the cluster too. A file on a node
    /// is used through that node.
    pub fn from_file(kubeconfig: File) -> Self {
        Self(calls::Connection { kubeconfig: Kubeconfig::File(kubeconfig.0), via: None, server: None })
    }

    /// Holds for this run only.
    pub fn from_value(kubeconfig: impl Into<Value>) -> Self {
        Self(calls::Connection {
            kubeconfig: Kubeconfig::Value(to_call(kubeconfig)),
            via: None,
            server: None,
        })
    }

    /// Dials the server from this node.
    pub fn via(mut self, node: &Node) -> Self {
        self.0.via = Some(node.name.clone());
        self
    }

    /// Uses this URL in place of the kubeconfig's.
    pub fn server(mut self, url: impl Into<String>) -> Self {
        self.0.server = Some(url.into());
        self
    }

    /// Hands it to the host. It needs the permission `Kubectl` for every namespace.
    pub fn publish(&self) -> Result<()> {
        sys::publish(&self.0)
    }
}
