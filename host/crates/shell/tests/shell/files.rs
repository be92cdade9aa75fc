use std::fs::{self, File};
use std::os::unix::fs::{MetadataExt, symlink};
use std::sync::atomic::{AtomicU32, Ordering};

use garboard_effect::{Attributes, Code, FileKind, Result};
use garboard_shell::{Edit, Look, NodeShell};
use proptest::collection::vec;
use proptest::prelude::any;

use crate::machine::*;

on_each_shell!(
    any_name_and_content_round_trips,
    a_write_keeps_the_mode_and_goes_through_symlinks,
    a_default_acl_does_not_change_the_mode,
    a_draft_is_synced_before_its_rename_and_its_folder_after,
    looks_and_resolves,
    folders_links_and_removal,
    large_files_are_streamed,
);

pub const WHOLE: Look = Look { follow: true, digest: true, content_up_to: Some(1 << 20), resolve: false };

pub fn mode(bits: u32) -> Attributes {
    Attributes { mode: Some(bits), ..Attributes::default() }
}

pub async fn edit_as(
    node: &NodeShell,
    sudo: bool,
    path: &str,
    attributes: &Attributes,
    edit: Edit,
) -> Result<()> {
    static COUNT: AtomicU32 = AtomicU32::new(0);
    node.edit(&note(&format!("edit {}", COUNT.fetch_add(1, Ordering::SeqCst))), path, sudo, attributes, edit)
        .await
}

async fn edit(node: &NodeShell, path: &str, edit: Edit) -> Result<()> {
    edit_as(node, false, path, &Attributes::default(), edit).await
}

pub async fn write(
    node: &NodeShell,
    sudo: bool,
    path: &str,
    attributes: &Attributes,
    content: &[u8],
) -> Result<()> {
    let existing =
        node.look(path, sudo, Look { follow: true, ..Look::default() }).await?.map(|seen| seen.metadata);
    edit_as(node, sudo, path, attributes, Edit::Write { content: content.into(), existing }).await
}

async fn any_name_and_content_round_trips(machine: Machine) {
    let node = machine.node("run");
    let name = r#"[-'"\\$`%*?\[ \n\té~a]{1,8}"#;
    for (round, (name, content)) in samples((name, vec(any::<u8>(), 0..300)), 20).into_iter().enumerate() {
        let (folder, path) = (format!("{name}{round}"), format!("{name}{round}/{name}"));
        write(&node, false, &path, &Attributes::default(), &content).await.unwrap();
        assert_eq!(fs::read(machine.at(&path)).unwrap(), content);
        let seen = node.look(&path, false, WHOLE).await.unwrap().unwrap();
        let hashed = node.look(&path, false, Look { content_up_to: None, ..WHOLE }).await.unwrap().unwrap();
        assert_eq!((seen.content, seen.metadata.mode, hashed.content), (Some(content), 0o644, None));
        assert!(seen.sha256.is_some() && seen.sha256 == hashed.sha256);
        assert_eq!(node.entries(&folder, false).await.unwrap(), Some(vec![name]));
        assert_eq!(fs::metadata(machine.at(&folder)).unwrap().mode() & 0o777, 0o755);
    }
}

async fn a_write_keeps_the_mode_and_goes_through_symlinks(machine: Machine) {
    let node = machine.node("run");
    let about = || fs::metadata(machine.at("real/file")).unwrap();
    symlink("real/file", machine.at("link")).unwrap();
    write(&node, false, "link", &mode(0o4550), b"one").await.unwrap();
    write(&node, false, "link", &Attributes::default(), b"two").await.unwrap();
    assert_eq!((machine.read("real/file").as_str(), about().mode() & 0o7777), ("two", 0o4550));
    assert!(machine.at("link").is_symlink());
    edit_as(&node, false, "link", &mode(0o600), Edit::SetAttributes).await.unwrap();
    assert_eq!(about().mode() & 0o7777, 0o600);

    let stranger = Attributes { owner: Some("no-such-user".into()), ..Attributes::default() };
    assert_fails(write(&node, false, "link", &stranger, b"three").await, "no-such-user");
    assert_fails(write(&node, false, "real", &mode(0o644), b"").await, "not a regular file");
    assert_eq!((machine.read("link").as_str(), names(&machine.at("real"))), ("two", vec!["file".into()]));
}

async fn a_default_acl_does_not_change_the_mode(machine: Machine) {
    let node = machine.node("run");
    let check = async |name: &str| {
        write(&node, false, name, &mode(0o600), b"private").await.unwrap();
        assert_eq!(fs::metadata(machine.at(name)).unwrap().mode() & 0o777, 0o600, "{name}");
    };
    check("first").await;
    check("second").await;
    // Version 2, then rwx for the owner, the group and others.
    let acl =
        [[2, 0, 0, 0], [1, 0, 7, 0], [255; 4], [4, 0, 7, 0], [255; 4], [32, 0, 7, 0], [255; 4]].concat();
    rustix::fs::setxattr(machine.at(""), "system.posix_acl_default", &acl, rustix::fs::XattrFlags::empty())
        .unwrap();
    node.change(&note("as if setfacl"), &sh("true"), false).await.unwrap();
    check("third").await;
    check("fourth").await;
}

async fn a_draft_is_synced_before_its_rename_and_its_folder_after(machine: Machine) {
    let (node, any) = (machine.node("run"), Attributes::default());
    write(&node, false, "folder/other", &any, b"").await.unwrap();
    // With this, any tools can tell that a rename loses nothing.
    machine.replace_tool("getfattr", "true");
    let log =
        r#"echo "[$(cat ~/folder/file)] $(if [ -d "$1" ]; then echo folder; else cat "$1"; fi)" >>~/synced"#;
    machine.replace_tool("sync", &format!("{log}; [ ! -e ~/broken ]"));
    write(&node, false, "folder/file", &any, b"1").await.unwrap();
    write(&node, false, "folder/file", &any, b"2").await.unwrap();
    assert_eq!(machine.read("synced"), "[] 1\n[1] folder\n[1] 2\n[2] folder\n");
    machine.write("broken", "");
    assert_eq!(write(&node, false, "folder/file", &any, b"3").await.unwrap_err().code, Code::Failed);
    assert_eq!(machine.read("folder/file"), "2");
    assert_eq!(names(&machine.at("folder")), ["file", "other"]);
}

async fn looks_and_resolves(machine: Machine) {
    let node = machine.node("run");
    fs::create_dir_all(machine.at("a/b")).unwrap();
    machine.write("a/file", "12345");
    for (link, target) in [("deep", "a/b"), ("dangling", "gone\n"), ("loop", "loop")] {
        symlink(target, machine.at(link)).unwrap();
    }
    for missing in ["none", "none/below", "a/file/below", "dangling"] {
        assert_eq!(node.look(missing, false, WHOLE).await.unwrap(), None, "{missing}");
    }
    let link = node.look("dangling", false, Look::default()).await.unwrap().unwrap().metadata;
    assert_eq!((link.kind, link.target.as_deref()), (FileKind::Symlink, Some("gone\n")));
    assert!(node.look("loop", false, WHOLE).await.is_err() && node.resolve("loop", false).await.is_err());
    let small = Look { content_up_to: Some(4), resolve: true, ..WHOLE };
    let seen = node.look("deep/../file", false, small).await.unwrap().unwrap();
    assert_eq!((seen.content, seen.metadata.size), (None, 5));
    assert_eq!(seen.resolved.unwrap(), machine.at("a/file").display().to_string());
    assert!(seen.sha256.unwrap().starts_with("5994471abb01112a"));
    assert!(node.look("/proc/version", false, small).await.unwrap().unwrap().sha256.is_some());
    let resolved = node.resolve("deep/../new/./x/../y/", false).await.unwrap();
    assert_eq!(resolved, machine.at("a/new/y").display().to_string());
    assert_eq!(node.look("/", false, WHOLE).await.unwrap().unwrap().metadata.kind, FileKind::Directory);
    assert_eq!(node.entries("none", false).await.unwrap(), None);
    assert_eq!(node.entries("deep", false).await.unwrap(), Some(vec![]));
    assert!(node.entries("a/file", false).await.is_err());
}

async fn folders_links_and_removal(machine: Machine) {
    let node = machine.node("run");
    edit_as(&node, false, "a/b", &mode(0o700), Edit::MakeDirectory).await.unwrap();
    let modes = ["a", "a/b"].map(|path| fs::metadata(machine.at(path)).unwrap().mode() & 0o7777);
    assert_eq!(modes, [0o755, 0o700]);
    for target in ["a", "-n", "a/b"] {
        edit(&node, "link", Edit::Link { target: target.into() }).await.unwrap();
        assert_eq!(fs::read_link(machine.at("link")).unwrap().to_str(), Some(target));
    }
    assert!(edit(&node, "a", Edit::Link { target: "x".into() }).await.is_err());
    assert!(edit(&node, "a", Edit::Remove { recursive: false }).await.is_err());
    edit(&node, "link/", Edit::Remove { recursive: true }).await.unwrap();
    assert_eq!(names(&machine.at("a")), ["b"]);
    edit(&node, "a", Edit::Remove { recursive: true }).await.unwrap();
    assert_eq!(names(&machine.at("")), [".garboard"]);
}

async fn large_files_are_streamed(machine: Machine) {
    let node = machine.node("run");
    for content in [every_byte(0), every_byte(20_000)] {
        machine.write("source", &content);
        let upload = Edit::Upload { file: File::open(machine.at("source")).unwrap(), existing: None };
        edit_as(&node, false, "new/copy", &mode(0o400), upload).await.unwrap();
        node.download("new/copy", false, File::create(machine.at("back")).unwrap()).await.unwrap();
        assert!(fs::read(machine.at("back")).unwrap() == content);
        assert_eq!(fs::metadata(machine.at("new/copy")).unwrap().mode() & 0o777, 0o400);
    }
    let missing = node.download("none", false, File::create(machine.at("back")).unwrap()).await;
    assert_eq!(missing.unwrap_err().code, Code::NotFound);
    assert_fails(write(&node, false, "new", &mode(0o644), &every_byte(1000)).await, "regular");
}
