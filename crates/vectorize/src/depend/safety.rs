//! What a plan's edges add up to: the checks before it runs, and the order that its code must keep.

use super::subnormals::{Flushes, Recovery};
use super::{Edge, Order};
use crate::expr::{AccessId, Graph, Kind, Node, Printer};
use crate::region::Region;
use crate::region::lanes::Plan;
use crate::region::refusal::{Refusal, Result};
use rustc_hash::FxHashSet;
use std::rc::Rc;

const MAX_CHECKS: usize = 24;
/// So many overlap checks take longer than a vector of one to three lanes saves.
const MANY_CHECKS: usize = 3;
const MAX_PASS_TESTS: usize = 6;

#[derive(Clone, Debug, Default)]
pub struct Safety {
    pub(super) edges: Rc<[Edge]>,
    /// What must hold when the nest is entered.
    pub checks: Vec<Node>,
    /// How many of those are about overlap.
    pub overlap_checks: usize,
    /// One is between the loads and stores of one array, so that sound callers may fail it.
    pub is_doubtful: bool,
    /// A call that works in place fails one, and another plan could serve it.
    pub excludes_updates: bool,
    /// The accesses that a store of the nest may overwrite.
    pub ordered: FxHashSet<AccessId>,
    /// On each of these a pass is left to the source's loop, before it stores anything.
    pub exits: Vec<Node>,
    /// The stores that must be made from the highest address down.
    pub descending: FxHashSet<AccessId>,
    /// The accesses that must be made one lane at a time, in the source's order.
    pub sequenced: FxHashSet<AccessId>,
    /// The loops in which a load may read what the pass before has stored.
    pub recurrent: FxHashSet<heliac_ir::Block>,
    /// The iterations of the vector loop can be numbered in 16 bits.
    pub is_short: bool,
    /// The stores that may overwrite what the nest loads.
    pub(super) overwriting: FxHashSet<AccessId>,
    pub flushes: Rc<Flushes>,
    pub recovery: Recovery,
}

/// The calls that fail a plan's checks, and that deserve vector code of their own.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum SecondCopy {
    /// Those in which parts of one array meet. There may be none.
    ForOverlaps,
    /// Those that work in place, which are common.
    ForUpdates,
}

impl Safety {
    /// That of scalar code, which has only the source's own exits.
    pub fn of_source(region: &Region) -> Self {
        Self { exits: region.exits.clone(), ..Self::default() }
    }

    pub(super) fn new(region: &Region, edges: impl Iterator<Item = Result<Edge>>) -> Result<Self> {
        let (checks, exits) = (region.assumptions.clone(), region.exits.clone());
        let (mut safety, mut all) = (Self { checks, exits, ..Self::default() }, Vec::new());
        for edge in edges {
            let edge = edge?;
            safety.add(&edge);
            all.push(edge);
            if safety.checks.len() > MAX_CHECKS
                || safety.exits.len() > region.exits.len() + MAX_PASS_TESTS
            {
                return Err(Refusal::TooManyChecks);
            }
        }
        safety.keep_stores_together(&all);
        Ok(Self { edges: all.into(), ..safety })
    }

    /// The tests of a pass come before its stores, so they cannot wait for one.
    pub(super) fn check_exits(&self, graph: &Graph, region: &Region) -> Result<()> {
        for node in graph.reachable(self.exits.iter().copied()) {
            if let Kind::Load(id, _) = graph.kind(node)
                && self.sequenced.contains(&id)
            {
                let at = region.access(id).origin;
                return Err(Refusal::Dependence { store: at, other: at });
            }
        }
        Ok(())
    }

    /// Stores whose order matters are all made lane by lane if one is.
    fn keep_stores_together(&mut self, edges: &[Edge]) {
        let mut count = 0;
        while count != self.sequenced.len() {
            count = self.sequenced.len();
            for edge in edges.iter().filter(|edge| edge.order == Order::AsWritten) {
                let both = || edge.stores.iter().chain(&edge.others);
                if both().any(|id| self.sequenced.contains(id)) {
                    self.sequenced.extend(both());
                }
            }
        }
    }

    fn add(&mut self, edge: &Edge) {
        match edge.order {
            Order::Any => {}
            Order::AsWritten => self.ordered.extend(&edge.others),
            Order::KeptApart => self.excludes_updates = true,
            Order::LoadsFirst => {
                self.overwriting.extend(&edge.stores);
                self.ordered.extend(&edge.others);
            }
            Order::Descending => self.descending.extend(&edge.stores),
            Order::ByLane => self.sequenced.extend(edge.stores.iter().chain(&edge.others)),
            Order::Tested(meets) => self.exits.push(meets),
        }
        self.recurrent.extend(edge.recurs_in);
        if edge.condition == Graph::TRUE {
            return;
        }
        self.is_doubtful |= edge.is_within_array;
        if !self.checks.contains(&edge.condition) {
            self.checks.push(edge.condition);
            self.overlap_checks += 1;
        }
    }

    /// Whether two stores may meet, and must keep the order of the body.
    pub fn keeps_as_written(&self, a: AccessId, b: AccessId) -> bool {
        let joins = |edge: &Edge, a, b| edge.stores.contains(&a) && edge.others.contains(&b);
        let mut ordered = self.edges.iter().filter(|edge| edge.order == Order::AsWritten);
        ordered.any(|edge| joins(edge, a, b) || joins(edge, b, a))
    }

    pub fn second_copy(&self) -> Option<SecondCopy> {
        if self.is_doubtful {
            return Some(SecondCopy::ForOverlaps);
        }
        self.excludes_updates.then_some(SecondCopy::ForUpdates)
    }

    /// Whether the source's nest stays, for when the vector code cannot be used.
    pub fn needs_scalar_copy(&self) -> bool {
        !self.checks.is_empty() || !self.exits.is_empty() || self.recovery == Recovery::Rerun
    }

    pub fn text(&self, graph: &Graph) -> String {
        let mut printer = Printer::new(graph, &self.checks);
        for edge in self.edges.iter() {
            let line = edge.text(&mut printer);
            printer.line(&line);
        }
        for &check in &self.checks {
            if !self.edges.iter().any(|edge| edge.condition == check) {
                let line = format!("check {}", printer.node(check));
                printer.line(&line);
            }
        }
        if self.recovery != Recovery::Needless {
            printer.line(&format!("after a flush: {:?}", self.recovery).to_lowercase());
        }
        printer.finish()
    }

    /// Where there is a scalar copy anyway, gives it the loops that would not fill four lanes, if
    /// the plan loses when they are short or takes long to check. A lone loop that loses gives it
    /// all those that are no longer than the length at which it does.
    pub fn leave_short_loops(
        &mut self,
        graph: &mut Graph,
        region: &Region,
        plan: &Plan,
        loses: bool,
    ) {
        let Some(lp) = plan.across.and_then(|across| region.find(across.header)) else { return };
        // A plan for a loop that is usually so short was priced with its checks, and gained.
        if !loses && (self.overlap_checks < MANY_CHECKS || lp.expected.typical() < 4.0) {
            return;
        }
        let is_alone = lp.depth == 1 && lp.is_innermost();
        let losing = if loses && is_alone { lp.expected.0[3] as i128 } else { 0 };
        let least = (losing + 1).min(graph.range(lp.trips).high / 2).max(4);
        let least = graph.int(least);
        let fills = graph.at_least(lp.trips, least);
        if self.needs_scalar_copy() && graph.depth(fills) == 0 && graph.kind(fills) == Kind::Not {
            // A trip count can be computed only after the assumptions that it rests on.
            self.checks.insert(region.assumptions.len(), fills);
        }
    }
}
