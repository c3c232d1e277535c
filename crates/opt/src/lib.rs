//! Passes over the middle IR.
//!
//! This crate is internal to heliac and has no stable interface.

pub mod canonical;
pub mod cleanup;
mod context;
pub mod expand;
pub mod hardware_loop;
mod passes;
mod strength;

pub use context::{Context, OptLevel, Options, Remark, RemarkKind, TailPredication};
pub use passes::{Form, ORDER, PASSES, Pass, pipeline};
