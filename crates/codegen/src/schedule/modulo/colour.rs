//! The registers that a turn of the ring needs: how many, and which.

use super::super::region::POOLS;
use super::ring::{Ring, Set, members};
use heliac_machine::Bank;
use smallvec::{SmallVec, smallvec};

const VECTORS: usize = 8;
/// Bounds the search for a colouring.
const MOST_STEPS: usize = 400;

/// Calls `visit` with the results of each instruction and all that is live while it writes them.
fn sweep(ring: &Ring, order: &[usize], ahead: Set, mut visit: impl FnMut(Set, Set)) {
    let before =
        |live: Set, node: usize| live & !ring.operands[node].writes | ring.operands[node].reads;
    let rewritten = order
        .iter()
        .filter(|&&node| ahead >> node & 1 == 0)
        .fold(0, |set, &node| set | ring.operands[node].writes);
    let carried = order.iter().rfold(0, |live, &node| before(live, node));
    // What leaves the loop is live at the cut, unless the code after the loop writes it anew.
    let mut live = carried | ring.leaving & if ahead == 0 { Set::MAX } else { !rewritten };
    for &node in order.iter().rev() {
        let operands = ring.operands[node];
        visit(
            operands.writes,
            live | operands.writes | if operands.is_early { operands.reads } else { 0 },
        );
        live = before(live, node);
    }
}

/// The most that is live in each pool, and the sum over the turn of what there is no room for.
pub(super) fn demand(ring: &Ring, order: &[usize], ahead: Set) -> ([i32; POOLS], u32) {
    let (mut most, mut lacking) = ([0; POOLS], 0);
    sweep(ring, order, ahead, |_, live| {
        let [core, single, double, vector, predicate] =
            ring.banks.map(|bank| (live & bank).count_ones() as i32);
        for (pool, count) in
            [core, single + 2 * double + 4 * vector, predicate].into_iter().enumerate()
        {
            most[pool] = most[pool].max(count);
            lacking += (count - ring.limits[pool]).max(0) as u32;
        }
    });
    (most, lacking)
}

struct Colouring {
    neighbours: Vec<Set>,
    /// For each colour, the registers that have it.
    holders: [Set; VECTORS],
    steps: usize,
}

type Group = SmallVec<[usize; 4]>;

impl Colouring {
    /// The colours from which a group could take consecutive ones.
    fn choices(&self, group: &Group) -> SmallVec<[usize; VECTORS]> {
        let is_free = |first: usize| {
            group
                .iter()
                .zip(first..)
                .all(|(&reg, colour)| self.holders[colour] & self.neighbours[reg] == 0)
        };
        (0..=VECTORS - group.len()).filter(|&first| is_free(first)).collect()
    }

    /// Colours the group with the fewest choices, then the rest, and backs up where that fails.
    fn extend(&mut self, groups: &mut [Group]) -> bool {
        let key = |at: &usize| {
            (
                self.choices(&groups[*at]).len(),
                std::cmp::Reverse(self.neighbours[groups[*at][0]].count_ones()),
            )
        };
        let Some(hardest) = (0..groups.len()).min_by_key(key) else { return true };
        groups.swap(0, hardest);
        let Some((group, rest)) = groups.split_first_mut() else { return true };
        for first in self.choices(group) {
            self.steps += 1;
            group.iter().zip(first..).for_each(|(&reg, colour)| self.holders[colour] |= 1 << reg);
            if self.steps <= MOST_STEPS && self.extend(rest) {
                return true;
            }
            group
                .iter()
                .zip(first..)
                .for_each(|(&reg, colour)| self.holders[colour] &= !(1 << reg));
        }
        false
    }
}

/// For each of q0 to q7, the ring's registers that are to have it.
pub(super) fn colour(ring: &Ring, order: &[usize], ahead: Set) -> Option<[Set; VECTORS]> {
    let vectors = ring.banks[Bank::Vector as usize];
    let mut neighbours = vec![0; ring.regs.len()];
    let unwritten = ring.operands.iter().fold(vectors, |set, operands| set & !operands.writes);
    members(unwritten).for_each(|reg| neighbours[reg] = unwritten & !(1 << reg));
    sweep(ring, order, ahead, |written, live| {
        for reg in members(written & vectors) {
            let others = live & vectors & !(1 << reg);
            neighbours[reg] |= others;
            members(others).for_each(|other| neighbours[other] |= 1 << reg);
        }
    });
    let alone = ring.tuples.iter().flatten().fold(vectors, |set, reg| set & !(1 << reg));
    let mut groups: Vec<Group> =
        ring.tuples.iter().cloned().chain(members(alone).map(|reg| smallvec![reg])).collect();
    let mut colouring = Colouring { neighbours, holders: [0; VECTORS], steps: 0 };
    colouring.extend(&mut groups).then_some(colouring.holders)
}
