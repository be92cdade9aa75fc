//! A scratch root. Three things keep a script inside it: the script takes every path from its caller; PATH holds
//! only readers and stub.sh, which refuses an argument with any other path; and a test that is root runs it as nobody.
//! The stub doesn't see redirections or the shell's builtins, so read a script's before you run it here.

use std::{
    collections::BTreeMap,
    fs,
    os::unix::{
        fs::{MetadataExt, PermissionsExt, lchown, symlink},
        net::UnixListener,
        process::CommandExt,
    },
    path::{Path, PathBuf},
    process::{Command, Stdio},
};

const READERS: &str = "awk cat cmp cut date find grep readlink sed sort";
/// The stub passes these on to the real program.
const FILE_TOOLS: &str = "cp ln mkdir mv rm rmdir tar touch";
const FAKES: &str = "ctr end-process ip ip6tables-save iptables-restore iptables-save kubeadm pgrep sleep systemctl umount update-trust";
const NOBODY: u32 = 65534;

pub struct Root {
    _folder: tempfile::TempDir,
    scratch: PathBuf,
    /// How many changes the scripts may make before they are cut off.
    pub cut_after: usize,
    /// A shell pattern for the change that fails.
    pub failing: &'static str,
}

impl Root {
    pub fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let scratch = folder.path().canonicalize().unwrap();
        let at = |name: &str| scratch.join(name);
        for name in ["bin", "tools", "root/disks", "root/run"] {
            fs::create_dir_all(at(name)).unwrap();
        }
        for (name, text) in [("stub", include_str!("stub.sh")), ("log", ""), ("count", "0\n")] {
            fs::write(at(name), text).unwrap();
        }
        fs::set_permissions(at("stub"), fs::Permissions::from_mode(0o755)).unwrap();
        for (names, folder) in [(READERS, "bin"), (FILE_TOOLS, "tools")] {
            for name in names.split(' ') {
                let real = ["/usr/bin", "/bin"].map(|folder| Path::new(folder).join(name));
                symlink(real.iter().find(|path| path.exists()).expect(name), at(folder).join(name)).unwrap();
            }
        }
        for name in FILE_TOOLS.split(' ').chain(FAKES.split(' ')) {
            symlink(at("stub"), at("bin").join(name)).unwrap();
        }
        UnixListener::bind(at("root/run/socket")).unwrap();
        let root = Self { _folder: folder, scratch, cut_after: 1000, failing: "nothing" };
        for name in ["containers", "images", "tasks", "rules", "vip", "kubelet"] {
            root.write(&format!("/stubs/{name}"), "");
        }
        root
    }

    /// Where a node's path is.
    pub fn at(&self, path: &str) -> String {
        format!("{}/root{path}", self.scratch.display())
    }

    pub fn write(&self, path: &str, text: &str) {
        let path = PathBuf::from(self.at(path));
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }

    pub fn read(&self, path: &str) -> Option<String> {
        fs::read_to_string(self.at(path)).ok()
    }

    /// Every file and link, by its path on the node.
    pub fn files(&self) -> BTreeMap<String, String> {
        let root = self.at("");
        let is_file = |path: &&PathBuf| path.is_symlink() || path.is_file();
        let entry = |path: &PathBuf| {
            let text = fs::read_to_string(path).unwrap_or_default();
            (path.to_str().unwrap().replace(&root, ""), text.replace(&root, ""))
        };
        below(root.as_ref()).iter().filter(is_file).map(entry).collect()
    }

    /// The changes so far, with the node's paths.
    pub fn log(&self) -> Vec<String> {
        let log = fs::read_to_string(self.scratch.join("log")).unwrap();
        log.replace(&self.at(""), "").lines().map(String::from).collect()
    }

    /// Each of these is in a later change than the one before it.
    #[track_caller]
    pub fn assert_order(&self, parts: &[&str]) {
        let log = self.log();
        let first = |part: &&str| log.iter().position(|line| line.contains(part)).expect(part);
        assert!(parts.iter().map(first).is_sorted_by(|a, b| a < b), "{parts:?} in {log:#?}");
    }

    /// Gives what the script printed, or else its complaint.
    pub fn run(
        &self,
        script: &str,
        arguments: &[&str],
        variables: &[(&str, &str)],
    ) -> Result<String, String> {
        let mut command = Command::new("/bin/sh");
        command.args(["-c", script, "sh"]).args(arguments).current_dir(self.at("")).stdin(Stdio::null());
        command.env_clear().env("PATH", self.scratch.join("bin")).env("SCRATCH", &self.scratch);
        command
            .env("ROOT", self.at(""))
            .env("SOCKET", self.at("/run/socket"))
            .envs(variables.iter().copied());
        command.env("CUT", self.cut_after.to_string()).env("FAIL", self.failing);
        if [0, NOBODY].contains(&self.scratch.metadata().unwrap().uid()) {
            below(&self.scratch).iter().for_each(|path| lchown(path, Some(NOBODY), Some(NOBODY)).unwrap());
            command.uid(NOBODY).gid(NOBODY);
        }
        let output = command.output().unwrap();
        assert_eq!(fs::read_to_string(self.scratch.join("escapes")).ok(), None, "it named a path outside");
        let text = |bytes| String::from_utf8(bytes).unwrap().replace(&self.at(""), "");
        if output.status.success() { Ok(text(output.stdout)) } else { Err(text(output.stderr)) }
    }
}

/// The path and all below it. No link is followed.
fn below(path: &Path) -> Vec<PathBuf> {
    let mut all = vec![path.to_owned()];
    if path.symlink_metadata().unwrap().is_dir() {
        all.extend(fs::read_dir(path).unwrap().flat_map(|entry| below(&entry.unwrap().path())));
    }
    all
}
