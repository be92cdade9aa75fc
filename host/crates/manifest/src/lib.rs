//! Reads Kubernetes manifests as kubectl does.
//!
//! `json` and `yaml` each turn text into calls on a `tree::Builder`, and `list` opens what it built.
//! Where kubectl refuses text that has only one meaning, such as a `%YAML` directive, this reads it.

mod json;
mod limits;
mod list;
mod problem;
mod scalar;
mod shield;
mod split;
mod tree;
mod yaml;

use garboard_effect::Result;
pub use limits::{MOST_BYTES, MOST_OBJECTS, check_count, check_size};

/// One object of a manifest.
#[derive(Debug, Clone, PartialEq)]
pub struct Document {
    /// Always a JSON object. Nothing has checked that it has a kind or a name.
    pub object: serde_json::Value,
    /// The line where the object starts, counted from 1.
    pub line: u64,
}

/// Calls `each` with every object of a file, in order, with Lists opened.
///
/// An error may come after some objects have been given. It names a line and a column, and quotes
/// no value. With `is_secret` it doesn't say what the parser expected there either.
pub fn read(text: &[u8], is_secret: bool, mut each: impl FnMut(Document) -> Result<()>) -> Result<()> {
    check_size(text.len())?;
    // As in kubectl, a byte order mark selects UTF-16, and malformed bytes become U+FFFD.
    let (text, ..) = encoding_rs::UTF_8.decode(text);
    let explain = |problem: problem::Problem| problem.into_error(is_secret);
    let mut count = 0;
    let mut give = |tree| {
        list::open(tree, &mut |document| {
            count += 1;
            check_count(count)?;
            each(document)
        })
    };

    let mut builder = tree::Builder::default();
    let mut json = json::Stream::new(&text);
    while let Some(tree) = json.next_tree(&mut builder).map_err(explain)? {
        give(tree)?;
    }
    // What isn't JSON is YAML. If it is neither, and looks like JSON, that parser's complaint is the useful one.
    let json::Stream { text, at, mut complaint, .. } = json;
    for (text, line) in split::documents(text, at.line) {
        let complaint = complaint.take();
        let trees = yaml::parse(text, line, &mut builder)
            .map_err(|problem| explain(complaint.filter(|_| problem.is_syntax()).unwrap_or(problem)))?;
        trees.into_iter().try_for_each(&mut give)?;
    }
    Ok(())
}
