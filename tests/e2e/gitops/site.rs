//! A project with keys, templates and a Forgejo.

use std::{
    io::{Seek, Write},
    path::Path,
    process::{Command, Output},
};

use garboard_bed::tools;
use serde_json::{Value as Json, json};

use super::forgejo::{Forgejo, TOKEN};
use crate::harness::{Finished, Project, ROOT, Running};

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

/// The stand-ins, then the real programs.
pub fn path() -> String {
    let tools = tools::find("sops").unwrap();
    format!("{ROOT}/tests/stand-ins:{}:{}", tools.parent().unwrap().display(), std::env::var("PATH").unwrap())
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
        let mut site =
            Self { project: Project::new(""), forgejo: Forgejo::start(), top: json!({}), with: json!({}) };
        site.top = json!({ "name": "lab", "secrets": {
            "forgejo": { "env": "FORGEJO_TOKEN" },
            "password": { "env": "PASSWORD" },
            "age": { "file": "age.key" },
        } });
        site.with = json!({
            "forgejo": { "url": site.forgejo.url(), "owner": "platform", "token": { "secret": "forgejo" } },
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
        command.env("PATH", path()).env("FORGEJO_TOKEN", TOKEN).env("PASSWORD", PASSWORD);
        command
    }

    #[track_caller]
    pub fn run(&self, arguments: &[&str]) -> Finished {
        Running::start(self.command(arguments))
            .finish()
            .never_says(TOKEN)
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

    /// Searches the project, the operator's home, and all history of both repositories.
    #[track_caller]
    pub fn assert_nowhere(&self, secrets: &[&str]) {
        let mut grep = Command::new("grep");
        grep.args(["-rlFf", "-"]).args([self.project.path(""), self.project.home()]);
        let found = fed(&mut grep, secrets.join("\n").as_bytes());
        assert_eq!(found.status.code(), Some(1), "{}", String::from_utf8_lossy(&found.stdout));
        for name in ["fleet", "apps"] {
            let history = git(&self.forgejo.bare(name), &["log", "--all", "-p"]);
            assert!(!secrets.iter().any(|secret| history.contains(secret)), "{history}");
        }
    }
}
