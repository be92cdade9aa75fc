//! What a workflow has left owed on a node. Changes owe and settle follow-ups too, as they are made.

use garboard_effect::Result;

use crate::instance::Guest;

pub async fn is_owed(guest: &Guest, node: &str, follow_up: &str) -> Result<bool> {
    guest.check_node(node, false)?;
    let standing = guest.standing(node).await?;
    Ok(standing.owed.lock().has(&guest.follow_up(follow_up)?))
}

pub async fn owe(guest: &Guest, node: &str, follow_up: &str) -> Result<()> {
    if !is_owed(guest, node, follow_up).await? {
        let name = guest.follow_up(follow_up)?;
        if !guest.run.is_plan() {
            guest.refuse_if_stopped()?;
            guest.run.world.owe(node, &name, &guest.cause()).await?;
        }
        let standing = guest.standing(node).await?;
        standing.owed.lock().add(&name);
    }
    Ok(())
}

pub async fn settle(guest: &Guest, node: &str, follow_up: &str) -> Result<()> {
    if is_owed(guest, node, follow_up).await? {
        let name = guest.follow_up(follow_up)?;
        if !guest.run.is_plan() {
            guest.run.world.settle(node, &name).await?;
        }
        let standing = guest.standing(node).await?;
        standing.owed.lock().remove(&name);
    }
    Ok(())
}
