//! The garboard binary, as its users run it: one module for each topic.

mod bad_input;
mod commands;
mod harness;
mod interruption;
mod output;
mod selection;
mod terminal;
