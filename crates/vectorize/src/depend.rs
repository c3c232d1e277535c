//! Whether a plan may reorder a nest's accesses, and what must be checked before it runs.
//!
//! Code for a plan runs the steps of a body in order, each for all the iterations that are in
//! step, except that it makes loads as late as their first use, and makes *ordered* loads before
//! the first store of their run of accesses. Two sets of accesses are safe under that if
//!
//! - their objects or types differ, or
//! - they lie in different bodies, whose order the plan keeps, or
//! - they advance together, and no iteration touches what another in step with it stores, or
//! - the bytes that they span over the whole nest are disjoint.
//!
//! What cannot be proved becomes a condition, tested once outside the nest. An address that cannot
//! be bounded there is tested in each pass.

mod group;
mod pair;
mod recovery;
mod safety;
pub mod subnormals;

pub use recovery::InPlace;
pub use safety::{Safety, SecondCopy};

use crate::expr::{AccessId, Graph, Kind, Node, Printer};
use crate::lift::Source;
use crate::region::lanes::Plan;
use crate::region::refusal::Result;
use crate::region::{Region, Step};
use group::{Group, Member};
use heliac_ir::Block;
use heliac_opt::collisions::Collisions;
use pair::Pair;
use rustc_hash::FxHashSet;
use smallvec::SmallVec;
use std::cell::RefCell;

/// What code must keep of the order of two groups, once their condition holds.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
enum Order {
    /// They do not meet.
    Any,
    /// The same, although the plan would have allowed them to.
    KeptApart,
    /// The stores of both are made in the order of the body.
    AsWritten,
    /// Each load is made before the first store of its run of accesses.
    LoadsFirst,
    /// The stores of one group are made from the highest address down, so that the later iteration
    /// has the last word.
    Descending,
    /// The accesses are made one lane at a time.
    ByLane,
    /// They do not meet in any pass that vector code makes. On this it leaves for the source's loop.
    Tested(Node),
}

/// A group of stores, and a group of accesses that it may meet.
#[derive(Clone, Debug)]
pub struct Edge {
    stores: SmallVec<[AccessId; 4]>,
    others: SmallVec<[AccessId; 4]>,
    /// How many bytes the first store lies after the first other access, if that is a constant.
    distance: Option<i64>,
    /// On this, the plan may reorder them.
    condition: Node,
    order: Order,
    /// It joins loads and stores of one array.
    is_within_array: bool,
    /// The loop in which a load may read what the pass before has stored.
    recurs_in: Option<Block>,
}

impl Edge {
    fn text(&self, printer: &mut Printer) -> String {
        let names = |ids: &[AccessId]| {
            ids.iter().map(|id| format!("m{}", id.0)).collect::<Vec<_>>().join(" ")
        };
        let mut text = format!("{} -> {}", names(&self.stores), names(&self.others));
        text.extend(self.distance.map(|bytes| format!(", {bytes} bytes apart")));
        text += match self.order {
            Order::Any | Order::KeptApart => ": in any order",
            Order::AsWritten => ": as written",
            Order::LoadsFirst => ": loads first",
            Order::Descending => ": highest first",
            Order::ByLane => ": lane by lane",
            Order::Tested(_) => ": tested in each pass",
        };
        if self.condition != Graph::TRUE {
            text += &format!(" if {}", printer.node(self.condition));
        }
        text
    }
}

/// The accesses of a nest that may meet, whatever the plan.
pub struct Dependences<'a> {
    region: &'a Region,
    groups: Vec<Group<'a>>,
    /// A group of stores, and any group.
    pairs: Vec<(usize, usize)>,
    extents: RefCell<pair::Extents>,
}

impl<'a> Dependences<'a> {
    pub fn new(source: &Source, graph: &Graph, region: &'a Region) -> Self {
        let loaded = |node| if let Kind::Load(id, _) = graph.kind(node) { Some(id) } else { None };
        let live: FxHashSet<AccessId> =
            region.nodes(graph).into_iter().filter_map(loaded).collect();
        let mut groups: Vec<Group> = Vec::new();
        for path in std::iter::once(Vec::new()).chain(region.paths()) {
            let (first, mut run) = (groups.len(), 0);
            for (place, step) in path.last().map_or(&region.body, |lp| &lp.body).iter().enumerate()
            {
                let &Step::Access(id) = step else {
                    run += 1;
                    continue;
                };
                let access = region.access(id);
                let (member, address) =
                    (Member { id, access, place, run }, access.address.without_constant());
                let is_kin =
                    |g: &&mut Group| g.address == address && g.first().is_store == access.is_store;
                match groups[first..].iter_mut().find(is_kin) {
                    _ if !access.is_store && !live.contains(&id) => {}
                    Some(group) => group.members.push(member),
                    None => {
                        let (path, may_be_cut_short) = (path.clone(), !region.exits.is_empty());
                        groups.push(Group {
                            path,
                            address,
                            members: vec![member],
                            may_be_cut_short,
                        })
                    }
                }
            }
        }
        let Source { func, module, forest, .. } = source;
        let root = forest.headed_by(region.boundary.header).expect("the nest's root is a loop");
        let collisions = Collisions::new(func, module, forest, root);
        let are_apart = |(a, b): (Member, Member)| {
            let mut insts =
                a.access.insts.iter().flat_map(|&a| b.access.insts.iter().map(move |&b| (a, b)));
            insts.all(|(a, b)| collisions.are_apart(a, b))
        };
        let mut pairs = Vec::new();
        for (i, stores) in groups.iter().enumerate().filter(|(_, group)| group.first().is_store) {
            for (j, other) in groups.iter().enumerate() {
                if (j >= i || !other.first().is_store) && !stores.pairs(other).all(are_apart) {
                    pairs.push((i, j));
                }
            }
        }
        Self { region, groups, pairs, extents: RefCell::default() }
    }

    /// `kept_apart` picks stores that are to overwrite nothing that the nest loads.
    fn ordering(
        &self,
        graph: &mut Graph,
        plan: &Plan,
        kept_apart: impl Fn(AccessId) -> bool,
    ) -> Result<Safety> {
        let edge = |&(stores, other): &(usize, usize)| {
            let groups = [&self.groups[stores], &self.groups[other]];
            let is_kept_apart = groups[0].members.iter().any(|member| kept_apart(member.id));
            Pair::new(graph, self, plan, groups).edge(is_kept_apart)
        };
        Safety::new(self.region, self.pairs.iter().map(edge))
    }
}
