//! One suite for both kinds of storage, and what is particular to each.

/// Runs each `async fn(Bed)` on local state and on a node's.
macro_rules! on_both {
    ($($test:ident),* $(,)?) => {
        mod local {
            $(#[tokio::test]
            async fn $test() {
                super::$test(crate::bed::Bed::new(crate::bed::Kind::Local)).await
            })*
        }
        mod on_node {
            $(#[tokio::test]
            async fn $test() {
                super::$test(crate::bed::Bed::new(crate::bed::Kind::Node)).await
            })*
        }
    };
}

mod absence;
mod bed;
mod journal;
mod lock;
mod processes;
mod status;
mod values;
