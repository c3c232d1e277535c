//! A function as it was written: its blocks, its positions, and the accesses to its variables.
//!
//! It travels in the IR as a string of numbers, so that it survives `-flto` and `-emit-llvm`.

use super::Bits;
use heliac_ir::{MdId, MdNode, MdValue, ModuleInfo, Symbol};
use std::hash::BuildHasher;

/// The named metadata whose nodes list the strings.
pub(super) const OUTLINES: &str = "heliac.outlines";

/// Counts through the blocks, accesses and positions of a function, in the order of its blocks.
pub(super) type Time = u32;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Debug)]
pub(super) struct Position {
    pub line: u32,
    /// 0 for any on the line.
    pub column: u32,
}

impl Position {
    /// That of the prologue, which gives the parameters their values.
    pub const ENTRY: Self = Self { line: 0, column: 0 };

    pub fn of(location: &MdNode) -> Self {
        let [line, column] = ["line", "column"].map(|name| location.number(name).unwrap_or(0));
        Self { line, column }
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub(super) enum Effect {
    Reads,
    /// It may change any of the bits.
    MayWrite,
    Writes,
    WritesNumber(u32),
    /// It writes the result of the operation at a position.
    WritesResult(Position),
}

#[derive(Clone, Debug)]
pub(super) struct Access {
    pub time: Time,
    pub position: Position,
    pub bits: Bits,
    pub effect: Effect,
}

#[derive(Debug)]
pub(super) struct Block {
    pub start: Time,
    /// How many loops it is in.
    pub depth: u32,
    /// Its predecessors.
    pub from: Vec<usize>,
}

#[derive(Debug, Default)]
pub(super) struct Outline {
    /// In reverse postorder.
    pub blocks: Vec<Block>,
    /// When the function is at each position, in the order of the positions.
    pub visits: Vec<(Position, Time)>,
    /// The constants of the operations that the optimiser may change in place, in the same order.
    pub constants: Vec<(Position, u64)>,
    /// The key and the accesses of each variable.
    pub variables: Vec<(u32, Vec<Access>)>,
}

/// Identifies a function, or a variable within one, in any text of the IR.
pub(super) fn key(node: &MdNode) -> u32 {
    let name = node.string("linkageName").or(node.string("name"));
    rustc_hash::FxBuildHasher.hash_one((name.map(|name| name.as_str()), node.number("line"))) as u32
}

impl Access {
    fn numbers(&self) -> [u32; 8] {
        let Self { time, position, ref bits, effect } = *self;
        let (kind, a, b) = match effect {
            Effect::Reads => (0, 0, 0),
            Effect::MayWrite => (1, 0, 0),
            Effect::Writes => (2, 0, 0),
            Effect::WritesNumber(number) => (3, number, 0),
            Effect::WritesResult(Position { line, column }) => (4, line, column),
        };
        [time, position.line, position.column, bits.start, bits.end, kind, a, b]
    }

    fn from_numbers(&[time, line, column, start, end, kind, a, b]: &[u32; 8]) -> Self {
        let effect = match kind {
            0 => Effect::Reads,
            2 => Effect::Writes,
            3 => Effect::WritesNumber(a),
            4 => Effect::WritesResult(Position { line: a, column: b }),
            _ => Effect::MayWrite,
        };
        Self { time, position: Position { line, column }, bits: start..end, effect }
    }
}

/// Rows of numbers, with commas between them.
fn table<Row: IntoIterator<Item = u32>>(rows: impl Iterator<Item = Row>) -> String {
    let row = |row: Row| Vec::from_iter(row.into_iter().map(|number| number.to_string())).join(" ");
    Vec::from_iter(rows.map(row)).join(",")
}

fn rows(table: &str) -> Option<Vec<Vec<u32>>> {
    let row = |row: &str| row.split(' ').map(|number| number.parse().ok()).collect();
    table.split_terminator(',').map(row).collect()
}

impl Outline {
    /// The function's key, and then a table for each field, with semicolons between them.
    pub fn text(&self, function: &MdNode) -> String {
        let blocks = self.blocks.iter().map(|block| {
            [block.start, block.depth].into_iter().chain(block.from.iter().map(|&from| from as u32))
        });
        let visits = self.visits.iter().map(|&(at, time)| [at.line, at.column, time]);
        let variables = (self.variables.iter())
            .map(|(key, all)| [*key].into_iter().chain(all.iter().flat_map(Access::numbers)));
        let constants = (self.constants.iter())
            .map(|&(at, number)| [at.line, at.column, number as u32, (number >> 32) as u32]);
        let tables = [table(blocks), table(visits), table(constants), table(variables)];
        format!("{};{}", key(function), tables.join(";"))
    }

    fn parse(text: &str) -> Option<Self> {
        let tables: Vec<_> = text.split(';').map(rows).collect::<Option<_>>()?;
        let [blocks, visits, constants, variables] = &tables[..] else { return None };
        let block = |row: &Vec<u32>| {
            let (&[start, depth], from) = row.split_first_chunk()?;
            let from: Vec<usize> = from.iter().map(|&from| from as usize).collect();
            from.iter().all(|&from| from < blocks.len()).then_some(Block { start, depth, from })
        };
        let visit = |&[line, column, time]: &[u32; 3]| (Position { line, column }, time);
        let constant = |&[line, column, low, high]: &[u32; 4]| {
            (Position { line, column }, u64::from(high) << 32 | u64::from(low))
        };
        let variable = |row: &Vec<u32>| {
            (row[0], row[1..].as_chunks().0.iter().map(Access::from_numbers).collect())
        };
        let outline = Self {
            blocks: blocks.iter().map(block).collect::<Option<_>>()?,
            visits: visits.iter().filter_map(|row| row.first_chunk().map(visit)).collect(),
            constants: constants.iter().filter_map(|row| row.first_chunk().map(constant)).collect(),
            variables: variables.iter().map(variable).collect(),
        };
        outline.blocks.first().is_some_and(|entry| entry.start == 0).then_some(outline)
    }

    /// The outline of a `!DISubprogram`, unless files that were linked disagree on it.
    pub fn find(module: &ModuleInfo, function: MdId) -> Option<Self> {
        let lists = module.named_metadata.get(&Symbol::new(OUTLINES))?;
        let start = format!("{};", key(module.node(function)));
        let fields = lists.iter().flat_map(|&list| &module.node(list).fields);
        let mut texts = fields.filter_map(|(_, field)| match field {
            MdValue::String(text) => text.as_str().strip_prefix(&start),
            _ => None,
        });
        texts.next().filter(|first| texts.all(|other| other == *first)).and_then(Self::parse)
    }

    pub fn number_of(&self, variable: &MdNode) -> Option<usize> {
        let key = key(variable);
        self.variables.iter().position(|own| own.0 == key)
    }

    pub fn times_at(&self, at: Position) -> impl Iterator<Item = Time> + '_ {
        let start = self.visits.partition_point(|visit| visit.0 < at);
        let is_there = move |own: Position| own == at || (at.column == 0 && own.line == at.line);
        self.visits[start..].iter().take_while(move |visit| is_there(visit.0)).map(|visit| visit.1)
    }

    pub fn constants_at(&self, at: Position) -> impl Iterator<Item = u64> + '_ {
        let start = self.constants.partition_point(|own| own.0 < at);
        self.constants[start..].iter().take_while(move |own| own.0 == at).map(|own| own.1)
    }

    /// How many loops a position is in.
    pub fn depth_at(&self, at: Position) -> Option<u32> {
        self.times_at(at).map(|time| self.blocks[self.block_at(time)].depth).max()
    }

    pub fn block_at(&self, time: Time) -> usize {
        self.blocks.partition_point(|block| block.start <= time).saturating_sub(1)
    }
}
