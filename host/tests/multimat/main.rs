//! Multi-material meshes: the operations, input validation, and the tool.

#[macro_use]
#[path = "../support/mod.rs"]
mod support;

mod files;
mod model;
mod operations;
mod validation;
