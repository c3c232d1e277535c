//! The back end: from the middle IR to assembly text.
//!
//! This crate is internal to heliac and has no stable interface.

mod allocate;
pub mod anchors;
mod debug;
mod emit;
mod error;
mod estimate;
mod finish;
pub mod legalize;
pub mod object;
mod optimize;
mod pipeline;
mod report;
mod schedule;
mod select;
pub mod thread_local;

pub use debug::add_outlines;
pub use error::Error;
pub use estimate::{BlockEstimate, estimate};
pub use pipeline::run_machine_pass;
pub use pipeline::{CompiledFunction, Observer, Options, PASS_NAMES, Stage, compile_function};
pub use report::{LoopReport, TimedInst};
