//! `builtin:nixos` with the real nix, ssh and sshd, and a stand-in for nixos-rebuild.
//!
//! The stages that use systemd never run here: tests/cluster has those.

use std::{fs, path::Path, process::Command};

use garboard_bed::{
    sshd::{Spec, SshNodes, output_of},
    tools,
};
use serde_json::json;

use crate::harness::{Finished, Project, ROOT, Running, put_with_mode};

const APPLY: [&str; 4] =
    ["apply", "--json", "--only", "programs,evaluate,rebuild-control-planes,rebuild-workers"];

const FLAKE: &str = r#"{
  outputs = { self }:
    let system = name: {
      config.system.build.toplevel = derivation { inherit name; system = "x86_64-linux"; builder = "/none"; };
    };
    in { nixosConfigurations = { cp-1 = system "first"; worker = system "second"; }; };
}"#;

/// Nodes behind a jump host, whose systems' links are in their homes.
struct Site {
    project: Project,
    bed: SshNodes,
}

impl Site {
    fn new() -> Self {
        let project = Project::new("");
        let real = tools::find("readlink").unwrap();
        let links = "/run/current-system | /nix/var/nix/profiles/system";
        let readlink = format!(
            "#!/bin/sh\ncase $2 in {links}) {0} \"$HOME$2\" | sed \"s|^$HOME/||\" ;; *) exec {0} \"$@\" ;; esac\n",
            real.display()
        );
        put_with_mode(project.path("node-bin/readlink"), 0o755, readlink);
        put_with_mode(project.path("node-bin/systemctl"), 0o755, "#!/bin/sh\nexit 3\n");
        let node =
            |name| Spec::new(name).path(&format!("{}:/usr/bin:/bin", project.path("node-bin").display()));
        let bed =
            SshNodes::start([Spec::new("gate").config("AllowTcpForwarding yes"), node("cp-1"), node("wk-1")])
                .unwrap();
        for name in ["cp-1", "wk-1"] {
            for link in ["run/current-system", "nix/var/nix/profiles/system"] {
                let link = bed.node(name).home().join(link);
                fs::create_dir_all(link.parent().unwrap()).unwrap();
                std::os::unix::fs::symlink("/nix/store/old", link).unwrap();
            }
        }
        project.write("nixos/flake.nix", FLAKE);
        let site = Self { project, bed };
        site.set("overrides: { wk-1: { attribute: worker } }");
        site
    }

    fn set(&self, keys: &str) {
        let user = self.bed.node("cp-1").user();
        let ssh = json!({ "config": self.bed.ssh_config(), "user": ["absent", user], "jump": format!("{user}@gate") });
        let workflow = format!("{{ use: 'builtin:nixos', with: {{ flake: nixos }}, {keys} }}");
        let text = format!("name: lab\nssh: {ssh}\nnodes: [cp-1, wk-1]\nworkflows: [{workflow}]\n");
        self.project.write("garboard.yaml", text);
    }

    fn run(&self, arguments: &[&str]) -> Finished {
        let mut command = self.project.command(arguments);
        let path = format!("{ROOT}/tests/stand-ins:{}", std::env::var("PATH").unwrap());
        isolate_nix(command.env("PATH", path).env("SYSTEM_ROOT", "$HOME"), &self.project.home());
        Running::start(command).finish()
    }
}

/// A store in the test's own folder, and no registry from the network.
fn isolate_nix(command: &mut Command, folder: &Path) {
    command.env("NIX_REMOTE", format!("local?root={}", folder.join("nix").display()));
    command
        .env("NIX_CONFIG", "flake-registry =\nbuild-users-group =")
        .env("NIX_CONF_DIR", folder.join("etc"));
}

#[test]
fn nixos_rebuild_reaches_each_node_as_the_host_does_needs_root() {
    let site = Site::new();
    let plan = site.run(&[&["plan"], &APPLY[1..]].concat()).exits(0).says("--flake './nixos#worker'");
    assert_eq!(plan.tasks("changed"), ["nixos/rebuild-control-planes cp-1", "nixos/rebuild-workers wk-1"]);
    assert!(!site.project.has("nixos/flake.lock"));

    let before = site.bed.node("gate").logins();
    site.run(&APPLY).exits(0).counts([2, 3, 0]);
    assert!(site.bed.node("gate").logins() >= before + 3);
    let current = fs::read_link(site.bed.node("wk-1").home().join("run/current-system")).unwrap();
    assert!(current.to_str().unwrap().ends_with("-second"), "{current:?}");
    site.run(&APPLY).exits(0).counts([0, 5, 0]);

    site.project.write("nixos/flake.nix", FLAKE.replace("second", "third"));
    assert_eq!(site.run(&APPLY).exits(0).tasks("changed"), ["nixos/rebuild-workers wk-1"]);
}

#[test]
fn a_missing_program_or_attribute_or_a_broken_flake_stops_it_before_any_change() {
    let site = Site::new();
    site.project.run(&APPLY).exits(1).counts([0, 0, 1]).says("this machine has no program nixos-rebuild");
    site.set("");
    site.run(&APPLY).exits(1).counts([0, 2, 1]).says("no nixosConfigurations.wk-1, only [cp-1, worker]");
    site.project.write("nixos/flake.nix", FLAKE.replace("inherit name", "inherit nmae"));
    site.run(&APPLY).exits(1).counts([0, 1, 2]).says("undefined variable 'nmae'");
}

#[test]
fn nix_trusts_the_added_user_beside_the_others() {
    let project = Project::new("");
    project.write("store/nix.conf", "trusted-users = root @builders # the site's\nmax-jobs = 3");
    fs::create_dir(project.path("etc")).unwrap();
    std::os::unix::fs::symlink("../store/nix.conf", project.path("etc/nix.conf")).unwrap();
    let run = |argv: &[&str]| {
        let mut command = Command::new(argv[0]);
        isolate_nix(command.args(&argv[1..]).env("HOME", project.home()), &project.path(""));
        output_of(&mut command).unwrap()
    };
    run(&["sh", &format!("{ROOT}/scripts/nixos/src/trust.sh"), "ops"]);
    let config =
        run(&["nix", "--extra-experimental-features", "nix-command flakes", "show-config", "--json"]);
    let config: serde_json::Value = serde_json::from_str(&config).unwrap();
    assert_eq!(config["trusted-users"]["value"], json!(["root", "@builders", "ops"]));
    assert_eq!(config["max-jobs"]["value"], 3);
    assert!(!project.read("store/nix.conf").contains("ops"));
}

#[test]
fn nix_gives_what_is_checked_of_a_system_without_building_it() {
    let project = Project::new("");
    let config = r#"let package = name: derivation { inherit name; system = "x86_64-linux"; builder = "/none"; }; in {
      system.build.toplevel = package "system";
      system.switch.inhibitors.dbus-implementation = "broker";
      systemd.units."kubelet.service".text = null;
      systemd.services.kubelet.script = "exec ${package "kubernetes-1.34.3"}/bin/kubelet";
      environment.systemPackages = [ (package "kubernetes-1.35.0") "/a/bare/path" ];
    }"#;
    let mut nix = Command::new("nix");
    nix.args(["--extra-experimental-features", "nix-command", "eval", "--json", "--expr", config, "--apply"]);
    nix.arg(include_str!("../../scripts/nixos/src/system.nix")).env("HOME", project.home());
    isolate_nix(&mut nix, &project.path(""));
    let system: serde_json::Value = serde_json::from_str(&output_of(&mut nix).unwrap()).unwrap();
    assert_eq!(system["inhibitors"], json!({ "dbus-implementation": "broker" }));
    assert!(system["kubelet"].as_str().unwrap().ends_with("-kubernetes-1.34.3/bin/kubelet"), "{system}");
    assert_eq!(system["packages"], json!(["kubernetes-1.35.0", ""]));
}

#[test]
fn it_takes_the_place_of_kubeadms_preparation_in_every_action() {
    let project = Project::new(&fs::read_to_string(format!("{ROOT}/examples/nixos/garboard.yaml")).unwrap());
    for action in ["apply", "prepare", "rejoin", "reinstall"] {
        let stages = project
            .run(&["stages", action, "--nodes", "wk-1"])
            .exits(0)
            .never_says("kubeadm/packages")
            .stdout;
        let place = |stage| stages.find(stage).unwrap();
        assert!(place("kubeadm/preflight") < place("nixos/programs"), "{stages}");
        assert!(action == "prepare" || place("nixos/release-kubelet") < place("kubeadm/init"), "{stages}");
    }
    for action in ["reset", "reboot"] {
        project.run(&["stages", action]).exits(0).never_says("nixos/");
    }
    // The first step to a new minor.
    let stages = project.run(&["stages", "--skip", "kubeadm/rollout"]).exits(0);
    stages.says("kubeadm/upgrade-control-planes").never_says("kubeadm/upgrade-node");
}
