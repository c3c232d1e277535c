//! Makes the outlines, from IR that no pass has changed. There every variable is in memory.

use super::exact::constants_of;
use super::outline::{Access, Block, Effect, OUTLINES, Outline, Position, Time, key};
use super::{ALL_BITS, Bits};
use heliac_analysis::LoopForest;
use heliac_ir::{Function, Input, Intrinsic, Module, ModuleInfo, Op, Symbol, Table, Type, Value};
use indexmap::IndexMap;
use rustc_hash::{FxHashMap, FxHashSet};
use std::collections::BTreeSet;

/// The pointer from which an address is computed, and the bytes between them if they are constant.
pub(super) fn base_of(func: &Function, mut address: Value) -> (Value, Option<i32>) {
    let mut offset = Some(0i32);
    while let Some(step) = func.as_gep(address) {
        offset = offset
            .filter(|_| step.scaled.is_empty())
            .and_then(|sum| sum.checked_add(step.constant));
        address = step.base;
    }
    (address, offset)
}

pub(super) fn bits_of(offset: i32, bytes: u64) -> Option<Bits> {
    let start = u32::try_from(offset).ok()?.checked_mul(8)?;
    Some(start..start.checked_add(u32::try_from(bytes).ok()?.checked_mul(8)?)?)
}

/// The address that an instruction reads, and the one that it writes, with the bytes if constant.
fn transfer(func: &Function, inst: Value) -> Option<([Option<Value>; 2], Option<u64>)> {
    use Intrinsic::*;
    let args = func.args(inst);
    let length = || func.as_uint(args[2]).map(|bytes| bytes as u64);
    Some(match func.inst(inst).op {
        Op::Load(_) => ([Some(args[0]), None], Some(func.ty(inst).store_size())),
        Op::Store(_) => ([None, Some(args[1])], Some(func.ty(args[0]).store_size())),
        Op::Intrinsic(Memset | MemsetInline) => ([None, Some(args[0])], length()),
        Op::Intrinsic(Memcpy | MemcpyInline | Memmove) => {
            ([Some(args[1]), Some(args[0])], length())
        }
        Op::Intrinsic(LifetimeStart | LifetimeEnd | FakeUse) => ([None, None], None),
        _ => return None,
    })
}

/// The functions that change nothing outside their own frames, such as C++'s getters.
fn readers(module: &Module) -> FxHashSet<Symbol> {
    let mut found = FxHashSet::default();
    loop {
        let is_reader = |func: &&Function| {
            let is_local =
                |address| matches!(func.op(base_of(func, address).0), Some(Op::Alloca(_)));
            func.all_insts().all(|inst| match transfer(func, inst) {
                Some(([_, written], _)) => written.is_none_or(is_local),
                None => !may_write(func, inst, &found),
            })
        };
        let open = module.functions.iter().filter(|func| !found.contains(&func.name));
        let new: Vec<Symbol> = open.filter(is_reader).map(|func| func.name).collect();
        if new.is_empty() {
            return found;
        }
        found.extend(new);
    }
}

fn may_write(func: &Function, inst: Value, readers: &FxHashSet<Symbol>) -> bool {
    func.inst(inst).memory_effects().writes
        && func.direct_callee(inst).is_none_or(|callee| !readers.contains(&callee))
}

/// Objects of the frame, by their addresses.
type Objects = BTreeSet<Value>;

/// Which objects each pointer may point into, and those that the pointers in each object may.
#[derive(Default)]
struct Pointers {
    of_value: Table<Value, Objects>,
    in_object: Table<Value, Objects>,
}

impl Pointers {
    fn new(func: &Function, objects: impl Iterator<Item = Value>) -> Self {
        let mut this = Self::default();
        objects.for_each(|object| _ = this.of_value[object].insert(object));
        let add =
            |set: &mut Objects, new: &Objects| !new.is_subset(set) && (set.extend(new), true).1;
        let mut has_changed = true;
        while std::mem::take(&mut has_changed) {
            for inst in func.all_insts() {
                let (data, ends) = (func.inst(inst), transfer(func, inst).map(|own| own.0));
                let moved = match ends {
                    Some([Some(from), _]) => this.held_by(&this.of_value[from]),
                    Some(_) if matches!(data.op, Op::Store(_)) => {
                        this.of_value[data.args[0]].clone()
                    }
                    None if matches!(data.op, Op::Call(_)) => this.reached_from(&data.args),
                    _ => data.args.iter().flat_map(|&arg| &this.of_value[arg]).copied().collect(),
                };
                if let Some([_, Some(to)]) = ends {
                    for object in this.of_value[to].clone() {
                        has_changed |= add(&mut this.in_object[object], &moved);
                    }
                } else if func.ty(inst) == Type::Ptr || func.ty(inst).is_aggregate() {
                    has_changed |= add(&mut this.of_value[inst], &moved);
                }
            }
        }
        this
    }

    fn held_by(&self, objects: &Objects) -> Objects {
        objects.iter().flat_map(|&object| &self.in_object[object]).copied().collect()
    }

    fn reached_from(&self, values: &[Value]) -> Objects {
        let mut all = Objects::new();
        let mut new: Objects =
            values.iter().flat_map(|&own| &self.of_value[own]).copied().collect();
        while !new.is_empty() {
            all.extend(&new);
            new = &self.held_by(&new) - &all;
        }
        all
    }
}

fn position(func: &Function, inst: Value) -> Option<Position> {
    let loc = func.as_inst(inst)?.details.origin.source.filter(|loc| loc.line != 0)?;
    Some(Position { line: loc.line, column: loc.column })
}

pub(super) fn before_casts(func: &Function, mut value: Value) -> Value {
    while let Some(Op::Cast(_)) = func.op(value) {
        value = func.args(value)[0];
    }
    value
}

/// What is known of the value that an instruction writes. A variable's value comes from elsewhere.
fn written_value(func: &Function, inst: Value) -> Effect {
    let (Op::Store(_), stored) = (func.inst(inst).op, func.args(inst)[0]) else {
        return Effect::Writes;
    };
    let value = before_casts(func, stored);
    let is_local = |address| matches!(func.op(base_of(func, address).0), Some(Op::Alloca(_)));
    match (func.op(value), func.as_uint(stored).map(u32::try_from)) {
        (_, Some(Ok(number))) if !func.ty(stored).is_vector() => Effect::WritesNumber(number),
        (Some(Op::Load(_)), _) if is_local(func.args(value)[0]) => Effect::Writes,
        _ => position(func, value).map_or(Effect::Writes, Effect::WritesResult),
    }
}

/// The objects that an instruction may touch, with which bits and how.
fn effects(
    func: &Function,
    inst: Value,
    pointers: &Pointers,
    readers: &FxHashSet<Symbol>,
) -> Vec<(Value, Bits, Effect)> {
    let mut all = Vec::new();
    let Some((ends, bytes)) = transfer(func, inst) else {
        let touched = func.inst(inst).memory_effects();
        if touched.reads || touched.writes {
            let effect =
                if may_write(func, inst, readers) { Effect::MayWrite } else { Effect::Reads };
            all.extend(
                pointers.reached_from(func.args(inst)).iter().map(|&own| (own, ALL_BITS, effect)),
            );
        }
        return all;
    };
    for (address, is_written) in ends.into_iter().zip([false, true]) {
        let Some(address) = address else { continue };
        let ((base, offset), objects) = (base_of(func, address), &pointers.of_value[address]);
        let bits = offset.zip(bytes).and_then(|(offset, bytes)| bits_of(offset, bytes));
        let (bits, effect) = match (bits.filter(|_| objects.contains(&base)), is_written) {
            (bits, false) => (bits.unwrap_or(ALL_BITS), Effect::Reads),
            (Some(bits), true) => (bits, written_value(func, inst)),
            (None, true) => (ALL_BITS, Effect::MayWrite),
        };
        all.extend(objects.iter().map(|&object| (object, bits.clone(), effect)));
    }
    all
}

fn outline(module: &ModuleInfo, func: &Function, readers: &FxHashSet<Symbol>) -> Option<Outline> {
    let variables = func.variables.as_deref()?;
    let mut keys: FxHashMap<Value, u32> = FxHashMap::default();
    for (id, variable) in variables.all().filter(|(_, own)| own.inlined_at.is_none()) {
        for home in variables.homes(id).filter(|home| home.expression.is_empty()) {
            let [Input::Value(address)] = home.inputs[..] else { continue };
            keys.insert(address, key(module.node(variable.node)));
        }
    }
    let allocas = func.all_insts().filter(|&inst| matches!(func.inst(inst).op, Op::Alloca(_)));
    let pointers = Pointers::new(func, allocas.chain(keys.keys().copied()));
    let (order, loops) = (func.reverse_postorder(), LoopForest::new(func));
    let numbers: FxHashMap<_, usize> = order.iter().copied().zip(0..).collect();
    let (mut outline, mut accesses) = (Outline::default(), IndexMap::<u32, Vec<Access>>::new());
    let (mut time, mut here, mut jumps): (Time, _, _) = (0, Position::ENTRY, Vec::new());
    for &block in &order {
        let from = func.predecessors(block).iter().filter_map(|from| numbers.get(from));
        let depth = loops.block_depth(block);
        outline.blocks.push(Block { start: time, depth, from: from.copied().collect() });
        for inst in func.insts(block) {
            if let Some(new) = position(func, inst) {
                outline.visits.extend((here == Position::ENTRY).then_some((here, time)));
                let is_jump = func.inst(inst).is_branch() && func.successors(block).len() == 1;
                let is_marker = matches!(transfer(func, inst), Some(([None, None], _)));
                if is_jump || is_marker { &mut jumps } else { &mut outline.visits }
                    .push((new, time));
                outline.constants.extend(constants_of(func, inst).map(|number| (new, number)));
                here = new;
            }
            for (object, bits, effect) in effects(func, inst, &pointers, readers) {
                let Some(&key) = keys.get(&object) else { continue };
                time += 1;
                accesses.entry(key).or_default().push(Access {
                    time,
                    position: here,
                    bits,
                    effect,
                });
            }
        }
        time += 1;
    }
    // A loop's jumps and markers have the position of its test, which is what the code there is.
    let visited: FxHashSet<Position> = outline.visits.iter().map(|visit| visit.0).collect();
    outline.visits.extend(jumps.into_iter().filter(|jump| !visited.contains(&jump.0)));
    outline.visits.sort();
    outline.visits.dedup();
    outline.constants.sort();
    outline.constants.dedup();
    outline.variables = accesses.into_iter().collect();
    (!outline.variables.is_empty()).then_some(outline)
}

/// Adds to the text of optimised IR the outlines of the IR that it was made from.
pub fn add_outlines(optimised: &mut String, unoptimised: &Module) {
    let (module, readers) = (&unoptimised.info, readers(unoptimised));
    let text = |func: &Function| {
        let node = module.node(module.globals.get(&func.name)?.debug_node()?);
        Some(format!("!\"{}\"", outline(module, func, &readers)?.text(node)))
    };
    let texts: Vec<String> = unoptimised.functions.iter().filter_map(text).collect();
    let number = |line: &str| line.strip_prefix('!')?.split_once(" = ")?.0.parse::<u64>().ok();
    if let Some(last) = optimised.lines().filter_map(number).max() {
        let (own, texts) = (last + 1, texts.join(", "));
        *optimised += &format!("!{OUTLINES} = !{{!{own}}}\n!{own} = !{{{texts}}}\n");
    }
}
