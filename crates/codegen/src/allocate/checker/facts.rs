//! Which locations of the new version hold what which names of the original hold.
//!
//! Each has the number of a value, and a location holds a name if their numbers are equal. Pairs are
//! not listed, since many copies of one value would make their count quadratic.

use heliac_machine::{Reg, RegSet, SlotId};
use rustc_hash::FxHashMap;

/// A register, a slot or a constant, in either version.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub(super) enum Thing {
    Reg(Reg),
    Slot(SlotId),
    /// Always holds itself.
    Constant(usize),
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Value {
    Constant(usize),
    Computed(usize),
}

/// What the things of one version hold.
#[derive(Clone, Default)]
struct Side(FxHashMap<Thing, Value>);

impl Side {
    fn get(&self, thing: Thing) -> Option<Value> {
        match thing {
            Thing::Constant(number) => Some(Value::Constant(number)),
            _ => self.0.get(&thing).copied(),
        }
    }

    fn set(&mut self, thing: Thing, value: Option<Value>) {
        match value {
            Some(value) => self.0.insert(thing, value),
            None => self.0.remove(&thing),
        };
    }

    /// How many things hold each value.
    fn census(&self) -> FxHashMap<Value, u64> {
        let mut counts = FxHashMap::default();
        self.0.values().for_each(|&value| *counts.entry(value).or_default() += 1);
        counts
    }

    /// Forgets the computed values that nothing on the other side holds.
    fn keep_matched(&mut self, other: &Self) {
        let held = other.census();
        self.0.retain(|_, value| matches!(value, Value::Constant(_)) || held.contains_key(value));
    }
}

#[derive(Clone, Default)]
pub(super) struct Facts {
    locations: Side,
    names: Side,
    /// The least number that no computed value has.
    next: usize,
}

impl Facts {
    pub(super) fn holds(&self, location: Thing, name: Thing) -> bool {
        self.locations.get(location).is_some_and(|value| self.names.get(name) == Some(value))
    }

    /// The new version destroys `location`, and every physical register that overlaps it.
    pub(super) fn clobber(&mut self, location: Thing) {
        match location {
            Thing::Reg(reg) if !reg.is_virtual() => RegSet::ALL
                .iter()
                .filter(|other| other.units() & reg.units() != 0)
                .for_each(|other| self.locations.set(Thing::Reg(other), None)),
            _ => self.locations.set(location, None),
        }
    }

    /// A move in the new version.
    pub(super) fn copy_location(&mut self, to: Thing, from: Thing) {
        let value = self.locations.get(from);
        self.clobber(to);
        self.locations.set(to, value);
    }

    /// A move in the original.
    pub(super) fn copy_name(&mut self, to: Thing, from: Thing) {
        self.names.set(to, self.names.get(from));
    }

    /// Both versions compute a new value.
    pub(super) fn define(&mut self, location: Thing, name: Thing) {
        let value = Some(Value::Computed(self.next));
        self.next += 1;
        self.clobber(location);
        self.locations.set(location, value);
        self.names.set(name, value);
    }

    pub(super) fn keep_names(&mut self, is_kept: impl Fn(Thing) -> bool) {
        self.names.0.retain(|&name, _| is_kept(name));
    }

    /// The facts that hold both here and in `other`.
    pub(super) fn shared_with(&self, other: &Self) -> Self {
        let mut numbers: FxHashMap<(Value, Value), usize> = FxHashMap::default();
        let mut meet = |own: &Side, theirs: &Side| {
            let both = own.0.iter().filter_map(|(&thing, &a)| Some((thing, a, theirs.get(thing)?)));
            let joined = both.map(|(thing, a, b)| match a {
                Value::Constant(_) if a == b => (thing, a),
                _ => {
                    let next = numbers.len();
                    (thing, Value::Computed(*numbers.entry((a, b)).or_insert(next)))
                }
            });
            Side(joined.collect())
        };
        let mut locations = meet(&self.locations, &other.locations);
        let mut names = meet(&self.names, &other.names);
        locations.keep_matched(&names);
        names.keep_matched(&locations);
        Self { locations, names, next: numbers.len() }
    }

    /// The number of facts, which falls whenever a join loses one.
    pub(super) fn count(&self) -> u64 {
        let names = self.names.census();
        let pairs: u64 = self.locations.0.values().filter_map(|value| names.get(value)).sum();
        let all = self.locations.0.values().chain(self.names.0.values());
        pairs + all.filter(|value| matches!(value, Value::Constant(_))).count() as u64
    }
}
