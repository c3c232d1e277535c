//! A terse builder for expansions. It folds constants and identities, so that a general formula
//! costs only what its operands need.

use super::Target;
use heliac_ir::{
    BinOp, Block, Builder, CallConv, CastOp, Constant, Function, Inst, IntPred, Intrinsic, Op,
    Position, Signature, Type, Value, low_mask, sign_extend,
};
use std::ops::{Deref, DerefMut};

pub(super) struct Emit<'f> {
    builder: Builder<'f>,
    pub target: Target<'f>,
}

impl<'f> Deref for Emit<'f> {
    type Target = Builder<'f>;

    fn deref(&self) -> &Builder<'f> {
        &self.builder
    }
}

impl DerefMut for Emit<'_> {
    fn deref_mut(&mut self) -> &mut Self::Target {
        &mut self.builder
    }
}

/// A value, or a number that takes the type of the operand beside it.
pub(super) trait Operand: Copy {
    fn value(self, emit: &mut Emit, ty: Type) -> Value;
}

impl Operand for Value {
    fn value(self, _: &mut Emit, _: Type) -> Value {
        self
    }
}

macro_rules! number_operands {
    ($($number:ty)*) => {$(
        impl Operand for $number {
            fn value(self, emit: &mut Emit, ty: Type) -> Value {
                emit.int(ty, self.into())
            }
        }
    )*};
}
number_operands!(i32 u32 u64 i128);

impl Operand for f64 {
    fn value(self, emit: &mut Emit, ty: Type) -> Value {
        emit.func.constant(Constant::float(ty, self))
    }
}

macro_rules! binary_methods {
    ($($name:ident $op:ident)*) => {$(
        pub fn $name(&mut self, left: Value, right: impl Operand) -> Value {
            self.apply(BinOp::$op, left, right)
        }
    )*};
}

/// The integer type of the same shape and width.
pub(super) fn int_like(ty: Type) -> Type {
    ty.with_element(Type::Int(ty.element_bits()))
}

/// The alignment of an address `offset` bytes after one aligned to `align`.
pub(super) fn align_at(align: u32, offset: u64) -> u32 {
    1 << (u64::from(align.max(1)) | offset).trailing_zeros()
}

impl<'f> Emit<'f> {
    pub fn new(func: &'f mut Function, at: Position, target: Target<'f>) -> Self {
        Self { builder: Builder::new(func, at), target }
    }

    pub fn before(func: &'f mut Function, inst: Value, target: Target<'f>) -> Self {
        Self::new(func, Position::Before(inst), target)
    }

    /// What replaces an instruction that has no result.
    pub fn nothing(&mut self) -> Value {
        self.poison(Type::Void)
    }

    /// A copy of an instruction, and its type.
    pub fn read(&self, inst: Value) -> (Inst, Type) {
        (self.func.inst(inst).clone(), self.ty(inst))
    }

    /// An instruction like `model`, with other operands and another type.
    pub fn like(&mut self, model: &Inst, args: &[Value], ty: Type) -> Value {
        let mut inst = Inst { args: args.into(), ..model.clone() };
        inst.details.metadata.retain(|(kind, _)| !depends_on_type(*kind));
        self.insert(inst, ty)
    }

    binary_methods!(add Add sub Sub mul Mul and And or Or xor Xor shl Shl lshr LShr ashr AShr);

    pub fn apply(&mut self, op: BinOp, left: Value, right: impl Operand) -> Value {
        use BinOp::*;
        let ty = self.ty(left);
        let right = right.value(self, ty);
        let (a, b) = (self.func.as_int(left), self.func.as_int(right));
        let folded = a.zip(b).and_then(|(a, b)| {
            let amount = u32::try_from(b).ok().filter(|&amount| amount < ty.element_bits());
            Some(match op {
                Add => a.wrapping_add(b),
                Sub => a.wrapping_sub(b),
                Mul => a.wrapping_mul(b),
                And => a & b,
                Or => a | b,
                Xor => a ^ b,
                Shl => a << amount?,
                AShr => a >> amount?,
                LShr => ((a as u128 & low_mask(ty.element_bits())) >> amount?) as i128,
                _ => return None,
            })
        });
        match (folded, op, a, b) {
            (Some(value), ..) => self.int(ty, value),
            (_, Add | Sub | Or | Xor | Shl | LShr | AShr, _, Some(0))
            | (_, Mul, _, Some(1))
            | (_, And, _, Some(-1))
            | (_, Mul | And | Shl | LShr | AShr, Some(0), _) => left,
            (_, Add | Or | Xor, Some(0), _) | (_, Mul | And, _, Some(0)) => right,
            (_, And, Some(-1), _) => right,
            (_, _, Some(_), None) if op.is_commutative() => self.binary(op, right, left),
            _ => self.binary(op, left, right),
        }
    }

    pub fn neg(&mut self, operand: Value) -> Value {
        let ty = self.ty(operand);
        let zero = self.zero(ty);
        self.sub(zero, operand)
    }

    pub fn cmp(&mut self, predicate: IntPred, left: Value, right: impl Operand) -> Value {
        let right = right.value(self, self.ty(left));
        self.icmp(predicate, left, right)
    }

    pub fn compare(
        &mut self,
        predicate: heliac_ir::FloatPred,
        left: Value,
        right: impl Operand,
    ) -> Value {
        let right = right.value(self, self.ty(left));
        self.fcmp(predicate, left, right)
    }

    /// A `select` whose second choice gives the type.
    pub fn pick(&mut self, condition: Value, if_true: impl Operand, if_false: Value) -> Value {
        let if_true = if_true.value(self, self.ty(if_false));
        match self.func.as_int(condition) {
            Some(0) => if_false,
            Some(_) => if_true,
            None if if_true == if_false => if_true,
            None => self.select(condition, if_true, if_false),
        }
    }

    /// Truncates or extends each lane to `bits`.
    pub fn widen(&mut self, operand: Value, bits: u32, signed: bool) -> Value {
        let from = self.ty(operand);
        let to = from.with_element(Type::Int(bits));
        match self.func.as_uint(operand).filter(|_| from.element_bits() < 128) {
            Some(value) if signed => self.int(to, sign_extend(value, from.element_bits())),
            Some(value) => self.int(to, value as i128),
            None => self.resize(operand, to, signed),
        }
    }

    /// Truncates or zero-extends each lane to `bits`.
    pub fn fit(&mut self, operand: Value, bits: u32) -> Value {
        self.widen(operand, bits, false)
    }

    /// Extends the low `bits` of each lane over the rest of it.
    pub fn extend_within(&mut self, operand: Value, bits: u32, signed: bool) -> Value {
        let unused = self.ty(operand).element_bits() - bits;
        if !signed {
            return self.and(operand, low_mask(bits) as i128);
        }
        let raised = self.shl(operand, unused);
        self.ashr(raised, unused)
    }

    /// The bits of a number or a pointer, as an integer.
    pub fn bits_of(&mut self, operand: Value) -> Value {
        let to = int_like(self.ty(operand));
        self.reinterpret(operand, to)
    }

    /// The same bits as another type of the same width.
    pub fn reinterpret(&mut self, operand: Value, to: Type) -> Value {
        let from = self.ty(operand);
        let bits = self.func.as_const(operand).and_then(|constant| match constant.kind {
            heliac_ir::ConstKind::Float(bits) => Some(bits.into()),
            heliac_ir::ConstKind::Int(bits) => Some(bits),
            _ => None,
        });
        match (bits.filter(|_| !to.is_vector()), self.func.as_cast(operand, CastOp::Bitcast)) {
            _ if from == to => operand,
            _ if self.func.is_undefined(operand) => self.func.constant(Constant::undef(to)),
            _ if self.func.is_zero(operand) => self.zero(to),
            (Some(bits), _) if to.is_float() => {
                self.func.constant(Constant::float_bits(to, bits as u64))
            }
            (Some(bits), _) => self.int(to, bits as i128),
            (_, Some(source)) if self.ty(source) == to => source,
            _ if from.is_ptr() => {
                let address = self.cast(CastOp::PtrToInt, operand, int_like(from));
                self.reinterpret(address, to)
            }
            _ if to.is_ptr() => {
                let address = self.bitcast(operand, int_like(to));
                self.cast(CastOp::IntToPtr, address, to)
            }
            _ => self.bitcast(operand, to),
        }
    }

    /// An intrinsic whose result has the type of its first operand.
    pub fn same(&mut self, intrinsic: Intrinsic, args: &[Value]) -> Value {
        let ty = self.ty(args[0]);
        self.intrinsic(intrinsic, args, ty)
    }

    /// `abs`, `ctlz` or `cttz`, defined for every operand.
    pub fn total(&mut self, intrinsic: Intrinsic, operand: Value) -> Value {
        let no = self.int(Type::I1, 0);
        self.same(intrinsic, &[operand, no])
    }

    pub fn pair(&mut self, ty: Type, first: Value, second: Value) -> Value {
        let empty = self.poison(ty);
        let half = self.insert_value(empty, first, 0);
        self.insert_value(half, second, 1)
    }

    pub fn offset(&mut self, base: Value, bytes: u64) -> Value {
        let offset = self.i32(bytes as i32);
        if bytes == 0 { base } else { self.ptr_add(base, offset) }
    }

    /// The part of the load `model` that lies `offset` bytes after `base`.
    pub fn load_part(&mut self, model: &Inst, ty: Type, base: Value, offset: u64) -> Value {
        let address = self.offset(base, offset);
        let model = model.clone().with_align(align_at(model.details.align, offset));
        self.like(&model, &[address], ty)
    }

    pub fn store_part(&mut self, model: &Inst, value: Value, base: Value, offset: u64) -> Value {
        let address = self.offset(base, offset);
        let model = model.clone().with_align(align_at(model.details.align, offset));
        self.like(&model, &[value, address], Type::Void)
    }

    /// A new stack slot, aligned to eight bytes.
    pub fn slot(&mut self, bytes: u64) -> Value {
        let one = self.i32(1);
        let alloca = Inst::new(Op::Alloca(Type::array(bytes, Type::I8)), &[one]).with_align(8);
        let start = self.func.start_of(self.func.entry());
        self.func.insert(start, alloca, Type::Ptr)
    }

    fn call_by(&mut self, conv: CallConv, name: &str, args: &[Value], result: Type) -> Value {
        let types: Vec<Type> = args.iter().map(|&arg| self.ty(arg)).collect();
        let mut signature = Signature { conv, ..Signature::plain(result, &types) };
        signature.attrs.flags |= heliac_ir::FnFlags::NOUNWIND;
        let call = self.call(name.into(), signature, args);
        // Without a pointer, it cannot reach this frame.
        if !types.contains(&Type::Ptr) {
            self.func.details_mut(call).flags |= heliac_ir::Flags::TAIL;
        }
        call
    }

    /// A call of the C library.
    pub fn library(&mut self, name: &str, args: &[Value], result: Type) -> Value {
        self.call_by(CallConv::C, name, args, result)
    }

    /// A call of one of the ABI's helpers, which take and give floats in core registers.
    pub fn helper(&mut self, name: &str, args: &[Value], result: Type) -> Value {
        let args: Vec<Value> = args.iter().map(|&arg| self.bits_of(arg)).collect();
        let raw = if result.is_float() { int_like(result) } else { result };
        let value = self.call_by(CallConv::Aapcs, name, &args, raw);
        self.reinterpret(value, result)
    }

    /// Splits the block before `inst`, and gives the first half, which has no terminator, and the
    /// second. Writing goes on in the first.
    pub fn open_before(&mut self, inst: Value) -> (Block, Block) {
        let head = self.func.block_at(Position::Before(inst));
        let tail = self.func.split_block(inst);
        let jump = self.func.terminator(head);
        self.func.remove(jump);
        self.at = Position::End(head);
        (head, tail)
    }

    pub fn enter(&mut self, block: Block) {
        self.at = Position::End(block);
    }
}

fn depends_on_type(kind: heliac_ir::MdKind) -> bool {
    matches!(kind, heliac_ir::MdKind::Range | heliac_ir::MdKind::Other(_))
}
