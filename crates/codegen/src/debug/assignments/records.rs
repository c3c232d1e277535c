//! Which versions of its variable a record gives.
//!
//! A record does not say which assignment made it. Its value may: a number that only some
//! assignments write, or the result of an operation at a known position. Its neighbours may too:
//! instructions with effects keep their order, so a record that stands between two of them, at
//! which the versions differ, gives the later one. A record that shows neither gives none.

use super::extract::before_casts;
use super::outline::Effect;
use super::versions::{LoopPart, UNSET, Version, VersionSet, Versions};
use super::{ALL_BITS, Place, Source, identity};
use heliac_ir::Intrinsic::{LifetimeEnd, LifetimeStart};
use heliac_ir::{Binding, Block, Input, MdId, Op, Table, Value, Variables};
use rustc_hash::FxHashMap;
use std::rc::Rc;

/// How many instructions and records are looked through, on each side of a record.
const MOST_NEIGHBOURS: usize = 200;

#[derive(Clone, Copy)]
enum Item<'a> {
    Record(&'a Binding),
    /// An instruction that a pass may have moved, with its location.
    Movable(Value, MdId),
    /// The location of an instruction with an effect.
    Anchor(MdId),
}

impl Item<'_> {
    fn location(self) -> MdId {
        match self {
            Self::Record(binding) => binding.location.0,
            Self::Movable(_, location) | Self::Anchor(location) => location,
        }
    }
}

fn items_of<'a>(source: &Source<'a>, block: Block) -> Vec<Item<'a>> {
    let variables: &Variables = source.variables;
    let (func, mut records, mut items) =
        (variables.original(), variables.records(block).peekable(), Vec::new());
    for value in func.insts(block) {
        let inst = func.inst(value);
        let Some(loc) = inst.details.origin.source else { continue };
        let is_marker = matches!(inst.op, Op::Intrinsic(LifetimeStart | LifetimeEnd));
        if inst.op == Op::Phi || is_marker || source.is_sunk(loc) {
            continue;
        }
        let earlier = variables.records_before(loc.state.0);
        let due = std::iter::from_fn(|| records.next_if(|record| record.0 < earlier));
        items.extend(due.map(|record| Item::Record(record.1)));
        items.push(match inst.has_side_effects() {
            true => Item::Anchor(loc.node),
            false => Item::Movable(value, loc.node),
        });
    }
    items.extend(records.map(|record| Item::Record(record.1)));
    items
}

/// One record, with the items that are sure to run before it and after it, nearest first.
struct Record<'s, 'a, Before, After> {
    source: &'s mut Source<'a>,
    binding: &'a Binding,
    block: Block,
    versions: &'s Versions,
    before: Before,
    after: After,
}

#[derive(Clone, Copy, PartialEq)]
enum Evidence {
    Anchor,
    /// Only instructions that may have moved come before the variable's next record.
    Agreement,
}

impl<'a, Before, After> Record<'_, 'a, Before, After>
where
    Before: Iterator<Item = Item<'a>> + Clone,
    After: Iterator<Item = Item<'a>> + Clone,
{
    fn place(&mut self, location: MdId) -> Option<Place> {
        self.source.place(location, self.binding.variable)
    }

    fn version_at(&mut self, location: MdId) -> Option<Version> {
        let all = self.versions.at(self.place(location)?);
        all.first().copied().filter(|_| all.len() == 1)
    }

    fn version_among(
        &mut self,
        items: impl Iterator<Item = Item<'a>>,
    ) -> Option<(Version, Evidence)> {
        let mut seen = VersionSet::new();
        for item in items {
            match item {
                Item::Record(other) if other.overlaps(self.binding) => break,
                Item::Anchor(location) if let Some(version) = self.version_at(location) => {
                    return Some((version, Evidence::Anchor));
                }
                Item::Movable(_, location) => seen.extend(self.version_at(location)),
                _ => {}
            }
        }
        let first = *seen.first()?;
        seen.iter().all(|&other| other == first).then_some((first, Evidence::Agreement))
    }

    /// How an assignment of the record's value would be outlined.
    fn effect(&mut self) -> Option<Effect> {
        let (func, words) = (self.source.variables.original(), &self.binding.expression);
        let conversions = words.split_last().map_or(&[][..], |(_, rest)| rest);
        let is_converted = conversions.chunks(3).all(|own| own[0].as_str() == "DW_OP_LLVM_convert");
        match &self.binding.inputs[..] {
            [Input::Constant(number)] if words.is_empty() => {
                Some(Effect::WritesNumber(number.as_uint()?.try_into().ok()?))
            }
            &[Input::Value(value)] if is_converted => {
                let loc = func.as_inst(before_casts(func, value))?.details.origin.source?;
                Some(Effect::WritesResult(self.place(loc.node)?.position))
            }
            _ => None,
        }
    }

    fn by_value(&self, effect: Effect) -> VersionSet {
        let fragment = self.binding.fragment.as_ref();
        let gives = |&version: &Version| {
            self.versions.write(version).is_some_and(|write| {
                write.effect == effect && fragment.is_none_or(|bits| *bits == write.bits)
            })
        };
        let found: VersionSet = self.versions.writes.iter().copied().filter(gives).collect();
        let is_certain = found.len() == 1 || matches!(effect, Effect::WritesNumber(_));
        if is_certain { found } else { VersionSet::new() }
    }

    /// The location of an input that comes just before. A pass that sinks an instruction puts
    /// copies of its records there.
    fn adjacent_input(&self) -> Option<MdId> {
        match self.before.clone().find(|item| !matches!(item, Item::Record(_)))? {
            Item::Movable(value, location) => {
                self.binding.inputs.contains(&Input::Value(value)).then_some(location)
            }
            _ => None,
        }
    }

    /// Whether the code of a call that may write the variable had begun before the record.
    fn follows_start_of(&mut self, call: Version) -> bool {
        self.before.clone().any(|item| {
            let place = self.place(item.location());
            place.is_some_and(|place| self.versions.writes_at(place).any(|write| write == call))
        })
    }

    /// Whether the record's value is a phi of other values than those that meet at `join`. The front
    /// end moves a phi's only user into the predecessors, and gives the new phi the old one's record.
    fn is_folded_phi(&mut self, join: Version) -> bool {
        let (func, versions) = (self.source.variables.original(), self.versions);
        let [Input::Value(phi)] = self.binding.inputs[..] else { return false };
        if func.op(phi) != Some(Op::Phi) || !self.binding.expression.is_empty() {
            return false;
        }
        let number = |&write: &Version| match versions.write(write)?.effect {
            Effect::WritesNumber(number) if versions.covers(write) => Some(u128::from(number)),
            _ => None,
        };
        let writes = versions.reaching(&[join]);
        let numbers = Vec::from_iter(writes.iter().filter_map(number));
        let constants = func.args(phi).iter().filter_map(|&value| func.as_uint(value));
        let (written, foreign): (Vec<_>, Vec<_>) = constants.partition(|own| numbers.contains(own));
        // A foreign number may be a computed value, but not in the place of every written one.
        let is_replaced =
            numbers.len() == writes.len() || (!numbers.is_empty() && written.is_empty());
        (is_replaced && !foreign.is_empty())
            || (!versions.heads_loop(join)
                && has_input_at(self.source, self.binding, versions, join))
    }

    /// Whether the record is one of a copy of a loop's test, and so holds for one iteration only.
    fn is_at_loop_test(&mut self, join: Version) -> bool {
        if self.is_choice() && self.source.loops.headed_by(self.block).is_some() {
            return false;
        }
        for item in self.after.clone().filter(|item| !matches!(item, Item::Record(_))) {
            let place = self.place(item.location());
            if place.and_then(|place| self.versions.part_of_loop(join, place))
                == Some(LoopPart::Header)
            {
                return true;
            } else if let Item::Anchor(_) = item {
                break;
            }
        }
        false
    }

    /// Whether the record's value is the one that its variable takes into the next iteration. When
    /// the front end merges a loop's two exits, that record comes before the test of the first.
    fn is_for_next_iteration(&self) -> bool {
        let Source { variables, loops, .. } = &*self.source;
        let [Input::Value(value)] = self.binding.inputs[..] else { return false };
        let Some(header) = loops.loop_of(self.block).map(|own| loops.header(own)) else {
            return false;
        };
        let func = variables.original();
        let is_carried = |(_, other): (u32, &Binding)| match other.inputs[..] {
            [Input::Value(phi)] if other.overlaps(self.binding) && phi != value => {
                func.op(phi) == Some(Op::Phi)
                    && func.block_of(phi) == Some(header)
                    && func.args(phi).contains(&value)
            }
            _ => false,
        };
        !self.is_choice() && variables.records(header).any(is_carried)
    }

    /// Whether what follows the record is outside the loop that `join` heads, while its value comes
    /// from no loop. When a loop is removed, the records from before it stay.
    fn may_precede_removed_loop(&mut self, join: Version) -> bool {
        let (func, loops) = (self.source.variables.original(), &self.source.loops);
        let is_from_loop = |input: &Input| match *input {
            Input::Value(value) => {
                func.op(value) == Some(Op::Phi)
                    || func.block_of(value).is_some_and(|own| loops.loop_of(own).is_some())
            }
            Input::Constant(_) => false,
        };
        if self.binding.inputs.iter().any(is_from_loop) {
            return false;
        }
        let mut insts = self.after.clone().filter(|item| !matches!(item, Item::Record(_)));
        let next = insts.find_map(|item| self.place(item.location()));
        next.is_none_or(|place| self.versions.part_of_loop(join, place).is_none())
    }

    /// Whether the record's value is a phi or a select of its own block.
    fn is_choice(&self) -> bool {
        let func = self.source.variables.original();
        let [Input::Value(value)] = self.binding.inputs[..] else { return false };
        matches!(func.op(value), Some(Op::Phi | Op::Select))
            && func.block_of(value) == Some(self.block)
    }

    fn by_neighbours(&mut self) -> Option<Version> {
        let (next, evidence) = self.version_among(self.after.clone())?;
        let last = self.version_among(self.before.clone()).map(|own| own.0);
        // The phis after a loop have the version that its test has.
        let is_after_loop = self.is_choice() && self.versions.heads_loop(next);
        if (last == Some(next) && !is_after_loop) || !self.versions.may_have_record(next) {
            return None;
        }
        let may_be_sunk = self.adjacent_input().is_some_and(|location| {
            // A caller computes its arguments before any of an inlined function's writes.
            let is_outside = self.source.is_outside(location, self.binding.variable);
            let there = if is_outside { Some(UNSET) } else { self.version_at(location) };
            let is_in_order = there.is_none_or(|own| self.versions.is_just_before(own, next));
            !is_in_order || (evidence == Evidence::Agreement && !self.binding.expression.is_empty())
        });
        let is_possible = match self.versions.write(next).map(|write| write.effect) {
            Some(Effect::WritesNumber(_)) => !self.versions.covers(next),
            Some(Effect::MayWrite) => self.follows_start_of(next),
            Some(_) => true,
            None if evidence == Evidence::Agreement && !self.is_choice() => false,
            None if self.versions.heads_loop(next)
                && (self.is_for_next_iteration() || self.may_precede_removed_loop(next)) =>
            {
                false
            }
            None => !self.is_folded_phi(next) && !self.is_at_loop_test(next),
        };
        (is_possible && !may_be_sunk).then_some(next)
    }

    fn versions(&mut self) -> VersionSet {
        let effect = self.effect();
        let mut found = effect.map(|effect| self.by_value(effect)).unwrap_or_default();
        // The result of one assignment reaches another version only in a copy of the record.
        if found.is_empty()
            || !matches!(effect, Some(Effect::WritesResult(_)))
            || self.adjacent_input().is_none()
        {
            found.extend(self.by_neighbours());
        }
        let is_in_header = self.source.loops.headed_by(self.block).is_some();
        let Self { source, binding, versions, .. } = self;
        found.retain(|own| is_in_header || !has_input_at(source, binding, versions, *own));
        found
    }
}

/// Whether a record's value is a phi with an input that the source computes when the variable is
/// already that version. The input is then an operation on the variable, and not its value.
fn has_input_at(
    source: &mut Source<'_>,
    binding: &Binding,
    versions: &Versions,
    version: Version,
) -> bool {
    let func = source.variables.original();
    let [Input::Value(phi)] = binding.inputs[..] else { return false };
    let is_at_version = |&input: &Value| {
        let loc = func
            .as_inst(input)
            .filter(|inst| inst.op != Op::Phi)
            .and_then(|inst| inst.details.origin.source);
        let place = loc.and_then(|loc| source.place(loc.node, binding.variable));
        place.is_some_and(|place| versions.at(place)[..] == [version])
    };
    func.op(phi) == Some(Op::Phi) && func.args(phi).iter().any(is_at_version)
}

/// For each binding that needs them, by [`identity`]: its variable's versions, and its own.
#[derive(Default)]
pub(super) struct Labels(FxHashMap<usize, (Rc<Versions>, VersionSet)>);

/// The versions of what a binding describes, unless it can give only one.
fn versions_of(source: &mut Source<'_>, binding: &Binding) -> Option<Rc<Versions>> {
    if binding.is_address || binding.inputs.is_empty() {
        return None;
    }
    let versions =
        source.versions(binding.variable, source.bits_of(binding).unwrap_or(ALL_BITS))?;
    let is_assigned_once = match versions.writes[..] {
        [only] => {
            versions.write(only).is_some_and(|write| write.effect != Effect::MayWrite)
                && !has_input_at(source, binding, &versions, only)
        }
        _ => versions.writes.is_empty(),
    };
    (!is_assigned_once).then_some(versions)
}

impl Labels {
    pub fn new(source: &mut Source<'_>) -> Self {
        let (func, mut labels) = (source.variables.original(), Self::default());
        let mut items = Table::<Block, Vec<Item<'_>>>::default();
        func.blocks().for_each(|block| items[block] = items_of(source, block));
        let only = |blocks: &[Block]| blocks.first().copied().filter(|_| blocks.len() == 1);
        for block in func.blocks() {
            let earlier = std::iter::successors(Some(block), |&own| only(func.predecessors(own)));
            let later = std::iter::successors(Some(block), |&own| only(func.successors(own)));
            let earlier =
                earlier.skip(1).take(MOST_NEIGHBOURS).flat_map(|own| items[own].iter().rev());
            let later = later.skip(1).take(MOST_NEIGHBOURS).flat_map(|own| &items[own]);
            for (at, &item) in items[block].iter().enumerate() {
                let Item::Record(binding) = item else { continue };
                let Some(versions) = versions_of(source, binding) else { continue };
                let before = items[block][..at].iter().rev().chain(earlier.clone());
                let after = items[block][at + 1..].iter().chain(later.clone());
                let (before, after) =
                    (before.copied().take(MOST_NEIGHBOURS), after.copied().take(MOST_NEIGHBOURS));
                let found = Record { source, binding, block, versions: &versions, before, after }
                    .versions();
                let (_, known) =
                    labels.0.entry(identity(binding)).or_insert((versions, VersionSet::new()));
                known.extend(found);
                known.sort_unstable();
                known.dedup();
            }
        }
        labels
    }

    pub fn is_current(&self, source: &mut Source<'_>, binding: &Binding, location: MdId) -> bool {
        let Some((versions, held)) = self.0.get(&identity(binding)) else { return true };
        let Some(place) = source.place(location, binding.variable) else { return false };
        let wanted = versions.at(place);
        !wanted.is_empty()
            && wanted.iter().all(|&version| versions.is_current(held, version, place))
    }
}
