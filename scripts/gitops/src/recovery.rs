//! Initialises OpenBao once. Its keys are shown only that once, so at every moment they are in the pod,
//! or in the recovery file, or in both.

use garboard_cluster::sh;
use garboard_sdk::prelude::*;

use crate::{
    openbao::{self, Status},
    settings::{OpenBao, Settings},
    sops,
};

/// The decrypted output of init.
pub fn material(bao: &OpenBao) -> Result<Secret> {
    let path = &bao.recovery_file;
    let Some(file) = File::local(path).read()? else {
        bail!("OpenBao is initialised, but there is no {path}; put the file from that time there")
    };
    sops::decrypt(&bao.recovery, &file).with_context(|| format!("decrypt {path} with `recovery.key`"))
}

fn kept(bao: &OpenBao) -> Result<String> {
    let command =
        openbao::first_pod(bao)?.observe(["sh", "-c", include_str!("kept.sh"), "kept", &bao.keep_in]);
    command.label("look for init's output").text()
}

fn start(bao: &OpenBao, status: &Status) -> Result<Output> {
    let path = &bao.recovery_file;
    ensure!(
        !File::local(path).exists()?,
        "OpenBao is not initialised, but {path} holds the keys of one that was. Restore its storage, or \
         move that file away to start afresh"
    );
    let kind = if status.recovery_seal { "recovery" } else { "key" };
    openbao::first_pod(bao)?
        .change(["sh", "-c", include_str!("init.sh"), "init", &bao.keep_in])
        .args([format!("-{kind}-shares={}", bao.shares), format!("-{kind}-threshold={}", bao.threshold)])
        .label("initialise OpenBao")
        .run()
}

/// One command, so that no half of the folder is left, and only files of ours, whatever `keep_in` names.
fn forget(bao: &OpenBao) -> Result<()> {
    let script = sh!("forget.sh");
    let command = openbao::first_pod(bao)?.change(["sh", "-c", script, "forget", &bao.keep_in]);
    command.label("remove init's output").run().map(drop)
}

fn save(bao: &OpenBao) -> Result<()> {
    let OpenBao { recovery_file: path, keep_in, .. } = bao;
    let output = openbao::first_pod(bao)?.observe(["cat", &format!("{keep_in}/output")]).secret()?;
    output.pointer("/root_token").with_context(|| format!("{keep_in}/output in the pod is not whole"))?;
    let file = File::local(path).mode(0o600).hide_diff();
    if !file.exists()? {
        file.write(sops::encrypt(&bao.recovery, sops::WHOLE, &output)?)?;
    }
    ensure!(
        sops::same(&material(bao)?, &output)?,
        "{path} holds other keys than {keep_in}/output in the pod. Both are kept; move the file away"
    );
    report::note(format!("OpenBao's keys are in {path}, encrypted; keep a copy of it elsewhere"));
    forget(bao)
}

/// Whether another pod holds an OpenBao, which a blank first pod must join. A StatefulSet makes each pod only
/// once the one before it is unsealed, so for a missing pod its volume claims must answer.
fn lives_elsewhere(bao: &OpenBao, first: &str, others: &[String]) -> Result<bool> {
    let mut missing = Vec::new();
    for name in others {
        if openbao::find_pod(bao, name)?.is_none() {
            missing.push(name);
        } else if openbao::wait_for_status(bao, name, |_| true)?.initialized {
            return Ok(true);
        }
    }
    let pod = openbao::find_pod(bao, first)?.unwrap_or_default();
    let claims =
        json::items(&pod["spec"]["volumes"]).iter().map(|it| &it["persistentVolumeClaim"]["claimName"]);
    for start in claims.filter_map(|claim| claim.as_str()?.strip_suffix(first)) {
        for name in &missing {
            let claim = format!("{start}{name}");
            let claims = kubectl::objects("v1", "PersistentVolumeClaim").namespace(&bao.namespace);
            ensure!(
                claims.name(&claim).get()?.is_none(),
                "{first} is not initialised, but the volume claim {claim} may hold an OpenBao that is. Start \
                 {name} (`podManagementPolicy: Parallel`), or delete that claim to start afresh"
            );
        }
    }
    Ok(false)
}

pub fn run(settings: &Settings) -> Result<()> {
    let bao = openbao::settings(settings)?;
    let (first, others) = bao.pods.split_first().context("`openbao.pods` is empty")?;
    let status = openbao::wait_for_status(bao, first, |_| true)?;
    if kept(bao)? == "nothing" {
        if status.initialized || lives_elsewhere(bao, first, others)? {
            return Ok(());
        }
        if start(bao, &status)?.is_withheld() {
            bail!(Code::Withheld, "OpenBao's keys would be encrypted into {}", bao.recovery_file);
        }
    }
    let stuck = format!("init runs; if the pod has restarted and is not initialised, remove {}", bao.keep_in);
    let end = Wait::new("OpenBao's init", bao.timeout).every(millis(500)).through_errors().until(|| {
        kept(bao).map(|end| if end == "running" { Look::NotYet(stuck.clone()) } else { Look::Done(end) })
    })?;
    let Some(errors) = end.strip_prefix("failure") else { return save(bao) };
    if !openbao::status(&openbao::first_pod(bao)?)?.initialized {
        forget(bao)?;
    }
    bail!("OpenBao's init failed:{errors}")
}
