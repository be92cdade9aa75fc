//! The stages that need no cluster.

use std::{env, process::Command};

use base64::prelude::{BASE64_STANDARD, Engine};
use garboard_bed::{
    certificates::Authority,
    http_server::{HttpServer, Reply},
    tools,
};
use serde_json::json;

use super::site::{PASSWORD, REPOSITORIES, Site, git, text_of};
use crate::harness::{ROOT, Running};

const PLAN: [&str; 4] = ["plan", "--check", "--only", "repositories"];
const STORAGE: &str = "clusters/lab/secrets/shop.storage.sops.yaml";
const HOOK: &str = "clusters/lab/secrets/shop.forgejo-webhook.sops.yaml";

fn kustomize(site: &Site, name: &str, folder: &str) -> String {
    let checkout = site.forgejo.checkout(name);
    text_of(
        Command::new(tools::find("kubectl").unwrap()).arg("kustomize").arg(checkout.path().join(folder)),
        "",
    )
}

fn config_map(name: &str) -> String {
    format!("apiVersion: v1\nkind: ConfigMap\nmetadata: {{ name: {name} }}\n")
}

#[test]
fn new_repositories_are_filled_through_kills_and_later_changes_wait_for_a_merge() {
    let mut site = Site::new();
    site.project.write("old.yaml", "ci:\n  registry: { port: 5000, empty: '', a/b: from-the-old-file }\n");
    let recipient = site.with["age"]["recipient"].as_str().unwrap();
    site.project.tool("sops", &["encrypt", "--in-place", "--age", recipient, "old.yaml"]);
    site.with["operational_from"] = "old.yaml".into();
    site.run(&PLAN).exits(3).says(&format!("/orgs/{}/repos", site.forgejo.owner)).says(STORAGE);
    assert_eq!(site.forgejo.heads(), [None, None]);
    site.kill_at("POST /api/v1/orgs/OWNER/repos", &REPOSITORIES);
    site.kill_at("POST /OWNER/apps.git/git-receive-pack", &REPOSITORIES);
    site.run(&REPOSITORIES).exits(0);

    let file = |site: &Site, path| site.forgejo.file("fleet", path);
    assert_eq!(file(&site, "platform/values.yaml"), "host: 192.0.2.10\nlater: ${FOR_FLUX}\n");
    assert!(!site.forgejo.paths("fleet").contains("clusters/lab/kustomization.yaml"));
    assert_eq!(site.forgejo.paths("apps").matches("kustomization.yaml").count(), 3);
    assert_eq!(kustomize(&site, "apps", "apps/staging"), "");
    let (storage, hook) = (file(&site, STORAGE), file(&site, HOOK));
    assert!(storage.contains("name: storage") && storage.contains("port: ENC["), "{storage}");
    assert_eq!(site.decrypt("age", &storage)["stringData"], json!({ "password": PASSWORD, "port": "9000" }));
    let token = site.decrypt("age", &hook)["stringData"]["token"].as_str().unwrap().to_owned();
    assert_eq!(hex::decode(&token).unwrap().len(), 32);
    let operational = file(&site, "secrets/operational.sops.yaml");
    assert!(!operational.contains("warehouse"));
    let entry = json!({ "port": "5000", "empty": "", "a/b": "from-the-old-file" });
    assert_eq!(site.decrypt("age", &operational)["ci/registry"], entry);

    let heads = site.forgejo.heads();
    site.run(&REPOSITORIES).exits(0).counts([0, 2, 0]);
    assert_eq!(site.forgejo.heads(), heads);

    site.with["secrets"] = json!([]);
    site.with["values"]["API_HOST"] = "192.0.2.11".into();
    site.with["values"]["APPLICATION"] = "renamed".into();
    site.run(&PLAN).exits(3).says("+host: 192.0.2.11").says("until a pull request to fleet is merged");
    site.run(&REPOSITORIES).exits(4).says("/fleet/pulls/1");
    site.forgejo.merge("fleet");
    site.run(&PLAN).exits(0);
    assert!(!site.forgejo.paths("fleet").contains(STORAGE));
    assert!(file(&site, "clusters/lab/namespace.yaml").contains("name: shop"));
    assert_eq!(file(&site, HOOK), hook);
    site.assert_nowhere(&["st0rage", &token]);
}

#[test]
fn an_operators_files_survive_a_pull_request_that_is_killed_and_updated() {
    let mut site = Site::new();
    let root = "# Ours\r\nresources:\r\n- ./mine.yaml # stays\r\n- old.yaml\r\n\r\nnamespace: ops\r\n";
    let plain = "kind: Secret\nstringData: { a: b }\n";
    site.forgejo.commit(
        "apps",
        "main",
        &[("README.md", "Mine"), ("apps/staging/web.yaml", &config_map("web"))],
    );
    site.forgejo.commit(
        "fleet",
        "main",
        &[
            ("clusters/lab/kustomization.yaml", root),
            ("clusters/lab/mine.yaml", &config_map("mine")),
            ("platform/stale \"one\".yaml", ""),
            ("attic/keys.yaml", plain),
            ("secrets/operational.yaml", "a: b"),
        ],
    );
    site.forgejo.propose_from_a_fork("fleet", "garboard/lab/fork");
    site.project.write("old.env", "");
    site.with["flux"] = json!({ "retired": ["old.yaml"] });
    site.with["plain_files"] = json!(["old.env"]);

    site.kill_at("POST /api/v1/repos/OWNER/apps/pulls", &REPOSITORIES);
    site.kill_at("POST /OWNER/fleet.git/git-receive-pack", &REPOSITORIES);
    let heads = site.forgejo.heads();
    let waiting = site.run(&REPOSITORIES).exits(4).says("/apps/pulls/1 and").says("/fleet/pulls/2");
    waiting
        .says("attic/keys.yaml in fleet")
        .says("secrets/operational.yaml in fleet")
        .says("old.env is left");
    assert_eq!(site.forgejo.heads(), heads);

    let branch = site.forgejo.list("fleet/pulls")[1]["head"]["ref"].as_str().unwrap().to_owned();
    site.forgejo.commit("fleet", &branch, &[("NOTES", "From the review")]);
    site.with["secrets"][0]["data"]["port"] = 9001.into();
    site.run(&REPOSITORIES).exits(4).says("/fleet/pulls/2");
    site.forgejo.merge("fleet");
    site.forgejo.merge("apps");
    site.run(&REPOSITORIES).exits(0).counts([0, 2, 0]);

    assert_eq!(site.forgejo.file("apps", "README.md"), "Mine");
    assert_eq!(site.forgejo.file("fleet", "NOTES"), "From the review");
    assert_eq!(site.decrypt("age", &site.forgejo.file("fleet", STORAGE))["stringData"]["port"], "9001");
    assert!(!site.forgejo.paths("fleet").contains("stale"));
    assert!(kustomize(&site, "apps", "apps/staging").contains("name: web"));
    assert_eq!(
        site.forgejo.file("fleet", "clusters/lab/kustomization.yaml").replace("\r\n", "|"),
        "# Ours|resources:|- ./mine.yaml # stays|- flux-system|- secrets/shop.forgejo-webhook.sops.yaml|\
         - secrets/shop.storage.sops.yaml|- namespace.yaml||namespace: ops|"
    );
    assert!(kustomize(&site, "fleet", "clusters/lab").contains("name: mine"));
}

#[test]
fn what_is_missing_or_anothers_is_refused_before_any_change() {
    let mut site = Site::new();
    let mut command = site.command(&REPOSITORIES);
    let programs = tempfile::tempdir().unwrap();
    std::os::unix::fs::symlink(tools::find("sops").unwrap(), programs.path().join("sops")).unwrap();
    let path = env::var_os("PATH").unwrap();
    let without_flux = env::split_paths(&path).filter(|folder| !folder.join("flux").exists());
    command.env("PATH", env::join_paths(without_flux.chain([programs.path().into()])).unwrap());
    Running::start(command).finish().exits(1).says("no program flux");

    let (good, other) = (site.with.clone(), site.key("other"));
    for (pointer, value, status, message) in [
        ("/forgejo/url", json!("https://me:hunter2@127.0.0.1"), 2, "without a user or password"),
        ("/age/recipient", json!("age1short"), 2, "needs an age recipient"),
        ("/age/recipient", other["recipient"].clone(), 1, "`key` is not the key of `recipient`"),
        ("/forgejo/token", json!({ "secret": "password" }), 1, "log in to Forgejo"),
        ("/repositories/flux/template", json!("absent"), 1, "no template folder absent"),
    ] {
        *site.with.pointer_mut(pointer).unwrap() = value;
        site.run(&REPOSITORIES).exits(status).says(message);
        site.with = good.clone();
    }
    let mut command = site.command(&REPOSITORIES);
    command.env_remove("PASSWORD");
    Running::start(command).finish().exits(1).says("PASSWORD");
    site.forgejo.state().broken = Some("GET /api/v1/repos/OWNER/fleet");
    site.run(&REPOSITORIES).exits(1).says("status 500");
    site.forgejo.state().broken = None;
    assert_eq!(site.forgejo.heads(), [None, None]);

    for (path, content, message) in [
        (STORAGE, "kind: Secret\n", "left from before, in the clear"),
        (".garboard-cluster", "{ format: 1, cluster: production }", "belongs to the cluster"),
    ] {
        site.forgejo.commit("fleet", "main", &[(path, content)]);
        let heads = site.forgejo.heads();
        site.run(&REPOSITORIES).exits(1).says(message);
        assert_eq!(site.forgejo.heads(), heads);
    }
}

#[test]
fn repositories_are_filled_before_a_cluster_exists_but_not_while_one_is_silent() {
    let mut site = Site::new();
    site.top["kubernetes"] = json!({ "kubeconfig": "kubeconfig" });
    let authority = Authority::new().unwrap();
    let silent = HttpServer::start_tls(&authority.server().unwrap(), None, |_| Reply::hang_up()).unwrap();
    let trusted = BASE64_STANDARD.encode(authority.pem());
    let cluster = json!({ "server": silent.url(""), "certificate-authority-data": trusted });
    let kubeconfig = json!({
        "apiVersion": "v1", "kind": "Config", "current-context": "lab",
        "clusters": [{ "name": "lab", "cluster": cluster }],
        "users": [{ "name": "lab", "user": { "token": "never-accepted" } }],
        "contexts": [{ "name": "lab", "context": { "cluster": "lab", "user": "lab" } }],
    });
    site.project.write("kubeconfig", kubeconfig.to_string());
    site.run(&REPOSITORIES).exits(1).says("apply once the cluster answers");
    assert_eq!(site.forgejo.heads(), [None, None]);

    std::fs::remove_file(site.project.path("kubeconfig")).unwrap();
    site.run(&REPOSITORIES).exits(0);
    assert!(site.forgejo.paths("fleet").contains(STORAGE));
}

#[test]
fn the_examples_templates_build_when_they_come_from_git() {
    let mut site = Site::new();
    let example = std::fs::read_to_string(format!("{ROOT}/examples/delivery/garboard.yaml")).unwrap();
    let example: serde_json::Value = serde_saphyr::from_str(&example).unwrap();
    let with = &example["workflows"].as_array().unwrap().last().unwrap()["with"];
    site.with["values"] = with["values"].clone();
    (site.with["values"]["API_HOST"], site.with["values"]["INTERFACE"]) =
        ("192.0.2.10".into(), "eth0".into());
    site.with["flux"] = with["flux"].clone();
    site.with["flux"]["namespace"] = "delivery".into();
    site.forgejo.commit("template", "main", &[("README.md", "")]);
    let checkout = site.forgejo.checkout("template");
    let templates = format!("{ROOT}/examples/delivery/templates");
    text_of(Command::new("cp").args(["-R", &format!("{templates}/fleet/.")]).arg(checkout.path()), "");
    for step in [&["add", "."][..], &["commit", "-qm", "Add"], &["push", "-q"]] {
        git(checkout.path(), step);
    }
    let source = json!({ "url": site.forgejo.clone_url("template"), "token": { "secret": "forgejo" } });
    site.with["repositories"] = json!({
        "flux": { "name": "fleet", "template": "cloned", "template_from": source, "owned": ["platform"] },
        "manifests": { "name": "apps", "template": format!("{templates}/manifests") },
    });
    site.run(&REPOSITORIES).exits(0);
    site.run(&PLAN).exits(0);
    let built = kustomize(&site, "fleet", "platform") + &kustomize(&site, "apps", "apps/production");
    assert!(built.contains("storageClass: local-path") && built.contains("defaultClass: true"), "{built}");
    assert!(
        site.forgejo.file("fleet", "cluster/application.yaml").contains("secretRef: { name: flux-system }")
    );
    assert!(built.contains("eth0") && built.contains("image: ") && !built.contains("${"), "{built}");
    site.assert_nowhere(&[]);
}

#[test]
fn a_template_is_cloned_and_fast_forwarded_by_a_token_that_is_stored_nowhere() {
    let mut site = Site::new();
    std::fs::write(site.project.home().join(".gitconfig"), "[credential]\nhelper = store\n").unwrap();
    site.forgejo.commit("template", "main", &[("first", "1")]);
    let url = site.forgejo.clone_url("template");
    let from = |secret| json!({ "url": url, "token": { "secret": secret } });
    site.with["repositories"]["manifests"] =
        json!({ "name": "apps", "template": "cloned", "template_from": from("password") });
    site.run(&REPOSITORIES).exits(1).says("Authentication failed");
    assert!(!site.project.has("cloned"));

    site.with["repositories"]["manifests"]["template_from"] = from("forgejo");
    site.run(&REPOSITORIES).exits(0);
    assert_eq!(site.forgejo.file("apps", "first"), "1");
    site.forgejo.commit("template", "main", &[("second", "2")]);
    site.run(&REPOSITORIES).exits(4).says("/apps/pulls/1");
    assert_eq!(site.project.read("cloned/second"), "2");
    site.assert_nowhere(&["st0rage"]);
}
