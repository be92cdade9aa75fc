//! What workflows remember. Each has namespaces of its own, which the host names.

use garboard_effect::{Code, OrCode, Permission, Result, Store, Value};
use garboard_state::{Stored, seal, unseal};

use super::secrets;
use crate::instance::Guest;
use crate::secrets::Origin;

const LONGEST_KEY: usize = 256;

/// `None` for the store that lasts one run.
fn namespace(guest: &Guest, store: &Store) -> Option<String> {
    match store {
        Store::ThisRun => None,
        Store::Durable => Some(format!("own/{}", guest.workflow.id)),
        Store::Outputs(owner) => Some(format!("outputs/{}", owner.as_ref().unwrap_or(&guest.workflow.id))),
    }
}

fn other_owner<'a>(guest: &Guest, store: &'a Store) -> Option<&'a String> {
    if let Store::Outputs(Some(owner)) = store {
        Some(owner).filter(|owner| **owner != guest.workflow.id)
    } else {
        None
    }
}

pub async fn get(guest: &Guest, store: &Store, key: &str) -> Result<Option<Value>> {
    let stores = &guest.run.stores;
    let Some(namespace) = namespace(guest, store) else {
        let id = &guest.workflow.id;
        let value = stores.this_run.lock().get(id).and_then(|keys| keys.get(key).cloned());
        guest.tally.lock().read_too_early = value.is_none() && stores.unfinished.lock().contains(id);
        return Ok(value);
    };
    let sealed = match guest.run.values().await?.get(&namespace, key).cloned() {
        None => return Ok(None),
        Some(Stored::Plain(bytes)) => return Ok(Some(Value::Plain(bytes))),
        Some(Stored::Sealed(sealed)) => sealed,
    };
    // Whoever holds a handle and may send it anywhere can learn it, so a stranger must be allowed to.
    if let Some(owner) = other_owner(guest, store).filter(|_| !guest.workflow.bundled) {
        let name = format!("{owner}/{key}");
        guest.workflow.grants.check_named(
            Permission::Reveal,
            &format!("take the secret output {name}"),
            &name,
        )?;
    }
    if let Some(planned) = stores.planned_secrets.lock().get(&(namespace.clone(), key.to_owned())) {
        return Ok(Some(planned.clone()));
    }
    let (origin, text) = open(guest, &namespace, key, sealed).await?;
    let trust = origin.trust();
    Ok(Some(Value::Secret(secrets::keep(guest, &text, origin, Some(trust))?)))
}

pub async fn keys(guest: &Guest, store: &Store, prefix: &str) -> Result<Vec<String>> {
    let mut keys: Vec<String> = match namespace(guest, store) {
        Some(namespace) => guest.run.values().await?.keys(&namespace).map(str::to_owned).collect(),
        None => guest
            .run
            .stores
            .this_run
            .lock()
            .get(&guest.workflow.id)
            .into_iter()
            .flat_map(|values| values.range(prefix.to_owned()..).map(|(key, _)| key))
            .take_while(|key| key.starts_with(prefix))
            .cloned()
            .collect(),
    };
    keys.retain(|key| key.starts_with(prefix));
    Ok(keys)
}

/// With `expected`, sets the key only if it holds that, and says whether it did.
pub async fn put(
    guest: &Guest,
    store: &Store,
    key: &str,
    expected: Option<Option<Vec<u8>>>,
    new: Option<Value>,
) -> Result<bool> {
    if key.is_empty() || key.len() > LONGEST_KEY {
        return Err(Code::Invalid.with(format!("a key is 1 to {LONGEST_KEY} bytes long")));
    }
    if let Some(owner) = other_owner(guest, store) {
        return Err(Code::Denied.with(format!("{} may not write the outputs of {owner}", guest.workflow.id)));
    }
    let Some(namespace) = namespace(guest, store) else { return put_for_this_run(guest, key, expected, new) };
    secrets::refuse_revealed(guest, key.as_bytes(), "the state")?;
    let mut values = guest.run.values().await?;
    let old = values.get(&namespace, key).cloned();
    if expected.is_some_and(|expected| expected.map(Stored::Plain) != old) {
        return Ok(false);
    }
    let stored = match &new {
        None => None,
        Some(Value::Plain(bytes)) => {
            secrets::refuse_revealed(guest, bytes, "the state")?;
            Some(Stored::Plain(bytes.clone()))
        }
        Some(secret @ Value::Secret(_)) if guest.run.plan.is_some() => {
            key_name(guest, key)?;
            guest
                .run
                .stores
                .planned_secrets
                .lock()
                .insert((namespace.clone(), key.to_owned()), secret.clone());
            Some(Stored::Sealed(Vec::new()))
        }
        Some(Value::Secret(secret)) => {
            let vault = guest.run.vault();
            Some(Stored::Sealed(
                close(guest, &namespace, key, &vault.origin(secret)?, &vault.text(secret).await?).await?,
            ))
        }
    };
    let size = |stored: &Option<Stored>| stored.as_ref().map_or(0, |stored| key.len() + stored.bytes().len());
    if size(&stored) > size(&old) {
        check_size(guest, values.size(&namespace) + size(&stored) - size(&old))?;
    }
    guest.run.store(&mut values, &namespace, key, stored).await.map(|()| true)
}

fn put_for_this_run(
    guest: &Guest,
    key: &str,
    expected: Option<Option<Vec<u8>>>,
    new: Option<Value>,
) -> Result<bool> {
    let mut all = guest.run.stores.this_run.lock();
    let keys = all.entry(guest.workflow.id.clone()).or_default();
    if expected.is_some_and(|expected| expected.map(Value::Plain).as_ref() != keys.get(key)) {
        return Ok(false);
    }
    let Some(new) = new else {
        keys.remove(key);
        return Ok(true);
    };
    let size = |value: &Value| match value {
        Value::Plain(bytes) => bytes.len(),
        Value::Secret(secret) => secret.0.len(),
    };
    let others =
        keys.iter().filter(|(other, _)| *other != key).map(|(other, value)| other.len() + size(value));
    check_size(guest, others.sum::<usize>() + key.len() + size(&new))?;
    keys.insert(key.to_owned(), new);
    Ok(true)
}

fn check_size(guest: &Guest, bytes: usize) -> Result<()> {
    let (id, limit) = (&guest.workflow.id, guest.workflow.limits.state_bytes);
    if bytes > limit {
        return Err(Code::Limit.with(format!(
            "{id} would keep more than {limit} bytes; raise `limits: {{ state }}` if that is meant"
        )));
    }
    Ok(())
}

fn key_name<'a>(guest: &'a Guest, key: &str) -> Result<&'a str> {
    let environment = guest.run.context.environment();
    environment.state_key.as_deref().ok_or_else(|| {
        let (id, file) = (&guest.workflow.id, environment.file.display());
        Code::Invalid.with(format!("{id} keeps the secret `{key}` between runs; add `state_key: {{ secret: NAME }}` to {file} to encrypt it"))
    })
}

/// The origin is sealed with the text, as one line of JSON before it, so that storing a secret
/// doesn't change who may read or compare it.
async fn close(guest: &Guest, namespace: &str, key: &str, origin: &Origin, text: &[u8]) -> Result<Vec<u8>> {
    let state_key = guest.run.vault().declared_text(key_name(guest, key)?).await?;
    let plain = [serde_json::json!(origin).to_string().as_bytes(), b"\n", text].concat();
    let context = format!("{namespace}\n{key}");
    tokio::task::spawn_blocking(move || seal(&state_key, &context, &plain))
        .await
        .or_code(Code::Failed, "encrypting")?
}

async fn open(guest: &Guest, namespace: &str, key: &str, sealed: Vec<u8>) -> Result<(Origin, Vec<u8>)> {
    let attempt = format!("reading the stored secret `{key}`");
    let (world, context) = (&guest.run.world, format!("{namespace}\n{key}"));
    let plain = match world.recall_derived("stored", context.as_bytes()) {
        Some(recalled) => recalled?,
        None => {
            let (state_key, its_context) =
                (guest.run.vault().declared_text(key_name(guest, key)?).await?, context.clone());
            let opened = tokio::task::spawn_blocking(move || unseal(&state_key, &its_context, &sealed)).await;
            opened.or_code(Code::Failed, &attempt)?.map_err(|error| error.context(&attempt))?
        }
    };
    world.note_derived("stored", context.as_bytes(), &plain);
    let mut parts = plain.splitn(2, |&byte| byte == b'\n');
    let origin = serde_json::from_slice(parts.next().unwrap_or_default()).or_code(Code::Invalid, attempt)?;
    Ok((origin, parts.next().unwrap_or_default().to_vec()))
}
