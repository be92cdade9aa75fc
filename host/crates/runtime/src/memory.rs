//! The limit on a guest's own memories and tables, all of them together.

use garboard_effect::Limits;
use wasmtime::ResourceLimiter;

use crate::failure;

pub(crate) struct Memory {
    limits: Limits,
    used: usize,
}

impl Memory {
    pub fn new(limits: Limits) -> Self {
        Self { limits, used: 0 }
    }

    /// Passing the limit is a trap: few languages say anything useful when they are refused memory.
    fn grow(
        &mut self,
        from: usize,
        to: usize,
        maximum: Option<usize>,
        unit: usize,
    ) -> wasmtime::Result<bool> {
        let used = self.used.saturating_add(to.saturating_sub(from).saturating_mul(unit));
        if used > self.limits.memory_bytes {
            return Err(failure::too_much_memory("needs", &self.limits).into());
        }
        let fits = maximum.is_none_or(|maximum| to <= maximum);
        if fits {
            self.used = used;
        }
        Ok(fits)
    }
}

impl ResourceLimiter for Memory {
    fn memory_growing(&mut self, from: usize, to: usize, maximum: Option<usize>) -> wasmtime::Result<bool> {
        self.grow(from, to, maximum, 1)
    }

    fn table_growing(&mut self, from: usize, to: usize, maximum: Option<usize>) -> wasmtime::Result<bool> {
        self.grow(from, to, maximum, size_of::<usize>())
    }

    fn instances(&self) -> usize {
        1000
    }

    fn tables(&self) -> usize {
        1000
    }

    /// Each reserves 4 GiB of address space, however small it is.
    fn memories(&self) -> usize {
        8
    }
}
