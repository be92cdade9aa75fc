//! The bundled operations, through steps and across the WIT.

mod cluster;
mod files;
mod languages;
mod roles;
mod steps;
mod system;
mod templates;
