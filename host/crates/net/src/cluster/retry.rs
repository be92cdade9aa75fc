//! Sending a request, and sending it again where client-go would.

use std::time::Duration;

use bytes::Bytes;
use garboard_effect::{Answer, Code, Error, Result};
use http::header::UPGRADE;
use http::{Method, Request};
use serde_json::Value as Json;

use super::Cluster;
use super::pool::Reply;
use crate::failure::Failure;

const RETRIES: u32 = 10;
/// Priority and fairness asks for 32 seconds at most.
const LONGEST_WAIT: Duration = Duration::from_secs(32);

impl Cluster {
    pub(super) async fn send(&self, request: Request<Bytes>, body_limit: usize) -> Result<Reply> {
        // A command in a pod starts with a GET too.
        let is_read = request.method() == Method::GET && !request.headers().contains_key(UPGRADE);
        let (mut retries, mut may_renew) = (0, true);
        // A server's error on a write, which leaves open whether the write was stored.
        let mut in_doubt = None;
        let outcome = loop {
            let outcome = self.attempt(&request, body_limit, &mut may_renew).await;
            let wait = match &outcome {
                Ok(reply) => asked_wait(&reply.answer),
                Err(Failure::Unsent(_)) => Some(backoff(retries)),
                Err(Failure::Lost(_)) if is_read => Some(backoff(retries)),
                Err(_) => None,
            };
            let Some(wait) = wait.filter(|_| retries < RETRIES) else { break outcome.map_err(Error::from) };
            tracing::debug!(retries, ?wait, "sending a request again");
            if let Ok(reply) = outcome
                && !is_read
                && !is_refusal(&reply.answer)
            {
                in_doubt = Some(reply);
            }
            if self.source.stop.run_until_cancelled(tokio::time::sleep(wait)).await.is_none() {
                break Err(Error::stopped());
            }
            retries += 1;
        };
        match outcome {
            Ok(reply) if reply.answer.status < 300 => Ok(reply),
            failure => in_doubt.map_or(failure, Ok),
        }
    }

    /// A request whose credentials were refused has done nothing, so it goes again with new ones.
    async fn attempt(
        &self,
        request: &Request<Bytes>,
        body_limit: usize,
        may_renew: &mut bool,
    ) -> Result<Reply, Failure> {
        let turn = tokio::select! {
            biased;
            turn = self.turns.take(|| self.sessions.last_renewal()) => turn?,
            () = self.source.stop.cancelled() => return Err(Error::stopped().into()),
        };
        let unsent = |error: Error| match error.code {
            Code::Stopped => error,
            _ => Error { code: Code::Unreachable, ..error },
        };
        let session = self.sessions.current(None).await.map_err(unsent)?;
        let mut reply = session.send(request, body_limit).await?;
        if reply.answer.status == 401 && std::mem::take(may_renew) {
            let renewed = self.sessions.current(Some(&session)).await.map_err(unsent)?;
            if !renewed.credential.is_like(&session.credential) {
                reply = renewed.send(request, body_limit).await?;
            }
        }
        self.turns.answered(turn, reply.answer.status == 429 && asked_wait(&reply.answer).is_some());
        Ok(reply)
    }
}

/// A proxy also answers 503 when it has passed a request on and lost the reply.
fn is_refusal(answer: &Answer) -> bool {
    let is_servers_own =
        || serde_json::from_slice(&answer.body).is_ok_and(|body: Json| body["kind"] == "Status");
    answer.status == 429 || answer.status == 503 && is_servers_own()
}

/// None at first, since a connection that the server had closed is the usual cause.
fn backoff(retries: u32) -> Duration {
    Duration::from_millis(25 * ((1 << retries) - 1)).min(Duration::from_secs(1))
}

fn asked_wait(answer: &Answer) -> Option<Duration> {
    if answer.status != 429 && answer.status < 500 {
        return None;
    }
    let (_, seconds) = answer.headers.iter().find(|(name, _)| name == "retry-after")?;
    let wait = Duration::from_secs(seconds.trim().parse().ok()?).min(LONGEST_WAIT);
    // Whoever evicts a pod waits for its budget, and says so meanwhile.
    let status: Json = serde_json::from_slice(&answer.body).unwrap_or_default();
    let mut causes = status["details"]["causes"].as_array().into_iter().flatten();
    (!causes.any(|cause| cause["reason"] == "DisruptionBudget")).then_some(wait)
}
