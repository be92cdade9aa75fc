//! The environment file and its inventories.
