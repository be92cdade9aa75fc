//! `block`: lines between two markers, in a file that is otherwise left alone.

use std::ops::RangeInclusive;

use super::{
    attributes::Attributes,
    destination::Destination,
    edit::{self, IfMissing, Place},
    lines::Lines,
    paths, require,
};
use crate::prelude::*;

const MARKER: &str = "# {mark} GARBOARD MANAGED BLOCK";

#[derive(Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Block {
    /// A relative path starts in the login user's home.
    pub path: String,
    /// The lines between the markers.
    pub text: Option<Value>,
    /// The lines around it, where `{mark}` is BEGIN or END [# {mark} GARBOARD MANAGED BLOCK].
    #[schemars(extend("minLength" = 1))]
    pub marker: Option<String>,
    /// Removes the block and its markers.
    #[serde(default)]
    pub absent: bool,
    /// A regular expression. A new block goes after the last line that matches [the end].
    #[schemars(extend("minLength" = 1))]
    pub after: Option<String>,
    /// A regular expression. A new block goes before the last line that matches; `BOF` is the file's start.
    #[schemars(extend("minLength" = 1))]
    pub before: Option<String>,
    /// Makes the file if it is missing.
    #[serde(default)]
    pub create: bool,
    /// In quotes, such as "0644" [as it is, or 0644].
    #[schemars(extend("minLength" = 1))]
    pub mode: Option<Mode>,
    /// A user's name [as it is].
    #[schemars(extend("minLength" = 1))]
    pub owner: Option<String>,
    /// A group's name [as it is].
    #[schemars(extend("minLength" = 1))]
    pub group: Option<String>,
    /// Shell that must accept the edited file before it is written. `%s` is a file that holds it.
    #[schemars(extend("minLength" = 1))]
    pub validate: Option<String>,
    /// Shows the edit in plans, although the file is private.
    #[serde(default)]
    pub show_diff: bool,
    /// Makes the file private, whatever its mode. It outranks `show_diff`.
    #[serde(default)]
    pub hide_diff: bool,
}

impl Block {
    fn destination(&self) -> Destination<'_> {
        let &Self { mode, show_diff, hide_diff, .. } = self;
        let attributes = Attributes::new(mode, &self.owner, &self.group);
        Destination { path: &self.path, attributes, validate: self.validate.as_deref(), show_diff, hide_diff }
    }

    fn edit(&self) -> Result<Edit<'_>> {
        let marker = self.marker.as_deref().unwrap_or(MARKER);
        let is_marker = marker.contains("{mark}") && !marker.contains(['\n', '\r', '\0']);
        require(is_marker, "marker", "a marker is one line that holds `{mark}`")?;
        let markers = ["BEGIN", "END"].map(|mark| marker.replace("{mark}", mark));

        require(self.absent || self.text.is_some(), "", "`block` needs `text` or `absent: true`")?;
        let text =
            self.text.as_ref().filter(|_| !self.absent).map(edit::lines_of).transpose()?.unwrap_or_default();
        let holds = |marker: &String| text.iter().any(|line| is_same(line.as_bytes(), marker));
        require(!markers.iter().any(holds), "text", "`text` holds the block's own marker")?;
        Ok(Edit { markers, text, place: Place::of(self.after.as_deref(), self.before.as_deref())? })
    }
}

struct Edit<'a> {
    markers: [String; 2],
    /// With no lines, the markers go too.
    text: Vec<&'a str>,
    place: Place,
}

/// An editor may have indented a marker, or trimmed it.
fn is_same(line: &[u8], marker: &str) -> bool {
    line.trim_ascii() == marker.as_bytes().trim_ascii()
}

impl Edit<'_> {
    fn make(&self, lines: &mut Lines) -> Result<()> {
        let [begin, end] = &self.markers;
        match self.find(lines)?.map(RangeInclusive::into_inner) {
            None if self.text.is_empty() => {}
            None => {
                self.place.insert(lines, &[&[begin.as_str()], self.text.as_slice(), &[end.as_str()]].concat())
            }
            Some((first, last)) if self.text.is_empty() => lines.splice(first..last + 1, &[]),
            Some((first, last)) => {
                let old = lines.iter().take(last).skip(first + 1);
                if !old.eq(self.text.iter().map(|line| line.as_bytes())) {
                    lines.splice(first + 1..last, &self.text);
                }
            }
        }
        Ok(())
    }

    /// From marker to marker. A guess at a damaged pair could take in lines that belong to somebody else.
    fn find(&self, lines: &Lines) -> Result<Option<RangeInclusive<usize>>> {
        let [begins, ends] = self.markers.each_ref().map(|marker| lines.find(|line| is_same(line, marker)));
        let describe = |marker: &str, numbers: &[usize]| {
            let shown: Vec<_> = numbers.iter().take(5).map(|number| (number + 1).to_string()).collect();
            match shown.as_slice() {
                [] => format!("`{marker}` is missing"),
                [only] => format!("`{marker}` is on line {only}"),
                _ => format!("`{marker}` is on lines {}", shown.join(", ")),
            }
        };
        match (begins.as_slice(), ends.as_slice()) {
            ([], []) => Ok(None),
            (&[first], &[last]) if first < last => Ok(Some(first..=last)),
            _ => bail!(
                "the block's markers are damaged: {}, and {}. Edit the file so that it has one of each, in that order",
                describe(&self.markers[0], &begins),
                describe(&self.markers[1], &ends),
            ),
        }
    }
}

pub fn check(block: &Block) -> Result<()> {
    paths::check(&block.path)?;
    block.destination().check()?;
    IfMissing::of(block.create, block.absent)?;
    block.edit().map(drop)
}

pub fn converge(call: &Call, block: &Block) -> Result<Changed> {
    let (wanted, if_missing) = (block.edit()?, IfMissing::of(block.create, block.absent)?);
    edit::converge(call, block.destination(), if_missing, |lines| wanted.make(lines))
}
