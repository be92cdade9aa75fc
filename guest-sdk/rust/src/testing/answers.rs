//! Answers the simulated world's commands and requests from a bed's handlers.

use std::{
    cell::RefCell,
    collections::{BTreeMap, BTreeSet},
    panic::{AssertUnwindSafe, catch_unwind},
    sync::Arc,
};

use garboard_effect::{self as effect, Answer, Event, Exchange, Place, Route};
use garboard_gate::{Execution, KubeRequest};
use garboard_sim::{Answers, Exit, Made, OPERATOR, Purpose, Server};
use parking_lot::Mutex;

use super::{
    Call, HttpCall, HttpReply, Reply, World,
    handlers::Handlers,
    log::{Asking, Log, SHORTEST_SOUGHT, own_name},
};
use crate::{Json, Node, sys::lower_error};

thread_local! {
    /// Those of the bed that is running. They can't be sent to another thread, and the gate needs a world that can.
    pub static HANDLERS: RefCell<Handlers> = RefCell::default();
}

#[derive(Clone, Default)]
pub struct FromHandlers {
    pub log: Arc<Mutex<Log>>,
    /// The server has every kind that the run uses, even if a handler replaces the cluster.
    kinds: BTreeSet<(String, String)>,
}

fn text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).into_owned()
}

fn texts(pairs: &[(String, Vec<u8>)]) -> BTreeMap<String, String> {
    pairs.iter().map(|(name, bytes)| (name.clone(), text(bytes))).collect()
}

impl FromHandlers {
    pub fn new(log: Arc<Mutex<Log>>) -> Self {
        Self { log, ..Self::default() }
    }

    /// Runs a test's code. After a panic, the run is only brought to an end.
    fn guarded<T>(&self, work: impl FnOnce(&Handlers) -> T) -> effect::Result<T> {
        if !self.has_gaps() {
            match catch_unwind(AssertUnwindSafe(|| HANDLERS.with_borrow(work))) {
                Ok(result) => return Ok(result),
                Err(panic) => self.log.lock().panic = Some(panic),
            }
        }
        Err(effect::Error::stopped())
    }

    /// Runs a handler. An observation's must leave the world as it was.
    fn handle<T>(
        &self,
        world: &mut World,
        (what, purpose): (&str, Purpose),
        work: impl FnOnce(&Handlers, &mut World) -> T,
    ) -> effect::Result<T> {
        self.guarded(|handlers| {
            let before = (purpose != Purpose::Change).then(|| world.clone());
            let result = work(handlers, world);
            if let Some(before) = before.filter(|before| !is_same(before, world)) {
                panic!(
                    "`{what}` is declared as an observation, but it changed {:#?}",
                    before.differences(world)
                );
            }
            result
        })
    }
}

fn is_same(a: &World, b: &World) -> bool {
    (&a.nodes, &a.operator, &a.cluster, &a.facts) == (&b.nodes, &b.operator, &b.cluster, &b.facts)
}

impl Answers for FromHandlers {
    type Info = Node;

    fn command(&mut self, world: &mut World, job: &Execution, purpose: Purpose) -> garboard_sim::Reply {
        let (invocation, words) = (&job.invocation, job.invocation.argv.join(" "));
        let (method, node_name, pod, container) = match &job.place {
            Place::Node(node) => ("on", Some(node.as_str()), None, None),
            Place::Operator => ("on_program", None, None, None),
            Place::Pod { namespace, pod, container } => {
                ("on_pod", None, Some((namespace.as_str(), pod.as_str())), container.as_deref())
            }
        };
        self.log.lock().calls.push(node_name.map(|node| format!("{node}: ")).unwrap_or_default() + &words);
        let reply = self.handle(world, (&words, purpose), |handlers, world| {
            let mut env = texts(&invocation.env);
            env.extend(job.ssh_options.iter().map(|(name, node)| (name.clone(), format!("-F {node}.conf"))));
            handlers.command(method, &invocation.argv, job.label.as_deref(), node_name.unwrap_or(OPERATOR))(
                &mut Call {
                    argv: &invocation.argv,
                    stdin: text(invocation.stdin.as_deref().unwrap_or_default()),
                    env,
                    scratch_files: texts(&invocation.scratch_files),
                    sudo: invocation.sudo,
                    cwd: invocation.cwd.as_deref(),
                    node_name,
                    pod,
                    container,
                    world,
                },
            )
        });
        let takes = reply.as_ref().map(|reply| reply.takes).unwrap_or_default();
        let exit = reply.and_then(|Reply { status, stdout, stderr, error, .. }| {
            error.map_or(Ok(Exit { status, stdout, stderr, ..Exit::default() }), |it| Err(lower_error(it)))
        });
        garboard_sim::Reply { exit, takes }
    }

    fn request(
        &mut self,
        world: &mut World,
        exchange: &Exchange,
        route: &Route,
        purpose: Purpose,
    ) -> effect::Result<Answer> {
        let asked = self.log.lock().request.clone();
        // A handler's prefix is spelt as the workflow wrote the URL, unless that was redirected.
        let is_as_asked = asked.url.parse().is_ok_and(|url| exchange.url == url);
        let (method, url) = (&exchange.method, if is_as_asked { &asked.url } else { exchange.url.as_str() });
        let what = format!("{method} {url}");
        self.log.lock().calls.push(what.clone());
        let HttpReply { status, headers, body, certificate, error } =
            self.handle(world, (&what, purpose), |handlers, world| {
                handlers.request(method, url)(&mut HttpCall {
                    method,
                    url,
                    headers: exchange
                        .headers
                        .iter()
                        .map(|(name, it)| (name.to_ascii_lowercase(), text(it)))
                        .collect(),
                    body: text(&exchange.body),
                    via: if let Route::Node(node) = route { Some(node) } else { None },
                    via_pod: if let Route::Pod { namespace, pod } = route {
                        Some((namespace, pod))
                    } else {
                        None
                    },
                    trust: exchange.trust.as_deref().map(text),
                    client_certificate: exchange
                        .client_certificate
                        .as_ref()
                        .map(|(it, key)| (text(it), text(key))),
                    insecure: exchange.insecure,
                    follow_redirects: asked.follow_redirects,
                    timeout: asked.timeout,
                    world,
                })
            })?;
        error.map_or(Ok(Answer { status, headers, body, certificate }), |error| Err(lower_error(error)))
    }

    fn kube(&mut self, world: &mut World, request: &KubeRequest, purpose: Purpose) -> effect::Result<Answer> {
        if request.method == "POST"
            && let Ok(object) = serde_json::from_slice::<Json>(&request.body)
            && let Some(kind) = object["kind"].as_str()
            && let Some(handler) = self.guarded(|handlers| handlers.create(kind))?
        {
            let mut copy = request.path.contains("dryRun").then(|| world.clone());
            let purpose = if copy.is_some() { Purpose::Change } else { purpose };
            let world = copy.as_mut().unwrap_or(world);
            let answer =
                self.handle(world, (&format!("create {kind}"), purpose), |_, world| handler(&object, world))?;
            return Ok(Answer { status: 201, body: answer.to_string().into(), ..Answer::default() });
        }
        self.kinds.iter().for_each(|(version, kind)| world.cluster.add_kind(version, kind));
        Ok(Server { cluster: &mut world.cluster, report: &|_| {} }.serve(request))
    }

    fn has_gaps(&self) -> bool {
        self.log.lock().panic.is_some()
    }

    fn let_controllers_act(&mut self, world: &mut World) {
        _ = self.guarded(|handlers| handlers.controllers.iter().for_each(|controller| controller(world)));
    }

    fn describe(&mut self, made: &mut Made) {
        made.task = own_name(&made.task);
        let Some((asking, is_follow_up)) = self.log.lock().asking.get(&made.task).cloned() else { return };
        made.may_repeat = is_follow_up;
        (made.summary, made.label) = match asking {
            Asking::Change { what, label } => (what, label),
            Asking::Objects { verb, name } => {
                let shown = made.summary.split_once(' ').map_or("", |(_, object)| object);
                let start = shown.find('/').or(shown.find(' ')).map_or(shown.len(), |end| end + 1);
                (format!("{verb} {}{}", &shown[..start], name.as_deref().unwrap_or(&shown[start..])), None)
            }
        };
    }

    fn note_event(&mut self, event: &Event) {
        self.log.lock().note(event);
    }

    fn note_kind(&mut self, api_version: &str, kind: &str) {
        self.kinds.insert((api_version.into(), kind.into()));
    }

    fn note_secret(&mut self, secret: &[u8]) {
        let sought = str::from_utf8(secret).map(str::trim).ok().filter(|text| text.len() >= SHORTEST_SOUGHT);
        self.log.lock().secrets.extend(sought.map(String::from));
    }
}
