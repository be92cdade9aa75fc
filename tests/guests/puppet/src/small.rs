//! `state`, `secrets`, `reveal`, `inventory`, `report` and `care`.

use serde_json::Value as Json;

use crate::call::{self, Answer, Call, shown, text, value};
use crate::host::{care, inventory, report, reveal, secrets, state::Store, types::Error};

pub fn state(call: &mut Call) -> Answer {
    let Some((verb, key)) = call.verb("state_get state_set state_swap state_keys") else { return Ok(None) };
    let store = match call.text_or("store", "durable").as_str() {
        "durable" => Store::durable(),
        "this-run" => Store::this_run(),
        "outputs" => Store::outputs(None),
        other => Store::outputs(Some(other.strip_prefix("outputs/").expect("a known store"))),
    };
    let key = text(key);
    Ok(Some(match verb {
        "state_get" => store.get(&key)?.map(shown).into(),
        "state_set" => store.set(&key, call.value("value").as_ref())?.into(),
        "state_swap" => {
            let expected = call.take("expected").filter(|expected| !expected.is_null()).map(text);
            store.swap(&key, expected.as_deref().map(str::as_bytes), call.value("value").as_ref())?.into()
        }
        _ => store.keys(&key)?.into(),
    }))
}

pub fn secrets(call: &mut Call) -> Answer {
    let Some((verb, subject)) = call.verb("generate check_secret join fill transform merge equal reveal")
    else {
        return Ok(None);
    };
    Ok(Some(match verb {
        "generate" => call::shown_secret(secrets::generate(
            call::number(subject) as u32,
            &call.text_or("encoding", "hex"),
        )?),
        "join" => shown(secrets::join(&call::items(subject).into_iter().map(value).collect::<Vec<_>>())?),
        "transform" => shown(secrets::transform(&value(subject), &text(call.need("how")))?),
        "check_secret" => secrets::check(&call::secret(subject))?.into(),
        "fill" => shown(secrets::fill(&text(subject))?),
        "merge" => shown(secrets::merge(&value(subject), &text(call.need("with")))?),
        "equal" => {
            let [one, other] = call::pair(subject).map(call::secret);
            secrets::equal(&one, &other)?.into()
        }
        _ => call::shown_bytes(reveal::text(&call::secret(subject))?),
    }))
}

pub fn others(call: &mut Call) -> Answer {
    let verbs = "nodes echo fail step note warn print progress table destroy disrupt";
    let Some((verb, subject)) = call.verb(verbs) else { return Ok(None) };
    match verb {
        "nodes" => {
            return Ok(Some(
                inventory::nodes(&text(subject))?.iter().map(|node| call::parse(node)).collect(),
            ));
        }
        "echo" => return Ok(Some(subject)),
        "fail" => {
            return Err(Error {
                code: call.text_or("code", "failed"),
                message: text(subject),
                details: None,
            });
        }
        "step" => report::step(&text(subject)),
        "note" => report::note(&text(subject)),
        "warn" => report::warn(&text(subject)),
        "print" => println!("{}", text(subject)),
        "progress" => {
            let [done, total] = call::pair(subject).map(call::number);
            report::progress(done, total);
        }
        "table" => {
            let rows: Vec<_> = call::items(call.need("rows")).into_iter().map(call::texts).collect();
            report::table(&text(subject), &call.texts("header"), &rows);
        }
        "destroy" => care::destroy(&text(subject))?,
        _ => care::disrupt(&text(subject))?,
    }
    Ok(Some(Json::Null))
}
