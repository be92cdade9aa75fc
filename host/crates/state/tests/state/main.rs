//! One suite for both kinds of storage, and what is particular to each.

/// Runs each `async fn(Fixture)` on local state and on a node's.
macro_rules! on_both {
    ($($test:ident),* $(,)?) => {
        mod local {
            $(#[tokio::test]
            async fn $test() {
                super::$test(crate::fixture::Fixture::new(crate::fixture::Kind::Local)).await
            })*
        }
        mod on_node {
            $(#[tokio::test]
            async fn $test() {
                super::$test(crate::fixture::Fixture::new(crate::fixture::Kind::Node)).await
            })*
        }
    };
}

mod absence;
mod fixture;
mod journal;
mod lock;
mod processes;
mod status;
mod values;
