//! Where a variable is at one instruction, or how its value can be computed there.

use super::assignments::Assignments;
use super::contents::{Contents, Cursor, Number, REGISTER_CELLS, Words};
use super::lines::state_of;
use super::{Expression, Piece, Reference, translate};
use gimli::constants::*;
use heliac_ir::{
    BinOp, Binding, CastOp, ConstKind, Constant, Derivation, Function, GlobalKind, Id, Input,
    IntPred, Linkage, MdId, ModuleInfo, Op, SourceLoc, StateId, Sum, Symbol, Value, VariableId,
    Variables, Viewpoint,
};
use heliac_machine::names::symbol_name;
use heliac_machine::{
    BlockId, CALL_CLOBBERS, Guard, Inst, MachineFunction, Opcode, Operand, PoolEntry, Reg,
    Selection, SlotId, SlotPlace, each_unit,
};
use heliac_target::{Features, Subtarget};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use std::rc::Rc;

/// How many operations may be redone to recover one value.
const MOST_OPERATIONS: u32 = 6;
/// DWARF's numbers for s0 and d0.
const FIRST_SINGLE: u32 = 64;
const FIRST_DOUBLE: u32 = 256;
/// The cell of s16. Callees save it as half of d8, and only under that name does gdb recover it.
const FIRST_SAVED_SINGLE: usize = 32;
/// What a cell holds while a callee may have changed it.
const UNKNOWN: Number = Number::MAX;

/// A value of the function as it was read, for an instruction in some state, or one of
/// the function as it was selected.
#[derive(Clone, Copy)]
enum Subject {
    Original(Value, StateId),
    Present(Value),
}

pub(super) struct Locator<'a> {
    pub func: &'a MachineFunction,
    pub variables: &'a Variables,
    source: &'a Function,
    module: &'a ModuleInfo,
    contents: &'a Contents<'a>,
    assignments: Assignments<'a>,
    cursor: Cursor,
    /// The cursor's cells, without those that a running callee may change.
    cells: Vec<Number>,
    /// The words that the block has made from constants.
    constants: FxHashMap<Number, Expression>,
    present: FxHashMap<(Value, Viewpoint), SmallVec<[Value; 2]>>,
    derivations: FxHashMap<(Value, Viewpoint), Rc<[Derivation]>>,
    sizes: Vec<Option<u32>>,
    /// `DW_OP_entry_value`, as this version of DWARF spells it.
    entry_value: DwOp,
}

/// The size of a variable's type, through any qualifiers and type definitions.
pub(crate) fn size_in_bits(module: &ModuleInfo, variable: MdId) -> Option<u32> {
    let types = std::iter::successors(module.node(variable).child("type"), |&id| {
        module.node(id).child("baseType")
    });
    types.take(64).find_map(|id| module.node(id).number("size"))
}

/// Pushes the address of a global. One that the file does not define has none, since a reference
/// to it would make `-g` change what is linked.
pub(crate) fn global_address(
    module: &ModuleInfo,
    subtarget: &Subtarget,
    name: Symbol,
    offset: i32,
) -> Option<Expression> {
    let global =
        module.globals.get(&name).filter(|own| own.linkage != Linkage::AvailableExternally)?;
    let symbol = symbol_name(module, name);
    let address = match global.kind {
        GlobalKind::Variable { init: None, .. } | GlobalKind::Function { defined: false, .. } => {
            return None;
        }
        GlobalKind::Variable { thread_local: true, .. } => {
            Expression::reference(Reference::Offset(format!("{symbol}(tlsldo)")))
                .op(DW_OP_form_tls_address)
        }
        GlobalKind::Variable { constant: false, .. } if subtarget.has(Features::RWPI) => {
            let distance = Expression::reference(Reference::Offset(format!("{symbol}(sbrel)")));
            distance.then(Expression::based(Reg::r(9).number(), 0)).op(DW_OP_plus)
        }
        _ => Expression::reference(Reference::Address(symbol)),
    };
    Some(address.plus(offset))
}

/// Pushes the address of a slot. The frame base is the stack pointer on entry.
fn slot_address(place: SlotPlace) -> Expression {
    match place.from_entry {
        Some(offset) => Expression::of(DW_OP_fbreg).signed(offset.into()),
        None => Expression::based(place.base.number(), place.offset),
    }
}

fn register_number(cell: usize) -> u32 {
    if cell < 16 { cell as u32 } else { FIRST_SINGLE + cell as u32 - 16 }
}

fn constant_bytes(constant: &Constant) -> Option<Vec<u8>> {
    let size = constant.ty.size() as usize;
    match &constant.kind {
        ConstKind::Int(bits) => Some(bits.to_le_bytes().get(..size)?.into()),
        ConstKind::Float(bits) => Some(bits.to_le_bytes().get(..size)?.into()),
        ConstKind::Members(lanes) if constant.ty.is_vector() && !constant.ty.is_mask() => {
            Some(lanes.iter().map(constant_bytes).collect::<Option<Vec<_>>>()?.concat())
        }
        _ => None,
    }
}

impl<'a> Locator<'a> {
    pub fn new(
        func: &'a MachineFunction,
        source: &'a Function,
        variables: &'a Variables,
        module: &'a ModuleInfo,
        contents: &'a Contents<'a>,
        assignments: Assignments<'a>,
    ) -> Self {
        let is_standard = crate::object::dwarf_version(module) >= 5;
        Self {
            func,
            variables,
            source,
            module,
            contents,
            assignments,
            cursor: contents.start_of(func.order[0]),
            cells: Vec::new(),
            constants: FxHashMap::default(),
            present: FxHashMap::default(),
            derivations: FxHashMap::default(),
            sizes: variables.all().map(|(_, own)| size_in_bits(module, own.node)).collect(),
            entry_value: if is_standard { DW_OP_entry_value } else { DW_OP_GNU_entry_value },
        }
    }

    pub fn move_to(&mut self, block: BlockId, at: usize) {
        if self.cursor.block != block || self.cursor.at > at {
            self.cursor = self.contents.start_of(block);
            self.constants.clear();
        }
        while self.cursor.at < at {
            let inst = &self.func[block].insts[self.cursor.at];
            self.contents.step(&mut self.cursor);
            if let Some(value) = self.constant_result(inst) {
                self.constants.insert(self.cursor.cells[inst.reg(0).index()], value);
            }
        }
        self.cells.clone_from(&self.cursor.cells);
    }

    /// Pushes the result of an instruction that makes a number or an address from nothing.
    fn constant_result(&self, inst: &Inst) -> Option<Expression> {
        let number = |value: i32| Some(Expression::default().number(value as u32));
        let address = |operand: Operand| match operand {
            Operand::Global(name, offset) => {
                global_address(self.module, &self.func.subtarget, name, offset)
            }
            _ => None,
        };
        match (inst.op, inst.operands.get(1..).filter(|_| inst.guard == Guard::Always)?) {
            (Opcode::Mov | Opcode::Movw, &[Operand::Imm(value)]) => number(value),
            (Opcode::Mvn, &[Operand::Imm(value)]) => number(!value),
            (Opcode::MovUpper, &[place]) => address(place),
            (Opcode::LdrPool, &[Operand::Pool(entry, 0)]) => match self.func.pool[entry.index()] {
                PoolEntry::Address(place) => address(place),
                PoolEntry::Bits { bits, .. } => number(bits as i32),
            },
            (Opcode::Add, &[Operand::Use(Reg::SP, _), Operand::Imm(offset)])
                if !self.func.frame.dynamic =>
            {
                Some(Expression::based(Reg::SP.number(), offset)).filter(|_| inst.reg(0) != Reg::SP)
            }
            _ => None,
        }
    }

    /// Forgets what a call may change, and gives the arguments that can still be told.
    pub fn enter_callee(&mut self, call: &Inst) -> Vec<(Reg, Expression)> {
        let is_tail = call.is(heliac_machine::Traits::TERMINATOR);
        let lost = if is_tail || call.op == Opcode::CallAcross { !0 } else { CALL_CLOBBERS };
        each_unit(lost)
            .filter(|&unit| unit < REGISTER_CELLS)
            .for_each(|cell| self.cells[cell] = UNKNOWN);
        if is_tail {
            self.cells.fill(UNKNOWN);
        }
        let passed = call.operands[1..].iter().filter_map(|operand| operand.read());
        let argument = |reg: Reg| {
            let word = self.cursor.cells[reg.index()];
            let constant = self.constants.get(&word).cloned();
            let constant =
                constant.filter(|own| !is_tail || own.bytes.first() != Some(&DW_OP_breg13.0));
            Some((
                reg,
                constant.or_else(|| self.push_word(word)).or_else(|| self.push_argument(word))?,
            ))
        };
        passed.filter(|reg| reg.index() < 4).filter_map(argument).collect()
    }

    /// The cell that holds a word. A register that calls keep is likely to hold it longest.
    fn cell_of(&self, word: Number) -> Option<usize> {
        let mut order = (4..12).chain(0..4).chain([12, 14]).chain(16..self.cells.len());
        order.find(|&cell| self.cells[cell] == word)
    }

    fn cell_location(&self, cell: usize) -> Expression {
        match cell.checked_sub(REGISTER_CELLS) {
            Some(slot) => slot_address(self.contents.slots[slot]),
            None if cell >= FIRST_SAVED_SINGLE => Expression {
                first_bit: 32 * (cell as u32 % 2),
                ..Expression::register(FIRST_DOUBLE + (cell as u32 - 16) / 2)
            },
            None => Expression::register(register_number(cell)),
        }
    }

    fn push_word(&self, word: Number) -> Option<Expression> {
        Some(match self.cell_of(word)? {
            FIRST_SAVED_SINGLE..REGISTER_CELLS => return None,
            cell @ ..FIRST_SAVED_SINGLE => Expression::based(register_number(cell), 0),
            cell => self.cell_location(cell).op(DW_OP_deref),
        })
    }

    /// Asks the debugger for a word that was an argument, which the caller may still know.
    fn push_argument(&self, word: Number) -> Option<Expression> {
        let register = Expression::register(self.contents.as_argument(word)?.number());
        Some(Expression::of(self.entry_value).unsigned(1).then(register))
    }

    fn selection(&self, value: Value) -> Option<&'a Selection> {
        self.func.value_names.as_ref()?.selections[value].as_ref()
    }

    fn place(&self, slot: SlotId) -> Option<SlotPlace> {
        *self.func.frame.places.get(slot.index())?
    }

    /// The words of a value, of which `is_known` accepts each.
    fn words(&self, value: Value, is_known: impl Fn(Number) -> bool) -> Option<Words> {
        let Selection::Registers(names) = self.selection(value)? else { return None };
        let mut all = Words::new();
        for &name in names {
            let values = self.contents.values_of(name).iter();
            let mut known = values
                .filter(|words| !words.is_empty() && words.iter().all(|&word| is_known(word)));
            all.extend(known.next().filter(|_| known.next().is_none())?.iter().copied());
        }
        Some(all)
    }

    fn present_values(&mut self, subject: Subject) -> SmallVec<[Value; 2]> {
        match subject {
            Subject::Present(value) => [value][..].into(),
            Subject::Original(value, state) => {
                let from = self.assignments.viewpoint(value, state);
                let find = || self.source.present_values(value, from);
                self.present.entry((value, from)).or_insert_with(find).clone()
            }
        }
    }

    fn push_constant(&self, constant: &Constant) -> Option<Expression> {
        match constant.kind {
            _ if constant.ty.bits() > 32 => None,
            ConstKind::Int(bits) => Some(Expression::default().number(bits as u32)),
            ConstKind::Float(bits) => Some(Expression::default().number(bits as u32)),
            ConstKind::Global(name, offset) => {
                global_address(self.module, &self.func.subtarget, name, offset)
            }
            _ => None,
        }
    }

    /// Pushes a present value of up to 32 bits from where it is, with any bits above its own.
    fn push_held(&self, value: Value) -> Option<Expression> {
        match self.selection(value) {
            Some(Selection::Address(slot)) => self.place(*slot).map(slot_address),
            Some(Selection::Arguments(slots)) => {
                Some(slot_address(self.place(slots[0])?).op(DW_OP_deref))
            }
            _ => self.push_word(self.words(value, |word| self.cell_of(word).is_some())?[0]),
        }
    }

    /// Pushes a value of up to 32 bits, extended by zeros.
    fn push(&mut self, subject: Subject, budget: &mut u32) -> Option<Expression> {
        let (func, value) = match subject {
            Subject::Original(value, _) => (self.variables.original(), value),
            Subject::Present(value) => (self.source, value),
        };
        let ty = func.ty(value);
        if let Some(constant) = func.as_const(value) {
            return self.push_constant(constant);
        } else if ty.is_vector() || ty.is_aggregate() || ty.bits() > 32 {
            return None;
        }
        let values = self.present_values(subject);
        let held = |&own: &Value| match self.source.as_const(own) {
            Some(constant) => self.push_constant(constant),
            None => Some(self.push_held(own)?.extended(ty.bits(), false)),
        };
        if let Some(found) = values.iter().find_map(held) {
            return Some(found);
        }
        let replacements =
            values.iter().filter(|&&own| own != value).map(|&own| Subject::Present(own));
        let redone =
            [subject].into_iter().chain(replacements).find_map(|own| self.redo(own, budget));
        redone
            .or_else(|| Some(self.push_parameter(value, func)?.extended(ty.bits(), false)))
            .or_else(|| self.push_induction_variable(subject, budget))
    }

    /// Pushes an induction variable that is gone, by way of another of its loop.
    fn push_induction_variable(
        &mut self,
        subject: Subject,
        budget: &mut u32,
    ) -> Option<Expression> {
        let Subject::Original(value, state) = subject else { return None };
        let from = self.assignments.viewpoint(value, state);
        let find = || self.source.derivations(value, from).into();
        let all = self.derivations.entry((value, from)).or_insert_with(find).clone();
        all.iter().find_map(|&Derivation { phi, before, divisor, factor, after }| {
            let phi = self.push_held(phi)?;
            let mut apply = |code: Expression, op, Sum { value, number }| {
                let code =
                    code.plus(if op == DW_OP_minus { number.wrapping_neg() } else { number });
                let Some(value) = value else { return Some(code) };
                Some(code.then(self.push(Subject::Present(value), budget)?).op(op))
            };
            let mut code = apply(phi, DW_OP_minus, before)?;
            for (number, op) in [(divisor, DW_OP_div), (factor, DW_OP_mul)] {
                if number != 1 {
                    code = code.number(number as u32).op(op);
                }
            }
            apply(code, DW_OP_plus, after)
        })
    }

    /// Asks the debugger for a parameter's value on entry.
    fn push_parameter(&self, value: Value, func: &Function) -> Option<Expression> {
        let is_argument = |word| self.contents.as_argument(word).is_some();
        self.push_argument(
            self.words(value, is_argument).filter(|_| func.params().contains(&value))?[0],
        )
    }

    /// Pushes a value by doing its operation again.
    fn redo(&mut self, subject: Subject, budget: &mut u32) -> Option<Expression> {
        let (func, value) = match subject {
            Subject::Original(value, _) => (self.variables.original(), value),
            Subject::Present(value) => (self.source, value),
        };
        let (op, args, bits) = (func.op(value)?, func.args(value), func.ty(value).bits());
        let is_known = matches!(op, Op::Binary(_) | Op::ICmp(_) | Op::Cast(_) | Op::Gep(_));
        *budget = budget.checked_sub(1).filter(|_| is_known && func.block_of(value).is_some())?;
        let mut push = |arg: Value, is_signed: bool| {
            let operand = match subject {
                Subject::Original(_, state) => Subject::Original(arg, state),
                Subject::Present(_) => Subject::Present(arg),
            };
            let pushed = self.push(operand, budget)?;
            Some(if is_signed { pushed.extended(func.ty(arg).bits(), true) } else { pushed })
        };
        let result = match op {
            Op::Cast(CastOp::SExt) => push(args[0], true)?,
            Op::Cast(
                CastOp::ZExt
                | CastOp::Trunc
                | CastOp::PtrToInt
                | CastOp::IntToPtr
                | CastOp::Bitcast,
            ) => push(args[0], false)?,
            Op::Gep(_) => {
                let offsets = func.as_gep(value)?;
                let mut sum = push(offsets.base, false)?.plus(offsets.constant);
                for (index, scale) in offsets.scaled {
                    let index = push(index, true)?;
                    let term =
                        if scale == 1 { index } else { index.number(scale as u32).op(DW_OP_mul) };
                    sum = sum.then(term).op(DW_OP_plus);
                }
                sum
            }
            _ => {
                let (operation, is_signed) = operation(op, func.ty(args[0]).bits())?;
                push(args[0], is_signed)?.then(push(args[1], is_signed)?).op(operation)
            }
        };
        Some(result.extended(bits, false))
    }

    /// The location of each word of a present value that is held as it is.
    fn held(&self, value: Value) -> Option<SmallVec<[(u32, Expression); 2]>> {
        let ty = self.source.ty(value);
        if ty.is_aggregate() || ty.is_mask() || !ty.bits().is_multiple_of(8) {
            return None;
        } else if let Some(Selection::Arguments(slots)) = self.selection(value) {
            return Some([(ty.bits(), slot_address(self.place(slots[0])?))].into_iter().collect());
        }
        let words = self.words(value, |word| self.cell_of(word).is_some())?;
        let cells: SmallVec<[usize; 4]> =
            words.iter().filter_map(|&word| self.cell_of(word)).collect();
        let location = |pair: &[usize]| match *pair {
            [low @ 16..REGISTER_CELLS, high] if low % 2 == 0 && high == low + 1 => {
                vec![(64, Expression::register(FIRST_DOUBLE + (low as u32 - 16) / 2))]
            }
            _ => pair.iter().map(|&cell| (ty.bits().min(32), self.cell_location(cell))).collect(),
        };
        Some(cells.chunks(2).flat_map(location).collect())
    }

    /// Adds the pieces that a binding gives, if it can be followed here.
    fn add_pieces(
        &mut self,
        binding: &Binding,
        state: StateId,
        pieces: &mut Vec<Piece>,
    ) -> Option<()> {
        let size = binding
            .fragment
            .as_ref()
            .map(|bits| bits.len() as u32)
            .or(self.sizes[binding.variable.index()]);
        let mut whole = |location| pieces.push(Piece { bits: binding.fragment.clone(), location });
        let last = binding.expression.last().map(|word| word.as_str());
        let is_plain = !binding.is_address
            && binding.expression.iter().all(|word| word.as_str() == "DW_OP_stack_value");
        if let ([input], true) = (&binding.inputs[..], is_plain) {
            let values = match *input {
                Input::Value(value) => self.present_values(Subject::Original(value, state)),
                Input::Constant(_) => SmallVec::new(),
            };
            let constant = match input {
                Input::Constant(constant) => Some(constant),
                Input::Value(_) => values.iter().find_map(|&own| self.source.as_const(own)),
            };
            if let Some(mut bytes) =
                constant.filter(|own| own.ty.bits() > 32).and_then(constant_bytes)
            {
                bytes.resize(
                    size.map_or(bytes.len(), |bits| bits.div_ceil(8).min(1024) as usize),
                    0,
                );
                whole(Expression::implicit(&bytes));
                return Some(());
            }
            let fills = |&own: &&Value| size.is_none_or(|size| self.source.ty(*own).bits() >= size);
            if let Some(mut parts) = values.iter().filter(fills).find_map(|&own| self.held(own)) {
                if parts.len() == 1 {
                    whole(parts.remove(0).1);
                    return Some(());
                }
                let (mut start, end) =
                    (binding.start(), size.map_or(u32::MAX, |size| binding.start() + size));
                for (bits, location) in parts {
                    pieces.push(Piece { bits: Some(start..end.min(start + bits)), location });
                    start += bits;
                }
                return Some(());
            }
        }
        let is_value = is_plain || last == Some("DW_OP_stack_value");
        let words = match last {
            Some("DW_OP_deref") if !binding.is_address => {
                &binding.expression[..binding.expression.len() - 1]
            }
            _ => &binding.expression[..],
        };
        // The stack of a DWARF expression holds words.
        if is_value && size.is_some_and(|size| size > 32) {
            return None;
        }
        let mut budget = MOST_OPERATIONS;
        let code = translate(words, |index| match binding.inputs.get(index)? {
            Input::Constant(constant) => self.push_constant(constant),
            Input::Value(value) => self.push(Subject::Original(*value, state), &mut budget),
        })?;
        whole(if is_value { code.op(DW_OP_stack_value) } else { code });
        Some(())
    }

    /// Adds the parts of a variable that memory holds as they should be at a row.
    fn add_home(&mut self, home: &Binding, row: usize, pieces: &mut Vec<Piece>) {
        if self.add_pieces(home, StateId::UNKNOWN, pieces).is_some()
            && let Some(parts) = self.assignments.current_bits(home, row)
            && let Some(Piece { location, .. }) = pieces.pop()
        {
            pieces.extend(parts.into_iter().map(|bits| Piece {
                location: location.clone().plus(((bits.start - home.start()) / 8) as i32),
                bits: Some(bits),
            }));
        }
    }

    fn at(&mut self, id: VariableId, row: usize, loc: Option<SourceLoc>) -> Option<Expression> {
        let (variables, state, mut pieces) = (self.variables, state_of(loc), Vec::new());
        variables.homes(id).for_each(|home| self.add_home(home, row, &mut pieces));
        for binding in variables.bindings(state, id) {
            if loc.is_some_and(|loc| self.assignments.is_current(binding, loc)) {
                self.add_pieces(binding, state, &mut pieces);
            }
        }
        Expression::compose(pieces, self.sizes[id.index()])
    }

    /// The location of a variable, if it is the same at both of a row's source locations.
    pub fn variable(
        &mut self,
        id: VariableId,
        row: usize,
        [first, second]: [Option<SourceLoc>; 2],
    ) -> Option<Expression> {
        let location = self.at(id, row, first)?;
        let is_one = first == second && state_of(first) == state_of(second);
        (is_one || self.at(id, row, second)? == location).then_some(location)
    }
}

/// DWARF's operation for one on integers of some bits, and whether it wants them sign-extended.
fn operation(op: Op, bits: u32) -> Option<(DwOp, bool)> {
    Some(match op {
        Op::Binary(BinOp::Add) => (DW_OP_plus, false),
        Op::Binary(BinOp::Sub) => (DW_OP_minus, false),
        Op::Binary(BinOp::Mul) => (DW_OP_mul, false),
        Op::Binary(BinOp::And) => (DW_OP_and, false),
        Op::Binary(BinOp::Or) => (DW_OP_or, false),
        Op::Binary(BinOp::Xor) => (DW_OP_xor, false),
        Op::Binary(BinOp::Shl) => (DW_OP_shl, false),
        Op::Binary(BinOp::LShr) => (DW_OP_shr, false),
        Op::Binary(BinOp::AShr) => (DW_OP_shra, true),
        Op::ICmp(IntPred::Eq) => (DW_OP_eq, false),
        Op::ICmp(IntPred::Ne) => (DW_OP_ne, false),
        // DWARF compares with signs.
        Op::ICmp(predicate) if predicate.is_signed() || bits < 32 => {
            let operation = match predicate {
                IntPred::Sgt | IntPred::Ugt => DW_OP_gt,
                IntPred::Sge | IntPred::Uge => DW_OP_ge,
                IntPred::Slt | IntPred::Ult => DW_OP_lt,
                _ => DW_OP_le,
            };
            (operation, predicate.is_signed())
        }
        _ => return None,
    })
}
