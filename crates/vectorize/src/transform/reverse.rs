//! Runs a loop from its last iteration, so that its accesses rise.

use super::loops;
use crate::expr::Graph;
use crate::region::recurrence::{Recurrence, classify};
use crate::region::{Access, Region, RegionLoop, Variant};
use heliac_ir::Block;

pub fn choose(graph: &mut Graph, region: &Region, variant: &mut Variant) {
    variant.reversed = reversible(graph, region);
}

/// Whether the order of its reversed loops does not matter. Read backwards, a loop may need a
/// variable for a result that it did not need before.
pub fn is_sound(graph: &mut Graph, region: &Region) -> bool {
    let mut reversed = loops(region).filter(|lp| region.variant.reversed.contains(&lp.header));
    reversed.all(|lp| only_reduces(graph, region, lp))
}

fn only_reduces(graph: &mut Graph, region: &Region, lp: &RegionLoop) -> bool {
    let is_reduction = |found: &(_, Recurrence)| matches!(found.1, Recurrence::Reduction(..));
    classify(graph, region, lp).is_ok_and(|all| all.iter().all(is_reduction))
}

/// The innermost loops that walk most of their arrays backwards, and carry nothing but reductions.
fn reversible(graph: &mut Graph, region: &Region) -> Vec<Block> {
    let mut suits = |lp: &&RegionLoop| {
        let rise = |access: &Access| {
            let stride = graph.stride(&access.address, lp.depth).and_then(|stride| stride.as_int());
            stride.filter(|stride| stride.abs() <= 4 * access.bytes()).map_or(0, i64::signum)
        };
        let falls = lp.accesses().map(|id| region.access(id)).map(rise).sum::<i64>() < 0;
        falls && lp.is_innermost() && only_reduces(graph, region, lp)
    };
    let is_plain = region.variant.merged.is_empty() && region.variant.interchanged.is_empty();
    loops(region).filter(|lp| is_plain && suits(lp)).map(|lp| lp.header).collect()
}
