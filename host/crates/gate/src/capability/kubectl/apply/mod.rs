//! Server-side apply of manifests: everything is read, then applied tier by tier.

mod bundle;
mod claims;
mod ignored;
mod left;
mod object;
mod order;
mod refusal;
mod request;
mod schema;
mod set;
mod survey;

use std::collections::HashSet;
use std::sync::atomic::{AtomicBool, Ordering};

use futures::{StreamExt, stream};
use garboard_effect::{Manifests, Result};
use serde_json::{Value as Json, json};

use self::bundle::Manifest;
use self::ignored::Ignored;
use self::object::Effect;
use self::order::Tier;
use self::set::Set;
use self::survey::{AT_ONCE, Survey, survey};
use crate::instance::Guest;

pub async fn apply(guest: &Guest, call: &Manifests) -> Result<bool> {
    let (manifests, ignored) = prepare(guest, call).await?;
    converge(guest, &manifests, &ignored, None).await
}

pub async fn apply_as(guest: &Guest, call: &Manifests, name: &str) -> Result<Json> {
    let (manifests, ignored) = prepare(guest, call).await?;
    let set = Set::begin(guest, name, &manifests).await?;
    let changed = converge(guest, &manifests, &ignored, Some(&set)).await;
    let noted = set.note_uids(guest, &manifests).await;
    let (changed, earlier) = (changed?, noted?);
    let left = left::find(guest, &set, &manifests, earlier).await?;
    Ok(json!({ "changed": changed, "count": manifests.len(), "repeated": set.is_repeated, "left": left }))
}

async fn prepare(guest: &Guest, call: &Manifests) -> Result<(Vec<Manifest>, Vec<Ignored>)> {
    let ignored = call.ignored_fields.iter().map(|it| Ignored::parse(it)).collect::<Result<Vec<_>>>()?;
    let mut manifests = bundle::read(guest, call, &ignored).await?;
    claims::claim(guest, &mut manifests).await?;
    Ok((manifests, ignored))
}

async fn converge(
    guest: &Guest,
    manifests: &[Manifest],
    ignored: &[Ignored],
    set: Option<&Set>,
) -> Result<bool> {
    let mut run = Applying { guest, ignored, set, new_namespaces: HashSet::new(), has_changed: false };

    let is_container = |manifest: &Manifest| manifest.tier == Tier::Containers && manifest.located.is_some();
    let (containers, contents) = manifests.split_at(manifests.partition_point(is_container));
    run.tier(containers, &mut survey(guest, containers.iter()).await).await?;

    // A namespace that has only just been made holds nothing that is worth a look.
    let (in_new, in_old): (Vec<_>, Vec<_>) = contents.iter().partition(|manifest| {
        let namespace = manifest.located.as_ref().and_then(|located| located.namespace.as_ref());
        namespace.is_some_and(|namespace| run.new_namespaces.contains(namespace))
    });
    let mut found = survey(guest, in_old.into_iter()).await;
    found.extend(in_new.into_iter().filter_map(|it| Some((it.located.as_ref()?.object.clone()?, None))));
    for tier in contents.chunk_by(|a, b| a.tier == b.tier && a.located.is_some() == b.located.is_some()) {
        run.tier(tier, &mut found).await?;
    }
    Ok(run.has_changed)
}

struct Applying<'a> {
    guest: &'a Guest,
    ignored: &'a [Ignored],
    set: Option<&'a Set>,
    new_namespaces: HashSet<String>,
    has_changed: bool,
}

impl Applying<'_> {
    /// Changes are shown in the order of the files. After a failure, only those under way are finished.
    async fn tier(&mut self, manifests: &[Manifest], found: &mut Survey) -> Result<()> {
        let (guest, ignored, set, has_failed) = (self.guest, self.ignored, self.set, &AtomicBool::new(false));
        let start = |index: usize| {
            let manifest = &manifests[index];
            let seen = manifest.located.as_ref().and_then(|located| found.remove(located.object.as_ref()?));
            async move {
                let result = object::converge(guest, manifest, seen, ignored, set).await;
                has_failed.fetch_or(result.is_err(), Ordering::Relaxed);
                (index, result)
            }
        };
        let waiting = (0..manifests.len()).take_while(|_| !has_failed.load(Ordering::Relaxed));
        let (mut results, mut failure) = (stream::iter(waiting).map(start).buffered(AT_ONCE), None);
        while let Some((index, result)) = results.next().await {
            let manifest = &manifests[index];
            match result.and_then(|outcome| outcome.show(guest)) {
                Ok(effect) => {
                    self.has_changed |= effect != Effect::None;
                    if effect == Effect::Created && manifest.tier == Tier::Containers {
                        let name = manifest.objects.name.clone();
                        self.new_namespaces.extend(name.filter(|_| manifest.objects.kind == "Namespace"));
                    }
                }
                Err(_) if failure.is_some() => {}
                Err(error) if manifest.file.is_some() => failure = Some(error.context(manifest.source())),
                Err(error) => failure = Some(error),
            }
        }
        failure.map_or(Ok(()), Err)
    }
}
