//! The `flux` program and Flux's controllers, reduced to the rules that the workflow depends on.

use garboard_sdk::{
    prelude::*,
    testing::{Bed, Call, Reply, World},
};

use crate::fakes::{commit, fact, files, set};

pub const COMPONENTS: &str = "clusters/test/flux-system/gotk-components.yaml";
pub const SYNC: &str = "clusters/test/flux-system/gotk-sync.yaml";
const REQUESTED_AT: &str = "reconcile.fluxcd.io/requestedAt";

pub fn object(kind: &str, namespace: &str, name: &str, mut rest: Json) -> Json {
    let version = match kind {
        "Deployment" => "apps/v1",
        "NetworkPolicy" => "networking.k8s.io/v1",
        "GitRepository" => "source.toolkit.fluxcd.io/v1",
        "Kustomization" => "kustomize.toolkit.fluxcd.io/v1",
        "Pipeline" => "tekton.dev/v1",
        _ => "v1",
    };
    (rest["apiVersion"], rest["kind"]) = (version.into(), kind.into());
    (rest["metadata"]["namespace"], rest["metadata"]["name"]) = (namespace.into(), name.into());
    rest
}

/// One of the objects that are named as Flux's namespace.
pub fn own<'a>(world: &'a mut World, kind: &str) -> &'a mut Json {
    world.cluster.get_mut(kind, "flux-system", "flux-system").unwrap()
}

fn stream(objects: &[Json]) -> String {
    objects.iter().map(|object| format!("\n---\n{object}")).collect()
}

pub fn in_git(world: &World, path: &str) -> Vec<Json> {
    serde_saphyr::from_multiple(json::text(&files(world)[path])).unwrap()
}

/// Like the real program, it knows nothing but its flags.
pub fn components(words: &[impl AsRef<str>]) -> Vec<Json> {
    let flag = |name: &str, default| {
        words.iter().rev().find_map(|it| it.as_ref().strip_prefix(&format!("--{name}="))).unwrap_or(default)
    };
    let usual =
        flag("components", "source-controller,kustomize-controller,helm-controller,notification-controller");
    let names =
        usual.split(',').chain(flag("components-extra", "").split(',')).filter(|name| !name.is_empty());
    let deployment = |name| {
        let domain = flag("cluster-domain", "cluster.local");
        let container = json!({
            "image": format!("{}/{name}:v1", flag("registry", "ghcr.io/fluxcd")),
            "args": [format!("--storage-adv-addr={name}.$(RUNTIME_NAMESPACE).svc.{domain}.")],
        });
        let metadata = json!({ "labels": { "app.kubernetes.io/version": flag("version", "v2.8.8") } });
        let spec = json!({ "replicas": 1, "template": { "spec": { "containers": [container] } } });
        object("Deployment", "flux-system", name, json!({ "metadata": metadata, "spec": spec }))
    };
    names.map(deployment).chain([object("NetworkPolicy", "flux-system", "allow-egress", json!({}))]).collect()
}

fn sync() -> Vec<Json> {
    let source = json!({
        "url": "https://git.test/ops/fleet.git", "interval": "1m0s",
        "ref": { "branch": "main" }, "secretRef": { "name": "flux-system" },
    });
    let root =
        json!({ "path": "./clusters/test", "sourceRef": { "kind": "GitRepository", "name": "flux-system" } });
    [("GitRepository", source), ("Kustomization", root)]
        .map(|(kind, spec)| object(kind, "flux-system", "flux-system", json!({ "spec": spec })))
        .into()
}

/// Flux's folder, with the one patch that these tests know.
fn built(world: &World) -> Vec<Json> {
    let mut objects = [in_git(world, COMPONENTS), in_git(world, SYNC)].concat();
    if json::text(&files(world)["clusters/test/flux-system/kustomization.yaml"]).contains("'sops-age'") {
        let decryption = json!({ "provider": "sops", "secretRef": { "name": "sops-age" } });
        objects.last_mut().unwrap()["spec"]["decryption"] = decryption;
    }
    objects
}

pub fn bootstrap(world: &mut World, words: &[impl AsRef<str>], token: &str) {
    commit(world, &[(COMPONENTS, &stream(&components(words))), (SYNC, &stream(&sync()))]);
    let login = json!({ "stringData": { "username": "ops", "password": token } });
    world.cluster.insert(object("Secret", "flux-system", "flux-system", login));
    built(world).into_iter().for_each(|object| world.cluster.insert(object));
    reconcile(world);
}

fn report(object: &mut Json, failure: Option<String>) {
    let ready = json!({ "type": "Ready", "status": if failure.is_none() { "True" } else { "False" }, "message": failure });
    object["status"]["conditions"] = json!([ready]);
    object["status"]["observedGeneration"] = object["metadata"]["generation"].as_u64().unwrap_or(1).into();
    object["status"]["lastHandledReconcileAt"] = object["metadata"]["annotations"][REQUESTED_AT].clone();
}

/// Its interval never passes, so it fetches only at first and on request.
fn fetch(world: &mut World) {
    let (failure, commits) = (fact(world, "fetch fails"), json::items(&fact(world, "fleet")["main"]).len());
    let source = own(world, "GitRepository");
    let is_asked =
        source["metadata"]["annotations"][REQUESTED_AT] != source["status"]["lastHandledReconcileAt"];
    if source["status"].is_null() || is_asked {
        if failure.is_null() {
            source["status"]["artifact"]["revision"] = format!("main@sha1:{commits}").into();
        }
        report(source, failure.as_str().map(String::from));
    }
}

/// One Secret that can't be applied fails the whole revision.
fn apply_root(world: &mut World) -> Option<String> {
    let all = files(world);
    let sealed =
        all.as_object().unwrap().iter().filter(|(path, _)| path.starts_with("clusters/test/secrets/"));
    for (path, text) in sealed {
        let secret = json::text(text).parse::<Json>().unwrap()["plain"].take();
        let keys = own(world, "Kustomization")["spec"]["decryption"]["secretRef"]["name"].clone();
        if world.cluster.get("Secret", "flux-system", json::text(&keys)).is_none() {
            return Some(format!("{path} is encrypted, and there is no key"));
        }
        if world.cluster.get("Namespace", "", json::text(&secret["metadata"]["namespace"])).is_none() {
            return Some(format!("{path} has no namespace"));
        }
        world.cluster.insert(secret);
    }
    in_git(world, COMPONENTS).into_iter().for_each(|object| world.cluster.insert(object));
    world.cluster.insert(object("Deployment", "ci", "listener", json!({})));
    world.cluster.insert(object("Pipeline", "ci", "build", json!({})));
    None
}

fn reconcile(world: &mut World) {
    if ["GitRepository", "Kustomization"]
        .iter()
        .any(|kind| world.cluster.get(kind, "flux-system", "flux-system").is_none())
    {
        return;
    }
    fetch(world);
    let revision = own(world, "GitRepository")["status"]["artifact"]["revision"].clone();
    let is_new = own(world, "Kustomization")["status"]["lastAppliedRevision"] != revision;
    let failure = if is_new { apply_root(world) } else { None };
    if failure.is_none() {
        own(world, "Kustomization")["status"]["lastAppliedRevision"] = revision;
    }
    report(own(world, "Kustomization"), failure);
    let count = u8::from(fact(world, "controllers crash").is_null());
    for deployment in world.cluster.all_mut("Deployment") {
        deployment["status"] = json!({
            "replicas": 1, "updatedReplicas": 1, "readyReplicas": count, "availableReplicas": count,
        });
    }
}

pub fn install(bed: &mut Bed) {
    bed.on_program(["flux", "--version"], |_| Reply::out("flux version 2.8.8"));
    bed.on_program(["flux", "install", "--export"], |call| Reply::out(stream(&components(call.argv))));
    bed.on_program(["flux", "bootstrap"], |call: &mut Call| {
        *set(call.world, "bootstrapped with") = call.argv.join(" ").into();
        bootstrap(call.world, call.argv, &call.env["GIT_PASSWORD"]);
        Reply::ok()
    });
    bed.on_label("build a folder", |call| Reply::out(stream(&built(call.world))));
    bed.controller(reconcile);
}
