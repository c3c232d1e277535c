//! How long loops run, for every pass that asks: a profile's figures, or else guesses. They steer
//! prices only.

use heliac_analysis::{Atom, Evolution, Loop, LoopForest};
use heliac_ir::{
    Block, Function, Heat, IntPred, LoopProfile, MdKind, ModuleInfo, Op, Table, Value,
};
use heliac_target::Access;

/// A count in each of the cases that are priced, from the longest loops to the shortest.
#[derive(Clone, Copy, PartialEq, Debug, Default)]
pub struct Trips(pub [f64; 4]);

impl Trips {
    pub const ONCE: Self = Self([1.0; 4]);

    /// For a pass that weighs only one case: a short one, so that set-up is not taken to be free.
    pub fn typical(self) -> f64 {
        self.0[2]
    }

    /// The case in which most of a program's time is spent.
    pub fn long(self) -> f64 {
        self.0[1]
    }

    pub fn map(self, change: impl FnMut(f64) -> f64) -> Self {
        Self(self.0.map(change))
    }

    pub fn zip(self, other: Self, combine: impl Fn(f64, f64) -> f64) -> Self {
        Self(std::array::from_fn(|case| combine(self.0[case], other.0[case])))
    }

    pub fn times(self, other: Self) -> Self {
        self.zip(other, |a, b| a * b)
    }
}

/// A loop on its own, the innermost and another dimension of a nest's data, and the window of a
/// filter or a pool. No length divides by every vector length, so that remainders are priced too.
const ALONE: Trips = Trips([256.0, 141.0, 22.0, 11.0]);
const ROW: Trips = Trips([160.0, 45.0, 15.0, 5.0]);
const DIMENSION: Trips = Trips([64.0, 29.0, 9.0, 3.0]);
const WINDOW: Trips = Trips([5.0, 3.0, 3.0, 2.0]);
const DRAIN: Trips = Trips([2.0, 1.0, 1.0, 1.0]);
/// Of 100 runs.
const OFTEN: u8 = 25;

/// Whether the loop works off, down to a fixed level, what the loop around it piles up:
/// `bits += length; while (bits >= 8) ...`.
fn drains(evolution: &Evolution, lp: Loop) -> bool {
    let Evolution { func, forest, .. } = *evolution;
    let test = forest.latch(func, lp).and_then(|latch| func.args(func.terminator(latch)).first());
    let level = test.and_then(|&test| func.as_int(func.as_icmp(test)?.2));
    let around = forest.parent(lp).map(|parent| forest.header(parent));
    let mut is_pile = |atom: &Atom| match *atom {
        Atom::Value(value) => func.op(value) == Some(Op::Phi) && func.block_of(value) == around,
        _ => false,
    };
    level.is_some_and(|level| level > 1)
        && evolution.trip_count(lp).is_some_and(|trips| trips.backedges.any_atom(&mut is_pile))
}

/// The step of an outer loop that goes over several rows or columns at a time.
fn tile_size(evolution: &Evolution, lp: Loop) -> Option<f64> {
    let count = evolution.trip_count(lp).filter(|_| !evolution.forest.is_innermost(lp))?;
    let Atom::UDiv(_, step) = count.backedges.as_atom()? else { return None };
    step.as_uint().filter(|step| (4..=64).contains(step)).map(|step| step as f64)
}

/// The guess for a loop of which only its place in its nest is known.
pub fn usual_trips(is_nested: bool, is_innermost: bool) -> Trips {
    match (is_nested, is_innermost) {
        (false, true) => ALONE,
        (true, true) => ROW,
        (_, false) => DIMENSION,
    }
}

/// How many iterations a loop is taken to run in each case.
pub fn expected_trips(evolution: &Evolution, lp: Loop) -> Trips {
    let Evolution { func, forest, .. } = *evolution;
    if let Some(count) = evolution.trip_count(lp).and_then(|trips| trips.constant()) {
        return Trips([count as f64; 4]);
    }
    let most = evolution.max_backedges(lp).map_or(f64::MAX, |most| most as f64 + 1.0);
    if let Some(hints) = forest.hints(func, lp)
        && let Some(profile) = hints.profile.filter(|profile| profile.trips[0] > 0)
    {
        return Trips(profile.trips.map(|trips| most.min(trips.div_ceil(hints.step()).into())));
    }
    let accesses =
        || forest.insts(func, lp).filter_map(|inst| Some((inst, Access::of(func, inst)?)));
    let is_contiguous = |(inst, (access, address)): (Value, (Access, usize))| {
        let address = evolution.of(func.args(inst)[address]);
        let step = address.and_then(|address| address.split(forest.header(lp)).1.as_int());
        step.is_some_and(|step| step != 0 && step.unsigned_abs() <= 4 * access.bytes())
    };
    // A loop that only gathers from rows far apart, deep in a nest, is a window.
    let is_window =
        forest.depth(lp) > 2 && !accesses().any(|found| found.1.0.is_store || is_contiguous(found));
    let guess = match () {
        _ if drains(evolution, lp) => DRAIN,
        _ if is_window => WINDOW,
        _ if let Some(step) = tile_size(evolution, lp) => {
            ROW.zip(DIMENSION, |row, most| (row / step).ceil().min(most))
        }
        _ => usual_trips(forest.parent(lp).is_some(), forest.is_innermost(lp)),
    };
    guess.map(|trips| trips.min(most))
}

/// What a profile says of a loop.
pub fn measured(func: &Function, forest: &LoopForest, lp: Loop) -> Option<LoopProfile> {
    forest.hints(func, lp)?.profile
}

/// Whether a profile says that the loop takes next to no time, so that it should be small.
pub fn is_measured_cold(func: &Function, forest: &LoopForest, lp: Loop) -> bool {
    measured(func, forest, lp).is_some_and(|profile| profile.heat == Heat::Cold)
}

/// The passes that a profile gives the loop's longer runs; 0 if it is cold.
pub fn measured_passes(func: &Function, forest: &LoopForest, lp: Loop) -> Option<u32> {
    let (hints, profile) = (forest.hints(func, lp)?, measured(func, forest, lp)?);
    Some(if profile.heat == Heat::Cold { 0 } else { profile.trips[1].div_ceil(hints.step()) })
}

/// How often a profile saw the function called.
pub fn entry_count(func: &Function, module: &ModuleInfo) -> Option<u128> {
    let attached = &module.globals.get(&func.name)?.metadata;
    let &(_, count) = attached.iter().find(|(kind, _)| *kind == MdKind::Prof)?;
    module.node(count).numbers().next()
}

/// The blocks that are reached only by ways that a profile never saw taken.
pub fn never_run(func: &Function, module: &ModuleInfo) -> Table<Block, bool> {
    let (mut never, mut pending) = (Table::filled_with(true), vec![func.entry()]);
    while let Some(block) = pending.pop() {
        if !std::mem::replace(&mut never[block], false) {
            continue;
        }
        let branch = func.inst(func.terminator(block));
        let weights = branch.metadata(MdKind::Prof).into_iter();
        let weights: Vec<u128> = weights.flat_map(|id| module.node(id).numbers()).collect();
        let is_known = weights.len() == branch.blocks.len() && weights.iter().any(|&one| one > 0);
        let ways = (0..branch.blocks.len()).filter(|&way| !is_known || weights[way] > 0);
        pending.extend(ways.map(|way| branch.blocks[way]));
    }
    never
}

/// Whether a profile says that the copy of a nest behind the vectoriser's guard is what runs.
pub fn often_fails_guard(func: &Function, forest: &LoopForest, root: Loop) -> bool {
    measured(func, forest, root)
        .is_some_and(|own| own.heat > Heat::Cold && own.guard_failures >= Some(OFTEN))
}

/// Notes that the nest at `header` now runs only when one more of the vectoriser's guards fails.
pub fn put_behind_guard(func: &mut Function, forest: &LoopForest, header: Block) {
    let Some(root) = forest.headed_by(header) else { return };
    let hottest = match measured(func, forest, root).and_then(|own| own.guard_failures) {
        Some(0) => Heat::Cold,
        Some(OFTEN..) => Heat::Hot,
        _ => Heat::Warm,
    };
    let nest = forest.loops().filter(|&lp| forest.contains_loop(root, lp));
    for latch in nest.filter_map(|lp| forest.latch(func, lp)).collect::<Vec<_>>() {
        let Some(hints) = &mut func.details_mut(func.terminator(latch)).loop_hints else {
            continue;
        };
        if let Some(start) = &mut hints.start {
            start.site.0.failed_guards = start.site.0.failed_guards.saturating_add(1);
        }
        if let Some(profile) = &mut hints.profile {
            profile.heat = profile.heat.min(hottest);
            profile.guard_failures = None;
            if hottest == Heat::Cold {
                *profile = LoopProfile::NEVER_RAN;
            }
        }
    }
}

/// Whether the loop is reached only when the trip count of another is not positive: the front end
/// makes such copies of a nest, without its inner loop.
pub fn is_cold(func: &Function, forest: &LoopForest, lp: Loop) -> bool {
    let dominators = forest.dominators();
    dominators.ancestors(forest.header(lp)).any(|block| {
        let &[from] = func.predecessors(block) else { return false };
        let branch = func.inst(func.terminator(from));
        let test = branch.args.first().filter(|_| branch.op == Op::CondBr);
        let Some((predicate, size, bound)) = test.and_then(|&test| func.as_icmp(test)) else {
            return false;
        };
        let (predicate, other) = match branch.blocks[0] == block {
            true => (predicate, branch.blocks[1]),
            false => (predicate.inverse(), branch.blocks[0]),
        };
        let is_empty = matches!(
            (predicate, func.as_int(bound)),
            (IntPred::Sle | IntPred::Eq, Some(0)) | (IntPred::Slt, Some(1))
        );
        let counts_inner_loop = |&user: &Value| {
            forest.loop_of_value(func, user).is_some_and(|inner| {
                let test = forest
                    .latch(func, inner)
                    .and_then(|latch| func.args(func.terminator(latch)).first());
                let is_counter = |&test: &Value| {
                    test == user
                        || func
                            .args(test)
                            .iter()
                            .any(|&next| func.args(next).first() == Some(&user))
                };
                forest
                    .parent(inner)
                    .is_some_and(|outer| dominators.dominates(other, forest.header(outer)))
                    && test.is_some_and(is_counter)
            })
        };
        is_empty
            && func.predecessors(other).len() == 1
            && func.users(size).iter().any(counts_inner_loop)
    })
}
