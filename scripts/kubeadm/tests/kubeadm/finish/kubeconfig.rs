use garboard_sdk::{Json, json, testing::FakeNode};

use super::{KEY, joined};

fn read(machine: &FakeNode, path: &str) -> Json {
    assert_eq!(machine.files[path].mode, 0o600);
    serde_saphyr::from_str(&machine.text(path).unwrap()).unwrap()
}

#[test]
fn a_new_file_has_our_context_as_the_current_one() {
    let mut bed = joined(&["kubeconfig"], json!({}));
    assert_eq!(bed.sweep("apply").changed(), ["write .gitignore", "write kubeconfig"]);
    let file = read(&bed.world.operator, "kubeconfig");
    assert_eq!(file["current-context"], "test");
    assert_eq!(file["clusters"][0]["cluster"]["server"], "https://192.0.2.1:6443");
    assert_eq!(file["users"][0]["user"]["client-key-data"], KEY);
    bed.plan("apply").assert_unchanged();
}

#[test]
fn git_is_told_to_ignore_a_file_in_the_environments_folder() {
    for (path, before, after) in [
        ("kubeconfig", "", "/kubeconfig\n"),
        ("./keys/[lab]*", "*.log\r\n# mine", "*.log\r\n# mine\r\n/keys/\\[lab]\\*\r\n"),
        ("kubeconfig", "\u{feff}kubeconfig \r\n", "\u{feff}kubeconfig \r\n"),
        ("/home/ops/.kube/config", "", ""),
    ] {
        let mut bed = joined(&["kubeconfig"], json!({ "kubeconfig": { "path": path } }));
        bed.world.operator.write(".gitignore", before);
        bed.apply().ok();
        assert_eq!(bed.world.operator.text(".gitignore").unwrap(), after);
    }
}

#[test]
fn an_existing_file_keeps_its_other_contexts_and_its_choices() {
    let mut bed =
        joined(&["kubeconfig"], json!({ "kubeconfig": { "path": "mine", "server": "2001:db8::1" } }));
    let other = json!({ "name": "other", "user": { "token": "another-clusters-token" } });
    let existing = json!({
        "current-context": "other",
        "users": [other],
        "clusters": [{ "name": "test", "cluster": { "server": "https://old", "insecure-skip-tls-verify": true } }],
        "contexts": [{ "name": "other" }, { "name": "test", "context": { "namespace": "apps" } }],
    });
    bed.world.operator.write("mine", existing.to_string());
    bed.sweep("apply");
    let file = read(&bed.world.operator, "mine");
    assert_eq!((&file["current-context"], &file["users"][0]), (&json!("other"), &other));
    assert_eq!(
        file["contexts"][1]["context"],
        json!({ "cluster": "test", "user": "admin@test", "namespace": "apps" })
    );
    let cluster = &file["clusters"][0]["cluster"];
    assert!(
        cluster["server"] == "https://[2001:db8::1]:6443"
            && cluster.get("insecure-skip-tls-verify").is_none()
    );
}

#[test]
fn a_file_that_is_no_kubeconfig_is_left_as_it_is() {
    let mut bed = joined(&["kubeconfig"], json!({}));
    bed.world.operator.write("kubeconfig", "users: [unclosed");
    bed.world.operator.write(".gitignore", "kubeconfig\n");
    let outcome = bed.apply();
    assert!(outcome.failure().message.contains("the kubeconfig kubeconfig") && outcome.changes.is_empty());
}

#[test]
fn users_on_control_planes_get_their_own() {
    let mut bed =
        joined(&["kubeconfig"], json!({ "kubeconfig": { "local": false, "users": ["root", "ops"] } }));
    assert!(bed.sweep("apply").changes.iter().all(|change| change.node.as_deref() == Some("cp-1")));
    let node = bed.node("cp-1");
    assert_eq!(read(node, "/root/.kube/config")["users"][0]["user"]["client-key-data"], KEY);
    let file = &node.files["/home/ops/.kube/config"];
    assert_eq!((file.owner.as_str(), file.group.as_str()), ("ops", "staff"));
    bed.settings["kubeconfig"]["users"] = json!(["nobody-here"]);
    assert!(bed.apply().failure().message.contains("no account `nobody-here`"));
}
