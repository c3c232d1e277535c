//! The integration tests: one binary, with a module for each area. `scripts/test` installs the
//! tools that they need.

pub mod kit;

mod assembly;
mod combines;
mod costs;
mod files;
mod hardware_loops;
mod intrinsics;
mod kernels;
mod nests;
mod operations;
mod strength;
mod unrolling;
