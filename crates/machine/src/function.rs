//! Machine functions.
//!
//! Every block ends with one terminator that names all of its successors: falling through is a
//! matter for layout alone. The flags are not live from one block into another until blocks are
//! placed. Before
//! allocation, neither is any other physical register but the stack pointer.

use crate::{Bank, Inst, Kind, Opcode, Operand, Reg, RegSet, Role, Traits, Units};
use heliac_ir::{Block, CaughtType, Clause, Handler, Id, Origin, Symbol, Table, id_type};
use heliac_target::Subtarget;
use smallvec::SmallVec;
use std::ops::{Index, IndexMut};

id_type!(
    /// A block of a machine function.
    BlockId, "bb"
);
id_type!(
    /// A loop of a machine function.
    LoopId, "loop"
);
id_type!(
    /// A piece of the stack frame.
    SlotId, "slot"
);
id_type!(
    /// An entry of the constant pool.
    PoolId, "pool"
);

/// For each block, the source of each edge that enters it.
pub type Predecessors = Vec<SmallVec<[BlockId; 4]>>;

#[derive(Clone, Debug, Default)]
pub struct MachineBlock {
    pub insts: Vec<Inst>,
    /// How often the block is expected to run, for each call of the function.
    pub frequency: f32,
    /// A profile never saw it run, so it should be small.
    pub is_cold: bool,
    /// The innermost loop that holds it.
    pub in_loop: Option<LoopId>,
    /// The immediate dominator. Valid until allocation ends.
    pub dominator: Option<BlockId>,
    /// The block of the middle IR that it was selected from.
    pub source: Option<Block>,
    pub address_taken: bool,
    /// The unwinder jumps to it.
    pub is_landing_pad: bool,
    /// It starts before the frame is built, in a function whose entry does not build it.
    pub is_frameless: bool,
    /// Its order was chosen together with the registers of a loop, which another may not fit.
    pub is_scheduled: bool,
    /// It starts at a multiple of four bytes.
    pub is_aligned: bool,
}

impl MachineBlock {
    #[track_caller]
    pub fn terminator(&self) -> &Inst {
        self.insts.last().expect("a block has a terminator")
    }

    #[track_caller]
    pub fn terminator_mut(&mut self) -> &mut Inst {
        self.insts.last_mut().expect("a block has a terminator")
    }

    pub fn successors(&self) -> impl Iterator<Item = BlockId> + '_ {
        self.insts.last().into_iter().flat_map(Inst::blocks)
    }

    /// Adds an instruction just before the terminator.
    pub fn append(&mut self, inst: Inst) {
        self.insts.insert(self.insts.len() - 1, inst);
    }

    pub fn phi_count(&self) -> usize {
        self.insts.iter().take_while(|inst| inst.op == Opcode::Phi).count()
    }
}

/// What counts a loop's iterations.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum LoopKind {
    Plain,
    /// The loop owns `lr`, from the `LoopStart` that ends its preheader to its `LoopEnd`.
    Hardware,
    /// As `Hardware`, and every vector instruction in it acts only on the elements that are left.
    TailPredicated,
}

#[derive(Clone, Debug)]
pub struct MachineLoop {
    pub header: BlockId,
    /// The one block outside that leads to the header, if it leads nowhere else.
    pub preheader: Option<BlockId>,
    pub parent: Option<LoopId>,
    pub kind: LoopKind,
    /// The elements that a tail-predicated loop takes in each pass.
    pub lanes: Option<u32>,
    /// The iterations of the source's loop in each pass, for reports.
    pub iterations: Option<u32>,
    /// How far a pass advances the source's loop, without the lanes and copies of outer loops.
    pub step: u32,
    /// A prologue and an epilogue make one more pass between them.
    pub has_prologue: bool,
    /// The passes that a profile says it usually makes; 0 if it is cold.
    pub measured_passes: Option<u32>,
    /// The most passes that it is expected to make.
    pub most_passes: Option<u32>,
    /// No load reads a byte that the iteration before it stores.
    pub is_independent: bool,
    /// No pragma forbids unrolling it.
    pub may_unroll: bool,
    /// Each pass overlaps several iterations.
    pub is_pipelined: bool,
    pub origin: Origin,
}

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Slot {
    /// An `alloca`.
    Local { size: u32, align: u32 },
    /// The home of a register that the allocator put in memory.
    Spill { size: u32 },
    /// An argument, by its offset from the stack pointer on entry.
    Incoming(i32),
}

#[derive(Clone, Debug, Default)]
pub struct Frame {
    pub slots: Vec<Slot>,
    /// The bytes at the bottom of the frame in which calls take their arguments.
    pub outgoing: u32,
    /// The bytes below the arguments on the stack, to which arguments in registers are stored.
    pub argument_save: u32,
    /// The stack pointer moves after the prologue.
    pub dynamic: bool,
    /// The stack pointer must be aligned to this on entry; 0 if what callers promise suffices.
    pub realign: u32,
    /// The function has no prologue or epilogue at all.
    pub naked: bool,
    /// The block that starts with the prologue, unless that is the entry.
    pub built_in: Option<BlockId>,
    /// The block after the early returns, whose copies the allocator leaves in place.
    pub body: Option<BlockId>,
    /// The stack protector's block, which lies above all other slots.
    pub guarded: Option<SlotId>,
    /// It is a handler that keeps every floating-point register and FPSCR.
    pub keeps_float_state: bool,
    /// An `alloca` takes more of the stack at run time.
    pub grows: bool,
    /// Non-secure code calls the function, so it returns with no secret in any register.
    pub is_secure_entry: bool,
    /// Such a function, on Armv8.1-M, first pushes its caller's floating-point context.
    pub saves_float_context: bool,
    /// Its calls of non-secure code need the fix for CVE-2021-35465.
    pub fixes_vlldm: bool,
    pub signing: Signing,
    /// The most that the built frame takes from the stack, without what `alloca` adds at run time.
    pub bytes: u32,
    /// Where each slot of the built frame lies, unless it has been given no room.
    pub places: Vec<Option<SlotPlace>>,
}

impl Frame {
    /// Whether no code may run without the frame, or ahead of the prologue.
    pub fn needs_prologue_first(&self) -> bool {
        let is_protected = self.is_secure_entry || self.signing != Signing::Never;
        self.argument_save != 0 || self.keeps_float_state || is_protected
    }

    /// The bytes of the built frame that are neither spills nor saved registers.
    pub fn variable_bytes(&self) -> u32 {
        let size = |(slot, place): (&Slot, &Option<SlotPlace>)| match (*slot, place) {
            (Slot::Local { size, .. }, Some(_)) => size,
            _ => 0,
        };
        self.outgoing + self.slots.iter().zip(&self.places).map(size).sum::<u32>()
    }

    /// The bytes above the saved registers.
    pub fn top_bytes(&self) -> u32 {
        self.argument_save + if self.saves_float_context { 4 } else { 0 }
    }
}

#[derive(Clone, Copy, Debug)]
pub struct SlotPlace {
    pub base: Reg,
    pub offset: i32,
    /// Its offset from the stack pointer on entry, unless the frame is realigned in between.
    pub from_entry: Option<i32>,
}

/// When the return address is signed on entry and checked before the return.
#[derive(Clone, Copy, PartialEq, Eq, Debug, Default)]
pub enum Signing {
    #[default]
    Never,
    IfSaved,
    Always,
}

/// What the personality routine is told about a function's landing pads.
#[derive(Clone, Debug, Default)]
pub struct Exceptions {
    pub personality: Option<Symbol>,
    /// A type's place here, counted from 1, is the selector that a landing pad gets for it.
    pub types: Vec<CaughtType>,
    /// What each `Invoked` names by its index.
    pub handlers: Vec<Handler>,
}

/// The place of an item in a list, to which it is added if need be.
fn place_in<T: PartialEq + Clone>(list: &mut Vec<T>, item: &T) -> usize {
    list.iter().position(|known| known == item).unwrap_or_else(|| {
        list.push(item.clone());
        list.len() - 1
    })
}

impl Exceptions {
    pub fn selector(&mut self, caught: CaughtType) -> i32 {
        place_in(&mut self.types, &caught) as i32 + 1
    }

    pub fn handler_index(&mut self, handler: &Handler) -> i32 {
        for clause in &handler.clauses {
            if let Clause::Catch(caught) = clause {
                self.selector(*caught);
            }
        }
        place_in(&mut self.handlers, handler) as i32
    }
}

/// The value of an entry of the constant pool.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub enum PoolEntry {
    /// The low `bytes` bytes of `bits`.
    Bits {
        bits: u128,
        bytes: u8,
    },
    Address(Operand),
}

impl PoolEntry {
    pub fn bytes(self) -> u32 {
        match self {
            Self::Bits { bytes, .. } => bytes.into(),
            Self::Address(_) => 4,
        }
    }
}

/// How an operand of inline assembly is written into its text.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum AsmStyle {
    Plain,
    /// A constant without its `#`.
    Bare,
    /// `[register]`
    Address,
    Part(crate::Part),
    /// An S register as a lane of its D register.
    Lane,
}

#[derive(Clone, Debug)]
pub enum AsmPiece {
    Text(String),
    Operand(usize, AsmStyle),
    /// A number that no other copy of the text has.
    Unique,
}

/// A statement of inline assembly. Operand 0 of its instruction is its index.
#[derive(Clone, Debug, Default)]
pub struct AsmBlock {
    pub pieces: Vec<AsmPiece>,
    /// For each operand, the registers that it may take and whether it is an early clobber.
    pub constraints: Vec<(RegSet, bool)>,
    /// An upper bound on its bytes.
    pub size: u32,
    pub origin: Origin,
}

#[derive(Clone, Copy, Debug)]
pub struct VirtualReg {
    pub bank: Bank,
    /// Lanes that a tail-predicated loop leaves inactive are read after the loop.
    pub all_lanes: bool,
    /// The physical register with which its loop's schedule is known to fit.
    pub preferred: Option<Reg>,
}

#[derive(Clone, Debug)]
pub struct MachineFunction {
    pub name: Symbol,
    pub subtarget: Subtarget,
    pub for_size: bool,
    pub blocks: Vec<MachineBlock>,
    /// The blocks that are in use, entry first. Each follows its dominators until layout.
    pub order: Vec<BlockId>,
    pub loops: Vec<MachineLoop>,
    pub frame: Frame,
    pub pool: Vec<PoolEntry>,
    pub assembly: Vec<AsmBlock>,
    /// The units that the allocator must leave alone.
    pub reserved: Units,
    /// A call may return twice, so no two values may share a spill slot.
    pub returns_twice: bool,
    /// An exception may pass through it, or its unwind table is wanted anyway.
    pub has_unwind_table: bool,
    pub exceptions: Exceptions,
    /// An indirect branch may land only on a `bti`.
    pub marks_branch_targets: bool,
    /// The blocks of the middle IR that nothing leads to, although their addresses are taken.
    pub dead_labels: Vec<Block>,
    /// Present if the debugger is to be told of variables.
    pub value_names: Option<Box<crate::ValueNames>>,
    pub decisions: heliac_ir::Decisions,
    virtuals: Vec<VirtualReg>,
}

impl MachineFunction {
    pub fn new(name: Symbol, subtarget: Subtarget) -> Self {
        Self {
            name,
            subtarget,
            for_size: false,
            blocks: Vec::new(),
            order: Vec::new(),
            loops: Vec::new(),
            frame: Frame::default(),
            pool: Vec::new(),
            assembly: Vec::new(),
            reserved: 0,
            returns_twice: false,
            has_unwind_table: false,
            exceptions: Exceptions::default(),
            marks_branch_targets: false,
            dead_labels: Vec::new(),
            value_names: None,
            decisions: heliac_ir::Decisions::default(),
            virtuals: Vec::new(),
        }
    }

    pub fn new_reg(&mut self, bank: Bank) -> Reg {
        self.virtuals.push(VirtualReg { bank, all_lanes: false, preferred: None });
        Reg::from_index(self.reg_count() - 1)
    }

    /// A new virtual register of the same kind as `like`.
    pub fn new_reg_like(&mut self, like: Reg) -> Reg {
        let (bank, all_lanes) = (self.bank(like), self.all_lanes(like));
        self.virtuals.push(VirtualReg { bank, all_lanes, preferred: self.preferred(like) });
        Reg::from_index(self.reg_count() - 1)
    }

    /// One more than the largest index of a register.
    pub fn reg_count(&self) -> usize {
        Reg::FIRST_VIRTUAL + self.virtuals.len()
    }

    #[inline]
    pub fn bank(&self, reg: Reg) -> Bank {
        match reg.index().checked_sub(Reg::FIRST_VIRTUAL) {
            Some(index) => self.virtuals[index].bank,
            None => reg.bank(),
        }
    }

    pub fn all_lanes(&self, reg: Reg) -> bool {
        reg.is_virtual() && self.virtuals[reg.index() - Reg::FIRST_VIRTUAL].all_lanes
    }

    pub fn set_all_lanes(&mut self, reg: Reg) {
        self.virtuals[reg.index() - Reg::FIRST_VIRTUAL].all_lanes = true;
    }

    pub fn preferred(&self, reg: Reg) -> Option<Reg> {
        self.virtuals[reg.index().checked_sub(Reg::FIRST_VIRTUAL)?].preferred
    }

    pub fn prefer(&mut self, reg: Reg, physical: Reg) {
        self.virtuals[reg.index() - Reg::FIRST_VIRTUAL].preferred = Some(physical);
    }

    /// Adds a block that is not yet in `order`.
    pub fn add_block(&mut self, block: MachineBlock) -> BlockId {
        self.blocks.push(block);
        BlockId::from_index(self.blocks.len() - 1)
    }

    pub fn add_slot(&mut self, slot: Slot) -> SlotId {
        self.frame.slots.push(slot);
        SlotId::from_index(self.frame.slots.len() - 1)
    }

    pub fn insts(&self) -> impl Iterator<Item = &Inst> + '_ {
        self.order.iter().flat_map(|&block| &self[block].insts)
    }

    pub fn insts_mut(&mut self) -> impl Iterator<Item = &mut Inst> + '_ {
        self.blocks.iter_mut().flat_map(|block| &mut block.insts)
    }

    /// A table with room for every register that there is now.
    pub fn register_table<T: Clone + Default>(&self) -> Table<Reg, T> {
        Table::sized(self.reg_count(), T::default())
    }

    pub fn predecessors(&self) -> Predecessors {
        let mut sources: Predecessors = self.blocks.iter().map(|_| SmallVec::new()).collect();
        for &block in &self.order {
            self[block].successors().for_each(|target| sources[target.index()].push(block));
        }
        sources
    }

    /// The loops that hold a block, innermost first.
    pub fn loops_of(&self, block: BlockId) -> impl Iterator<Item = LoopId> + '_ {
        std::iter::successors(self[block].in_loop, |&inner| self[inner].parent)
    }

    pub fn loop_contains(&self, outer: LoopId, block: BlockId) -> bool {
        self.loops_of(block).any(|holder| holder == outer)
    }

    /// Whether `lr` counts iterations throughout the block.
    pub fn in_hardware_loop(&self, block: BlockId) -> bool {
        self.loops_of(block).any(|holder| self[holder].kind != LoopKind::Plain)
    }

    pub fn is_tail_predicated(&self, block: BlockId) -> bool {
        self.loops_of(block).any(|holder| self[holder].kind == LoopKind::TailPredicated)
    }

    /// The slot of an expanded spill or reload.
    pub fn spill_slot(&self, inst: &Inst) -> Option<SlotId> {
        let crate::Memory::Private(slot) = inst.memory else { return None };
        matches!(self.frame.slots[slot.index()], Slot::Spill { .. }).then_some(slot)
    }

    pub fn asm_block(&self, inst: &Inst) -> Option<&AsmBlock> {
        let index = inst.operands.first().filter(|_| inst.is(Traits::ASSEMBLY))?.imm()?;
        self.assembly.get(index as usize)
    }

    /// The registers that an operand may take, and whether it is written before all are read.
    pub fn constraint(&self, inst: &Inst, index: usize) -> (RegSet, bool) {
        if let Some(asm) = self.asm_block(inst) {
            return asm.constraints[index];
        }
        let (set, early) = match inst.op.row().kinds.get(index) {
            Some(&Kind::Reg(role, set)) => {
                (set, role == Role::Early || (role == Role::EarlyAt32 && inst.ty.bits == 32))
            }
            Some(&Kind::Base(set)) => (set, false),
            Some(Kind::Flexible | Kind::Offset(_)) => (RegSet::CORE, false),
            _ => (RegSet::ALL, false),
        };
        // The row describes the part, which any register of the whole's bank has.
        (if inst.operands[index].part() == crate::Part::Whole { set } else { RegSet::ALL }, early)
    }
}

impl Index<BlockId> for MachineFunction {
    type Output = MachineBlock;

    fn index(&self, block: BlockId) -> &MachineBlock {
        &self.blocks[block.index()]
    }
}

impl IndexMut<BlockId> for MachineFunction {
    fn index_mut(&mut self, block: BlockId) -> &mut MachineBlock {
        &mut self.blocks[block.index()]
    }
}

impl Index<LoopId> for MachineFunction {
    type Output = MachineLoop;

    fn index(&self, id: LoopId) -> &MachineLoop {
        &self.loops[id.index()]
    }
}
