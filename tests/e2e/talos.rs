//! `builtin:talos` with the real OpenTofu, sops, git, Helm and API server. talhelper and the nodes are
//! stand-ins, whose secrets and configs the real talosctl makes and validates.

use std::{collections::BTreeMap, fs};

use garboard_bed::{api_server::ApiServer, tools};
use rustix::process::Signal;
use serde_json::json;

use crate::harness::{Finished, Project, ROOT, Running, mode_of};

const TOKEN: &str = "ops@pve!garboard=correct-horse-battery";

/// A VM is a folder of the stand-in's.
const MODULE: &str = r#"
variable "cluster" {}
variable "proxmox" {}
variable "image" {}
variable "network" {}
variable "nodes" {}
variable "motto" {}
output "cluster" { value = var.cluster }
resource "terraform_data" "iso" { input = [var.image.iso_name, var.motto] }
resource "terraform_data" "node" {
  for_each         = var.nodes
  input            = { address = split("/", each.value.networks[0].address)[0], memory = each.value.memory }
  triggers_replace = each.value.vm_id
  provisioner "local-exec" {
    command = <<-END
      test -n "$PROXMOX_VE_API_TOKEN" && cd "$TALOS_NODES" && mkdir ${self.input.address} && echo "create ${self.input.address}" >>log || exit 1
      while test -e "$TALOS_NODES/hold-create"; do sleep 0.1; done
    END
  }
  provisioner "local-exec" {
    when    = destroy
    command = "rm -r \"$TALOS_NODES/${self.input.address}\""
  }
}
"#;

const ENVIRONMENT: &str = "
name: lab
nodes:
  cp-1: { address: 127.0.0.11, ssh: false, groups: [control-plane], vars: { vm: { id: 101 } } }
  wk-1: { address: 127.0.0.21, ssh: false, groups: [worker], vars: { vm: { id: 121 } } }
secrets: { proxmox: { file: token }, age: { file: age.key } }
workflows:
  - use: builtin:talos
    with:
      directory: machines
      cluster: { id: 1, name: lab, kubernetes_version: 1.34.3, domain: lab.internal, patches: [] }
      proxmox: { endpoint: 'https://127.0.0.1:8006', storage: fast, token: { secret: proxmox } }
      image: { version: 1.12.4 }
      network: { cidr: 127.0.0.0/24, gateway: 127.0.0.1, vip: 127.0.0.10, vlan: 20 }
      templates: { terraform: { repository: 'TEMPLATE' } }
      terraform: { vm_resource: terraform_data.node, variables: { motto: '${as} %{is}' } }
      sops: { recipient: RECIPIENT, key: { secret: age } }
      settle: 0s
      cilium: { chart: ./chart, version: 1.0.0 }
";

const AGENTS: &str = "
apiVersion: apps/v1
kind: DaemonSet
metadata: { name: cilium }
spec:
  selector: { matchLabels: { app: cilium } }
  template: { metadata: { labels: { app: cilium } }, spec: { containers: [{ name: agent, image: agent }] } }
";

struct Site(Project);

impl Site {
    fn new() -> Self {
        let site = Self(Project::new(""));
        let project = &site.0;
        project.write("template/main.tf", MODULE);
        site.git("template", &["init", "--initial-branch=main"]);
        site.commit("template");
        project.write("token", TOKEN);
        project.write("chart/Chart.yaml", "{ apiVersion: v2, name: cilium, version: 1.0.0 }");
        project.write(
            "chart/templates/values.yaml",
            "{ apiVersion: v1, kind: ConfigMap, metadata: { name: talos-cilium }, data: { port: '{{ .Values.k8sServicePort }}' } }",
        );
        project.write("chart/templates/agents.yaml", AGENTS);
        project.write("nodes/log", "");
        let text = ENVIRONMENT.replace("TEMPLATE", project.path("template").to_str().unwrap());
        project.write("garboard.yaml", text.replace("RECIPIENT", &project.age_key("age.key")));
        site
    }

    fn git(&self, folder: &str, words: &[&str]) -> String {
        let options = ["-C", folder, "-c", "user.name=test", "-c", "user.email=test@example.com"];
        self.0.tool("git", &[&options[..], words].concat())
    }

    fn commit(&self, folder: &str) {
        self.git(folder, &["add", "."]);
        self.git(folder, &["commit", "--message=Change"]);
    }

    fn spawn(&self, arguments: &[&str]) -> Running {
        let talosctl = tools::find("talosctl").unwrap();
        let (tools, path) = (talosctl.parent().unwrap().display(), std::env::var("PATH").unwrap());
        let mut command = self.0.command(&[arguments, &["--json"]].concat());
        command.env("PATH", format!("{ROOT}/tests/stand-ins:{tools}:{path}"));
        command.env("REAL_TALOSCTL", &talosctl).env("TALOS_NODES", self.0.path("nodes"));
        Running::start(command)
    }

    fn run(&self, arguments: &[&str]) -> Finished {
        self.spawn(arguments).finish().never_says(TOKEN).never_says("LS0tLS1CRUdJTi")
    }

    /// What the nodes have seen since the last call, sorted.
    fn log(&self) -> Vec<String> {
        let mut lines: Vec<_> = self.0.read("nodes/log").lines().map(String::from).collect();
        self.0.write("nodes/log", "");
        lines.sort();
        lines
    }

    /// Each file of the cluster's folder, with its mode.
    fn files(&self) -> BTreeMap<String, (u32, Vec<u8>)> {
        let listed = self.0.tool("find", &[self.0.path("machines").to_str().unwrap(), "-type", "f"]);
        listed.lines().map(|path| (path.into(), (mode_of(path), fs::read(path).unwrap()))).collect()
    }
}

const FIRST_RUN: [&str; 5] = [
    "apply-config 127.0.0.11 auto",
    "apply-config 127.0.0.21 auto",
    "bootstrap 127.0.0.11",
    "create 127.0.0.11",
    "create 127.0.0.21",
];

const NO_API: [&str; 2] = ["--skip", "kubeconfig,cilium"];

#[test]
fn it_goes_from_no_machines_to_a_cluster_and_then_leaves_it_alone() {
    let site = Site::new();
    let server = ApiServer::start().unwrap();
    site.0.write("nodes/kubeconfig", server.kubeconfig());
    for name in ["cp-1", "wk-1"] {
        let status = json!({ "conditions": [{ "type": "Ready", "status": "True" }] });
        let node =
            json!({ "apiVersion": "v1", "kind": "Node", "metadata": { "name": name }, "status": status });
        server.kubectl_with_input(&["create", "-f", "-"], &node.to_string()).unwrap();
    }
    site.run(&["plan"]).exits(0);
    assert!(!site.0.has("machines"));
    let mut first = site.spawn(&["apply"]);
    first.wait_for_output("its controller has not seen it yet");
    let seen = r#"{"status": {"observedGeneration": 1}}"#;
    server
        .kubectl(&["patch", "-n", "kube-system", "daemonset/cilium", "--subresource=status", "-p", seen])
        .unwrap();
    first.finish().exits(0).says("${as} %{is}").never_says(TOKEN).never_says("LS0tLS1CRUdJTi");
    assert_eq!(site.log(), FIRST_RUN);
    assert!(site.0.read("nodes/127.0.0.21/config").contains("dnsDomain: lab.internal"));
    let values = server.get(&["configmap", "talos-cilium", "-n", "kube-system"]).unwrap();
    assert_eq!(values["data"]["port"], "7445");

    let files = site.files();
    site.run(&["apply"]).exits(0).counts([0, 12, 0]);
    site.run(&["plan", "--check"]).exits(0).counts([0, 12, 0]);
    assert!(files == site.files());
    for (path, (mode, content)) in &files {
        let text = String::from_utf8_lossy(content);
        assert!(
            !text.contains(TOKEN) && !text.contains("AGE-SECRET-KEY") && !path.ends_with("tfplan"),
            "{path}"
        );
        let is_private =
            text.contains("LS0tLS1CRUdJTi") || path.contains("tfstate") || path.contains("tfvars");
        assert!(*mode == 0o600 || !is_private, "{path}");
    }
    assert_eq!(site.git("machines/terraform", &["status", "--porcelain"]).trim(), "");
    site.git("machines", &["init"]);
    let offered = site.git("machines", &["ls-files", "--others", "--exclude-standard"]);
    assert_eq!(
        Vec::from_iter(offered.lines()),
        [".gitignore", "garboard-cluster.json", "talsecret.sops.yaml"]
    );

    site.0.write("template/more.tf", "resource \"terraform_data\" \"pool\" {}");
    site.commit("template");
    site.0.edit("patches: []", "patches: ['machine: { env: { PRICE: $five } }']");
    site.run(&["apply"]).exits(0).says("terraform_data.pool").says("PRICE: (hidden)");
    assert_eq!(site.log(), ["apply-config 127.0.0.11 auto", "apply-config 127.0.0.21 auto"]);
    assert_eq!(site.0.read("nodes/127.0.0.21/boots"), "boot\nboot\n");
    assert!(site.0.read("nodes/127.0.0.21/config").contains("PRICE: $five"));

    site.0.edit("1.34.3", "1.35.2");
    site.0.edit("settle: 0s", "settle: 0s\n      vm: { memory: 8192 }");
    let run = site.run(&["apply"]).exits(0).says("kubelet:v1.35.2");
    assert_eq!(run.tasks("changed").iter().filter(|task| task.contains("vm-updates")).count(), 2, "{run}");
    assert_eq!(site.log(), ["apply-config 127.0.0.11 no-reboot", "apply-config 127.0.0.21 no-reboot"]);
    site.0.edit("1.35.2", "1.34.3");
    site.run(&["apply"]).exits(1).counts([0, 0, 1]).says("would be a downgrade");
    site.0.edit("1.34.3", "1.35.2");

    let [chart, kubeconfig] =
        ["chart", "nodes/kubeconfig"].map(|path| site.0.path(path).display().to_string());
    let by_hand = ["upgrade", "cilium", &chart, "--reuse-values", "--set=encryption.enabled=true"];
    site.0.tool("helm", &[&by_hand[..], &["-n", "kube-system", "--kubeconfig", &kubeconfig]].concat());
    site.run(&["apply", "--only", "cilium"]).exits(1).says("these values: encryption.enabled. Put");
    site.0.edit("version: 1.0.0", "version: 1.0.0, values: { encryption: { enabled: true } }");

    site.0.edit("id: 121", "id: 122");
    let doomed = "this is destructive: replace terraform_data.node";
    site.run(&["plan"]).exits(0).says("must be replaced").says(doomed);
    site.run(&["apply"]).exits(4).says(doomed);
    assert!(site.0.has("nodes/127.0.0.21/config") && !site.0.has("machines/terraform/garboard.tfplan"));
    site.run(&["run", "rebuild", "--nodes", "wk-1", "--yes"]).exits(0);
    assert_eq!(site.log(), ["apply-config 127.0.0.21 auto", "create 127.0.0.21"]);
}

#[test]
fn kills_lose_neither_the_state_nor_the_secrets_and_repeat_nothing() {
    let site = Site::new();
    site.0.write("nodes/1.14", "");
    // Like a remote backend, this one can be read only after `init`.
    site.0.write("template/backend.tf", "terraform {\n  backend \"local\" {}\n}\n");
    site.commit("template");
    let apply = [&["apply"][..], &NO_API].concat();
    for verb in ["create", "apply-config", "bootstrap"] {
        let hold = format!("nodes/hold-{verb}");
        site.0.write(&hold, "");
        let mut running = site.spawn(&apply);
        running.wait_for(verb, |_| site.0.read("nodes/log").contains(verb));
        running.signal(Signal::KILL);
        running.finish();
        fs::remove_file(site.0.path(hold)).unwrap();
    }
    let secrets = site.0.read("machines/talsecret.sops.yaml");
    site.run(&apply).exits(0);
    assert_eq!(site.log(), FIRST_RUN);
    assert_eq!(site.0.read("machines/talsecret.sops.yaml"), secrets);

    fs::remove_file(site.0.path("machines/talsecret.sops.yaml")).unwrap();
    site.run(&apply).exits(1).counts([0, 0, 1]).says("these nodes are configured: cp-1, wk-1");
    site.0.write("machines/talsecret.sops.yaml", secrets);

    site.0.edit("id: 1, name: lab", "id: 2, name: lab");
    site.run(&apply)
        .exits(1)
        .counts([0, 0, 1])
        .says("garboard-cluster.json belongs to the cluster lab (id 1)");
    for marker in ["machines/garboard-cluster.json", "machines/terraform/garboard-cluster.json"] {
        fs::remove_file(site.0.path(marker)).unwrap();
    }
    site.run(&apply)
        .exits(1)
        .counts([0, 0, 1])
        .says("state of machines/terraform belongs to the cluster lab");
}

#[test]
fn all_that_is_missing_or_invalid_comes_in_one_report_before_any_change() {
    let site = Site::new();
    fs::remove_file(site.0.path("token")).unwrap();
    site.0.edit("patches: []", "patches: ['@absent.yaml']");
    site.0.write("machines/terraform/terraform.tfvars", "\u{feff}# old\r\nnodes = {\r\n  image = 1\r\n}\r\n");
    let run = site.0.run(&["apply", "--json"]).exits(1).counts([0, 0, 1]).says("no program talhelper");
    run.says("proxmox").says("machines/absent.yaml does not exist").says("terraform.tfvars also sets nodes;");

    site.0.edit("id: 121", "id: 99");
    site.0.edit("vlan: 20", "vlan: 4095");
    site.0.edit("127.0.0.11", "127.0.1.11");
    let run = site.run(&["apply"]).exits(2).says("wk-1: the VM id 99").says("the VLAN 4095");
    run.says("cp-1: 127.0.1.11 is not a host's address");
    assert_eq!(site.files().len(), 1);
}

#[test]
fn the_example_lists_its_stages() {
    let project =
        Project::new(&fs::read_to_string(format!("{ROOT}/examples/delivery/machines.yaml")).unwrap());
    project.run(&["stages"]).exits(0).says("talos/cilium").never_says("talos/destroy");
    project.run(&["stages", "rebuild"]).exits(0).says("talos/destroy");
}
