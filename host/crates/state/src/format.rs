//! The versioned JSON that every stored document and journal line is.

use garboard_effect::{Code, Error, OrCode, Result};
use serde::{Deserialize, Serialize, de::DeserializeOwned};

const FORMAT: u32 = 1;

pub(crate) enum Unreadable {
    Newer(u32),
    Damaged(serde_json::Error),
}

impl Unreadable {
    /// `cure` says what to do about damage.
    pub fn at(self, place: &str, cure: &str) -> Error {
        Code::Failed.with(match self {
            Self::Newer(format) => format!(
                "{place} has format {format}, from a newer Garboard, and this one reads format {FORMAT}; \
                 upgrade Garboard"
            ),
            Self::Damaged(cause) => format!("{place} is damaged ({cause}); {cure}"),
        })
    }
}

/// One line, with its end.
pub(crate) fn encode(body: &impl Serialize) -> Result<Vec<u8>> {
    #[derive(Serialize)]
    struct Versioned<'a, T> {
        format: u32,
        #[serde(flatten)]
        body: &'a T,
    }
    let mut line =
        serde_json::to_vec(&Versioned { format: FORMAT, body }).or_code(Code::Failed, "encoding state")?;
    line.push(b'\n');
    Ok(line)
}

/// The version is read first, since a newer document may have any shape.
pub(crate) fn decode<T: DeserializeOwned>(bytes: &[u8]) -> Result<T, Unreadable> {
    #[derive(Deserialize)]
    struct Version {
        format: u32,
    }
    let bytes = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes);
    let Version { format } = serde_json::from_slice(bytes).map_err(Unreadable::Damaged)?;
    if format > FORMAT {
        return Err(Unreadable::Newer(format));
    }
    serde_json::from_slice(bytes).map_err(Unreadable::Damaged)
}
