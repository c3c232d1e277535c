//! Short copies and fills of memory: done in place by loads and stores, and made whole words
//! where a constant and its copy can both be padded.

use crate::{Context, Options};
use heliac_analysis::Dominators;
use heliac_ir::{
    BinOp, Block, Builder, CastOp, ConstKind, Constant, Flags, Function, GlobalKind, Intrinsic,
    Linkage, MdKind, Module, Op, Symbol, Table, Type, UnnamedAddr, Value,
};
use heliac_target::{Transfer, TransferKind};
use indexmap::IndexMap;
use rustc_hash::FxHashSet;

/// Replaces each `memcpy`, `memmove` and `memset` that the target would rather not call.
pub(crate) fn inline(func: &mut Function, cx: &mut Context) {
    let never_runs = crate::expect::never_run(func, cx.module);
    let transfers: Vec<Value> =
        func.all_insts().filter(|&inst| Transfer::of(func, inst).is_some()).collect();
    let is_helium = cx.target.vector_unit().is_some_and(|unit| unit.is_helium);
    let after_use = (is_helium && !transfers.is_empty()).then(|| after_unit_is_used(func, cx));
    for inst in transfers {
        let is_plain = !func.flags(inst).contains(Flags::VOLATILE);
        let Some(transfer) = Transfer::of(func, inst).filter(|_| is_plain) else { continue };
        let may_use_vectors = transfer.may_use_vectors
            && after_use.as_ref().is_none_or(|after_use| after_use.contains(&inst));
        let for_size =
            cx.optimises_for_size(func) || func.block_of(inst).is_some_and(|at| never_runs[at]);
        let pieces = cx.target.inline_transfer(Transfer { for_size, may_use_vectors, ..transfer });
        if let Some(pieces) = pieces.filter(|_| func.may("wrote out a block transfer", inst)) {
            let text = format!(
                "moved {} bytes in {} pieces, without a call",
                transfer.bytes,
                pieces.len()
            );
            cx.remark(crate::RemarkKind::Analysis, func, func.inst(inst).details.origin, text);
            write_pieces(func, inst, transfer.kind, &pieces);
        }
    }
}

/// The transfers that run only after the source has used the vector unit. Any other must not be
/// the first to: the unit may be off, or would make each later exception frame larger.
fn after_unit_is_used(func: &Function, cx: &Context) -> FxHashSet<Value> {
    let computes_floats = cx.target.vector_unit().is_some_and(|unit| unit.single);
    let uses_unit = |inst: Value| match func.inst(inst).op {
        Op::Binary(_) if func.ty(inst) == Type::Float => computes_floats,
        Op::Binary(_) | Op::Intrinsic(Intrinsic::Mve(_) | Intrinsic::MvePredicated(_)) => {
            func.uses_vectors(inst)
        }
        _ => false,
    };
    let dominators = Dominators::new(func);
    let (mut found, mut is_used_after) = (FxHashSet::default(), Table::<Block, bool>::default());
    for &block in dominators.reverse_postorder() {
        let mut is_used = dominators.idom(block).is_some_and(|above| is_used_after[above]);
        for inst in func.insts(block) {
            is_used |= uses_unit(inst);
            if is_used && Transfer::of(func, inst).is_some() {
                found.insert(inst);
            }
        }
        is_used_after[block] = is_used;
    }
    found
}

fn write_pieces(func: &mut Function, inst: Value, kind: TransferKind, pieces: &[(u64, Type)]) {
    let (args, mut details) = (func.args(inst).to_vec(), func.inst(inst).details.clone());
    details.metadata.retain(|(kind, _)| matches!(kind, MdKind::AliasScope | MdKind::NoAlias));
    let mut builder = Builder::before(func, inst);
    let place = |builder: &mut Builder, base: Value, align: u32, offset: u64| {
        let distance = builder.i32(offset as i32);
        let address = if offset == 0 { base } else { builder.ptr_add(base, distance) };
        (address, 1 << (u64::from(align.max(1)) | offset).trailing_zeros())
    };
    let mut waiting = Vec::new();
    for (index, &(offset, ty)) in pieces.iter().enumerate() {
        let value = if kind == TransferKind::Fill {
            repeated(&mut builder, args[1], ty)
        } else {
            let (from, align) = place(&mut builder, args[1], details.source_align, offset);
            let load = builder.load(ty, from, align);
            builder.func.details_mut(load).metadata = details.metadata.clone();
            load
        };
        waiting.push((offset, value));
        // Two words that are loaded together can be moved by one instruction.
        let waits = kind == TransferKind::Move || ty == Type::I32 && waiting.len() == 1;
        if !waits || index + 1 == pieces.len() {
            for (offset, value) in waiting.drain(..) {
                let (to, align) = place(&mut builder, args[0], details.align, offset);
                let store = builder.store(value, to, align);
                builder.func.details_mut(store).metadata = details.metadata.clone();
            }
        }
    }
    func.remove(inst);
}

/// `byte` in every byte of `ty`.
fn repeated(builder: &mut Builder, byte: Value, ty: Type) -> Value {
    let ones = (u128::MAX / 0xff) as i128;
    match builder.func.as_uint(byte) {
        Some(byte) => builder.int(ty, ones.wrapping_mul(byte as i128)),
        None if ty.is_vector() => builder.splat(byte, ty.lanes()),
        None => {
            let wide = builder.cast(CastOp::ZExt, byte, ty);
            builder.binary_imm(BinOp::Mul, wide, ones)
        }
    }
}

/// Pads small constant arrays that are copied whole into local arrays of their own size, and those
/// arrays, to the size that the function's target copies faster.
pub fn pad_globals(module: &mut Module, options: &Options, target_of: crate::passes::TargetOf) {
    if !options.pad_globals || options.level == crate::OptLevel::O0 {
        return;
    }
    let mut padded: IndexMap<Symbol, u64> = IndexMap::new();
    for func in &mut module.functions {
        let copies: Vec<_> =
            func.all_insts().filter_map(|inst| whole_copy(func, &module.info, inst)).collect();
        let Some(target) = copies.first().and_then(|_| target_of(func, &module.info)) else {
            continue;
        };
        for (copy, name, bytes) in copies {
            let size = target.padded_size(bytes).filter(|_| func.may("padded a constant", copy));
            let Some(size) = size else { continue };
            let (local, length) = (func.args(copy)[0], func.ty(func.args(copy)[2]));
            let length = func.int(length, size.into());
            func.set_arg(copy, 2, length);
            func.edit(copy, |copy| (copy.details.align, copy.details.source_align) = (4, 4));
            func.edit(local, |alloca| {
                alloca.op = Op::Alloca(Type::array(size, Type::I8));
                alloca.details.align = alloca.details.align.max(4);
            });
            let most = padded.entry(name).or_default();
            *most = size.max(*most);
        }
    }
    for (name, size) in padded {
        let global = &mut module.info.globals[&name];
        let GlobalKind::Variable { ty, init: Some(init), .. } = &mut global.kind else { continue };
        let Type::Array(length, element) = *ty else { continue };
        *ty = Type::array(size.div_ceil(element.size()), *element);
        let member = |index| {
            init.member(index).filter(|_| index < length.into()).unwrap_or(Constant::zero(*element))
        };
        let members: Vec<Constant> = (0..ty.member_count()).map(member).collect();
        let bytes = members
            .iter()
            .map(|member| Some(member.as_uint().filter(|_| *element == Type::I8)? as u8));
        let kind = match bytes.collect::<Option<_>>() {
            Some(bytes) => ConstKind::Bytes(bytes),
            None => ConstKind::Members(members.into()),
        };
        *init = Constant { ty: *ty, kind };
        global.align = Some(global.align.unwrap_or(1).max(4));
    }
}

/// The copy, the constant and its size, if `inst` fills a local array from a constant of one size
/// that nothing outside the module can see.
fn whole_copy(
    func: &Function,
    module: &heliac_ir::ModuleInfo,
    inst: Value,
) -> Option<(Value, Symbol, u64)> {
    let args = func.as_intrinsic(inst, Intrinsic::Memcpy)?;
    let (Op::Alloca(local), ConstKind::Global(name, 0)) =
        (func.op(args[0])?, &func.as_const(args[1])?.kind)
    else {
        return None;
    };
    let global = module.globals.get(name)?;
    let GlobalKind::Variable { ty: ty @ Type::Array(..), init: Some(_), constant: true, .. } =
        global.kind
    else {
        return None;
    };
    let is_ours = matches!(global.linkage, Linkage::Private | Linkage::Internal)
        && global.unnamed_addr == UnnamedAddr::Global
        && global.section.is_none();
    let is_whole = func.as_uint(args[2]) == Some(ty.size().into())
        && local.size() == ty.size()
        && func.args(args[0]).iter().all(|&count| func.as_uint(count) == Some(1));
    let is_plain = !func.flags(inst).contains(Flags::VOLATILE);
    (is_ours && is_whole && is_plain).then_some((inst, *name, ty.size()))
}
