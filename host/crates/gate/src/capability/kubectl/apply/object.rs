//! Brings one object to what its manifest says.

use std::sync::Arc;
use std::time::Duration;

use garboard_effect::{Change, ChangeKind, Code, Event, Result, Wait};
use serde_json::Value as Json;

use super::bundle::Manifest;
use super::ignored::Ignored;
use super::refusal::{check_by_planned_definition, reconsider};
use super::request::{Fitted, Target};
use super::set::Set;
use crate::capability::kubectl::locate::{Located, locate};
use crate::capability::kubectl::ownership::Manager;
use crate::capability::kubectl::read::{self, is_being_deleted};
use crate::capability::kubectl::revision::{Comparison, check_unmoved, remember, retry_conflicts};
use crate::capability::kubectl::{api, conceal};
use crate::capability::report::wait_again;
use crate::change::{FollowUps, Made};
use crate::instance::Guest;
use crate::world::Sensitive;

/// For finalizers to let a deleted object go.
const DELETION_TIMEOUT: Duration = Duration::from_secs(300);

/// What became of an object's content. Changing hands is none.
#[derive(Clone, Copy, PartialEq)]
pub enum Effect {
    None,
    Created,
    Updated,
}

pub enum Outcome {
    Unchanged,
    Planned { effect: Effect, change: Change, path: String, object: Json, is_certain: bool },
    Made(Effect, Announcement),
}

impl Outcome {
    pub fn show(self, guest: &Guest) -> Result<Effect> {
        match self {
            Self::Unchanged => Ok(Effect::None),
            Self::Planned { effect, change, path, object, is_certain } => {
                guest.withhold(change)?;
                remember(guest, path, Some(object), is_certain);
                Ok(effect)
            }
            Self::Made(effect, announcement) => {
                drop(announcement);
                Ok(effect)
            }
        }
    }
}

/// A change that was made. It is shown when dropped, so also if its stage has timed out meanwhile.
pub struct Announcement {
    guest: Arc<Guest>,
    change: Change,
    uid: Option<String>,
}

impl Made for Announcement {
    const SHOWS_ITSELF: bool = true;
}

impl Drop for Announcement {
    fn drop(&mut self) {
        self.guest.run.emit(Event::Change { task: self.guest.task.clone(), change: self.change.clone() });
    }
}

struct Applying<'a> {
    target: Target<'a>,
    manifest: &'a Manifest,
    ignored: Vec<&'a Ignored>,
    set: Option<&'a Set>,
}

/// `seen` is the object's JSON, or its absence, if the survey found out.
pub async fn converge(
    guest: &Guest,
    manifest: &Manifest,
    mut seen: Option<Option<Vec<u8>>>,
    ignored: &[Ignored],
    set: Option<&Set>,
) -> Result<Outcome> {
    let located = match &manifest.located {
        Some(located) if located.is_served || guest.run.is_plan() => located.clone(),
        _ => locate(guest, &manifest.objects).await.map_err(|error| guest.for_certain(error))?,
    };
    let mut written = api::parse(manifest.text.as_bytes())?;
    if let Some(metadata) = written.get_mut("metadata").and_then(Json::as_object_mut) {
        metadata.remove("namespace");
        metadata.extend(located.namespace.clone().map(|namespace| ("namespace".into(), namespace.into())));
    }
    if manifest.is_secret_text {
        guest.run.world.leave_out(Sensitive::Object(located.path()?));
    }
    if conceal::is_secret(&written) {
        conceal::learn(guest, &written);
    }
    let discovery = &guest.run.kube.discovery;
    let manager = Manager { workflow: &guest.workflow.id, number: manifest.claim.number };
    let applying = Applying {
        target: Target { guest, located: &located, manager, written },
        manifest,
        ignored: ignored.iter().filter(|ignored| ignored.covers(&manifest.objects)).collect(),
        set,
    };

    let outcome = loop {
        match retry_conflicts(|is_last| applying.attempt(seen.take(), is_last)).await {
            // A server takes a moment to judge objects by a definition that has just changed.
            Err(error)
                if matches!(error.code, Code::Invalid | Code::NotFound)
                    && discovery.is_settling(&manifest.objects) =>
            {
                tokio::time::sleep(Duration::from_millis(250)).await;
            }
            Ok(outcome) => break outcome,
            Err(error) => {
                // What stands there may be somebody else's, so it must not join the set.
                *manifest.uid.lock() = None;
                return Err(error.context(&located.shown));
            }
        }
    };
    if let Outcome::Made(_, announcement) = &outcome {
        manifest.uid.lock().clone_from(&announcement.uid);
    }
    discovery.note_definition(&applying.target.written, matches!(outcome, Outcome::Made(..)));
    Ok(outcome)
}

impl Applying<'_> {
    async fn attempt(&self, seen: Option<Option<Vec<u8>>>, is_last: bool) -> Result<Outcome> {
        let Self { target: target @ Target { guest, located, .. }, manifest, .. } = self;
        let planned = read::planned(guest, located);
        if !located.is_served {
            check_by_planned_definition(target, manifest)?;
            return self.plan(target.fresh(), Some("apply"));
        }
        if planned == Some(None) {
            return self.plan(target.fresh(), None);
        }
        let Some(live) = guest.unless_withheld(self.live(seen).await)? else {
            return self.plan(target.fresh(), Some("apply"));
        };
        if live.as_ref().is_some_and(is_being_deleted) {
            guest.warn(format!(
                "{} is being deleted; the apply waits for that, and creates it again",
                located.shown
            ));
            return self.plan(target.fresh(), None);
        }
        *manifest.uid.lock() = live.as_ref().and_then(uid_of);
        let mut fitted = target.fit(live.as_ref(), &self.ignored, planned.is_some()).await?;
        if live.is_none() && !guest.run.is_plan() {
            if let Some(set) = self.set {
                set.before_creating(guest).await?;
            }
            return self.make(None, None, fitted).await;
        }
        let new = match target.outcome(live.as_ref(), &mut fitted).await {
            Ok(new) => new,
            Err(error) => {
                return match reconsider(target, manifest, error).await? {
                    Some(new) if live.is_none() => self.plan(new, None),
                    _ => self.plan(fitted.wanted, Some("apply")),
                };
            }
        };

        let is_adopted = !fitted.ownership.adopted.is_empty();
        if planned.is_none() && !is_adopted && live.as_ref() == Some(&new) {
            return Ok(Outcome::Unchanged);
        }
        let unmoved = check_unmoved(live.as_ref(), &new, is_last);
        let comparison = self.compare(live.as_ref(), new, &fitted.wanted)?;
        if comparison.is_same() && !is_adopted {
            return Ok(Outcome::Unchanged);
        }
        unmoved?;
        self.name_other_managers(&comparison, &fitted);
        match guest.run.is_plan() {
            true => self.planned(comparison, None, Some(&fitted)),
            false => self.make(live.as_ref(), Some(comparison), fitted).await,
        }
    }

    /// An apply waits here until an object that is being deleted is gone.
    async fn live(&self, seen: Option<Option<Vec<u8>>>) -> Result<Option<Json>> {
        let Target { guest, located, .. } = &self.target;
        let mut live = match seen {
            Some(text) => text.as_deref().map(api::parse).transpose()?,
            None => api::get(guest, located.path()?).await?,
        };
        live.iter_mut().for_each(|item| read::add_kind(item, &self.manifest.objects));
        let started = tokio::time::Instant::now();
        while let Some(going) = live.as_ref().filter(|live| is_being_deleted(live) && !guest.run.is_plan()) {
            let what = format!("{}, which is being deleted, to go", located.shown);
            let interval = (started.elapsed() / 4).clamp(Duration::from_millis(100), Duration::from_secs(1));
            let finalizers = [&going["metadata"], &going["spec"]].map(|part| part["finalizers"].as_array());
            let names: Vec<_> = finalizers.into_iter().flatten().flatten().filter_map(Json::as_str).collect();
            let seen =
                if names.is_empty() { String::new() } else { format!("finalizers {}", names.join(", ")) };
            wait_again(guest, &Wait { what, started, timeout: DELETION_TIMEOUT, interval }, &seen).await?;
            live = api::get(guest, located.path()?).await?;
        }
        Ok(live)
    }

    fn compare(&self, live: Option<&Json>, new: Json, wanted: &Json) -> Result<Comparison> {
        let mut asked = wanted.clone();
        if let Some(earlier) = &self.manifest.claim.replaces {
            name_dropped(&mut asked, &api::parse(earlier.as_bytes())?);
        }
        let Target { guest, located, .. } = &self.target;
        Ok(Comparison::of(guest, located, live, new, asked, self.manifest.holds_secrets))
    }

    fn name_other_managers(&self, comparison: &Comparison, Fitted { ownership, .. }: &Fitted) {
        let (Target { guest, located, .. }, objects) = (&self.target, &self.manifest.objects);
        let Some(before) = &comparison.before else { return };
        for (manager, pointers) in ownership.taken(before, &comparison.after) {
            let named: Vec<_> = pointers.iter().take(5).map(String::as_str).collect();
            let more = if pointers.len() > named.len() { " and more" } else { "" };
            guest.warn(format!(
                "{}: this overrides {}{more}, set by {manager}; to leave a field alone, ignore it, as `{}/{}:{}`",
                located.shown,
                named.join(", "),
                objects.kind,
                objects.name.as_deref().unwrap_or_default(),
                named[0]
            ));
        }
    }

    /// For an object that a plan could not compare with a live one. `verb` is for where there may be one.
    fn plan(&self, new: Json, verb: Option<&str>) -> Result<Outcome> {
        let comparison = self.compare(None, new, &self.target.fresh())?;
        if comparison.is_same() { Ok(Outcome::Unchanged) } else { self.planned(comparison, verb, None) }
    }

    fn planned(
        &self,
        comparison: Comparison,
        verb: Option<&str>,
        fitted: Option<&Fitted>,
    ) -> Result<Outcome> {
        let Target { guest, located, .. } = &self.target;
        let (effect, mut change) = describe(located, Some(&comparison), verb, fitted);
        change.diff = comparison.diff(guest);
        let Comparison { new: object, is_certain, .. } = comparison;
        Ok(Outcome::Planned { effect, change, path: located.path()?, object, is_certain })
    }

    /// The diff that it shows is that of the server's answer.
    async fn make(
        &self,
        live: Option<&Json>,
        expected: Option<Comparison>,
        fitted: Fitted,
    ) -> Result<Outcome> {
        let target @ Target { guest, located, .. } = &self.target;
        let (effect, change) = describe(located, expected.as_ref(), None, Some(&fitted));
        let Fitted { mut wanted, ownership } = fitted;
        let handover = live.filter(|_| ownership.needs_handover);
        let handover = handover.map(|live| target.handover_request(live, &ownership)).transpose()?;
        let mut request = target.apply_request(&wanted)?;
        let (guest, mut shown, holds_secrets) = (guest.share()?, change.clone(), self.manifest.holds_secrets);
        let make = move |_, _| async move {
            if let Some(handover) = handover {
                let handed = api::send(&guest, &handover).await?;
                if let Some(version) = wanted.pointer_mut("/metadata/resourceVersion") {
                    *version = handed["metadata"]["resourceVersion"].clone();
                    request.body = wanted.to_string().into();
                }
            }
            let made = api::send(&guest, &request).await?;
            let uid = uid_of(&made);
            let comparison = match expected {
                Some(expected) => expected.ending_as(made),
                None => Comparison::of_new(made, wanted, holds_secrets),
            };
            shown.diff = comparison.diff(&guest);
            Ok(Announcement { guest, change: shown, uid })
        };
        let made = target.guest.change(change, FollowUps::default(), make).await?;
        Ok(made.map_or(Outcome::Unchanged, |announcement| Outcome::Made(effect, announcement)))
    }
}

pub fn uid_of(object: &Json) -> Option<String> {
    object["metadata"]["uid"].as_str().map(str::to_owned)
}

/// With no comparison, the object is new.
fn describe(
    Located { shown, .. }: &Located,
    comparison: Option<&Comparison>,
    verb: Option<&str>,
    fitted: Option<&Fitted>,
) -> (Effect, Change) {
    let adopted = fitted.iter().flat_map(|fitted| &fitted.ownership.adopted);
    let from = Vec::from_iter(adopted.map(String::as_str)).join(", ");
    let (effect, summary) = match (verb, comparison.filter(|it| it.before.is_some())) {
        (Some(verb), _) => (Effect::Updated, format!("{verb} {shown}")),
        (None, None) => (Effect::Created, format!("create {shown}")),
        (None, Some(it)) if it.is_same() => (Effect::None, format!("adopt {shown} from {from}")),
        (None, Some(_)) if from.is_empty() => (Effect::Updated, format!("update {shown}")),
        (None, Some(_)) => (Effect::Updated, format!("update {shown}, adopting it from {from}")),
    };
    (effect, Change { kind: ChangeKind::Kubernetes, on: None, summary, diff: None })
}

/// Adds a null for each field that only the earlier manifest has.
fn name_dropped(asked: &mut Json, earlier: &Json) {
    for (name, inner) in earlier.as_object().into_iter().flatten() {
        if asked.is_object() || asked.is_null() {
            name_dropped(&mut asked[if name == "stringData" { "data" } else { name }], inner);
        }
    }
}
