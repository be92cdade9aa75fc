//! What a plan makes of a dry run that the server refused. The server knows nothing of the planned
//! changes, so the apply may go through all the same.

use garboard_effect::{Code, Error, Result};
use serde_json::Value as Json;

use super::bundle::Manifest;
use super::order::group;
use super::request::Target;
use crate::capability::kubectl::locate::Located;
use crate::plan::Plan;

/// The object as far as the plan can tell it. `None` leaves the task as known after apply.
pub async fn reconsider(target: &Target<'_>, manifest: &Manifest, error: Error) -> Result<Option<Json>> {
    let (guest, located) = (target.guest, target.located);
    let Some(plan) = &guest.run.plan else { return Err(error) };
    let unknown =
        |why: String| guest.unless_withheld(Err(Code::Withheld.with(format!("{}: {why}", located.shown))));
    let namespace = format!("/api/v1/namespaces/{}", located.namespace.as_deref().unwrap_or_default());
    let lacks_namespace = error.code == Code::NotFound
        && error.details.as_ref().is_some_and(|status| status["details"]["kind"] == "namespaces");
    let is_terminating = error.message.contains("because it is being terminated");

    if (lacks_namespace || is_terminating) && matches!(plan.lock().objects.get(&namespace), Some(Some(_))) {
        return in_new_namespace(target, manifest).await.map(Some);
    }
    match error.code {
        Code::Invalid if has_planned_definition(target, manifest) => {
            unknown(format!("the definition of {} is only planned", manifest.objects.kind))
        }
        Code::Failed | Code::NotFound if !lacks_namespace && lacks_planned(&plan.lock(), &error.message) => {
            Ok(Some(target.fresh()))
        }
        Code::Failed | Code::NotFound => {
            let may_pass = !lacks_namespace && may_change_admission(&plan.lock(), &namespace, &error.message);
            if may_pass || guest.plan_is_incomplete() {
                unknown(error.message)
            } else {
                Err(guest.for_certain(error))
            }
        }
        _ => guest.unless_withheld(Err(error)),
    }
}

/// Another namespace shows the kind's defaults and rules. Its policies and quotas say nothing of this one.
async fn in_new_namespace(target: &Target<'_>, manifest: &Manifest) -> Result<Json> {
    if manifest.is_secret_text {
        return Ok(target.fresh());
    }
    let is_about_fields = |error: &Error| {
        let status = error.details.as_ref().unwrap_or(&Json::Null);
        status["details"]["causes"][0]["field"].is_string()
    };
    match target.outcome_elsewhere().await {
        // A pod gets its namespace's limits and pull secrets.
        Ok(made) if manifest.objects.kind != "Pod" => Ok(made),
        Err(error) if error.code == Code::Invalid && is_about_fields(&error) => {
            if has_planned_definition(target, manifest) { Ok(target.fresh()) } else { Err(error) }
        }
        _ => Ok(target.fresh()),
    }
}

fn definition_path(located: &Located, manifest: &Manifest) -> String {
    let (plural, group) = (located.plural(), group(&manifest.objects.api_version));
    format!("/apis/apiextensions.k8s.io/v1/customresourcedefinitions/{plural}.{group}")
}

fn has_planned_definition(Target { guest, located, .. }: &Target, manifest: &Manifest) -> bool {
    let path = definition_path(located, manifest);
    guest.run.plan.as_ref().is_some_and(|plan| plan.lock().objects.contains_key(&path))
}

/// For a new object of a kind that the server doesn't have yet.
pub fn check_by_planned_definition(
    Target { guest, located, written, .. }: &Target,
    manifest: &Manifest,
) -> Result<()> {
    let Some(plan) = guest.run.plan.as_ref().map(|plan| plan.lock()) else { return Ok(()) };
    let definition = plan.objects.get(&definition_path(located, manifest)).and_then(Option::as_ref);
    let mistake = definition.and_then(|definition| super::schema::mistake(definition, written));
    mistake.map_or(Ok(()), |mistake| Err(Code::Invalid.with(mistake)))
}

/// Whether the server misses an object that the plan makes, such as a pod's account or a binding's role.
fn lacks_planned(plan: &Plan, message: &str) -> bool {
    let message = message.to_lowercase();
    plan.objects.values().flatten().any(|object| {
        let text = |json: &Json| json.as_str().unwrap_or_default().to_lowercase();
        let (kind, name) = (text(&object["kind"]), text(&object["metadata"]["name"]));
        let is_missed = [format!("\"{name}\" not found"), format!("name {name} was found")];
        message.contains(&kind) && is_missed.iter().any(|words| message.contains(words))
    })
}

/// Whether a planned change could make the server take what it now refuses.
fn may_change_admission(plan: &Plan, namespace: &str, message: &str) -> bool {
    let needs_pods = message.contains("failed calling webhook") || message.contains("unable to handle");
    let is_about_rights = message.contains("cannot ") || message.contains("RBAC");
    plan.objects.iter().any(|(path, object)| {
        let Some(object) = object.as_ref().filter(|_| !needs_pods && path != namespace) else { return true };
        match group(object["apiVersion"].as_str().unwrap_or_default()) {
            "" => matches!(object["kind"].as_str(), Some("ResourceQuota" | "LimitRange")),
            "rbac.authorization.k8s.io" => is_about_rights,
            "admissionregistration.k8s.io" => true,
            // A policy engine's own kinds.
            group => group.contains('.') && !group.ends_with(".k8s.io") && message.contains("webhook"),
        }
    })
}
