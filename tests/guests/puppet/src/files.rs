//! `files`.

use serde_json::{Value as Json, json};

use crate::call::{self, Answer, Call, shown_bytes, text};
use crate::host::files::{self, File, Metadata};
use crate::host::process;

pub fn perform(call: &mut Call) -> Answer {
    let listed = |mut call: Call| {
        let listed = (file(call.need("path"), &mut call), call.value("content"));
        call.finish();
        listed
    };
    if let Some(batch) = call.batch("read_all") {
        let files: Vec<_> = batch.into_iter().map(listed).collect();
        let contents = files::read_all(&files.iter().map(|(file, _)| file).collect::<Vec<_>>());
        return Ok(Some(call::shown_each(contents, |content| content.map(shown_bytes).into())));
    }
    if let Some(batch) = call.batch("write_all") {
        let files: Vec<_> = batch.into_iter().map(listed).collect();
        let writes = files.iter().map(|(file, content)| (file, content.clone().expect("`content`")));
        return Ok(Some(call::shown_each(files::write_all(&writes.collect::<Vec<_>>()), Json::from)));
    }
    let verbs = "stat read read_secret sha256 entries write upload download make_directory link remove";
    let Some((verb, path)) = call.verb(verbs) else { return Ok(None) };
    let file = file(path, call);
    Ok(Some(match verb {
        "stat" => file.stat()?.map(shown).into(),
        "read" => file.read()?.map(shown_bytes).into(),
        "read_secret" => file.read_secret()?.map(call::shown_secret).into(),
        "sha256" => file.sha256()?.into(),
        "entries" => file.entries()?.into(),
        "write" => file.write(&call::value(call.need("content")))?.into(),
        "upload" => file.upload(&text(call.need("from")))?.into(),
        "download" => file.download(&text(call.need("to")))?.into(),
        "make_directory" => file.make_directory()?.into(),
        "link" => file.link(&text(call.need("to")))?.into(),
        _ => file.remove(call.flag("recursive"))?.into(),
    }))
}

pub fn file(path: Json, call: &mut Call) -> File {
    let path = text(path);
    let file = if call.flag("local") { File::local(&path) } else { File::new(&call.node(), &path) };
    call.flag("sudo").then(|| file.sudo());
    call.flag("hide_diff").then(|| file.hide_diff());
    call.flag("show_diff").then(|| file.show_diff());
    call.text("mode").inspect(|mode| file.mode(u32::from_str_radix(mode, 8).expect("an octal mode")));
    call.text("owner").inspect(|user| file.owner(user));
    call.text("group").inspect(|group| file.group(group));
    call.texts("owes").iter().for_each(|name| file.owes(name));
    for mut program in call.batch("through").unwrap_or_default() {
        process::pass_through(&file, &crate::exec::command(&mut program).expect("`through` takes a command"));
        program.finish();
    }
    file
}

fn shown(Metadata { kind, size, mode, owner, group, target }: Metadata) -> Json {
    let mode = format!("{mode:04o}");
    json!({ "kind": kind, "size": size, "mode": mode, "owner": owner, "group": group, "target": target })
}
