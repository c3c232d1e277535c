//! Leaves SSA form: phis and tied operands become copies.
//!
//! Each phi gets a register of its own, written at the end of each predecessor and read at the
//! start of its block, so any order among the copies is right and no edge need be split.

use heliac_ir::Table;
use heliac_machine::{Inst, MachineFunction, Opcode, Operand, Reg, RegSet, Timing};
use rustc_hash::FxHashMap;

struct Copier {
    /// The constants that are as cheap to make again as to copy.
    constants: Table<Reg, Option<Inst>>,
}

impl Copier {
    fn copy(&self, func: &MachineFunction, to: Reg, from: Reg, is_predicated: bool) -> Inst {
        let is_cut_short = is_predicated && func.all_lanes(to);
        let mut inst = self.constants[from]
            .clone()
            .filter(|_| !is_cut_short)
            .unwrap_or_else(|| Inst::copy(to, from));
        inst.operands[0] = Operand::Def(to);
        inst
    }
}

pub(crate) fn leave_ssa(func: &mut MachineFunction) {
    let mut copier = Copier { constants: Table::default() };
    let mut allowed: Table<Reg, RegSet> = Table::filled_with(RegSet::ALL);
    // For a value that is another changed in place, the first of that line.
    let mut roots: Table<Reg, Option<Reg>> = func.register_table();
    for inst in func.insts() {
        let is_cheap = inst.op.row().timing == Timing::Alu
            || matches!(
                inst.op,
                Opcode::Undefined | Opcode::VmovImm | Opcode::VmvnImm | Opcode::FmovImm
            );
        if inst.is_constant() && is_cheap && inst.reg(0).is_virtual() {
            copier.constants[inst.reg(0)] = Some(inst.clone());
        }
        for (index, operand) in inst.operands.iter().enumerate() {
            if let Some(def) = operand.written().filter(|def| def.is_virtual()) {
                allowed[def] = func.constraint(inst, index).0;
                roots[def] = operand.read().map(|source| roots[source].unwrap_or(source));
            }
        }
    }
    for block in func.order.clone() {
        let mut insts = Vec::with_capacity(func[block].insts.len());
        let is_predicated = func.is_tail_predicated(block);
        for mut inst in std::mem::take(&mut func[block].insts) {
            if let Some((to, from)) = inst.as_copy() {
                insts.push(copier.copy(func, to, from, is_predicated).at(inst.loc));
                continue;
            }
            for (to, from) in separate_operands(func, &mut inst, &mut allowed) {
                insts.push(copier.copy(func, to, from, is_predicated).at(inst.loc));
            }
            insts.push(inst);
        }
        func[block].insts = insts;
    }
    for block in func.order.clone() {
        for at in copying_order(&func[block].insts[..func[block].phi_count()], &roots) {
            let phi = func[block].insts[at].clone();
            let merged = func.new_reg_like(phi.reg(0));
            for (source, from) in phi.uses().zip(phi.blocks()) {
                let copy = copier.copy(func, merged, source, func.is_tail_predicated(from));
                func[from].append(copy.at(None));
            }
            func[block].insts[at] = Inst::copy(phi.reg(0), merged);
        }
    }
    crate::optimize::remove_dead_code(func);
}

/// The phis' places, each before the one in whose register its next value is likely to lie. That
/// register can then be kept until it has been copied from.
fn copying_order(phis: &[Inst], roots: &Table<Reg, Option<Reg>>) -> Vec<usize> {
    const LONGEST_CHAIN: usize = 8;
    let places: FxHashMap<Reg, usize> = phis.iter().map(|phi| phi.reg(0)).zip(0..).collect();
    let takes_from = |&at: &usize| {
        let mut sources = phis[at].uses().map(|source| roots[source].unwrap_or(source));
        sources.find_map(|source| places.get(&source).copied().filter(|&other| other != at))
    };
    let mut order: Vec<usize> = (0..phis.len()).collect();
    order.sort_by_cached_key(|&at| {
        std::cmp::Reverse(std::iter::successors(Some(at), takes_from).take(LONGEST_CHAIN).count())
    });
    order
}

/// Gives each tied operand one register, and a new one to each source whose other operands allow
/// none that this one does. Lists the copies that this needs.
fn separate_operands(
    func: &mut MachineFunction,
    inst: &mut Inst,
    allowed: &mut Table<Reg, RegSet>,
) -> Vec<(Reg, Reg)> {
    let mut copies = Vec::new();
    for index in 0..inst.operands.len() {
        match inst.operands[index] {
            Operand::Tied { def, source, part } => {
                copies.push((def, source));
                inst.operands[index] = Operand::Tied { def, source: def, part };
                // Reading the copy lets the source end before the instruction.
                let may_share = !func.is_exclusive(inst, index) && func.asm_block(inst).is_none();
                for other in (0..inst.operands.len()).filter(|_| may_share) {
                    if let Operand::Use(reg, part) = inst.operands[other]
                        && reg == source
                        && (allowed[def] - func.constraint(inst, other).0)
                            .iter()
                            .all(|r| r.bank() != func.bank(def))
                    {
                        inst.operands[other] = Operand::Use(def, part);
                    }
                }
            }
            Operand::Use(reg, part) if reg.is_virtual() && inst.op != Opcode::Phi => {
                let both = allowed[reg] & func.constraint(inst, index).0;
                if (both & func.bank(reg).registers()).is_empty() {
                    let own = func.new_reg_like(reg);
                    copies.push((own, reg));
                    inst.operands[index] = Operand::Use(own, part);
                } else {
                    allowed[reg] = both;
                }
            }
            _ => {}
        }
    }
    copies
}
