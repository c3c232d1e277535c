//! Reading constants. Address arithmetic folds to a global plus an offset where it can.

use super::lexer::{Kind, unescape};
use super::{Reader, Result};
use crate::{BinOp, CastOp, ConstKind, Constant, IntPred, Op, Type, low_mask};

impl Reader<'_> {
    pub(super) fn typed_constant(&mut self) -> Result<Constant> {
        let ty = self.ty()?;
        self.constant(ty)
    }

    pub(super) fn constant(&mut self, ty: Type) -> Result<Constant> {
        let first = self.peek();
        let constant = self.nested(|reader| reader.unchecked_constant(ty))?;
        match constant.ty {
            found if found == ty => Ok(constant),
            found => self.fail_at(first, format!("expected a `{ty}`, found a `{found}`")),
        }
    }

    fn unchecked_constant(&mut self, ty: Type) -> Result<Constant> {
        let first = self.peek();
        let word = self.peek_word();
        let literal = match word {
            "undef" => Some(Constant::undef(ty)),
            "poison" => Some(Constant::poison(ty)),
            "zeroinitializer" => Some(Constant::zero(ty)),
            "null" => Some(Constant::zero(Type::Ptr)),
            "true" | "false" => Some(Constant::int(Type::I1, (word == "true").into())),
            _ => match ty {
                Type::Int(bits) => integer(word, bits),
                Type::Half | Type::Float | Type::Double => float(word, ty),
                _ => None,
            },
        };
        if let Some(literal) = literal {
            self.advance();
            return Ok(literal);
        }
        match (first.kind, word) {
            (Kind::Global, _) => {
                let name = self.name(first)?;
                if !self.global_entities.contains_key(&name) {
                    return self.fail(format!("`@{name}` is not defined"));
                }
                self.advance();
                Ok(Constant::global(name, 0))
            }
            (Kind::Punct(open @ (b'[' | b'{' | b'<')), _) => self.members(ty, open),
            (_, "c") => {
                self.advance();
                let token = self.take(Kind::String, "a string")?;
                let bytes = unescape(self.spelling(token));
                let ty = Type::array(bytes.len() as u64, Type::I8);
                Ok(simplest(Constant { ty, kind: ConstKind::Bytes(bytes.into()) }))
            }
            (_, "splat") if ty.is_vector() => {
                self.advance();
                self.in_parentheses(|reader| {
                    reader.ty()?;
                    Ok(reader.constant(ty.element())?.broadcast(ty))
                })
            }
            (_, "blockaddress") => {
                self.advance();
                self.in_parentheses(Self::block_address)
            }
            (_, "dso_local_equivalent" | "no_cfi") => {
                self.advance();
                self.constant(ty)
            }
            _ => self.expression(ty),
        }
    }

    fn members(&mut self, ty: Type, open: u8) -> Result<Constant> {
        let first = self.advance();
        let packed = open == b'<' && matches!(ty, Type::Struct(_)) && self.eat(b'{');
        let members = self.list(if packed { b'}' } else { open + 2 }, Self::typed_constant)?;
        if packed {
            self.expect(b'>')?;
        }
        let fits = |(index, member): (u64, &Constant)| {
            ty.member(index).is_some_and(|(wanted, _)| wanted == member.ty)
        };
        let has_members = ty.is_aggregate() || ty.is_vector();
        let complete = has_members && members.len() as u64 == ty.member_count();
        if !complete || !(0..).zip(&members).all(fits) {
            return self.fail_at(first, format!("these members do not make a `{ty}`"));
        }
        Ok(simplest(Constant { ty, kind: ConstKind::Members(members.into()) }))
    }

    fn block_address(&mut self) -> Result<Constant> {
        let function = self.take_name(Kind::Global, "a function")?;
        self.expect(b',')?;
        let token = self.take(Kind::Local, "a label")?;
        let label = self.name(token)?;
        let Some(&block) = self.labels_of(function)?.get(&label) else {
            return self.fail_at(token, format!("`@{function}` has no label `%{label}`"));
        };
        self.taken_blocks.push((function, block));
        Ok(Constant { ty: Type::Ptr, kind: ConstKind::BlockAddress(function, block) })
    }

    fn expression(&mut self, ty: Type) -> Result<Constant> {
        let first = self.peek();
        if self.eat_word("getelementptr") {
            return self.address_expression();
        }
        if let Some(cast) = self.eat_keyword(cast_named) {
            self.flags();
            return self.in_parentheses(|reader| {
                let operand = reader.typed_constant()?;
                reader.expect_word("to")?;
                Ok(fold_cast(cast, operand, reader.ty()?))
            });
        }
        let (op, count) = if let Some(op) = self.eat_keyword(BinOp::from_keyword) {
            (Op::Binary(op), 2)
        } else if self.eat_word("icmp") {
            (Op::ICmp(self.keyword("a predicate", IntPred::from_keyword)?), 2)
        } else if self.eat_word("select") {
            (Op::Select, 3)
        } else {
            return self.expected(format!("a value of type `{ty}`"));
        };
        self.flags();
        self.expect(b'(')?;
        let operands = self.list(b')', Self::typed_constant)?;
        if operands.len() != count {
            return self.fail_at(first, format!("this needs {count} operands"));
        }
        Ok(Constant { ty, kind: ConstKind::Expr(op, operands.into()) })
    }

    fn address_expression(&mut self) -> Result<Constant> {
        self.flags();
        if self.eat_word("inrange") {
            self.skip_group()?;
        }
        self.expect(b'(')?;
        let source = self.ty()?;
        self.expect(b',')?;
        let first = self.peek();
        let operands = self.list(b')', |reader| {
            reader.eat_word("inrange");
            reader.typed_constant()
        })?;
        let lane_address = |lane: u32| {
            let in_lane = |operand: &Constant| match operand.ty.is_vector() {
                true => operand.member(lane.into()),
                false => Some(operand.clone()),
            };
            fold_address(source, &operands.iter().map(in_lane).collect::<Option<Vec<_>>>()?)
        };
        let address = match operands.iter().find(|operand| operand.ty.is_vector()) {
            Some(vector) => (0..vector.ty.lanes())
                .map(lane_address)
                .collect::<Option<_>>()
                .map(Constant::vector),
            None => lane_address(0),
        };
        address.map_or_else(|| self.fail_at(first, "these operands do not form an address"), Ok)
    }
}

pub(super) fn cast_named(word: &str) -> Option<CastOp> {
    if word == "ptrtoaddr" { Some(CastOp::PtrToInt) } else { CastOp::from_keyword(word) }
}

/// The one spelling of an aggregate.
fn simplest(constant: Constant) -> Constant {
    let ty = constant.ty;
    if ty.is_aggregate() && constant.is_zero() {
        return Constant::zero(ty);
    }
    if let (Type::Array(_, element), ConstKind::Members(members)) = (ty, &constant.kind)
        && *element == Type::I8
        && let Some(bytes) = members.iter().map(|byte| Some(byte.as_uint()? as u8)).collect()
    {
        return Constant { ty, kind: ConstKind::Bytes(bytes) };
    }
    constant
}

fn fold_cast(cast: CastOp, operand: Constant, ty: Type) -> Constant {
    let keeps_value = matches!(cast, CastOp::IntToPtr | CastOp::PtrToInt)
        && matches!(ty, Type::Ptr | Type::Int(_));
    match &operand.kind {
        _ if operand.ty == ty => operand,
        &ConstKind::Int(value) if keeps_value => Constant::int(ty, value as i128),
        _ => Constant { ty, kind: ConstKind::Expr(Op::Cast(cast), [operand].into()) },
    }
}

fn fold_address(source: Type, operands: &[Constant]) -> Option<Constant> {
    let (base, indices) = operands.split_first().filter(|(base, _)| base.ty == Type::Ptr)?;
    let (mut ty, mut offset) = (source, 0_i32);
    for (depth, index) in indices.iter().enumerate() {
        let Some(index) = index.as_int() else {
            let kind = ConstKind::Expr(Op::Gep(source), operands.into());
            return Some(Constant { ty: Type::Ptr, kind });
        };
        match ty {
            _ if depth == 0 => {}
            Type::Struct(_) => {
                let (field, field_offset) = ty.member(index as u64)?;
                (ty, offset) = (field, offset.wrapping_add(field_offset as i32));
                continue;
            }
            Type::Array(_, element) => ty = *element,
            Type::Vector(..) => ty = ty.element(),
            _ => return None,
        }
        offset = offset.wrapping_add((index as i32).wrapping_mul(ty.size() as i32));
    }
    Some(match base.kind {
        ConstKind::Global(name, start) => Constant::global(name, start.wrapping_add(offset)),
        ConstKind::Int(start) => Constant::int(Type::Ptr, start as i128 + i128::from(offset)),
        _ => {
            let operands = [base.clone(), Constant::int(Type::I32, offset.into())];
            Constant { ty: Type::Ptr, kind: ConstKind::Expr(Op::Gep(Type::I8), operands.into()) }
        }
    })
}

/// A decimal or `u0x` integer, truncated to `bits`.
pub(super) fn integer(word: &str, bits: u32) -> Option<Constant> {
    let ty = Type::Int(bits);
    if let Ok(value) = word.parse::<i128>() {
        return Some(Constant::int(ty, value));
    }
    let magnitude = word.strip_prefix('-').unwrap_or(word);
    let (digits, radix) = magnitude.strip_prefix("u0x").map_or((magnitude, 10), |hex| (hex, 16));
    let mut words = vec![0_u64; bits.div_ceil(64).max(2) as usize];
    let multiply_add = |words: &mut [u64], factor: u32, addend: u32| {
        let mut carry = u128::from(addend);
        for word in words {
            carry += u128::from(*word) * u128::from(factor);
            (*word, carry) = (carry as u64, carry >> 64);
        }
    };
    for digit in Some(digits).filter(|digits| !digits.is_empty())?.chars() {
        multiply_add(&mut words, radix, digit.to_digit(radix)?);
    }
    if word.starts_with('-') {
        words.iter_mut().for_each(|word| *word = !*word);
        multiply_add(&mut words, 1, 1);
    }
    if bits <= 128 {
        return Some(Constant::int(ty, i128::from(words[1]) << 64 | i128::from(words[0])));
    }
    *words.last_mut()? &= low_mask((bits - 1) % 64 + 1) as u64;
    Some(Constant { ty, kind: ConstKind::WideInt(words.into()) })
}

fn float(word: &str, ty: Type) -> Option<Constant> {
    if let Some(hex) = word.strip_prefix("0xH") {
        return Some(Constant::float_bits(Type::Half, u16::from_str_radix(hex, 16).ok()?.into()));
    }
    let value = match word.strip_prefix("0x") {
        Some(hex) => f64::from_bits(u64::from_str_radix(hex, 16).ok()?),
        None => word.parse().ok()?,
    };
    if ty == Type::Float && value.is_nan() {
        // A conversion would set the quiet bit.
        let bits = value.to_bits();
        return Some(Constant::float_bits(
            ty,
            bits >> 63 << 31 | 0xff << 23 | bits >> 29 & 0x7f_ffff,
        ));
    }
    Some(Constant::float(ty, value))
}
