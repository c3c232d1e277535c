//! Writing a run of instructions at one place. The builder folds nothing but casts that change
//! nothing: simplifying is a pass of its own.

use crate::{
    BinOp, Block, CastOp, Constant, Flags, FloatPred, Function, InlineAsm, Inst, IntPred,
    Intrinsic, Op, Ordering, Origin, Position, Signature, Symbol, Type, Value,
};
use internment::Intern;

pub struct Builder<'f> {
    pub func: &'f mut Function,
    pub at: Position,
    /// Given to each new instruction that has no origin of its own.
    pub origin: Origin,
}

impl<'f> Builder<'f> {
    /// Takes its origin from the instruction that follows `at`.
    pub fn new(func: &'f mut Function, at: Position) -> Self {
        let next = match at {
            Position::Before(inst) => Some(inst),
            Position::End(block) => func.try_terminator(block),
        };
        let origin = next.map_or(func.origin, |inst| func.inst(inst).details.origin);
        Self { func, at, origin }
    }

    pub fn before(func: &'f mut Function, inst: Value) -> Self {
        Self::new(func, Position::Before(inst))
    }

    /// Writes before the block's terminator, or last if it has none yet.
    pub fn at_end(func: &'f mut Function, block: Block) -> Self {
        Self::new(func, Position::End(block))
    }

    pub fn ty(&self, value: Value) -> Type {
        self.func.ty(value)
    }

    pub fn insert(&mut self, mut inst: Inst, ty: Type) -> Value {
        if inst.details.origin == Origin::default() {
            inst.details.origin = self.origin;
        }
        self.func.insert(self.at, inst, ty)
    }

    pub fn op(&mut self, op: Op, args: &[Value], ty: Type) -> Value {
        self.insert(Inst::new(op, args), ty)
    }

    /// An integer constant, or a splat of one.
    pub fn int(&mut self, ty: Type, value: i128) -> Value {
        self.func.int(ty, value)
    }

    pub fn i32(&mut self, value: i32) -> Value {
        self.int(Type::I32, value.into())
    }

    pub fn zero(&mut self, ty: Type) -> Value {
        self.func.constant(Constant::zero(ty))
    }

    pub fn poison(&mut self, ty: Type) -> Value {
        self.func.constant(Constant::poison(ty))
    }

    pub fn binary(&mut self, op: BinOp, left: Value, right: Value) -> Value {
        self.binary_with(op, left, right, Flags::empty())
    }

    pub fn binary_with(&mut self, op: BinOp, left: Value, right: Value, flags: Flags) -> Value {
        self.insert(Inst::new(Op::Binary(op), &[left, right]).with_flags(flags), self.ty(left))
    }

    pub fn binary_imm(&mut self, op: BinOp, left: Value, right: i128) -> Value {
        let right = self.int(self.ty(left), right);
        self.binary(op, left, right)
    }

    pub fn not(&mut self, operand: Value) -> Value {
        self.binary_imm(BinOp::Xor, operand, -1)
    }

    pub fn icmp(&mut self, predicate: IntPred, left: Value, right: Value) -> Value {
        self.op(Op::ICmp(predicate), &[left, right], self.ty(left).with_element(Type::I1))
    }

    pub fn icmp_imm(&mut self, predicate: IntPred, left: Value, right: i128) -> Value {
        let right = self.int(self.ty(left), right);
        self.icmp(predicate, left, right)
    }

    pub fn fcmp(&mut self, predicate: FloatPred, left: Value, right: Value) -> Value {
        self.op(Op::FCmp(predicate), &[left, right], self.ty(left).with_element(Type::I1))
    }

    pub fn select(&mut self, condition: Value, if_true: Value, if_false: Value) -> Value {
        self.op(Op::Select, &[condition, if_true, if_false], self.ty(if_true))
    }

    pub fn cast(&mut self, op: CastOp, operand: Value, to: Type) -> Value {
        if self.ty(operand) == to { operand } else { self.op(Op::Cast(op), &[operand], to) }
    }

    pub fn bitcast(&mut self, operand: Value, to: Type) -> Value {
        self.cast(CastOp::Bitcast, operand, to)
    }

    /// Truncates or extends an integer to the type `to`.
    pub fn resize(&mut self, operand: Value, to: Type, signed: bool) -> Value {
        let op = match to.element_bits() < self.ty(operand).element_bits() {
            true => CastOp::Trunc,
            false if signed => CastOp::SExt,
            false => CastOp::ZExt,
        };
        self.cast(op, operand, to)
    }

    /// `base` plus `offset` bytes. Either may be a vector.
    pub fn ptr_add(&mut self, base: Value, offset: Value) -> Value {
        let shape = if self.ty(offset).is_vector() { offset } else { base };
        self.op(Op::Gep(Type::I8), &[base, offset], self.ty(shape).with_element(Type::Ptr))
    }

    pub fn load(&mut self, ty: Type, address: Value, align: u32) -> Value {
        self.insert(Inst::new(Op::Load(Ordering::NotAtomic), &[address]).with_align(align), ty)
    }

    pub fn store(&mut self, value: Value, address: Value, align: u32) -> Value {
        let store = Inst::new(Op::Store(Ordering::NotAtomic), &[value, address]);
        self.insert(store.with_align(align), Type::Void)
    }

    pub fn intrinsic(&mut self, intrinsic: Intrinsic, args: &[Value], ty: Type) -> Value {
        self.op(Op::Intrinsic(intrinsic), args, ty)
    }

    pub fn call(&mut self, callee: Symbol, signature: Signature, args: &[Value]) -> Value {
        let ty = signature.result.ty;
        let mut call = Inst::new(Op::Call(Intern::new(signature)), args);
        call.args.push(self.func.constant(Constant::global(callee, 0)));
        self.insert(call, ty)
    }

    /// A use of `value` that makes no code, and that stays in order with other side effects.
    pub fn keep(&mut self, value: Value) {
        let ty = self.ty(value);
        let asm = InlineAsm {
            text: String::new(),
            constraints: if ty.is_vector() { "w" } else { "r" }.into(),
            side_effects: true,
            is_goto: false,
            signature: Signature::plain(Type::Void, &[ty]),
        };
        self.op(Op::Asm(Intern::new(asm)), &[value], Type::Void);
    }

    pub fn extract_lane(&mut self, vector: Value, lane: u32) -> Value {
        let lane = self.i32(lane as i32);
        self.op(Op::ExtractElement, &[vector, lane], self.ty(vector).element())
    }

    pub fn insert_lane(&mut self, vector: Value, element: Value, lane: u32) -> Value {
        let lane = self.i32(lane as i32);
        self.op(Op::InsertElement, &[vector, element, lane], self.ty(vector))
    }

    pub fn shuffle(&mut self, first: Value, second: Value, lanes: &[i32]) -> Value {
        let ty = Type::vector(lanes.len() as u32, self.ty(first));
        self.op(Op::Shuffle(Intern::from_ref(lanes)), &[first, second], ty)
    }

    /// `scalar` in each of `lanes` lanes.
    pub fn splat(&mut self, scalar: Value, lanes: u32) -> Value {
        let ty = Type::vector(lanes, self.ty(scalar));
        if let Some(constant) = self.func.as_const(scalar).cloned() {
            return self.func.constant(constant.broadcast(ty));
        }
        let poison = self.poison(ty);
        let first = self.insert_lane(poison, scalar, 0);
        self.shuffle(first, poison, &vec![0; lanes as usize])
    }

    pub fn extract_value(&mut self, aggregate: Value, index: u32) -> Value {
        let (ty, _) = self.ty(aggregate).member(index.into()).expect("the member exists");
        self.op(Op::ExtractValue(Intern::from_ref(&[index][..])), &[aggregate], ty)
    }

    pub fn insert_value(&mut self, aggregate: Value, member: Value, index: u32) -> Value {
        let op = Op::InsertValue(Intern::from_ref(&[index][..]));
        self.op(op, &[aggregate, member], self.ty(aggregate))
    }

    /// A phi of `block`, wherever the builder is writing.
    pub fn phi(&mut self, block: Block, ty: Type, incoming: &[(Block, Value)]) -> Value {
        let mut phi = Inst::new(Op::Phi, &[]);
        (phi.blocks, phi.args) = incoming.iter().copied().unzip();
        phi.details.origin.ir_line = self.origin.ir_line;
        let pad = self.func.landing_pad(block).map(Position::Before);
        self.func.insert(pad.unwrap_or_else(|| self.func.start_of(block)), phi, ty)
    }

    pub fn br(&mut self, target: Block) -> Value {
        self.insert(Inst::new(Op::Br, &[]).with_blocks(&[target]), Type::Void)
    }

    pub fn cond_br(&mut self, condition: Value, if_true: Block, if_false: Block) -> Value {
        let branch = Inst::new(Op::CondBr, &[condition]).with_blocks(&[if_true, if_false]);
        self.insert(branch, Type::Void)
    }
}
