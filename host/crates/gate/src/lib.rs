//! The one gate that every effect passes.
