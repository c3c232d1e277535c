//! Reads a loop nest from the IR.
//!
//! Each loop is read twice. The first time its phis are unknowns, which shows the inductions
//! among them, the trip count, and the memory cells that can live in registers. The second time
//! those are filled in.

mod exits;
mod frozen;
mod induction;
mod interchange;
mod masks;
mod memory;
mod reciprocals;
mod rotation;
mod trips;
mod values;

pub use values::is_pure_call;

use crate::expr::{AccessId, CarryId, Class, Depth, Depths, Graph, Kind, Node, Poly, Width};
use crate::region::refusal::{Refusal, Result};
use crate::region::{Access, Boundary, Carry, MAX_DEPTH, Region, RegionLoop, Step, Variant};
use heliac_analysis::{ConditionalCount, Evolution, Interval, Loop, LoopForest};
use heliac_ir::{Block, Function, Id, ModuleInfo, Op, Type, UnrollHint, Value};
use heliac_opt::expect::{Trips, expected_trips};
use induction::Role;
use masks::Masks;
use memory::Cell;
use rustc_hash::{FxHashMap, FxHashSet};
use std::cell::RefCell;

/// The largest nest, in instructions.
const MAX_INSTS: usize = 3000;
/// How many instructions may be read for one nest, counting each time that one is read again.
const MAX_WORK: usize = 30_000;
/// How many accesses the complete unrolling of one loop may make.
const MAX_UNROLLED_ACCESSES: usize = 72;

/// The indices of a loop of so many iterations are far from wrapping, which one check then shows.
const MODEST_TRIPS: i128 = 1 << 20;

/// A function and its analyses.
pub struct Source<'a> {
    pub func: &'a Function,
    pub module: &'a ModuleInfo,
    pub forest: &'a LoopForest,
    pub evolution: &'a Evolution<'a>,
    /// The nests are versions, which may leave calls of no common size to the next.
    pub has_fallback: std::cell::Cell<bool>,
    expected: RefCell<FxHashMap<Loop, Trips>>,
    isolated_counts: RefCell<IsolatedCounts>,
}

impl Source<'_> {
    /// Does `work` with the analyses of a function, which must be in closed form.
    pub fn with<T>(
        func: &Function,
        forest: &LoopForest,
        module: &ModuleInfo,
        work: impl FnOnce(&Source) -> T,
    ) -> T {
        let (evolution, (has_fallback, expected, isolated_counts)) =
            (&Evolution::new(func, forest), Default::default());
        work(&Source { func, module, forest, evolution, has_fallback, expected, isolated_counts })
    }

    pub fn expected(&self, lp: Loop) -> Trips {
        *self.expected.borrow_mut().entry(lp).or_insert_with(|| expected_trips(self.evolution, lp))
    }
}

/// The trip count of each loop by itself, where some of its values are taken to be fixed.
type IsolatedCounts = FxHashMap<(Loop, Vec<Value>), Option<ConditionalCount>>;

/// The part of a body that has been read so far.
struct OpenBody {
    guard: Node,
    steps: Vec<Step>,
    cells: Vec<Cell>,
    /// The header of its loop, if that runs forwards, and the iterations, once they are known.
    header: Option<Block>,
    trips: Option<Node>,
    /// This is the first reading, when it is not yet known what the loop stores.
    is_scan: bool,
    /// The loads that were moved out of it.
    hoisted: Vec<Access>,
}

impl OpenBody {
    fn new(guard: Node) -> Self {
        let (steps, cells, hoisted) = Default::default();
        Self { guard, steps, cells, header: None, trips: None, is_scan: false, hoisted }
    }
}

struct Lifter<'a> {
    source: &'a Source<'a>,
    func: &'a Function,
    variant: &'a Variant,
    root: Loop,
    preheader: Block,
    graph: Graph,
    values: FxHashMap<Value, Node>,
    /// One for each depth, from 0.
    open: Vec<OpenBody>,
    accesses: Vec<Access>,
    /// Loads that a scan put in place of stored values, which hold only in the first iteration.
    stand_ins: Vec<AccessId>,
    carries: Vec<Carry>,
    assumptions: Vec<Node>,
    /// The offsets that are assumed to be small.
    small_offsets: Vec<Node>,
    unrolled: Vec<Block>,
    /// The iterations of the merged loops around the loop that is read next.
    merged_trips: Option<(Node, Trips)>,
    /// The loop that was read last, with its guard.
    last_loop: Option<(Loop, Node, Scan)>,
    promoted: Option<interchange::Promoted>,
    /// For each loop, the conditional loads whose bytes every iteration accesses in some way.
    certain_loads: FxHashMap<Loop, Vec<Value>>,
    frozen: FxHashSet<Value>,
    /// The nest is one loop that can be left early, on these conditions so far.
    exits: Option<Vec<Node>>,
    state: Vec<(Value, Type, Node)>,
    work: usize,
}

/// What the first reading of a loop shows.
#[derive(Clone)]
struct Scan {
    roles: Vec<(Value, Role)>,
    trips: Node,
    /// The values that leave the loop and follow from its inductions, if it is to be merged.
    exits: Vec<(Value, Node)>,
    /// Stores that every iteration makes to one place.
    fixed_stores: Vec<Access>,
    accesses: usize,
    is_innermost: bool,
}

/// The function must be in closed form.
pub fn lift(source: &Source, root: Loop, variant: &Variant) -> Result<(Graph, Region)> {
    let boundary = boundary(source, root, root)?;
    let has_exits = source.forest.exit_edges(source.func, root).len() > 1;
    if source.forest.insts(source.func, root).nth(MAX_INSTS).is_some() {
        return Err(Refusal::TooLarge);
    }
    let mut lifter = Lifter {
        source,
        func: source.func,
        variant,
        root,
        preheader: boundary.preheader,
        graph: Graph::new(),
        values: FxHashMap::default(),
        open: vec![OpenBody::new(Graph::TRUE)],
        accesses: Vec::new(),
        stand_ins: Vec::new(),
        carries: Vec::new(),
        assumptions: Vec::new(),
        small_offsets: Vec::new(),
        unrolled: Vec::new(),
        merged_trips: None,
        last_loop: None,
        promoted: None,
        certain_loads: FxHashMap::default(),
        frozen: frozen::frozen_values(source.func, source.forest, root),
        exits: has_exits.then(Vec::new),
        state: Vec::new(),
        work: 0,
    };
    lifter.read_loop(root, Graph::TRUE)?;
    lifter.check_reading_ahead()?;
    let mut results = Vec::new();
    for phi in source.func.phis(boundary.exit) {
        results.push((phi, source.func.ty(phi), lifter.incoming(phi, boundary.latch)?));
    }
    let Lifter { graph, mut open, accesses, carries, assumptions, small_offsets, .. } = lifter;
    let Lifter { unrolled, exits, state, .. } = lifter;
    let (body, variant) = (open.swap_remove(0).steps, variant.clone());
    // What a loop keeps in registers is stored after it.
    let can_hand_over = source.forest.is_innermost(root)
        && variant.reversed.is_empty()
        && matches!(body.last(), Some(Step::Loop(_)));
    Ok((
        graph,
        Region {
            boundary,
            variant,
            body,
            accesses,
            carries,
            results,
            exits: exits.unwrap_or_default(),
            state: can_hand_over.then_some(state),
            assumptions,
            has_small_offsets: !small_offsets.is_empty(),
            unrolled,
        },
    ))
}

/// Only a `root` without inner loops may have other exits than its latch.
fn boundary(source: &Source, lp: Loop, root: Loop) -> Result<Boundary> {
    let Source { func, forest, .. } = source;
    let is_regular = forest.is_canonical(func, lp) && !forest.has_irreducible_flow(lp);
    let ends = forest.preheader(func, lp).zip(forest.latch(func, lp));
    let (preheader, latch) = ends.filter(|_| is_regular).ok_or(Refusal::IrregularFlow)?;
    let edges = forest.exit_edges(func, lp);
    let is_branch = |from| matches!(func.op(func.terminator(from)), Some(Op::CondBr | Op::Switch));
    let may_leave = lp == root && forest.is_innermost(lp) && edges.iter().all(|e| is_branch(e.0));
    let is_tested = func.op(func.terminator(latch)) == Some(Op::CondBr);
    match edges.iter().find(|edge| edge.0 == latch) {
        Some(&(_, exit)) if is_tested && (edges.len() == 1 || may_leave) => {
            Ok(Boundary { preheader, header: forest.header(lp), latch, exit })
        }
        _ if edges.is_empty() => Err(Refusal::UnknownTripCount),
        _ => Err(Refusal::EarlyExit),
    }
}

impl Lifter<'_> {
    fn depth(&self) -> Depth {
        self.open.len() - 1
    }

    fn incoming(&mut self, phi: Value, from: Block) -> Result<Node> {
        self.value(self.func.inst(phi).incoming(from).expect("a phi lists each predecessor"))
    }

    /// Adds a loop to the open body, and gives its values the meaning that they have after it.
    fn read_loop(&mut self, lp: Loop, guard: Node) -> Result<()> {
        let edges = boundary(self.source, lp, self.root)?;
        if self.depth() >= MAX_DEPTH {
            return Err(Refusal::TooLarge);
        }
        if let Some(promoted) = self.promoted.clone().filter(|promoted| promoted.lp == lp) {
            return self.read_promoted(&promoted, edges);
        }
        let around = self.merged_trips.take();
        let mut scan = self.scan(lp, edges, guard)?;
        if self.variant.interchanged.contains(&edges.header) && self.promoted.is_none() {
            return self.read_interchanged(lp, guard);
        }
        let mut expected = self.source.expected(lp);
        if let Some((trips, more)) = around {
            let product = self.graph.mul(scan.trips, trips);
            if !self.walks_memory(lp) {
                let limit = self.graph.int(1 << 32);
                let fits = self.graph.less(product, limit);
                self.assume(fits).ok_or(Refusal::UnknownTripCount)?;
            }
            scan.trips = self.graph.within(product, Interval::new(1, u32::MAX.into()));
            expected = expected.times(more);
        }
        if self.variant.merged.contains(&edges.header) {
            // The iterations go to the first loop in it, which may be one that was unrolled.
            if self.source.forest.children(lp).len() != 1 {
                return Err(Refusal::IrregularFlow);
            }
            self.merged_trips = Some((scan.trips, expected));
            self.read_in_line(lp, edges, guard, 1)?;
            // Of the rest, only what the inner loop carries has advanced as far as in the source.
            for phi in self.func.phis(edges.exit) {
                let value = self.func.args(phi)[0];
                let node = self.value(value)?;
                let is_known = scan.exits.iter().any(|exit| exit.0 == value);
                if !is_known && !matches!(self.graph.kind(node), Kind::Final(_)) {
                    return Err(Refusal::Recurrence(self.graph.origin_of(node)));
                }
            }
            self.values.extend(scan.exits);
            return Ok(());
        }
        let built = RegionLoop { expected, ..self.new_loop(lp, guard, scan.trips) };
        let count = self.graph.as_int(scan.trips).unwrap_or(i128::MAX);
        let may_unroll = lp != self.root && scan.is_innermost && around.is_none();
        if may_unroll
            && count <= self.variant.unroll_up_to.into()
            && count as usize * scan.accesses <= MAX_UNROLLED_ACCESSES
            && built.hints.unroll != UnrollHint::Disable
        {
            if !self.unrolled.contains(&edges.header) {
                self.unrolled.push(edges.header);
            }
            return self.read_in_line(lp, edges, guard, count as u32);
        }
        self.read_as_loop(lp, edges, &scan, built)?;
        self.last_loop = Some((lp, guard, scan));
        Ok(())
    }

    /// Whether every iteration of the innermost loop in `lp` reaches new bytes of some object.
    /// Merged loops continue that walk, so their iterations are no more than an object has bytes.
    fn walks_memory(&self, lp: Loop) -> bool {
        let Source { func, forest, evolution, .. } = *self.source;
        match *forest.children(lp) {
            [inner] => self.walks_memory(inner),
            _ => forest
                .latch(func, lp)
                .and_then(|latch| evolution.bound_by_memory(lp, latch))
                .is_some(),
        }
    }

    /// A loop with nothing in it yet, for the open body.
    fn new_loop(&self, lp: Loop, guard: Node, trips: Node) -> RegionLoop {
        let forest = self.source.forest;
        RegionLoop {
            header: forest.header(lp),
            depth: self.depth() + 1,
            origin: forest.origin(self.func, lp),
            hints: forest.hints(self.func, lp).cloned().unwrap_or_default(),
            guard,
            trips,
            expected: self.source.expected(lp),
            is_reordered: self.variant.reversed.contains(&forest.header(lp)),
            rerolled: 1,
            unrolled: None,
            pair: None,
            carries: Vec::new(),
            body: Vec::new(),
        }
    }

    fn bounded_counter(&mut self, depth: Depth, trips: Node) -> Node {
        let counter = self.graph.counter(depth);
        self.graph.within(counter, Interval::new(0, self.graph.range(trips).high - 1))
    }

    fn bind_induction(
        &mut self,
        phi: Value,
        edges: Boundary,
        step: &Poly,
        iteration: Node,
    ) -> Result<()> {
        let (initial, step) = (self.incoming(phi, edges.preheader)?, self.graph.sum_of(step));
        let (initial, advance) = (self.as_number(initial), self.graph.mul(iteration, step));
        let value = self.graph.add(initial, advance);
        let value = self.as_type(value, self.func.ty(phi));
        self.values.insert(phi, value);
        Ok(())
    }

    /// `node` in one iteration of the loop at `depth`, if only its counter makes it differ.
    fn at_iteration(
        &mut self,
        node: Node,
        ty: Type,
        depth: Depth,
        iteration: Node,
    ) -> Option<Node> {
        if ty == Type::I1 || ty.is_float() || ty.bits() > 32 {
            return None;
        }
        let (iteration, counter) =
            (self.graph.poly(iteration, ty.bits()), self.graph.counter(depth));
        let then = self.graph.poly(node, ty.bits()).substituted(counter, &iteration);
        let is_free = |atom| {
            self.graph.depth(atom) < depth
                || matches!(self.graph.kind(atom), Kind::Counter(_) | Kind::Carried(_))
                    && self.graph.depth(atom) > depth
        };
        let is_free = then.atoms().all(is_free);
        is_free.then(|| self.graph.sum_of(&then))
    }

    fn scan(&mut self, lp: Loop, edges: Boundary, guard: Node) -> Result<Scan> {
        let phis: Vec<Value> = self.func.phis(edges.header).collect();
        let mut carries = Vec::new();
        for &phi in &phis {
            let initial = self.incoming(phi, edges.preheader)?;
            carries.push(self.carry_for(phi, initial, None)?);
        }
        self.open.push(OpenBody { is_scan: true, ..OpenBody::new(guard) });
        self.certain_loads.remove(&lp);
        self.read_body(lp, Graph::TRUE)?;
        self.note_certain_loads(lp);
        let mut roles = Vec::new();
        // A shift is cheaper to carry than to compute, which pays only for a loop across lanes.
        let (func, is_innermost) = (self.func, self.source.forest.is_innermost(lp));
        let may_shift = |phi| is_innermost && matches!(func.ty(phi), Type::Int(2..=32));
        for (&phi, &id) in phis.iter().zip(&carries) {
            self.carries[id.index()].next = self.next_of(phi, edges.latch)?;
            roles.push((phi, self.role(id, may_shift(phi))));
        }
        self.find_trailing_inductions(&carries, &mut roles);
        let inductions: Vec<_> = carries.iter().copied().zip(roles.iter().map(|r| &r.1)).collect();
        let mut trips = self.trip_count(lp, edges)?;
        if self.source.has_fallback.get()
            && lp == self.root
            && self.graph.range(trips).low < MODEST_TRIPS
        {
            trips = self.assume_within(trips, Interval::new(1, MODEST_TRIPS)).unwrap_or(trips);
        }
        let exits = self.exits_of_merged(edges, trips, &inductions);
        let fixed_stores = self.fixed_stores();
        let mut fixed = vec![trips];
        fixed.extend(exits.iter().map(|exit| exit.1));
        fixed.extend(fixed_stores.iter().flat_map(|store| store.address.atoms()));
        for (_, role) in &roles {
            if let Role::Induction(step) = role {
                fixed.extend(step.atoms());
            }
        }
        fixed.extend(&self.assumptions);
        self.check_unwritten(&fixed, &fixed_stores)?;
        let steps = self.open.pop().expect("it was pushed").steps;
        let is_innermost = steps.iter().all(|step| matches!(step, Step::Access(_)));
        Ok(Scan { roles, trips, exits, fixed_stores, accesses: steps.len(), is_innermost })
    }

    /// Reads the body `count` times, as part of the open one.
    fn read_in_line(&mut self, lp: Loop, edges: Boundary, guard: Node, count: u32) -> Result<()> {
        let phis: Vec<Value> = self.func.phis(edges.header).collect();
        for round in 0..count {
            let from = if round == 0 { edges.preheader } else { edges.latch };
            let nodes: Result<Vec<Node>> =
                phis.iter().map(|&phi| self.incoming(phi, from)).collect();
            self.values.extend(phis.iter().copied().zip(nodes?));
            self.read_body(lp, guard)?;
        }
        Ok(())
    }

    fn read_as_loop(
        &mut self,
        lp: Loop,
        edges: Boundary,
        scan: &Scan,
        mut built: RegionLoop,
    ) -> Result<()> {
        let mut iteration = self.bounded_counter(built.depth, built.trips);
        if built.is_reordered {
            let last = self.graph.add_int(built.trips, -1);
            let back = self.graph.sub(last, iteration);
            iteration = self.graph.within(back, self.graph.range(iteration));
        }
        let (mut phis, mut kept_elements) = (Vec::new(), Vec::new());
        for (phi, role) in &scan.roles {
            match role {
                Role::Other(_) if self.is_kept_element(*phi, lp, edges) => kept_elements.push(*phi),
                Role::Induction(step) => self.bind_induction(*phi, edges, step, iteration)?,
                &Role::Shifted(shift) => self.bind_shifted(*phi, edges, shift, iteration)?,
                Role::Other(range) => {
                    let initial = self.incoming(*phi, edges.preheader)?;
                    phis.push((*phi, self.carry_for(*phi, initial, *range)?));
                }
            }
        }
        let kept = if self.exits.is_some() { &[][..] } else { &scan.fixed_stores };
        let cells = self.promote(kept, built.guard);
        let promoted: Vec<CarryId> = cells.iter().filter_map(|cell| cell.carry).collect();
        let header = (!built.is_reordered).then_some(edges.header);
        let trips = Some(built.trips);
        self.open.push(OpenBody { cells, header, trips, ..OpenBody::new(built.guard) });
        kept_elements.into_iter().try_for_each(|phi| self.reload(phi, lp, edges, iteration))?;
        if lp == self.root {
            let typed = |(phi, _): &(Value, Role)| (*phi, self.func.ty(*phi), self.values[phi]);
            self.state = scan.roles.iter().map(typed).collect();
        }
        self.read_body(lp, Graph::TRUE)?;
        for &(phi, id) in &phis {
            self.carries[id.index()].next = self.next_of(phi, edges.latch)?;
        }
        self.carry_cells_on();
        built.carries = phis.iter().map(|pair| pair.1).chain(promoted).collect();
        let (mut after, mut last_loads) = (Vec::new(), Vec::new());
        for phi in self.func.phis(edges.exit) {
            let value = self.func.inst(phi).incoming(edges.latch).expect("the latch leads there");
            let node = self.value(value)?;
            match self.last_load(lp, &built, node) {
                Some(access) => last_loads.push((value, access)),
                None => after.push((value, self.after_loop(&mut built, node, value))),
            }
        }
        self.values.extend(after);
        self.close_loop(built)?;
        for (value, access) in last_loads {
            let node = self.load_at(self.depth(), access);
            self.values.insert(value, node);
        }
        Ok(())
    }

    /// Makes a phi of the loop that is about to be opened a carried variable.
    fn carry_for(&mut self, phi: Value, initial: Node, range: Option<Interval>) -> Result<CarryId> {
        self.check_type(phi)?;
        // A phi seldom has a place in the source, but what it is given does.
        let makers = std::iter::once(&phi).chain(self.func.args(phi).iter().rev());
        let origins = makers.filter_map(|&value| Some(self.func.as_inst(value)?.details.origin));
        let placed = origins.filter(|origin| origin.source.is_some_and(|at| at.line != 0));
        let last = placed.max_by_key(|origin| origin.ir_line);
        self.graph.origin = last.unwrap_or(self.func.inst(phi).details.origin);
        let is_half_used =
            self.func.ty(phi) == Type::I64 && values::used_bits(self.func, phi) <= 32;
        let ty = if is_half_used { Type::I32 } else { self.func.ty(phi) };
        let initial = self.as_number(initial);
        let id = self.new_carry(self.depth() + 1, ty, initial, range);
        let current = self.as_type(self.carries[id.index()].current, ty);
        self.values.insert(phi, current);
        Ok(id)
    }

    fn next_of(&mut self, phi: Value, latch: Block) -> Result<Node> {
        let next = self.incoming(phi, latch)?;
        Ok(self.as_number(next))
    }

    /// Booleans are carried as the bytes 0 and 1.
    fn new_carry(
        &mut self,
        depth: Depth,
        ty: Type,
        initial: Node,
        range: Option<Interval>,
    ) -> CarryId {
        let id = CarryId::from_index(self.carries.len());
        let ty = if ty == Type::I1 { Type::I8 } else { ty };
        let (class, range) = (Class::of(ty), range.unwrap_or(Width::signed(ty.bits()).range()));
        let current = self.graph.leaf(Kind::Carried(id), class, range, Depths::up_to(depth));
        let last = self.graph.leaf(Kind::Final(id), class, range, Depths::up_to(depth - 1));
        let origin = self.graph.origin;
        self.carries.push(Carry { ty, origin, initial, current, next: current, last });
        id
    }

    /// The counter of the source's last iteration, which a reversed loop makes first.
    fn last_iteration(&mut self, built: &RegionLoop) -> Node {
        if built.is_reordered { self.graph.int(0) } else { self.graph.add_int(built.trips, -1) }
    }

    /// What a value of the open loop's last iteration is called outside the loop.
    fn after_loop(&mut self, built: &mut RegionLoop, node: Node, value: Value) -> Node {
        if self.graph.depth(node) < built.depth {
            return node;
        }
        let (number, ty) = (self.as_number(node), self.func.ty(value));
        // A truncation is no node, so a variable may hold only the low bits of its next value.
        for id in &built.carries {
            let Carry { ty: held, next, last, .. } = self.carries[id.index()];
            let bits = held.bits();
            if next != number {
                continue;
            }
            if ty.bits() <= bits || values::used_bits(self.func, value) <= bits {
                return self.as_type(last, ty);
            }
            if let Some(width) = self.graph.common_width(&[number], bits) {
                return self.graph.wrap(last, width);
            }
        }
        let last = self.last_iteration(built);
        if let Some(at_end) = self.at_iteration(node, ty, built.depth, last) {
            return at_end;
        }
        let id = self.new_carry(built.depth, ty, Graph::NONE, None);
        self.carries[id.index()].next = number;
        built.carries.push(id);
        self.as_type(self.carries[id.index()].last, ty)
    }

    /// Reads one iteration of `lp` into the open body, to be run on the condition `entered`.
    fn read_body(&mut self, lp: Loop, entered: Node) -> Result<()> {
        let (func, forest) = (self.func, self.source.forest);
        let mut masks = Masks::new(lp, forest.header(lp), entered);
        self.exits.iter_mut().for_each(Vec::clear);
        let certain = self.certain_loads.get(&lp).cloned().unwrap_or_default();
        for &block in forest.blocks(lp) {
            match forest.loop_of(block).expect("the block is in a loop") {
                own if own == lp => {}
                inner if forest.header(inner) == block && forest.parent(inner) == Some(lp) => {
                    let guard = self.block_mask(&mut masks, block)?;
                    self.read_loop(inner, guard)?;
                    continue;
                }
                _ => continue,
            }
            let mask = self.block_mask(&mut masks, block)?;
            for inst in func.insts(block) {
                self.work += 1;
                if self.work > MAX_WORK {
                    return Err(Refusal::TooLarge);
                }
                self.graph.origin = func.inst(inst).details.origin;
                let node = match func.inst(inst).op {
                    Op::Phi if block == forest.header(lp) => continue,
                    Op::Phi => Some(self.merge(&mut masks, inst, block)?),
                    Op::Br | Op::CondBr | Op::Switch => None,
                    _ if certain.contains(&inst) => self.instruction(inst, entered)?,
                    _ => self.instruction(inst, mask)?,
                };
                self.values.extend(node.map(|node| (inst, node)));
            }
            self.note_exits(&mut masks, block)?;
        }
        Ok(())
    }
}
