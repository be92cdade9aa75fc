//! Running a kubeconfig's credential plugin. Its standard output is the credential, so it is never quoted.

use std::io::IsTerminal;
use std::process::Stdio;

use garboard_effect::{Code, OrCode, Result};
use kube::config::{ExecAuthCluster, ExecConfig, ExecInteractiveMode};
use serde_json::{Value as Json, json};
use tokio::process::Command;

use super::credential::Credential;
use super::kubeconfig::Selection;
use super::text;

pub(super) async fn run(exec: &ExecConfig, selection: &Selection) -> Result<Credential> {
    let program = exec.command.as_ref().ok_or_else(|| Code::Invalid.with("its `exec` has no command"))?;
    let may_talk = exec.interactive_mode != Some(ExecInteractiveMode::Never);
    let is_interactive = may_talk && std::io::stdin().is_terminal();
    if exec.interactive_mode == Some(ExecInteractiveMode::Always) && !is_interactive {
        return Err(Code::Failed
            .with("the credential plugin has `interactiveMode: Always`, and there is no terminal"));
    }
    let mut spec = json!({ "interactive": is_interactive });
    if exec.provide_cluster_info {
        spec["cluster"] = json!(ExecAuthCluster::try_from(&selection.cluster).ok());
    }
    let info = json!({ "apiVersion": exec.api_version, "kind": "ExecCredential", "spec": spec });

    let mut command = Command::new(program);
    command
        .args(exec.args.iter().flatten())
        .envs(exec.env.iter().flatten().filter_map(|entry| entry.get("name").zip(entry.get("value"))))
        .env("KUBERNETES_EXEC_INFO", info.to_string())
        .stdin(if is_interactive { Stdio::inherit() } else { Stdio::null() })
        .stdout(Stdio::piped())
        .stderr(if may_talk { Stdio::inherit() } else { Stdio::piped() })
        .kill_on_drop(true);
    let child = command.spawn().map_err(|cause| {
        let hint = exec.install_hint.as_ref().map(|hint| format!("\n{}", hint.trim())).unwrap_or_default();
        Code::Failed.with(format!("can't start the credential plugin {program}: {cause}{hint}"))
    })?;
    let output = child.wait_with_output().await.or_code(Code::Failed, "running the credential plugin")?;
    if !output.status.success() {
        let said = String::from_utf8_lossy(&output.stderr);
        let last_line = said.trim().lines().last().map(|line| format!(": {line}")).unwrap_or_default();
        return Err(
            Code::Failed.with(format!("the credential plugin failed with {}{last_line}", output.status))
        );
    }
    parse(&output.stdout).ok_or_else(|| Code::Failed.with("the credential plugin gave no usable credentials"))
}

/// client-go takes YAML too.
fn parse(output: &[u8]) -> Option<Credential> {
    let answer: Json =
        serde_json::from_slice(output).ok().or_else(|| serde_saphyr::from_slice(output).ok())?;
    let field = |name: &str| text(&answer["status"], name);
    let identity = match (field("clientCertificateData"), field("clientKeyData"), field("token")) {
        (Some(certificate), Some(key), _) => Some((certificate.into(), key.into())),
        (None, None, Some(_)) => None,
        _ => return None,
    };
    let expires = field("expirationTimestamp").map(str::parse).transpose().ok()?;
    Some(Credential { token: field("token").map(Into::into), basic: None, identity, expires })
}
