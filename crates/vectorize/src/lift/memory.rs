//! Loads and stores: reusing what is known of memory, and moving fixed accesses out of loops.
//!
//! All of this supposes that accesses from different base pointers do not meet. Each access is
//! marked with the liberties taken, and dependence analysis then proves or checks them. That is
//! why the pass `promote-memory`, which has no checks and no scalar copy, cannot stand in for this.

use super::Lifter;
use crate::expr::{AccessId, CarryId, Class, Depth, Graph, Kind, Node, Poly, Width};
use crate::region::refusal::{Refusal, Result};
use crate::region::{Access, RegionLoop, Step, accesses_of, loops_of};
use heliac_analysis::Loop;
use heliac_ir::{Flags, Id, MdKind, Op, Value};

/// The most accesses in one body, since each is compared with all the others.
const MAX_STEPS: usize = 256;
/// How many uses of a record are searched for the neighbours of a field, and how far off.
const MAX_FIELDS: usize = 64;
const MAX_RECORD: i64 = 128;
/// Parts of one array are taken to be at least this many bytes apart, where that saves an access.
const PARTS_APART: i64 = 16;

/// Bytes whose contents are known where the mask of `access` holds.
#[derive(Clone, Debug)]
pub struct Cell {
    access: AccessId,
    value: Node,
    /// A store from another base has come since.
    is_stale: bool,
    /// How far off the stores to other parts of the same array are that have come since.
    passed: Vec<Poly>,
    /// The variable that stands for the cell throughout the open loop.
    pub carry: Option<CarryId>,
}

impl Lifter<'_> {
    pub(super) fn new_access(
        &mut self,
        inst: Value,
        address: Node,
        mask: Node,
        stored: Option<Value>,
    ) -> Access {
        let details = &self.func.inst(inst).details;
        Access {
            insts: [inst].into(),
            origin: details.origin,
            address: self.graph.poly(address, 32),
            mask,
            ty: self.func.ty(stored.unwrap_or(inst)),
            align: details.align,
            tag: self.func.inst(inst).metadata(MdKind::Tbaa),
            value: Graph::NONE,
            is_store: stored.is_some(),
            left_loop: false,
            is_merged: false,
        }
    }

    fn check_room(&self) -> Result<()> {
        if self.open[self.depth()].steps.len() < MAX_STEPS {
            Ok(())
        } else {
            Err(Refusal::TooLarge)
        }
    }

    fn push_access(&mut self, depth: Depth, access: Access) -> AccessId {
        let id = AccessId::from_index(self.accesses.len());
        self.open[depth].cells.push(Cell {
            access: id,
            value: access.value,
            is_stale: false,
            passed: Vec::new(),
            carry: None,
        });
        self.open[depth].steps.push(Step::Access(id));
        self.accesses.push(access);
        id
    }

    /// The latest cell at `depth` for the same bytes as `access`.
    fn cell_for(&self, depth: Depth, access: &Access) -> Option<usize> {
        self.open[depth].cells.iter().rposition(|cell| {
            let known = &self.accesses[cell.access.index()];
            known.address == access.address && known.ty == access.ty
        })
    }

    pub(super) fn load(&mut self, inst: Value, mask: Node) -> Result<Node> {
        self.check_room()?;
        let address = self.value(self.func.args(inst)[0])?;
        let is_held_in = self.graph.depth(address) == 0 && self.graph.depth(mask) > 0;
        let mask = if is_held_in && self.is_amid_reads(inst) { Graph::TRUE } else { mask };
        let access = self.new_access(inst, address, mask, None);
        Ok(self.load_at(self.depth(), access))
    }

    /// Whether a load is of a field between two others of its record that are read before the nest,
    /// so that it is safe whatever its condition.
    fn is_amid_reads(&self, load: Value) -> bool {
        let (func, dominators) = (self.func, self.source.forest.dominators());
        let field_of = |load: Value| {
            let address = func.args(load)[0];
            let gep =
                func.as_gep(address).filter(|_| func.flags(address).contains(Flags::INBOUNDS));
            let field = gep.filter(|gep| gep.scaled.is_empty());
            field.map_or((address, 0), |gep| (gep.base, i64::from(gep.constant)))
        };
        let ((record, offset), align) = (field_of(load), func.inst(load).details.align);
        let addresses = func.users(record).iter().take(MAX_FIELDS).chain([&record]);
        let reads = addresses.flat_map(|&address| func.users(address).iter().take(MAX_FIELDS));
        let mut sides = [false; 2];
        for &read in reads.filter(|&&read| matches!(func.op(read), Some(Op::Load(_)))) {
            let (base, at) = field_of(read);
            let is_made =
                func.block_of(read).is_some_and(|at| dominators.dominates(at, self.preheader));
            if base == record && is_made && !func.inst(read).has_side_effects() {
                let is_aligned = func.inst(read).details.align >= align
                    && (offset - at) % i64::from(align.max(1)) == 0;
                sides[0] |= (0..MAX_RECORD).contains(&(offset - at)) && is_aligned;
                sides[1] |=
                    (func.ty(load).store_size() as i64..MAX_RECORD).contains(&(at - offset));
            }
        }
        sides == [true; 2]
    }

    /// Notes the loads of the open body that need no condition, because the same bytes are
    /// accessed wherever it fails, as in both arms of an `if`.
    pub(super) fn note_certain_loads(&mut self, lp: Loop) {
        let steps = &self.open[self.depth()].steps;
        let all: Vec<&Access> = accesses_of(steps).map(|id| &self.accesses[id.index()]).collect();
        let mut certain = Vec::new();
        for load in all.iter().filter(|access| !access.is_store && access.mask != Graph::TRUE) {
            let same = all.iter().filter(|other| {
                other.address == load.address && other.ty == load.ty && other.align >= load.align
            });
            if same.fold(Graph::FALSE, |any, other| self.graph.or(any, other.mask)) == Graph::TRUE {
                let is_own = |inst: &&Value| {
                    matches!(self.func.op(**inst), Some(Op::Load(_)))
                        && self.func.block_of(**inst).and_then(|at| self.source.forest.loop_of(at))
                            == Some(lp)
                };
                certain.extend(load.insts.iter().filter(is_own));
            }
        }
        self.certain_loads.insert(lp, certain);
    }

    pub(super) fn load_at(&mut self, depth: Depth, mut access: Access) -> Node {
        if let Some(index) = self.cell_for(depth, &access) {
            let cell = self.open[depth].cells[index].clone();
            let is_scanned = self.open[depth + 1..].iter().any(|body| body.is_scan);
            if is_scanned && self.accesses[cell.access.index()].is_store {
                self.stand_ins.push(AccessId::from_index(self.accesses.len()));
                access.value = self.next_load(depth, &access);
                self.accesses.push(access.clone());
                return access.value;
            }
            cell.passed.iter().for_each(|distance| self.assume_apart(distance));
            let known = &mut self.accesses[cell.access.index()];
            known.is_merged |= cell.is_stale;
            known.left_loop |= access.left_loop;
            if !known.insts.contains(&access.insts[0]) {
                known.insts.push(access.insts[0]);
            }
            if cell.carry.is_some() || self.graph.implies(access.mask, known.mask) {
                return cell.value;
            }
            if known.is_store {
                let written = known.mask;
                let kept = self.open[depth].cells.remove(index);
                let first_new = self.open[depth].steps.len();
                let before = self.load_at(depth, Access { is_merged: true, ..access });
                let steps = &mut self.open[depth].steps;
                let is_store = |s: &Step| matches!(s, Step::Access(id) if *id == cell.access);
                // The load goes ahead of the store, unless it needs what is loaded after that.
                if let Some(at) = steps.iter().position(is_store)
                    && loops_of(&steps[at..]).next().is_none()
                    && !accesses_of(&steps[at..first_new.max(at)]).any(|later| {
                        self.graph.mentions(
                            before,
                            |kind| matches!(kind, Kind::Load(id, _) if id == later),
                        )
                    })
                {
                    let added = steps.len() - first_new;
                    steps[at..].rotate_right(added);
                }
                self.open[depth].cells.push(kept);
                return self.graph.select(written, cell.value, before);
            }
        }
        let needs = self.graph.poly_depth(&access.address).max(self.graph.depth(access.mask));
        // An address that was itself moved past stores could be stale, and fault.
        let is_chased = access.address.atoms().any(|atom| {
            self.graph.mentions(
                atom,
                |kind| matches!(kind, Kind::Load(id, _) if self.accesses[id.index()].left_loop),
            )
        });
        let may_have_left = self.exits.as_ref().is_some_and(|exits| !exits.is_empty());
        if needs < depth && !is_chased && !may_have_left {
            access.mask = self.graph.and(access.mask, self.open[depth].guard);
            self.open[depth].hoisted.push(access.clone());
            return self.load_at(depth - 1, Access { left_loop: true, ..access });
        }
        let value = self.next_load(depth, &access);
        self.push_access(depth, Access { value, ..access });
        value
    }

    /// The value of the load that is about to be added to the accesses.
    fn next_load(&mut self, depth: Depth, access: &Access) -> Node {
        let id = AccessId::from_index(self.accesses.len());
        let address = self.graph.sum_of(&access.address);
        let kind = Kind::Load(id, Width::signed(access.ty.bits()));
        self.graph.anchored(kind, &[address, access.mask], access.ty, depth)
    }

    pub(super) fn store(&mut self, inst: Value, mask: Node) -> Result<()> {
        let &[value, address] = self.func.args(inst) else {
            unreachable!("a store has two operands")
        };
        self.check_room()?;
        let address = self.value(address)?;
        let access = self.new_access(inst, address, mask, Some(value));
        let value = self.value(value)?;
        self.store_here(Access { value, ..access });
        Ok(())
    }

    fn store_here(&mut self, mut access: Access) {
        let depth = self.depth();
        if let Some(index) = self.cell_for(depth, &access) {
            let cell = self.open[depth].cells[index].clone();
            let known = self.accesses[cell.access.index()].clone();
            if cell.carry.is_some() {
                self.open[depth].cells[index].value =
                    self.graph.select(access.mask, access.value, cell.value);
                return;
            }
            // Two stores to one place become one, unless something may have read the first.
            let steps = &self.open[depth].steps;
            let at =
                steps.iter().rposition(|s| matches!(s, Step::Access(id) if *id == cell.access));
            let (mut passed, mut is_moved) = (Vec::new(), false);
            let is_unread = |at: &usize| {
                steps[at + 1..].iter().all(|step| {
                    let Step::Access(id) = step else { return false };
                    let other = &self.accesses[id.index()];
                    let distance = self.distance_of_parts(other, &known);
                    let is_apart = distance.is_some() || !self.may_meet(other, &known);
                    is_moved = true;
                    passed.extend(distance);
                    is_apart
                })
            };
            if let Some(at) = at.filter(|_| known.is_store).filter(is_unread) {
                passed.iter().for_each(|distance| self.assume_apart(distance));
                access.is_merged = known.is_merged || is_moved;
                access.left_loop |= known.left_loop;
                access.insts.extend_from_slice(&known.insts);
                // Where only the earlier store is made, only its promises hold.
                if !self.graph.implies(known.mask, access.mask) {
                    access.align = access.align.min(known.align);
                    access.tag = access.tag.filter(|_| access.tag == known.tag);
                }
                access.value = self.graph.select(access.mask, access.value, known.value);
                access.mask = self.graph.or(access.mask, known.mask);
                self.open[depth].steps.remove(at);
            }
        }
        self.overwrite(depth, &access);
        self.push_access(depth, access);
    }

    /// Whether two accesses have one base and are not a constant, safe distance apart.
    fn may_meet(&self, a: &Access, b: &Access) -> bool {
        match a.address.offset_from(&b.address) {
            Some(_) => a.shares_bytes(b),
            None => self.graph.base_of(&a.address) == self.graph.base_of(&b.address),
        }
    }

    /// The distance between two parts of one array, such as the legs of a butterfly, if it can be
    /// tested before the nest, and if [`Self::assume_apart`] then keeps these accesses apart.
    fn distance_of_parts(&self, a: &Access, b: &Access) -> Option<Poly> {
        let distance = a.address.minus(&b.address);
        let is_given = |atom| {
            self.graph.class(atom) == Class::Int
                && self.graph.range(atom).high > PARTS_APART.into()
                && !self.graph.mentions(atom, |kind| matches!(kind, Kind::Load(..)))
        };
        let can_be_tested = distance.as_int().is_none()
            && distance.constant().abs() + a.bytes().max(b.bytes()) <= PARTS_APART
            && self.may_meet(a, b)
            && self.graph.poly_depth(&distance) == 0
            && distance.atoms().all(is_given);
        let sign = distance.terms().next().map_or(1, |(scale, _)| scale.signum());
        let distance = distance.without_constant().times_int(sign);
        can_be_tested.then_some(distance)
    }

    fn assume_apart(&mut self, distance: &Poly) {
        let raised = self.graph.sum_of(&distance.plus_int(PARTS_APART - 1));
        let raised = self.graph.wrap(raised, Width::unsigned(32));
        let near = self.graph.int((2 * PARTS_APART - 1).into());
        let holds = self.graph.at_least(raised, near);
        if holds != Graph::TRUE && !self.assumptions.contains(&holds) {
            self.assumptions.push(holds);
        }
    }

    fn overwrite(&mut self, depth: Depth, store: &Access) {
        let mut cells = std::mem::take(&mut self.open[depth].cells);
        cells.retain_mut(|cell| {
            let known = &self.accesses[cell.access.index()];
            cell.is_stale |= known.address.offset_from(&store.address).is_none();
            if cell.carry.is_some() || !self.may_meet(known, store) {
                return true;
            }
            let distance = self.distance_of_parts(known, store).filter(|_| known.is_store);
            distance.map(|distance| cell.passed.push(distance)).is_some()
        });
        self.open[depth].cells = cells;
    }

    /// The stores that every iteration of the open loop makes to one place.
    pub(super) fn fixed_stores(&self) -> Vec<Access> {
        let all = accesses_of(&self.open[self.depth()].steps).map(|id| &self.accesses[id.index()]);
        let is_fixed = |access: &&Access| {
            let is_always = access.is_store && access.mask == Graph::TRUE;
            is_always && self.graph.poly_depth(&access.address) < self.depth()
        };
        let mut stores: Vec<Access> = Vec::new();
        for store in all.filter(is_fixed) {
            if !stores.iter().any(|other| other.address == store.address) {
                stores.push(store.clone());
            }
        }
        stores
    }

    /// Refuses if `nodes`, which were taken to be fixed, read what one of `stores` writes, or
    /// what the nest has stored before.
    pub(super) fn check_unwritten(&self, nodes: &[Node], stores: &[Access]) -> Result<()> {
        for node in self.graph.reachable(nodes.iter().copied()) {
            let Kind::Load(id, _) = self.graph.kind(node) else { continue };
            let load = &self.accesses[id.index()];
            let before = self.stand_ins.contains(&id).then_some(load);
            if let Some(store) = stores.iter().find(|store| store.shares_bytes(load)).or(before) {
                return Err(Refusal::Dependence { store: store.origin, other: load.origin });
            }
        }
        Ok(())
    }

    /// Gives each of `stores` a variable of the loop that is about to be opened.
    pub(super) fn promote(&mut self, stores: &[Access], guard: Node) -> Vec<Cell> {
        let depth = self.depth();
        let mut cells = Vec::new();
        for store in stores {
            let store = Access { mask: guard, left_loop: true, ..store.clone() };
            self.graph.origin = store.origin;
            let initial = self.load_at(depth, Access { is_store: false, ..store.clone() });
            let id = self.new_carry(depth + 1, store.ty, initial, None);
            let (access, value) =
                (AccessId::from_index(self.accesses.len()), self.carries[id.index()].current);
            self.accesses.push(Access { value: self.carries[id.index()].last, ..store });
            let passed = Vec::new();
            cells.push(Cell { access, value, is_stale: false, passed, carry: Some(id) });
        }
        cells
    }

    /// Ends an iteration of the open loop: its variables take what their cells now hold.
    pub(super) fn carry_cells_on(&mut self) {
        for cell in &self.open[self.depth()].cells {
            if let Some(id) = cell.carry {
                self.carries[id.index()].next = cell.value;
            }
        }
    }

    /// Ends the open loop, and writes back the cells that it kept in variables.
    pub(super) fn close_loop(&mut self, mut built: RegionLoop) -> Result<()> {
        let open = self.open.pop().expect("a loop is open");
        built.body = open.steps;
        let depth = self.depth();
        let mut inside = Vec::new();
        collect_accesses(&built.body, &mut inside);
        self.check_kept_apart(&open.cells, &inside, &open.hoisted)?;
        for access in inside.iter().map(|id| self.accesses[id.index()].clone()).collect::<Vec<_>>()
        {
            if access.is_store {
                // The address names counters that mean nothing outside the loop.
                let base = self.graph.base_of(&access.address);
                let (graph, accesses) = (&self.graph, &self.accesses);
                let base_of = |cell: &Cell| graph.base_of(&accesses[cell.access.index()].address);
                self.open[depth].cells.retain(|cell| cell.carry.is_some() || base_of(cell) != base);
                self.open[depth].cells.iter_mut().for_each(|cell| cell.is_stale = true);
            }
        }
        self.open[depth].steps.push(Step::Loop(Box::new(built)));
        for cell in open.cells {
            if cell.carry.is_some() {
                self.store_here(self.accesses[cell.access.index()].clone());
            }
        }
        Ok(())
    }

    /// Refuses if a cell that a loop kept in a variable shares bytes with any other access of that
    /// loop: one that stayed in it, a load that left it, or another such cell.
    fn check_kept_apart(
        &self,
        cells: &[Cell],
        inside: &[AccessId],
        hoisted: &[Access],
    ) -> Result<()> {
        let kept: Vec<AccessId> =
            cells.iter().filter(|cell| cell.carry.is_some()).map(|cell| cell.access).collect();
        for (at, id) in kept.iter().enumerate() {
            let store = &self.accesses[id.index()];
            let others = inside.iter().chain(&kept[..at]).map(|id| &self.accesses[id.index()]);
            if let Some(other) = others.chain(hoisted).find(|other| store.shares_bytes(other)) {
                return Err(Refusal::Dependence { store: store.origin, other: other.origin });
            }
        }
        Ok(())
    }

    /// The guard of the loop in the open body that carries a variable.
    pub(super) fn guard_of_closed(&self, id: CarryId) -> Option<Node> {
        let mut closed = loops_of(&self.open[self.depth()].steps);
        closed.find(|lp| lp.carries.contains(&id)).map(|lp| lp.guard)
    }
}

fn collect_accesses(body: &[Step], found: &mut Vec<AccessId>) {
    found.extend(accesses_of(body));
    loops_of(body).for_each(|inner| collect_accesses(&inner.body, found));
}
