//! Consent to destroy data, and the engine's answer to a guest that asks to take care.

use std::{
    collections::HashSet,
    sync::{Arc, Weak},
};

use async_trait::async_trait;
use garboard_effect::{Care, Code, Gate, Result};
use tokio::sync::Mutex;

use crate::{disruption::Holder, run::Run, step::Step};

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
            () = gate.stopped() => Err(Code::Stopped.with("the run was stopped")),
            answer = asking => answer,
        }
    }
}

pub(crate) struct TaskCare {
    run: Arc<Run>,
    step: Arc<Step>,
    /// Weak, so that places are given up when the task ends, however long the gate keeps this.
    holder: Weak<Holder>,
}

impl TaskCare {
    pub fn new(run: Arc<Run>, step: Arc<Step>, holder: &Arc<Holder>) -> Self {
        Self { run, step, holder: Arc::downgrade(holder) }
    }
}

#[async_trait]
impl Care for TaskCare {
    async fn destroy(&self, what: &str) -> Result<()> {
        // A destructive stage was agreed to before the run began.
        if self.run.gate.is_plan() || self.step.stage.destructive {
            return Ok(());
        }
        self.run.asker.ask(&format!("let {} destroy data ({what})", self.step.name), &*self.run.gate).await
    }

    async fn disrupt(&self, node: &str) -> Result<()> {
        self.run.places.check_quorum(node)?;
        self.holder.upgrade().ok_or_else(|| Code::Stopped.with("the stage has ended"))?.take(node).await
    }
}
