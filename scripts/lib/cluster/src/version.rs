//! A version of Kubernetes.

use std::fmt;

use garboard_sdk::prelude::*;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
#[schemars(with = "String")]
pub struct Version {
    pub major: u32,
    pub minor: u32,
    pub patch: u32,
}

impl Version {
    /// With or without a leading `v`. What a build appends, as in `v1.33.4+dirty`, is ignored.
    pub fn parse(text: &str) -> Option<Self> {
        let numbers = text.trim().trim_start_matches(['v', 'V']).split(['+', '-']).next()?;
        match numbers.split('.').map(|number| number.parse().ok()).collect::<Option<Vec<_>>>()?[..] {
            [major, minor, patch] => Some(Self { major, minor, patch }),
            _ => None,
        }
    }

    /// By its tag, as in `registry.k8s.io/etcd:3.5.21-0`.
    pub fn of_image(image: &str) -> Option<Self> {
        Self::parse(image.split('@').next()?.rsplit_once(':')?.1.split('_').next()?)
    }

    /// The first in what a program printed. Debian's builds append theirs, as in `1.7.24~ds1`.
    pub fn among(words: &str) -> Option<Self> {
        words.split_whitespace().flat_map(|word| word.split('~')).find_map(Self::parse)
    }
}

impl TryFrom<String> for Version {
    type Error = String;

    fn try_from(text: String) -> std::result::Result<Self, String> {
        let exact = Self::parse(&text).filter(|_| !text.contains(['+', '-']));
        exact.ok_or_else(|| format!("`{text}` is not an exact version of Kubernetes, such as 1.37.1"))
    }
}

/// Without the `v`.
impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}.{}", self.major, self.minor, self.patch)
    }
}
