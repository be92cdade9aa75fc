//! The cluster's CA in a node's system trust store.

use crate::{
    distribution::{self, Distribution},
    prelude::*,
};

const FOLLOW_UP: &str = "trust-store";

/// `seen` is what stands at the distribution's `trusted_ca`.
pub fn converge(node: &Node, seen: Option<&str>, wanted: Option<&str>) -> Result<()> {
    let Distribution { trusted_ca, update_trust, .. } = *distribution::of(node);
    if let Some(ca) = wanted {
        if seen != wanted {
            node.file(trusted_ca).sudo().mode(0o644).owes(FOLLOW_UP).write(ca)?;
        }
        node.run_if_owed(FOLLOW_UP, node.change(update_trust.split(' ')).sudo())?;
    } else if seen.is_some() {
        // One command, so that no cut can leave the CA trusted with its file gone.
        let command = node.change_sh(sh!("untrust.sh")).arg(trusted_ca).args(update_trust.split(' ')).sudo();
        command.label("stop trusting the cluster's CA").settles(FOLLOW_UP).run()?;
    }
    Ok(())
}
