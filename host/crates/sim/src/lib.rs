//! The real engine and gate, over a world in memory. Scenario files and the Rust test kit both run here,
//! and differ only in their [`Answers`].
//!
//! | module | job |
//! |---|---|
//! | `world`, `disk`, `local`, `cluster`, `values` | what lasts from one run to the next |
//! | `parts` | comparing two worlds |
//! | `answers` | what commands and servers say |
//! | `progress`, `simulation` | a run's changes to all of that, and the gate's way to it |
//! | `trial` | one run |
//! | `sweep` | a second run, and a run after each interruption |

mod answers;
mod cluster;
mod disk;
mod local;
mod parts;
mod pattern;
mod progress;
mod simulation;
mod sweep;
mod trial;
mod values;
mod world;

pub use answers::{Answers, Made, Purpose, Reply, report_line};
pub use cluster::{Cluster, Server};
pub use disk::{File, Login, ROOT, path_fault};
pub use garboard_shell::Exit;
pub use parts::{Difference, comparable, title};
pub use pattern::{fits, fits_any};
pub use simulation::MOST_CALLS;
pub use sweep::{Exemptions, Fault, Swept};
pub use trial::{Cast, Ended, Trial};
pub use values::{STATE_KEY, Stored};
pub use world::{Machine, OPERATOR, World};
