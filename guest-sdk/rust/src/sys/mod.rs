//! Host calls as plain data and free functions: the WIT's imports in a module, and the gate's own in a test.
//!
//! Free functions let the linker drop what a workflow never calls, so that its module imports only
//! the interfaces that it uses.

#[cfg(not(target_arch = "wasm32"))]
mod native;
#[cfg(target_arch = "wasm32")]
mod wasm;

use std::time::Duration;

#[cfg(not(target_arch = "wasm32"))]
pub use self::native::*;
#[cfg(target_arch = "wasm32")]
pub use self::wasm::*;
use crate::Value;

pub fn milliseconds(duration: Duration) -> u64 {
    duration.as_millis().try_into().unwrap_or(u64::MAX)
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Intent {
    #[default]
    Observe,
    Change,
}

#[derive(Debug, Clone)]
pub enum Place {
    Node(String),
    Operator,
    Pod(PodSpec),
}

#[derive(Debug, Clone)]
pub struct PodSpec {
    pub namespace: String,
    pub name: String,
    pub container: Option<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Capture {
    Tail,
    Whole,
    Secret,
}

#[derive(Debug, Clone)]
pub struct CommandSpec {
    pub place: Place,
    /// Chosen with the place. A `match` on the place would make every module import all three.
    #[cfg_attr(not(target_arch = "wasm32"), expect(dead_code))]
    pub open: Opener,
    pub argv: Vec<String>,
    pub intent: Intent,
    pub sudo: bool,
    pub env: Vec<(String, Value)>,
    pub stdin: Option<Value>,
    pub cwd: Option<String>,
    pub timeout: Option<Duration>,
    pub check: bool,
    pub capture: Capture,
    pub show_output: bool,
    pub scratch_files: Vec<(String, Value)>,
    pub label: Option<String>,
    pub owes: Vec<String>,
    pub settles: Vec<String>,
    pub ends_connection: bool,
    pub with_kubeconfig: bool,
    /// Each variable, and its node.
    pub ssh_options: Vec<(String, String)>,
}

impl CommandSpec {
    pub fn new(place: Place, open: Opener, intent: Intent) -> Self {
        Self {
            place,
            open,
            argv: Vec::new(),
            intent,
            sudo: false,
            env: Vec::new(),
            stdin: None,
            cwd: None,
            timeout: None,
            check: false,
            capture: Capture::Tail,
            show_output: false,
            scratch_files: Vec::new(),
            label: None,
            owes: Vec::new(),
            settles: Vec::new(),
            ends_connection: false,
            with_kubeconfig: false,
            ssh_options: Vec::new(),
        }
    }

    pub fn name(&self) -> String {
        self.label.clone().unwrap_or_else(|| self.argv.join(" "))
    }
}

#[derive(Debug, Clone, Default)]
pub struct RawOutput {
    pub status: i32,
    pub stdout: Value,
    pub stderr: Vec<u8>,
    pub withheld: bool,
}

#[derive(Debug, Clone, Default)]
pub struct FileSpec {
    /// `None` is the operator's machine.
    pub node: Option<String>,
    pub path: String,
    pub sudo: bool,
    pub mode: Option<u32>,
    pub owner: Option<String>,
    pub group: Option<String>,
    pub owes: Vec<String>,
    pub hide_diff: bool,
    pub show_diff: bool,
}

#[derive(Debug, Clone, Default)]
pub struct RequestSpec {
    pub method: String,
    pub url: String,
    pub intent: Intent,
    pub headers: Vec<(String, Value)>,
    pub body: Option<Value>,
    pub via: Option<String>,
    pub via_pod: Option<(String, String)>,
    pub timeout: Option<Duration>,
    pub follow_redirects: bool,
    pub trust: Option<Value>,
    pub insecure: bool,
    pub client_certificate: Option<(Value, Value)>,
    pub capture_secret: bool,
    pub discard_body: bool,
}

impl RequestSpec {
    pub fn name(&self) -> String {
        format!("{} {}", self.method, self.url)
    }
}

#[derive(Debug, Clone, Default)]
pub struct RawResponse {
    pub status: u16,
    pub headers: Vec<(String, String)>,
    pub body: Value,
    pub certificate: Vec<u8>,
    pub withheld: bool,
}

#[derive(Debug, Clone, Default)]
pub struct ObjectsSpec {
    pub api_version: String,
    pub kind: String,
    pub namespace: Option<String>,
    pub name: Option<String>,
    pub labels: Option<String>,
    pub fields: Option<String>,
    pub subresource: Option<String>,
}

#[derive(Debug, Clone)]
pub struct ManifestsSpec {
    pub text: Value,
    pub files: Vec<(String, Value)>,
    pub local_paths: Vec<String>,
    pub namespace: Option<String>,
    pub ignored_fields: Vec<String>,
}

#[derive(Debug, Clone)]
pub enum Kubeconfig {
    File(FileSpec),
    Value(Value),
}

#[derive(Debug, Clone)]
pub struct ConnectionSpec {
    pub kubeconfig: Kubeconfig,
    pub via: Option<String>,
    pub server: Option<String>,
}

#[derive(Debug, Clone)]
pub enum Scope {
    Durable,
    ThisRun,
    Outputs(Option<String>),
}
