//! `process`: real programs on the operator's machine.

use std::path::Path;

use garboard_bed::{api_server::ApiServer, sshd::SshNodes, tools};

use crate::harness::{HERE, Project, nodes_of, puppet, tunnelling_node, tunnels};

#[test]
fn a_program_gets_scratch_files_and_is_ended_at_its_timeout() {
    let stages = r#"
- name: run
  calls:
    - { program: [sort, "{{F}}"], scratch: { F: "b\na\n" }, intent: observe, gives: { stdout: "a\nb\n" } }
    - { program: [printenv, F], scratch: { F: x }, intent: observe, as: scratch }
    - { program: [sleep, "600"], timeout: 300, fails: timeout }
    - { program: [sort, absent], check: true, fails: exited, saying: absent }
    - { program: [no-such-program], fails: not-found, saying: install it }
    - { program: [sort], cwd: .., fails: denied, saying: "read: [" }
    - { program: [sort], ssh_options: here, fails: denied, saying: here }
    - { program: [sort], with_kubeconfig: true, fails: denied, saying: lend the cluster's credentials }
"#;
    let project = Project::new("");
    let allow = "allow: { process: [sort, printenv, sleep, no-such-program], kubectl: [default] }";
    project.set_workflows(HERE, &[puppet(&[allow], stages)]);
    let scratch = project.play(&["apply"]).result("scratch")["stdout"].as_str().unwrap().trim().to_owned();
    assert!(scratch.starts_with('/') && !Path::new(&scratch).exists(), "{scratch}");
}

#[test]
fn kubectl_and_helm_reach_the_cluster_through_the_tunnel_with_a_lent_kubeconfig() {
    let (server, bed) = (ApiServer::shared(), SshNodes::start([tunnelling_node("n1")]).unwrap());
    let stages = r#"
- name: lend
  calls:
    - { program: [KUBECTL, create, namespace, lent], with_kubeconfig: true, check: true }
    - { program: [HELM, install, site, ./chart, -n, lent], with_kubeconfig: true, check: true }
    - { program: [KUBECTL, config, view, -o, "jsonpath={..server}"], with_kubeconfig: true, intent: observe, as: server }
    - { program: [printenv, KUBECONFIG], with_kubeconfig: true, intent: observe, as: loan }
    - { program: [KUBECTL, config, view, --raw], with_kubeconfig: true, intent: observe, show_output: true }
"#;
    let program = |name| tools::find(name).unwrap().display().to_string();
    let stages = stages.replace("KUBECTL", &program("kubectl")).replace("HELM", &program("helm"));
    let top = format!("{}kubernetes: {{ kubeconfig: kubeconfig, via: n1 }}", nodes_of(&bed));
    let project = Project::with_puppet(&top, &stages);
    project.write("kubeconfig", server.kubeconfig());
    project.write("chart/Chart.yaml", "apiVersion: v2\nname: site\nversion: 1.0.0\n");
    project
        .write("chart/templates/map.yaml", "apiVersion: v1\nkind: ConfigMap\nmetadata: { name: by-helm }\n");
    let key = server.kubeconfig().split_once("client-key-data: ").unwrap().1.trim();
    let run = project.play(&["apply"]).hides(&project, &[&key[key.len() / 2..][..40]]);

    server.get(&["-n", "lent", "configmap/by-helm"]).unwrap();
    let [lent_server, loan] =
        ["server", "loan"].map(|name| run.result(name)["stdout"].as_str().unwrap().to_owned());
    assert!(lent_server.starts_with("https://127.0.0.1:") && lent_server != server.url(), "{lent_server}");
    assert!(tunnels(bed.node("n1"), server.port()) >= 2);
    assert!(loan.starts_with('/') && !Path::new(loan.trim()).exists(), "{loan}");
}
