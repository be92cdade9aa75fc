//! Work on secrets without reading them. [`Secret`] and [`Value`] have the transforms as methods.

use crate::{Json, Result, Secret, Value, sys};

/// This many random bytes, as hex text.
pub fn random_hex(bytes: u32) -> Result<Secret> {
    sys::generate(bytes, "hex")
}

/// This many random bytes, as base64 text.
pub fn random_base64(bytes: u32) -> Result<Secret> {
    sys::generate(bytes, "base64")
}

/// This many random bytes.
pub fn random_bytes(bytes: u32) -> Result<Secret> {
    sys::generate(bytes, "raw")
}

/// The parts end to end; a secret if any of them is. [`join!`](crate::join) takes mixed types.
pub fn join(parts: impl IntoIterator<Item = Value>) -> Result<Value> {
    sys::join(&parts.into_iter().collect::<Vec<_>>())
}

/// Joins text, secrets and values: `join!("Bearer ", &token)?`.
#[macro_export]
macro_rules! join {
    ($($part:expr),* $(,)?) => {
        $crate::secrets::join([$($crate::Value::from($part)),*])
    };
}

/// A document as JSON text, which YAML reads too, with each secret in it filled in as a string.
/// It is a secret if it holds any.
pub fn fill_json(document: &Json) -> Result<Value> {
    sys::fill(&document.to_string())
}

macro_rules! transforms {
    ($($(#[$doc:meta])* $name:ident => $how:literal,)*) => {
        impl Value {$(
            $(#[$doc])*
            pub fn $name(&self) -> Result<Self> {
                sys::transform(self, $how)
            }
        )*}

        impl Secret {$(
            $(#[$doc])*
            pub fn $name(&self) -> Result<Self> {
                Value::from(self).$name()?.into_secret()
            }
        )*}
    };
}

transforms! {
    /// Without white space at either end.
    trim => "trim",
    /// Only its last line.
    last_line => "last-line",
    /// Encoded as base64.
    base64 => "base64",
    /// Decoded from base64.
    decode_base64 => "from-base64",
    /// Encoded as hex.
    hex => "hex",
    /// Percent-encoded.
    url_encoded => "url",
    /// As a quoted JSON string, which YAML reads too.
    json_quoted => "json",
    /// As one quoted shell word.
    shell_quoted => "shell",
}

impl Value {
    /// That part of a JSON or YAML document, such as `/users/0/name`.
    pub fn pointer(&self, pointer: &str) -> Result<Self> {
        sys::transform(self, &format!("pointer:{pointer}"))
    }

    /// A JSON or YAML document with `patch` merged into it, as YAML; as it was, if nothing differs.
    ///
    /// Maps merge, and `null` removes a key. In a list, an item with a `name` merges into the one
    /// with that name, or is added. Secrets may stand in the patch wherever a string does. If
    /// there is any secret, the result is one, and counts as joined.
    pub fn merged(&self, patch: &Json) -> Result<Self> {
        sys::merge(self, &patch.to_string())
    }
}

impl Secret {
    /// That part of a JSON or YAML document, such as `/users/0/name`.
    pub fn pointer(&self, pointer: &str) -> Result<Self> {
        Value::from(self).pointer(pointer)?.into_secret()
    }

    /// Makes the host read its source now, so that a preflight finds one that is missing or empty.
    pub fn check(&self) -> Result<()> {
        sys::check(self)
    }

    /// Whether both have the same text. Refused for a secret that holds text of the workflow's own.
    pub fn equals(&self, other: &Self) -> Result<bool> {
        sys::equal(self, other)
    }

    /// The text itself. It needs the permission `Reveal`, and shows in the module's imports.
    pub fn reveal(&self) -> Result<Vec<u8>> {
        sys::reveal(self)
    }
}
