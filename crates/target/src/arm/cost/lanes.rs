//! Moving lanes: to and from scalars, and among vectors.

use super::Pricer;
use crate::Features;
use heliac_ir::{Op, Type, Value};

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Shuffle {
    Broadcast,
    Reverse,
    /// Each lane stays in its place, and comes from either operand.
    Select,
    /// Reverses the lanes within each group of 16, 32 or 64 bits.
    Vrev,
    Any,
}

fn matches(picks: &[i32], wanted: impl Fn(i32) -> i32) -> bool {
    (0..).zip(picks).all(|(lane, &from)| from < 0 || from == wanted(lane))
}

impl Pricer<'_> {
    /// One lane of `ty` to or from a scalar register.
    pub(super) fn lane_move(&self, ty: Type) -> u32 {
        let registers = self.held(ty.element()).count;
        let is_int = matches!(ty.element(), Type::Int(_));
        match (self.has(Features::NEON), self.has(Features::MVE)) {
            // Crossing between the register files stalls both.
            (true, _) if is_int => 3,
            (true, _) if ty.element_bits() <= 32 => 2,
            (_, true) if is_int => 4 * registers,
            _ => registers,
        }
    }

    pub(super) fn all_lane_moves(&self, ty: Type) -> u32 {
        ty.lanes() * self.lane_move(ty)
    }

    pub(super) fn shuffle_inst(&self, inst: Value, picks: &[i32]) -> u32 {
        let (source, ty) = (self.func.args(inst)[0], self.func.ty(inst));
        let (from, lanes) = (self.func.ty(source), self.func.ty(source).lanes() as i32);
        let side = |lane: i32| {
            if picks.iter().all(|&from| from < 0 || from >= lanes) { lane + lanes } else { lane }
        };
        if matches(picks, side) && ty.lanes() >= from.lanes() {
            return 0;
        }
        if ty.lanes() != from.lanes() {
            let is_part = picks.first().is_some_and(|&first| matches(picks, |lane| first + lane));
            let sorting = if is_part || ty.lanes() > from.lanes() {
                0
            } else {
                self.shuffle(Shuffle::Any, from)
            };
            return self
                .deinterleaving(source, picks)
                .unwrap_or(sorting + self.shuffle(Shuffle::Any, ty));
        }
        let is_vrev = |bits: u32| {
            let group = (bits / self.held(ty).ty.element_bits()) as i32;
            group > 1 && matches(picks, |lane| lane ^ (group - 1))
        };
        let kind = if matches(picks, |_| side(0)) {
            Shuffle::Broadcast
        } else if self.has(Features::MVE)
            && self.held(ty).count == 1
            && [16, 32, 64].into_iter().any(is_vrev)
        {
            Shuffle::Vrev
        } else if matches(picks, |lane| side(lanes - 1 - lane)) {
            Shuffle::Reverse
        } else if (0..).zip(picks).all(|(lane, &from)| from < 0 || from % lanes == lane) {
            if lanes == 2 && picks[0] == 0 {
                return 2 * self.beats(ty) * self.lane_move(ty);
            }
            Shuffle::Select
        } else {
            Shuffle::Any
        };
        self.shuffle(kind, ty)
    }

    /// The share of a `vld2` or `vld4` in one of the vectors that it yields.
    fn deinterleaving(&self, source: Value, picks: &[i32]) -> Option<u32> {
        let (ty, first) = (self.func.ty(source), *picks.first()?);
        let (factor, held) = (ty.lanes() / picks.len() as u32, self.held(ty));
        let is_structure = self.has(Features::MVE)
            && matches!(self.func.op(source), Some(Op::Load(_)))
            && matches!(factor, 2 | 4)
            && ty.element_bits() <= 32
            && held.ty.bits() == 128
            && matches(picks, |lane| first + lane * factor as i32);
        is_structure.then(|| self.beats(ty) * (held.count / factor).max(1))
    }

    pub(super) fn shuffle(&self, kind: Shuffle, ty: Type) -> u32 {
        let held = self.held(ty);
        let (lanes, is_neon) = (held.ty.lanes(), self.has(Features::NEON));
        let each = match kind {
            _ if !held.ty.is_vector() => None,
            Shuffle::Broadcast if is_neon || lanes > 2 && !held.ty.is_mask() => Some(1),
            Shuffle::Vrev => Some(1),
            Shuffle::Reverse if is_neon => {
                Some(if held.ty.bits() == 64 || lanes == 2 { 1 } else { 2 })
            }
            Shuffle::Select if is_neon && lanes <= 4 => Some(lanes / 2),
            Shuffle::Select if is_neon && held.ty.bits() == 128 => Some(2 * lanes),
            _ => None,
        };
        let moves = if kind == Shuffle::Broadcast { 1 + ty.lanes() } else { 2 * ty.lanes() };
        self.beats(ty) * each.map_or(moves * self.lane_move(ty), |each| each * held.count)
    }
}
