//! The back end: from the middle IR to assembly text.
//!
//! This crate is internal to heliac and has no stable interface.

mod error;
pub mod legalize;
pub mod object;
mod pipeline;

pub use error::Error;
pub use pipeline::{CompiledFunction, Observer, Options, PASS_NAMES, Stage, compile_function};
