//! Unseals OpenBao and loads the operational secrets, by the `bao` of its own pods, which knows the
//! server's address and certificate. Keys and tokens travel on stdin.

use garboard_cluster::sh;
use garboard_sdk::{kubectl::Pod, prelude::*};

use crate::{
    recovery,
    remote::Remote,
    settings::{OpenBao, Settings},
    sops,
};

fn with_token() -> [&'static str; 4] {
    ["sh", "-c", sh!("with_token.sh"), "bao"]
}

#[derive(Deserialize)]
pub struct Status {
    pub initialized: bool,
    sealed: bool,
    #[serde(rename = "t")]
    threshold: usize,
    /// Whether it unseals by itself.
    #[serde(default)]
    pub recovery_seal: bool,
}

pub fn settings(settings: &Settings) -> Result<&OpenBao> {
    settings.openbao.as_ref().context("`openbao` is not set")
}

fn pod(bao: &OpenBao, name: &str) -> Pod {
    kubectl::pod(&bao.namespace, name).container(&bao.container)
}

pub fn first_pod(bao: &OpenBao) -> Result<Pod> {
    Ok(pod(bao, bao.pods.first().context("`openbao.pods` is empty")?))
}

pub fn status(pod: &Pod) -> Result<Status> {
    let output = pod.observe(["bao", "status", "-format=json"]).output()?;
    // It exits with 2 while it is sealed.
    if output.status()? != 2 {
        output.check()?;
    }
    Ok(Status::deserialize(output.stdout_text()?.parse::<Json>().context("parse `bao status`")?)?)
}

/// A sealed pod is never Ready, so this asks the server itself.
pub fn wait_for_status(bao: &OpenBao, name: &str, is_met: fn(&Status) -> bool) -> Result<Status> {
    Wait::new(format!("OpenBao in {}/{name}", bao.namespace), bao.timeout).through_errors().until(|| {
        let status = status(&pod(bao, name))?;
        let seen = if status.initialized { "it is sealed" } else { "it is not initialised" };
        Ok(if is_met(&status) { Look::Done(status) } else { Look::NotYet(seen.into()) })
    })
}

pub fn unseal(all: &Settings) -> Result<()> {
    let bao = settings(all)?;
    for name in &bao.pods {
        let status = wait_for_status(bao, name, |status| status.initialized)?;
        if status.sealed && !status.recovery_seal {
            let material = recovery::material(bao)?;
            // The server ignores a share that it has already, as after a cut-off run.
            for index in 0..status.threshold {
                let key = material.pointer(&format!("/unseal_keys_b64/{index}"))?;
                let command = pod(bao, name).change(["bao", "write", "-format=json", "sys/unseal", "-"]);
                command.stdin(secrets::fill_json(&json!({ "key": key }))?).label("give a key share").run()?;
            }
        }
        wait_for_status(bao, name, |status| !status.sealed)?;
    }
    Ok(())
}

struct Session<'a> {
    bao: &'a OpenBao,
    pod: Pod,
    token: Secret,
}

impl Session<'_> {
    /// For some seconds after an unseal or a new mount, the server refuses requests.
    fn look<T>(&self, argv: &[&str], read: impl Fn(Command) -> Result<T>) -> Result<T> {
        let command = self.pod.observe(with_token()).args(argv).stdin(join!(&self.token, "\n")?);
        let what = format!("`bao {}`", argv.join(" "));
        Wait::new(what, self.bao.timeout).through_errors().until(|| {
            let is_refused =
                |error: &Error| error.details.iter().any(|it| it.to_string().contains("Code: 403"));
            match read(command.clone()) {
                Err(error) if is_refused(&error) => {
                    bail!(
                        Code::Denied,
                        "OpenBao refuses the token; if root's was revoked, set `openbao.token`"
                    )
                }
                other => other.map(Some),
            }
        })
    }

    fn change(&self, argv: &[&str], input: Value) -> Result<Output> {
        self.pod.change(with_token()).args(argv).stdin(join!(&self.token, "\n", input)?).run()
    }

    /// Whether the engine is there by now, as it is not in a plan that would enable it.
    fn mount(&self) -> Result<bool> {
        let mount = &self.bao.mount;
        let mounts: Json = self.look(&["secrets", "list", "-format=json"], Command::json)?;
        let Some(engine) = mounts.get(format!("{mount}/")) else {
            let enable = ["secrets", "enable", &format!("-path={mount}"), "-version=2", "kv"];
            return Ok(!self.change(&enable, Value::default())?.is_withheld());
        };
        let fits = engine["type"] == "kv" && engine["options"]["version"] == "2";
        ensure!(fits, "{mount}/ in OpenBao is no key-value engine of version 2; set another `mount`");
        Ok(true)
    }

    fn holds(&self, path: &str, wanted: &Secret) -> Result<bool> {
        let found = self.look(&["read", "-format=json", path], |command| {
            let output = command.capture_secret().output()?;
            let is_absent = output.status()? == 2 && output.stderr_text()?.starts_with("No value found at");
            (!is_absent).then(|| output.secret()).transpose()
        })?;
        found.map_or(Ok(false), |found| sops::same(&found.pointer("/data/data")?, wanted))
    }
}

/// The secrets come from the repository, so only what has been merged is loaded.
pub fn load(all: &Settings) -> Result<()> {
    if all.operational.is_empty() {
        return Ok(());
    }
    let (bao, repository, file) = (settings(all)?, &all.repositories.flux, &all.operational_file);
    wait_for_status(bao, bao.pods.first().context("`openbao.pods` is empty")?, |status| !status.sealed)?;
    let branch = Remote::new(all, repository).read(&repository.branch, &[file.clone()].into())?;
    let encrypted =
        branch.contents.get(file).with_context(|| format!("{} has no {file}", repository.name))?;
    let document = sops::decrypt(&all.age, encrypted)?;
    let token = bao.token.clone().map_or_else(|| recovery::material(bao)?.pointer("/root_token"), Ok)?;
    let session = Session { bao, pod: first_pod(bao)?, token };
    let is_mounted = session.mount()?;
    for name in all.operational.keys() {
        let wanted = document.pointer(&format!("/{}", name.replace('/', "~1"))).context(file)?;
        let path = format!("{}/data/{name}", bao.mount);
        if !(is_mounted && session.holds(&path, &wanted)?) {
            session.change(&["write", "-format=json", &path, "-"], join!(r#"{"data":"#, wanted, "}")?)?;
        }
    }
    Ok(())
}
