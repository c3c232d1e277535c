//! Read-modify-write operations as loops of exclusive loads and stores, between barriers.

use super::Emit;
use super::emit::int_like;
use heliac_ir::{
    ArmOp, BinOp, Inst, IntPred, Intrinsic, Op, Ordering, Position, RmwOp, Type, Value,
};

pub(super) fn expand(e: &mut Emit, value: Value) -> Option<Value> {
    match e.func.inst(value).op {
        Op::AtomicRmw(op, ordering) => Some(read_modify_write(e, value, op, ordering)),
        Op::CmpXchg { success, failure, .. } => Some(compare_exchange(e, value, success, failure)),
        _ => None,
    }
}

fn barrier(e: &mut Emit, wanted: bool) {
    if wanted {
        e.op(Op::Fence { ordering: Ordering::SeqCst, single_thread: false }, &[], Type::Void);
    }
}

fn releases(ordering: Ordering) -> bool {
    matches!(ordering, Ordering::Release | Ordering::AcqRel | Ordering::SeqCst)
}

fn acquires(ordering: Ordering) -> bool {
    matches!(ordering, Ordering::Acquire | Ordering::AcqRel | Ordering::SeqCst)
}

fn exclusive(e: &mut Emit, op: ArmOp, args: &[Value], ty: Type) -> Value {
    let mut inst = Inst::new(Op::Intrinsic(Intrinsic::Arm(op)), args);
    inst.details.element_type = Some(int_like(ty));
    e.insert(inst, Type::I32)
}

fn load_exclusive(e: &mut Emit, address: Value, ty: Type) -> Value {
    let word = exclusive(e, ArmOp::Ldrex, &[address], ty);
    let bits = e.fit(word, ty.bits());
    e.reinterpret(bits, ty)
}

/// Gives whether the store failed.
fn store_exclusive(e: &mut Emit, address: Value, value: Value) -> Value {
    let (ty, bits) = (e.ty(value), e.bits_of(value));
    let word = e.fit(bits, 32);
    let status = exclusive(e, ArmOp::Strex, &[word, address], ty);
    e.cmp(IntPred::Ne, status, 0)
}

fn read_modify_write(e: &mut Emit, value: Value, op: RmwOp, ordering: Ordering) -> Value {
    let (address, operand, ty) = (e.func.args(value)[0], e.func.args(value)[1], e.ty(value));
    let (head, done) = e.open_before(value);
    let retry = e.func.add_block_after(head);
    barrier(e, releases(ordering));
    e.br(retry);
    e.enter(retry);
    let old = load_exclusive(e, address, ty);
    let new = match op {
        RmwOp::Xchg => operand,
        RmwOp::Add => e.add(old, operand),
        RmwOp::Sub => e.sub(old, operand),
        RmwOp::And => e.and(old, operand),
        RmwOp::Or => e.or(old, operand),
        RmwOp::Xor => e.xor(old, operand),
        RmwOp::Nand => {
            let both = e.and(old, operand);
            e.not(both)
        }
        RmwOp::Max => e.same(Intrinsic::SMax, &[old, operand]),
        RmwOp::Min => e.same(Intrinsic::SMin, &[old, operand]),
        RmwOp::UMax => e.same(Intrinsic::UMax, &[old, operand]),
        RmwOp::UMin => e.same(Intrinsic::UMin, &[old, operand]),
        RmwOp::FAdd => e.binary(BinOp::FAdd, old, operand),
        RmwOp::FSub => e.binary(BinOp::FSub, old, operand),
        RmwOp::FMax => e.same(Intrinsic::MaxNum, &[old, operand]),
        RmwOp::FMin => e.same(Intrinsic::MinNum, &[old, operand]),
    };
    let failed = store_exclusive(e, address, new);
    e.cond_br(failed, retry, done);
    e.at = Position::Before(value);
    barrier(e, acquires(ordering));
    old
}

/// A weak exchange may fail for no reason, but need not: both kinds retry.
fn compare_exchange(e: &mut Emit, value: Value, success: Ordering, failure: Ordering) -> Value {
    let (inst, ty) = e.read(value);
    let (address, expected, new) = (inst.args[0], inst.args[1], inst.args[2]);
    let (head, done) = e.open_before(value);
    let [differs, store, retry] = [(); 3].map(|()| e.func.add_block_after(head));
    barrier(e, releases(success));
    e.br(retry);
    e.enter(retry);
    let element = e.ty(new);
    let old = load_exclusive(e, address, element);
    let equal = e.cmp(IntPred::Eq, old, expected);
    e.cond_br(equal, store, differs);
    e.enter(store);
    let failed = store_exclusive(e, address, new);
    e.cond_br(failed, retry, done);
    e.enter(differs);
    e.intrinsic(Intrinsic::Arm(ArmOp::Clrex), &[], Type::Void);
    e.br(done);
    e.at = Position::Before(value);
    barrier(e, acquires(success) || acquires(failure));
    let exchanged = e.cmp(IntPred::Eq, old, expected);
    e.pair(ty, old, exchanged)
}
