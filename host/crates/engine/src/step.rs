//! A stage in its place in the pipeline.

use std::{collections::HashSet, sync::Arc};

use garboard_effect::{Code, Error, Node, Stage};
use garboard_environment::Placement;

use crate::member::Member;

#[derive(Clone)]
pub(crate) struct Step {
    pub member: Arc<Member>,
    pub stage: Arc<Stage>,
    /// `ID/STAGE`.
    pub name: String,
    /// `ID/GROUP`.
    pub group: Option<String>,
    /// Its own rolling group, or the one that it was put inside.
    pub rolling: Option<Arc<Rolling>>,
    /// The names of what it replaces or has joined, which select it too.
    pub aliases: Vec<String>,
    /// The full name of what it stands in place of.
    pub replaces: Option<String>,
    /// The nodes on which a replacement stands in for it.
    pub replaced_on: Arc<HashSet<String>>,
    /// It is a stage of `apply` that came into this action with its target.
    pub follows: bool,
    /// By `skip:`. It keeps its place until `--from` has been looked up.
    pub skipped: bool,
}

pub(crate) struct Rolling {
    /// `ID/GROUP`.
    pub name: String,
    pub batch: usize,
    /// As its module listed them. They decide its nodes, whatever is replaced, added or left out.
    pub own_steps: Vec<Step>,
}

impl Rolling {
    /// `steps` are those that run in it.
    pub fn disrupts(&self, steps: &[Arc<Step>]) -> bool {
        self.own_steps.iter().chain(steps.iter().map(Arc::as_ref)).any(|step| step.stage.disruptive)
    }
}

impl Step {
    pub fn new(member: &Arc<Member>, stage: Stage) -> Self {
        Self {
            name: format!("{}/{}", member.id, stage.name),
            group: stage.group.as_ref().map(|group| format!("{}/{group}", member.id)),
            member: member.clone(),
            stage: Arc::new(stage),
            rolling: None,
            aliases: Vec::new(),
            replaces: None,
            replaced_on: Arc::default(),
            follows: false,
            skipped: false,
        }
    }

    pub fn own_names(&self) -> impl Iterator<Item = &String> {
        [&self.name, &self.member.id].into_iter().chain(&self.group)
    }

    pub fn is_part_of(&self, name: &str) -> bool {
        self.own_names().any(|own| own == name)
    }

    /// The narrowest of its workflow's placements that names it.
    pub fn placement(&self) -> Option<&Placement> {
        let of = |part| self.member.entry.placement.iter().find(|it| it.part.as_ref() == part);
        of(Some(&self.stage.name)).or_else(|| of(self.stage.group.as_ref())).or_else(|| of(None))
    }

    pub fn answers_to(&self, name: &str) -> bool {
        self.is_part_of(name) || self.aliases.iter().any(|alias| alias == name)
    }

    /// Whether both are in one rolling group.
    pub fn rolls_with(&self, other: &Self) -> bool {
        self.rolling
            .as_ref()
            .zip(other.rolling.as_ref())
            .is_some_and(|(ours, theirs)| Arc::ptr_eq(ours, theirs))
    }

    /// Gives its file and line to a mistake in the stage's own part of the settings.
    pub fn locate(&self, error: Error) -> Error {
        let pointer = error.details.as_ref().and_then(|details| details.get("pointer")?.as_str());
        match pointer.zip(self.stage.settings_at.as_ref()).filter(|_| error.code == Code::Invalid) {
            Some((pointer, part)) => {
                let at = self.member.entry.locate(&format!("/with{part}{pointer}"));
                Error { details: None, ..error }.context(at)
            }
            None => error,
        }
    }

    pub fn runs_once(&self) -> bool {
        self.stage.nodes.is_none()
    }

    pub fn selects(&self, node: &Node) -> bool {
        self.stage.nodes.as_ref().is_some_and(|selectors| node.matches_any(selectors))
            && node.matches_any(&self.member.entry.nodes)
            && !self.replaced_on.contains(&node.name)
    }
}
