//! Refusing what heliac does not compile, by name, and dropping what needs no code.

pub mod tables;

use super::{Emit, Target};
use crate::Error;
use heliac_ir::{
    ArmOp, ConstKind, FnAttrs, Function, GlobalKind, Intrinsic, MdKind, MdNode, MdValue,
    ModuleInfo, Op, Ordering, Origin, Symbol, Type, Value,
};
use heliac_target::Features;
use tables::{ATTACHMENTS, ATTRIBUTES, COMDATS, FEATURES, MODULE_FLAGS};

/// The most scalars that an aggregate may hold if it is a value, rather than in memory.
const MAX_MEMBERS: u64 = 4096;

fn refused_attribute(attrs: &FnAttrs) -> Option<String> {
    let keywords = attrs.other.iter().filter_map(|text| text.as_str().split('(').next());
    let is_set = |(_, value): &&(_, Symbol)| !tables::SWITCHED_OFF.contains(&value.as_str());
    let strings = attrs.strings.iter().filter(is_set).map(|(key, _)| key.as_str());
    let features = attrs.string("target-features").unwrap_or_default().split(',');
    let mut features = features.filter_map(|item| item.strip_prefix('+'));
    (keywords.chain(strings).find_map(|name| ATTRIBUTES.refusal(name)))
        .or_else(|| features.find_map(|name| FEATURES.refusal(name)))
}

fn refused_module_flag(flag: &MdNode) -> Option<String> {
    let MdValue::String(key) = flag.operand(1)? else { return None };
    let value = match flag.operand(2)? {
        MdValue::String(text) => text.to_string(),
        MdValue::Constant(number) => number.as_uint().filter(|&number| number != 0)?.to_string(),
        _ => String::new(),
    };
    let choices = tables::MODULE_FLAG_VALUES.iter().find(|(name, _)| *name == key.as_str());
    if choices.is_some_and(|(_, obeyed)| !obeyed.contains(&value.as_str())) {
        return Some(format!("the value `{value}` of the module flag `{key}`"));
    }
    MODULE_FLAGS.refusal(&key.as_str().replace(' ', "_"))
}

/// Refuses what a module asks for outside of its functions' bodies.
pub fn check_module(module: &ModuleInfo) -> Result<(), Error> {
    let flags = module.named_metadata.get(&Symbol::new("llvm.module.flags")).into_iter().flatten();
    if let Some(what) = flags.into_iter().find_map(|&flag| refused_module_flag(module.node(flag))) {
        return Err(Error::unsupported(what, Origin::default()));
    }
    for (name, global) in &module.globals {
        let kind = global.comdat.and_then(|comdat| module.comdats.get(&comdat));
        let attachment = |(kind, _): &(MdKind, _)| match kind {
            MdKind::Other(kind) => ATTACHMENTS.refusal(kind.as_str()),
            _ => None,
        };
        let comdat = kind.and_then(|kind| COMDATS.refusal(kind.as_str()));
        if let Some(what) = comdat.or_else(|| global.metadata.iter().find_map(attachment)) {
            let origin = Origin { source: None, ir_line: global.ir_line };
            return Err(Error::unsupported(format!("for `{name}`, {what}"), origin));
        }
    }
    Ok(())
}

pub(super) fn check(func: &Function, module: &ModuleInfo, target: Target) -> Result<(), Error> {
    let signature = &func.signature;
    let is_huge = |param: &heliac_ir::Param| param.ty.leaves() > MAX_MEMBERS;
    let needs_pools = target.has(Features::PIC | Features::EXECUTE_ONLY);
    let whole = refused_attribute(&signature.attrs)
        .or(needs_pools.then(|| "execute-only code with a global offset table".into()))
        .or(signature.params.iter().chain([&signature.result]).any(is_huge).then(too_large));
    if let Some(what) = whole {
        return Err(Error::unsupported(what, func.origin));
    }
    for inst in func.all_insts() {
        let origin = func.inst(inst).details.origin;
        if let Some(message) = forbidden_call(func, module, inst) {
            return Err(Error::invalid(message, origin));
        } else if let Some(what) = refusal(func, inst) {
            return Err(Error::unsupported(what, origin));
        } else if target.has(Features::EXECUTE_ONLY) && uses_thread_local(func, module, inst) {
            return Err(Error::unsupported("thread-local storage in execute-only code", origin));
        } else if let Op::Intrinsic(name @ (Intrinsic::Mve(_) | Intrinsic::MvePredicated(_))) =
            func.inst(inst).op
            && !target.has(Features::MVE)
        {
            return Err(Error::invalid(
                format!("`{name}` needs Helium, which this core lacks"),
                origin,
            ));
        }
    }
    Ok(())
}

/// The message for a call of a function that is declared with `__attribute__((error))`.
fn forbidden_call(func: &Function, module: &ModuleInfo, inst: Value) -> Option<String> {
    marked_call(func, module, inst, ("dontcall-error", "error"))
}

/// The calls of functions that are declared with `__attribute__((warning))`, with their messages.
pub fn discouraged_calls(func: &Function, module: &ModuleInfo) -> Vec<(Origin, String)> {
    let warning = |inst| {
        let message = marked_call(func, module, inst, ("dontcall-warn", "warning"))?;
        Some((func.inst(inst).details.origin, message))
    };
    func.all_insts().filter_map(warning).collect()
}

fn marked_call(
    func: &Function,
    module: &ModuleInfo,
    inst: Value,
    (key, attribute): (&str, &str),
) -> Option<String> {
    let name = func.direct_callee(inst)?;
    let GlobalKind::Function { signature, .. } = &module.globals.get(&name)?.kind else {
        return None;
    };
    let reason = signature.attrs.string(key)?;
    Some(format!("`{name}` is declared with the `{attribute}` attribute, and is called: {reason}"))
}

fn uses_thread_local(func: &Function, module: &ModuleInfo, inst: Value) -> bool {
    func.args(inst).iter().any(|&arg| match func.as_const(arg).map(|constant| &constant.kind) {
        Some(&ConstKind::Global(name, _)) => crate::thread_local::is_thread_local(module, name),
        _ => false,
    })
}

fn too_large() -> String {
    format!("an aggregate value of more than {MAX_MEMBERS} members")
}

fn refusal(func: &Function, value: Value) -> Option<String> {
    let inst = func.inst(value);
    let is_atomic = match inst.op {
        Op::Load(ordering) | Op::Store(ordering) => ordering != Ordering::NotAtomic,
        op => matches!(op, Op::AtomicRmw(..) | Op::CmpXchg { .. }),
    };
    let widest = || inst.args.iter().chain([&value]).map(|&arg| func.ty(arg).bits()).max();
    Some(match inst.op {
        _ if is_atomic && widest() > Some(64) => "an atomic operation on more than 64 bits".into(),
        _ if inst.args.iter().chain([&value]).any(|&arg| func.ty(arg).leaves() > MAX_MEMBERS) => {
            too_large()
        }
        Op::Alloca(ty) if ty.size().saturating_mul(fixed_count(func, value)) >> 30 != 0 => {
            "a local variable of 1 GiB or more".into()
        }
        Op::Intrinsic(name @ (Intrinsic::Unknown(_) | Intrinsic::Neon(_))) => {
            format!("the intrinsic `{name}`")
        }
        Op::Call(signature) => return refused_attribute(&signature.attrs),
        _ => return None,
    })
}

/// Answers `__builtin_constant_p` and `__builtin_object_size` where the front end has not, as at
/// `-O0`, and drops the code that they rule out. Such code need not be valid.
pub(super) fn settle_questions(func: &mut Function) {
    let mut has_answered = false;
    for inst in func.all_insts().collect::<Vec<_>>() {
        let args = func.args(inst);
        let answer = match func.inst(inst).op {
            Op::Intrinsic(Intrinsic::IsConstant) => func.as_uint(args[0]).is_some().into(),
            Op::Intrinsic(Intrinsic::ObjectSize) => -i128::from(func.is_zero(args[1])),
            _ => continue,
        };
        let answer = func.int(func.ty(inst), answer);
        func.replace(inst, answer);
        has_answered = true;
    }
    while has_answered {
        heliac_opt::cleanup::simplify(func);
        has_answered = heliac_opt::cleanup::simplify_branches(func);
    }
}

fn is_held_in_registers(ty: Type, target: Target) -> bool {
    match ty {
        Type::Vector(..) => super::vectors::is_register(ty, target) && !ty.is_mask(),
        Type::Int(bits) => bits <= 32 || bits == 64,
        _ => !ty.is_aggregate(),
    }
}

/// Removes the intrinsics that only inform optimisers, and spells out the simplest others.
pub(super) fn drop_hint(e: &mut Emit, value: Value) -> Option<Value> {
    use Intrinsic::*;
    let Op::Intrinsic(intrinsic) = e.func.inst(value).op else { return None };
    let (args, ty) = (e.func.args(value).to_vec(), e.ty(value));
    let has_fpscr = e.target.has(Features::FP_REGS);
    Some(match intrinsic {
        LifetimeStart | LifetimeEnd | InvariantEnd | Assume | NoAliasScopeDecl | SideEffect
        | DoNothing | Prefetch | VaEnd | VarAnnotation => e.nothing(),
        FakeUse if !is_held_in_registers(e.ty(args[0]), e.target) => e.nothing(),
        InvariantStart | ReadCycleCounter => e.zero(ty),
        // Frames are not chained, so as in GCC nothing is known of the outer ones.
        FrameAddress | ReturnAddress if !e.func.is_zero(args[0]) => e.zero(ty),
        ClearCache => e.library("__clear_cache", &args, Type::Void),
        Expect | ExpectWithProbability | ThreadLocalAddress | PtrAnnotation | Annotation => args[0],
        UbsanTrap => e.intrinsic(Trap, &[], Type::Void),
        PtrMask => {
            let address = e.bits_of(args[0]);
            let masked = e.and(address, args[1]);
            e.reinterpret(masked, ty)
        }
        VaCopy => {
            let next = e.load(Type::Ptr, args[1], 4);
            e.store(next, args[0], 4)
        }
        // C numbers the rounding modes from "toward zero", and FPSCR from "to nearest".
        GetRounding if has_fpscr => {
            let status = e.intrinsic(Arm(ArmOp::GetFpscr), &[], Type::I32);
            let mode = e.lshr(status, 22);
            let mode = e.add(mode, 1);
            e.and(mode, 3)
        }
        GetRounding => e.i32(1),
        SetRounding if has_fpscr => {
            let status = e.intrinsic(Arm(ArmOp::GetFpscr), &[], Type::I32);
            let rest = e.and(status, !(3 << 22));
            let mode = e.sub(args[0], 1);
            let mode = e.and(mode, 3);
            let field = e.shl(mode, 22);
            let status = e.or(rest, field);
            e.intrinsic(Arm(ArmOp::SetFpscr), &[status], Type::Void)
        }
        SetRounding => e.nothing(),
        _ => return None,
    })
}

/// The elements of an `alloca` that are part of the frame. Elsewhere a count may have become a wild
/// constant on a path that never runs.
fn fixed_count(func: &Function, alloca: Value) -> u64 {
    let is_fixed = func.block_of(alloca) == Some(func.entry());
    func.as_uint(func.args(alloca)[0]).filter(|_| is_fixed).map_or(1, |count| count as u64)
}
