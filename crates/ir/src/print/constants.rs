//! Printing names, types and constants.

use super::Printer;
use crate::{Block, ConstKind, Constant, Op, StructType, Symbol, Type, sign_extend};
use std::fmt::Write;

pub(super) fn quoted(bytes: impl AsRef<[u8]>) -> String {
    let mut text = String::from('"');
    for &byte in bytes.as_ref() {
        match byte {
            b' '..=b'~' if byte != b'"' && byte != b'\\' => text.push(byte.into()),
            _ => _ = write!(text, "\\{byte:02X}"),
        }
    }
    text + "\""
}

/// A name as it follows its sigil.
pub(super) fn identifier(name: Symbol) -> String {
    let text = name.as_str();
    let is_bare = |c: char| c.is_ascii_alphanumeric() || "._-".contains(c);
    match text.starts_with(|c: char| !c.is_ascii_digit()) && text.chars().all(is_bare) {
        true => text.to_owned(),
        false => quoted(text),
    }
}

/// The label of a block whose address is taken, which other functions must be able to work out.
pub(super) fn taken_label(block: Block) -> String {
    format!("taken.{}", block.0)
}

fn braced(members: &[String], packed: bool) -> String {
    let inner =
        if members.is_empty() { String::new() } else { format!(" {} ", members.join(", ")) };
    if packed { format!("<{{{inner}}}>") } else { format!("{{{inner}}}") }
}

fn float(constant: &Constant, bits: u64) -> String {
    let value = constant.as_float().unwrap_or_default();
    let decimal = format!("{value:.6e}");
    match constant.ty {
        Type::Half => format!("0xH{bits:04X}"),
        _ if value.is_finite() && decimal.parse() == Ok(value) => {
            let short = format!("{value:?}");
            if short.contains('e') { decimal } else { short }
        }
        // A conversion would have set the quiet bit.
        Type::Float if value.is_nan() => {
            format!("0x{:016X}", bits >> 31 << 63 | 0x7ff << 52 | (bits & 0x7f_ffff) << 29)
        }
        _ => format!("0x{:016X}", value.to_bits()),
    }
}

impl Printer<'_> {
    pub(super) fn ty(&mut self, ty: Type) -> String {
        match ty {
            Type::Array(length, element) => format!("[{length} x {}]", self.ty(*element)),
            Type::Struct(body) => match body.name {
                Some(name) => {
                    self.structures.insert(body);
                    format!("%{}", identifier(name))
                }
                None => self.fields(&body),
            },
            _ => ty.to_string(),
        }
    }

    fn fields(&mut self, body: &StructType) -> String {
        braced(&body.fields.iter().map(|&field| self.ty(field)).collect::<Vec<_>>(), body.packed)
    }

    /// The definitions of the named structures that have been printed, and of those within them.
    pub(super) fn type_definitions(&mut self) -> String {
        let mut lines = Vec::new();
        while let Some(&body) = self.structures.get_index(lines.len()) {
            lines.push(format!("{} = type {}\n", self.ty(Type::Struct(body)), self.fields(&body)));
        }
        lines.concat()
    }

    pub(super) fn typed_constant(&mut self, constant: &Constant) -> String {
        format!("{} {}", self.ty(constant.ty), self.constant(constant))
    }

    fn typed_constants(&mut self, constants: &[Constant]) -> Vec<String> {
        constants.iter().map(|constant| self.typed_constant(constant)).collect()
    }

    pub(super) fn constant(&mut self, constant: &Constant) -> String {
        let ty = constant.ty;
        match &constant.kind {
            ConstKind::Int(0) if ty == Type::Ptr => "null".into(),
            ConstKind::Int(value) if ty == Type::Ptr => format!("inttoptr (i32 {value} to ptr)"),
            ConstKind::Int(value) if ty == Type::I1 => (*value == 1).to_string(),
            ConstKind::Int(value) => sign_extend(*value, ty.bits()).to_string(),
            ConstKind::WideInt(words) => {
                words.iter().rev().fold("u0x".into(), |text, word| format!("{text}{word:016X}"))
            }
            ConstKind::Float(bits) => float(constant, *bits),
            ConstKind::Undef => "undef".into(),
            ConstKind::Poison => "poison".into(),
            ConstKind::Zero => "zeroinitializer".into(),
            ConstKind::Bytes(bytes) => format!("c{}", quoted(bytes)),
            ConstKind::Members(_) if constant.is_zero() => "zeroinitializer".into(),
            ConstKind::Members(members) => match (ty, constant.splat_value()) {
                (_, Some(lane)) => format!("splat ({})", self.typed_constant(lane)),
                (Type::Struct(body), _) => braced(&self.typed_constants(members), body.packed),
                (Type::Array(..), _) => format!("[{}]", self.typed_constants(members).join(", ")),
                _ => format!("<{}>", self.typed_constants(members).join(", ")),
            },
            ConstKind::Global(name, 0) => format!("@{}", identifier(*name)),
            ConstKind::Global(name, offset) => {
                format!("getelementptr (i8, ptr @{}, i32 {offset})", identifier(*name))
            }
            ConstKind::BlockAddress(function, block) => {
                format!("blockaddress(@{}, %{})", identifier(*function), taken_label(*block))
            }
            ConstKind::Expr(op, operands) => {
                let operands = self.typed_constants(operands).join(", ");
                match op {
                    Op::Cast(op) => format!("{} ({operands} to {})", op.keyword(), self.ty(ty)),
                    Op::Gep(source) => format!("getelementptr ({}, {operands})", self.ty(*source)),
                    Op::ICmp(predicate) => format!("icmp {} ({operands})", predicate.keyword()),
                    _ => format!("{} ({operands})", op.keyword()),
                }
            }
            ConstKind::Metadata(node) => self.metadata_operand(*node),
        }
    }
}
