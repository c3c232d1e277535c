//! DWARF expressions, and their making from LLVM's.

use gimli::constants::*;
use gimli::leb128;
use heliac_ir::Symbol;
use std::ops::Range;

/// A word that the linker fills in.
#[derive(Clone, PartialEq, Eq, Debug)]
pub enum Reference {
    Address(String),
    /// An offset from a base that is known only at run time.
    Offset(String),
}

#[derive(Clone, PartialEq, Eq, Debug, Default)]
pub struct Expression {
    pub bytes: Vec<u8>,
    /// Operations that push a reference, each with the number of bytes before it.
    pub references: Vec<(usize, Reference)>,
    /// It names a register, of which the value takes the bits from this one on.
    pub first_bit: u32,
}

impl Expression {
    pub fn of(op: DwOp) -> Self {
        Self::default().op(op)
    }

    pub fn reference(reference: Reference) -> Self {
        Self { bytes: Vec::new(), references: vec![(0, reference)], first_bit: 0 }
    }

    pub fn op(mut self, op: DwOp) -> Self {
        self.bytes.push(op.0);
        self
    }

    pub fn unsigned(mut self, number: u64) -> Self {
        let _ = leb128::write::unsigned(&mut self.bytes, number);
        self
    }

    pub fn signed(mut self, number: i64) -> Self {
        let _ = leb128::write::signed(&mut self.bytes, number);
        self
    }

    pub fn then(mut self, next: Self) -> Self {
        let start = self.bytes.len();
        self.references.extend(next.references.into_iter().map(|(at, own)| (start + at, own)));
        self.bytes.extend(next.bytes);
        self
    }

    /// Pushes a word.
    pub fn number(self, word: u32) -> Self {
        match word {
            0..32 => self.op(DwOp(DW_OP_lit0.0 + word as u8)),
            0xffff_0000.. => self.op(DW_OP_consts).signed((word as i32).into()),
            _ => self.op(DW_OP_constu).unsigned(word.into()),
        }
    }

    pub fn plus(self, offset: i32) -> Self {
        match offset {
            0 => self,
            1.. => self.op(DW_OP_plus_uconst).unsigned(offset as u64),
            _ => self.number(offset.unsigned_abs()).op(DW_OP_minus),
        }
    }

    /// Extends the low `bits` of the top word over the rest of it.
    pub fn extended(self, bits: u32, is_signed: bool) -> Self {
        match (bits, is_signed) {
            (32.., _) => self,
            (_, false) => self.number((1 << bits) - 1).op(DW_OP_and),
            (_, true) => self.number(32 - bits).op(DW_OP_shl).number(32 - bits).op(DW_OP_shra),
        }
    }

    /// The location that is a register, by its DWARF number.
    pub fn register(number: u32) -> Self {
        match number {
            0..32 => Self::of(DwOp(DW_OP_reg0.0 + number as u8)),
            _ => Self::of(DW_OP_regx).unsigned(number.into()),
        }
    }

    /// Pushes a register plus an offset.
    pub fn based(number: u32, offset: i32) -> Self {
        let base = match number {
            0..32 => Self::of(DwOp(DW_OP_breg0.0 + number as u8)),
            _ => Self::of(DW_OP_bregx).unsigned(number.into()),
        };
        base.signed(offset.into())
    }

    /// The location of a value that is nowhere, but is known.
    pub fn implicit(bytes: &[u8]) -> Self {
        let mut this = Self::of(DW_OP_implicit_value).unsigned(bytes.len() as u64);
        this.bytes.extend(bytes);
        this
    }

    fn piece(self, bits: u32, first_bit: u32) -> Self {
        match (bits % 8, first_bit) {
            (0, 0) => self.op(DW_OP_piece).unsigned((bits / 8).into()),
            _ => self.op(DW_OP_bit_piece).unsigned(bits.into()).unsigned(first_bit.into()),
        }
    }

    /// The location of a variable from those of its parts. A part that overlaps an earlier one is
    /// left out, and `size` is the variable's bits if they are known.
    pub fn compose(mut pieces: Vec<Piece>, size: Option<u32>) -> Option<Self> {
        pieces.sort_by_key(|piece| piece.bits.as_ref().map(|bits| bits.start));
        let (mut whole, mut end) = (Self::default(), 0);
        for Piece { bits, location } in pieces {
            let first_bit = location.first_bit;
            let Some(bits) = bits.or((first_bit != 0).then(|| 0..size.unwrap_or(32))) else {
                return Some(location);
            };
            if bits.start < end || bits.is_empty() {
                continue;
            } else if bits.start > end {
                whole = whole.piece(bits.start - end, 0);
            }
            (whole, end) = (whole.then(location).piece(bits.len() as u32, first_bit), bits.end);
        }
        match size {
            _ if end == 0 => None,
            Some(size) if size > end => Some(whole.piece(size - end, 0)),
            _ => Some(whole),
        }
    }
}

/// The location of some bits of a variable, or of all.
pub struct Piece {
    pub bits: Option<Range<u32>>,
    pub location: Expression,
}

/// The operations without operands that mean the same to LLVM and to DWARF.
const PLAIN: [DwOp; 26] = [
    DW_OP_plus,
    DW_OP_minus,
    DW_OP_mul,
    DW_OP_div,
    DW_OP_mod,
    DW_OP_and,
    DW_OP_or,
    DW_OP_xor,
    DW_OP_not,
    DW_OP_neg,
    DW_OP_abs,
    DW_OP_shl,
    DW_OP_shr,
    DW_OP_shra,
    DW_OP_eq,
    DW_OP_ne,
    DW_OP_lt,
    DW_OP_le,
    DW_OP_gt,
    DW_OP_ge,
    DW_OP_dup,
    DW_OP_swap,
    DW_OP_over,
    DW_OP_deref,
    DW_OP_lit0,
    DW_OP_push_object_address,
];

/// The operations on words that the words of a `!DIExpression` stand for, without any final
/// `DW_OP_stack_value`. `input` pushes an operand. Fails for what takes more than 32 bits.
pub fn translate(
    words: &[Symbol],
    mut input: impl FnMut(usize) -> Option<Expression>,
) -> Option<Expression> {
    let mut words = words.iter().map(|word| word.as_str()).peekable();
    let has_list = words.clone().any(|word| word == "DW_OP_LLVM_arg");
    let mut code = if has_list { Expression::default() } else { input(0)? };
    while let Some(word) = words.next() {
        let mut number = || words.next()?.parse::<i128>().ok();
        // LLVM writes a negative word as its extension to 64 bits.
        let mut word_operand = || {
            let value = number()? as i64;
            i32::try_from(value).map(|value| value as u32).or(u32::try_from(value)).ok()
        };
        code = match word {
            "DW_OP_LLVM_arg" => code.then(input(word_operand()? as usize)?),
            "DW_OP_constu" | "DW_OP_consts" => code.number(word_operand()?),
            "DW_OP_plus_uconst" => code.plus(word_operand()? as i32),
            "DW_OP_deref_size" => code
                .op(DW_OP_deref_size)
                .unsigned(word_operand().filter(|&bytes| bytes <= 4)?.into()),
            "DW_OP_LLVM_convert" => {
                let bits = word_operand().filter(|bits| (1..=32).contains(bits))?;
                code.extended(bits, words.next()? == "DW_ATE_signed")
            }
            "DW_OP_stack_value" if words.peek().is_none() => code,
            _ => code.op(PLAIN.into_iter().find(|op| op.static_string() == Some(word))?),
        };
    }
    Some(code)
}
