//! Asks for the cache lines of an innermost loop's streams ahead of their loads.

use crate::Context;
use heliac_analysis::{Evolution, Expr, LoopForest};
use heliac_ir::{Builder, Function, Intrinsic, Type, Value};
use heliac_target::{Access, CostKind};

pub(crate) fn run(func: &mut Function, cx: &mut Context) {
    let Some(cache) = cx.target.cache() else { return };
    let forest = LoopForest::new(func);
    let evolution = Evolution::new(func, &forest);
    let mut wanted: Vec<(Value, Value, i64)> = Vec::new();
    for lp in forest.loops().filter(|&lp| forest.is_innermost(lp)) {
        let size: u32 =
            forest.insts(func, lp).map(|inst| cx.target.cost(func, inst, CostKind::CodeSize)).sum();
        let ahead = cache.prefetch_distance.div_ceil(size.max(1));
        if evolution.max_backedges(lp).is_some_and(|most| most < ahead.into()) {
            continue;
        }
        let mut covered: Vec<Expr> = Vec::new();
        for inst in forest.insts(func, lp) {
            let Some((_, operand)) = Access::of(func, inst).filter(|(access, _)| !access.is_store)
            else {
                continue;
            };
            let address = func.args(inst)[operand];
            let Some(stream) = evolution.recurrence(address, lp) else { continue };
            let shares_line = |other: &Expr| {
                stream
                    .start
                    .offset_from(other)
                    .is_some_and(|apart| apart.abs() < cache.line_bytes.into())
            };
            if let Some(step) = stream.step.as_int().filter(|&step| step != 0)
                && !covered.iter().any(shares_line)
            {
                let distance = (step.abs() * i64::from(ahead)).max(cache.line_bytes.into());
                wanted.push((inst, address, distance * step.signum()));
                covered.push(stream.start);
            }
        }
    }
    for (load, address, distance) in wanted {
        let mut builder = Builder::before(func, load);
        let [distance, reads, keeps, data] =
            [distance as i32, 0, 3, 1].map(|value| builder.i32(value));
        let line = builder.ptr_add(address, distance);
        builder.intrinsic(Intrinsic::Prefetch, &[line, reads, keeps, data], Type::Void);
        cx.passed(
            func,
            func.inst(load).details.origin,
            "prefetched the stream that this load reads",
        );
    }
}
