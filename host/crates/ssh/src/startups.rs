//! Starts no more connections at once than a server takes, and starts again those that are dropped.

use std::path::Path;
use std::time::Duration;

use tokio::sync::Semaphore;
use tokio::time::{Instant, sleep};

use crate::failure::{Failure, Kind};
use crate::registry::Registry;
use crate::target::{Proxy, Target};

/// Below the 10 unauthenticated connections at which a stock sshd starts to drop them.
const AT_ONCE: u32 = 8;
/// So many are made however long each takes, and more only within the connection's timeout.
const LEAST_RETRIES: u32 = 2;
const MOST_RETRIES: u32 = 7;

/// The handshakes under way with each server.
#[derive(Default)]
pub struct Startups(Registry<String, Semaphore>);

/// Where a ProxyCommand leads can't be known, so all that run one program count as one server.
fn server(first_hop: &Target) -> String {
    match &first_hop.proxy {
        Proxy::Command(command) => {
            let program = command.split_whitespace().find(|word| *word != "exec").unwrap_or_default();
            Path::new(program).file_name().unwrap_or_default().to_string_lossy().into_owned()
        }
        _ => format!("{}:{}", first_hop.host, first_hop.port),
    }
}

impl Startups {
    /// `first_hop` is the first host that each try shakes hands with. `prepare` runs before each
    /// try and outside its turn, so it may start connections of its own.
    pub async fn start<
        T,
        P,
        F: Future<Output = Result<P, Failure>>,
        G: Future<Output = Result<T, Failure>>,
    >(
        &self,
        first_hop: &Target,
        prepare: impl Fn() -> F,
        connect: impl Fn(P) -> G,
    ) -> Result<T, Failure> {
        let turns = self.0.get(server(first_hop), || Semaphore::new(AT_ONCE as usize));
        // Only the server's time counts, not the wait for our own other handshakes.
        let (mut spent, mut retries) = (Duration::ZERO, 0);
        loop {
            let prepared = prepare().await?;
            // A server that has dropped us gets one handshake at a time.
            let turn = turns.acquire_many(if retries == 0 { 1 } else { AT_ONCE }).await;
            let began = Instant::now();
            if retries > 0 {
                // Within the turn, so that the server has freed the place of the login before.
                sleep(Duration::from_millis(10 << retries.min(3))).await;
            }
            let failure = match connect(prepared).await {
                Err(failure) if failure.kind == Kind::Dropped => failure,
                outcome => return outcome,
            };
            drop(turn);
            spent += began.elapsed();
            if retries == MOST_RETRIES || (retries >= LEAST_RETRIES && spent >= first_hop.timeout) {
                let hint =
                    "sshd also does that past MaxStartups, and after failed logins (PerSourcePenalties)";
                return Err(failure.kind.because(format!("{failure}, in {} tries; {hint}", retries + 1)));
            }
            retries += 1;
            sleep(Duration::from_millis(10 << retries)).await;
        }
    }
}
