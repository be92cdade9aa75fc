//! What a test's handlers get, and what they answer.

use std::{collections::BTreeMap, rc::Rc, time::Duration};

use super::{FakeNode, World};
use crate::{Code, Error, Json};

/// A command, with its secrets filled in.
#[non_exhaustive]
pub struct Call<'a> {
    /// As the workflow gave it, so a scratch file's argument is still `{{VARIABLE}}`.
    pub argv: &'a [String],
    /// Its input.
    pub stdin: String,
    /// Its variables.
    pub env: BTreeMap<String, String>,
    /// Its scratch files' content, by variable.
    pub scratch_files: BTreeMap<String, String>,
    /// Whether it runs as root.
    pub sudo: bool,
    /// The folder, if one was set.
    pub cwd: Option<&'a str>,
    /// The node's name, unless it runs in a pod or on the operator's machine.
    pub node_name: Option<&'a str>,
    /// The namespace and the pod, if it runs in one.
    pub pod: Option<(&'a str, &'a str)>,
    /// The pod's container, if one was named.
    pub container: Option<&'a str>,
    /// All the fakes.
    pub world: &'a mut World,
}

impl Call<'_> {
    /// The machine that it runs on: a node, or else the operator's.
    pub fn node(&mut self) -> &mut FakeNode {
        match self.node_name {
            Some(name) => self.world.node(name),
            None => &mut self.world.operator,
        }
    }

    /// The value of `--flag VALUE` or `--flag=VALUE`.
    pub fn option(&self, flag: &str) -> Option<String> {
        let apart = self.argv.iter().skip_while(|word| *word != flag).nth(1).map(String::as_str);
        apart
            .or_else(|| self.argv.iter().find_map(|word| word.strip_prefix(flag)?.strip_prefix('=')))
            .map(String::from)
    }
}

/// How a command ends.
#[derive(Debug, Clone, Default)]
#[must_use]
pub struct Reply {
    pub(super) status: i32,
    pub(super) stdout: Vec<u8>,
    pub(super) stderr: Vec<u8>,
    pub(super) error: Option<Error>,
    pub(super) takes: Duration,
}

impl Reply {
    /// Status 0, and no output.
    pub fn ok() -> Self {
        Self::default()
    }

    /// Status 0, with this on stdout.
    pub fn out(stdout: impl Into<Vec<u8>>) -> Self {
        Self { stdout: stdout.into(), ..Self::default() }
    }

    /// This status, with this on stderr.
    pub fn fail(status: i32, stderr: impl Into<Vec<u8>>) -> Self {
        Self { status, stderr: stderr.into(), ..Self::default() }
    }

    /// Status 0 or 1.
    pub fn ok_if(success: bool) -> Self {
        Self::ok().status((!success).into())
    }

    /// No status at all: `Unreachable`, `Timeout` or `Unknown`. What the handler changed stays.
    pub fn error(code: Code) -> Self {
        Self {
            error: Some(code.with(format!("the command's outcome is {}", code.as_str()))),
            ..Self::default()
        }
    }

    /// Sets the status.
    pub fn status(mut self, status: i32) -> Self {
        self.status = status;
        self
    }

    /// It takes this long on the virtual clock, and so may pass its timeout.
    pub fn after(mut self, takes: Duration) -> Self {
        self.takes = takes;
        self
    }
}

/// A request, with its secrets filled in.
#[non_exhaustive]
pub struct HttpCall<'a> {
    /// Such as `GET`.
    pub method: &'a str,
    /// The whole URL.
    pub url: &'a str,
    /// Names are in lower case.
    pub headers: BTreeMap<String, String>,
    /// Its body.
    pub body: String,
    /// The node that dials.
    pub via: Option<&'a str>,
    /// The namespace and the pod that it is forwarded to.
    pub via_pod: Option<(&'a str, &'a str)>,
    /// The certificates that it trusts in place of the system's.
    pub trust: Option<String>,
    /// The certificate and key that it presents.
    pub client_certificate: Option<(String, String)>,
    /// Whether it accepts any server certificate.
    pub insecure: bool,
    /// Whether the host follows redirects.
    pub follow_redirects: bool,
    /// Its timeout, if one was set.
    pub timeout: Option<Duration>,
    /// All the fakes.
    pub world: &'a mut World,
}

/// How a request ends.
#[derive(Debug, Clone, Default)]
#[must_use]
pub struct HttpReply {
    pub(super) status: u16,
    pub(super) headers: Vec<(String, String)>,
    pub(super) body: Vec<u8>,
    pub(super) certificate: Vec<u8>,
    pub(super) error: Option<Error>,
}

impl HttpReply {
    /// A response.
    pub fn new(status: u16, body: impl Into<Vec<u8>>) -> Self {
        Self { status, body: body.into(), ..Self::default() }
    }

    /// No response, such as `Unreachable` for a closed port.
    pub fn error(code: Code) -> Self {
        Self {
            error: Some(code.with(format!("the request's outcome is {}", code.as_str()))),
            ..Self::default()
        }
    }

    /// Sets the server's certificate.
    pub fn certificate(mut self, der: impl Into<Vec<u8>>) -> Self {
        self.certificate = der.into();
        self
    }

    /// Adds a header.
    pub fn header(mut self, name: &str, value: &str) -> Self {
        self.headers.push((name.to_ascii_lowercase(), value.into()));
        self
    }
}

pub(super) type CommandHandler = Rc<dyn Fn(&mut Call) -> Reply>;
pub(super) type HttpHandler = Rc<dyn Fn(&mut HttpCall) -> HttpReply>;
pub(super) type CreateHandler = Rc<dyn Fn(&Json, &mut World) -> Json>;
pub(super) type Controller = Rc<dyn Fn(&mut World)>;

#[derive(Clone, Default)]
pub(super) struct Handlers {
    /// By the name of the bed's method, and the argv prefix.
    pub commands: BTreeMap<(&'static str, Vec<String>), CommandHandler>,
    pub labels: BTreeMap<String, CommandHandler>,
    /// By method and URL prefix.
    pub requests: BTreeMap<(String, String), HttpHandler>,
    pub creates: BTreeMap<String, CreateHandler>,
    pub controllers: Vec<Controller>,
}

/// Each panics if there is none. Of two prefixes of one text, the longer sorts later.
impl Handlers {
    pub fn command(
        &self,
        method: &str,
        argv: &[String],
        label: Option<&str>,
        machine: &str,
    ) -> &CommandHandler {
        let prefixed =
            || self.commands.iter().rfind(|((by, prefix), _)| *by == method && argv.starts_with(prefix));
        label.and_then(|label| self.labels.get(label)).or_else(|| Some(prefixed()?.1)).unwrap_or_else(|| {
            panic!(
                "nothing answers a command on {machine}; add:\n    bed.{method}({argv:?}, |_| Reply::ok());"
            )
        })
    }

    pub fn request(&self, method: &str, url: &str) -> &HttpHandler {
        let found = self.requests.iter().rfind(|((by, prefix), _)| by == method && url.starts_with(prefix));
        found.map(|(_, handler)| handler).unwrap_or_else(|| {
            panic!("nothing answers a request; add:\n    bed.on_http({method:?}, {url:?}, |_| HttpReply::new(200, \"\"));")
        })
    }

    /// Only an access review must have one.
    pub fn create(&self, kind: &str) -> Option<CreateHandler> {
        let handler = self.creates.get(kind).cloned();
        assert!(
            handler.is_some() || !kind.ends_with("Review"),
            "nothing answers a {kind}; add:\n    \
             bed.on_create({kind:?}, |_, _| json!({{ \"status\": {{ \"allowed\": true }} }}));"
        );
        handler
    }
}
