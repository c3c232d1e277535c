//! Machine instructions.

use crate::{
    BlockId, CALL_CLOBBERS, FLAGS_UNIT, Kind, Opcode, Part, PoolId, Reg, SlotId, Traits, Units,
};
use bitflags::bitflags;
use heliac_ir::{Aside, Block, SourceLoc, Symbol, Value, keyword_enum};
use smallvec::SmallVec;
use std::num::NonZeroU32;

keyword_enum!(
    /// A condition on the flags. Each is next to its inverse.
    Cond {
        Eq = "eq", Ne = "ne", Hs = "hs", Lo = "lo", Mi = "mi", Pl = "pl", Vs = "vs", Vc = "vc",
        Hi = "hi", Ls = "ls", Ge = "ge", Lt = "lt", Gt = "gt", Le = "le",
    }
);

impl Cond {
    pub fn inverse(self) -> Self {
        Self::ALL[self as usize ^ 1]
    }
}

keyword_enum!(Shift { Lsl = "lsl", Lsr = "lsr", Asr = "asr", Ror = "ror", Uxtw = "uxtw", });

keyword_enum!(
    /// How an instruction reads its elements. The keyword begins a data type's suffix.
    Number { Bits = "", Int = "i", Signed = "s", Unsigned = "u", Float = "f", Polynomial = "p", }
);

/// A data type, as in the suffix of `vadd.i32`.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub struct DataType {
    pub number: Number,
    pub bits: u8,
}

impl DataType {
    pub const WORD: Self = Self { number: Number::Bits, bits: 32 };

    pub const fn new(number: Number, bits: u32) -> Self {
        Self { number, bits: bits as u8 }
    }

    pub const fn int(signed: bool, bits: u32) -> Self {
        Self::new(if signed { Number::Signed } else { Number::Unsigned }, bits)
    }

    pub const fn float(bits: u32) -> Self {
        Self::new(Number::Float, bits)
    }

    pub fn bytes(self) -> i32 {
        i32::from(self.bits / 8)
    }

    pub fn is_float(self) -> bool {
        self.number == Number::Float
    }
}

bitflags! {
    /// The variants of an opcode. Most are a letter of the mnemonic.
    #[derive(Clone, Copy, PartialEq, Eq, Hash, Debug, Default)]
    pub struct Mods: u16 {
        const SETS_FLAGS = 1;
        /// The top half, of a register or of each pair of lanes, rather than the bottom.
        const TOP = 1 << 1;
        /// The same for the second source.
        const SECOND_TOP = 1 << 2;
        const EXCHANGE = 1 << 3;
        const ROUND = 1 << 4;
        const SATURATE = 1 << 5;
        const SUBTRACT = 1 << 6;
        /// Signed operands give an unsigned result.
        const TO_UNSIGNED = 1 << 7;
        const ABSOLUTE = 1 << 8;
        /// The base register moves before the access.
        const PRE_INDEX = 1 << 9;
        /// The base register moves after the access.
        const POST_INDEX = 1 << 10;
        /// The access must be made exactly as it is, in order with others of its kind.
        const VOLATILE = 1 << 11;
        /// The address is a multiple of four.
        const WORD_ALIGNED = 1 << 12;
        /// A copy, spill or reload that tail predication must not cut short.
        const ALL_LANES = 1 << 13;
        /// The last source of a vector instruction is a core register.
        const SCALAR_OPERAND = 1 << 14;
        /// It builds or removes the stack frame.
        const FRAME = 1 << 15;
    }
}

impl Mods {
    /// These variants if `wanted`, or else none.
    pub fn when(self, wanted: bool) -> Self {
        if wanted { self } else { Self::empty() }
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub enum Operand {
    Use(Reg, Part),
    Def(Reg),
    /// A register that is changed in place. Before allocation, the two may differ.
    Tied {
        def: Reg,
        source: Reg,
        part: Part,
    },
    Imm(i32),
    Block(BlockId),
    /// The address of a global, plus a byte offset.
    Global(Symbol, i32),
    /// The address of a block of the named function.
    BlockAddress(Symbol, Block),
    /// The address of a stack slot.
    Slot(SlotId),
    /// An entry of the constant pool, plus a byte offset.
    Pool(PoolId, u8),
    /// A piece of syntax, such as a special register's name.
    Word(Symbol),
}

impl From<Reg> for Operand {
    fn from(reg: Reg) -> Self {
        Self::Use(reg, Part::Whole)
    }
}

impl From<i32> for Operand {
    fn from(value: i32) -> Self {
        Self::Imm(value)
    }
}

impl Operand {
    pub fn tied(def: Reg, source: Reg) -> Self {
        Self::Tied { def, source, part: Part::Whole }
    }

    pub fn word(text: &str) -> Self {
        Self::Word(Symbol::new(text))
    }

    #[inline]
    pub fn read(self) -> Option<Reg> {
        match self {
            Self::Use(reg, _) | Self::Tied { source: reg, .. } => Some(reg),
            _ => None,
        }
    }

    #[inline]
    pub fn written(self) -> Option<Reg> {
        match self {
            Self::Def(reg) | Self::Tied { def: reg, .. } => Some(reg),
            _ => None,
        }
    }

    /// The register that is written, or else the one that is read.
    pub fn reg(self) -> Option<Reg> {
        self.written().or(self.read())
    }

    pub fn part(self) -> Part {
        match self {
            Self::Use(_, part) | Self::Tied { part, .. } => part,
            _ => Part::Whole,
        }
    }

    pub fn imm(self) -> Option<i32> {
        match self {
            Self::Imm(value) => Some(value),
            _ => None,
        }
    }

    pub fn is_tied(self) -> bool {
        matches!(self, Self::Tied { .. })
    }
}

/// When, or in which lanes, an instruction takes effect.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub enum Guard {
    Always,
    /// In an IT block.
    If(Cond),
    /// In a VPT block, under the predicate that the register holds.
    Lanes(Reg),
}

/// What is known of the memory that an instruction touches.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub enum Memory {
    Unknown,
    /// That of an instruction of the middle IR.
    Of(Value),
    /// A slot whose address the program cannot have.
    Private(SlotId),
}

#[derive(PartialEq, Eq, Hash, Debug)]
pub struct Inst {
    pub op: Opcode,
    pub operands: SmallVec<[Operand; 4]>,
    pub ty: DataType,
    /// The source type of a conversion, or the type in memory of a vector access.
    pub from: DataType,
    pub mods: Mods,
    /// The condition of a branch, a select or a vector compare.
    pub cond: Cond,
    /// Of 256 runs of a conditional branch, how many are expected to go to its first block.
    pub odds: u8,
    /// Applies to the last operand.
    pub shift: Option<(Shift, u8)>,
    pub guard: Guard,
    pub memory: Memory,
    pub loc: Option<SourceLoc>,
    /// Which values its operands are: an index into [`crate::ValueNames::operands`].
    pub names: Aside<Option<NonZeroU32>>,
}

/// The derived one would copy the operands one by one.
impl Clone for Inst {
    fn clone(&self) -> Self {
        Self { operands: SmallVec::from_slice(&self.operands), ..*self }
    }
}

impl Inst {
    pub fn new(op: Opcode, operands: &[Operand]) -> Self {
        Self {
            op,
            operands: SmallVec::from_slice(operands),
            ty: DataType::WORD,
            from: DataType::WORD,
            mods: Mods::empty(),
            cond: Cond::Eq,
            odds: 128,
            shift: None,
            guard: Guard::Always,
            memory: Memory::Unknown,
            loc: None,
            names: Aside(None),
        }
    }

    pub fn copy(to: Reg, from: Reg) -> Self {
        Self::new(Opcode::Copy, &[Operand::Def(to), from.into()])
    }

    pub fn jump(target: BlockId) -> Self {
        Self::new(Opcode::B, &[Operand::Block(target)])
    }

    pub fn typed(self, ty: DataType) -> Self {
        Self { ty, ..self }
    }

    pub fn converting(self, from: DataType) -> Self {
        Self { from, ..self }
    }

    pub fn with(self, mods: Mods) -> Self {
        Self { mods: self.mods | mods, ..self }
    }

    pub fn on(self, cond: Cond) -> Self {
        Self { cond, ..self }
    }

    pub fn shifted(self, shift: Option<(Shift, u8)>) -> Self {
        Self { shift: shift.filter(|&(_, amount)| amount != 0), ..self }
    }

    pub fn guarded(self, guard: Guard) -> Self {
        Self { guard, ..self }
    }

    pub fn at(self, loc: Option<SourceLoc>) -> Self {
        Self { loc, ..self }
    }

    pub fn origin(&self) -> heliac_ir::Origin {
        heliac_ir::Origin { source: self.loc, ir_line: 0 }
    }

    /// Whether the opcode has any of `traits`.
    #[inline]
    pub fn is(&self, traits: Traits) -> bool {
        self.op.row().traits.intersects(traits)
    }

    /// Whether the instruction has any of `mods`.
    pub fn has(&self, mods: Mods) -> bool {
        self.mods.intersects(mods)
    }

    /// The register of an operand that must have one.
    #[track_caller]
    pub fn reg(&self, index: usize) -> Reg {
        self.operands[index].reg().expect("the operand is a register")
    }

    /// The destination and source of a copy.
    pub fn as_copy(&self) -> Option<(Reg, Reg)> {
        (self.op == Opcode::Copy && self.guard == Guard::Always).then(|| (self.reg(0), self.reg(1)))
    }

    pub fn mask(&self) -> Option<Reg> {
        match self.guard {
            Guard::Lanes(mask) => Some(mask),
            _ => None,
        }
    }

    #[inline]
    pub fn uses(&self) -> impl Iterator<Item = Reg> + '_ {
        self.operands.iter().filter_map(|operand| operand.read()).chain(self.mask())
    }

    #[inline]
    pub fn defs(&self) -> impl Iterator<Item = Reg> + '_ {
        self.operands.iter().filter_map(|operand| operand.written())
    }

    pub fn map_uses(&mut self, mut map: impl FnMut(Reg) -> Reg) {
        for operand in &mut self.operands {
            if let Operand::Use(reg, _) | Operand::Tied { source: reg, .. } = operand {
                *reg = map(*reg);
            }
        }
        if let Guard::Lanes(mask) = &mut self.guard {
            *mask = map(*mask);
        }
    }

    pub fn map_defs(&mut self, mut map: impl FnMut(Reg) -> Reg) {
        for operand in &mut self.operands {
            if let Operand::Def(reg) | Operand::Tied { def: reg, .. } = operand {
                *reg = map(*reg);
            }
        }
    }

    pub fn map_regs(&mut self, mut map: impl FnMut(Reg) -> Reg) {
        self.map_uses(&mut map);
        self.map_defs(map);
    }

    /// The blocks that a terminator leads to, or that a phi takes values from.
    pub fn blocks(&self) -> impl Iterator<Item = BlockId> + '_ {
        self.operands.iter().filter_map(|operand| match operand {
            Operand::Block(block) => Some(*block),
            _ => None,
        })
    }

    pub fn map_blocks(&mut self, mut map: impl FnMut(BlockId) -> BlockId) {
        for operand in &mut self.operands {
            if let Operand::Block(block) = operand {
                *block = map(*block);
            }
        }
    }

    pub fn writes_flags(&self) -> bool {
        self.has(Mods::SETS_FLAGS) || self.is(Traits::WRITES_FLAGS | Traits::CALL)
    }

    pub fn reads_flags(&self) -> bool {
        matches!(self.guard, Guard::If(_)) || self.is(Traits::READS_FLAGS)
    }

    /// Whether the instruction must stay, and stay in order, even if nothing reads its results.
    pub fn has_effects(&self) -> bool {
        self.is(Traits::STORE | Traits::EFFECTS | Traits::CALL | Traits::TERMINATOR)
            || self.has(Mods::VOLATILE)
    }

    /// Whether the instruction gives the same value wherever it is put.
    pub fn is_constant(&self) -> bool {
        self.is(Traits::CONSTANT)
            && self.guard == Guard::Always
            && !self.has(Mods::SETS_FLAGS)
            && self.uses().next().is_none()
    }

    /// The index of a memory access's base. Its offset follows it.
    pub fn base_index(&self) -> Option<usize> {
        let offset = self.op.row().kinds.iter().position(|kind| matches!(kind, Kind::Offset(_)));
        Some(offset? - 1)
    }

    /// The bytes by which a push, a pop or the addition of a constant moves the stack pointer.
    pub fn stack_change(&self) -> i32 {
        use Opcode::*;
        let listed = || self.operands.iter().filter_map(|operand| operand.reg());
        let bytes = || listed().map(|reg| reg.bank().bytes() as i32).sum::<i32>();
        let amount = self.operands.last().and_then(|last| last.imm()).unwrap_or(0);
        match self.op {
            Push | Fpush => -bytes(),
            Pop | Fpop => bytes(),
            PushContext => -amount,
            PopContext => amount,
            Sub | Subw if self.reg(0) == Reg::SP => -amount,
            Add | Addw if self.reg(0) == Reg::SP => amount,
            _ => 0,
        }
    }

    /// Whether a call is followed by a `bti`, for `longjmp` to land on.
    pub fn is_jumped_back_to(&self) -> bool {
        self.is(Traits::CALL) && matches!(self.operands.last(), Some(Operand::Word(_)))
    }

    pub fn writes_back(&self) -> bool {
        self.has(Mods::PRE_INDEX | Mods::POST_INDEX)
    }

    /// The physical units that the instruction reads, the flags included.
    pub fn units_read(&self) -> Units {
        let reads = self.operands.iter().fold(0, |units, operand| match *operand {
            Operand::Use(reg, part) | Operand::Tied { source: reg, part, .. } => {
                units | if reg.is_virtual() { 0 } else { reg.part(part).units() }
            }
            _ => units,
        });
        // What a guard skips keeps its old value.
        let kept = if matches!(self.guard, Guard::If(_)) { self.units_written() } else { 0 };
        let flags = if self.reads_flags() { FLAGS_UNIT } else { 0 };
        reads | kept | flags | self.mask().map_or(0, Reg::units)
    }

    /// The physical units that the instruction may change, the flags included.
    pub fn units_written(&self) -> Units {
        let writes = self.operands.iter().fold(0, |units, operand| match operand.written() {
            Some(reg) if !reg.is_virtual() => units | reg.part(operand.part()).units(),
            _ => units,
        });
        let clobbers = if self.is(Traits::CALL) { CALL_CLOBBERS } else { 0 };
        writes | clobbers | if self.writes_flags() { FLAGS_UNIT } else { 0 }
    }
}
