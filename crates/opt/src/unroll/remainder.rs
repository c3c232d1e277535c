//! Unrolls a loop whose latch has a trip count: a new loop runs whole groups of iterations without
//! tests between them, and the old one runs the rest.
//!
//! ```text
//! if (n / 4 != 0) do { body; body; body; body } while (--groups);
//! if (n % 4 != 0) do { body } while (--rest);
//! ```

use super::copy::Body;
use crate::expand::{self, Expander};
use heliac_analysis::Expr;
use heliac_ir::{
    BinOp, Block, Builder, CloneMap, Function, IntPred, MdKind, Position, Type, Value,
};

/// Gives each `(access, operand, address)` a pointer that is a phi, so that the remainder goes on
/// from where the unrolled loop ends and needs neither the bases nor an index.
pub(super) fn give_pointers(
    func: &mut Function,
    streams: &[(Value, usize, Expr)],
    expander: &mut Expander,
) {
    for (access, operand, address) in streams {
        let at = Position::Before(*access);
        let pointer = expander.expand(func, &address.plus(-address.constant()), at);
        let offset = func.int(Type::I32, address.constant().into());
        let address = expand::add(&mut Builder::new(func, at), pointer, offset);
        func.set_arg(*access, *operand, address);
    }
}

/// Makes `latch` stay in its loop, by the edge to `header`, on a new condition.
fn stay_if(func: &mut Function, latch: Block, header: Block, condition: Value) {
    func.edit(func.terminator(latch), |branch| {
        branch.args[0] = condition;
        branch.details.metadata.retain(|(kind, _)| *kind != MdKind::Prof);
        if branch.blocks[0] != header {
            branch.blocks.swap(0, 1);
        }
    });
}

fn count_down(func: &mut Function, (entering, header, latch): (Block, Block, Block), count: Value) {
    let mut builder = Builder::at_end(func, latch);
    let left = builder.phi(header, Type::I32, &[(entering, count)]);
    let next = builder.binary_imm(BinOp::Add, left, -1);
    let goes_on = builder.icmp_imm(IntPred::Ne, next, 0);
    func.set_incoming(left, latch, next);
    stay_if(func, latch, header, goes_on);
}

/// `count`, which is not zero, is how often the header runs unless another exit is taken.
pub(super) fn unroll(
    func: &mut Function,
    body: &mut Body,
    count: Value,
    factor: u32,
    straighten_remainder: bool,
) {
    let (entry, start) = (body.preheader, body.incoming(func, body.preheader));
    let exit = body.exits.iter().find(|exit| exit.0 == body.latch).expect("the latch leaves").1;
    let mut builder = Builder::at_end(func, entry);
    let (groups, rest) = match factor.is_power_of_two() {
        true => (
            builder.binary_imm(BinOp::LShr, count, factor.ilog2().into()),
            builder.binary_imm(BinOp::And, count, (factor - 1).into()),
        ),
        false => {
            let groups = builder.binary_imm(BinOp::UDiv, count, factor.into());
            let done = builder.binary_imm(BinOp::Mul, groups, factor.into());
            (groups, builder.binary(BinOp::Sub, count, done))
        }
    };
    let has_groups = builder.icmp_imm(IntPred::Ne, groups, 0);

    let preheader = func.split_edge(entry, body.header);
    func.remove_incoming(body.header, preheader);
    body.cursor = preheader;
    let (header, phis) = body.open_loop(func, preheader, &start);
    let mut copies: Vec<CloneMap> = vec![body.append(func, header, &phis)];
    for index in 1..factor as usize {
        let (map, state) = (&copies[index - 1], body.outgoing(func, &copies[index - 1]));
        body.settle(func, map, body.latch, false);
        let from = map.block(body.latch);
        copies.push(body.append(func, from, &state));
    }
    let last = &copies[copies.len() - 1];
    let (latch, reached) = (last.block(body.latch), body.outgoing(func, last));
    body.close_loop(func, last, header, &phis, factor);
    count_down(func, (preheader, header, latch), groups);

    let middle = func.split_edge(latch, exit);
    func.move_block_after(middle, body.cursor);
    let resume = func.add_block_after(middle);
    let mut builder = Builder::at_end(func, middle);
    let has_rest = builder.icmp_imm(IntPred::Ne, rest, 0);
    for (from, condition, targets) in
        [(entry, has_groups, [preheader, resume]), (middle, has_rest, [resume, exit])]
    {
        func.edit(func.terminator(from), |jump| {
            (jump.op, jump.blocks) = (heliac_ir::Op::CondBr, targets[..].into());
            jump.args.push(condition);
        });
    }
    Builder::at_end(func, resume).br(body.header);
    for ((phi, first), later) in body.phis(func).into_iter().zip(start).zip(reached) {
        let ty = func.ty(phi);
        let merged =
            Builder::at_end(func, resume).phi(resume, ty, &[(entry, first), (middle, later)]);
        func.set_incoming(phi, resume, merged);
    }
    (body.preheader, body.cursor) = (resume, resume);

    if !straighten_remainder {
        return count_down(func, (resume, body.header, body.latch), rest);
    }
    body.peel_with(func, factor - 1, |body, func, map, index| {
        if index + 2 == factor {
            return body.settle(func, map, body.latch, true);
        }
        let latch = map.block(body.latch);
        let goes_on = Builder::at_end(func, latch).icmp_imm(IntPred::Ne, rest, (index + 1).into());
        stay_if(func, latch, body.header, goes_on);
    });
}
