//! Printing the records of variables, wherever an instruction's state differs from the last one's.

use super::Printer;
use super::instructions::Names;
use crate::verify::Dominance;
use crate::{Binding, Block, Function, Input, Op, StateId, Table, Value, Variables, Viewpoint};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

/// A binding in terms of the function's present values. Without inputs it ends another.
#[derive(Clone, PartialEq)]
pub(super) struct Record<'a> {
    binding: &'a Binding,
    inputs: SmallVec<[Input; 1]>,
}

struct Planner<'a> {
    func: &'a Function,
    variables: &'a Variables,
    dominance: Dominance,
    /// The instructions of the present block that have been passed.
    is_passed: Table<Value, bool>,
}

impl<'a> Planner<'a> {
    fn resolve(&self, binding: &'a Binding, state: StateId, block: Block) -> Option<Record<'a>> {
        let is_available = |&value: &Value| match self.func.block_of(value) {
            Some(home) if home == block => self.is_passed[value],
            Some(home) if self.func.inst(value).is_terminator() => self
                .func
                .successors(home)
                .first()
                .is_some_and(|&next| self.dominance.holds(next, block)),
            Some(home) => self.dominance.holds(home, block),
            None => true,
        };
        let present = |input: &Input| match *input {
            Input::Value(value) => {
                let from = Viewpoint { copies: self.variables.copies(state), loops_left: 0 };
                let values = self.func.present_values(value, from);
                values.into_iter().find(is_available).map(Input::Value)
            }
            _ => Some(input.clone()),
        };
        Some(Record { binding, inputs: binding.inputs.iter().map(present).collect::<Option<_>>()? })
    }

    /// All that is known in a state, in the order of the variables.
    fn known(&self, state: StateId, block: Block) -> Vec<Record<'a>> {
        let bindings = self.variables.all().flat_map(|(id, _)| self.variables.bindings(state, id));
        bindings.filter_map(|binding| self.resolve(binding, state, block)).collect()
    }
}

/// Whether a list in the order of the variables has a record that passes a test.
fn has(list: &[Record<'_>], like: &Record<'_>, test: impl Fn(&Record<'_>) -> bool) -> bool {
    let start = list.partition_point(|own| own.binding.variable < like.binding.variable);
    list[start..].iter().take_while(|own| own.binding.variable == like.binding.variable).any(test)
}

/// The records that make `new` hold, after any one of `olds`.
fn changes<'a>(olds: &[&[Record<'a>]], new: &[Record<'a>]) -> Vec<Record<'a>> {
    let holds = |list: &[Record<'_>], record: &Record<'_>| {
        has(list, record, |own| own.binding == record.binding && own.inputs == record.inputs)
    };
    let mut changes: Vec<Record<'a>> = Vec::new();
    // What only some predecessors know ends by itself.
    for old in olds.first().into_iter().copied().flatten() {
        let is_overwritten = has(new, old, |own| own.binding.overlaps(old.binding));
        if !is_overwritten && olds.iter().all(|list| holds(list, old)) {
            changes.push(Record { binding: old.binding, inputs: SmallVec::new() });
        }
    }
    let is_new =
        |record: &&Record<'a>| olds.is_empty() || !olds.iter().all(|list| holds(list, record));
    changes.extend(new.iter().filter(is_new).cloned());
    changes
}

/// The records that go before each instruction.
pub(super) fn plan(func: &Function) -> FxHashMap<Value, Vec<Record<'_>>> {
    let mut records: FxHashMap<Value, Vec<Record<'_>>> = FxHashMap::default();
    let is_whole = || func.blocks().all(|block| func.try_terminator(block).is_some());
    let Some(variables) = func.variables.as_deref().filter(|_| is_whole()) else { return records };
    let (dominance, is_passed) = (Dominance::new(func), Table::default());
    let mut planner = Planner { func, variables, dominance, is_passed };
    let mut leaving: Table<Block, Vec<Record<'_>>> = Table::default();
    let mut firsts = Vec::new();
    for block in func.reverse_postorder() {
        let (mut known, mut last): (Option<Vec<Record<'_>>>, _) = (None, None);
        for inst in func.insts(block) {
            let data = func.inst(inst);
            let state = data.details.origin.source.map(|source| source.state.0);
            let opens = matches!(data.op, Op::Phi | Op::LandingPad(_));
            if let Some(state) = state.filter(|&state| !opens && last != Some(state)) {
                let new = planner.known(state, block);
                match &known {
                    Some(old) => _ = records.insert(inst, changes(&[old], &new)),
                    None => firsts.push((block, inst, new.clone())),
                }
                (known, last) = (Some(new), Some(state));
            }
            planner.is_passed[inst] = true;
        }
        // A block without locations passes on what its only predecessor knew, or else nothing.
        leaving[block] = known.unwrap_or_else(|| match func.predecessors(block) {
            [only] => leaving[*only].clone(),
            _ => {
                firsts.push((block, func.terminator(block), Vec::new()));
                Vec::new()
            }
        });
    }
    for (block, inst, new) in firsts {
        let olds: Vec<&[Record<'_>]> =
            func.predecessors(block).iter().map(|&from| &leaving[from][..]).collect();
        records.insert(inst, changes(&olds, &new));
    }
    let homes = variables.all().flat_map(|(id, _)| variables.homes(id));
    let homes = homes.filter_map(|home| planner.resolve(home, StateId::UNKNOWN, func.entry()));
    records.entry(func.terminator(func.entry())).or_default().extend(homes);
    records
}

impl Printer<'_> {
    pub(super) fn record(
        &mut self,
        names: &Names,
        Record { binding, inputs }: &Record<'_>,
    ) -> String {
        let variables = names.func.variables.as_deref().expect("the function has records");
        let operand = |input: &Input| match input {
            Input::Value(value) => self.operands(names, &[*value]),
            Input::Constant(constant) => self.typed_constant(constant),
        };
        let mut operands = inputs.iter().map(operand).collect::<Vec<_>>().join(", ");
        let mut words: Vec<String> =
            binding.expression.iter().map(|word| word.to_string()).collect();
        if inputs.is_empty() {
            (operands, words) = ("i1 poison".into(), Vec::new());
        } else if words.iter().any(|word| word == "DW_OP_LLVM_arg") {
            operands = format!("!DIArgList({operands})");
        }
        let fragment = binding.fragment.as_ref();
        words.extend(
            fragment.map(|bits| format!("DW_OP_LLVM_fragment, {}, {}", bits.start, bits.len())),
        );
        format!(
            "    #dbg_{}({operands}, {}, !DIExpression({}), {})\n",
            if binding.is_address && !inputs.is_empty() { "declare" } else { "value" },
            self.node(variables.variable(binding.variable).node),
            words.join(", "),
            self.node(binding.location.0),
        )
    }
}
