//! Clean-ups of machine IR in SSA form, for what only selection brings to light.

mod dead_code;
mod pairs;
mod share;
mod write_back;

pub(crate) use dead_code::remove_dead_code;
pub(crate) use pairs::pair_accesses;
pub(crate) use share::{hoist_invariants, share_values};
pub(crate) use write_back::merge_write_backs;
