//! The source's variables, and which value each has at each instruction.
//!
//! No instruction stands for a variable, so `-g` cannot change what a pass sees. Instead the source
//! location of each instruction names a *state*: its point in the function as that was read, where
//! the front end's records say what each variable holds. The state goes wherever the location goes.
//! A [`history`] of replaced and copied values then leads from those values to the present ones.

mod history;
mod recurrence;

pub use recurrence::{Derivation, Sum};

use crate::{Block, Constant, Function, Id, MdId, Op, Symbol, Table, Value, id_type};
use history::{History, Time};
use indexmap::IndexSet;
use recurrence::Recurrence;
use rustc_hash::{FxBuildHasher, FxHashMap};
use smallvec::SmallVec;
use std::ops::Range;
use std::sync::{Arc, OnceLock};

id_type!(
    /// A point of the function as it was read, in one of the copies that passes have made of it.
    StateId, "state"
);
id_type!(
    /// An index into [`Variables::all`].
    VariableId, "variable"
);

/// A note for the debugger. It is equal to any other, so that no decision can depend on it.
#[derive(Clone, Copy, Debug, Default)]
pub struct Aside<T>(pub T);

impl<T> PartialEq for Aside<T> {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

impl<T> Eq for Aside<T> {}

impl<T> std::hash::Hash for Aside<T> {
    fn hash<H: std::hash::Hasher>(&self, _: &mut H) {}
}

impl StateId {
    /// Nothing is known of any variable.
    pub const UNKNOWN: Self = Self(u32::MAX);
}

/// A `!DILocalVariable`, in one inlined copy of its function.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub struct Variable {
    pub node: MdId,
    pub inlined_at: Option<MdId>,
}

#[derive(Clone, PartialEq, Eq, Hash, Debug)]
pub enum Input {
    /// A value of the function as it was read.
    Value(Value),
    Constant(Constant),
}

/// What a variable, or a part of it, holds.
#[derive(Clone, PartialEq, Eq, Hash, Debug)]
pub struct Binding {
    pub variable: VariableId,
    /// The bits that it describes; `None` for all.
    pub fragment: Option<Range<u32>>,
    /// Empty if the value is not known.
    pub inputs: SmallVec<[Input; 1]>,
    /// The words of a `!DIExpression` over the inputs, without the fragment.
    pub expression: Vec<Symbol>,
    /// The expression gives the variable's address.
    pub is_address: bool,
    /// A `!DILocation` in the variable's scope.
    pub location: Aside<MdId>,
}

impl Binding {
    pub fn start(&self) -> u32 {
        self.fragment.as_ref().map_or(0, |bits| bits.start)
    }

    pub fn overlaps(&self, other: &Self) -> bool {
        let bits = self.fragment.as_ref().zip(other.fragment.as_ref());
        self.variable == other.variable
            && bits.is_none_or(|(a, b)| a.start < b.end && b.start < a.end)
    }
}

/// Indices into [`Records::bindings`], in the order of their variables and then of their bits.
type Environment = Vec<u32>;

/// What the front end said, which no pass changes.
#[derive(Debug)]
struct Records {
    original: Function,
    variables: Vec<Variable>,
    bindings: IndexSet<Binding, FxBuildHasher>,
    /// The binding of each record, in the order of the text.
    in_order: Vec<u32>,
    /// The places in `in_order` of each block's records, and of each variable's.
    of_block: Table<Block, Range<u32>>,
    of_variable: Table<VariableId, Vec<u32>>,
    /// The addresses that a variable has throughout the function.
    homes: Table<VariableId, Vec<u32>>,
    on_entry: OnceLock<Table<Block, Option<Arc<Environment>>>>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
struct State {
    block: Block,
    /// How many records of the text come before it.
    records: u32,
    copy: Copies,
}

/// Which copies an instruction has been part of: an index into the history.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug, Default)]
pub struct Copies(u32);

/// Where an instruction stands in relation to a value of the function as it was read.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug, Default)]
pub struct Viewpoint {
    pub copies: Copies,
    /// How many of the loops around the value it is outside of.
    pub loops_left: u32,
}

#[derive(Clone, Debug)]
pub struct Variables {
    records: Arc<Records>,
    states: Vec<State>,
    history: History,
}

/// Collects a function's records while it is read.
#[derive(Default)]
pub(crate) struct Recorder {
    variables: IndexSet<Variable, FxBuildHasher>,
    records: Vec<(Block, Binding)>,
    states: Vec<State>,
}

impl Recorder {
    pub fn variable(&mut self, variable: Variable) -> VariableId {
        VariableId::from_index(self.variables.insert_full(variable).0)
    }

    pub fn record(&mut self, block: Block, binding: Binding) {
        self.records.push((block, binding));
    }

    pub fn binding_mut(&mut self, record: usize) -> &mut Binding {
        &mut self.records[record].1
    }

    /// The state after the records so far.
    pub fn state(&mut self, block: Block) -> StateId {
        let state = State { block, records: self.records.len() as u32, copy: Copies::default() };
        if self.states.last() != Some(&state) {
            self.states.push(state);
        }
        StateId::from_index(self.states.len() - 1)
    }

    /// `is_wanted` tells whether a function without records is to be described all the same.
    pub fn finish(self, func: &Function, is_wanted: bool) -> Option<Box<Variables>> {
        if self.records.is_empty() && !is_wanted {
            return None;
        }
        let (bindings, in_order, of_block, of_variable, homes, on_entry) = Default::default();
        let (original, variables) = (func.clone(), self.variables.into_iter().collect());
        let mut all = Records {
            original,
            variables,
            bindings,
            in_order,
            of_block,
            of_variable,
            homes,
            on_entry,
        };
        let is_fixed = |value: Value| match func.op(value) {
            Some(Op::Alloca(_)) => {
                func.block_of(value) == Some(func.entry())
                    && func.as_const(func.args(value)[0]).is_some()
            }
            op => op.is_none(),
        };
        for (place, (block, binding)) in (0..).zip(self.records) {
            let is_home = binding.is_address
                && matches!(binding.inputs[..], [Input::Value(address)] if is_fixed(address));
            let (variable, (index, is_new)) = (binding.variable, all.bindings.insert_full(binding));
            all.in_order.push(index as u32);
            let first =
                if all.of_block[block].is_empty() { place } else { all.of_block[block].start };
            all.of_block[block] = first..place + 1;
            match is_home {
                true => all.homes[variable].extend(is_new.then_some(index as u32)),
                false => all.of_variable[variable].push(place),
            }
        }
        let (records, history) = (Arc::new(all), History::default());
        Some(Box::new(Variables { records, states: self.states, history }))
    }
}

impl Records {
    fn binding(&self, index: u32) -> &Binding {
        &self.bindings[index as usize]
    }

    /// The places in an environment of one variable's bindings.
    fn span(&self, environment: &[u32], variable: VariableId) -> Range<usize> {
        let start = environment.partition_point(|&own| self.binding(own).variable < variable);
        start
            ..start
                + environment[start..]
                    .partition_point(|&own| self.binding(own).variable == variable)
    }

    fn apply(&self, environment: &mut Environment, index: u32) {
        let new = self.binding(index);
        let span = self.span(environment, new.variable);
        let mut own: SmallVec<[u32; 4]> = environment[span.clone()].into();
        own.retain(|old| !self.binding(*old).overlaps(new));
        own.extend((!new.inputs.is_empty()).then_some(index));
        own.sort_by_key(|&index| self.binding(index).start());
        environment.splice(span, own);
    }

    /// For each block, the bindings that hold on every path to it.
    fn solve(&self) -> Table<Block, Option<Arc<Environment>>> {
        let func = &self.original;
        let mut entering: Table<Block, Option<Arc<Environment>>> = Table::default();
        let mut is_stale: Table<Block, bool> = Table::default();
        (entering[func.entry()], is_stale[func.entry()]) = (Some(Arc::default()), true);
        let order = func.reverse_postorder();
        while order.iter().any(|&block| is_stale[block]) {
            for &block in &order {
                let is_due = std::mem::take(&mut is_stale[block]);
                let Some(mut leaving) = entering[block].clone().filter(|_| is_due) else {
                    continue;
                };
                for place in self.of_block[block].clone() {
                    let index = self.in_order[place as usize];
                    if !self.homes[self.binding(index).variable].contains(&index) {
                        self.apply(Arc::make_mut(&mut leaving), index);
                    }
                }
                for &next in func.successors(block) {
                    is_stale[next] |= self.meet(&mut entering[next], &leaving);
                }
            }
        }
        entering
    }

    /// Keeps what also holds in `other`, and gives whether that changed anything.
    fn meet(&self, known: &mut Option<Arc<Environment>>, other: &Arc<Environment>) -> bool {
        let Some(known) = known else { return known.replace(other.clone()).is_none() };
        if known == other {
            return false;
        }
        let holds =
            |&index: &u32| other[self.span(other, self.binding(index).variable)].contains(&index);
        let kept: Environment = known.iter().copied().filter(holds).collect();
        let has_changed = kept.len() != known.len();
        if has_changed {
            *known = Arc::new(kept);
        }
        has_changed
    }
}

impl Variables {
    /// The function as it was read, of which [`Input::Value`]s are values.
    pub fn original(&self) -> &Function {
        &self.records.original
    }

    pub fn all(&self) -> impl Iterator<Item = (VariableId, Variable)> + '_ {
        (0..).map(VariableId).zip(self.records.variables.iter().copied())
    }

    pub fn variable(&self, id: VariableId) -> Variable {
        self.records.variables[id.index()]
    }

    /// The addresses that a variable, or its parts, have throughout the function.
    pub fn homes(&self, variable: VariableId) -> impl Iterator<Item = &Binding> + '_ {
        self.records.homes[variable].iter().map(|&index| self.records.binding(index))
    }

    /// What else is known of a variable in a state, in the order of its bits.
    pub fn bindings(&self, state: StateId, variable: VariableId) -> SmallVec<[&Binding; 2]> {
        let (records, places) = (&*self.records, &self.records.of_variable[variable]);
        let Some(state) = self.states.get(state.index()).filter(|_| !places.is_empty()) else {
            return SmallVec::new();
        };
        let block = &records.of_block[state.block];
        let before = |limit: u32| places.partition_point(|&place| place < limit);
        let own = &places[before(block.start)..before(state.records.clamp(block.start, block.end))];
        let entering = records.on_entry.get_or_init(|| records.solve())[state.block].as_deref();
        let entering = entering.map_or(&[][..], |all| &all[records.span(all, variable)]);
        let newest_first =
            own.iter().rev().map(|&place| &records.in_order[place as usize]).chain(entering);
        let (mut later, mut kept) =
            (SmallVec::<[&Binding; 2]>::new(), SmallVec::<[&Binding; 2]>::new());
        for binding in newest_first.map(|&index| records.binding(index)) {
            if !binding.inputs.is_empty() && !later.iter().any(|new| new.overlaps(binding)) {
                kept.push(binding);
            }
            if binding.fragment.is_none() {
                break;
            }
            if later.iter().all(|new| new.fragment != binding.fragment) {
                later.push(binding);
            }
        }
        kept.sort_by_key(|binding| binding.start());
        kept
    }

    /// The records of a block of the original function, each with its place among all.
    pub fn records(&self, block: Block) -> impl Iterator<Item = (u32, &Binding)> + '_ {
        let records = &*self.records;
        let binding = |place: u32| (place, records.binding(records.in_order[place as usize]));
        records.of_block[block].clone().map(binding)
    }

    /// The block of the original function that a state is in.
    pub fn block(&self, state: StateId) -> Option<Block> {
        self.states.get(state.index()).map(|state| state.block)
    }

    /// How many records of the text come before a state.
    pub fn records_before(&self, state: StateId) -> u32 {
        self.states.get(state.index()).map_or(0, |state| state.records)
    }

    pub fn copies(&self, state: StateId) -> Copies {
        self.states.get(state.index()).map_or(Copies::default(), |state| state.copy)
    }
}

/// What passes tell the history, most of it through the function's editing methods.
impl Function {
    pub(crate) fn note_replaced(&mut self, old: Value, new: Value) {
        if let Some(variables) = &mut self.variables {
            variables.history.replace(old, new);
        }
    }

    /// Notes that `phi` is `value` after its loop, which it stays whatever becomes of the loop.
    pub fn note_value_after_loop(&mut self, value: Value, phi: Value) {
        if let Some(variables) = &mut self.variables {
            variables.history.close(value, phi);
        }
    }

    /// Notes that a value is about to be replaced or changed in a way that only its users cannot
    /// tell, so that no variable is shown with the new one.
    pub fn note_inexact(&mut self, value: Value) {
        if let Some(variables) = &mut self.variables {
            variables.history.forget(value);
        }
    }

    /// Notes the induction variables of a loop, while it has both the old ones and the new.
    pub fn note_recurrences(&mut self, header: Block) {
        let Some(mut variables) = self.variables.take() else { return };
        let phis = self.insts(header).take_while(|&inst| self.inst(inst).op == Op::Phi);
        variables.history.recur(phis.filter_map(|phi| Recurrence::of(self, phi)).collect());
        self.variables = Some(variables);
    }

    /// Gives the instructions of some blocks, and their copies, states of their own. The copies
    /// are the values from `first_copy` on.
    pub(crate) fn note_copied(
        &mut self,
        blocks: &[Block],
        map: &FxHashMap<Value, Value>,
        first_copy: usize,
    ) {
        let Some(mut variables) = self.variables.take() else { return };
        let originals: Vec<Value> = blocks.iter().flat_map(|&block| self.insts(block)).collect();
        let event = variables.history.copy(&originals, map.clone());
        let mut renamed: FxHashMap<(StateId, bool), StateId> = FxHashMap::default();
        for &original in &originals {
            // An instruction that the map held beforehand has no copy.
            let copy = map.get(&original).copied().filter(|copy| copy.index() >= first_copy);
            for inst in [Some(original), copy].into_iter().flatten() {
                let Some(source) = &mut self.details_mut(inst).origin.source else { continue };
                let Some(&old) = variables.states.get(source.state.0.index()) else { continue };
                let is_copy = inst != original;
                source.state.0 = *renamed.entry((source.state.0, is_copy)).or_insert_with(|| {
                    let copy = variables.history.extend(old.copy, event, is_copy);
                    variables.states.push(State { copy, ..old });
                    StateId::from_index(variables.states.len() - 1)
                });
            }
        }
        self.variables = Some(variables);
    }

    /// The present values that equal one of the original function, for one instruction. One of
    /// them has the value only where it dominates.
    pub fn present_values(&self, value: Value, from: Viewpoint) -> SmallVec<[Value; 2]> {
        self.values_since(value, 0, from)
    }

    /// The ways to compute an induction variable of the original function from a present one.
    pub fn derivations(&self, value: Value, from: Viewpoint) -> Vec<Derivation> {
        let trace = self.variables.as_ref().map(|own| own.history.trace(value, 0, from));
        let Some((time, phi, all)) = trace.and_then(|own| own.recurrence) else {
            return Vec::new();
        };
        let now = |value| self.values_since(value, time, from).first().copied();
        let derive = |other: &Recurrence| {
            let own = all.iter().find(|own| own.phi == phi)?;
            // A later pass may have given the phi another start or step.
            let present = Recurrence::of(self, now(other.phi)?)?;
            if present.start != other.start.map(now)? || present.step != other.step.map(now)? {
                return None;
            }
            let found = own.derive_from(other, self.ty(other.phi))?;
            let (before, after) = (found.before.map(now)?, found.after.map(now)?);
            Some(Derivation { phi: present.phi, before, after, ..found })
        };
        all.iter().filter_map(derive).collect()
    }

    fn values_since(&self, value: Value, since: Time, from: Viewpoint) -> SmallVec<[Value; 2]> {
        let Some(variables) = &self.variables else { return SmallVec::new() };
        let mut values = variables.history.trace(value, since, from).values;
        let original = variables.original();
        // A pass that changes an operation or a constant in place has made another value.
        let is_intact = |value: Value| {
            let Some(new) = self.as_inst(value) else { return true };
            let old = (value.index() < original.value_count()).then(|| original.as_inst(value));
            let is_same = |(&a, &b): (&Value, &Value)| a == b || original.as_const(a).is_none();
            self.block_of(value).is_some()
                && old.flatten().is_none_or(|old| match old.op {
                    Op::Binary(_) | Op::Gep(_) | Op::Cast(_) | Op::ICmp(_) | Op::Select => {
                        old.op == new.op && old.args.iter().zip(&new.args).all(is_same)
                    }
                    _ => true,
                })
        };
        values.retain(|value| is_intact(*value) && !self.is_undefined(*value));
        values
    }
}
