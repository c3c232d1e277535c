//! Turns a body that does the same to several neighbouring elements into a longer loop over single
//! elements. That undoes unrolling in the source, and lets the channels of a pixel or the parts of
//! a complex number share a vector as they lie in memory.
//!
//! The copies are *zipped*: equal operations become one on their zipped operands, and loads of
//! consecutive elements become one load. Two copies may also differ as the parts of a complex
//! product or of a rotated sum do. Loads that do not continue each other, as of the twiddles of an
//! FFT or of one gain for each frame, become one load with an index like `i / 2`.

mod complex;
mod mirrored;

use crate::expr::{AccessId, CarryId, Class, Depth, Graph, Kind, Node, Opaque, Poly};
use crate::region::recurrence::{Fold, Recurrence, classify};
use crate::region::{Access, Region, RegionLoop, Step};
use heliac_analysis::Interval;
use heliac_ir::{BinOp, Id, Op};
use rustc_hash::FxHashMap;

const MAX_COPIES: i64 = 16;
/// The most complex products in one sum.
const MAX_PRODUCTS: usize = 4;
/// How many lists of nodes may be tried for one loop.
const MAX_ATTEMPTS: usize = 2000;

/// How the loads of the copies may lie, from the cheapest to the costliest.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Spacing {
    Even,
    /// Side by side, in records that are any distance apart.
    Records,
    /// All in one place.
    Repeated,
}

/// The nest with every innermost loop rerolled that can be, if there is one.
pub fn rerolled(graph: &mut Graph, region: &Region) -> Option<Region> {
    let mut new = region.clone();
    let mut body = std::mem::take(&mut new.body);
    let changed = reroll_in(graph, &mut new, &mut body);
    (new.body, new.state) = (body, None);
    changed.then_some(new)
}

fn reroll_in(graph: &mut Graph, region: &mut Region, body: &mut [Step]) -> bool {
    let mut changed = false;
    for step in body {
        let Step::Loop(lp) = step else { continue };
        if !lp.is_innermost() {
            changed |= reroll_in(graph, region, &mut lp.body);
        } else if let Some((new, carries)) = reroll(graph, region, lp) {
            lp.carries
                .iter()
                .zip(carries)
                .for_each(|(id, next)| region.carries[id.index()].next = next);
            (**lp, changed) = (new, true);
        }
    }
    changed
}

/// The new loop, and the next value of each of its variables.
fn reroll(
    graph: &mut Graph,
    region: &mut Region,
    lp: &RegionLoop,
) -> Option<(RegionLoop, Vec<Node>)> {
    let strides = lp.accesses().map(|id| {
        let access = region.access(id);
        graph
            .stride(&access.address, lp.depth)?
            .as_int()
            .map(|stride| stride.abs() / access.bytes())
    });
    let copies = strides.flatten().filter(|&copies| copies > 1).min()?;
    if copies > MAX_COPIES || lp.is_reordered {
        return None;
    }
    // The new body makes all its loads first, and its stores in an order of their own.
    let accesses: Vec<&Access> = lp.accesses().map(|id| region.access(id)).collect();
    for (at, store) in accesses.iter().enumerate().filter(|(_, access)| access.is_store) {
        if accesses[at + 1..].iter().any(|later| later.shares_bytes(store)) {
            return None;
        }
    }
    let recurrences = classify(graph, region, lp).ok()?;
    let mut allowed = Spacing::Even;
    let Zipped { body, nexts, pair } = loop {
        let (known, oriented, groups) = Default::default();
        let (depth, wanted) = (lp.depth, None);
        let mut zipper =
            Zipper { graph, region, depth, copies, allowed, wanted, known, oriented, groups };
        match zipper.zip_loop(lp, &recurrences) {
            Some(zipped) => break zipped,
            None => allowed = zipper.wanted?,
        }
    };
    let trips = graph.mul_int(lp.trips, copies.into());
    // Elements that every iteration reaches are fewer than 2³¹.
    let walks = |id: AccessId| {
        let access = region.access(id);
        let stride = graph.stride(&access.address, lp.depth).and_then(|stride| stride.as_int());
        access.mask == Graph::TRUE && stride.is_some_and(|stride| stride.abs() >= copies)
    };
    if !lp.accesses().any(walks) && graph.range(trips).high > u32::MAX.into() {
        return None;
    }
    let trips = graph.within(trips, Interval::new(1, u32::MAX.into()));
    let expected = lp.expected.map(|trips| trips * copies as f64);
    Some((
        RegionLoop {
            trips,
            expected,
            body,
            is_reordered: true,
            rerolled: copies as u32,
            unrolled: lp.carries.is_empty().then(|| Box::new(lp.clone())),
            pair,
            ..lp.clone()
        },
        nexts,
    ))
}

struct Zipped {
    body: Vec<Step>,
    /// For each of the loop's variables.
    nexts: Vec<Node>,
    pair: Option<[CarryId; 2]>,
}

struct Zipper<'a> {
    graph: &'a mut Graph,
    region: &'a mut Region,
    depth: Depth,
    copies: i64,
    allowed: Spacing,
    /// The cheapest spacing that was needed and not allowed.
    wanted: Option<Spacing>,
    known: FxHashMap<Vec<Node>, Option<Node>>,
    oriented: FxHashMap<[Node; 2], Option<mirrored::Oriented>>,
    /// Each new access, with those that it stands for.
    groups: Vec<(AccessId, Vec<AccessId>)>,
}

impl Zipper<'_> {
    fn zip_loop(
        &mut self,
        lp: &RegionLoop,
        recurrences: &[(CarryId, Recurrence)],
    ) -> Option<Zipped> {
        let mut stores: Vec<AccessId> =
            lp.accesses().filter(|&id| self.region.access(id).is_store).collect();
        while let Some(&first) = stores.first() {
            let group = self.neighbours(first, &stores)?;
            stores.retain(|id| !group.contains(id));
            let values: Vec<Node> = group.iter().map(|&id| self.region.access(id).value).collect();
            let value = self.zip(&values)?;
            self.access(&group, Some(value))?;
        }
        let alone = lp.carries.iter().map(|id| {
            let (_, recurrence) = recurrences.iter().find(|found| found.0 == *id)?;
            self.reduction(self.region.carry(*id).clone(), recurrence)
        });
        let (nexts, pair) = match alone.collect() {
            Some(nexts) => (nexts, None),
            None => {
                let (pair, next) = self.pair_of_sums(recurrences)?;
                let own = |&id: &CarryId| {
                    if id == pair[0] { next } else { self.region.carry(id).current }
                };
                (lp.carries.iter().map(own).collect(), Some(pair))
            }
        };
        Some(Zipped { body: self.body(lp), nexts, pair })
    }

    /// What one element adds to a polynomial of which each iteration covers all the copies.
    fn step(&mut self, poly: &Poly) -> Option<Poly> {
        self.graph.stride(poly, self.depth)?.divided_exactly(self.copies)
    }

    /// The one polynomial in the new counter that gives each of `polys` in turn.
    fn zip_polys(&mut self, polys: &[Poly]) -> Option<Poly> {
        let step = self.step(&polys[0])?;
        let is_even =
            (0..).zip(polys).all(|(copy, poly)| poly.minus(&polys[0]) == step.times_int(copy));
        let counter = self.graph.counter(self.depth);
        is_even.then(|| polys[0].split(counter).0.plus(&step.times(&self.graph.poly(counter, 32))))
    }

    /// The same for loads that lie side by side or in one place, in whatever steps they go on.
    fn zip_uneven(&mut self, loads: &[Access]) -> Option<Poly> {
        let first = &loads[0].address;
        let within = loads[1].address.offset_from(first)?;
        let spacing = if within == 0 { Spacing::Repeated } else { Spacing::Records };
        let is_placed = |(copy, load): (i64, &Access)| {
            load.mask == Graph::TRUE && load.address.offset_from(first) == Some(copy * within)
        };
        let stride = self.graph.stride(first, self.depth)?;
        let suits = matches!(self.copies, 2 | 4)
            && (within == 0 || within == loads[0].bytes())
            && (0..).zip(loads).all(is_placed)
            && self.graph.poly_depth(&stride) < self.depth
            && stride.as_int().is_none_or(|stride| stride > within * self.copies);
        if !suits {
            return None;
        }
        if spacing > self.allowed {
            self.wanted = Some(self.wanted.map_or(spacing, |other| other.min(spacing)));
            return None;
        }
        let counter = self.graph.counter(self.depth);
        let record = self.graph.shr_int(counter, self.copies.ilog2());
        let gaps = self.graph.poly(record, 32).times(&stride.plus_int(-within * self.copies));
        let elements = self.graph.poly(counter, 32).times_int(within);
        Some(first.split(counter).0.plus(&elements).plus(&gaps))
    }

    /// The stores among `stores` that belong with `one`, in the order of their elements.
    fn neighbours(&mut self, one: AccessId, stores: &[AccessId]) -> Option<Vec<AccessId>> {
        let address = self.region.access(one).address.clone();
        let step = self.step(&address)?.as_int().filter(|&step| step != 0)?;
        let place = |&id: &AccessId| {
            Some((self.region.access(id).address.offset_from(&address)? / step, id))
        };
        let mut group: Vec<(i64, AccessId)> = stores.iter().filter_map(place).collect();
        group.sort();
        (group.len() as i64 == self.copies)
            .then(|| group.into_iter().map(|member| member.1).collect())
    }

    /// A store of `stored`, or a load, that stands for all of `group`.
    fn access(&mut self, group: &[AccessId], stored: Option<Node>) -> Option<AccessId> {
        if let Some((id, _)) = self.groups.iter().find(|known| known.1 == group) {
            return Some(*id);
        }
        let members: Vec<Access> = group.iter().map(|&id| self.region.access(id).clone()).collect();
        let first = &members[0];
        let addresses: Vec<Poly> = members.iter().map(|member| member.address.clone()).collect();
        let address = match self.zip_polys(&addresses) {
            None if stored.is_none() => self.zip_uneven(&members)?,
            even => even?,
        };
        let mask = self.zip(&members.iter().map(|member| member.mask).collect::<Vec<_>>())?;
        if members.iter().any(|member| member.ty != first.ty || member.left_loop) {
            return None;
        }
        let id = AccessId::from_index(self.region.accesses.len());
        let value = stored.unwrap_or_else(|| {
            let (at, kind) = (
                self.graph.sum_of(&address),
                Kind::Load(id, crate::expr::Width::signed(first.ty.bits())),
            );
            self.graph.anchored(kind, &[at, mask], first.ty, self.depth)
        });
        let mut access = Access { address, mask, value, ..first.clone() };
        for member in &members[1..] {
            access.align = access.align.min(member.align);
            access.is_merged |= member.is_merged;
            access.tag = access.tag.filter(|&tag| member.tag == Some(tag));
            access.insts.extend_from_slice(&member.insts);
        }
        self.region.accesses.push(access);
        self.groups.push((id, group.to_vec()));
        Some(id)
    }

    /// The loads, and then the stores. A load that followed a store of its element says so.
    fn body(&mut self, lp: &RegionLoop) -> Vec<Step> {
        let place = |id: AccessId| lp.accesses().position(|other| other == id);
        let (stores, loads): (Vec<_>, Vec<_>) =
            self.groups.iter().partition(|group| self.region.access(group.0).is_store);
        for (id, members) in &loads {
            let follows = |store: &&(AccessId, Vec<AccessId>)| {
                members.iter().zip(&store.1).any(|(&a, &b)| place(a) > place(b))
            };
            self.region.accesses[id.index()].is_merged |= stores.iter().any(follows);
        }
        loads.iter().chain(&stores).map(|group| Step::Access(group.0)).collect()
    }

    /// Two floating-point sums that are alike, or are the parts of a complex one, in the order of
    /// their elements, with their zipped next values.
    fn pair_of_sums(
        &mut self,
        recurrences: &[(CarryId, Recurrence)],
    ) -> Option<([CarryId; 2], Node)> {
        let is_sum = |found: &(CarryId, Recurrence)| {
            matches!(found.1, Recurrence::Reduction(Fold::Float(Op::Binary(BinOp::FAdd), _), _))
        };
        let (&[(a, _), (b, _)], 2) = (recurrences, self.copies) else { return None };
        if !recurrences.iter().all(is_sum) || self.region.carry(a).ty != self.region.carry(b).ty {
            return None;
        }
        [[a, b], [b, a]].into_iter().find_map(|pair| {
            let [even, odd] = pair.map(|id| self.region.carry(id).clone());
            self.known.clear();
            // The lanes of a pair of sums keep their parts in order.
            self.oriented = FxHashMap::from_iter([([even.next, odd.next], None)]);
            self.known.insert(vec![even.current, odd.current], Some(even.current));
            Some((pair, self.zip(&[even.next, odd.next])?))
        })
    }

    fn reduction(&mut self, carry: crate::region::Carry, recurrence: &Recurrence) -> Option<Node> {
        let Recurrence::Reduction(fold, terms) = recurrence else { return None };
        let is_plain = terms.iter().all(|term| term.mask == Graph::TRUE && !term.subtracts);
        let mut nodes: Vec<Node> = terms.iter().map(|term| term.node).collect();
        // The front end may have reordered the terms; their loads show where each belongs.
        let offset = |node: &Node| {
            let loads = self.graph.reachable([*node]).into_iter().filter_map(|part| {
                match self.graph.kind(part) {
                    Kind::Load(id, _) => Some(self.region.access(id).address.constant()),
                    _ => None,
                }
            });
            loads.sum::<i64>()
        };
        nodes.sort_by_key(offset);
        let term = (is_plain && nodes.len() as i64 == self.copies).then(|| self.zip(&nodes))??;
        Some(match *fold {
            Fold::Sum => self.graph.add(carry.current, term),
            Fold::Integer(BinOp::Mul) => self.graph.mul(carry.current, term),
            Fold::Integer(op) => self.graph.bitwise(op, carry.current, term),
            Fold::Extremum { greatest, signed } => {
                let so_far = self
                    .graph
                    .wrap(carry.current, crate::expr::Width { bits: carry.ty.bits(), signed });
                if greatest { self.graph.max(so_far, term) } else { self.graph.min(so_far, term) }
            }
            Fold::Float(op, flags) => self.graph.opaque(
                Opaque { op, flags, operand: carry.ty, result: carry.ty },
                &[carry.current, term],
            ),
        })
    }

    fn zip(&mut self, nodes: &[Node]) -> Option<Node> {
        if let Some(&known) = self.known.get(nodes) {
            return known;
        }
        let zipped = (self.known.len() < MAX_ATTEMPTS).then(|| self.zip_anew(nodes)).flatten();
        let range = nodes.iter().map(|&node| self.graph.range(node)).reduce(Interval::hull)?;
        let zipped = zipped.map(|node| self.graph.within(node, range));
        self.known.insert(nodes.to_vec(), zipped);
        zipped
    }

    fn zip_anew(&mut self, nodes: &[Node]) -> Option<Node> {
        let kind = self.graph.kind(nodes[0]);
        if nodes.iter().all(|&node| self.graph.depth(node) < self.depth) {
            return self.in_turn(nodes);
        }
        if let Kind::Load(_, width) = kind {
            let id = |&node: &Node| match self.graph.kind(node) {
                Kind::Load(id, own) if own == width => Some(id),
                _ => None,
            };
            let id = self.access(&nodes.iter().map(id).collect::<Option<Vec<_>>>()?, None)?;
            let value = self.region.access(id).value;
            return Some(if width.signed { value } else { self.graph.wrap(value, width) });
        }
        if let Some(wrapped) = self.zip_wrapped(nodes) {
            return Some(wrapped);
        }
        if let &[re, im] = nodes
            && let Some(product) = self.complex_product(re, im)
        {
            return Some(product);
        }
        let alike = self.zip_operands(nodes).or_else(|| self.integer_product(nodes));
        let turned = alike.or_else(|| self.rotated_sum(nodes)).or_else(|| self.mirrored_sum(nodes));
        turned.or_else(|| self.complex_products(nodes, MAX_PRODUCTS))
    }

    /// The value that is each of some invariants in turn. Every vector holds all of two or four.
    fn in_turn(&mut self, nodes: &[Node]) -> Option<Node> {
        if nodes.iter().all(|&node| self.graph.same(node, nodes[0])) {
            // Each copy may have promises of its own.
            let are_equal = nodes.iter().all(|&node| node == nodes[0]);
            return Some(if are_equal { nodes[0] } else { self.graph.bare(nodes[0]) });
        }
        let is_number = matches!(self.graph.class(nodes[0]), Class::Int | Class::Float(_));
        if !is_number || !matches!(nodes.len(), 2 | 4) {
            return None;
        }
        let (first, second) = nodes.split_at(nodes.len() / 2);
        let halves = [self.in_turn(first)?, self.in_turn(second)?];
        Some(self.graph.paired(Kind::Alternating(first.len() as u32), &halves, halves, self.depth))
    }

    /// Some copies may wrap where the others are known to fit.
    fn zip_wrapped(&mut self, nodes: &[Node]) -> Option<Node> {
        let graph = &*self.graph;
        let width_of = |node: &Node| {
            if let Kind::Wrap(width) = graph.kind(*node) { Some(width) } else { None }
        };
        let width = nodes.iter().find_map(width_of)?;
        let inner = |node: &Node| match width_of(node) == Some(width) {
            true => Some(graph.get(*node).1[0]).filter(|&inner| graph.class(inner) == Class::Int),
            false => graph.fits(*node, width).then_some(*node),
        };
        let zipped = self.zip(&nodes.iter().map(inner).collect::<Option<Vec<_>>>()?)?;
        Some(self.graph.wrap(zipped, width))
    }

    fn zip_operands(&mut self, nodes: &[Node]) -> Option<Node> {
        let kind = self.graph.kind(nodes[0]);
        let count = self.graph.operands(nodes[0]).count();
        let is_call = matches!(kind, Kind::Call(_) | Kind::List);
        if count == 0 || is_call || nodes.iter().any(|&node| self.graph.kind(node) != kind) {
            return None;
        }
        let commutes = match kind {
            Kind::Opaque(Opaque { op: Op::Binary(op), .. }) => op.is_commutative(),
            kind => matches!(
                kind,
                Kind::Add
                    | Kind::Mul
                    | Kind::Min
                    | Kind::Max
                    | Kind::Bitwise(_)
                    | Kind::Equal
                    | Kind::And
                    | Kind::Or
            ),
        };
        let mut operands: Vec<[Node; 3]> =
            nodes.iter().map(|&node| self.graph.get(node).1).collect();
        let exchangeable = if commutes { operands.len() } else { 0 };
        for index in 1..exchangeable {
            if self.likeness(operands[0][0], operands[index][1])
                + self.likeness(operands[0][1], operands[index][0])
                > self.likeness(operands[0][0], operands[index][0])
                    + self.likeness(operands[0][1], operands[index][1])
            {
                operands[index].swap(0, 1);
            }
        }
        let each = (0..count)
            .map(|at| self.zip(&operands.iter().map(|args| args[at]).collect::<Vec<_>>()));
        let zipped = each.collect::<Option<Vec<Node>>>()?;
        Some(self.graph.rebuilt(nodes[0], &zipped))
    }

    /// How well two nodes would zip, by their first few levels.
    fn likeness(&self, a: Node, b: Node) -> u32 {
        let shape = |node: Node| {
            let mut parts: Vec<_> = self
                .graph
                .reachable([node])
                .into_iter()
                .filter_map(|part| match self.graph.kind(part) {
                    Kind::Load(id, _) => self.graph.base_of(&self.region.access(id).address),
                    _ => None,
                })
                .collect();
            parts.sort();
            (parts, std::mem::discriminant(&self.graph.kind(node)))
        };
        let (first, second) = (shape(a), shape(b));
        u32::from(a == b) + u32::from(first.0 == second.0) + u32::from(first.1 == second.1)
    }
}
