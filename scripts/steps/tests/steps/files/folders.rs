//! `folder`, on a node whose look gives no digests, so that the host compares each file itself.

use garboard_sdk::{
    prelude::*,
    testing::{Bed, FakeNode, Reply},
};

use super::{bed, refusal};

fn describe(node: &FakeNode, name: &str, records: &mut String) {
    for inner in node.entries(&format!("site/{name}")) {
        let name = format!("{name}/{inner}");
        let file = node.get(&format!("site/{name}"), false).unwrap();
        let is_folder = file.kind == FileKind::Directory;
        *records +=
            &format!("{:x}:0:0:{name}//\n", file.mode | if is_folder { 0o040_000 } else { 0o100_000 });
        if is_folder {
            describe(node, &name, records);
        }
    }
}

fn with_site(steps: Json) -> Bed {
    let mut bed = bed(steps);
    bed.on(["sh", "-c", "-e", "reload"], |_| Reply::ok());
    bed.on_label("look at site", |call| {
        let mut output = String::from("/home/ops\0/home/ops\0\0");
        if call.node().exists("site") {
            output += "/home/ops/site\x0041ed:0:0:ops:ops\n\0/\n/home/ops/site/my\\040disk\n\0";
            describe(call.node(), ".", &mut output);
            output += "\0\0";
        }
        Reply::out(output)
    });
    bed.world.operator.write("source/index.html", "new");
    bed.world.operator.write("source/bin/run", "run").mode = 0o775;
    bed.world.operator.write("source/key", "key").mode = 0o640;
    bed
}

fn pruning() -> Json {
    json!({ "folder": { "path": "site", "source": "source", "prune": true }, "then": "reload" })
}

#[test]
fn a_copy_survives_any_interruption() {
    let mut bed = with_site(json!([pruning()]));
    for name in ["index.html", "bin", "old/a", "my disk/data"] {
        bed.node("web").write(&format!("site/{name}"), "old");
    }
    let planned = bed.plan("apply").ok();
    assert_eq!(planned.changed(), bed.sweep("apply").changed());
    let node = bed.node("web");
    assert_eq!(node.entries("site"), ["bin", "index.html", "key", "my disk"]);
    assert_eq!(
        ["index.html", "bin/run", "key"].map(|name| node.files[&format!("site/{name}")].mode),
        [0o644, 0o755, 0o600]
    );
}

#[test]
fn without_prune_nothing_is_removed() {
    let mut bed = with_site(json!([{ "folder": { "path": "site", "source": "source" } }]));
    bed.node("web").write("site/bin", "a file");
    assert!(refusal(&mut bed).contains("site/bin is a file, and its source is a folder"));
    bed.node("web").write("site/other", "kept");
    bed.node("web").remove("site/bin");
    bed.apply().ok();
    assert_eq!(bed.node("web").entries("site"), ["bin", "index.html", "key", "other"]);
}

#[test]
fn a_plan_sees_what_earlier_steps_do_to_the_folder() {
    let mut bed = with_site(json!([
        { "folder": { "path": "site", "absent": true, "recursive": true } },
        pruning(),
        { "line": { "path": "site/index.html", "text": "more" } },
    ]));
    bed.node("web").write("site/old", "old");
    let planned = bed.plan("apply").ok();
    assert_eq!(planned.changed(), bed.apply().ok().changed());
}

#[test]
fn content_goes_only_where_that_is_asked_for() {
    let mut bed = with_site(json!([{ "folder": { "path": "site", "absent": true } }]));
    bed.node("web").write("site/data", "kept");
    assert!(refusal(&mut bed).contains("`recursive: true`"));
    bed.settings["steps"][0]["folder"]["recursive"] = true.into();
    assert_eq!(bed.sweep("apply").changed(), ["web: remove site"]);
}
