//! Consent to destroy data.

use std::{collections::HashSet, sync::Arc};

use async_trait::async_trait;
use garboard_effect::{Code, Error, Gate, Result};
use tokio::sync::Mutex;

/// Asks the operator whether data may be destroyed.
#[async_trait]
pub trait Consent: Send + Sync {
    /// `what` is a phrase such as `run the destructive stage kubeadm/reset on cp-1, cp-2`.
    async fn confirm(&self, what: &str) -> bool;
}

/// Asks one question at a time, and none twice.
pub(crate) struct Asker {
    consent: Arc<dyn Consent>,
    /// What was agreed to; `None` after a refusal, which holds for the rest of the run.
    agreed: Mutex<Option<HashSet<String>>>,
}

impl Asker {
    pub fn new(consent: Arc<dyn Consent>) -> Self {
        Self { consent, agreed: Mutex::new(Some(HashSet::new())) }
    }

    pub async fn ask(&self, what: &str, gate: &dyn Gate) -> Result<()> {
        let asking = async {
            let mut agreed = self.agreed.lock().await;
            if let Some(agreed) = &mut *agreed
                && (agreed.contains(what) || self.consent.confirm(what).await)
            {
                agreed.insert(what.to_owned());
                return Ok(());
            }
            *agreed = None;
            Err(Code::Waiting.with(format!(
                "there is no consent to {what}; type the environment's name on a terminal, or add --yes"
            )))
        };
        tokio::select! {
            biased;
            () = gate.stopped() => Err(Error::stopped()),
            answer = asking => answer,
        }
    }
}
