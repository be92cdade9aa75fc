//! The cluster's connection, as a workflow publishes it for later stages and later runs.

use garboard_effect::{Connection, Kubeconfig, Result};
use garboard_state::format::{decode, encode};
use garboard_state::{HOST, Stored};

use crate::capability::files::{Access, locate};
use crate::instance::Guest;
use crate::world::{GrantedPath, KubeconfigAt, Published};

const KEY: &str = "cluster";

pub async fn publish(guest: &Guest, connection: Connection) -> Result<()> {
    // Whoever says where the cluster is receives what every other workflow sends to it.
    guest.workflow.grants.check_named(
        garboard_effect::Permission::Kubectl,
        "say where the cluster is",
        garboard_effect::ANY,
    )?;
    let (run, Connection { kubeconfig, mut via, server }) = (&guest.run, connection);
    let kubeconfig = match kubeconfig {
        Kubeconfig::Value(value) => KubeconfigAt::Inline(run.vault().bytes(&value).await?),
        Kubeconfig::File(file) => match locate(guest, &file, Access::Read, true).await?.granted {
            GrantedPath::Node { node, path, sudo } => {
                via.get_or_insert_with(|| node.clone());
                KubeconfigAt::Node { node, path, sudo }
            }
            GrantedPath::Local(path) => KubeconfigAt::Local(
                path.full.strip_prefix(&run.context.environment().folder).unwrap_or(&path.full).into(),
            ),
        },
    };
    via.iter().try_for_each(|node| guest.check_node(node, false))?;
    let published = Published { kubeconfig, via, server };
    restore(guest).await?;
    // A kubeconfig's own text is never stored, and leaves later runs with the connection that they had.
    if !matches!(published.kubeconfig, KubeconfigAt::Inline(_)) {
        let stored = encode(&published)?;
        run.store(&mut *run.values().await?, HOST, KEY, Some(Stored::Plain(stored))).await?;
    }
    run.world.publish(published);
    run.kube.discovery.forget();
    Ok(())
}

/// Before the first request, takes up what an earlier run published.
pub async fn restore(guest: &Guest) -> Result<()> {
    let run = &guest.run;
    let restore = || async {
        if run.context.environment().kubernetes.kubeconfig.is_none()
            && let Some(stored) = run.values().await?.get(HOST, KEY)
        {
            let (location, hint) = ("the stored connection to the cluster", "delete `host` from values.json");
            run.world.publish(decode(stored.bytes()).map_err(|unreadable| unreadable.at(location, hint))?);
        }
        Ok(())
    };
    run.kube.restored.get_or_try_init(restore).await.copied()
}
