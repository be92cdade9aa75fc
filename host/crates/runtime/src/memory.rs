//! The limit on a guest's own memories and tables, all of them together.

use garboard_effect::Limits;
use rustix::process::{Resource, getrlimit};
use wasmtime::{Config, ResourceLimiter};

use crate::failure;

/// An address space of 39 bits, as some Arm kernels have, ends here.
const SMALL_ADDRESS_SPACE: u64 = 1 << 39;

/// By default a memory reserves 4 GiB of addresses, which spares its code all bounds checks. Where
/// addresses are scarce, it reserves little more than it uses, and moves when it outgrows that.
pub(crate) fn reserve_what_fits(config: &mut Config) {
    // Stacks lie near the top of the address space.
    let on_the_stack = 0u8;
    let is_small =
        cfg!(target_os = "linux") && (&raw const on_the_stack).addr() as u64 <= SMALL_ADDRESS_SPACE;
    if is_small || getrlimit(Resource::As).current.is_some() {
        config.memory_reservation(0).memory_reservation_for_growth(4 << 20).memory_guard_size(64 << 10);
    }
}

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

    /// Each may reserve 4 GiB of address space, however small it is.
    fn memories(&self) -> usize {
        8
    }
}
