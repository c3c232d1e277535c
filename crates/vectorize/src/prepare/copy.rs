//! A second copy of a nest, for the calls in which some of its invariants have given values.
//!
//! ```text
//! nest(n)   =>   if (n == 3) nest(3) else nest(n)
//! ```
//!
//! Until the copy is settled its guard has a part that nothing can see through. So no pass draws a
//! conclusion in the original from the guard's failing, and the copy may yet be left for it.

use heliac_analysis::{Loop, LoopForest};
use heliac_ir::{
    BinOp, Block, Builder, CloneMap, Function, IntPred, Intrinsic, MdKind, Op, Position, Type,
    Value,
};
use rustc_hash::FxHashMap;

/// How many instructions outside the nest may lie between an invariant and a use of it.
const MAX_DEPTH: u32 = 6;

/// An invariant, and the constant that it equals.
pub type Fact = (Value, i128);

pub struct NestCopy {
    pub map: CloneMap,
    branch: Value,
    undecided: Value,
}

impl NestCopy {
    /// The nest is canonical and closed.
    pub fn new(func: &mut Function, forest: &LoopForest, root: Loop, facts: &[Fact]) -> Self {
        let (blocks, exits) = (forest.blocks(root), forest.exit_edges(func, root));
        assert!(
            !blocks.iter().any(|&block| func.is_address_taken(block)),
            "a computed `goto` in the copy would lead into the original"
        );
        let guard = forest.preheader(func, root).expect("the nest is canonical");
        let original = func.split_edge(guard, blocks[0]);
        let (entry, mut map) = (func.add_block_after(guard), CloneMap::default());
        map.blocks.insert(original, entry);
        func.clone_blocks(blocks, entry, &mut map);
        for (inside, outside) in exits {
            for phi in func.phis(outside).collect::<Vec<_>>() {
                let value = func.inst(phi).incoming(inside).expect("a phi lists each predecessor");
                func.set_incoming(phi, map.block(inside), map.value(value));
            }
        }
        let (branch, origin) = (func.terminator(guard), forest.origin(func, root));
        let mut b = Builder::at_end(func, entry);
        b.origin = origin;
        b.br(map.block(blocks[0]));

        let mut b = Builder::before(func, branch);
        let unknown = b.poison(Type::I1);
        let undecided = b.op(Op::Freeze, &[unknown], Type::I1);
        let mut holds = undecided;
        for &(value, constant) in facts {
            // The nest itself may never look at a value that is poison.
            let frozen = b.op(Op::Freeze, &[value], b.ty(value));
            let is_it = b.icmp_imm(IntPred::Eq, frozen, constant);
            holds = b.binary(BinOp::And, holds, is_it);
        }
        func.edit(branch, |jump| {
            (jump.op, jump.args) = (Op::CondBr, [holds][..].into());
            jump.blocks = [entry, original][..].into();
        });
        let copied: Vec<Block> = blocks.iter().map(|&block| map.block(block)).collect();
        forget_scopes(func, &copied);
        substitute(func, entry, &copied, facts);
        Self { map, branch, undecided }
    }

    /// The block that leads into the original.
    pub fn way_round(&self, func: &Function) -> Block {
        func.inst(self.branch).blocks[1]
    }

    pub fn settle(&self, func: &mut Function) {
        let holds = func.int(Type::I1, 1);
        func.replace(self.undecided, holds);
    }
}

/// Scopes that the nest declares would be declared twice.
fn forget_scopes(func: &mut Function, blocks: &[Block]) {
    let insts: Vec<Value> = blocks.iter().flat_map(|&block| func.insts(block)).collect();
    let declares = |&inst: &Value| func.as_intrinsic(inst, Intrinsic::NoAliasScopeDecl).is_some();
    if !insts.iter().any(declares) {
        return;
    }
    for inst in insts {
        let metadata = &mut func.details_mut(inst).metadata;
        metadata.retain(|(kind, _)| !matches!(kind, MdKind::AliasScope | MdKind::NoAlias));
    }
}

fn substitute(func: &mut Function, entry: Block, blocks: &[Block], facts: &[Fact]) {
    let mut known = FxHashMap::default();
    for &(value, constant) in facts {
        known.insert(value, func.int(func.ty(value), constant));
    }
    let insts: Vec<Value> = blocks.iter().flat_map(|&block| func.insts(block)).collect();
    for inst in insts.into_iter().filter(|_| !facts.is_empty()) {
        for (index, arg) in func.args(inst).to_vec().into_iter().enumerate() {
            if func.block_of(arg).is_none_or(|block| !blocks.contains(&block)) {
                let special = specialised(func, entry, &mut known, arg, 0);
                func.set_arg(inst, index, special);
            }
        }
    }
}

/// A value from outside the nest, computed again in `entry` if the facts bear on it.
fn specialised(
    func: &mut Function,
    entry: Block,
    known: &mut FxHashMap<Value, Value>,
    value: Value,
    depth: u32,
) -> Value {
    use Intrinsic::{SMax, SMin, UMax, UMin};
    if let Some(&special) = known.get(&value) {
        return special;
    }
    let is_arithmetic = matches!(
        func.op(value),
        Some(Op::Binary(_) | Op::Cast(_) | Op::ICmp(_) | Op::Select | Op::Gep(_))
            | Some(Op::Intrinsic(SMax | SMin | UMax | UMin))
    );
    if !is_arithmetic || depth == MAX_DEPTH {
        return value;
    }
    let mut inst = func.inst(value).clone();
    inst.args.iter_mut().for_each(|arg| *arg = specialised(func, entry, known, *arg, depth + 1));
    let special = if inst.args[..] == *func.args(value) {
        value
    } else {
        inst.details.name = None;
        func.insert(Position::Before(func.terminator(entry)), inst, func.ty(value))
    };
    known.insert(value, special);
    special
}
