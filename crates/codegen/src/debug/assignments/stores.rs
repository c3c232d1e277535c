//! What each instruction of the finished code does to a variable's place in memory.

use super::Bits;
use super::extract::{base_of, bits_of};
use super::versions::overlap;
use crate::debug::Lines;
use heliac_ir::{Function, Id, Op, Value};
use heliac_machine::{
    BlockId, Inst, MachineFunction, Memory, Mods, Opcode, Selection, SlotPlace, Traits,
};
use rustc_hash::FxHashSet;

pub(in crate::debug) struct Code<'a> {
    pub func: &'a MachineFunction,
    /// The IR from which it was selected.
    pub selected: &'a Function,
    pub rows: &'a [(BlockId, usize)],
    pub lines: &'a Lines,
}

impl Code<'_> {
    pub(super) fn inst(&self, row: usize) -> &Inst {
        &self.func[self.rows[row].0].insts[self.rows[row].1]
    }

    pub(super) fn stores_parameter(&self, row: usize) -> bool {
        let (func, Memory::Of(store)) = (self.selected, self.inst(row).memory) else {
            return self.rows[row].0 == self.func.order[0];
        };
        let whole = |&part: &Value| {
            matches!(func.op(part), Some(Op::Cast(_) | Op::ExtractValue(_)))
                .then(|| func.args(part)[0])
        };
        let mut values = std::iter::successors(func.args(store).first().copied(), whole);
        values.any(|value| func.params().contains(&value))
    }
}

/// What an instruction does to a variable.
#[derive(Clone)]
pub(super) enum Touch {
    Stores(Bits),
    StoresSomewhere,
    /// Nothing says where it stores.
    MayStore,
    PassesAddress,
    /// It stores to another variable that has the same place.
    Reuses,
}

/// A variable's place in memory.
pub(super) struct Home<'a> {
    code: &'a Code<'a>,
    address: Value,
    slot: Option<SlotPlace>,
    /// The bits of the variable that lie there.
    bits: Bits,
    /// The values that are computed from its address.
    pointers: FxHashSet<Value>,
}

impl<'a> Home<'a> {
    pub(super) fn new(code: &'a Code<'a>, address: Value, bits: Bits) -> Option<Self> {
        let (func, names) = (code.selected, code.func.value_names.as_ref()?);
        let slot = match &names.selections[address] {
            Some(Selection::Address(slot)) => *code.func.frame.places.get(slot.index())?,
            _ => None,
        };
        let (mut pointers, mut pending) = (FxHashSet::default(), vec![address]);
        while let Some(value) = pending.pop() {
            if pointers.insert(value) {
                let is_derived = |&&user: &&Value| {
                    !matches!(
                        func.inst(user).op,
                        Op::Load(_) | Op::Store(_) | Op::Call(_) | Op::ICmp(_)
                    )
                };
                pending.extend(func.users(value).iter().filter(is_derived));
            }
        }
        Some(Self { code, address, slot, bits, pointers })
    }

    /// A store at a distance from the home's start.
    fn stores(&self, offset: i32, bytes: u64) -> Option<Touch> {
        let inside = bytes.saturating_add_signed(offset.min(0).into());
        let bits = bits_of(offset.max(0).checked_add((self.bits.start / 8) as i32)?, inside)?;
        (inside > 0 && overlap(&bits, &self.bits)).then_some(Touch::Stores(bits))
    }

    fn stores_through(&self, pointer: Value, bytes: Option<u64>) -> Option<Touch> {
        match (base_of(self.code.selected, pointer), bytes) {
            ((base, Some(offset)), Some(bytes)) if base == self.address => {
                self.stores(offset, bytes)
            }
            _ => self.pointers.contains(&pointer).then_some(Touch::StoresSomewhere),
        }
    }

    /// The distance from the home and the bytes of a store that is based where the home is.
    fn in_frame(&self, inst: &Inst) -> Option<(i32, u64)> {
        let (base, offset, data) = match inst.op {
            Opcode::Stm => (inst.reg(0), 0, &inst.operands[1..]),
            Opcode::Str | Opcode::Strd | Opcode::Fstr | Opcode::Vstr => {
                let at = inst.base_index()?;
                (inst.operands[at].reg()?, inst.operands[at + 1].imm()?, &inst.operands[..at])
            }
            _ => return None,
        };
        let slot = self.slot.filter(|slot| slot.base == base && !inst.writes_back())?;
        let sizes = data.iter().filter_map(|own| Some(own.reg()?.part(own.part()).bank().bytes()));
        let bytes = if inst.op == Opcode::Str { u32::from(inst.ty.bits) / 8 } else { sizes.sum() };
        Some((offset - slot.offset, bytes.into()))
    }

    fn is_reached_by(&self, inst: Value) -> bool {
        self.code.selected.args(inst).iter().any(|arg| self.pointers.contains(arg))
    }

    pub(super) fn touch(&self, inst: &Inst) -> Option<Touch> {
        let func = self.code.selected;
        if !inst.is(Traits::STORE | Traits::CALL | Traits::ASSEMBLY) || inst.has(Mods::FRAME) {
            return None;
        } else if let Some((offset, bytes)) = self.in_frame(inst) {
            let is_foreign = matches!(inst.memory, Memory::Of(store) if !self.is_reached_by(store));
            return self
                .stores(offset, bytes)
                .map(|own| if is_foreign { Touch::Reuses } else { own });
        }
        let value = match inst.memory {
            Memory::Private(_) => return None,
            Memory::Unknown => return Some(Touch::MayStore),
            Memory::Of(value) => value,
        };
        let (args, callee) = (func.args(value), func.direct_callee(value));
        let is_reached = self.is_reached_by(value);
        match (func.op(value)?, callee.map(|name| name.as_str()), args) {
            (Op::Store(_), _, &[stored, to]) => {
                let is_single = !matches!(inst.op, Opcode::Strd | Opcode::Stm | Opcode::StmStep);
                let touch =
                    self.stores_through(to, is_single.then(|| func.ty(stored).store_size()));
                touch.or((!self.pointers.contains(&to)).then_some(Touch::MayStore))
            }
            (_, Some("memcpy" | "memmove" | "memset"), &[to, _, length, _]) => {
                self.stores_through(to, func.as_uint(length).map(|bytes| bytes as u64))
            }
            (Op::Call(_), ..) if is_reached => Some(Touch::PassesAddress),
            _ => Some(if is_reached { Touch::StoresSomewhere } else { Touch::MayStore }),
        }
    }
}
