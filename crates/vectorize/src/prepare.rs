//! Rewrites of the IR that let more loops be lifted. Each holds whether or not a loop is then
//! vectorised, but most pay only if it is, and so are made on trial.

pub mod assembly;
pub mod blocks;
mod chosen;
pub mod copy;
pub mod fields;
pub mod inline;
pub mod members;
mod packed_bits;
pub mod reloads;
pub mod split;
mod totals;

use heliac_analysis::LoopForest;
use heliac_ir::Function;
use heliac_opt::Scope;

/// Gives the variables of each loop the shapes that [`crate::region::recurrence`] knows.
pub fn simplify_variables(func: &mut Function, forest: &LoopForest, scope: Scope) {
    for lp in scope.loops(forest) {
        reloads::restore_loads(func, forest, lp);
        chosen::carry_elements(func, forest, lp);
        totals::join_accumulators(func, forest, lp);
        packed_bits::place_fields(func, forest, lp);
    }
}
