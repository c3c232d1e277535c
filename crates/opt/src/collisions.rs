//! Which accesses of a loop never meet, whatever their iterations. This is the test on which
//! promotion to registers and the vectoriser both reorder accesses without a check.

use heliac_analysis::alias::{
    Location, are_always_apart, are_scoped_apart, may_alias, split_constant_offset,
};
use heliac_analysis::{Loop, LoopForest};
use heliac_ir::{Flags, Function, Intrinsic, ModuleInfo, Op, Ordering, Value};

pub struct Collisions<'a> {
    func: &'a Function,
    module: &'a ModuleInfo,
    forest: &'a LoopForest,
    lp: Loop,
    /// The loop declares no alias scope, so all its iterations lie in one instance of each.
    scopes_hold: bool,
}

impl<'a> Collisions<'a> {
    pub fn new(
        func: &'a Function,
        module: &'a ModuleInfo,
        forest: &'a LoopForest,
        lp: Loop,
    ) -> Self {
        let declares = |inst| func.as_intrinsic(inst, Intrinsic::NoAliasScopeDecl).is_some();
        Self { func, module, forest, lp, scopes_hold: !forest.insts(func, lp).any(declares) }
    }

    /// The loop's accesses, if they are at most `limit` plain loads and stores and it has no other
    /// effects.
    pub(crate) fn plain_accesses(&self, limit: usize) -> Option<Vec<Value>> {
        let func = self.func;
        let touches = |&inst: &Value| {
            let data = func.inst(inst);
            !data.is_branch() && (data.has_side_effects() || data.memory_effects().reads)
        };
        let is_plain = |&inst: &Value| {
            matches!(
                func.inst(inst).op,
                Op::Load(Ordering::NotAtomic) | Op::Store(Ordering::NotAtomic)
            ) && !func.flags(inst).contains(Flags::VOLATILE)
        };
        let accesses: Vec<Value> = self.forest.insts(func, self.lp).filter(touches).collect();
        (accesses.len() <= limit && accesses.iter().all(is_plain)).then_some(accesses)
    }

    /// Whether two accesses are kept apart by their objects, types or scopes, or by being different
    /// bytes at fixed places.
    pub fn are_apart(&self, a: Value, b: Value) -> bool {
        let Self { func, module, .. } = *self;
        let are_fixed = || self.fixed_base(a).is_some_and(|base| self.fixed_base(b) == Some(base));
        a != b
            && (are_always_apart(func, module, a, b)
                || self.scopes_hold && are_scoped_apart(func, module, a, b)
                || are_fixed() && !may_alias(func, module, a, b))
    }

    /// The invariant pointer from which an access of known size is a constant distance.
    fn fixed_base(&self, access: Value) -> Option<Value> {
        let location = Location::of(self.func, access).filter(|place| place.size.is_some())?;
        let (base, _) = split_constant_offset(self.func, location.address);
        (!self.forest.defines(self.func, self.lp, base)).then_some(base)
    }
}
