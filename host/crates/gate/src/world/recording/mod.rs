//! What a plan observed, saved so that a later plan needs no connection, program or secret.
//!
//! Each distinct secret text becomes a numbered marker, the same in questions and answers. A replay
//! uses the markers as the secrets' text, so what was equal stays equal. docs/ci.md has the format.

mod earlier;
mod fingerprint;
mod markers;
mod notes;
mod question;
mod recorder;
mod replay;

use std::collections::{BTreeMap, HashMap};
use std::fmt::Display;
use std::io::Read;
use std::path::Path;

use garboard_effect::{Code, Error, Node, OrCode, Result};
use garboard_state::format::{Document, decode, versioned};
use serde::{Deserialize, Serialize};
use serde_json::Value as Json;

pub use recorder::Recorder;
pub use replay::Replay;

const FILE: &str = "recording.json";
const LARGEST: u64 = 256 << 20;
const MARKER_START: &str = "__secret_";

pub fn has_marker(text: &[u8]) -> bool {
    text.windows(MARKER_START.len()).any(|window| window == MARKER_START.as_bytes())
}

/// Whether it is one marker, with at most white space around it.
fn is_marker(text: &[u8]) -> bool {
    let number =
        text.trim_ascii().strip_prefix(MARKER_START.as_bytes()).and_then(|it| it.strip_suffix(b"__"));
    number.is_some_and(|number| number.iter().all(u8::is_ascii_digit))
}

#[derive(Serialize, Deserialize)]
struct RecordingFile {
    environment: String,
    nodes: Vec<Node>,
    /// Each declared secret's stand-in.
    secrets: BTreeMap<String, question::Bytes>,
    observations: Vec<Observation>,
}

impl Document for RecordingFile {
    const FORMAT: u32 = 1;
}

#[derive(Serialize, Deserialize)]
struct Observation {
    question: Json,
    /// Of the question as a replay would ask it, where that is private.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    fingerprints: Vec<String>,
    #[serde(with = "WrittenAnswer")]
    answer: Result<Json>,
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
    answers: HashMap<String, Result<Json>>,
    /// The keys of the questions that have fingerprints: by [`question::outline`], and then by those.
    private_questions: HashMap<String, HashMap<String, String>>,
    fingerprints: fingerprint::Fingerprints,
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

fn save(folder: &Path, recording: &RecordingFile) -> Result<()> {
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
