//! A program on the operator's machine that a copied file passes through.

use std::ffi::OsStr;
use std::fs::File;
use std::io::{Seek, Write};
use std::os::fd::AsRawFd;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::process::Stdio;
use std::time::Duration;

use garboard_effect::{Code, OrCode, Result, TAIL_BYTES};
use garboard_gate::whole_lines;
use garboard_shell::Invocation;
use rustix::io::{FdFlags, fcntl_setfd};

/// Unlike other programs it is the host's own child, since only a child can be handed a file with no name.
pub async fn run(invocation: Invocation, folder: &Path, mut input: File, output: File) -> Result<()> {
    let Invocation { mut argv, env, cwd, timeout, scratch_files, .. } = invocation;
    let name = argv.first().and_then(|path| path.rsplit('/').next()).unwrap_or_default().to_owned();
    let attempt = async {
        input.rewind()?;
        let mut command = tokio::process::Command::new(argv.drain(..1).collect::<String>());
        command.envs(env.iter().map(|(name, value)| (name, OsStr::from_bytes(value))));
        let mut inherited = Vec::new();
        for (variable, content) in &scratch_files {
            let mut file = tempfile::tempfile()?;
            file.write_all(content).and_then(|()| file.rewind())?;
            let (placeholder, path) =
                (format!("{{{{{variable}}}}}"), format!("/dev/fd/{}", file.as_raw_fd()));
            argv.iter_mut().filter(|word| **word == placeholder).for_each(|word| word.clone_from(&path));
            command.env(variable, path);
            fcntl_setfd(&file, FdFlags::empty())?;
            inherited.push(file);
        }
        command.args(argv).current_dir(folder.join(cwd.unwrap_or_default())).kill_on_drop(true);
        let child = command.stdin(input).stdout(output).stderr(Stdio::piped()).spawn()?;
        drop(inherited);
        child.wait_with_output().await
    };
    let ended = tokio::time::timeout(timeout.unwrap_or(Duration::MAX), attempt).await;
    let ended = ended.or_code(Code::Timeout, &name)?.or_code(Code::Failed, format_args!("running {name}"))?;
    if ended.status.success() {
        return Ok(());
    }
    let said = String::from_utf8_lossy(whole_lines(&ended.stderr, false, TAIL_BYTES / 4));
    Err(Code::Exited.with(format!("{name} ended with {}: {}", ended.status, said.trim())))
}

/// It goes when it is closed, also if the host is killed.
pub fn nameless() -> Result<File> {
    tempfile::tempfile().or_code(Code::Failed, "making a temporary file; see TMPDIR")
}
