//! Secrets get where a module sends them, and nowhere else.

mod everywhere;
mod handles;
mod kubernetes;
mod merge;
mod private_files;
mod search;
mod sources;

/// With what a shell, a URL and JSON each escape.
const TOKEN: &str = r#"Zq7xK2mVw9Ad p&s'"Lr4Tb8Yc1HnQe5"#;

const DECLARED: &str = "secrets: { token: { file: token.txt } }\n";
