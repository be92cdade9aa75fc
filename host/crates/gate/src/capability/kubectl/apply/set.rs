//! The objects that a workflow applies under one name, as the state remembers them.
//!
//! An object is written down before it is applied, and struck out only once it is seen to be gone or somebody
//! else's. So a kill loses track of nothing.

use std::collections::{BTreeMap, BTreeSet};

use garboard_effect::{Objects, Result};
use garboard_shell::sha256;
use garboard_state::format::{Document, decode, encode};
use garboard_state::{HOST, Stored, Values};
use serde::{Deserialize, Serialize};
use tokio::sync::OnceCell;

use super::bundle::Manifest;
use crate::SET_KEYS;
use crate::instance::Guest;

#[derive(Default, Serialize, Deserialize)]
pub struct Record {
    pub workflow: String,
    name: String,
    /// Sorted by `object`.
    pub members: Vec<Member>,
}

impl Document for Record {
    const FORMAT: u32 = 1;
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Member {
    /// `GROUP/KIND/NAMESPACE/NAME`.
    pub object: String,
    api_version: String,
    /// `None` until an apply has seen or made the object.
    pub uid: Option<String>,
    /// It has entered another set since this one last applied it, as when a step is renamed.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_taken: bool,
}

impl Member {
    pub fn objects(&self) -> Objects {
        let mut parts = self.object.splitn(4, '/').skip(1).map(str::to_owned);
        let mut next = || parts.next().filter(|part| !part.is_empty());
        let (kind, namespace, name) = (next().unwrap_or_default(), next(), next());
        Objects { api_version: self.api_version.clone(), kind, namespace, name, ..Objects::default() }
    }
}

/// One call's set.
pub struct Set {
    key: String,
    name: String,
    /// The identities of the call's objects.
    current: BTreeSet<String>,
    /// This run has applied other objects under the same name.
    pub is_repeated: bool,
    has_created: OnceCell<()>,
}

impl Set {
    /// Writes the objects down.
    pub async fn begin(guest: &Guest, name: &str, manifests: &[Manifest]) -> Result<Self> {
        let current: BTreeSet<_> = manifests.iter().map(Manifest::identity).collect();
        let (key, number) = choose_key(guest, name, &current);
        let set =
            Self { key, name: name.into(), current, is_repeated: number > 1, has_created: OnceCell::new() };
        let mut entering = BTreeSet::new();
        set.amend(guest, |members| {
            for manifest in manifests {
                let member = members.entry(manifest.identity()).or_insert_with_key(|object| {
                    entering.insert(object.clone());
                    Member { object: object.clone(), ..Member::default() }
                });
                (member.api_version, member.is_taken) = (manifest.objects.api_version.clone(), false);
            }
        })
        .await?;
        if !entering.is_empty() {
            take(guest, &entering).await?;
        }
        Ok(set)
    }

    /// An object that is made anew gets another uid, which a kill could keep us from noting.
    pub async fn before_creating(&self, guest: &Guest) -> Result<()> {
        let forget_uids = || {
            self.amend(guest, |members| {
                members
                    .values_mut()
                    .filter(|it| self.current.contains(&it.object))
                    .for_each(|it| it.uid = None);
            })
        };
        self.has_created.get_or_try_init(forget_uids).await.map(drop)
    }

    /// Gives the members that the manifests lack.
    pub async fn note_uids(&self, guest: &Guest, manifests: &[Manifest]) -> Result<Vec<Member>> {
        let mut earlier = Vec::new();
        self.amend(guest, |members| {
            for manifest in manifests {
                if let Some((member, uid)) =
                    members.get_mut(&manifest.identity()).zip(manifest.uid.lock().clone())
                {
                    member.uid = Some(uid);
                }
            }
            earlier.extend(members.values().filter(|it| !self.current.contains(&it.object)).cloned());
        })
        .await?;
        Ok(earlier)
    }

    pub async fn forget(&self, guest: &Guest, objects: &BTreeSet<String>) -> Result<()> {
        self.amend(guest, |members| members.retain(|object, _| !objects.contains(object))).await
    }

    /// The other sets of the workflows that the environment has.
    pub async fn others(&self, guest: &Guest) -> Result<Vec<Record>> {
        let values = guest.run.values().await?;
        let mut others = Vec::new();
        for key in keys(&values).into_iter().filter(|key| *key != self.key) {
            let record = load(&values, &key)?;
            if guest.run.has_workflow(&record.workflow) {
                others.push(record);
            }
        }
        Ok(others)
    }

    async fn amend(&self, guest: &Guest, amend: impl FnOnce(&mut BTreeMap<String, Member>)) -> Result<()> {
        let mut values = guest.run.values().await?;
        let members = load(&values, &self.key)?.members;
        let mut members = members.into_iter().map(|member| (member.object.clone(), member)).collect();
        amend(&mut members);
        let (workflow, name) = (guest.workflow.id.clone(), self.name.clone());
        save(
            guest,
            &mut values,
            &self.key,
            Record { workflow, name, members: members.into_values().collect() },
        )
        .await
    }
}

/// Calls with the same name and other objects are numbered, or each would seem to have lost the objects of the rest.
fn choose_key(guest: &Guest, name: &str, objects: &BTreeSet<String>) -> (String, usize) {
    let digest = sha256(Vec::from_iter(objects.iter().map(String::as_str)).join("\n").as_bytes());
    let (mut applied, mut number) = (guest.run.kube.sets.lock(), 1);
    loop {
        let key =
            format!("{SET_KEYS}{:.16}", sha256(format!("{} {number} {name}", guest.workflow.id).as_bytes()));
        if *applied.entry(key.clone()).or_insert_with(|| digest.clone()) == digest {
            return (key, number);
        }
        number += 1;
    }
}

/// A set that this run hasn't applied may be that of a step that is gone. If not, it claims its objects back.
async fn take(guest: &Guest, objects: &BTreeSet<String>) -> Result<()> {
    let mut values = guest.run.values().await?;
    let mut idle = keys(&values);
    idle.retain(|key| !guest.run.kube.sets.lock().contains_key(key));
    for key in idle {
        let mut record = load(&values, &key)?;
        record.members.iter_mut().for_each(|member| member.is_taken |= objects.contains(&member.object));
        save(guest, &mut values, &key, record).await?;
    }
    Ok(())
}

fn keys(values: &Values) -> Vec<String> {
    values.keys(HOST).filter(|key| key.starts_with(SET_KEYS)).map(str::to_owned).collect()
}

fn load(values: &Values, key: &str) -> Result<Record> {
    let Some(stored) = values.get(HOST, key) else { return Ok(Record::default()) };
    decode(stored.bytes()).map_err(|unreadable| {
        unreadable.at("a stored set of objects", &format!("delete `{key}` from values.json"))
    })
}

async fn save(guest: &Guest, values: &mut Values, key: &str, record: Record) -> Result<()> {
    let stored = (!record.members.is_empty()).then(|| encode(&record)).transpose()?;
    guest.run.store(values, HOST, key, stored.map(Stored::Plain)).await
}
