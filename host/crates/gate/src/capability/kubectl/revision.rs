//! An object before and after a change, as a person is shown it and as a plan goes on with it.

use garboard_effect::{Code, Result};
use serde_json::Value as Json;

use super::conceal::{self, essence};
use super::locate::Located;
use super::read;
use super::rebase::rebase;
use crate::instance::Guest;
use crate::world::Sensitive;

/// A controller that writes between our read and our write makes us begin again.
const ATTEMPTS: usize = 8;

pub struct Comparison {
    /// These two are without what the server keeps for itself.
    pub before: Option<Json>,
    pub after: Json,
    /// All of the object after the change.
    pub new: Json,
    /// False where only the server could merge this change with an earlier one of the plan.
    pub is_certain: bool,
    asked: Json,
    with_status: bool,
    holds_secrets: bool,
}

impl Comparison {
    /// The request that names the fields of `asked` turns `live` into `new`.
    pub fn of(
        guest: &Guest,
        located: &Located,
        live: Option<&Json>,
        mut new: Json,
        asked: Json,
        holds_secrets: bool,
    ) -> Self {
        // A kind with no subresource for its status takes one from a manifest, too.
        let sets_status = |live: &Json| !asked["status"].is_null() && live["status"] != new["status"];
        let with_status = located.is_status() || live.is_some_and(sets_status);
        let essence = |object: &Json| essence(object, with_status);
        let (mut before, mut is_certain) = (live.map(essence), true);
        if let Some(planned) = read::planned(guest, located).flatten().as_ref().map(essence) {
            let live = before.replace(planned.clone()).unwrap_or_default();
            match rebase(&planned, &live, &essence(&new), Some(&asked)) {
                Some(rebased) => new = rebased,
                None => is_certain = false,
            }
        }
        let after = essence(&new);
        if let Some(old) =
            before.as_ref().filter(|old| holds_secrets && **old != after && !conceal::is_secret(&new))
        {
            guest.run.world.leave_out(Sensitive::ReplacedObject { old, new: &after });
        }
        Self { before, after, new, is_certain, asked, with_status, holds_secrets }
    }

    pub fn of_new(new: Json, asked: Json, holds_secrets: bool) -> Self {
        let after = essence(&new, false);
        Self { before: None, after, new, is_certain: true, asked, with_status: false, holds_secrets }
    }

    /// With what the server really made.
    pub fn ending_as(self, new: Json) -> Self {
        Self { after: essence(&new, self.with_status), new, ..self }
    }

    pub fn is_same(&self) -> bool {
        self.before.as_ref() == Some(&self.after)
    }

    pub fn diff(&self, guest: &Guest) -> Option<String> {
        let mut after = self.after.clone();
        super::allocated::mask(&mut after, self.before.as_ref(), &self.asked);
        conceal::diff(guest, self.before.clone(), after, self.holds_secrets)
    }
}

/// Begins again after each `conflict`. `attempt` is told whether it is the last.
pub async fn retry_conflicts<T, F: Future<Output = Result<T>>>(
    mut attempt: impl FnMut(bool) -> F,
) -> Result<T> {
    for _ in 1..ATTEMPTS {
        match attempt(false).await {
            Err(error) if error.code == Code::Conflict => {}
            ended => return ended,
        }
    }
    attempt(true).await
}

/// A `conflict` if the dry run began from another version than was read. The last attempt makes do with that.
pub fn check_unmoved(live: Option<&Json>, dry_run: &Json, is_last: bool) -> Result<()> {
    let version = |object: &Json| object["metadata"]["resourceVersion"].clone();
    if !is_last && live.is_some_and(|live| version(live) != version(dry_run)) {
        return Err(Code::Conflict.with("it changed while it was compared"));
    }
    Ok(())
}

/// Later calls of a plan see the object so. Unless `is_certain`, their reads of it are withheld.
pub fn remember(guest: &Guest, path: String, mut object: Option<Json>, is_certain: bool) {
    let Some(plan) = &guest.run.plan else { return };
    // The version is the live object's and soon stale, so a guest that sent it back could only get a conflict.
    object.iter_mut().for_each(|it| conceal::remove(it, "/metadata", &["resourceVersion", "managedFields"]));
    let mut plan = plan.lock();
    if !is_certain {
        plan.uncertain_objects.insert(path.clone());
    } else if object.is_none() {
        plan.uncertain_objects.remove(&path);
    }
    plan.objects.insert(path, object);
}
