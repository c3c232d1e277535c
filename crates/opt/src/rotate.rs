//! Moves the test of a loop's counter from its header to its latch, where the hardware can make it
//! and the vectoriser looks for it. The front end leaves it if the latch has an exit of its own.
//!
//! ```text
//! while (n != 0) { if (a[--n] == key) break; }
//!     =>   if (n != 0) do { if (a[--n] == key) break; } while (n != 0);
//! ```
//!
//! The header is copied onto both edges that enter it, so the same tests are made in the same order.

use crate::{Context, OptLevel, canonical, cleanup, expect};
use heliac_analysis::{Evolution, Loop, LoopForest};
use heliac_ir::{Block, CloneMap, Function, MdKind, Op};

/// The most instructions of a header, beside its phis.
const MAX_INSTS: usize = 4;

pub(crate) fn run(func: &mut Function, cx: &mut Context) {
    if cx.optimises_for_size(func)
        || cx.options.level == OptLevel::O1
        || cx.target.hardware_loops().is_none()
    {
        return;
    }
    let forest = LoopForest::new(func);
    let evolution = Evolution::new(func, &forest);
    let loops: Vec<Loop> = forest.loops().filter(|&lp| gains(&evolution, lp, cx)).collect();
    // Closed form is all that a rotation needs, and it leaves that of the other inner loops.
    let edges = |lp| Some((lp, [forest.preheader(func, lp)?, forest.latch(func, lp)?]));
    let rotations: Vec<_> = loops.into_iter().filter_map(edges).collect();
    for &(lp, sources) in &rotations {
        let origin = forest.origin(func, lp);
        if func.decisions.allow("rotated a loop", origin) {
            cx.passed(func, origin, "moved the test of its counter to its end");
            let header = forest.header(lp);
            let stays = forest.contains(lp, func.successors(header)[0]);
            rotate(func, header, usize::from(!stays), sources);
        }
    }
    if !rotations.is_empty() {
        canonical::canonicalise_loops(func);
    }
}

fn gains(evolution: &Evolution, lp: Loop, cx: &Context) -> bool {
    let Evolution { func, forest, .. } = *evolution;
    let (header, Some(latch)) = (forest.header(lp), forest.latch(func, lp)) else { return false };
    let (branch, is_inside) = (func.terminator(header), |&to: &Block| forest.contains(lp, to));
    let body = || func.insts(header).filter(|&inst| func.op(inst) != Some(Op::Phi));
    forest.is_innermost(lp)
        && latch != header
        && func.op(branch) == Some(Op::CondBr)
        && !func.successors(header).iter().all(is_inside)
        && body().nth(MAX_INSTS).is_none()
        && body().all(|inst| inst == branch || cleanup::is_speculatable(func, inst))
        // Each copy of a `freeze` could choose another value.
        && body().all(|inst| func.op(inst) != Some(Op::Freeze))
        && forest.is_canonical(func, lp)
        && !func.is_address_taken(header)
        && !forest.insts(func, lp).any(|inst| cx.target.becomes_call(func, inst))
        && !expect::is_measured_cold(func, forest, lp)
        && evolution.exit_count(lp, header).is_some()
        && evolution.exit_count(lp, latch).is_none()
}

/// The header's target with the index `inward` lies in the loop.
fn rotate(func: &mut Function, header: Block, inward: usize, sources: [Block; 2]) {
    let (body, exit) = (func.successors(header)[inward], func.successors(header)[1 - inward]);
    for from in sources {
        let mut map = CloneMap::default();
        for phi in func.phis(header) {
            map.values.insert(phi, func.inst(phi).incoming(from).expect("it is a predecessor"));
        }
        func.clone_blocks(&[header], from, &mut map);
        let copy = map.block(header);
        for phi in func.phis(exit).collect::<Vec<_>>() {
            let value = func.inst(phi).incoming(header).expect("it is a predecessor");
            func.set_incoming(phi, copy, map.value(value));
        }
        func.retarget(copy, body, header);
        func.retarget(from, header, copy);
        func.rename_incoming(header, from, copy);
        let hints = func.details_mut(func.terminator(from)).loop_hints.take();
        func.details_mut(func.terminator(copy)).loop_hints = hints;
    }
    func.remove_incoming(exit, header);
    func.edit(func.terminator(header), |branch| {
        (branch.op, branch.args, branch.blocks) = (Op::Br, Default::default(), [body][..].into());
        branch.details.metadata.retain(|(kind, _)| *kind != MdKind::Prof);
    });
}
