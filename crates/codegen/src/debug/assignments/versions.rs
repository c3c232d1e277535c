//! The static single assignment form of some bits of one variable, over an outline.

use super::outline::{Access, Effect, Outline, Time};
use super::{Bits, Place};
use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;
use std::cell::RefCell;
use std::collections::BTreeSet;
use std::rc::Rc;

/// The start of the function or of a block where paths meet, or else a write: an index into `nodes`.
pub(super) type Version = usize;
/// The variable has no value yet.
pub(super) const UNSET: Version = 0;

pub(super) type VersionSet = SmallVec<[Version; 2]>;

struct Node {
    time: Time,
    /// The versions that meet, or the one that is overwritten.
    inputs: VersionSet,
    write: Option<Access>,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum LoopPart {
    Header,
    Body,
}

pub(super) struct Versions {
    pub outline: Rc<Outline>,
    bits: Bits,
    /// In the order of time.
    nodes: Vec<Node>,
    /// For each node, itself or the version that it merely passes on.
    same: Vec<Version>,
    pub writes: Vec<Version>,
    read: FxHashSet<Version>,
    lasts: RefCell<FxHashMap<(Version, Version), Option<bool>>>,
}

pub(super) fn overlap(a: &Bits, b: &Bits) -> bool {
    a.start < b.end && b.start < a.end
}

impl Versions {
    pub fn new(outline: Rc<Outline>, variable: usize, bits: Bits) -> Self {
        let accesses =
            || outline.variables[variable].1.iter().filter(|own| overlap(&own.bits, &bits));
        let node = |time, write| Node { time, inputs: VersionSet::new(), write };
        let writes = accesses().filter(|own| own.effect != Effect::Reads);
        let mut nodes: Vec<Node> =
            outline.blocks.iter().map(|block| node(block.start, None)).collect();
        nodes.extend(writes.map(|write| node(write.time, Some(write.clone()))));
        nodes.sort_by_key(|node| node.time);
        let (same, (writes, read, lasts)) = ((0..nodes.len()).collect(), Default::default());
        let mut this =
            Self { outline: outline.clone(), bits: bits.clone(), nodes, same, writes, read, lasts };
        let starts: Vec<Version> =
            (0..this.nodes.len()).filter(|&at| this.write(at).is_none()).collect();
        let last_of = |block: usize| starts.get(block + 1).unwrap_or(&this.same.len()) - 1;
        for (&start, block) in starts.iter().zip(&outline.blocks) {
            this.nodes[start].inputs = block.from.iter().map(|&from| last_of(from)).collect();
        }
        this.writes = (1..this.nodes.len()).filter(|&at| this.write(at).is_some()).collect();
        this.writes.iter().for_each(|&write| this.nodes[write].inputs.push(write - 1));
        this.remove_needless_joins();
        let reads = accesses().filter(|own| matches!(own.effect, Effect::Reads | Effect::MayWrite));
        let reads = reads.map(|own| this.at_time(own.time.saturating_sub(1)));
        this.read = this.search(reads, |version| !this.covers(version));
        this
    }

    fn leader(&self, mut version: Version) -> Version {
        while self.same[version] != version {
            version = self.same[version];
        }
        version
    }

    fn remove_needless_joins(&mut self) {
        let mut has_changed = true;
        while std::mem::take(&mut has_changed) {
            for join in 1..self.nodes.len() {
                self.same[join] = self.leader(join);
                let only = {
                    let mut others = self.inputs(join).filter(|&input| input != join);
                    others.next().filter(|&first| others.all(|other| other == first))
                };
                if let Some(only) =
                    only.filter(|_| self.same[join] == join && self.write(join).is_none())
                {
                    (self.same[join], has_changed) = (only, true);
                }
            }
        }
    }

    pub fn inputs(&self, version: Version) -> impl Iterator<Item = Version> + '_ {
        self.nodes[version].inputs.iter().map(|&input| self.leader(input))
    }

    pub fn write(&self, version: Version) -> Option<&Access> {
        self.nodes[version].write.as_ref()
    }

    /// Whether a version is a write that leaves nothing of the one before.
    pub fn covers(&self, version: Version) -> bool {
        self.write(version).is_some_and(|Access { bits, effect, .. }| {
            *effect != Effect::MayWrite
                && bits.start <= self.bits.start
                && self.bits.end <= bits.end
        })
    }

    pub fn heads_loop(&self, join: Version) -> bool {
        self.nodes[join].inputs.iter().any(|&input| input >= join)
    }

    /// The front end makes no record for a join that nothing reads.
    pub fn may_have_record(&self, version: Version) -> bool {
        self.write(version).is_some() || self.read.contains(&version)
    }

    fn at_time(&self, time: Time) -> Version {
        self.leader(self.nodes.partition_point(|node| node.time <= time).saturating_sub(1))
    }

    /// The versions at a place. All of a macro has one position, so there may be several.
    pub fn at(&self, place: Place) -> VersionSet {
        let mut all: VersionSet =
            self.outline.times_at(place.position).map(|time| self.at_time(time)).collect();
        all.extend(self.writes_at(place).filter(|_| place.is_inside_call));
        all.sort_unstable();
        all.dedup();
        all
    }

    pub fn writes_at(&self, place: Place) -> impl Iterator<Item = Version> + '_ {
        let is_there = move |own: &Access| own.position == place.position;
        self.writes.iter().copied().filter(move |&write| self.write(write).is_some_and(is_there))
    }

    /// The versions that are found by going back from some, through those that `passes` accepts.
    fn search(
        &self,
        from: impl IntoIterator<Item = Version>,
        passes: impl Fn(Version) -> bool,
    ) -> FxHashSet<Version> {
        let (mut seen, mut pending) = (FxHashSet::default(), Vec::from_iter(from));
        while let Some(version) = pending.pop() {
            if seen.insert(version) && passes(version) {
                pending.extend(self.inputs(version));
            }
        }
        seen
    }

    /// The writes of which one is the last before any of some versions.
    pub fn reaching(&self, versions: &[Version]) -> BTreeSet<Version> {
        let found = self.search(versions.iter().copied(), |version| self.write(version).is_none());
        found.into_iter().filter(|&version| self.write(version).is_some()).collect()
    }

    /// Whether nothing can be written between the last time at `from` and `to`. `None` if no path
    /// without a write leads there.
    fn lasts(&self, from: Version, to: Version) -> Option<bool> {
        let find = || {
            let near =
                self.search([to], |version| version != from && self.write(version).is_none());
            let others =
                near.iter().copied().filter(|&own| own != from && self.write(own).is_some());
            // A value from within a loop does not pass the loop's header, where it meets another.
            let passes = |version| version != from && (version != to || from < to);
            near.contains(&from).then(|| !self.search(others, passes).contains(&from))
        };
        *self.lasts.borrow_mut().entry((from, to)).or_insert_with(find)
    }

    /// Whether `next` can come after `version` with no other write between them.
    pub fn is_just_before(&self, version: Version, next: Version) -> bool {
        version == next
            || self.search(self.inputs(next), |own| self.write(own).is_none()).contains(&version)
    }

    /// Where a place is in relation to the loop that a version heads.
    pub fn part_of_loop(&self, version: Version, place: Place) -> Option<LoopPart> {
        let outline = &self.outline;
        let header = outline.block_at(self.nodes[version].time);
        let is_inside = outline.depth_at(place.position)? >= outline.blocks[header].depth;
        let is_header =
            outline.times_at(place.position).any(|time| outline.block_at(time) == header);
        let part = if is_header { LoopPart::Header } else { LoopPart::Body };
        (is_inside && self.heads_loop(version)).then_some(part)
    }

    /// Whether a value that is one of the versions `held` is sure to be `wanted`, which is that of
    /// a place. The value from the end of a loop's body may be its last, which the body never sees.
    pub fn is_current(&self, held: &[Version], wanted: Version, place: Place) -> bool {
        let is_in_body = || self.part_of_loop(wanted, place) == Some(LoopPart::Body);
        let lasts =
            |&from: &Version| Some(self.lasts(from, wanted)? && !(from > wanted && is_in_body()));
        let mut arriving = held.iter().filter_map(lasts).peekable();
        held.contains(&wanted) || (arriving.peek().is_some() && arriving.all(|lasts| lasts))
    }
}
