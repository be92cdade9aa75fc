//! The action `join-command`, for a worker that Garboard doesn't reach.

use garboard_cluster::{certificate::Certificate, cni, prelude::*};

use crate::{
    Settings,
    bootstrap::{connect, discover, tokens, traces},
};

/// No node can have this name. A new token takes the place of the one before.
const WHOM: &str = "a node by hand";

pub fn run(settings: &Settings) -> Result<()> {
    let (cluster, own) = (connect::cluster(settings)?, &settings.join_command);
    cni::refuse_unmanaged_node(settings.cni.as_ref(), &discover::access(settings)?)?;
    let ca = cluster.live.node()?.file(traces::CA).sudo().show_diff();
    let ca = ca.read_text()?.context("the control plane has no CA")?;
    let hash = Certificate::from_pem(&ca)?.key_hash()?;
    let endpoint = Value::from(address::with_port(&cluster.host, cluster.port)).shell_quoted()?;
    let token = tokens::issue(WHOM, own.lifetime.0, &cluster)?;
    let line =
        join!("kubeadm join ", endpoint, " --token ", token, " --discovery-token-ca-cert-hash ", hash, "\n")?;
    garboard_cluster::git_ignore::keep_out(&own.path)?;
    File::local(&own.path).mode(0o600).write(line)?;
    let lifetime = humantime::format_duration(own.lifetime.0);
    report::note(format!("{} joins a worker for the next {lifetime}", own.path));
    Ok(())
}
