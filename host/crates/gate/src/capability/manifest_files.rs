//! Reads the local files and folders that a call to apply manifests names, and what its commands print.
//!
//! They never pass through the guest, so the host holds one copy, and the limit on manifests is the only one.

use garboard_effect::{Code, FileKind, ManifestFile, Manifests, Result, Value};
use garboard_manifest::{MOST_BYTES, check_size};
use garboard_shell::{Look, Seen};

use super::exec;
use super::files::{self, Access};
use crate::instance::Guest;

/// Turns `local_paths` and `outputs` into `files`.
pub async fn read(guest: &Guest, manifests: &mut Manifests) -> Result<()> {
    let mut reader = Reader { guest, files: &mut manifests.files, bytes: 0 };
    for path in std::mem::take(&mut manifests.local_paths) {
        if !reader.add_file(&path).await? {
            reader.add_folder(&path).await?;
        }
    }
    for (name, command) in std::mem::take(&mut manifests.outputs) {
        if guest.run.vault().has_stand_ins() {
            return Err(Code::Withheld.with(format!("a recording lacks the manifests of {name}")));
        }
        let text = exec::stdout_for_host(guest, command).await?;
        if let Value::Plain(bytes) = &text {
            reader.bytes = reader.bytes.saturating_add(bytes.len());
        }
        check_size(reader.bytes).map_err(|error| error.context(&name))?;
        reader.files.push(ManifestFile { name: Some(name), text });
    }
    Ok(())
}

struct Reader<'a> {
    guest: &'a Guest,
    files: &'a mut Vec<ManifestFile>,
    /// Of the files read so far.
    bytes: usize,
}

impl Reader<'_> {
    /// False if the path is a folder.
    async fn add_file(&mut self, path: &str) -> Result<bool> {
        let target = files::locate_local(self.guest, path, Access::Read, true)?.into();
        let room = (MOST_BYTES - self.bytes) as u64;
        let look = Look { follow: true, content_up_to: Some(room), ..Look::default() };
        let Some(Seen { metadata, content, .. }) = files::look(self.guest, &target, look).await? else {
            return Err(
                Code::Invalid.with(format!("{path} does not exist; paths start at the environment file"))
            );
        };
        match metadata.kind {
            FileKind::File => {}
            FileKind::Directory => return Ok(false),
            _ => return Err(Code::Failed.with(format!("{path} is a device, pipe or socket, not a file"))),
        }
        let size = content.as_ref().map_or(metadata.size.try_into().unwrap_or(usize::MAX), Vec::len);
        self.bytes = self.bytes.saturating_add(size);
        check_size(self.bytes).map_err(|error| error.context(path))?;
        let text = Value::Plain(content.ok_or_else(|| files::not_known(&target))?);
        self.files.push(ManifestFile { name: Some(path.into()), text });
        Ok(true)
    }

    async fn add_folder(&mut self, path: &str) -> Result<()> {
        let folder = garboard_effect::File { path: path.into(), ..Default::default() };
        let mut has_any = false;
        for name in files::entries(self.guest, &folder).await?.unwrap_or_default() {
            if is_manifest(&name) {
                has_any |= self.add_file(&format!("{}/{name}", path.trim_end_matches('/'))).await?;
            }
        }
        if !has_any {
            return Err(Code::Invalid.with(format!("the folder {path} has no .yaml, .yml or .json file")));
        }
        Ok(())
    }
}

/// Hidden files are other programs' settings, such as `.sops.yaml`, or an editor's leftovers.
fn is_manifest(name: &str) -> bool {
    !name.starts_with('.') && [".yaml", ".yml", ".json"].iter().any(|end| name.to_lowercase().ends_with(end))
}
