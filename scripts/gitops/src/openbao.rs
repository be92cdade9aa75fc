//! Unseals OpenBao and loads the operational secrets, by the `bao` of its own pods, which knows the
//! server's address and certificate. Keys and tokens travel on stdin.

use garboard_cluster::sh;
use garboard_sdk::{kubectl::Pod, prelude::*};

use crate::{
    operational, recovery,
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

pub fn find_pod(bao: &OpenBao, name: &str) -> Result<Option<Json>> {
    kubectl::objects("v1", "Pod").namespace(&bao.namespace).name(name).get()
}

/// A sealed pod is never Ready, so this asks the server itself.
fn look(bao: &OpenBao, name: &str, is_met: fn(&Status) -> bool) -> Result<Look<Status>> {
    Ok(match status(&pod(bao, name)) {
        Ok(status) if is_met(&status) => Look::Done(status),
        Ok(status) if status.initialized => Look::NotYet("it is sealed".into()),
        Ok(_) => Look::NotYet("it is not initialised".into()),
        Err(error) if error.may_pass() => {
            let found = find_pod(bao, name)?.unwrap_or_default();
            let unscheduled = json::condition(&found, "PodScheduled")["message"].as_str();
            Look::NotYet(unscheduled.map_or(error.message, |why| format!("it has no node: {why}")))
        }
        Err(error) => return Err(error),
    })
}

pub fn wait_for_status(bao: &OpenBao, name: &str, is_met: fn(&Status) -> bool) -> Result<Status> {
    let wait = Wait::new(format!("OpenBao in {}/{name}", bao.namespace), bao.timeout);
    wait.through_errors().until(|| look(bao, name, is_met))
}

/// The first of these pods that is initialised. The others may come, or join, only once that one is unsealed.
fn wait_for_any<'a>(bao: &OpenBao, names: &[&'a String]) -> Result<(&'a String, Status)> {
    Wait::new(format!("OpenBao in {}", bao.namespace), bao.timeout).through_errors().until(|| {
        let mut seen = Vec::new();
        for name in names {
            match look(bao, name, |status| status.initialized)? {
                Look::Done(status) => return Ok(Look::Done((*name, status))),
                Look::NotYet(why) => seen.push(format!("{name}: {why}")),
            }
        }
        Ok(Look::NotYet(seen.join("; ")))
    })
}

/// The server ignores a share that it has already, as after a cut-off run.
fn give_shares(bao: &OpenBao, name: &str, threshold: usize) -> Result<()> {
    let material = recovery::material(bao)?;
    for index in 0..threshold {
        let key = material.pointer(&format!("/unseal_keys_b64/{index}"))?;
        let command = pod(bao, name).change(["bao", "write", "-format=json", "sys/unseal", "-"]);
        command.stdin(secrets::fill_json(&json!({ "key": key }))?).label("give a key share").run()?;
    }
    Ok(())
}

pub fn unseal(all: &Settings) -> Result<()> {
    let bao = settings(all)?;
    let mut left = Vec::from_iter(&bao.pods);
    while !left.is_empty() {
        let (name, status) = wait_for_any(bao, &left)?;
        if status.sealed && !status.recovery_seal {
            give_shares(bao, name, status.threshold)?;
        }
        left.retain(|other| *other != name);
    }
    // Last, since a pod that joins stays sealed until enough of the others are unsealed to elect a leader.
    bao.pods.iter().try_for_each(|name| wait_for_status(bao, name, |status| !status.sealed).map(drop))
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
    if !operational::are_set(all) {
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
    for name in operational::entries(all)?.keys() {
        let wanted = document.pointer(&format!("/{}", name.replace('/', "~1"))).context(file)?;
        let path = format!("{}/data/{name}", bao.mount);
        if !(is_mounted && session.holds(&path, &wanted)?) {
            session.change(&["write", "-format=json", &path, "-"], join!(r#"{"data":"#, wanted, "}")?)?;
        }
    }
    Ok(())
}
