//! Rewriting any IR into the subset that the selector handles. The result is still valid LLVM IR
//! with the same meaning, so it can be run through another compiler to check it.
//!
//! What is left afterwards:
//!
//! - Integers of 1 to 32 bits, and `i64`, with the plain operations, except 64-bit division. Loads
//!   and stores of 1, 8, 16, 32 and 64 bits. On `i32` only: minimum, maximum, `abs`, counting and
//!   reversing bits, funnel shifts that rotate or have a constant amount, adding and subtracting
//!   with overflow, and with the DSP extension signed saturation.
//! - Floats of any type are moved, loaded, stored, selected and passed. They are computed with
//!   only where the core has an instruction.
//! - With Helium, 128-bit vectors and predicates, with the lane-wise operations that Helium has.
//!   Lanes of 64 bits are only moved. A narrower vector exists only between a load and its
//!   extension, or between a truncation and its store.
//! - Aggregates only as arguments and results, with `extractvalue` and `insertvalue`.
//! - A `switch` only as a jump table: on an `i32`, with every case from 0 up.

mod abi;
mod aggregates;
mod atomics;
mod blocks;
mod conversions;
mod emit;
mod exceptions;
mod floats;
mod goto_outputs;
mod integers;
mod lifetimes;
mod long_jumps;
mod memory;
mod register_outputs;
pub(crate) mod secure;
mod stack;
mod support;
mod switches;
mod vectors;
mod wide;

pub(crate) use stack::is_guarded_block;
pub use support::{check_module, discouraged_calls, tables};

use crate::Error;
use emit::Emit;
use heliac_ir::{Function, Id, ModuleInfo, Value};
use heliac_target::{Features, Subtarget};

/// What the rules may ask about the core and the user's wishes.
#[derive(Clone, Copy)]
struct Target<'a> {
    subtarget: &'a Subtarget,
    for_size: bool,
}

impl Target<'_> {
    fn has(self, features: Features) -> bool {
        self.subtarget.has(features)
    }
}

/// Writes a replacement before an instruction, or gives `None` to leave it. An instruction
/// without a result is replaced by any value, such as [`Emit::nothing`].
type Rule = fn(&mut Emit, Value) -> Option<Value>;

/// The rules that need no change of representation, and so work on values of any type. They run
/// again after vectors are split, so what they make of legal vectors must be legal.
const RULES: &[Rule] = &[
    support::drop_hint,
    aggregates::split,
    atomics::expand,
    blocks::expand,
    vectors::idiom,
    vectors::read_mask,
    vectors::permute,
    vectors::rearrange,
    vectors::expand,
    memory::reshape,
    integers::expand,
    conversions::expand,
    floats::expand,
];

pub fn run(
    func: &mut Function,
    module: &ModuleInfo,
    subtarget: &Subtarget,
    for_size: bool,
) -> Result<(), Error> {
    let target = Target { subtarget, for_size };
    heliac_opt::canonical::remove_unreachable_blocks(func);
    support::settle_questions(func);
    goto_outputs::lower(func);
    register_outputs::lower(func);
    support::check(func, module, target)?;
    exceptions::lower(func, target);
    long_jumps::protect_floats(func, subtarget);
    secure::distrust_arrivals(func);
    stack::arrange(func, target);
    abi::rewrite_signatures(func, target);
    rewrite(func, target);
    if vectors::split(func, target)? {
        rewrite(func, target);
    }
    switches::lower(func, target);
    if wide::split(func, target)? {
        rewrite(func, target);
    }
    Ok(())
}

/// Applies the rules until none matches, and removes what that leaves unused.
fn rewrite(func: &mut Function, target: Target) {
    let mut pending: Vec<Value> = func.all_insts().collect();
    while !pending.is_empty() {
        let first_new = func.value_count();
        for inst in pending {
            if func.block_of(inst).is_none() {
                continue;
            }
            let mut emit = Emit::before(func, inst, target);
            if let Some(new) = RULES.iter().find_map(|rule| rule(&mut emit, inst)) {
                func.replace(inst, new);
            }
        }
        let new = (first_new..func.value_count()).map(Value::from_index);
        pending = new.filter(|&value| func.block_of(value).is_some()).collect();
    }
    aggregates::forward_members(func);
    for inst in func.all_insts().collect::<Vec<_>>() {
        func.remove_if_dead(inst);
    }
}

/// The instructions, with each after the definitions of its operands, except for phis.
fn in_definition_order(func: &Function) -> Vec<Value> {
    func.reverse_postorder().into_iter().flat_map(|block| func.insts(block)).collect()
}
