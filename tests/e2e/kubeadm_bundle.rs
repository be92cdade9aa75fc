//! The action `bundle`, with the real curl, skopeo, kubeadm and a registry, all on loopback.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use garboard_bed::http_server::{HttpServer, Reply};
use garboard_bed::{registry::Registry, tools};
use serde_json::{Value as Json, json};

use crate::harness::Project;

const IMAGES: [&str; 7] = [
    "kube-apiserver:v1.33.4",
    "kube-controller-manager:v1.33.4",
    "kube-scheduler:v1.33.4",
    "kube-proxy:v1.33.4",
    "coredns:v1.12.0",
    "pause:3.10",
    "etcd:3.5.21-0",
];
/// Of `a program`.
const DIGEST: &str = "d69ea8cda2433733c1ce02de65da8f48e6a3dbba6bb18876a2062908e54ef7cb";

#[test]
fn programs_and_images_are_fetched_checked_and_not_fetched_again() {
    static IS_TAMPERED: AtomicBool = AtomicBool::new(true);
    let programs = HttpServer::start(|request| match request.target.strip_prefix("/v1.33.4/amd64/") {
        Some(name) if name.ends_with(".sha256") => Reply::ok(DIGEST),
        Some("kubelet") if IS_TAMPERED.load(Relaxed) => Reply::ok("another program"),
        Some(_) => Reply::ok("a program"),
        None => Reply::status(404, ""),
    })
    .unwrap();
    let registry = Registry::start(false).unwrap();
    let host = registry.host();
    let download = json!({ "programs_url": programs.url("/v{version}/{arch}"), "kubeadm": tools::find("kubeadm-1.33").unwrap() });
    let project = Project::new(&format!(
        "name: lab
nodes: {{ cp-1: {{ address: 127.0.0.1, groups: [control-plane] }} }}
workflows:
  - use: builtin:kubeadm
    with: {{ version: 1.33.4, allow_no_workers: true, bundle: bundle, image_repository: '{host}/k8s', download: {download} }}
"
    ));
    project.write(
        "../home/.config/containers/registries.conf",
        format!("[[registry]]\nlocation = '{host}'\ninsecure = true\n"),
    );
    project.sh("tar -cf layer.tar garboard.yaml");
    for image in IMAGES {
        project.sh(&format!("skopeo copy --quiet tarball:layer.tar docker://{host}/k8s/{image}"));
    }

    project.run(&["plan", "bundle"]).exits(0).says("/k8s/etcd:3.5.21-0").says("containernetworking-plugins");
    assert!(!project.has("bundle"));
    project.run(&["run", "bundle"]).exits(1).says("kubelet doesn't have the SHA-256");
    assert_eq!(project.sh("ls bundle/amd64/bin"), "kubeadm");
    IS_TAMPERED.store(false, Relaxed);
    project.run(&["run", "bundle"]).exits(0);
    assert_eq!(project.sh("cd bundle/amd64 && sha256sum --check SHA256SUMS").lines().count(), 10);
    let index: Json = project.sh("tar -xOf bundle/amd64/images/*pause* index.json").parse().unwrap();
    assert_eq!(
        index["manifests"][0]["annotations"]["org.opencontainers.image.ref.name"],
        format!("{host}/k8s/pause:3.10")
    );
    project.run(&["plan", "bundle", "--check"]).exits(0);
}
