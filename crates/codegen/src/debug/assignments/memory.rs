//! Which versions of a variable its place in memory holds, at each row of the finished code.
//!
//! The variable is cut into *cells* at the edges of the source's writes. Each store of the code is
//! matched, by its position, with the write that it carries out. A store that matches none spoils
//! its cells, until they are overwritten or a call gets the variable's address: the callee may read
//! all of it, so every store has then been made.

use super::outline::Effect;
use super::stores::{Code, Home, Touch};
use super::versions::{UNSET, Version, VersionSet, Versions, overlap};
use super::{Bits, Place, Source};
use crate::debug::lines::state_of;
use heliac_ir::{Binding, Copies, Input, Table, Viewpoint};
use heliac_machine::{BlockId, Guard, LoopId};
use rustc_hash::FxHashMap;

/// A variable that would have more cells is followed as one.
const MOST_CELLS: usize = 32;

/// What a row does to one cell.
#[derive(Clone, Copy, PartialEq)]
enum Step {
    /// The cell is this version, whatever it was.
    Sets(Version),
    /// It is this version, if it was the one before.
    Updates(Version),
    Spoils,
}

fn only(mut versions: impl Iterator<Item = Version>) -> Option<Version> {
    versions.next().filter(|_| versions.next().is_none())
}

/// The write that a store of exactly a cell carries out, if it was merged with a store at `place`.
fn merged_write(versions: &Versions, place: Place) -> Option<Version> {
    let outline = &versions.outline;
    let block = outline.block_at(outline.times_at(place.position).next()?);
    let is_near = |&own: &Version| {
        versions.write(own).is_some_and(|write| outline.block_at(write.time) == block)
    };
    only(versions.writes.iter().copied().filter(is_near)).filter(|&write| versions.covers(write))
}

fn step(versions: &Versions, cell: &Bits, touch: &Touch, place: Option<Place>) -> Option<Step> {
    let matched: VersionSet =
        place.into_iter().flat_map(|place| versions.writes_at(place)).collect();
    let is_own = place.is_some_and(|place| !place.is_inside_call);
    Some(match (touch, &matched[..]) {
        (Touch::Stores(bits), _) if !overlap(bits, cell) => return None,
        (Touch::MayStore, []) => return None,
        (Touch::Reuses, _) => Step::Spoils,
        (Touch::PassesAddress, &[write]) => Step::Sets(write),
        (Touch::PassesAddress, []) => place
            .and_then(|place| only(versions.at(place).into_iter()))
            .map_or(Step::Spoils, Step::Sets),
        _ if !is_own => Step::Spoils,
        (_, &[write]) if !versions.covers(write) => Step::Updates(write),
        // An initialiser clears everything and then writes the members, all at one position.
        (_, &[.., last]) if matched.iter().all(|&write| versions.covers(write)) => Step::Sets(last),
        (Touch::Stores(_), []) => merged_write(versions, place?).map_or(Step::Spoils, Step::Sets),
        _ => Step::Spoils,
    })
}

/// The versions of which a cell is one. `None` if it is spoilt.
type Held = Option<VersionSet>;

fn union(a: &Held, b: &Held) -> Held {
    let mut all: VersionSet = a.as_ref()?.iter().chain(b.as_ref()?).copied().collect();
    all.sort_unstable();
    all.dedup();
    Some(all)
}

/// Follows one cell through the code.
struct Tracker<'a> {
    code: &'a Code<'a>,
    versions: &'a Versions,
    steps: FxHashMap<usize, Step>,
    /// The rows of each block that have steps, in order.
    of_block: Table<BlockId, Vec<usize>>,
}

impl Tracker<'_> {
    fn rows_of(&self, write: Version) -> impl Iterator<Item = usize> + '_ {
        let makes = move |step: Step| step == Step::Sets(write) || step == Step::Updates(write);
        self.steps.iter().filter(move |own| makes(*own.1)).map(|own| *own.0)
    }

    /// Whether memory is ready for a write of a part of it.
    fn is_ready(&self, held: &[Version], write: Version) -> bool {
        let before: VersionSet = self.versions.inputs(write).collect();
        let (wanted, made) = (self.versions.reaching(&before), self.versions.reaching(held));
        let is_made = |&own: &Version| self.rows_of(own).next().is_some();
        made.iter().all(|own| *own == write || wanted.contains(own))
            && wanted.difference(&made).all(is_made)
    }

    fn after(&self, held: Held, row: usize) -> Held {
        let new = match self.steps.get(&row) {
            None => return held,
            Some(&Step::Sets(version)) => version,
            Some(&Step::Updates(write)) if self.is_ready(held.as_ref()?, write) => write,
            Some(_) => return None,
        };
        let new = Some([new][..].into());
        if matches!(self.code.inst(row).guard, Guard::If(_)) { union(&held, &new) } else { new }
    }

    fn on_entry(&self) -> Table<BlockId, Option<Held>> {
        let func = self.code.func;
        let (mut entering, mut pending) =
            (Table::<_, Option<Held>>::default(), vec![func.order[0]]);
        entering[func.order[0]] = Some(Some([UNSET][..].into()));
        while let Some(block) = pending.pop() {
            let held = entering[block].clone().flatten();
            let leaving =
                self.of_block[block].iter().fold(held, |held, &row| self.after(held, row));
            for next in func[block].successors() {
                let new = Some(
                    entering[next].as_ref().map_or(leaving.clone(), |old| union(old, &leaving)),
                );
                if std::mem::replace(&mut entering[next], new) != entering[next] {
                    pending.push(next);
                }
            }
        }
        entering
    }

    /// Whether a row is amid the stores of one write, or of several iterations.
    fn is_unsettled(&self, row: usize, is_copy: bool) -> bool {
        let own = &self.of_block[self.code.rows[row].0];
        let (done, due) = own.split_at(own.partition_point(|&store| store < row));
        let is_repeated =
            |last: &usize| due.iter().any(|next| self.steps[next] == self.steps[last]);
        (is_copy && !own.is_empty()) || done.last().is_some_and(is_repeated)
    }

    /// Whether the code's loop makes each write of the loop that `join` heads, and delays none.
    fn keeps_pace(&self, join: Version, within: Option<LoopId>) -> bool {
        let is_inside = |row: usize| {
            within.is_some_and(|own| self.code.func.loop_contains(own, self.code.rows[row].0))
        };
        let is_made = |&write: &Version| self.rows_of(write).any(is_inside);
        self.versions.reaching(&[join]).range(join..).all(is_made)
    }

    fn is_current(&self, held: &[Version], place: Place, within: Option<LoopId>) -> bool {
        let (versions, wanted) = (self.versions, self.versions.at(place));
        let is_right = |&own: &Version| {
            held.iter().all(|&one| versions.is_current(&[one], own, place))
                || (versions.reaching(held) == versions.reaching(&[own])
                    && (versions.part_of_loop(own, place).is_none()
                        || self.keeps_pace(own, within)))
        };
        !wanted.is_empty() && wanted.iter().all(is_right)
    }

    /// The rows at which the cell is right, given the place of each and whether it is a copy.
    fn current_rows(&self, places: &[Option<Place>], copies: &[bool]) -> Vec<usize> {
        let (entering, mut found, mut known) = (self.on_entry(), Vec::new(), FxHashMap::default());
        let mut held = None;
        for (row, &(block, _)) in self.code.rows.iter().enumerate() {
            if row == 0 || self.code.rows[row - 1].0 != block {
                held = entering[block].clone().flatten();
            }
            let within = self.code.func.loops_of(block).next();
            if let Some((held, place)) = held.as_ref().zip(places[row])
                && *known
                    .entry((held.clone(), place, within))
                    .or_insert_with(|| self.is_current(held, place, within))
                && !self.is_unsettled(row, copies[row])
            {
                found.push(row);
            }
            held = self.after(held, row);
        }
        found
    }
}

pub(super) struct Cells {
    cells: Vec<Bits>,
    /// For each row, a bit for each cell that is right.
    current: Vec<u32>,
}

impl Cells {
    /// `None` if the variable is not outlined, or no longer in memory.
    pub fn new(source: &mut Source<'_>, code: &Code<'_>, binding: &Binding) -> Option<Self> {
        let (id, variables) = (binding.variable, source.variables);
        let (outline, number) = source.outlines.get(&id)?;
        let bits = source.bits_of(binding)?;
        let writes = outline.variables[*number].1.iter().filter(|own| own.effect != Effect::Reads);
        let cells = cut(&bits, writes.map(|own| &own.bits));
        let [Input::Value(address)] = binding.inputs[..] else { return None };
        let address = *code.selected.present_values(address, Viewpoint::default()).first()?;
        let mut this = Self { cells, current: vec![0; code.rows.len()] };
        let Some(home) = Home::new(code, address, bits).filter(|_| binding.expression.is_empty())
        else {
            return Some(this);
        };
        let rows = code.lines.rows.iter();
        let places: Vec<_> = rows
            .map(|row| source.place(row.loc.filter(|&loc| !source.is_sunk(loc))?.node, id))
            .collect();
        let touch = |row: usize| {
            let place = match code.inst(row).loc {
                Some(loc) => source.place(loc.node, id),
                None => code.stores_parameter(row).then_some(Place::ENTRY),
            };
            Some((row, home.touch(code.inst(row))?, place))
        };
        let touches: Vec<_> = (0..code.rows.len()).filter_map(touch).collect();
        let copies = code
            .lines
            .rows
            .iter()
            .map(|row| variables.copies(state_of(row.loc)) != Copies::default());
        let copies: Vec<bool> = copies.collect();
        for (index, cell) in this.cells.iter().enumerate() {
            let versions = &*source.versions(id, cell.clone())?;
            let (steps, of_block) = Default::default();
            let mut tracker = Tracker { code, versions, steps, of_block };
            for (row, touch, place) in &touches {
                let Some(step) = step(versions, cell, touch, *place) else { continue };
                tracker.steps.insert(*row, step);
                tracker.of_block[code.rows[*row].0].push(*row);
            }
            tracker
                .current_rows(&places, &copies)
                .into_iter()
                .for_each(|row| this.current[row] |= 1 << index);
        }
        let passing = touches.iter().filter(|own| matches!(own.1, Touch::PassesAddress));
        passing.for_each(|own| this.current[own.0] = u32::MAX);
        Some(this)
    }

    /// The bits that are right at a row. `None` for all.
    pub fn current(&self, row: usize) -> Option<Vec<Bits>> {
        let right =
            self.cells.iter().enumerate().filter(|(index, _)| self.current[row] >> index & 1 != 0);
        let right: Vec<Bits> = right.map(|(_, cell)| cell.clone()).collect();
        let runs =
            right.chunk_by(|a, b| a.end == b.start).map(|run| run[0].start..run[run.len() - 1].end);
        (right.len() < self.cells.len()).then(|| runs.collect())
    }
}

/// The cells of some bits, between the edges of some writes.
fn cut<'a>(bits: &Bits, writes: impl Iterator<Item = &'a Bits>) -> Vec<Bits> {
    let inner = writes.flat_map(|own| [own.start, own.end]).filter(|edge| bits.contains(edge));
    let mut edges: Vec<u32> = inner.chain([bits.start, bits.end]).collect();
    edges.sort_unstable();
    edges.dedup();
    match edges.len() > MOST_CELLS {
        true => vec![bits.clone()],
        false => edges.windows(2).map(|pair| pair[0]..pair[1]).collect(),
    }
}
