//! Variables that only keep an element for a later iteration, as filters do to save loads.
//!
//! ```text
//! y0 = y[0]; for (i) { y1 = y[i + 1]; use(y0, y1); y0 = y1; }   =>   use(y[i], y[i + 1])
//! ```
//!
//! Across lanes it is cheaper to load the element again, which is right if nothing has been stored
//! since. The same goes for the last element that such a loop hands out.

use super::Lifter;
use crate::expr::{Graph, Kind, Node};
use crate::prepare::reloads::is_fresh_after;
use crate::region::refusal::Result;
use crate::region::{Access, Boundary, RegionLoop};
use heliac_analysis::{Affine, Loop};
use heliac_ir::{Id, Op, Ordering, Value};

/// How many variables may hand one element on.
const MAX_CHAIN: u32 = 8;

impl Lifter<'_> {
    fn only_reads(&self, lp: Loop) -> bool {
        let (func, forest) = (self.func, self.source.forest);
        forest.is_innermost(lp)
            && self.exits.is_none()
            && forest.insts(func, lp).all(|inst| !func.inst(inst).memory_effects().writes)
    }

    /// The addresses that a value of the loop is loaded from, and a load that every iteration makes.
    fn loaded_from(
        &self,
        value: Value,
        lp: Loop,
        edges: Boundary,
        depth: u32,
    ) -> Option<(Affine, Value)> {
        let (func, evolution) = (self.func, self.source.evolution);
        let is_load = |value: Value| {
            func.op(value) == Some(Op::Load(Ordering::NotAtomic))
                && !func.inst(value).has_side_effects()
        };
        let block = func.block_of(value).filter(|&block| self.source.forest.contains(lp, block))?;
        if is_load(value) {
            return Some((evolution.recurrence(func.args(value)[0], lp)?, value));
        }
        if func.op(value) != Some(Op::Phi) || block != edges.header || depth == MAX_CHAIN {
            return None;
        }
        let [first, next] =
            [edges.preheader, edges.latch].map(|from| func.inst(value).incoming(from));
        let first = first
            .filter(|&first| is_load(first) && is_fresh_after(func, first, edges.preheader))?;
        let (Affine { start, step }, load) = self.loaded_from(next?, lp, edges, depth + 1)?;
        let own = evolution.at(func.args(first)[0], edges.preheader)?;
        let is_alike = func.inst(first).details.align == func.inst(load).details.align;
        (is_alike && start.offset_from(&own) == Some(step.as_int()?))
            .then_some((Affine { start: own, step }, load))
    }

    /// Whether a phi of the header is such a variable.
    pub(super) fn is_kept_element(&self, phi: Value, lp: Loop, edges: Boundary) -> bool {
        self.loaded_from(phi, lp, edges, 0).is_some() && self.only_reads(lp)
    }

    /// Reads a kept element again, in one iteration of the open loop.
    pub(super) fn reload(
        &mut self,
        phi: Value,
        lp: Loop,
        edges: Boundary,
        iteration: Node,
    ) -> Result<()> {
        let (Affine { step, .. }, load) = self.loaded_from(phi, lp, edges, 0).expect("it is kept");
        let first = self.func.inst(phi).incoming(edges.preheader).expect("it is a phi");
        let start = self.value(self.func.args(first)[0])?;
        let advance = self.graph.mul_int(iteration, step.constant().into());
        let address = self.graph.add(start, advance);
        let mut access = self.new_access(load, address, Graph::TRUE, None);
        access.insts.push(first);
        access.tag = None;
        let value = self.load_at(self.depth(), access);
        self.values.insert(phi, value);
        Ok(())
    }

    /// The load that gives `node` after the open loop, if that is what its last iteration loads.
    pub(super) fn last_load(&mut self, lp: Loop, built: &RegionLoop, node: Node) -> Option<Access> {
        let Kind::Load(id, _) = self.graph.kind(node) else { return None };
        let access = self.accesses[id.index()].clone();
        if node != access.value || access.mask != Graph::TRUE || !self.only_reads(lp) {
            return None;
        }
        self.graph.stride(&access.address, built.depth).filter(|stride| !stride.is_zero())?;
        let (counter, last) = (self.graph.counter(built.depth), self.last_iteration(built));
        let address = access.address.substituted(counter, &self.graph.poly(last, 32));
        Some(Access { address, mask: built.guard, ..access })
    }
}
