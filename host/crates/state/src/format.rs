//! The versioned JSON that every stored document and journal line is. docs/compatibility.md lists
//! them, and says how one may change.

use garboard_effect::{Code, Error, OrCode, Result};
use serde::{Deserialize, Serialize, de::DeserializeOwned};

/// Stored as a JSON object with a `format`. The names of its fields and variants, at any depth, are
/// part of that format.
pub trait Document {
    /// The format that is written. Each earlier one must still be read.
    const FORMAT: u32;
}

pub enum Unreadable {
    Newer { found: u32, known: u32 },
    Damaged(serde_json::Error),
}

impl Unreadable {
    /// `hint` says what to do about damage.
    pub fn at(self, location: &str, hint: &str) -> Error {
        Code::Failed.with(match self {
            Self::Newer { found, known } => format!(
                "{location} has format {found}, from a newer Garboard, and this one reads format {known}; \
                 upgrade Garboard"
            ),
            Self::Damaged(cause) => format!("{location} is damaged ({cause}); {hint}"),
        })
    }
}

/// The document, with its format in front.
pub fn versioned<T: Document + Serialize>(body: &T) -> impl Serialize {
    #[derive(Serialize)]
    struct Versioned<'a, T> {
        format: u32,
        #[serde(flatten)]
        body: &'a T,
    }
    Versioned { format: T::FORMAT, body }
}

/// One line, with its end.
pub fn encode(body: &(impl Document + Serialize)) -> Result<Vec<u8>> {
    let mut line = serde_json::to_vec(&versioned(body)).or_code(Code::Failed, "encoding state")?;
    line.push(b'\n');
    Ok(line)
}

/// Passes over fields that it doesn't know.
pub fn decode<T: Document + DeserializeOwned>(bytes: &[u8]) -> Result<T, Unreadable> {
    read(bytes, T::FORMAT)
}

/// For a document that will be written back. With `deny_unknown_fields`, a field that would be lost
/// is refused instead.
pub(crate) fn decode_whole<T: Document + DeserializeOwned>(bytes: &[u8]) -> Result<T, Unreadable> {
    let mut fields: serde_json::Map<_, _> = read(bytes, T::FORMAT)?;
    fields.remove("format");
    serde_json::from_value(fields.into()).map_err(Unreadable::Damaged)
}

/// The format is read first, since a newer document may have any shape.
fn read<T: DeserializeOwned>(bytes: &[u8], known: u32) -> Result<T, Unreadable> {
    #[derive(Deserialize)]
    struct Version {
        format: u32,
    }
    let bytes = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes);
    let Version { format: found } = serde_json::from_slice(bytes).map_err(Unreadable::Damaged)?;
    if found > known {
        return Err(Unreadable::Newer { found, known });
    }
    serde_json::from_slice(bytes).map_err(Unreadable::Damaged)
}
