//! `init`, `config`, `schema`, the examples, and what a shell needs.

use garboard_bed::guests;
use serde_json::{Value as Json, json};

use crate::harness::{Project, ROOT};

fn empty() -> Project {
    let project = Project::new("");
    std::fs::remove_file(project.path("garboard.yaml")).unwrap();
    project
}

fn config(project: &Project, arguments: &[&str]) -> Json {
    project.run(&[&["config", "--json"], arguments].concat()).exits(0).lines().remove(0)
}

/// A copy of examples/environments, with its modules built.
fn examples() -> Project {
    let project = empty();
    project.tool("cp", &["-R", &format!("{ROOT}/examples/environments/."), "."]);
    for name in ["site-cni", "site-workloads"] {
        std::fs::copy(guests::package(name).unwrap(), project.path(name.replace('-', "_") + ".wasm"))
            .unwrap();
    }
    project
}

#[test]
fn init_carries_over_a_dotenv_files_settings() {
    let project = empty();
    project.write(
        "old/inventory.env",
        "\u{feff}export CP_1=192.0.2.10\r\nCP_2=192.0.2.11\r\nWK_1=192.0.2.21\r\nSSH_USER=ops\r\n\
         SSH_USER_CANDIDATES=\"root, ops no\"\r\nSSH_KEY_PATH=\"$HOME/.ssh/lab key\"\r\n\
         primary_control_plane=cp-2\r\nFLAKE_DIR=./nixos\r\nTOKEN=unrelated\r\n",
    );
    project.run(&["init", "--from", "old/inventory.env"]).exits(0).says("3 nodes").says("garboard plan");
    insta::assert_snapshot!(project.read("garboard.yaml"));
    let resolved = &config(&project, &[])["config"];
    assert_eq!(resolved["ssh"], json!({ "user": ["ops", "root", "no"], "key": "~/.ssh/lab key" }));
    assert_eq!(resolved["workflows"][0]["with"]["first_control_plane"], "cp-2");
    assert_eq!(resolved["workflows"][1]["with"]["flake"], "./old/nixos");
}

#[test]
fn init_makes_an_environment_that_lists_its_stages_from_any_inventory() {
    let project = examples();
    for (name, inventory) in [("a", "lab.env"), ("b", "staging.ini"), ("c", "production.json")] {
        let file = format!("manifests/{name}.yaml");
        project.run(&["init", "-f", &file, "--from", &format!("inventory/{inventory}")]).exits(0);
        assert_eq!(config(&project, &["-f", &file])["config"]["name"], name);
        assert!(project.read(&file).contains(&format!("inventory: ../inventory/{inventory}\n")));
        project.run(&["stages", "-f", &file]).exits(0).says("kubeadm/init");
    }
}

#[test]
fn init_takes_the_version_on_which_the_nodes_agree() {
    for (own, version) in [("", "v1.33.5"), (" kube_version=v1.32.1", "1.37.1")] {
        let project = empty();
        project.run(&["plan"]).exits(2).says("garboard init --from");
        project.write("hosts.ini", format!("[kube_control_plane]\nn1\n[kube_node]\nn2{own}\n"));
        project.write("group_vars/all.yml", "kube_version: v1.33.5\n");
        project.run(&["init", "--from", "hosts.ini"]).exits(0);
        assert_eq!(config(&project, &[])["config"]["workflows"][0]["with"]["version"], version);
    }
}

#[test]
fn init_writes_nothing_over_a_file_or_for_bad_input() {
    let project = Project::new("name: mine\n");
    project.write("good.env", "CP_1=192.0.2.10\n");
    project.write("bad.env", "CP_1=$(hostname)\n");
    project.write("user.env", "CP_1=192.0.2.10\nSSH_USER=-oProxyCommand\n");
    project.run(&["init", "--from", "good.env"]).exits(2).says("garboard.yaml exists already");
    assert_eq!(project.read("garboard.yaml"), "name: mine\n");
    for (arguments, cause) in [
        (&["--from", "bad.env"][..], "bad.env:1"),
        (&["--from", "missing.env"], "missing.env"),
        (&["--from", "."], "is a folder"),
        (&["--from", "user.env"], "`user`"),
        (&["--from", "good.env", "--name", "a/b"], "new.yaml:3"),
    ] {
        project.run(&[&["init", "-f", "new.yaml"], arguments].concat()).exits(2).says(cause);
    }
    assert_eq!(std::fs::read_dir(project.path("")).unwrap().count(), 4);
}

#[test]
fn config_says_where_each_value_came_from() {
    let project = examples();
    insta::assert_snapshot!(
        project.run(&["config", "-f", "production.yaml", "--node", "wk-2"]).exits(0).stdout
    );
    let whole = config(&project, &["-f", "production.yaml"]);
    assert_eq!(whole["config"]["workflows"][0]["with"]["version"], "1.36.3");
    assert_eq!(whole["sources"]["/workflows/0/with/version"], "production.yaml:7:12");
    assert_eq!(whole["sources"]["/ssh/user"], "base.yaml:7:9");
    project.run(&["config", "-f", "lab.yaml", "--node", "wk1"]).exits(2).says("did you mean `wk-1`?");
}

#[test]
fn the_example_environments_share_a_base_and_swap_modules() {
    let project = examples();
    let stages = |file| project.run(&["stages", "-f", file]).exits(0).says("banner/motd");
    stages("lab.yaml").says("kubeadm/bridge").says("workloads/site");
    stages("staging.yaml").says("site-cni/").never_says("kubeadm/bridge");
    stages("production.yaml").says("workloads/").never_says("workloads/site");
}

#[test]
fn the_schema_takes_the_examples_and_finds_slips() {
    let project = examples();
    let schema = project.run(&["schema", "site_workloads.wasm"]).exits(0).lines().remove(0);
    let validator = jsonschema::validator_for(&schema).unwrap();
    let is_valid = |text: &str| validator.is_valid(&serde_saphyr::from_str::<Json>(text).unwrap());
    for file in ["base.yaml", "lab.yaml", "staging.yaml"] {
        assert!(is_valid(&project.read(file)), "{file}");
    }
    assert!(is_valid(&project.read("production.yaml").replace("steps: null, ", "")));
    for slip in [
        "nodse: {}",
        "ssh: { host_keys: sometimes }",
        "nodes: { a: { adress: b } }",
        "workflows: [{ use: 'builtin:kubeadm', with: { verison: 1.34.3 } }]",
        "workflows: [{ use: 'builtin:kubeadm', overrides: { a: { cni: weave } } }]",
        "workflows: [{ use: 'builtin:steps', with: { steps: [{ name: a, sudo: maybe }] } }]",
        "workflows: [{ use: site_workloads.wasm, with: { ownr: a } }]",
    ] {
        assert!(!is_valid(slip), "{slip}");
    }
}

#[test]
fn shells_complete_commands_and_flags() {
    let project = empty();
    for shell in ["bash", "zsh", "fish"] {
        project.write(shell, project.run(&["completions", shell]).exits(0).stdout);
    }
    let ask = |shell: &str, line: &str| project.tool(shell, &["-c", line]);
    let bash = ". ./bash; COMP_WORDS=(garboard apply --skip-u); COMP_CWORD=2; _garboard garboard --skip-u apply; echo $COMPREPLY";
    assert_eq!(ask("bash", bash).trim(), "--skip-unreachable");
    assert!(ask("fish", "source fish; complete -C 'garboard unl'").starts_with("unlock"));
    ask("zsh", "zsh -n ./zsh");
}

#[test]
fn help_fits_a_narrow_screen() {
    insta::assert_snapshot!(empty().run_with(&[("COLUMNS", "80")], &["--help"]).exits(0).stdout.trim());
}

#[test]
fn each_command_has_a_man_page_with_its_example() {
    let project = empty();
    project.run(&["man", "man1"]).exits(0);
    assert!(project.read("man1/garboard.1").contains("Exit status"));
    assert!(project.read("man1/garboard-plan.1").contains("garboard plan \\-\\-check"));
}
