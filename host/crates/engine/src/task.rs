//! One stage for one node: its attempts, each in a fresh instance and under its timeout.

use std::{panic::AssertUnwindSafe, sync::Arc, time::Duration};

use futures::FutureExt;
use garboard_effect::{
    APPLY, Code, Deadline, Event, MODULE_FORMAT, Node, Outcome, Result, RunRequest, Scope, Task, Verdict,
};
use serde_json::Value as Json;
use tokio::time::{Instant, sleep};

use crate::{care::TaskCare, disruption::Holder, run::Run, step::Step};

const TIMEOUT: Duration = Duration::from_secs(60 * 60);
const RETRY_DELAY: Duration = Duration::from_secs(2);
/// For a guest to see that its command timed out, and say so in its own words.
const GRACE: Duration = Duration::from_secs(5);

/// Trying again could do a change twice, or can't go any better.
const FINAL: [Code; 6] =
    [Code::Unknown, Code::Denied, Code::Invalid, Code::Waiting, Code::Stopped, Code::Limit];

impl Run {
    pub async fn task(self: Arc<Self>, step: Arc<Step>, node: Option<Arc<Node>>, holder: Arc<Holder>) {
        let task = Task { stage: step.name.clone(), node: node.as_ref().map(|node| node.name.clone()) };
        self.gate.emit(Event::TaskStarted { task: task.clone() });
        let started = Instant::now();
        let care = Arc::new(TaskCare::new(self.clone(), step.clone(), &holder));

        let attempts = AssertUnwindSafe(self.attempts(&step, node.as_deref(), &task, care)).catch_unwind();
        let (outcome, error) = match attempts.await {
            Ok(Ok(verdict)) => (verdict.outcome, verdict.error),
            Ok(Err(error)) => (Outcome::Failed, Some(error)),
            Err(_) => (Outcome::Unknown, Some(Code::Unknown.with("a bug in Garboard ended this task"))),
        };
        let has_failed = !matches!(outcome, Outcome::Unchanged | Outcome::Changed | Outcome::AfterApply);
        if has_failed {
            holder.fail();
        } else if let Some(node) = task.node.as_ref().filter(|_| step.stage.destructive) {
            self.forget_disruption(node).await;
        }
        if step.rolling.is_none() && !matches!(outcome, Outcome::Unknown | Outcome::Skipped) {
            self.end_disruption(&step, &holder, has_failed).await;
        }
        self.ended(&step, task.node.as_deref(), outcome, started.elapsed(), error);
    }

    async fn attempts(
        &self,
        step: &Step,
        node: Option<&Node>,
        task: &Task,
        care: Arc<TaskCare>,
    ) -> Result<Verdict> {
        if let Some(node) = node.filter(|_| step.stage.disruptive) {
            self.slots.check_quorum(&node.name)?;
        }
        let settings = step.member.settings(node)?;
        let mut request = RunRequest {
            format: MODULE_FORMAT,
            environment: &self.script.environment,
            action: if step.follows { APPLY } else { &self.script.action },
            stage: &step.stage.name,
            node,
            settings: settings
                .pointer(step.stage.settings_at.as_deref().unwrap_or(""))
                .unwrap_or(&Json::Null),
            shared_settings: step.stage.shared_settings_at.as_ref().and_then(|at| settings.pointer(at)),
            parameters: &step.stage.parameters,
            chosen: self.script.chosen.as_deref(),
            plan: self.gate.is_plan(),
            attempt: 1,
        };
        let mut changed = false;
        loop {
            let mut verdict = self.attempt(step, &request, task, care.clone()).await?;
            changed |= verdict.changed;
            if changed && verdict.outcome == Outcome::Unchanged {
                verdict.outcome = Outcome::Changed;
            }
            let may_retry = verdict.outcome == Outcome::Failed
                && request.attempt <= step.stage.retries
                && !request.plan
                && !self.gate.is_stopped();
            let Some(error) = verdict.error.clone().filter(|error| may_retry && !FINAL.contains(&error.code))
            else {
                return Ok(verdict);
            };
            request.attempt += 1;
            self.gate.emit(Event::Retry { task: task.clone(), attempt: request.attempt, error });
            tokio::select! {
                biased;
                () = self.gate.stopped() => return Ok(verdict),
                () = sleep(step.stage.retry_delay.unwrap_or(RETRY_DELAY)) => {}
            }
        }
    }

    async fn attempt(
        &self,
        step: &Step,
        request: &RunRequest<'_>,
        task: &Task,
        care: Arc<TaskCare>,
    ) -> Result<Verdict> {
        let (member, timeout) = (&step.member, step.stage.timeout.unwrap_or(TIMEOUT));
        let deadline = Arc::new(Deadline::after(timeout));
        let scope = Scope {
            workflow: member.id.clone(),
            task: task.clone(),
            deadline: deadline.clone(),
            care,
            has_every_stage: self.script.has_every_stage,
        };
        let instance = self.gate.instance(scope)?;
        let guest = member.module.run(request, instance.clone(), member.entry.limits);
        let result = tokio::select! {
            biased;
            result = guest => result.map_err(|error| step.locate(error)),
            () = deadline.passed_by(GRACE) => {
                let timeout = humantime::format_duration(timeout);
                Err(Code::Timeout.with(format!("the stage did not end within its timeout of {timeout}")))
            }
        };
        Ok(instance.finish(result).await)
    }
}
