//! The bytes that a group of accesses spans over a whole nest, and when two spans are apart.

use super::{Group, Pair};
use crate::expr::{AccessId, Class, Depth, Graph, Kind, Node, Place, Poly, Width};
use crate::region::RegionLoop;
use rustc_hash::FxHashMap;

/// The bytes that a group may touch: `length` of them from `start`, if `holds`.
#[derive(Clone)]
pub(super) struct Extent {
    pub start: Poly,
    pub length: Poly,
    pub holds: Node,
}

/// A term of an address that goes from 0 to `reach` in steps of `scale`, if it `rises`.
struct SlowIndex {
    term: Poly,
    scale: Poly,
    reach: Poly,
    rises: Node,
}

/// The iterations that an extent covers.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Span {
    Nest,
    /// The loop at this depth stays in its first iteration.
    Without(Depth),
    /// One run of the loop at this depth. The start names the counters of the loops around it.
    Run(Depth),
}

impl Span {
    fn covers(self, depth: Depth) -> bool {
        match self {
            Self::Nest => true,
            Self::Without(fixed) => depth != fixed,
            Self::Run(first) => depth >= first,
        }
    }
}

/// The innermost loops of a pair. That both run is what its extents are found under.
type Bodies = [Option<*const RegionLoop>; 2];

/// What has been found for one nest. No plan bears on it. A group goes by its first access.
#[derive(Default)]
pub struct Extents {
    of_group: FxHashMap<(AccessId, Span, Bodies), Option<Extent>>,
    /// By the first group and the number of groups.
    of_array: FxHashMap<(AccessId, usize, Bodies), Option<Extent>>,
    disjoint: FxHashMap<[AccessId; 2], Option<Node>>,
}

/// A wider range of offsets would often hold the other buffers too, in a small memory.
pub(super) const TIGHT_BITS: u32 = 13;

/// Blocks of an array that are at most so many lengths apart, and shorter than so many bytes, lie
/// side by side without wrapping. One test of their length then serves all pairs of them.
const MAX_BLOCKS: i64 = 8;
const SHORT_BLOCK: i64 = 1 << 27;

/// How many times `distance` holds `length`, if that is a small whole number and `length` varies.
fn blocks_between(distance: &Poly, length: &Poly) -> Option<i64> {
    let is_it = |&count: &i64| length.times_int(count) == *distance;
    length.as_int().is_none().then(|| (-MAX_BLOCKS..=MAX_BLOCKS).find(is_it))?
}

impl Pair<'_> {
    fn is_short(&mut self, length: &Poly) -> Node {
        let is_long = self.at_least(length, &Poly::int(32, SHORT_BLOCK));
        self.graph.not(is_long)
    }

    fn bodies(&self) -> Bodies {
        [self.stores, self.other].map(|group| group.path.last().map(|&lp| std::ptr::from_ref(lp)))
    }

    /// The entry for `key` in one of the tables, which `find` makes if there is none.
    fn remembered<K: Eq + std::hash::Hash, T: Clone>(
        &mut self,
        table: fn(&mut Extents) -> &mut FxHashMap<K, T>,
        key: K,
        find: impl FnOnce(&mut Self) -> T,
    ) -> T {
        if let Some(known) = table(&mut self.known.borrow_mut()).get(&key) {
            return known.clone();
        }
        let found = find(self);
        table(&mut self.known.borrow_mut()).insert(key, found.clone());
        found
    }

    pub(super) fn disjoint(&mut self) -> Option<Node> {
        let key = [self.stores, self.other].map(|group| group.members[0].id);
        self.remembered(|known| &mut known.disjoint, key, Self::find_disjoint)
    }

    fn find_disjoint(&mut self) -> Option<Node> {
        let (a, b) = match self.array_extents() {
            Some(both) => both,
            None => (self.extent(self.stores, Span::Nest)?, self.extent(self.other, Span::Nest)?),
        };
        let holds = self.graph.and(a.holds, b.holds);
        let ahead = b.start.minus(&a.start);
        let behind = ahead.times_int(-1);
        if ahead.atoms().all(|atom| self.graph.class(atom) != Class::Pointer) {
            for (gap, length) in [(&ahead, &a.length), (&behind, &b.length)] {
                if self.non_negative(&gap.minus(length)) == Some(Graph::TRUE) {
                    return Some(holds);
                }
            }
            if a.length == b.length && blocks_between(&ahead, &a.length).is_some_and(|n| n != 0) {
                let is_short = self.is_short(&a.length);
                return Some(self.graph.and(holds, is_short));
            }
            if self.nearly_always_meet([(&ahead, &a.length), (&behind, &b.length)]) {
                return Some(Graph::FALSE);
            }
            // Parts of one array that start close together would fail the test nearly always.
            let is_close = ahead.as_int().is_some_and(|gap| gap.abs() <= 64);
            if ahead.is_zero() || is_close && !self.other.left_loop() {
                return Some(Graph::FALSE);
            }
        }
        let (first, second) = (self.at_least(&ahead, &a.length), self.at_least(&behind, &b.length));
        let apart = self.graph.and(first, second);
        Some(self.graph.and(holds, apart))
    }

    /// Whether only single iterations could pass a test that one of these gaps holds its length.
    pub(super) fn nearly_always_meet(&mut self, gaps: [(&Poly, &Poly); 2]) -> bool {
        gaps.into_iter().all(|(gap, length)| {
            let shared = length.minus(gap).plus_int(-1);
            self.is_never_negative(&shared, 2) || self.non_negative(&shared) == Some(Graph::TRUE)
        })
    }

    /// For groups in different arrays, the extents of all the groups like them there, if that saves
    /// several tests.
    fn array_extents(&mut self) -> Option<(Extent, Extent)> {
        const LEAST_PAIRS: usize = 4;
        let graph = &*self.graph;
        let [stores, others] = [self.stores, self.other].map(|own| {
            let base = graph.base_of(&own.address);
            let is_kin = |group: &&Group| {
                base.is_some()
                    && graph.base_of(&group.address) == base
                    && group.first().is_store == own.first().is_store
                    && group.is_regular(graph)
                    && group.address.atoms().all(|atom| {
                        graph.depth(atom) == 0 || matches!(graph.kind(atom), Kind::Counter(_))
                    })
            };
            if is_kin(&own) { self.groups.iter().filter(is_kin).collect() } else { vec![own] }
        });
        if self.is_one_array() || stores.len() * others.len() < LEAST_PAIRS {
            return None;
        }
        let [stores, others] = [stores, others].map(|groups: Vec<&Group>| {
            let key = (groups[0].members[0].id, groups.len(), self.bodies());
            self.remembered(|known| &mut known.of_array, key, |this| this.hull(&groups))
        });
        stores.zip(others)
    }

    /// The hull of extents that have one length, and lie whole lengths apart as the legs of an FFT do.
    fn hull_of_blocks(&mut self, extents: &[Extent]) -> Option<Extent> {
        let [first, _, ..] = extents else { return None };
        let place = |own: &Extent| {
            blocks_between(&own.start.minus(&first.start), &own.length)
                .filter(|_| own.length == first.length)
        };
        let places: Vec<i64> = extents.iter().map(place).collect::<Option<_>>()?;
        let (low, high) = (*places.iter().min()?, *places.iter().max()?);
        let is_short = self.is_short(&first.length);
        Some(Extent {
            start: first.start.plus(&first.length.times_int(low)),
            length: first.length.times_int(high - low + 1),
            holds: extents.iter().fold(is_short, |all, own| self.graph.and(all, own.holds)),
        })
    }

    /// Groups that are reached lie in one object, so their distances are small numbers.
    fn hull(&mut self, groups: &[&Group]) -> Option<Extent> {
        let mut extents = Vec::new();
        for group in groups {
            extents.push(self.extent(group, Span::Nest)?);
        }
        if let Some(whole) = self.hull_of_blocks(&extents) {
            return Some(whole);
        }
        let is_reached = |group: &Group| {
            !group.may_be_cut_short
                && group.path.iter().skip(1).all(|lp| lp.guard == Graph::TRUE)
                && group.members.iter().any(|member| member.access.mask == Graph::TRUE)
        };
        let is_with = |a: &Group, b: &Group| {
            !a.may_be_cut_short && a.body() == b.body() && a.first().mask == Graph::TRUE
        };
        // The origin must be reached whenever any of them is.
        let reached = groups
            .iter()
            .position(|&own| is_reached(own) || groups.iter().all(|other| is_with(own, other)));
        let (origin, graph) = (extents[reached.unwrap_or(0)].start.clone(), &mut *self.graph);
        let (mut holds, mut ends) = (Graph::TRUE, None);
        for Extent { start, length, holds: own } in extents {
            let first = start.minus(&origin);
            let [first, last] = [first.clone(), first.plus(&length)].map(|offset| {
                let sum = graph.sum_of(&offset);
                graph.wrap(sum, Width::signed(32))
            });
            let (low, high) = ends.unwrap_or((first, last));
            ends = Some((graph.min(low, first), graph.max(high, last)));
            holds = graph.and(holds, own);
            if reached.is_none() {
                let is_whole = graph.at_least(last, first);
                holds = graph.and(holds, is_whole);
            }
        }
        let (low, high) = ends?;
        let (low, high) = (graph.poly(low, 32), graph.poly(high, 32));
        Some(Extent { start: origin.plus(&low), length: high.minus(&low), holds })
    }

    /// For parts of one array that a loop steps through by the same run-time stride, as two
    /// columns of a matrix are: in each step, both lie side by side within that stride.
    pub(super) fn interleaved(&mut self, distance: &Poly) -> Option<Node> {
        let is_offset = distance.atoms().all(|atom| self.graph.class(atom) == Class::Int);
        if !is_offset || distance.is_zero() {
            return None;
        }
        let (depth, stride) = self.shared().iter().find_map(|lp| {
            let stride = self.graph.stride(&self.stores.address, lp.depth)?;
            let is_plain = self.graph.poly_depth(&stride) == 0
                && stride.as_int().is_none()
                && !self.graph.poly_varies(distance).has(lp.depth);
            is_plain.then_some((lp.depth, stride))
        })?;
        let step = Span::Without(depth);
        let (a, b) = (self.extent(self.stores, step)?, self.extent(self.other, step)?);
        let mut either = Graph::FALSE;
        for (first, second) in [(&a, &b), (&b, &a)] {
            let ahead = second.start.minus(&first.start);
            if ahead.terms().any(|(scale, _)| scale > 0) {
                let room = stride.minus(&second.length);
                let [after, within] =
                    [(&ahead, &first.length), (&room, &ahead)].map(|(a, b)| self.at_least(a, b));
                let is_wide = self.non_negative(&room)?;
                let fits = self.graph.and(after, within);
                let fits = self.graph.and(fits, is_wide);
                either = self.graph.or(either, fits);
            }
        }
        let holds = self.graph.and(a.holds, b.holds);
        Some(self.graph.and(holds, either))
    }

    /// The term of an address that is a multiple of `counter >> k`.
    fn slow_index(&mut self, address: &Poly, lp: &RegionLoop) -> Option<SlowIndex> {
        let (counter, graph) = (self.graph.counter(lp.depth), &*self.graph);
        let is_it = |atom: Node| {
            let (kind, [number, count, _]) = graph.get(atom);
            kind == Kind::Shr && graph.same(number, counter) && graph.as_int(count).is_some()
        };
        let index = address.atoms().find(|&atom| is_it(atom) && graph.depth(lp.trips) == 0)?;
        let (rest, scale) = address.split(index);
        if self.graph.poly_depth(&scale) > 0 {
            return None;
        }
        let rises = self.non_negative(&scale).filter(|&rises| rises != Graph::FALSE)?;
        let last = self.graph.add_int(lp.trips, -1);
        let last = self.graph.shr(last, self.graph.get(index).1[1]);
        let reach = self.graph.poly(last, 32).times(&scale);
        Some(SlowIndex { term: address.minus(&rest), scale, reach, rises })
    }

    /// The least that an irregular part of a group's address can be, and how much more.
    fn reach(&mut self, offset: &Poly, group: &Group) -> Option<Extent> {
        const MAX_BITS: u32 = 25;
        let graph = &mut *self.graph;
        let offset = graph.sum_of(offset);
        let range = graph.range(offset);
        let fixed = range.fits(MAX_BITS, true).then(|| Extent {
            start: Poly::int(32, range.low as i64),
            length: Poly::int(32, (range.high - range.low) as i64),
            holds: Graph::TRUE,
        });
        if range.fits(TIGHT_BITS, true) || graph.class(offset) != Class::Int {
            return fixed;
        }
        let mut facts = graph.conjuncts(group.first().mask);
        facts.retain(|&fact| group.members.iter().all(|one| graph.implies(one.access.mask, fact)));
        let trips = group.path.iter().map(|lp| lp.trips).collect();
        let [low, high] = graph.bounds(offset, &Place { facts, trips });
        let (spread, limit) = (graph.sub(high, low), graph.int(1 << MAX_BITS));
        let is_open = |end| graph.as_int(end).is_some_and(|end| end.abs() >> MAX_BITS != 0);
        if is_open(low) || is_open(high) || !graph.fits(spread, Width::signed(64)) {
            return fixed;
        }
        // The spread is negative only if the access is never made.
        let holds = graph.less(spread, limit);
        let (start, length) = (graph.poly(low, 32), graph.poly(spread, 32));
        Some(Extent { start, length, holds }).filter(|_| holds != Graph::FALSE).or(fixed)
    }

    /// The condition on which `stride * (trips - 1)`, added up over `reaches`, does not wrap. Only
    /// a conditional access can step so far, as most of its addresses may never be used.
    pub(super) fn span_fits(
        &mut self,
        groups: &[&Group],
        reaches: &[(Poly, Node)],
    ) -> Option<Node> {
        /// This many bytes for each loop of the deepest nest are still less than half of memory.
        const MAX_REACH: i128 = 1 << 28;
        let graph = &mut *self.graph;
        if groups.iter().any(|group| group.is_regular(graph)) {
            return Some(Graph::TRUE);
        }
        let mut bytes = Vec::new();
        for (stride, trips) in reaches {
            let stride = graph.sum_of(stride);
            let stride = graph.wrap(stride, Width::signed(32));
            bytes.push((graph.abs(stride), graph.add_int(*trips, -1)));
        }
        let most =
            bytes.iter().map(|&(size, steps)| graph.range(size).high * graph.range(steps).high);
        if most.sum::<i128>() <= i32::MAX.into() {
            return Some(Graph::TRUE);
        }
        let mut all = Graph::TRUE;
        for (size, steps) in bytes {
            let (reach, limit) = match graph.as_int(size) {
                Some(size) => (steps, graph.int(MAX_REACH / size.max(1) + 1)),
                None => (graph.mul(size, steps), graph.int(MAX_REACH)),
            };
            let fits = graph.less(reach, limit);
            all = graph.and(all, fits);
        }
        (graph.depth(all) == 0).then_some(all)
    }

    pub(super) fn extent(&mut self, group: &Group, span: Span) -> Option<Extent> {
        let key = (group.members[0].id, span, self.bodies());
        self.remembered(|known| &mut known.of_group, key, |this| this.find_extent(group, span))
    }

    fn find_extent(&mut self, group: &Group, span: Span) -> Option<Extent> {
        let (low, high) = group.bounds();
        let (mut start, mut length) = (group.address.plus_int(low), Poly::int(32, high - low));
        let (mut reaches, mut holds) = (Vec::new(), Graph::TRUE);
        for lp in group.path.iter().filter(|lp| span.covers(lp.depth)) {
            if let Some(SlowIndex { term, scale, reach, rises }) = self.slow_index(&start, lp) {
                reaches.push((scale, lp.trips));
                holds = self.graph.and(holds, rises);
                (start, length) = (start.minus(&term), length.plus(&reach));
            }
        }
        // An index that is not an induction may still be bounded, as that of a table is.
        let graph = &*self.graph;
        let irregular = start.terms_with(|atom| {
            let first = if let Span::Run(depth) = span { depth } else { 1 };
            graph.depth(atom) >= first && !matches!(graph.kind(atom), Kind::Counter(_))
        });
        let Extent { start: least, length: spread, holds: bounded } =
            self.reach(&irregular, group)?;
        holds = self.graph.and(holds, bounded);
        (start, length) = (start.minus(&irregular).plus(&least), length.plus(&spread));
        for lp in &group.path {
            let (rest, stride) = start.split(self.graph.counter(lp.depth));
            if !span.covers(lp.depth) {
                start = if span == Span::Without(lp.depth) { rest } else { start };
                continue;
            }
            let mut reach = stride.times(&self.graph.poly(lp.trips, 32).plus_int(-1));
            if self.graph.poly_depth(&reach) > 0 {
                return None;
            }
            start = rest;
            if !stride.is_zero() {
                reaches.push((stride.clone(), lp.trips));
            }
            if stride.constant() <= 0 && stride.terms().all(|(scale, _)| scale < 0) {
                (start, reach) = (start.plus(&reach), reach.times_int(-1));
                let falls = self.non_negative(&stride.times_int(-1))?;
                holds = self.graph.and(holds, falls);
            } else {
                let rises = self.non_negative(&stride)?;
                holds = self.graph.and(holds, rises);
            }
            length = length.plus(&reach);
        }
        let fits = self.span_fits(&[group], &reaches)?;
        Some(Extent { start, length, holds: self.graph.and(holds, fits) })
    }
}
