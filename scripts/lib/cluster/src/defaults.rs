//! Default values of settings.

/// Defines the functions that `#[serde(default = "NAME")]` calls, each from a line `NAME: TYPE = VALUE;`.
#[macro_export]
macro_rules! defaults {
    ($($name:ident: $type:ty = $value:expr;)*) => {$(
        fn $name() -> $type {
            $value.into()
        }
    )*};
}
