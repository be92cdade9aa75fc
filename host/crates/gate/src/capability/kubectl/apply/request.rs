//! The requests by which one manifest is tried and applied.

use garboard_effect::{Code, Result};
use serde_json::{Value as Json, json};

use super::ignored::Ignored;
use super::order::group;
use crate::capability::kubectl::allocated;
use crate::capability::kubectl::api::{self, JSON, with_query};
use crate::capability::kubectl::conceal::{self, remove};
use crate::capability::kubectl::locate::Located;
use crate::capability::kubectl::ownership::{self, Manager, Ownership, merge::merged};
use crate::instance::Guest;
use crate::secrets::LAST_APPLIED;
use crate::world::KubeRequest;

const APPLY: &str = "application/apply-patch+yaml";

/// One manifest, and where it goes.
pub struct Target<'a> {
    pub guest: &'a Guest,
    pub located: &'a Located,
    pub manager: Manager<'a>,
    /// As it was written, with its namespace.
    pub written: Json,
}

/// A manifest, fitted to the object that the cluster has.
pub struct Fitted {
    pub wanted: Json,
    pub ownership: Ownership,
}

impl Target<'_> {
    pub fn apply_request(&self, object: &Json) -> Result<KubeRequest> {
        self.apply_by(self.manager, object)
    }

    fn as_written(&self) -> Result<KubeRequest> {
        self.apply_by(Manager { number: 1, ..self.manager }, &self.written)
    }

    fn apply_by(&self, manager: Manager, object: &Json) -> Result<KubeRequest> {
        let path = with_query(&manager.writing(&self.located.path()?), [("force", "true")]);
        Ok(api::request("PATCH", path, APPLY, object))
    }

    /// A replay knows neither owners nor secrets, so it finds the answer by the manifest as it was written.
    fn recorded(
        &self,
        request: KubeRequest,
        as_written: impl FnOnce() -> Result<KubeRequest>,
    ) -> Result<KubeRequest> {
        let recorded_as = self.guest.run.world.has_recording().then(as_written).transpose()?.map(Box::new);
        Ok(KubeRequest { recorded_as, ..request })
    }

    async fn try_out(&self, request: KubeRequest) -> Result<Json> {
        api::dry_run(self.guest, &self.recorded(request, || self.as_written())?).await
    }

    /// What is sent for an object that doesn't exist.
    pub fn fresh(&self) -> Json {
        let mut wanted = self.written.clone();
        // A manifest that was saved from a cluster has these.
        remove(&mut wanted, "/metadata", &conceal::KEPT_BY_THE_SERVER);
        remove(&mut wanted, "/metadata/annotations", &[LAST_APPLIED]);
        // The server would not record who owns these values, and so never remove one.
        conceal::encode_string_data(&mut wanted);
        if !group(self.written["apiVersion"].as_str().unwrap_or_default()).contains('.') {
            wanted.get_mut("spec").into_iter().for_each(drop_empty_protocols);
        }
        wanted
    }

    /// `is_planned` says that this plan has changed the object, and adopted it then if need be.
    pub async fn fit(&self, live: Option<&Json>, ignored: &[&Ignored], is_planned: bool) -> Result<Fitted> {
        let mut wanted = self.fresh();
        let is_in_use = |id: &str| self.guest.run.has_workflow(id);
        let Some(live) = live else {
            return Ok(Fitted {
                ownership: Ownership::of(&Json::Null, &wanted, self.manager, is_in_use),
                wanted,
            });
        };
        let recovered = self.with_recovered_owner(live).await;
        let mut ownership =
            Ownership::of(recovered.as_ref().unwrap_or(live), &wanted, self.manager, is_in_use);

        let rules = Ignored::aggregated_rules(&wanted);
        let mut has_copied = false;
        for ignored in ignored.iter().copied().chain(&rules) {
            has_copied |= ignored.leave(&mut wanted, live, ownership.owners());
        }
        if !ignored.is_empty() {
            ownership = Ownership::of(recovered.as_ref().unwrap_or(live), &wanted, self.manager, is_in_use);
        }
        if is_planned {
            ownership.forgo_handover();
        }
        // A version is a condition that the server checks. Beside another object's uid it means nothing.
        let (asked, has) = (&self.written["metadata"], &live["metadata"]);
        let is_condition = asked["resourceVersion"].as_str().is_some_and(|version| !version.is_empty())
            && (asked["uid"].is_null() || asked["uid"] == has["uid"]);
        if let Some(metadata) = is_condition.then_some(asked).or(has_copied.then_some(has)) {
            wanted["metadata"]["resourceVersion"] = metadata["resourceVersion"].clone();
        }
        Ok(Fitted { wanted, ownership })
    }

    /// An object that kubectl applied may have no owners, as after a restore. The server lists its fields
    /// in its answer to any apply.
    async fn with_recovered_owner(&self, live: &Json) -> Option<Json> {
        let has_annotation = live["metadata"]["annotations"][LAST_APPLIED].is_string();
        let live = Some(live).filter(|live| has_annotation && ownership::entries(live).is_empty())?;
        let metadata = json!({ "name": live["metadata"]["name"] });
        let bare = json!({ "apiVersion": live["apiVersion"], "kind": live["kind"], "metadata": metadata });
        let tried = self.try_quietly(&bare).await.ok()?;
        let mut live = live.clone();
        live["metadata"]["managedFields"] = ownership::entries(&tried).into();
        Some(live)
    }

    async fn try_quietly(&self, object: &Json) -> Result<Json> {
        api::quiet_dry_run(self.guest, &self.recorded(self.apply_request(object)?, || self.as_written())?)
            .await
    }

    /// What the server would make of the manifest. It isn't asked where the owners show that nothing differs.
    pub async fn outcome(
        &self,
        live: Option<&Json>,
        Fitted { wanted, ownership }: &mut Fitted,
    ) -> Result<Json> {
        let api_version = wanted["apiVersion"].as_str().unwrap_or_default();
        let Some(live) = live else { return self.try_out(self.apply_request(wanted)?).await };
        let can_tell = !ownership::entries(live).is_empty() && ownership.is_spelt_in(api_version);
        let expected = merged(live, wanted, ownership.owners());
        if can_tell && !self.guest.run.world.has_recording() && expected == *live {
            return Ok(live.clone());
        }
        let applied = match ownership.needs_handover {
            true => self.try_quietly(wanted).await,
            false => self.try_out(self.apply_request(wanted)?).await,
        };
        // A dry run can't hand fields over and then apply, so the result of both is tried as an update.
        let mut both = match applied {
            Ok(_) if !ownership.emptied.is_empty() => expected,
            Ok(applied) if ownership.needs_handover => ownership.pruned(&applied, self.manager),
            Err(error) if error.message.contains("convert CR to an invalid group/version") => {
                ownership.respell(api_version);
                expected
            }
            // The fields that are to go may be what it objects to.
            Err(error) if ownership.needs_handover && !error.message.contains(conceal::MALFORMED) => expected,
            other => return other,
        };
        remove(&mut both, "/metadata", &["managedFields"]);
        allocated::forget(&mut both, live, wanted);
        self.try_out(api::request("PUT", self.manager.writing(&self.located.path()?), JSON, &both)).await
    }

    /// What the server would make of a new object in `default`, for one whose namespace is only planned.
    pub async fn outcome_elsewhere(&self) -> Result<Json> {
        self.guest.workflow.grants.check_namespace("default")?;
        let name = &self.written["metadata"]["name"];
        let mut made = match self.try_in_default(name).await {
            Err(error) if error.code == Code::Conflict => {
                self.try_in_default(&json!("garboard-dry-run")).await
            }
            made => made,
        }?;
        if let Some(metadata) = made.get_mut("metadata").and_then(Json::as_object_mut) {
            metadata
                .extend([("name".into(), name.clone()), ("namespace".into(), json!(self.located.namespace))]);
        }
        Ok(made)
    }

    async fn try_in_default(&self, name: &Json) -> Result<Json> {
        let create = |mut object: Json| {
            (object["metadata"]["namespace"], object["metadata"]["name"]) = ("default".into(), name.clone());
            Ok(api::request(
                "POST",
                self.manager.writing(&self.located.collection_in("default")),
                JSON,
                &object,
            ))
        };
        api::quiet_dry_run(
            self.guest,
            &self.recorded(create(self.fresh())?, || create(self.written.clone()))?,
        )
        .await
    }

    /// It holds only if the object is still as it was read.
    pub fn handover_request(&self, live: &Json, ownership: &Ownership) -> Result<KubeRequest> {
        let entries = ownership.handed_over(self.manager, live["apiVersion"].as_str().unwrap_or_default());
        let set = |pointer: &str, value: &Json| json!({ "op": "add", "path": pointer, "value": value });
        let mut steps = vec![
            set("/metadata/managedFields", &entries),
            set("/metadata/resourceVersion", &live["metadata"]["resourceVersion"]),
        ];
        steps.extend(ownership.emptied.iter().map(|(pointer, empty)| set(pointer, empty)));
        let path = with_query(&self.located.path()?, [("fieldManager", self.manager.name().as_str())]);
        Ok(api::request("PATCH", path, "application/json-patch+json", &steps.into()))
    }
}

/// The server would take such a port for another than the TCP port that it then makes of it.
fn drop_empty_protocols(json: &mut Json) {
    match json {
        Json::Object(fields) => {
            let is_port = fields.contains_key("port") || fields.contains_key("containerPort");
            fields.retain(|name, value| !(is_port && name == "protocol" && (value.is_null() || value == "")));
            fields.values_mut().for_each(drop_empty_protocols);
        }
        Json::Array(items) => items.iter_mut().for_each(drop_empty_protocols),
        _ => {}
    }
}
