//! A quick price for a block, good enough to leave few plans for the back end.
//!
//! A Helium core issues one instruction a cycle, and a vector instruction then holds one of three
//! pipes for as long as the target says. So a well-scheduled block takes as long as its busiest resource, plus what it
//! spills. For other units the target's costs are added up.

use super::BlockPrice;
use heliac_analysis::LoopForest;
use heliac_ir::{BinOp, Block, CastOp, Function, Intrinsic, Mve, Op, Type, Value};
use heliac_opt::hardware_loop::check_tail_predication;
use heliac_target::{CostKind, TargetModel};
use rustc_hash::FxHashSet;

/// What dependences add to the busiest resource, for each instruction.
const STALLS: f64 = 0.15;
/// A block outside the innermost loops needs so many instructions to run out of registers.
const LEAST_CROWDED: u32 = 48;
/// Memory has four banks of a word. Two lanes of a gather go at once, unless they want different
/// words of one bank. Rows are often a multiple of all banks long, so that happens this often.
const BANKS_BYTES: i128 = 16;
const USUAL_CONFLICTS: f64 = 0.4;
/// The share of a vector instruction's time that a gather waits for offsets that its loop computes,
/// and for its base if they are invariant.
const LATE_OFFSETS: f64 = 0.3;
const STEADY_OFFSETS: f64 = 0.1;
/// What each register too many costs.
const SPILL: f64 = 3.0;

#[derive(Clone, Copy)]
enum Work {
    Free,
    /// So many cycles of the scalar unit.
    Scalar(u32),
    /// So many vector instructions' time in the memory, the multiply or the integer pipe.
    Memory(f64),
    Multiply,
    Integer,
    /// In the integer pipe, or in the multiply pipe if that has less to do.
    Either,
}

pub fn price(
    func: &Function,
    forest: &LoopForest,
    block: Block,
    target: &dyn TargetModel,
) -> BlockPrice {
    if !target.vector_unit().is_some_and(|unit| unit.is_helium) {
        let own = || func.insts(block).filter(|&inst| !is_part_of_access(func, inst));
        let sum = |kind| own().map(|inst| target.cost(func, inst, kind)).sum::<u32>();
        return BlockPrice {
            cycles: sum(CostKind::Throughput).into(),
            bytes: 4 * sum(CostKind::CodeSize),
            stack: 0,
        };
    }
    let innermost = forest.loop_of(block).filter(|&lp| forest.is_innermost(lp));
    let is_vctp = |&inst: &Value| match func.op(inst) {
        Some(Op::Intrinsic(Intrinsic::Mve(op))) => op.vctp_lanes().is_some(),
        _ => false,
    };
    let free_mask = innermost.and_then(|lp| {
        let mask = func.insts(forest.header(lp)).find(is_vctp)?;
        check_tail_predication(func, forest, lp, mask, target).is_ok().then_some(mask)
    });
    let beat_cycles = f64::from(target.vector_cycles());
    let (mut issued, mut pipes, mut count, mut either) = (0.0, [0.0; 3], 0, 0.0);
    for inst in func.insts(block) {
        let is_control = innermost.is_some() && is_loop_control(func, inst);
        let work = if is_control || Some(inst) == free_mask {
            Work::Free
        } else {
            work(func, inst, free_mask)
        };
        let is_predicated =
            func.args(inst).iter().any(|&arg| func.ty(arg).is_mask() && Some(arg) != free_mask);
        issued += if is_predicated { 0.75 } else { 0.0 };
        match work {
            Work::Free => continue,
            Work::Scalar(cycles) => issued += f64::from(cycles) - 1.0,
            Work::Memory(times) => {
                (pipes[0], issued) = (pipes[0] + times, issued + beat_cycles * (times - 1.0))
            }
            Work::Multiply => pipes[1] += 1.0,
            Work::Either if innermost.is_some() => either += 1.0,
            Work::Integer | Work::Either => pipes[2] += 1.0,
        }
        (issued, count) = (issued + 1.0, count + 1);
    }
    let shared = f64::ceil((pipes[1] + pipes[2] + either) / 2.0);
    let busiest = beat_cycles * pipes.into_iter().fold(shared, f64::max);
    let Pressure { excess, stack } = match innermost {
        None if count < LEAST_CROWDED => Pressure::default(),
        _ => pressure(func, block, innermost.is_some(), target),
    };
    let cycles = issued.max(busiest) + STALLS * f64::from(count) + SPILL * f64::from(excess);
    BlockPrice { cycles, bytes: 4 * (count + 2 * excess + u32::from(innermost.is_some())), stack }
}

/// A shuffle that a structure load or store does as it moves the data.
fn is_part_of_access(func: &Function, inst: Value) -> bool {
    let is_wide = |value: Value| func.ty(value).lanes() != func.ty(func.args(inst)[0]).lanes();
    let goes_on = |&user: &Value| matches!(func.op(user), Some(Op::Store(_) | Op::Shuffle(_)));
    matches!(func.op(inst), Some(Op::Shuffle(_)))
        && is_wide(inst)
        && (matches!(func.op(func.args(inst)[0]), Some(Op::Load(_)))
            || func.users(inst).iter().all(goes_on))
}

/// Whether `inst` is an operand of `x > 0 ? x : x == MIN ? MAX : -x`, at any depth.
fn is_part_of_magnitude(func: &Function, inst: Value) -> bool {
    let is_magnitude = |value: Value| {
        let (test, x, negated) = func.as_select(value)?;
        let (_, least, _) = func.as_icmp(func.as_select(negated)?.0)?;
        (func.as_icmp(test)?.1 == x && least == x).then_some(())
    };
    let only_user = |&value: &Value| func.has_one_use(value).then(|| func.users(value)[0]);
    std::iter::successors(Some(inst), only_user)
        .skip(1)
        .take(2)
        .any(|user| is_magnitude(user).is_some())
}

/// The counting and the branch, which a low-overhead loop does for nothing.
fn is_loop_control(func: &Function, inst: Value) -> bool {
    let is_latch = |&branch: &Value| func.inst(branch).details.loop_hints.is_some();
    let is_test =
        |test: &Value| func.as_icmp(*test).is_some() && func.users(*test).iter().all(is_latch);
    let is_count = func.as_binary(inst, BinOp::Add).is_some_and(|(left, _)| {
        func.op(left) == Some(Op::Phi)
            && func.users(left).iter().any(is_test)
            && func.has_one_use(inst)
    });
    is_latch(&inst) || is_test(&inst) || is_count
}

fn is_broadcast(func: &Function, value: Value) -> bool {
    func.as_splat(value).is_some()
        || func.as_const(value).is_some_and(|c| c.ty.is_vector() && c.splat_value().is_some())
}

/// Whether `user` can take a broadcast operand from a core register, or as an immediate.
fn takes_scalar(func: &Function, user: Value, operand: Value) -> bool {
    use Intrinsic::*;
    match func.inst(user).op {
        Op::Binary(BinOp::And | BinOp::Or | BinOp::Xor) => {
            func.as_uint(operand).is_some_and(|mask| mask == 0xff || mask == 0xffff)
        }
        Op::Binary(op) => op.is_commutative() || func.args(user)[1] == operand,
        Op::ICmp(_)
        | Op::FCmp(_)
        | Op::Intrinsic(Fma | FMulAdd | SAddSat | UAddSat | MaskedLoad) => true,
        Op::Intrinsic(
            SSubSat | USubSat | Mve(self::Mve::Vqdmulh | self::Mve::Vqrdmulh | self::Mve::Vhadd),
        ) => func.args(user)[1] == operand,
        _ => false,
    }
}

fn work(func: &Function, inst: Value, free_mask: Option<Value>) -> Work {
    let (op, ty, args) = (func.inst(inst).op, func.ty(inst), func.args(inst));
    let is_load =
        |value| matches!(func.op(value), Some(Op::Load(_) | Op::Intrinsic(Intrinsic::MaskedLoad)));
    let absorbs_product = |is_scalar_only: bool| {
        args.iter().any(|&arg| {
            let product = func
                .as_binary(arg, BinOp::Mul)
                .filter(|_| func.has_one_use(arg) && func.block_of(arg) == func.block_of(inst));
            product.is_some_and(|(_, factor)| !is_scalar_only || is_broadcast(func, factor))
                || matches!(
                    func.op(arg),
                    Some(Op::Intrinsic(
                        Intrinsic::Mve(Mve::Addv) | Intrinsic::MvePredicated(Mve::Addv)
                    ))
                )
        })
    };
    let is_vector = ty.is_vector() || args.iter().any(|&arg| func.ty(arg).is_vector());
    match op {
        Op::Phi | Op::ExtractValue(_) | Op::Br | Op::Ret | Op::Freeze => Work::Free,
        Op::Cast(CastOp::Bitcast | CastOp::Trunc | CastOp::PtrToInt | CastOp::IntToPtr) => {
            Work::Free
        }
        Op::Cast(CastOp::SExt | CastOp::ZExt) if is_load(args[0]) || ty == Type::I64 => Work::Free,
        Op::Gep(_) if func.as_int(args[1]).is_some() => Work::Free,
        Op::Binary(BinOp::Add) if absorbs_product(is_vector) => Work::Free,
        Op::Intrinsic(Intrinsic::Mve(op) | Intrinsic::MvePredicated(op)) => {
            helium_work(func, op, inst)
        }
        Op::CondBr => Work::Scalar(2),
        Op::Intrinsic(Intrinsic::Ctpop) if !is_vector => Work::Scalar(12),
        Op::Binary(BinOp::FDiv) | Op::Intrinsic(Intrinsic::Sqrt) => Work::Scalar(15),
        Op::Binary(op) if op.is_division() => Work::Scalar(if ty == Type::I64 { 60 } else { 6 }),
        Op::Binary(BinOp::Mul | BinOp::Shl | BinOp::AShr | BinOp::LShr) if !is_vector => {
            Work::Scalar(1)
        }
        Op::Intrinsic(Intrinsic::SMin | Intrinsic::SMax | Intrinsic::UMin | Intrinsic::UMax)
        | Op::FCmp(_)
            if !is_vector =>
        {
            Work::Scalar(ty.bits().div_ceil(32) + 1)
        }
        // A move between the register banks, the conversion, and a wait for one of them.
        Op::Cast(CastOp::SiToFp | CastOp::UiToFp | CastOp::FpToSi | CastOp::FpToUi)
            if !is_vector =>
        {
            Work::Scalar(3)
        }
        Op::Load(_) if ty == Type::Double => Work::Scalar(1),
        _ if !is_vector => Work::Scalar(ty.bits().div_ceil(32).max(1)),
        Op::Load(_)
        | Op::Store(_)
        | Op::Intrinsic(Intrinsic::MaskedLoad | Intrinsic::MaskedStore) => Work::Memory(1.0),
        Op::InsertElement if func.is_undefined(args[0]) => Work::Free,
        Op::InsertElement | Op::ExtractElement
            if matches!(ty.element(), Type::Float | Type::Double) =>
        {
            Work::Free
        }
        Op::InsertElement | Op::ExtractElement => Work::Scalar(2),
        Op::Shuffle(_)
            if func.as_splat(inst).is_some()
                && func.users(inst).iter().all(|&user| takes_scalar(func, user, inst)) =>
        {
            Work::Free
        }
        Op::Select if Some(args[0]) == free_mask => Work::Free,
        // These are the parts of `vqabs`.
        Op::Select | Op::ICmp(_) | Op::Binary(BinOp::Sub) if is_part_of_magnitude(func, inst) => {
            Work::Free
        }
        // The operation is predicated instead.
        Op::Select if func.has_one_use(args[1]) && func.args(args[1]).contains(&args[2]) => {
            Work::Free
        }
        Op::Binary(BinOp::And) if args.iter().any(|&arg| Some(arg) == free_mask) => Work::Free,
        Op::Binary(_) if ty.is_mask() => Work::Scalar(2),
        Op::Binary(BinOp::Shl)
            if func.users(inst).iter().all(|&user| func.as_binary(user, BinOp::AShr).is_some()) =>
        {
            Work::Free
        }
        Op::Select | Op::Shuffle(_) => Work::Integer,
        Op::Binary(BinOp::Mul) | Op::ICmp(_) | Op::FCmp(_) | Op::Cast(_) => Work::Multiply,
        _ if ty.is_float() => Work::Multiply,
        Op::Binary(BinOp::Add | BinOp::Sub) if !args.iter().any(|&arg| is_broadcast(func, arg)) => {
            Work::Either
        }
        Op::Binary(BinOp::Shl) if func.as_int(args[1]).is_some() => Work::Either,
        _ => Work::Integer,
    }
}

/// The share of a gather's pairs of lanes that meet in a bank.
fn conflicts(func: &Function, offsets: Value, shift: Value) -> f64 {
    let (Some(offsets), Some(shift)) = (func.as_const(offsets), func.as_uint(shift)) else {
        return USUAL_CONFLICTS;
    };
    let bytes = |lane: u64| Some((offsets.member(lane)?.as_uint()? << shift) as i128);
    let meet = |pair: u64| {
        let distance = (bytes(2 * pair + 1)? - bytes(2 * pair)?).abs();
        let from_multiple = (distance % BANKS_BYTES).min(BANKS_BYTES - distance % BANKS_BYTES);
        Some(if distance < 4 { 0.0 } else { (1.0 - from_multiple as f64 / 4.0).max(0.0) })
    };
    let pairs = u64::from(offsets.ty.lanes() / 2);
    (0..pairs).map(|pair| meet(pair).unwrap_or(0.0)).sum::<f64>() / pairs as f64
}

fn helium_work(func: &Function, op: Mve, inst: Value) -> Work {
    use Mve::*;
    let args = func.args(inst);
    match op {
        Vld2q => Work::Memory(2.0),
        Vld4q => Work::Memory(4.0),
        Vst2q | Vst4q => Work::Memory(1.0),
        VldrGatherOffset | VstrScatterOffset => {
            let (offsets, shift) = (args[1], args[if op == VldrGatherOffset { 3 } else { 4 }]);
            let beats =
                f64::from(func.ty(offsets).lanes()) * (1.0 + conflicts(func, offsets, shift));
            let is_late =
                func.block_of(offsets).is_some_and(|made| func.block_of(inst) == Some(made));
            Work::Memory(beats / 4.0 + if is_late { LATE_OFFSETS } else { STEADY_OFFSETS })
        }
        Vctp8 | Vctp16 | Vctp32 | PredI2v | PredV2i => Work::Scalar(1),
        Addv | Vmldava | Vmlldava | Vmull | Vmulh | Vrmulh | Vqdmulh | Vqrdmulh | Vqdmlah
        | Vqrdmlah | Vqdmlad | Vcmulq | Vcmlaq | VcvtFix | VcvtWiden | VcvtNarrow | Vcvta
        | Vcvtn | Vcvtm | Vcvtp => Work::Multiply,
        _ => Work::Integer,
    }
}

#[derive(Default)]
struct Pressure {
    /// The registers that are needed beyond those that there are.
    excess: u32,
    /// The bytes that those take, with the vector registers that a callee must save.
    stack: u32,
}

/// That of a block, if its instructions stay in their order. One that repeats keeps its inputs.
fn pressure(func: &Function, block: Block, repeats: bool, target: &dyn TargetModel) -> Pressure {
    // What holds a value: casts and fields share their operand's register.
    let holder = |mut value: Value| loop {
        match func.op(value) {
            Some(Op::Cast(CastOp::Bitcast | CastOp::Trunc | CastOp::SExt | CastOp::ZExt))
                if func.block_of(value) == Some(block) =>
            {
                value = func.args(value)[0]
            }
            Some(Op::Gep(_)) if func.as_int(func.args(value)[1]).is_some() => {
                value = func.args(value)[0]
            }
            _ => return value,
        }
    };
    let operands = |inst: Value| {
        func.args(inst).iter().filter_map(move |&arg| match func.as_const(arg) {
            Some(constant) if !constant.ty.is_vector() || constant.is_undefined() => None,
            Some(_) if takes_scalar(func, inst, arg) && is_broadcast(func, arg) => None,
            None if takes_scalar(func, inst, arg) => {
                Some(holder(func.as_splat(arg).unwrap_or(arg)))
            }
            _ => Some(holder(arg)),
        })
    };
    let is_inside = |value: Value| func.block_of(value) == Some(block);
    let body = || {
        func.insts_reversed(block)
            .filter(|&inst| func.op(inst) != Some(Op::Phi) && holder(inst) == inst)
    };
    let mut live: FxHashSet<Value> =
        body().flat_map(operands).filter(|&value| repeats && !is_inside(value)).collect();
    live.extend(func.phis(block).filter_map(|phi| func.inst(phi).incoming(block)).map(holder));
    let mut most = [0, 0];
    for inst in body() {
        let is_vector =
            |value: &&Value| func.ty(**value).is_vector() && !func.ty(**value).is_mask();
        let is_core = |value: &&Value| matches!(func.ty(**value), Type::Int(2..) | Type::Ptr);
        most = [
            live.iter().filter(is_vector).count().max(most[0]),
            live.iter().filter(is_core).count().max(most[1]),
        ];
        live.remove(&inst);
        let is_merge =
            func.op(inst) == Some(Op::Select) && func.op(func.args(inst)[2]) == Some(Op::Phi);
        let is_broadcasting =
            matches!(func.op(inst), Some(Op::InsertElement)) || func.as_splat(inst).is_some();
        let held = operands(inst).filter(|&value| repeats || func.as_const(value).is_none());
        live.extend(held.take(if is_merge {
            2
        } else if is_broadcasting {
            0
        } else {
            usize::MAX
        }));
    }
    let scalar_constants = |inst: Value| {
        use BinOp::{AShr, And, LShr, Shl};
        let is_held = move |&&arg: &&Value| {
            func.as_const(arg).is_some() && is_broadcast(func, arg) && takes_scalar(func, inst, arg)
        };
        let is_immediate = matches!(func.op(inst), Some(Op::Binary(And | Shl | LShr | AShr)));
        func.args(inst)
            .iter()
            .filter(is_held)
            .filter(move |&&arg| !is_immediate && !func.is_zero(arg))
    };
    // Those that get no register are made again at each use, at a third of the cost of a spill.
    let constants: FxHashSet<&Value> = body().flat_map(scalar_constants).collect();
    let registers = target.registers();
    let spare = (registers.core + 1).saturating_sub(most[1] as u32);
    let remade = (constants.len() as u32).saturating_sub(spare).div_ceil(3);
    let [vectors, words] = most.map(|count| count as u32);
    let spilled_words = words.saturating_sub(registers.core + 1);
    let kept_vectors = vectors.saturating_sub(registers.vector / 2);
    Pressure {
        excess: vectors.saturating_sub(registers.vector) + spilled_words + remade,
        stack: kept_vectors * registers.vector_bits / 8 + 4 * spilled_words,
    }
}
