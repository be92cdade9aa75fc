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

pub fn stream(objects: &[Json]) -> String {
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
            "name": "manager",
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

fn is_asked(object: &Json) -> bool {
    object["metadata"]["annotations"][REQUESTED_AT] != object["status"]["lastHandledReconcileAt"]
}

/// The namespace and name of each object of a kind.
fn names(world: &World, kind: &str) -> Vec<[String; 2]> {
    let name = |object: &Json| ["namespace", "name"].map(|key| json::text(&object["metadata"][key]).into());
    world.cluster.all(kind).map(name).collect()
}

/// Its interval never passes, so it fetches only at first and on request.
fn fetch(world: &mut World, [namespace, name]: &[String; 2]) {
    let url = &world.cluster.get("GitRepository", namespace, name).unwrap()["spec"]["url"];
    let repository = json::text(url).rsplit('/').next().unwrap().trim_end_matches(".git");
    let (failure, commits) =
        (fact(world, "fetch fails"), json::items(&fact(world, repository)["main"]).len());
    let source = world.cluster.get_mut("GitRepository", namespace, name).unwrap();
    if source["status"].is_null() || is_asked(source) {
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

/// It tries again only for a new revision, a new spec or a request. The fact `NAME fails` counts failures to come.
fn kustomize(world: &mut World, [namespace, name]: &[String; 2]) {
    let object = world.cluster.get("Kustomization", namespace, name).unwrap().clone();
    let (reference, status) = (&object["spec"]["sourceRef"], &object["status"]);
    let place = reference["namespace"].as_str().unwrap_or(namespace);
    let Some(source) = world.cluster.get("GitRepository", place, json::text(&reference["name"])) else {
        return;
    };
    let revision = source["status"]["artifact"]["revision"].clone();
    let is_changed = status["observedGeneration"] != object["metadata"]["generation"].as_u64().unwrap_or(1);
    let is_due = status["lastAttemptedRevision"] != revision || is_changed || is_asked(&object);
    if !is_due || object["spec"]["suspend"] == true {
        return;
    }
    let failure = match fact(world, &format!("{name} fails")).as_u64() {
        Some(left @ 1..) => {
            *set(world, &format!("{name} fails")) = (left - 1).into();
            Some("a webhook is down".into())
        }
        _ if name == "flux-system" && status["lastAppliedRevision"] != revision => apply_root(world),
        _ => None,
    };
    let object = world.cluster.get_mut("Kustomization", namespace, name).unwrap();
    object["status"]["lastAttemptedRevision"] = revision.clone();
    if failure.is_none() {
        object["status"]["lastAppliedRevision"] = revision;
    }
    report(object, failure);
}

fn container(deployment: &Json) -> &Json {
    &deployment["spec"]["template"]["spec"]["containers"][0]
}

pub fn run_pods(world: &mut World) {
    let (crashing, blocked) = (fact(world, "crashing"), fact(world, "blocked registry"));
    for deployment in world.cluster.all_mut("Deployment") {
        let image = json::text(&container(deployment)["image"]);
        let is_blocked = blocked.as_str().is_some_and(|registry| image.starts_with(registry));
        let count = u8::from(!is_blocked && deployment["metadata"]["name"] != crashing);
        deployment["status"] = json!({
            "replicas": 1, "updatedReplicas": 1, "readyReplicas": count, "availableReplicas": count,
        });
    }
}

/// Whether source-controller runs, at an address where kustomize-controller finds it.
fn works(world: &World) -> bool {
    let domain = fact(world, "cluster domain");
    world.cluster.get("Deployment", "flux-system", "source-controller").is_some_and(|it| {
        it["status"]["availableReplicas"] == 1
            && container(it)["args"].to_string().contains(json::text(&domain))
    })
}

fn reconcile(world: &mut World) {
    run_pods(world);
    if works(world) {
        names(world, "GitRepository").iter().for_each(|name| fetch(world, name));
        names(world, "Kustomization").iter().for_each(|name| kustomize(world, name));
        run_pods(world);
    }
}

pub fn install(bed: &mut Bed) {
    bed.on_program(["flux", "--version"], |_| Reply::out("flux version 2.8.8"));
    bed.on_program(["flux", "install", "--export"], |call| Reply::out(stream(&components(call.argv))));
    bed.on_program(["flux", "bootstrap"], |call: &mut Call| {
        *set(call.world, "bootstrapped with") = call.argv.join(" ").into();
        bootstrap(call.world, call.argv, &call.env["GIT_PASSWORD"]);
        if works(call.world) { Reply::ok() } else { Reply::fail(1, "bootstrap failed its health checks") }
    });
    bed.on_label("build a folder", |call| Reply::out(stream(&built(call.world))));
    bed.controller(reconcile);
}
