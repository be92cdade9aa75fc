//! A write changes the content and nothing else, and works wherever a shell could write.

use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::process::Command;

use garboard_bed::sshd::{Spec, SshNodes, output_of};
use garboard_effect::{Attributes, Result};
use garboard_environment::Transport;
use garboard_shell::{EarlierResult, Edit, Look, NodeShell};
use tempfile::TempDir;

use crate::files::{WHOLE, edit_as, mode, write};
use crate::logins::{FREELY, link};
use crate::machine::*;

/// Makes a test of each named function for each set of tools, on real sshd.
macro_rules! with_each_toolset {
    ($($test:ident as $user:literal),* $(,)?) => {$(
        mod $test {
            with_each_toolset!(@one $test $user gnu);
            with_each_toolset!(@one $test $user busybox);
            with_each_toolset!(@one $test $user uutils);
        }
    )*};
    (@one $test:ident $user:literal $tools:ident) => {
        #[tokio::test]
        async fn $tools() {
            crate::machine::patiently(super::$test(super::Site::new($user, stringify!($tools)))).await;
        }
    };
}

with_each_toolset!(
    acls_attributes_and_hard_links_stay as "",
    a_new_file_gets_what_its_folder_gives as "",
    a_file_of_proc_takes_a_value as "",
    a_running_program_is_replaced as "",
    a_loaded_library_and_a_running_script_are_not_written_into as "",
    capabilities_and_owners_stay_needs_root as "root",
    a_mounted_file_is_written_needs_root as "root",
    a_full_disk_is_named_and_spoils_nothing_needs_root as "root",
);

on_each_shell!(an_interrupted_rewrite_is_finished_by_the_next_run, an_earlier_runs_draft_is_deleted);

/// One that travels as shell text, and one that is uploaded.
const SIZES: [usize; 2] = [10, 200_000];

struct Site {
    node: NodeShell,
    bed: SshNodes,
    tools: &'static str,
    _busybox: TempDir,
}

impl Site {
    /// With a user's name, the node has an account and a mount namespace of its own.
    fn new(user: &str, tools: &'static str) -> Self {
        let busybox = TempDir::new().unwrap();
        std::fs::set_permissions(busybox.path(), PermissionsExt::from_mode(0o755)).unwrap();
        let path = match tools {
            "busybox" => {
                output_of(Command::new("busybox").args(["--install", "-s"]).arg(busybox.path())).unwrap();
                let libcap = ["getcap", "setcap"].map(|name| garboard_bed::tools::find(name).unwrap());
                output_of(Command::new("ln").arg("-s").args(libcap).arg(busybox.path())).unwrap();
                busybox.path().display().to_string()
            }
            "uutils" => format!("{}:{SYSTEM_PATH}", uutils().display()),
            _ => SYSTEM_PATH.into(),
        };
        let spec = Spec::new("node").path(&path);
        let spec = if user.is_empty() { spec } else { spec.account(user, "/bin/sh", None, &[FREELY]) };
        let bed = SshNodes::start([spec]).unwrap();
        let node = NodeShell::new(link(&bed, Transport::Builtin), config("run"));
        Self { node, bed, tools, _busybox: busybox }
    }

    /// Runs with this machine's own tools, and must succeed.
    async fn sh(&self, script: &str) -> String {
        let exit = self.node.observe(&sh(&format!("set -e; PATH={SYSTEM_PATH}; {script}"))).await.unwrap();
        assert_eq!(exit.status, 0, "{script}: {}", String::from_utf8_lossy(&exit.stderr));
        String::from_utf8(exit.stdout).unwrap()
    }

    async fn write(&self, path: &str, content: &str) -> Result<()> {
        write(&self.node, false, path, &Attributes::default(), content.as_bytes()).await
    }

    /// All that a file has, apart from its content.
    async fn attributes(&self, path: &str) -> String {
        self.sh(&format!("stat -c '%a %u %g %h' {path}; getfattr -d -m - {path}; lsattr {path} || true"))
            .await
    }

    async fn changes_only_content(&self, path: &str) {
        let before = self.attributes(path).await;
        for size in [SIZES[0], SIZES[1], 3] {
            self.write(path, &"x".repeat(size)).await.unwrap();
            let content = self.node.look(path, false, WHOLE).await.unwrap().unwrap().content.unwrap();
            assert!(content == "x".repeat(size).as_bytes(), "{path}, {size} bytes");
            assert_eq!(self.attributes(path).await, before, "{path}, {size} bytes");
        }
        let litter = "find . \"$GARBOARD_NOTES\" -name '.garboard.*' -o -name '*.new' -o -name '*.target'";
        assert_eq!(self.sh(&format!("{litter} 2>/dev/null || true")).await, "");
    }
}

const SYSTEM_PATH: &str = "/usr/sbin:/usr/bin:/sbin:/bin";

async fn acls_attributes_and_hard_links_stay(site: Site) {
    site.sh("mkdir shared; for file in acl xattr flag linked shared/plain shared/acl; do echo old >$file; done
        chmod 600 acl; setfacl -m u:daemon:rw acl shared/acl; setfacl -d -m u:bin:rw shared
        setfattr -n user.origin -v site xattr; chattr +d flag || true; ln linked other-name; chmod 444 xattr linked")
        .await;
    for path in ["acl", "xattr", "flag", "linked", "shared/plain", "shared/acl"] {
        site.changes_only_content(path).await;
    }
    assert_eq!(site.sh("cat other-name").await, "xxx");

    // As with chmod, a mode sets the ACL's mask, and the group gains nothing.
    let expected = "user::rw-\nuser:daemon:rw-\ngroup::---\nmask::r--\nother::---\n\n";
    edit_as(&site.node, false, "acl", &mode(0o640), Edit::SetAttributes).await.unwrap();
    assert_eq!(site.sh("getfacl -cE acl").await, expected);
    write(&site.node, false, "acl", &mode(0o600), b"new").await.unwrap();
    assert_eq!(site.sh("getfacl -cE acl").await, expected.replace("mask::r--", "mask::---"));

    // With GNU's cp, none of this costs the rename.
    for path in ["acl", "xattr", "shared/plain", "shared/acl"] {
        let inode = || site.bed.node("node").home().join(path).metadata().unwrap().ino();
        let before = inode();
        site.write(path, "again").await.unwrap();
        assert!(inode() != before || site.tools != "gnu", "{path}");
    }
}

async fn a_new_file_gets_what_its_folder_gives(site: Site) {
    site.sh("mkdir team; chgrp daemon team || true; chmod 2770 team; setfacl -d -m u:bin:rwx,o::- team")
        .await;
    site.node.observe(&sh("umask 022; mkdir team/by-shell; echo >team/by-shell/file")).await.unwrap();
    for size in SIZES {
        let (folder, content) = (format!("team/{size}"), "x".repeat(size));
        site.write(&format!("{folder}/file"), &content).await.unwrap();
        write(&site.node, false, &format!("{folder}/closed"), &mode(0o640), content.as_bytes())
            .await
            .unwrap();
        let describe = "stat -c '%a %g' . file; getfacl -c . file";
        let by_shell = site.sh(&format!("cd team/by-shell; {describe}")).await;
        assert_eq!(site.sh(&format!("cd {folder}; {describe}")).await, by_shell);
        let group = site.sh("stat -c %g team/by-shell/file").await;
        assert_eq!(site.sh(&format!("stat -c '%a %g' {folder}/closed")).await, format!("640 {group}"));
        assert_eq!(site.sh(&format!("ls -A {folder}")).await, "closed\nfile\n");
    }
}

async fn a_file_of_proc_takes_a_value(site: Site) {
    let pid = site.sh("sleep 60 >/dev/null 2>&1 & echo $!").await;
    let path = format!("/proc/{}/oom_score_adj", pid.trim());
    site.write(&path, "1000\n").await.unwrap();
    assert_eq!(site.sh(&format!("cat {path}")).await, "1000\n");
    assert_eq!(site.node.look(&path, false, WHOLE).await.unwrap().unwrap().metadata.size, 5);
    assert_fails(site.write(&path, "nonsense\n").await, "Invalid argument");
}

async fn a_running_program_is_replaced(site: Site) {
    site.sh("cp /bin/sleep program; chmod 555 program; ./program 60 >/dev/null 2>&1 &
        until [ /proc/$!/exe -ef program ]; do sleep 0.01; done")
        .await;
    site.changes_only_content("program").await;
}

async fn a_loaded_library_and_a_running_script_are_not_written_into(site: Site) {
    site.sh(r#"cp "$(/bin/grep -om 1 '/.*/libc\.so\.6' /proc/self/maps)" libc.so.6
        LD_LIBRARY_PATH=$PWD /bin/sleep 60 >/dev/null 2>&1 &
        until grep -q "$PWD/libc" /proc/$!/maps; do sleep 0.01; done
        printf '#!/bin/sh\n: >started; sleep 60; :\n' >script; /bin/sh script >/dev/null 2>&1 &
        until [ -e started ]; do sleep 0.01; done"#)
        .await;
    for path in ["libc.so.6", "script"] {
        let inode = || site.bed.node("node").home().join(path).metadata().unwrap().ino();
        let before = inode();
        site.write(path, "new").await.unwrap();
        assert_ne!(inode(), before, "{path}");
    }
}

async fn capabilities_and_owners_stay_needs_root(site: Site) {
    site.sh("for file in plain linked; do echo old >$file; chown daemon:bin $file; chmod 6755 $file
        setcap cap_net_raw=p $file; done; ln linked other-name")
        .await;
    for path in ["plain", "linked"] {
        site.changes_only_content(path).await;
        let owner = Attributes { owner: Some("bin".into()), ..Attributes::default() };
        edit_as(&site.node, false, path, &owner, Edit::SetAttributes).await.unwrap();
        let owner = Attributes { group: Some("daemon".into()), ..mode(0o750) };
        write(&site.node, false, path, &owner, b"new").await.unwrap();
        let found = site.sh(&format!("stat -c '%a %U %G' {path}; getcap {path}")).await;
        assert_eq!(found, format!("750 bin daemon\n{path} cap_net_raw=p\n"));
    }
}

async fn a_mounted_file_is_written_needs_root(site: Site) {
    site.sh("mkdir sealed; echo old >source; touch hosts sealed/hosts; mount -n --bind source hosts
        mount -n --bind -o ro sealed sealed; mount -n --bind source sealed/hosts")
        .await;
    for path in ["hosts", "sealed/hosts"] {
        site.sh("echo old >source").await;
        site.changes_only_content(path).await;
        assert_eq!(site.sh("cat source").await, "xxx");
    }
    site.sh("mount -n -o remount,ro,bind hosts").await;
    assert_fails(site.write("hosts", "new").await, "Read-only");
}

async fn a_full_disk_is_named_and_spoils_nothing_needs_root(site: Site) {
    site.sh("mkdir small; mount -n -t tmpfs -o size=64k tmpfs small; echo old >small/file; ln small/file small/other
        mount -n -t tmpfs -o size=1m tmpfs \"$GARBOARD_NOTES\"")
        .await;
    assert_fails(site.write("small/file", &"x".repeat(100_000)).await, "No space");
    assert_eq!(site.sh("cat small/file").await, "old\n");

    // The draft takes the last of the room, so that the node can't even store why it failed.
    let path = format!("{}/file", site.bed.node("node").notes().display());
    site.sh("mount -n -o remount,size=64k \"$GARBOARD_NOTES\"").await;
    assert_fails(site.write(&path, &"x".repeat(100_000)).await, "disk is full");
}

#[tokio::test]
async fn a_user_writes_wherever_a_shell_could_needs_root() {
    for tools in ["gnu", "busybox"] {
        acls_attributes_and_hard_links_stay(Site::new("bed-ops", tools)).await;
        a_running_program_is_replaced(Site::new("bed-ops", tools)).await;
        others_files_and_folders_are_written(Site::new("bed-ops", tools)).await;
    }
}

async fn others_files_and_folders_are_written(site: Site) {
    site.sh("mkdir open; sudo sh -ec 'mkdir closed; mkdir -m 1777 sticky
        for file in closed/own closed/roots sticky/shared open/shared open/foreign-group; do echo old >$file; done
        chown bed-ops closed/own open/foreign-group; chgrp bed-ops */shared; chmod 664 */shared'")
        .await;
    for path in ["closed/own", "sticky/shared", "open/shared", "open/foreign-group"] {
        site.changes_only_content(path).await;
    }
    for path in ["closed/roots", "closed/new"] {
        assert!(site.write(path, "new").await.unwrap_err().message.contains("Permission denied"), "{path}");
    }
    assert_eq!(site.sh("cat closed/*").await, "xxxold\n");
}

#[tokio::test]
async fn root_follows_a_users_link_only_to_what_that_user_owns_needs_root() {
    let (site, any) = (Site::new("bed-ops", "gnu"), Attributes::default());
    let node = &site.node;
    site.sh("sudo sh -ec 'mkdir -m 700 roots; echo old >roots/file; ln -s roots/file by-root; ln -s folder via-root'
        mkdir own; ln -s own to-own; ln -s roots/file file; ln -s roots folder; ln -s roots/new dangling
        ln -s by-root chain")
        .await;
    let is_refused = |result: Result<()>| {
        let message = result.unwrap_err().message;
        assert!(message.contains("is a link to") && message.contains("bed-ops"), "{message}");
    };
    let sink = || tempfile::tempfile().unwrap();
    for path in ["file", "folder/file", "folder/new/file", "dangling", "chain", "via-root/file"] {
        is_refused(node.look(path, true, WHOLE).await.map(drop));
        is_refused(node.resolve(path, true).await.map(drop));
        is_refused(node.entries(path, true).await.map(drop));
        is_refused(node.download(path, true, sink()).await);
        let writes = SIZES.map(|size| Edit::Write { content: vec![b'x'; size], existing: None });
        for edit in writes.into_iter().chain([Edit::SetAttributes, Edit::MakeDirectory]) {
            is_refused(edit_as(node, true, path, &mode(0o666), edit).await);
        }
    }
    is_refused(node.look("folder/file", true, Look::default()).await.map(drop));
    for edit in [Edit::Link { target: "x".into() }, Edit::Remove { recursive: true }] {
        is_refused(edit_as(node, true, "folder/file", &any, edit).await);
    }
    assert_eq!(
        site.sh("sudo sh -c 'ls -A roots; cat roots/file; stat -c %a roots/file'").await,
        "file\nold\n644\n"
    );

    for path in ["by-root", "to-own/file", "to-own/file"] {
        write(node, true, path, &any, b"new").await.unwrap();
    }
    edit_as(node, true, "file", &any, Edit::Remove { recursive: false }).await.unwrap();
    assert_eq!(site.sh("test ! -L file; sudo cat roots/file own/file").await, "newnew");
}

async fn an_interrupted_rewrite_is_finished_by_the_next_run(machine: Machine) {
    machine.write("file", "an old text that is longer");
    std::fs::hard_link(machine.at("file"), machine.at("other-name")).unwrap();
    // `dd` cuts the old text's end off.
    machine.replace_tool(
        "dd",
        r#"cd; read -r _ request _ <"$(ls .garboard/*/*/*/change.*)"; kill -9 "$request""#,
    );
    let old = machine.node("old");
    write(&old, false, "file", &mode(0o604), b"new").await.unwrap_err();
    assert_eq!(machine.read("file"), "newold text that is longer");

    machine.replace_tool("dd", r#"exec /bin/dd "$@""#);
    machine.node("plan").recover(false, &|_| {}).await.unwrap();
    assert_ne!(machine.read("file"), "new");
    let recovered = machine.node("new").recover(true, &|_| {}).await.unwrap();
    assert!(matches!(recovered.changes[0].result, EarlierResult::Exited(0, _)), "{recovered:?}");
    assert_eq!(machine.read("other-name"), "new");
    assert_eq!(machine.at("file").metadata().unwrap().mode() & 0o777, 0o604);
}

async fn an_earlier_runs_draft_is_deleted(machine: Machine) {
    let any = Attributes::default();
    machine.replace_tool("mv", r#"kill -9 "$PPID""#);
    write(&machine.node("old"), false, "folder/file", &any, b"new").await.unwrap_err();
    assert!(names(&machine.at("folder"))[0].starts_with(".garboard."));
    machine.replace_tool("mv", r#"exec /bin/mv "$@""#);
    machine.write("folder/.garboard.of-another-node", "");
    write(&machine.node("new"), false, "folder/file", &any, b"new").await.unwrap();
    assert_eq!(names(&machine.at("folder")), [".garboard.of-another-node", "file"]);
}
