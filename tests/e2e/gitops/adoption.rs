//! A Flux that somebody bootstrapped by hand, with flags that the settings don't repeat.

use std::process::Command;

use garboard_bed::{api_server::ApiServer, tools};
use serde_json::json;

use super::{
    controllers::with_controllers,
    site::{PASSWORD, REPOSITORIES, Site, secret, text_of},
};

const COMPONENTS: &str = "clusters/lab/flux-system/gotk-components.yaml";
const SYNC: &str = "clusters/lab/flux-system/gotk-sync.yaml";
const THEIR_FLAGS: &str = "--components=source-controller,kustomize-controller --components-extra=image-reflector-controller \
    --cluster-domain=lab.internal --registry=mirror.test/flux --image-pull-secret=pull --toleration-keys=edge \
    --network-policy=false --watch-all-namespaces=false --secret-name=git";

fn bootstrap_by_hand(site: &Site, server: &ApiServer) {
    site.forgejo.commit("fleet", "main", &[("README.md", "")]);
    let mut flux = Command::new(tools::find("flux").unwrap());
    flux.env_clear().env("HOME", site.project.home()).env("KUBECONFIG", server.kubeconfig_path());
    flux.args("bootstrap git --token-auth --silent --allow-insecure-http --path=clusters/lab".split(' '));
    flux.args(["--url", &site.forgejo.clone_url("fleet")]).args(THEIR_FLAGS.split_whitespace());
    with_controllers(server, || text_of(flux.env("GIT_PASSWORD", &site.forgejo.token), ""));
}

#[test]
fn a_running_flux_keeps_its_installation_through_a_new_token_a_new_flag_and_its_own_loss() {
    let (mut site, server) = (Site::new(), ApiServer::start().unwrap());
    site.top["kubernetes"] = json!({ "kubeconfig": server.kubeconfig_path() });
    (site.with["webhook"], site.with["repositories"]["manifests"]) = (json!(null), json!(null));
    // No template makes this namespace.
    site.with["secrets"][0]["namespace"] = "openbao".into();
    site.with["flux"] = json!({ "timeout": "3m" });
    bootstrap_by_hand(&site, &server);
    let [components, sync] = [COMPONENTS, SYNC].map(|path| site.forgejo.file("fleet", path));

    site.forgejo.replace_token();
    site.with["flux"]["args"] = json!(["--log-level", "debug", "--interval=5m"]);
    site.run(&REPOSITORIES).exits(4);
    site.forgejo.merge("fleet");
    let components = components.replace("--log-level=info", "--log-level=debug");
    let proposed = site.forgejo.file("fleet", COMPONENTS);
    let differing =
        proposed.lines().zip(components.lines()).find(|(new, old)| new != old && !new.starts_with('#'));
    assert_eq!((differing, proposed.len()), (None, components.len()));
    assert_eq!(site.forgejo.file("fleet", SYNC), sync.replace("interval: 1m0s", "interval: 5m"));

    // Flux is still ready, at the commit before the merge.
    let heads = site.forgejo.heads();
    site.run(&["plan"]).exits(0).never_says("flux bootstrap");
    with_controllers(&server, || site.run(&["apply"]).exits(0));
    assert_eq!(secret(&server, "openbao", "storage", "password"), PASSWORD);
    assert_eq!(secret(&server, "flux-system", "git", "password"), site.forgejo.token);
    site.run(&["plan", "--check"]).exits(0);

    server.kubectl(&["delete", "--namespace=flux-system", "deployments,secrets", "--all"]).unwrap();
    server.kubectl(&["delete", "crd", "--all"]).unwrap();
    site.run(&["plan", "--only", "flux"]).exits(0);
    with_controllers(&server, || site.run(&["apply", "--only", "flux"]).exits(0));
    let controller =
        server.get(&["deployment", "--namespace=flux-system", "image-reflector-controller"]).unwrap();
    assert!(controller.to_string().contains("--log-level=debug"), "{controller}");
    assert_eq!(site.forgejo.heads(), heads);
}
