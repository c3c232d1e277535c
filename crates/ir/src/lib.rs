//! The middle IR and its text form.
//!
//! This crate is internal to heliac and has no stable interface.
