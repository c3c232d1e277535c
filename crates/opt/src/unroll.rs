//! Unrolling and peeling, as the user's pragmas ask or else as the target prefers.
//!
//! Each round decides for all loops, and then transforms those that hold no other that changed.
//! A loop whose inner loops have gone is looked at again in the next round.

mod copy;
mod decide;
mod folding;
mod jam;
mod remainder;

use crate::expand::Expander;
use crate::{Context, canonical, cleanup, combine, promote};
use copy::Body;
use decide::{Decision, Plan};
use heliac_analysis::{Evolution, Loop, LoopForest};
use heliac_ir::{Function, Id, Position, Table, UnrollHint, Value};
use indexmap::IndexMap;

const MAX_ROUNDS: usize = 6;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Stage {
    /// Before vectorising: only loops that are better gone by then, and only fully.
    Early,
    Late,
}

pub(crate) fn run(func: &mut Function, cx: &mut Context, stage: Stage) {
    let mut refusals = IndexMap::new();
    for _ in 0..MAX_ROUNDS {
        let forest = canonical::closed_loops(func);
        let evolution = Evolution::new(func, &forest);
        let outers = cx.scope.loops(&forest).filter(|_| stage == Stage::Late);
        let jams: Vec<_> = outers.filter_map(|lp| jam::wanted(&evolution, lp, cx)).collect();
        if !jams.is_empty() {
            jams.iter().for_each(|jam| jam.make(func, cx));
            continue;
        }
        let mut plans = Vec::new();
        let mut waits: Table<Loop, bool> = Table::default();
        for lp in cx.scope.loops(&forest) {
            if waits[lp] {
                continue;
            }
            match decide::decide(&evolution, lp, cx, stage) {
                Decision::Do(plan) => {
                    forest.ancestors(lp).for_each(|outer| waits[outer] = true);
                    plans.push((lp, plan));
                }
                // The first reason is the one that speaks of the loop as it was written.
                Decision::Refuse(why) => {
                    refusals
                        .entry((forest.origin(func, lp), forest.is_innermost(lp)))
                        .or_insert(why);
                }
                Decision::Leave => {}
            }
        }
        plans.retain(|&(lp, _)| func.decisions.allow("unrolled a loop", forest.origin(func, lp)));
        if plans.is_empty() {
            break;
        }
        let first_new = Value::from_index(func.value_count());
        transform(func, &forest, plans, cx);
        cleanup::clean_up_in(func, cx.module, cx.scope);
        if combine::fold_known_values(func, cx.module, first_new) | promote::promote_locals(func) {
            cleanup::clean_up_in(func, cx.module, cx.scope);
        }
    }
    refusals.into_iter().for_each(|((origin, _), why)| cx.missed(func, origin, why));
    canonical::remove_trivial_phis(func);
}

fn transform(func: &mut Function, forest: &LoopForest, plans: Vec<(Loop, Plan)>, cx: &mut Context) {
    // Everything that needs the forest comes before the first new block.
    let mut expander = Expander::new(forest);
    let mut prepared = Vec::new();
    for (lp, plan) in plans {
        cx.passed(func, forest.origin(func, lp), &plan);
        let body = Body::new(func, forest, lp);
        let mut count = None;
        if let Plan::Counted { iterations, streams, .. } = &plan {
            remainder::give_pointers(func, streams, &mut expander);
            count = Some(expander.expand(func, iterations, Position::End(body.preheader)));
        }
        prepared.push((body, plan, count));
    }
    for (mut body, plan, count) in prepared {
        let hints =
            func.details_mut(func.terminator(body.latch)).loop_hints.get_or_insert_default();
        hints.unroll = UnrollHint::Disable;
        match plan {
            Plan::Full { copies, exits, .. } => body.unroll_fully(func, copies, &exits),
            Plan::Peel(copies) => body.peel(func, copies),
            Plan::Tested(factor) => body.unroll_with_tests(func, factor),
            Plan::Counted { factor, straighten_remainder, .. } => {
                let count = count.expect("the count was expanded");
                remainder::unroll(func, &mut body, count, factor, straighten_remainder);
            }
        }
    }
}
