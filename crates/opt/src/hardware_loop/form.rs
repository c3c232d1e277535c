//! The pass that gives loops the counted form, innermost first.
//!
//! A loop whose `vctp` runs out just as it ends counts elements; if its lanes do not allow that,
//! or it has no `vctp`, it counts iterations. The old exit test is left to die.

use super::lanes::Lanes;
use super::{Refusal, check_body, check_tail_predication, counted_form, vctp_lanes};
use crate::expand::{self, Expander};
use crate::{Context, TailPredication, canonical};
use heliac_analysis::{
    Affine, Atom, Evolution, Expr, Extreme, Loop, LoopForest, TripCount, known_bits,
};
use heliac_ir::{BinOp, Builder, Function, IntPred, Intrinsic, Mve, Op, Position, Type, Value};

/// The most instructions worth spending on the trip count of a loop.
const MAX_COUNT_COST: u32 = 12;

/// How a loop can count its elements.
struct Elements {
    count: Expr,
    lanes: u32,
    /// The predicates that all equal `vctp` of the elements left.
    masks: Vec<Value>,
    sign: Sign,
}

/// How the loop reads its count of elements.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Sign {
    Unsigned,
    /// A negative count means one iteration with every lane on.
    Signed,
    /// The same, but for the least counts, which wrap to positive ones before they are tested.
    Wrapping,
}

struct Survey {
    iterations: Result<Expr, Refusal>,
    elements: Option<Result<Elements, Refusal>>,
}

pub(crate) fn run(func: &mut Function, cx: &mut Context) {
    if !cx.target.hardware_loops().is_some_and(|loops| loops.formed_by_heliac) {
        return;
    }
    canonical::remove_trivial_phis(func);
    let forest = LoopForest::new(func);
    let evolution = Evolution::new(func, &forest);
    let surveys: Vec<Survey> = forest.loops().map(|lp| survey(&evolution, lp)).collect();
    let mut expander = Expander::new(&forest);
    for (lp, survey) in forest.loops().zip(surveys) {
        let origin = forest.origin(func, lp);
        let converted = convert(func, &forest, lp, survey, &mut expander, cx);
        match converted.inspect(|_| _ = func.decisions.allow("made a hardware loop", origin)) {
            Ok(1) => cx.passed(func, origin, "made a low-overhead loop"),
            Ok(lanes) => {
                cx.passed(func, origin, format!("made a tail-predicated loop of {lanes} lanes"));
            }
            Err(refusal) => {
                set_counted(func, &forest, lp, false);
                let is_expected = refusal == Refusal::Nested;
                let kind = if is_expected {
                    crate::RemarkKind::Analysis
                } else {
                    crate::RemarkKind::Missed
                };
                cx.remark(kind, func, origin, format!("not a low-overhead loop: {refusal}"));
            }
        }
    }
    crate::cleanup::remove_dead_code(func);
}

/// Returns the step of the counter.
fn convert(
    func: &mut Function,
    forest: &LoopForest,
    lp: Loop,
    survey: Survey,
    expander: &mut Expander,
    cx: &mut Context,
) -> Result<u32, Refusal> {
    if !cx.options.low_overhead_loops || !func.decisions.remain() {
        return Err(Refusal::SwitchedOff);
    }
    check_body(func, forest, lp, cx.target)?;
    let at = Position::End(forest.preheader(func, lp).ok_or(Refusal::Irregular)?);
    if let Some(elements) = survey.elements {
        let attempt = elements.and_then(|elements| {
            let mut start = expander.expand(func, &elements.count, at);
            if elements.sign != Sign::Unsigned {
                let mut builder = Builder::new(func, at);
                let is_negative = if elements.sign == Sign::Wrapping {
                    let step = -i128::from(elements.lanes);
                    let next = builder.binary_imm(BinOp::Add, start, step);
                    builder.icmp_imm(IntPred::Slt, next, step)
                } else {
                    builder.icmp_imm(IntPred::Slt, start, 0)
                };
                let lanes = builder.i32(elements.lanes as i32);
                start = builder.select(is_negative, lanes, start);
            }
            count_elements(func, forest, lp, start, &elements, cx)
        });
        match attempt {
            Ok(lanes) => return Ok(lanes),
            Err(refusal) => {
                cx.missed(func, forest.origin(func, lp), format!("not tail-predicated: {refusal}"));
            }
        }
    }
    let start = expander.expand(func, &survey.iterations?, at);
    install_counter(func, forest, lp, start, 1);
    if cx.options.while_loops {
        test_count_in_guard(func, forest, lp, start);
    }
    Ok(1)
}

fn count_elements(
    func: &mut Function,
    forest: &LoopForest,
    lp: Loop,
    start: Value,
    elements: &Elements,
    cx: &Context,
) -> Result<u32, Refusal> {
    if cx.options.tail_predication == TailPredication::Off {
        return Err(Refusal::SwitchedOff);
    }
    let (header, lanes) = (forest.header(lp), elements.lanes);
    let counter = install_counter(func, forest, lp, start, lanes);
    let vctp = Intrinsic::Mve(Mve::vctp(lanes).expect("the mask has a vctp"));
    let mut builder = Builder::new(func, func.start_of(header));
    let mask = builder.intrinsic(vctp, &[counter], Type::vector(lanes, Type::I1));
    for &old in &elements.masks {
        func.replace(old, mask);
    }
    let leaving = |&value: &Value| forest.is_used_outside(func, lp, value);
    let leaving: Vec<Value> = forest.insts(func, lp).filter(leaving).collect();
    for &value in &leaving {
        let lanes = Lanes { func, forest, lp, mask, granule: 16 / lanes };
        if let Some(phi) = lanes.silent_merge(value) {
            let merge = Builder::new(func, func.after(value)).select(mask, value, phi);
            func.replace_uses_if(value, merge, |_, user| user != merge);
        }
    }
    check_tail_predication(func, forest, lp, mask, cx.target)?;
    let reduces = leaving.iter().any(|&value| func.ty(value) != Type::Ptr);
    if reduces && cx.options.tail_predication == TailPredication::NoReductions {
        return Err(Refusal::Reduction);
    }
    Ok(lanes)
}

fn set_counted(func: &mut Function, forest: &LoopForest, lp: Loop, counted: bool) {
    let Some(latch) = forest.latch(func, lp) else { return };
    let hints = &mut func.details_mut(func.terminator(latch)).loop_hints;
    if counted || hints.is_some() {
        hints.get_or_insert_default().counted = counted;
    }
}

/// Makes the latch test a new counter, and returns that.
fn install_counter(
    func: &mut Function,
    forest: &LoopForest,
    lp: Loop,
    start: Value,
    step: u32,
) -> Value {
    let (header, entering) = (forest.header(lp), forest.entering(func, lp).expect("canonical"));
    let latch = forest.latch(func, lp).expect("canonical");
    let (branch, mut builder) = (func.terminator(latch), Builder::at_end(func, latch));
    let counter = builder.phi(header, Type::I32, &[(entering, start)]);
    let next = builder.binary_imm(BinOp::Add, counter, -i128::from(step));
    let compare = builder.icmp_imm(IntPred::Ugt, counter, step.into());
    func.set_incoming(counter, latch, next);
    func.edit(branch, |branch| {
        branch.args[0] = compare;
        if branch.blocks[0] != header {
            branch.blocks.swap(0, 1);
            branch.details.metadata.retain(|(kind, _)| *kind != heliac_ir::MdKind::Prof);
        }
    });
    set_counted(func, forest, lp, true);
    counter
}

/// Turns a guard `x < 2ⁿ` before a loop of `x >> n` iterations into a test of the count itself,
/// which the instruction that starts the loop can make.
fn test_count_in_guard(
    func: &mut Function,
    forest: &LoopForest,
    lp: Loop,
    start: Value,
) -> Option<()> {
    let preheader = forest.preheader(func, lp)?;
    let &[guard] = func.predecessors(preheader) else { return None };
    let branch = func.terminator(guard);
    let test = *func.args(branch).first().filter(|_| func.op(branch) == Some(Op::CondBr))?;
    let ((predicate, tested, limit), (shifted, by)) =
        (func.as_icmp(test)?, func.as_binary(start, BinOp::LShr)?);
    let (limit, unit) = (func.as_uint(limit)?, 1 << func.as_uint(by).filter(|&by| by < 32)?);
    let predicate = match predicate {
        IntPred::Ult if limit == unit && tested == shifted => IntPred::Eq,
        IntPred::Ugt if limit + 1 == unit && tested == shifted => IntPred::Ne,
        _ => return None,
    };
    if func.block_of(start) == Some(preheader) {
        func.move_to(start, Position::End(guard));
        func.details_mut(start).flags -= heliac_ir::Flags::POISON;
    }
    let test = Builder::before(func, branch).icmp_imm(predicate, start, 0);
    func.set_arg(branch, 0, test);
    Some(())
}

fn survey(evolution: &Evolution, lp: Loop) -> Survey {
    let (func, forest) = (evolution.func, evolution.forest);
    let count = forest.latch(func, lp).ok_or(Refusal::Irregular).and_then(|latch| {
        let leaves = func.successors(latch).iter().any(|&to| !forest.contains(lp, to));
        let unknown = if leaves { Refusal::UnknownCount } else { Refusal::TestedAtTop };
        evolution.exit_count(lp, latch).ok_or(unknown)
    });
    let iterations = count.clone().and_then(|count| {
        let as_counted = counted_form(func, forest, lp).filter(|found| found.step == 1);
        let own = as_counted.and_then(|found| evolution.at(found.start, forest.header(lp)));
        let iterations = own.or(count.iterations).ok_or(Refusal::WideCount)?;
        let is_cheap = expand::cost(&iterations) <= MAX_COUNT_COST;
        is_cheap.then_some(iterations).ok_or(Refusal::CostlyCount)
    });
    Survey {
        iterations,
        elements: count.ok().and_then(|count| find_elements(evolution, lp, &count)),
    }
}

/// The elements that a lane mask has left, as a recurrence.
fn elements_left(evolution: &Evolution, lp: Loop, mask: Value) -> Option<Option<Affine>> {
    let (func, lanes) = (evolution.func, evolution.func.ty(mask).lanes());
    let left = match func.as_intrinsic(mask, Intrinsic::ActiveLaneMask) {
        Some(&[index, limit]) if func.ty(index) == Type::I32 && Mve::vctp(lanes).is_some() => {
            // An index that starts no higher than the limit stays so until the elements run out.
            evolution.recurrence(index, lp).zip(evolution.of(limit)).and_then(|(own, limit)| {
                let is_below = own.start.is_zero()
                    || evolution.is_known_on_entry(IntPred::Ule, &own.start, &limit, lp);
                evolution.of(index).filter(|_| is_below).map(|index| &limit - &index)
            })
        }
        _ => vctp_lanes(func, mask)
            .map(|_| evolution.at(func.args(mask)[0], func.block_of(mask)?))?,
    };
    let left = left.and_then(|left| evolution.affine(&left, lp));
    Some(left.filter(|left| left.step.as_int() == Some(-i64::from(lanes))))
}

/// `None` if the loop itself has no lane mask.
fn find_elements(
    evolution: &Evolution,
    lp: Loop,
    count: &TripCount,
) -> Option<Result<Elements, Refusal>> {
    let (func, forest) = (evolution.func, evolution.forest);
    let own = forest.insts(func, lp).filter(|&inst| forest.loop_of_value(func, inst) == Some(lp));
    let masks: Vec<(Value, Option<Affine>)> =
        own.filter_map(|mask| Some((mask, elements_left(evolution, lp, mask)?))).collect();
    let mut outcome = None;
    for (mask, left) in &masks {
        let (at, lanes) = (func.inst(*mask).details.origin, func.ty(*mask).lanes());
        let Some(Affine { start, .. }) = left else {
            outcome.get_or_insert(Err(Refusal::MaskOutOfStep { at, lanes }));
            continue;
        };
        let sign = runs_out_at_exit(evolution, lp, count, start, lanes.into());
        let Some(sign) = sign.or_else(|| tests_what_is_left(evolution, lp, start, lanes.into()))
        else {
            outcome = Some(Err(Refusal::CountDiffers { at, lanes }));
            continue;
        };
        let masks =
            masks.iter().filter(|(_, other)| other == left).map(|(mask, _)| *mask).collect();
        return Some(Ok(Elements { count: start.clone(), lanes, masks, sign }));
    }
    outcome
}

/// Whether the loop goes on while more than a vector is left, or while what this iteration leaves
/// is positive.
fn tests_what_is_left(
    evolution: &Evolution,
    lp: Loop,
    elements: &Expr,
    lanes: i64,
) -> Option<Sign> {
    let (func, forest) = (evolution.func, evolution.forest);
    let branch = func.inst(func.terminator(forest.latch(func, lp)?));
    let (predicate, left, limit) = func.as_icmp(*branch.args.first()?)?;
    let stays = forest.contains(lp, branch.blocks[0]);
    let test = (if stays { predicate } else { predicate.inverse() }, func.as_int(limit)?);
    let Affine { start, step } = evolution.recurrence(left, lp)?;
    if step.as_int() != Some(-lanes) {
        return None;
    }
    let never_negative =
        || evolution.is_known_on_entry(IntPred::Sge, elements, &Expr::int(32, 0), lp);
    let tests_before_step = start == *elements && test.1 == i128::from(lanes);
    match test {
        (IntPred::Ugt, _) if tests_before_step => Some(Sign::Unsigned),
        (IntPred::Sgt, _) if tests_before_step && never_negative() => Some(Sign::Unsigned),
        (IntPred::Sgt, _) if tests_before_step => Some(Sign::Signed),
        (IntPred::Sgt, 0) | (IntPred::Sge, 1) if start == elements.plus(-lanes) => {
            Some(Sign::Wrapping)
        }
        _ => None,
    }
}

/// How the elements are read, if the loop runs `elements / lanes` times, rounded up, and once for
/// none.
fn runs_out_at_exit(
    evolution: &Evolution,
    lp: Loop,
    count: &TripCount,
    elements: &Expr,
    lanes: i64,
) -> Option<Sign> {
    let (func, backedges) = (evolution.func, &count.backedges);
    let known = |predicate, limit| {
        evolution.is_known_on_entry(predicate, elements, &Expr::int(32, limit), lp)
    };
    let rounds =
        |elements: &Expr| evolution.quotient(&elements.plus(-1), &Expr::int(32, lanes), lp);
    let at_least_one = |kind| rounds(&elements.extreme(kind, &Expr::int(32, 1))) == *backedges;
    let is_counted = counted_form(func, evolution.forest, lp).is_some_and(|found| {
        let start = evolution.at(found.start, evolution.forest.header(lp));
        i64::from(found.step) == lanes && start.as_ref() == Some(elements)
    });
    if is_counted || at_least_one(Extreme::UMax) {
        return Some(Sign::Unsigned);
    }
    if at_least_one(Extreme::SMax) {
        return Some(if known(IntPred::Sge, 0) { Sign::Unsigned } else { Sign::Signed });
    }
    if rounds(elements) == *backedges && known(IntPred::Ne, 0) {
        return Some(Sign::Unsigned);
    }
    // The source may round the count up itself, by a shift, a division or a mask.
    let rounds_up = |result: &Expr, op: BinOp, by: i64| {
        let operands = result.as_value().and_then(|value| func.as_binary(value, op));
        operands.is_some_and(|(sum, constant)| {
            let above = |limit| evolution.is_known_on_entry(limit, result, &Expr::int(32, 0), lp);
            let is_positive =
                if op == BinOp::SDiv { above(IntPred::Sgt) } else { above(IntPred::Ne) };
            // A multiple of the lanes that wraps to zero is reached after as many iterations.
            let is_exact = op == BinOp::And
                || op == BinOp::LShr && func.flags(sum).contains(heliac_ir::Flags::NUW);
            let keeps_sign = op != BinOp::SDiv || func.flags(sum).contains(heliac_ir::Flags::NSW);
            // clang clears the bits of a mask that the sum cannot have.
            let unused = if op == BinOp::And { !known_bits(func, sum).possible_ones() } else { 0 };
            func.as_int(constant)
                .is_some_and(|constant| (constant ^ i128::from(by)) as u32 & !(unused as u32) == 0)
                && evolution.at(sum, evolution.forest.header(lp)) == Some(elements.plus(lanes - 1))
                && (is_positive
                    || keeps_sign && known(IntPred::Sgt, 0)
                    || is_exact && known(IntPred::Ne, 0))
        })
    };
    let whole = match backedges.as_atom() {
        Some(Atom::UDiv(span, by)) if by.as_int() == Some(lanes) => span.plus(lanes),
        // A count that `rounds_up` accepts is positive, so raising it to one changes nothing.
        _ => match backedges.plus(1).as_atom() {
            Some(
                Atom::Extreme(Extreme::SMax, one, count) | Atom::Extreme(Extreme::SMax, count, one),
            ) if one.as_int() == Some(1) => Expr::clone(count),
            _ => backedges.plus(1),
        },
    };
    let matches = match backedges.as_atom() {
        Some(Atom::UDiv(..)) => rounds_up(&whole, BinOp::And, -lanes),
        _ => {
            rounds_up(&whole, BinOp::LShr, lanes.ilog2().into())
                || rounds_up(&whole, BinOp::SDiv, lanes)
        }
    };
    matches.then_some(Sign::Unsigned)
}
