//! Work that runs beside the guest, or side by side.

use std::sync::Arc;

use futures::{
    FutureExt,
    future::{Shared, try_join_all},
};
use garboard_effect::{Limits, Result};
use tokio::{sync::oneshot, task::JoinSet};

use crate::{
    failure,
    held::{Budget, Held, Weight},
};

/// The outer error is a passed limit, which ends the guest. The inner is the work's own.
type Ended<T> = Result<Arc<Held<Result<T>>>>;

/// A guest's handle to started work. The work goes on if this is dropped.
pub struct Job<T>(Shared<oneshot::Receiver<Ended<T>>>);

impl<T: Clone> Job<T> {
    /// Gives the same result each time.
    pub(crate) async fn wait(&self) -> wasmtime::Result<Result<T>> {
        Ok(self.0.clone().await??.value.clone())
    }
}

pub(crate) struct Jobs {
    running: JoinSet<()>,
    budget: Budget,
    limits: Limits,
}

impl Jobs {
    pub fn new(budget: Budget, limits: Limits) -> Self {
        Self { running: JoinSet::new(), budget, limits }
    }

    /// A running job counts as a handle, even once the guest has dropped its own.
    pub fn start<A, T, F>(&mut self, input: Held<A>, work: impl FnOnce(A) -> F) -> Result<Job<T>>
    where
        T: Weight + Send + Sync + 'static,
        F: Future<Output = Result<T>> + Send + 'static,
    {
        while self.running.try_join_next().is_some() {}
        if self.running.len() >= self.limits.handles {
            return Err(failure::too_many_handles(&self.limits));
        }
        let (sender, receiver) = oneshot::channel();
        let (work, charge, budget) = (work(input.value), input.charge, self.budget.clone());
        self.running.spawn(async move {
            let result = work.await;
            drop(charge);
            // Nobody listens if the guest dropped the job.
            let _ = sender.send(budget.hold(result).map(Arc::new));
        });
        Ok(Job(receiver.shared()))
    }

    /// Does all of the work at once. Results are in the same order.
    pub async fn all<A, T, F>(&self, inputs: Vec<Held<A>>, work: impl Fn(A) -> F) -> Result<Vec<Result<T>>>
    where
        T: Weight,
        F: Future<Output = Result<T>>,
    {
        let each = inputs.into_iter().map(|Held { value, charge }| {
            work(value).map(|result| {
                drop(charge);
                self.budget.hold(result)
            })
        });
        let results = try_join_all(each.collect::<Vec<_>>()).await?;
        Ok(results.into_iter().map(|held| held.value).collect())
    }

    pub async fn finish(mut self) {
        while self.running.join_next().await.is_some() {}
    }

    /// Stops waiting for them. The gate sees each change that has started to its end.
    pub async fn abandon(mut self) {
        self.running.shutdown().await;
    }
}
