//! Removes from loops the inline assembly that is only a comment. Libraries write such marks for
//! those who read their assembly, and each would keep all code from moving past it.
//!
//! A loop that touches no memory keeps them, since it may be a delay that they alone keep alive.
//! So does empty assembly, which is written to be a barrier.

use crate::Context;
use heliac_analysis::LoopForest;
use heliac_ir::{Function, Op, Value};

pub fn remove(func: &mut Function, _: &mut Context) {
    let comments: Vec<Value> = func.all_insts().filter(|&inst| is_comment(func, inst)).collect();
    if comments.is_empty() {
        return;
    }
    let forest = LoopForest::new(func);
    for comment in comments {
        let is_access = |inst| matches!(func.inst(inst).op, Op::Load(_) | Op::Store(_));
        let lp = forest.loop_of_value(func, comment);
        if lp.is_some_and(|lp| forest.insts(func, lp).any(is_access))
            && func.may("removed a comment", comment)
        {
            func.remove(comment);
        }
    }
}

pub(crate) fn is_comment(func: &Function, inst: Value) -> bool {
    let Op::Asm(asm) = func.inst(inst).op else { return false };
    let mut lines = asm.text.lines().map(str::trim).filter(|line| !line.is_empty()).peekable();
    asm.constraints.is_empty()
        && !asm.is_goto
        && lines.peek().is_some()
        && lines.all(|line| ["#", "@", "//"].iter().any(|mark| line.starts_with(mark)))
}
