//! The engine's answer to a guest that asks to take care.

use std::sync::{Arc, Weak};

use async_trait::async_trait;
use garboard_effect::{Care, Code, Result};

use crate::{disruption::Holder, run::Run, step::Step};

pub(crate) struct TaskCare {
    run: Arc<Run>,
    step: Arc<Step>,
    /// Weak, so that slots are given up when the task ends, however long the gate keeps this.
    holder: Weak<Holder>,
}

impl TaskCare {
    fn holder(&self) -> Result<Arc<Holder>> {
        self.holder.upgrade().ok_or_else(|| Code::Stopped.with("the stage has ended"))
    }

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
        self.run.slots.check_quorum(node)?;
        self.holder()?.take(node).await
    }

    async fn before_change(&self) -> Result<()> {
        self.run.begin_disruption(&self.step, &*self.holder()?).await
    }
}
