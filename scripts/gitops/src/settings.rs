//! What the operator writes under `with`.

use std::collections::BTreeMap;

use garboard_sdk::prelude::*;

garboard_cluster::defaults! {
    main_branch: String = "main";
    opaque: String = "Opaque";
    author: String = "Garboard";
    email: String = "garboard@localhost";
    operational_file: String = "secrets/operational.sops.yaml";
    openbao: String = "openbao";
    pods: Vec<String> = ["openbao-0".to_owned()];
    keep_in: String = "/openbao/data/garboard-init";
    mount: String = "secret";
    shares: u8 = 5;
    threshold: u8 = 3;
    webhook_secret: String = "forgejo-webhook";
    events: Vec<Event> = [Event::Push];
    ten_minutes: TimeSpan = mins(10);
}

#[derive(Deserialize, JsonSchema)]
#[schemars(extend("examples" = [{
    "forgejo": { "url": "https://git.example.com", "owner": "platform", "token": { "secret": "forgejo" } },
    "repositories": { "flux": { "name": "fleet" } },
    "age": {
        "recipient": "age1rf54jyauhzrk8jmmwd0fz2lydd5lq4v2ykwy8m6gatfce2xd8qcss02mld",
        "key": { "secret": "age" },
    },
}]))]
pub struct Settings {
    /// The name that the repositories are bound to [the output `cluster_name`, or the environment's name].
    pub cluster: Option<String>,
    /// The id of a workflow whose outputs `api_host`, `interface` and `cluster_name` are used.
    pub values_from: Option<String>,
    /// What `${NAME}` becomes in templates, such as `LOAD_BALANCER_RANGE`, `APPLICATION` and `IMAGE`.
    #[serde(default)]
    pub values: BTreeMap<String, String>,
    /// The server that holds the repositories.
    pub forgejo: Forgejo,
    /// The repositories, which are made if they are missing.
    pub repositories: Repositories,
    /// The application environments in the manifests repository.
    #[serde(default)]
    pub environments: Environments,
    /// The key that files are encrypted to, and that Flux decrypts with.
    pub age: Age,
    /// Kubernetes Secrets, committed encrypted below Flux's root.
    #[serde(default)]
    pub secrets: Vec<KubernetesSecret>,
    /// Secrets for OpenBao, by their path below the mount, and then by key.
    #[serde(default)]
    pub operational: BTreeMap<String, BTreeMap<String, Value>>,
    /// A SOPS file on this machine, in YAML or JSON, with more of them in the same shape. `operational` wins.
    pub operational_from: Option<String>,
    /// Where the Flux repository holds them, encrypted whole. It must be outside Flux's root.
    #[serde(default = "operational_file")]
    pub operational_file: String,
    /// Files on this machine that once held secrets in the clear. Those that still exist are reported.
    #[serde(default)]
    pub plain_files: Vec<String>,
    /// How Flux is installed.
    #[serde(default)]
    pub flux: Flux,
    /// An OpenBao that Flux installs. Without it, the group `openbao` is left out.
    pub openbao: Option<OpenBao>,
    /// A Forgejo webhook to a listener that Flux installs.
    pub webhook: Option<Webhook>,
}

#[derive(Deserialize, JsonSchema)]
pub struct Forgejo {
    /// Such as `https://git.example.com`.
    pub url: String,
    /// The user or organisation that owns the repositories.
    pub owner: String,
    /// An access token that can read its user, and make and write repositories.
    pub token: Secret,
    /// A PEM file with the authority that signed the server's certificate [the system's].
    pub ca_file: Option<String>,
    /// The name on commits.
    #[serde(default = "author")]
    pub author: String,
    /// The address on commits.
    #[serde(default = "email")]
    pub email: String,
}

#[derive(Deserialize, JsonSchema)]
pub struct Repositories {
    /// The one that Flux is bootstrapped from.
    pub flux: Repository,
    /// The one with the applications' manifests.
    pub manifests: Option<Repository>,
}

#[derive(Deserialize, JsonSchema)]
pub struct Repository {
    /// Its name below the owner.
    pub name: String,
    /// The branch that is delivered.
    #[serde(default = "main_branch")]
    pub branch: String,
    /// Whether it is made public, if it has to be made.
    #[serde(default)]
    pub public: bool,
    /// A folder whose files the repository gets, where it lacks them.
    pub template: Option<String>,
    /// A Git repository that is cloned into that folder, or fast-forwarded there.
    pub template_from: Option<TemplateSource>,
    /// Folders that are kept equal to the template's. Other files in them are removed.
    #[serde(default)]
    pub owned: Vec<String>,
}

#[derive(Deserialize, JsonSchema)]
pub struct TemplateSource {
    /// Its URL.
    pub url: String,
    /// A branch, a tag or a commit.
    #[serde(default = "main_branch", rename = "ref")]
    pub reference: String,
    /// A token that can read it.
    pub token: Option<Secret>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(default)]
pub struct Environments {
    /// Each gets a folder with a kustomization.
    pub names: Vec<String>,
    /// The folder that holds them.
    pub path: String,
}

impl Default for Environments {
    fn default() -> Self {
        Self { names: ["previews", "staging", "production"].map(String::from).into(), path: "apps".into() }
    }
}

#[derive(Deserialize, JsonSchema)]
pub struct Age {
    /// The public key: `age1…`.
    pub recipient: String,
    /// Its private key, as `age-keygen` wrote it.
    pub key: Secret,
    /// More public keys that can decrypt.
    #[serde(default)]
    pub others: Vec<String>,
}

#[derive(Deserialize, JsonSchema)]
pub struct KubernetesSecret {
    /// Its name.
    pub name: String,
    /// Its namespace, which is made if it is missing.
    pub namespace: String,
    /// Its type.
    #[serde(default = "opaque", rename = "type")]
    pub kind: String,
    /// Its keys, each with text or a secret.
    pub data: BTreeMap<String, Value>,
    /// Its file in the Flux repository [`secrets/NAMESPACE.NAME.sops.yaml` below Flux's root].
    pub file: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(default)]
pub struct Flux {
    /// Flux's root: the folder that the cluster follows [`clusters/CLUSTER`].
    pub path: Option<String>,
    /// Flux's namespace.
    pub namespace: String,
    /// Such as `v2.8.8` [the installed one, or for a new Flux that of the program].
    pub version: Option<String>,
    /// The Secret that gets the age key. If Flux's root decrypts already, name the Secret that it uses.
    pub age_secret: String,
    /// Resources that the root kustomization loses.
    pub retired: Vec<String>,
    /// More arguments for `flux bootstrap git`. A later change to Flux's installation becomes a pull request.
    pub args: Vec<String>,
    /// For the bootstrap, and for each wait until Flux has applied the branch.
    pub timeout: TimeSpan,
}

impl Default for Flux {
    fn default() -> Self {
        Self {
            path: None,
            namespace: "flux-system".into(),
            version: None,
            age_secret: "sops-age".into(),
            retired: Vec::new(),
            args: Vec::new(),
            timeout: ten_minutes(),
        }
    }
}

#[derive(Deserialize, JsonSchema)]
pub struct OpenBao {
    /// Its namespace.
    #[serde(default = "openbao")]
    pub namespace: String,
    /// Its pods. The first is initialised, and the others must join it by themselves.
    #[serde(default = "pods")]
    pub pods: Vec<String>,
    /// The container that has `bao`.
    #[serde(default = "openbao")]
    pub container: String,
    /// The key that the recovery material is encrypted to. It never reaches the cluster.
    pub recovery: Age,
    /// The file on this machine that holds the material. It is never replaced.
    pub recovery_file: String,
    /// A folder in the pod, best on its volume, for init's output until that file is written.
    #[serde(default = "keep_in")]
    pub keep_in: String,
    /// How many key shares are made.
    #[serde(default = "shares")]
    pub shares: u8,
    /// How many of them unseal it.
    #[serde(default = "threshold")]
    pub threshold: u8,
    /// The key-value engine (version 2) for the operational secrets. It is enabled if it is missing.
    #[serde(default = "mount")]
    pub mount: String,
    /// The token that loads them [the root token].
    pub token: Option<Secret>,
    /// For each wait.
    #[serde(default = "ten_minutes")]
    pub timeout: TimeSpan,
}

#[derive(Deserialize, JsonSchema)]
pub struct Webhook {
    /// The owner's repository whose events are sent.
    pub repository: String,
    /// Where Forgejo reaches the listener.
    pub url: String,
    /// The namespace of the Secret, the listener and the Pipeline.
    pub namespace: String,
    /// The Secret that gets the keys `token` and `authorization`.
    #[serde(default = "webhook_secret")]
    pub secret: String,
    /// The listener's Deployment.
    pub listener: String,
    /// The Tekton Pipeline.
    pub pipeline: String,
    /// What is sent.
    #[serde(default = "events")]
    pub events: Vec<Event>,
    /// For the three objects to exist.
    #[serde(default = "ten_minutes")]
    pub timeout: TimeSpan,
}

#[derive(Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Event {
    Push,
    Create,
    Delete,
    Release,
    PullRequest,
}

impl Settings {
    /// An output of `values_from`. A missing one is an error, since a file that is filled in stays.
    pub(crate) fn output(&self, key: &str) -> Result<Option<String>> {
        let Some(id) = &self.values_from else { return Ok(None) };
        let missing = || format!("`{id}` has no output `{key}` yet; run it first, or set the value here");
        state::outputs_of(id).get_text(key)?.with_context(missing).map(Some)
    }

    pub(crate) fn cluster_name(&self) -> Result<String> {
        match &self.cluster {
            Some(name) => Ok(name.clone()),
            None => Ok(self.output("cluster_name")?.unwrap_or_else(run::environment)),
        }
    }

    pub(crate) fn root(&self) -> Result<String> {
        self.flux.path.clone().map_or_else(|| Ok(format!("clusters/{}", self.cluster_name()?)), Ok)
    }

    pub(crate) fn clone_url(&self, repository: &Repository) -> String {
        format!("{}/{}/{}.git", self.forgejo.url.trim_end_matches('/'), self.forgejo.owner, repository.name)
    }
}
