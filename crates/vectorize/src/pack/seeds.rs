//! Where the search for packs starts.

use super::addresses::{Address, plain_access};
use super::graph::{
    Demand, Graph, MAX_PACKS, Obstacle, PackId, Reduction, Shape, common_flags, family,
};
use super::likeness::{ALIKE, Outline};
use super::segments::SegmentId;
use super::sums::{Signed, Tree};
use heliac_ir::{BinOp, Block, Id, Intrinsic, Op, Type, Value};
use indexmap::IndexMap;

/// The fewest lanes that a vector has.
const LEAST_WIDTH: usize = 4;
/// The most terms of one reduction, and the most users of a lane that are looked at.
const MAX_TERMS: usize = 128;
const MAX_USERS: usize = 8;

impl Graph<'_> {
    /// Packs what several statements of these blocks do side by side.
    pub fn seed_statements(&mut self, is_wanted: impl Fn(Block) -> bool) {
        let wanted = |id: &SegmentId| is_wanted(self.segments.get(*id).block);
        let mut ids: Vec<SegmentId> = self.segments.ids().filter(wanted).collect();
        let frequency = |id: &SegmentId| self.segments.get(*id).frequency;
        ids.sort_by(|a, b| frequency(b).total_cmp(&frequency(a)));
        for id in ids {
            self.seed_vectors(id);
            let singles = self.seed_stores(id);
            let block = self.segments.get(id).block;
            if self.forest.headed_by(block).is_some() && self.segments.first(block) == id {
                self.seed_phis(block);
            }
            singles.chunks_exact(LEAST_WIDTH).for_each(|stores| self.seed_store(stores, 4, id));
        }
        let mut next = 0;
        while next < self.packs.len().min(MAX_PACKS) {
            self.seed_users(PackId::from_index(next));
            next += 1;
        }
    }

    /// The most lanes that `count` values of so many bits fill.
    fn width_for(&self, bits: u32, count: usize) -> usize {
        let most = (self.unit.bits / bits.clamp(8, 32).next_power_of_two()) as usize;
        (1 << count.ilog2()).clamp(LEAST_WIDTH, most)
    }

    /// Vectors that the source puts together lane by lane.
    fn seed_vectors(&mut self, segment: SegmentId) {
        let is_insertion = |&inst: &Value| self.func.op(inst) == Some(Op::InsertElement);
        let insts = self.segments.get(segment).insts.iter().copied();
        for last in insts.filter(is_insertion).collect::<Vec<_>>() {
            let (func, ty) = (&*self.func, self.func.ty(last));
            let (mut chain, mut lanes) = (Vec::new(), vec![None; ty.lanes() as usize]);
            let mut link = last;
            while func.op(link) == Some(Op::InsertElement)
                && self.segments.of(link) == Some(segment)
                && (link == last || func.has_one_use(link))
                && self.owners[link].is_none()
                && let Some(lane) = func.as_uint(func.args(link)[2])
                && let Some(free @ None) = lanes.get_mut(lane as usize)
            {
                *free = Some(func.args(link)[1]);
                chain.push(link);
                link = func.args(link)[0];
            }
            let lanes: Option<Vec<Value>> = lanes.into_iter().collect();
            if let Some(lanes) = lanes.filter(|_| ty.bits() == self.unit.bits && ty.lanes() >= 4) {
                let at = Demand { width: ty.lanes(), segment, depth: 0 };
                let id = self.add(&[last], at, Shape::Assembled, &chain);
                self.add_operand(id, &lanes, at);
                self.roots.push(id);
            }
        }
    }

    /// Packs neighbouring stores. Returns those that have no neighbour, in fours of one base.
    fn seed_stores(&mut self, segment: SegmentId) -> Vec<Value> {
        let insts = &self.segments.get(segment).insts;
        let is_store = |inst: &&Value| matches!(self.func.op(**inst), Some(Op::Store(_)));
        if insts.iter().filter(is_store).nth(1).is_none() {
            return Vec::new();
        }
        // By base and type, and by how many stores to the same place came before.
        let mut groups: IndexMap<(usize, Type, usize), Vec<(Address, Value)>> = IndexMap::new();
        for &store in insts.iter().filter(is_store) {
            let Some((at, (ty, _))) = self.address(store).zip(plain_access(self.func, store))
            else {
                continue;
            };
            let is_taken = |round: &usize| {
                groups.get(&(at.base, ty, *round)).is_some_and(|all| all.iter().any(|s| s.0 == at))
            };
            let round = (0..).take_while(is_taken).count();
            groups.entry((at.base, ty, round)).or_default().push((at, store));
        }
        let (mut pairs, mut singles) = (Vec::new(), Vec::new());
        for ((_, ty, _), mut group) in groups {
            group.sort();
            let mut alone = Vec::new();
            for run in group.chunk_by(|a, b| b.0.follows(a.0)) {
                let stores: Vec<Value> = run.iter().map(|member| member.1).collect();
                match *self.seed_run(&stores, ty, segment) {
                    [first, second] if ty.bits() == 32 => pairs.push([first, second]),
                    [only] if stores.len() == 1 => alone.push(only),
                    _ => {}
                }
            }
            singles.extend(alone.chunks_exact(LEAST_WIDTH).flatten());
        }
        self.seed_pairs(pairs, segment);
        singles
    }

    /// Packs stores to consecutive places. Returns the last two or fewer, if they are left over.
    fn seed_run<'s>(&mut self, mut run: &'s [Value], ty: Type, segment: SegmentId) -> &'s [Value] {
        while run.len() > 2 {
            let widest = self.outline(self.func.args(run[0])[0]).widest.max(ty.bits());
            let width = self.width_for(widest, run.len());
            let (stores, rest) = run.split_at(width.min(run.len()));
            self.seed_store(stores, width as u32, segment);
            run = rest;
        }
        run
    }

    /// Two complex numbers share a vector if they are computed alike.
    fn seed_pairs(&mut self, mut pairs: Vec<[Value; 2]>, segment: SegmentId) {
        pairs.reverse();
        while let Some(pair) = pairs.pop() {
            let stored = |store: Value| self.func.args(store)[0];
            let score = |other: &[Value; 2]| {
                let both = [pair, *other].concat();
                let suits = self.func.ty(stored(pair[0])) == self.func.ty(stored(other[0]))
                    && self.are_independent(&both, &both);
                let score = |at: usize| self.likeness(stored(pair[at]), stored(other[at]));
                if suits { score(0).min(score(1)) } else { 0 }
            };
            let nearest = pairs.iter().enumerate().rev().take(MAX_USERS);
            let best = nearest.map(|(at, other)| (score(other), at)).max();
            let partner = best.filter(|best| best.0 > ALIKE).map(|best| pairs.remove(best.1));
            let stores: Vec<Value> =
                pair.into_iter().chain(partner.into_iter().flatten()).collect();
            self.seed_store(&stores, LEAST_WIDTH as u32, segment);
        }
    }

    fn seed_store(&mut self, stores: &[Value], width: u32, segment: SegmentId) {
        let values: Vec<Value> = stores.iter().map(|&store| self.func.args(store)[0]).collect();
        let is_computed =
            |&value: &Value| !matches!(self.func.op(value), None | Some(Op::Load(_) | Op::Call(_)));
        let computes = values.iter().any(is_computed);
        let alike = values.windows(2).filter(|pair| self.likeness(pair[0], pair[1]) >= ALIKE);
        if !(computes || self.segments.get(segment).is_unit_on)
            || 2 * (alike.count() + 1) <= values.len()
            || self.packs.len() >= MAX_PACKS
        {
            return;
        }
        let Some(layout) = self.layout(stores, width) else { return };
        if !self.are_independent(stores, stores) {
            let is_plain = computes && !matches!(layout, super::graph::Layout::Scattered(_));
            self.obstacles.extend(is_plain.then_some((stores[0], Obstacle::Overlap)));
            return;
        }
        let at = Demand { width, segment, depth: 0 };
        let id = self.add(stores, at, Shape::Store(layout), stores);
        self.add_operand(id, &values, at);
        self.roots.push(id);
    }

    /// Sorts values into groups that are computed alike, each in the order of what it loads.
    fn in_groups<T: Copy>(&self, items: &[(T, Outline, bool)]) -> Vec<(Vec<T>, u32)> {
        let mut groups: IndexMap<(u64, bool), Vec<(T, Outline)>> = IndexMap::new();
        for &(item, outline, kind) in items {
            groups.entry((outline.shape, kind)).or_default().push((item, outline));
        }
        let mut chunks = Vec::new();
        for mut group in groups.into_values() {
            group.sort_by_key(|member| member.1.anchor);
            let mut rest = &group[..];
            while rest.len() >= LEAST_WIDTH {
                let widest = rest[0].1.widest;
                let width = self.width_for(if widest == 0 { 32 } else { widest }, rest.len());
                chunks.push((rest[..width].iter().map(|member| member.0).collect(), width as u32));
                rest = &rest[width..];
            }
        }
        chunks
    }

    /// Variables of a loop that are updated alike.
    fn seed_phis(&mut self, header: Block) {
        let latch = self.forest.headed_by(header).and_then(|lp| self.forest.latch(self.func, lp));
        let describe = |phi: Value| {
            let (next, ty) = (self.func.inst(phi).incoming(latch?)?, self.func.ty(phi));
            let is_data = matches!(ty, Type::Int(8 | 16 | 32) | Type::Half | Type::Float);
            let is_updated = !matches!(self.func.op(next)?, Op::Phi | Op::Load(_));
            (is_data && is_updated && self.owners[phi].is_none()).then(|| {
                let outline = self.outline(next);
                (phi, Outline { widest: outline.widest.max(ty.bits()), ..outline }, false)
            })
        };
        if self.func.phis(header).nth(LEAST_WIDTH - 1).is_none() {
            return;
        }
        let phis: Vec<_> = self.func.phis(header).filter_map(describe).collect();
        for (lanes, width) in self.in_groups(&phis) {
            let ty = self.func.ty(lanes[0]);
            if lanes.iter().all(|&phi| self.func.ty(phi) == ty && self.owners[phi].is_none()) {
                let segment = self.segments.first(header);
                self.seed(&lanes, Demand { width, segment, depth: 0 });
            }
        }
    }

    fn seed(&mut self, lanes: &[Value], at: Demand) {
        let id = self.pack(lanes, at);
        if self.get(id).shape != Shape::Built && !self.roots.contains(&id) {
            self.roots.push(id);
        }
    }

    /// Goes on from a pack to users of its lanes that are alike, which spares moving them out.
    fn seed_users(&mut self, id: PackId) {
        let pack = self.get(id).clone();
        if self.lane_of(pack.lanes[0]).is_none_or(|own| own.0 != id) {
            return;
        }
        for first in
            self.func.users(pack.lanes[0]).iter().take(MAX_USERS).copied().collect::<Vec<_>>()
        {
            let (func, mut lanes) = (&*self.func, Vec::new());
            let Some(block) = func.block_of(first).filter(|_| !func.ty(first).is_vector()) else {
                continue;
            };
            for &lane in &pack.lanes {
                let is_alike = |user: &&Value| {
                    self.owners[**user].is_none()
                        && !lanes.contains(*user)
                        && func.block_of(**user) == Some(block)
                        && (family(func, **user), func.ty(**user))
                            == (family(func, first), func.ty(first))
                };
                let score = |user: &&Value| match lanes.last() {
                    Some(&before) => self.likeness(before, **user),
                    None => u32::from(**user == first),
                };
                let users = func.users(lane).iter().take(MAX_USERS);
                let next = users.filter(is_alike).max_by_key(score).copied();
                lanes.extend(next);
            }
            if lanes.len() == pack.lanes.len() && lanes[0] == first {
                let segment = self.segments.of(first).unwrap_or(self.segments.first(block));
                self.seed(&lanes, Demand { width: pack.width, segment, depth: 0 });
            }
        }
    }

    /// Packs the terms of long sums, and of the like.
    pub fn seed_reductions(&mut self, is_wanted: impl Fn(Block) -> bool) {
        for segment in self.segments.ids() {
            let own = self.segments.get(segment);
            if !is_wanted(own.block) {
                continue;
            }
            let is_root = |&inst: &Value| {
                let Some(op) = family(self.func, inst).filter(|&op| is_associative(op)) else {
                    return false;
                };
                let is_like = |other: Value| family(self.func, other) == Some(op);
                let is_inner = self.func.has_one_use(inst) && {
                    let user = self.func.users(inst)[0];
                    is_like(user) && self.segments.of(user) == Some(segment)
                };
                !is_inner
                    && matches!(self.func.ty(inst), Type::Int(8 | 16 | 32 | 64) | Type::Float)
                    && self.may_regroup(inst)
                    && self.func.args(inst).iter().any(|&arg| is_like(arg))
            };
            for root in own.insts.iter().copied().filter(is_root).collect::<Vec<_>>() {
                if self.is_free(root, segment) && self.packs.len() < MAX_PACKS {
                    self.seed_reduction(root, segment);
                }
            }
        }
    }

    fn seed_reduction(&mut self, root: Value, segment: SegmentId) {
        let Tree { terms, nodes } = self.tree(root, segment, MAX_TERMS);
        if terms.len() < LEAST_WIDTH {
            return;
        }
        let describe = |(at, term): (usize, &Signed)| (at, self.outline(term.0), term.1);
        let mut described: Vec<_> = terms.iter().enumerate().map(describe).collect();
        described.retain(|term| term.1.anchor.is_some());
        let groups = self.in_groups(&described);
        let (Some(op), false) = (family(self.func, root), groups.is_empty()) else { return };
        let is_packed = |at: &usize| groups.iter().any(|group| group.0.contains(at));
        let reduction = Reduction {
            op,
            flags: common_flags(self.func, &nodes),
            subtracts: groups.iter().map(|group| terms[group.0[0]].1).collect(),
            rest: (0..terms.len()).filter(|at| !is_packed(at)).map(|at| terms[at]).collect(),
        };
        let at = Demand { width: 1, segment, depth: 0 };
        let id = self.add(&[root], at, Shape::Reduction(reduction), &nodes);
        for (group, width) in groups {
            let lanes: Vec<Value> = group.iter().map(|&at| terms[at].0).collect();
            self.add_operand(id, &lanes, Demand { width, ..at });
        }
        self.roots.push(id);
    }
}

fn is_associative(op: Op) -> bool {
    use {BinOp::*, Intrinsic::*};
    matches!(op, Op::Binary(Add | FAdd | And | Or | Xor) | Op::Intrinsic(SMin | SMax | UMin | UMax))
}
