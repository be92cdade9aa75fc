//! The workflow's decisions, against fakes. tests/e2e/gitops has the real programs.

mod fake_flux;
mod fakes;
mod flux;
mod openbao;

use fakes::{RECIPIENT, fact, merge, set};
use garboard_sdk::{
    prelude::*,
    testing::{Bed, Reply, Stored},
};

const ROOT: &str = "clusters/test/kustomization.yaml";

fn bed() -> Bed {
    let age = json!({ "recipient": RECIPIENT, "key": { "secret": "age" } });
    let mut bed = Bed::new(
        garboard_gitops::workflow,
        json!({
            "forgejo": { "url": "https://git.test", "owner": "ops", "token": { "secret": "token" } },
            "repositories": {
                "flux": { "name": "fleet", "template": "fleet", "owned": ["platform"] },
                "manifests": { "name": "apps" },
            },
            "age": age,
            "operational": { "shop/db": { "password": { "secret": "password" } } },
            "openbao": { "recovery": age, "recovery_file": "keys.yaml" },
            "webhook": {
                "repository": "apps", "url": "http://ci.test", "namespace": "ci", "listener": "listener", "pipeline": "build",
            },
        }),
    );
    for name in ["age", "token", "password"] {
        bed.secret(name, &format!("text-of-the-{name}"));
    }
    bed.world.operator.write("fleet/platform/a.yaml", "host: ${API_HOST}");
    bed.world.operator.write("fleet/clusters/test/app.yaml", "kind: Namespace");
    fakes::install(&mut bed);
    fake_flux::install(&mut bed);
    bed.repeatable("bao write -format=json sys/unseal");
    bed
}

fn file(bed: &Bed, path: &str) -> String {
    fakes::files(&bed.world)[path].as_str().unwrap().into()
}

#[track_caller]
fn assert_refused(bed: &mut Bed, message: &str) {
    let outcome = bed.apply();
    assert!(outcome.failure().message.contains(message), "{}", outcome.failure());
    assert_eq!(outcome.changed(), [""; 0]);
}

#[test]
fn a_new_site_survives_a_cut_at_every_point_and_is_then_left_in_peace() {
    let mut bed = bed();
    assert_eq!(
        bed.plan("apply").ok().known_after_apply(),
        ["flux", "initialise", "unseal", "load", "webhook", "delivered"]
    );
    bed.sweep("apply");
    assert_eq!(fact(&bed.world, "bao")["secret/data/shop/db"]["data"]["password"], "text-of-the-password");
    bed.plan("apply").assert_unchanged();
}

#[test]
fn a_pull_request_is_opened_once_and_the_run_carries_on_after_its_merge() {
    let mut bed = bed();
    *set(&mut bed.world, "fleet") = json!({ "main": [{ "clusters/test/app.yaml": "mine" }] });
    let waiting = bed.apply();
    assert_eq!((waiting.failure().code, waiting.order().len()), (Code::Waiting, 2));
    assert_refused(&mut bed, "merge fleet/pulls/1");
    merge(&mut bed.world, "fleet");
    bed.sweep("apply");
    assert_eq!(file(&bed, "clusters/test/app.yaml"), "mine");
}

#[test]
fn another_workflows_outputs_are_filled_in_and_never_guessed() {
    let mut bed = bed();
    (bed.only, bed.settings["values_from"]) = (vec!["repositories"], "talos".into());
    assert_refused(&mut bed, "`talos` has no output");
    let outputs = [("api_host", "192.0.2.9"), ("interface", "eth0"), ("cluster_name", "test")];
    let outputs = outputs.map(|(key, text)| (key.into(), Stored { content: text.into(), is_secret: false }));
    bed.world.outputs_of.insert("talos".into(), outputs.into());
    bed.apply().ok();
    assert_eq!(file(&bed, "platform/a.yaml"), "host: 192.0.2.9");
}

#[test]
fn a_template_that_would_harm_the_repository_is_refused() {
    let mut plain = bed();
    plain.world.operator.write("fleet/s.yaml", "a: 1\n---\nkind: Secret\nstringData: { key: hunter2 }");
    assert_refused(&mut plain, "fleet/s.yaml has a Secret in the clear");
    let mut colliding = bed();
    *set(&mut colliding.world, "fleet") = json!({ "main": [{ "clusters": "a file of mine" }] });
    assert_refused(&mut colliding, "both a file and a folder");
    for (owned, message) in [("clusters", "Flux keeps its own files"), ("typo", "would be emptied")] {
        let mut bed = bed();
        bed.settings["repositories"]["flux"]["owned"] = json!([owned]);
        assert_refused(&mut bed, message);
    }
}

#[test]
fn a_cluster_that_follows_another_source_is_refused_before_the_repositories_change() {
    let ours = "https://git.test/ops/fleet.git";
    for (kind, spec, theirs) in [
        ("GitRepository", json!({ "url": "https://git.test/b", "ref": { "branch": "main" } }), "git.test/b"),
        ("GitRepository", json!({ "url": ours, "ref": { "branch": "next" } }), "follows `next`"),
        ("Kustomization", json!({ "path": "./clusters/other" }), "follows `./clusters/other`"),
    ] {
        let mut bed = bed();
        let metadata = json!({ "name": "flux-system", "namespace": "flux-system" });
        bed.world.cluster.insert(json!({ "kind": kind, "metadata": metadata, "spec": spec }));
        assert_refused(&mut bed, theirs);
    }
}

#[test]
fn openbao_is_initialised_only_when_it_is_known_to_be_blank() {
    let mut unknown = bed();
    unknown.only = vec!["openbao"];
    let (mut wiped, mut joining) = (unknown.clone(), unknown.clone());
    unknown.on_pod(["bao", "status"], |_| Reply::fail(1, "connection refused"));
    assert_refused(&mut unknown, "exited with status 1");

    wiped.world.operator.write("keys.yaml", "older keys");
    assert_refused(&mut wiped, "holds the keys of one that was");

    joining.settings["openbao"]["pods"] = json!(["blank", "member"]);
    joining.world.cluster.insert(fake_flux::object("Pod", "openbao", "member", json!({})));
    joining.only = vec!["initialise"];
    joining.on_pod(["bao", "status"], |call| {
        Reply::out(
            json!({ "initialized": call.pod.unwrap().1 == "member", "sealed": true, "t": 3 }).to_string(),
        )
    });
    joining.apply().assert_unchanged();
}

#[test]
fn a_failed_init_shows_its_errors_and_is_tried_again_by_the_next_run() {
    let mut bed = bed();
    let mut failing = bed.clone();
    failing.on_label("initialise OpenBao", |call| {
        *set(call.world, "kept") = "failure\nCode: 400".into();
        Reply::ok()
    });
    failing.on_label("look for init's output", |call| {
        Reply::out(fact(call.world, "kept").as_str().unwrap_or("nothing"))
    });
    failing.on_label("remove init's output", |call| Reply::ok_if(call.world.facts.remove("kept").is_some()));
    assert!(failing.apply().failure().message.ends_with("init failed:\nCode: 400"));
    bed.world = failing.world;
    bed.apply().ok();
}

#[test]
fn a_revoked_root_token_names_the_setting_that_replaces_it() {
    let mut bed = bed();
    bed.apply().ok();
    set(&mut bed.world, "bao")["material"]["root_token"] = "text-of-the-token".into();
    assert_refused(&mut bed, "set `openbao.token`");
    bed.settings["openbao"]["token"] = json!({ "secret": "token" });
    bed.apply().assert_unchanged();
}

#[test]
fn a_root_kustomization_is_edited_alike_however_it_is_spelled() {
    let lists = [
        ("resources:\n  - mine # c\n  # c\n  - './old.yaml'\n", true),
        ("resources: # c\n- \"old.yaml\"\n\n- mine\n# c\n", true),
        ("resources:\n    -   mine\n    -   old.yaml # gone\n", true),
        ("resources: [mine, old.yaml]\n", false),
        ("\"resources\":\n  -\n    mine\n  - old.yaml\n", false),
    ];
    let others = ["", "images:\n  - name: old.yaml # c\n", "labels: []"];
    for (list, keeps_comments) in lists {
        for (after, (start, ending)) in
            others.iter().flat_map(|it| [(it, ("", "\n")), (it, ("\u{feff}---\n", "\r\n"))])
        {
            let text = format!("{start}# c\nnamespace: 'no'\n{list}{after}").replace('\n', ending);
            let mut bed = bed();
            (bed.only, bed.settings["webhook"]) = (vec!["propose"], Json::Null);
            bed.settings["flux"] = json!({ "retired": ["old.yaml"] });
            *set(&mut bed.world, "fleet") = json!({ "main": [{ ROOT: text }] });
            assert_eq!(bed.apply().failure().code, Code::Waiting, "{text}");
            merge(&mut bed.world, "fleet");
            bed.apply().assert_unchanged();

            let (edited, mut wanted) = (file(&bed, ROOT), serde_saphyr::from_str::<Json>(&text).unwrap());
            wanted["resources"] = json!(["mine", "flux-system", "app.yaml"]);
            assert_eq!(serde_saphyr::from_str::<Json>(&edited).unwrap(), wanted, "{text}");
            assert!(
                !keeps_comments || edited.matches("# c").count() == text.matches("# c").count(),
                "{edited}"
            );
        }
    }
}

#[test]
fn a_releases_marker_still_says_whose_the_repository_and_its_encrypted_files_are() {
    let marker = include_str!("../released/1/garboard-cluster");
    let mut bed = bed();
    *set(&mut bed.world, "fleet") =
        json!({ "main": [{ ".garboard-cluster": marker, "secrets/retired.sops.yaml": "x" }] });
    let mut other = bed.clone();
    other.settings["cluster"] = "other".into();
    assert_refused(&mut other, "belongs to the cluster \"test\"");

    assert_eq!(bed.apply().failure().code, Code::Waiting);
    merge(&mut bed.world, "fleet");
    assert!(
        fact(&bed.world, "fleet")["main"].as_array().unwrap().last().unwrap()["secrets/retired.sops.yaml"]
            .is_null()
    );
}
