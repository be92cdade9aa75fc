//! Finding the cluster: by the environment's kubeconfig, or the one that a workflow published.

use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use garboard_effect::{Code, Dialer, OrCode, Result};
use garboard_net::{Answer, Cluster, Kubeconfig, Source};
use garboard_shell::Look;
use garboard_state::format::Document;
use serde::{Deserialize, Serialize};
use tokio::sync::OnceCell;

use super::KubeRequest;
use crate::fleet::Fleet;
use crate::lock;
use crate::secrets::{Origin, Trust};

const LARGEST_KUBECONFIG: u64 = 4 << 20;

/// Kept in the state, unless it holds the kubeconfig itself.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Published {
    pub kubeconfig: KubeconfigAt,
    pub via: Option<String>,
    pub server: Option<String>,
}

impl Document for Published {
    const FORMAT: u32 = 1;
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum KubeconfigAt {
    Node {
        node: String,
        path: String,
        sudo: bool,
    },
    /// Relative to the environment's folder where it lies inside, so that a colleague finds it too.
    Local(PathBuf),
    #[serde(skip)]
    Inline(Vec<u8>),
}

pub struct ClusterAccess {
    fleet: Arc<Fleet>,
    published: Mutex<Option<Published>>,
    client: Mutex<Arc<OnceCell<Cluster>>>,
}

impl ClusterAccess {
    pub fn new(fleet: Arc<Fleet>) -> Self {
        Self { fleet, published: Mutex::default(), client: Mutex::default() }
    }

    pub fn publish(&self, connection: Published) {
        *lock(&self.published) = Some(connection);
        self.disconnect();
    }

    fn disconnect(&self) {
        *lock(&self.client) = Arc::default();
    }

    pub async fn get(&self) -> Result<Cluster> {
        let client = lock(&self.client).clone();
        client.get_or_try_init(|| self.connect()).await.cloned()
    }

    pub async fn request(&self, request: &KubeRequest, body_limit: usize) -> Result<Answer> {
        let headers = [("accept", "application/json, */*"), ("content-type", request.content_type)];
        let cluster = self.get().await?;
        let answer =
            cluster.request(request.method, &request.path, &headers, request.body.clone(), body_limit).await;
        // A plugin's token is known only once it has been sent, and only a refusal could quote it.
        if !answer.as_ref().is_ok_and(|answer| answer.status < 400) {
            self.hide_credentials(&cluster);
        }
        // A stage may have renewed the kubeconfig, so the next request reads it again.
        if answer.as_ref().map_or_else(|error| error.code == Code::Unreachable, |answer| answer.status == 401)
        {
            self.disconnect();
        }
        answer
    }

    async fn connect(&self) -> Result<Cluster> {
        let settings = &self.fleet.environment().kubernetes;
        let published = lock(&self.published).clone();
        let (kubeconfig, via, server) = match (&settings.kubeconfig, published) {
            (Some(path), _) if !path.exists() => {
                return Err(
                    Code::Unreachable.with(format!("the kubeconfig {} does not exist", path.display()))
                );
            }
            (Some(path), _) => (Kubeconfig::Trusted(path.clone()), None, None),
            (None, Some(Published { kubeconfig, via, server })) => {
                (Kubeconfig::Inline(self.read(kubeconfig).await?), via, server)
            }
            // The operator's own ~/.kube/config is never a default: it may point at any cluster.
            (None, None) => {
                return Err(Code::Unreachable.with(format!(
                    "no workflow has published a cluster's connection; set `kubernetes: {{ kubeconfig: FILE }}` in {}",
                    self.fleet.environment().file.display()
                )));
            }
        };
        let dialer = match settings.via.as_ref().or(via.as_ref()) {
            Some(node) => Some(self.fleet.link(node)? as Arc<dyn Dialer>),
            None => None,
        };
        let cluster =
            Cluster::connect(Source { kubeconfig, context: settings.context.clone(), server, dialer })
                .await?;
        self.hide_credentials(&cluster);
        Ok(cluster)
    }

    fn hide_credentials(&self, cluster: &Cluster) {
        for credential in cluster.credentials() {
            self.fleet.vault.redactor().add(&credential, Origin::KUBERNETES, Trust::Found);
        }
    }

    async fn read(&self, kubeconfig: KubeconfigAt) -> Result<Vec<u8>> {
        match kubeconfig {
            KubeconfigAt::Inline(text) => Ok(text),
            KubeconfigAt::Local(path) => tokio::fs::read(self.fleet.environment().folder.join(&path))
                .await
                .or_code(Code::Unreachable, format_args!("reading the kubeconfig {}", path.display())),
            KubeconfigAt::Node { node, path, sudo } => {
                let look = Look { follow: true, content_up_to: Some(LARGEST_KUBECONFIG), ..Look::default() };
                let seen = self.fleet.shell(&node)?.look(&path, sudo, look).await?;
                let missing = || Code::Unreachable.with(format!("{node} has no kubeconfig at {path}"));
                seen.and_then(|seen| seen.content).ok_or_else(missing)
            }
        }
    }
}
