//! The `disruption` section.

use crate::Tree;
use crate::problems::Problems;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Disruption {
    pub control_planes: Quota,
    pub workers: Quota,
}

impl Default for Disruption {
    fn default() -> Self {
        Self { control_planes: Quota::Count(1), workers: Quota::Percent(10) }
    }
}

impl Disruption {
    pub(crate) fn read(tree: &Tree, problems: &mut Problems) -> Self {
        problems.keys(tree, "`disruption`", &["control_planes", "workers"]);
        let mut quota = |key| {
            let expected = "a number of nodes from 1, or a whole percentage from 1% to 100%";
            problems.parsed(tree.get(key)?, &format!("`{key}`"), expected, Quota::parse)
        };
        let default = Self::default();
        Self {
            control_planes: quota("control_planes").unwrap_or(default.control_planes),
            workers: quota("workers").unwrap_or(default.workers),
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Quota {
    Count(usize),
    Percent(usize),
}

impl Quota {
    /// How many of `total` nodes at once. A percentage rounds down, but never to nothing.
    pub fn of(self, total: usize) -> usize {
        match self {
            Self::Count(count) => count,
            Self::Percent(percent) => total.saturating_mul(percent) / 100,
        }
        .max(1)
    }

    fn parse(text: &str) -> Option<Self> {
        match text.strip_suffix('%') {
            Some(percent) => percent.trim().parse().ok().filter(|n| (1..=100).contains(n)).map(Self::Percent),
            None => text.parse().ok().filter(|count| *count > 0).map(Self::Count),
        }
    }
}
