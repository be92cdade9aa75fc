//! The connection to a Kubernetes API server.

mod credential;
mod kubeconfig;
mod loan;
mod oidc;
mod plugin;
mod pod;
mod pool;
mod retry;
mod session;
mod turns;

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use garboard_effect::{Answer, Code, Dialer, OrCode, Result};
use http::uri::PathAndQuery;
use tokio_util::sync::CancellationToken;

use self::kubeconfig::Selection;
pub use self::loan::Loan;
use self::session::Sessions;
use self::turns::Turns;
use crate::answer;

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

impl Kubeconfig {
    fn subject(&self) -> String {
        match self {
            Self::Trusted(path) => format!("kubeconfig {}", path.display()),
            Self::Inline(_) => "the workflow's kubeconfig".into(),
        }
    }
}

pub type OnSecret = Arc<dyn Fn(&[u8]) + Send + Sync>;

#[derive(Clone)]
pub struct Source {
    pub kubeconfig: Kubeconfig,
    /// Required if the operator's kubeconfig has several. A guest's may go by its current context.
    pub context: Option<String>,
    /// A URL in place of the kubeconfig's.
    pub server: Option<String>,
    /// With none, the server is dialled from this machine, honouring the proxy variables.
    pub dialer: Option<Arc<dyn Dialer>>,
    /// Is given each token, password and key before it is used.
    pub on_secret: OnSecret,
    /// Ends every wait for a turn, a retry or a plugin. A request that is under way goes on.
    pub stop: CancellationToken,
}

/// Clones share their connections, which are kept alive between requests.
#[derive(Clone)]
pub struct Cluster {
    source: Arc<Source>,
    selection: Arc<Selection>,
    sessions: Arc<Sessions>,
    turns: Arc<Turns>,
}

impl Cluster {
    /// Reads the kubeconfig and runs its plugin, if it has one. The first request dials the server.
    pub async fn connect(source: Source) -> Result<Self> {
        let source = Arc::new(source);
        let connect = async { Self::start(source.clone(), select(&source, None).await?).await };
        connect.await.map_err(|error| error.context(source.kubeconfig.subject()))
    }

    /// Takes up new credentials, or gives `None` if the kubeconfig has none. It never leads to another
    /// cluster: a kubeconfig that now names one is an error.
    pub async fn reread(&self, source: Source) -> Result<Option<Self>> {
        let source = Arc::new(source);
        let reread = async {
            let selection = select(&source, Some(self.selection.clone())).await?;
            let dialer = |source: &Source| source.dialer.as_ref().map(|it| Arc::as_ptr(it).addr());
            if selection.is_like(&self.selection) && dialer(&source) == dialer(&self.source) {
                return Ok(None);
            }
            Self::start(source.clone(), selection).await.map(Some)
        };
        reread.await.map_err(|error| error.context(source.kubeconfig.subject()))
    }

    async fn start(source: Arc<Source>, selection: Selection) -> Result<Self> {
        let selection = Arc::new(selection);
        let sessions = Sessions::start(source.clone(), selection.clone()).await?;
        Ok(Self { source, selection, sessions, turns: Arc::default() })
    }

    /// Refuses the operator's kubeconfig if it has several contexts. Any other fault is left for
    /// [`Self::connect`] to find, since the file may yet be written.
    pub fn check_one_context(path: &Path) -> Result<()> {
        kubeconfig::check_one_context(path)
            .map_err(|error| error.context(Kubeconfig::Trusted(path.into()).subject()))
    }

    /// The server's URL.
    pub fn server(&self) -> &str {
        self.selection.server.as_str().trim_end_matches('/')
    }

    pub fn context(&self) -> &str {
        &self.selection.context
    }

    /// The context's name and its namespace, if it names one.
    pub fn context_namespace(&self) -> Option<(String, String)> {
        let namespace = self.selection.namespace.clone().filter(|namespace| !namespace.is_empty())?;
        Some((self.selection.context.clone(), namespace))
    }

    /// Any status is an answer. The request waits for its turn, and is sent again only if that is
    /// harmless or the server asks for it.
    pub async fn request(
        &self,
        method: &str,
        path_and_query: &str,
        headers: &[(&str, &str)],
        body: Vec<u8>,
        body_limit: usize,
    ) -> Result<Answer> {
        let headers = headers.iter().map(|(name, value)| (*name, value.as_bytes()));
        let mut request = answer::request(method, headers, body)?.map(Bytes::from);
        *request.uri_mut() = path(path_and_query)?.into();
        let reply = self.send(request, body_limit).await;
        let subject = format_args!("the API server at {}", self.selection.address);
        reply.map(|reply| reply.answer).map_err(|error| error.context(subject))
    }
}

async fn select(source: &Arc<Source>, earlier: Option<Arc<Selection>>) -> Result<Selection> {
    let source = source.clone();
    let read = tokio::task::spawn_blocking(move || Selection::read(&source, earlier.as_deref())).await;
    read.unwrap_or_else(|_| Err(Code::Invalid.with("it can't be read")))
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

/// A field of a kubeconfig or a credential. To client-go, an empty string is one that isn't set.
fn text<'a>(object: &'a serde_json::Value, name: &str) -> Option<&'a str> {
    object[name].as_str().filter(|text| !text.is_empty())
}
