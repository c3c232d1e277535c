//! Cuts an expression that widens several registers' lanes into one expression for each register:
//!
//! ```text
//! trunc(sext(a) * sext(b) >> 16) : <16 x i16>     =>     the same on each half of a and of b
//! ```
//!
//! The rules for widening arithmetic then apply to each. Left whole, its lanes would be extended
//! and narrowed by way of the stack.

use heliac_ir::{BinOp, Builder, CastOp, Function, Inst, Intrinsic, Op, Type, Value};
use indexmap::IndexSet;
use rustc_hash::FxHashMap;

const MAX_NODES: usize = 32;
const MAX_REGISTERS: u32 = 8;

#[derive(Default)]
struct Expression {
    /// Each after its operands.
    nodes: IndexSet<Value>,
    /// The bits of the widest element that is extended.
    input_bits: u32,
    visits: usize,
}

impl Expression {
    /// Adds `value`, if all of it is computed lane by lane from extensions and uniform vectors.
    fn add(&mut self, func: &Function, value: Value) -> Option<()> {
        use Intrinsic::*;
        let is_uniform = func.as_int(value).is_some() || func.as_splat(value).is_some();
        if is_uniform || !func.ty(value).is_vector() || self.nodes.contains(&value) {
            return Some(());
        }
        self.visits += 1;
        let args = func.args(value);
        match func.op(value).filter(|_| self.visits <= MAX_NODES)? {
            Op::Cast(CastOp::SExt | CastOp::ZExt) => {
                self.input_bits = self.input_bits.max(func.ty(args[0]).element_bits());
            }
            Op::Binary(op) if op.is_division() => return None,
            Op::Binary(_)
            | Op::ICmp(_)
            | Op::Select
            | Op::Intrinsic(SMin | SMax | UMin | UMax | Abs) => {
                args.iter().try_for_each(|&arg| self.add(func, arg))?;
            }
            _ => return None,
        }
        self.nodes.insert(value);
        Some(())
    }
}

/// Some lanes of an operand, which stays uniform if it was.
pub(super) fn pick_lanes(b: &mut Builder, vector: Value, picks: &[i32]) -> Value {
    let (ty, lanes) = (b.ty(vector), picks.len() as u32);
    if !ty.is_vector() {
        vector
    } else if let Some(number) = b.func.as_int(vector) {
        b.int(Type::vector(lanes, ty), number)
    } else if let Some(scalar) = b.func.as_splat(vector) {
        b.splat(scalar, lanes)
    } else {
        let unused = b.poison(ty);
        b.shuffle(vector, unused, picks)
    }
}

/// `root` is a truncation, or a sum across lanes.
pub(super) fn by_registers(func: &mut Function, root: Value) -> Option<Value> {
    let (source, result) = (func.args(root)[0], func.ty(root));
    if func.ty(source).bits() < 4 * 128 {
        return None;
    }
    let mut expression = Expression::default();
    expression.add(func, source)?;
    let narrowed_bits = if result.is_vector() { result.element_bits() } else { 0 };
    let (bits, all) = (expression.input_bits.max(narrowed_bits), func.ty(source).lanes());
    let is_private = |&node: &Value| {
        func.users(node).iter().all(|user| *user == root || expression.nodes.contains(user))
    };
    if !matches!(bits, 8 | 16 | 32)
        || !all.is_power_of_two()
        || !(2..=MAX_REGISTERS).contains(&(all * bits / 128))
        || !expression.nodes.contains(&source)
        || !expression.nodes.iter().all(is_private)
    {
        return None;
    }
    let (lanes, mut b) = (128 / bits, Builder::before(func, root));
    let copy_from = |start: u32| {
        let picks: Vec<i32> = (start as i32..(start + lanes) as i32).collect();
        let mut copies: FxHashMap<Value, Value> = FxHashMap::default();
        for &node in expression.nodes.iter().chain([&root]) {
            let (inst, ty) = (b.func.inst(node).clone(), b.ty(node));
            let operand = |&arg: &Value| {
                *copies.entry(arg).or_insert_with(|| pick_lanes(&mut b, arg, &picks))
            };
            let args: Vec<Value> = inst.args.iter().map(operand).collect();
            let ty = if ty.is_vector() { Type::vector(lanes, ty) } else { ty };
            copies.insert(node, b.insert(Inst::new(inst.op, &args).with_flags(inst.flags()), ty));
        }
        copies[&root]
    };
    let mut parts: Vec<Value> = (0..all).step_by(lanes as usize).map(copy_from).collect();
    if !result.is_vector() {
        return parts.into_iter().reduce(|sum, part| b.binary(BinOp::Add, sum, part));
    }
    while parts.len() > 1 {
        let both: Vec<i32> = (0..2 * b.ty(parts[0]).lanes() as i32).collect();
        parts = parts.chunks(2).map(|pair| b.shuffle(pair[0], pair[1], &both)).collect();
    }
    parts.pop()
}
