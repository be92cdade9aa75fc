//! Fields that are set when an object is created, and afterwards left as the cluster has them.

use garboard_effect::{Code, Objects, Result};
use serde_json::Value as Json;

use crate::capability::kubectl::ownership::fields::field;
use crate::capability::kubectl::ownership::merge::Owners;

pub struct Ignored {
    pub written: String,
    kind: Option<String>,
    name: Option<String>,
    steps: Vec<String>,
}

impl Ignored {
    /// `[KIND[/NAME]:]/json/pointer`. A step `*` is each item of a list.
    pub fn parse(written: &str) -> Result<Self> {
        let parts = written.strip_prefix('/').map(|rest| ("", rest)).or_else(|| written.split_once(":/"));
        let is_field = |pointer: &str| !pointer.split('/').any(str::is_empty) && !pointer.ends_with("/*");
        let Some((scope, pointer)) = parts.filter(|(_, pointer)| is_field(pointer)) else {
            return Err(Code::Invalid.with(format!(
                "can't ignore the field `{written}`: write it like /spec/replicas or Deployment/web:/spec/replicas"
            )));
        };
        if matches!(pointer, "apiVersion" | "kind" | "metadata" | "metadata/name" | "metadata/namespace") {
            return Err(
                Code::Invalid.with(format!("can't ignore `{written}`, which says what the object is"))
            );
        }
        let mut scope = scope.splitn(2, '/').filter(|part| !part.is_empty()).map(str::to_owned);
        let steps = pointer.split('/').map(|step| step.replace("~1", "/").replace("~0", "~")).collect();
        Ok(Self { written: written.to_owned(), kind: scope.next(), name: scope.next(), steps })
    }

    /// The controller fills these in, and a manifest's `rules: []` is only a placeholder.
    pub fn aggregated_rules(object: &Json) -> Option<Self> {
        let is_aggregated = object["kind"] == "ClusterRole" && object["aggregationRule"].is_object();
        is_aggregated.then(|| Self::parse("/rules").ok())?
    }

    pub fn covers(&self, objects: &Objects) -> bool {
        self.kind.as_ref().is_none_or(|kind| kind.eq_ignore_ascii_case(&objects.kind))
            && (self.name.is_none() || self.name == objects.name)
    }

    /// A Secret's `stringData` has become `data` by now.
    fn steps_in(&self, object: &Json) -> Vec<&str> {
        let mut steps: Vec<_> = self.steps.iter().map(String::as_str).collect();
        if steps[0] == "stringData" && object["kind"] == "Secret" && object["stringData"].is_null() {
            steps[0] = "data";
        }
        steps
    }

    pub fn is_in(&self, object: &Json) -> bool {
        has(&self.steps_in(object), object)
    }

    /// Makes the manifest ask for what is live. Says whether it copied a value, which may soon be stale.
    pub fn leave(&self, wanted: &mut Json, live: &Json, owners: Owners) -> bool {
        leave(&self.steps_in(wanted), wanted, live, owners)
    }
}

fn is_item(step: &str, index: usize) -> bool {
    step == "*" || step.parse() == Ok(index)
}

fn has(steps: &[&str], object: &Json) -> bool {
    let Some((&step, rest)) = steps.split_first() else { return true };
    match object {
        Json::Array(items) => {
            items.iter().enumerate().any(|(index, it)| is_item(step, index) && has(rest, it))
        }
        _ => object.get(step).is_some_and(|inner| has(rest, inner)),
    }
}

fn leave(steps: &[&str], wanted: &mut Json, live: &Json, owners: Owners) -> bool {
    let Some((&step, rest)) = steps.split_first() else { return false };
    match (wanted, live) {
        (Json::Array(items), Json::Array(live_items)) => {
            let (keys, mut has_copied) = (owners.list_keys(), false);
            for (index, item) in items.iter_mut().enumerate().filter(|(index, _)| is_item(step, *index)) {
                let key = keys.as_ref().map(|keys| keys.step(item));
                let live = match (&keys, item.get("name")) {
                    (Some(keys), _) => live_items.iter().find(|live| Some(keys.step(live)) == key),
                    (None, Some(name)) => live_items.iter().find(|live| live["name"] == *name),
                    (None, None) => live_items.get(index),
                };
                if let Some(live) = live {
                    has_copied |= leave(rest, item, live, owners.at(&key.unwrap_or_default()));
                }
            }
            has_copied
        }
        (Json::Object(fields), _) if rest.is_empty() => {
            let owners = owners.at(&field(step));
            let is_asked =
                fields.remove(step).is_some() || !owners.ours.is_empty() || owners.others.is_empty();
            // What another manager owns stays by itself. Sharing it would get in that manager's way.
            let value = live.get(step).filter(|_| is_asked && !owners.others.is_leaf());
            fields.extend(value.map(|value| (step.to_owned(), value.clone())));
            value.is_some()
        }
        (Json::Object(fields), _) => {
            fields.get_mut(step).is_some_and(|inner| leave(rest, inner, &live[step], owners.at(&field(step))))
        }
        _ => false,
    }
}
