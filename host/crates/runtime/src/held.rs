//! The limit on the bytes that the host holds for one guest: its resources, and results not yet taken.

use std::sync::{
    Arc,
    atomic::{AtomicUsize, Ordering::Relaxed},
};

use garboard_effect::{Error, Limits, ManifestFile, Output, Response, Result, Value};

use crate::failure;

#[derive(Clone)]
pub(crate) struct Budget {
    limits: Limits,
    used: Arc<AtomicUsize>,
}

impl Budget {
    pub fn new(limits: Limits) -> Self {
        Self { limits, used: Arc::default() }
    }

    pub fn charge(&self, bytes: usize) -> Result<Charge> {
        let mut charge = Charge { budget: self.clone(), bytes: 0 };
        charge.add(bytes)?;
        Ok(charge)
    }

    pub fn hold<T: Weight>(&self, value: T) -> Result<Held<T>> {
        Ok(Held { charge: self.charge(value.weight())?, value })
    }
}

/// A part of a budget, which goes back when this is dropped.
pub(crate) struct Charge {
    budget: Budget,
    bytes: usize,
}

impl Charge {
    pub fn add(&mut self, bytes: usize) -> Result<()> {
        self.bytes += bytes;
        if self.budget.used.fetch_add(bytes, Relaxed) + bytes > self.budget.limits.memory_bytes {
            return Err(failure::too_much_memory("has the host hold", &self.budget.limits));
        }
        Ok(())
    }

    pub fn absorb(&mut self, mut other: Self) {
        self.bytes += std::mem::take(&mut other.bytes);
    }

    pub fn refund(&mut self, bytes: usize) {
        let bytes = bytes.min(self.bytes);
        self.bytes -= bytes;
        self.budget.used.fetch_sub(bytes, Relaxed);
    }
}

impl Drop for Charge {
    fn drop(&mut self) {
        self.refund(self.bytes);
    }
}

pub struct Held<T> {
    pub(crate) value: T,
    pub(crate) charge: Charge,
}

impl<T: Clone> Held<T> {
    /// A copy counts too: a guest can name one resource any number of times.
    pub(crate) fn copy(&self) -> Result<Self> {
        Ok(Self { charge: self.charge.budget.charge(self.charge.bytes)?, value: self.value.clone() })
    }

    pub(crate) fn bytes(&self) -> usize {
        self.charge.bytes
    }
}

/// About how many bytes something has on the heap.
pub(crate) trait Weight {
    fn weight(&self) -> usize;
}

impl Weight for bool {
    fn weight(&self) -> usize {
        0
    }
}

impl Weight for String {
    fn weight(&self) -> usize {
        self.len()
    }
}

impl Weight for Vec<u8> {
    fn weight(&self) -> usize {
        self.len()
    }
}

impl<T: Weight> Weight for Vec<T> {
    fn weight(&self) -> usize {
        self.iter().map(|item| size_of::<T>() + item.weight()).sum()
    }
}

impl<T: Weight> Weight for Option<T> {
    fn weight(&self) -> usize {
        self.as_ref().map_or(0, T::weight)
    }
}

impl<A: Weight, B: Weight> Weight for (A, B) {
    fn weight(&self) -> usize {
        self.0.weight() + self.1.weight()
    }
}

impl<T: Weight> Weight for Result<T> {
    fn weight(&self) -> usize {
        self.as_ref().map_or_else(Error::weight, T::weight)
    }
}

impl Weight for Error {
    fn weight(&self) -> usize {
        self.message.len() + self.details.as_ref().map_or(0, |details| details.to_string().len())
    }
}

impl Weight for Value {
    fn weight(&self) -> usize {
        match self {
            Self::Plain(bytes) => bytes.len(),
            Self::Secret(secret) => secret.0.len(),
        }
    }
}

impl Weight for ManifestFile {
    fn weight(&self) -> usize {
        self.name.weight() + self.text.weight()
    }
}

impl Weight for Output {
    fn weight(&self) -> usize {
        self.stdout.weight() + self.stderr.len()
    }
}

impl Weight for Response {
    fn weight(&self) -> usize {
        self.headers.weight() + self.body.weight() + self.certificate.weight()
    }
}
