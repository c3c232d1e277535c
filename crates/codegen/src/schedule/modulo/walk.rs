//! The search for a schedule of the ring: a random walk that takes a step back now and then.

use super::super::search::{CYCLE, Dice, HAZARD, SPILL_CYCLES, shift};
use super::super::simulate::Core;
use super::colour::{colour, demand};
use super::ring::{Ring, Set, members};

#[derive(Clone)]
pub(super) struct Schedule {
    pub order: Vec<usize>,
    /// The instructions that run one iteration ahead.
    pub ahead: Set,
    /// For one turn, spills included.
    pub cycles: u32,
    price: u32,
    /// It needs no spill.
    pub fits: bool,
    /// For each Q register, the ring's registers that are to have it.
    pub colours: [Set; 8],
}

impl Schedule {
    fn assess(&mut self, ring: &Ring, core: &mut Core) {
        let (most, lacking) = demand(ring, &self.order, self.ahead);
        let spills: u32 = (0..most.len())
            .map(|pool| (most[pool] - ring.limits[pool]).max(0) as u32 * SPILL_CYCLES[pool])
            .sum();
        self.cycles = core.cycles(&ring.nodes, &self.order, true) + spills;
        self.fits = spills == 0;
        // q4 to q7 must be saved, which a short loop feels.
        self.price = self.cycles * CYCLE
            + core.hazards * HAZARD
            + 4 * lacking
            + (most[1] - 16).max(0) as u32;
    }

    /// Cuts the ring a few instructions earlier or later.
    fn rotate(&mut self, ring: &Ring, count: usize, is_later: bool) {
        let last = self.order.len() - 1;
        let before = (self.order.clone(), self.ahead);
        for _ in 0..count {
            let node = self.order[if is_later { 0 } else { last }];
            if (self.ahead >> node & 1 == 1) == is_later {
                break;
            }
            self.ahead ^= 1 << node;
            if is_later { self.order.rotate_left(1) } else { self.order.rotate_right(1) }
        }
        if self.ahead.count_ones() as usize > last {
            self.ahead = 0;
        }
        if ![0, ring.flag_users].contains(&(self.ahead & ring.flag_users)) {
            (self.order, self.ahead) = before;
        }
    }

    fn step(&mut self, ring: &Ring, dice: &mut Dice, may_overlap: bool, is_tied: &mut [bool]) {
        if may_overlap && dice.below(3) == 0 {
            self.rotate(ring, 1 + dice.below(4), dice.below(5) < 3);
        }
        let ((from, to), ahead) = (dice.places(self.order.len()), self.ahead);
        let blockers = |node: usize| {
            let [behind, level, leading] = ring.conflicts[node];
            members(if ahead >> node & 1 == 1 {
                behind & !ahead | level & ahead
            } else {
                level & !ahead | leading & ahead
            })
        };
        shift(&mut self.order, from, to, is_tied, blockers);
    }
}

/// The best schedule found: with nothing ahead, or starting from `flat` and free to overlap.
pub(super) fn search(ring: &Ring, flat: Option<&Schedule>, steps: usize) -> Schedule {
    let count = ring.insts.len();
    let (mut core, mut dice, mut is_tied) =
        (Core::new(ring.resources), Dice::default(), vec![false; count]);
    let mut best = flat.cloned().unwrap_or_else(|| {
        let order = (0..count).collect();
        let mut first =
            Schedule { order, ahead: 0, cycles: 0, price: 0, fits: false, colours: [0; 8] };
        first.assess(ring, &mut core);
        first.colours = colour(ring, &first.order, 0).unwrap_or_default();
        first
    });
    let (mut walk, mut trial) = (best.clone(), best.clone());
    let mut colourings_left = 64;
    for _ in 0..steps * count.min(64) {
        if (best.cycles <= ring.bound && best.fits) || colourings_left == 0 {
            break;
        }
        trial.order.copy_from_slice(&walk.order);
        trial.ahead = walk.ahead;
        trial.step(ring, &mut dice, flat.is_some(), &mut is_tied);
        if trial.order == walk.order {
            continue;
        }
        trial.assess(ring, &mut core);
        if trial.price < best.price {
            match colour(ring, &trial.order, trial.ahead) {
                Some(colours) => best = Schedule { colours, ..trial.clone() },
                None if trial.fits => {
                    colourings_left -= 1;
                    continue;
                }
                None => best = Schedule { colours: [0; 8], ..trial.clone() },
            }
        }
        let is_near =
            trial.price <= walk.price + CYCLE + 8 && trial.price <= best.price + 2 * CYCLE + 8;
        if trial.price <= walk.price + 4 || (is_near && dice.below(24) == 0) {
            std::mem::swap(&mut walk, &mut trial);
        }
    }
    best
}
