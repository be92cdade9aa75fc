//! A host that writes down each call, and the guests to run against it.

use std::{
    sync::{Arc, Mutex},
    time::Duration,
};

use async_trait::async_trait;
use garboard_bed::{guests, tools};
use garboard_effect::*;
use garboard_runtime::{Origin, Runtime, WasmModule};
use serde_json::{Value as Json, json};
use tokio::sync::{Barrier, OnceCell};

const MAX_REPORTED: usize = 100_000;

pub struct Fake {
    pub calls: Mutex<Vec<String>>,
    pub printed: Mutex<String>,
    reported: Mutex<usize>,
    pair: Barrier,
}

/// One of tests/guests. Its compiled code is kept between runs of the tests.
pub async fn guest(name: &str) -> Arc<WasmModule> {
    let runtime = Runtime::new(tools::cache().join("test-guests")).unwrap();
    runtime.load(Origin::Path(guests::build(name).unwrap()), None, |_| ()).await.unwrap()
}

pub async fn unruly(deed: &str, target: &str, limits: Limits) -> (Result<()>, Arc<Fake>) {
    static UNRULY: OnceCell<Arc<WasmModule>> = OnceCell::const_new();
    run(UNRULY.get_or_init(|| guest("unruly")).await, json!({ "do": deed, "target": target }), limits).await
}

pub async fn run(module: &WasmModule, settings: Json, limits: Limits) -> (Result<()>, Arc<Fake>) {
    let (host, node) = (Fake::new(), Node { name: "n1".into(), ..Node::default() });
    let request = RunRequest {
        format: MODULE_FORMAT,
        environment: "test",
        action: "apply",
        stage: "act",
        node: Some(&node),
        settings: &settings,
        shared_settings: None,
        parameters: &Json::Null,
        chosen: None,
        plan: false,
        attempt: 1,
    };
    let ended =
        tokio::time::timeout(Duration::from_secs(300), module.run(&request, host.clone(), limits)).await;
    (ended.expect("the guest ends"), host)
}

impl Fake {
    pub fn new() -> Arc<Self> {
        let pair = Barrier::new(2);
        Arc::new(Self {
            calls: Mutex::default(),
            printed: Mutex::default(),
            reported: Mutex::default(),
            pair,
        })
    }

    fn note(&self, name: &str, arguments: impl std::fmt::Debug) {
        self.calls.lock().unwrap().push(format!("{name}{arguments:?}"));
    }

    async fn meet(&self, word: &str) {
        if word.starts_with("meet") {
            self.pair.wait().await;
        }
    }
}

macro_rules! fake_host {
    ($($name:ident($($argument:ident: $kind:ty),*) -> $answer:ty = $value:expr;)*) => {
        #[async_trait]
        impl Host for Fake {
            $(async fn $name(&self, $($argument: $kind),*) -> Result<$answer> {
                self.note(stringify!($name), ($(&$argument,)*));
                $value
            })*

            async fn run(&self, command: Command) -> Result<Output> {
                match command.argv[0].as_str() {
                    "hang" => std::future::pending().await,
                    "slow" => tokio::time::sleep(Duration::from_millis(100)).await,
                    word => self.meet(word).await,
                }
                self.note("run", (&command,));
                let stderr = command.argv.last().unwrap().clone().into();
                Ok(Output { status: 7, stdout: "out".into(), stderr, withheld: true })
            }

            async fn read(&self, file: &File) -> Result<Option<Vec<u8>>> {
                self.meet(&file.path).await;
                self.note("read", (file,));
                Ok(file.path.bytes().last().map(|byte| vec![byte]))
            }

            async fn change_file(&self, file: &File, change: FileChange) -> Result<bool> {
                self.meet(&file.path).await;
                self.note("change_file", (&file.path, change));
                Ok(file.path != "meet/b")
            }

            fn nodes(&self, selector: &str) -> Result<Vec<Node>> {
                Ok(vec![Node { name: selector.into(), ..Node::default() }])
            }

            fn report(&self, report: Report) -> Result<()> {
                let mut reported = self.reported.lock().unwrap();
                *reported += format!("{report:?}").len();
                match report {
                    _ if *reported > MAX_REPORTED => return Err(Code::Limit.with("raise `output`")),
                    Report::Printed(bytes) => *self.printed.lock().unwrap() += str::from_utf8(&bytes).unwrap(),
                    report => self.note("report", (report,)),
                }
                Ok(())
            }
        }
    };
}

fn metadata() -> Metadata {
    let (owner, group) = ("ops".into(), "staff".into());
    Metadata {
        kind: FileKind::Symlink,
        size: 3,
        mode: 0o777,
        owner,
        group,
        uid: 1,
        gid: 2,
        target: Some("t".into()),
    }
}

fake_host! {
    is_owed(node: &str, name: &str) -> bool = Ok(true);
    owe(node: &str, name: &str) -> () = Ok(());
    settle(node: &str, name: &str) -> () = Err(Code::NotFound.with("gone").with_details(json!([1])));
    stat(file: &File) -> Option<Metadata> = Ok(Some(metadata()));
    read_secret(file: &File) -> Option<Secret> = Ok(Some(Secret("s3".into())));
    sha256(file: &File) -> Option<String> = Ok(Some("abc".into()));
    entries(file: &File) -> Option<Vec<String>> = Ok(None);
    kube_get(objects: &Objects) -> Option<Json> = Ok(Some(json!({ "got": 1 })));
    kube_list(objects: &Objects) -> Vec<Json> = Ok(vec![json!(1), json!(2)]);
    kube_wait(objects: &Objects, until: &str, timeout: Duration) -> () = Ok(());
    kube_change(change: KubeChange) -> bool = Ok(true);
    kube_manifests(manifests: garboard_effect::Manifests, op: garboard_effect::ManifestsOp) -> Json = Ok(json!([1]));
    kube_create(object: Json, intent: Intent) -> Json = Ok(json!("made"));
    kube_logs(pod: &Pod, last_lines: u32) -> String = Ok("log".into());
    kube_server_info(path: &str) -> String = Ok("ok".into());
    kube_publish(connection: Connection) -> () = Ok(());
    send(request: Request) -> Response = Ok(Response { status: 204, ..Response::default() });
    state_get(store: &Store, key: &str) -> Option<Value> = Ok(Some("4".into()));
    state_set(store: &Store, key: &str, value: Option<Value>) -> () = Ok(());
    state_swap(store: &Store, key: &str, old: Option<Vec<u8>>, new: Option<Value>) -> bool = Ok(false);
    state_keys(store: &Store, prefix: &str) -> Vec<String> = Ok(vec!["d1".into()]);
    derive(op: SecretOp) -> Value = Ok(Value::Secret(Secret("s4".into())));
    check(secret: &Secret) -> () = Ok(());
    equal(a: &Secret, b: &Secret) -> bool = Ok(false);
    reveal(secret: &Secret) -> Vec<u8> = Ok(vec![9]);
    destroy(what: &str) -> () = Ok(());
    disrupt(node: &str) -> () = Ok(());
    wait_again(wait: &Wait, last_seen: &str) -> () =
        Err(Code::Timeout.with(format!("{} {:?} {:?} {last_seen}", wait.what, wait.timeout, wait.interval)));
}
