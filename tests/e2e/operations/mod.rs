//! The bundled operations, through steps and across the WIT.

mod cluster;
mod files;
mod languages;
mod steps;
mod system;
mod templates;
