//! Operations, as far as every language can type them. Each name, key and word here is plain.

use super::{BUNDLED, text};

pub struct Module {
    pub owner: String,
    pub operations: Vec<Operation>,
    /// The operations that only the call by name can reach.
    pub left_out: Vec<String>,
}

pub struct Operation {
    pub name: String,
    /// In PascalCase, and unlike the name of any type.
    pub title: String,
    pub summary: String,
    pub needs_node: bool,
    /// The argument that a step may give in place of the map.
    pub short: Option<String>,
    pub arguments: Record,
    pub result: Record,
}

pub struct Record {
    pub name: String,
    /// The required ones come first.
    pub fields: Vec<Field>,
}

pub struct Field {
    pub key: String,
    /// Its description, with any default or example.
    pub about: String,
    pub kind: Kind,
    pub is_required: bool,
    /// Leaving it out means `false` or 0.
    pub defaults_to_zero: bool,
}

pub enum Kind {
    Any,
    Text,
    Whole,
    Number,
    Flag,
    Secret,
    /// Text or a secret.
    Value,
    Words {
        name: String,
        words: Vec<String>,
    },
    List(Box<Kind>),
    OneOrMany(Box<Kind>),
    Map(Box<Kind>),
    Record(Record),
}

impl Module {
    pub fn is_bundled(&self) -> bool {
        self.owner == BUNDLED
    }

    /// What its package or its prefix is named after.
    pub fn stem(&self) -> &str {
        if self.is_bundled() { "ops" } else { self.owner.trim_start_matches("builtin:") }
    }

    /// The text of a file's first comment.
    pub fn heading(&self) -> String {
        let mut heading =
            format!("The operations of {}. Made by `garboard inspect --wrappers`: do not edit.", self.owner);
        if !self.left_out.is_empty() {
            heading += &format!(" Call these by their names: {}.", self.left_out.join(", "));
        }
        heading
    }
}

impl Record {
    /// The records and lists of words within it, each before whatever holds it.
    pub fn inner(&self) -> Vec<&Kind> {
        let mut found = Vec::new();
        for field in &self.fields {
            let mut kind = &field.kind;
            while let Kind::List(item) | Kind::OneOrMany(item) | Kind::Map(item) = kind {
                kind = item;
            }
            match kind {
                Kind::Record(record) => found.extend(record.inner().into_iter().chain([kind])),
                Kind::Words { .. } => found.push(kind),
                _ => {}
            }
        }
        found
    }

    pub fn inner_records(&self) -> impl Iterator<Item = &Record> {
        self.inner().into_iter().filter_map(|kind| match kind {
            Kind::Record(record) => Some(record),
            _ => None,
        })
    }
}

impl Field {
    /// A plan knows this one, and a handler that was not owed gives it too.
    pub fn is_changed(&self) -> bool {
        self.key == "changed" && matches!(self.kind, Kind::Flag)
    }

    /// For a language whose types say neither which words it takes nor that it is required.
    pub fn about_in_full(&self) -> String {
        let words = match &self.kind {
            Kind::Words { words, .. } => format!(" One of {}.", text::quoted(words, ", ")),
            _ => String::new(),
        };
        format!("{}{words}{}", self.about, if self.is_required { " Required." } else { "" })
    }
}
