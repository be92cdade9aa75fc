//! sudo-rs, which is Ubuntu's sudo since 25.10.

use std::process::Command;

use garboard_bed::sshd::{SshNodes, output_of};

use crate::logins::{
    BY_PASSWORD, FREELY, PASSWORD, account, is_denied, tries_a_wrong_password_once, works_as_root_on,
};
use crate::machine::patiently;

/// The mounts exist only in the node's own namespace, as does all of /run/sudo.
const TAKE_SUDOS_PLACE: &str = r#"set -e
cp -R "$0" /run/sudo/sudo-rs
chmod 4755 /run/sudo/sudo-rs/bin/sudo
mount -n --bind /run/sudo/sudo-rs/bin/sudo /usr/bin/sudo
mkdir -p /run/sudo-rs
mount -n -t tmpfs -o mode=0711 tmpfs /run/sudo-rs
sudo --version 2>&1"#;

fn with_sudo_rs(sudoers: &[&str]) -> SshNodes {
    let (bed, program) = (account("/bin/sh", sudoers), garboard_bed::tools::cache().join("tools/sudo-rs"));
    assert!(program.exists(), "{} is missing: run `make setup`", program.display());
    let sshd = std::fs::read_to_string(bed.dir().join("nodes/node/pid")).unwrap();
    let mut enter = Command::new("nsenter");
    enter.args(["--mount", "--target", sshd.trim(), "sh", "-c", TAKE_SUDOS_PLACE]).arg(program);
    assert!(output_of(&mut enter).unwrap().starts_with("sudo-rs"));
    bed
}

#[tokio::test]
async fn it_gives_a_root_shell_needs_root() {
    patiently(works_as_root_on(with_sudo_rs(&[FREELY]))).await;
}

#[tokio::test]
async fn it_takes_a_password_needs_root() {
    patiently(works_as_root_on(with_sudo_rs(&["Defaults pwfeedback", BY_PASSWORD]))).await;
}

#[tokio::test]
async fn its_refusals_name_their_cause_needs_root() {
    let (asks, forbids) = (with_sudo_rs(&[BY_PASSWORD]), with_sudo_rs(&["bed-ops ALL=(ALL) /bin/ls"]));
    is_denied(&asks, None, "set ssh.sudo_password").await;
    is_denied(&forbids, Some(PASSWORD), "may not run /bin/sh").await;
}

#[tokio::test]
async fn a_wrong_password_is_tried_once_needs_root() {
    tries_a_wrong_password_once(with_sudo_rs).await;
}
