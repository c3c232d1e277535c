//! Whether what the code holds for a variable is what the source gives it at a position.
//!
//! The front end's optimiser moves instructions past records, drops records with their blocks, and
//! removes stores. None of that can be told from its output. So the driver adds an [`outline`] of
//! each function as it was written. The [`versions`] of a variable follow from that, one at each
//! position. A value is shown only if its version is that of the instruction's position: [`records`]
//! finds the version of each record, and [`memory`] that of a variable in the frame.

mod exact;
mod extract;
mod memory;
mod outline;
mod records;
mod stores;
mod versions;

pub use extract::add_outlines;
pub(super) use stores::Code;

use super::{scope_of, size_in_bits};
use heliac_analysis::LoopForest;
use heliac_ir::{
    Binding, Block, Function, MdId, ModuleInfo, Op, SourceLoc, StateId, Value, Variable,
    VariableId, Variables, Viewpoint,
};
use memory::Cells;
use outline::{Outline, Position};
use records::Labels;
use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;
use std::ops::Range;
use std::rc::Rc;
use std::sync::Arc;
use versions::Versions;

/// Longer chains of scopes or of inlined calls, which may be circular, are cut.
const MOST_DEPTH: usize = 512;

type Bits = Range<u32>;
const ALL_BITS: Bits = 0..u32::MAX;

/// Where an instruction is, in the function of some variable.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Place {
    position: Position,
    /// It belongs to a call at that position, which has been inlined.
    is_inside_call: bool,
}

impl Place {
    const ENTRY: Self = Self { position: Position::ENTRY, is_inside_call: false };
}

/// A location's position in each function around it, innermost first, with the call of that function.
type Frames = SmallVec<[(Option<MdId>, Position); 2]>;

/// The outlines of one function and of those inlined into it.
struct Source<'a> {
    module: &'a ModuleInfo,
    variables: &'a Variables,
    /// Those of the function as it was read.
    loops: Arc<LoopForest>,
    /// The location of the prologue.
    start: Option<MdId>,
    of_function: FxHashMap<MdId, Option<Rc<Outline>>>,
    /// Each variable's outline and its number there.
    outlines: FxHashMap<VariableId, (Rc<Outline>, usize)>,
    frames: FxHashMap<MdId, Frames>,
    /// By the variable's node, which its inlined copies share.
    versions: FxHashMap<(MdId, Bits), Rc<Versions>>,
    /// The blocks and the locations of stores that have left their loops.
    sunk: FxHashSet<(Block, MdId)>,
}

impl<'a> Source<'a> {
    fn new(module: &'a ModuleInfo, func: &Function, variables: &'a Variables) -> Self {
        let start = func.origin.source.map(|loc| loc.node);
        let (of_function, outlines, frames, versions, sunk) = Default::default();
        let mut this = Self {
            module,
            variables,
            loops: LoopForest::new(variables.original()),
            start,
            of_function,
            outlines,
            frames,
            versions,
            sunk,
        };
        for (id, Variable { node, .. }) in variables.all() {
            let Some(outline) = this.outline_around(node) else { continue };
            this.outlines
                .extend(outline.number_of(module.node(node)).map(|number| (id, (outline, number))));
        }
        this.find_sunk_stores();
        this
    }

    /// The outline of the function that a variable or a location is in.
    fn outline_around(&mut self, node: MdId) -> Option<Rc<Outline>> {
        let module = self.module;
        let scopes = std::iter::successors(Some(node), |&inner| scope_of(module, inner));
        let function = scopes.take(MOST_DEPTH).find(|&id| module.node(id).is("DISubprogram"))?;
        let find = || Outline::find(module, function).map(Rc::new);
        self.of_function.entry(function).or_insert_with(find).clone()
    }

    /// How many loops of the source a location is in, with those around its inlined calls.
    fn loop_depth(&mut self, location: MdId) -> u32 {
        let module = self.module;
        let nodes =
            std::iter::successors(Some(location), |&node| module.node(node).child("inlinedAt"));
        let depth = |node| self.outline_around(node)?.depth_at(Position::of(module.node(node)));
        nodes.take(MOST_DEPTH).filter_map(depth).sum()
    }

    /// A store that is moved to a loop's exit keeps its position, but no variable has its value there.
    fn find_sunk_stores(&mut self) {
        let func = self.variables.original();
        let exits =
            Vec::from_iter(self.loops.loops().flat_map(|own| self.loops.exit_edges(func, own)));
        let location = |inst: Value| Some(func.inst(inst).details.origin.source?.node);
        for (from, exit) in exits {
            let Some(inside) = location(func.terminator(from)).map(|node| self.loop_depth(node))
            else {
                continue;
            };
            let is_first = |&inst: &Value| {
                matches!(func.inst(inst).op, Op::Store(_)) || !func.inst(inst).has_side_effects()
            };
            let stores = func
                .insts(exit)
                .take_while(is_first)
                .filter(|&inst| func.inst(inst).has_side_effects());
            for node in stores.filter_map(location) {
                if inside > 0 && self.loop_depth(node) >= inside {
                    self.sunk.insert((exit, node));
                }
            }
        }
    }

    fn is_sunk(&self, loc: SourceLoc) -> bool {
        self.variables
            .block(loc.state.0)
            .is_some_and(|block| self.sunk.contains(&(block, loc.node)))
    }

    fn bits_of(&self, binding: &Binding) -> Option<Bits> {
        let all =
            || Some(0..size_in_bits(self.module, self.variables.variable(binding.variable).node)?);
        binding.fragment.clone().or_else(all)
    }

    /// `None` if the variable is not outlined.
    fn versions(&mut self, id: VariableId, bits: Bits) -> Option<Rc<Versions>> {
        let (outline, number) = self.outlines.get(&id)?;
        let key = (self.variables.variable(id).node, bits.clone());
        let new = || Rc::new(Versions::new(outline.clone(), *number, bits));
        Some(self.versions.entry(key).or_insert_with(new).clone())
    }

    fn frames_of(&mut self, location: MdId) -> &Frames {
        let module = self.module;
        self.frames.entry(location).or_insert_with(|| {
            let outer = |&node: &MdId| module.node(node).child("inlinedAt");
            let nodes = std::iter::successors(Some(location), outer).take(MOST_DEPTH);
            nodes.map(|node| (outer(&node), Position::of(module.node(node)))).collect()
        })
    }

    /// Whether a location is outside the inlined call that a variable belongs to.
    fn is_outside(&mut self, location: MdId, id: VariableId) -> bool {
        let call = self.variables.variable(id).inlined_at;
        self.frames_of(location).iter().all(|frame| frame.0 != call)
    }

    /// `None` if the location is outside the variable's function, or has no line there.
    fn place(&mut self, location: MdId, id: VariableId) -> Option<Place> {
        let call = self.variables.variable(id).inlined_at;
        if Some(location) == self.start {
            return call.is_none().then_some(Place::ENTRY);
        }
        let frames = self.frames_of(location);
        let depth = frames.iter().position(|frame| frame.0 == call)?;
        let position = frames[depth].1;
        (position.line != 0).then_some(Place { position, is_inside_call: depth > 0 })
    }
}

pub(super) struct Assignments<'a> {
    source: Source<'a>,
    labels: Labels,
    /// For each binding that gives a variable's address, by [`identity`].
    cells: FxHashMap<usize, Cells>,
    /// Whether each binding that has been asked for is [`exact`].
    is_exact: FxHashMap<usize, bool>,
}

/// Equal bindings are stored once.
fn identity(binding: &Binding) -> usize {
    std::ptr::from_ref(binding).addr()
}

impl<'a> Assignments<'a> {
    pub fn new(module: &'a ModuleInfo, variables: &'a Variables, code: &Code<'_>) -> Self {
        let mut source = Source::new(module, code.selected, variables);
        let labels = Labels::new(&mut source);
        let homes = variables.all().flat_map(|(id, _)| variables.homes(id));
        let cells = homes
            .filter_map(|home| Some((identity(home), Cells::new(&mut source, code, home)?)))
            .collect();
        Self { source, labels, cells, is_exact: FxHashMap::default() }
    }

    /// Whether a record's value is that of its variable at a location.
    pub fn is_current(&mut self, binding: &Binding, loc: SourceLoc) -> bool {
        let is_exact = self.is_exact.entry(identity(binding));
        *is_exact.or_insert_with(|| exact::is_exact(&mut self.source, binding))
            && !self.source.is_sunk(loc)
            && self.labels.is_current(&mut self.source, binding, loc.node)
    }

    pub fn viewpoint(&self, value: Value, state: StateId) -> Viewpoint {
        let Source { variables, loops, .. } = &self.source;
        let innermost = loops.loop_of_value(variables.original(), value);
        let around = innermost.into_iter().flat_map(|inner| loops.ancestors(inner));
        let is_left = |&own: &_| variables.block(state).is_some_and(|at| !loops.contains(own, at));
        Viewpoint {
            copies: variables.copies(state),
            loops_left: around.filter(is_left).count() as u32,
        }
    }

    /// The bits of a variable that its home holds as they should be at a row. `None` for all.
    pub fn current_bits(&self, home: &Binding, row: usize) -> Option<Vec<Bits>> {
        self.cells.get(&identity(home))?.current(row)
    }
}
