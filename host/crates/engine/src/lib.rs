//! Turns workflows into a pipeline of stages, and runs it.
