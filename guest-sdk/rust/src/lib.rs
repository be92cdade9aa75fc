//! Write Garboard workflows in Rust.
