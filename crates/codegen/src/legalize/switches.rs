//! `switch` as a search tree whose leaves are comparisons, bit tests and jump tables.

use super::{Emit, Target};
use heliac_ir::{Block, Function, Inst, IntPred, Op, Position, Type, Value};
use indexmap::IndexSet;

/// Fewer ranges than this are faster compared one by one.
const MIN_TABLE_RANGES: usize = 4;
const MAX_TABLE_ENTRIES: u128 = 4096;

/// Consecutive values that go to one block.
#[derive(Clone, Copy)]
struct Range {
    low: i128,
    high: i128,
    to: Block,
}

pub(super) fn lower(func: &mut Function, target: Target) {
    for block in func.blocks().collect::<Vec<_>>() {
        let switch = func.terminator(block);
        if func.inst(switch).op == Op::Switch {
            lower_one(&mut Emit::before(func, switch, target), block, switch);
        }
    }
    // A default that is never taken may have lost its last edge.
    heliac_opt::canonical::remove_unreachable_blocks(func);
}

fn lower_one(e: &mut Emit, block: Block, switch: Value) {
    let (inst, _) = e.read(switch);
    let (bits, default) = (e.ty(inst.args[0]).bits(), inst.blocks[0]);
    // Zero-extension is the cheaper, and a narrow selector is usually an unsigned one.
    let selector = e.fit(inst.args[0], bits.max(32));
    e.func.remove(switch);
    e.enter(block);
    let first = e.func.insts(default).find(|&first| e.func.inst(first).op != Op::Phi);
    let mut tree = Tree {
        selector,
        default,
        is_exhaustive: first.is_some_and(|first| e.func.inst(first).op == Op::Unreachable),
        may_tabulate: bits <= 32 && e.func.signature.attrs.string("no-jump-tables") != Some("true"),
        blocks: vec![block],
    };
    let cases = inst.args.iter().copied().zip(inst.blocks.iter().copied()).skip(1);
    let cases = cases.filter(|&(_, to)| to != default);
    if bits > 64 {
        for (case, to) in cases {
            let equal = e.cmp(IntPred::Eq, selector, case);
            tree.leave_if(e, equal, to);
        }
        e.br(default);
    } else {
        let number = |case| {
            if bits < 32 { e.func.as_uint(case).map(|n| n as i128) } else { e.func.as_int(case) }
        };
        let single = |(case, to)| number(case).map(|low| Range { low, high: low, to });
        let mut ranges: Vec<Range> = cases.filter_map(single).collect();
        ranges.sort_by_key(|range| range.low);
        ranges.dedup_by(|next, last| {
            let continues = last.to == next.to && last.high + 1 == next.low;
            last.high = if continues { next.high } else { last.high };
            continues
        });
        tree.search(e, &ranges);
    }
    let made: IndexSet<Block> = tree.blocks.into_iter().collect();
    for to in inst.blocks.iter().copied().collect::<IndexSet<Block>>() {
        let phis = e.func.phis(to).filter_map(|phi| Some((phi, e.func.inst(phi).incoming(block)?)));
        let phis: Vec<(Value, Value)> = phis.collect();
        e.func.remove_incoming(to, block);
        for from in e.func.predecessors(to).to_vec().into_iter().filter(|from| made.contains(from))
        {
            phis.iter().for_each(|&(phi, value)| e.func.set_incoming(phi, from, value));
        }
    }
}

struct Tree {
    selector: Value,
    default: Block,
    /// The default is never taken.
    is_exhaustive: bool,
    may_tabulate: bool,
    blocks: Vec<Block>,
}

impl Tree {
    fn new_block(&mut self, e: &mut Emit) -> Block {
        let current = e.func.block_at(e.at);
        let block = e.func.add_block_after(current);
        self.blocks.push(block);
        block
    }

    /// Branches to `to` if `condition` holds, and goes on writing in a new block.
    fn leave_if(&mut self, e: &mut Emit, condition: Value, to: Block) {
        let next = self.new_block(e);
        e.cond_br(condition, to, next);
        e.at = Position::End(next);
    }

    fn search(&mut self, e: &mut Emit, ranges: &[Range]) {
        let (Some(first), Some(last)) = (ranges.first(), ranges.last()) else {
            e.br(self.default);
            return;
        };
        let span = (last.high - first.low + 1) as u128;
        let targets: IndexSet<Block> = ranges.iter().map(|range| range.to).collect();
        let entries_for_each = if e.target.for_size { 4 } else { 10 };
        let is_dense = span <= MAX_TABLE_ENTRIES.min(entries_for_each * ranges.len() as u128);
        let is_word = e.ty(self.selector) == Type::I32;
        if is_word && span <= 32 && targets.len() <= 2 && ranges.len() > 2 * targets.len() {
            self.test_bits(e, ranges, &targets);
        } else if ranges.len() < MIN_TABLE_RANGES {
            self.compare_each(e, ranges);
        } else if self.may_tabulate && is_dense {
            self.tabulate(e, ranges, span as i128);
        } else {
            // The widest gap near the middle keeps dense runs together.
            let middle = ranges.len() / 4 + 1..=ranges.len() * 3 / 4;
            let merit = |&at: &usize| {
                (ranges[at].low - ranges[at - 1].high, -(at.abs_diff(ranges.len() / 2) as i64))
            };
            let (below, above) = ranges.split_at(middle.max_by_key(merit).unwrap_or(1));
            let (upper, lower) = (self.new_block(e), self.new_block(e));
            let is_below = e.cmp(IntPred::Slt, self.selector, above[0].low);
            e.cond_br(is_below, lower, upper);
            for (block, half) in [(lower, below), (upper, above)] {
                e.enter(block);
                self.search(e, half);
            }
        }
    }

    /// Sends control to the first block whose test holds.
    fn chain<T: Copy>(
        &mut self,
        e: &mut Emit,
        tests: &[(T, Block)],
        test: impl Fn(&mut Emit, T) -> Value,
    ) {
        let (tests, otherwise) = match tests {
            [rest @ .., (_, last)] if self.is_exhaustive => (rest, *last),
            _ => (tests, self.default),
        };
        let Some((&(last, last_to), rest)) = tests.split_last() else {
            e.br(otherwise);
            return;
        };
        for &(item, to) in rest {
            let holds = test(e, item);
            self.leave_if(e, holds, to);
        }
        let holds = test(e, last);
        e.cond_br(holds, last_to, otherwise);
    }

    fn compare_each(&mut self, e: &mut Emit, ranges: &[Range]) {
        let selector = self.selector;
        let tests: Vec<(Range, Block)> = ranges.iter().map(|&range| (range, range.to)).collect();
        self.chain(e, &tests, |e, Range { low, high, .. }| {
            if low == high {
                return e.cmp(IntPred::Eq, selector, low);
            }
            let distance = e.sub(selector, low);
            e.cmp(IntPred::Ule, distance, high - low)
        });
    }

    fn test_bits(&mut self, e: &mut Emit, ranges: &[Range], targets: &IndexSet<Block>) {
        let (low, high) = (ranges[0].low, ranges[ranges.len() - 1].high);
        let base = if low >= 0 && high < 32 { 0 } else { low };
        let index = e.sub(self.selector, base);
        if !self.is_exhaustive {
            let is_outside = e.cmp(IntPred::Ugt, index, high - base);
            self.leave_if(e, is_outside, self.default);
        }
        let one = e.i32(1);
        let bit = e.shl(one, index);
        let members = |&to: &Block| {
            let values = ranges
                .iter()
                .filter(|range| range.to == to)
                .flat_map(|range| range.low..=range.high);
            (values.map(|value| 1_i128 << (value - base)).sum(), to)
        };
        self.chain(
            e,
            &targets.iter().map(members).collect::<Vec<(i128, Block)>>(),
            |e, members| {
                let found = e.and(bit, members);
                e.cmp(IntPred::Ne, found, 0)
            },
        );
    }

    fn tabulate(&mut self, e: &mut Emit, ranges: &[Range], span: i128) {
        let low = ranges[0].low;
        // A few more entries are cheaper than a subtraction.
        let base = if (0..=2).contains(&low) { 0 } else { low };
        let index = e.sub(self.selector, base);
        let mut table = Inst::new(Op::Switch, &[index]).with_blocks(&[self.default]);
        for entry in 0..span + low - base {
            table.args.push(e.int(Type::I32, entry));
            table.blocks.push(self.default);
        }
        for range in ranges {
            table.blocks[(range.low - base + 1) as usize..=(range.high - base + 1) as usize]
                .fill(range.to);
        }
        e.insert(table, Type::Void);
    }
}
