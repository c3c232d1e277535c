//! Which scalar nests are unrolled and jammed, and by how much. The copies of the inner loop then
//! load what they share only once. The vectoriser makes them, as a plan that has no lanes.

use super::Stage;
use super::decide::{self, Decision, Facts, Plan, obstacle};
use crate::{Context, OptLevel, canonical, cleanup};
use heliac_analysis::{Evolution, Loop};
use heliac_ir::{Block, Function, Op, Type, UnrollHint};
use heliac_target::Access;

const MAX_COPIES: u32 = 64;

pub(super) struct Jam {
    header: Block,
    copies: u32,
    /// A pragma wants it, so a refusal is reported.
    is_asked: bool,
}

/// The jam that a pragma or the target wants for `outer`.
pub(super) fn wanted(evolution: &Evolution, outer: Loop, cx: &Context) -> Option<Jam> {
    let (func, forest) = (evolution.func, evolution.forest);
    let hints = forest.hints(func, outer).cloned().unwrap_or_default();
    let is_asked = match hints.unroll_and_jam {
        UnrollHint::Disable | UnrollHint::Count(0 | 1) => return None,
        UnrollHint::Unspecified => false,
        _ => true,
    };
    let is_free = hints.unroll == UnrollHint::Unspecified && !hints.vectorized && !hints.counted;
    let is_welcome = is_free && cx.options.unroll && cx.options.level == OptLevel::O3;
    let &[inner] = forest.children(outer) else { return None };
    let is_straight = forest.blocks(outer).len() == 3 && forest.blocks(inner).len() == 1;
    if !(is_asked || is_welcome && is_straight)
        || !forest.is_innermost(inner)
        || obstacle(evolution, outer).or(obstacle(evolution, inner)).is_some()
    {
        return None;
    }
    let copies = match hints.unroll_and_jam {
        UnrollHint::Count(copies) => copies.min(MAX_COPIES),
        UnrollHint::Unspecified => preferred_factor(evolution, outer, inner, cx)?,
        _ => preferred_factor(evolution, outer, inner, cx).unwrap_or(2),
    };
    match decide::decide(evolution, inner, cx, Stage::Late) {
        Decision::Do(Plan::Full { .. }) => None,
        _ => Some(Jam { header: forest.header(outer), copies, is_asked }),
    }
}

/// The most copies whose own values fit the registers, if the copies share a load.
fn preferred_factor(evolution: &Evolution, outer: Loop, inner: Loop, cx: &Context) -> Option<u32> {
    let (func, forest) = (evolution.func, evolution.forest);
    let facts = Facts::new(evolution, inner, cx);
    let is_free =
        forest.hints(func, inner).is_none_or(|hints| hints.unroll == UnrollHint::Unspecified);
    (is_free && facts.work <= facts.preference.jam_limit.into()).then_some(())?;
    let (mut shared, mut own) = (0, 0);
    for inst in forest.insts(func, inner) {
        if let Some((_, operand)) = Access::of(func, inst) {
            let address = evolution.recurrence(func.args(inst)[operand], inner)?;
            match evolution.affine(&address.start, outer)?.step.as_int() {
                Some(0) => shared += 1,
                Some(step) if step.abs() <= 16 => {}
                _ => own += 1,
            }
        } else if func.op(inst) == Some(Op::Phi) && evolution.recurrence(inst, inner).is_none() {
            own += if let Type::Int(bits) = func.ty(inst) { bits.div_ceil(32) } else { 0 };
        }
    }
    let spare = cx.target.registers().core.saturating_sub(shared + 5);
    let most = evolution.max_backedges(outer).unwrap_or(u64::MAX).saturating_add(1);
    [4, 2]
        .into_iter()
        .find(|&factor| shared > 0 && factor * own <= spare && u64::from(factor) <= most)
}

impl Jam {
    /// Each nest is tried once.
    pub fn make(&self, func: &mut Function, cx: &mut Context) {
        let forest = canonical::closed_loops(func);
        let Some(outer) = forest.headed_by(self.header) else { return };
        let origin = forest.origin(func, outer);
        let latch = forest.latch(func, outer).expect("the loop is canonical");
        let hints = func.details_mut(func.terminator(latch)).loop_hints.get_or_insert_default();
        hints.unroll_and_jam = UnrollHint::Disable;
        let Some(vectorizer) = cx.vectorizer else { return };
        match vectorizer.jam(func, &forest, outer, self.copies, cx) {
            Ok(true) => {
                cx.passed(func, origin, format_args!("unrolled by {} and jammed", self.copies));
                cleanup::clean_up(func, cx.module);
            }
            Err(why) if self.is_asked => {
                cx.missed(func, origin, format_args!("not unrolled and jammed: {why}"));
            }
            _ => {}
        }
    }
}
