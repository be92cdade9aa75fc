//! The garboard binary, as its users run it: one module for each topic.

mod bad_input;
mod commands;
mod demo;
mod exec;
mod files;
mod guests;
mod harness;
mod http;
mod interruption;
mod kubectl;
mod output;
mod selection;
mod state;
mod terminal;
