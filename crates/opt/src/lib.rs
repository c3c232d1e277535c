//! Passes over the middle IR.
//!
//! This crate is internal to heliac and has no stable interface.
