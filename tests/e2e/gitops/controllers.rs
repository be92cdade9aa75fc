//! A fake of Flux's source and kustomize controllers, and of their pods, in front of the real API server.
//!
//! As in their source: the GitRepository is fetched with its Secret, and keeps its last revision if that fails.
//! The root refuses a whole revision for one Secret that it can't decrypt, or one object without a namespace.
//! No interval ever passes, definitions are left to whoever installed Flux, and nothing is pruned.

use std::{
    fs,
    path::Path,
    process::Command,
    sync::atomic::{AtomicBool, Ordering},
    thread,
    time::Duration,
};

use base64::prelude::{BASE64_STANDARD, Engine};
use garboard_bed::{api_server::ApiServer, tools};
use serde_json::{Value as Json, json};

use super::site::{fed, git};

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

const NAMESPACE: &str = "--namespace=flux-system";
const REQUESTED_AT: &str = "/metadata/annotations/reconcile.fluxcd.io~1requestedAt";
const LONG_AGO: &str = "2020-01-01T00:00:00Z";

fn text(json: &Json) -> &str {
    json.as_str().unwrap_or_default()
}

fn decoded(json: &Json) -> String {
    String::from_utf8(BASE64_STANDARD.decode(text(json)).unwrap()).unwrap()
}

fn output_of(command: &mut Command) -> Result<String> {
    let output = fed(command, b"");
    if !output.status.success() {
        return Err(String::from_utf8_lossy(&output.stderr).into());
    }
    Ok(String::from_utf8(output.stdout)?)
}

fn is_due(object: &Json) -> bool {
    let status = &object["status"];
    status["observedGeneration"] != object["metadata"]["generation"]
        || object.pointer(REQUESTED_AT).is_some_and(|request| *request != status["lastHandledReconcileAt"])
}

fn set_status(server: &ApiServer, object: &Json, mut status: Json) -> Result<()> {
    status["observedGeneration"] = object["metadata"]["generation"].clone();
    let (kind, name) = (text(&object["kind"]), text(&object["metadata"]["name"]));
    let patch = json!({ "status": status }).to_string();
    server.kubectl(&[
        "patch",
        NAMESPACE,
        kind,
        name,
        "--subresource=status",
        "--type=merge",
        "-p",
        &patch,
    ])?;
    Ok(())
}

fn report(server: &ApiServer, object: &Json, outcome: Result<Json>) -> Result<()> {
    let (is_ready, message) =
        outcome.as_ref().map_or_else(|error| ("False", format!("{error:#}")), |_| ("True", "done".into()));
    let mut status = outcome.unwrap_or_default();
    status["lastHandledReconcileAt"] = json!(object.pointer(REQUESTED_AT));
    status["conditions"] = json!([{
        "type": "Ready", "status": is_ready, "reason": "Faked", "message": message, "lastTransitionTime": LONG_AGO,
    }]);
    set_status(server, object, status)
}

fn clone(server: &ApiServer, source: &Json, folder: &Path) -> Result<String> {
    let login =
        server.get(&["secret", NAMESPACE, text(&source["spec"]["secretRef"]["name"])])?["data"].take();
    let [user, password, authority] = ["username", "password", "ca.crt"].map(|key| decoded(&login[key]));
    let url = text(&source["spec"]["url"]).replace("://", &format!("://{user}:{password}@"));
    let authority_file = tempfile::NamedTempFile::new()?;
    fs::write(&authority_file, authority)?;
    let mut clone = Command::new("git");
    clone
        .env("GIT_CONFIG_GLOBAL", "/dev/null")
        .env("GIT_SSL_CAINFO", authority_file.path())
        .env("GIT_TERMINAL_PROMPT", "0");
    output_of(
        clone
            .args(["clone", "-q", "--depth=1", "-b", text(&source["spec"]["ref"]["branch"]), &url])
            .arg(folder),
    )?;
    Ok(format!("main@sha1:{}", git(folder, &["rev-parse", "HEAD"]).trim()))
}

/// A root without a kustomization takes each manifest below it, and each folder that has one.
fn build(server: &ApiServer, root: &Json, checkout: &Path) -> Result<Vec<Json>> {
    let folder = checkout.join(text(&root["spec"]["path"]));
    let files = git(&folder, &["ls-files", "*.yaml", ":!flux-system"]);
    for file in files.lines().filter(|file| file.ends_with(".sops.yaml")) {
        let name = root["spec"]["decryption"]["secretRef"]["name"].as_str();
        let secret =
            server.get(&["secret", NAMESPACE, name.ok_or_else(|| format!("{file} is encrypted"))?])?;
        let keys = secret["data"].as_object().unwrap().iter().filter(|(name, _)| name.ends_with(".agekey"));
        let mut sops = Command::new(tools::find("sops")?);
        sops.env("SOPS_AGE_KEY", Vec::from_iter(keys.map(|(_, key)| decoded(key))).join("\n"));
        output_of(sops.args(["decrypt", "--in-place"]).arg(folder.join(file)))?;
    }
    let resources = Vec::from_iter(files.lines().chain(["flux-system"]));
    fs::write(folder.join("kustomization.yaml"), json!({ "resources": resources }).to_string())?;
    let built = server.kubectl(&["kustomize", folder.to_str().unwrap()])?;
    let documents = built.split("\n---\n").filter(|it| !it.contains("\nkind: CustomResourceDefinition\n"));
    documents.map(|document| Ok(serde_saphyr::from_str(document)?)).collect()
}

fn apply(server: &ApiServer, objects: &[Json]) -> Result<()> {
    let existing = server.get(&["namespaces"])?["items"].take();
    let namespaces =
        objects.iter().chain(existing.as_array().unwrap()).filter(|it| it["kind"] == "Namespace");
    let namespaces: Vec<_> = namespaces.map(|it| &it["metadata"]["name"]).collect();
    for namespace in objects.iter().filter_map(|object| object["metadata"].get("namespace")) {
        if !namespaces.contains(&namespace) {
            return Err(format!("there is no namespace {namespace}").into());
        }
    }
    let list = json!({ "apiVersion": "v1", "kind": "List", "items": objects }).to_string();
    let flags =
        "apply --server-side --force-conflicts --field-manager=kustomize-controller --validate=false -f -";
    server.kubectl_with_input(&Vec::from_iter(flags.split(' ')), &list)?;
    Ok(())
}

fn reconcile(server: &ApiServer) -> Result<()> {
    let all = server.get(&["deployments,gitrepositories,kustomizations", NAMESPACE])?["items"].take();
    let of_kind = |kind: &'static str| all.as_array().unwrap().iter().filter(move |it| it["kind"] == kind);
    for deployment in of_kind("Deployment").filter(|it| is_due(it)) {
        let available = json!({ "type": "Available", "status": "True" });
        let status = json!({
            "replicas": 1, "updatedReplicas": 1, "readyReplicas": 1, "availableReplicas": 1,
            "conditions": [available, { "type": "Progressing", "status": "True", "reason": "NewReplicaSetAvailable" }],
        });
        set_status(server, deployment, status)?;
    }
    let (source, root) =
        of_kind("GitRepository").zip(of_kind("Kustomization")).next().ok_or("no root yet")?;
    if !is_due(source) && !is_due(root) {
        return Ok(());
    }
    let checkout = tempfile::tempdir()?;
    let revision = match clone(server, source, checkout.path()) {
        Ok(revision) => revision,
        Err(error) => return report(server, source, Err(error)),
    };
    let artifact = json!({
        "revision": revision, "digest": "sha256:0", "path": "none", "url": "none", "lastUpdateTime": LONG_AGO,
    });
    report(server, source, Ok(json!({ "artifact": artifact })))?;
    let applied = build(server, root, checkout.path()).and_then(|objects| apply(server, &objects));
    report(
        server,
        root,
        applied.map(|()| json!({ "lastAppliedRevision": revision, "lastAttemptedRevision": revision })),
    )
}

struct StopOnDrop<'a>(&'a AtomicBool);

impl Drop for StopOnDrop<'_> {
    fn drop(&mut self) {
        self.0.store(true, Ordering::Relaxed);
    }
}

/// The controllers run for as long as `work` does.
pub fn with_controllers<T>(server: &ApiServer, work: impl FnOnce() -> T) -> T {
    let is_stopped = AtomicBool::new(false);
    thread::scope(|scope| {
        scope.spawn(|| {
            while !is_stopped.load(Ordering::Relaxed) {
                // Until Flux is installed, every pass fails.
                if let Err(error) = reconcile(server) {
                    eprintln!("controllers: {error:#}");
                }
                thread::sleep(Duration::from_millis(400));
            }
        });
        let _stop = StopOnDrop(&is_stopped);
        work()
    })
}
