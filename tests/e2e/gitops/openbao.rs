//! A pod whose commands run here, against a real Vault.

use std::{
    fs,
    path::{Path, PathBuf},
    process::{Command, Output},
};

use garboard_bed::{
    api_server::ApiServer,
    http_server::HttpServer,
    kubelet::{self, Session},
    vault::Vault,
};
use serde_json::Value as Json;
use tempfile::TempDir;

use super::site::{PASSWORD, Site, fed, path};
use crate::harness::{Running, mode_of, put_with_mode};

const OPENBAO: [&str; 4] = ["apply", "--json", "--only", "openbao"];

pub struct OpenBao {
    vault: Vault,
    folder: TempDir,
    _kubelet: HttpServer,
}

fn in_pod(folder: &Path, address: &str, argv: &[String]) -> Command {
    let mut command = Command::new("env");
    command.args(argv).env_clear().env("PATH", format!("{}:{}", folder.display(), path()));
    command.env("HOME", folder).env("HOLD", folder.join("hold")).env("VAULT_ADDR", address);
    command
}

impl OpenBao {
    pub fn start(server: &ApiServer) -> Self {
        let (vault, folder) = (Vault::start().unwrap(), TempDir::new().unwrap());
        put_with_mode(folder.path().join("bao"), 0o755, include_str!("bao.sh"));
        fs::create_dir(folder.path().join("volume")).unwrap();
        let (home, address) = (folder.path().to_owned(), vault.url());
        let kubelet = kubelet::start(server, "stand-in", move |channels, session| {
            let Session::Exec { argv, has_input } = session else { return };
            let input = if has_input { channels.input() } else { Vec::new() };
            let output = fed(&mut in_pod(&home, &address, &argv), &input);
            channels.send(1, output.stdout);
            channels.send(2, output.stderr);
            channels.exit(output.status.code().unwrap());
        });
        let overrides = r#"--overrides={"spec":{"nodeName":"stand-in"}}"#;
        server.kubectl(&["run", "openbao", "--image=none", overrides]).unwrap();
        Self { vault, folder, _kubelet: kubelet.unwrap() }
    }

    pub fn keep_in(&self) -> PathBuf {
        self.folder.path().join("volume/init")
    }

    fn vault(&self, token: &str, arguments: &str) -> Output {
        let argv = Vec::from_iter(format!("vault {arguments}").split(' ').map(String::from));
        fed(in_pod(self.folder.path(), &self.vault.url(), &argv).env("VAULT_TOKEN", token), b"")
    }

    fn json(&self, token: &str, arguments: &str) -> Json {
        serde_json::from_slice(&self.vault(token, arguments).stdout).unwrap()
    }

    pub fn is_initialised(&self) -> bool {
        self.json("", "status -format=json")["initialized"] == true
    }

    /// Gives the root token and a key share.
    pub fn keeps_its_keys(&self, site: &Site) -> [String; 2] {
        let hold = self.folder.path().join("hold");
        fs::write(&hold, "").unwrap();
        let mut running = Running::start(site.command(&OPENBAO));
        running.wait_for("the server was initialised", |_| self.keep_in().exists() && self.is_initialised());
        running.kill();
        assert!(!site.project.has("keys/openbao.yaml"));
        fs::remove_file(hold).unwrap();

        // Another OpenBao's file is not replaced, and the pod's copy outlasts the refusal.
        let foreign = site.forgejo.file("fleet", "secrets/operational.sops.yaml");
        site.project.write("keys/openbao.yaml", &foreign);
        site.run(&OPENBAO).exits(1).says("decrypt keys/openbao.yaml");
        assert_eq!(site.project.read("keys/openbao.yaml"), foreign);
        let output = self.keep_in().join("output");
        assert_eq!(mode_of(&output), 0o600);
        fs::remove_file(site.project.path("keys/openbao.yaml")).unwrap();

        let made: Json = serde_json::from_slice(&fs::read(output).unwrap()).unwrap();
        let [root, share] =
            [&made["root_token"], &made["unseal_keys_b64"][0]].map(|it| it.as_str().unwrap().to_owned());
        site.run(&OPENBAO).exits(0).counts([3, 0, 0]).never_says(&root).never_says(&share);
        assert_eq!(site.decrypt("recovery", &site.project.read("keys/openbao.yaml")), made);
        assert_eq!(
            fs::read_dir(self.folder.path().join("volume")).unwrap().count(),
            0,
            "init's output is left"
        );

        // A deleted version is read with the status 0, and null for its data.
        for change in ["delete secret/data/shop/storage", "operator seal"] {
            assert!(self.vault(&root, change).status.success());
        }
        assert_eq!(site.run(&OPENBAO).exits(0).tasks("changed"), ["gitops/load -", "gitops/unseal -"]);
        let entry = self.json(&root, "read -format=json secret/data/shop/storage")["data"].take();
        assert_eq!(
            (&entry["data"]["password"], &entry["metadata"]["version"]),
            (&PASSWORD.into(), &2.into())
        );
        [root, share]
    }
}
