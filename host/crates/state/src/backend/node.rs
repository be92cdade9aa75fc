//! A state folder on a node. Each operation is one request, which runs node.sh.

use std::{sync::Arc, time::Duration};

use async_trait::async_trait;
use garboard_effect::{Code, Error, Result};
use garboard_shell::{Exit, Invocation, NodeShell};
use jiff::Timestamp;
use tokio::sync::OnceCell;

use super::{Appended, Backend, Lock, journal_file};

const SCRIPT: &str = include_str!("node.sh");
const ELSEWHERE: &str = include_str!("elsewhere.sh");
const NO: i32 = 70;
const SHORT: i32 = 71;
const HIDDEN: i32 = 71;
const TIMEOUT: Duration = Duration::from_secs(120);
const LARGEST_FILE: usize = 1 << 30;

pub(crate) struct OnNode {
    shell: Arc<NodeShell>,
    sudo: bool,
    folder: OnceCell<String>,
}

impl OnNode {
    pub fn new(shell: Arc<NodeShell>, sudo: bool) -> Self {
        Self { shell, sudo, folder: OnceCell::new() }
    }

    pub fn name(&self) -> &str {
        &self.shell.config().node
    }

    /// Durably writes `run`'s journal at `offset`. `Done` means that `holder` held the lock after
    /// the write, so whoever takes over will read it.
    pub async fn append(&self, holder: &str, run: &str, offset: u64, bytes: &[u8]) -> Result<Appended> {
        let (name, offset, size) = (journal_file(run), offset.to_string(), bytes.len().to_string());
        Ok(match self.ask("writing", &name, &["append", holder, run, &offset, &size], Some(bytes)).await? {
            None => Appended::Fenced,
            Some(exit) if exit.status == SHORT => {
                let size = String::from_utf8_lossy(&exit.stdout).trim().parse();
                Appended::Short(size.map_err(|_| self.garbled(&name))?)
            }
            Some(_) => Appended::Done,
        })
    }

    /// Root's folder for notes, and the name of the link by which a user's state is found.
    async fn signposts(&self) -> Result<[String; 2]> {
        let base = self.shell.notes_dir(true).await?;
        let pointer = format!("garboard-state{}-{}", base.replace('/', "-"), self.shell.config().environment);
        Ok([base, pointer])
    }

    /// The folder depends on the login. Two logins with a state and a lock each would keep no runs
    /// apart, so it is refused if another has this environment's.
    async fn find_folder(&self) -> Result<String> {
        let (node, name) = (self.name(), &self.shell.config().environment);
        let (notes, [base, pointer]) = (self.shell.notes_dir(self.sudo).await?, self.signposts().await?);
        let as_root = format!("`state: {{ node: {node}, sudo: true }}`");
        if notes != base && !notes.ends_with("/.garboard") {
            return Err(Code::Invalid.with(format!("this login has no home to keep it in; write {as_root}")));
        }
        let (folder, roots) = (format!("{notes}/_state/{name}"), format!("{base}/_state/{name}"));
        let argv = ["sh", "-c", ELSEWHERE, "garboard-state", &folder, &base, name, &pointer];
        let look = async |sudo| self.shell.observe(&Invocation { sudo, ..Invocation::new(argv) }).await;
        let mut found = look(self.sudo).await?;
        if found.status == HIDDEN {
            match look(true).await {
                Err(error) if error.code == Code::Denied => {}
                seen => found = seen?,
            }
        }
        let hint = match String::from_utf8_lossy(&found.stdout).trim_end() {
            "" => return Ok(folder),
            other if other == roots => format!("root has it in {roots}; write {as_root}"),
            other => format!(
                "another login has it in {other}. Log in as that user; or, for a state that all share, \
                 move it to {roots} while no run is going, and write {as_root}"
            ),
        };
        Err(Code::Invalid.with(format!("this login would keep it in {folder}, but {hint}")))
    }

    /// `None` is the script's "no".
    async fn ask(
        &self,
        verb: &str,
        name: &str,
        words: &[&str],
        stdin: Option<&[u8]>,
    ) -> Result<Option<Exit>> {
        let explain = |error: Error| error.context(format_args!("{verb} {}", self.location(name)));
        let folder = self.folder.get_or_try_init(|| self.find_folder()).await.map_err(explain)?;
        let invocation = Invocation {
            stdin: stdin.map(<[u8]>::to_vec),
            sudo: self.sudo,
            stdout_limit: Some(LARGEST_FILE),
            ..Invocation::new(["sh", "-c", SCRIPT, "garboard-state", folder].iter().chain(words).copied())
        };
        let late = || Code::Timeout.with(format!("no answer in {} seconds", TIMEOUT.as_secs()));
        let exit = tokio::time::timeout(TIMEOUT, self.shell.observe(&invocation)).await;
        let exit = exit.unwrap_or_else(|_| Err(late())).map_err(explain)?;
        match exit.status {
            0 | SHORT => Ok(Some(exit)),
            NO => Ok(None),
            status => {
                let stderr = String::from_utf8_lossy(&exit.stderr);
                let cause = stderr.lines().next().map_or_else(|| format!("status {status}"), str::to_owned);
                let hint =
                    if cause.contains("No space") { "; free some space there and run again" } else { "" };
                Err(explain(Code::Failed.with(cause + hint)))
            }
        }
    }

    async fn each(&self, verb: &str, operation: &str, names: &[String]) -> Result<()> {
        for names in names.chunks(500) {
            let words: Vec<_> = [operation].into_iter().chain(names.iter().map(String::as_str)).collect();
            self.ask(verb, "journal", &words, None).await?;
        }
        Ok(())
    }

    fn garbled(&self, name: &str) -> Error {
        Code::Failed.with(format!("reading {}: the node's answer makes no sense", self.location(name)))
    }
}

#[async_trait]
impl Backend for OnNode {
    fn location(&self, name: &str) -> String {
        match self.folder.get() {
            Some(folder) => format!("{}:{folder}/{name}", self.name()),
            None => format!("the state on {}", self.name()),
        }
    }

    async fn read(&self, name: &str) -> Result<Option<Vec<u8>>> {
        Ok(self.ask("reading", name, &["read", name], None).await?.map(|exit| exit.stdout))
    }

    async fn journal_names(&self) -> Result<Vec<String>> {
        let exit = self.ask("listing", "journal", &["list"], None).await?.unwrap_or_default();
        Ok(String::from_utf8_lossy(&exit.stdout).lines().map(str::to_owned).collect())
    }

    async fn lock(&self, _may_write: bool) -> Result<Option<Lock>> {
        let Some(exit) = self.ask("reading", "lock", &["lock"], None).await? else { return Ok(None) };
        parse_lock(&exit.stdout).map(Some).ok_or_else(|| self.garbled("lock"))
    }

    async fn acquire(&self, run: &str, lease: &[u8]) -> Result<bool> {
        let explain = |error: Error| error.context(format_args!("taking {}", self.location("lock")));
        let (size, [base, pointer]) = (lease.len().to_string(), self.signposts().await.map_err(explain)?);
        Ok(self
            .ask("taking", "lock", &["acquire", run, &size, &base, &pointer], Some(lease))
            .await?
            .is_some())
    }

    async fn evict(&self, run: &str) -> Result<()> {
        self.ask("removing", &format!("lock/{run}"), &["evict", run], None).await.map(drop)
    }

    async fn replace(&self, holder: &str, name: &str, bytes: &[u8]) -> Result<bool> {
        let size = bytes.len().to_string();
        Ok(self.ask("writing", name, &["replace", holder, name, &size], Some(bytes)).await?.is_some())
    }

    async fn touch(&self, names: &[String]) -> Result<()> {
        self.each("marking files in", "touch", names).await
    }

    async fn remove(&self, names: &[String]) -> Result<()> {
        self.each("removing files from", "remove", names).await
    }
}

fn parse_lock(answer: &[u8]) -> Option<Lock> {
    let mut parts = answer.splitn(4, |&byte| byte == b'\n');
    let mut time = || Timestamp::from_second(str::from_utf8(parts.next()?).ok()?.parse().ok()?).ok();
    let (now, renewed) = (time()?, time()?);
    let run = str::from_utf8(parts.next()?).ok().filter(|run| !run.is_empty())?.to_owned();
    Some(Lock { run, lease: parts.next()?.to_vec(), renewed, now })
}
