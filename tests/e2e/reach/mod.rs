//! The right machine and the right module, and all that `ssh` reaches.

mod machines;
mod modules;
mod operator;
mod web;
