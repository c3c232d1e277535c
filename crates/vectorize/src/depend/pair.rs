//! The dependence test: on what condition a plan may reorder a group of stores and another group.

mod extent;
mod parts;

pub use extent::Extents;

use super::group::{Group, Member};
use super::{Dependences, Edge, Order};
use crate::expr::{Class, Graph, Kind, Node, Poly, Width};
use crate::region::lanes::Plan;
use crate::region::refusal::{Refusal, Result};
use crate::region::{Access, Region, RegionLoop};
use extent::Span;
use heliac_ir::{BinOp, Op};
use std::cell::RefCell;

/// The longest stride whose multiples, over any block of iterations, are far from wrapping.
const MAX_LANE_STRIDE: i64 = 1 << 20;

struct Count {
    trips: Poly,
    most: i128,
}

impl Count {
    fn is_just(&self, atom: Node) -> bool {
        self.trips.constant() == 0
            && self.trips.atoms().eq([atom])
            && self.trips.terms().all(|term| term.0 == 1)
    }
}

/// The trip counts of `lp`, and of the loops in it that run whenever it does.
fn counts_that_run(graph: &mut Graph, lp: &RegionLoop, counts: &mut Vec<Count>) {
    counts.push(Count { trips: graph.poly(lp.trips, 32), most: graph.range(lp.trips).high });
    for inner in lp.children().filter(|inner| inner.guard == Graph::TRUE) {
        counts_that_run(graph, inner, counts);
    }
}

pub struct Pair<'a> {
    graph: &'a mut Graph,
    region: &'a Region,
    /// All those of the nest.
    groups: &'a [Group<'a>],
    known: &'a RefCell<Extents>,
    plan: &'a Plan,
    /// The trip counts that are positive if both groups are ever reached.
    trips: Vec<Count>,
    stores: &'a Group<'a>,
    other: &'a Group<'a>,
    is_ordered: bool,
    is_recurrent: bool,
    is_descending: bool,
}

impl<'a> Pair<'a> {
    pub fn new(
        graph: &'a mut Graph,
        nest: &'a Dependences<'a>,
        plan: &'a Plan,
        [stores, other]: [&'a Group<'a>; 2],
    ) -> Self {
        let mut trips = Vec::new();
        for lp in stores.path.iter().chain(&other.path) {
            counts_that_run(graph, lp, &mut trips);
        }
        let (is_ordered, is_recurrent, is_descending) = Default::default();
        let (region, groups) = (nest.region, &nest.groups[..]);
        Self {
            graph,
            region,
            groups,
            known: &nest.extents,
            plan,
            trips,
            stores,
            other,
            is_ordered,
            is_recurrent,
            is_descending,
        }
    }

    /// With `is_kept_apart`, the stores are checked to overwrite nothing that is loaded, if that can be
    /// checked, even where the plan would allow them to.
    pub fn edge(mut self, is_kept_apart: bool) -> Result<Edge> {
        let (stores, other, condition) = (self.stores, self.other, self.condition());
        let mut edge = Edge {
            stores: stores.members.iter().map(|member| member.id).collect(),
            others: other.members.iter().map(|member| member.id).collect(),
            distance: stores.first().address.offset_from(&other.first().address),
            condition: Graph::TRUE,
            order: Order::ByLane,
            is_within_array: false,
            recurs_in: None,
        };
        if condition != Ok(Graph::TRUE) && self.can_be_sequenced() {
            return Ok(edge);
        }
        if (condition.is_err() || self.has_wide_extent())
            && let Some((holds, meets)) = self.test_in_each_pass()
        {
            return Ok(Edge { condition: holds, order: Order::Tested(meets), ..edge });
        }
        if condition.is_err() && self.can_be_serial() {
            return Ok(edge);
        }
        let is_load = !other.first().is_store;
        let apart =
            if self.is_ordered && is_load && is_kept_apart { self.disjoint() } else { None };
        (edge.condition, edge.order) = match (condition?, apart) {
            (_, Some(apart)) if apart != Graph::FALSE => (apart, Order::KeptApart),
            (condition, _) if self.is_descending => (condition, Order::Descending),
            (condition, _) if self.is_ordered && is_load => (condition, Order::LoadsFirst),
            (condition, _) if self.is_ordered => (condition, Order::AsWritten),
            (condition, _) => (condition, Order::Any),
        };
        let is_separated = stores.path.last().is_some_and(|lp| self.plan.reorders(lp));
        if edge.order == Order::LoadsFirst
            && stores.body() == other.body()
            && (self.is_recurrent || !is_separated)
        {
            edge.recurs_in = stores.body();
        }
        let [base, other_base] = [stores, other].map(|group| self.graph.base_of(&group.address));
        edge.is_within_array = is_load && base.is_some() && base == other_base;
        Ok(edge)
    }

    fn condition(&mut self) -> Result<Node> {
        let (store, other) = (self.stores.first().origin, self.other.first().origin);
        let distance = self.stores.address.minus(&self.other.address);
        let is_aligned = self.graph.poly_depth(&self.stores.address) <= self.shared().len();
        let condition = if distance.is_zero() && is_aligned {
            self.is_ordered = true;
            self.in_step().unwrap_or(Graph::FALSE)
        } else if let Some(apart) = self.apart_in_each_run(&distance) {
            self.is_ordered = true;
            apart
        } else if let Some(in_order) = self.keeps_order() {
            self.is_ordered = true;
            let apart = (in_order != Graph::TRUE).then(|| self.disjoint()).flatten();
            self.graph.or(in_order, apart.unwrap_or(Graph::FALSE))
        } else {
            let streaming = self.streaming(&distance);
            self.is_ordered = streaming.is_some();
            match streaming {
                Some(condition)
                    if self.graph.base_of(&distance).is_some()
                        || self.disjoint() != Some(Graph::TRUE) =>
                {
                    let apart = self.is_one_array().then(|| self.apart_while_in_step()).flatten();
                    self.graph.or(condition, apart.unwrap_or(Graph::FALSE))
                }
                _ if let Some(apart) = self.parts_of_one_array() => apart,
                _ => {
                    // The parts of a loop with a run-time step are seldom whole blocks apart.
                    let interleaved = self.interleaved(&distance);
                    let is_enough = interleaved.is_some() && self.has_run_time_step();
                    let blocks = (!is_enough).then(|| self.disjoint()).flatten();
                    let ways = [blocks, interleaved.filter(|_| blocks != Some(Graph::TRUE))]
                        .into_iter()
                        .flatten();
                    let disjoint = ways.reduce(|a, b| self.graph.or(a, b));
                    let disjoint = disjoint.ok_or(Refusal::MayOverlap { store, other })?;
                    let in_place = self.in_place(&distance).filter(|_| disjoint != Graph::TRUE);
                    self.is_ordered = in_place.is_some();
                    self.graph.or(disjoint, in_place.unwrap_or(Graph::FALSE))
                }
            }
        };
        if condition == Graph::FALSE {
            Err(Refusal::Dependence { store, other })
        } else {
            Ok(condition)
        }
    }

    /// Whether the groups are stores to one array in one run of an outer loop that goes across
    /// four lanes, as those to both halves of a symmetric matrix are. Beside the inner loops, it
    /// costs little to make them lane by lane.
    fn can_be_sequenced(&self) -> bool {
        let (stores, other) = (self.stores, self.other);
        let Some((lp, around)) = stores.path.split_last() else { return false };
        let [base, other_base] = [stores, other].map(|group| self.graph.base_of(&group.address));
        let is_in_place = |member: &Member| {
            member.run == stores.members[0].run
                && member.access.is_store
                && !member.access.left_loop
                && !member.access.is_merged
        };
        stores.address != other.address
            && base.is_some()
            && base == other_base
            && stores.body() == other.body()
            && stores.members.iter().chain(&other.members).all(is_in_place)
            && self.plan.across(lp).is_some_and(|across| across.lanes() == 4)
            && !lp.is_innermost()
            && !lp.is_reordered
            && !around.iter().any(|outer| self.plan.reorders(outer))
    }

    /// Whether both groups are in the body of a loop that has a serial part, just where the source
    /// makes them.
    fn can_be_serial(&self) -> bool {
        let (stores, other) = (self.stores, self.other);
        let across = stores.path.last().and_then(|lp| self.plan.across(lp));
        let is_moved = |member: &Member| member.access.left_loop || member.access.is_merged;
        across.is_some_and(|across| across.has_serial_part)
            && stores.body() == other.body()
            && !stores.members.iter().chain(&other.members).any(is_moved)
    }

    /// The condition on which the groups are parts of one array that stay apart for a whole run of
    /// the only loop that is reordered, as the halves of a butterfly do.
    fn apart_in_each_run(&mut self, distance: &Poly) -> Option<Node> {
        let (stores, other) = (self.stores, self.other);
        let ((_, stride), (lp, around)) = self.lane_stride().zip(stores.path.split_last())?;
        if around.iter().any(|outer| self.plan.reorders(outer))
            || stores.left_loop()
            || other.left_loop()
            || self.graph.poly_varies(distance).has(lp.depth)
            || distance.atoms().any(|atom| self.graph.class(atom) != Class::Int)
        {
            return None;
        }
        let reach = self.graph.poly(lp.trips, 32).plus_int(-1).times_int(stride.abs());
        let (a, b) = (stores.bounds(), other.bounds());
        let gaps = [distance.plus_int(a.0 - b.1), distance.times_int(-1).plus_int(b.0 - a.1)];
        if !gaps.iter().any(|gap| self.is_small_and_never_negative(&gap.minus(&reach))) {
            return None;
        }
        let stride = Poly::int(32, stride.abs());
        self.span_fits(&[stores, other], &[(stride, lp.trips)])
    }

    /// For groups in different bodies, the condition on which the plan leaves them in the source's
    /// order wherever they can meet.
    fn keeps_order(&mut self) -> Option<Node> {
        let mut members = self.stores.members.iter().chain(&self.other.members);
        if self.stores.body() == self.other.body()
            || members.any(|member| member.access.left_loop || member.access.is_merged)
        {
            return None;
        }
        let plan = self.plan;
        self.shared().iter().filter(|lp| plan.reorders(lp)).try_fold(Graph::TRUE, |all, lp| {
            let feeds = self.feeds_window(lp)?;
            Some(self.graph.and(all, feeds))
        })
    }

    /// The condition on which `lp` first stores an element, and then has an inner loop read a window
    /// that reaches no later one, as a filter does with its state. The stores may then run ahead.
    fn feeds_window(&mut self, lp: &RegionLoop) -> Option<Node> {
        let (stores, loads) = (self.stores, self.other);
        let is_first = lp.depth == 1
            && !lp.is_reordered
            && stores.path.len() == 1
            && stores.members.iter().all(|member| member.run == 0)
            && !loads.first().is_store;
        let [step, other] =
            [stores, loads].map(|group| self.graph.stride(&group.address, 1)?.as_int());
        let step = step.filter(|&step| is_first && step > 0 && other == Some(step))?;
        let (stored, window) =
            self.extent(stores, Span::Without(1)).zip(self.extent(loads, Span::Without(1)))?;
        let slack = stored.start.plus_int(step).minus(&window.start.plus(&window.length));
        let is_one_array = slack.atoms().all(|atom| self.graph.class(atom) == Class::Int);
        if !is_one_array || window.holds != Graph::TRUE {
            return None;
        }
        self.non_negative(&slack).filter(|&holds| holds != Graph::FALSE)
    }

    fn has_run_time_step(&self) -> bool {
        let divides =
            |kind| matches!(kind, Kind::Opaque(opaque) if opaque.op == Op::Binary(BinOp::UDiv));
        self.shared().iter().any(|lp| self.graph.mentions(lp.trips, divides))
    }

    /// The loops around both groups.
    fn shared(&self) -> &'a [&'a RegionLoop] {
        let both = self.stores.path.iter().zip(&self.other.path);
        &self.stores.path[..both.take_while(|(a, b)| a.header == b.header).count()]
    }

    /// The iterations in step and the bytes between them, if both groups are in the body of a
    /// vector loop without inner loops.
    fn lane_stride(&mut self) -> Option<(i64, i64)> {
        let lp = self.stores.path.last().filter(|lp| lp.is_innermost() && !lp.is_reordered)?;
        let across = self.plan.across(lp).filter(|_| self.other.body() == Some(lp.header))?;
        let stride = self.graph.stride(&self.stores.address, lp.depth)?.as_int()?;
        (stride.abs() <= MAX_LANE_STRIDE).then_some((across.block().into(), stride))
    }

    /// The condition for groups with the same address, but for constants.
    fn in_step(&mut self) -> Option<Node> {
        let (stores, other) = (self.stores, self.other);
        let same_body = stores.body() == other.body();
        for (store, access) in stores.pairs(other).filter(|(a, b)| a.overlaps(b, 0)) {
            let is_read_back = same_body && store.run == access.run && store.place < access.place;
            // A store counts too, since it may have given its value to a load that left the loop.
            let passed = |a: Member, inner: &Group, outer: &Group| {
                a.access.left_loop && inner.path.len() > outer.path.len()
            };
            if is_read_back && !access.access.is_store
                || passed(access, stores, other)
                || access.access.is_store && passed(store, other, stores)
            {
                return None;
            }
        }
        let mut condition = Graph::TRUE;
        for lp in self.shared().iter().filter(|lp| self.plan.reorders(lp)) {
            let is_vector_body =
                self.plan.across(lp).is_some() && lp.is_innermost() && !lp.is_reordered;
            let meets_only_itself = std::ptr::eq(stores, other)
                && (stores.members.len() == 1 || self.are_scattered_fields(lp));
            match self.lane_stride() {
                // The lanes of one scatter are written in order.
                _ if is_vector_body && meets_only_itself => {}
                Some((block, stride)) if is_vector_body => {
                    let is_hit = |(store, access): (Member, Member)| {
                        let earliest = if access.access.is_store { 1 - block } else { 1 };
                        (earliest..block).any(|k| k != 0 && store.overlaps(&access, k * stride))
                    };
                    if stores.pairs(other).any(is_hit) {
                        self.is_descending = stride > 0 && self.can_descend(lp);
                        if !self.is_descending {
                            return None;
                        }
                    }
                    let follows = |(store, load): (Member, Member)| {
                        (1..2 * block).any(|k| store.overlaps(&load, k * stride))
                    };
                    self.is_recurrent = stores.pairs(other).any(follows);
                }
                None if is_vector_body && let Some(rises) = self.rises_by_run_time_stride(lp) => {
                    self.is_descending = true;
                    condition = self.graph.and(condition, rises);
                }
                _ => {
                    let separate = self.separates(lp)?;
                    condition = self.graph.and(condition, separate);
                }
            }
        }
        Some(condition)
    }

    /// Whether the stores are to different fields of records, which the iterations of `lp` pick
    /// in no regular way.
    fn are_scattered_fields(&mut self, lp: &RegionLoop) -> bool {
        let (stores, (low, high)) = (self.stores, self.stores.bounds());
        let is_shared = |(a, b): (Member, Member)| a.id != b.id && a.overlaps(&b, 0);
        if self.lane_stride().is_some() || stores.pairs(stores).any(is_shared) {
            return false;
        }
        let place = stores.address.terms_with(|atom| self.graph.varies(atom).has(lp.depth));
        // Only a power of two still divides an offset that wraps.
        let offset = self.graph.sum_of(&place);
        let (span, wraps) = (high - low, !self.graph.fits(offset, Width::signed(31)));
        let sizes = [(span as u64).next_power_of_two() as i64, span];
        sizes[..if wraps { 1 } else { 2 }].iter().any(|&size| place.divided_exactly(size).is_some())
    }

    /// The condition on which no two iterations of `lp` touch the same byte. Taking the loops in
    /// the order of their strides, `lp` and each one after it must step over all that those before
    /// it span, as the dimensions of an array do.
    fn separates(&mut self, lp: &RegionLoop) -> Option<Node> {
        let address = &self.stores.address;
        let (a, b) = (self.stores.bounds(), self.other.bounds());
        let mut span = Poly::int(32, a.1.max(b.1) - a.0.min(b.0));
        let (mut dimensions, mut reaches) = (Vec::new(), Vec::new());
        for inner in &self.shared()[lp.depth - 1..] {
            let stride = self.graph.stride(address, inner.depth)?;
            let stride = if stride.terms().all(|(scale, _)| scale < 0) && stride.constant() <= 0 {
                stride.times_int(-1)
            } else {
                stride
            };
            let degree = stride.terms().map(|(_, factors)| factors.count()).max().unwrap_or(0);
            let size = stride.terms().map(|term| term.0.abs()).max().unwrap_or(stride.constant());
            let trips = self.graph.poly(inner.trips, 32);
            if self.graph.poly_depth(&stride.times(&trips)) >= lp.depth
                || stride.is_zero() && inner.depth == lp.depth
            {
                return None;
            }
            reaches.push((stride.clone(), inner.trips));
            dimensions.push(((degree, size, usize::MAX - inner.depth), inner.depth, stride, trips));
        }
        dimensions.sort_by_key(|dimension| dimension.0);
        // The span of the last dimension is not compared with anything, unless it wraps.
        let mut condition = self.span_fits(&[self.stores, self.other], &reaches)?;
        let mut reached = false;
        for (_, depth, stride, trips) in dimensions {
            reached |= depth == lp.depth;
            let slack = if reached { stride.minus(&span) } else { stride.clone() };
            let holds = self.non_negative(&slack)?;
            // A constant stride seldom steps over a span that is not constant.
            if holds != Graph::TRUE && stride.as_int().is_some() {
                return None;
            }
            condition = self.graph.and(condition, holds);
            span = span.plus(&stride.times(&trips.plus_int(-1)));
        }
        Some(condition)
    }

    /// Whether a distance in bytes cannot be negative once each loop has so many `trips`.
    fn is_never_negative(&self, poly: &Poly, trips: i128) -> bool {
        let is_count = |atom: Node| self.trips.iter().any(|count| count.is_just(atom));
        let mut least = Some(i128::from(poly.constant()));
        for (scale, factors) in poly.terms() {
            let mut lows = factors.map(|atom| {
                self.graph.range(atom).low.max(if is_count(atom) { trips } else { -1 })
            });
            let product = lows.try_fold(i128::from(scale), |all, low| {
                (all >= 0 && low >= 0).then(|| all.saturating_mul(low))
            });
            least = least.zip(product).map(|(a, b)| a.saturating_add(b));
        }
        least.is_some_and(|least| least >= 0)
    }

    /// Whether a distance in bytes is never negative, even when it has wrapped to a word.
    fn is_small_and_never_negative(&self, poly: &Poly) -> bool {
        let most = poly.terms().fold(i128::from(poly.constant()), |sum, (scale, factors)| {
            let highs = factors.map(|atom| self.greatest(atom));
            sum.saturating_add(highs.fold(scale.into(), i128::saturating_mul))
        });
        self.is_never_negative(poly, 1) && most <= i32::MAX.into()
    }

    /// The most that an atom can be where both groups are reached.
    fn greatest(&self, atom: Node) -> i128 {
        let counted = self.trips.iter().filter(|count| count.is_just(atom));
        let own = self.graph.range(atom).high;
        counted.map(|count| count.most).min().unwrap_or(own)
    }

    /// The condition on which a distance in bytes is not negative, if it can be tested in advance.
    fn non_negative(&mut self, poly: &Poly) -> Option<Node> {
        if self.is_small_and_never_negative(poly) {
            return Some(Graph::TRUE);
        }
        let (node, zero) = (self.graph.sum_of(poly), self.graph.int(0));
        let node = self.graph.wrap(node, Width::signed(32));
        (self.graph.depth(node) == 0).then(|| self.graph.at_least(node, zero))
    }

    /// For two streams that advance together: the stores must trail the loads, as they do in
    /// place, or else lead them by more than two passes cover, which the back end may overlap.
    /// Within one array such a lead is meant, and one pass is enough.
    fn streaming(&mut self, distance: &Poly) -> Option<Node> {
        let (block, stride) = self.lane_stride()?;
        let is_fixed = self.graph.poly_depth(distance) == 0;
        if !is_fixed
            || stride == 0
            || !self.plan.jams.is_empty()
            || self.stores.path.iter().any(|lp| lp.is_reordered)
        {
            return None;
        }
        self.is_recurrent = self.is_one_array();
        let passes = if self.is_recurrent { 1 } else { 2 };
        let (mut low, mut high) = (i64::MAX, i64::MIN);
        for (store, access) in self.stores.pairs(self.other) {
            let is_merged = store.access.is_merged || access.access.is_merged;
            let earliest = match access.access.is_store {
                true => 1 - block,
                false => i64::from(access.place < store.place && !is_merged),
            };
            for later in [earliest, passes * block - 1] {
                low = low.min(access.start() + later * stride - store.end() + 1);
                high = high.max(access.end() + later * stride - store.start());
            }
        }
        Some(self.at_least(&distance.plus_int(-low), &Poly::int(32, high - low)))
    }

    /// The condition on which the groups are the same elements, if that would be safe.
    fn in_place(&mut self, distance: &Poly) -> Option<Node> {
        let is_loaded_first = |(store, load): (Member, Member)| {
            let is_moved = |access: &Access| access.is_merged || access.left_loop;
            load.place < store.place
                && !load.access.is_store
                && !is_moved(load.access)
                && !is_moved(store.access)
        };
        let is_plausible = self.graph.poly_depth(distance) == 0
            && distance.atoms().all(|atom| self.graph.class(atom) == Class::Pointer)
            && self.stores.body() == self.other.body()
            && self.stores.bounds() == self.other.bounds()
            && self.stores.pairs(self.other).all(is_loaded_first);
        let safe = is_plausible.then(|| self.in_step()).flatten()?;
        let (distance, zero) = (self.graph.sum_of(distance), self.graph.int(0));
        let distance = self.graph.wrap(distance, Width::unsigned(32));
        let same = self.graph.equal(distance, zero);
        Some(self.graph.and(same, safe))
    }

    fn at_least(&mut self, a: &Poly, b: &Poly) -> Node {
        let [a, b] = [a, b].map(|poly| {
            let node = self.graph.sum_of(poly);
            self.graph.wrap(node, Width::unsigned(32))
        });
        self.graph.at_least(a, b)
    }
}
