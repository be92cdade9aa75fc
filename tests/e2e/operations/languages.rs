//! Operations: languages.
