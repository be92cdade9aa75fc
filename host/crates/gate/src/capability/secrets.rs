//! Keeping, comparing and reading secrets.

use garboard_effect::{Code, Permission, Result, Secret};

use crate::instance::Guest;
use crate::secrets::{Origin, Trust};

/// Shorter text could be in a command by chance.
const SHORTEST_GUARDED: usize = 4;

/// Secrets live until the run ends, so they count against the instance's limits as they are made.
pub fn keep(guest: &Guest, text: &[u8], origin: Origin, trust: Option<Trust>) -> Result<Secret> {
    let (limits, mut tally) = (&guest.workflow.limits, guest.tally.lock());
    tally.secrets_made += 1;
    tally.secret_bytes = tally.secret_bytes.saturating_add(text.len());
    if tally.secrets_made > limits.handles || tally.secret_bytes > limits.output_bytes {
        return Err(Code::Limit.with(format!(
            "the stage made more than {} secrets, or {} bytes of them; raise `limits: {{ handles, output }}` if that is meant",
            limits.handles, limits.output_bytes
        )));
    }
    drop(tally);
    guest.run.world.note_secret(text);
    guest.run.vault().keep(text, origin, trust)
}

pub fn capture(guest: &Guest, text: &[u8]) -> Result<Secret> {
    keep(guest, text, Origin::named(Origin::CAPTURED), Some(Trust::Found))
}

/// What is shown in a secret's place.
pub fn marker(guest: &Guest, secret: &Secret) -> String {
    crate::secrets::marker(&guest.run.vault().origin(secret).unwrap_or_default().label())
}

pub async fn check(guest: &Guest, secret: &Secret) -> Result<()> {
    guest.run.vault().text(secret).await.map(drop)
}

pub async fn equal(guest: &Guest, a: &Secret, b: &Secret) -> Result<bool> {
    let vault = guest.run.vault();
    if vault.origin(a)?.has_guest_text || vault.origin(b)?.has_guest_text {
        return Err(
            Code::Denied.with("a joined secret can't be compared, since that would let a module guess")
        );
    }
    // Digests, so that the time taken says nothing of where two texts differ.
    Ok(garboard_shell::sha256(&vault.text(a).await?) == garboard_shell::sha256(&vault.text(b).await?))
}

pub async fn reveal(guest: &Guest, secret: &Secret) -> Result<Vec<u8>> {
    let vault = guest.run.vault();
    for name in vault.origin(secret)?.names {
        guest.workflow.grants.check_named(Permission::Reveal, &format!("read the secret `{name}`"), &name)?;
    }
    if vault.has_stand_ins() {
        return Err(Code::Withheld.with("a recording holds no secret's text"));
    }
    let text = vault.text(secret).await?;
    let mut revealed = guest.workflow.revealed.lock();
    if text.trim_ascii().len() >= SHORTEST_GUARDED && !revealed.contains(&text) {
        revealed.push(text.clone());
    }
    Ok(text.to_vec())
}

/// Only secrets that the workflow has read are looked for: a refusal over any other would confirm a guess.
pub fn refuse_revealed(guest: &Guest, bytes: &[u8], destination: &str) -> Result<()> {
    let holds = |secret: &[u8]| bytes.windows(secret.len()).any(|window| window == secret);
    if guest.workflow.revealed.lock().iter().any(|secret| holds(secret.trim_ascii())) {
        return Err(Code::Invalid
            .with(format!("a secret's text can't go into {destination}; pass its handle instead")));
    }
    Ok(())
}
