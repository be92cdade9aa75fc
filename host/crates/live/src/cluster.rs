//! Finding the cluster: by the environment's kubeconfig, or the one that a workflow published.
//!
//! A run stays with the cluster that it first reached, until a workflow publishes another.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use garboard_effect::{Answer, Code, Dialer, Error, Event, OrCode, Result};
use garboard_gate::{KubeRequest, KubeconfigAt, Published};
use garboard_net::{Cluster, Kubeconfig, Source};
use garboard_shell::Look;
use parking_lot::Mutex;
use tokio::sync::OnceCell;

use crate::fleet::Fleet;

const LARGEST_KUBECONFIG: u64 = 4 << 20;

pub struct ClusterAccess {
    fleet: Arc<Fleet>,
    current: Mutex<Arc<Reading>>,
    /// Something may have reached the cluster. Until then the kubeconfig may still come to name another.
    is_used: AtomicBool,
    /// What was last said of the cluster, so that it is said once.
    named: Mutex<Option<Event>>,
    warned: Mutex<String>,
}

/// One reading of the kubeconfig, shared by all the requests that wait for it.
#[derive(Default)]
struct Reading {
    published: Option<Published>,
    /// What an earlier reading chose. This one can only renew its credentials.
    chosen: Option<Arc<Cluster>>,
    outcome: OnceCell<Result<Arc<Cluster>>>,
}

impl ClusterAccess {
    pub fn new(fleet: Arc<Fleet>) -> Self {
        let is_used = AtomicBool::new(false);
        Self { fleet, current: Mutex::default(), is_used, named: Mutex::default(), warned: Mutex::default() }
    }

    pub fn publish(&self, connection: Published) {
        if self.fleet.environment().kubernetes.kubeconfig.is_none() {
            *self.current.lock() = Arc::new(Reading { published: Some(connection), ..Reading::default() });
        }
    }

    pub async fn get(&self) -> Result<Arc<Cluster>> {
        let (_, cluster) = self.reading().await?;
        self.is_used.store(true, Relaxed);
        Ok(cluster)
    }

    pub async fn request(&self, request: &KubeRequest, body_limit: usize) -> Result<Answer> {
        let headers = [("accept", "application/json, */*"), ("content-type", request.content_type)];
        let send = async |cluster: &Cluster| {
            cluster.request(request.method, &request.path, &headers, request.body.clone(), body_limit).await
        };
        let (reading, cluster) = self.reading().await?;
        let answer = send(&cluster).await;
        self.is_used.fetch_or(!answer.as_ref().is_err_and(|error| error.code == Code::Unreachable), Relaxed);
        // Somebody may have renewed the credentials in the kubeconfig.
        match &answer {
            Err(error) if error.code == Code::Unreachable => self.read_again(&reading),
            Ok(refusal) if refusal.status == 401 => {
                self.read_again(&reading);
                let (next, renewed) = self.reading().await?;
                if next.chosen.as_ref().is_some_and(|it| Arc::ptr_eq(it, &cluster))
                    && !Arc::ptr_eq(&renewed, &cluster)
                {
                    return send(&renewed).await;
                }
            }
            _ => {}
        }
        answer
    }

    async fn reading(&self) -> Result<(Arc<Reading>, Arc<Cluster>)> {
        let reading = self.current.lock().clone();
        let outcome = reading.outcome.get_or_init(|| self.connect(&reading)).await.clone();
        let cluster = outcome.inspect_err(|_| self.read_again(&reading))?;
        Ok((reading, cluster))
    }

    /// Has the next request read the kubeconfig, unless another reading has followed `last` already.
    fn read_again(&self, last: &Arc<Reading>) {
        let mut current = self.current.lock();
        if Arc::ptr_eq(&current, last) {
            let chosen = last.outcome.get().and_then(|it| it.clone().ok()).or_else(|| last.chosen.clone());
            *current =
                Arc::new(Reading { published: last.published.clone(), chosen, outcome: OnceCell::new() });
        }
    }

    async fn connect(&self, reading: &Reading) -> Result<Arc<Cluster>> {
        let settings = &self.fleet.environment().kubernetes;
        // A pipe can be read only once.
        let is_pipe = settings.kubeconfig.as_ref().is_some_and(|path| path.exists() && !path.is_file());
        if let Some(chosen) = reading.chosen.as_ref().filter(|_| is_pipe) {
            return Ok(chosen.clone());
        }
        let (kubeconfig, via, server) = match (&settings.kubeconfig, reading.published.clone()) {
            (Some(path), _) if !path.exists() && !self.is_used.load(Relaxed) => {
                return Err(Error::no_connection(format!(
                    "the kubeconfig {} does not exist",
                    path.display()
                )));
            }
            (Some(path), _) => (Kubeconfig::Trusted(path.clone()), None, None),
            (None, Some(Published { kubeconfig, via, server })) => {
                if let (KubeconfigAt::Local(path), None) = (&kubeconfig, &settings.context) {
                    Cluster::check_one_context(&self.fleet.environment().folder.join(path))?;
                }
                (Kubeconfig::Inline(self.read(kubeconfig).await?), via, server)
            }
            // The operator's own ~/.kube/config is never a default: it may point at any cluster.
            (None, None) => {
                return Err(Error::no_connection(format!(
                    "no workflow has published a cluster's connection; set `kubernetes: {{ kubeconfig: FILE }}` in {}",
                    self.fleet.environment().file.display()
                )));
            }
        };
        let (via, context) = (settings.via.clone().or(via), self.fleet.context.clone());
        let source = Source {
            kubeconfig,
            context: settings.context.clone(),
            server,
            dialer: match &via {
                Some(node) => Some(self.fleet.link(node)? as Arc<dyn Dialer>),
                None => None,
            },
            on_secret: Arc::new(move |secret| context.hide_credential(secret)),
            stop: self.fleet.context.stop.clone(),
        };
        match reading.chosen.as_ref().filter(|_| self.is_used.load(Relaxed)) {
            Some(chosen) => Ok(self.renewed(chosen, source).await),
            None => {
                let cluster = Cluster::connect(source).await?;
                let context = settings.kubeconfig.is_some().then(|| cluster.context().to_owned());
                let event = Event::Cluster { server: cluster.server().to_owned(), context, via };
                if self.named.lock().replace(event.clone()).as_ref() != Some(&event) {
                    self.fleet.context.outlet.emit(event);
                }
                Ok(Arc::new(cluster))
            }
        }
    }

    async fn renewed(&self, chosen: &Arc<Cluster>, source: Source) -> Arc<Cluster> {
        match chosen.reread(source).await {
            Ok(Some(renewed)) => return Arc::new(renewed),
            Ok(None) => {}
            Err(error) => {
                let text = format!(
                    "{error}; this run stays with {}, and the credentials that it had",
                    chosen.server()
                );
                if std::mem::replace(&mut *self.warned.lock(), text.clone()) != text {
                    self.fleet.context.outlet.warn(None, text);
                }
            }
        }
        chosen.clone()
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
