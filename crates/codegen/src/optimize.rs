//! Clean-ups of machine IR before allocation, for what only selection brings to light.

mod balance;
mod compares;
mod conditional;
mod constants;
mod dead_code;
mod lane_loads;
mod pairs;
mod rederive;
mod share;
mod sink;
mod updates;
mod write_back;
mod zeros;

pub(crate) use balance::balance_units;
pub(crate) use compares::share_compares;
pub(crate) use conditional::make_conditional;
pub(crate) use constants::merge_constants;
pub(crate) use dead_code::remove_dead_code;
pub(crate) use lane_loads::load_into_lanes;
pub(crate) use pairs::{pair_accesses, partners};
pub(crate) use rederive::rederive_invariants;
pub(crate) use share::{hoist_invariants, share_values};
pub(crate) use sink::sink_to_users;
pub(crate) use updates::sink_updates;
pub(crate) use write_back::merge_write_backs;
pub(crate) use zeros::spread_zeros;
