//! Operations: templates.
