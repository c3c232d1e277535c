//! Instruction selection: from legal IR to machine IR in SSA form, block for block.
//!
//! Blocks and instructions are visited backwards, so a value's users come first. A rule may look
//! through its operands and fold them in; an instruction is selected only if it has effects or some
//! rule asked for its registers. Constants are made at each use, and shared by a later pass.

/// A list of operands, each from a register, a number or an operand.
macro_rules! ops {
    ($($operand:expr),*) => { &[$(heliac_machine::Operand::from($operand)),*] };
}

mod abi;
mod aggregates;
mod assembly;
mod calls;
mod conditions;
mod constants;
mod control;
mod debug;
mod division;
mod exceptions;
mod float;
mod frequency;
mod integer;
mod loads;
mod loops;
mod memory;
mod prepare;
mod products;
mod relative;
mod secure;
mod system;
mod tail_calls;
mod vector;
mod wide;
mod widths;

pub(crate) use loads::reshape_loads;
pub(crate) use prepare::prepare;

use crate::{Error, Options};
use heliac_analysis::{Loop, LoopForest};
use heliac_ir::{
    Anchor, Block, CastOp, FnFlags, Function, Id, Intrinsic, ModuleInfo, Op, Table, Type, Value,
    ValueKind,
};
use heliac_machine::{
    Bank, BlockId, Inst, Kind, MachineBlock, MachineFunction, Opcode, Operand, PoolEntry, PoolId,
    Reg, SlotId,
};
use heliac_target::{Features, Subtarget};
use loops::CountedLoop;
use rustc_hash::FxHashMap;
use smallvec::{SmallVec, smallvec};
use std::cell::{Cell, OnceCell, Ref, RefCell};
use std::sync::Arc;
use widths::Extension;

/// The registers of one value: two for an `i64`, and those of its members for an aggregate.
type Regs = SmallVec<[Reg; 2]>;
type Selected<T = Regs> = Result<T, Error>;

/// Rules take `&self`, so that one can be another's argument.
struct Selector<'a> {
    func: &'a Function,
    module: &'a ModuleInfo,
    subtarget: Subtarget,
    for_size: bool,
    never_runs: Table<Block, bool>,
    forest: Arc<LoopForest>,
    frequencies: frequency::Frequencies,
    anchors: FxHashMap<heliac_ir::Symbol, Anchor>,
    blocks: Table<Block, BlockId>,
    counted: FxHashMap<Loop, CountedLoop>,
    /// The vectors whose inactive lanes outlive a tail-predicated loop.
    is_merge: Table<Value, bool>,
    extensions: Table<Value, Extension>,
    /// The fixed `alloca`s, and the arguments that are copies on the stack.
    slots: FxHashMap<Value, SlotId>,
    /// The arguments that lie whole on the stack, by register.
    stack_arguments: FxHashMap<Value, SmallVec<[SlotId; 2]>>,
    /// The tail calls that have arguments on the stack, and whether any writes there.
    stack_tail_calls: Vec<Value>,
    overwrites_arguments: bool,
    /// Where the unnamed arguments begin.
    variadic_start: Option<SlotId>,
    /// The register that keeps `lr` from the entry, once something asks for it.
    return_address: Cell<Option<Reg>>,
    faces_non_secure_code: OnceCell<bool>,
    /// The instruction that is being selected, and its block.
    current: Cell<(Value, Block)>,
    out: RefCell<MachineFunction>,
    emitted: RefCell<Vec<Inst>>,
    /// The registers that users were promised for a value. Empty while it has none.
    promised: RefCell<Table<Value, Regs>>,
    /// What each promised register turned out to be.
    aliases: RefCell<Table<Reg, Option<Reg>>>,
    /// Instructions with effects that a later one has taken over.
    absorbed: RefCell<Table<Value, bool>>,
    pool: RefCell<FxHashMap<PoolEntry, PoolId>>,
}

pub(crate) fn select(
    func: &Function,
    module: &ModuleInfo,
    subtarget: Subtarget,
    options: &Options,
) -> Selected<MachineFunction> {
    let for_size = options.optimises_for_size(func);
    let mut out = MachineFunction::new(func.name, subtarget);
    out.for_size = for_size;
    out.frame.naked = func.signature.attrs.flags.contains(FnFlags::NAKED);
    out.frame.dynamic = options.frame_pointer && !out.frame.naked;
    let forest = LoopForest::new(func);
    let mut selector = Selector {
        func,
        module,
        subtarget,
        for_size,
        never_runs: heliac_opt::expect::never_run(func, module),
        frequencies: frequency::estimate(func, module, &forest),
        forest,
        anchors: crate::anchors::worth_using(func, module),
        blocks: Table::filled_with(BlockId(u32::MAX)),
        counted: FxHashMap::default(),
        is_merge: Table::default(),
        extensions: widths::choose_extensions(func),
        slots: FxHashMap::default(),
        stack_arguments: FxHashMap::default(),
        stack_tail_calls: Vec::new(),
        overwrites_arguments: false,
        variadic_start: None,
        return_address: Cell::new(None),
        faces_non_secure_code: OnceCell::new(),
        current: Cell::new((func.terminator(func.entry()), func.entry())),
        out: RefCell::new(out),
        emitted: RefCell::default(),
        promised: RefCell::default(),
        aliases: RefCell::default(),
        absorbed: RefCell::default(),
        pool: RefCell::default(),
    };
    selector.create_blocks();
    selector.create_loops();
    selector.plan_frame()?;
    selector.plan_protection()?;
    selector.plan_tail_calls();
    selector.select_blocks()?;
    if options.debug_info && func.variables.is_some() {
        let names = selector.value_names();
        selector.out.get_mut().value_names = Some(names);
    }
    Ok(selector.finish())
}

impl Selector<'_> {
    fn create_blocks(&mut self) {
        let out = self.out.get_mut();
        for &block in self.forest.dominators().reverse_postorder() {
            let id = out.add_block(MachineBlock {
                frequency: self.frequencies.of[block],
                dominator: self.forest.dominators().idom(block).map(|above| self.blocks[above]),
                source: Some(block),
                is_cold: self.never_runs[block],
                address_taken: self.func.is_address_taken(block),
                ..MachineBlock::default()
            });
            out.order.push(id);
            self.blocks[block] = id;
        }
        let is_dead = |&block: &Block| self.blocks[block] == BlockId(u32::MAX);
        out.dead_labels = self.func.blocks().filter(is_dead).collect();
    }

    fn select_blocks(&self) -> Selected<()> {
        let mut incoming = FxHashMap::default();
        let mut reversed = Vec::new();
        for &block in self.forest.dominators().reverse_postorder().iter().rev() {
            for value in self.func.insts_reversed(block) {
                let inst = self.func.inst(value);
                if inst.op == Op::Phi || !self.is_needed(value) {
                    continue;
                }
                self.current.set((value, block));
                if inst.is_terminator() {
                    self.pass_phi_operands(block, &mut incoming);
                }
                let results = self.select_inst(value)?;
                self.define(value, &results);
                reversed.extend(self.emitted.borrow_mut().drain(..).rev());
            }
            if block == self.func.entry() {
                self.receive_arguments()?;
                reversed.extend(self.emitted.borrow_mut().drain(..).rev());
            }
            if let Some(branch) = reversed.first_mut().filter(|end| end.op == Opcode::BCond) {
                branch.odds = (self.frequencies.edges[block][0] * 256.0) as u8;
            }
            self.out.borrow_mut()[self.blocks[block]].insts = reversed.drain(..).rev().collect();
        }
        self.create_phis(&incoming);
        Ok(())
    }

    fn is_needed(&self, value: Value) -> bool {
        let is_wanted = !self.promised.borrow()[value].is_empty();
        (is_wanted || self.func.inst(value).has_side_effects()) && !self.absorbed.borrow()[value]
    }

    fn select_inst(&self, value: Value) -> Selected {
        let (inst, ty) = (self.func.inst(value), self.func.ty(value));
        let args = &inst.args[..];
        let involves = |test: fn(Type) -> bool| test(ty) || args.iter().any(|&a| test(self.ty(a)));
        match inst.op {
            Op::Call(signature) => self.call(value, &signature),
            Op::Asm(asm) => self.inline_assembly(value, &asm),
            // Its `invoke` defines it.
            Op::LandingPad(_) => Ok(Regs::new()),
            Op::Intrinsic(Intrinsic::FakeUse) => Ok(self.keep_alive(args[0])),
            Op::Intrinsic(Intrinsic::EhTypeidFor) => self.selector_of(args[0]),
            _ if inst.is_terminator() => self.terminator(value).map(|()| Regs::new()),
            Op::Freeze => Ok(self.frozen(args[0])),
            Op::ExtractValue(path) => Ok(self.extract_member(args[0], &path)),
            Op::InsertValue(_) => Ok(self.insert_members(value)),
            Op::Cast(CastOp::Bitcast) if !involves(Type::is_mask) => Ok(self.bitcast(args[0], ty)),
            Op::Intrinsic(Intrinsic::Mve(_) | Intrinsic::MvePredicated(_)) => self.vector(value),
            _ if involves(Type::is_vector) => self.vector(value),
            Op::Alloca(_) => Ok(smallvec![self.kept_in_frame(self.dynamic_alloca(value))]),
            Op::Load(_) => self.load(value),
            Op::Store(_) => self.store(value).map(|()| Regs::new()),
            Op::Gep(_) => Ok(smallvec![self.address_value(value)?]),
            Op::ICmp(_) | Op::FCmp(_) => Ok(smallvec![self.boolean(value)]),
            Op::Select => Ok(self.select(value)),
            Op::Fence { .. } => self.system(value),
            Op::Intrinsic(intrinsic) if system::handles(intrinsic) => self.system(value),
            _ if involves(Type::is_float) => Ok(smallvec![self.float(value)?]),
            _ if ty == Type::I64 => self.wide(value),
            _ => self.integer(value),
        }
    }

    /// The error for an instruction that no rule selects.
    fn no_rule<T>(&self) -> Selected<T> {
        let value = self.current.get().0;
        let inst = self.func.inst(value);
        let types: Vec<String> = inst.args.iter().map(|&arg| self.ty(arg).to_string()).collect();
        let name = match inst.op {
            Op::Intrinsic(Intrinsic::Unknown(name)) => name.to_string(),
            Op::Intrinsic(intrinsic) => format!("{intrinsic:?}"),
            op => format!("{op:?}"),
        };
        self.refuse(format!("`{} {name}({})` on this core", self.ty(value), types.join(", ")))
    }

    fn refuse<T>(&self, what: impl Into<String>) -> Selected<T> {
        Err(Error::unsupported(what, self.func.inst(self.current.get().0).details.origin))
    }

    fn finish(self) -> MachineFunction {
        let (mut out, aliases) = (self.out.into_inner(), self.aliases.into_inner());
        let resolve = |reg| std::iter::successors(Some(reg), |&reg| aliases[reg]).last();
        out.insts_mut().for_each(|inst| inst.map_uses(|reg| resolve(reg).unwrap_or(reg)));
        loops::mark_merged_vectors(&mut out);
        out
    }
}

/// Values and their registers.
impl Selector<'_> {
    fn ty(&self, value: Value) -> Type {
        self.func.ty(value)
    }

    fn has(&self, features: Features) -> bool {
        self.subtarget.has(features)
    }

    fn new_reg(&self, bank: Bank) -> Reg {
        self.out.borrow_mut().new_reg(bank)
    }

    fn bank(&self, reg: Reg) -> Bank {
        self.out.borrow().bank(reg)
    }

    /// The banks of the registers that hold a value of a legal type.
    fn banks(&self, ty: Type) -> SmallVec<[Bank; 2]> {
        let has_float_registers = self.has(Features::FP_REGS);
        match ty {
            Type::Void | Type::Metadata => smallvec![],
            Type::Half | Type::Float if has_float_registers => smallvec![Bank::Single],
            Type::Double if has_float_registers => smallvec![Bank::Double],
            Type::Vector(..) if ty.is_mask() => smallvec![Bank::Predicate],
            Type::Vector(..) => smallvec![Bank::Vector],
            Type::Array(..) | Type::Struct(_) => {
                let members = (0..ty.member_count()).filter_map(|index| ty.member(index));
                members.flat_map(|(member, _)| self.banks(member)).collect()
            }
            _ => smallvec![Bank::Core; ty.bits().div_ceil(32) as usize],
        }
    }

    fn regs(&self, value: Value) -> Regs {
        if let ValueKind::Const(constant) = self.func.kind(value) {
            return self.constant(constant);
        }
        if let Some(&slot) = self.slots.get(&value) {
            return smallvec![self.op(Opcode::SlotAddress, ops![Operand::Slot(slot), 0])];
        }
        if let Some(slots) = self.stack_arguments.get(&value) {
            return self.load_arguments(slots, self.ty(value));
        }
        self.promise(value)
    }

    /// A value that arrived on the stack, with a slot for each of its registers.
    fn load_arguments(&self, slots: &[SlotId], ty: Type) -> Regs {
        let load = |(&slot, bank)| {
            self.emit(self.inst_in(bank, Opcode::Argument, ops![Operand::Slot(slot)]))
        };
        slots.iter().zip(self.banks(ty)).map(load).collect()
    }

    /// The registers that selecting `value` will define.
    fn promise(&self, value: Value) -> Regs {
        (*self.promised_regs(value)).into()
    }

    fn promised_regs(&self, value: Value) -> Ref<'_, [Reg]> {
        if self.promised.borrow()[value].is_empty() {
            let banks = self.banks(self.stored_as(value));
            self.promised.borrow_mut()[value] = banks.iter().map(|&b| self.new_reg(b)).collect();
        }
        Ref::map(self.promised.borrow(), |promised| &promised[value][..])
    }

    /// The one register of a value, or the low one of an `i64`.
    fn reg(&self, value: Value) -> Reg {
        self.regs(value)[0]
    }

    fn define(&self, value: Value, results: &[Reg]) {
        let mut aliases = self.aliases.borrow_mut();
        for (&promised, &result) in self.promised.borrow()[value].iter().zip(results) {
            aliases[promised] = Some(result);
        }
    }

    /// Every user of a frozen value must see the same one, which an undefined register is not.
    fn frozen(&self, value: Value) -> Regs {
        if self.func.is_undefined(value) {
            return self.constant(&heliac_ir::Constant::zero(self.ty(value)));
        }
        self.regs(value)
    }

    /// Whether computing `value` here costs nothing extra: nothing else uses it, and it is not
    /// pulled into a loop or out of one.
    fn is_foldable(&self, value: Value) -> bool {
        self.func.has_one_use(value) && self.is_in_this_loop(value)
    }

    fn is_in_this_loop(&self, value: Value) -> bool {
        let here = self.forest.loop_of(self.current.get().1);
        self.func.block_of(value).is_some_and(|block| self.forest.loop_of(block) == here)
    }

    /// The operands of `value`, if it is this operation and can be folded.
    fn folded(&self, value: Value, op: heliac_ir::BinOp) -> Option<(Value, Value)> {
        self.func.as_binary(value, op).filter(|_| self.is_foldable(value))
    }

    /// The low 32 bits of an integer constant or splat, sign-extended.
    fn int(&self, value: Value) -> Option<i32> {
        self.func.as_int(value).map(|int| int as i32)
    }
}

/// Making instructions.
impl Selector<'_> {
    /// Appends an instruction, and gives its first result.
    fn emit(&self, inst: Inst) -> Reg {
        let result = inst.defs().next().unwrap_or(Reg::SP);
        let loc = self.func.inst(self.current.get().0).details.origin.source;
        self.emitted.borrow_mut().push(inst.at(loc));
        result
    }

    /// Appends an instruction, and gives all of its results.
    fn emit_all(&self, inst: Inst) -> Regs {
        let results = inst.defs().collect();
        self.emit(inst);
        results
    }

    fn def(&self, bank: Bank) -> Operand {
        Operand::Def(self.new_reg(bank))
    }

    /// A new register that starts as `source`.
    fn updating(&self, source: Reg) -> Operand {
        Operand::tied(self.new_reg(self.bank(source)), source)
    }

    /// An instruction whose first operand is `first`.
    fn inst_with(&self, op: Opcode, first: Operand, sources: &[Operand]) -> Inst {
        let mut inst = Inst::new(op, &[first]);
        inst.operands.extend_from_slice(sources);
        inst
    }

    fn inst_in(&self, bank: Bank, op: Opcode, sources: &[Operand]) -> Inst {
        self.inst_with(op, self.def(bank), sources)
    }

    /// An instruction with a new result, in the first bank that the table allows.
    fn inst(&self, op: Opcode, sources: &[Operand]) -> Inst {
        let bank = match op.row().kinds[0] {
            Kind::Reg(_, set) => set.iter().next().map_or(Bank::Core, Reg::bank),
            _ => Bank::Core,
        };
        self.inst_in(bank, op, sources)
    }

    /// An instruction that changes a copy of `source` in place.
    fn tied(&self, op: Opcode, source: Reg, sources: &[Operand]) -> Inst {
        self.inst_with(op, self.updating(source), sources)
    }

    fn op(&self, op: Opcode, sources: &[Operand]) -> Reg {
        self.emit(self.inst(op, sources))
    }

    /// A new virtual register with the value of `source`.
    fn copy(&self, source: Reg) -> Reg {
        self.emit(Inst::copy(self.new_reg(self.bank(source)), source))
    }

    fn undefined(&self, bank: Bank) -> Reg {
        if self.faces_non_secure_code() {
            return match bank {
                Bank::Vector => self.op(Opcode::Vclear, &[]),
                _ => self.join_words(&[self.number(0); 2], bank),
            };
        }
        self.emit(self.inst_in(bank, Opcode::Undefined, &[]))
    }

    fn pooled(&self, entry: PoolEntry) -> Operand {
        let mut known = self.pool.borrow_mut();
        let id = *known.entry(entry).or_insert_with(|| {
            let pool = &mut self.out.borrow_mut().pool;
            pool.push(entry);
            PoolId::from_index(pool.len() - 1)
        });
        Operand::Pool(id, 0)
    }
}
