//! Taking a module through the passes. Functions are compiled in parallel and share nothing that
//! changes, so the output does not depend on the number of threads.

mod bisection;
mod frame_growth;
mod pricing;
mod source_loops;
mod supervisor;
mod unit;

pub(crate) use source_loops::OriginalLoop;
pub(crate) use supervisor::capture_panics;
pub(crate) use unit::Unit;

use crate::{Error, threads};
use heliac_codegen::object::{self, Definition, ObjectOptions};
use heliac_codegen::{CompiledFunction, Observer, Stage};
use heliac_ir::{
    Decisions, FnAttrs, Function, Linkage, Module, ModuleInfo, Op, Origin, Symbol, UnrollHint,
};
use heliac_opt::{Context, Pass, Remark};
use heliac_target::{Core, Subtarget, TargetError, TargetModel};
use std::time::Duration;
use supervisor::Supervisor;

/// The back end's first pass, which `heliac opt` can run after the others.
pub(crate) const LEGALIZE: &str = "legalize";

/// The attribute by which a function finds its own settings in [`Settings::by_tag`].
pub(crate) const FLAGS_TAG: &str = "heliac-flags";

/// Everything that the command line can say about how to compile.
#[derive(Clone, Debug, Default)]
pub(crate) struct Settings {
    pub optimiser: heliac_opt::Options,
    pub object: ObjectOptions,
    pub cpu: Option<Core>,
    /// The core for IR that names nothing but that core's architecture.
    pub default_cpu: Option<Core>,
    /// Code-generation options for every function, such as `+strict-align`.
    pub features: String,
    pub emulated_tls: bool,
    /// A model of the library's user, in place of any built-in one.
    pub outside: Option<crate::model::Outside>,
    /// The names of the passes to run in place of the pipeline.
    pub passes: Option<Vec<&'static str>>,
    pub max_effort: bool,
    pub frame_pointer: bool,
    /// No function gets vector registers that its source does not ask for.
    pub general_registers_only: bool,
    pub print_after: Vec<&'static str>,
    pub verify_each: bool,
    pub time_passes: bool,
    /// How many decisions may be made.
    pub bisect_limit: Option<usize>,
    pub threads: Option<usize>,
    /// The front end marked every loop as not to be unrolled, so that the mark says nothing.
    pub ignore_unroll_marks: bool,
    /// What `--use-profile` has read.
    pub profile: Option<std::sync::Arc<crate::profile::Guide>>,
    /// Fill [`Outcome::functions`].
    pub wants_reports: bool,
    /// The settings of each file that the module was merged from.
    pub by_tag: Vec<(String, Settings)>,
    /// Report on these symbols alone, and write no code.
    pub only: Option<Vec<String>>,
}

impl Settings {
    /// The settings of the file that a function was written in.
    pub fn of(&self, function: &Function) -> &Self {
        let tag = function.signature.attrs.string(FLAGS_TAG);
        self.by_tag.iter().find(|(own, _)| Some(&**own) == tag).map_or(self, |(_, own)| own)
    }

    fn prints_after(&self, pass: &str) -> bool {
        self.print_after.iter().any(|&wanted| wanted == pass || wanted == "all")
    }

    pub fn subtarget(&self, attrs: &FnAttrs, info: &ModuleInfo) -> Result<Subtarget, TargetError> {
        let mut subtarget = Subtarget::for_function(attrs, info, self.cpu)?;
        let is_bare = attrs.string("target-cpu").or(attrs.string("target-features")).is_none();
        if is_bare && self.default_cpu == Some(subtarget.core) {
            subtarget = Subtarget::for_function(attrs, info, self.default_cpu)?;
        }
        subtarget.apply(&self.features);
        Ok(subtarget)
    }

    /// The outside model if there is one, and otherwise that of the subtarget.
    pub fn model(
        &self,
        subtarget: impl FnOnce() -> Result<Subtarget, TargetError>,
    ) -> Result<Box<dyn TargetModel>, TargetError> {
        match &self.outside {
            Some(outside) => Ok(Box::new(outside.clone())),
            None => subtarget().map(heliac_target::model_for),
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Goal {
    Ir,
    Assembly,
}

pub(crate) struct Outcome {
    pub text: String,
    pub info: ModuleInfo,
    /// The one that the module's first function is compiled for.
    pub subtarget: Subtarget,
    pub frames: Vec<crate::stack::Frame>,
    pub remarks: Vec<Remark>,
    pub functions: Vec<FunctionReport>,
    /// The calls of functions that have the `warning` attribute, with their messages.
    pub discouraged_calls: Vec<(Origin, String)>,
    /// The functions with entries in the profile that fit nothing, and how many each has.
    pub stale_entries: Vec<(Symbol, usize)>,
}

pub(crate) struct FunctionReport {
    pub name: Symbol,
    /// What a profile calls it.
    pub profile_name: Option<crate::profile::FunctionName>,
    pub source_loops: Vec<OriginalLoop>,
    pub code: CompiledFunction,
}

/// What became of one function.
struct Finished {
    /// It has no body once it has code.
    function: Function,
    /// How many values its passes made.
    work: usize,
    discouraged_calls: Vec<(Origin, String)>,
    subtarget: Subtarget,
    source_loops: Vec<OriginalLoop>,
    code: Option<CompiledFunction>,
    /// What the greediest of its vector plans is thought to need.
    most_stack: u32,
    has_guarded_versions: bool,
    remarks: Vec<Remark>,
}

pub(crate) fn run(unit: &Unit, settings: &Settings, goal: Goal) -> Result<Outcome, Error> {
    threads::on_large_stack(|| {
        let mut supervisor = Supervisor::new(settings, None);
        let outcome = supervisor.guard(|supervisor| run_module(unit, settings, goal, supervisor));
        if settings.time_passes {
            crate::files::report(time_table(&supervisor.times));
        }
        outcome
    })
}

/// Runs a job that is no compilation with the same stack, and the same report if it panics.
pub(crate) fn guarded<T: Send>(
    settings: &Settings,
    name: &'static str,
    job: impl Fn() -> Result<T, Error> + Sync,
) -> Result<T, Error> {
    threads::on_large_stack(|| {
        Supervisor::new(settings, None).guard(|supervisor| {
            supervisor.start(name);
            job()
        })
    })
}

fn run_module(
    unit: &Unit,
    settings: &Settings,
    goal: Goal,
    supervisor: &mut Supervisor,
) -> Result<Outcome, Error> {
    if let Some(outside) = settings.outside.as_ref().filter(|_| goal == Goal::Assembly) {
        return Err(Error::input(format!(
            "heliac writes no machine code for the model `{outside:?}`"
        )));
    }
    supervisor.start("read");
    let mut module = unit.read()?;
    let stale_entries = crate::profile::annotate(&mut module, settings.profile.as_deref());
    supervisor.stop();
    let passes: Vec<&Pass> = match (&settings.passes, goal) {
        (Some(names), _) => names.iter().filter_map(|name| Pass::named(name)).collect(),
        (None, Goal::Assembly) => heliac_opt::pipeline(&settings.optimiser),
        (None, Goal::Ir) => [heliac_opt::pipeline, heliac_opt::handover]
            .map(|part| part(&settings.optimiser))
            .concat(),
    };
    if goal == Goal::Assembly {
        heliac_codegen::thread_local::lower(&mut module, settings.emulated_tls)
            .map_err(|error| unit.back_end_error(error, &module.info, None))?;
    }
    let decisions = settings.bisect_limit.map(Decisions::up_to).unwrap_or_default();
    module.functions.iter_mut().for_each(|function| function.decisions = decisions.clone());
    let target_of = |func: &Function, info: &ModuleInfo| {
        settings.model(|| settings.subtarget(&func.signature.attrs, info)).ok()
    };
    for pass in &passes {
        pass.run_on_module(&mut module, &decisions, &settings.optimiser, &target_of);
    }
    if goal == Goal::Assembly && settings.optimiser.level != heliac_opt::OptLevel::O0 {
        heliac_codegen::anchors::lay_out(&mut module, settings.object);
    }
    let listing = bisection::Listing::new(unit, &decisions);
    listing.continue_with(None, &module.info).iter().for_each(crate::files::report);
    let callees = heliac_vectorize::Callees::of(&module);
    let Module { info, mut functions } = module;
    if goal == Goal::Assembly {
        heliac_codegen::legalize::check_module(&info)
            .map_err(|error| unit.back_end_error(error, &info, None))?;
        functions.retain(|func| info.globals[&func.name].linkage != Linkage::AvailableExternally);
        if let Some(only) = &settings.only {
            functions.retain(|func| only.iter().any(|name| name == func.name.as_str()));
        }
    }
    let job = Job { unit, settings, goal, info: &info, passes, callees: &callees };
    let compile = |number: usize, function: Function| {
        let name = function.name;
        let job = Job { settings: settings.of(&function), passes: job.passes.clone(), ..job };
        let mut supervisor = Supervisor::new(settings, Some((name, &info)));
        let result = supervisor.guard(|supervisor| job.function(number, function, supervisor));
        supervisor.log.extend(listing.continue_with(Some(name), &info));
        (result, supervisor.log, supervisor.times)
    };
    let mut queue: Vec<(usize, Function)> = functions.into_iter().enumerate().collect();
    // Decisions are numbered in the order of the functions. Otherwise the slowest should start first.
    if settings.bisect_limit.is_none() {
        queue.sort_by_key(|(_, function)| std::cmp::Reverse(function.value_count()));
    }
    let results =
        threads::map(queue, settings.bisect_limit.map(|_| 1).or(settings.threads), compile);
    let (mut finished, mut remarks) = (Vec::new(), Vec::new());
    for (result, log, times) in results {
        log.iter().for_each(crate::files::report);
        supervisor.times.extend(times);
        let mut result = result?;
        remarks.append(&mut result.remarks);
        finished.push(result);
    }
    settings.bisect_limit.iter().for_each(|&limit| crate::files::report(listing.summary(limit)));
    let subtarget = match finished.first() {
        Some(first) => first.subtarget,
        None => job.subtarget(&FnAttrs::default()).map_err(Error::input)?,
    };
    let frame =
        |done: &Finished| Some(crate::stack::Frame::new(&done.function, done.code.as_ref()?));
    let frames = finished.iter().filter_map(frame).collect();
    let report = |finished: &Finished| {
        let (name, source_loops) = (finished.function.name, finished.source_loops.clone());
        let profile_name = finished.function.outline.as_ref().map(|own| {
            crate::profile::FunctionName { file: own.file.clone(), symbol: own.name.clone() }
        });
        Some(FunctionReport { name, profile_name, source_loops, code: finished.code.clone()? })
    };
    let functions = finished.iter().filter(|_| settings.wants_reports).filter_map(report).collect();
    let discouraged_calls =
        finished.iter().flat_map(|done| done.discouraged_calls.clone()).collect();
    supervisor.start("write");
    let (text, info) = match goal {
        Goal::Ir => {
            let functions = finished.into_iter().map(|finished| finished.function).collect();
            let module = Module { info, functions };
            (module.to_string(), module.info)
        }
        Goal::Assembly if settings.only.is_some() => (String::new(), info),
        Goal::Assembly => {
            let define = |Finished { function, subtarget, code, .. }| {
                let (name, origin) = (function.name, function.origin);
                Some(Definition { name, origin, subtarget, code: code? })
            };
            let definitions: Vec<Definition> = finished.into_iter().filter_map(define).collect();
            let text = object::write_object(&info, &subtarget, &definitions, settings.object);
            (text.map_err(|error| unit.back_end_error(error, &info, None))?, info)
        }
    };
    supervisor.stop();
    Ok(Outcome {
        text,
        info,
        subtarget,
        frames,
        remarks,
        functions,
        discouraged_calls,
        stale_entries,
    })
}

/// What all functions of a module share.
struct Job<'a> {
    unit: &'a Unit<'a>,
    settings: &'a Settings,
    goal: Goal,
    info: &'a ModuleInfo,
    passes: Vec<&'static Pass>,
    callees: &'a heliac_vectorize::Callees,
}

impl Job<'_> {
    fn subtarget(&self, attrs: &FnAttrs) -> Result<Subtarget, TargetError> {
        if self.settings.outside.is_some() {
            // Only the back end would read it.
            return Ok(Subtarget::of(Core::CortexM55));
        }
        let subtarget = self.settings.subtarget(attrs, self.info)?;
        if self.goal == Goal::Assembly { subtarget.with_back_end() } else { Ok(subtarget) }
    }

    fn function(
        &self,
        number: usize,
        mut function: Function,
        supervisor: &mut Supervisor,
    ) -> Result<Finished, Error> {
        let Self { unit, settings, info, .. } = *self;
        let subtarget = self
            .subtarget(&function.signature.attrs)
            .map_err(|error| Error::input(error).at(unit.place(function.origin, info)))?;
        if settings.ignore_unroll_marks {
            forget_unroll_marks(&mut function);
        }
        if settings.wants_reports && function.origin.source.is_some() {
            // Whoever reads a report on source code has not seen the IR.
            let insts: Vec<_> = function.all_insts().collect();
            insts.into_iter().for_each(|inst| function.details_mut(inst).origin.ir_line = 0);
        }
        let source_loops =
            if settings.wants_reports { source_loops::of(&function) } else { Vec::new() };
        if settings.general_registers_only || function.may_run_without_vector_unit() {
            function.forbid_added_vectors();
        }
        let back_end = pricing::BackEnd::new(subtarget);
        let finished = frame_growth::within_allowance(&function, settings, |function, allowed| {
            self.attempt(number, function, &back_end, allowed, supervisor)
        })?;
        Ok(Finished { source_loops, ..finished })
    }

    fn attempt(
        &self,
        number: usize,
        mut function: Function,
        back_end: &pricing::BackEnd,
        allowed: &frame_growth::Allowed,
        supervisor: &mut Supervisor,
    ) -> Result<Finished, Error> {
        let Self { unit, settings, info, .. } = *self;
        let subtarget = back_end.subtarget;
        let model = settings.model(|| Ok(subtarget)).map_err(Error::input)?;
        let stages = heliac_vectorize::Stage::ALL.iter().copied();
        let vectorizer = heliac_vectorize::Vectorizer {
            pricer: Some(back_end),
            callees: Some(self.callees),
            verify: settings.verify_each,
            printed_stages: stages.filter(|stage| settings.prints_after(stage.keyword())).collect(),
            ..Default::default()
        };
        let mut cx = Context::new(info, &*model, &allowed.optimiser);
        cx.vectorizer = Some(&vectorizer);
        for pass in &self.passes {
            supervisor.before(pass.name);
            pass.run(&mut function, &mut cx);
            for (stage, text) in vectorizer.printed.take() {
                supervisor.show(stage.keyword(), &text);
            }
            supervisor.after(pass.name, Stage::Ir(&function));
        }
        if settings.passes.as_ref().is_some_and(|names| names.contains(&LEGALIZE)) {
            let for_size = cx.optimises_for_size(&function);
            supervisor.before(LEGALIZE);
            heliac_codegen::legalize::run(&mut function, info, &subtarget, for_size)
                .map_err(|error| unit.back_end_error(error, info, Some(function.name)))?;
            supervisor.after(LEGALIZE, Stage::Ir(&function));
        }
        let mut finished = Finished {
            work: function.value_count(),
            discouraged_calls: heliac_codegen::legalize::discouraged_calls(&function, info),
            function,
            subtarget,
            source_loops: Vec::new(),
            code: None,
            most_stack: cx.most_stack,
            has_guarded_versions: cx.has_guarded_versions,
            remarks: cx.remarks,
        };
        if self.goal == Goal::Assembly {
            let options = heliac_codegen::Options {
                level: settings.optimiser.level,
                debug_info: object::has_debug_info(info),
                verify: settings.verify_each,
                while_loops: settings.optimiser.while_loops,
                low_overhead_loops: settings.optimiser.low_overhead_loops,
                frame_pointer: settings.frame_pointer,
                pipeline: allowed.pipeline,
                rederive: allowed.rederive,
                max_effort: settings.max_effort,
                report_loops: settings.wants_reports,
                function_number: number,
            };
            let (declaration, name) = (finished.function.declaration(), finished.function.name);
            let function = std::mem::replace(&mut finished.function, declaration);
            let code =
                heliac_codegen::compile_function(function, info, &subtarget, &options, supervisor);
            finished.code =
                Some(code.map_err(|error| unit.back_end_error(error, info, Some(name)))?);
        }
        Ok(finished)
    }
}

fn forget_unroll_marks(function: &mut Function) {
    for block in function.blocks().collect::<Vec<_>>() {
        let branch = function.terminator(block);
        if matches!(function.op(branch), Some(Op::Br | Op::CondBr))
            && let Some(hints) = &mut function.details_mut(branch).loop_hints
            && hints.unroll == UnrollHint::Disable
        {
            hints.unroll = UnrollHint::Unspecified;
        }
    }
}

/// The time of each pass, summed over all functions, longest first.
fn time_table(times: &[(&'static str, Duration)]) -> String {
    let mut totals: Vec<(&str, Duration)> = Vec::new();
    for &(pass, time) in times {
        match totals.iter_mut().find(|(name, _)| *name == pass) {
            Some((_, total)) => *total += time,
            None => totals.push((pass, time)),
        }
    }
    totals.sort_by_key(|&(_, time)| std::cmp::Reverse(time));
    let all: Duration = totals.iter().map(|&(_, time)| time).sum();
    totals.push(("total", all));
    let row = |(pass, time): &(&str, Duration)| {
        let share = 100.0 * time.as_secs_f64() / all.as_secs_f64().max(1e-9);
        format!("{:10.3} ms {share:5.1}%  {pass}", time.as_secs_f64() * 1e3)
    };
    totals.iter().map(row).collect::<Vec<_>>().join("\n")
}
