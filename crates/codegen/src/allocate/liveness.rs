//! Where each register is live, on a numbering of the instructions in block order.
//!
//! Instruction `i` has four positions from `4 * i`: its sources are read up to [`RESULTS`], an
//! early clobber is written at [`EARLY`] and any other result at [`RESULTS`], and whatever is live
//! at [`AFTER`] is read later.

use heliac_ir::{Id, Table};
use heliac_machine::{
    BlockId, CALL_CLOBBERS, MachineFunction, Opcode, Reg, RegSet, Traits, UNIT_COUNT, each_unit,
};
use smallvec::SmallVec;
use std::ops::{Index, IndexMut};

pub(crate) const EARLY: u32 = 1;
pub(crate) const RESULTS: u32 = 2;
pub(crate) const AFTER: u32 = 3;

/// Half-open ranges of positions, in order and apart.
#[derive(Clone, Debug, Default)]
pub(crate) struct Ranges(pub SmallVec<[(u32, u32); 2]>);

impl Ranges {
    /// Adds a range that starts no earlier than the last.
    fn push(&mut self, start: u32, end: u32) {
        match self.0.last_mut() {
            Some(last) if start <= last.1 => last.1 = last.1.max(end),
            _ => self.0.push((start, end)),
        }
    }

    pub fn contains(&self, position: u32) -> bool {
        self.overlaps(position, position + 1)
    }

    pub fn overlaps(&self, start: u32, end: u32) -> bool {
        let first = self.0.partition_point(|range| range.1 <= start);
        self.0.get(first).is_some_and(|range| range.0 < end)
    }

    pub fn length(&self) -> u32 {
        self.0.iter().map(|range| range.1 - range.0).sum()
    }

    fn of(ranges: &mut [(u32, u32)]) -> Self {
        ranges.sort_unstable_by_key(|range| range.0);
        let mut merged = Self::default();
        ranges.iter().for_each(|&(start, end)| merged.push(start, end));
        merged
    }

    pub fn union(&self, other: &Self) -> Self {
        Self::of(&mut [&self.0[..], &other.0[..]].concat())
    }
}

/// An instruction that reads or writes a register.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Mention {
    pub block: BlockId,
    /// The instruction's first position.
    pub at: u32,
    pub reads: bool,
    /// [`EARLY`] or [`RESULTS`], if it writes.
    pub writes: Option<u32>,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Life {
    pub ranges: Ranges,
    pub mentions: SmallVec<[Mention; 3]>,
    /// The physical registers that all of its operands allow.
    pub allowed: RegSet,
}

impl Life {
    /// Whether it is never live from one block into another.
    pub fn is_local(&self, liveness: &Liveness) -> bool {
        let (Some(first), Some(last)) = (self.mentions.first(), self.mentions.last()) else {
            return true;
        };
        first.block == last.block && !self.ranges.contains(liveness.spans[first.block].0)
    }
}

/// Most registers have been joined or removed by now, so only those that are mentioned take room.
pub(crate) struct Lives {
    /// A place in `all`, whose first life is that of every other register.
    places: Table<Reg, u32>,
    all: Vec<Life>,
}

impl Lives {
    pub fn count(&self) -> usize {
        self.all.len() - 1
    }
}

impl Index<Reg> for Lives {
    type Output = Life;

    #[inline]
    fn index(&self, reg: Reg) -> &Life {
        &self.all[self.places[reg] as usize]
    }
}

impl IndexMut<Reg> for Lives {
    #[inline]
    fn index_mut(&mut self, reg: Reg) -> &mut Life {
        let place = &mut self.places[reg];
        if *place == 0 {
            *place = self.all.len() as u32;
            self.all.push(Life::default());
        }
        &mut self.all[*place as usize]
    }
}

pub(crate) struct Liveness {
    /// Each block's first position, and the one after its last.
    pub spans: Table<BlockId, (u32, u32)>,
    pub lives: Lives,
    /// For each unit, where physical registers, calls and hardware loops take it.
    pub fixed: Vec<Ranges>,
    /// The first position of each call.
    pub calls: Vec<u32>,
}

impl Liveness {
    pub fn new(func: &MachineFunction) -> Self {
        let fixed = vec![Ranges::default(); UNIT_COUNT];
        let insts: usize = func.order.iter().map(|&block| func[block].insts.len()).sum();
        let mut all = Vec::with_capacity(insts.min(func.reg_count()) + 1);
        all.push(Life::default());
        let lives = Lives { places: Table::sized(func.reg_count(), 0), all };
        let spans = Table::sized(func.blocks.len(), (0, 0));
        let mut this = Self { spans, lives, fixed, calls: Vec::new() };
        let mut at = 0;
        for &block in &func.order {
            let end = at + 4 * func[block].insts.len() as u32;
            this.spans[block] = (at, end);
            this.record(func, block);
            at = end;
        }
        let mut walk = Walk::new(func, &this.spans);
        for reg in (Reg::FIRST_VIRTUAL..func.reg_count()).map(Reg::from_index) {
            if this.lives.places[reg] != 0 {
                this.lives[reg].ranges = walk.ranges_of(reg, &this.lives[reg].mentions);
            }
        }
        this
    }

    fn record(&mut self, func: &MachineFunction, block: BlockId) {
        let (start, end) = self.spans[block];
        let lr = Reg::LR.index();
        if func.in_hardware_loop(block) {
            self.fixed[lr].push(start, end);
        }
        let mut written = [start; UNIT_COUNT];
        for (at, inst) in (start..).step_by(4).zip(&func[block].insts) {
            let mut read = inst.mask().map_or(0, Reg::units);
            for operand in &inst.operands {
                read |= operand.read().map_or(0, Reg::units);
            }
            each_unit(read).for_each(|unit| self.fixed[unit].push(written[unit], at + RESULTS));
            if let Some(mask) = inst.mask().filter(|mask| mask.is_virtual()) {
                self.mention(
                    func,
                    mask,
                    Mention { block, at, reads: true, writes: None },
                    RegSet::ALL,
                );
            }
            for (index, operand) in inst.operands.iter().enumerate() {
                let Some(reg) = operand.reg() else { continue };
                let is_early = operand.written().is_some() && func.is_exclusive(inst, index);
                let writes = operand.written().map(|_| if is_early { EARLY } else { RESULTS });
                if reg.is_virtual() {
                    let mention = Mention { block, at, reads: operand.read().is_some(), writes };
                    self.mention(func, reg, mention, func.constraint(inst, index).0);
                }
                for unit in writes.map_or(each_unit(0), |_| each_unit(reg.units())) {
                    written[unit] = at + writes.unwrap_or(RESULTS);
                    self.fixed[unit].push(written[unit], at + AFTER);
                }
            }
            let clobbers = match inst.op {
                Opcode::Dls | Opcode::Dlstp => Reg::LR.units(),
                _ if inst.is(Traits::CALL) => CALL_CLOBBERS,
                _ => continue,
            };
            self.calls.extend(inst.is(Traits::CALL).then_some(at));
            each_unit(clobbers).for_each(|unit| self.fixed[unit].push(at + RESULTS, at + AFTER));
        }
    }

    fn mention(&mut self, func: &MachineFunction, reg: Reg, new: Mention, allowed: RegSet) {
        let life = &mut self.lives[reg];
        let before =
            if life.mentions.is_empty() { func.bank(reg).registers() } else { life.allowed };
        life.allowed = before & allowed;
        match life.mentions.last_mut().filter(|last| last.at == new.at) {
            Some(last) => {
                (last.reads, last.writes) = (last.reads || new.reads, last.writes.or(new.writes))
            }
            None => life.mentions.push(new),
        }
    }

    pub fn is_live_in(&self, reg: Reg, block: BlockId) -> bool {
        self.lives[reg].ranges.contains(self.spans[block].0)
    }

    /// The place of a mention's instruction in its block.
    pub fn place(&self, mention: &Mention) -> usize {
        (mention.at - self.spans[mention.block].0) as usize / 4
    }
}

/// The life of a register that one block writes first and alone mentions, as most are.
fn local_range(mentions: &[Mention]) -> Option<Ranges> {
    let (first, last) = (mentions.first()?, mentions.last()?);
    if first.reads || first.block != last.block {
        return None;
    }
    let (mut ranges, mut from) = (Ranges::default(), 0);
    for mention in mentions {
        if mention.reads {
            ranges.push(from, mention.at + RESULTS);
        }
        if let Some(offset) = mention.writes {
            from = mention.at + offset;
            ranges.push(from, mention.at + AFTER);
        }
    }
    Some(ranges)
}

/// What the walks for all the registers reuse. Blocks go by their places in the order.
struct Walk {
    places: Table<BlockId, u32>,
    blocks: Vec<Marks>,
    ranges: Vec<(u32, u32)>,
    entered: Vec<u32>,
    crossed: Vec<u32>,
}

/// What the walk for one register knows of a block. Each mark names its register, so none is reset.
#[derive(Default)]
struct Marks {
    span: (u32, u32),
    sources: SmallVec<[u32; 4]>,
    live_in: Option<Reg>,
    live_out: Option<Reg>,
    /// It is live from the block's start to its end.
    crosses: Option<Reg>,
    last_write: Option<(Reg, u32)>,
}

impl Walk {
    fn new(func: &MachineFunction, spans: &Table<BlockId, (u32, u32)>) -> Self {
        let (mut places, mut blocks) =
            (Table::sized(func.blocks.len(), 0), Vec::with_capacity(func.order.len()));
        for (place, &block) in (0..).zip(&func.order) {
            places[block] = place;
            blocks.push(Marks { span: spans[block], ..Marks::default() });
        }
        for (place, &block) in (0..).zip(&func.order) {
            func[block].successors().for_each(|to| blocks[places[to] as usize].sources.push(place));
        }
        let (ranges, entered, crossed) = Default::default();
        Self { places, blocks, ranges, entered, crossed }
    }

    fn ranges_of(&mut self, reg: Reg, mentions: &[Mention]) -> Ranges {
        if let Some(within_block) = local_range(mentions) {
            return within_block;
        }
        let (Self { places, blocks, ranges, entered, crossed }, stamp) = (self, Some(reg));
        ranges.clear();
        for local in mentions.chunk_by(|a, b| a.block == b.block) {
            let place = places[local[0].block];
            let marks = &mut blocks[place as usize];
            let mut from = marks.span.0;
            if local[0].reads {
                marks.live_in = stamp;
                entered.push(place);
            }
            for mention in local {
                ranges.extend(mention.reads.then_some((from, mention.at + RESULTS)));
                if let Some(offset) = mention.writes {
                    from = mention.at + offset;
                    ranges.push((from, mention.at + AFTER));
                    marks.last_write = Some((reg, from));
                }
            }
        }
        while let Some(place) = entered.pop() {
            for edge in 0..blocks[place as usize].sources.len() {
                let before = blocks[place as usize].sources[edge];
                let marks = &mut blocks[before as usize];
                if std::mem::replace(&mut marks.live_out, stamp) == stamp {
                    continue;
                }
                if let Some((_, at)) = marks.last_write.filter(|&(written, _)| written == reg) {
                    ranges.push((at, marks.span.1));
                    continue;
                }
                marks.crosses = stamp;
                crossed.push(before);
                if std::mem::replace(&mut marks.live_in, stamp) != stamp {
                    entered.push(before);
                }
            }
        }
        // One range for each run of blocks leaves far fewer to be sorted.
        for place in crossed.drain(..).map(|place| place as usize) {
            if place == 0 || blocks[place - 1].crosses != stamp {
                let run = blocks[place..].iter().take_while(|marks| marks.crosses == stamp);
                ranges.extend(run.last().map(|last| (blocks[place].span.0, last.span.1)));
            }
        }
        Ranges::of(ranges)
    }
}
