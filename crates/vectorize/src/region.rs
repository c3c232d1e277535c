//! A loop nest as the vectoriser sees it: counted loops whose bodies are lists of accesses and
//! inner loops, with every branch turned into a mask and every induction into a multiple of a
//! counter. It names IR values but does not change them.

pub mod lanes;
#[cfg(test)]
mod parse;
mod print;
pub mod recurrence;
pub mod refusal;
mod verify;

use crate::expr::{AccessId, CarryId, Depth, Graph, Kind, Node, Poly};
use heliac_ir::{Block, Id, LoopHints, MdId, Origin, Type, Value};
use heliac_opt::expect::Trips;
use smallvec::SmallVec;

/// The most loops that may surround one place in a nest.
pub const MAX_DEPTH: Depth = 7;
/// A copy or a fill of up to this many bytes is no reason to use the vector unit, which may be off.
pub const SMALL_BLOCK: i128 = 64;

#[derive(Clone, Debug)]
pub struct Access {
    /// The instructions that it stands for.
    pub insts: SmallVec<[Value; 1]>,
    pub origin: Origin,
    pub address: Poly,
    /// The condition on which an iteration makes the access.
    pub mask: Node,
    pub ty: Type,
    pub align: u32,
    /// Its type, for alias analysis.
    pub tag: Option<MdId>,
    /// What is loaded or stored.
    pub value: Node,
    pub is_store: bool,
    /// It was moved out of a loop, past that loop's other accesses.
    pub left_loop: bool,
    /// It also stands for an access that the source makes on the other side of other stores.
    pub is_merged: bool,
}

impl Access {
    pub fn bytes(&self) -> i64 {
        self.ty.store_size() as i64
    }

    /// Whether the two are a constant distance apart, and overlap.
    pub fn shares_bytes(&self, other: &Self) -> bool {
        let ahead = self.address.offset_from(&other.address);
        ahead.is_some_and(|ahead| ahead < other.bytes() && -ahead < self.bytes())
    }
}

#[derive(Clone, Debug)]
pub struct Carry {
    pub ty: Type,
    pub origin: Origin,
    pub initial: Node,
    /// The variable at the start of an iteration, at its end, and after the loop.
    pub current: Node,
    pub next: Node,
    pub last: Node,
}

#[derive(Clone, Debug)]
pub enum Step {
    Access(AccessId),
    Loop(Box<RegionLoop>),
}

#[derive(Clone, Debug)]
pub struct RegionLoop {
    /// Names the loop in a plan.
    pub header: Block,
    pub depth: Depth,
    pub origin: Origin,
    pub hints: LoopHints,
    /// The condition on which it runs.
    pub guard: Node,
    /// At least 1, if it runs.
    pub trips: Node,
    pub expected: Trips,
    /// Its iterations are in another order than the source's, which must be shown to be safe.
    pub is_reordered: bool,
    /// How many of its iterations one of the source's makes.
    pub rerolled: u32,
    /// The loop that it was rerolled from, if that has no variables.
    pub unrolled: Option<Box<RegionLoop>>,
    pub carries: Vec<CarryId>,
    /// Its two sums, if they take turns: the first's next value is then that of both.
    pub pair: Option<[CarryId; 2]>,
    pub body: Vec<Step>,
}

impl RegionLoop {
    pub fn children(&self) -> impl Iterator<Item = &Self> {
        loops_of(&self.body)
    }

    pub fn is_innermost(&self) -> bool {
        self.children().next().is_none()
    }

    /// The accesses that are in no inner loop.
    pub fn accesses(&self) -> impl Iterator<Item = AccessId> + '_ {
        accesses_of(&self.body)
    }
}

pub fn loops_of(body: &[Step]) -> impl Iterator<Item = &RegionLoop> {
    body.iter().filter_map(|step| if let Step::Loop(inner) = step { Some(&**inner) } else { None })
}

pub fn accesses_of(body: &[Step]) -> impl Iterator<Item = AccessId> + '_ {
    body.iter().filter_map(|step| if let Step::Access(id) = step { Some(*id) } else { None })
}

/// Choices in how a nest is read, each of which may or may not pay.
#[derive(Clone, PartialEq, Eq, Debug, Default)]
pub struct Variant {
    /// Inner loops of at most this many iterations are unrolled completely.
    pub unroll_up_to: u32,
    /// Loops that continue where their only inner loop stopped, and become part of it.
    pub merged: Vec<Block>,
    /// Loops that change places with their only inner loop.
    pub interchanged: Vec<Block>,
    /// Loops that run from their last iteration to their first.
    pub reversed: Vec<Block>,
    /// Offsets that are added to narrow data are taken to be small, after a run-time check.
    pub small_offsets: bool,
}

/// How a nest is attached to its function.
#[derive(Clone, Copy, Debug)]
pub struct Boundary {
    pub preheader: Block,
    pub header: Block,
    pub latch: Block,
    pub exit: Block,
}

#[derive(Clone, Debug)]
pub struct Region {
    pub boundary: Boundary,
    pub variant: Variant,
    /// The outermost loop, with what was moved out of it.
    pub body: Vec<Step>,
    pub accesses: Vec<Access>,
    pub carries: Vec<Carry>,
    /// The phis of the exit block, with their types and values.
    pub results: Vec<(Value, Type, Node)>,
    /// The conditions on which an iteration leaves before its end, if the nest is one loop.
    pub exits: Vec<Node>,
    /// The phis of the header, with their types and values, if the nest is one loop that the
    /// source's own can take over from at the start of any iteration.
    pub state: Option<Vec<(Value, Type, Node)>>,
    /// Conditions that must be checked before the nest is entered.
    pub assumptions: Vec<Node>,
    /// Some of those are about the offsets of narrow data.
    pub has_small_offsets: bool,
    /// The loops that were unrolled completely.
    pub unrolled: Vec<Block>,
}

impl Region {
    pub fn access(&self, id: AccessId) -> &Access {
        &self.accesses[id.index()]
    }

    pub fn carry(&self, id: CarryId) -> &Carry {
        &self.carries[id.index()]
    }

    pub fn root(&self) -> &RegionLoop {
        loops_of(&self.body).next().expect("a nest has a loop")
    }

    /// Every loop with the loops around it, outermost first; a loop comes before those in it.
    pub fn paths(&self) -> Vec<Vec<&RegionLoop>> {
        let mut paths = vec![vec![self.root()]];
        let mut next = 0;
        while let Some(path) = paths.get(next).cloned() {
            let children = path[path.len() - 1].children();
            paths.extend(children.map(|child| [&path[..], &[child]].concat()));
            next += 1;
        }
        paths
    }

    pub fn find(&self, header: Block) -> Option<&RegionLoop> {
        self.paths().into_iter().filter_map(|mut path| path.pop()).find(|lp| lp.header == header)
    }

    /// The nodes that the accesses and inner loops of `body` need.
    pub fn roots_of(&self, body: &[Step]) -> Vec<Node> {
        let mut roots = Vec::new();
        for access in accesses_of(body).map(|id| self.access(id)).filter(|a| a.is_store) {
            roots.extend([access.value, access.mask].into_iter().chain(access.address.atoms()));
        }
        for inner in loops_of(body) {
            roots.extend([inner.guard, inner.trips]);
            let carries = inner.carries.iter().map(|&id| self.carry(id));
            roots.extend(carries.flat_map(|carry| [carry.initial, carry.next]));
            roots.extend(self.roots_of(&inner.body));
        }
        roots
    }

    /// Whether an access or an inner loop of `lp` depends on a variable that `lp` carries.
    pub fn body_reads_variables(&self, graph: &Graph, lp: &RegionLoop) -> bool {
        let own = lp.accesses().map(|id| self.access(id).value);
        let is_variable = |node| lp.carries.iter().any(|&id| self.carry(id).current == node);
        !lp.carries.is_empty()
            && graph.reachable(own.chain(self.roots_of(&lp.body))).into_iter().any(is_variable)
    }

    /// The most bytes that it stores, if all it does is to copy and to fill.
    pub fn bytes_moved(&self, graph: &Graph) -> Option<i128> {
        if !self.exits.is_empty() {
            return None;
        }
        let mut total: i128 = 0;
        for path in self.paths() {
            let times =
                path.iter().map(|lp| graph.range(lp.trips).high).fold(1, i128::saturating_mul);
            let lp = path[path.len() - 1];
            if !lp.carries.is_empty() {
                return None;
            }
            for store in lp.accesses().map(|id| self.access(id)).filter(|access| access.is_store) {
                let is_moved = matches!(graph.kind(store.value), Kind::Load(..));
                if !is_moved && graph.depth(store.value) != 0 {
                    return None;
                }
                total = total.saturating_add(times.saturating_mul(store.bytes().into()));
            }
        }
        Some(total)
    }

    /// A call that the nest makes.
    pub fn call(&self, graph: &Graph) -> Option<Node> {
        self.nodes(graph).into_iter().find(|&node| matches!(graph.kind(node), Kind::Call(_)))
    }

    /// Every node that the nest computes.
    pub fn nodes(&self, graph: &Graph) -> Vec<Node> {
        let results = self.results.iter().map(|result| result.2).chain(self.exits.iter().copied());
        graph.reachable(self.roots_of(&self.body).into_iter().chain(results))
    }
}
