//! One stage's changes, with those that many nodes share shown once.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use garboard_effect::Change;
use indexmap::IndexSet;

use super::{
    page::{Page, Tone},
    text::{node_list, numbered},
};

#[derive(Default)]
pub struct Changes {
    /// Each different change. Its index is its id.
    entries: IndexSet<Entry>,
    /// The ids that each node's task made, in order. A stage that runs once has the empty name.
    made: HashMap<String, Vec<usize>>,
}

#[derive(PartialEq, Eq, Hash)]
struct Entry {
    summary: String,
    /// Set if it is made on another node than the task's.
    elsewhere: Option<String>,
    diff: Option<String>,
}

impl Changes {
    pub fn add(&mut self, node: Option<&str>, change: Change) {
        let elsewhere = change.on.filter(|on| Some(on.as_str()) != node);
        let (id, _) =
            self.entries.insert_full(Entry { summary: change.summary, elsewhere, diff: change.diff });
        self.made.entry(node.unwrap_or_default().to_owned()).or_default().push(id);
    }

    pub fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    /// Each change's nodes, summary and diff.
    pub fn merged(&self) -> Vec<(String, String, Option<&str>)> {
        let mut tasks: Vec<_> = self.made.iter().collect();
        tasks.sort_unstable_by_key(|(node, _)| (numbered(node), *node));
        let sequences: Vec<&[usize]> = tasks.iter().map(|(_, ids)| ids.as_slice()).collect();
        let describe = |(id, sharers): (usize, Vec<usize>)| {
            let list = node_list(&sharers.iter().map(|task| tasks[*task].0).collect::<Vec<_>>(), usize::MAX);
            let Entry { summary, elsewhere, diff } = &self.entries[id];
            let elsewhere = elsewhere.as_ref().map(|node| format!(" (on {node})")).unwrap_or_default();
            (list, format!("{summary}{elsewhere}"), diff.as_deref())
        };
        merge(&sequences).into_iter().map(describe).collect()
    }

    pub fn write(&self, page: &mut Page) {
        let mut heading = String::new();
        for (list, summary, diff) in self.merged() {
            if list != heading {
                page.led(2, (Tone::Faint, "on "), Tone::Faint, &list);
                heading = list;
            }
            page.led(4, (Tone::Notice, "~ "), Tone::Plain, &summary);
            page.diff(8, diff.unwrap_or_default());
        }
    }
}

/// One list of ids, each with the sequences that share it, which keeps every sequence's own order.
/// An id waits until all who share it have reached it, unless their orders contradict each other.
fn merge(sequences: &[&[usize]]) -> Vec<(usize, Vec<usize>)> {
    // An id that a sequence repeats is told apart by its count.
    type Item = (usize, usize);
    let mut sharers: HashMap<Item, usize> = HashMap::new();
    let mut rests = Vec::new();
    for sequence in sequences {
        let mut seen: HashMap<usize, usize> = HashMap::new();
        let items: Vec<Item> =
            sequence.iter().map(|id| (*id, *seen.entry(*id).and_modify(|n| *n += 1).or_default())).collect();
        items.iter().for_each(|item| *sharers.entry(*item).or_default() += 1);
        rests.push(items.into_iter());
    }
    let mut arrived: BTreeMap<Item, Vec<usize>> = BTreeMap::new();
    let mut ready: BTreeSet<(usize, Item)> = BTreeSet::new();
    let mut merged = Vec::new();
    let mut moving: Vec<usize> = (0..sequences.len()).collect();
    loop {
        for sequence in moving {
            let Some(item) = rests[sequence].next() else { continue };
            let waiting = arrived.entry(item).or_default();
            waiting.push(sequence);
            if waiting.len() == sharers[&item] {
                ready.insert((waiting.iter().copied().min().unwrap_or(sequence), item));
            }
        }
        let next = match ready.pop_first() {
            Some((_, item)) => arrived.remove_entry(&item),
            None => arrived.pop_first(),
        };
        let Some((item, group)) = next else { return merged };
        sharers.entry(item).and_modify(|left| *left -= group.len());
        merged.push((item.0, group.clone()));
        moving = group;
    }
}

#[cfg(test)]
mod tests {
    use proptest::{collection::vec, prelude::*, test_runner::RngSeed};

    use super::*;

    #[test]
    fn a_shared_change_waits_for_the_nodes_with_more_to_do() {
        assert_eq!(merge(&[&[7, 9], &[7, 8, 9]]), [(7, vec![0, 1]), (8, vec![1]), (9, vec![0, 1])]);
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn each_node_reads_its_own_changes_in_order(sequences in vec(vec(0..4usize, 0..6), 0..5)) {
            let merged = merge(&sequences.iter().map(Vec::as_slice).collect::<Vec<_>>());
            for (index, sequence) in sequences.iter().enumerate() {
                let read: Vec<_> = merged.iter().filter(|(_, sharers)| sharers.contains(&index)).map(|(id, _)| *id).collect();
                prop_assert_eq!(&read, sequence);
            }
        }
    }
}
