//! Reading types. A typed pointer becomes `ptr` without its pointee being looked at, which is
//! also what breaks the cycles among old named structures.

use super::lexer::Kind;
use super::{NamedType, Reader, Result};
use crate::{Intern, StructType, Symbol, Type};

/// The most bits of an integer, and the most lanes of a vector.
const MAX_WIDTH: u32 = 4096;

const UNSUPPORTED: &[&str] =
    &["bfloat", "fp128", "x86_fp80", "ppc_fp128", "x86_amx", "x86_mmx", "token", "target"];

fn simple_type(word: &str) -> Option<Type> {
    Some(match word {
        "void" => Type::Void,
        "half" => Type::Half,
        "float" => Type::Float,
        "double" => Type::Double,
        "ptr" => Type::Ptr,
        "metadata" => Type::Metadata,
        _ => Type::Int(word.strip_prefix('i')?.parse().ok()?),
    })
}

impl Reader<'_> {
    pub(super) fn is_at_type(&self) -> bool {
        matches!(self.peek().kind, Kind::Local | Kind::Punct(b'[' | b'{' | b'<'))
            || simple_type(self.peek_word()).is_some()
            || UNSUPPORTED.contains(&self.peek_word())
    }

    /// Any type, `void` and `metadata` included.
    pub(super) fn any_type(&mut self) -> Result<Type> {
        if self.has_typed_pointers && self.eat_typed_pointer()? {
            return Ok(Type::Ptr);
        }
        let ty = self.nested(Self::plain_type)?;
        match self.peek_word() {
            "addrspace" => self.unsupported("an address space"),
            _ => Ok(ty),
        }
    }

    /// A type that a value in memory can have.
    pub(super) fn ty(&mut self) -> Result<Type> {
        let first = self.peek();
        match self.any_type()? {
            ty @ (Type::Void | Type::Metadata) => {
                self.fail_at(first, format!("`{ty}` is not allowed here"))
            }
            ty => Ok(ty),
        }
    }

    fn eat_typed_pointer(&mut self) -> Result<bool> {
        let (start, mut end) = (self.at, None);
        self.skip_group()?;
        loop {
            if self.eat(b'*') {
                end = Some(self.at);
            } else if self.is_at(b'(') {
                self.skip_group()?;
            } else {
                self.at = end.unwrap_or(start);
                return Ok(end.is_some());
            }
        }
    }

    fn plain_type(&mut self) -> Result<Type> {
        let first = self.peek();
        match first.kind {
            Kind::Local => self.named_type(),
            _ if self.is_at_structure() => self.structure(None),
            Kind::Punct(b'[') => {
                self.advance();
                let length: u64 = self.number()?;
                if u32::try_from(length).is_err() {
                    return self.fail_at(first, "no array can be so long: data is under 2 GiB");
                }
                self.expect_word("x")?;
                let element = self.ty()?;
                self.expect(b']')?;
                Ok(Type::array(length, element))
            }
            Kind::Punct(b'<') => {
                self.advance();
                if self.peek_word() == "vscale" {
                    return self.unsupported("a scalable vector");
                }
                let lanes = self.number()?;
                self.expect_word("x")?;
                let element = self.ty()?;
                self.expect(b'>')?;
                match element.as_scalar().filter(|_| !element.is_vector()) {
                    // Such lanes are packed into one integer in memory.
                    Some(_)
                        if matches!(element, Type::Int(bits) if !matches!(bits, 8 | 16 | 32 | 64)
                            && u64::from(bits) * u64::from(lanes) > MAX_WIDTH.into()) =>
                    {
                        let limit = format!("a vector of `{element}` has at most {MAX_WIDTH} bits");
                        self.fail_at(first, limit)
                    }
                    Some(scalar) if (1..=MAX_WIDTH).contains(&lanes) => {
                        Ok(Type::Vector(lanes, scalar))
                    }
                    _ => self.fail_at(first, format!("a vector holds 1 to {MAX_WIDTH} scalars")),
                }
            }
            _ if UNSUPPORTED.contains(&self.peek_word()) => {
                self.unsupported(format!("the type `{}`", self.peek_word()))
            }
            _ => match self.keyword("a type", simple_type)? {
                Type::Int(bits) if !(1..=MAX_WIDTH).contains(&bits) => {
                    self.fail_at(first, format!("an integer has 1 to {MAX_WIDTH} bits"))
                }
                ty => Ok(ty),
            },
        }
    }

    fn is_at_structure(&self) -> bool {
        self.is_at(b'{') || self.is_at(b'<') && self.peek_at(1).kind == Kind::Punct(b'{')
    }

    fn structure(&mut self, name: Option<Symbol>) -> Result<Type> {
        let packed = self.eat(b'<');
        self.expect(b'{')?;
        let fields = self.list(b'}', Self::ty)?;
        if packed {
            self.expect(b'>')?;
        }
        Ok(Type::Struct(Intern::new(StructType::new(name, fields, packed))))
    }

    /// Checks only the outline: a type is read where it is used, so an unused one is not refused.
    pub(super) fn skip_type_definition(&mut self) -> Result<()> {
        self.advance();
        self.expect(b'=')?;
        self.expect_word("type")?;
        if !self.eat_typed_pointer()? {
            self.skip_group()?;
        }
        Ok(())
    }

    fn named_type(&mut self) -> Result<Type> {
        let token = self.advance();
        let name = self.name(token)?;
        let definition = match self.named_types.get(&name) {
            Some(&NamedType::Read(ty, depth)) => {
                return self.reach(self.depth + depth).map(|()| ty);
            }
            Some(&NamedType::Unread(definition)) => definition,
            Some(NamedType::Reading) => {
                return self.fail_at(token, format!("the type `%{name}` contains itself"));
            }
            None => return self.fail_at(token, format!("the type `%{name}` is not defined")),
        };
        self.named_types.insert(name, NamedType::Reading);
        let resume = std::mem::replace(&mut self.at, definition);
        let outer_deepest = std::mem::replace(&mut self.deepest, self.depth);
        self.expect_word("type")?;
        let ty = if self.eat_word("opaque") {
            Type::Struct(Intern::new(StructType::new(Some(name), Vec::new(), false)))
        } else if self.is_at_structure() {
            self.structure(Some(name))?
        } else {
            self.ty()?
        };
        self.at = resume;
        self.named_types.insert(name, NamedType::Read(ty, self.deepest - self.depth));
        self.deepest = self.deepest.max(outer_deepest);
        Ok(ty)
    }
}
