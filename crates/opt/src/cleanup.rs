//! Scalar clean-up after the loop passes. The front end has done the thorough version, so these
//! passes only remove what heliac's own transformations leave behind.

mod branches;
mod common;
mod dead;
mod hoist;
mod simplify;

pub use branches::simplify_branches;
pub use common::merge_common_values;
pub use dead::remove_dead_code;
pub use hoist::{hoist_invariants, is_speculatable};
pub use simplify::{simplified, simplify};

use crate::Scope;
use common::Merged;
use heliac_ir::{Function, ModuleInfo};

/// Every clean-up but hoisting. Preheaders stay; exit blocks and closed form may not.
pub fn clean_up(func: &mut Function, module: &ModuleInfo) {
    clean_up_in(func, module, Scope::Function);
}

pub fn clean_up_in(func: &mut Function, module: &ModuleInfo, scope: Scope) {
    const MAX_ROUNDS: usize = 4;
    let mut may_repeat_values = true;
    for _ in 0..MAX_ROUNDS {
        let simplified = simplify::simplify_in(func, scope);
        let reshaped = branches::simplify_branches_in(func, scope);
        if !(may_repeat_values || simplified || reshaped) {
            break;
        }
        let merged = common::merge_common_values_in(func, module, scope);
        if merged == Merged::Nothing && !reshaped {
            break;
        }
        may_repeat_values = merged == Merged::OperandsOfPhis;
    }
    remove_dead_code(func);
}
