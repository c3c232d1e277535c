//! Keeping what vectorising, unrolling and pipelining add to a frame within its allowance.
//!
//! Each plan is priced for stack, but only the whole function shows what its loops need together.
//! So a large frame is compared with that of the function without them, and if it has grown too
//! much the function is compiled again with less.

use super::{Finished, Settings};
use crate::Error;
use heliac_ir::{Decisions, Function, Op};
use heliac_opt::{Options, Remark, RemarkKind};

/// The bytes that saving every core register takes, which the price of a plan leaves out.
const SAVED_CORE_REGISTERS: u32 = 36;
/// A plan that needs no more stack than this is not what makes a frame too large.
const LEAST_GREEDY: u32 = 64;

/// Once the compilations of a function have made so many values, it skips the smaller steps.
const PATIENCE: usize = 6000;
/// The most bytes that making invariants again is expected to save.
const MOST_REDERIVED: u32 = 32;
/// The bytes of a vector's spill slot, by which a plan's estimate is often off.
const SLOT: u32 = 16;

/// What is given up next.
enum Step {
    /// The slots of invariants that can be made again, here and in all later steps.
    Rederive,
    /// The unrolling of scalar loops, which gains the least for its spills.
    DropUnrolling,
    /// Versions for likely values, which only some calls reach. The next steps have them again.
    DropVersions,
    /// The plan that needs the most.
    DropGreediest,
    /// Pipelining and versions, and from here on the plans that need too much as well.
    DropCopies,
    /// Also the plans that need more than the allowance over this.
    Limit(u32),
}

const STEPS: [Step; 11] = {
    use Step::*;
    [
        Rederive,
        DropUnrolling,
        DropVersions,
        DropGreediest,
        DropGreediest,
        DropGreediest,
        DropCopies,
        Limit(1),
        Limit(2),
        Limit(3),
        Limit(u32::MAX),
    ]
};

/// What one compilation of a function may do.
#[derive(Clone, PartialEq)]
pub(super) struct Allowed {
    pub optimiser: Options,
    pub pipeline: bool,
    pub rederive: bool,
}

pub(super) fn within_allowance(
    source: &Function,
    settings: &Settings,
    mut compile: impl FnMut(Function, &Allowed) -> Result<Finished, Error>,
) -> Result<Finished, Error> {
    let full = Allowed { optimiser: settings.optimiser.clone(), pipeline: true, rederive: false };
    let (first, allowance) =
        (compile(source.clone(), &full)?, full.optimiser.frame_allowance(source));
    let is_pipelined = first.code.as_ref().is_some_and(|code| code.has_pipelined_loop);
    let has_grown = is_pipelined || first.remarks.iter().any(may_take_stack);
    if !has_grown || frame(&first).saturating_sub(variables(&first, source)) <= allowance {
        return Ok(first);
    }
    let limited = |vectorize: bool, unroll: bool, stack: u32| Allowed {
        optimiser: Options {
            vectorize: vectorize && full.optimiser.vectorize,
            guarded_versions: unroll,
            unroll: unroll && full.optimiser.unroll,
            stack_limit: Some(stack),
            ..full.optimiser.clone()
        },
        pipeline: false,
        rederive: vectorize || unroll,
    };
    let mut unlisted = source.clone();
    unlisted.decisions = Decisions::default();
    let plain = compile(unlisted, &limited(false, false, 0))?;
    let growth = frame(&first).saturating_sub(frame(&plain));
    if growth <= allowance {
        return Ok(first);
    }
    let was_vectorised =
        first.remarks.iter().any(|one| may_take_stack(one) && !one.pass.starts_with("unroll"));
    let was_unrolled = first.remarks.iter().any(|one| may_take_stack(one) && one.pass == "unroll");
    let rolled = |stack_limit: Option<u32>| Allowed {
        optimiser: Options { unroll: false, stack_limit, ..full.optimiser.clone() },
        pipeline: true,
        rederive: true,
    };
    let most = frame(&plain).saturating_add(allowance);
    let room = most.saturating_sub(SAVED_CORE_REGISTERS + variables(&plain, source));
    let mut steps = if was_vectorised { &STEPS[..] } else { &[] }.iter();
    let (mut chosen, mut limit, mut greediest) = (plain, u32::MAX, first.most_stack);
    // The first cut is the least, as a plan's estimate is rough. Later ones are by what is left over.
    let (mut cuts, mut excess) = (0, frame(&first) - most);
    let (mut last_frame, mut is_stuck) = (frame(&first), false);
    let mut work = first.work;
    loop {
        let (step, is_hurried) = (steps.next(), work > PATIENCE);
        let allowed = match step {
            Some(Step::Rederive) if is_hurried || growth > allowance + MOST_REDERIVED => continue,
            Some(Step::Rederive) => Allowed { rederive: true, ..full.clone() },
            Some(Step::DropVersions | Step::Limit(1)) if is_hurried => {
                continue;
            }
            Some(Step::DropGreediest) if is_hurried && greediest <= LEAST_GREEDY + excess => {
                continue;
            }
            Some(Step::DropUnrolling) if !was_unrolled => continue,
            Some(Step::DropUnrolling) => rolled(None),
            Some(Step::DropVersions) if !first.has_guarded_versions => continue,
            Some(Step::DropVersions) => {
                let mut allowed = rolled(None);
                allowed.optimiser.guarded_versions = false;
                allowed
            }
            Some(Step::DropGreediest) if greediest <= LEAST_GREEDY => continue,
            Some(Step::DropGreediest) => {
                let cut = match () {
                    _ if cuts == 0 && !is_hurried => 1,
                    // The estimates say little about the plan that is to blame.
                    _ if cuts > 0 && is_stuck => excess.max((greediest - LEAST_GREEDY) / 2),
                    _ if cuts == 0 => excess + SLOT,
                    _ => excess,
                };
                (limit, cuts) =
                    (limit.min(greediest.saturating_sub(cut).max(LEAST_GREEDY)), cuts + 1);
                rolled(Some(limit))
            }
            Some(Step::DropCopies) => limited(true, false, limit.min(room)),
            Some(&Step::Limit(divisor)) => {
                limit = limit.min(greediest.saturating_sub(1)).min(allowance / divisor);
                limited(true, false, limit)
            }
            None => limited(false, true, 0),
        };
        let next = compile(source.clone(), &allowed)?;
        if !matches!(step, Some(Step::Rederive)) {
            work += next.work;
        }
        if !matches!(step, Some(Step::DropVersions)) {
            (greediest, excess) = (next.most_stack, frame(&next).saturating_sub(most));
            is_stuck = frame(&next) >= std::mem::replace(&mut last_frame, frame(&next));
        }
        if frame(&next) <= most {
            chosen = next;
            break;
        }
        if step.is_none() {
            break;
        }
    }
    explain_losses(&mut chosen.remarks, &first.remarks, growth, allowance);
    Ok(chosen)
}

fn frame(finished: &Finished) -> u32 {
    finished.code.as_ref().map_or(0, |code| code.frame_bytes)
}

/// What the source's own variables take, in any frame of the function.
fn variables(finished: &Finished, source: &Function) -> u32 {
    let size = |inst| match source.op(inst)? {
        Op::Alloca(ty) => u32::try_from(ty.size()).ok(),
        _ => None,
    };
    let declared = source.insts(source.entry()).filter_map(size).fold(0, u32::saturating_add);
    finished.code.as_ref().map_or(0, |code| code.variable_bytes.min(declared))
}

fn may_take_stack(remark: &Remark) -> bool {
    remark.kind == RemarkKind::Passed
        && matches!(remark.pass, "vectorize" | "slp" | "unroll" | "unroll-early")
}

/// Tells of each transformation that the first attempt made and the last did not.
fn explain_losses(remarks: &mut Vec<Remark>, first: &[Remark], growth: u32, allowance: u32) {
    for lost in first.iter().filter(|remark| may_take_stack(remark)) {
        let is_about_it =
            |remark: &Remark| remark.pass == lost.pass && remark.origin == lost.origin;
        if remarks.iter().any(|remark| is_about_it(remark) && may_take_stack(remark)) {
            continue;
        }
        remarks.retain(|remark| !is_about_it(remark));
        let what = match lost.pass {
            "vectorize" if lost.message.contains("a version") => "given a version",
            "vectorize" => "vectorised",
            "slp" => "packed",
            _ => "unrolled",
        };
        let message = format!(
            "not {what}: the function's stack frame would grow by {growth} bytes, and may by \
             {allowance}; split the function, or raise `--max-frame-growth`"
        );
        remarks.push(Remark { kind: RemarkKind::Missed, message, ..lost.clone() });
    }
}
