//! Lets the vectoriser price its best plans with the back end.

use heliac_ir::{Block, Flags, Function, ModuleInfo, Table, print_function};
use heliac_target::Subtarget;
use heliac_vectorize::{BlockPrice, Pricer};
use rustc_hash::FxHashMap;
use std::cell::RefCell;

/// A program's text, and what that leaves out of how often each block runs.
type Key = (String, Vec<(Flags, Option<u32>)>);

fn key(func: &Function, module: &ModuleInfo) -> Key {
    let hints = |block: Block| {
        let end = &func.inst(func.terminator(block)).details;
        (end.flags, end.loop_hints.as_ref().and_then(|hints| hints.most_passes))
    };
    (print_function(func, module), func.blocks().map(hints).collect())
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
        let entry = known.entry(key(func, module));
        let in_order = entry.or_insert_with(|| self.estimate(func, module)).as_ref()?;
        let mut prices = Table::default();
        func.blocks().zip(in_order).for_each(|(block, &price)| prices[block] = price);
        Some(prices)
    }
}
