//! A recording's file, and its answers once it is loaded.

use std::collections::{BTreeMap, HashMap};
use std::fmt::Display;
use std::io::Read;
use std::path::Path;

use garboard_effect::{Code, Error, Node, OrCode, Result};
use garboard_state::format::{Document, decode, versioned};
use serde::{Deserialize, Serialize};
use serde_json::Value as Json;

use super::{fingerprint, question};

const FILE: &str = "recording.json";
const LARGEST: u64 = 256 << 20;

#[derive(Serialize, Deserialize)]
pub struct RecordingFile {
    pub environment: String,
    pub nodes: Vec<Node>,
    /// Each declared secret's stand-in.
    pub secrets: BTreeMap<String, question::Bytes>,
    pub observations: Vec<Observation>,
}

impl Document for RecordingFile {
    const FORMAT: u32 = 1;
}

#[derive(Serialize, Deserialize)]
pub struct Observation {
    pub question: Json,
    /// Of the question as a replay would ask it, where that is private.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub fingerprints: Vec<String>,
    #[serde(with = "WrittenAnswer")]
    pub answer: Result<Json>,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "std::result::Result")]
enum WrittenAnswer<T, E> {
    #[serde(rename = "ok")]
    Ok(T),
    #[serde(rename = "error")]
    Err(E),
}

pub struct Recording {
    pub environment: String,
    pub nodes: Vec<Node>,
    secrets: BTreeMap<String, question::Bytes>,
    /// By [`question::key`].
    pub(super) answers: HashMap<String, Result<Json>>,
    /// The keys of the questions that have fingerprints: by [`question::outline`], and then by those.
    pub(super) private_questions: HashMap<String, HashMap<String, String>>,
    pub(super) fingerprints: fingerprint::Fingerprints,
}

impl Recording {
    pub fn load(folder: &Path) -> Result<Self> {
        let (path, mut bytes) = (folder.join(FILE), Vec::new());
        let (location, hint) = (
            path.display().to_string(),
            format!("`garboard record -o {}` makes a new one", folder.display()),
        );
        let invalid = |cause: &dyn Display| Code::Invalid.with(format!("{location}: {cause}; {hint}"));
        let read = std::fs::File::open(&path).and_then(|file| file.take(LARGEST + 1).read_to_end(&mut bytes));
        if read.map_err(|cause| invalid(&cause))? as u64 > LARGEST {
            return Err(invalid(&"it is larger than 256 MiB, the limit for a recording"));
        }
        let RecordingFile { environment, nodes, secrets, observations } = decode(&bytes)
            .map_err(|unreadable| Error { code: Code::Invalid, ..unreadable.at(&location, &hint) })?;
        let (mut answers, mut private_questions) = (HashMap::new(), HashMap::<_, HashMap<_, _>>::new());
        for Observation { question, fingerprints, answer } in observations {
            for fingerprint in fingerprints {
                let alike = private_questions.entry(question::outline(&question)).or_default();
                alike.insert(fingerprint, question::key(&question));
            }
            answers.insert(question::key(&question), answer);
        }
        let fingerprints = fingerprint::Fingerprints::new(&environment);
        Ok(Self { environment, nodes, secrets, answers, private_questions, fingerprints })
    }

    pub(crate) fn stand_ins(&self) -> BTreeMap<String, Vec<u8>> {
        self.secrets.iter().map(|(name, text)| (name.clone(), text.0.clone())).collect()
    }
}

pub fn save(folder: &Path, recording: &RecordingFile) -> Result<()> {
    let path = folder.join(FILE);
    let write = || {
        std::fs::create_dir_all(folder)?;
        let mut file = std::io::BufWriter::new(tempfile::NamedTempFile::new_in(folder)?);
        serde_json::to_writer_pretty(&mut file, &versioned(recording))?;
        std::io::Write::write_all(&mut file, b"\n")?;
        let file = file.into_inner()?;
        if file.as_file().metadata()?.len() > LARGEST {
            return Err(std::io::Error::other(
                "it would be larger than 256 MiB; narrow it with --nodes or --only",
            ));
        }
        file.as_file().sync_all()?;
        file.persist(&path).map(drop).map_err(std::io::Error::from)
    };
    write().or_code(Code::Failed, format_args!("saving {}", path.display()))
}
