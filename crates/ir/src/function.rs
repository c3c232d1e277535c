//! Functions: an arena of values, and blocks that order the instructions among them.
//!
//! An instruction is its own result, as in LLVM. Users and predecessors are kept up to date by
//! the editing methods, which is why operands and targets can only be changed through them.

mod arena;
mod edit;
mod flow_facts;
mod matching;
mod vector_unit;

pub use edit::{CloneMap, Position};
pub use matching::GepOffsets;

use crate::{Constant, Details, Id, Inst, Op, Origin, Signature, Symbol, Table, Type, id_type};
use arena::Arena;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

id_type!(
    /// A parameter, a constant or an instruction of one function.
    Value, "v"
);
id_type!(
    /// A basic block of one function.
    Block, "b"
);

#[derive(Clone, Debug)]
pub enum ValueKind {
    Param(usize),
    Const(Constant),
    Inst(Inst),
}

#[derive(Clone, Debug)]
#[repr(C)]
struct ValueData {
    ty: Type,
    kind: ValueKind,
}

#[derive(Debug, Default)]
struct Uses {
    /// One entry for each use. Constants keep none.
    users: SmallVec<[Value; 4]>,
    /// Where in `users` one was last removed. Passes remove neighbours one after another.
    last_dropped: u32,
}

impl Clone for Uses {
    fn clone(&self) -> Self {
        Self { users: SmallVec::from_slice(&self.users), last_dropped: self.last_dropped }
    }
}

/// Where an instruction stands. Kept apart from the rest, a walk through a block stays in the cache.
#[derive(Clone, Copy, Debug, Default)]
struct Links {
    block: Option<Block>,
    previous: Option<Value>,
    next: Option<Value>,
}

#[derive(Clone, Debug, Default)]
struct BlockData {
    name: Option<Symbol>,
    first: Option<Value>,
    last: Option<Value>,
    /// One entry for each edge.
    predecessors: SmallVec<[Block; 2]>,
    address_taken: bool,
    previous: Option<Block>,
    next: Option<Block>,
    removed: bool,
}

#[derive(Clone, Debug)]
pub struct Function {
    pub name: Symbol,
    pub signature: Signature,
    pub origin: Origin,
    pub param_names: Vec<Option<Symbol>>,
    /// The routine that chooses among its landing pads.
    pub personality: Option<Symbol>,
    /// What the debugger is to know of the source's variables.
    pub variables: Option<Box<crate::Variables>>,
    /// What a profile knows it by, if it has source locations and may be profiled.
    pub outline: Option<std::sync::Arc<crate::Outline>>,
    pub decisions: crate::Decisions,
    params: Vec<Value>,
    values: Arena<ValueData>,
    uses: Arena<Uses>,
    links: Arena<Links>,
    constants: FxHashMap<Constant, Value>,
    blocks: Arena<BlockData>,
    first_block: Option<Block>,
    last_block: Option<Block>,
    flow_facts: flow_facts::FlowFacts,
}

impl Function {
    /// A function without blocks. The first that is added is its entry.
    pub fn new(name: Symbol, signature: Signature) -> Self {
        let types: Vec<Type> = signature.params.iter().map(|param| param.ty).collect();
        let mut function = Self {
            name,
            signature,
            origin: Origin::default(),
            param_names: vec![None; types.len()],
            personality: None,
            variables: None,
            outline: None,
            decisions: crate::Decisions::default(),
            params: Vec::new(),
            values: Arena::default(),
            uses: Arena::default(),
            links: Arena::default(),
            constants: FxHashMap::default(),
            blocks: Arena::default(),
            first_block: None,
            last_block: None,
            flow_facts: Default::default(),
        };
        for (index, ty) in types.into_iter().enumerate() {
            let param = function.push_value(ty, ValueKind::Param(index));
            function.params.push(param);
        }
        function
    }

    /// The function without its body.
    pub fn declaration(&self) -> Self {
        let (origin, outline) = (self.origin, self.outline.clone());
        Self { origin, outline, ..Self::new(self.name, self.signature.clone()) }
    }

    /// Makes room for so many more values.
    pub fn reserve(&mut self, values: usize) {
        self.values.reserve(values);
        self.uses.reserve(values);
        self.links.reserve(values);
    }

    /// Whether `rule` may change the instruction `inst`: see [`crate::Decisions`].
    #[inline]
    pub fn may(&self, rule: &'static str, inst: Value) -> bool {
        self.decisions.allow(rule, self.inst(inst).details.origin)
    }

    fn push_value(&mut self, ty: Type, kind: ValueKind) -> Value {
        self.values.push(ValueData { ty, kind });
        self.uses.push(Uses::default());
        self.links.push(Links::default());
        Value::from_index(self.values.len() - 1)
    }

    pub fn params(&self) -> &[Value] {
        &self.params
    }

    /// One more than the largest index of a value.
    pub fn value_count(&self) -> usize {
        self.values.len()
    }

    /// One more than the largest index of a block.
    pub fn block_count(&self) -> usize {
        self.blocks.len()
    }

    #[inline]
    pub fn ty(&self, value: Value) -> Type {
        self.values[value.index()].ty
    }

    #[inline]
    pub fn kind(&self, value: Value) -> &ValueKind {
        &self.values[value.index()].kind
    }

    #[inline]
    pub fn as_inst(&self, value: Value) -> Option<&Inst> {
        match self.kind(value) {
            ValueKind::Inst(inst) => Some(inst),
            _ => None,
        }
    }

    /// The instruction that `value` must be.
    #[track_caller]
    #[inline]
    pub fn inst(&self, value: Value) -> &Inst {
        self.as_inst(value).expect("the value is an instruction")
    }

    #[track_caller]
    fn inst_mut(&mut self, value: Value) -> &mut Inst {
        match &mut self.values[value.index()].kind {
            ValueKind::Inst(inst) => inst,
            _ => panic!("{value:?} is not an instruction"),
        }
    }

    pub fn details_mut(&mut self, inst: Value) -> &mut Details {
        &mut self.inst_mut(inst).details
    }

    /// The operation, if `value` is an instruction.
    #[inline]
    pub fn op(&self, value: Value) -> Option<Op> {
        self.as_inst(value).map(|inst| inst.op)
    }

    /// The operands of an instruction; none for any other value.
    #[inline]
    pub fn args(&self, value: Value) -> &[Value] {
        self.as_inst(value).map_or(&[], |inst| &inst.args)
    }

    #[inline]
    pub fn as_const(&self, value: Value) -> Option<&Constant> {
        match self.kind(value) {
            ValueKind::Const(constant) => Some(constant),
            _ => None,
        }
    }

    /// The one value of this function that stands for `constant`.
    pub fn constant(&mut self, constant: Constant) -> Value {
        if let Some(&value) = self.constants.get(&constant) {
            return value;
        }
        let value = self.push_value(constant.ty, ValueKind::Const(constant.clone()));
        self.constants.insert(constant, value);
        value
    }

    /// An integer constant, or a splat of one.
    pub fn int(&mut self, ty: Type, value: i128) -> Value {
        self.constant(Constant::int(ty, value))
    }

    /// The instructions that use `value`, once for each use. Constants have none.
    #[inline]
    pub fn users(&self, value: Value) -> &[Value] {
        &self.uses[value.index()].users
    }

    pub fn has_one_use(&self, value: Value) -> bool {
        self.users(value).len() == 1
    }

    /// The block that holds `value`, if it is an instruction that has not been removed.
    #[inline]
    pub fn block_of(&self, value: Value) -> Option<Block> {
        self.links[value.index()].block
    }

    #[inline]
    pub fn next_inst(&self, inst: Value) -> Option<Value> {
        self.links[inst.index()].next
    }

    #[inline]
    pub fn previous_inst(&self, inst: Value) -> Option<Value> {
        self.links[inst.index()].previous
    }

    pub fn entry(&self) -> Block {
        self.first_block.expect("a function has an entry block")
    }

    /// The blocks, in the order of the text.
    pub fn blocks(&self) -> impl Iterator<Item = Block> + '_ {
        std::iter::successors(self.first_block, |block| self.blocks[block.index()].next)
    }

    pub fn is_removed(&self, block: Block) -> bool {
        self.blocks[block.index()].removed
    }

    pub fn block_name(&self, block: Block) -> Option<Symbol> {
        self.blocks[block.index()].name
    }

    /// Whether a `blockaddress` names the block, which then must not be removed or copied.
    pub fn is_address_taken(&self, block: Block) -> bool {
        self.blocks[block.index()].address_taken
    }

    pub fn insts(&self, block: Block) -> impl Iterator<Item = Value> + '_ {
        std::iter::successors(self.blocks[block.index()].first, |&inst| self.next_inst(inst))
    }

    pub fn insts_reversed(&self, block: Block) -> impl Iterator<Item = Value> + '_ {
        std::iter::successors(self.blocks[block.index()].last, |&inst| self.previous_inst(inst))
    }

    /// Every instruction, in the order of the text.
    pub fn all_insts(&self) -> impl Iterator<Item = Value> + '_ {
        self.blocks().flat_map(|block| self.insts(block))
    }

    pub fn phis(&self, block: Block) -> impl Iterator<Item = Value> + '_ {
        self.insts(block).take_while(|&inst| self.inst(inst).op == Op::Phi)
    }

    /// The block's terminator; `None` only while the block is being built.
    #[inline]
    pub fn try_terminator(&self, block: Block) -> Option<Value> {
        self.blocks[block.index()].last.filter(|&last| self.inst(last).is_terminator())
    }

    #[track_caller]
    pub fn terminator(&self, block: Block) -> Value {
        self.try_terminator(block).expect("the block has a terminator")
    }

    /// The target of each edge that leaves the block.
    #[inline]
    pub fn successors(&self, block: Block) -> &[Block] {
        self.try_terminator(block).map_or(&[], |last| &self.inst(last).blocks)
    }

    /// The source of each edge that enters the block.
    #[inline]
    pub fn predecessors(&self, block: Block) -> &[Block] {
        &self.blocks[block.index()].predecessors
    }

    /// The reachable blocks, each before its successors except along back edges.
    pub fn reverse_postorder(&self) -> Vec<Block> {
        let mut seen: Table<Block, bool> = Table::sized(self.block_count(), false);
        let (mut order, mut stack) =
            (Vec::with_capacity(self.block_count()), Vec::with_capacity(self.block_count()));
        stack.push((self.entry(), self.successors(self.entry())));
        seen[self.entry()] = true;
        while let Some((block, unvisited)) = stack.last_mut() {
            let Some(&next) = unvisited.split_off_last() else {
                order.push(*block);
                stack.pop();
                continue;
            };
            if !std::mem::replace(&mut seen[next], true) {
                stack.push((next, self.successors(next)));
            }
        }
        order.reverse();
        order
    }
}
