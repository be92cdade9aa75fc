//! A world and its answers, as the gate sees them. It makes no connection, and runs no program.

use std::collections::BTreeMap;
use std::io::Write;
use std::path::Path;

use async_trait::async_trait;
use garboard_effect::{
    Answer, Attributes, Change, Code, Exchange, FileKind, Metadata, OrCode, Place, Result, Route, TAIL_BYTES,
    Task,
};
use garboard_environment::SecretSource;
use garboard_gate::{
    Execution, GrantedPath, KubeRequest, KubeconfigAt, LocalPath, OperatorMachine, Published,
};
use garboard_shell::{Cause, Edit, Exit, Invocation, Look, Note, Recovered, Seen, Stream};
use garboard_state::{Storage, Values};
use parking_lot::Mutex;
use tokio::sync::Notify;

use crate::parts::readable;
use crate::progress::Progress;
use crate::{Answers, File, Made, Purpose, ROOT, Reply, STATE_KEY, World};

/// Waits take no time, so this is what ends a module that looks for ever.
pub const MOST_CALLS: usize = 200_000;

pub struct Simulation<A: Answers> {
    pub progress: Mutex<Progress<A>>,
    pub secrets: BTreeMap<String, String>,
    pub storage: Storage,
    pub too_many_calls: Notify,
}

impl<A: Answers> Simulation<A> {
    async fn call<T>(&self, work: impl FnOnce(&mut Progress<A>, Purpose) -> Result<T>) -> Result<T> {
        if let Some(result) = self.progress.lock().call(work) {
            return result;
        }
        self.too_many_calls.notify_one();
        std::future::pending().await
    }
}

fn reach_cluster<A: Answers>(Progress { world, answers, .. }: &Progress<A>) -> Result<()> {
    if world.cluster.lacks_kubeconfig && world.cluster.published.is_none() {
        return Err(garboard_effect::Error::no_connection("the simulated cluster has no kubeconfig"));
    }
    let is_up = answers.is_cluster_up(world);
    is_up.then_some(()).ok_or_else(|| Code::Unreachable.with("the simulated API server does not answer"))
}

fn file<Info>(world: &World<Info>, path: &GrantedPath) -> Result<Option<File>> {
    match path {
        GrantedPath::Node { node, path, .. } => {
            Ok(world.machine(node)?.get(path, true).map(|it| it.into_owned()))
        }
        GrantedPath::Local(path) => world.local_file(&world.local_path(path), true),
    }
}

fn content<Info>(world: &World<Info>, path: &GrantedPath) -> Result<Vec<u8>> {
    file(world, path)?.map(|file| file.content).ok_or_else(|| Code::NotFound.with("the file to copy is gone"))
}

/// What a program makes of a file's content.
fn filter<A: Answers>(progress: &mut Progress<A>, program: Invocation, content: Vec<u8>) -> Result<Vec<u8>> {
    let name = program.argv.first().cloned().unwrap_or_default();
    let execution =
        Execution { invocation: Invocation { stdin: Some(content), ..program }, ..Execution::default() };
    let Exit { status, stdout, stderr, .. } =
        progress.answers.command(&mut progress.world, &execution, Purpose::Filter).exit?;
    let failure = || Code::Exited.with(format!("{name} exited {status}: {}", readable(stderr.trim_ascii())));
    (status == 0).then_some(stdout).ok_or_else(failure)
}

/// As a node gives it: shown as it comes, and then whole or by its end.
fn delivered(mut exit: Exit, Invocation { on_output, stdout_limit, .. }: &Invocation) -> Result<Exit> {
    if let Some(show) = on_output {
        show(Stream::Stdout, &exit.stdout);
        show(Stream::Stderr, &exit.stderr);
    }
    let cut = |bytes: &mut Vec<u8>| bytes.drain(..bytes.len().saturating_sub(TAIL_BYTES)).len() > 0;
    exit.stderr_cut = cut(&mut exit.stderr);
    match stdout_limit {
        Some(most) if exit.stdout.len() > *most => {
            return Err(Code::Limit.with(format!("the command printed more than {most} bytes")));
        }
        Some(_) => {}
        None => exit.stdout_cut = cut(&mut exit.stdout),
    }
    Ok(exit)
}

#[async_trait]
impl<A: Answers> OperatorMachine for Simulation<A> {
    async fn read_secret(&self, name: &str, source: &SecretSource, _folder: &Path) -> Result<Vec<u8>> {
        let text = self.peek_secret(name, source).filter(|text| !text.is_empty());
        text.ok_or_else(|| Code::Invalid.with("it is empty"))
    }

    fn peek_secret(&self, name: &str, _source: &SecretSource) -> Option<Vec<u8>> {
        self.secrets
            .get(name)
            .map(String::as_str)
            .or((name == STATE_KEY.0).then_some(STATE_KEY.1))
            .map(Vec::from)
    }
}

#[async_trait]
impl<A: Answers> garboard_gate::World for Simulation<A> {
    fn announce(&self, task: &Task, change: &Change) {
        self.progress.lock().announce(Made::new(task, change));
    }

    async fn recover(&self, node: &str, _claim: bool) -> Result<Recovered> {
        self.call(|progress, _| Ok(Recovered { owed: progress.owed(node)?, ..Recovered::default() })).await
    }

    async fn owe(&self, node: &str, follow_up: &str, _: &Cause) -> Result<()> {
        self.call(|progress, _| progress.owe(node, &[follow_up.into()])).await
    }

    async fn settle(&self, node: &str, follow_up: &str) -> Result<()> {
        self.call(|progress, _| {
            progress.settle(node, &[follow_up.into()])?;
            progress.checkpoint(|| format!("after clearing the follow-up {follow_up} on {node}"));
            Ok(())
        })
        .await
    }

    async fn home(&self, node: &str) -> Result<String> {
        self.call(|progress, _| Ok(progress.reach(node)?.login.home.clone())).await
    }

    async fn run(&self, execution: Execution, note: Option<Note>) -> Result<Exit> {
        let Execution { place, invocation, ends_connection, .. } = &execution;
        let Note { owes, settles, .. } = note.unwrap_or_default();
        let answering = self.call(|progress, purpose| {
            match place {
                Place::Node(node) => progress.owe(node, &owes)?,
                Place::Pod { .. } => reach_cluster(progress)?,
                Place::Operator => {}
            }
            let Reply { exit, takes } = progress.answers.command(&mut progress.world, &execution, purpose);
            let reply = match (exit, invocation.timeout.filter(|allowed| takes > *allowed)) {
                (_, Some(takes)) => Reply {
                    exit: Err(Code::Timeout.with(format!("the command was ended after {takes:?}"))),
                    takes,
                },
                (Err(error), _) if *ends_connection && error.code == Code::Unknown => {
                    Reply { exit: Ok(Exit::default()), takes }
                }
                (exit, _) => Reply { exit, takes },
            };
            if let (Place::Node(node), Ok(Exit { status: 0, .. })) = (place, &reply.exit) {
                progress.settle(node, &settles)?;
            }
            Ok(reply)
        });
        let Reply { exit, takes } = answering.await?;
        if !takes.is_zero() {
            tokio::time::sleep(takes).await;
        }
        delivered(exit?, invocation)
    }

    async fn look(&self, granted: &GrantedPath, look: Look) -> Result<Option<Seen>> {
        self.call(|progress, _| match granted {
            GrantedPath::Node { node, path, sudo } => progress.reach(node)?.look(path, *sudo, look),
            GrantedPath::Local(path) => {
                let file = progress.world.local_file(&progress.world.local_path(path), look.follow)?;
                Ok(file.map(|file| file.seen(look)))
            }
        })
        .await
    }

    async fn resolve(&self, node: &str, path: &str, _sudo: bool) -> Result<String> {
        self.call(|progress, _| Ok(progress.reach(node)?.resolve(path, true))).await
    }

    async fn entries(&self, granted: &GrantedPath) -> Result<Option<Vec<String>>> {
        self.call(|progress, _| match (file(&progress.world, granted)?.map(|file| file.kind), granted) {
            (None, _) => Ok(None),
            (Some(FileKind::Directory), GrantedPath::Node { node, path, .. }) => {
                Ok(Some(progress.reach(node)?.entries(path)))
            }
            (Some(FileKind::Directory), GrantedPath::Local(path)) => {
                Ok(Some(progress.world.local_entries(&progress.world.local_path(path))))
            }
            (
                Some(_),
                GrantedPath::Node { path, .. } | GrantedPath::Local(LocalPath { written: path, .. }),
            ) => Err(Code::Failed.with(format!("{path} is not a folder"))),
        })
        .await
    }

    async fn edit(
        &self,
        note: &Note,
        granted: &GrantedPath,
        attributes: &Attributes,
        edit: Edit,
    ) -> Result<()> {
        self.call(|progress, _| match granted {
            GrantedPath::Node { node, path, sudo } => {
                progress.owe(node, &note.owes)?;
                progress.reach(node)?.edit(path, *sudo, attributes, edit)
            }
            GrantedPath::Local(path) => progress.world.edit_locally(path, attributes, edit),
        })
        .await
    }

    async fn download(&self, from: &GrantedPath, to: &LocalPath, program: Option<Invocation>) -> Result<()> {
        self.call(|progress, _| {
            let mut content = content(&progress.world, from)?;
            if let Some(program) = program {
                content = filter(progress, program, content)?;
            }
            let private = Attributes { mode: Some(0o600), ..Attributes::default() };
            progress.world.edit_locally(to, &private, Edit::Write { content, existing: None })
        })
        .await
    }

    async fn filtered(&self, source: &LocalPath, program: Invocation) -> Result<(std::fs::File, Seen)> {
        self.call(|progress, _| {
            let made =
                filter(progress, program, content(&progress.world, &GrantedPath::Local(source.clone()))?)?;
            let copy = tempfile::tempfile().and_then(|mut copy| copy.write_all(&made).map(|()| copy));
            let seen = File::new(FileKind::File, made, ROOT).seen(Look { digest: true, ..Look::default() });
            Ok((copy.or_code(Code::Failed, &source.written)?, seen))
        })
        .await
    }

    fn upload_of(&self, source: &LocalPath, existing: Option<Metadata>) -> Result<Edit> {
        let content = content(&self.progress.lock().world, &GrantedPath::Local(source.clone()))?;
        Ok(Edit::Write { content, existing })
    }

    /// There is one cluster, wherever a module says that it is.
    fn publish(&self, Published { kubeconfig, via, server }: Published) {
        let Progress { world, is_plan, .. } = &mut *self.progress.lock();
        let text = match kubeconfig {
            KubeconfigAt::Inline(text) => Some(readable(&text)),
            KubeconfigAt::Node { node, path, .. } => world.nodes.get(&node).and_then(|node| node.text(&path)),
            KubeconfigAt::Local(path) => world.operator.text(&path.to_string_lossy()),
        };
        let options = [("via", via), ("server", server)].into_iter();
        let notes: String =
            options.filter_map(|(name, value)| Some(format!("# {name}: {}\n", value?))).collect();
        if !*is_plan {
            world.cluster.published = text.map(|text| notes + &text);
        }
    }

    async fn kube(&self, request: &KubeRequest, _body_limit: usize) -> Result<Answer> {
        self.call(|progress, purpose| {
            reach_cluster(progress)?;
            progress.answers.kube(&mut progress.world, request, purpose)
        })
        .await
    }

    async fn http(&self, exchange: Exchange, route: &Route) -> Result<Answer> {
        self.call(|progress, purpose| {
            match route {
                Route::Node(node) => _ = progress.reach(node)?,
                Route::Pod { .. } => reach_cluster(progress)?,
                Route::Host => {}
            }
            let answer = progress.answers.request(&mut progress.world, &exchange, route, purpose)?;
            Ok(if exchange.body_limit.is_some() { answer } else { Answer { body: Vec::new(), ..answer } })
        })
        .await
    }

    fn storage(&self) -> Result<Storage> {
        Ok(self.storage.clone())
    }

    fn note_stored(&self, values: &Values, key: &str) {
        let progress = &mut *self.progress.lock();
        progress.world.take_values(&progress.own_workflow, values);
        progress.checkpoint(|| format!("after storing `{key}`"));
    }

    fn is_simulated(&self) -> bool {
        true
    }

    fn note_kind(&self, api_version: &str, kind: &str) {
        self.progress.lock().answers.note_kind(api_version, kind);
    }

    fn note_secret(&self, text: &[u8]) {
        self.progress.lock().answers.note_secret(text);
    }

    fn made_up_bytes(&self, count: usize) -> Option<Vec<u8>> {
        Some(self.progress.lock().world.random_bytes(count))
    }

    fn note_generated(&self, text: &[u8]) {
        self.progress.lock().world.randoms.push(readable(text));
    }

    fn note_derived(&self, _how: &str, input: &[u8], output: &[u8]) {
        let (randoms, input, output) =
            (&mut self.progress.lock().world.randoms, readable(input), readable(output));
        let is_in = |text: &str| randoms.iter().any(|random| text.contains(random));
        if is_in(&input) && !is_in(&output) {
            randoms.push(output);
        }
    }
}
