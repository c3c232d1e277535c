//! Shuffles of bytes and halfwords that are arithmetic on wider lanes, and the reverse.

use super::rearrange::scratch;
use super::{Emit, is_register};
use heliac_ir::{CastOp, Intrinsic, Mve, Op, Type, Value};

pub(in crate::legalize) fn permute(e: &mut Emit, value: Value) -> Option<Value> {
    let ty = e.ty(value);
    if !is_register(ty, e.target) || !ty.is_int() || ty.is_mask() {
        return None;
    }
    match e.func.inst(value).op {
        Op::Intrinsic(Intrinsic::Fshl | Intrinsic::Fshr) => swap_halves(e, value),
        Op::Shuffle(picks) if ty.lanes() >= 8 && e.ty(e.func.args(value)[0]) == ty => {
            let shuffle = Shuffle::of(e, value, &picks);
            let rules = [Shuffle::rotate_words, Shuffle::shift_up, Shuffle::unpack];
            rules.into_iter().find_map(|rule| rule(&shuffle, e))
        }
        _ => None,
    }
}

/// A rotation by half a lane is a `vrev`.
fn swap_halves(e: &mut Emit, rotation: Value) -> Option<Value> {
    let (&[high, low, count], ty) = (e.func.args(rotation), e.ty(rotation)) else { return None };
    let half = ty.element_bits() / 2;
    if high != low || half < 8 || e.func.as_uint(count) != Some(half.into()) {
        return None;
    }
    let narrow = Type::vector(2 * ty.lanes(), Type::Int(half));
    let (halves, unused) = (e.reinterpret(high, narrow), e.poison(narrow));
    let picks: Vec<i32> = (0..narrow.lanes() as i32).map(|lane| lane ^ 1).collect();
    let swapped = e.shuffle(halves, unused, &picks);
    Some(e.reinterpret(swapped, ty))
}

/// What a lane of a shuffle's result holds.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Pick {
    Any,
    Zero,
    Lane(u32),
    Other,
}

/// A shuffle, seen as one of its first operand that is not a constant.
struct Shuffle {
    source: Value,
    ty: Type,
    picks: Vec<Pick>,
}

impl Shuffle {
    fn of(e: &Emit, value: Value, picks: &[i32]) -> Self {
        let (args, ty) = (e.func.args(value), e.ty(value));
        let source = args[usize::from(e.func.as_const(args[0]).is_some())];
        let pick = |&pick: &i32| {
            let Ok(pick) = u32::try_from(pick) else { return Pick::Any };
            let (from, lane) = (args[(pick / ty.lanes()) as usize], pick % ty.lanes());
            match e.func.as_const(from).and_then(|constant| constant.member(lane.into())) {
                Some(constant) if constant.is_zero() => Pick::Zero,
                _ if from == source => Pick::Lane(lane),
                _ => Pick::Other,
            }
        };
        Self { source, ty, picks: picks.iter().map(pick).collect() }
    }

    fn follows(&self, expected: impl Fn(u32) -> Pick) -> bool {
        (0..).zip(&self.picks).all(|(at, &pick)| pick == Pick::Any || pick == expected(at))
    }

    /// The bytes of each word, perhaps reversed, rotated by one place either way.
    fn rotate_words(&self, e: &mut Emit) -> Option<Value> {
        if self.ty.lanes() != 16 || self.picks.contains(&Pick::Any) {
            return None;
        }
        let (flip, places) =
            [(0, 1), (0, 3), (3, 1), (3, 3)].into_iter().find(|&(flip, places)| {
                self.follows(|at| Pick::Lane((at / 4 * 4 + (at + 4 - places) % 4) ^ flip))
            })?;
        let mut words = e.reinterpret(self.source, Type::vector(4, Type::I32));
        if flip != 0 {
            words = e.same(Intrinsic::Bswap, &[words]);
        }
        let (raised, lowered) = (e.shl(words, 8 * places), e.lshr(words, 32 - 8 * places));
        let rotated = e.or(raised, lowered);
        Some(e.reinterpret(rotated, self.ty))
    }

    /// All lanes moved up by at most a word, with zeros behind them, is a `vshlc`.
    fn shift_up(&self, e: &mut Emit) -> Option<Value> {
        let bits = self.ty.element_bits();
        if self.picks.iter().filter(|pick| matches!(pick, Pick::Lane(_))).count() <= 4 {
            return None;
        }
        let places = (1..=32 / bits)
            .find(|&by| self.follows(|at| at.checked_sub(by).map_or(Pick::Zero, Pick::Lane)))?;
        let args = [self.source, e.i32(0), e.i32((places * bits) as i32)];
        let both =
            e.intrinsic(Intrinsic::Mve(Mve::Vshlc), &args, Type::tuple(&[Type::I32, self.ty]));
        Some(e.extract_value(both, 1))
    }

    /// One half of the lanes, interleaved with zeros, is a widening load.
    fn unpack(&self, e: &mut Emit) -> Option<Value> {
        let half = self.ty.lanes() / 2;
        let lane = |start, at: u32| [Pick::Lane(start + at / 2), Pick::Zero][at as usize % 2];
        let start = [0, half].into_iter().find(|&start| self.follows(|at| lane(start, at)))?;
        if self.picks.contains(&Pick::Any) {
            return None;
        }
        let slot = scratch(e);
        e.store(self.source, slot, 8);
        let address = e.offset(slot, u64::from(start) * self.ty.element().size());
        let narrow = e.load(Type::vector(half, self.ty), address, 8);
        let wide = e.cast(CastOp::ZExt, narrow, Type::vector(half, Type::Int(128 / half)));
        Some(e.reinterpret(wide, self.ty))
    }
}
