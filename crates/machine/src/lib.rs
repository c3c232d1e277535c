//! The instruction table and machine IR.
//!
//! This crate is internal to heliac and has no stable interface.

pub mod names;
