//! The garboard binary, as its users run it: one module for each topic.

mod bad_input;
mod care;
mod chaos;
mod commands;
mod damage;
mod demo;
mod exec;
mod files;
mod guests;
mod harness;
mod http;
mod interruption;
mod kubectl;
mod output;
mod plan;
mod resume;
mod selection;
mod state;
mod teams;
mod terminal;
