//! Makes one loop of a loop over rows and the loop along them, where the rows have no gaps.

use super::loops;
use crate::expr::{Graph, Kind, Node};
use crate::region::{Carry, Region, RegionLoop, Step, Variant};
use heliac_analysis::LoopForest;
use heliac_ir::Block;

pub fn choose(graph: &mut Graph, region: &Region, variant: &mut Variant) {
    variant.merged = mergeable(graph, region);
}

/// Whether the merged loops use their counters only to step through memory. The range of a row's
/// counter may have folded another use away, as in `j >> 5`, and that is back once rows are joined.
pub fn is_sound(graph: &mut Graph, region: &Region, forest: &LoopForest) -> bool {
    let is_merged = |lp: &&RegionLoop| {
        let around = forest.headed_by(lp.header).and_then(|own| forest.parent(own));
        around.is_some_and(|around| region.variant.merged.contains(&forest.header(around)))
    };
    loops(region).filter(is_merged).all(|lp| {
        lp.accesses().all(|id| graph.stride(&region.access(id).address, lp.depth).is_some())
            && !reads_place(graph, values_of(region, lp), lp)
    })
}

/// What a loop stores and carries, and the conditions of its accesses.
fn values_of(region: &Region, lp: &RegionLoop) -> Vec<Node> {
    let accesses = lp.accesses().map(|id| region.access(id));
    let nexts = lp.carries.iter().map(|&id| region.carry(id).next);
    accesses.flat_map(|access| [access.value, access.mask]).chain(nexts).collect()
}

/// The loops that hold just one loop, and step exactly as far as all its iterations do.
fn mergeable(graph: &mut Graph, region: &Region) -> Vec<Block> {
    let mut merged = Vec::new();
    for outer in loops(region).rev() {
        let [Step::Loop(inner)] = &outer.body[..] else { continue };
        let steered_by = |lp: &RegionLoop| graph.varies(lp.trips).with(graph.varies(lp.guard));
        let (mut innermost, mut control) = (&**inner, steered_by(inner));
        while let (true, Some(next)) =
            (merged.contains(&innermost.header), innermost.children().next())
        {
            (innermost, control) = (next, control.with(steered_by(next)));
        }
        // A truncation is no node, so a narrower variable around would seem to pass through too.
        let stands_for = |carry: &Carry, own: &Carry| {
            own.initial == carry.current
                && own.last == carry.next
                && own.ty.bits() <= carry.ty.bits()
        };
        let passes_through =
            outer.carries.len() == inner.carries.len()
                && outer.carries.iter().map(|&id| region.carry(id)).all(|carry| {
                    inner.carries.iter().any(|&id| stands_for(carry, region.carry(id)))
                });
        if control.has(outer.depth)
            || !passes_through
            || !innermost.is_innermost()
            || innermost.body.is_empty()
        {
            continue;
        }
        let trips = graph.poly(inner.trips, 32);
        let continues = innermost.accesses().all(|id| {
            let address = &region.access(id).address;
            let strides =
                graph.stride(address, outer.depth).zip(graph.stride(address, inner.depth));
            strides.is_some_and(|(far, near)| far == near.times(&trips) && !near.is_zero())
        });
        if continues && !reads_place(graph, values_of(region, innermost), outer) {
            merged.push(outer.header);
        }
    }
    merged
}

/// Whether `pending` depend on where `outer` has got to, other than through addresses.
fn reads_place(graph: &Graph, mut pending: Vec<Node>, outer: &RegionLoop) -> bool {
    let mut seen = Vec::new();
    while let Some(node) = pending.pop() {
        match graph.kind(node) {
            _ if seen.contains(&node) => continue,
            Kind::Counter(depth) if depth >= outer.depth => return true,
            Kind::Carried(_) if (outer.depth..deepest(outer)).contains(&graph.depth(node)) => {
                return true;
            }
            Kind::Load(..) => {}
            _ => pending.extend(graph.operands(node)),
        }
        seen.push(node);
    }
    false
}

fn deepest(lp: &RegionLoop) -> usize {
    lp.children().map(deepest).max().unwrap_or(lp.depth)
}
