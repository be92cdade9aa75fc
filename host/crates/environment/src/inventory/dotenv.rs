//! .env inventories: `CONTROL_PLANES` and `WORKERS`, or `CP_1` and `WK_1`.

use std::collections::BTreeMap;
use std::path::Path;

use garboard_effect::{CONTROL_PLANE, Result, WORKER};
use indexmap::IndexMap;

use super::Inventory;
use super::shell_words::{self, Variable, is_separator};
use crate::problems::{Problem, Problems, quoted};
use crate::source::Source;
use crate::{Location, Tree};

const LISTS: [(&str, &str); 2] = [("CONTROL_PLANES", CONTROL_PLANE), ("WORKERS", WORKER)];
const NUMBERED: [(&str, &str); 2] = [("CP_", CONTROL_PLANE), ("WK_", WORKER)];

/// The variables of a .env file, less those that depend on a name with no value.
pub fn dotenv_variables(path: &Path) -> Result<BTreeMap<String, String>> {
    let variables = shell_words::parse(&Source::read(path, None)?)?.into_iter();
    Ok(variables.filter(|(_, it)| it.unset.is_none()).map(|(name, it)| (name, it.text)).collect())
}

struct Mention {
    name: String,
    address: String,
    at: Location,
}

pub(super) fn read(source: &Source, problems: &mut Problems) -> Result<Inventory, Problem> {
    let mut nodes = IndexMap::new();
    let mut recognised = false;
    for (key, variable) in &shell_words::parse(source)? {
        let upper = key.to_ascii_uppercase();
        let numbered = NUMBERED.iter().find(|(prefix, _)| {
            upper.strip_prefix(prefix).is_some_and(|number| number.parse::<u64>().is_ok())
        });
        let Some((_, group)) = LISTS.iter().find(|(name, _)| *name == upper).or(numbered) else {
            if let Some((meant, _)) = LISTS.iter().find(|(name, _)| strsim::osa_distance(name, &upper) == 1) {
                problems.warn(&variable.at, format!("`{key}` names no nodes; did you mean `{meant}`?"));
            }
            continue;
        };
        recognised = true;
        if let Some(earlier) = &variable.replaces {
            problems
                .add(&variable.at, format!("`{key}` is set twice, first on line {}; keep one", earlier.line));
        }
        if let Some(unset) = &variable.unset {
            problems.keep(unset.clone());
            continue;
        }
        let mentions = match (numbered, variable.text.trim()) {
            (None, _) => pairs(key, variable, problems),
            (Some(_), "") => {
                problems.add(&variable.at, format!("`{key}` has no address; give one, or remove the line"));
                continue;
            }
            (Some(_), address) => {
                let name = key.to_ascii_lowercase().replace('_', "-");
                vec![Mention { name, address: address.to_owned(), at: variable.locate(0) }]
            }
        };
        for mention in mentions {
            add(&mut nodes, mention, group, problems);
        }
    }
    if !recognised {
        let message = "this inventory names no nodes; set CONTROL_PLANES=\"cp-1=ADDRESS …\" and WORKERS, \
                       or CP_1=ADDRESS and WK_1=ADDRESS";
        return Err(source.whole.problem(message));
    }
    let nodes = nodes.iter().map(|(name, (Mention { address, at, .. }, groups))| {
        let fields = [("address", Tree::text(at, address)), ("groups", Tree::list(at, groups.clone()))];
        (name.as_str(), Tree::map_of(at, fields))
    });
    Ok(Inventory::new(Tree::map_of(&source.whole, nodes)))
}

/// A node may be in both lists, with one address.
fn add(
    nodes: &mut IndexMap<String, (Mention, Vec<Tree>)>,
    mention: Mention,
    group: &str,
    problems: &mut Problems,
) {
    let membership = Tree::text(&mention.at, group);
    let Some((first, groups)) = nodes.get_mut(&mention.name) else {
        nodes.insert(mention.name.clone(), (mention, vec![membership]));
        return;
    };
    let (name, line) = (quoted(&mention.name), first.at.line);
    if first.address != mention.address {
        let (here, there) = (quoted(&mention.address), quoted(&first.address));
        problems
            .add(&mention.at, format!("node {name} is {here} here, but {there} on line {line}; keep one"));
    } else if groups.iter().any(|known| known.as_str() == Some(group)) {
        problems.add(&mention.at, format!("duplicate node {name}, first on line {line}; keep one"));
    } else {
        groups.push(membership);
    }
}

/// A word that starts with `#` comments out the rest of its line, also within quotes.
fn pairs(key: &str, variable: &Variable, problems: &mut Problems) -> Vec<Mention> {
    let mut mentions = Vec::new();
    let (mut offset, mut comment) = (0, false);
    for piece in variable.text.split_inclusive(is_separator) {
        let word = piece.trim_end_matches(is_separator);
        comment |= word.starts_with('#');
        if !comment && !word.is_empty() {
            let at = variable.locate(offset);
            match word.split_once('=').filter(|(name, address)| !name.is_empty() && !address.is_empty()) {
                Some((name, address)) => {
                    mentions.push(Mention { name: name.to_owned(), address: address.to_owned(), at });
                }
                None => problems.add(
                    &at,
                    format!("{} in `{key}` is not NAME=ADDRESS; write it so, with no spaces", quoted(word)),
                ),
            }
        }
        comment &= !piece.ends_with('\n');
        offset += piece.len();
    }
    mentions
}
