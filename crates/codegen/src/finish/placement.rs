//! Orders the blocks so that the likeliest edges fall through.

use super::branches::remove_unreached;
use heliac_ir::{Id, Table};
use heliac_machine::{BlockId, Inst, MachineFunction, Opcode, Traits};
use smallvec::SmallVec;

/// The edges that could fall through, each with how often it is taken.
fn edges(func: &MachineFunction, rank: &Table<BlockId, usize>) -> Vec<(f32, BlockId, BlockId)> {
    let (predecessors, mut edges) = (func.predecessors(), Vec::new());
    for &from in &func.order {
        let (end, total) = (func[from].terminator(), func[from].frequency);
        let targets: SmallVec<[BlockId; 2]> = end.blocks().collect();
        match (end.op, &targets[..]) {
            (Opcode::BCond, &[a, b]) => {
                let is_own = |target: BlockId| predecessors[target.index()].len() == 1;
                let first = match (is_own(a), is_own(b)) {
                    (true, _) => func[a].frequency.min(total),
                    (_, true) => total - func[b].frequency.min(total),
                    _ => total / 2.0,
                };
                edges.extend([(first, from, a), (total - first, from, b)]);
            }
            (Opcode::JumpTable | Opcode::JumpTo, _) => {}
            // These can fall through only one way, and a jump costs more than a branch not taken.
            (_, &[.., last]) => edges.push((total * 1.01, from, last)),
            _ => {}
        }
    }
    // A loop's header stays at its top.
    edges.retain(|&(_, from, to)| rank[to] > rank[from]);
    edges.sort_by(|a, b| b.0.total_cmp(&a.0));
    edges
}

pub(crate) fn place_blocks(func: &mut MachineFunction) {
    let mut next: Table<BlockId, Option<BlockId>> = Table::default();
    let mut is_led: Table<BlockId, bool> = Table::default();
    let mut rank: Table<BlockId, usize> = Table::default();
    func.order.iter().enumerate().for_each(|(place, &block)| rank[block] = place);
    for (_, from, to) in edges(func, &rank) {
        if next[from].is_none() && !is_led[to] {
            (next[from], is_led[to]) = (Some(to), true);
        }
    }
    let mut heads: Vec<BlockId> =
        func.order.iter().copied().filter(|&block| !is_led[block]).collect();
    heads.sort_by_key(|&head| (func[head].frequency < 0.01, rank[head]));
    let chain = |head| std::iter::successors(Some(head), |&block| next[block]);
    func.order = heads.into_iter().flat_map(chain).collect();
    copy_tails(func);
}

/// Whether a copy of a block is better than a jump to it from `from`: it is short, and it returns
/// or goes round a loop. A block that is not copied falls through to where a copy must jump.
fn is_worth_copying(func: &MachineFunction, from: BlockId, block: BlockId) -> bool {
    let (insts, end) = (&func[block].insts, func[block].terminator());
    let bytes: u32 = insts.iter().map(Inst::size).sum();
    let is_header =
        |target| func[block].in_loop.is_some_and(|holder| func[holder].header == target);
    let repeats = end.op == Opcode::BCond && end.blocks().any(is_header) && !is_header(block);
    let most = match end.op {
        Opcode::Return | Opcode::PopReturn => {
            if func.for_size {
                2
            } else {
                12
            }
        }
        _ if repeats && !func.for_size && func[from].frequency * 16.0 >= func[block].frequency => {
            12
        }
        _ => 0,
    };
    insts.len() <= 4
        && bytes <= most
        && most > 0
        && !insts.iter().any(|inst| inst.is(Traits::ASSEMBLY))
}

fn copy_tails(func: &mut MachineFunction) {
    for place in 0..func.order.len() {
        let block = func.order[place];
        let end = func[block].terminator();
        let Some(target) = end.blocks().next().filter(|_| end.op == Opcode::B) else { continue };
        if func.order.get(place + 1) != Some(&target) && is_worth_copying(func, block, target) {
            let copy = func[target].insts.clone();
            func[block].insts.pop();
            func[block].insts.extend(copy);
        }
    }
    remove_unreached(func);
}
