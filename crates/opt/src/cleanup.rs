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

use heliac_ir::{Function, ModuleInfo};

/// Every clean-up but hoisting. Preheaders stay; exit blocks and closed form may not.
pub fn clean_up(func: &mut Function, module: &ModuleInfo) {
    const MAX_ROUNDS: usize = 4;
    for _ in 0..MAX_ROUNDS {
        simplify(func);
        let reshaped = simplify_branches(func);
        if !(merge_common_values(func, module) | reshaped) {
            break;
        }
    }
    remove_dead_code(func);
}
