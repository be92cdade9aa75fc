//! The right machine, cluster and module, and all that `ssh` reaches.

mod cluster;
mod machines;
mod modules;
mod operator;
mod web;
