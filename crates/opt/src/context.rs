//! What a pass is given besides its function: the module, the target, the user's options, and a
//! place for remarks.

use crate::Scope;
use heliac_analysis::{Loop, LoopForest};
use heliac_ir::{Function, ModuleInfo, Origin, Symbol, keyword_enum};
use heliac_target::{AddressingMode, TargetModel};
use std::fmt::Display;

keyword_enum!(
    /// The keyword is what follows `-O`.
    OptLevel { O0 = "0", O1 = "1", O2 = "2", O3 = "3", Os = "s", Oz = "z", }
);

keyword_enum!(
    /// Which loops may have their last iteration predicated by the hardware.
    TailPredication { Off = "off", NoReductions = "no-reductions", On = "on", }
);

/// The user's switches. Each can only take away from what the target model allows, except for
/// `addressing`, which replaces its preference.
#[derive(Clone, PartialEq, Eq, Debug)]
pub struct Options {
    pub level: OptLevel,
    pub masked_accesses: bool,
    pub gathers: bool,
    pub low_overhead_loops: bool,
    /// `wls` and `wlstp` may replace the zero test before a low-overhead loop.
    pub while_loops: bool,
    pub tail_predication: TailPredication,
    /// The most vectors that one interleaved access may move.
    pub max_interleave: Option<u32>,
    pub addressing: Option<AddressingMode>,
    pub pad_globals: bool,
    pub vectorize: bool,
    pub vectorize_float: bool,
    /// Where `vectorize` allows vectors, straight-line code may be packed into them too.
    pub slp: bool,
    /// A nest may get copies for likely values of its invariants.
    pub guarded_versions: bool,
    /// Loops without a pragma may be unrolled.
    pub unroll: bool,
    /// The bytes that vectorising, unrolling and pipelining may add to a frame, if not the usual.
    pub max_frame_growth: Option<u32>,
    /// The most stack for one plan, once the function's frame has proved too large.
    pub stack_limit: Option<u32>,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            level: OptLevel::O2,
            masked_accesses: true,
            gathers: true,
            low_overhead_loops: true,
            while_loops: true,
            tail_predication: TailPredication::On,
            max_interleave: None,
            addressing: None,
            pad_globals: true,
            vectorize: true,
            vectorize_float: true,
            slp: true,
            guarded_versions: true,
            unroll: true,
            max_frame_growth: None,
            stack_limit: None,
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum RemarkKind {
    /// A transformation was made.
    Passed,
    /// A transformation was not made; the message says why.
    Missed,
    /// A fact that bears on a decision.
    Analysis,
}

/// One decision of a pass.
#[derive(Clone, PartialEq, Eq, Debug)]
pub struct Remark {
    pub pass: &'static str,
    pub kind: RemarkKind,
    pub function: Symbol,
    pub origin: Origin,
    pub message: String,
}

impl Options {
    /// Whether these or the function's own attributes ask for small code.
    pub fn optimises_for_size(&self, func: &Function) -> bool {
        matches!(self.level, OptLevel::Os | OptLevel::Oz)
            || func.signature.attrs.optimises_for_size()
    }

    /// The bytes that vectorising, unrolling and pipelining may add to the function's frame.
    pub fn frame_allowance(&self, func: &Function) -> u32 {
        self.max_frame_growth.unwrap_or(if self.optimises_for_size(func) { 16 } else { 128 })
    }

    /// The bytes of stack that one plan may need.
    pub fn plan_allowance(&self, func: &Function) -> u32 {
        self.stack_limit.unwrap_or_else(|| self.frame_allowance(func))
    }
}

/// The passes that have a crate of their own, and build on the others.
pub trait Vectorizer {
    /// The pass `vectorize`.
    fn run(&self, func: &mut Function, cx: &mut Context);
    /// The pass `slp`.
    fn pack(&self, func: &mut Function, cx: &mut Context);
    /// Runs `copies` iterations of `outer` in step, as scalar code. The loops are canonical and
    /// closed. Says whether the function has changed, or why it cannot.
    fn jam(
        &self,
        func: &mut Function,
        forest: &LoopForest,
        outer: Loop,
        copies: u32,
        cx: &Context,
    ) -> Result<bool, String>;
    /// The pass `generic-vectors`.
    fn lower_generic(&self, func: &mut Function, cx: &mut Context);
}

/// The surroundings of one function, through all of its passes.
pub struct Context<'a> {
    pub module: &'a ModuleInfo,
    pub target: &'a dyn TargetModel,
    pub options: &'a Options,
    pub vectorizer: Option<&'a dyn Vectorizer>,
    pub remarks: Vec<Remark>,
    /// The most bytes of stack that the plan of a vectorised nest is thought to need.
    pub most_stack: u32,
    /// A nest has got a copy for likely values of its invariants.
    pub has_guarded_versions: bool,
    /// What clean-up, hoisting, promotion and unrolling work on.
    pub scope: Scope,
    /// The name of the running pass.
    pub pass: &'static str,
}

impl<'a> Context<'a> {
    pub fn new(module: &'a ModuleInfo, target: &'a dyn TargetModel, options: &'a Options) -> Self {
        Self {
            module,
            target,
            options,
            vectorizer: None,
            remarks: Vec::new(),
            most_stack: 0,
            has_guarded_versions: false,
            scope: Scope::Function,
            pass: "",
        }
    }

    pub fn optimises_for_size(&self, func: &Function) -> bool {
        self.options.optimises_for_size(func)
    }

    pub fn remark(
        &mut self,
        kind: RemarkKind,
        func: &Function,
        origin: Origin,
        text: impl Display,
    ) {
        let (pass, function, message) = (self.pass, func.name, text.to_string());
        self.remarks.push(Remark { pass, kind, function, origin, message });
    }

    pub fn passed(&mut self, func: &Function, origin: Origin, text: impl Display) {
        self.remark(RemarkKind::Passed, func, origin, text);
    }

    pub fn missed(&mut self, func: &Function, origin: Origin, text: impl Display) {
        self.remark(RemarkKind::Missed, func, origin, text);
    }
}
