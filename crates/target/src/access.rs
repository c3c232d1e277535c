//! Memory accesses, and the forms that their addresses can take.

use heliac_ir::{CastOp, Function, Intrinsic, Mve, Op, Ordering, Type, Value, keyword_enum};

keyword_enum!(
    /// The kind of address that a loop prefers.
    AddressingMode { None = "none", PreIndexed = "pre-indexed", PostIndexed = "post-indexed", }
);

/// When an access that updates its base does so.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub enum Indexing {
    Pre,
    Post,
}

/// `base + offset + index * scale`. A scale of 0 means that there is no index.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug, Default)]
pub struct Address {
    pub offset: i64,
    pub scale: i64,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub enum AccessKind {
    Plain,
    /// A load whose result is only sign-extended.
    SignExtending,
    Masked,
    /// Moves this many vectors, with their lanes interleaved in memory.
    Interleaved(u32),
    /// Takes a bare base register and nothing else.
    BaseOnly,
}

/// A load or a store through one address.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub struct Access {
    /// The type in memory; of one vector, if it is interleaved.
    pub ty: Type,
    pub align: u32,
    pub kind: AccessKind,
    pub is_store: bool,
}

impl Access {
    /// A plain, aligned load.
    pub fn load(ty: Type) -> Self {
        Self { ty, align: ty.element().align(), kind: AccessKind::Plain, is_store: false }
    }

    /// The access that `inst` makes, with the index of the operand that is its address.
    pub fn of(func: &Function, inst: Value) -> Option<(Self, usize)> {
        use AccessKind::*;
        let data = func.as_inst(inst)?;
        let (result, args) = (func.ty(inst), &data.args);
        let is_sext = |&user: &Value| func.op(user) == Some(Op::Cast(CastOp::SExt));
        let (ty, kind, address) = match data.op {
            Op::Load(Ordering::NotAtomic) if func.users(inst).iter().all(is_sext) => {
                (result, SignExtending, 0)
            }
            Op::Load(Ordering::NotAtomic) => (result, Plain, 0),
            Op::Store(Ordering::NotAtomic) => (func.ty(args[0]), Plain, 1),
            Op::Load(_) => (result, BaseOnly, 0),
            Op::Store(_) => (func.ty(args[0]), BaseOnly, 1),
            Op::Intrinsic(Intrinsic::MaskedLoad) => (result, Masked, 0),
            Op::Intrinsic(Intrinsic::MaskedStore) => (func.ty(args[0]), Masked, 1),
            Op::Intrinsic(Intrinsic::Mve(Mve::Vld2q)) => (result.member(0)?.0, Interleaved(2), 0),
            Op::Intrinsic(Intrinsic::Mve(Mve::Vld4q)) => (result.member(0)?.0, Interleaved(4), 0),
            Op::Intrinsic(Intrinsic::Mve(Mve::Vst2q)) => (func.ty(args[1]), Interleaved(2), 0),
            Op::Intrinsic(Intrinsic::Mve(Mve::Vst4q)) => (func.ty(args[1]), Interleaved(4), 0),
            Op::Intrinsic(Intrinsic::Neon(op)) => {
                let moved = if result == Type::Void { func.ty(args[1]) } else { result };
                let vector = if moved.is_vector() { moved } else { moved.member(0)?.0 };
                (vector, op.vectors().map_or(BaseOnly, Interleaved), 0)
            }
            _ => return None,
        };
        let align = if data.details.align == 0 { ty.element().align() } else { data.details.align };
        Some((Self { ty, align, kind, is_store: result == Type::Void }, address))
    }

    /// The bytes that it moves.
    pub fn bytes(self) -> u64 {
        let vectors = if let AccessKind::Interleaved(count) = self.kind { count } else { 1 };
        self.ty.store_size() * u64::from(vectors)
    }
}
