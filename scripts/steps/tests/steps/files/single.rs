//! `file`, `link`, `download` and `unpack`.

use garboard_sdk::{
    prelude::*,
    testing::{Bed, Reply},
};

use super::{bed, refusal};

/// Of `tool`.
const DIGEST: &str = "7c9bbe5ec9b3fb774e8fa0f54247e93c34ddf8e5d16fe3073420de0ae81a262d";

fn validated(file: Json, status: i32) -> Bed {
    let mut bed = bed(json!([{ "file": file }]));
    bed.on_label("check %s", move |call| {
        assert_eq!(call.scratch_files["GARBOARD_CANDIDATE"], "new\n");
        Reply::fail(status, "line 1 is wrong")
    });
    bed.world.operator.write("local", "new\n");
    bed.node("web").write("app.conf", "old\n");
    bed
}

#[test]
fn validate_sees_only_content_that_differs() {
    for (key, value) in [("content", "new\n"), ("source", "local"), ("template", "local")] {
        let file = json!({ "path": "app.conf", key: value, "validate": "check %s" });
        let mut good = validated(file.clone(), 0);
        assert_eq!(good.sweep("apply").changed(), ["web: write app.conf"]);
        assert_eq!(good.apply().assert_unchanged().calls, [""; 0]);

        let mut bad = validated(file, 1);
        assert!(refusal(&mut bad).contains("app.conf was left as it is"));
        assert!(format!("{:?}", bad.plan("apply").failure()).contains("line 1 is wrong"));
    }
}

#[test]
fn a_plan_shows_the_file_although_its_validator_is_not_installed_yet() {
    let mut bed = validated(json!({ "path": "app.conf", "content": "new\n", "validate": "check %s" }), 127);
    let planned = bed.plan("apply").ok();
    assert_eq!(planned.changed(), ["web: write app.conf"]);
    assert!(planned.reports.concat().contains("is validated at apply"));
    assert!(refusal(&mut bed).contains("lacks a program"));
}

#[test]
fn a_private_file_is_validated_at_apply_and_in_silence() {
    let file = json!({ "path": "app.conf", "content": "new\n", "mode": "0440", "validate": "check %s" });
    let mut bed = validated(file, 1);
    assert_eq!(bed.plan("apply").ok().calls, [""; 0]);
    let failure = format!("{:?}", bed.apply().failure());
    assert!(failure.contains("`show_diff: true` shows it") && !failure.contains("line 1"), "{failure}");
}

#[test]
fn a_mode_and_an_owner_alone_leave_the_content() {
    let mut bed = bed(json!([{ "sudo": true, "file": { "path": "/bin/tool", "owner": "app" } }]));
    assert!(refusal(&mut bed).contains("does not exist; give `content`"));

    bed.node("web").write("/bin/tool", "tool");
    bed.settings["steps"][0]["file"]["mode"] = "0750".into();
    bed.on(["chown", "-h", "--", "app", "/bin/tool"], |call| {
        call.node().files.get_mut("/bin/tool").unwrap().owner = "app".into();
        Reply::ok()
    });
    bed.on(["chmod", "0750", "/bin/tool"], |call| {
        call.node().files.get_mut("/bin/tool").unwrap().mode = 0o750;
        Reply::ok()
    });
    assert_eq!(bed.sweep("apply").changes.len(), 2);
}

#[test]
fn a_link_replaces_or_removes_only_what_it_may() {
    let mut bed = bed(json!([{ "link": { "path": "current", "target": "v2" } }]));
    bed.node("web").write("current", "data");
    assert!(refusal(&mut bed).contains("`force: true`"));
    let linking = std::mem::replace(
        &mut bed.settings["steps"][0]["link"],
        json!({ "path": "current", "absent": true }),
    );
    assert!(refusal(&mut bed).contains("not a symlink"));

    let removing = std::mem::replace(&mut bed.settings["steps"][0]["link"], linking);
    bed.settings["steps"][0]["link"]["force"] = true.into();
    assert_eq!(bed.sweep("apply").changed(), ["web: link current"]);
    bed.settings["steps"][0]["link"] = removing;
    assert_eq!(bed.sweep("apply").changed(), ["web: remove current"]);
}

#[test]
fn a_download_happens_once_and_its_follow_up_is_never_lost() {
    let download =
        json!({ "url": { "secret": "token" }, "sha256": DIGEST.to_uppercase(), "path": "bin/tool" });
    let mut bed = bed(json!([{ "download": download, "then": "restart" }]));
    bed.on(["sh", "-c", "-e", "restart"], |_| Reply::ok());
    bed.on_label("download bin/tool", |call| {
        assert_eq!((&*call.env["SECRET_URL"], &*call.env["SHA256"]), ("s3cret-text", DIGEST));
        call.node().write("bin/tool", "tool");
        Reply::ok()
    });
    assert_eq!(bed.plan("apply").ok().changed(), bed.sweep("apply").changed());
}

#[test]
fn an_upload_is_unpacked_once_and_its_follow_up_is_never_lost() {
    let unpack = json!({ "source": "tool.tar", "sha256": DIGEST, "path": "opt" });
    let mut bed = bed(json!([{ "unpack": unpack, "then": "restart" }]));
    bed.on(["sh", "-c", "-e", "restart"], |_| Reply::ok());
    bed.on_label("look at what is unpacked in opt", |call| {
        let receipt = format!("opt/{}", call.argv[5]);
        Reply::out(if call.node().exists(&receipt) { "intact\n" } else { "" })
    });
    bed.on_label("unpack into opt", |call| {
        let [receipt, archive] = [4, 7].map(|index| format!("opt/{}", call.argv[index]));
        assert_eq!(call.node().text(&archive).unwrap(), "tool");
        call.node().remove(&archive);
        call.node().write(&receipt, "");
        Reply::ok()
    });
    bed.world.operator.write("tool.tar", "other");
    assert!(refusal(&mut bed).contains("not that under `sha256`"));

    bed.world.operator.write("tool.tar", "tool");
    assert_eq!(bed.plan("apply").ok().changed(), bed.sweep("apply").changed());
    bed.plan("apply").assert_unchanged();
}
