//! What a vector program costs. Each of its blocks is timed, and the times are
//! weighted by how often the blocks run, for long and for short loops.

mod throughput;

use crate::lower::{Frequencies, Program};
use heliac_analysis::LoopForest;
use heliac_ir::{Block, Function, ModuleInfo, Table};
use heliac_opt::expect::Trips;
use heliac_opt::{Context, Pass, cleanup};
use rustc_hash::FxHashMap;

/// One pass through a block, as the back end would compile it.
#[derive(Clone, Copy, PartialEq, Debug, Default)]
pub struct BlockPrice {
    pub cycles: f64,
    pub bytes: u32,
    /// The bytes of stack that it needs: for spills, and for the vector registers that it must save.
    pub stack: u32,
}

/// A back end that can select, schedule and allocate a function without emitting it.
pub trait Pricer {
    /// `None` if it cannot compile the function.
    fn price(&self, func: &Function, module: &ModuleInfo) -> Option<Table<Block, BlockPrice>>;
}

/// How much each case counts.
const WEIGHTS: [f64; 4] = [0.4, 0.35, 0.15, 0.1];
/// The cycles and bytes of the code around any nest, which a plan cannot save.
const AROUND: Price = Price { cycles: Trips([10.0; 4]), bytes: 60.0, stack: 0.0 };
/// How many bytes of code a byte of stack counts as.
const STACK_WEIGHT: f64 = 0.5;

/// A guess at the cycles of a library routine, such as `cosf`.
const CALL: f64 = 60.0;

#[derive(Clone, Copy, PartialEq, Debug, Default)]
pub struct Price {
    pub cycles: Trips,
    pub bytes: f64,
    pub stack: f64,
}

impl Price {
    /// Lower is better. On a logarithmic scale, so that growth must be in proportion to the gain:
    /// twice the bytes need 2 to the `size_weight` times the speed.
    pub fn score(self, size_weight: f64) -> f64 {
        let cycles = self.cycles.zip(AROUND.cycles, |own, around| (own.max(0.0) + around).ln());
        cycles.times(Trips(WEIGHTS)).0.iter().sum::<f64>()
            + size_weight * (self.bytes + STACK_WEIGHT * self.stack + AROUND.bytes).ln()
    }

    /// The ratio of its cycles to those of `other`, for the longest and for the shortest loops.
    pub fn relative_to(self, other: Self) -> [f64; 2] {
        [0, 3].map(|case| self.cycles.0[case] / other.cycles.0[case])
    }

    /// This price, with `other` added `times` over and its bytes once. The two share their stack.
    pub fn plus(self, other: Self, times: Trips, sign: f64) -> Self {
        let cycles = self.cycles.zip(other.cycles.times(times), |a, b| a + sign * b);
        Self { cycles, bytes: self.bytes + sign * other.bytes, stack: self.stack.max(other.stack) }
    }
}

/// A program that has been cleaned up, as it would be in its function.
pub struct Trial {
    func: Function,
    /// The time spent in library routines.
    library: Price,
    frequencies: Frequencies,
}

impl Trial {
    pub fn new(program: Program, is_nest: bool, cx: &Context) -> Self {
        let (Program { mut func, mut frequencies, has_single_pass, .. }, module) =
            (program, cx.module);
        cleanup::remove_dead_code(&mut func);
        cleanup::simplify(&mut func);
        cleanup::merge_common_values(&mut func, module);
        if has_single_pass && is_nest {
            cleanup::clean_up(&mut func, module);
            cleanup::hoist_invariants(&mut func, module, cx.scope);
        }
        frequencies.retain(|(block, _)| !func.is_removed(*block));
        let calls = |block: Block| {
            func.insts(block).filter(|&inst| cx.target.becomes_call(&func, inst)).count()
        };
        let called = |&(block, frequency): &(Block, Trips)| {
            (BlockPrice { cycles: CALL * calls(block) as f64, ..BlockPrice::default() }, frequency)
        };
        let library = total(frequencies.iter().map(called));
        Self { func, frequencies, library }
    }

    /// From the throughput of each instruction. It is quick, and misses stalls.
    pub fn rough_price(&self, cx: &Context) -> Price {
        let forest = LoopForest::new(&self.func);
        total(self.frequencies.iter().map(|&(block, frequency)| {
            (throughput::price(&self.func, &forest, block, cx.target), frequency)
        }))
        .plus(self.library, Trips::ONCE, 1.0)
    }

    /// From the back end, after the passes that shape its loops.
    pub fn exact_price(mut self, cx: &Context, pricer: &dyn Pricer) -> Option<Price> {
        let mut scratch = Context::new(cx.module, cx.target, cx.options);
        for pass in ["gathers", "hardware-loops", "order-vectors", "canonical-loops"]
            .into_iter()
            .filter_map(Pass::named)
        {
            pass.run(&mut self.func, &mut scratch);
        }
        cleanup::remove_dead_code(&mut self.func);
        let prices = pricer.price(&self.func, cx.module)?;
        let known: FxHashMap<Block, Trips> = self.frequencies.into_iter().collect();
        // A block that a pass has added runs no more often than its neighbours.
        let frequency = |block: Block| {
            let neighbours =
                self.func.predecessors(block).iter().chain(self.func.successors(block));
            let least = neighbours
                .filter_map(|other| known.get(other).copied())
                .reduce(|a, b| a.zip(b, f64::min));
            known.get(&block).copied().or(least).unwrap_or_default()
        };
        Some(total(self.func.blocks().map(|block| (prices[block], frequency(block)))).plus(
            self.library,
            Trips::ONCE,
            1.0,
        ))
    }
}

fn total(blocks: impl Iterator<Item = (BlockPrice, Trips)>) -> Price {
    blocks.fold(Price::default(), |sum, (block, frequency)| {
        sum.plus(
            Price {
                cycles: Trips([block.cycles; 4]),
                bytes: block.bytes.into(),
                stack: block.stack.into(),
            },
            frequency,
            1.0,
        )
    })
}
