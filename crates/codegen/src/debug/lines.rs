//! The line of each row, and the state of the variables there.

use super::{Address, Description, Location};
use crate::Options;
use heliac_ir::{Function, SourceLoc, StateId};
use heliac_machine::{BlockId, Guard, Inst, MachineFunction, Mods};
use heliac_opt::OptLevel;
use rustc_hash::FxHashSet;
use std::fmt::Write;

/// How many blocks without a location are looked through for one.
const LOOK_AHEAD: usize = 4;

pub(super) struct Row {
    pub loc: Option<SourceLoc>,
    /// That of the last instruction that is sure to have run: its own, unless it may be skipped.
    pub sure: Option<SourceLoc>,
    /// A breakpoint on its line may go here.
    is_statement: bool,
    is_prologue: bool,
    has_label: bool,
    has_end_label: bool,
}

pub(crate) struct Lines {
    pub(super) rows: Vec<Row>,
    function: usize,
    /// The next row to be written, and whether what goes before it has been.
    next: (usize, bool),
    last: Option<(u32, u32, u32, bool)>,
    start: Option<SourceLoc>,
    has_left_prologue: bool,
}

pub(super) fn state_of(loc: Option<SourceLoc>) -> StateId {
    loc.map_or(StateId::UNKNOWN, |loc| loc.state.0)
}

/// The front end gives line 0 to what it has moved, which joins the line before it. What the back
/// end has merged has no state either, and stays apart.
fn line_of(inst: &Inst) -> Option<SourceLoc> {
    inst.loc.filter(|loc| loc.line != 0 || loc.state.0 == StateId::UNKNOWN)
}

/// What a block's first instructions belong to, if they have no line: the next line that follows.
fn opening(func: &MachineFunction, block: BlockId) -> Option<SourceLoc> {
    let only = |&block: &BlockId| {
        let mut successors = func[block].successors();
        successors.next().filter(|_| successors.next().is_none())
    };
    let insts = || {
        std::iter::successors(Some(block), only).take(LOOK_AHEAD).flat_map(|next| &func[next].insts)
    };
    let is_sure = |inst: &&Inst| !matches!(inst.guard, Guard::If(_));
    insts().filter(is_sure).find_map(line_of).or_else(|| insts().find_map(|inst| inst.loc))
}

impl Lines {
    pub(super) fn new(
        func: &MachineFunction,
        source: &Function,
        options: &Options,
        places: &[(BlockId, usize)],
    ) -> Self {
        let (mut rows, start) = (Vec::new(), source.origin.source);
        for own in places.chunk_by(|a, b| a.0 == b.0) {
            let block = own[0].0;
            let mut sure = if block == func.order[0] { start } else { opening(func, block) };
            let (mut seen, mut line) = (FxHashSet::default(), None);
            for &(_, at) in own {
                let inst = &func[block].insts[at];
                let (loc, may_be_skipped) =
                    (line_of(inst).or(sure), matches!(inst.guard, Guard::If(_)));
                sure = if may_be_skipped { sure } else { loc };
                // Where lines are interleaved, each has one place to stop in each block.
                let key = loc.map(|loc| (loc.file, loc.line));
                let is_first = !may_be_skipped && (seen.insert(key) || line == Some(key));
                line = is_first.then_some(key);
                let is_statement = is_first || (options.level == OptLevel::O0 && !may_be_skipped);
                rows.push(Row {
                    loc,
                    sure,
                    is_statement,
                    is_prologue: inst.has(Mods::FRAME),
                    has_label: false,
                    has_end_label: false,
                });
            }
        }
        let function = options.function_number;
        Self { rows, function, next: (0, false), last: None, start, has_left_prologue: false }
    }

    pub(super) fn add_labels(&mut self, description: &Description) {
        let mut label = |address: Address| match address {
            Address::Row(row) | Address::Within(row) => {
                self.rows.get_mut(row).into_iter().for_each(|row| row.has_label = true);
            }
            Address::After(row) => self.rows[row].has_end_label = true,
        };
        for scope in &description.scopes {
            scope
                .ranges
                .iter()
                .flat_map(|&range| <[usize; 2]>::from(range))
                .for_each(|row| label(Address::Row(row)));
            for (_, location) in &scope.variables {
                let Location::List(list) = location else { continue };
                list.iter().flat_map(|entry| [entry.0, entry.1]).for_each(&mut label);
            }
        }
        for call in description.calls.iter().flatten() {
            [Address::Row(call.row), Address::After(call.row)].into_iter().for_each(&mut label);
        }
    }

    /// Writes what goes before the next row, or after the last, unless that has been done.
    pub fn open_row(&mut self, out: &mut String) {
        let (index, row) = (self.next.0, self.rows.get(self.next.0));
        if std::mem::replace(&mut self.next.1, true) {
            return;
        }
        if row.is_none_or(|row| row.has_label) {
            let _ = writeln!(out, "{}:", Address::Row(index).label(self.function));
        }
        let Some((row, loc)) = row.and_then(|row| Some((row, row.loc?))) else { return };
        let place = (loc.file, loc.line, loc.column, row.is_statement);
        if self.last == Some(place) {
            return;
        }
        let _ = write!(out, "\t.loc\t{} {} {}", loc.file + 1, loc.line, loc.column);
        // The assembler keeps this flag from one function to the next.
        if self.last.is_none_or(|last| last.3 != row.is_statement) {
            let _ = write!(out, " is_stmt {}", u8::from(row.is_statement));
        }
        let is_body = !row.is_prologue && row.is_statement && Some(loc) != self.start;
        if is_body && !std::mem::replace(&mut self.has_left_prologue, true) {
            out.push_str(" prologue_end");
        }
        out.push('\n');
        self.last = Some(place);
    }

    pub fn close_row(&mut self, out: &mut String) {
        if self.rows[self.next.0].has_end_label {
            let _ = writeln!(out, "{}:", Address::After(self.next.0).label(self.function));
        }
        self.next = (self.next.0 + 1, false);
    }
}
