//! How often each loop runs, and the cycles that it takes: from a profile, or else by a guess.

use super::report::{Function, Role, SourceLoop, Version};
use super::source::Compiled;
use crate::profile::{FunctionName, FunctionRecord, Guide, LoopRecord};
use heliac_analysis::source_symbol;
use heliac_machine::LoopKind;
use heliac_opt::expect::usual_trips;
use std::collections::BTreeSet;

/// The cycles of starting and leaving a loop, which no pass counts.
const ENTRY_CYCLES: f64 = 2.0;

/// The run that a profile recorded.
pub(super) struct Run {
    pub cycles: f64,
    /// The symbol and the cycles of each function that ran, the costliest first.
    pub functions: Vec<(String, f64)>,
}

impl Run {
    pub fn of(guide: &Guide) -> Self {
        let ran = guide.record.functions.iter().filter(|(_, own)| own.cycles > 0);
        let mut functions: Vec<_> =
            ran.map(|(name, own)| (name.symbol.clone(), own.cycles as f64)).collect();
        functions.sort_by(|a, b| b.1.total_cmp(&a.1));
        Self { cycles: functions.iter().map(|own| own.1).sum::<f64>().max(1.0), functions }
    }
}

/// How often a loop runs, in the source's terms.
#[derive(Clone, Default)]
pub(super) struct Counts {
    /// Each trip count, with the number of runs that have it.
    pub trips: Vec<(f64, f64)>,
    /// The share of the runs in which the first run-time check of its nest fails.
    pub failures: f64,
    /// The profile saw no loop run inside it.
    pub runs_alone: bool,
}

#[derive(Clone, Default)]
pub(super) struct Work {
    pub counts: Counts,
    /// Modelled, without inner loops and calls: in the profile's run, or else for one call.
    pub cycles: f64,
    /// The profile has an entry for it.
    pub is_recorded: bool,
    /// The profile counted the check of its nest.
    pub is_guarded: bool,
}

impl Counts {
    pub fn runs(&self) -> f64 {
        self.trips.iter().fold(0.0, |sum, own| sum + own.1)
    }

    pub fn iterations(&self) -> f64 {
        self.trips.iter().fold(0.0, |sum, (trips, runs)| sum + trips * runs)
    }

    pub fn mean_trips(&self) -> f64 {
        self.iterations() / self.runs().max(f64::MIN_POSITIVE)
    }

    /// The same trip counts, in this many runs.
    pub fn with_runs(&self, runs: f64) -> Self {
        let scale = runs / self.runs().max(f64::MIN_POSITIVE);
        Self { trips: self.trips.iter().map(|own| (own.0, own.1 * scale)).collect(), ..*self }
    }
}

/// How many runs of the source's loop a run of this one stands for: its lanes, or its jammed copies.
fn side_by_side(version: &Version) -> f64 {
    f64::from((version.report.iterations.unwrap_or(1) / version.report.step.max(1)).max(1))
}

/// One run of `trips` iterations, with `rest` for those that do not fill a pass.
fn run_cycles(main: &Version, rest: Option<&Version>, trips: f64) -> f64 {
    let step = f64::from(main.report.step.max(1));
    let cycles = match rest {
        _ if main.report.kind == LoopKind::TailPredicated => {
            (trips / step).ceil() * main.report.mean_cycles
        }
        Some(rest) => {
            (trips / step).floor() * main.report.mean_cycles
                + run_cycles(rest, None, trips % step) * side_by_side(main)
        }
        // A vector loop's tail is written out, and takes a whole pass.
        None if main.report.has_vectors => (trips / step).ceil() * main.report.mean_cycles,
        None => trips / step * main.report.mean_cycles,
    };
    (cycles + ENTRY_CYCLES) / side_by_side(main)
}

/// The modelled cycles of a loop's own code, if it runs so often.
pub(super) fn estimate(lp: &SourceLoop, counts: &Counts) -> f64 {
    let Some(main) = lp.usual_version(counts) else { return 0.0 };
    let is_rest = |own: &&Version| {
        own.role == Role::Remainder
            && own.failed_guards() == main.failed_guards()
            && own.elements <= main.elements
            && main.report.step > 1
    };
    let (rest, fallback) = (lp.versions.iter().find(is_rest), lp.fallback());
    let each = |&(trips, runs): &(f64, f64)| {
        let usual = run_cycles(main, rest, trips);
        let failed = fallback.map_or(usual, |own| run_cycles(own, None, trips));
        runs * (usual + counts.failures * (failed - usual))
    };
    counts.trips.iter().map(each).sum()
}

/// Without a profile's word: each pass of the loop around it, or each call, runs it once.
pub(super) fn guess(file: &Compiled, index: usize, runs: f64) -> Counts {
    let is_outer = file.loops.iter().any(|other| other.parent == Some(index));
    let usual = usual_trips(file.loops[index].parent.is_some(), !is_outer).long();
    Counts {
        trips: vec![(file.loops[index].trips.map_or(usual, |trips| trips as f64), runs)],
        ..Counts::default()
    }
}

fn names<'a>(
    file: &'a Compiled,
    lp: &'a SourceLoop,
) -> impl Iterator<Item = (&'a FunctionName, &'a String)> {
    let function = file.function(&lp.symbol).and_then(|own| own.profile_name.as_ref());
    lp.profile_names.iter().filter_map(move |name| Some((function?, name)))
}

/// How badly a copy of a function fits its entry: by its constant trip counts, and by loops that ran
/// and that it does not have.
fn misfit(file: &Compiled, symbol: &str, own: &FunctionRecord) -> f64 {
    /// That of a loop that could have any trip count, against which a matching constant wins.
    const VARIABLE: f64 = 0.25;
    let of_loop = |(name, entry): (&String, &LoopRecord)| {
        let lp =
            file.loops.iter().find(|lp| lp.symbol == symbol && lp.profile_names.contains(name));
        let mean = entry.iterations() as f64 / entry.runs() as f64;
        match lp.filter(|lp| !lp.versions.is_empty()) {
            Some(lp) => {
                lp.trips.map_or(VARIABLE, |trips| (mean.max(1.0) / trips as f64).ln().abs())
            }
            None => 1.0,
        }
    };
    own.loops.iter().filter(|(_, entry)| entry.runs() > 0).map(of_loop).sum()
}

/// A profile adds up the copies of a function that heliac has specialised. The copy that fits best
/// stands for them all, and the others lose their name in the profile.
fn choose_copies(file: &mut Compiled, guide: &Guide) {
    let is_outdone = |(index, function): (usize, &Function)| {
        let own = function.profile_name.as_ref().and_then(|name| guide.record.functions.get(name));
        let Some(own) = own else { return false };
        let copies = (0..file.functions.len())
            .filter(|&other| file.functions[other].profile_name == function.profile_name);
        let scored = copies.map(|copy| (misfit(file, &file.functions[copy].symbol, own), copy));
        scored.min_by(|a, b| a.0.total_cmp(&b.0)).is_some_and(|best| best.1 != index)
    };
    let outdone: Vec<bool> = file.functions.iter().enumerate().map(is_outdone).collect();
    for (function, _) in file.functions.iter_mut().zip(outdone).filter(|own| own.1) {
        function.profile_name = None;
    }
}

/// The entry of each loop, by its name in its function. One that the recorded build had inlined
/// otherwise, as under `-flto`, goes to the first copy of its loop.
fn entries(files: &[Compiled], guide: &Guide) -> Vec<Vec<Option<LoopRecord>>> {
    let exact =
        |function: &FunctionName, name: &str| guide.record.functions.get(function)?.loops.get(name);
    let anywhere = |function: &FunctionName, name: &str| {
        let (all, name) = guide.anywhere(&function.symbol, name)?;
        all.loops.get(name)
    };
    let all = files.iter().flat_map(|file| file.loops.iter().flat_map(|lp| names(file, lp)));
    let found =
        all.filter_map(|(function, name)| exact(function, name).and(anywhere(function, name)));
    let mut claimed: BTreeSet<*const LoopRecord> = found.map(std::ptr::from_ref).collect();
    let mut entry = |file: &Compiled, lp: &SourceLoop| {
        let copies = names(file, lp).filter_map(|(function, name)| {
            let own = guide.record.functions.get(function);
            let never_ran = own.is_some_and(|own| own.cycles == 0 && own.bytes > 0);
            let elsewhere =
                || anywhere(function, name).filter(|&own| !never_ran && claimed.insert(own));
            exact(function, name).or_else(elsewhere)
        });
        copies.cloned().reduce(|mut sum, more| {
            sum.merge(more);
            sum
        })
    };
    files.iter().map(|file| file.loops.iter().map(|lp| entry(file, lp)).collect()).collect()
}

fn assign_file(file: &mut Compiled, entries: &[Option<LoopRecord>], is_profiled: bool) {
    for index in file.outside_in() {
        let lp = &file.loops[index];
        let around = lp.parent.map(|parent| &file.loops[parent].work);
        let calls = file.function(&lp.symbol).map_or(0.0, |own| own.calls);
        let runs = around.map_or(calls, |own| own.counts.iterations());
        let mut work = Work { counts: guess(file, index, runs), ..Work::default() };
        (work.counts.failures, work.is_guarded) =
            around.map_or((0.0, false), |own| (own.counts.failures, own.is_guarded));
        if let Some(entry) = &entries[index] {
            if let Some(guard) =
                entry.guards.first().filter(|guard| guard.passed > 0 || guard.failed > 0)
            {
                work.counts.failures =
                    guard.failed as f64 / (guard.passed as f64 + guard.failed as f64);
                work.is_guarded = true;
            }
            let has_run = |inner: usize| entries[inner].as_ref().is_some_and(|own| own.cycles > 0);
            work.counts.runs_alone = !(0..entries.len())
                .any(|inner| file.loops[inner].parent == Some(index) && has_run(inner));
            let lanes = lp.main_version().map_or(1.0, side_by_side);
            let copies = lanes + work.counts.failures * (1.0 - lanes);
            work.counts.trips = entry
                .trips
                .iter()
                .map(|(&trips, &runs)| (trips as f64, runs as f64 * copies))
                .collect();
            (work.cycles, work.is_recorded) = (entry.cycles as f64, true);
            let outer = file.nest(index).find(|&outer| file.loops[outer].work.is_recorded);
            if let Some(outer) = outer {
                let cycles = &mut file.loops[outer].work.cycles;
                *cycles = (*cycles - work.cycles).max(0.0);
            }
        } else if !is_profiled {
            work.cycles = estimate(lp, &work.counts);
        }
        file.loops[index].work = work;
    }
}

/// Gives each loop its work. The result is a warning, if the profile does not fit the code.
pub(super) fn assign(files: &mut [Compiled], guide: Option<&Guide>) -> Option<String> {
    if let Some(guide) = guide {
        files.iter_mut().for_each(|file| choose_copies(file, guide));
    }
    let entries: Vec<Vec<Option<LoopRecord>>> = match guide {
        Some(guide) => entries(files, guide),
        None => files.iter().map(|file| vec![None; file.loops.len()]).collect(),
    };
    let (mut stale, mut is_known) = (Vec::new(), false);
    for (file, entries) in files.iter_mut().zip(entries) {
        for function in &mut file.functions {
            let Some(guide) = guide else { continue };
            let own =
                function.profile_name.as_ref().and_then(|name| guide.record.functions.get(name));
            (function.calls, function.cycles) =
                own.map_or((0.0, 0.0), |own| (own.calls as f64, own.cycles as f64));
            is_known |= own.is_some();
            let is_present = |name: &&String| {
                file.loops.iter().any(|lp| {
                    source_symbol(&lp.symbol) == source_symbol(&function.symbol)
                        && lp.profile_names.contains(name)
                })
            };
            let mut written_here =
                own.iter().flat_map(|own| own.loops.keys()).filter(|name| !name.contains('/'));
            // A compilation that uses the profile warns by itself.
            if file.settings.profile.is_none() && !written_here.all(|name| is_present(&name)) {
                stale.push(function.function.clone());
            }
        }
        assign_file(file, &entries, guide.is_some());
    }
    match &stale[..] {
        _ if guide.is_some() && !is_known => {
            Some("the profile names no function of these files".into())
        }
        [] => None,
        [first, others @ ..] => {
            let others = if others.is_empty() {
                String::new()
            } else {
                format!(" and of {} more", others.len())
            };
            Some(format!(
                "the loops of `{first}`{others} have moved since the profile; record it again"
            ))
        }
    }
}
