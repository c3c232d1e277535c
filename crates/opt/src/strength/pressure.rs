//! The core registers that a loop needs whichever induction variables it gets.

use super::Scope;
use super::uses::{Kind, Uses};
use heliac_analysis::Loop;
use heliac_ir::{Block, Op, Type, Value};
use indexmap::IndexSet;
use rustc_hash::{FxBuildHasher, FxHashSet};

pub(super) struct Pressure {
    /// Values from outside that the loop, inner loops included, reads.
    pub invariants: IndexSet<Value, FxBuildHasher>,
    /// The most registers that the loop's own values, and those of inner loops, take at once.
    pub varying: u32,
}

fn registers(ty: Type) -> u32 {
    match ty {
        Type::Ptr => 1,
        Type::Int(bits) if bits > 1 => bits.div_ceil(32),
        _ => 0,
    }
}

pub(super) fn measure(scope: &Scope, uses: &Uses) -> Pressure {
    let Scope { func, forest, lp, .. } = *scope;
    let tests = uses.all.iter().filter(|found| matches!(found.kind, Kind::Test(_)));
    let tests: Vec<Value> = tests.map(|test| func.args(test.user)[0]).collect();
    let stays = |inst: &Value| !uses.affine.contains_key(inst) && !tests.contains(inst);
    let is_start =
        |inst: Value| func.op(inst) == Some(Op::Phi) && scope.block(inst) == scope.header;
    let invariants = (forest.insts(func, lp).filter(|inst| stays(inst) && !is_start(*inst)))
        .flat_map(|inst| func.args(inst))
        .map(|&arg| func.as_splat(arg).unwrap_or(arg))
        .filter(|&arg| func.as_const(arg).is_none() && !forest.defines(func, lp, arg))
        .filter(|&arg| registers(func.ty(arg)) > 0)
        .collect();
    Pressure { invariants, varying: demand(scope, lp, &stays) }
}

/// Values that cross blocks are taken to live throughout the loop that defines them.
fn demand(scope: &Scope, lp: Loop, stays: &dyn Fn(&Value) -> bool) -> u32 {
    let Scope { func, forest, .. } = *scope;
    let own: Vec<Block> = forest
        .blocks(lp)
        .iter()
        .copied()
        .filter(|&block| forest.loop_of(block) == Some(lp))
        .collect();
    let is_lasting = |&value: &Value| {
        let block = scope.block(value);
        let elsewhere =
            |&user: &Value| scope.block(user) != block && func.op(user) != Some(Op::Phi);
        func.op(value) == Some(Op::Phi) && block == forest.header(lp)
            || func.users(value).iter().any(elsewhere)
                && forest.dominators().dominates(block, scope.latch)
    };
    let values = own.iter().flat_map(|&block| func.insts(block)).filter(|value| stays(value));
    let lasting: FxHashSet<Value> = values.filter(is_lasting).collect();
    let most_at_once = |&block: &Block| {
        let (mut live, mut now, mut most) = (FxHashSet::default(), 0, 0);
        for inst in func.insts_reversed(block).filter(|inst| stays(inst)) {
            if live.remove(&inst) {
                now -= registers(func.ty(inst));
            }
            for &arg in func.args(inst).iter().filter(|_| func.op(inst) != Some(Op::Phi)) {
                let is_local = func.block_of(arg) == Some(block) && stays(&arg);
                if is_local && !lasting.contains(&arg) && live.insert(arg) {
                    now += registers(func.ty(arg));
                }
            }
            most = most.max(now);
        }
        most
    };
    let inner = forest.children(lp).iter().map(|&inner| demand(scope, inner, stays));
    let passing = own.iter().map(most_at_once).chain(inner).max().unwrap_or(0);
    passing + lasting.iter().map(|&value| registers(func.ty(value))).sum::<u32>()
}
