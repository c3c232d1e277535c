//! The kinds of cost, and the costs of a plain machine, from which every model starts.

use crate::TargetModel;
use heliac_ir::{CastOp, Function, Op, Value, keyword_enum};

keyword_enum!(
    /// What a cost counts. One plain instruction costs 1 in each.
    CostKind {
        Throughput = "throughput", Latency = "latency", CodeSize = "code-size",
        SizeAndLatency = "size-latency",
    }
);

pub fn plain_cost(
    _: &(impl TargetModel + ?Sized),
    func: &Function,
    inst: Value,
    _: CostKind,
) -> u32 {
    match func.inst(inst).op {
        Op::Phi | Op::Gep(_) | Op::Cast(CastOp::Bitcast | CastOp::Trunc) => 0,
        _ => 1,
    }
}
