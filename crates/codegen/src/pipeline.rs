//! The back end's passes, in order.

use crate::schedule::Effort;
use crate::{
    Error, LoopReport, allocate, debug, emit, finish, legalize, optimize, schedule, select,
};
use heliac_ir::{Function, ModuleInfo};
use heliac_machine::{Form, MachineFunction, verify};
use heliac_opt::OptLevel;
use heliac_target::Subtarget;
use rustc_hash::FxBuildHasher;
use std::fmt::Display;
use std::hash::BuildHasher;

#[derive(Clone, Debug)]
pub struct Options {
    pub level: OptLevel,
    /// Emit `.loc` and `.cfi` directives.
    pub debug_info: bool,
    /// Verify machine code after each pass, and check the register allocation.
    pub verify: bool,
    /// `wls` and `wlstp` may replace the zero test before a low-overhead loop.
    pub while_loops: bool,
    /// `le` may close a loop that has no counter.
    pub low_overhead_loops: bool,
    /// Keep r7 as a frame pointer, also where the frame needs none.
    pub frame_pointer: bool,
    /// Loops may be pipelined, which can take more registers.
    pub pipeline: bool,
    /// Spend a few instructions to keep a nest's invariants off the stack.
    pub rederive: bool,
    /// Search longer for schedules.
    pub max_effort: bool,
    /// Fill [`CompiledFunction::loops`].
    pub report_loops: bool,
    /// The function's place in its module, which keeps its local labels apart from others'.
    pub function_number: usize,
}

impl Options {
    /// The options of a level, with nothing else asked for.
    pub fn at(level: OptLevel) -> Self {
        let [debug_info, verify, frame_pointer, max_effort] = [false; 4];
        Self {
            level,
            debug_info,
            verify,
            while_loops: true,
            low_overhead_loops: true,
            pipeline: true,
            rederive: true,
            frame_pointer,
            max_effort,
            report_loops: true,
            function_number: 0,
        }
    }

    pub(crate) fn optimises_for_size(&self, function: &Function) -> bool {
        matches!(self.level, OptLevel::Os | OptLevel::Oz)
            || function.signature.attrs.optimises_for_size()
    }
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
    /// The whole static frame: saved registers, variables, spills, outgoing arguments and padding.
    pub frame_bytes: u32,
    /// The part of that which holds variables and the arguments of calls.
    pub variable_bytes: u32,
    /// `alloca` or an array of variable length takes more than that.
    pub frame_grows: bool,
    /// Its scopes, variables and calls, if the debugger is to be told.
    pub description: Option<std::sync::Arc<debug::Description>>,
    pub has_pipelined_loop: bool,
    /// Its loops, outer ones first.
    pub loops: Vec<LoopReport>,
}

/// What the machine passes share.
pub(crate) struct Job<'a> {
    /// The middle IR that was selected from.
    source: &'a Function,
    module: &'a ModuleInfo,
    options: &'a Options,
    effort: Effort,
}

/// How a pass's work is checked, when checks are asked for.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Check {
    Form(Form),
    /// It may only rename, join and spill registers.
    Renaming(Option<Form>),
    None,
}

struct Pass {
    name: &'static str,
    run: fn(&mut MachineFunction, &Job<'_>) -> Result<(), Error>,
    check: Check,
    /// It is left out at `-O0`.
    is_optional: bool,
}

/// A function of more instructions spreads its time over many loops, so each gets a shorter search.
const LARGE_FUNCTION: usize = 800;

const SSA: Check = Check::Form(Form::Ssa);
const ALLOCATED: Check = Check::Form(Form::Allocated);

macro_rules! passes {
    ($($name:literal $need:ident $check:expr, |$func:ident, $job:pat_param| $body:expr;)*) => {
        const PASSES: &[Pass] = &[$(Pass {
            name: $name,
            run: |$func, $job| {
                $body;
                Ok(())
            },
            check: $check,
            is_optional: passes!(@$need),
        },)*];

        /// The names that [`Observer`] is given, in order.
        pub const PASS_NAMES: &[&str] = &["legalize", "select", $($name,)* "emit"];
    };
    (@always) => { false };
    (@optional) => { true };
}

// Hoisting comes before sharing, which then finds the copies together in a preheader. `wls` is made
// before the frame, which saves `lr` for it, and short encodings last, as they disturb the flags.
// Only the last two passes see flags that live from one block into another.
passes! {
    "machine-dead-code" always SSA, |func, _| optimize::remove_dead_code(func);
    "machine-hoist" optional SSA, |func, _| optimize::hoist_invariants(func);
    "merge-constants" optional SSA, |func, _| optimize::merge_constants(func);
    "machine-share" optional SSA, |func, _| optimize::share_values(func);
    "share-compares" optional SSA, |func, _| optimize::share_compares(func);
    "pair-accesses" optional SSA, |func, _| optimize::pair_accesses(func);
    "lane-loads" optional SSA, |func, _| optimize::load_into_lanes(func);
    "write-back" optional SSA, |func, _| optimize::merge_write_backs(func);
    "conditional" optional SSA, |func, _| optimize::make_conditional(func);
    "machine-sink" optional SSA, |func, _| optimize::sink_to_users(func);
    "rederive" optional SSA, |func, job|
        if job.options.rederive { optimize::rederive_invariants(func) };
    "balance-units" optional SSA, |func, _| optimize::balance_units(func);
    "sink-updates" optional SSA, |func, _| optimize::sink_updates(func);
    "name-values" always Check::None, |func, _| debug::name_operands(func);
    "leave-ssa" always Check::None, |func, _| allocate::leave_ssa(func);
    "coalesce" always Check::Renaming(None), |func, _| allocate::coalesce(func);
    "tuple-stages" always Check::None, |func, _| finish::expand_tuples(func);
    "spread-zeros" optional Check::None, |func, _| optimize::spread_zeros(func);
    "pipeline" optional Check::None, |func, job| job.schedule(func, schedule::schedule_loops);
    "schedule" optional Check::None, |func, job| job.schedule(func, schedule::schedule_virtual);
    "remake-splats" optional Check::None, |func, _| allocate::remake_splats(func);
    "split-early" optional Check::Renaming(None), |func, _| allocate::split_at_early_return(func);
    "allocate" always Check::Renaming(Some(Form::Allocated)), |func, job|
        allocate::allocate(func, job.options.level != OptLevel::O0)?;
    "name-registers" always Check::None, |func, _| debug::fix_registers(func);
    "pool-constants" optional ALLOCATED, |func, _| finish::pool_hot_constants(func);
    "expand" always ALLOCATED, |func, _| finish::expand_pseudos(func);
    "branches" always ALLOCATED, |func, _| finish::simplify_branches(func);
    "tidy" optional ALLOCATED, |func, _| finish::tidy(func);
    "if-convert" optional ALLOCATED, |func, _| finish::convert_branches(func);
    "reschedule" optional ALLOCATED, |func, job| job.schedule(func, schedule::schedule_allocated);
    "while-loops" optional ALLOCATED, |func, job|
        if job.options.while_loops { finish::form_while_loops(func) };
    "merge-tails" optional ALLOCATED, |func, job|
        if !job.source.has_unmergeable_call() { finish::merge_tails(func) };
    "shrink-wrap" optional ALLOCATED, |func, _| finish::shrink_wrap(func);
    "frame" always ALLOCATED, |func, _| finish::build_frame(func);
    "pair-spills" optional ALLOCATED, |func, _| optimize::pair_accesses(func);
    "register-lists" optional ALLOCATED, |func, _| finish::form_lists(func);
    "fill-stalls" optional ALLOCATED, |func, _| if !func.for_size { finish::fill_stalls(func) };
    "errata" always ALLOCATED, |func, _| finish::avoid_errata(func);
    "secure-calls" always ALLOCATED, |func, _| finish::guard_non_secure_calls(func);
    "landing-pads" always ALLOCATED, |func, _| finish::part_landing_pads(func);
    "place-blocks" always ALLOCATED, |func, _| finish::place_blocks(func);
    "copy-tails" optional ALLOCATED, |func, _| finish::copy_tails(func);
    "repeat-loops" optional ALLOCATED, |func, job|
        if job.options.low_overhead_loops && job.options.level != OptLevel::Oz {
            finish::repeat_loops(func)
        };
    "zero-branches" optional ALLOCATED, |func, _| finish::form_zero_branches(func);
    "reuse-flags" optional Check::None, |func, _| finish::reuse_flags(func);
    "shorten" always Check::None, |func, _| finish::shorten(func);
    "align-blocks" optional Check::None, |func, _| finish::align_blocks(func);
}

impl<'a> Job<'a> {
    pub fn new(source: &'a Function, module: &'a ModuleInfo, options: &'a Options) -> Self {
        let effort = match options.level {
            _ if options.max_effort => Effort { width: 96, steps: 600, cuts: 40 },
            OptLevel::O2 | OptLevel::O3 if source.all_insts().nth(LARGE_FUNCTION).is_some() => {
                Effort { width: 4, steps: 8, cuts: 4 }
            }
            OptLevel::O2 | OptLevel::O3 => Effort { width: 8, steps: 16, cuts: 8 },
            _ => Effort { width: 4, steps: 8, cuts: 0 },
        };
        Self { source, module, options, effort }
    }

    pub fn with_effort(self, effort: Effort) -> Self {
        Self { effort, ..self }
    }

    fn schedule(
        &self,
        func: &mut MachineFunction,
        with: fn(&mut MachineFunction, &schedule::Settings<'_>),
    ) {
        let source = self.source;
        let may_alias = |a, b| {
            source.block_of(a) != source.block_of(b)
                || heliac_analysis::may_alias(source, self.module, a, b)
        };
        let are_always_apart =
            |a, b| heliac_analysis::alias::are_always_apart(source, self.module, a, b);
        let may_grow = self.options.pipeline
            && !func.for_size
            && matches!(self.options.level, OptLevel::O2 | OptLevel::O3);
        let (may_alias, are_always_apart) = (&may_alias, &are_always_apart);
        with(
            func,
            &schedule::Settings { may_alias, are_always_apart, may_grow, effort: self.effort },
        );
    }

    /// Selects the function, and runs the machine passes that `is_wanted` names.
    pub fn run(
        &self,
        subtarget: &Subtarget,
        observer: &mut dyn Observer,
        is_wanted: impl Fn(&str) -> bool,
    ) -> Result<MachineFunction, Error> {
        let mut func = select::select(self.source, self.module, *subtarget, self.options)?;
        let decisions = &self.source.decisions;
        func.decisions = decisions.clone();
        finish::reserve_frame_registers(&mut func)?;
        observer.after("select", Stage::Machine(&func));
        let is_optimising = self.options.level != OptLevel::O0 && !func.frame.naked;
        for pass in PASSES
            .iter()
            .filter(|pass| (is_optimising || !pass.is_optional) && is_wanted(pass.name))
        {
            observer.before(pass.name);
            let check = if self.options.verify { pass.check } else { Check::None };
            let original = matches!(check, Check::Renaming(_)).then(|| func.clone());
            let run = |func: &mut MachineFunction| (pass.run)(func, self);
            match pass.is_optional {
                true => decisions.run_pass(pass.name, &mut func, fingerprint, run).transpose()?,
                false => Some(run(&mut func)?),
            };
            observer.after(pass.name, Stage::Machine(&func));
            let fault = |message| Error::Internal { pass: pass.name, message };
            original
                .iter()
                .try_for_each(|original| allocate::check(original, &func))
                .map_err(fault)?;
            if let Check::Form(form) | Check::Renaming(Some(form)) = check {
                verify(&func, form).map_err(fault)?;
            }
        }
        Ok(func)
    }
}

fn fingerprint(func: &MachineFunction) -> u64 {
    FxBuildHasher.hash_one((&func.order, func.insts().collect::<Vec<_>>()))
}

/// Makes a function ready for selection.
pub(crate) fn lower(
    function: &mut Function,
    module: &ModuleInfo,
    subtarget: &Subtarget,
    options: &Options,
) -> Result<(), Error> {
    legalize::run(function, module, subtarget, options.optimises_for_size(function))?;
    if options.level != OptLevel::O0 {
        select::reshape_loads(function, subtarget);
    }
    select::prepare(function);
    Ok(())
}

pub fn compile_function(
    mut function: Function,
    module: &ModuleInfo,
    subtarget: &Subtarget,
    options: &Options,
    observer: &mut dyn Observer,
) -> Result<CompiledFunction, Error> {
    observer.before("legalize");
    lower(&mut function, module, subtarget, options)?;
    observer.after("legalize", Stage::Ir(&function));
    observer.before("select");
    let func = Job::new(&function, module, options).run(subtarget, observer, |_| true)?;
    observer.before("emit");
    let compiled = emit::emit(&func, module, options, &function);
    observer.after("emit", Stage::Machine(&compiled.text));
    Ok(compiled)
}

/// Runs one machine pass on a function that was not selected from anything.
pub fn run_machine_pass(func: &mut MachineFunction, name: &str) -> Result<(), String> {
    let pass =
        PASSES.iter().find(|pass| pass.name == name).ok_or(format!("there is no pass `{name}`"))?;
    let source = Function::new(func.name, heliac_ir::Signature::plain(heliac_ir::Type::Void, &[]));
    let (module, options) = (ModuleInfo::default(), Options::at(OptLevel::O2));
    (pass.run)(func, &Job::new(&source, &module, &options)).map_err(|error| error.to_string())?;
    match pass.check {
        Check::Form(form) | Check::Renaming(Some(form)) => verify(func, form),
        _ => Ok(()),
    }
}
