//! Server-side apply of manifests.

use garboard_effect::{Code, Manifests, Objects, Permission, Result, Value};
use serde_json::Value as Json;

use super::api::{self, with_query};
use super::locate::{Located, guess, locate};
use super::write::{Revision, compare, identity, managed, revise};
use super::{conceal, read};
use crate::instance::Guest;
use crate::world::Sensitive;

pub async fn apply(guest: &Guest, manifests: &Manifests) -> Result<bool> {
    let (grants, is_secret) = (&guest.workflow.grants, matches!(manifests.text, Value::Secret(_)));
    // Errors about a secret's text tell something of it, so only a module that could apply it gets them.
    if is_secret && !grants.has_any(Permission::Kubectl) {
        super::check_namespace(guest, manifests.namespace.as_deref().unwrap_or("default"))?;
    }
    // Any value in it may be secret, so a recording keeps none of the objects that it describes.
    if is_secret && guest.gate.vault().has_stand_ins() {
        return Err(Code::Withheld.with("the recording lacks manifests that are a secret's text"));
    }
    let mut documents = Vec::new();
    for (number, object) in
        parse(&guest.gate.vault().bytes(&manifests.text).await?, is_secret)?.into_iter().enumerate()
    {
        let mut objects =
            identity(&object).map_err(|error| error.context(format_args!("object {}", number + 1)))?;
        if objects.name.is_none() {
            return Err(Code::Invalid.with(format!(
                "object {}, a {}, has no `metadata.name`",
                number + 1,
                objects.kind
            )));
        }
        objects.namespace = objects.namespace.or_else(|| manifests.namespace.clone());
        documents.push((objects, object));
    }
    // What others live in goes first.
    documents.sort_by_key(|(objects, _)| {
        !matches!(objects.kind.as_str(), "Namespace" | "CustomResourceDefinition")
    });

    // A denial of any object comes before the first is applied. A kind that is still to be defined
    // can only be judged in its turn.
    for (objects, _) in &documents {
        if let Err(error) = locate(guest, objects).await
            && !matches!(error.code, Code::NotFound | Code::Withheld)
        {
            return Err(error);
        }
    }
    let mut changed = false;
    for (objects, object) in documents {
        changed |= apply_one(guest, manifests, &objects, object).await?;
    }
    Ok(changed)
}

/// The objects of every document, with Lists opened.
fn parse(text: &[u8], is_secret: bool) -> Result<Vec<Json>> {
    let options = serde_saphyr::options! { legacy_octal_numbers: true };
    // The parser's own message quotes the text, which may be a Secret's.
    let mut pending: Vec<Json> =
        serde_saphyr::from_slice_multiple_with_options(text, options).map_err(|error| {
            let place = error
                .location()
                .map(|at| format!(" at line {}, column {}", at.line(), at.column()))
                .unwrap_or_default();
            let cause = if is_secret { String::new() } else { format!(": {}", error.without_snippet()) };
            Code::Invalid.with(format!(
                "the manifests are not valid YAML{}",
                if cause.is_empty() { place } else { cause }
            ))
        })?;
    pending.reverse();
    let mut objects = Vec::new();
    while let Some(mut document) = pending.pop() {
        let is_list = document["kind"].as_str().is_some_and(|kind| kind.ends_with("List"));
        match document.get_mut("items").and_then(Json::as_array_mut).filter(|_| is_list) {
            Some(items) => pending.extend(items.drain(..).rev()),
            None => objects.extend(Some(document).filter(|document| !document.is_null())),
        }
    }
    Ok(objects)
}

/// In a plan, the kind may come from a definition that a withheld command would install.
async fn locate_or_guess(guest: &Guest, objects: &Objects) -> Result<Located> {
    let located = locate(guest, objects).await.map_err(|error| match error.code {
        Code::NotFound if guest.has_withheld() => Code::Withheld.with(error.message),
        _ => error,
    });
    guest.unless_withheld(located)?.map_or_else(|| guess(guest, objects), Ok)
}

async fn apply_one(
    guest: &Guest,
    manifests: &Manifests,
    objects: &Objects,
    mut object: Json,
) -> Result<bool> {
    let located = locate_or_guess(guest, objects).await?;
    if let Some(metadata) = object.get_mut("metadata").and_then(Json::as_object_mut) {
        metadata.remove("namespace");
        metadata.extend(located.namespace.clone().map(|namespace| ("namespace".into(), namespace.into())));
    }
    let holds_secrets =
        guest.gate.vault().fill(&mut object).await? || matches!(manifests.text, Value::Secret(_));
    if matches!(manifests.text, Value::Secret(_)) {
        guest.gate.world.leave_out(Sensitive::Object(located.path()?));
    }
    if conceal::is_secret(&object) {
        conceal::learn(guest, &object);
    }
    let path = with_query(&managed(guest, &located.path()?), [("force", "true")]);
    let request = api::request("PATCH", path, "application/apply-patch+yaml", &object);
    guest.gate.discovery.note_definition(&object);

    let is_deleted = read::planned(guest, &located) == Some(None);
    let compared = match located.is_served && !is_deleted {
        true => compare(guest, &located, &request).await,
        false => Ok((None, object.clone())),
    };
    let compared = match compared {
        // The server can't try an object whose namespace is only planned.
        Err(error)
            if guest.has_withheld()
                && error.details.as_ref().is_some_and(|status| status["details"]["kind"] == "namespaces") =>
        {
            Some((None, object.clone()))
        }
        // Nor can it judge one by a definition that is only planned.
        Err(error) if error.code == Code::Invalid && has_planned_definition(guest, objects, &located) => {
            guest.unless_withheld(Err(
                Code::Withheld.with(format!("the definition of {} is only planned", objects.kind))
            ))?
        }
        other => guest.unless_withheld(other.map_err(|error| error.context(&located.shown)))?,
    };
    let verb = (compared.is_none() || !located.is_served).then_some("apply");
    let (old, new) = compared.unwrap_or((None, object));
    revise(guest, &located, Revision { request, old, new, holds_secrets, verb }).await
}

fn has_planned_definition(guest: &Guest, objects: &Objects, located: &Located) -> bool {
    let plural = located.collection.rsplit('/').next().unwrap_or_default();
    let group = objects.api_version.split('/').next().unwrap_or_default();
    let path = format!("/apis/apiextensions.k8s.io/v1/customresourcedefinitions/{plural}.{group}");
    guest.gate.plan.as_ref().is_some_and(|plan| crate::lock(plan).objects.contains_key(&path))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn documents_and_nested_lists_give_their_objects_in_order() {
        let text = "\u{feff}# empty\r\n---\r\nkind: A\r\n---\r\n---\r\nkind: List\r\nitems:\r\n- kind: B\r\n- {kind: CList, items: [{kind: C}]}\r\n- kind: D\r\n";
        let kinds: Vec<_> =
            parse(text.as_bytes(), false).unwrap().iter().map(|object| object["kind"].clone()).collect();
        assert_eq!(kinds, ["A", "B", "C", "D"]);
    }

    #[test]
    fn scalars_are_read_as_kubectl_reads_them() {
        let objects =
            parse(b"defaultMode: 0644\nport: '80'\nversion: 1.2.3\nhostNetwork: yes", false).unwrap();
        assert_eq!(
            objects,
            [
                serde_json::json!({ "defaultMode": 420, "port": "80", "version": "1.2.3", "hostNetwork": true })
            ]
        );
    }

    #[test]
    fn a_syntax_error_names_its_line_and_quotes_nothing() {
        for is_secret in [false, true] {
            let message =
                parse(b"kind: Secret\npassword: hunter2\n  oops: [", is_secret).unwrap_err().message;
            assert!(message.contains("line 3") && !message.contains("hunter2"), "{message}");
        }
    }
}
