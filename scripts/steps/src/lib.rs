//! builtin:steps, small stages with no toolchain.
