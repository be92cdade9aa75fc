//! Loads, compiles and runs workflow modules.
