//! What a plan observed, saved so that a later plan needs no connection, program or secret.
//!
//! Each distinct secret text becomes a numbered marker, the same in questions and answers. A replay
//! uses the markers as the secrets' text, so what was equal stays equal. docs/ci.md has the format.

mod earlier;
mod markers;
mod question;
mod recorder;
mod replay;

use std::collections::{BTreeMap, HashMap};
use std::io::Read;
use std::path::Path;

use garboard_effect::{Code, Node, OrCode, Result};
use serde::{Deserialize, Serialize};
use serde_json::Value as Json;

pub use recorder::Recorder;
pub use replay::Replay;

const FORMAT: u32 = 1;
const FILE: &str = "recording.json";
const LARGEST: u64 = 256 << 20;
const MARKER_START: &str = "__secret_";

pub fn has_marker(text: &[u8]) -> bool {
    text.windows(MARKER_START.len()).any(|window| window == MARKER_START.as_bytes())
}

#[derive(Serialize, Deserialize)]
struct Stored {
    format: u32,
    environment: String,
    nodes: Vec<Node>,
    /// Each declared secret's stand-in.
    secrets: BTreeMap<String, question::Bytes>,
    observations: Vec<Observation>,
}

#[derive(Serialize, Deserialize)]
struct Observation {
    question: Json,
    answer: Result<Json>,
}

pub struct Recording {
    pub environment: String,
    pub nodes: Vec<Node>,
    secrets: BTreeMap<String, question::Bytes>,
    /// By the question's JSON text.
    answers: HashMap<String, Result<Json>>,
}

impl Recording {
    pub fn load(folder: &Path) -> Result<Self> {
        let path = folder.join(FILE);
        let invalid = |cause: String| {
            Code::Invalid.with(format!(
                "{}: {cause}; `garboard record -o {}` makes a new one",
                path.display(),
                folder.display()
            ))
        };
        let mut text = String::new();
        let read =
            std::fs::File::open(&path).and_then(|file| file.take(LARGEST + 1).read_to_string(&mut text));
        if read.map_err(|error| invalid(error.to_string()))? as u64 > LARGEST {
            return Err(invalid("it is larger than 256 MiB, the limit for a recording".into()));
        }
        let text = text.trim_start_matches('\u{feff}');

        #[derive(Deserialize)]
        struct Header {
            format: u32,
        }
        let damaged = |error: serde_json::Error| invalid(format!("it is damaged ({error})"));
        let Header { format } = serde_json::from_str(text).map_err(damaged)?;
        if format != FORMAT {
            let cause =
                format!("it has format {format}, and this garboard reads format {FORMAT}; upgrade garboard");
            return Err(Code::Invalid.with(format!("{}: {cause}", path.display())));
        }
        let Stored { environment, nodes, secrets, observations, .. } =
            serde_json::from_str(text).map_err(damaged)?;
        let answers = observations.into_iter().map(|seen| (seen.question.to_string(), seen.answer)).collect();
        Ok(Self { environment, nodes, secrets, answers })
    }

    pub(crate) fn stand_ins(&self) -> BTreeMap<String, Vec<u8>> {
        self.secrets.iter().map(|(name, text)| (name.clone(), text.0.clone())).collect()
    }
}

fn save(folder: &Path, stored: &Json) -> Result<()> {
    let path = folder.join(FILE);
    let write = || {
        std::fs::create_dir_all(folder)?;
        let mut file = std::io::BufWriter::new(tempfile::NamedTempFile::new_in(folder)?);
        serde_json::to_writer_pretty(&mut file, stored)?;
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
