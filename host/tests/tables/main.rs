//! Text tables through `reduce`, `convolve` and `stencil`.

#[path = "../support/mod.rs"]
mod support;

mod in_place;
#[cfg(target_os = "linux")]
mod memory_limit;
mod named_columns;
mod writer_styles;
