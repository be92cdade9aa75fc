//! Certificates and keys as openssl makes them, for a server that has openssl's too.

use std::fs;
use std::process::Command;

use base64::prelude::{BASE64_STANDARD, Engine};
use garboard_bed::api_server::ApiServer;
use garboard_bed::tools;
use garboard_effect::Code;
use garboard_net::Cluster;
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::support::*;

const P521: &str = "ecparam -genkey -name secp521r1";

struct Openssl(TempDir);

impl Openssl {
    fn run(&self, line: &str) -> String {
        let mut command = Command::new(tools::find("openssl").unwrap());
        let output = command.args(line.split(' ')).current_dir(&self.0).output().unwrap();
        assert!(output.status.success(), "{line}: {}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8(output.stdout).unwrap()
    }

    fn path(&self, name: &str) -> String {
        self.0.path().join(name).display().to_string()
    }

    /// Makes NAME.key and NAME.crt. With no extensions among the options, it is X.509 version 1.
    fn issue(&self, name: &str, key: &str, options: &str) {
        fs::write(self.path(&format!("{name}.key")), self.run(key)).unwrap();
        self.run(&format!("req -new -key {name}.key -subj /CN={name} -out request"));
        self.run(&format!("x509 -req -in request -out {name}.crt {options}"));
    }

    fn user(&self, certificate: &str, key: &str) -> Value {
        json!({ "client-certificate": self.path(certificate), "client-key": self.path(key) })
    }
}

#[tokio::test]
async fn version_1_certificates_and_every_kind_of_key_work_as_for_kubectl() {
    let openssl = Openssl(tempfile::tempdir().unwrap());
    fs::write(openssl.path("names"), "subjectAltName=DNS:named.test").unwrap();
    openssl.issue("ca", P521, "-signkey ca.key");
    openssl.issue("named", P521, "-CA ca.crt -CAkey ca.key -extfile names");
    openssl.issue("nameless", "genrsa 2048", "-CA ca.crt -CAkey ca.key");
    let serving = |name| {
        let [certificate, key] = ["crt", "key"].map(|end| openssl.path(&format!("{name}.{end}")));
        format!("--tls-sni-cert-key={certificate},{key}:{name}.test")
    };
    let clients = format!("--client-ca-file={}", openssl.path("ca.crt"));
    let server = ApiServer::start_with(&[&clients, &serving("named"), &serving("nameless")]).unwrap();
    let connect = async |name: &str, trust: Option<&str>, user| {
        let trusted_pem = trust.map(|file| BASE64_STANDARD.encode(fs::read(openssl.path(file)).unwrap()));
        let cluster = json!({
            "server": server.url(),
            "tls-server-name": name,
            "certificate-authority-data": trusted_pem,
            "insecure-skip-tls-verify": trust.is_none(),
        });
        Cluster::connect(trusted(&openssl.0, kubeconfig(cluster, user))).await
    };

    for key in [
        "genrsa -traditional 2048",
        "genrsa -traditional 1024",
        "genrsa 1024",
        "ecparam -genkey -name prime256v1",
        "ecparam -genkey -name secp384r1",
        P521,
        "genpkey -algorithm EC -pkeyopt ec_paramgen_curve:P-521",
        "genpkey -algorithm ed25519",
    ] {
        openssl.issue("admin", key, "-CA ca.crt -CAkey ca.key");
        let cluster = connect("named.test", Some("ca.crt"), openssl.user("admin.crt", "admin.key")).await;
        assert_eq!(whoami(&cluster.expect(key)).await, "admin", "{key}");
    }
    assert!(openssl.run("x509 -in admin.crt -noout -text").contains("Version: 1 "));

    let admin = || openssl.user("admin.crt", "admin.key");
    for (name, trust) in [("named.test", Some("named.crt")), ("nameless.test", None)] {
        assert_eq!(whoami(&connect(name, trust, admin()).await.unwrap()).await, "admin");
    }
    let nameless = connect("nameless.test", Some("ca.crt"), admin()).await.unwrap();
    assert_fails(read(&nameless, "/version").await, Code::Unreachable, "version 1, and so names no host");
    let odd_pair = connect("named.test", Some("ca.crt"), openssl.user("admin.crt", "named.key")).await;
    assert_fails(odd_pair, Code::Invalid, "not a pair");
}
