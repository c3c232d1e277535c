//! Generic spellings of single Helium instructions, found before their types are split.

use super::{Emit, concatenate, has_lanes_for, is_register};
use heliac_ir::{BinOp, CastOp, Flags, Function, IntPred, Intrinsic, Mve, Op, Type, Value};
use heliac_target::Features;

pub(in crate::legalize) fn idiom(e: &mut Emit, value: Value) -> Option<Value> {
    use Intrinsic::*;
    let ty = e.ty(value);
    if !e.target.has(Features::MVE) || ty.is_mask() {
        return None;
    }
    let (is_whole, has_floats) = (is_register(ty, e.target), e.target.has(Features::MVE_FP));
    match e.func.inst(value).op {
        Op::Select | Op::Intrinsic(SMin | SMax | UMin | UMax) if !ty.is_vector() => {
            running_extremum(e, value)
        }
        _ if !ty.is_vector() => None,
        Op::Select if is_whole && ty.is_int() && ty.lanes() > 2 => extremum(e, value),
        Op::Shuffle(picks) if is_whole && ty.lanes() > 2 => lane_splat(e, value, &picks),
        Op::Binary(BinOp::Mul) if ty.element_bits() == 64 => {
            long_product(e, value).or_else(|| product_of_halves(e, value))
        }
        Op::Cast(cast @ (CastOp::SExt | CastOp::ZExt)) => {
            let scalar = e.func.as_splat(e.func.args(value)[0])?;
            let wide = e.cast(cast, scalar, ty.element());
            Some(e.splat(wide, ty.lanes()))
        }
        Op::Cast(CastOp::Trunc) if has_floats => clamped_conversion(e, value),
        Op::Binary(BinOp::FMul)
        | Op::Cast(CastOp::FpToSi | CastOp::FpToUi)
        | Op::Intrinsic(FpToSiSat | FpToUiSat)
            if is_whole && matches!(ty.lanes(), 4 | 8) && has_floats =>
        {
            fixed_point(e, value)
        }
        _ => None,
    }
}

/// The compare of a `select`, and what it chooses when that fails, if it otherwise chooses the
/// compare's first operand.
fn as_choice(func: &Function, select: Value) -> Option<(IntPred, [Value; 2], Value)> {
    let (test, yes, no) = func.as_select(select).filter(|parts| func.has_one_use(parts.0))?;
    let (predicate, left, right) = func.as_icmp(test)?;
    let (predicate, other) = if yes == left { (predicate, no) } else { (predicate.inverse(), yes) };
    (yes == left || no == left).then_some((predicate, [left, right], other))
}

/// A minimum or a maximum, as an intrinsic or as a choice between the operands of a compare.
fn as_extremum(func: &Function, value: Value) -> Option<(Intrinsic, [Value; 2])> {
    use IntPred::*;
    use Intrinsic::*;
    if let Op::Intrinsic(op @ (SMin | SMax | UMin | UMax)) = func.op(value)? {
        return Some((op, func.args(value).try_into().ok()?));
    }
    let (predicate, operands, other) = as_choice(func, value)?;
    let op = match predicate {
        Slt | Sle => SMin,
        Sgt | Sge => SMax,
        Ult | Ule => UMin,
        Ugt | Uge => UMax,
        Eq | Ne => return None,
    };
    (other == operands[1]).then_some((op, operands))
}

/// A choice between the operands of its comparison, or between a number and its negation.
fn extremum(e: &mut Emit, select: Value) -> Option<Value> {
    use IntPred::*;
    if let Some((op, operands)) = as_extremum(e.func, select) {
        return Some(e.same(op, &operands));
    }
    let (predicate, [left, right], other) = as_choice(e.func, select)?;
    let (zero, negated) = e.func.as_binary(other, BinOp::Sub)?;
    let tests_sign =
        matches!((predicate, e.func.as_int(right)), (Sgt | Sge, Some(0)) | (Sgt, Some(-1)));
    (tests_sign && e.func.is_zero(zero) && negated == left).then(|| e.total(Intrinsic::Abs, left))
}

/// The extreme of a scalar and of a vector's lanes: `vmaxv` and `vminv` start from a scalar.
fn running_extremum(e: &mut Emit, value: Value) -> Option<Value> {
    use Intrinsic::*;
    let (op, [a, b]) = as_extremum(e.func, value)?;
    let reduction = match op {
        SMin => ReduceSMin,
        SMax => ReduceSMax,
        UMin => ReduceUMin,
        _ => ReduceUMax,
    };
    let (vector, start) = [(a, b), (b, a)].into_iter().find_map(|(across, start)| {
        let vector = e.func.as_intrinsic(across, reduction)?[0];
        // A `select` reads it through its compare as well.
        let is_private = e.func.block_of(across) == e.func.block_of(value)
            && e.func.users(across).len() == 1 + usize::from(e.func.as_select(value).is_some());
        let ty = e.ty(vector);
        (is_private && is_register(ty, e.target) && has_lanes_for(ty, e.target))
            .then_some((vector, start))
    })?;
    let signed = matches!(op, SMin | SMax);
    let across = if matches!(op, SMin | UMin) { self::Mve::Minv } else { self::Mve::Maxv };
    let args = [e.widen(start, 32, signed), vector, e.i32((!signed).into())];
    let (word, bits) = (e.same(Mve(across), &args), e.ty(value).bits());
    Some(e.fit(word, bits))
}

/// One lane in all of them is a scalar, which most instructions take as it is.
fn lane_splat(e: &mut Emit, shuffle: Value, picks: &[i32]) -> Option<Value> {
    let (args, ty) = (e.func.args(shuffle), e.ty(shuffle));
    let (pick, count) = (u32::try_from(picks[0]).ok()?, e.ty(args[0]).lanes());
    let source = args[(pick / count) as usize];
    if picks.iter().any(|&other| other != picks[0])
        || ty.is_ptr()
        || e.func.as_splat(shuffle).is_some()
        || e.func.as_const(source).is_some()
    {
        return None;
    }
    let integers = e.bits_of(source);
    let lane = e.extract_lane(integers, pick % count);
    let scalar = e.reinterpret(lane, ty.element());
    Some(e.splat(scalar, ty.lanes()))
}

/// A value that is clamped to all that a narrower integer holds.
pub(super) struct Saturation {
    pub source: Value,
    pub from_signed: bool,
    pub to_signed: bool,
}

impl Saturation {
    pub fn of(func: &Function, value: Value, bits: u32) -> Option<Self> {
        use Intrinsic::*;
        let bounded = |value| {
            let (op, [source, bound]) = as_extremum(func, value)?;
            Some(((op, func.as_int(bound)?), source))
        };
        let (all, half) = ((1 << bits) - 1, 1 << (bits - 1));
        let (outer, rest) = bounded(value)?;
        let both = bounded(rest).and_then(|(inner, source)| {
            let are = |a, b| (outer, inner) == (a, b) || (outer, inner) == (b, a);
            let to_signed = are((SMax, -half), (SMin, half - 1));
            let to_unsigned =
                are((SMax, 0), (SMin, all)) || (outer, inner) == ((UMin, all), (SMax, 0));
            (to_signed || to_unsigned).then_some(Self { source, from_signed: true, to_signed })
        });
        let unsigned = Self { source: rest, from_signed: false, to_signed: false };
        both.or((outer == (UMin, all)).then_some(unsigned))
    }
}

/// A conversion to wide integers that are then clamped to the range of narrow ones.
fn clamped_conversion(e: &mut Emit, narrowing: Value) -> Option<Value> {
    let ty = Some(e.ty(narrowing)).filter(|ty| ty.element_bits() <= 32)?;
    let clamp = Saturation::of(e.func, e.func.args(narrowing)[0], ty.element_bits())?;
    let cast = if clamp.from_signed { CastOp::FpToSi } else { CastOp::FpToUi };
    let floats = e.func.as_cast(clamp.source, cast)?;
    if e.ty(floats).bits() < 128 || !(ty.element_bits()..=32).contains(&e.ty(floats).element_bits())
    {
        return None;
    }
    let op = if clamp.to_signed { Intrinsic::FpToSiSat } else { Intrinsic::FpToUiSat };
    Some(e.intrinsic(op, &[floats], ty))
}

/// The words that a factor of a long product extends.
enum Factor {
    Lanes { sources: [Value; 2], picks: Vec<i32> },
    Scalar(Value),
}

impl Factor {
    fn of(func: &Function, wide: Value) -> Option<(CastOp, Self)> {
        let scalar = func.as_splat(wide);
        let extension = scalar.unwrap_or(wide);
        let Op::Cast(cast @ (CastOp::SExt | CastOp::ZExt)) = func.op(extension)? else {
            return None;
        };
        let narrow = func.args(extension)[0];
        let (sources, picks) = match (func.op(narrow), func.args(narrow)) {
            _ if func.ty(narrow).element() != Type::I32 => return None,
            _ if scalar.is_some() => return Some((cast, Self::Scalar(narrow))),
            (Some(Op::Shuffle(picks)), &[first, second]) => ([first, second], picks.to_vec()),
            _ => ([narrow; 2], (0..func.ty(narrow).lanes() as i32).collect()),
        };
        (func.ty(sources[0]).lanes() >= 4).then_some((cast, Self::Lanes { sources, picks }))
    }

    /// Whether the two lanes from `start` on are a register's odd words already, or its even ones.
    fn is_in_place(&self, start: usize, top: bool) -> bool {
        match self {
            Self::Lanes { picks, .. } => {
                picks[start] % 4 == i32::from(top) && picks[start + 1] == picks[start] + 2
            }
            Self::Scalar(_) => true,
        }
    }

    /// A register with those lanes in its odd words, or in its even ones.
    fn register(&self, e: &mut Emit, start: usize, top: bool) -> Value {
        match self {
            Self::Scalar(word) => e.splat(*word, 4),
            Self::Lanes { sources: [first, second], picks } => {
                let mut words = [picks[start], -1, picks[start + 1], -1];
                words.rotate_right(top.into());
                e.shuffle(*first, *second, &words)
            }
        }
    }
}

/// The products of extended words, two to a `vmull`.
fn long_product(e: &mut Emit, product: Value) -> Option<Value> {
    let (args, lanes) = (e.func.args(product), e.ty(product).lanes());
    let ((cast, a), (other_cast, b)) = (Factor::of(e.func, args[0])?, Factor::of(e.func, args[1])?);
    if cast != other_cast || lanes < 2 || !lanes.is_power_of_two() {
        return None;
    }
    let are_in_place = |start, top| a.is_in_place(start, top) && b.is_in_place(start, top);
    let starts = (0..lanes as usize).step_by(2);
    // Arithmetic on the products is done in core registers, where `smull` leaves them.
    let only_moves = |&user: &Value| {
        matches!(
            e.func.inst(user).op,
            Op::Store(_) | Op::Ret | Op::Shuffle(_) | Op::Cast(CastOp::Bitcast)
        )
    };
    if !e.func.users(product).iter().all(only_moves)
        && !starts.clone().all(|start| are_in_place(start, false) || are_in_place(start, true))
    {
        return None;
    }
    let two_products = |start: usize| {
        let top = are_in_place(start, true);
        let [a, b] = [&a, &b].map(|factor| factor.register(e, start, top));
        let [unsigned, top] = [cast == CastOp::ZExt, top].map(|mode| e.i32(mode.into()));
        e.intrinsic(Intrinsic::Mve(Mve::Vmull), &[a, b, unsigned, top], Type::vector(2, Type::I64))
    };
    let parts: Vec<Value> = starts.map(two_products).collect();
    Some(concatenate(e, &parts))
}

/// A product of the low or the high words of 64-bit lanes that are in vector registers.
fn product_of_halves(e: &mut Emit, product: Value) -> Option<Value> {
    let (func, ty) = (&*e.func, e.ty(product));
    let half = |&factor: &Value| {
        let with = |op, number| {
            let (source, other) = func.as_binary(factor, op)?;
            (func.as_int(other) == Some(number)).then_some(source)
        };
        let (source, top) = match with(BinOp::And, u32::MAX.into()) {
            Some(source) => (source, false),
            None => (with(BinOp::LShr, 32)?, true),
        };
        let is_arithmetic = matches!(func.op(source), Some(Op::Binary(op))
            if !matches!(op, BinOp::And | BinOp::Or | BinOp::Xor));
        (!is_arithmetic).then_some((source, top))
    };
    let factors = [half(&func.args(product)[0])?, half(&func.args(product)[1])?];
    if !is_register(ty, e.target) {
        return None;
    }
    let (words, top) = (Type::vector(4, Type::I32), factors.iter().all(|&(_, top)| top));
    let [a, b] = factors.map(|(source, is_top)| {
        let (register, unused) = (e.reinterpret(source, words), e.poison(words));
        if is_top == top { register } else { e.shuffle(register, unused, &[1, 0, 3, 2]) }
    });
    let [unsigned, top] = [1, top.into()].map(|mode| e.i32(mode));
    Some(e.intrinsic(Intrinsic::Mve(Mve::Vmull), &[a, b, unsigned, top], ty))
}

/// A conversion between integers and floats of one width, with a scaling of the latter by a power
/// of two.
fn fixed_point(e: &mut Emit, value: Value) -> Option<Value> {
    let (inst, ty) = e.read(value);
    let product = if ty.is_float() { value } else { inst.args[0] };
    let (scaled, factor) = e.func.as_binary(product, BinOp::FMul)?;
    let factor = e.func.as_const(factor)?.as_float()?;
    let (source, cast, sign) = match (inst.op, e.func.op(scaled)) {
        (Op::Cast(cast), _) => (scaled, cast, 1),
        (Op::Intrinsic(Intrinsic::FpToSiSat), _) => (scaled, CastOp::FpToSi, 1),
        (Op::Intrinsic(Intrinsic::FpToUiSat), _) => (scaled, CastOp::FpToUi, 1),
        (_, Some(Op::Cast(cast @ (CastOp::SiToFp | CastOp::UiToFp)))) => {
            (e.func.args(scaled)[0], cast, -1)
        }
        _ => return None,
    };
    // The greatest unsigned halfwords become infinite before they are scaled.
    if ty.lanes() == 8 && cast == CastOp::UiToFp && !inst.flags().contains(Flags::NINF) {
        return None;
    }
    let count = (1..=ty.element_bits() as i32).find(|&count| 2f64.powi(sign * count) == factor)?;
    (e.ty(source).bits() == 128 && e.func.has_one_use(inst.args[0])).then(|| {
        let unsigned = e.i32(matches!(cast, CastOp::UiToFp | CastOp::FpToUi).into());
        let count = e.i32(count);
        e.intrinsic(Intrinsic::Mve(Mve::VcvtFix), &[unsigned, source, count], ty)
    })
}
