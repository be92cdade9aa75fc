//! The few things that stages read in an X.509 certificate.

use std::time::SystemTime;

use garboard_sdk::prelude::*;

use crate::bootstrap::documents;

/// In DER.
#[derive(PartialEq)]
pub struct Certificate(pub Vec<u8>);

/// The places of fields, after the version.
const VALIDITY: usize = 3;
const PUBLIC_KEY: usize = 5;

impl Certificate {
    /// The first in the text.
    pub fn from_pem(pem: &str) -> Result<Self> {
        let body = pem.split("-----").nth(2).unwrap_or_default();
        Ok(Self(Value::from(body.split_whitespace().collect::<String>()).decode_base64()?.into_bytes()?))
    }

    /// What `--discovery-token-ca-cert-hash` takes: the digest of its public key.
    pub fn key_hash(&self) -> Result<String> {
        let (key, _) = self.field(PUBLIC_KEY).context("the cluster's CA is not an X.509 certificate")?;
        Ok(format!("sha256:{}", documents::digest(key)))
    }

    pub fn end(&self) -> Option<SystemTime> {
        let (_, both) = self.field(VALIDITY)?;
        let written = str::from_utf8(element(both.get(element(both)?.0.len()..)?)?.1).ok()?;
        // Years up to 2049 are written with two digits.
        let century = match written.len() {
            13 if written < "50" => "20",
            13 => "19",
            _ => "",
        };
        let digits = format!("{century}{written}");
        let part = |from: usize, to: usize| digits.get(from..to);
        let (date, time) =
            ([part(0, 4)?, part(4, 6)?, part(6, 8)?], [part(8, 10)?, part(10, 12)?, part(12, 14)?]);
        humantime::parse_rfc3339(&format!("{}T{}Z", date.join("-"), time.join(":"))).ok()
    }

    fn field(&self, place: usize) -> Option<(&[u8], &[u8])> {
        let mut fields = element(element(&self.0)?.1)?.1;
        let has_version = fields.first() == Some(&0xa0);
        for _ in 0..place + usize::from(has_version) {
            fields = fields.get(element(fields)?.0.len()..)?;
        }
        element(fields)
    }
}

/// The first DER element, and its content.
fn element(der: &[u8]) -> Option<(&[u8], &[u8])> {
    let (start, length) = match usize::from(*der.get(1)?) {
        short @ 0..=0x7f => (2, short),
        long @ 0x81..=0x83 => {
            let digits = der.get(2..2 + long - 0x80)?;
            (2 + digits.len(), digits.iter().fold(0, |length, digit| length << 8 | usize::from(*digit)))
        }
        _ => return None,
    };
    Some((der.get(..start + length)?, der.get(start..start + length)?))
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};

    use super::*;

    fn wrapped(tag: u8, content: &[u8]) -> Vec<u8> {
        [&[tag, 0x82], &(content.len() as u16).to_be_bytes()[..], content].concat()
    }

    fn ending(time: &str) -> Certificate {
        let validity =
            wrapped(0x30, &[wrapped(0x17, b"250101000000Z"), wrapped(0x17, time.as_bytes())].concat());
        let fields =
            [wrapped(0xa0, b"3"), wrapped(2, b"1"), wrapped(0x30, b""), wrapped(0x30, b""), validity];
        Certificate(wrapped(0x30, &wrapped(0x30, &fields.concat())))
    }

    #[test]
    fn both_spellings_of_an_end_are_read() {
        let end = |time| humantime::format_rfc3339(ending(time).end().unwrap()).to_string();
        assert_eq!(end("491231235959Z"), "2049-12-31T23:59:59Z");
        assert_eq!(end("991231235959Z"), "1999-12-31T23:59:59Z");
        assert_eq!(end("20500101000000Z"), "2050-01-01T00:00:00Z");
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..Default::default() })]

        #[test]
        fn a_certificate_that_is_cut_short_has_no_end(length in 0..60usize, at in 0..60usize, byte: u8) {
            let mut damaged = ending("300101000000Z");
            damaged.0[at] = byte;
            damaged.end();
            let mut cut = ending("300101000000Z");
            cut.0.truncate(length);
            prop_assert!(cut.end().is_none());
        }
    }
}
