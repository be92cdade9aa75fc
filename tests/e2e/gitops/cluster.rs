//! From an empty cluster to delivery, with the host killed on the way.

use std::{fs, path::PathBuf, process::Command};

use base64::prelude::{BASE64_STANDARD, Engine};
use garboard_bed::{
    api_server::ApiServer,
    http_server::HttpServer,
    kubelet::{self, Session},
};
use serde_json::{Value as Json, json};

use super::{
    forgejo::TOKEN,
    site::{PASSWORD, Site, fed, path},
};
use crate::harness::{Running, mode_of};

const OPENBAO: [&str; 4] = ["apply", "--json", "--only", "openbao"];
const WEBHOOK: [&str; 4] = ["apply", "--json", "--only", "webhook"];

const LISTENER: &str = "
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: { name: pipelines.tekton.dev }
spec:
  group: tekton.dev
  scope: Namespaced
  names: { kind: Pipeline, plural: pipelines }
  versions: [{ name: v1, served: true, storage: true, schema: { openAPIV3Schema: { type: object } } }]
";

/// A pod whose commands run here, with the stand-in for `bao`.
fn start_openbao(server: &ApiServer, volume: PathBuf) -> HttpServer {
    let kubelet = kubelet::start(server, "stand-in", move |channels, session| {
        let Session::Exec { argv, has_input } = session else { return };
        let input = if has_input { channels.input() } else { Vec::new() };
        let mut command = Command::new(&argv[0]);
        let output = fed(command.args(&argv[1..]).env("PATH", path()).env("STAND_IN_BAO", &volume), &input);
        channels.send(1, output.stdout);
        channels.send(2, output.stderr);
        channels.exit(output.status.code().unwrap());
    });
    let overrides = r#"--overrides={"spec":{"nodeName":"stand-in"}}"#;
    server.kubectl(&["run", "openbao", "--image=none", overrides]).unwrap();
    kubelet.unwrap()
}

fn secret(server: &ApiServer, name: &str, key: &str) -> String {
    let secret = server.get(&["secret", "-n", "shop", name]).unwrap();
    String::from_utf8(BASE64_STANDARD.decode(secret["data"][key].as_str().unwrap()).unwrap()).unwrap()
}

/// Gives the root token and a key share.
fn openbao_keeps_its_keys(site: &Site, volume: &std::path::Path) -> [String; 2] {
    let file = volume.join("server.json");
    let state = || serde_json::from_slice::<Json>(&fs::read(&file).unwrap()).unwrap();
    fs::write(volume.join("hold"), "").unwrap();
    let mut running = Running::start(site.command(&OPENBAO));
    running.wait_for("the server was initialised", |_| file.exists());
    running.kill();
    assert!(!site.project.has("keys/openbao.yaml"));
    fs::remove_file(volume.join("hold")).unwrap();

    // Another OpenBao's file is not replaced, and the pod's copy outlasts the refusal.
    let foreign = site.forgejo.file("fleet", "secrets/operational.sops.yaml");
    site.project.write("keys/openbao.yaml", &foreign);
    site.run(&OPENBAO).exits(1).says("decrypt keys/openbao.yaml");
    assert_eq!(site.project.read("keys/openbao.yaml"), foreign);
    assert_eq!(mode_of(volume.join("init/output")), 0o600);
    fs::remove_file(site.project.path("keys/openbao.yaml")).unwrap();

    let secrets = [&state()["root"], &state()["keys"][0]].map(|text| text.as_str().unwrap().to_owned());
    site.run(&OPENBAO).exits(0).counts([3, 0, 0]).never_says(&secrets[0]).never_says(&secrets[1]);
    let material = site.decrypt("recovery", &site.project.read("keys/openbao.yaml"));
    assert_eq!(material["unseal_keys_b64"], state()["keys"]);
    assert_eq!(fs::read_dir(volume).unwrap().count(), 1, "init's output is still in the pod");
    assert_eq!(state()["entries"]["secret/data/shop/storage"]["data"]["password"], PASSWORD);

    let mut restarted = state();
    restarted["sealed"] = true.into();
    fs::write(&file, restarted.to_string()).unwrap();
    assert_eq!(site.run(&OPENBAO).exits(0).tasks("changed"), ["gitops/unseal -"]);

    // A deleted version is read with the status 0, and null for its data.
    let mut deleted = state();
    deleted["entries"]["secret/data/shop/storage"]["data"] = Json::Null;
    fs::write(&file, deleted.to_string()).unwrap();
    assert_eq!(site.run(&OPENBAO).exits(0).tasks("changed"), ["gitops/load -"]);
    assert_eq!(state()["entries"]["secret/data/shop/storage"]["data"]["password"], PASSWORD);
    secrets
}

fn the_webhook_is_never_doubled(site: &mut Site, server: &ApiServer) {
    site.with["webhook"]["timeout"] = "1s".into();
    site.run(&WEBHOOK).exits(1).says("shop has no Deployment listener, Pipeline build");
    site.with["webhook"]["timeout"] = "3m".into();
    server.kubectl_with_input(&["create", "--validate=false", "-f", "-"], LISTENER).unwrap();
    server.kubectl(&["wait", "--for=condition=Established", "--timeout=3m", "crd", "--all"]).unwrap();
    server.kubectl(&["create", "deployment", "-n", "shop", "listener", "--image=none"]).unwrap();
    let pipeline = "apiVersion: tekton.dev/v1\nkind: Pipeline\nmetadata: { name: build, namespace: shop }";
    server.kubectl_with_input(&["create", "--validate=false", "-f", "-"], pipeline).unwrap();

    let other = |id| json!({ "id": id, "config": { "url": "http://chat.test/" }, "authorization_header": "Basic b3RoZXI=" });
    site.forgejo.state().lists.insert("apps/hooks".into(), vec![other(1), other(2)]);
    site.kill_at("POST /api/v1/repos/platform/apps/hooks", &WEBHOOK);
    site.forgejo.state().lists.get_mut("apps/hooks").unwrap()[2]["branch_filter"] = "main".into();
    site.with["webhook"]["url"] = "http://moved.test/".into();
    site.run(&WEBHOOK).exits(0).counts([1, 0, 0]);
    let [first, _, ours] = &site.forgejo.list("apps/hooks")[..] else { panic!("the webhook is doubled") };
    assert_eq!(first, &other(1));
    assert_eq!([&ours["config"]["url"], &ours["branch_filter"]], ["http://moved.test/", "main"]);
    assert_eq!(
        ours["authorization_header"],
        format!("Bearer {}", secret(server, "forgejo-webhook", "token"))
    );
}

fn somebodys_own_age_key_stays(site: &Site, server: &ApiServer) {
    server.kubectl(&["delete", "secret", "-n", "flux-system", "sops-age"]).unwrap();
    let theirs =
        "apiVersion: v1\nkind: Secret\nmetadata: { name: sops-age }\nstringData: { theirs.agekey: '#' }";
    server.kubectl_with_input(&["apply", "-n", "flux-system", "-f", "-"], theirs).unwrap();
    site.run(&["apply", "--only", "flux"]).exits(0);
    let keys = server.get(&["secret", "-n", "flux-system", "sops-age"]).unwrap()["data"].take();
    assert_eq!(Vec::from_iter(keys.as_object().unwrap().keys()), ["garboard.agekey", "theirs.agekey"]);
}

#[test]
fn a_cluster_is_taken_to_delivery_through_kills_and_then_left_in_peace() {
    let (mut site, server, volume) =
        (Site::new(), ApiServer::start_with(kubelet::SERVER_FLAGS).unwrap(), tempfile::tempdir().unwrap());
    let _kubelet = start_openbao(&server, volume.path().into());
    site.top["kubernetes"] = json!({ "kubeconfig": server.kubeconfig_path() });
    site.top["secrets"]["recovery"] = json!({ "file": "recovery.key" });
    site.with["openbao"] = json!({
        "namespace": "default", "pods": ["openbao"], "keep_in": volume.path().join("init"),
        "recovery": site.key("recovery"), "recovery_file": "keys/openbao.yaml",
    });
    site.run(&["plan"]).exits(0).says("flux bootstrap git").says("initialise OpenBao");
    assert_eq!(fs::read_dir(volume.path()).unwrap().count(), 0);

    site.run(&["apply", "--only", "repositories,flux"]).exits(0);
    assert_eq!(secret(&server, "storage", "password"), PASSWORD);
    let [root, share] = openbao_keeps_its_keys(&site, volume.path());
    the_webhook_is_never_doubled(&mut site, &server);
    somebodys_own_age_key_stays(&site, &server);

    let heads = site.forgejo.heads();
    site.run(&["plan", "--check"]).exits(0);
    site.run(&["apply", "--json", "-vv"]).exits(0).counts([0, 7, 0]).never_says(&root);
    assert_eq!(site.forgejo.heads(), heads);
    site.assert_nowhere(&[TOKEN, "st0rage", &root, &share, &secret(&server, "forgejo-webhook", "token")]);

    site.with["repositories"]["flux"]["name"] = "another".into();
    for arguments in [&["plan"][..], &["apply"], &["apply", "--only", "flux"]] {
        site.run(arguments).exits(1).says("this cluster's Flux follows");
    }
    assert!(!site.forgejo.bare("another").exists());
}
