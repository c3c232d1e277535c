//! Rules for Neon's structure loads and stores.

use heliac_analysis::{Evolution, LoopForest};
use heliac_ir::{Function, Intrinsic, ModuleInfo, Neon, Op, Ordering, Type, Value};

/// The largest alignment that an instruction can state.
const MAX_ALIGN_BITS: u32 = 5;

/// Gives each the best alignment that is known, and makes `vld1` a plain load.
pub(super) fn combine(func: &mut Function, module: &ModuleInfo) {
    let is_neon = |&inst: &Value| matches!(func.op(inst), Some(Op::Intrinsic(Intrinsic::Neon(_))));
    let accesses: Vec<Value> = func.all_insts().filter(is_neon).collect();
    if accesses.is_empty() {
        return;
    }
    let forest = LoopForest::new(func);
    let evolution = Evolution::new(func, &forest);
    let best = |inst: Value| {
        let stated = u32::try_from(func.as_uint(*func.args(inst).last()?)?).ok()?;
        let zeros = evolution.trailing_zeros(&evolution.of(func.args(inst)[0])?, Some(module));
        Some((inst, stated.max(1 << zeros.min(MAX_ALIGN_BITS))))
            .filter(|best| best.1.is_power_of_two())
    };
    for (inst, align) in accesses.into_iter().filter_map(best).collect::<Vec<_>>() {
        if func.as_intrinsic(inst, Intrinsic::Neon(Neon::Vld1)).is_some() {
            func.edit(inst, |load| {
                load.op = Op::Load(Ordering::NotAtomic);
                load.args.truncate(1);
                (load.details.align, load.details.flags) = (align, Default::default());
            });
        } else {
            let align = func.int(Type::I32, align.into());
            func.set_arg(inst, func.args(inst).len() - 1, align);
        }
    }
}
