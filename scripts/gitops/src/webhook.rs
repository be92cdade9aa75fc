//! Makes or updates the Forgejo webhook, once something is there to receive it.

use garboard_sdk::prelude::*;

use crate::{
    flux::cluster::{find, secret_key},
    forgejo::Api,
    settings::{Settings, Webhook},
};

/// Gives the header that the listener expects.
fn wait_for_listener(hook: &Webhook) -> Result<Secret> {
    let objects = [
        ("v1", "Secret", &hook.secret),
        ("apps/v1", "Deployment", &hook.listener),
        ("tekton.dev/v1", "Pipeline", &hook.pipeline),
    ];
    Wait::new("the webhook's listener", hook.timeout).every(secs(2)).through_errors().until(|| {
        let (mut found, mut missing) = (Vec::new(), Vec::new());
        for (version, kind, name) in objects {
            match find(&kubectl::objects(version, kind).namespace(&hook.namespace).name(name))? {
                Some(object) => found.push(object),
                None => missing.push(format!("{kind} {name}")),
            }
        }
        let Some(secret) = found.first().filter(|_| missing.is_empty()) else {
            return Ok(Look::NotYet(format!("{} has no {}", hook.namespace, missing.join(", "))));
        };
        let lacking = || Look::NotYet(format!("the Secret {} has no key `authorization`", hook.secret));
        Ok(secret_key(secret, "authorization")?.map_or_else(lacking, Look::Done))
    })
}

/// Forgejo lists `pull_request` together with all of its `pull_request_…` events.
fn sends_just(listed: &Json, wanted: &Json) -> bool {
    let (listed, wanted) = (json::items(listed), json::items(wanted));
    let family = |event: &Json| match event.as_str() {
        Some(name) if name.starts_with("pull_request_") => json!("pull_request"),
        _ => event.clone(),
    };
    wanted.iter().all(|it| listed.contains(it)) && listed.iter().all(|it| wanted.contains(&family(it)))
}

pub fn run(settings: &Settings) -> Result<()> {
    let hook = settings.webhook.as_ref().context("`webhook` is not set")?;
    let header = wait_for_listener(hook)?;
    let api = Api::new(&settings.forgejo)?;
    let hooks = format!("{}/hooks", api.repository(&hook.repository));

    // Ours is known by its URL or by its token, so that either can change.
    let mut ours = Vec::new();
    for old in api.list(&hooks, "")? {
        let path = format!("{hooks}/{}", old["id"]);
        let has_token = old["authorization_header"].as_str().is_some_and(|text| !text.is_empty())
            && api.get_secret(&path)?.pointer("/authorization_header")?.equals(&header)?;
        let has_url = old["config"]["url"] == hook.url;
        if has_token || has_url {
            ours.push((has_token && has_url, path, old));
        }
    }
    ours.sort_by_key(|(fits, ..)| !fits);
    for (_, path, _) in ours.iter().skip(1) {
        report::warn(format!("the webhook {path} doubles ours; delete it"));
    }

    let config = json!({ "url": hook.url, "content_type": "json" });
    let mut body =
        json!({ "active": true, "config": config, "events": hook.events, "authorization_header": header });
    let Some((fits, path, old)) = ours.first() else {
        // Forgejo sends the same for this type as for its own, and Gitea knows it too.
        body["type"] = "gitea".into();
        return api.send("POST", &hooks, &body).map(drop);
    };
    let is_set = old["active"] == true && old["config"]["content_type"] == "json";
    if !(*fits && is_set && sends_just(&old["events"], &body["events"])) {
        // An edit clears the filter unless it is repeated.
        body["branch_filter"] = old["branch_filter"].clone();
        api.send("PATCH", path, &body)?;
    }
    Ok(())
}
