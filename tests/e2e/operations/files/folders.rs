//! `folder`.

use std::{
    fs,
    os::unix::fs::{MetadataExt, symlink},
};

use garboard_bed::sshd::Spec;
use serde_json::{Value as Json, json};

use super::{Lab, TOOLS, tree};
use crate::harness::{Project, Running, chmod, mode_of, put, put_with_mode, sudoer};

const ODD_NAMES: [&str; 9] = [
    "-rf",
    "a b",
    "it's \"$(x)\"",
    "two\nlines",
    "back\\slash",
    "..\\up",
    "*",
    "é/.hidden",
    "ends with a newline\n",
];

fn pruning(path: &str) -> Json {
    json!([{ "folder": { "path": path, "source": "source", "prune": true } }])
}

/// With enough `more` files, the new ones travel as one archive.
fn fill(project: &Project, more: usize) {
    let long = format!("{}/{}", "long".repeat(30), "é".repeat(60));
    let numbered: Vec<_> = (0..more).map(|number| format!("many/{}/{number}", number % 3)).collect();
    for name in ODD_NAMES.into_iter().chain(["index.html", &long]).chain(numbered.iter().map(String::as_str))
    {
        project.write(&format!("source/{name}"), format!("{name}\n"));
    }
    project.write("source/binary", [0, 255, b'~', b'%', b'\'']);
    project.write("source/large", "0123456789".repeat(30_000));
    put_with_mode(project.path("source/bin/run"), 0o755, "#!/bin/sh\n");
    put_with_mode(project.path("source/private/token"), 0o600, "a-private-line-of-text\n");
    chmod(project.path("source/private"), 0o700);
    fs::create_dir(project.path("source/empty")).unwrap();
    symlink("bin", project.path("source/to-folder")).unwrap();
    symlink("../no\nwhere", project.path("source/dead")).unwrap();
}

#[test]
fn a_tree_is_copied_whole_and_only_what_differs_again() {
    for more in [0, 120] {
        let lab = Lab::new(&TOOLS);
        fill(&lab.site.project, more);
        lab.set(pruning("-my site"));
        lab.run("plan").exits(0).says("+index.html").never_says("a-private-line");
        let applied = lab.converge().never_says("a-private-line");
        assert_eq!(applied.stdout.contains("new files and folders"), more > 0, "{applied}");

        let source = tree(&lab.site.project.path("source"));
        for copy in lab.paths("-my site") {
            assert_eq!(tree(&copy), source, "{}", copy.display());
            put(copy.join("a b"), "a c\n");
            chmod(copy.join("bin/run"), 0o644);
            put(copy.join("empty/old\nfolder/file"), "");
        }
        let planned = lab.run("plan").exits(0).says("-a c\\n+a b");
        assert_eq!(planned.changes().len(), 3 * TOOLS.len(), "{planned}");
        assert_eq!(lab.converge().changes().len(), 3 * TOOLS.len());
        lab.paths("-my site").iter().for_each(|copy| assert_eq!(tree(copy), source));
    }
}

#[test]
fn a_private_key_is_closed_to_others_in_a_large_copy_too() {
    let lab = Lab::new(&["gnu"]);
    fill(&lab.site.project, 120);
    lab.site.project.write("source/id", fs::read(lab.site.bed.client_key()).unwrap());
    lab.set(pruning("site"));
    lab.converge().says("new files and folders");
    assert_eq!(mode_of(lab.site.path("gnu", "site/id")), 0o600);
}

#[test]
fn prune_removes_symlinks_and_never_what_they_lead_to() {
    let lab = Lab::new(&TOOLS);
    for name in ["folder/file", "folder/inner/file", "file"] {
        lab.site.project.write(&format!("source/{name}"), "new");
    }
    for home in lab.paths("") {
        for name in ["file", "other", "inner/file", "inner/other"] {
            put(home.join("outside").join(name), "new");
        }
        fs::create_dir(home.join("site")).unwrap();
        for (link, target) in
            [("folder", "../outside"), ("file", "../outside/other"), ("extra", "../outside")]
        {
            symlink(target, home.join("site").join(link)).unwrap();
        }
    }
    let outside = tree(&lab.site.path("gnu", "outside"));
    lab.set(json!([{ "folder": { "path": "site", "source": "source" } }]));
    assert!(lab.run("apply").exits(1).says("is a symlink, and its source is").changes().is_empty());

    lab.set(pruning("site"));
    lab.converge();
    for home in lab.paths("") {
        assert_eq!(tree(&home.join("site")), tree(&lab.site.project.path("source")));
        assert_eq!(tree(&home.join("outside")), outside);
    }
}

#[test]
fn prune_is_refused_for_a_home_and_for_a_source_that_is_missing_or_empty() {
    let lab = Lab::new(&["gnu"]);
    let refused = |steps: Json, why: &str| {
        lab.set(steps);
        let run = lab.run("apply").says(why);
        assert!(run.status != Some(0) && run.changes().is_empty(), "{run}");
    };
    lab.site.write("gnu", "site/data", "kept");
    refused(pruning("site"), "source");
    fs::create_dir_all(lab.site.project.path("source/empty")).unwrap();
    refused(pruning("site"), "holds no file");

    lab.site.project.write("source/file", "");
    symlink(".", lab.site.path("gnu", "home")).unwrap();
    refused(pruning("home"), "the login user's home");
    let home = lab.site.bed.node("gnu").home();
    refused(
        json!([{ "folder": { "path": home, "absent": true, "recursive": true } }]),
        "the login user's home",
    );

    let local = Project::with_steps(
        &["here"],
        &["{ name: s, folder: { path: site, source: site/built, prune: true } }"],
    );
    local.write("site/built/index.html", "");
    symlink("site/built", local.path("latest")).unwrap();
    local.write("other/file", "");
    for (old, source) in [
        ("site/built", "site/built"),
        ("site/built", "other/../site/built"),
        ("other/../site/built", "latest"),
    ] {
        local.edit(old, source);
        local.run(&["apply"]).exits(1).says("holds its own source");
    }
    refused(
        json!([{ "folder": { "path": "home/site/.", "absent": true, "recursive": true } }]),
        "name the folder itself",
    );
}

#[test]
fn what_is_private_stays_so_behind_a_symlink() {
    let lab = Lab::new(&["gnu"]);
    let project = &lab.site.project;
    put_with_mode(project.path("closed/file"), 0o600, "a-private-line-of-text\n");
    chmod(project.path("closed"), 0o700);
    symlink("closed", project.path("to-folder")).unwrap();
    symlink("closed/file", project.path("to-file")).unwrap();
    lab.set(json!([
        { "folder": { "path": "site", "source": "to-folder" } },
        { "file": { "path": "copy", "source": "to-file", "validate": "cat %s; false" } },
    ]));
    lab.run("plan").never_says("a-private-line");
    lab.run("apply").exits(1).never_says("a-private-line");
    assert_eq!(mode_of(lab.site.path("gnu", "site")), 0o700);
}

#[test]
fn prune_never_crosses_a_mount_needs_root() {
    let project =
        Project::with_steps(&["here"], &["{ name: s, folder: { path: site, source: source, prune: true } }"]);
    for name in ["source/shared/new", "disk/data", "site/old", "site/a file"] {
        project.write(name, "");
    }
    project.run(&["plan"]).exits(0);
    let mounting = r#"for place in site/shared "site/my disk" site/deep/er; do mkdir -p "$place"; mount --bind disk "$place"; done
        mount --bind disk/data "site/a file"
        "$0" apply && exec "$0" plan --check"#;
    let mut command = project.program("unshare");
    command.args(["-m", "sh", "-ec", mounting, crate::harness::GARBOARD]);
    Running::start(command).finish().exits(0).says("site/my disk is a mount point");
    assert!(project.has("disk/data") && project.has("disk/new") && !project.has("site/old"));
}

#[test]
fn root_gives_a_copy_its_owner_and_follows_no_users_link_needs_root() {
    let lab = Lab::of(sudoer("node"));
    fill(&lab.site.project, 120);
    let folder =
        json!({ "path": "site", "source": "source", "owner": "ops", "group": "0", "file_mode": "0640" });
    lab.set(json!([{ "sudo": true, "folder": folder }]));
    lab.converge();
    let (site, user) = (lab.site.path("node", "site"), lab.site.path("node", "").metadata().unwrap().uid());
    std::os::unix::fs::chown(site.join("index.html"), Some(0), None).unwrap();
    assert_eq!(lab.converge().changes(), ["update site/index.html (owner root -> ops)"]);
    for name in ["large", "many/0/0", "bin/run"] {
        let about = site.join(name).metadata().unwrap();
        assert_eq!((about.uid(), about.gid(), about.mode() & 0o7777), (user, 0, 0o640), "{name}");
    }

    fs::remove_dir_all(&site).unwrap();
    symlink(lab.programs.path(), &site).unwrap();
    std::os::unix::fs::lchown(&site, Some(user), None).unwrap();
    lab.run("apply").exits(1).says("root does not follow it");
    assert!(tree(lab.programs.path()).is_empty());
}

#[test]
fn a_file_larger_than_the_guests_memory_is_streamed() {
    let lab = Lab::of(Spec::new("node"));
    lab.site.project.write("source/image", "");
    fs::File::create(lab.site.project.path("source/image")).unwrap().set_len(48 << 20).unwrap();
    lab.set(pruning("site"));
    lab.site.project.edit("\"use\":", "\"limits\":{\"memory\":\"32MiB\"},\"use\":");
    lab.run("apply").exits(0);
    assert_eq!(lab.site.path("node", "site/image").metadata().unwrap().len(), 48 << 20);
}

#[test]
fn a_recording_gives_the_plan_and_holds_no_private_digest() {
    let lab = Lab::new(&["gnu"]);
    fill(&lab.site.project, 0);
    lab.set(pruning("site"));
    lab.run("apply").exits(0);
    lab.site.write("gnu", "site/index.html", "old\n");
    let project = &lab.site.project;
    project.run(&["record", "-o", "recorded"]).exits(0);
    let recorded = project.sh("cat recorded/*");
    assert!(
        !recorded.contains("a-private-line")
            && !recorded.contains(&super::sha256(b"a-private-line-of-text\n"))
    );
    let replayed = project.run(&["--json", "plan", "--against", "recorded"]).exits(0);
    assert_eq!(replayed.changes(), ["update site/index.html"]);
}
