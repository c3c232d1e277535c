//! The target model.
//!
//! This crate is internal to heliac and has no stable interface.

mod subtarget;

pub use subtarget::{Core, Features, Subtarget};
