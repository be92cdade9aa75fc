//! Making, comparing and reading secrets.

use garboard_effect::{Code, Permission, Result, Secret, SecretOp, Value};

use crate::instance::Guest;
use crate::lock;
use crate::secrets::{Origin, Trust, random, transform};

/// Shorter text could be in a command by chance.
const SHORTEST_GUARDED: usize = 4;

/// Secrets live until the run ends, so they count against the instance's limits as they are made.
pub fn keep(guest: &Guest, text: &[u8], origin: Origin, trust: Option<Trust>) -> Result<Secret> {
    let (limits, mut tally) = (&guest.workflow.limits, lock(&guest.tally));
    tally.secrets_made += 1;
    tally.secret_bytes = tally.secret_bytes.saturating_add(text.len());
    if tally.secrets_made > limits.handles || tally.secret_bytes > limits.output_bytes {
        return Err(Code::Limit.with(format!(
            "the stage made more than {} secrets, or {} bytes of them; raise `limits: {{ handles, output }}` if that is meant",
            limits.handles, limits.output_bytes
        )));
    }
    drop(tally);
    guest.gate.vault().keep(text, origin, trust)
}

pub fn capture(guest: &Guest, text: &[u8]) -> Result<Secret> {
    keep(guest, text, Origin::named(Origin::CAPTURED), Some(Trust::Found))
}

/// What is shown in a secret's place.
pub fn marker(guest: &Guest, secret: &Secret) -> String {
    crate::secrets::marker(&guest.gate.vault().origin(secret).unwrap_or_default().label())
}

pub async fn derive(guest: &Guest, op: SecretOp) -> Result<Value> {
    let vault = guest.gate.vault();
    let (text, origin, trust) = match op {
        SecretOp::Generate { bytes, encoding } => {
            (random(bytes, &encoding)?, Origin::named(Origin::GENERATED), Some(Trust::Declared))
        }
        SecretOp::Join(parts) => {
            let (mut text, mut origin) = (Vec::new(), Origin::default());
            for part in &parts {
                match part {
                    Value::Plain(bytes) => origin.has_guest_text |= !bytes.is_empty(),
                    Value::Secret(secret) => {
                        let Origin { names, has_guest_text } = vault.origin(secret)?;
                        origin.names.extend(names);
                        origin.has_guest_text |= has_guest_text;
                    }
                }
                text.extend(vault.bytes(part).await?);
                if text.len() > guest.workflow.limits.output_bytes {
                    return Err(Code::Limit.with("the joined value is larger than `limits: { output }`"));
                }
            }
            (text, origin, None)
        }
        SecretOp::Transform { input: Value::Plain(text), how } => {
            return Ok(Value::Plain(transform(&text, &how)?));
        }
        SecretOp::Transform { input: Value::Secret(secret), how } => {
            let origin = vault.origin(&secret)?;
            // Whether text parses tells something about it, and a guest that can surround it can ask anything.
            if origin.has_guest_text && (how == "from-base64" || how.starts_with("pointer:")) {
                return Err(Code::Denied.with(format!(
                    "`{how}` can't be used on a secret that was joined with a guest's own text"
                )));
            }
            let is_recognised = origin.has_guest_text && !matches!(how.as_str(), "base64" | "hex");
            let trust = (!is_recognised).then(|| origin.trust());
            (transformed(guest, &vault.text(&secret).await?, &how)?, origin, trust)
        }
    };
    Ok(if origin.names.is_empty() {
        Value::Plain(text)
    } else {
        Value::Secret(keep(guest, &text, origin, trust)?)
    })
}

fn transformed(guest: &Guest, input: &[u8], how: &str) -> Result<Vec<u8>> {
    let world = &guest.gate.world;
    match world.recall_derived(how, input) {
        None => transform(input, how).inspect(|output| world.note_derived(how, input, output)),
        // The plan goes on with a new stand-in, and ends as not known.
        Some(recalled) => {
            Ok(guest.unless_withheld(recalled)?.unwrap_or_else(|| [input, b" as ", how.as_bytes()].concat()))
        }
    }
}

pub async fn equal(guest: &Guest, a: &Secret, b: &Secret) -> Result<bool> {
    let vault = guest.gate.vault();
    if vault.origin(a)?.has_guest_text || vault.origin(b)?.has_guest_text {
        return Err(Code::Denied.with("a secret that was joined with a guest's own text can't be compared"));
    }
    // Digests, so that the time taken says nothing of where two texts differ.
    Ok(crate::sha256(&vault.text(a).await?) == crate::sha256(&vault.text(b).await?))
}

pub async fn reveal(guest: &Guest, secret: &Secret) -> Result<Vec<u8>> {
    let vault = guest.gate.vault();
    for name in vault.origin(secret)?.names {
        guest.workflow.grants.check_named(Permission::Reveal, &format!("read the secret `{name}`"), &name)?;
    }
    if vault.has_stand_ins() {
        return Err(Code::Withheld.with("a recording holds no secret's text"));
    }
    let text = vault.text(secret).await?;
    let mut revealed = lock(&guest.workflow.revealed);
    if text.trim_ascii().len() >= SHORTEST_GUARDED && !revealed.contains(&text) {
        revealed.push(text.clone());
    }
    Ok(text.to_vec())
}

/// Only secrets that the workflow has read are looked for: a refusal over any other would confirm a guess.
pub fn refuse_revealed(guest: &Guest, bytes: &[u8], destination: &str) -> Result<()> {
    let holds = |secret: &[u8]| bytes.windows(secret.len()).any(|window| window == secret);
    if lock(&guest.workflow.revealed).iter().any(|secret| holds(secret.trim_ascii())) {
        return Err(Code::Invalid
            .with(format!("a secret's text can't go into {destination}; pass its handle instead")));
    }
    Ok(())
}
