//! A placed stage goes where its target goes: into every action that has the target, and no other.

use std::{collections::HashMap, sync::Arc};

use garboard_effect::{APPLY, Code, Result};
use garboard_environment::Placement;

use crate::{
    listing::{ANY_ACTION, Lister},
    member::Member,
    names::{Breadth, Names},
    step::Step,
};

pub(crate) struct Following<'a> {
    pub lister: &'a Lister<'a>,
    pub action: &'a str,
    pub chosen: Option<&'a [String]>,
}

impl Following<'_> {
    /// Adds to the workflows' own stages those of `apply` whose targets are here, or come to be.
    pub async fn gather(&self, own: Vec<Step>) -> Result<Vec<Step>> {
        if self.action == APPLY {
            return Ok(own);
        }
        let members = self.lister.members;
        let placed =
            members.iter().flat_map(|member| member.entry.placement.iter().map(move |it| (member, it)));
        let mut waiting: Vec<_> = placed.filter(|(member, it)| !self.has_chosen(member, it, &own)).collect();
        let (mut steps, mut lent, mut followed) = (own.clone(), HashMap::new(), Vec::new());
        loop {
            let names = Names::of(members, &steps);
            let found = waiting.iter().enumerate().find_map(|(index, (member, placement))| {
                let (name, breadth) = names.find(&placement.target, Some(&member.id)).ok()??;
                // A whole workflow is in nearly every action, so naming one only gives an order.
                let is_it =
                    |step: &&Step| step.is_part_of(name) && (breadth != Breadth::Workflow || step.follows);
                Some((index, steps.iter().find(is_it)?, breadth))
            });
            let Some((index, target, breadth)) = found else { return Ok(steps) };
            let (member, placement) = waiting.remove(index);
            if breadth == Breadth::Stage && self.is_namesake(target).await {
                continue;
            }
            if !lent.contains_key(&member.id) {
                lent.insert(
                    &member.id,
                    self.lister.ask(member, APPLY, self.chosen, Some(self.action)).await?,
                );
            }
            followed.push(member.part(placement));
            let of = |member: &Arc<Member>| {
                let own: Vec<_> = own.iter().filter(|step| step.member.id == member.id).cloned().collect();
                self.merge(own, lent.get(&member.id).map_or(&[], Vec::as_slice), &followed)
            };
            steps = members.iter().flat_map(of).collect();
        }
    }

    /// Whether the module has its own idea of what this part does in the action.
    fn has_chosen(&self, member: &Member, placement: &Placement, own: &[Step]) -> bool {
        let part = member.part(placement);
        member.declares(self.action).is_some()
            && (placement.part.is_none() || own.iter().any(|step| step.is_part_of(&part)))
    }

    /// Whether `apply` has another kind of stage by this name: one runs once, and the other on nodes.
    async fn is_namesake(&self, target: &Step) -> bool {
        let applied = self.lister.ask(&target.member, APPLY, self.chosen, None).await.unwrap_or_default();
        applied.iter().any(|step| step.name == target.name && step.runs_once() != target.runs_once())
    }

    /// One workflow's stages. If those that it lends include its own, they give the order of all.
    fn merge(&self, own: Vec<Step>, lent: &[Step], followed: &[String]) -> Vec<Step> {
        let own_form = |step: &Step| own.iter().find(|it| it.name == step.name);
        let follower = |step: &Step| {
            let is_followed = step.placement().is_some_and(|it| followed.contains(&step.member.part(it)));
            (is_followed && own_form(step).is_none()).then(|| Step { follows: true, ..step.clone() })
        };
        let is_among_lent = |step: &Step| {
            step.member.declares(self.action).is_none() && lent.iter().any(|it| it.name == step.name)
        };
        if !own.iter().all(is_among_lent) {
            return own.iter().cloned().chain(lent.iter().filter_map(follower)).collect();
        }
        let in_place = |step: &Step| Some(Step { stage: own_form(step)?.stage.clone(), ..step.clone() });
        lent.iter().filter_map(|step| in_place(step).or_else(|| follower(step))).collect()
    }

    /// Deals with the stages whose targets are only in other actions, which `elsewhere` names.
    ///
    /// A module that declares its actions knows what belongs in them. Where the operator names them, a
    /// stage that names none is left out, and one that names this action is refused.
    pub async fn strand(&self, steps: &[Step], names: &Names, elsewhere: &Names) -> Result<Vec<String>> {
        let (action, mut left_out, mut in_apply) = (self.action, Vec::new(), HashMap::new());
        for step @ Step { member, name, .. } in steps {
            let is_named_by_operator = member.declares(ANY_ACTION).is_some()
                && (action == APPLY || member.declares(action).is_none());
            let Some(placement) = step.placement().filter(|_| is_named_by_operator) else { continue };
            let find =
                |names: &Names| Some(names.find(&placement.target, Some(&member.id)).ok()??.0.to_owned());
            let (None, Some(target)) = (find(names), find(elsewhere)) else { continue };
            if !in_apply.contains_key(&member.id) {
                let following = (action == APPLY).then_some(APPLY);
                in_apply.insert(&member.id, self.lister.ask(member, APPLY, self.chosen, following).await?);
            }
            let is_in_apply = in_apply[&member.id].iter().any(|it| it.name == *name);
            let owner = target.split('/').next().unwrap_or_default();
            if action == APPLY && is_in_apply {
                left_out.push(name.clone());
            } else if action == APPLY || is_in_apply || steps.iter().any(|it| it.member.id == owner) {
                return Err(Code::Invalid.with(format!(
                    "{}: {name} names the action `{action}`, which has no {target} to place it by; choose a \
                     target that `garboard stages {action}` lists, or take `{action}` out of its actions",
                    member.locate(placement)
                )));
            }
        }
        Ok(left_out)
    }
}
