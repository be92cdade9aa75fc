//! `unpack`, with archives of the real programs, and with some that no program would make.

use std::{
    fs,
    os::unix::fs::{MetadataExt, symlink},
    path::Path,
};

use garboard_bed::http_server::{HttpServer, Reply};
use serde_json::json;
use tar::{Builder, EntryType, Header};

use super::{Lab, TOOLS, sha256, tree};
use crate::harness::{mode_of, put, put_with_mode, sudoer};

/// A kind, a name, and the content or the link's target, all written as they are.
type Member<'a> = (EntryType, &'a str, &'a str);

fn tar(members: &[Member]) -> Vec<u8> {
    let mut builder = Builder::new(Vec::new());
    for &(kind, name, text) in members {
        let (content, target) = if kind == EntryType::Regular { (text, "") } else { ("", text) };
        let mut header = Header::new_gnu();
        header.as_old_mut().name[..name.len()].copy_from_slice(name.as_bytes());
        header.as_old_mut().linkname[..target.len()].copy_from_slice(target.as_bytes());
        header.set_entry_type(kind);
        header.set_size(content.len() as u64);
        header.set_mode(0o6777);
        header.set_uid(4242);
        header.set_gid(4242);
        header.set_cksum();
        builder.append(&header, content.as_bytes()).unwrap();
    }
    builder.into_inner().unwrap()
}

fn with_archive(nodes: &[&str]) -> Lab {
    let lab = Lab::new(nodes);
    lab.set(json!([{ "unpack": { "source": "archive", "path": "opt" } }]));
    lab
}

#[test]
fn every_format_is_unpacked_once() {
    let lab = Lab::new(&TOOLS);
    let project = &lab.site.project;
    put_with_mode(project.path("tool-1/bin/tool"), 0o755, "#!/bin/sh\n");
    ["-a b", ".hidden", "é/*"].iter().for_each(|name| project.write(&format!("tool-1/{name}"), name));
    project.sh(
        "mkdir tool-1/empty; ln -s bin/tool tool-1/link; ln -s /nowhere tool-1/dead; ln tool-1/.hidden tool-1/hard
         tar -cf plain tool-1; tar -czf gz ./tool-1; tar -cJf xz tool-1; tar -cjf bz2 tool-1; zstd -q plain -o zst
         LC_ALL=C.UTF-8 zip -qry a.zip tool-1; mv a.zip zip",
    );
    let xz = fs::read(project.path("xz")).unwrap();
    let digest = sha256(&xz);
    let server = HttpServer::start(move |_| Reply::ok(xz.clone())).unwrap();
    let local = |name: &str, strip: u8| json!({ "source": name, "path": name, "strip_components": strip });
    lab.set(json!([
        { "unpack": local("plain", 1) },
        { "unpack": local("gz", 2) },
        { "unpack": local("bz2", 1) },
        { "unpack": local("zip", 1) },
        { "unpack": { "url": server.url("/a"), "sha256": digest, "path": "xz", "strip_components": 1 } },
        { "unpack": local("zst", 1), "nodes": "gnu" },
    ]));
    lab.converge();
    assert_eq!(server.requests().len(), TOOLS.len());
    let copies = ["plain", "gz", "bz2", "zip", "xz"].into_iter().flat_map(|name| lab.paths(name));
    for copy in copies.chain([lab.site.path("gnu", "zst")]) {
        assert_eq!(tree(&copy), tree(&project.path("tool-1")), "{}", copy.display());
    }
}

#[test]
fn what_was_changed_or_removed_comes_back_and_other_files_stay() {
    let lab = with_archive(&TOOLS);
    let version = |text| tar(&[(EntryType::Regular, "bin/tool", text), (EntryType::Directory, "logs", "")]);
    lab.site.project.write("archive", version("1"));
    lab.paths("opt/bin/mine").iter().for_each(|path| put(path, "mine"));
    lab.converge();
    let unpacked = tree(&lab.site.path("gnu", "opt"));
    assert_eq!((&*unpacked["bin/tool"], &*unpacked["bin/mine"]), ("755 1", "644 mine"));

    let damages: [fn(&Path); 2] =
        [|opt| put(opt.join("bin/tool"), "changed"), |opt| fs::remove_dir(opt.join("logs")).unwrap()];
    for damage in damages {
        lab.paths("opt").iter().for_each(|opt| damage(opt));
        lab.run("apply").exits(0);
        lab.paths("opt").iter().for_each(|opt| assert_eq!(tree(opt), unpacked));
    }
    lab.paths("opt/logs/today").iter().for_each(|path| put(path, ""));
    lab.run("apply").exits(0).counts([0, 3, 0]);

    // The versions' files have the same size and time.
    for text in ["2", "1"] {
        lab.site.project.write("archive", version(text));
        lab.run("apply").exits(0);
        lab.paths("opt/bin/tool").iter().for_each(|path| assert_eq!(fs::read_to_string(path).unwrap(), text));
    }
}

#[test]
fn an_archive_never_writes_outside_its_folder() {
    use EntryType::{Char, Directory, Fifo, Link, Regular, Symlink};
    let lab = with_archive(&["gnu", "busybox"]);
    let outside = lab.programs.path().join("outside");
    put(outside.join("file"), "kept");
    let (before, folder, file) = (tree(&outside), outside.to_str().unwrap(), outside.join("file"));
    let file = file.to_str().unwrap();
    let harmless = (Regular, "harmless", "");
    let mut archives = [
        tar(&[harmless, (Regular, "../../../escaped", "bad")]),
        tar(&[harmless, (Regular, "a/../../../../escaped", "bad")]),
        tar(&[harmless, (Regular, file, "bad")]),
        tar(&[(Symlink, "link", folder), (Regular, "link/file", "bad")]),
        tar(&[(Symlink, "link/", folder), (Regular, "./link//new", "bad")]),
        tar(&[(Symlink, "link", folder), (Directory, "link", "")]),
        tar(&[(Link, "hard", file)]),
        tar(&[(Symlink, "link", folder), (Link, "hard", "link/file")]),
        tar(&[harmless, (Char, "device", "")]),
        tar(&[harmless, (Fifo, "pipe", "")]),
        tar(&[harmless, (Regular, "long", &"x".repeat(2000))])[..1500].to_vec(),
        tar(&[]),
        b"<html>not an archive</html>".to_vec(),
    ]
    .to_vec();
    // A name of the same length takes the place of each harmless one.
    let zipping =
        format!("ln -s {folder} link; mkdir lank; echo bad >lank/file; zip -qy a.zip link lank/file");
    lab.site.project.sh(&format!("{zipping}; LC_ALL=C sed 's,lank/,link/,g' a.zip >through.zip"));
    archives.push(fs::read(lab.site.project.path("through.zip")).unwrap());

    for (index, archive) in archives.iter().enumerate() {
        lab.site.project.write("archive", archive);
        let refused = lab.run("apply");
        assert_eq!(refused.tasks("failed").len(), 2, "archive {index}: {refused}");
        assert_eq!(
            (tree(&outside), fs::metadata(file).unwrap().nlink()),
            (before.clone(), 1),
            "archive {index}"
        );
        for home in lab.paths("") {
            assert!(tree(&home.join("opt")).is_empty() && !home.join("escaped").exists(), "archive {index}");
        }
    }
}

#[test]
fn a_symlink_in_the_folder_is_never_followed() {
    let lab = with_archive(&TOOLS);
    for home in lab.paths("") {
        put(home.join("outside/file"), "kept");
        fs::create_dir(home.join("opt")).unwrap();
        symlink("../outside", home.join("opt/lib")).unwrap();
        symlink("../outside/file", home.join("opt/file")).unwrap();
    }
    let file = (EntryType::Regular, "file", "new");
    lab.site.project.write("archive", tar(&[file, (EntryType::Regular, "lib/file", "bad")]));
    lab.run("apply").exits(1).counts([0, 0, 3]).says("opt/lib is a file or a symlink");
    assert!(lab.paths("opt/file").iter().all(|path| path.is_symlink()));

    lab.site.project.write("archive", tar(&[file, (EntryType::Regular, "lib", "new")]));
    lab.converge();
    for home in lab.paths("") {
        assert_eq!(Vec::from_iter(tree(&home.join("outside")).into_values()), ["644 kept"]);
        assert_eq!(Vec::from_iter(tree(&home.join("opt")).into_values()), ["755 new"; 2]);
    }
}

#[test]
fn the_owner_is_the_one_asked_for_and_never_the_archives_needs_root() {
    let lab = Lab::of(sudoer("node"));
    lab.site.project.write("archive", tar(&[(EntryType::Regular, "bin/tool", "")]));
    lab.set(json!([
        { "sudo": true, "unpack": { "source": "archive", "path": "roots" } },
        { "sudo": true, "unpack": { "source": "archive", "path": "given", "owner": "ops" } },
        { "unpack": { "source": "archive", "path": "own" } },
    ]));
    lab.converge();
    let owner = |name: &str| lab.site.path("node", name).metadata().unwrap().uid();
    let user = owner("");
    assert_eq!(
        ["roots/bin/tool", "given", "given/bin/tool", "own/bin/tool"].map(owner),
        [0, user, user, user]
    );
    assert_eq!(mode_of(lab.site.path("node", "roots/bin/tool")), 0o755);
}

#[test]
fn archives_that_share_a_name_converge_in_one_folder() {
    let lab = Lab::new(&TOOLS);
    let release =
        |tool, version| tar(&[(EntryType::Regular, "LICENSE", tool), (EntryType::Regular, tool, version)]);
    lab.site.project.write("b", release("b-tool", "1"));
    lab.set(json!([{ "for_each": ["a", "b"], "unpack": { "source": { "render": "{{ item }}" }, "path": "bin" } }]));
    for version in ["1", "2", "1"] {
        lab.site.project.write("a", release("a", version));
        lab.converge();
        for bin in lab.paths("bin") {
            let read = |name| fs::read_to_string(bin.join(name)).unwrap();
            assert_eq!([read("a"), read("LICENSE")], [version, "b-tool"]);
        }
    }
}

#[test]
fn a_hard_link_through_a_symlink_changes_no_mode_outside() {
    let lab = with_archive(&TOOLS);
    lab.paths("outside/program").iter().for_each(|path| put_with_mode(path, 0o775, ""));
    let members = [(EntryType::Symlink, "s", "../../../outside"), (EntryType::Link, "h", "s/program")];
    lab.site.project.write("archive", tar(&members));
    assert_eq!(lab.run("apply").exits(1).tasks("failed").len(), TOOLS.len());
    lab.paths("outside/program").iter().for_each(|path| assert_eq!(mode_of(path), 0o775));
}
