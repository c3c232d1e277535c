//! Says why each call that is left in a loop was not inlined by the front end.

use crate::{Context, RemarkKind};
use heliac_analysis::LoopForest;
use heliac_ir::{FnFlags, Function, GlobalKind, Linkage, Op, Value};
use heliac_target::{Subtarget, model_for};

pub(crate) fn explain(func: &mut Function, cx: &mut Context) {
    let forest = LoopForest::new(func);
    for inst in forest.roots().flat_map(|lp| forest.insts(func, lp)) {
        if let Op::Call(_) = func.inst(inst).op {
            let text = match func.direct_callee(inst) {
                Some(name) => {
                    let reason = reason(func, inst, cx);
                    format!("the call of `{name}` stays in the loop: {reason}")
                }
                None => {
                    "a call through a pointer stays in the loop; name the function instead".into()
                }
            };
            cx.remark(RemarkKind::Analysis, func, func.inst(inst).details.origin, text);
        }
    }
}

fn reason(func: &Function, call: Value, cx: &Context) -> &'static str {
    let global = func.direct_callee(call).and_then(|name| cx.module.globals.get(&name));
    let Some((linkage, GlobalKind::Function { signature, defined: true })) =
        global.map(|g| (g.linkage, &g.kind))
    else {
        return "its body is not in this file; define it `static inline` in a header";
    };
    let callee = Subtarget::for_function(&signature.attrs, cx.module, None).map(model_for);
    if callee.is_ok_and(|callee| !cx.target.can_inline(&*callee)) {
        "it is built for features or a mode that its caller lacks; give both the same `target`"
    } else if signature.attrs.flags.intersects(FnFlags::NOINLINE | FnFlags::OPTNONE) {
        "it is marked `noinline`"
    } else if matches!(linkage, Linkage::Weak | Linkage::LinkOnce) {
        "it is weak, so the linker may replace it"
    } else if func.direct_callee(call) == Some(func.name) {
        "it is recursive"
    } else {
        "the front end found it too large; mark it `always_inline`"
    }
}
