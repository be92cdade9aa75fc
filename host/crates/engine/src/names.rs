//! The names that an operator can give: `ID`, `ID/GROUP`, `ID/STAGE`, or a bare group or stage.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use garboard_effect::{Code, Error, Result};
use garboard_environment::suggest;

use crate::{member::Member, step::Step};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Breadth {
    Stage,
    Group,
    Workflow,
}

/// A full name, and what it names.
pub(crate) type Named<'a> = (&'a str, Breadth);

pub(crate) struct Names(BTreeMap<String, Breadth>);

impl Names {
    pub fn of(members: &[Arc<Member>], steps: &[Step]) -> Self {
        let stages = steps.iter().map(|step| (step.name.clone(), Breadth::Stage));
        // A group takes the name that it shares with one of its stages.
        let groups = steps.iter().filter_map(|step| Some((step.group.clone()?, Breadth::Group)));
        let workflows = members.iter().map(|member| (member.id.clone(), Breadth::Workflow));
        Self(stages.chain(groups).chain(workflows).collect())
    }

    pub fn exact(&self, name: &str) -> Option<Named<'_>> {
        self.0.get_key_value(name).map(|(name, breadth)| (name.as_str(), *breadth))
    }

    /// A bare name means a stage or group of the workflow `last_resort` only if no other has one.
    pub fn find(&self, name: &str, last_resort: Option<&str>) -> Result<Option<Named<'_>>> {
        let exact = self.exact(name);
        if exact.is_some() && Some(name) != last_resort {
            return Ok(exact);
        }
        let (mut others, mut own) = (Vec::new(), None);
        for full in self.0.keys() {
            match full.split_once('/') {
                Some((id, bare)) if bare == name && Some(id) == last_resort => own = self.exact(full),
                Some((_, bare)) if bare == name => others.push(full.as_str()),
                _ => {}
            }
        }
        match others[..] {
            [] => Ok(own.or(exact)),
            [one] => Ok(self.exact(one)),
            _ => {
                Err(Code::Invalid
                    .with(format!("`{name}` could be {}; give the full name", others.join(" or "))))
            }
        }
    }

    pub fn unknown(name: &str, known: &[&Self]) -> Error {
        let full: BTreeSet<&str> =
            known.iter().flat_map(|names| names.0.keys()).map(String::as_str).collect();
        let (id, bare) = name.split_once('/').map_or((None, name), |(id, bare)| (Some(id), bare));
        // Within the right workflow, its id must not make every stage look close.
        let id = id.filter(|id| full.contains(id));
        let in_scope = full.iter().filter_map(|full| match (full.split_once('/'), id) {
            (Some((owner, bare)), _) if id.is_none_or(|id| id == owner) => Some((bare, *full)),
            (None, None) => Some((*full, *full)),
            _ => None,
        });
        let in_scope: BTreeMap<&str, &str> = in_scope.collect();
        let advice = match suggest(bare, in_scope.keys()).and_then(|near| in_scope.get(near)) {
            Some(near) => format!("did you mean `{near}`?"),
            None => "`garboard stages` lists them".to_owned(),
        };
        Code::Invalid.with(format!("no stage, group or workflow is called `{name}`; {advice}"))
    }
}
