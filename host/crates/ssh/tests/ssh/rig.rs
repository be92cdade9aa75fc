//! A bed, a connector that records its notes, and short ways to use them.

use std::fs;
use std::ops::Deref;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use async_trait::async_trait;
use garboard_bed::sshd::{Spec, SshNodes, keygen, output_of};
use garboard_effect::{Channel, Code, LazyText, Link, Node};
use garboard_environment::{Ssh, Transport};
use garboard_ssh::{Connector, SshLink};
use tokio::io::{AsyncReadExt, AsyncWriteExt};

pub const TRANSPORTS: [Transport; 2] = [Transport::Builtin, Transport::System];

/// A secret's text is its name, with the line end that a file would have.
struct Secret(String);

#[async_trait]
impl LazyText for Secret {
    async fn text(&self) -> garboard_effect::Result<Vec<u8>> {
        Ok(format!("{}\n", self.0).into())
    }
}

pub struct Rig {
    bed: SshNodes,
    pub connector: Connector,
    pub notes: Arc<Mutex<Vec<String>>>,
}

impl Deref for Rig {
    type Target = SshNodes;

    fn deref(&self) -> &SshNodes {
        &self.bed
    }
}

impl Rig {
    pub fn new(specs: impl IntoIterator<Item = Spec>) -> Self {
        let notes = Arc::<Mutex<Vec<String>>>::default();
        let sink = notes.clone();
        let connector = Connector::new(
            Arc::new(|name| Arc::new(Secret(name.into()))),
            Arc::new(move |note| sink.lock().unwrap().push(note)),
        );
        let bed = SshNodes::start(specs).unwrap();
        Self { connector: connector.with_prompt(None).with_cache(bed.dir().join("cache")), bed, notes }
    }

    pub fn plain(names: &[&str]) -> Self {
        Self::new(names.iter().map(|name| Spec::new(name)))
    }

    /// Answers prompts from a list, and returns the questions so far.
    pub fn answer(&self, answers: &'static [&str]) -> Arc<Mutex<Vec<String>>> {
        let questions = Arc::<Mutex<Vec<String>>>::default();
        let asked = questions.clone();
        self.connector.clone().with_prompt(Some(Arc::new(move |question| {
            let mut asked = asked.lock().unwrap();
            asked.push(question.into());
            answers.get(asked.len() - 1).map(ToString::to_string)
        })));
        questions
    }

    pub fn file(&self, text: &str) -> PathBuf {
        let (_, path) = tempfile::NamedTempFile::new_in(self.dir()).unwrap().keep().unwrap();
        fs::write(&path, text).unwrap();
        path
    }

    /// Settings whose ssh_config has `first` before the bed's own.
    pub fn with(&self, first: &str) -> Ssh {
        self.configured(&format!("{first}\n{}", read(self.ssh_config())))
    }

    /// Like `with`, but without the bed's client key.
    pub fn keyless(&self, first: &str) -> Ssh {
        let own = read(self.ssh_config()).replace(self.client_key().to_str().unwrap(), "none");
        self.configured(&format!("{first}\n{own}"))
    }

    fn configured(&self, text: &str) -> Ssh {
        Ssh {
            config: Some(self.file(text)),
            connect_timeout: Some(Duration::from_secs(90)),
            ..Ssh::default()
        }
    }

    pub fn by(&self, transport: Transport) -> Ssh {
        Ssh { transport: Some(transport), ..self.with("") }
    }

    pub fn link(&self, name: &str, ssh: &Ssh) -> Arc<SshLink> {
        self.connector.link(&Node { name: name.into(), address: name.into(), ..Node::default() }, ssh)
    }

    /// Panics unless a command runs on that very node.
    pub async fn reaches(&self, name: &str, ssh: &Ssh) {
        let link = self.link(name, ssh);
        assert_eq!(run(&link, "pwd").await, self.node(name).home().to_str().unwrap());
        link.close().await;
    }

    /// Panics unless connecting fails with this code and all these words.
    pub async fn refuses(&self, name: &str, ssh: &Ssh, code: Code, words: &[&str]) -> String {
        let error = self.link(name, ssh).connect().await.expect_err("it connected");
        assert!(error.code == code && words.iter().all(|word| error.message.contains(word)), "{error:?}");
        error.message
    }

    pub fn key(&self, name: &str, kind: &str, passphrase: &str) -> PathBuf {
        let path = self.dir().join(name);
        keygen(&path, kind, passphrase).unwrap();
        path
    }

    /// Makes this the only line of every node's authorized_keys.
    pub fn authorize(&self, line: &str) {
        self.nodes().iter().for_each(|node| fs::write(node.authorized_keys(), line).unwrap());
    }

    pub fn has_noted(&self, text: &str) -> bool {
        self.notes.lock().unwrap().iter().any(|note| note.contains(text))
    }

    /// A ProxyCommand that goes through a node.
    pub fn through(&self, gate: &str) -> String {
        format!("ssh -F '{}' -W '[%h]:%p' {gate}", self.ssh_config().display())
    }

    pub fn host(&self, name: &str) -> String {
        format!("[127.0.0.1]:{}", self.node(name).port())
    }
}

pub fn builtin(ssh: Ssh) -> Ssh {
    Ssh { transport: Some(Transport::Builtin), ..ssh }
}

pub fn list(items: &[&str]) -> Vec<String> {
    items.iter().map(ToString::to_string).collect()
}

pub fn read(path: impl AsRef<Path>) -> String {
    fs::read_to_string(path).unwrap()
}

pub fn public(key: &Path) -> String {
    read(key.with_extension("pub"))
}

pub fn ssh_keygen(args: &[&str], file: &Path) -> String {
    output_of(Command::new("ssh-keygen").args(args).arg(file)).unwrap()
}

pub fn fingerprint(key: &Path) -> String {
    ssh_keygen(&["-lf"], key).split(' ').nth(1).unwrap().into()
}

pub async fn run(link: &SshLink, command: &str) -> String {
    let mut channel = link.open(command, false).await.unwrap();
    let mut output = String::new();
    channel.stdout.read_to_string(&mut output).await.unwrap();
    output.trim().into()
}

/// For a channel that runs `cat`.
pub async fn echoes(channel: &mut Channel, bytes: &[u8]) {
    channel.stdin.write_all(bytes).await.unwrap();
    let mut echo = vec![0; bytes.len()];
    channel.stdout.read_exact(&mut echo).await.unwrap();
    assert_eq!(echo, bytes);
}

pub async fn eventually(condition: impl Fn() -> bool) {
    let poll = async {
        while !condition() {
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
    };
    tokio::time::timeout(Duration::from_secs(90), poll).await.expect("it never happened");
}
