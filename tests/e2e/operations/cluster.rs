//! Operations: cluster.
