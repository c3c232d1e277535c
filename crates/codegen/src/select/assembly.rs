//! Inline assembly: its constraints become operands, and its text is split at their places.

mod constraints;
mod needs;
mod size;
mod stack_pointer;

use super::widths::Extension;
use super::{Regs, Selected, Selector};
use crate::Error;
use constraints::{Constraint, Direction};
use heliac_ir::{ConstKind, InlineAsm, Op, Type, Value};
use heliac_machine::{
    AsmBlock, AsmPiece, AsmStyle, Bank, Inst, Memory, Opcode, Operand, Part, Reg, RegSet,
    is_operand_immediate,
};

/// One of the statement's numbered operands, as operands of the instruction.
#[derive(Clone, Copy)]
struct Placed {
    first: usize,
    count: usize,
    is_address: bool,
}

impl Placed {
    /// It is no operand of the instruction, since nothing allocates it.
    const STACK_POINTER: Self = Self { first: 0, count: 0, is_address: false };

    fn is_stack_pointer(self) -> bool {
        self.count == 0
    }
}

struct Statement {
    inst: Inst,
    block: AsmBlock,
    placed: Vec<Placed>,
}

impl Statement {
    fn add(&mut self, operands: &[(Operand, RegSet)], early: bool, is_address: bool) {
        let first = self.inst.operands.len();
        self.placed.push(Placed { first, count: operands.len(), is_address });
        for &(operand, set) in operands {
            self.inst.operands.push(operand);
            self.block.constraints.push((set, early));
        }
    }

    /// Starts the text with a move to `sp`. No reload of another operand can then come after that.
    fn set_stack_pointer(&mut self, to: Reg) {
        let source = AsmPiece::Operand(self.inst.operands.len(), AsmStyle::Plain);
        let text = |text: &str| AsmPiece::Text(text.into());
        self.block.pieces.extend([text("mov sp, "), source, text("; ")]);
        self.block.size += 2;
        self.inst.operands.push(to.into());
        self.block.constraints.push((RegSet::CORE, false));
    }

    /// Keeps each operand to the registers that its instructions can encode, if its constraint has any.
    fn meet_needs(&mut self, text: &str) {
        for (number, needed) in needs::find(text) {
            let Some(placed) = self.placed.get(number).filter(|placed| placed.count == 1) else {
                continue;
            };
            let (allowed, _) = &mut self.block.constraints[placed.first];
            if !(*allowed & needed).is_empty() {
                *allowed = *allowed & needed;
            }
        }
    }

    /// Pins each 64-bit operand to an even register and the next, as `ldrd %0, [..]` assumes. Says
    /// whether there were enough beside the `unusable` ones.
    fn pin_pairs(&mut self, unusable: RegSet) -> bool {
        let constraints = &mut self.block.constraints;
        let pinned = constraints.iter().map(|(set, _)| *set).filter(|set| set.len() == 1);
        let taken = pinned.fold(unusable, RegSet::union);
        let pair = |number| [Reg::r(number), Reg::r(number + 1)];
        let mut free = [0, 2, 4, 10, 8, 6].map(pair).to_vec();
        free.retain(|pair| !pair.iter().any(|&reg| taken.contains(reg)));
        for placed in self.placed.iter().filter(|placed| placed.count == 2) {
            let allowed = constraints[placed.first].0;
            if allowed.len() > 1 {
                let found =
                    free.iter().position(|pair| pair.iter().all(|&reg| allowed.contains(reg)));
                let Some(sets) = found.map(|at| free.remove(at).map(RegSet::of)) else {
                    return false;
                };
                (constraints[placed.first].0, constraints[placed.first + 1].0) = sets.into();
            }
        }
        true
    }
}

/// Whether a constraint letter takes this constant.
fn takes_number(letter: &str, value: i32) -> bool {
    match letter {
        "i" | "n" | "X" | "g" => true,
        "I" => is_operand_immediate(value),
        "J" => (-4095..=4095).contains(&value),
        "K" => is_operand_immediate(!value),
        "L" => is_operand_immediate(value.wrapping_neg()),
        "M" => (0..=32).contains(&value) || value.count_ones() == 1,
        "j" => (0..=0xffff).contains(&value),
        _ => false,
    }
}

impl Selector<'_> {
    fn bad_assembly<T>(&self, why: String) -> Selected<T> {
        let origin = self.func.inst(self.current.get().0).details.origin;
        Err(Error::invalid(format!("inline assembly: {why}"), origin))
    }

    /// The sets of the registers in which a constraint puts a value of type `ty`.
    fn register_sets(&self, constraint: &Constraint<'_>, ty: Type) -> Selected<Vec<RegSet>> {
        let words = if ty.is_mask() { 1 } else { ty.bits().div_ceil(32) as usize };
        let float = match words {
            1 => RegSet::SINGLE,
            2 => RegSet::DOUBLE,
            _ => RegSet::VECTOR,
        };
        let has_float = self.has(heliac_target::Features::FP_REGS)
            && (words <= 2 || (words == 4 && self.has(heliac_target::Features::MVE)));
        let core = |set| (1..=2).contains(&words).then(|| vec![set; words]);
        let sets = |code: &&str| match *code {
            "r" | "g" | "X" => core(RegSet::CORE),
            "l" => core(RegSet::LOW),
            "h" => core(RegSet::HIGH),
            "Te" => core(RegSet::EVEN),
            "To" => core(RegSet::ODD),
            "w" | "t" if has_float => Some(vec![float]),
            "x" if has_float => Some(vec![float & RegSet::within(0xffff << 16)]),
            _ => {
                let reg = Reg::from_name(code.strip_prefix('{')?.strip_suffix('}')?)?;
                let count = if reg.bank() == Bank::Core { words } else { 1 };
                let regs = (0..count).map(|place| reg.plus(place));
                let fits = reg.bank() == Bank::Core || (has_float && float.contains(reg));
                let usable = |reg: Reg| reg.bank().registers().contains(reg);
                (fits && regs.clone().all(usable)).then(|| regs.map(RegSet::of).collect())
            }
        };
        match constraint.codes.iter().find_map(sets).filter(|_| !ty.is_aggregate()) {
            Some(sets) => Ok(sets),
            None => self.bad_assembly(format!(
                "the constraint `{}` cannot hold this `{ty}` on this core",
                constraint.codes.concat()
            )),
        }
    }

    /// A value's bits, in registers of the banks of `sets`.
    fn in_banks(&self, value: Value, sets: &[RegSet]) -> Regs {
        // IR has no signs. The text may count on the one that an argument or a result came with.
        let position = self.func.params().iter().position(|&param| param == value);
        let arrival = match (position, self.func.op(value)) {
            (Some(at), _) => Extension::promised_by(&self.func.signature.params[at].attrs),
            (_, Some(Op::Call(callee))) => Extension::promised_by(&callee.result.attrs),
            _ => Extension::Zero,
        };
        let regs = self.regs_as(value, Extension::of(arrival == Extension::Sign));
        let bank = sets[0].iter().next().map_or(Bank::Core, Reg::bank);
        if self.bank(regs[0]) == bank {
            return regs;
        }
        let words: Regs = regs.iter().flat_map(|&reg| self.split_words(reg)).collect();
        if bank == Bank::Core { words } else { [self.join_words(&words, bank)][..].into() }
    }

    fn constant_operand(&self, constraint: &Constraint<'_>, value: Value) -> Option<Operand> {
        let takes_symbol =
            constraint.codes.iter().any(|code| matches!(*code, "i" | "s" | "X" | "g"));
        match self.func.as_const(value)?.kind {
            ConstKind::Global(name, offset) if takes_symbol => Some(Operand::Global(name, offset)),
            ConstKind::BlockAddress(_, block) if takes_symbol => {
                Some(Operand::Block(self.blocks[block]))
            }
            _ => {
                let number = self.int_as(value, Extension::of(self.ty(value) != Type::I1))?;
                constraint
                    .codes
                    .iter()
                    .any(|code| takes_number(code, number))
                    .then_some(number.into())
            }
        }
    }

    fn check_fits_stack_pointer(&self, ty: Type) -> Selected<()> {
        match ty {
            Type::I32 | Type::Ptr => Ok(()),
            _ => self.bad_assembly(format!("`sp` cannot hold this `{ty}`")),
        }
    }

    fn add_input(
        &self,
        statement: &mut Statement,
        constraint: &Constraint<'_>,
        value: Value,
    ) -> Selected<()> {
        let tied = constraint.tied_to().and_then(|output| statement.placed.get(output));
        if constraint.is_stack_pointer() || tied.is_some_and(|output| output.is_stack_pointer()) {
            self.check_fits_stack_pointer(self.ty(value))?;
            if stack_pointer::is_assigned(self.func, value) {
                statement.set_stack_pointer(self.copy(self.reg(value)));
            }
            statement.placed.push(Placed::STACK_POINTER);
        } else if let Some(output) = constraint.tied_to() {
            let Some(&placed) = statement.placed.get(output) else {
                return self.bad_assembly(format!("there is no output {output} to tie to"));
            };
            let places = placed.first..placed.first + placed.count;
            let sets: Vec<RegSet> =
                places.clone().map(|at| statement.block.constraints[at].0).collect();
            for (at, source) in places.zip(self.in_banks(value, &sets)) {
                if let Operand::Def(def) = statement.inst.operands[at] {
                    statement.inst.operands[at] = Operand::tied(def, self.copy(source));
                }
            }
            statement.placed.push(placed);
        } else if let Some(constant) = self.constant_operand(constraint, value) {
            statement.add(&[(constant, RegSet::EMPTY)], false, false);
        } else {
            let sets = self.register_sets(constraint, self.ty(value))?;
            let sources = self.in_banks(value, &sets).into_iter().map(|reg| self.copy(reg).into());
            statement.add(&sources.zip(sets).collect::<Vec<_>>(), false, false);
        }
        Ok(())
    }

    pub(super) fn inline_assembly(&self, value: Value, asm: &InlineAsm) -> Selected {
        let (source, ty) = (self.func.inst(value), self.ty(value));
        let constraints = constraints::parse(&asm.constraints);
        let touches_memory = constraints.iter().any(|c| c.is_indirect || c.codes == ["{memory}"]);
        let is_bound =
            |c: &Constraint<'_>| c.direction != Direction::Clobber && c.is_stack_pointer();
        let is_ordered = asm.side_effects || touches_memory || constraints.iter().any(is_bound);
        let op = match asm {
            _ if asm.is_goto => Opcode::AsmGoto,
            _ if is_ordered => Opcode::AsmVolatile,
            _ => Opcode::Asm,
        };
        let index = self.out.borrow().assembly.len() as i32;
        let block = AsmBlock { origin: source.details.origin, ..AsmBlock::default() };
        let mut statement = Statement { inst: Inst::new(op, &[]), block, placed: Vec::new() };
        statement.add(&[(index.into(), RegSet::EMPTY)], false, false);
        statement.placed.clear();
        let mut result_types = (0..).map_while(|at| match ty {
            Type::Struct(_) => ty.member(at).map(|(member, _)| member),
            _ => (at == 0 && ty != Type::Void).then_some(ty),
        });
        let (mut args, mut labels) = (source.args.iter().copied(), source.blocks.iter().skip(1));
        let (mut results, mut clobbers) = (Vec::new(), Vec::new());
        for constraint in &constraints {
            let missing = || self.bad_assembly("the constraints do not match the operands".into());
            match constraint.direction {
                Direction::Clobber => {
                    let name = constraint.codes.concat();
                    clobbers.extend(Reg::from_name(name.trim_matches(['{', '}'])));
                }
                Direction::Label => {
                    let Some(&label) = labels.next() else { return missing() };
                    statement.add(
                        &[(Operand::Block(self.blocks[label]), RegSet::EMPTY)],
                        false,
                        false,
                    );
                }
                _ if constraint.is_indirect => {
                    let Some(pointer) = args.next() else { return missing() };
                    if !constraint.allows_memory() {
                        return self.refuse("an aggregate in a register of inline assembly");
                    }
                    statement.add(
                        &[(self.copy(self.reg(pointer)).into(), RegSet::CORE)],
                        false,
                        true,
                    );
                }
                Direction::Output if constraint.is_stack_pointer() => {
                    let Some(ty) = result_types.next() else { return missing() };
                    self.check_fits_stack_pointer(ty)?;
                    results.push((ty, [Reg::SP][..].into()));
                    statement.placed.push(Placed::STACK_POINTER);
                }
                Direction::Output => {
                    let Some(ty) = result_types.next() else { return missing() };
                    let def = |set: RegSet| {
                        (self.def(set.iter().next().map_or(Bank::Core, Reg::bank)), set)
                    };
                    let defs: Vec<_> =
                        self.register_sets(constraint, ty)?.into_iter().map(def).collect();
                    results.push((ty, defs.iter().filter_map(|def| def.0.reg()).collect::<Regs>()));
                    statement.add(&defs, constraint.is_early, false);
                }
                Direction::Input => {
                    let Some(arg) = args.next() else { return missing() };
                    self.add_input(&mut statement, constraint, arg)?;
                }
            }
        }
        let pieces = self.split_text(&asm.text, &statement)?;
        statement.block.pieces.extend(pieces);
        statement.block.size += size::upper_bound(&asm.text);
        statement.meet_needs(&asm.text);
        clobbers.extend(needs::writes_predicate(&asm.text).then_some(Reg::P0));
        if asm.is_goto {
            // Its outputs have gone to memory.
            results.clear();
        }
        let reserved = RegSet::within(self.out.borrow().reserved);
        if !statement.pin_pairs(reserved.union(clobbers.iter().copied().collect())) {
            return self.bad_assembly("it needs more registers than there are".into());
        }
        self.finish_statement(statement, clobbers, source.blocks.first().copied());
        Ok(results.into_iter().flat_map(|(ty, regs)| self.result_value(&regs, ty)).collect())
    }

    fn finish_statement(
        &self,
        mut statement: Statement,
        clobbers: Vec<Reg>,
        next: Option<heliac_ir::Block>,
    ) {
        // A register that an operand is pinned to is that operand's, even if it is listed as lost.
        let pinned = statement.block.constraints.iter().filter(|(set, _)| set.len() == 1);
        let mut taken =
            pinned.flat_map(|(set, _)| set.iter()).fold(0, |units, reg| units | reg.units());
        let mut clobbers = clobbers;
        clobbers.sort_by_key(|reg| std::cmp::Reverse(reg.bank().bytes()));
        // Of a register that overlaps one of those, the other parts are lost.
        let lost = clobbers.iter().fold(0, |units, reg| units | reg.units());
        clobbers.extend((RegSet::within(lost) & RegSet::SINGLE).iter());
        for reg in clobbers {
            let needs = match reg.bank() {
                Bank::Core => heliac_target::Features::THUMB,
                Bank::Predicate => heliac_target::Features::MVE,
                _ => heliac_target::Features::FP_REGS,
            };
            if reg.bank().registers().contains(reg) && reg.units() & taken == 0 && self.has(needs) {
                taken |= reg.units();
                statement.add(&[(Operand::Def(reg), RegSet::ALL)], true, false);
            }
        }
        if let Some(next) = next {
            statement.add(&[(Operand::Block(self.blocks[next]), RegSet::EMPTY)], false, false);
        }
        statement.inst.memory = Memory::Unknown;
        self.out.borrow_mut().assembly.push(statement.block);
        self.emit(statement.inst);
    }

    fn result_value(&self, regs: &[Reg], ty: Type) -> Regs {
        if regs == [Reg::SP] {
            return [self.op(Opcode::Mov, ops![Reg::SP])][..].into();
        }
        let regs: Regs = regs.iter().map(|&reg| self.copy(reg)).collect();
        if self.banks(ty)[0] == self.bank(regs[0]) {
            return regs;
        }
        self.join_value(&regs.iter().flat_map(|&reg| self.split_words(reg)).collect::<Regs>(), ty)
    }

    fn split_text(&self, text: &str, statement: &Statement) -> Selected<Vec<AsmPiece>> {
        let (mut pieces, mut rest) = (Vec::new(), text);
        while let Some((before, after)) = rest.split_once('$') {
            pieces.push(AsmPiece::Text(before.into()));
            let digits = after.len() - after.trim_start_matches(|c: char| c.is_ascii_digit()).len();
            let reference;
            (reference, rest) =
                match after.strip_prefix('{').and_then(|inner| inner.split_once('}')) {
                    Some(braced) => braced,
                    None => after.split_at_checked(digits.max(1)).unwrap_or(("", after)),
                };
            pieces.push(match reference {
                "$" => AsmPiece::Text("$".into()),
                "(" => AsmPiece::Text("{".into()),
                ")" => AsmPiece::Text("}".into()),
                "|" => AsmPiece::Text("|".into()),
                ":comment" => AsmPiece::Text("@".into()),
                ":private" => AsmPiece::Text(".L".into()),
                ":uid" => AsmPiece::Unique,
                _ => match self.reference(reference, statement) {
                    Some(piece) => piece,
                    None => {
                        return self
                            .bad_assembly(format!("the operand `%{reference}` is not valid here"));
                    }
                },
            });
        }
        pieces.push(AsmPiece::Text(rest.into()));
        Ok(pieces)
    }

    /// The piece for `N` or `N:modifier`.
    fn reference(&self, reference: &str, statement: &Statement) -> Option<AsmPiece> {
        let (number, modifier) = reference.split_once(':').unwrap_or((reference, ""));
        let placed = *statement.placed.get(number.parse::<usize>().ok()?)?;
        if placed.is_stack_pointer() {
            return Some(AsmPiece::Text(if modifier == "a" { "[sp]" } else { "sp" }.into()));
        }
        let operand = statement.inst.operands[placed.first];
        let bank = operand.reg().map(|reg| self.bank(reg));
        let styled = |style| Some(AsmPiece::Operand(placed.first, style));
        match (modifier, operand.imm()) {
            ("", _) if placed.is_address => styled(AsmStyle::Address),
            ("" | "q" | "P" | "Q" | "m" | "l", _) => styled(AsmStyle::Plain),
            ("a", None) => styled(AsmStyle::Address),
            ("a" | "c", _) => styled(AsmStyle::Bare),
            ("n", Some(value)) => Some(AsmPiece::Text(value.wrapping_neg().to_string())),
            ("B", Some(value)) => Some(AsmPiece::Text((!value).to_string())),
            ("L", Some(value)) => Some(AsmPiece::Text((value & 0xffff).to_string())),
            ("R" | "H", None) if placed.count == 2 => {
                Some(AsmPiece::Operand(placed.first + 1, AsmStyle::Plain))
            }
            ("e" | "f", None) if bank == Some(Bank::Vector) => {
                styled(AsmStyle::Part(Part::Double((modifier == "f").into())))
            }
            ("y", None) if bank == Some(Bank::Single) => styled(AsmStyle::Lane),
            _ => None,
        }
    }
}
