//! Passes the outputs of `asm goto` through memory, since nothing can follow it in its block.
//!
//! ```text
//! %x = callbr "TEXT ${1:l}"
//!   ->  callbr "TEXT 1f; str $0, [slot]; b 2f; 1: str $0, [slot]; b ${1:l}; 2:"
//! ```
//!
//! Each user then loads the value. The stores change neither a register nor the flags.

use heliac_ir::{Builder, Function, InlineAsm, Inst, Intern, Op, Param, Type, Value};
use heliac_machine::{Bank, Reg};
use std::fmt::Write;

pub(super) fn lower(func: &mut Function) {
    for inst in func.blocks().map(|block| func.terminator(block)).collect::<Vec<_>>() {
        if let Op::Asm(asm) = func.inst(inst).op
            && !func.users(inst).is_empty()
        {
            lower_one(func, inst, &asm);
        }
    }
}

fn lower_one(func: &mut Function, inst: Value, asm: &InlineAsm) {
    let (ty, one) = (func.ty(inst), func.int(Type::I32, 1));
    let alloca = Inst::new(Op::Alloca(ty), &[one]).with_align(ty.align().max(4));
    let slot = func.insert(func.start_of(func.entry()), alloca, Type::Ptr);
    let through_memory = Intern::new(with_stores(asm, ty));
    func.edit(inst, |call| {
        call.op = Op::Asm(through_memory);
        call.args.push(slot);
    });
    let own = func.block_of(inst);
    while let Some(&user) = func.users(inst).first() {
        let index = func.args(user).iter().position(|&arg| arg == inst).unwrap_or_default();
        let from = (func.inst(user).op == Op::Phi).then(|| func.inst(user).blocks[index]);
        if let Some((from, to)) = from.zip(func.block_of(user)).filter(|_| from == own) {
            func.split_edge(from, to);
            continue;
        }
        let place = from.map_or(user, |from| func.terminator(from));
        let value = Builder::before(func, place).load(ty, slot, ty.align());
        match from {
            Some(from) => func.set_incoming(user, from, value),
            None => func.set_arg(user, index, value),
        }
    }
}

/// The instruction or two that store output `number` at `offset` from the operand `slot`.
fn store(number: usize, constraint: &str, ty: Type, slot: usize, offset: u64) -> String {
    let at = |offset| format!("[${{{slot}}}, #{offset}]");
    let code = constraint.trim_start_matches(['=', '&']);
    let is_float = match Reg::from_name(code.trim_matches(['{', '}'])) {
        Some(reg) => reg.bank() != Bank::Core,
        None => code.starts_with(['w', 't', 'x']),
    };
    let op = match (is_float, ty.store_size()) {
        (false, 8) => {
            let (low, high) = (at(offset), at(offset + 4));
            return format!("\tstr\t${{{number}:Q}}, {low}\n\tstr\t${{{number}:R}}, {high}\n");
        }
        (false, 1) => "strb",
        (false, 2) => "strh",
        (false, _) => "str",
        (true, 2) => "vstr.16",
        (true, 16) => "vstrw.32",
        (true, _) => "vstr",
    };
    format!("\t{op}\t${{{number}}}, {}\n", at(offset))
}

fn with_stores(asm: &InlineAsm, ty: Type) -> InlineAsm {
    let mut constraints: Vec<String> = asm.constraints.split(',').map(Into::into).collect();
    // The slot's address comes after all other operands, whose numbers then stay as they are.
    let slot = constraints.iter().take_while(|constraint| !constraint.starts_with('~')).count();
    let is_result = |constraint: &str| constraint.starts_with('=') && !constraint.contains('*');
    let results = constraints.iter_mut().enumerate().filter(|(_, text)| is_result(text));
    let mut stores = String::new();
    for (member, (number, constraint)) in (0..).zip(results) {
        let field = if matches!(ty, Type::Struct(_)) { ty.member(member) } else { None };
        let (ty, offset) = field.unwrap_or((ty, 0));
        stores += &store(number, constraint, ty, slot, offset);
        // No output may take the register of that address.
        *constraint = format!("=&{}", constraint.trim_start_matches(['=', '&']));
    }
    // An input in the very register of an output is tied to it, since that is now an early clobber.
    for input in 0..slot {
        let same_register = format!("=&{}", constraints[input]);
        let output = constraints.iter().position(|output| *output == same_register);
        if let Some(output) = output.filter(|_| constraints[input].starts_with('{')) {
            constraints[input] = output.to_string();
        }
    }
    let (mut text, mut stubs) = (asm.text.clone(), String::new());
    for label in (0..slot).filter(|&number| constraints[number].starts_with('!')) {
        let stub = format!(".Lgoto${{:uid}}_{label}");
        text = text.replace(&format!("${{{label}:l}}"), &stub);
        _ = write!(stubs, "\tb\t.Lgoto${{:uid}}\n{stub}:\n{stores}\tb\t${{{label}:l}}\n");
    }
    constraints.insert(slot, "r".into());
    let mut signature = asm.signature.clone();
    signature.params.push(Param::from(Type::Ptr));
    signature.attrs.memory = Default::default();
    InlineAsm {
        text: format!("{text}\n{stores}{stubs}.Lgoto${{:uid}}:"),
        constraints: constraints.join(",") + ",~{memory}",
        signature,
        ..asm.clone()
    }
}
