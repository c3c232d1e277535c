//! From a finished machine function to assembly text.
//!
//! Blocks become a flat list of items. Constant pools are placed among them, and any branch that
//! does not reach takes a longer form, until nothing changes. Sizes are upper bounds, so what is in
//! range here is in range for the assembler.

mod call_frames;
mod frame_state;
mod handler_table;
mod items;
mod profile_notes;
mod ranges;
mod text;
mod unwind;

use crate::{CompiledFunction, Options, debug};
use heliac_ir::{Function, ModuleInfo};
use heliac_machine::{AsmBlock, AsmPiece, MachineFunction};

/// Any inline assembly may hold an `adr` or a load from a label, if only by a macro. These round pc
/// down to a word, and the assembler computes their offsets as if the section started at one.
fn may_round_pc(asm: &AsmBlock) -> bool {
    asm.pieces.iter().any(|piece| match piece {
        AsmPiece::Text(text) => !text.trim().is_empty(),
        _ => false,
    })
}

pub(crate) fn emit(
    func: &MachineFunction,
    module: &ModuleInfo,
    options: &Options,
    source: &Function,
) -> CompiledFunction {
    let items = ranges::settle(func, items::flatten(func));
    let has_pool = items.iter().any(|item| matches!(item, items::Item::Pool { .. }));
    let is_aligned = has_pool || func[func.order[0]].is_aligned;
    let describe = || debug::describe(func, source, module, options, &items::rows(func, &items));
    let (lines, description) = options.debug_info.then(describe).unzip();
    let mut text = text::write(func, module, options, lines, &items);
    if let Some(outline) = source.outline.as_ref().filter(|_| options.debug_info) {
        text += &profile_notes::write(func, outline, module, options.function_number);
    }
    CompiledFunction {
        text,
        align: if is_aligned || func.assembly.iter().any(may_round_pc) { 4 } else { 2 },
        frame_bytes: func.frame.bytes,
        variable_bytes: func.frame.variable_bytes(),
        frame_grows: func.frame.grows,
        description: description.map(Into::into),
        has_pipelined_loop: func.loops.iter().any(|lp| lp.is_pipelined),
        loops: if options.report_loops { crate::report::report_loops(func) } else { Vec::new() },
    }
}
