//! Operations: files.
