//! Splits loops, where that leaves a loop that gains from lanes.

use super::{CLEAR_GAIN, Machine, Planner};
use crate::lift::{Source, lift};
use crate::prepare::split::{borders, end_if_idle, threshold, wrap};
use crate::price::Price;
use heliac_analysis::{Evolution, Loop, LoopForest};
use heliac_ir::{Block, Function};
use heliac_opt::expect::Trips;
use heliac_opt::{Context, canonical, cleanup};
use std::sync::Arc;

/// How many loops of one function may be tried.
const MAX_SPLITS: usize = 8;

#[derive(Clone, Copy, PartialEq)]
enum Split {
    Wraps,
    Borders,
    Threshold,
}

impl Split {
    fn of(source: &Source, lp: Loop) -> Option<Self> {
        let split = if wrap::has_wrapping_index(source.func, source.forest, lp) {
            Self::Wraps
        } else if borders::find(source.evolution, lp).is_some() {
            Self::Borders
        } else {
            threshold::find(source.evolution, lp).map(|_| Self::Threshold)?
        };
        let (_, region) = lift(source, lp, &Default::default()).ok()?;
        region.exits.is_empty().then_some(split)
    }

    /// `func` with the split made, and the headers of the stretches that are meant for lanes.
    fn made(
        self,
        func: &Function,
        forest: &LoopForest,
        lp: Loop,
        cx: &Context,
    ) -> Option<(Function, Vec<Block>)> {
        let (mut split, mut headers) = (func.clone(), vec![forest.header(lp)]);
        match self {
            Self::Wraps if !wrap::split(&mut split, forest, lp) => return None,
            Self::Wraps => {}
            Self::Borders => {
                borders::find(&Evolution::new(func, forest), lp)?.split(&mut split, forest, lp)?;
                cleanup::clean_up(&mut split, cx.module);
            }
            Self::Threshold => {
                let threshold = threshold::find(&Evolution::new(func, forest), lp)?;
                headers = threshold.split(&mut split, forest, lp)?.into();
                cleanup::clean_up(&mut split, cx.module);
                let loops = canonical::closed_loops(&mut split);
                for stretch in headers.iter().filter_map(|&header| loops.headed_by(header)) {
                    end_if_idle(&mut split, &loops, stretch);
                }
                cleanup::clean_up(&mut split, cx.module);
            }
        }
        Some((split, headers))
    }

    /// The name of the decision, and its remark.
    fn words(self) -> (&'static str, &'static str) {
        match self {
            Self::Wraps => ("split a loop at a wrap", "split into runs in which no index wraps"),
            Self::Borders => {
                ("split a loop at its borders", "split into its borders and its interior")
            }
            Self::Threshold => {
                ("split a loop at a threshold", "split where a test of its counter changes")
            }
        }
    }
}

impl Planner<'_> {
    /// The rough price of a loop's best plan, if that looks faster than scalar code.
    fn vector_price(&self, lp: Loop) -> Option<Price> {
        let entry = self.entry(lp, &|_| false).ok()?;
        let best = &entry.candidates[0];
        let kept = if best.safety.needs_scalar_copy() { entry.scalar.bytes } else { 0.0 };
        let gains = self.score(best.price) < self.to_beat(entry.scalar);
        gains.then_some(Price { bytes: best.price.bytes + kept, ..best.price })
    }

    /// Whether stretches that share `trips` iterations clearly beat the price of their loop.
    fn beats(&self, stretches: &[Loop], (whole, trips): (Price, Trips)) -> bool {
        let add = |sum: Trips, &lp: &Loop| sum.zip(self.source.expected(lp), |a, b| a + b);
        let share = trips.zip(stretches.iter().fold(Trips::default(), add), |own, all| own / all);
        let add = |sum: Price, &lp: &Loop| Some(sum.plus(self.vector_price(lp)?, share, 1.0));
        let price = stretches.iter().try_fold(Price::default(), add);
        price.is_some_and(|price| self.score(price) + CLEAR_GAIN < self.score(whole))
    }
}

pub fn split_loops(
    func: &mut Function,
    mut forest: Arc<LoopForest>,
    cx: &mut Context,
    machine: Machine,
) -> Arc<LoopForest> {
    if cx.optimises_for_size(func) {
        return forest;
    }
    let splits: Vec<(Block, Split)> = Source::with(func, &forest, cx.module, |source| {
        let split = |lp| Some((forest.header(lp), Split::of(source, lp)?));
        forest.loops().filter_map(split).take(MAX_SPLITS).collect()
    });
    for (header, kind) in splits {
        let Some(lp) = forest.headed_by(header) else { continue };
        let Some((mut split, headers)) = kind.made(func, &forest, lp, cx) else { continue };
        let loops = canonical::closed_loops(&mut split);
        let stretches: Vec<Loop> = headers.iter().filter_map(|&at| loops.headed_by(at)).collect();
        // The test of a threshold can also be a mask, and the loop then stays whole.
        let masked = Source::with(func, &forest, cx.module, |source| {
            let planner = (kind == Split::Threshold).then(|| Planner::new(source, cx, machine))?;
            Some((planner.vector_price(lp)?, source.expected(lp)))
        });
        let pays = Source::with(&split, &loops, cx.module, |source| {
            let planner = Planner::new(source, cx, machine);
            match masked {
                Some(whole) => planner.beats(&stretches, whole),
                None => stretches.iter().any(|&stretch| planner.gains(stretch)),
            }
        });
        let (decision, remark) = kind.words();
        if pays && func.decisions.allow(decision, forest.origin(func, lp)) {
            cx.passed(func, forest.origin(func, lp), remark);
            (*func, forest) = (split, loops);
        }
    }
    forest
}
