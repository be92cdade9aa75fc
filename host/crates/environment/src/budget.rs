//! Bounds on the size and depth of a tree.

use crate::problems::Problem;
use crate::{Location, Tree};

const MAX_DEPTH: usize = 64;

/// Bounds what a small input may grow to by repeating its own values.
pub(crate) struct Budget {
    limit: usize,
    spent: usize,
    /// What does the repeating, for the message.
    cause: &'static str,
}

impl Budget {
    /// Long text counts as one value for each this many bytes.
    const BYTES_PER_VALUE: usize = 64;

    pub fn new(limit: usize, cause: &'static str) -> Self {
        Self { limit, spent: 0, cause }
    }

    pub fn spend(&mut self, values: usize, at: &Location) -> Result<(), Problem> {
        self.spent = self.spent.saturating_add(values);
        if self.spent > self.limit {
            let Self { cause, limit, .. } = self;
            return Err(at.problem(format!("{cause} expand to over {limit} values; repeat less")));
        }
        Ok(())
    }

    /// Pays for a copy of `tree` that will stand `depth` levels down.
    pub fn copy(&mut self, tree: &Tree, depth: usize, at: &Location) -> Result<(), Problem> {
        check_depth(depth, at)?;
        self.spend(1 + tree.as_str().map_or(0, str::len) / Self::BYTES_PER_VALUE, at)?;
        for item in tree.as_list().unwrap_or_default() {
            self.copy(item, depth + 1, at)?;
        }
        for (key, entry) in tree.entries() {
            self.spend(key.len() / Self::BYTES_PER_VALUE, at)?;
            self.copy(&entry.value, depth + 1, at)?;
        }
        Ok(())
    }
}

pub(crate) fn check_depth(depth: usize, at: &Location) -> Result<(), Problem> {
    if depth > MAX_DEPTH {
        return Err(at.problem(format!("values are nested over {MAX_DEPTH} levels deep; flatten them")));
    }
    Ok(())
}
