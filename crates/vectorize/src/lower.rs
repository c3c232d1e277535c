//! Makes the vector program for a region and a plan.
//!
//! Values are made on demand, from the stores and the carried variables backwards. Each goes in
//! the outermost loop that it can, and is made once for all the copies of a body in which it is
//! the same. That is what keeps accumulators in registers and shares loads between jammed copies.

mod access;
mod complex;
mod conditions;
mod elementary;
mod exits;
mod fields;
mod float;
mod flush;
mod lanes;
mod limits;
mod loops;
mod patch;
mod periodic;
mod products;
mod program;
mod records;
mod reduce;
mod results;
pub mod rules;
mod scalar;
mod scattered;
mod sequenced;
mod serial;
mod shuffled;
mod spaced;
mod sums;
mod widths;

pub use flush::{FLUSH_FLAGS, branch_on_flush, status_after};
pub use program::{Frequencies, Program};

use crate::depend::Safety;
use crate::depend::subnormals::Recovery;
use crate::expr::rules::{Name, Operand};
use crate::expr::{AccessId, Depth, Depths, Graph, Kind, Node, Poly};
use crate::region::lanes::Plan;
use crate::region::refusal::{Refusal, Result};
use crate::region::{MAX_DEPTH, Region, Step, accesses_of};
use heliac_ir::{Block, Builder, FnAttrs, Function, Intrinsic, Mve, Origin, Type, Value};
use heliac_opt::Options;
use heliac_opt::expect::Trips;
use heliac_target::{TargetModel, VectorUnit};
use rustc_hash::{FxHashMap, FxHashSet};
use std::rc::Rc;

/// Which copy of a body: how many iterations ahead it is in the loop at each depth.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug, Default)]
struct Ahead([u8; MAX_DEPTH + 1]);

impl Ahead {
    /// The first copy in which a value that varies only with `loops` is the same.
    fn only(mut self, loops: Depths) -> Self {
        (0..=MAX_DEPTH).filter(|&depth| !loops.has(depth)).for_each(|depth| self.0[depth] = 0);
        self
    }

    fn with(mut self, depth: Depth, iterations: u32) -> Self {
        self.0[depth] = iterations as u8;
        self
    }
}

/// The lanes that a register holds. Values of twice the lane width take two registers, of the even
/// and of the odd lanes, which is the order that widening and narrowing instructions use.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
enum Part {
    Whole,
    Even,
    Odd,
    /// All the lanes, with so many bits each, on a unit that takes vectors of any size.
    Sized(u32),
}

const HALVES: [Part; 2] = [Part::Even, Part::Odd];

/// What is asked of a node.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
enum Form {
    Scalar(Type),
    /// Part of so many lanes across the loop at a depth.
    Vector {
        across: Depth,
        lanes: u32,
        part: Part,
        demand: Demand,
    },
}

/// What the lanes are to hold of a node.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
enum Demand {
    /// So many of its low bits.
    LowBits(u32),
    /// The same, as the operand of an addition that may absorb it.
    Addend(u32),
    HighWord,
    /// All of a condition or of a floating-point number.
    Whole,
    /// Its product with the number of the lane's iteration.
    Multiples,
    /// The offsets of records that have so many bytes between them.
    SpacedOffsets {
        field: i64,
        shift: u32,
    },
}

/// The registers of a carried variable: one, or the two halves.
type Held = smallvec::SmallVec<[Value; 2]>;

/// What a body has computed so far.
#[derive(Clone)]
struct Known {
    values: FxHashMap<(Node, Form, Ahead), Result<Value>>,
    polys: FxHashMap<(Poly, Ahead), Value>,
    loads: FxHashMap<access::LoadKey, Value>,
}

impl Default for Known {
    fn default() -> Self {
        const USUAL_VALUES: usize = 48;
        let values = FxHashMap::with_capacity_and_hasher(USUAL_VALUES, Default::default());
        Self { values, polys: FxHashMap::default(), loads: FxHashMap::default() }
    }
}

/// A body that is being written.
#[derive(Default)]
struct Scope {
    /// Where its next instruction goes.
    block: Option<Block>,
    /// The preheader and the header of its loop.
    entry: Option<(Block, Block)>,
    /// The number of the first iteration, and how many each pass does.
    progress: Option<(Node, u32)>,
    /// The iterations that it does, if it cannot be left early.
    iterations: Option<Node>,
    /// How far ahead each of its copies is.
    copies: Vec<u32>,
    frequency: Trips,
    /// It has no inner loop.
    is_one_run: bool,
    known: Known,
    held: FxHashMap<(Node, Ahead), Held>,
    /// Phis, with what each pass adds to them.
    inductions: Vec<(Value, Value)>,
}

/// The vector loop that is being written.
#[derive(Clone, Copy)]
struct Lanes {
    depth: Depth,
    count: u32,
    /// If it is predicated: the iterations that are left, and the mask of their lanes.
    left: Option<(Value, Value)>,
}

#[derive(Clone, Copy)]
enum Cursor {
    Scope(Depth),
    Block(Block),
}

/// What the code is made from.
#[derive(Clone, Copy)]
pub struct Design<'a> {
    pub region: &'a Region,
    pub plan: &'a Plan,
    pub safety: &'a Safety,
    pub target: &'a dyn TargetModel,
    pub unit: VectorUnit,
    pub options: &'a Options,
}

struct Lowerer<'a> {
    func: &'a mut Function,
    graph: &'a mut Graph,
    region: &'a Region,
    design: Design<'a>,
    /// What stands in `func` for each input of the region.
    stand_ins: &'a FxHashMap<Value, Value>,
    scopes: Vec<Scope>,
    cursor: Cursor,
    copy: Ahead,
    lanes: Option<Lanes>,
    origin: Origin,
    /// Inside the remainder of a jammed loop, which gets the smallest code.
    is_remainder: bool,
    /// The loads that something uses.
    live: FxHashSet<AccessId>,
    /// How often each node is an operand.
    uses: FxHashMap<Node, u32>,
    /// For each access, the accesses that no loop separates from it.
    runs: FxHashMap<AccessId, Rc<[AccessId]>>,
    /// Whether a node can be computed in lanes of so many bits.
    narrow: FxHashMap<(Node, u32), bool>,
    /// The operands of each view of a node, in lanes of so many bits.
    views: FxHashMap<(Name, Node, u32), Option<Vec<Operand>>>,
    last_block: Block,
    frequencies: Frequencies,
    forms: Vec<&'static str>,
    is_plain: bool,
    has_single_pass: bool,
    /// Some value differs between lanes, but not between passes.
    has_repeating: bool,
    /// The lanes are the copies of a jammed loop, whose variables are held as scalars.
    are_copies_lanes: bool,
    /// In a vector loop that tests for flushes, the stores that wait for the test.
    deferred: Option<Vec<heliac_ir::Inst>>,
    patches: Vec<elementary::Patch>,
    /// The body's accesses are not those whose dependences are known, so every load is ordered.
    loads_come_first: bool,
    serial: serial::Serial,
    /// The blocks that leave for the source's loop, with the values of its phis.
    handovers: Vec<(Block, Vec<Value>)>,
}

/// `attrs` are those of the function that holds the region.
pub fn lower(graph: &mut Graph, design: Design, attrs: &FnAttrs) -> Result<Program> {
    let (mut func, inputs, stand_ins) = program::empty_function(graph, attrs);
    let (start, fallback) = (func.add_block(), func.add_block());
    let region = design.region;
    let loaded = |node| if let Kind::Load(id, _) = graph.kind(node) { Some(id) } else { None };
    let nodes = region.nodes(graph);
    let live = nodes.iter().copied().filter_map(loaded).collect();
    let mut uses = FxHashMap::with_capacity_and_hasher(nodes.len(), Default::default());
    for operand in
        nodes.iter().flat_map(|&node| graph.operands(node)).chain(region.roots_of(&region.body))
    {
        *uses.entry(graph.bare(operand)).or_default() += 1;
    }
    let mut runs = FxHashMap::default();
    for path in region.paths() {
        for run in path[path.len() - 1].body.split(|step| matches!(step, Step::Loop(_))) {
            let run: Rc<[AccessId]> = accesses_of(run).collect();
            runs.extend(run.iter().map(|&id| (id, run.clone())));
        }
    }
    let outside =
        Scope { block: Some(start), copies: vec![0], frequency: Trips::ONCE, ..Scope::default() };
    let mut lowerer = Lowerer {
        func: &mut func,
        graph,
        region,
        design,
        stand_ins: &stand_ins,
        scopes: vec![outside],
        cursor: Cursor::Scope(0),
        copy: Ahead::default(),
        lanes: None,
        origin: region.root().origin,
        is_remainder: false,
        live,
        uses,
        runs,
        narrow: FxHashMap::default(),
        views: FxHashMap::default(),
        last_block: start,
        frequencies: vec![(start, Trips::ONCE)],
        forms: Vec::new(),
        is_plain: true,
        has_single_pass: false,
        has_repeating: false,
        are_copies_lanes: false,
        deferred: None,
        patches: Vec::new(),
        loads_come_first: false,
        serial: serial::Serial::default(),
        handovers: Vec::new(),
    };
    lowerer.check(fallback)?;
    let status = lowerer.clear_flush_flags();
    lowerer.body(&region.body)?;
    let results = region.results.iter().map(|&(_, ty, node)| lowerer.typed(node, ty));
    let results: Vec<Value> = results.collect::<Result<_>>()?;
    if let Some(status) = status {
        lowerer.restore_flush_flags(status, &results, fallback);
    }
    let end = lowerer.block(0);
    let last = program::close(lowerer.func, end, &results);
    program::close(lowerer.func, fallback, &[]);
    lowerer.write_patches();
    if design.safety.recovery == Recovery::Patch {
        lowerer.patch_flushes()?;
    }
    let handover = lowerer.join_handovers();
    let Lowerer { frequencies, forms, is_plain, has_single_pass, .. } = lowerer;
    let end = func.block_of(last).expect("the program returns");
    Ok(Program {
        func,
        inputs,
        end,
        fallback,
        handover,
        frequencies,
        forms,
        is_plain,
        has_single_pass,
    })
}

impl Lowerer<'_> {
    fn check(&mut self, fallback: Block) -> Result<()> {
        let mut pending = self.design.safety.checks.clone();
        pending.reverse();
        while let Some(check) = pending.pop() {
            if let (Kind::And, [first, second, _]) = self.graph.get(check) {
                pending.extend([second, first]);
                continue;
            }
            let holds = self.typed(check, Type::I1)?;
            let next = self.new_block(Trips::ONCE);
            self.b().cond_br(holds, next, fallback);
            self.scopes[0].block = Some(next);
        }
        Ok(())
    }

    fn body(&mut self, steps: &[Step]) -> Result<()> {
        let is_access = |step: &Step| matches!(step, Step::Access(_));
        for run in steps.chunk_by(|a, b| is_access(a) && is_access(b)) {
            match &run[0] {
                Step::Loop(inner) => self.nested_loop(inner)?,
                Step::Access(_) => self.accesses(&accesses_of(run).collect::<Vec<_>>())?,
            }
        }
        Ok(())
    }

    fn depth(&self) -> Depth {
        self.scopes.len() - 1
    }

    fn block(&self, depth: Depth) -> Block {
        self.scopes[depth].block.expect("an open scope has a block")
    }

    fn new_block(&mut self, frequency: Trips) -> Block {
        self.last_block = self.func.add_block_after(self.last_block);
        self.frequencies.push((self.last_block, frequency));
        self.last_block
    }

    /// Every copy of the open body.
    fn copies(&self) -> Vec<Ahead> {
        let mut all = vec![Ahead::default()];
        for (depth, scope) in self.scopes.iter().enumerate() {
            let each = |copy: &Ahead| {
                scope.copies.iter().map(|&by| copy.with(depth, by)).collect::<Vec<_>>()
            };
            all = all.iter().flat_map(each).collect();
        }
        all
    }

    fn b(&mut self) -> Builder<'_> {
        let block = match self.cursor {
            Cursor::Scope(depth) => self.block(depth),
            Cursor::Block(block) => block,
        };
        let mut builder = Builder::at_end(self.func, block);
        builder.origin = self.origin;
        builder
    }

    fn at<T>(&mut self, cursor: Cursor, write: impl FnOnce(&mut Self) -> T) -> T {
        let saved = (std::mem::replace(&mut self.cursor, cursor), self.origin, self.copy);
        let result = write(self);
        (self.cursor, self.origin, self.copy) = saved;
        result
    }

    /// The value of `node` in a form, which `make` writes if this is the first demand for it.
    fn remembered(
        &mut self,
        node: Node,
        form: Form,
        make: impl FnOnce(&mut Self) -> Result<Value>,
    ) -> Result<Value> {
        let depth = self.graph.depth(node);
        let key = (node, form, self.copy.only(self.graph.varies(node)));
        if let Some(&known) = self.scopes[depth].known.values.get(&key) {
            return known;
        }
        // One form may be tried by way of another, which must not come back to it.
        let unfinished = Err(self.lacks("this operation", node));
        self.scopes[depth].known.values.insert(key, unfinished);
        let made = self.at(Cursor::Scope(depth), |this| {
            this.copy = key.2;
            if depth > 0 && this.graph.origin_of(node) != Origin::default() {
                this.origin = this.graph.origin_of(node);
            }
            this.graph.origin = this.origin;
            make(this)
        });
        self.scopes[depth].known.values.insert(key, made);
        made
    }

    fn held(&self, node: Node) -> Held {
        let key = (self.graph.bare(node), self.copy.only(self.graph.varies(node)));
        self.scopes[self.graph.depth(node)].held[&key].clone()
    }

    fn hold(&mut self, node: Node, copy: Ahead, held: Held) {
        let key = (node, copy.only(self.graph.varies(node)));
        self.scopes[self.graph.depth(node)].held.insert(key, held);
    }

    fn is_used_once(&self, node: Node) -> bool {
        self.uses.get(&self.graph.bare(node)).is_none_or(|&count| count == 1)
    }

    fn lacks(&self, what: &'static str, node: Node) -> Refusal {
        Refusal::NoInstruction(what, self.graph.origin_of(node))
    }

    fn note(&mut self, form: &'static str) {
        if !self.forms.contains(&form) {
            self.forms.push(form);
        }
    }

    /// A Helium intrinsic, whose last operands are the constants `modes`.
    fn mve(&mut self, op: Mve, operands: &[Value], modes: &[u32], ty: Type) -> Value {
        self.mve_where(op, operands, modes, None, ty)
    }

    fn mve_where(
        &mut self,
        op: Mve,
        operands: &[Value],
        modes: &[u32],
        mask: Option<Value>,
        ty: Type,
    ) -> Value {
        let mut args = operands.to_vec();
        args.extend(modes.iter().map(|&mode| self.func.int(Type::I32, mode.into())));
        args.extend(mask);
        let intrinsic =
            if mask.is_some() { Intrinsic::MvePredicated(op) } else { Intrinsic::Mve(op) };
        self.b().intrinsic(intrinsic, &args, ty)
    }
}
