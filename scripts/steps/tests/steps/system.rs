//! Operations: system.
