use garboard_environment::{ModuleSource, Relation, SecretSource};
use serde_json::json;

use crate::{Site, summary};

const BASE: &str = "name: base
vars: { version: 1.30, tuning: { a: 1 }, chosen: { var: version } }
ssh: { user: [ops, root], key: id, port: 22 }
secrets: { token: { env: TOKEN } }
nodes:
  cp-1: { address: 192.0.2.10, groups: [control-plane, etcd] }
workflows:
  - use: builtin:kubeadm
    with: { version: { var: chosen }, tuning: { var: tuning }, list: [1, 2] }
  - { use: cni.wasm, id: cni, replaces: kubeadm/cni }
";

fn child(text: &str) -> Site {
    Site::new(format!("extends: shared/base.yaml\n{text}")).with("shared/base.yaml", BASE)
}

#[test]
fn maps_merge_lists_are_replaced_and_null_unsets() {
    let site = child(
        "name: prod
ssh: { user: admin, port: null }
secrets: { token: { file: token } }
nodes: { cp-1: { groups: [control-plane] }, wk-1: }",
    );
    let environment = site.load();
    assert_eq!(environment.name, "prod");
    assert_eq!(summary(&environment), "cp-1=192.0.2.10:control-plane wk-1=wk-1:");
    let ssh = environment.ssh("cp-1");
    assert_eq!((ssh.user, ssh.port, ssh.key), (vec!["admin".to_owned()], None, vec![site.path("shared/id")]));
    assert_eq!(environment.secrets["token"], SecretSource::File(site.path("token")));
    assert_eq!(environment.workflows[1].source, ModuleSource::Path(site.path("shared/cni.wasm")));
}

#[test]
fn workflows_merge_by_id_and_keep_the_bases_order() {
    let site = child(
        "vars: { version: 1.40 }
workflows:
  - use: builtin:steps
  - { id: cni, use: other.wasm, replaces: null, after: kubeadm/join }
  - { id: kubeadm, with: { tuning: { b: 2 }, list: [3] } }",
    );
    let environment = site.load();
    let [kubeadm, cni, steps] = &environment.workflows[..] else { panic!("three workflows") };
    assert_eq!(kubeadm.settings, json!({ "version": "1.40", "tuning": { "a": 1, "b": 2 }, "list": [3] }));
    assert_eq!(cni.source, ModuleSource::Path(site.path("other.wasm")));
    assert_eq!(cni.placement.iter().map(|it| it.relation).collect::<Vec<_>>(), [Relation::After]);
    assert_eq!(steps.source, ModuleSource::Builtin("steps".into()));

    let places = ["/use", "/with/version", "/with/tuning/a", "/with/tuning/b"]
        .map(|it| site.short(kubeadm.locate(it)));
    assert_eq!(
        places,
        ["shared/base.yaml:8:10", "garboard.yaml:2:18", "shared/base.yaml:2:37", "garboard.yaml:6:41"]
    );
}

#[test]
fn a_problem_in_a_base_names_the_base() {
    child("").with("shared/base.yaml", "name: a\nsssh: {}").refuses("shared/base.yaml:2:1", "`ssh`");
}

#[test]
fn a_var_may_name_the_base() {
    let site = Site::new("vars: { base: b.yaml }\nextends: { var: base }").with("b.yaml", "name: b");
    assert_eq!(site.load().name, "b");
}

#[test]
fn a_cycle_or_a_missing_base_is_refused() {
    let site = child("").with("shared/base.yaml", "extends: ../garboard.yaml");
    site.refuses("shared/base.yaml:1:10", "cycle: garboard.yaml → shared/base.yaml → ");
    Site::new("extends: gone.yaml").refuses("garboard.yaml:1:10", "can't read gone.yaml");
}
