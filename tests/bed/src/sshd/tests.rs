use std::time::Duration;

use super::*;
use crate::relay::Relay;

#[test]
fn a_node_has_its_own_home_and_survives_a_restart() {
    let bed = SshNodes::start([Spec::new("a").rc("echo noise"), Spec::new("b").shell("/bin/bash")]).unwrap();
    let (a, b) = (bed.node("a"), bed.node("b"));
    assert_eq!(output_of(bed.ssh("a").arg("pwd")).unwrap(), format!("noise\n{}", a.home().display()));
    b.stop().unwrap();
    assert!(output_of(bed.ssh("b").arg("true")).unwrap_err().to_string().contains("refused"));
    b.start().unwrap();
    let relay = Relay::start(b.socket_addr(), Duration::from_millis(1)).unwrap();
    let mut ssh = Command::new("ssh");
    ssh.arg("-F").arg(bed.ssh_config()).arg(format!("-oHostKeyAlias=[127.0.0.1]:{}", b.port()));
    ssh.args(["-p", &relay.port().to_string(), "b", "echo $0 $GARBOARD_NOTES"]);
    assert_eq!(output_of(&mut ssh).unwrap(), format!("/bin/bash {}", b.notes().display()));
    assert_eq!((b.logins(), relay.accepted()), (1, 1));
    b.rekey().unwrap();
    assert!(output_of(bed.ssh("b").arg("true")).unwrap_err().to_string().contains("HAS CHANGED"));
}

#[test]
fn a_bad_option_fails_the_start() {
    let error = SshNodes::start([Spec::new("a").config("Nonsense yes")]).err().unwrap();
    assert!(error.to_string().contains("Nonsense"), "{error}");
}

#[test]
fn an_account_has_real_sudo_needs_root() {
    let spec = Spec::new("a").account("bed-ops", "/bin/sh", Some("pw"), &["bed-ops ALL=(ALL) ALL"]);
    let bed = SshNodes::start([spec]).unwrap();
    let ids = output_of(bed.ssh("a").arg("id -un; touch mine; echo pw | sudo -S id -un")).unwrap();
    assert_eq!(ids, "bed-ops\nroot");
    assert!(bed.node("a").home().join("mine").exists());
    assert!(!fs::read_to_string("/etc/passwd").unwrap().contains("bed-ops"));
}
