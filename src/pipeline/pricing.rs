//! Lets the vectoriser price its best plans with the back end.

use heliac_ir::{Block, Function, Inst, ModuleInfo, Table};
use heliac_target::Subtarget;
use heliac_vectorize::{BlockPrice, Pricer};
use rustc_hash::FxHashMap;
use std::cell::RefCell;
use std::hash::{DefaultHasher, Hash, Hasher};

/// A digest of all in a program that the back end looks at.
type Key = u64;

fn key(func: &Function) -> Key {
    let mut hasher = DefaultHasher::new();
    func.signature.hash(&mut hasher);
    for value in func.all_insts() {
        let Inst { op, args, blocks, details } = func.inst(value);
        (value, func.block_of(value), func.ty(value), op, args, blocks).hash(&mut hasher);
        (details.flags, details.align, &details.metadata, &details.loop_hints).hash(&mut hasher);
        args.iter().filter_map(|&arg| func.as_const(arg)).for_each(|arg| arg.hash(&mut hasher));
    }
    hasher.finish()
}

/// For one function, whose plans come up again if it is compiled again.
pub struct BackEnd {
    pub subtarget: Subtarget,
    /// For each program, the prices of its blocks in their order.
    known: RefCell<FxHashMap<Key, Option<Vec<BlockPrice>>>>,
}

impl BackEnd {
    pub fn new(subtarget: Subtarget) -> Self {
        Self { subtarget, known: RefCell::default() }
    }

    fn estimate(&self, func: &Function, module: &ModuleInfo) -> Option<Vec<BlockPrice>> {
        let estimates = heliac_codegen::estimate(func, module, &self.subtarget)?;
        let price = |block: Block| {
            let heliac_codegen::BlockEstimate { cycles, bytes, stack, .. } = estimates[block];
            BlockPrice { cycles, bytes, stack }
        };
        Some(func.blocks().map(price).collect())
    }
}

impl Pricer for BackEnd {
    fn price(&self, func: &Function, module: &ModuleInfo) -> Option<Table<Block, BlockPrice>> {
        let mut known = self.known.borrow_mut();
        let entry = known.entry(key(func));
        let in_order = entry.or_insert_with(|| self.estimate(func, module)).as_ref()?;
        let mut prices = Table::default();
        func.blocks().zip(in_order).for_each(|(block, &price)| prices[block] = price);
        Some(prices)
    }
}
