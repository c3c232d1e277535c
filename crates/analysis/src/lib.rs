//! Analyses of the middle IR.
//!
//! This crate is internal to heliac and has no stable interface.

mod dominators;
mod loops;

pub use dominators::{Dominators, comes_before};
pub use loops::{Loop, LoopForest};
