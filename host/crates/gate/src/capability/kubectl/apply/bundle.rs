//! All the objects of one call: read, checked, permitted and put in order before any is applied.

use std::sync::Arc;

use garboard_effect::{Code, ManifestFile, Manifests, Objects, Permission, Result, Value};
use indexmap::IndexMap;
use parking_lot::Mutex;
use serde_json::Value as Json;

use super::ignored::Ignored;
use super::order::{Order, Tier, group};
use crate::capability::kubectl::discovery;
use crate::capability::kubectl::locate::{self, Located};
use crate::capability::kubectl::{api, conceal, write};
use crate::cluster_cache::{Kinds, defined_by};
use crate::instance::Guest;

#[derive(Clone, Default)]
pub struct Claim {
    /// Of the field manager, from 1.
    pub number: usize,
    /// What that manager applied before in this run.
    pub replaces: Option<Arc<str>>,
}

pub struct Manifest {
    pub objects: Objects,
    /// JSON, which takes a tenth of the memory of its tree.
    pub text: Arc<str>,
    pub tier: Tier,
    pub file: Option<Arc<str>>,
    line: u64,
    /// It is part of a secret's text, so any value in it may be secret.
    pub is_secret_text: bool,
    pub holds_secrets: bool,
    /// `None` for a kind that one of the bundle's workloads may still define.
    pub located: Option<Located>,
    pub claim: Claim,
    /// That of the object, once it has been seen or made.
    pub uid: Mutex<Option<String>>,
}

impl Manifest {
    pub fn source(&self) -> String {
        match &self.file {
            Some(file) => format!("{file}, line {}", self.line),
            None => format!("line {}", self.line),
        }
    }

    /// The same in every version of its API.
    pub fn identity(&self) -> String {
        let namespace = self.located.as_ref().map_or(&self.objects.namespace, |located| &located.namespace);
        locate::identity(&self.objects, namespace.as_deref())
    }
}

#[derive(Default)]
struct Reader<'a> {
    manifests: Vec<Manifest>,
    order: Order,
    defined: Kinds,
    /// The fields to ignore that no object has had so far.
    unseen: Vec<&'a Ignored>,
}

pub async fn read(guest: &Guest, call: &Manifests, ignored: &[Ignored]) -> Result<Vec<Manifest>> {
    let mut reader = Reader { unseen: ignored.iter().collect(), ..Reader::default() };
    let sizes =
        call.files.iter().map(|file| if let Value::Plain(text) = &file.text { text.len() } else { 0 });
    garboard_manifest::check_size(sizes.sum())?;
    for file in &call.files {
        reader.read(guest, call, file).await.map_err(|error| match &file.name {
            Some(name) => error.context(name),
            None => error,
        })?;
    }
    let Reader { mut manifests, defined, unseen, .. } = reader;
    if let Some(name) = call.files.iter().find_map(|file| file.name.as_ref()).filter(|_| manifests.is_empty())
    {
        guest.warn(format!("nothing is applied, since {name} holds no object"));
    }
    for Ignored { written, .. } in unseen {
        guest.warn(format!("no object in these manifests has the field `{written}` that is to be ignored"));
    }

    locate_all(guest, &mut manifests, &defined).await?;
    for manifest in manifests.iter_mut().filter(|manifest| manifest.text.contains("\"$secret\"")) {
        let mut object = api::parse(manifest.text.as_bytes())?;
        manifest.holds_secrets |= guest.run.vault().fill(&mut object).await?;
        manifest.text = object.to_string().into();
    }
    let mut manifests = without_repeats(manifests)?;
    manifests.sort_by_key(|manifest| (manifest.located.is_none(), manifest.tier));
    Ok(manifests)
}

impl Reader<'_> {
    async fn read(&mut self, guest: &Guest, call: &Manifests, file: &ManifestFile) -> Result<()> {
        let secret_text;
        let (text, is_secret_text) = match &file.text {
            Value::Plain(text) => (text, false),
            Value::Secret(_) => {
                // Errors tell something of the text, so only a module that could apply it gets them.
                if !guest.workflow.grants.has_any(Permission::Kubectl) {
                    guest.workflow.grants.check_namespace(call.namespace.as_deref().unwrap_or("default"))?;
                }
                // Any value in it may be secret, so a recording keeps none of the objects that it describes.
                if guest.run.vault().has_stand_ins() {
                    return Err(Code::Withheld.with("the recording lacks manifests that are a secret's text"));
                }
                secret_text = guest.run.vault().bytes(&file.text).await?;
                (&secret_text, true)
            }
        };
        let name: Option<Arc<str>> = file.name.as_deref().map(Arc::from);
        garboard_manifest::read(text, is_secret_text, |garboard_manifest::Document { object, line }| {
            garboard_manifest::check_count(self.manifests.len() + 1)?;
            let mut objects =
                checked(&object).map_err(|it| it.context(format_args!("the object at line {line}")))?;
            objects.namespace = objects.namespace.or_else(|| call.namespace.clone());
            self.defined.extend(defined_by(&object));
            self.unseen.retain(|ignored| !ignored.covers(&objects) || !ignored.is_in(&object));
            self.manifests.push(Manifest {
                tier: self.order.tier(&objects, &object),
                objects,
                text: object.to_string().into(),
                file: name.clone(),
                line,
                is_secret_text,
                holds_secrets: is_secret_text,
                located: None,
                claim: Claim::default(),
                uid: Mutex::default(),
            });
            Ok(())
        })
    }
}

fn checked(object: &Json) -> Result<Objects> {
    let objects = write::identity(object)?;
    if objects.name.is_none() {
        return Err(
            Code::Invalid.with(format!("this {} has no `metadata.name` that is a string", objects.kind))
        );
    }
    if !matches!(object["metadata"]["namespace"], Json::Null | Json::String(_)) {
        return Err(Code::Invalid.with("its `metadata.namespace` is not a string; put it in quotes"));
    }
    if conceal::is_secret(object) {
        conceal::check_values(object)?;
    }
    Ok(objects)
}

/// A denial of any object comes before the first is applied.
async fn locate_all(guest: &Guest, manifests: &mut [Manifest], defined: &Kinds) -> Result<()> {
    let discovered = discovery::ask_about(guest, manifests.iter().map(|manifest| &manifest.objects)).await;
    let has_workloads = manifests.iter().any(|manifest| manifest.tier == Tier::Workloads);
    for manifest in manifests {
        let objects = &manifest.objects;
        let failure = discovered.get(&objects.api_version);
        let located = match (locate::among(guest, objects, defined).await, failure) {
            (Err(error), Some(failure)) if error.code == Code::NotFound => Err(failure.clone()),
            (located, _) => located,
        };
        manifest.located = match located {
            Err(error) if error.code == Code::NotFound && guest.plan_is_incomplete() => {
                guest.unless_withheld::<()>(Err(Code::Withheld.with(error.message)))?;
                Some(locate::guess(guest, objects)?)
            }
            // An operator may define its kinds when it starts, so it is applied, for a later run to go on.
            Err(error)
                if error.code == Code::NotFound
                    && has_workloads
                    && group(&objects.api_version).contains('.') =>
            {
                None
            }
            Err(error) if error.code == Code::NotFound => {
                return Err(guest.for_certain(error.context(manifest.source())));
            }
            Err(error) if failure.is_none() => return Err(error.context(manifest.source())),
            other => Some(guest.unless_withheld(other)?.map_or_else(|| locate::guess(guest, objects), Ok)?),
        };
    }
    Ok(())
}

/// An object that is given twice gets the fields of both.
fn without_repeats(manifests: Vec<Manifest>) -> Result<Vec<Manifest>> {
    let mut kept = IndexMap::<String, Manifest>::new();
    for manifest in manifests {
        let identity = manifest.identity();
        let Some(first) = kept.get_mut(&identity) else {
            kept.insert(identity, manifest);
            continue;
        };
        let (mut object, again) = (api::parse(first.text.as_bytes())?, api::parse(manifest.text.as_bytes())?);
        if let Some(pointer) = combine(&mut object, again) {
            let Objects { kind, name, .. } = &manifest.objects;
            return Err(Code::Invalid.with(format!(
                "{kind} {} is given at {} and again at {}, with another {pointer}; keep one of them",
                name.as_deref().unwrap_or_default(),
                first.source(),
                manifest.source()
            )));
        }
        first.text = object.to_string().into();
        first.is_secret_text |= manifest.is_secret_text;
        first.holds_secrets |= manifest.holds_secrets;
    }
    Ok(kept.into_values().collect())
}

/// Gives a field in which the two contradict each other, if there is one.
fn combine(first: &mut Json, second: Json) -> Option<String> {
    match (first, second) {
        (Json::Object(first), Json::Object(second)) => second.into_iter().find_map(|(name, value)| {
            let below = combine(first.entry(&name).or_insert(Json::Null), value)?;
            Some(format!("/{name}{below}"))
        }),
        (first @ Json::Null, second) => {
            *first = second;
            None
        }
        (first, second) => (!second.is_null() && *first != second).then(String::new),
    }
}
