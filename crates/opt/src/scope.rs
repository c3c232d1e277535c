//! The part of a function that a pass works on.

use heliac_analysis::{Dominators, Loop, LoopForest};
use heliac_ir::{Block, Function};

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Scope {
    Function,
    /// The nest with this header, which is all that has changed since the passes last ran.
    Nest(Block),
}

impl Scope {
    /// In reverse postorder. A nest comes with the blocks that dominate it, which hold its inputs.
    pub fn blocks(self, func: &Function) -> Vec<Block> {
        let dominators = Dominators::new(func);
        let mut blocks = dominators.reverse_postorder().to_vec();
        if let Self::Nest(header) = self {
            blocks
                .retain(|&at| dominators.dominates(header, at) || dominators.dominates(at, header));
        }
        blocks
    }

    /// Each before the loops around it.
    pub fn loops(self, forest: &LoopForest) -> impl Iterator<Item = Loop> + '_ {
        forest.loops().filter(move |&lp| match self {
            Self::Function => true,
            Self::Nest(header) => forest.ancestors(lp).any(|outer| forest.header(outer) == header),
        })
    }
}
