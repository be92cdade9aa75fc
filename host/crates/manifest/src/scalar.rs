//! What a scalar means to kubectl: YAML 1.1 as go-yaml v2 resolves it, then passed through Go's JSON.

use base64::Engine;
use base64::engine::{GeneralPurpose, GeneralPurposeConfig};
use serde_json::Value as Json;

use crate::problem::Cause;

#[derive(Debug, Clone)]
pub enum Scalar {
    Null,
    Bool(bool),
    Int(i64),
    Float(f64),
    Text(String),
    /// `<<`, which as a key merges other maps into its own.
    Merge,
}

impl Scalar {
    /// `is_plain` says that the text was written with no quotes, and not as a block.
    pub fn resolve(text: String, tag: Option<&str>, is_plain: bool) -> Result<Self, Cause> {
        let Some(tag) = tag else {
            return Ok(is_plain.then(|| Self::of_plain(&text)).flatten().unwrap_or(Self::Text(text)));
        };
        match (tag.strip_prefix("tag:yaml.org,2002:").unwrap_or_default(), Self::of_plain(&text)) {
            ("binary", _) => binary(&text).map(Self::Text),
            ("float", Some(Self::Int(number))) => Ok(Self::Float(number as f64)),
            ("null", Some(scalar @ Self::Null))
            | ("bool", Some(scalar @ Self::Bool(_)))
            | ("int", Some(scalar @ Self::Int(_)))
            | ("float", Some(scalar @ Self::Float(_)))
            | ("merge", Some(scalar @ Self::Merge)) => Ok(scalar),
            ("int", Some(scalar @ Self::Float(_))) if integer(&text.replace('_', "")).is_some() => Ok(scalar),
            ("null" | "bool" | "int" | "float", _) => {
                Err(Cause::Invalid("this value is not of the type that its tag names"))
            }
            _ => Ok(Self::Text(text)),
        }
    }

    /// `None` for a string, as timestamps and sexagesimals are.
    fn of_plain(text: &str) -> Option<Self> {
        Some(match text {
            "" | "~" | "null" | "Null" | "NULL" => Self::Null,
            "y" | "Y" | "yes" | "Yes" | "YES" | "true" | "True" | "TRUE" | "on" | "On" | "ON" => {
                Self::Bool(true)
            }
            "n" | "N" | "no" | "No" | "NO" | "false" | "False" | "FALSE" | "off" | "Off" | "OFF" => {
                Self::Bool(false)
            }
            ".nan" | ".NaN" | ".NAN" => Self::Float(f64::NAN),
            ".inf" | ".Inf" | ".INF" | "+.inf" | "+.Inf" | "+.INF" => Self::Float(f64::INFINITY),
            "-.inf" | "-.Inf" | "-.INF" => Self::Float(f64::NEG_INFINITY),
            "<<" => Self::Merge,
            _ => match text.as_bytes()[0] {
                b'0'..=b'9' | b'+' | b'-' => {
                    let digits = text.replace('_', "");
                    integer(&digits).or_else(|| float(&digits))?
                }
                // After a leading point, an underscore must stand between two digits.
                b'.' => {
                    let is_digit = |at: usize| text.as_bytes().get(at).is_some_and(u8::is_ascii_digit);
                    let is_tidy = text.match_indices('_').all(|(at, _)| is_digit(at - 1) && is_digit(at + 1));
                    float(&text.replace('_', "")).filter(|_| is_tidy)?
                }
                _ => return None,
            },
        })
    }

    pub fn into_value(self) -> Result<Json, Cause> {
        Ok(match self {
            Self::Null => Json::Null,
            Self::Bool(value) => value.into(),
            Self::Int(number) => number.into(),
            Self::Float(number) if !number.is_finite() => {
                return Err(Cause::Invalid(
                    "Kubernetes takes no infinite number or NaN; put the value in quotes",
                ));
            }
            // Go writes a whole number with no point, so the server takes 1.0 and 1e3 as integers.
            Self::Float(number) => {
                let digits = number.to_string();
                let whole =
                    digits.parse::<i64>().map(Json::from).or_else(|_| digits.parse::<u64>().map(Json::from));
                whole.unwrap_or(number.into())
            }
            Self::Text(text) => text.into(),
            Self::Merge => "<<".into(),
        })
    }

    pub fn into_key(self) -> Result<String, Cause> {
        Ok(match self {
            Self::Null => return Err(Cause::Invalid("a key is empty or null; put it in quotes")),
            Self::Bool(value) => value.to_string(),
            Self::Int(number) => number.to_string(),
            Self::Float(number) => float_key(number as f32),
            Self::Text(text) => text,
            Self::Merge => "<<".into(),
        })
    }
}

/// An integer as Go's source code has them. One that needs all of 64 unsigned bits ends as a float.
fn integer(text: &str) -> Option<Scalar> {
    let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
    let (radix, digits) = match unsigned.as_bytes() {
        [b'0', b'x' | b'X', ..] => (16, &unsigned[2..]),
        [b'0', b'o' | b'O', ..] => (8, &unsigned[2..]),
        [b'0', b'b' | b'B', ..] => (2, &unsigned[2..]),
        [b'0', ..] => (8, unsigned),
        _ => (10, unsigned),
    };
    if digits.starts_with(['+', '-']) {
        // go-yaml takes a sign after this one prefix.
        return i64::from_str_radix(text.strip_prefix("0b")?, 2).ok().map(Scalar::Int);
    }
    let size = u64::from_str_radix(digits, radix).ok()?;
    let number = if text.starts_with('-') { -i128::from(size) } else { size.into() };
    match i64::try_from(number) {
        Ok(number) => Some(Scalar::Int(number)),
        Err(_) => (unsigned == text).then_some(Scalar::Float(size as f64)),
    }
}

/// A number that overflows is a string, and so are the words that Rust would take for numbers.
fn float(text: &str) -> Option<Scalar> {
    text.parse().ok().filter(|number: &f64| number.is_finite()).map(Scalar::Float)
}

/// Go's shortest `%g`, with YAML's words for what isn't finite.
fn float_key(number: f32) -> String {
    let scientific = format!("{number:e}");
    match scientific.split_once('e').map(|(digits, power)| (digits, power.parse().unwrap_or(0))) {
        Some((_, -4..6)) => number.to_string(),
        Some((digits, power)) => format!("{digits}e{power:+03}"),
        None if number.is_nan() => ".nan".into(),
        None => scientific.replace("inf", ".inf"),
    }
}

/// The decoded bytes as a string, in which each byte that isn't UTF-8 becomes U+FFFD.
fn binary(text: &str) -> Result<String, Cause> {
    let lenient = GeneralPurposeConfig::new().with_decode_allow_trailing_bits(true);
    let bytes = GeneralPurpose::new(&base64::alphabet::STANDARD, lenient)
        .decode(text.replace(['\r', '\n'], ""))
        .map_err(|_| Cause::Invalid("this value is tagged as binary, and is not base64"))?;
    Ok(bytes
        .utf8_chunks()
        .flat_map(|chunk| chunk.valid().chars().chain(chunk.invalid().iter().map(|_| '\u{fffd}')))
        .collect())
}
