//! The integration tests: one binary, with a module for each area. `scripts/test` installs the
//! tools that they need.

pub mod kit;

mod assembly;
mod files;
mod intrinsics;
mod combines;
mod costs;
mod hardware_loops;
mod kernels;
mod nests;
mod operations;
mod strength;
mod unrolling;
