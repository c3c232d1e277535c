//! Which values have been replaced or copied, and in which order.

use super::{Copies, Recurrence, Viewpoint};
use crate::Value;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use std::sync::Arc;

/// Bounds the search for one value.
const MOST_STEPS: u32 = 4096;

pub(super) type Time = u32;

#[derive(Clone, Copy, Debug)]
enum Change {
    Replaced(Value),
    /// It stays, and after its loop this phi equals it.
    Closed(Value),
    /// It was in blocks that were copied, so code after them may mean any of the copies.
    Copied,
    Forgotten,
    /// It stays, and is one of these [`History::recurrences`].
    Recurs(usize),
}

enum Fate {
    Stays,
    Becomes(Value, Time),
    IsLost,
}

/// What has become of a value.
#[derive(Default)]
pub(super) struct Trace<'a> {
    pub values: SmallVec<[Value; 2]>,
    /// When it was last an induction variable: which one, and all of its loop.
    pub recurrence: Option<(Time, Value, &'a [Recurrence])>,
}

#[derive(Clone, Debug)]
struct Event {
    time: Time,
    map: Arc<FxHashMap<Value, Value>>,
}

/// An instruction's part in an event: it is the copy, or else the original.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
struct Part {
    earlier: Copies,
    event: usize,
    is_copy: bool,
}

#[derive(Clone, Debug, Default)]
pub(super) struct History {
    now: Time,
    changes: FxHashMap<Value, SmallVec<[(Time, Change); 1]>>,
    events: Vec<Event>,
    /// The induction variables of some loops, each at one time.
    recurrences: Vec<Vec<Recurrence>>,
    /// [`Copies`] count these from 1.
    parts: indexmap::IndexSet<Part, rustc_hash::FxBuildHasher>,
}

impl History {
    fn note(&mut self, value: Value, change: Change) {
        self.now += 1;
        self.changes.entry(value).or_default().push((self.now, change));
    }

    pub fn replace(&mut self, old: Value, new: Value) {
        self.note(old, Change::Replaced(new));
    }

    pub fn close(&mut self, value: Value, phi: Value) {
        self.note(value, Change::Closed(phi));
    }

    pub fn forget(&mut self, value: Value) {
        self.note(value, Change::Forgotten);
    }

    pub fn recur(&mut self, all: Vec<Recurrence>) {
        all.iter().for_each(|own| self.note(own.phi, Change::Recurs(self.recurrences.len())));
        self.recurrences.push(all);
    }

    /// Notes a copy of some instructions, and gives the number of the event.
    pub fn copy(&mut self, originals: &[Value], map: FxHashMap<Value, Value>) -> usize {
        self.now += 1;
        self.events.push(Event { time: self.now, map: Arc::new(map) });
        originals.iter().for_each(|&value| self.note(value, Change::Copied));
        self.events.len() - 1
    }

    pub fn extend(&mut self, earlier: Copies, event: usize, is_copy: bool) -> Copies {
        Copies(self.parts.insert_full(Part { earlier, event, is_copy }).0 as u32 + 1)
    }

    /// What a value has become since some time, for one instruction.
    pub fn trace(&self, value: Value, since: Time, from: Viewpoint) -> Trace<'_> {
        let part = |copies: Copies| self.parts.get_index(copies.0.checked_sub(1)? as usize);
        let parts: Vec<&Part> =
            std::iter::successors(part(from.copies), |own| part(own.earlier)).collect();
        let events = || parts.iter().rev().map(|part| (&self.events[part.event], part.is_copy));
        let (mut found, mut pending, mut steps) = (Trace::default(), vec![(value, since, 0)], 0);
        while let Some((value, since, exits)) = pending.pop().filter(|_| steps < MOST_STEPS) {
            let is_mapped = |(event, _): &(&Event, bool)| event.map.contains_key(&value);
            let copy =
                events().filter(is_mapped).find(|(event, is_copy)| *is_copy && event.time > since);
            let until = copy.map_or(Time::MAX, |(event, _)| event.time);
            let changes = self.changes.get(&value).into_iter().flatten();
            let mut fate =
                copy.map_or(Fate::Stays, |(event, _)| Fate::Becomes(event.map[&value], event.time));
            for &(time, change) in changes.filter(|(time, _)| (since + 1..until).contains(time)) {
                steps += 1;
                fate = match change {
                    Change::Closed(phi) => {
                        // Its replacement may be computed before the loop, and be there all along.
                        if exits < from.loops_left {
                            pending.push((phi, time, exits + 1));
                        }
                        continue;
                    }
                    Change::Recurs(all) => {
                        found.recurrence = Some((time, value, &self.recurrences[all]));
                        continue;
                    }
                    Change::Copied if events().any(|event| is_mapped(&event)) => continue,
                    Change::Copied | Change::Forgotten => Fate::IsLost,
                    Change::Replaced(new) => Fate::Becomes(new, time),
                };
                break;
            }
            match fate {
                Fate::Becomes(new, time) => pending.push((new, time, exits)),
                Fate::Stays if !found.values.contains(&value) => found.values.push(value),
                Fate::Stays | Fate::IsLost => {}
            }
        }
        found
    }
}
