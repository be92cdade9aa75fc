//! What system-wide crypto policies put in ssh_config, and newer ways of writing it.

use std::fs;

use garboard_bed::sshd::{Spec, keygen};
use garboard_effect::Code;
use garboard_environment::Ssh;

use crate::rig::{Rig, TRANSPORTS, builtin, public, run, ssh_keygen};

/// The options that Fedora's and RHEL's policy sets, with shorter lists.
const POLICY: &str = "Ciphers aes256-gcm@openssh.com,chacha20-poly1305@openssh.com,aes256-ctr
MACs hmac-sha2-256-etm@openssh.com,hmac-sha1-etm@openssh.com
GSSAPIKexAlgorithms gss-curve25519-sha256-,gss-nistp256-sha256-
KexAlgorithms curve25519-sha256,ecdh-sha2-nistp256
HostKeyAlgorithms ecdsa-sha2-nistp256,ssh-ed25519,rsa-sha2-256,rsa-sha2-512
PubkeyAcceptedAlgorithms ecdsa-sha2-nistp256,ssh-ed25519,ssh-ed25519-cert-v01@openssh.com,rsa-sha2-256
HostbasedAcceptedAlgorithms ecdsa-sha2-nistp256,ssh-ed25519
CASignatureAlgorithms ecdsa-sha2-nistp256,ssh-ed25519,rsa-sha2-256,rsa-sha2-512
RequiredRSASize 2048
GSSAPIKeyExchange no
GSSAPIAuthentication yes
ForwardX11Trusted yes";

#[tokio::test]
async fn a_stock_crypto_policy_is_built_in_and_honoured() {
    let rig = Rig::new([Spec::new("a"), Spec::new("short").host_keys(&["rsa-1024"])]);
    let policy = format!("Match final all\nInclude {}\nHost *", rig.file(POLICY).display());
    rig.reaches("a", &builtin(rig.with(&policy))).await;
    rig.refuses("short", &builtin(rig.with(&policy)), Code::Denied, &["RequiredRSASize"]).await;
    rig.reaches("short", &builtin(rig.with(""))).await;

    let with = |kind| {
        let key = rig.key(kind, kind, "");
        rig.authorize(&public(&key));
        Ssh { key: vec![key], ..rig.keyless(&policy) }
    };
    rig.reaches("a", &builtin(with("rsa"))).await;
    for (kind, option) in [("rsa-1024", "RequiredRSASize"), ("ecdsa-384", "PubkeyAcceptedAlgorithms")] {
        let message = rig.refuses("a", &with(kind), Code::Unreachable, &[option]).await;
        assert!(!message.contains("ssh said"), "{message}");
    }
}

#[tokio::test]
async fn ca_signature_algorithms_say_which_certificates_count() {
    let dir = tempfile::tempdir().unwrap();
    let (key, authority) = (dir.path().join("key"), dir.path().join("ca"));
    keygen(&key, "ed25519", "").unwrap();
    keygen(&authority, "rsa", "").unwrap();
    for (signature, allowing, refusing) in
        [("rsa-sha2-256", "-ssh-ed25519", "-rsa*"), ("ssh-rsa", "+ssh-rsa", "+ssh-ed25519")]
    {
        let args = ["-qs", authority.to_str().unwrap(), "-t", signature, "-hI", "a", "-n", "127.0.0.1"];
        ssh_keygen(&args, &key.with_extension("pub"));
        let keys = format!("HostKey {0}\nHostCertificate {0}-cert.pub", key.display());
        let rig = Rig::new([Spec::new("a").host_keys(&[]).config(&keys)]);
        fs::write(rig.known_hosts(), format!("@cert-authority * {}", public(&authority))).unwrap();
        let with = |list| builtin(rig.with(&format!("CASignatureAlgorithms {list}")));
        rig.reaches("a", &with(allowing)).await;
        rig.refuses("a", &with(refusing), Code::Denied, &[signature, "CASignatureAlgorithms"]).await;
    }
}

#[tokio::test]
async fn tokens_and_variables_are_filled_into_the_user_and_set_env() {
    let rig = Rig::new([Spec::new("gate"), Spec::new("a").config("AcceptEnv MADE_BY")]);
    for transport in TRANSPORTS {
        let ssh = Ssh { transport: Some(transport), ..rig.with("User %u\nHost a\nProxyJump gate") };
        rig.reaches("a", &ssh).await;
    }
    let link = rig.link("a", &rig.with("SetEnv MADE_BY=${CARGO_PKG_NAME}@%n"));
    assert_eq!(run(&link, "echo $MADE_BY").await, "garboard-ssh@a");
    rig.refuses("a", &rig.with("User ${CARGO_PKG_NAME}"), Code::Unreachable, &["garboard-ssh@127.0.0.1"])
        .await;
    rig.refuses("a", &rig.with("User ${NO_SUCH_VARIABLE}"), Code::Invalid, &[":1", "NO_SUCH_VARIABLE"]).await;
}
