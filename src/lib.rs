//! An optimising compiler for loops on Arm Cortex-M and Helium: LLVM IR text in, assembly out.
//!
//! ```
//! let ir = "define i32 @next(i32 %x) {\n  %y = add i32 %x, 1\n  ret i32 %y\n}";
//! let options = heliac::Options::default().level(heliac::Level::O3).cpu("cortex-m55")?;
//! assert!(heliac::optimise(ir, &options)?.contains("define i32 @next"));
//! # Ok::<(), heliac::Error>(())
//! ```

mod cargo;
mod cc;
#[doc(hidden)]
pub mod cli;
mod compare;
mod cost;
mod demangle;
mod emulator;
mod error;
mod explain;
mod files;
mod interrupt;
pub mod model;
mod pipeline;
mod profile;
mod progress;
mod run;
mod setup;
mod stack;
mod threads;

pub use cost::{CostKind, FunctionCosts, InstructionCost, LoopCost};
pub use error::{Error, ErrorKind};

use heliac_opt::OptLevel;
use pipeline::{Goal, Settings, Unit};

/// How hard to optimise, and for what: the levels of `-O`.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
#[non_exhaustive]
pub enum Level {
    O0,
    O1,
    O2,
    O3,
    /// For size.
    Os,
    /// For size, at any cost in speed.
    Oz,
}

/// What to compile for. The default is [`Level::O2`], on the core that the IR names.
#[derive(Clone, Debug, Default)]
pub struct Options(Settings);

impl Options {
    #[must_use]
    pub fn level(mut self, level: Level) -> Self {
        self.0.optimiser.level = match level {
            Level::O0 => OptLevel::O0,
            Level::O1 => OptLevel::O1,
            Level::O2 => OptLevel::O2,
            Level::O3 => OptLevel::O3,
            Level::Os => OptLevel::Os,
            Level::Oz => OptLevel::Oz,
        };
        self
    }

    /// Replaces the core that the IR names by one such as `cortex-m55`.
    pub fn cpu(mut self, name: &str) -> Result<Self, Error> {
        self.0.cpu = Some(heliac_target::Core::from_name(name).map_err(Error::input)?);
        Ok(self)
    }

    /// Optimises and prices for a core of your own. [`compile`] refuses such a model.
    #[must_use]
    pub fn model(mut self, model: impl model::Model) -> Self {
        self.0.outside = Some(model::Outside(std::sync::Arc::new(model)));
        self
    }

    /// As `--verify-each`, for the fuzzer. No part of the stable interface.
    #[doc(hidden)]
    #[must_use]
    pub fn verify_each(mut self) -> Self {
        self.0.verify_each = true;
        self
    }

    /// Runs these passes in place of the pipeline. `heliac opt --list-passes` names them.
    pub fn passes<'a>(mut self, names: impl IntoIterator<Item = &'a str>) -> Result<Self, Error> {
        let names: Result<Vec<_>, _> = names.into_iter().map(cli::ir_pass).collect();
        self.0.passes = Some(names.map_err(Error::input)?);
        Ok(self)
    }
}

/// Compiles LLVM IR text to assembly in GNU syntax. It runs no other program.
pub fn compile(ir: &str, options: &Options) -> Result<String, Error> {
    Ok(pipeline::run(&Unit::new("<input>", ir), &options.0, Goal::Assembly)?.text)
}

/// Runs the loop passes over LLVM IR text, and gives IR that LLVM 22 accepts.
pub fn optimise(ir: &str, options: &Options) -> Result<String, Error> {
    Ok(pipeline::run(&Unit::new("<input>", ir), &options.0, Goal::Ir)?.text)
}

/// The cost of each instruction of LLVM IR text, as it stands.
pub fn costs(ir: &str, options: &Options, kind: CostKind) -> Result<Vec<FunctionCosts>, Error> {
    cost::measure(&Unit::new("<input>", ir), &options.0, kind)
}
