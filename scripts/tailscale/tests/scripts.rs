//! The shell scripts in a real shell, with fakes for each program that would change this machine.

use std::{fs, os::unix::fs::PermissionsExt, path::PathBuf, process::Command};

/// It keeps the filter table's INPUT in the file `rules`, and finds our own chain for that as it should be.
const IPTABLES: &str = r#"
shift 3
case "$1 $2" in
    '-S INPUT') cat rules ;;
    '-S GARBOARD-TS-INPUT') echo '-A one rule' ;;
    '-C GARBOARD-TS-INPUT') ;;
    '-I INPUT') { echo "-A $2 $3 $4"; cat rules; } >next && mv next rules ;;
    '-D INPUT') awk -v rule="-A $2 $3 $4" '$0 != rule || seen++' rules >next && mv next rules ;;
    *) exit 1 ;;
esac"#;

struct Folder(PathBuf);

impl Folder {
    fn new(name: &str, fakes: &[(&str, &str)]) -> Self {
        let path = PathBuf::from(env!("CARGO_TARGET_TMPDIR")).join(format!("tailscale-{name}"));
        fs::create_dir_all(&path).unwrap();
        for (program, script) in fakes {
            fs::write(path.join(program), format!("#!/bin/sh\n{script}\n")).unwrap();
            fs::set_permissions(path.join(program), fs::Permissions::from_mode(0o755)).unwrap();
        }
        Self(path)
    }

    fn write(&self, name: &str, text: &str) {
        fs::write(self.0.join(name), text).unwrap();
    }

    fn run(&self, script: &str, arguments: &[&str]) -> String {
        let mut command = Command::new("/bin/sh");
        command.arg(format!("{}/src/{script}", env!("CARGO_MANIFEST_DIR"))).args(arguments);
        command.env("PATH", format!("{}:/usr/bin:/bin", self.0.display())).env("AUTH_KEY_FILE", "key");
        let output = command.current_dir(&self.0).output().unwrap();
        assert_eq!(String::from_utf8_lossy(&output.stderr), "");
        String::from_utf8(output.stdout).unwrap()
    }
}

// One test, since a program that one thread is writing can't be started while another thread forks.
#[test]
fn the_scripts_do_their_part() {
    an_oauth_secret_makes_a_lasting_node_unless_it_says_otherwise();
    the_jump_comes_before_a_closing_rule_and_fights_nobody_for_the_first_place();
}

fn an_oauth_secret_makes_a_lasting_node_unless_it_says_otherwise() {
    let folder = Folder::new("login", &[("tailscale", r#"cat "${2#--auth-key=file:}""#)]);
    for (given, used) in [
        ("tskey-auth-a", "tskey-auth-a"),
        ("tskey-client-a\n", "tskey-client-a?ephemeral=false"),
        ("tskey-client-a?preauthorized=true", "tskey-client-a?preauthorized=true&ephemeral=false"),
        ("tskey-client-a?ephemeral=true", "tskey-client-a?ephemeral=true"),
    ] {
        folder.write("key", given);
        assert_eq!(folder.run("login.sh", &[]), used);
    }
}

fn the_jump_comes_before_a_closing_rule_and_fights_nobody_for_the_first_place() {
    // A `sleep` that fails ends `watch` after its first pass.
    let fakes = [("iptables", IPTABLES), ("iptables-restore", "exit 1"), ("ip", ""), ("sleep", "exit 1")];
    let folder = Folder::new("network", &fakes);
    folder.write("table", "interface tailscale0\nINPUT -p tcp --dport 30080 -j ACCEPT\n");
    let (ours, other, reject) = (
        "-A INPUT -j GARBOARD-TS-INPUT\n",
        "-A INPUT -j KUBE-FIREWALL\n",
        "-A INPUT -j REJECT --reject-with tcp-reset\n",
    );
    for (before, after) in [
        (&[other, reject][..], [ours, other, reject]),
        (&[other, reject, ours], [ours, other, reject]),
        (&[ours, other, reject, ours], [ours, other, reject]),
        (&[other, ours, reject], [other, ours, reject]),
    ] {
        folder.write("rules", &before.concat());
        assert_eq!(folder.run("network.sh", &["check", "table"]).is_empty(), before == after);
        folder.run("network.sh", &["watch", "table"]);
        assert_eq!(fs::read_to_string(folder.0.join("rules")).unwrap(), after.concat());
    }
}
