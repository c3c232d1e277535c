//! Ways in which accesses to one array stay apart although their whole extents meet, and addresses
//! that can be tested only when they are known.

use super::extent::{Span, TIGHT_BITS};
use super::{Group, Member, Pair};
use crate::expr::{Class, Graph, Kind, Node, Poly, Width};
use crate::region::RegionLoop;

impl Pair<'_> {
    pub(super) fn is_one_array(&self) -> bool {
        let [base, other] = [self.stores, self.other].map(|one| self.graph.base_of(&one.address));
        base.is_some() && base == other
    }

    /// The condition for parts of one array, if one of these tests suits it better than a test of
    /// its extents over the whole nest.
    pub(super) fn parts_of_one_array(&mut self) -> Option<Node> {
        if !self.is_one_array() || self.has_run_time_step() {
            return None;
        }
        let in_step = self.apart_while_in_step()?;
        if in_step == Graph::TRUE {
            return Some(in_step);
        }
        let in_other_fields = self.in_other_fields().unwrap_or(Graph::FALSE);
        if in_other_fields == Graph::TRUE {
            self.is_ordered = false;
        }
        // Columns of a matrix are as long as each other, and overlap.
        let distance = self.stores.address.minus(&self.other.address);
        let columns = self.has_run_time_stride().then(|| self.interleaved(&distance)).flatten();
        let ways = [in_other_fields, columns.unwrap_or(Graph::FALSE)];
        let any = ways.into_iter().fold(in_step, |any, way| self.graph.or(any, way));
        (any != Graph::FALSE).then_some(any)
    }

    /// The outermost loop around both groups whose iterations the plan reorders.
    fn first_reordered(&self) -> Option<&RegionLoop> {
        self.shared().iter().copied().find(|lp| self.plan.reorders(lp))
    }

    fn has_run_time_stride(&mut self) -> bool {
        let first = self.first_reordered().map_or(1, |lp| lp.depth);
        (first..=self.shared().len()).any(|depth| {
            self.graph.stride(&self.stores.address, depth).is_some_and(|s| s.as_int().is_none())
        })
    }

    /// The condition on which the groups are apart in each run of the first loop that is reordered.
    /// Two ends that run towards each other may meet in its last iteration, or part in its first.
    pub(super) fn apart_while_in_step(&mut self) -> Option<Node> {
        let (stores, other) = (self.stores, self.other);
        let depth = self.first_reordered()?.depth;
        if stores.left_loop() || other.left_loop() {
            return None;
        }
        let (a, b) =
            (self.extent(stores, Span::Run(depth))?, self.extent(other, Span::Run(depth))?);
        let ahead = b.start.minus(&a.start);
        if self.graph.poly_depth(&ahead) > 0 {
            return None;
        }
        let shared = self.opposite_stride(depth).unwrap_or(0);
        let gaps = [(ahead.clone(), &a.length), (ahead.times_int(-1), &b.length)];
        let holds = self.graph.and(a.holds, b.holds);
        // A later run may still overwrite what an earlier one has loaded.
        let has_more_runs = depth > 1;
        if gaps.iter().any(|(gap, length)| self.is_small_and_never_negative(&gap.minus(length))) {
            self.is_ordered |= has_more_runs;
            return Some(holds);
        }
        // Parts that start close together would fail the test nearly always.
        let both = gaps.each_ref().map(|(gap, length)| (gap, *length));
        if shared == 0 && (ahead.as_int().is_some() || self.nearly_always_meet(both)) {
            return None;
        }
        self.is_ordered |= shared > 0 || has_more_runs;
        let [first, second] =
            gaps.map(|(gap, length)| self.at_least(&gap, &length.plus_int(-shared)));
        let apart = self.graph.and(first, second);
        Some(self.graph.and(holds, apart))
    }

    /// The size of the groups' strides, if those are opposite, and if the code of the vector loop
    /// at `depth` keeps the order that they have within one iteration.
    fn opposite_stride(&mut self, depth: usize) -> Option<i64> {
        let (stores, other) = (self.stores, self.other);
        let (_, stride) = self.lane_stride().filter(|_| stores.path.len() == depth)?;
        let all = |test: fn(usize, usize) -> bool| {
            stores.pairs(other).all(|(store, access)| test(access.place, store.place))
        };
        let is_in_order = all(|access, store| access < store)
            || other.first().is_store && all(|access, store| access > store);
        let is_moved = |member: &Member| member.access.is_merged;
        let is_narrow = |group: &Group| group.bounds().1 - group.bounds().0 <= stride.abs();
        let suits = is_in_order
            && is_narrow(stores)
            && is_narrow(other)
            && !stores.members.iter().chain(&other.members).any(is_moved)
            && self.graph.stride(&other.address, depth)?.as_int() == Some(-stride);
        suits.then_some(stride.abs())
    }

    /// The condition on which the groups are different fields of records whose size is a power of
    /// two, as the even and the odd elements are, in whatever order they visit those.
    fn in_other_fields(&mut self) -> Option<Node> {
        let (stores, other, graph) = (self.stores, self.other, &mut *self.graph);
        let moving = [stores, other].map(|one| one.address.terms_with(|x| graph.depth(x) > 0));
        let scales = moving.iter().flat_map(Poly::terms).map(|term| term.0.trailing_zeros());
        let bits = scales.min().filter(|&bits| bits < 16)?;
        let (a, b) = (stores.bounds(), other.bounds());
        let spare = (1 << bits) - (a.1 - a.0) - (b.1 - b.0);
        let fixed = stores.address.minus(&moving[0]).minus(&other.address.minus(&moving[1]));
        if spare < 0 || fixed.atoms().any(|atom| graph.class(atom) != Class::Int) {
            return None;
        }
        let gap = fixed.plus_int(a.0 - b.1);
        let gap = match gap.without_constant().divided_exactly(1 << bits) {
            Some(_) => graph.int(gap.constant().into()),
            None => graph.sum_of(&gap),
        };
        let (gap, spare) = (graph.wrap(gap, Width::unsigned(bits)), graph.int(spare.into()));
        Some(graph.at_least(spare, gap))
    }

    /// Whether the pair is one group of stores that may be made in any order within an iteration.
    /// If its addresses rise, only a lower store of a later iteration can meet a higher one.
    pub(super) fn can_descend(&self, lp: &RegionLoop) -> bool {
        let group = self.stores;
        let stores: Vec<_> = lp.accesses().filter(|&id| self.region.access(id).is_store).collect();
        let own = group.members.iter().map(|member| member.id);
        std::ptr::eq(group, self.other)
            && group.body() == Some(lp.header)
            && stores.windows(group.members.len()).any(|run| own.clone().eq(run.iter().copied()))
            && !group.pairs(group).any(|(a, b)| a.id != b.id && a.overlaps(&b, 0))
    }

    /// The condition on which a group that [`Self::can_descend`] has a stride that is not negative.
    pub(super) fn rises_by_run_time_stride(&mut self, lp: &RegionLoop) -> Option<Node> {
        if !self.can_descend(lp) || !self.stores.is_regular(self.graph) {
            return None;
        }
        let stride = self.graph.stride(&self.stores.address, lp.depth)?;
        if stride.terms().all(|(scale, _)| scale < 0) {
            return None;
        }
        self.non_negative(&stride)
    }

    /// Whether all that is known of one group's index is a range that is too wide to be of use.
    pub(super) fn has_wide_extent(&mut self) -> bool {
        self.region.state.is_some()
            && [self.stores, self.other].into_iter().any(|group| {
                self.graph.stride(&group.address, 1).is_none()
                    && self.extent(group, Span::Nest).is_some_and(|extent| {
                        extent.length.as_int().is_some_and(|bytes| bytes > 2 << TIGHT_BITS)
                    })
            })
    }

    /// For a group with a stride, and one in another array whose addresses follow from such loads:
    /// the condition on which the extent of the first is known, and that on which the second lies
    /// in it.
    pub(super) fn test_in_each_pass(&mut self) -> Option<(Node, Node)> {
        let root = self.region.root();
        if self.region.state.is_none() || self.plan.across(root).is_none() || self.is_one_array() {
            return None;
        }
        let [stores, other] =
            [self.stores, self.other].map(|group| self.graph.stride(&group.address, 1));
        let (regular, indexed) = match (stores, other) {
            (Some(_), None) => (self.stores, self.other),
            (None, Some(_)) => (self.other, self.stores),
            _ => return None,
        };
        let (extent, (low, high)) = (self.extent(regular, Span::Nest)?, indexed.bounds());
        let last = indexed.address.plus_int(high - 1).minus(&extent.start);
        let moving = last.terms_with(|atom| self.graph.depth(atom) > 0);
        let [moving, fixed, reach] =
            [&moving, &last.minus(&moving), &extent.length.plus_int(high - low - 1)].map(|poly| {
                let sum = self.graph.sum_of(poly);
                self.graph.wrap(sum, Width::unsigned(32))
            });
        let last = self.graph.add(moving, fixed);
        let last = self.graph.wrap(last, Width::unsigned(32));
        let masks = indexed.members.iter().map(|member| member.access.mask);
        let is_made = masks.fold(Graph::FALSE, |any, mask| self.graph.or(any, mask));
        let is_inside = self.graph.less(last, reach);
        let meets = self.graph.and(is_made, is_inside);
        // The test comes first in a pass, when an index may be stale and must not be followed.
        for node in self.graph.reachable([meets]) {
            match self.graph.kind(node) {
                Kind::Load(id, _) if self.graph.depth(node) > 0 => {
                    let access = self.region.access(id);
                    self.graph.stride(&access.address, 1).filter(|_| access.mask == Graph::TRUE)?;
                }
                Kind::Carried(_) | Kind::Call(_) => return None,
                _ => {}
            }
        }
        Some((extent.holds, meets))
    }
}
