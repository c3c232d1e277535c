//! Whether two accesses can touch the same byte.
//!
//! Three kinds of fact keep accesses apart: the objects that their addresses lie in, the types
//! that C lets them have, and the scopes that inlining leaves of `restrict`.

use heliac_ir::{
    ConstKind, Flags, Function, GlobalKind, Inst, Intrinsic, MdId, MdKind, MdValue, ModuleInfo,
    Mve, Op, ParamFlags, Symbol, Value, ValueKind,
};
use smallvec::SmallVec;

/// How many addresses a search for objects visits.
const MAX_STEPS: usize = 48;
/// How many levels a type may have.
const MAX_TYPE_DEPTH: usize = 32;

/// The memory that an instruction touches.
#[derive(Clone, Copy, Debug)]
pub struct Location {
    /// A pointer, or a vector of them.
    pub address: Value,
    /// The bytes from `address` on. `None` stands for any part of its object, before it too.
    pub size: Option<u64>,
}

impl Location {
    /// `None` unless the instruction reaches memory through exactly one address operand.
    pub fn of(func: &Function, access: Value) -> Option<Self> {
        let inst = func.as_inst(access)?;
        let size_of = |value: Value| Some(func.ty(value).store_size());
        let (address, size) = match inst.op {
            Op::Load(_) | Op::Intrinsic(Intrinsic::MaskedLoad) => (0, size_of(access)),
            Op::Store(_) | Op::Intrinsic(Intrinsic::MaskedStore) => (1, size_of(inst.args[0])),
            Op::Intrinsic(Intrinsic::MaskedGather) => (0, None),
            Op::Intrinsic(Intrinsic::MaskedScatter) => (1, None),
            Op::Intrinsic(Intrinsic::Memset | Intrinsic::MemsetInline) => {
                (0, func.as_uint(inst.args[2]).map(|length| length as u64))
            }
            Op::Intrinsic(Intrinsic::Mve(op) | Intrinsic::MvePredicated(op)) => match op {
                Mve::Vld2q | Mve::Vst2q => (0, Some(32)),
                Mve::Vld4q | Mve::Vst4q => (0, Some(64)),
                Mve::VldrGatherOffset | Mve::VstrScatterOffset => (0, None),
                _ => return None,
            },
            _ => return None,
        };
        Some(Self { address: inst.args[address], size })
    }
}

/// What an address is based on.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Object {
    Global(Symbol),
    /// An `alloca`, or a `noalias` or `byval` parameter: no other parameter leads to it.
    Local(Value),
    Param(Value),
    /// A pointer that was loaded, returned or made from an integer. It may be a copy of any other.
    Opaque,
    /// The search gave up.
    Untraced,
}

/// Everything that an address may be based on.
pub fn objects(func: &Function, module: &ModuleInfo, address: Value) -> SmallVec<[Object; 2]> {
    let mut found = SmallVec::new();
    let mut seen: SmallVec<[Value; 8]> = SmallVec::from_slice(&[address]);
    let mut next = 0;
    while let Some(&value) = seen.get(next) {
        next += 1;
        let splatted = func.as_splat(value);
        let sources = match (func.op(value), &splatted) {
            (Some(Op::Gep(_)), _) => &func.args(value)[..1],
            (Some(Op::Phi), _) => func.args(value),
            (Some(Op::Select), _) => &func.args(value)[1..],
            (_, Some(scalar)) => std::slice::from_ref(scalar),
            _ => {
                found.push(object(func, module, value));
                continue;
            }
        };
        if seen.len() + sources.len() > MAX_STEPS {
            return SmallVec::from_slice(&[Object::Untraced]);
        }
        for source in sources {
            if !seen.contains(source) {
                seen.push(*source);
            }
        }
    }
    found
}

fn object(func: &Function, module: &ModuleInfo, root: Value) -> Object {
    match func.kind(root) {
        ValueKind::Param(index) => {
            let attrs = &func.signature.params[*index].attrs;
            let is_private = attrs.flags.contains(ParamFlags::NOALIAS) || attrs.byval.is_some();
            if is_private { Object::Local(root) } else { Object::Param(root) }
        }
        ValueKind::Const(constant) => match constant.kind {
            ConstKind::Global(name, _) => {
                match module.globals.get(&name).map(|found| &found.kind) {
                    Some(GlobalKind::Variable { .. }) => Object::Global(name),
                    _ => Object::Opaque,
                }
            }
            _ => Object::Opaque,
        },
        ValueKind::Inst(Inst { op: Op::Alloca(_), .. }) => Object::Local(root),
        ValueKind::Inst(_) => Object::Opaque,
    }
}

/// Whether the address in `root` can only be had by address arithmetic on it.
fn stays_private(func: &Function, root: Value) -> bool {
    let mut seen = vec![root];
    let mut next = 0;
    while let Some(&value) = seen.get(next) {
        next += 1;
        if func.users(value).len() > 4 * MAX_STEPS || seen.len() > MAX_STEPS {
            return false;
        }
        for &user in func.users(value) {
            match func.inst(user).op {
                Op::Gep(_) | Op::Phi | Op::Select if !seen.contains(&user) => seen.push(user),
                Op::Gep(_) | Op::Phi | Op::Select | Op::Load(_) | Op::ICmp(_) => {}
                Op::Store(_) if func.args(user)[0] != value => {}
                Op::Intrinsic(
                    Intrinsic::LifetimeStart
                    | Intrinsic::LifetimeEnd
                    | Intrinsic::Memcpy
                    | Intrinsic::Memset
                    | Intrinsic::MaskedLoad
                    | Intrinsic::MaskedStore,
                ) => {}
                _ => return false,
            }
        }
    }
    true
}

/// Whether nothing that is based on one address can be based on the other.
pub fn are_distinct_objects(func: &Function, module: &ModuleInfo, a: Value, b: Value) -> bool {
    are_distinct(func, &objects(func, module, a), &objects(func, module, b))
}

fn are_distinct(func: &Function, left: &[Object], right: &[Object]) -> bool {
    use Object::*;
    left.iter().all(|&a| {
        right.iter().all(|&b| match (a, b) {
            (Untraced, _) | (_, Untraced) => false,
            (Local(root), Opaque) | (Opaque, Local(root)) => stays_private(func, root),
            (Local(_), _) | (_, Local(_)) | (Global(_), Global(_)) => a != b,
            _ => false,
        })
    })
}

/// Whether the address lies in a global that is never written.
pub fn is_constant_memory(func: &Function, module: &ModuleInfo, address: Value) -> bool {
    are_constant(module, &objects(func, module, address))
}

fn are_constant(module: &ModuleInfo, objects: &[Object]) -> bool {
    objects.iter().all(|object| {
        matches!(object, Object::Global(name)
            if matches!(module.globals[name].kind, GlobalKind::Variable { constant: true, .. }))
    })
}

fn operand_node(module: &ModuleInfo, node: MdId, index: usize) -> Option<MdId> {
    match module.node(node).operand(index)? {
        MdValue::Node(id) => Some(*id),
        _ => None,
    }
}

fn operand_number(module: &ModuleInfo, node: MdId, index: usize) -> Option<u128> {
    match module.node(node).operand(index)? {
        MdValue::Constant(constant) => constant.as_uint(),
        _ => None,
    }
}

/// The types that enclose an access, each with the access's offset in it: from the outermost
/// structure, through the scalar that is accessed, to `char` and the root.
fn type_path(module: &ModuleInfo, tag: MdId) -> Option<SmallVec<[(MdId, u128); 8]>> {
    let (mut node, mut offset) = (operand_node(module, tag, 0)?, operand_number(module, tag, 2)?);
    let mut path = SmallVec::new();
    while path.len() < MAX_TYPE_DEPTH {
        if !matches!(module.node(node).operand(0)?, MdValue::String(_)) {
            return None;
        }
        path.push((node, offset));
        let members = (1..module.node(node).fields.len()).step_by(2).filter_map(|index| {
            let start = operand_number(module, node, index + 1).unwrap_or(0);
            Some((operand_node(module, node, index)?, start))
        });
        match members.take_while(|&(_, start)| start <= offset).last() {
            Some((member, start)) => (node, offset) = (member, offset - start),
            None => return Some(path),
        }
    }
    None
}

/// Two accesses can meet only if the outermost type of one is on the path of the other, at the
/// same offset.
fn have_distinct_types(module: &ModuleInfo, a: &Inst, b: &Inst) -> Option<bool> {
    let (a, b) = (a.metadata(MdKind::Tbaa)?, b.metadata(MdKind::Tbaa)?);
    if a == b {
        return Some(false);
    }
    let (a, b) = (type_path(module, a)?, type_path(module, b)?);
    Some(a.last()?.0 == b.last()?.0 && !a.contains(&b[0]) && !b.contains(&a[0]))
}

/// Whether, in some domain, `b` is declared apart from every scope of `a`.
fn is_scoped_apart(module: &ModuleInfo, a: &Inst, b: &Inst) -> bool {
    let list = |node: Option<MdId>| -> SmallVec<[MdId; 4]> {
        let count = node.map_or(0, |node| module.node(node).fields.len());
        (0..count).filter_map(|index| operand_node(module, node?, index)).collect()
    };
    let (scopes, apart) = (list(a.metadata(MdKind::AliasScope)), list(b.metadata(MdKind::NoAlias)));
    let domain = |scope: MdId| operand_node(module, scope, 1);
    scopes.iter().any(|&first| {
        scopes.iter().all(|scope| domain(*scope) != domain(first) || apart.contains(scope))
    })
}

/// Whether the scopes of two accesses keep them apart. That holds only between accesses that
/// follow the same execution of the scopes' declaration.
pub fn are_scoped_apart(func: &Function, module: &ModuleInfo, a: Value, b: Value) -> bool {
    let (a, b) = (func.inst(a), func.inst(b));
    is_scoped_apart(module, a, b) || is_scoped_apart(module, b, a)
}

/// Whether two accesses are apart in every pair of their executions, by object or by type.
pub fn are_always_apart(func: &Function, module: &ModuleInfo, a: Value, b: Value) -> bool {
    let (Some(first), Some(second)) = (Location::of(func, a), Location::of(func, b)) else {
        return false;
    };
    // A store may give allocated memory a new type, so types do not let two stores change places.
    let are_stores = [a, b].iter().all(|&own| func.inst(own).memory_effects().writes);
    if !are_stores && have_distinct_types(module, func.inst(a), func.inst(b)) == Some(true) {
        return true;
    }
    let [left, right] = [first, second].map(|place| objects(func, module, place.address));
    are_distinct(func, &left, &right)
        || are_constant(module, &left) && func.inst(b).memory_effects().writes
        || are_constant(module, &right) && func.inst(a).memory_effects().writes
}

/// An address as a value plus a constant number of bytes.
pub fn split_constant_offset(func: &Function, mut address: Value) -> (Value, i32) {
    let mut offset = 0i32;
    for _ in 0..MAX_STEPS {
        match func.as_gep(address) {
            Some(gep) if gep.scaled.is_empty() && !func.ty(address).is_vector() => {
                (address, offset) = (gep.base, offset.wrapping_add(gep.constant));
            }
            _ => break,
        }
    }
    (address, offset)
}

/// Whether two memory instructions can touch the same byte, in one pass through their block.
/// Volatile and atomic accesses, calls and the like alias everything.
pub fn may_alias(func: &Function, module: &ModuleInfo, a: Value, b: Value) -> bool {
    let is_plain = |access: Value| {
        let effects = func.inst(access).memory_effects();
        !(effects.reads && effects.writes || func.flags(access).contains(Flags::VOLATILE))
    };
    let (Some(first), Some(second)) = (Location::of(func, a), Location::of(func, b)) else {
        return true;
    };
    if !is_plain(a) || !is_plain(b) {
        return true;
    }
    let (base, start) = split_constant_offset(func, first.address);
    let (other_base, other_start) = split_constant_offset(func, second.address);
    if let (true, Some(size), Some(other_size)) = (base == other_base, first.size, second.size) {
        let ahead = other_start.wrapping_sub(start);
        return u64::from(ahead as u32) < size
            || u64::from(ahead.wrapping_neg() as u32) < other_size;
    }
    !are_always_apart(func, module, a, b) && !are_scoped_apart(func, module, a, b)
}
