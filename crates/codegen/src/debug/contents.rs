//! What each register and spill slot holds at each point of the finished code.
//!
//! This numbers values. A *cell* is a word of storage: a core register, an S register, or a word of
//! a spill slot. A move gives a cell the number of its source, and any other write a new number.
//! Where paths meet, a cell keeps its number only if all agree, so a value of an earlier iteration
//! never passes for the present one. The labels on operands then tie numbers to registers of the
//! SSA form. A name that two values claim at once is dropped.

use heliac_ir::{Id, Table};
use heliac_machine::{
    BlockId, Guard, Inst, MachineFunction, Memory, Mods, Opcode, Operand, Reg, Slot, SlotPlace,
    Traits, ValueNames, each_unit,
};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

/// The number of a word's value.
pub(super) type Number = u32;
pub(super) type Words = SmallVec<[Number; 2]>;

/// The cells of registers, which come first and are numbered as units are.
pub(super) const REGISTER_CELLS: usize = 48;
/// Beyond so many cells in all blocks, slots are not followed.
const MOST_CELLS: usize = 1 << 24;

pub(super) struct Contents<'a> {
    func: &'a MachineFunction,
    /// The place of each cell after those of registers.
    pub slots: Vec<SlotPlace>,
    cell_at: FxHashMap<(Reg, i32), usize>,
    /// For each block, the number of its first cell on entry, and the first that it makes itself.
    firsts: Table<BlockId, (Number, Number)>,
    /// What a number that stands for a cell at the start of a block has proved equal to.
    equal_to: Vec<Number>,
    /// For each name, its value in each copy of the code that makes it.
    values: FxHashMap<Reg, SmallVec<[Words; 1]>>,
}

/// The cells before one instruction.
#[derive(Clone)]
pub(super) struct Cursor {
    pub block: BlockId,
    pub at: usize,
    pub cells: Vec<Number>,
    next: Number,
}

fn cells_of(reg: Reg) -> impl Iterator<Item = usize> {
    each_unit(reg.units()).filter(|&unit| unit < REGISTER_CELLS)
}

fn operand_cells(operands: &[Operand]) -> SmallVec<[usize; 4]> {
    let regs = operands.iter().filter_map(|operand| Some(operand.reg()?.part(operand.part())));
    regs.flat_map(cells_of).collect()
}

impl<'a> Contents<'a> {
    pub fn new(func: &'a MachineFunction, names: &ValueNames) -> Self {
        let mut slots = Vec::new();
        for (slot, place) in func.frame.slots.iter().zip(&func.frame.places) {
            if let (&Slot::Spill { size }, Some(place)) = (slot, place) {
                slots.extend((0..size as i32).step_by(4).map(|word| SlotPlace {
                    offset: place.offset + word,
                    from_entry: place.from_entry.map(|offset| offset + word),
                    ..*place
                }));
            }
        }
        slots.truncate(MOST_CELLS / func.order.len());
        let places = slots.iter().map(|place| (place.base, place.offset));
        let cell_at = places.zip(REGISTER_CELLS..).collect();
        let (firsts, equal_to, values) = Default::default();
        let mut this = Self { func, slots, cell_at, firsts, equal_to, values };
        this.number_blocks();
        this.name_values(names);
        this
    }

    fn cell_count(&self) -> usize {
        REGISTER_CELLS + self.slots.len()
    }

    fn leader(&self, mut number: Number) -> Number {
        while let Some(&other) =
            self.equal_to.get(number as usize).filter(|&&other| other != number)
        {
            number = other;
        }
        number
    }

    pub fn start_of(&self, block: BlockId) -> Cursor {
        let (first, next) = self.firsts[block];
        let cells = (first..).take(self.cell_count()).map(|number| self.leader(number)).collect();
        Cursor { block, at: 0, cells, next }
    }

    /// Gives each cell a number of its own at the start of each block, and then finds those that
    /// every edge gives the same value.
    fn number_blocks(&mut self) {
        let (func, count) = (self.func, self.cell_count());
        let mut next = (func.order.len() * count) as Number;
        self.equal_to = (0..next).collect();
        let mut leaving: Table<BlockId, Vec<Number>> = Table::default();
        for (place, &block) in func.order.iter().enumerate() {
            self.firsts[block] = ((place * count) as Number, next);
            let mut cursor = self.start_of(block);
            func[block].insts.iter().for_each(|_| self.step(&mut cursor));
            (leaving[block], next) = (cursor.cells, cursor.next);
        }
        let predecessors = func.predecessors();
        let mut has_changed = true;
        while std::mem::take(&mut has_changed) {
            for &block in &func.order[1..] {
                let mut alike: FxHashMap<SmallVec<[Number; 4]>, Number> = FxHashMap::default();
                for (cell, own) in (0..count).zip(self.firsts[block].0..) {
                    if self.equal_to[own as usize] != own {
                        self.equal_to[own as usize] = self.leader(own);
                        continue;
                    }
                    let sources = predecessors[block.index()].iter();
                    let inputs: SmallVec<[Number; 4]> =
                        sources.map(|&from| self.leader(leaving[from][cell])).collect();
                    let mut others = inputs.iter().copied().filter(|&input| input != own);
                    let only = others.next().filter(|&first| others.all(|other| other == first));
                    let equal = only.unwrap_or_else(|| *alike.entry(inputs).or_insert(own));
                    has_changed |= equal != own;
                    self.equal_to[own as usize] = equal;
                }
            }
        }
    }

    /// The cells that an access reaches, in order, and the operands that it moves.
    fn access<'i>(&self, inst: &'i Inst, block: BlockId) -> Option<((Reg, i32), &'i [Operand])> {
        let (base, offset, data) = match inst.op {
            _ if self.func[block].is_frameless || inst.writes_back() => return None,
            Opcode::Ldm | Opcode::Stm => (inst.reg(0), 0, &inst.operands[1..]),
            _ => {
                let base = inst.base_index()?;
                (inst.operands[base].reg()?, inst.operands[base + 1].imm()?, &inst.operands[..base])
            }
        };
        Some(((base, offset), data))
    }

    /// Each cell that an instruction copies to, with its source. Without one, it is overwritten.
    fn moves(&self, inst: &Inst, block: BlockId) -> SmallVec<[(usize, Option<usize>); 4]> {
        use Opcode::*;
        let is_plain = inst.guard == Guard::Always && inst.shift.is_none();
        let results = inst.defs().count();
        let is_move =
            matches!(inst.op, Mov | Fmov | FmovToCore | FmovToS | FmovToPair | FmovToD | Vmov);
        if is_move && is_plain && inst.ty.bits != 16 {
            let (to, from) = inst.operands.split_at(results);
            let sources = operand_cells(from).into_iter().filter(|&cell| cell != Reg::SP.index());
            return operand_cells(to).into_iter().zip(sources.map(Some)).collect();
        }
        let mut moves = SmallVec::new();
        let is_store = inst.is(Traits::STORE);
        let access = self.access(inst, block).filter(|_| inst.is(Traits::LOAD | Traits::STORE));
        if let Some(((base, offset), data)) = access.filter(|_| !inst.has(Mods::FRAME)) {
            let is_whole = match inst.op {
                Ldr | Str => inst.ty.bits == 32,
                op => matches!(op, Ldrd | Strd | Ldm | Stm | Fldr | Fstr | Vldr | Vstr),
            };
            let regs = operand_cells(data);
            for word in 0..regs.len().max(1) {
                let Some(&cell) = self.cell_at.get(&(base, (offset + 4 * word as i32) & !3)) else {
                    continue;
                };
                match regs.get(word).copied().filter(|_| is_whole && is_plain) {
                    reg if is_store => moves.push((cell, reg)),
                    Some(reg) => moves.push((reg, Some(cell))),
                    None => {}
                }
            }
        }
        // A slot that is out of the instruction's reach has been given another base.
        if let (Memory::Private(slot), true) = (inst.memory, is_store && moves.is_empty())
            && let (Slot::Spill { size }, Some(place)) =
                (self.func.frame.slots[slot.index()], self.func.frame.places[slot.index()])
        {
            let source = (size == 4 && is_plain)
                .then(|| operand_cells(&inst.operands[..1]).first().copied());
            let cells = (0..size as i32)
                .step_by(4)
                .filter_map(|word| self.cell_at.get(&(place.base, place.offset + word)));
            moves.extend(cells.map(|&cell| (cell, source.flatten())));
        }
        moves
    }

    /// Moves a cursor past one instruction.
    pub fn step(&self, cursor: &mut Cursor) {
        let inst = &self.func[cursor.block].insts[cursor.at];
        let moves = self.moves(inst, cursor.block).into_iter();
        let moved: SmallVec<[(usize, Option<Number>); 4]> =
            moves.map(|(to, from)| (to, from.map(|from| cursor.cells[from]))).collect();
        let counts = inst.is(Traits::STARTS_LOOP) || matches!(inst.op, Opcode::Le | Opcode::Letp);
        let written = inst.units_written() | if counts { Reg::LR.units() } else { 0 };
        let written =
            each_unit(written).filter(|&unit| unit < REGISTER_CELLS).map(|cell| (cell, None));
        for (cell, number) in written.chain(moved) {
            cursor.cells[cell] = number.unwrap_or(cursor.next);
            cursor.next += 1;
        }
        cursor.at += 1;
    }

    fn name_values(&mut self, names: &ValueNames) {
        let mut values: FxHashMap<Reg, SmallVec<[Words; 1]>> = FxHashMap::default();
        let mut is_ambiguous: Table<Reg, bool> = Table::default();
        let mut name = |name: Reg, reg: Reg, cells: &[Number]| {
            let words: Words = cells_of(reg).map(|cell| cells[cell]).collect();
            let known = values.entry(name).or_default();
            let is_held = |other: &Words| other.iter().all(|word| cells.contains(word));
            is_ambiguous[name] |= known.iter().any(|other| *other != words && is_held(other));
            if !known.contains(&words) {
                known.push(words);
            }
        };
        let entry = self.start_of(self.func.order[0]);
        names.arguments.iter().for_each(|&(reg, own)| name(own, reg, &entry.cells));
        // The second round finds the rivals that the first had not yet met.
        for &block in self.func.order.iter().chain(&self.func.order) {
            let mut cursor = self.start_of(block);
            for inst in &self.func[block].insts {
                // The other arm of an IT block may have put something else in an operand's register.
                let read = if matches!(inst.guard, Guard::If(_)) { 0 } else { inst.units_read() };
                let written = inst.units_written();
                for (is_result, units) in [(false, read), (true, written)] {
                    if is_result {
                        self.step(&mut cursor);
                    }
                    for own in names.of(inst).iter().filter(|own| own.is_result == is_result) {
                        if let Some(reg) = own.physical.filter(|reg| reg.units() & units != 0) {
                            name(own.name, reg, &cursor.cells);
                        }
                    }
                }
            }
        }
        values.retain(|&name, _| !is_ambiguous[name]);
        self.values = values;
    }

    /// The words of each value that goes by a name.
    pub fn values_of(&self, name: Reg) -> &[Words] {
        self.values.get(&name).map_or(&[], |values| values)
    }

    /// The core register in which a word arrived, if it is one of the arguments.
    pub fn as_argument(&self, word: Number) -> Option<Reg> {
        (word < 4).then(|| Reg::r(word))
    }
}
