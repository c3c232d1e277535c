//! What a debugger is told of one function: its lines, its scopes, where its variables are, and
//! its calls. All of it is read off the finished code, which it therefore cannot change.
//!
//! The unit is the *row*, one emitted instruction. A row's source location names a state, which
//! says what value of the middle IR each variable has there. That value is shown only where
//! [`contents`] proves that a register or a slot holds it, or that it can be computed from such.
//! The [`assignments`] of the source tell whether it is still the variable's value there.
//! So however the code was reordered, what is shown belongs to the line that is shown.

mod assignments;
mod contents;
mod expression;
mod lines;
mod locations;
mod names;
mod scopes;

pub use assignments::add_outlines;
pub use expression::{Expression, Reference};
pub(crate) use expression::{Piece, translate};
pub(crate) use lines::Lines;
pub(crate) use locations::{global_address, size_in_bits};
pub(crate) use names::{fix_registers, name_operands};
pub(crate) use scopes::scope_of;

use crate::Options;
use assignments::{Assignments, Code};
use contents::Contents;
use heliac_ir::{FnFlags, Function, Id, MdId, ModuleInfo, Symbol};
use heliac_machine::{BlockId, Inst, MachineFunction, Opcode, Operand, Reg, Traits};
use locations::Locator;
use scopes::Scopes;

/// A place in a function's code.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Address {
    Row(usize),
    /// One byte into a call, where a debugger looks while the callee runs.
    Within(usize),
    /// The end of an instruction, which is where a call returns to.
    After(usize),
}

impl Address {
    pub fn label(self, function: usize) -> String {
        match self {
            Self::Row(row) => format!(".Lrow{function}_{row}"),
            Self::Within(row) => format!("(.Lrow{function}_{row}+1)"),
            Self::After(row) => format!(".Lrow{function}_{row}_end"),
        }
    }
}

#[derive(Clone, Debug)]
pub enum Location {
    /// The same throughout the variable's scope.
    Fixed(Expression),
    /// Empty if it is nowhere known.
    List(Vec<(Address, Address, Expression)>),
}

/// A function, an inlined copy of one, or a block of either.
#[derive(Clone, Debug)]
pub struct Scope {
    pub node: MdId,
    /// The `!DILocation` of the call.
    pub inlined_at: Option<MdId>,
    /// An earlier scope. Only the function's own, which is the first, has none.
    pub parent: Option<usize>,
    /// Half-open ranges of rows, in order and apart.
    pub ranges: Vec<(usize, usize)>,
    /// Each `!DILocalVariable` that has a record.
    pub variables: Vec<(MdId, Location)>,
}

#[derive(Clone, Debug)]
pub struct Call {
    pub row: usize,
    pub callee: Option<Symbol>,
    pub is_tail: bool,
    /// The registers of arguments whose values the caller still knows while the callee runs.
    pub arguments: Vec<(Reg, Expression)>,
}

#[derive(Clone, Debug)]
pub struct Description {
    pub scopes: Vec<Scope>,
    /// Every call, if the function is optimised and its variables are described.
    pub calls: Option<Vec<Call>>,
}

fn is_call(inst: &Inst) -> bool {
    inst.is(Traits::CALL) || matches!(inst.op, Opcode::TailCall | Opcode::TailCallTo)
}

/// The ranges found so far for one variable.
#[derive(Clone, Default)]
struct Ranges {
    list: Vec<(Address, Address, Expression)>,
    /// Somewhere in its scope, it is not known.
    has_gap: bool,
}

impl Ranges {
    fn add(&mut self, start: Address, end: Address, expression: Option<Expression>) {
        match (self.list.last_mut(), expression) {
            (_, None) => self.has_gap = true,
            (Some(last), Some(new)) if last.1 == start && last.2 == new => last.1 = end,
            (_, Some(new)) => self.list.push((start, end, new)),
        }
    }

    fn finish(self) -> Location {
        match &self.list[..] {
            [first, rest @ ..] if !self.has_gap && rest.iter().all(|own| own.2 == first.2) => {
                Location::Fixed(first.2.clone())
            }
            _ => Location::List(self.list),
        }
    }
}

/// Finds each variable at each row of its scope, and each call's arguments.
fn locate_variables(
    mut locator: Locator<'_>,
    rows: &[(BlockId, usize)],
    lines: &Lines,
    scopes: &mut Scopes<'_>,
) -> Vec<Call> {
    let (func, variables) = (locator.func, locator.variables);
    let mut members: Vec<Vec<_>> = vec![Vec::new(); scopes.all.len()];
    for (id, variable) in variables.all() {
        scopes.of_variable(variable).into_iter().for_each(|scope| members[scope].push(id));
    }
    let (mut found, mut calls) = (vec![Ranges::default(); variables.all().count()], Vec::new());
    for (row, &(block, at)) in rows.iter().enumerate() {
        let (inst, scope) = (&func[block].insts[at], scopes.of_row[row]);
        // What the instruction has overwritten is gone by the padding that follows it.
        let is_padded =
            rows.get(row + 1).is_some_and(|next| next.0 != block && func[next.0].is_aligned);
        let end = if is_padded { Address::After(row) } else { Address::Row(row + 1) };
        let start = Address::Row(row);
        let locs = [lines.rows[row].loc, lines.rows[row].sure];
        locator.move_to(block, at);
        let in_scope = || scopes.ancestors(scope).flat_map(|scope| &members[scope]).copied();
        let middle = if inst.is(Traits::CALL) { Address::Within(row) } else { end };
        in_scope()
            .for_each(|id| found[id.index()].add(start, middle, locator.variable(id, row, locs)));
        if is_call(inst) {
            let callee = match inst.operands[0] {
                Operand::Global(name, _) => Some(name),
                _ => None,
            };
            let arguments = locator.enter_callee(inst);
            calls.push(Call { row, callee, is_tail: !inst.is(Traits::CALL), arguments });
        }
        if middle != end {
            in_scope()
                .for_each(|id| found[id.index()].add(middle, end, locator.variable(id, row, locs)));
        }
    }
    for (scope, members) in scopes.all.iter_mut().zip(members) {
        let describe = |id: heliac_ir::VariableId| {
            (variables.variable(id).node, std::mem::take(&mut found[id.index()]).finish())
        };
        scope.variables = members.into_iter().map(describe).collect();
    }
    calls
}

/// `rows` has the block, and the place in it, of each instruction that is emitted.
pub(crate) fn describe(
    func: &MachineFunction,
    source: &Function,
    module: &ModuleInfo,
    options: &Options,
    rows: &[(BlockId, usize)],
) -> (Lines, Description) {
    let mut lines = Lines::new(func, source, options, rows);
    let subprogram = module.globals.get(&func.name).and_then(|global| global.debug_node());
    let mut scopes = Scopes::new(module, subprogram, &lines);
    let mut calls = None;
    if let (Some(variables), Some(names), Some(_)) =
        (&source.variables, &func.value_names, subprogram)
    {
        let contents = Contents::new(func, names);
        let code = Code { func, selected: source, rows, lines: &lines };
        let assignments = Assignments::new(module, variables, &code);
        let locator = Locator::new(func, source, variables, module, &contents, assignments);
        let found = locate_variables(locator, rows, &lines, &mut scopes);
        calls = (!source.signature.attrs.flags.contains(FnFlags::OPTNONE)).then_some(found);
    }
    let description = Description { scopes: scopes.all, calls };
    lines.add_labels(&description);
    (lines, description)
}
