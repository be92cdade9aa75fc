//! `kubectl`.

use serde_json::Value as Json;

use crate::call::{self, Answer, Call, parse, text};
use crate::host::kubectl::{self, Connection, Manifests, Objects, Pod};
use crate::host::types::{Error, Intent};

pub fn perform(call: &mut Call) -> Answer {
    let verbs = "get list patch delete wait_for apply create evict logs server_info publish publish_value";
    let Some((verb, subject)) = call.verb(verbs) else { return Ok(None) };
    Ok(Some(match verb {
        "get" => objects(subject, call).get()?.as_deref().map(parse).into(),
        "list" => objects(subject, call).items()?.iter().map(|item| parse(item)).collect(),
        "patch" => {
            objects(subject, call).patch(&call.text_or("style", "merge"), &text(call.need("with")))?.into()
        }
        "delete" => objects(subject, call).delete()?.into(),
        "wait_for" => {
            let timeout = call.number("timeout").unwrap_or(120_000);
            objects(subject, call).wait(&text(call.need("until")), timeout)?.into()
        }
        "apply" => {
            let manifests = Manifests::new(&call::value(subject));
            call.text("namespace").inspect(|namespace| manifests.namespace(namespace));
            call.named_values("files").iter().for_each(|(name, text)| manifests.add(name, text));
            call.texts("local").iter().for_each(|path| manifests.add_local(path));
            call.texts("ignore_fields").iter().for_each(|field| manifests.ignore_field(field));
            manifests.apply()?.into()
        }
        "create" => parse(&kubectl::create(&text(subject), call.intent(Intent::Change))?),
        "evict" => pod(subject, call).evict()?.into(),
        "logs" => pod(subject, call).logs(call.number("lines").unwrap_or(100) as u32)?.into(),
        "server_info" => kubectl::server_info(&text(subject))?.into(),
        "publish" => publish(Connection::from_file(&crate::files::file(subject, call)), call)?,
        _ => publish(Connection::from_value(&call::value(subject)), call)?,
    }))
}

fn objects(kind: Json, call: &mut Call) -> Objects {
    let (api_version, kind) = call::split(kind);
    let objects = Objects::new(&api_version, &kind);
    call.text("namespace").inspect(|namespace| objects.namespace(namespace));
    call.text("name").inspect(|name| objects.name(name));
    call.text("labels").inspect(|selector| objects.label_selector(selector));
    call.text("fields").inspect(|selector| objects.field_selector(selector));
    call.text("subresource").inspect(|name| objects.subresource(name));
    objects
}

pub fn pod(name: Json, call: &mut Call) -> Pod {
    let (namespace, name) = call::split(name);
    let pod = Pod::new(&namespace, &name);
    call.text("container").inspect(|name| pod.container(name));
    pod
}

fn publish(connection: Connection, call: &mut Call) -> Result<Json, Error> {
    call.text("via").inspect(|node| connection.via(node));
    call.text("server").inspect(|url| connection.server(url));
    connection.publish().map(Json::from)
}
