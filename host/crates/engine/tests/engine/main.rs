//! The engine against fake modules and a fake gate, under tokio's paused clock.

mod fakes;
mod placement;
mod rollout;
mod running;
mod settings;
