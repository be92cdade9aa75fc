//! `replaces`, `before`, `after` and `skip`.
//!
//! Each placement ties some stages to others, and the order is read off those ties. So it doesn't
//! matter whether a target stands earlier in the file, or is itself moved, replaced or skipped.

use std::{cmp::Reverse, collections::HashSet, sync::Arc};

use garboard_effect::{Code, Error, Node, Result};
use garboard_environment::{Location, Placement, Relation};

use crate::{
    member::Member,
    names::{Breadth, Named, Names},
    replacement,
    step::{Rolling, Step},
};

/// A placement whose stages and target are both in this action.
struct Move<'a> {
    part: Named<'a>,
    relation: Relation,
    target: Named<'a>,
    at: Location,
    /// The nodes that a replacement is for, unless it replaces its target whole.
    covered: Option<HashSet<String>>,
}

/// What the workflows' entries say about one action.
#[derive(Default)]
pub(crate) struct Layout<'a> {
    moves: Vec<Move<'a>>,
    skipped: Vec<&'a str>,
    nodes: &'a [Node],
    /// Names that this action lacks: each is another action's, or a mistake.
    pub absent: Vec<(String, Location)>,
    pub warnings: Vec<String>,
}

impl<'a> Layout<'a> {
    pub fn read(
        members: &[Arc<Member>],
        names: &'a Names,
        steps: &[Step],
        nodes: &'a [Node],
    ) -> Result<Self> {
        let mut layout = Self { nodes, ..Self::default() };
        for member in members {
            for placement in &member.entry.placement {
                layout.read_placement(member, placement, names, steps)?;
            }
            for (index, name) in member.entry.skip.iter().enumerate() {
                let at = member.entry.locate(&format!("/skip/{index}"));
                let found = match names.exact(&format!("{}/{name}", member.id)) {
                    None => names.find(name, None).map_err(|error| error.context(&at))?,
                    own => own,
                };
                match found {
                    Some((name, _)) => layout.skipped.push(name),
                    None => layout.absent.push((name.clone(), at)),
                }
            }
        }
        Ok(layout)
    }

    fn read_placement(
        &mut self,
        member: &Member,
        placement: &Placement,
        names: &'a Names,
        steps: &[Step],
    ) -> Result<()> {
        let Placement { relation, target: written, .. } = placement;
        let (at, part_name) = (member.locate(placement), member.part(placement));
        let part = names.exact(&part_name);
        let target = names.find(written, Some(&member.id)).map_err(|error| error.context(&at))?;
        self.absent.extend(part.is_none().then(|| (part_name.clone(), at.clone())));
        self.absent.extend(target.is_none().then(|| (written.clone(), at.clone())));

        let has_stages = |(name, _): &Named<'_>| steps.iter().any(|step| step.is_part_of(name));
        match (part.filter(has_stages), target.filter(has_stages)) {
            (Some(part), Some(target)) => {
                let covered = match relation {
                    Relation::Replaces => self.covered(part.0, target.0, steps).map_err(|it| it.context(&at))?,
                    _ => None,
                };
                self.moves.push(Move { part, relation: *relation, target, at, covered });
            }
            (None, Some((target, _))) if *relation == Relation::Replaces => self.warnings.push(format!(
                "{at}: {part_name} has no stages in this action, so {target} is not replaced; --skip leaves it out"
            )),
            _ => {}
        }
        Ok(())
    }

    fn covered(&self, part: &str, target: &str, steps: &[Step]) -> Result<Option<HashSet<String>>> {
        let ours: Vec<_> = steps.iter().filter(|step| step.is_part_of(part)).collect();
        let originals: Vec<_> =
            steps.iter().filter(|it| it.is_part_of(target) && !it.is_part_of(part)).collect();
        replacement::covered(&ours, &originals, self.nodes).map_err(|Node { name, .. }| {
            Code::Invalid.with(format!(
                "{part} is not for {name}, and {target} can't be kept for some nodes, since a part of it runs once; \
                 replace single stages of it, or drop it with `skip` and place {part} `after` it"
            ))
        })
    }

    /// The stages in their order, without those that are replaced on all of their nodes.
    pub fn arrange(&self, steps: &[Step]) -> Result<Vec<Step>> {
        let mut ties: Vec<Ties<'_>> = steps.iter().map(|step| Ties::new(step, &self.moves)).collect();
        let (replacing, beside): (Vec<_>, Vec<_>) =
            self.moves.iter().partition(|it| it.relation == Relation::Replaces);
        for placed in replacing.into_iter().chain(beside) {
            tie(placed, &mut ties, self.nodes)?;
        }
        for ties in &mut ties {
            // What replaces a group that still rolls must not split it from a stage that has joined it.
            let still_rolls = ties.is_kept && ties.step.rolling.is_some();
            ties.before.sort_by_key(|placed| {
                let replaces = placed.relation == Relation::Replaces;
                (replaces && !still_rolls, Reverse(placed.target.1), replaces)
            });
            ties.after.sort_by_key(|placed| placed.target.1);
        }

        let mut order = Order {
            ties: &ties,
            skipped: &self.skipped,
            reached: vec![false; ties.len()],
            steps: Vec::new(),
        };
        order.add(None, &Context::default());
        let mut lost = ties.iter().zip(&order.reached).filter(|(_, reached)| !**reached);
        lost.find_map(|(ties, _)| ties.moved_by).map_or(Ok(order.steps), |placed| Err(circle(placed)))
    }
}

fn circle(placed: &Move<'_>) -> Error {
    let Move { part: (part, _), target: (target, _), at, .. } = placed;
    Code::Invalid
        .with(format!("{at}: placing {part} by {target} goes round in a circle; place it by another stage"))
}

fn same(one: Option<&Move<'_>>, other: Option<&Move<'_>>) -> bool {
    // A part is placed only once, so its name tells placements apart.
    one.map(|it| it.part.0) == other.map(|it| it.part.0)
}

/// How one stage is tied to the others.
struct Ties<'a> {
    step: &'a Step,
    /// The narrowest placement that names it.
    moved_by: Option<&'a Move<'a>>,
    /// Each is for other nodes.
    replaced_by: Vec<&'a Move<'a>>,
    /// It is not replaced, or not on all of its nodes.
    is_kept: bool,
    /// A replacement stands before the first of the stages that it replaces.
    before: Vec<&'a Move<'a>>,
    after: Vec<&'a Move<'a>>,
}

impl<'a> Ties<'a> {
    fn new(step: &'a Step, moves: &'a [Move<'a>]) -> Self {
        let moved_by = moves.iter().filter(|it| step.is_part_of(it.part.0)).min_by_key(|it| it.part.1);
        Self { step, moved_by, replaced_by: Vec::new(), is_kept: true, before: Vec::new(), after: Vec::new() }
    }

    fn is_replaced_by(&self, placed: &Move<'_>) -> bool {
        self.replaced_by.iter().any(|it| same(Some(it), Some(placed)))
    }

    fn replace(&mut self, placed: &'a Move<'a>, nodes: &[Node]) -> Result<()> {
        let step = self.step;
        let mut own = nodes.iter().filter(|node| step.selects(node));
        let overlaps = |other: &&&Move<'_>| match (&placed.covered, &other.covered) {
            (Some(ours), Some(theirs)) => {
                own.clone().any(|it| ours.contains(&it.name) && theirs.contains(&it.name))
            }
            _ => true,
        };
        if let Some(Move { at: first, .. }) = self.replaced_by.iter().find(overlaps) {
            let (at, name) = (&placed.at, &step.name);
            return Err(Code::Invalid.with(format!("{at}: {name} is also replaced at {first}; keep one")));
        }
        self.replaced_by.push(placed);
        let replaced_on = self.replaced_on();
        self.is_kept = placed.covered.is_some() && own.any(|node| !replaced_on.contains(&node.name));
        Ok(())
    }

    fn replaced_on(&self) -> HashSet<String> {
        self.replaced_by.iter().flat_map(|it| &it.covered).flatten().cloned().collect()
    }
}

fn tie<'a>(placed: &'a Move<'a>, ties: &mut [Ties<'a>], nodes: &[Node]) -> Result<()> {
    let (target, breadth) = placed.target;
    let in_target = |it: &Ties<'_>| it.step.is_part_of(target) && !same(it.moved_by, Some(placed));
    // A stage that was moved out of its group no longer marks where the group is.
    let marks_target =
        |it: &Ties<'_>| in_target(it) && it.moved_by.is_none_or(|moved| moved.part.1 >= breadth);
    let end = |is_wanted: &dyn Fn(&Ties<'_>) -> bool| match placed.relation {
        Relation::After => ties.iter().rposition(is_wanted),
        _ => ties.iter().position(is_wanted),
    };
    let mut anchor = end(&marks_target).or_else(|| end(&in_target)).ok_or_else(|| circle(placed))?;
    // A stage that is kept for some nodes still marks its place, unless the replacement would pass it.
    let Ties { is_kept, step, replaced_by, .. } = &ties[anchor];
    let stays = match placed.relation {
        Relation::Replaces => true,
        Relation::After => *is_kept,
        Relation::Before => *is_kept && step.rolling.is_some(),
    };
    if !stays {
        anchor = end(&|it| replaced_by.iter().any(|placed| it.is_replaced_by(placed))).unwrap_or(anchor);
    }
    match placed.relation {
        Relation::After => ties[anchor].after.push(placed),
        _ => ties[anchor].before.push(placed),
    }
    let mut replaced = ties.iter_mut().filter(|it| placed.relation == Relation::Replaces && in_target(it));
    replaced.try_for_each(|it| it.replace(placed, nodes))
}

/// What stages take on from the place where they are put.
#[derive(Clone, Default)]
struct Context {
    rolling: Option<Arc<Rolling>>,
    aliases: Vec<String>,
    replaces: Option<String>,
}

struct Order<'a> {
    ties: &'a [Ties<'a>],
    skipped: &'a [&'a str],
    reached: Vec<bool>,
    steps: Vec<Step>,
}

impl Order<'_> {
    /// Adds the stages that one placement moves, or those that none does, each with all that is tied to it.
    fn add(&mut self, moved_by: Option<&Move<'_>>, context: &Context) {
        for (index, ties) in self.ties.iter().enumerate().filter(|(_, it)| same(it.moved_by, moved_by)) {
            self.reached[index] = true;
            for placed in &ties.before {
                self.add(Some(placed), &self.context(placed, ties.step, context));
            }
            if ties.is_kept {
                self.steps.push(Step {
                    rolling: context.rolling.clone().or_else(|| ties.step.rolling.clone()),
                    aliases: context.aliases.clone(),
                    replaces: context.replaces.clone(),
                    replaced_on: Arc::new(ties.replaced_on()),
                    skipped: self.skipped.iter().any(|name| ties.step.is_part_of(name)),
                    ..ties.step.clone()
                });
            }
            for placed in &ties.after {
                self.add(Some(placed), &self.context(placed, ties.step, context));
            }
        }
    }

    fn context(&self, placed: &Move<'_>, anchor: &Step, outer: &Context) -> Context {
        let mut context = outer.clone();
        if placed.target.1 == Breadth::Stage && context.rolling.is_none() {
            context.rolling = anchor.rolling.clone();
            context.aliases.extend(anchor.rolling.iter().map(|rolling| rolling.name.clone()));
        }
        context.replaces = (placed.relation == Relation::Replaces).then(|| placed.target.0.to_owned());
        let replaced = self.ties.iter().filter(|it| it.is_replaced_by(placed));
        context.aliases.extend(replaced.flat_map(|it| it.step.own_names()).cloned());
        context
    }
}
