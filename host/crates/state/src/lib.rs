//! Stored values, the journal and the lock.
