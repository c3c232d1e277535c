//! Moving single lanes, and shuffles.

use super::super::widths::Extension;
use super::super::{Regs, Selected, Selector};
use heliac_ir::{Op, Type, Value};
use heliac_machine::{Bank, DataType, Inst, Number, Opcode, Operand, Part, Reg};
use heliac_target::Features;
use smallvec::smallvec;

/// How many instructions early a lane may be read, for the sake of reading two at once.
const MAX_PAIR_DISTANCE: usize = 8;

/// Whether each defined lane of a shuffle is the one that `expected` gives for its place.
fn follows(lanes: &[i32], expected: impl Fn(i32) -> i32) -> bool {
    (0..).zip(lanes).all(|(place, &lane)| lane < 0 || lane == expected(place))
}

/// The same shuffle on lanes of twice the width, if it moves aligned pairs together.
fn paired(lanes: &[i32]) -> Option<Vec<i32>> {
    let pair = |pair: &[i32]| match *pair {
        [..0, ..0] => Some(-1),
        [low, high] if (low < 0 || low % 2 == 0) && (high < 0 || high % 2 == 1) => {
            (low < 0 || high < 0 || high == low + 1).then_some(low.max(high) / 2)
        }
        _ => None,
    };
    lanes.chunks(2).map(pair).collect()
}

impl Selector<'_> {
    fn lane_number(&self, vector: Value, index: Value) -> Selected<u8> {
        match self.int(index) {
            Some(lane) => Ok((lane as u32 % self.ty(vector).lanes()) as u8),
            None => self.no_rule(),
        }
    }

    fn get_lane(&self, vector: Reg, lane: u8, width: u32, signed: bool) -> Reg {
        if width == 32 {
            return self.op(Opcode::FmovToCore, &[Operand::Use(vector, Part::Single(lane))]);
        }
        let inst = self.inst(Opcode::GetLane, ops![vector, i32::from(lane)]);
        self.emit(inst.typed(DataType::int(signed, width)))
    }

    fn set_lane(&self, vector: Reg, lane: u8, width: u32, word: Reg) -> Reg {
        let inst = self.tied(Opcode::SetLane, vector, ops![word, i32::from(lane)]);
        self.emit(inst.typed(DataType::new(Number::Bits, width)))
    }

    fn move_part(&self, to: Operand, from: Operand, width: u32) -> Reg {
        self.emit(Inst::new(Opcode::Fmov, &[to, from]).typed(DataType::float(width)))
    }

    pub(super) fn extract_lane(&self, value: Value) -> Selected {
        let (args, ty) = (self.func.args(value), self.ty(value));
        let lane = self.lane_number(args[0], args[1])?;
        if self.ty(args[0]).is_mask() {
            let place = i32::from(lane) * 16 / self.ty(args[0]).lanes() as i32;
            return Ok(smallvec![self.shift(Opcode::Lsr, self.predicate_bits(args[0]), place)]);
        }
        if self.ty(args[0]).bits() != 128 {
            return self.no_rule();
        }
        if let Some(words) = self.extract_pair(value, lane) {
            return Ok(words);
        }
        let vector = self.reg(args[0]);
        let part = |part| Operand::Use(vector, part);
        Ok(match ty {
            Type::Float => {
                smallvec![self.move_part(self.def(Bank::Single), part(Part::Single(lane)), 32)]
            }
            Type::Double => {
                smallvec![self.move_part(self.def(Bank::Double), part(Part::Double(lane)), 64)]
            }
            Type::Half if lane % 2 == 0 => {
                smallvec![self.move_part(self.def(Bank::Single), part(Part::Single(lane / 2)), 32)]
            }
            Type::Half if self.has(Features::FP16) => {
                smallvec![self.op(Opcode::Fmovx, &[part(Part::Single(lane / 2))])]
            }
            Type::I64 => {
                let (low, high) = (self.def(Bank::Core), self.def(Bank::Core));
                self.emit_all(Inst::new(Opcode::FmovToPair, &[low, high, part(Part::Double(lane))]))
            }
            _ => {
                let signed = self.extensions[value] == Extension::Sign;
                self.join_value(&[self.get_lane(vector, lane, ty.bits(), signed)], ty)
            }
        })
    }

    /// The one read of the other word of the same D register, if that is near, and whether it
    /// comes first.
    fn other_word(&self, extract: Value, lane: u8) -> Option<(Value, bool)> {
        let vector = self.func.args(extract)[0];
        let users =
            Some(self.func.users(vector)).filter(|users| users.len() <= MAX_PAIR_DISTANCE)?;
        let reads_pair = |&user: &Value| {
            self.func.op(user) == Some(Op::ExtractElement)
                && self.int(self.func.args(user)[1]).is_some_and(|at| at / 2 == i32::from(lane / 2))
        };
        let mut others = users.iter().copied().filter(reads_pair).filter(|&user| user != extract);
        let (Some(other), None) = (others.next(), others.next()) else { return None };
        let is_shortly_before = |first: Value, second: Value| {
            let earlier = std::iter::successors(Some(second), |&at| self.func.previous_inst(at));
            earlier.take(MAX_PAIR_DISTANCE).any(|at| at == first)
        };
        let comes_first = is_shortly_before(other, extract);
        let is_pair = self.int(self.func.args(other)[1]) == Some(i32::from(lane ^ 1));
        (is_pair && (comes_first || is_shortly_before(extract, other)))
            .then_some((other, comes_first))
    }

    /// Both words of a D register in one instruction, which stands where the first is read.
    fn extract_pair(&self, extract: Value, lane: u8) -> Option<Regs> {
        let vector = self.func.args(extract)[0];
        if self.ty(extract) != Type::I32 || self.func.as_const(vector).is_some() {
            return None;
        }
        let (other, comes_first) = self.other_word(extract, lane)?;
        if comes_first {
            self.promise(other);
            return Some(Regs::new());
        } else if !self.is_needed(other) {
            return None;
        }
        let (low, high) = (self.def(Bank::Core), self.def(Bank::Core));
        let both = Operand::Use(self.reg(vector), Part::Double(lane / 2));
        let words = self.emit_all(Inst::new(Opcode::FmovToPair, &[low, high, both]));
        self.define(other, &[words[usize::from(!lane & 1)]]);
        Some(smallvec![words[usize::from(lane & 1)]])
    }

    pub(super) fn insert_lane(&self, vector: Value, element: Value, index: Value) -> Selected<Reg> {
        let (lane, width) = (self.lane_number(vector, index)?, self.ty(element).bits());
        if let Some(pair) = self.insert_pair(vector, element, lane) {
            return Ok(pair);
        }
        let target = self.reg(vector);
        let is_in_float_register = self.banks(self.stored_as(element))[0] != Bank::Core
            && self.func.as_const(element).is_none();
        let part = if width == 64 { Part::Double(lane) } else { Part::Single(lane) };
        if width >= 32 && is_in_float_register {
            if let Some(result) = self.compute_into(element, || self.updating_part(target, part)) {
                return Ok(result);
            }
            return Ok(self.move_part(
                self.updating_part(target, part),
                self.reg(element).into(),
                width,
            ));
        }
        let words = self.words(element);
        Ok(match width {
            64 => {
                let half = self.updating_part(target, part);
                self.emit(Inst::new(Opcode::FmovToD, ops![half, words[0], words[1]]))
            }
            _ => self.set_lane(target, lane, width, words[0]),
        })
    }

    /// Two words into the neighbouring lanes of a D register, in one instruction.
    fn insert_pair(&self, partial: Value, second: Value, lane: u8) -> Option<Reg> {
        let inst = self.func.as_inst(partial).filter(|_| self.is_foldable(partial))?;
        let (Op::InsertElement, &[vector, first, other]) = (inst.op, &inst.args[..]) else {
            return None;
        };
        if self.ty(second) != Type::I32 || self.int(other) != Some(i32::from(lane ^ 1)) {
            return None;
        }
        let (low, high) = if lane % 2 == 1 { (first, second) } else { (second, first) };
        let half = self.updating_part(self.reg(vector), Part::Double(lane / 2));
        Some(self.emit(Inst::new(Opcode::FmovToD, ops![half, self.reg(low), self.reg(high)])))
    }

    /// The shuffles that are one predicable instruction.
    pub(super) fn lane_shuffle(&self, first: Value, second: Value, lanes: &[i32]) -> Option<Inst> {
        let (count, ty) = (lanes.len() as i32, self.ty(first));
        let width = ty.element_bits();
        if ty.bits() != 128 || count != ty.lanes() as i32 || follows(lanes, |place| place) {
            return None;
        }
        let sources = [(first, 0), (second, count)];
        for (source, start) in sources {
            for (op, group) in [(Opcode::Vrev16, 16), (Opcode::Vrev32, 32), (Opcode::Vrev64, 64)] {
                if group > width
                    && follows(lanes, |place| start + (place ^ (group / width - 1) as i32))
                {
                    let inst = self.inst(op, ops![self.reg(source)]);
                    return Some(inst.typed(DataType::new(Number::Bits, width)));
                }
            }
        }
        // One source keeps its even or odd lanes, and those of the other go between them.
        let pairs = sources.into_iter().flat_map(|kept| sources.map(|moved| (kept, moved)));
        for ((kept, kept_at), (moved, moved_at)) in pairs.filter(|_| width < 32) {
            for (fills, takes) in [(0, 0), (1, 0), (0, 1)] {
                let lane = |place: i32| match place % 2 == fills {
                    true => moved_at + (place & !1) + takes,
                    false => kept_at + place,
                };
                if follows(lanes, lane) {
                    let (kept, moved) = (self.reg(kept), self.reg(moved));
                    let wide = |number| DataType::new(number, 2 * width);
                    let shift = |op| {
                        self.tied(op, kept, ops![moved, width as i32]).typed(wide(Number::Bits))
                    };
                    return Some(match (fills, takes) {
                        (1, _) => shift(Opcode::Vsli),
                        (_, 1) => shift(Opcode::Vsri),
                        _ => self.tied(Opcode::Vmovn, kept, ops![moved]).typed(wide(Number::Int)),
                    });
                }
            }
        }
        None
    }

    pub(super) fn shuffle(&self, first: Value, second: Value, lanes: &[i32]) -> Selected<Reg> {
        let (count, width) = (lanes.len() as i32, self.ty(first).element_bits());
        if self.ty(first).bits() != 128 {
            return self.no_rule();
        }
        let source = |lane: i32| self.reg(if lane < count { first } else { second });
        let Some(&lead) = lanes.iter().find(|&&lane| lane >= 0) else {
            return Ok(self.undefined(Bank::Vector));
        };
        let start = lead / count * count;
        if follows(lanes, |place| start + place) {
            return Ok(source(lead));
        }
        if width <= 32 && follows(lanes, |_| lead) {
            let word = self.get_lane(source(lead), (lead % count) as u8, width, false);
            return Ok(self.emit(
                self.inst(Opcode::Vdup, ops![word]).typed(DataType::new(Number::Bits, width)),
            ));
        }
        if width <= 32 && follows(lanes, |place| start + count - 1 - place) {
            let inst = self.inst(Opcode::Vrev64, ops![source(lead)]);
            let halves = self.emit(inst.typed(DataType::new(Number::Bits, width)));
            return Ok(self.move_lanes([halves; 2], &[1, 0]));
        }
        let is_read = |from: i32| lanes.iter().any(|lane| (from..from + count).contains(lane));
        let sources = [0, count].map(|from| source(if is_read(from) { from } else { lead }));
        let widest = std::iter::successors(Some(lanes.to_vec()), |lanes| {
            paired(lanes).filter(|_| lanes.len() > 2)
        });
        let lanes = widest.last().unwrap_or_default();
        Ok(self.blend(sources, &lanes).unwrap_or_else(|| self.move_lanes(sources, &lanes)))
    }

    /// Bytes or halfwords that all stay in their places, unless one move would do.
    fn blend(&self, [first, second]: [Reg; 2], lanes: &[i32]) -> Option<Reg> {
        let count = lanes.len() as i32;
        let stays = (0..).zip(lanes).all(|(place, &lane)| lane < 0 || lane % count == place);
        let seconds = (0..count).filter(|&place| lanes[place as usize] >= count);
        if !stays || count < 8 || !(2..lanes.len() - 1).contains(&seconds.clone().count()) {
            return None;
        }
        let bytes = 16 / count;
        let bits = seconds.map(|place| ((1 << bytes) - 1) << (place * bytes)).sum();
        let chosen = self.join_words(&[self.number(bits)], Bank::Predicate);
        Some(self.op(Opcode::Vpsel, ops![second, first, chosen]))
    }

    /// Any shuffle, lane by lane, into the source that has the most lanes in place.
    fn move_lanes(&self, sources: [Reg; 2], lanes: &[i32]) -> Reg {
        let (count, width) = (lanes.len() as i32, 128 / lanes.len() as u32);
        let in_place =
            |start: i32| (start..).zip(lanes).filter(|&(own, &lane)| lane == own).count();
        let start = if in_place(count) > in_place(0) { count } else { 0 };
        let initial = match in_place(start) {
            0 => self.undefined(Bank::Vector),
            _ => sources[(start / count) as usize],
        };
        let moved = (0..)
            .zip(lanes)
            .filter(|&(place, &lane)| lane >= 0 && lane != start + i32::from(place));
        moved.fold(initial, |result, (place, &lane): (u8, &i32)| {
            let (source, lane) = (sources[(lane / count) as usize], (lane % count) as u8);
            let part = match width {
                64 => Part::Double,
                32 => Part::Single,
                _ => {
                    return self.set_lane(
                        result,
                        place,
                        width,
                        self.get_lane(source, lane, width, false),
                    );
                }
            };
            self.move_part(
                self.updating_part(result, part(place)),
                Operand::Use(source, part(lane)),
                width,
            )
        })
    }
}
