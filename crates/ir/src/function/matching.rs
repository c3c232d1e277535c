//! Small questions about the shape of a value, from which patterns are built.

use super::{Function, Value};
use crate::{BinOp, CastOp, ConstKind, Constant, Flags, IntPred, Intrinsic, Op, Symbol, Type};
use smallvec::SmallVec;

/// A `getelementptr` as `base + constant + Σ index * scale`, in bytes and modulo 2³². An index is
/// sign-extended or truncated to 32 bits.
#[derive(Clone, Debug)]
pub struct GepOffsets {
    pub base: Value,
    pub constant: i32,
    pub scaled: SmallVec<[(Value, i32); 2]>,
}

impl Function {
    /// Whether a zero that `inst` gives may have either sign. A comparison's flag does not say that
    /// of the choice that it decides.
    pub fn ignores_sign_of_zero(&self, inst: Value) -> bool {
        self.flags(inst).contains(crate::Flags::NSZ)
            || self.signature.attrs.string("no-signed-zeros-fp-math") == Some("true")
    }

    /// The flags of an instruction; none for any other value.
    pub fn flags(&self, value: Value) -> Flags {
        self.as_inst(value).map_or(Flags::empty(), |inst| inst.flags())
    }

    /// The sign-extended value of an integer constant or of a constant splat.
    pub fn as_int(&self, value: Value) -> Option<i128> {
        self.as_const(value)?.as_int()
    }

    /// The zero-extended value of an integer constant or of a constant splat.
    pub fn as_uint(&self, value: Value) -> Option<u128> {
        self.as_const(value)?.as_uint()
    }

    pub fn is_zero(&self, value: Value) -> bool {
        self.as_const(value).is_some_and(Constant::is_zero)
    }

    pub fn is_undefined(&self, value: Value) -> bool {
        self.as_const(value).is_some_and(Constant::is_undefined)
    }

    pub fn as_binary(&self, value: Value, op: BinOp) -> Option<(Value, Value)> {
        let inst = self.as_inst(value).filter(|inst| inst.op == Op::Binary(op))?;
        Some((inst.args[0], inst.args[1]))
    }

    /// An `add`, or an `or` of operands that share no bits.
    pub fn as_sum(&self, value: Value) -> Option<(Value, Value)> {
        let disjoint = self.flags(value).contains(Flags::DISJOINT);
        self.as_binary(value, if disjoint { BinOp::Or } else { BinOp::Add })
    }

    /// The operand of `xor operand, -1`.
    pub fn as_not(&self, value: Value) -> Option<Value> {
        let (operand, mask) = self.as_binary(value, BinOp::Xor)?;
        (self.as_int(mask) == Some(-1)).then_some(operand)
    }

    pub fn as_cast(&self, value: Value, op: CastOp) -> Option<Value> {
        self.as_inst(value).filter(|inst| inst.op == Op::Cast(op)).map(|inst| inst.args[0])
    }

    pub fn as_icmp(&self, value: Value) -> Option<(IntPred, Value, Value)> {
        let inst = self.as_inst(value)?;
        let Op::ICmp(predicate) = inst.op else { return None };
        Some((predicate, inst.args[0], inst.args[1]))
    }

    pub fn as_select(&self, value: Value) -> Option<(Value, Value, Value)> {
        let inst = self.as_inst(value).filter(|inst| inst.op == Op::Select)?;
        Some((inst.args[0], inst.args[1], inst.args[2]))
    }

    /// The arguments of a call of `intrinsic`.
    pub fn as_intrinsic(&self, value: Value, intrinsic: Intrinsic) -> Option<&[Value]> {
        let inst = self.as_inst(value).filter(|inst| inst.op == Op::Intrinsic(intrinsic))?;
        Some(&inst.args)
    }

    /// The scalar that an `insertelement` and a `shufflevector` put in every lane.
    pub fn as_splat(&self, value: Value) -> Option<Value> {
        let Op::Shuffle(lanes) = self.op(value)? else { return None };
        let insert = self.as_inst(self.args(value)[0]).filter(|i| i.op == Op::InsertElement)?;
        (lanes.iter().all(|&lane| lane <= 0) && self.is_zero(insert.args[2]))
            .then(|| insert.args[1])
    }

    /// The function that a call names.
    pub fn direct_callee(&self, call: Value) -> Option<Symbol> {
        let inst = self.as_inst(call).filter(|inst| matches!(inst.op, Op::Call(_)))?;
        match self.as_const(*inst.args.last()?)?.kind {
            ConstKind::Global(name, 0) => Some(name),
            _ => None,
        }
    }

    /// Whether a call is marked `nomerge`, so that a backtrace must tell it from its likes.
    pub fn has_unmergeable_call(&self) -> bool {
        let mark = Symbol::new("nomerge");
        self.all_insts().any(
            |inst| matches!(self.inst(inst).op, Op::Call(call) if call.attrs.other.contains(&mark)),
        )
    }

    pub fn as_gep(&self, value: Value) -> Option<GepOffsets> {
        let Op::Gep(mut ty) = self.op(value)? else { return None };
        let (&base, indices) = self.args(value).split_first()?;
        let mut offsets = GepOffsets { base, constant: 0, scaled: SmallVec::new() };
        for (depth, &index) in indices.iter().enumerate() {
            match ty {
                _ if depth == 0 => {}
                Type::Struct(_) => {
                    let (field, offset) = ty.member(self.as_uint(index)? as u64)?;
                    offsets.constant = offsets.constant.wrapping_add(offset as i32);
                    ty = field;
                    continue;
                }
                Type::Array(_, element) => ty = *element,
                _ => ty = ty.element(),
            }
            let scale = ty.size() as i32;
            match self.as_int(index) {
                Some(index) => {
                    let offset = (index as i32).wrapping_mul(scale);
                    offsets.constant = offsets.constant.wrapping_add(offset);
                }
                None if scale != 0 => offsets.scaled.push((index, scale)),
                None => {}
            }
        }
        Some(offsets)
    }
}
