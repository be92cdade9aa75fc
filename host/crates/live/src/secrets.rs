//! Reading a declared secret from where the operator keeps it.

use std::path::Path;
use std::process::Stdio;

use garboard_effect::{Code, OrCode, Result};
use garboard_environment::SecretSource;
use tokio::io::{AsyncRead, AsyncReadExt};

const LARGEST: u64 = 1 << 20;

pub async fn fetch(source: &SecretSource, folder: &Path) -> Result<Vec<u8>> {
    let text = match source {
        SecretSource::Env(name) => std::env::var_os(name)
            .map(std::ffi::OsString::into_encoded_bytes)
            .ok_or_else(|| Code::Invalid.with(format!("the variable {name} is not set; export it")))?,
        SecretSource::File(path) => {
            let file = tokio::fs::File::open(path).await.or_code(Code::Invalid, path.display())?;
            as_typed(read_bounded(file).await?)
        }
        SecretSource::Sops { file, key } => {
            let mut argv = vec!["sops".to_owned(), "--decrypt".to_owned()];
            argv.extend(key.iter().flat_map(|key| ["--extract".to_owned(), sops_path(key)]));
            argv.push(file.to_string_lossy().into_owned());
            as_typed(output_of(&argv, folder).await?)
        }
        SecretSource::Command(argv) => as_typed(output_of(argv, folder).await?),
    };
    if text.is_empty() {
        return Err(Code::Invalid.with("it is empty; check its source in the environment file"));
    }
    Ok(text)
}

pub fn peek(source: &SecretSource) -> Option<Vec<u8>> {
    match source {
        SecretSource::Env(name) => std::env::var_os(name).map(std::ffi::OsString::into_encoded_bytes),
        SecretSource::File(path) => {
            path.metadata().ok().filter(|about| about.is_file() && about.len() <= LARGEST)?;
            std::fs::read(path).ok().map(as_typed)
        }
        SecretSource::Sops { .. } | SecretSource::Command(_) => None,
    }
}

/// A secret of one line loses what editors and `echo` put around it. A longer one is kept as it is.
fn as_typed(text: Vec<u8>) -> Vec<u8> {
    match std::str::from_utf8(&text)
        .map(|text| text.trim_start_matches('\u{feff}').trim_end_matches(['\r', '\n']))
    {
        Ok(line) if !line.contains('\n') => line.into(),
        _ => text,
    }
}

/// `a.b.0` in sops' own notation, which is accepted as it is too.
fn sops_path(key: &str) -> String {
    if key.starts_with('[') {
        return key.to_owned();
    }
    let step = |step: &str| match step.parse::<usize>() {
        Ok(index) => format!("[{index}]"),
        Err(_) => format!("[{}]", serde_json::Value::from(step)),
    };
    key.split('.').map(step).collect()
}

async fn read_bounded(input: impl AsyncRead + Unpin) -> Result<Vec<u8>> {
    let mut text = Vec::new();
    input.take(LARGEST + 1).read_to_end(&mut text).await.or_code(Code::Invalid, "reading it")?;
    if text.len() as u64 > LARGEST {
        return Err(Code::Limit.with("it is larger than 1 MiB, the limit for a secret"));
    }
    Ok(text)
}

/// The program keeps our terminal, since password managers ask on it.
async fn output_of(argv: &[String], folder: &Path) -> Result<Vec<u8>> {
    let (program, arguments) =
        argv.split_first().ok_or_else(|| Code::Invalid.with("its command is empty"))?;
    let mut child = tokio::process::Command::new(if program.contains('/') {
        folder.join(program)
    } else {
        program.into()
    })
    .args(arguments)
    .current_dir(folder)
    .stdout(Stdio::piped())
    .stderr(Stdio::piped())
    .kill_on_drop(true)
    .spawn()
    .or_code(Code::Invalid, format_args!("starting {program} (is it installed?)"))?;
    let (Some(stdout), Some(stderr)) = (child.stdout.take(), child.stderr.take()) else {
        return Err(Code::Failed.with(format!("{program} has no output")));
    };
    let (text, complaint) = tokio::try_join!(read_bounded(stdout), read_bounded(stderr))?;
    let status = child.wait().await.or_code(Code::Failed, program)?;
    if !status.success() {
        let complaint = String::from_utf8_lossy(&complaint);
        return Err(Code::Invalid.with(format!("{program} failed ({status}): {}", complaint.trim())));
    }
    Ok(text)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_line_is_the_same_however_it_was_saved() {
        for saved in ["pa ss", "pa ss\n", "pa ss\r\n", "\u{feff}pa ss\r\n\r\n"] {
            assert_eq!(as_typed(saved.into()), b"pa ss");
        }
        assert_eq!(as_typed(b"a\nb\n".into()), b"a\nb\n");
        assert_eq!(as_typed(b"\xff\n".into()), b"\xff\n");
    }

    #[test]
    fn dotted_keys_become_sops_paths() {
        assert_eq!(sops_path("db.users.0.pass\"word"), r#"["db"]["users"][0]["pass\"word"]"#);
        assert_eq!(sops_path(r#"["a.b"]"#), r#"["a.b"]"#);
    }
}
