//! Structures and arrays as values: the registers of their members, one after another.
//!
//! A very long vector is passed as an array of thousands of members, so taking or setting one
//! must not touch the rest.

use super::{Regs, Selector};
use heliac_ir::{Op, Type, Value, ValueKind};
use std::ops::Range;

impl Selector<'_> {
    pub(super) fn extract_member(&self, aggregate: Value, path: &[u32]) -> Regs {
        let (ty, range) = self.member(aggregate, path);
        if let ValueKind::Const(whole) = self.func.kind(aggregate) {
            let member = path.iter().try_fold(whole.clone(), |own, &at| own.member(at.into()));
            return match member {
                Some(member) => self.constant(&member),
                None => self.constant(whole)[range].into(),
            };
        }
        if let Some(slots) = self.stack_arguments.get(&aggregate) {
            return self.load_arguments(&slots[range], ty);
        }
        self.promised_regs(aggregate)[range].into()
    }

    /// An `insertvalue`, with those before it that only lead to it.
    pub(super) fn insert_members(&self, last: Value) -> Regs {
        let (mut chain, mut base) = (Vec::new(), last);
        while let Some(Op::InsertValue(path)) = self.func.op(base)
            && (base == last || self.is_foldable(base))
        {
            let args = self.func.args(base);
            chain.push((self.member(base, &path).1, args[1]));
            base = args[0];
        }
        let mut regs = self.regs(base);
        for (range, member) in chain.into_iter().rev() {
            regs[range].copy_from_slice(&self.regs(member));
        }
        regs
    }

    /// The type of the member at `path`, and which of the aggregate's registers hold it.
    fn member(&self, aggregate: Value, path: &[u32]) -> (Type, Range<usize>) {
        let (mut ty, mut start) = (self.ty(aggregate), 0);
        for &index in path {
            let member = |index: u32| ty.member(index.into()).map_or(Type::Void, |(ty, _)| ty);
            let count = |index: u32| self.banks(member(index)).len();
            start += match ty {
                Type::Array(..) => index as usize * count(index),
                _ => (0..index).map(count).sum(),
            };
            ty = member(index);
        }
        (ty, start..start + self.banks(ty).len())
    }
}
