//! known_hosts, host certificates and `trust`.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};

use garboard_bed::sshd::Spec;
use garboard_effect::Code;
use garboard_environment::{HostKeys, Ssh};

use crate::rig::{Rig, TRANSPORTS, fingerprint, public, read, ssh_keygen};

fn strict(rig: &Rig, known_hosts: &str) -> Ssh {
    Ssh { known_hosts: Some(rig.file(known_hosts)), host_keys: Some(HostKeys::Strict), ..rig.with("") }
}

#[tokio::test]
async fn every_way_of_naming_a_host_is_understood() {
    let rig = Rig::plain(&["a"]);
    let (host, key) = (rig.host("a"), public(&rig.node("a").host_key("ed25519")));
    let other = public(&rig.client_key());
    for text in [
        format!("other,{host} {key}"),
        format!("[127.0.0.?]:* {key}"),
        format!("127.0.0.1 {key}"),
        format!("{host} {other}{host} {key}"),
        format!("\u{feff}{host}\t{}\r\n", key.trim()),
        format!("# note\r\n\r\nnonsense\n{host} 2048 35 1234\n  {host}   {}", key.trim()),
    ] {
        rig.reaches("a", &strict(&rig, &text)).await;
    }
    let hashed = strict(&rig, &format!("{host} {key}"));
    ssh_keygen(&["-Hf"], hashed.known_hosts.as_ref().unwrap());
    rig.reaches("a", &hashed).await;
    let aliased = Ssh { config: rig.with("HostKeyAlias Pet").config, ..strict(&rig, &format!("PET {key}")) };
    rig.reaches("a", &aliased).await;
    for text in
        [format!("*,!{host},!127.0.0.1 {key}"), format!("#{host} {key}"), format!("[127.0.0.1]:1 {key}")]
    {
        rig.refuses("a", &strict(&rig, &text), Code::Denied, &["strict", "garboard trust a"]).await;
    }
}

#[tokio::test]
async fn a_known_type_is_asked_for_and_another_is_not_new() {
    let kinds = ["ed25519", "ecdsa", "ecdsa-384", "ecdsa-521", "rsa"];
    let rig = Rig::new([Spec::new("all").host_keys(&kinds), Spec::new("one")]);
    for kind in kinds {
        let line = format!("{} {}", rig.host("all"), public(&rig.node("all").host_key(kind)));
        rig.reaches("all", &strict(&rig, &line)).await;
    }
    let line = format!("{} {}", rig.host("one"), public(&rig.node("all").host_key("rsa")));
    let ssh = Ssh { host_keys: Some(HostKeys::AcceptNew), ..strict(&rig, &line) };
    rig.refuses("one", &ssh, Code::Denied, &["has changed", "ssh-rsa"]).await;
}

#[tokio::test]
async fn a_new_key_is_recorded_once_as_openssh_reads_it() {
    for (transport, hash) in
        TRANSPORTS.into_iter().flat_map(|transport| [(transport, "no"), (transport, "yes")])
    {
        let rig = Rig::plain(&["a"]);
        // OpenSSH 9.2 itself would run its entry into a last line that has no end.
        let start = if transport == TRANSPORTS[0] { "# no line end" } else { "# note\n" };
        fs::write(rig.known_hosts(), start).unwrap();
        let ssh = Ssh { transport: Some(transport), ..rig.with(&format!("HashKnownHosts {hash}")) };
        rig.reaches("a", &ssh).await;
        rig.reaches("a", &ssh).await;
        let text = read(rig.known_hosts());
        assert_eq!((text.lines().count(), text.contains("|1|")), (2, hash == "yes"), "{text}");
        assert!(rig.ssh("a").arg("true").status().unwrap().success());
        let notes = rig.notes.lock().unwrap();
        assert!(notes.len() == 1 && notes[0].contains("added the host key"), "{notes:?}");
    }
}

#[tokio::test]
async fn ssh_configs_policy_counts_unless_the_environment_has_one() {
    let rig = Rig::plain(&["a"]);
    for transport in TRANSPORTS {
        fs::write(rig.known_hosts(), "").unwrap();
        let ssh = Ssh { transport: Some(transport), ..rig.with("StrictHostKeyChecking yes") };
        rig.refuses("a", &ssh, Code::Denied, &["garboard trust a"]).await;
        rig.reaches("a", &Ssh { host_keys: Some(HostKeys::AcceptNew), ..ssh }).await;
    }
    rig.node("a").rekey().unwrap();
    rig.reaches("a", &rig.with("StrictHostKeyChecking no\nUserKnownHostsFile /dev/null")).await;
}

#[tokio::test]
async fn a_changed_key_stops_everything_until_it_is_trusted() {
    for transport in TRANSPORTS {
        let rig = Rig::plain(&["b", "a"]);
        let (old, a) = (read(rig.known_hosts()), rig.node("a"));
        let old_fingerprint = fingerprint(&a.host_key("ed25519"));
        a.rekey().unwrap();
        let new_fingerprint = fingerprint(&a.host_key("ed25519"));
        let ssh = Ssh {
            transport: Some(transport),
            user: vec![a.user().into(), "other".into()],
            jump: vec!["direct".into(), "b".into()],
            wait: Some(std::time::Duration::from_secs(600)),
            ..rig.with("StrictHostKeyChecking no")
        };
        rig.refuses("a", &ssh, Code::Denied, &["known_hosts:2", &new_fingerprint, "`garboard trust a`"])
            .await;
        assert_eq!((a.log().matches("Connection from").count(), rig.node("b").logins()), (1, 0));

        let link = rig.link("a", &ssh);
        assert_eq!(link.trust(&old_fingerprint).await.unwrap_err().code, Code::Denied);
        assert_eq!((read(rig.known_hosts()), a.logins()), (old.clone(), 0));

        let seen = link.trust(&new_fingerprint).await.unwrap();
        assert_eq!((&seen.fingerprint, seen.trusted), (&new_fingerprint, false));
        assert_eq!((&seen.known[0].fingerprint, seen.known[0].line), (&old_fingerprint, 2));
        let expected = format!(
            "{}\n{}",
            old.lines().next().unwrap(),
            a.known_hosts_lines().unwrap().replace(" bed", "")
        );
        assert_eq!(read(rig.known_hosts()), expected);
        link.connect().await.unwrap();
        assert!(link.host_key().await.unwrap().trusted);
    }
}

#[tokio::test]
async fn trust_touches_only_that_nodes_name() {
    let rig = Rig::plain(&["a"]);
    let (host, old) = (rig.host("a"), public(&rig.client_key()));
    let hashed = rig.file(&format!("{host} {old}"));
    ssh_keygen(&["-Hf"], &hashed);
    let kept = format!("# {host}\r\n@cert-authority {host} {old}[127.0.0.1]:1 {old}");
    let real = rig.file(&format!("{kept}{}x,{host},y {old}{host} {old}", read(hashed)));
    fs::set_permissions(&real, fs::Permissions::from_mode(0o640)).unwrap();
    let linked = rig.dir().join("linked");
    symlink(&real, &linked).unwrap();
    let offered = fingerprint(&rig.node("a").host_key("ed25519"));
    rig.link("a", &Ssh { known_hosts: Some(linked.clone()), ..rig.with("") }).trust(&offered).await.unwrap();
    let new = rig.node("a").known_hosts_lines().unwrap().replace(" bed", "");
    assert_eq!(read(&real), format!("{kept}x,y {old}{new}"));
    assert!(linked.is_symlink() && fs::metadata(real).unwrap().permissions().mode() & 0o777 == 0o640);
}

#[tokio::test]
async fn a_revoked_key_and_an_unreadable_file_are_refused() {
    let rig = Rig::plain(&["a"]);
    let key = public(&rig.node("a").host_key("ed25519"));
    let ssh = strict(&rig, &format!("{} {key}@revoked * {key}", rig.host("a")));
    rig.refuses("a", &ssh, Code::Denied, &["revoked", ":2"]).await;
    let offered = fingerprint(&rig.node("a").host_key("ed25519"));
    assert_eq!(rig.link("a", &ssh).trust(&offered).await.unwrap_err().code, Code::Denied);
    let folder = Ssh { known_hosts: Some(rig.dir().into()), ..rig.with("") };
    rig.refuses("a", &folder, Code::Denied, &["can't read"]).await;
    let damaged =
        Ssh { known_hosts: Some(rig.file(&format!("{} ssh-ed25519 A!", rig.host("a")))), ..rig.with("") };
    rig.refuses("a", &damaged, Code::Denied, &[":1", "damaged"]).await;
}

#[tokio::test]
async fn a_host_certificate_needs_the_authority_the_name_and_the_date() {
    let dir = tempfile::tempdir().unwrap();
    let key = dir.path().join("key");
    for kind in ["ed25519", "rsa"] {
        garboard_bed::sshd::keygen(&key, kind, "").unwrap();
        let spec = Spec::new("a").host_keys(&[]).config(&format!("HostKey {}", key.display()));
        let rig = Rig::new([spec.config(&format!("HostCertificate {}-cert.pub", key.display()))]);
        let authority = rig.key("ca", kind, "");
        let certify = |name, validity| {
            let args = ["-qs", authority.to_str().unwrap(), "-hI", "a", "-n", name, "-V", validity];
            ssh_keygen(&args, &key.with_extension("pub"));
            rig.node("a").stop().unwrap();
            rig.node("a").start().unwrap();
        };
        let line = format!("@cert-authority 127.0.0.* {}", public(&authority));
        certify("127.0.0.1", "always:forever");
        rig.reaches("a", &strict(&rig, &line)).await;
        let stranger = format!("@cert-authority * {}", public(&rig.client_key()));
        rig.refuses("a", &strict(&rig, &stranger), Code::Denied, &["not certified"]).await;
        let revoked = format!("{line}@revoked * {}", public(&authority));
        rig.refuses("a", &strict(&rig, &revoked), Code::Denied, &["revoked"]).await;
        certify("elsewhere", "-1d:+1d");
        rig.refuses("a", &strict(&rig, &line), Code::Denied, &["doesn't name 127.0.0.1"]).await;
        certify("127.0.0.1", "-2d:-1d");
        rig.refuses("a", &strict(&rig, &line), Code::Denied, &["expired"]).await;
    }
}
