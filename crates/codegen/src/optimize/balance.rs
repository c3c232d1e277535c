//! Moves work from the integer vector unit to the multiplier, in loops that wait for the former.
//!
//! | Instruction | Becomes | Side condition |
//! |---|---|---|
//! | `vshl #k`, `vneg` | `vmul` by `2^k`, by -1 | |
//! | `vshr #k`, `vrshr #k` | `vqdmulh`, `vqrdmulh` by `2^(w-1-k)` | Signed, and `k < w` |
//! | `vadd`, `vsub` | `vmla` by 1, by -1 | The first operand is not needed again |
//!
//! The two units overlap, so a loop is fastest when they have as much to do. Each distinct factor
//! takes a core register. The doubling multiplies never saturate, as their factor is positive.

use heliac_machine::{
    Bank, BlockId, DataType, Demand, Guard, Inst, MachineFunction, Mods, Number, Opcode, Operand,
    Part, Pipeline, Reg, Unit, is_operand_immediate,
};
use rustc_hash::{FxHashMap, FxHashSet};

/// The core registers that a loop may hold, with some left for the loops around it.
const CORE_REGISTERS: usize = 11;
/// A longer loop would take too long to go through again for each move.
const MAX_INSTS: usize = 300;

/// An instruction for the multiplier, which lacks its last operand.
struct Product {
    at: usize,
    inst: Inst,
    factor: i32,
}

pub(crate) fn balance_units(func: &mut MachineFunction) {
    let pipeline = Pipeline::of(func.subtarget.core);
    let demand = |insts: &[Inst]| {
        let timed = insts.iter().filter(|inst| !matches!(inst.op, Opcode::Le | Opcode::Letp));
        Demand::of(timed.map(|inst| pipeline.cost(inst)))
    };
    let loops = func.loops.iter().filter_map(|lp| Some((lp.preheader?, lp.header)));
    let suits = |&(_, body): &(BlockId, BlockId)| {
        func[body].successors().any(|next| next == body)
            && func[body].insts.len() <= MAX_INSTS
            && demand(&func[body].insts).limit() == Some(Unit::VectorInteger)
    };
    let loops: Vec<_> = loops.filter(suits).collect();
    if func.for_size || loops.is_empty() {
        return;
    }
    let escaping = escaping(func);
    for (preheader, body) in loops {
        let mut spare = CORE_REGISTERS.saturating_sub(core_registers(func, body));
        let mut factors: FxHashMap<i32, Reg> = FxHashMap::default();
        let mut products = products(&func[body].insts, &escaping);
        loop {
            let insts = &func[body].insts;
            products.retain(|product| spare > 0 || factors.contains_key(&product.factor));
            let merit = |product: &Product| {
                let sharers = products.iter().filter(|other| other.factor == product.factor);
                let is_free = factors.contains_key(&product.factor) || spare > 2;
                let run = run_around(&pipeline, insts, product.at);
                (is_free, if is_free { run } else { sharers.count() })
            };
            let Some(best) = (0..products.len()).max_by_key(|&index| merit(&products[index]))
            else {
                break;
            };
            let Product { at, mut inst, factor } = products.swap_remove(best);
            let before = demand(insts);
            let after = before.with(pipeline.cost(&insts[at]), -1).with(pipeline.cost(&inst), 1);
            if after.bound() >= before.bound()
                || !func.decisions.allow("moved work to the multiplier", inst.origin())
            {
                break;
            }
            let register = *factors.entry(factor).or_insert_with(|| {
                spare -= 1;
                constant(func, preheader, factor)
            });
            inst.operands.push(register.into());
            func[body].insts[at] = inst;
        }
    }
}

/// The registers that are read by a phi, or outside the block that defines them.
fn escaping(func: &MachineFunction) -> FxHashSet<Reg> {
    let mut escaping = FxHashSet::default();
    for insts in func.order.iter().map(|&block| &func[block].insts) {
        let own: FxHashSet<Reg> = insts.iter().flat_map(Inst::defs).collect();
        for inst in insts {
            escaping.extend(inst.uses().filter(|reg| inst.op == Opcode::Phi || !own.contains(reg)));
        }
    }
    escaping
}

/// How many core registers a loop of one block holds throughout, and two for what it computes.
fn core_registers(func: &MachineFunction, body: BlockId) -> usize {
    let (phis, rest) = func[body].insts.split_at(func[body].phi_count());
    let made: FxHashSet<Reg> = rest.iter().flat_map(Inst::defs).collect();
    let read = rest.iter().flat_map(Inst::uses).filter(|reg| !made.contains(reg));
    let held = read.chain(phis.iter().flat_map(Inst::defs));
    let held: FxHashSet<Reg> = held.filter(|&reg| func.bank(reg) == Bank::Core).collect();
    let carried: FxHashSet<Reg> = phis.iter().flat_map(Inst::uses).collect();
    let is_passing = |reg: &&Reg| func.bank(**reg) == Bank::Core && !carried.contains(*reg);
    held.len() + made.iter().filter(is_passing).count().min(2)
}

fn products(insts: &[Inst], escaping: &FxHashSet<Reg>) -> Vec<Product> {
    let product = |(at, inst): (usize, &Inst)| {
        let is_spent = |reg: &Reg| {
            !escaping.contains(reg)
                && insts[at + 1..].iter().flat_map(Inst::uses).all(|r| r != *reg)
        };
        let (inst, factor) = as_product(inst, is_spent)?;
        Some(Product { at, inst, factor })
    };
    insts.iter().enumerate().filter_map(product).collect()
}

fn as_product(inst: &Inst, is_spent: impl Fn(&Reg) -> bool) -> Option<(Inst, i32)> {
    let is_plain = !inst.ty.is_float() && (inst.mods - Mods::ROUND).is_empty();
    let (bits, count) = (i32::from(inst.ty.bits), inst.operands.last()?.imm());
    let with = |op, number, operands: &[Operand], mods| {
        let ty = DataType { number, ..inst.ty };
        Inst { op, ty, operands: operands.into(), mods: inst.mods | mods, ..inst.clone() }
    };
    let scaled = |op, number| with(op, number, &inst.operands[..2], Mods::SCALAR_OPERAND);
    match inst.op {
        _ if !is_plain => None,
        Opcode::VshlImm => Some((scaled(Opcode::Vmul, Number::Int), 1 << count?)),
        Opcode::Vneg => Some((scaled(Opcode::Vmul, Number::Int), -1)),
        Opcode::Vshr if inst.ty.number == Number::Signed && count? < bits => {
            Some((scaled(Opcode::Vqdmulh, Number::Signed), 1 << (bits - 1 - count?)))
        }
        Opcode::Vadd | Opcode::Vsub if inst.guard == Guard::Always => {
            let (Operand::Def(result), adds) = (inst.operands[0], inst.op == Opcode::Vadd) else {
                return None;
            };
            let orders = [[1, 2], [2, 1]].into_iter().take(1 + usize::from(adds));
            let is_free = |kept| matches!(kept, Operand::Use(reg, Part::Whole) if is_spent(&reg));
            let mut orders = orders.map(|order| order.map(|index| inst.operands[index]));
            let [kept, term] = orders.find(|&[kept, _]| is_free(kept))?;
            let operands = [Operand::tied(result, kept.reg()?), term];
            let inst = with(Opcode::Vmla, Number::Signed, &operands, Mods::empty());
            Some((inst, if adds { 1 } else { -1 }))
        }
        _ => None,
    }
}

/// How far the instruction at `at` lies from the nearest that another vector unit runs.
fn run_around(pipeline: &Pipeline, insts: &[Inst], at: usize) -> usize {
    let units = |inst: &Inst| Some(pipeline.cost(inst).unit).filter(|&unit| unit != Unit::Scalar);
    let is_integer = |unit: &Unit| *unit == Unit::VectorInteger;
    let before = insts[..at].iter().rev().filter_map(units).take_while(is_integer).count();
    let after = insts[at + 1..].iter().filter_map(units).take_while(is_integer).count();
    2 * before.min(after) + usize::from(before != after)
}

fn constant(func: &mut MachineFunction, block: BlockId, value: i32) -> Reg {
    let register = func.new_reg(Bank::Core);
    // Every power of two can be an immediate, so only -1 needs its complement.
    let (op, value) =
        if is_operand_immediate(value) { (Opcode::Mov, value) } else { (Opcode::Mvn, !value) };
    func[block].append(Inst::new(op, &[Operand::Def(register), value.into()]));
    register
}
