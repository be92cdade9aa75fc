//! The languages that have an SDK.

use std::path::Path;

use garboard_effect::{Code, Result};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Language {
    /// Its folder in guest-sdk.
    pub name: &'static str,
    /// The file by which a module's folder is known to be in it.
    marker: &'static str,
}

impl Language {
    pub const ALL: [Self; 5] = [
        Self { name: "rust", marker: "Cargo.toml" },
        Self { name: "python", marker: "app.py" },
        Self { name: "typescript", marker: "package.json" },
        Self { name: "go", marker: "go.mod" },
        Self { name: "c", marker: "module.c" },
    ];

    pub fn named(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|language| language.name.eq_ignore_ascii_case(name))
    }

    pub(crate) fn of(folder: &Path) -> Result<Self> {
        let markers =
            |languages: &[Self]| languages.iter().map(|it| it.marker).collect::<Vec<_>>().join(", ");
        let found: Vec<_> = Self::ALL.into_iter().filter(|it| folder.join(it.marker).is_file()).collect();
        match found[..] {
            [language] => Ok(language),
            [] => Err(Code::Invalid.with(format!(
                "it is no module's folder, as it has none of {}; `garboard new` starts one",
                markers(&Self::ALL)
            ))),
            _ => {
                Err(Code::Invalid
                    .with(format!("its language is unclear; keep only one of {}", markers(&found))))
            }
        }
    }
}
