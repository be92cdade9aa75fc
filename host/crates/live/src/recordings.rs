//! The file that holds a recording.

use std::fmt::Display;
use std::io::{self, BufWriter, Read, Write};
use std::path::Path;

use garboard_effect::{Code, Error, OrCode, Result};
use garboard_gate::{Recording, WriteContent};

const FILE: &str = "recording.json";
const LARGEST: u64 = 256 << 20;

pub fn load_recording(folder: &Path) -> Result<Recording> {
    let (path, mut bytes) = (folder.join(FILE), Vec::new());
    let location = path.display().to_string();
    let hint = format!("`garboard record -o {}` makes a new one", folder.display());
    let invalid = |cause: &dyn Display| Code::Invalid.with(format!("{location}: {cause}; {hint}"));
    let read = std::fs::File::open(&path).and_then(|file| file.take(LARGEST + 1).read_to_end(&mut bytes));
    if read.map_err(|cause| invalid(&cause))? as u64 > LARGEST {
        return Err(invalid(&"it is larger than 256 MiB, the limit for a recording"));
    }
    Recording::parse(&bytes)
        .map_err(|unreadable| Error { code: Code::Invalid, ..unreadable.at(&location, &hint) })
}

pub fn save(folder: &Path, write: WriteContent<'_>) -> Result<()> {
    let path = folder.join(FILE);
    let attempt = || {
        std::fs::create_dir_all(folder)?;
        let mut file = BufWriter::new(tempfile::NamedTempFile::new_in(folder)?);
        write(&mut file)?;
        file.write_all(b"\n")?;
        let file = file.into_inner()?;
        if file.as_file().metadata()?.len() > LARGEST {
            return Err(io::Error::other(
                "it would be larger than 256 MiB; narrow it with --nodes or --only",
            ));
        }
        file.as_file().sync_all()?;
        file.persist(&path).map(drop).map_err(io::Error::from)
    };
    attempt().or_code(Code::Failed, format_args!("saving {}", path.display()))
}
