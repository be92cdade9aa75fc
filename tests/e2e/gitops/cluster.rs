//! From an empty cluster to delivery, with the host killed on the way.

use garboard_bed::{
    api_server::ApiServer,
    http_server::{HttpServer, Reply},
    kubelet,
};
use serde_json::json;

use super::{
    controllers::with_controllers,
    openbao::OpenBao,
    site::{PASSWORD, Site, secret},
};
use crate::harness::wait_until;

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

fn the_webhook_is_never_doubled(site: &mut Site, server: &ApiServer) {
    site.with["webhook"]["timeout"] = "1s".into();
    site.run(&WEBHOOK).exits(1).says("shop has no Deployment listener, Pipeline build");
    site.with["webhook"]["timeout"] = "3m".into();
    server.kubectl_with_input(&["create", "--validate=false", "-f", "-"], LISTENER).unwrap();
    server.kubectl(&["wait", "--for=condition=Established", "--timeout=3m", "crd", "--all"]).unwrap();
    server.kubectl(&["create", "deployment", "-n", "shop", "listener", "--image=none"]).unwrap();
    let pipeline = "apiVersion: tekton.dev/v1\nkind: Pipeline\nmetadata: { name: build, namespace: shop }";
    server.kubectl_with_input(&["create", "--validate=false", "-f", "-"], pipeline).unwrap();

    let listener = HttpServer::start(|_| Reply::ok("")).unwrap();
    let config = json!({ "url": listener.url("/chat"), "content_type": "json" });
    let other = json!({ "type": "gitea", "config": config, "authorization_header": "Basic b3RoZXI=" });
    let others = [(); 2].map(|()| site.forgejo.api("POST", "apps/hooks", &other));
    site.with["webhook"]["url"] = listener.url("/first").into();
    site.kill_at("POST /api/v1/repos/OWNER/apps/hooks", &WEBHOOK);
    let mut ours = site.forgejo.list("apps/hooks").pop().unwrap();
    ours["branch_filter"] = "main".into();
    site.forgejo.api("PATCH", &format!("apps/hooks/{}", ours["id"]), &ours);
    site.with["webhook"]["url"] = listener.url("/moved").into();
    site.run(&WEBHOOK).exits(0).counts([1, 0, 0]);
    let [first, _, ours] = &site.forgejo.list("apps/hooks")[..] else { panic!("the webhook is doubled") };
    assert_eq!(first["config"], others[0]["config"]);
    assert_eq!(ours["branch_filter"], "main");

    site.forgejo.commit("apps", "main", &[("pushed", "")]);
    wait_until(|| !listener.requests().is_empty(), || "the webhook".into());
    let (event, token) = (&listener.requests()[0], secret(server, "shop", "forgejo-webhook", "token"));
    assert_eq!(
        (&*event.target, event.header("authorization")),
        ("/moved", Some(&*format!("Bearer {token}")))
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
    let server = ApiServer::start_with(kubelet::SERVER_FLAGS).unwrap();
    let (mut site, openbao) = (Site::with_tls(Some(server.authority())), OpenBao::start(&server));
    site.top["kubernetes"] = json!({ "kubeconfig": server.kubeconfig_path() });
    site.top["secrets"]["recovery"] = json!({ "file": "recovery.key" });
    site.with["openbao"] = json!({
        "namespace": "default", "pods": ["openbao"], "keep_in": openbao.keep_in(),
        "recovery": site.key("recovery"), "recovery_file": "keys/openbao.yaml",
    });
    site.with["flux"] =
        json!({ "timeout": "3m", "args": ["--components=source-controller,kustomize-controller"] });
    site.run(&["plan"]).exits(0).says("flux bootstrap git").says("initialise OpenBao");
    assert!(!openbao.is_initialised());

    with_controllers(&server, || site.run(&["apply", "--only", "repositories,flux"]).exits(0));
    assert_eq!(secret(&server, "shop", "storage", "password"), PASSWORD);
    let [root, share] = openbao.keeps_its_keys(&site);
    the_webhook_is_never_doubled(&mut site, &server);
    somebodys_own_age_key_stays(&site, &server);

    let heads = site.forgejo.heads();
    site.run(&["plan", "--check"]).exits(0);
    site.run(&["apply", "--json", "-vv"]).exits(0).counts([0, 8, 0]).never_says(&root);
    assert_eq!(site.forgejo.heads(), heads);
    site.assert_nowhere(&["st0rage", &root, &share, &secret(&server, "shop", "forgejo-webhook", "token")]);

    site.with["repositories"]["flux"]["name"] = "another".into();
    for arguments in [&["plan"][..], &["apply"], &["apply", "--only", "flux"]] {
        site.run(arguments).exits(1).says("this cluster's Flux follows");
    }
    assert!(!site.forgejo.has("another"));
}
