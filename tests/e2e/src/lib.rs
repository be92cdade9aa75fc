//! Tests of the garboard binary, as its users run it.
