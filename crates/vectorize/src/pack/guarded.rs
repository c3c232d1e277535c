//! The choice among packs that need a guard. Those of a segment share one, and so gain or lose together.

use super::graph::{Graph, PackId, Shape};
use super::prices::Group;
use super::segments::SegmentId;
use super::{LEAST_GAIN, first_scalar, guard, is_wide, is_worthwhile, ordered, overlap, packed};
use crate::lanewise;
use heliac_ir::{Function, Value};
use std::collections::BTreeMap;

/// The share that packs must save if they keep a scalar copy, with the cost of their guard counted.
const GUARDED_GAIN: f64 = 0.25;
/// Scalar statements that may meet stay in their order, so each waits so long for its results.
const ORDERED_STALLS: f64 = 1.5;

/// The function with one group for each segment whose packs pay for a guard, and those groups.
pub fn choose(graph: &Graph) -> (Option<Function>, Vec<Group>) {
    let mut by_segment = BTreeMap::<_, Group>::new();
    for group in graph.groups() {
        let Some(segment) = group.packs.first().map(|&id| graph.get(id).segment) else { continue };
        let is_inside = |&id: &PackId| {
            let pack = graph.get(id);
            pack.segment == segment && pack.shape != Shape::Assembled
        };
        if group.estimate.saving() >= LEAST_GAIN * group.estimate.scalar
            && group.packs.iter().all(is_inside)
            && !(is_wide(graph, &group) && graph.may_flush_in(&group.packs))
        {
            let all = by_segment.entry(segment).or_default();
            all.packs.extend(group.packs);
            all.estimate.scalar += group.estimate.scalar;
            all.estimate.vector += group.estimate.vector;
        }
    }
    by_segment.retain(|&id, group| {
        let stays_wide = |group: &Group| {
            let trial = packed(graph, [group]);
            trial
                .is_none_or(|trial| lanewise::count_wide(&trial) > lanewise::count_wide(graph.func))
        };
        guard::can_guard(graph.func, graph.segments.get(id))
            && price_guard(graph, id, group).is_some()
            && group.estimate.saving() >= GUARDED_GAIN * group.estimate.scalar
            && is_worthwhile(graph, group)
            && !(is_wide(graph, group) && stays_wide(group))
            && graph.func.may("packed statements", first_scalar(graph, group))
    });
    let groups: Vec<Group> = by_segment.into_values().collect();
    (if groups.is_empty() { None } else { packed(graph, &groups) }, groups)
}

/// Adds to a group's estimate what its guard costs, and what scalar code loses to the overlap.
fn price_guard(graph: &Graph, id: SegmentId, group: &mut Group) -> Option<()> {
    let (order, frequency) = (ordered(graph, [&*group])?, graph.segments.get(id).frequency);
    let checks = order.checks.get(&id).map_or(&[][..], Vec::as_slice);
    let flush_test = match guard::around_loop(graph, id) {
        _ if !graph.may_flush_in(&group.packs) => 0.0,
        Some(_) => guard::LOOP_CYCLES,
        None => guard::CYCLES,
    };
    group.checks = checks.len();
    group.estimate.vector += (flush_test + overlap::cycles(checks)) * frequency;
    let is_packed = |&user: &Value| graph.owners[user].is_some_and(|id| order.is_kept[id]);
    let is_saved = |load: &&Value| {
        graph.segments.of(**load) == Some(id) && graph.func.users(**load).iter().all(is_packed)
    };
    let reloads = graph.forwarded.keys().filter(is_saved).map(|&load| graph.scalar_price(load));
    group.estimate.scalar += frequency * reloads.sum::<f64>();
    if !checks.is_empty() {
        let packs = group.packs.iter().map(|&id| graph.get(id));
        let stores = packs.filter(|pack| matches!(pack.shape, Shape::Store(_)));
        let statements: usize = stores.map(|pack| pack.lanes.len()).sum();
        group.estimate.scalar += frequency * ORDERED_STALLS * statements as f64;
    }
    Some(())
}
