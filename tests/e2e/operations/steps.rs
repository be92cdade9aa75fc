//! Operations: steps.
