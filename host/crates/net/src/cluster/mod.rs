//! The connection to a Kubernetes API server.

mod client;
mod credentials;
mod kubeconfig;
mod loan;
mod pod;

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use garboard_effect::{Code, Dialer, OrCode, Result};
use http::uri::PathAndQuery;
use kube::client::Body;
use tokio::sync::Semaphore;

use self::credentials::Credentials;
use self::kubeconfig::Selection;
pub use self::loan::Loan;
use crate::dial::{Address, Local};
use crate::{Answer, answer, failure};

/// Requests at once, and so connections. Through a node each is a channel on its SSH connection.
const REQUESTS_THROUGH_A_TUNNEL: usize = 4;
const REQUESTS: usize = 16;
/// A little over the minute after which an API server gives up on a request by itself.
const REQUEST_TIMEOUT: Duration = Duration::from_secs(75);
/// For a path with its query. A whole URI must stay under 64 KiB.
const PATH_LIMIT: usize = 48 * 1024;

#[derive(Clone)]
pub enum Kubeconfig {
    /// The operator's own file: its paths and plugins work.
    Trusted(PathBuf),
    /// From a guest. A path, plugin or proxy in it would act on the operator's machine, and is refused.
    Inline(Vec<u8>),
}

#[derive(Clone)]
pub struct Source {
    pub kubeconfig: Kubeconfig,
    /// In place of the kubeconfig's current context.
    pub context: Option<String>,
    /// A URL in place of the kubeconfig's.
    pub server: Option<String>,
    /// With none, the server is dialled from this machine, honouring the proxy variables.
    pub dialer: Option<Arc<dyn Dialer>>,
}

/// Clones share their connections, which are kept alive between requests.
#[derive(Clone)]
pub struct Cluster {
    client: kube::Client,
    selection: Arc<Selection>,
    tunnel: Option<Arc<dyn Dialer>>,
    credentials: Credentials,
    turns: Arc<Semaphore>,
}

impl Cluster {
    /// Reads the kubeconfig and runs its plugin, if it has one. The first request dials the server.
    pub async fn connect(source: Source) -> Result<Self> {
        let subject = match &source.kubeconfig {
            Kubeconfig::Trusted(path) => format!("kubeconfig {}", path.display()),
            Kubeconfig::Inline(_) => "the workflow's kubeconfig".into(),
        };
        let built = tokio::task::spawn_blocking(|| Self::build(source)).await;
        let built = built.unwrap_or_else(|_| Err(Code::Invalid.with("its credentials can't be used")));
        built.map_err(|error| error.context(subject))
    }

    fn build(source: Source) -> Result<Self> {
        let selection = Selection::read(&source)?;
        let dialer: Arc<dyn Dialer> = match (&source.dialer, &selection.cluster.proxy_url) {
            (Some(dialer), _) => dialer.clone(),
            (None, Some(proxy)) => Arc::new(Local::by_proxy(proxy, &selection.address)?),
            (None, None) => Arc::new(Local::towards(&selection.address)?),
        };
        let at_once = if source.dialer.is_some() { REQUESTS_THROUGH_A_TUNNEL } else { REQUESTS };
        let credentials = Credentials::of(&selection.user);
        Ok(Self {
            client: client::build(&selection, dialer, at_once, credentials.clone())?,
            selection: Arc::new(selection),
            tunnel: source.dialer,
            credentials,
            turns: Arc::new(Semaphore::new(at_once)),
        })
    }

    /// Tokens, passwords and keys, for the redactor. A plugin's token is among them once it has been sent.
    pub fn credentials(&self) -> Vec<Vec<u8>> {
        self.credentials.all()
    }

    /// Sends one request, once. Any status is an answer.
    pub async fn request(
        &self,
        method: &str,
        path_and_query: &str,
        headers: &[(&str, &str)],
        body: Vec<u8>,
        body_limit: usize,
    ) -> Result<Answer> {
        let headers = headers.iter().map(|(name, value)| (*name, value.as_bytes()));
        let mut request = answer::request(method, headers, body)?.map(Body::from);
        *request.uri_mut() = path(path_and_query)?.into();

        let attempt = async {
            let turn = tokio::time::timeout(REQUEST_TIMEOUT, self.turns.acquire()).await;
            let _turn = turn.map_err(|_| Code::Unreachable.with("earlier requests are still unanswered"))?;
            let answer = tokio::time::timeout(REQUEST_TIMEOUT, async {
                let response = self.client.send(request).await.map_err(client::explain)?;
                Answer::read(response, Some(body_limit)).await
            });
            answer.await.map_err(|_| failure::late(REQUEST_TIMEOUT))?
        };
        attempt.await.map_err(|error| error.context(format_args!("the API server at {}", self.address())))
    }

    fn address(&self) -> &Address {
        &self.selection.address
    }
}

fn path(text: &str) -> Result<PathAndQuery> {
    if text.len() > PATH_LIMIT {
        return Err(Code::Limit.with(format!("a request's path is longer than {PATH_LIMIT} bytes")));
    }
    if !text.starts_with('/') || text.contains('#') {
        return Err(Code::Invalid.with("a request's path must start with / and hold no #"));
    }
    text.parse().or_code(Code::Invalid, "bad request path")
}
