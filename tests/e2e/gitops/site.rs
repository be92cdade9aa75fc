//! A project with keys, templates and a Forgejo.

use std::{
    io::{Seek, Write},
    path::Path,
    process::{Command, Output},
};

use base64::prelude::{BASE64_STANDARD, Engine};
use garboard_bed::{api_server::ApiServer, certificates::Authority, tools};
use serde_json::{Value as Json, json};

use super::forgejo::Forgejo;
use crate::harness::{Finished, Project, Running};

pub const PASSWORD: &str = "st0rage \"pass\" w0rd: é";
pub const REPOSITORIES: [&str; 4] = ["apply", "--json", "--only", "repositories"];

pub fn fed(command: &mut Command, input: &[u8]) -> Output {
    let mut file = tempfile::tempfile().unwrap();
    file.write_all(input).and_then(|()| file.rewind()).unwrap();
    command.stdin(file).output().unwrap()
}

#[track_caller]
pub fn text_of(command: &mut Command, input: &str) -> String {
    let output = fed(command, input.as_bytes());
    assert!(output.status.success(), "{command:?}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

#[track_caller]
pub fn git(folder: &Path, arguments: &[&str]) -> String {
    let mut git = Command::new("git");
    git.env("GIT_CONFIG_GLOBAL", "/dev/null").args([
        "-c",
        "user.name=Operator",
        "-c",
        "user.email=ops@localhost",
    ]);
    text_of(git.current_dir(folder).args(arguments), "")
}

/// The programs of `make setup` come first.
pub fn path() -> String {
    let folders =
        ["sops", "flux"].map(|name| tools::find(name).unwrap().parent().unwrap().display().to_string());
    format!("{}:{}", folders.join(":"), std::env::var("PATH").unwrap())
}

pub fn secret(server: &ApiServer, namespace: &str, name: &str, key: &str) -> String {
    let secret = server.get(&["secret", "-n", namespace, name]).unwrap();
    String::from_utf8(BASE64_STANDARD.decode(secret["data"][key].as_str().unwrap()).unwrap()).unwrap()
}

pub struct Site {
    pub project: Project,
    pub forgejo: Forgejo,
    /// The environment's top-level keys, and the workflow's settings. Each run writes them anew.
    pub top: Json,
    pub with: Json,
}

impl Site {
    pub fn new() -> Self {
        Self::with_tls(None)
    }

    pub fn with_tls(authority: Option<&Authority>) -> Self {
        let mut site = Self {
            project: Project::new(""),
            forgejo: Forgejo::start(authority),
            top: json!({}),
            with: json!({}),
        };
        site.top = json!({ "name": "lab", "secrets": {
            "forgejo": { "env": "FORGEJO_TOKEN" },
            "password": { "env": "PASSWORD" },
            "age": { "file": "age.key" },
        } });
        site.with = json!({
            "forgejo": { "url": site.forgejo.url(), "owner": site.forgejo.owner, "token": { "secret": "forgejo" } },
            "repositories": {
                "flux": { "name": "fleet", "template": "fleet", "owned": ["platform"] },
                "manifests": { "name": "apps", "template": "apps" },
            },
            "values": { "APPLICATION": "shop", "API_HOST": "192.0.2.10" },
            "age": site.key("age"),
            "secrets": [{
                "name": "storage", "namespace": "shop", "data": { "password": { "secret": "password" }, "port": 9000 },
            }],
            "operational": { "shop/storage": { "password": { "secret": "password" }, "user_unencrypted": "warehouse" } },
            "webhook": {
                "repository": "apps", "url": "http://listener.test/", "namespace": "shop",
                "listener": "listener", "pipeline": "build", "events": ["push", "pull_request"],
            },
        });
        if let Some(authority) = authority {
            site.project.write("ca.pem", authority.pem());
            site.with["forgejo"]["ca_file"] = "ca.pem".into();
        }
        let namespace = "apiVersion: v1\nkind: Namespace\nmetadata:\n  name: ${APPLICATION}\n";
        site.project.write("fleet/clusters/${CLUSTER_NAME}/namespace.yaml", namespace);
        site.project.write("fleet/platform/values.yaml", "host: ${API_HOST}\nlater: ${FOR_FLUX}\n");
        site.project.write("apps/README.md", "# ${APPLICATION}\n");
        site
    }

    /// Makes NAME.key, and gives its settings.
    pub fn key(&self, name: &str) -> Json {
        json!({ "recipient": self.project.age_key(&format!("{name}.key")), "key": { "secret": name } })
    }

    pub fn decrypt(&self, key: &str, file: &str) -> Json {
        let mut sops = Command::new(tools::find("sops").unwrap());
        sops.args(["decrypt", "--input-type", "yaml", "--output-type", "json", "/dev/stdin"]);
        serde_json::from_str(&text_of(
            sops.env("SOPS_AGE_KEY", self.project.read(&format!("{key}.key"))),
            file,
        ))
        .unwrap()
    }

    pub fn command(&self, arguments: &[&str]) -> Command {
        let mut environment = self.top.clone();
        environment["workflows"] = json!([{ "use": "builtin:gitops", "with": self.with }]);
        self.project.write("garboard.yaml", format!("{environment:#}"));
        let mut command = self.project.command(arguments);
        command.env("PATH", path()).env("FORGEJO_TOKEN", &self.forgejo.token).env("PASSWORD", PASSWORD);
        command
    }

    #[track_caller]
    pub fn run(&self, arguments: &[&str]) -> Finished {
        Running::start(self.command(arguments))
            .finish()
            .never_says(&self.forgejo.token)
            .never_says("st0rage")
            .never_says("SECRET-KEY")
    }

    /// Kills a run once Forgejo has carried out this request, and before it has answered.
    #[track_caller]
    pub fn kill_at(&self, request: &'static str, arguments: &[&str]) {
        self.forgejo.state().held = Some(request);
        let mut running = Running::start(self.command(arguments));
        running.wait_for(request, |_| self.forgejo.state().is_holding);
        running.signal(rustix::process::Signal::KILL);
        let mut state = self.forgejo.state();
        (state.held, state.is_holding) = (None, false);
        drop(state);
        assert_eq!(running.finish().status, None);
    }

    /// Searches the project, the operator's home, and all history of both repositories, for the token too.
    #[track_caller]
    pub fn assert_nowhere(&self, secrets: &[&str]) {
        let secrets = [secrets, &[&self.forgejo.token]].concat();
        let mut grep = Command::new("grep");
        grep.args(["-rlFf", "-"]).args([self.project.path(""), self.project.home()]);
        let found = fed(&mut grep, secrets.join("\n").as_bytes());
        assert_eq!(found.status.code(), Some(1), "{}", String::from_utf8_lossy(&found.stdout));
        for name in ["fleet", "apps"] {
            let history = self.forgejo.read(name, &["log", "--all", "-p"]);
            assert!(!secrets.iter().any(|secret| history.contains(secret)), "{history}");
        }
    }
}
