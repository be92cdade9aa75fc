//! Keys, certificates and the administrator's token. The originals stay on one node; this workflow
//! only passes handles to them around.

use garboard_sdk::prelude::*;

use crate::{API_NODES, Settings, file};

const ISSUER: &str = "issuer";

/// Makes what is missing, and offers everything to the later stages.
pub fn gather(_: &Settings) -> Result<()> {
    let name = state::durable().get_or_make(ISSUER, || Ok(inventory::first(API_NODES)?.name))?.into_text()?;
    let issuer = inventory::first(&name)?;
    // openssl only prints here, so it counts as looking, and a plan can show all that follows.
    let openssl = |words: &str| issuer.observe(["openssl"]).args(words.split(' '));
    let new_key = || Ok(openssl("ecparam -genkey -name prime256v1 -noout").secret()?.into());

    let ca_key = original(&issuer, "ca.key", new_key)?;
    let ca = original(&issuer, "ca.crt", || {
        let request = openssl("req -x509 -new -key {{KEY}} -subj /CN=example-ca -days 365");
        Ok(request.scratch_file("KEY", &ca_key).bytes()?.into())
    })?;
    let key = original(&issuer, "server.key", new_key)?;
    original(&issuer, "server.crt", || {
        let request =
            openssl("req -new -key {{KEY}} -subj /CN=kube-apiserver").scratch_file("KEY", &key).bytes()?;
        let names: Vec<_> =
            inventory::nodes("all")?.iter().map(|node| format!("IP:{}", node.cluster_address)).collect();
        let signing =
            openssl("x509 -req -CA {{CA}} -CAkey {{KEY}} -set_serial 2 -days 365 -extfile {{NAMES}}")
                .scratch_file("CA", &ca)
                .scratch_file("KEY", &ca_key)
                .scratch_file("NAMES", format!("subjectAltName={}\n", names.join(",")));
        Ok(signing.stdin(request).bytes()?.into())
    })?;
    original(&issuer, "token", || Ok(secrets::random_hex(32)?.into()))?;
    Ok(())
}

/// One of the things that `gather` offers.
pub fn get(name: &str) -> Result<Value> {
    state::this_run().need(name)
}

pub fn forget() -> Result<()> {
    state::durable().delete(ISSUER)
}

fn original(issuer: &Node, name: &str, make: impl FnOnce() -> Result<Value>) -> Result<Value> {
    let place = file(issuer, &format!("originals/{name}"));
    let kept = if name.ends_with(".crt") {
        place.read()?.map(Value::from)
    } else {
        place.read_secret()?.map(Value::from)
    };
    let value = match kept {
        Some(value) => value,
        None => {
            let value = make()?;
            place.write(&value)?;
            value
        }
    };
    state::this_run().set(name, &value)?;
    Ok(value)
}
