//! Ways in which another machine could be taken for the node.

use std::fs;
use std::process::{Command, Stdio};

use garboard_bed::sshd::output_of;
use garboard_effect::Code;
use garboard_environment::{HostKeys, Ssh, Transport};

use crate::rig::{Rig, TRANSPORTS, eventually, fingerprint, list, public, read};

#[tokio::test]
async fn a_host_that_has_an_authority_needs_its_certificate() {
    let rig = Rig::plain(&["gate", "a"]);
    let authority = format!("@cert-authority * {}", public(&rig.key("ca", "ed25519", "")));
    for transport in TRANSPORTS {
        fs::write(rig.known_hosts(), &authority).unwrap();
        let ssh = rig.by(transport);
        rig.refuses("a", &ssh, Code::Denied, &["authority", "garboard trust a"]).await;
        rig.refuses("a", &Ssh { jump: list(&["gate"]), ..ssh.clone() }, Code::Denied, &["authority"]).await;
        let link = rig.link("a", &ssh);
        let args = link.openssh_args().unwrap();
        assert!(
            output_of(Command::new("ssh").arg("-oBatchMode=yes").args(args).args(["a", "true"])).is_err()
        );
        assert_eq!(read(rig.known_hosts()), authority);

        link.trust(&fingerprint(&rig.node("a").host_key("ed25519"))).await.unwrap();
        rig.reaches("a", &ssh).await;
    }
    fs::write(rig.known_hosts(), "").unwrap();
    let by_command = rig.with(&format!("KnownHostsCommand /bin/cat {}", rig.file(&authority).display()));
    rig.refuses("a", &by_command, Code::Denied, &["authority"]).await;
    assert_eq!((rig.node("a").logins(), rig.node("gate").logins()), (2, 0));

    fs::write(rig.known_hosts(), authority.replace(" * ", " *.example.com ")).unwrap();
    rig.reaches("a", &rig.with("")).await;
}

#[tokio::test]
async fn a_master_is_borrowed_only_where_the_environment_sets_no_route_or_trust() {
    let rig = Rig::plain(&["gate", "a", "other"]);
    let socket = rig.dir().join("master-a");
    let mut master = tokio::process::Command::new("ssh");
    master.arg("-F").arg(rig.ssh_config()).arg("-MNS").arg(&socket).arg("other").stdin(Stdio::null());
    let _master = master.kill_on_drop(true).spawn().unwrap();
    eventually(|| socket.exists()).await;

    let shared = format!("ControlMaster auto\nControlPath {}/master-%n", rig.dir().display());
    let plain = Ssh { transport: Some(Transport::System), ..rig.with(&shared) };
    let elsewhere = rig.with(&format!("{shared}\nPort {}", rig.node("other").port())).config;
    for ssh in [
        Ssh { jump: list(&["gate"]), ..plain.clone() },
        Ssh { jump: list(&["direct"]), ..plain.clone() },
        Ssh { known_hosts: Some(rig.known_hosts()), ..plain.clone() },
        Ssh { host_keys: Some(HostKeys::Strict), ..plain.clone() },
        Ssh { options: [("proxycommand".into(), rig.through("gate"))].into(), ..plain.clone() },
        Ssh { port: Some(rig.node("a").port()), config: elsewhere, ..plain.clone() },
    ] {
        rig.reaches("a", &ssh).await;
        let link = rig.link("a", &ssh);
        let home = output_of(Command::new("ssh").args(link.openssh_args().unwrap()).args(["a", "pwd"]));
        assert_eq!(home.unwrap(), rig.node("a").home().to_str().unwrap(), "{ssh:?}");
    }
    let keyless = Ssh { jump: list(&["direct"]), ..rig.keyless(&shared) };
    rig.refuses("a", &keyless, Code::Unreachable, &["nothing to log in with"]).await;
}

#[tokio::test]
async fn the_environments_route_wins_over_ssh_configs() {
    let rig = Rig::plain(&["gate", "a"]);
    for transport in TRANSPORTS {
        let ssh = Ssh { transport: Some(transport), ..rig.with("Host a\nProxyCommand false") };
        rig.reaches("a", &Ssh { jump: list(&["direct"]), ..ssh.clone() }).await;
        let options = [("proxycommand".into(), rig.through("gate"))].into();
        rig.reaches("a", &Ssh { options, ..ssh }).await;
    }
    assert_eq!(rig.node("gate").logins(), 2);
}
