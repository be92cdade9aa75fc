//! One node's connections: made on first use, again when lost, and more when sshd limits sessions.

use std::sync::Arc;

use async_trait::async_trait;
use futures::FutureExt;
use garboard_effect::{ByteStream, Channel, Code, Dialer, Link, Result};
use parking_lot::Mutex;

use crate::candidates::Candidates;
use crate::failure::Refusal;
use crate::flight::Flight;
use crate::way::Way;

const MAX_CONNECTIONS: usize = 32;
/// How often one call finds its connection lost before it gives up.
const MAX_LOSSES: usize = 3;

#[derive(Default)]
struct Pool(Mutex<Vec<Way>>);

impl Pool {
    fn first_but(&self, tried: &[Way]) -> Option<Way> {
        let mut ways = self.0.lock();
        ways.retain(Way::is_alive);
        ways.iter().find(|way| !tried.iter().any(|other| other.is(way))).cloned()
    }
}

/// The way to one node over SSH. Its errors name the node.
pub struct SshLink {
    pub(crate) candidates: Arc<Candidates>,
    pool: Arc<Pool>,
    connecting: Flight<Result<Way>>,
}

impl SshLink {
    pub(crate) fn new(candidates: Candidates) -> Self {
        Self { candidates: candidates.into(), pool: Arc::default(), connecting: Flight::default() }
    }

    /// Connects now, unless connected.
    pub async fn connect(&self) -> Result<()> {
        self.way(&[]).await.map(drop)
    }

    /// Options with which OpenSSH's `ssh` or `scp`, given the node's address, reaches the node as
    /// this link does: by the user and route that last worked, or else the first ones. They name a
    /// temporary file that lasts as long as the link, and carry no password.
    pub fn openssh_args(&self) -> Result<Vec<String>> {
        self.candidates.openssh_args()
    }

    async fn way(&self, tried: &[Way]) -> Result<Way> {
        if let Some(way) = self.pool.first_but(tried) {
            return Ok(way);
        }
        let (candidates, pool, tried) = (self.candidates.clone(), self.pool.clone(), tried.to_vec());
        let connect = async move {
            // Another caller's attempt may have ended since we looked.
            if let Some(way) = pool.first_but(&tried) {
                return Ok(way);
            }
            let way = candidates.connect().await?;
            pool.0.lock().push(way.clone());
            Ok(way)
        };
        self.connecting.join(connect.boxed()).await
    }

    /// A refusal means that nothing has started, so another connection may be tried.
    async fn on_some_way<T, F>(&self, attempt: &str, start: impl Fn(Way) -> F) -> Result<T>
    where
        F: Future<Output = Result<T, Refusal>>,
    {
        let (mut tried, mut losses) = (Vec::new(), 0);
        loop {
            let way = self.way(&tried).await?;
            match start(way.clone()).await {
                Ok(started) => return Ok(started),
                Err(Refusal::Full) if tried.len() + 1 < MAX_CONNECTIONS => {}
                Err(Refusal::Lost) if losses + 1 < MAX_LOSSES => losses += 1,
                Err(refusal) => {
                    return Err(
                        Code::Unreachable.with(format!("{}: {attempt}: {refusal}", self.candidates.name))
                    );
                }
            }
            if !tried.iter().any(|other| other.is(&way)) {
                tried.push(way);
            }
        }
    }
}

#[async_trait]
impl Dialer for SshLink {
    async fn dial(&self, host: &str, port: u16) -> Result<Box<dyn ByteStream>> {
        let bare = host.trim_matches(['[', ']']);
        let attempt = format!("open a tunnel to {host}:{port}");
        self.on_some_way(&attempt, |way| async move { way.dial(bare, port).await }).await
    }
}

#[async_trait]
impl Link for SshLink {
    async fn open(&self, command: &str, pty: bool) -> Result<Channel> {
        self.on_some_way("start a session", |way| async move { way.open(command, pty).await }).await
    }

    async fn close(&self) {
        let ways = std::mem::take(&mut *self.pool.0.lock());
        for way in ways {
            way.close().await;
        }
    }
}
