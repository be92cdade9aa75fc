//! A Flux that exists already, and what counts as delivered.

use garboard_sdk::{
    prelude::*,
    testing::{Bed, Reply},
};

use crate::{
    assert_refused, bed,
    fake_flux::{self, COMPONENTS, SYNC, in_git, object, own},
    fakes::{commit, fact, files, merge, set},
};

const THEIR_FLAGS: [&str; 3] =
    ["--version=v2.8.3", "--components-extra=image-reflector-controller", "--cluster-domain=lab.internal"];
const PATCHES: &str = "clusters/test/flux-system/kustomization.yaml";

fn without_openbao() -> Bed {
    let mut bed = bed();
    bed.settings["openbao"] = Json::Null;
    bed
}

/// With a Flux that somebody else bootstrapped.
fn theirs(token: &str) -> Bed {
    let mut bed = without_openbao();
    *set(&mut bed.world, "fleet") =
        json!({ "main": [{ PATCHES: "resources: [gotk-components.yaml, gotk-sync.yaml]" }] });
    fake_flux::bootstrap(&mut bed.world, &THEIR_FLAGS, token);
    bed
}

#[track_caller]
fn propose_and_merge(bed: &mut Bed) {
    assert_eq!(bed.apply().failure().code, Code::Waiting, "no pull request");
    merge(&mut bed.world, "fleet");
}

fn adopted() -> Bed {
    let mut bed = theirs("text-of-the-token");
    propose_and_merge(&mut bed);
    bed.apply().ok();
    bed
}

#[track_caller]
fn assert_installation(bed: &Bed, flags: &[&str]) {
    let sorted = |mut objects: Vec<Json>| {
        objects.sort_by_key(Json::to_string);
        objects
    };
    assert_eq!(sorted(in_git(&bed.world, COMPONENTS)), sorted(fake_flux::components(flags)));
}

#[test]
fn a_running_flux_is_made_to_decrypt_and_keeps_its_installation_whatever_its_token() {
    for token in ["text-of-the-token", "another"] {
        let mut bed = theirs(token);
        propose_and_merge(&mut bed);
        let before = fact(&bed.world, "fleet");
        bed.sweep("apply");
        assert_eq!((fact(&bed.world, "fleet"), fact(&bed.world, "bootstrapped with")), (before, Json::Null));
        assert_installation(&bed, &THEIR_FLAGS);
        assert_eq!(own(&mut bed.world, "Secret")["data"]["password"], "dGV4dC1vZi10aGUtdG9rZW4=");
        assert!(bed.world.cluster.get("Secret", "ci", "forgejo-webhook").is_some());
        bed.plan("apply").assert_unchanged();
    }
}

#[test]
fn a_new_token_or_authority_changes_only_the_secret_and_is_tried_at_once() {
    let mut token = adopted();
    let mut authority = token.clone();
    token.secret("token", "a-newer-token");
    authority.world.operator.write("ca.pem", "pem");
    authority.settings["forgejo"]["ca_file"] = "ca.pem".into();
    for bed in [&mut token, &mut authority] {
        let changed = ["patch Secret flux-system/flux-system", "patch GitRepository flux-system/flux-system"];
        assert_eq!(bed.apply().ok().changed(), changed);
        bed.apply().assert_unchanged();
    }
    assert_eq!(own(&mut authority.world, "Secret")["data"]["ca.crt"], "cGVt");
}

#[test]
fn a_changed_flag_is_proposed_and_the_rest_of_the_installation_is_carried_over() {
    let mut bed = adopted();
    bed.settings["flux"] =
        json!({ "args": ["--cluster-domain", "lab.internal", "--interval=60s", "--verbose"] });
    bed.apply().assert_unchanged();

    bed.settings["flux"] =
        json!({ "version": "v2.8.8", "args": ["--registry", "mirror.test/flux", "--interval=5m"] });
    propose_and_merge(&mut bed);
    bed.apply().ok();
    assert_installation(&bed, &[&THEIR_FLAGS[1..], &["--registry=mirror.test/flux"]].concat());
    assert_eq!(in_git(&bed.world, SYNC)[0]["spec"]["interval"], "5m");
    bed.apply().assert_unchanged();

    bed.settings["flux"] = json!({});
    propose_and_merge(&mut bed);
    assert_installation(&bed, &THEIR_FLAGS[1..]);
    assert_eq!(in_git(&bed.world, SYNC)[0]["spec"]["interval"], "1m");
    assert!(fact(&bed.world, "bootstrapped with").is_null());
}

#[test]
fn a_downgrade_and_a_version_that_the_program_cant_make_are_refused() {
    let mut bed = adopted();
    for (version, message) in [("v2.7.5", "would downgrade it"), ("v2.9.0", "this is flux version 2.8.8")] {
        bed.settings["flux"] = json!({ "version": version });
        assert_refused(&mut bed, message);
    }
}

#[test]
fn a_rebuilt_cluster_gets_the_flux_that_git_has() {
    let mut rebuilt = without_openbao();
    *set(&mut rebuilt.world, "fleet") = fact(&adopted().world, "fleet");
    let mut elsewhere = rebuilt.clone();
    rebuilt.apply().ok();
    assert!(fact(&rebuilt.world, "bootstrapped with").is_null());
    assert!(rebuilt.world.cluster.get("Deployment", "flux-system", "image-reflector-controller").is_some());
    assert_eq!(own(&mut rebuilt.world, "Secret")["data"]["username"], "b3Bz");

    let by_ssh = json::text(&files(&elsewhere.world)[SYNC]).replace("https://", "ssh://");
    commit(&mut elsewhere.world, &[(SYNC, &by_ssh)]);
    elsewhere.only = vec!["flux"];
    assert_refused(&mut elsewhere, "in Git makes Flux follow `ssh://");
}

#[test]
fn a_lost_repository_is_not_filled_anew_under_a_flux_that_runs_or_may_run() {
    let mut bed = adopted();
    bed.only = vec!["repositories"];
    let mut whole = bed.clone();
    let remade = json!({ "main": [{ "README.md": "", "clusters/test-2/app.yaml": "" }] });
    for remains in [json!({}), Json::Null, remade] {
        *set(&mut bed.world, "fleet") = remains;
        bed.world.cluster.unreachable = false;
        assert_refused(&mut bed, "push a copy of it there first");
        bed.world.cluster.unreachable = true;
        assert_refused(&mut bed, "apply once the cluster answers, or with `--skip preflight`");
    }
    bed.world.facts.remove("fleet");
    bed.skip = vec!["preflight"];
    bed.apply().ok();
    assert!(files(&bed.world)[PATCHES].is_string());

    whole.world.cluster.unreachable = true;
    whole.apply().assert_unchanged();
}

#[test]
fn a_site_that_has_lost_its_repository_and_its_kubeconfig_is_not_taken_for_a_new_one() {
    let (remembered, mut with_keys, mut new) = (adopted(), bed(), bed());
    with_keys.world.operator.write("keys.yaml", "OpenBao's keys");
    for mut bed in [remembered, with_keys] {
        (bed.only, bed.world.cluster.lacks_kubeconfig) = (vec!["repositories"], true);
        bed.world.facts.remove("fleet");
        assert_refused(&mut bed, "apply once the cluster answers, or with `--skip preflight`");
    }
    (new.only, new.world.cluster.lacks_kubeconfig) = (vec!["repositories"], true);
    new.apply().ok();
    assert!(files(&new.world)[PATCHES].is_string());
}

#[test]
fn a_first_bootstrap_that_failed_gets_its_merged_fix() {
    for (obstacle, value, fix) in [
        ("blocked registry", "ghcr.io", "--registry=mirror.test/flux"),
        ("cluster domain", "lab.internal", "--cluster-domain=lab.internal"),
    ] {
        let mut bed = without_openbao();
        *set(&mut bed.world, obstacle) = value.into();
        assert_eq!(bed.apply().failure().code, Code::Exited);
        bed.settings["flux"] = json!({ "args": [fix] });
        propose_and_merge(&mut bed);
        let before = fact(&bed.world, "fleet");
        bed.apply().ok();
        assert_eq!(fact(&bed.world, "fleet"), before);
        bed.plan("apply").assert_unchanged();
    }
}

#[test]
fn a_flux_whose_controllers_are_down_gets_its_merged_fix_unless_it_is_suspended() {
    let mut bed = adopted();
    *set(&mut bed.world, "blocked registry") = "ghcr.io".into();
    fake_flux::run_pods(&mut bed.world);
    bed.settings["flux"] = json!({ "args": ["--registry=mirror.test/flux"] });
    propose_and_merge(&mut bed);
    let mut suspended = bed.clone();
    own(&mut suspended.world, "Kustomization")["spec"]["suspend"] = true.into();
    assert_refused(&mut suspended, "run `flux resume`");
    bed.apply().ok();
    bed.plan("apply").assert_unchanged();
}

/// The last version is the one that objects are stored in.
fn definition(versions: &[&str], stored: &[&str]) -> Json {
    let version = |name| json!({ "name": name, "served": true, "storage": versions.last() == Some(name) });
    json!({
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": { "name": "buckets.source.toolkit.fluxcd.io" },
        "spec": {
            "group": "source.toolkit.fluxcd.io", "scope": "Namespaced",
            "names": { "kind": "Bucket", "plural": "buckets" },
            "versions": Vec::from_iter(versions.iter().map(version)),
        },
        "status": { "storedVersions": stored },
    })
}

#[test]
fn a_flux_that_lacks_a_stored_version_is_refused_until_the_cluster_is_migrated() {
    let unmigrated = definition(&["v1beta2", "v1"], &["v1beta2", "v1"]);
    let advice = "as \"v1beta2\", which the new Flux lacks; run `flux migrate`";
    let (mut bed, mut without_git) = (adopted(), without_openbao());
    for bed in [&mut bed, &mut without_git] {
        bed.on_program(["flux", "--version"], |_| Reply::out("flux version 2.9.0"));
        bed.on_program(["flux", "install", "--export"], |call| {
            let objects = [fake_flux::components(call.argv), vec![definition(&["v1"], &[])]].concat();
            Reply::out(fake_flux::stream(&objects))
        });
        bed.settings["flux"] = json!({ "version": "v2.9.0" });
        bed.world.cluster.insert(unmigrated.clone());
    }
    assert_refused(&mut bed, advice);
    bed.world.cluster.insert(definition(&["v1beta2"], &["v1beta2"]));
    assert_refused(&mut bed, "one minor version at a time");
    bed.world.cluster.unreachable = true;
    assert_refused(&mut bed, "needs the cluster to answer");

    bed.world.cluster.unreachable = false;
    bed.world.cluster.insert(definition(&["v1beta2", "v1"], &["v1"]));
    propose_and_merge(&mut bed);
    let mut merged_too_soon = bed.clone();
    merged_too_soon.world.cluster.insert(unmigrated);
    assert_refused(&mut merged_too_soon, advice);
    bed.apply().ok();

    fake_flux::components(&THEIR_FLAGS).into_iter().for_each(|it| without_git.world.cluster.insert(it));
    without_git.only = vec!["flux"];
    assert_refused(&mut without_git, advice);
}

#[test]
fn a_first_bootstrap_carries_over_what_was_installed_without_git() {
    let mut bed = without_openbao();
    for mut object in fake_flux::components(&THEIR_FLAGS) {
        object["metadata"]["labels"]["app.kubernetes.io/managed-by"] = "Helm".into();
        bed.world.cluster.insert(object);
    }
    bed.only = vec!["repositories"];
    bed.apply().ok();
    bed.only = vec![];
    assert_refused(&mut bed, "Helm manages this cluster's Flux");
    bed.settings["flux"] =
        json!({ "args": ["--force", "--image-pull-secret=pull", "--registry-creds", "me:pw"] });
    bed.apply().ok();
    assert_installation(&bed, &THEIR_FLAGS);
    assert!(json::text(&fact(&bed.world, "bootstrapped with")).ends_with(" --force --registry-creds me:pw"));
    assert!(bed.world.cluster.get("Secret", "flux-system", "pull").is_some());
}

#[test]
fn a_root_that_decrypts_by_other_keys_keeps_them() {
    let gpg = json!({ "provider": "sops", "secretRef": { "name": "sops-gpg" } });
    let [mut live, mut keyless, mut patched, mut written] = [(); 4].map(|()| theirs("text-of-the-token"));
    own(&mut live.world, "Kustomization")["spec"]["decryption"] = gpg.clone();
    assert_refused(&mut live, "Secret sops-gpg; set `flux.age_secret`");
    own(&mut keyless.world, "Kustomization")["spec"]["decryption"] = json!({ "provider": "sops" });
    assert_refused(&mut keyless, "decrypts without a Secret");

    let patch = json!({ "patches": [{ "patch": json!({ "spec": { "decryption": gpg } }).to_string() }] });
    commit(&mut patched.world, &[(PATCHES, &patch.to_string())]);
    assert_refused(&mut patched, "name their Secret in `flux.age_secret`");
    let sync = json::text(&files(&written.world)[SYNC])
        .replace(r#""path":"#, &format!(r#""decryption":{gpg},"path":"#));
    commit(&mut written.world, &[(SYNC, &sync)]);
    assert_refused(&mut written, "Secret sops-gpg; set `flux.age_secret`");

    written.settings["flux"] = json!({ "age_secret": "sops-gpg" });
    written.world.cluster.insert(object(
        "Secret",
        "flux-system",
        "sops-gpg",
        json!({ "stringData": { "a.asc": "key" } }),
    ));
    propose_and_merge(&mut written);
    written.apply().ok();
    let keys = &written.world.cluster.get("Secret", "flux-system", "sops-gpg").unwrap()["data"];
    assert_eq!(Vec::from_iter(keys.as_object().unwrap().keys()), ["a.asc", "garboard.agekey"]);
    assert!(!json::text(&files(&written.world)[PATCHES]).contains("decryption"));
}

#[test]
fn a_secrets_namespace_is_made_before_flux_needs_it() {
    let mut bed = adopted();
    let secret =
        |namespace, file| json!({ "name": "s", "namespace": namespace, "data": { "a": "b" }, "file": file });
    bed.settings["secrets"] = json!([secret("openbao", None), secret("later", Some("platform/s.sops.yaml"))]);
    propose_and_merge(&mut bed);
    bed.apply().ok();
    assert!(bed.world.cluster.get("Secret", "openbao", "s").is_some());
    assert!(bed.world.cluster.get("Namespace", "", "later").is_none());
}

#[test]
fn success_means_that_the_branchs_commit_is_applied() {
    let mut bed = adopted();
    commit(&mut bed.world, &[("README.md", "newer")]);
    let fails = |change: fn(&mut Bed), message: &str| {
        let mut bed = bed.clone();
        change(&mut bed);
        let outcome = bed.apply();
        let said = format!("{:?}", outcome.failure());
        assert!(said.contains(message), "{said}");
    };
    fails(
        |bed| *set(&mut bed.world, "fetch fails") = "bad login".into(),
        "GitRepository flux-system/flux-system is not ready: bad login",
    );
    fails(|bed| own(&mut bed.world, "Kustomization")["spec"]["suspend"] = true.into(), "run `flux resume`");
    fails(
        |bed| own(&mut bed.world, "GitRepository")["spec"]["ref"]["commit"] = "1".into(),
        "remove its `ref.commit`",
    );
    fails(|bed| *set(&mut bed.world, "crashing") = "helm-controller".into(), "helm-controller");

    bed.world.cluster.insert(child("of-another-source", "shop", false));
    bed.world.cluster.insert(child("suspended", "flux-system", true));
    bed.apply().ok();
    assert_eq!(own(&mut bed.world, "Kustomization")["status"]["lastAppliedRevision"], "main@sha1:4");
    bed.world.cluster.insert(child("platform", "flux-system", false));
    *set(&mut bed.world, "platform fails") = 1000.into();
    let said = format!("{:?}", bed.apply().failure());
    assert!(said.contains("flux-system/platform is not ready: a webhook is down"), "{said}");
}

fn child(name: &str, source: &str, is_suspended: bool) -> Json {
    let spec = json!({ "sourceRef": { "kind": "GitRepository", "name": source }, "suspend": is_suspended });
    let ready = json!({ "type": "Ready", "status": "True" });
    let status = json!({ "lastAppliedRevision": "main@sha1:1", "conditions": [ready] });
    object("Kustomization", "flux-system", name, json!({ "spec": spec, "status": status }))
}

#[test]
fn a_kustomization_that_failed_is_asked_to_try_again_every_half_minute() {
    for name in ["flux-system", "platform"] {
        let mut bed = adopted();
        bed.settings["flux"] = json!({ "timeout": "100s" });
        bed.world.cluster.insert(child("platform", "flux-system", false));
        commit(&mut bed.world, &[("README.md", "newer")]);
        let mut hopeless = bed.clone();
        *set(&mut bed.world, &format!("{name} fails")) = 3.into();
        bed.apply().ok();

        *set(&mut hopeless.world, &format!("{name} fails")) = 1000.into();
        let outcome = hopeless.apply();
        let request = format!("patch Kustomization flux-system/{name}");
        let requests = outcome.changed().iter().filter(|it| **it == request).count();
        assert_eq!(outcome.failure().code, Code::Timeout);
        assert!((3..=4).contains(&requests), "{requests}");
    }
}

#[test]
fn the_manifests_branch_is_delivered_too() {
    let with_source = |spec: Json| {
        let mut bed = adopted();
        bed.world.cluster.insert(object("GitRepository", "flux-system", "shop", json!({ "spec": spec })));
        bed.world.cluster.insert(child("shop-production", "shop", false));
        bed
    };
    let (url, main) = ("https://git.test/ops/apps", json!({ "branch": "main" }));
    for reference in [main.clone(), json!({ "name": "refs/heads/main" })] {
        let mut bed = with_source(json!({ "url": url, "ref": reference }));
        bed.apply().ok();
        let commits = set(&mut bed.world, "apps")["main"].as_array_mut().unwrap();
        commits.push(commits[0].clone());
        let mut failing = bed.clone();
        bed.apply().ok();
        let applied = &bed.world.cluster.get("Kustomization", "flux-system", "shop-production").unwrap();
        assert_eq!(applied["status"]["lastAppliedRevision"], "main@sha1:2");
        bed.plan("apply").assert_unchanged();

        *set(&mut failing.world, "shop-production fails") = 1000.into();
        let said = format!("{:?}", failing.apply().failure());
        assert!(said.contains("flux-system/shop-production is not ready"), "{said}");
    }
    for not_ours in [
        json!({ "url": "https://git.test/ops/other", "ref": main }),
        json!({ "url": url, "ref": { "branch": "next" } }),
        json!({ "url": url, "ref": { "branch": "main", "tag": "v1" } }),
        json!({ "url": url, "ref": main, "suspend": true }),
    ] {
        with_source(not_ours).apply().assert_unchanged();
    }
}

#[test]
fn a_branch_that_moves_during_the_wait_is_followed() {
    let mut bed = adopted();
    commit(&mut bed.world, &[("README.md", "newer")]);
    commit(&mut bed.world, &[("README.md", "newest")]);
    // The second commit comes just after the first look.
    bed.on_label("look at a branch", |call| {
        let source = call.world.cluster.get("GitRepository", "flux-system", "flux-system").unwrap();
        Reply::out(if source["status"]["artifact"]["revision"] == "main@sha1:3" { "4" } else { "5" })
    });
    bed.apply().ok();
    assert_eq!(own(&mut bed.world, "Kustomization")["status"]["lastAppliedRevision"], "main@sha1:5");
}
