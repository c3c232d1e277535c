//! Taking structures and arrays apart, so that they remain only where they are passed.

use super::Emit;
use heliac_ir::{Function, Intern, Op, Position, Type, Value};

/// Does to each member what the instruction does to the whole.
pub(super) fn split(e: &mut Emit, value: Value) -> Option<Value> {
    let whole = match e.func.inst(value).op {
        Op::Store(_) => e.ty(e.func.args(value)[0]),
        Op::Load(_) | Op::Phi | Op::Select | Op::Freeze => e.ty(value),
        _ => return None,
    };
    if !whole.is_aggregate() {
        return None;
    }
    let (inst, ty) = e.read(value);
    let args = &inst.args;
    let mut members = Vec::new();
    for index in 0..whole.member_count() as u32 {
        let (member, offset) = whole.member(index.into())?;
        let of = |e: &mut Emit, aggregate: Value| e.extract_value(aggregate, index);
        members.push(match inst.op {
            Op::Load(_) => e.load_part(&inst, member, args[0], offset),
            Op::Store(_) => {
                let stored = of(e, args[0]);
                e.store_part(&inst, stored, args[1], offset)
            }
            Op::Select => {
                let (if_true, if_false) = (of(e, args[1]), of(e, args[2]));
                e.select(args[0], if_true, if_false)
            }
            Op::Freeze => {
                let operand = of(e, args[0]);
                e.op(Op::Freeze, &[operand], member)
            }
            _ => {
                let at_end = |(&arg, &from)| {
                    e.enter(from);
                    of(e, arg)
                };
                let incoming: Vec<Value> = args.iter().zip(&inst.blocks).map(at_end).collect();
                e.at = Position::Before(value);
                e.like(&inst, &incoming, member)
            }
        });
    }
    if ty == Type::Void {
        return Some(e.nothing());
    } else if inst.op == Op::Phi {
        e.at = e.func.after(value);
    }
    let empty = e.poison(whole);
    Some((0..).zip(members).fold(empty, |sum, (index, member)| e.insert_value(sum, member, index)))
}

/// Makes each `extractvalue` read from where its member was made.
pub(super) fn forward_members(func: &mut Function) {
    for value in super::in_definition_order(func) {
        let Op::ExtractValue(path) = func.inst(value).op else { continue };
        let (mut source, mut path) = (func.args(value)[0], path.to_vec());
        while !path.is_empty() {
            if let Some(member) = func.as_const(source).and_then(|all| all.member(path[0].into())) {
                source = func.constant(member);
                path.remove(0);
                continue;
            }
            match func.op(source) {
                Some(Op::InsertValue(at)) if path.starts_with(&at) => {
                    source = func.args(source)[1];
                    path.drain(..at.len());
                }
                Some(Op::InsertValue(at)) if !at.starts_with(&path) => {
                    source = func.args(source)[0]
                }
                Some(Op::ExtractValue(outer)) => {
                    source = func.args(source)[0];
                    path.splice(0..0, outer.iter().copied());
                }
                _ => break,
            }
        }
        match path.is_empty() {
            true => func.replace(value, source),
            false => func.edit(value, |inst| {
                (inst.op, inst.args[0]) = (Op::ExtractValue(Intern::from_ref(&path[..])), source);
            }),
        }
    }
}
