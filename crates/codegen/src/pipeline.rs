//! The back end's passes, in order.

use crate::Error;
use heliac_ir::{Function, ModuleInfo};
use heliac_opt::OptLevel;
use heliac_target::Subtarget;
use std::fmt::Display;

/// The names that [`Observer`] is given, in order.
pub const PASS_NAMES: &[&str] = &["legalize"];

#[derive(Clone, Debug)]
pub struct Options {
    pub level: OptLevel,
    /// Emit `.loc` and `.cfi` directives.
    pub debug_info: bool,
    /// Verify machine code after each pass, and check the register allocation.
    pub verify: bool,
    /// `wls` and `wlstp` may replace the zero test before a low-overhead loop.
    pub while_loops: bool,
    /// Search longer for schedules.
    pub max_effort: bool,
    /// The function's place in its module, which keeps its local labels apart from others'.
    pub function_number: usize,
}

/// A function between two passes.
pub enum Stage<'a> {
    Ir(&'a Function),
    Machine(&'a dyn Display),
}

/// Lets the driver time and print passes, and name the one that crashed.
pub trait Observer {
    fn before(&mut self, _pass: &'static str) {}
    fn after(&mut self, _pass: &'static str, _function: Stage<'_>) {}
}

impl Observer for () {}

#[derive(Clone, Debug, Default)]
pub struct CompiledFunction {
    /// What follows the function's label, from `.fnstart` to `.fnend`.
    pub text: String,
    /// The alignment in bytes that the label needs.
    pub align: u32,
}

pub fn compile_function(
    function: Function,
    _module: &ModuleInfo,
    _subtarget: &Subtarget,
    _options: &Options,
    _observer: &mut dyn Observer,
) -> Result<CompiledFunction, Error> {
    Err(Error::unsupported("code generation", function.origin))
}
