//! A recording's file, and its answers once it is loaded.

use std::collections::{BTreeMap, HashMap};

use garboard_effect::{Node, Result};
use garboard_state::format::{Document, Unreadable, decode};
use serde::{Deserialize, Serialize};
use serde_json::Value as Json;

use super::{fingerprint, question};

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
    pub fn parse(bytes: &[u8]) -> Result<Self, Unreadable> {
        let RecordingFile { environment, nodes, secrets, observations } = decode(bytes)?;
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
