//! Copies a function for the calls that pass it the same constants.
//!
//! ```text
//! fir(x, n, 4, 1); fir(y, m, taps, step);    =>    fir.1(x, n, 4, 1); fir(y, m, taps, step);
//! ```
//!
//! The copy is made and cleaned up on trial. It stays if it is a tenth faster or gives an inner loop
//! a known step, and if the cycles that its calls are expected to save pay for its bytes. It keeps its
//! parameters, and takes only the constants that its gain depends on, so that calls which differ in
//! others can share it.

use super::{CallGraph, Site, is_final, may_change};
use crate::passes::TargetOf;
use crate::{Context, OptLevel, Options, Remark, RemarkKind, canonical, cleanup, expect};
use heliac_analysis::{Atom, Evolution, Loop, LoopForest};
use heliac_ir::{
    Block, ConstKind, Constant, Decisions, Flags, FnFlags, Function, GlobalKind, Linkage, Module,
    ModuleInfo, Op, Symbol, Table, Value, Visibility,
};
use heliac_target::{Access, CostKind, TargetModel};
use indexmap::IndexMap;
use rustc_hash::{FxHashMap, FxHashSet};

/// The attribute in which a copy says what it was made for.
const NOTE: &str = "heliac-specialised";

const MOST_INSTRUCTIONS: usize = 2000;
const MOST_TRIALS: usize = 16;
const MOST_COPIES: usize = 4;
/// A module may grow by this part of its size, or by `LEAST_BUDGET` bytes if that is more.
const GROWTH: f64 = 0.1;
const LEAST_BUDGET: f64 = 4096.0;
const BYTES_PER_INSTRUCTION: f64 = 3.0;
const LEAST_SPEED_UP: f64 = 0.1;
/// The part of the gain that a constant must account for.
const LEAST_SHARE: f64 = 0.1;
const MOST_CALLS: f64 = 1e4;
/// The part of a function's recorded calls that a call from code for size must account for.
const LEAST_SHARE_OF_CALLS: f64 = 0.1;

/// Cycles that later passes save: each time an access is no longer a gather, a division needs no
/// divider, a call goes to a known function, and a short inner loop is not set up or counted.
const CONTIGUOUS_ACCESS: f64 = 1.5;
const CONSTANT_DIVISOR: f64 = 4.0;
const DIRECT_CALL: f64 = 6.0;
const LOOP_SET_UP: f64 = 8.0;
const LOOP_COUNTING: f64 = 1.0;
/// The same for each iteration of a loop that the hardware can count once its step is known.
const KNOWN_STEP: f64 = 4.0;
/// The longest inner loop that is taken to be unrolled.
const SHORT_LOOP: u128 = 16;

/// Parameters by index, with their values.
type Constants = Vec<(usize, Constant)>;

struct Trial {
    copy: Function,
    /// For one call.
    saved_cycles: f64,
    cycles: f64,
    /// With its short loops unrolled.
    bytes: f64,
    /// An inner loop can now be counted. Its body is yet to shrink, so the gain is understated.
    has_new_count: bool,
}

fn bytes(func: &Function) -> f64 {
    func.all_insts().count() as f64 * BYTES_PER_INSTRUCTION
}

/// Whether a second body with another name does all that the first does.
fn may_copy(module: &Module, func: &Function) -> bool {
    let attrs = &func.signature.attrs;
    let has_label = |inst| {
        matches!(func.inst(inst).op, Op::Asm(asm) if asm.text.contains(':'))
            && !crate::comments::is_comment(func, inst)
    };
    is_final(module, func)
        && may_change(func)
        && !attrs.flags.contains(FnFlags::NOINLINE)
        && attrs.string("cmse_nonsecure_entry").is_none()
        && func.may_call_block_routines()
        && !func.may_run_without_vector_unit()
        && !func.has_unmergeable_call()
        && !func.blocks().any(|block| func.is_address_taken(block))
        && !func.all_insts().any(has_label)
}

fn is_for_speed(func: &Function, options: &Options) -> bool {
    !options.optimises_for_size(func) && !func.signature.attrs.flags.contains(FnFlags::COLD)
}

/// How often each block is expected to run, for one call. `trips` may know a loop by its header.
fn block_weights(
    func: &Function,
    forest: &LoopForest,
    trips: &FxHashMap<Block, f64>,
) -> Table<Block, f64> {
    let evolution = Evolution::new(func, forest);
    let mut weights = Table::sized(func.block_count(), 1.0);
    for lp in forest.loops() {
        let known = trips.get(&forest.header(lp)).copied();
        let count = known.unwrap_or_else(|| expect::expected_trips(&evolution, lp).typical());
        forest.blocks(lp).iter().for_each(|&block| weights[block] *= count);
    }
    weights
}

/// Whether a profile says that a call may be a main source of its callee's time. A thin wrapper
/// takes no time itself, and is compiled for size although its constants are what its callee needs.
fn is_main_caller(module: &Module, site: Site, callee: usize, weight: f64) -> bool {
    let (caller, callee) = (&module.functions[site.caller], &module.functions[callee]);
    let counts = [caller, callee].map(|func| expect::entry_count(func, &module.info));
    let [Some(own @ 1..), Some(all @ 1..)] = counts else { return false };
    let block = caller.block_of(site.call).expect("the graph is new");
    own as f64 * weight >= LEAST_SHARE_OF_CALLS * all as f64
        && !expect::never_run(caller, &module.info)[block]
}

/// How often each call is expected to run, in a program that calls each exported function once.
fn call_counts(module: &Module, graph: &CallGraph, options: &Options) -> Vec<Vec<f64>> {
    let mut weights: Vec<Option<Table<Block, f64>>> =
        module.functions.iter().map(|_| None).collect();
    let (mut entries, mut counts) = (vec![1.0; weights.len()], vec![Vec::new(); weights.len()]);
    for &callee in &graph.top_down {
        for &site @ Site { caller, call } in &graph.sites[callee] {
            let func = &module.functions[caller];
            let weights = weights[caller].get_or_insert_with(|| {
                block_weights(func, &LoopForest::new(func), &Default::default())
            });
            let block = func.block_of(call).expect("the graph is new");
            let last = func.inst(func.terminator(block));
            let is_cold = last.op == Op::Unreachable || last.flags().contains(Flags::COLD);
            let is_hot = !is_cold
                && may_change(func)
                && (is_for_speed(func, options)
                    || is_main_caller(module, site, callee, weights[block]));
            counts[callee].push(if is_hot { entries[caller] * weights[block] } else { 0.0 });
        }
        entries[callee] = counts[callee].iter().sum::<f64>().clamp(1.0, MOST_CALLS);
    }
    counts
}

/// The accesses that go from one element to the next in their loop.
fn contiguous_accesses(evolution: &Evolution) -> FxHashSet<Value> {
    let Evolution { func, forest, .. } = *evolution;
    let is_contiguous = |&inst: &Value| {
        let step = |(access, address): (Access, usize)| {
            let header = forest.header(forest.loop_of_value(func, inst)?);
            let step = evolution.of(func.args(inst)[address])?.split(header).1.as_int()?;
            Some(step != 0 && step.unsigned_abs() <= 4 * access.bytes())
        };
        Access::of(func, inst).and_then(step) == Some(true)
    };
    func.all_insts().filter(is_contiguous).collect()
}

fn constant_count(evolution: &Evolution, lp: Loop) -> Option<u128> {
    Some(evolution.trip_count(lp)?.constant()?.into())
}

fn is_counted(evolution: &Evolution, lp: Loop) -> bool {
    let mut divides = |atom: &Atom| matches!(atom, Atom::UDiv(_, by) if by.as_int().is_none());
    evolution.trip_count(lp).is_some_and(|count| !count.backedges.any_atom(&mut divides))
}

/// The function that copies are made from, with what is known of its loops.
struct Original<'a> {
    evolution: &'a Evolution<'a>,
    contiguous: FxHashSet<Value>,
    info: &'a ModuleInfo,
    target: &'a dyn TargetModel,
}

impl Original<'_> {
    fn try_with(&self, constants: &Constants) -> Trial {
        let Evolution { func, forest, .. } = *self.evolution;
        let mut copy = func.clone();
        for (index, constant) in constants {
            let (param, constant) = (copy.params()[*index], copy.constant(constant.clone()));
            copy.replace_uses(param, constant);
        }
        cleanup::clean_up(&mut copy, self.info);
        let own_forest = canonical::canonicalise_loops(&mut copy);
        let evolution = Evolution::new(&copy, &own_forest);
        let counted = |lp| Some((own_forest.header(lp), constant_count(&evolution, lp)? as f64));
        let trips: FxHashMap<Block, f64> = own_forest.loops().filter_map(counted).collect();
        // Values and blocks have the same numbers in both.
        let weights = block_weights(func, forest, &trips);
        let contiguous = contiguous_accesses(&evolution);
        let cost = |func, inst| f64::from(self.target.cost(func, inst, CostKind::Throughput));
        let (mut saved_cycles, mut cycles) = (0.0, 0.0);
        let stays = |inst: Value| copy.block_of(inst).is_some();
        for block in func.blocks().filter(|&block| func.insts(block).any(stays)) {
            for inst in func.insts(block) {
                let before = cost(func, inst);
                let saved = match stays(inst) {
                    true => before - cost(&copy, inst) + self.saved_later(&copy, inst, &contiguous),
                    false => before,
                };
                cycles += weights[block] * before;
                saved_cycles += weights[block] * saved;
            }
        }
        let mut bytes = bytes(&copy);
        for lp in forest.loops().filter(|&lp| forest.parent(lp).is_some()) {
            let header = forest.header(lp);
            let count = trips.get(&header).filter(|&&count| count <= SHORT_LOOP as f64);
            if let (Some(count), None) = (count, constant_count(self.evolution, lp)) {
                saved_cycles += weights[header] * (LOOP_SET_UP / count + LOOP_COUNTING);
                if forest.is_innermost(lp) {
                    // About half of a short body is counting and addressing.
                    let body = forest.insts(func, lp).filter(|&inst| stays(inst)).count() as f64;
                    bytes += (count - 1.0) * body / 2.0 * BYTES_PER_INSTRUCTION;
                }
            }
        }
        let mut has_new_count = false;
        for lp in forest.loops().filter(|&lp| forest.is_innermost(lp) && forest.depth(lp) > 1) {
            let own = own_forest.headed_by(forest.header(lp));
            if own.is_some_and(|own| is_counted(&evolution, own)) && !is_counted(self.evolution, lp)
            {
                saved_cycles += weights[forest.header(lp)] * KNOWN_STEP;
                has_new_count = true;
            }
        }
        Trial { copy, saved_cycles, cycles, bytes, has_new_count }
    }

    /// What an instruction that stays in the copy gains, beyond what its cost shows.
    fn saved_later(&self, copy: &Function, inst: Value, contiguous: &FxHashSet<Value>) -> f64 {
        let func = self.evolution.func;
        let has_constant_divisor = |func: &Function| {
            matches!(func.op(inst), Some(Op::Binary(op)) if op.is_division())
                && func.as_const(func.args(inst)[1]).is_some()
        };
        if contiguous.contains(&inst) && !self.contiguous.contains(&inst) {
            self.target.vector_unit().map_or(0.0, |_| CONTIGUOUS_ACCESS)
        } else if has_constant_divisor(copy) && !has_constant_divisor(func) {
            CONSTANT_DIVISOR
        } else if copy.direct_callee(inst) != func.direct_callee(inst) {
            DIRECT_CALL
        } else {
            0.0
        }
    }

    /// Those of a call's constants that are worth a copy, if any are.
    fn useful(&self, mut constants: Constants) -> Option<Constants> {
        let whole = self.try_with(&constants);
        let least = if whole.has_new_count { 0.0 } else { LEAST_SPEED_UP * whole.cycles };
        if whole.saved_cycles < least || whole.saved_cycles <= 0.0 {
            return None;
        }
        // Trip counts scale the gain, so it is compared as a part of the time.
        let part = |trial: &Trial| trial.saved_cycles / trial.cycles.max(1.0);
        for index in (0..constants.len()).rev() {
            let mut fewer = constants.clone();
            fewer.remove(index);
            if !fewer.is_empty()
                && part(&self.try_with(&fewer)) >= (1.0 - LEAST_SHARE) * part(&whole)
            {
                constants = fewer;
            }
        }
        Some(constants)
    }
}

/// The integers and functions that a call passes for parameters which are used.
fn constants_of(module: &Module, site: Site, callee: &Function) -> Constants {
    let caller = &module.functions[site.caller];
    let is_function = |name: &Symbol| {
        matches!(
            module.info.globals.get(name).map(|own| &own.kind),
            Some(GlobalKind::Function { .. })
        )
    };
    let is_wanted = |constant: &&Constant| match &constant.kind {
        ConstKind::Int(_) => constant.ty.is_int(),
        ConstKind::Global(name, 0) => is_function(name),
        _ => false,
    };
    let pairs = callee.params().iter().zip(caller.args(site.call)).enumerate();
    let used = pairs.filter(|(_, (param, _))| !callee.users(**param).is_empty());
    used.filter_map(|(at, (_, &arg))| Some((at, caller.as_const(arg).filter(is_wanted)?.clone())))
        .collect()
}

/// A copy that pays, and the calls that are to go to it.
struct Candidate {
    callee: usize,
    constants: Constants,
    copy: Function,
    sites: Vec<Site>,
    bytes: f64,
    saved_per_byte: f64,
}

fn candidates(
    module: &Module,
    callee: usize,
    calls: Vec<(Site, f64)>,
    target: &dyn TargetModel,
) -> Vec<Candidate> {
    let mut func = module.functions[callee].clone();
    let mut by_constants: IndexMap<Constants, Vec<(Site, f64)>> = IndexMap::new();
    for (site, count) in calls {
        by_constants.entry(constants_of(module, site, &func)).or_default().push((site, count));
    }
    by_constants.shift_remove(&Constants::new());
    if by_constants.is_empty() {
        return Vec::new();
    }
    let total = |calls: &[(Site, f64)]| calls.iter().map(|(_, count)| count).sum::<f64>();
    by_constants.sort_by(|_, one, _, other| total(other).total_cmp(&total(one)));
    // Trials are no decisions, and what the clean-up does by itself is no gain.
    func.decisions = Decisions::default();
    cleanup::clean_up(&mut func, &module.info);
    let forest = canonical::canonicalise_loops(&mut func);
    if forest.is_empty() {
        return Vec::new();
    }
    let evolution = Evolution::new(&func, &forest);
    let contiguous = contiguous_accesses(&evolution);
    let original = Original { evolution: &evolution, contiguous, info: &module.info, target };
    let mut shared: IndexMap<Constants, Vec<(Site, f64)>> = IndexMap::new();
    for (constants, calls) in by_constants.into_iter().take(MOST_TRIALS) {
        if let Some(useful) = original.useful(constants) {
            shared.entry(useful).or_default().extend(calls);
        }
    }
    let candidate = |(constants, calls): (Constants, Vec<(Site, f64)>)| {
        let Trial { copy, saved_cycles, bytes, .. } = original.try_with(&constants);
        let saved_per_byte = saved_cycles * total(&calls) / bytes;
        let sites = calls.into_iter().map(|(site, _)| site).collect();
        Candidate { callee, constants, copy, sites, bytes, saved_per_byte }
    };
    shared.into_iter().map(candidate).collect()
}

fn add_copy(module: &mut Module, Candidate { callee, constants, mut copy, sites, .. }: Candidate) {
    let original = &module.functions[callee];
    let plain = original.name.as_str().trim_start_matches('\x01');
    let mut names = (1..).map(|number| Symbol::new(&format!("{plain}.specialised.{number}")));
    let name =
        names.find(|name| !module.info.globals.contains_key(name)).expect("names are endless");
    let describe = |(index, constant): &(usize, Constant)| match constant.kind {
        ConstKind::Global(name, _) => format!("argument {} is `{name}`", index + 1),
        _ if constant.ty.bits() == 1 => {
            format!("argument {} is {}", index + 1, !constant.is_zero())
        }
        _ => format!("argument {} is {}", index + 1, constant.as_int().unwrap_or(0)),
    };
    let cases = constants.iter().map(describe).collect::<Vec<_>>().join(" and ");
    let note = format!(
        "copied `{}` for the calls in which {cases}",
        module.info.source_name(original.name)
    );
    (copy.name, copy.decisions) = (name, original.decisions.clone());
    copy.signature.attrs.strings.push((NOTE.into(), Symbol::new(&note)));
    let mut global = module.info.globals[&original.name].clone();
    (global.linkage, global.visibility, global.comdat) =
        (Linkage::Internal, Visibility::Default, None);
    module.info.globals.insert(name, global);
    module.functions.push(copy);
    super::restate_signature(module, module.functions.len() - 1);
    for Site { caller, call } in sites {
        let func = &mut module.functions[caller];
        let target = func.constant(Constant::global(name, 0));
        func.set_arg(call, func.args(call).len() - 1, target);
    }
}

pub(crate) fn run(module: &mut Module, options: &Options, target_of: TargetOf) {
    let least_saved_per_byte = match options.level {
        OptLevel::O3 => 0.5,
        OptLevel::O2 => 4.0,
        _ => return,
    };
    let graph = CallGraph::new(module);
    let counts = call_counts(module, &graph, options);
    let mut all = Vec::new();
    for (callee, func) in module.functions.iter().enumerate() {
        let calls = graph.sites[callee].iter().copied().zip(counts[callee].iter().copied());
        let calls: Vec<(Site, f64)> = calls.filter(|&(_, count)| count > 0.0).collect();
        if !calls.is_empty()
            && func.all_insts().count() <= MOST_INSTRUCTIONS
            && is_for_speed(func, options)
            && may_copy(module, func)
            && let Some(target) = target_of(func, &module.info)
        {
            all.extend(candidates(module, callee, calls, &*target));
        }
    }
    all.retain(|candidate| candidate.saved_per_byte >= least_saved_per_byte);
    all.sort_by(|one, other| other.saved_per_byte.total_cmp(&one.saved_per_byte));
    let mut budget = (GROWTH * module.functions.iter().map(bytes).sum::<f64>()).max(LEAST_BUDGET);
    let mut copies = vec![0; module.functions.len()];
    for candidate in all {
        let (size, original) = (candidate.bytes, &module.functions[candidate.callee]);
        if size <= budget
            && copies[candidate.callee] < MOST_COPIES
            && original.decisions.allow("copied a function for constant arguments", original.origin)
        {
            budget -= size;
            copies[candidate.callee] += 1;
            add_copy(module, candidate);
        }
    }
    if copies.iter().any(|&count| count > 0) {
        remove_unused_originals(module, &copies);
    }
}

fn remove_unused_originals(module: &mut Module, copies: &[usize]) {
    let graph = CallGraph::new(module);
    let is_unused = |&index: &usize| {
        copies[index] > 0
            && graph.sites[index].is_empty()
            && graph.knows_all_callers(module, &module.functions[index])
    };
    let unused: FxHashSet<Symbol> =
        (0..copies.len()).filter(is_unused).map(|index| module.functions[index].name).collect();
    module.functions.retain(|func| !unused.contains(&func.name));
    module.info.globals.retain(|name, _| !unused.contains(name));
}

/// Makes the remark on a copy, for which a pass over a module has no place.
pub(crate) fn explain(func: &Function, cx: &mut Context) {
    if let Some(note) = func.signature.attrs.string(NOTE) {
        let (kind, function, origin) = (RemarkKind::Passed, func.name, func.origin);
        cx.remarks.push(Remark {
            pass: "specialise",
            kind,
            function,
            origin,
            message: note.into(),
        });
    }
}
