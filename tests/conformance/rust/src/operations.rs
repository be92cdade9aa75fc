use garboard_sdk::{
    operations::{Call, Operation},
    ops,
    prelude::*,
};

use crate::{Settings, awkward, code, say};

#[derive(Deserialize, JsonSchema)]
struct Mark {
    path: String,
    token: Secret,
    /// The template.
    from: String,
    #[serde(default)]
    notify: String,
}

#[derive(Serialize, JsonSchema)]
struct Marked {
    changed: bool,
    said: String,
    token: Secret,
}

pub fn offer() -> Operation {
    Operation::on_node("mark", "Leaves a mark", mark).check(|mark: &Mark| match mark.path.is_empty() {
        true => Err(Error::in_settings("/path", "the path is empty")),
        false => Ok(()),
    })
}

fn mark(call: &Call, mark: &Mark) -> Result<Marked> {
    let user = ops::read("id -u").run(call)?.stdout()?.into_text()?;
    let changed = ops::file(&mark.path).template(&mark.from).run(call)?.changed();
    call.file(format!("{}.token", mark.path))?.write(&mark.token)?;
    Ok(Marked { changed, said: format!("{}{user}", mark.notify), token: mark.token.clone() })
}

pub fn calls(node: &Node, Settings { token, .. }: &Settings) -> Result<()> {
    let plain = Call::on(node);
    let read = ops::read("echo $A; exit 3").env([("A", "one")]).status([3]).run(&plain)?;
    say("call", format!("{} {}", read.stdout()?.into_text()?, read.status()?));
    let kept = ops::read("echo \"$A\"").env([("A", token)]).secret_output(true).run(&plain)?;
    say("call", kept.stdout()?.into_secret()?.equals(token)?);
    let failures = [
        code(ops::read("false").run(&plain)),
        code(plain.run("builtin:steps/absent", json!({}))),
        code(plain.run("conformance/mark", json!({ "path": 7, "token": token, "from": "" }))),
        code(awkward::mark("", token.clone()).from("").run(&plain)),
        code(awkward::mark("mark", token.clone()).from("").run(&Call::once())),
    ];
    say("call", failures.join(" "));

    let (root, mark) =
        (plain.sudo(), awkward::mark("mark", token.clone()).from("local/mark.j2").notify("user "));
    let marked = mark.run(&root.clone().notify("marked").var("word", "one"))?;
    say("call answer", format!("{} {} {}", marked.changed(), marked.said()?, marked.token()?.equals(token)?));
    for follow_up in ["other", "marked"] {
        let changed = mark.run(&root.clone().handles(follow_up).var("word", "two"))?.changed();
        say("call answer", format!("{changed} {}", node.is_owed("marked")?));
    }
    say("call", ops::read("cat mark").run(&root)?.stdout()?.into_text()?);
    Ok(())
}
