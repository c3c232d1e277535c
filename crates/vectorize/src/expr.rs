//! The values of a loop nest, as a graph in which equal expressions are one node.
//!
//! Integers here are unbounded: there are no types, extensions or truncations. An IR value of `n`
//! bits is any node that is congruent to it modulo 2ⁿ, and [`Kind::Wrap`] appears only where the
//! high bits are looked at and ranges cannot show that they are right already. So C's promotions
//! vanish, one rule covers every width and spelling, and the lane width is chosen afterwards.

mod algebra;
mod bounds;
mod idioms;
mod logic;
mod poly;
mod print;
#[cfg(test)]
mod read;
mod rounding;
pub mod rules;
mod symmetry;

pub use bounds::Place;
pub use poly::Poly;
pub use print::Printer;
#[cfg(test)]
pub use read::Reader;
pub use symmetry::{Rotation, Symmetry};

use heliac_analysis::Interval;
use heliac_ir::{
    BinOp, Block, Constant, Flags, Id, Intrinsic, Op, Origin, ParamFlags, Type, Value, id_type,
};
use rustc_hash::FxHashMap;
use std::collections::BTreeMap;

id_type!(
    /// A value in a [`Graph`].
    Node, "n"
);
id_type!(
    /// A variable that one loop carries from each iteration to the next.
    CarryId, "carry"
);
id_type!(
    /// A load or a store of the nest.
    AccessId, "access"
);

/// How many of the nest's loops surround a place: 0 is outside them all.
pub type Depth = usize;

/// A set of the loops that surround a place, by their depth.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug, Default)]
pub struct Depths(u16);

impl Depths {
    pub fn only(depth: Depth) -> Self {
        Self(1 << depth & !1)
    }

    /// The loop at `depth` and those around it.
    pub fn up_to(depth: Depth) -> Self {
        Self(((2 << depth) - 1) & !1)
    }

    pub fn has(self, depth: Depth) -> bool {
        self.0 >> depth & 1 != 0
    }

    pub fn with(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }

    pub fn deepest(self) -> Depth {
        self.0.checked_ilog2().unwrap_or(0) as Depth
    }
}

/// A range of integers that a machine type holds.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub struct Width {
    pub bits: u32,
    pub signed: bool,
}

impl Width {
    pub const fn signed(bits: u32) -> Self {
        Self { bits, signed: true }
    }

    pub const fn unsigned(bits: u32) -> Self {
        Self { bits, signed: false }
    }

    pub fn range(self) -> Interval {
        Interval::of_type(self.bits, self.signed)
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub enum Class {
    Int,
    /// An integer that is an address.
    Pointer,
    Bool,
    Float(Type),
}

impl Class {
    pub fn of(ty: Type) -> Self {
        match ty {
            Type::I1 => Self::Bool,
            Type::Ptr => Self::Pointer,
            Type::Int(_) => Self::Int,
            _ => Self::Float(ty),
        }
    }
}

/// An IR operation that the algebra does not look into.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub struct Opaque {
    pub op: Op,
    pub flags: Flags,
    /// The type of its operands, other than flags.
    pub operand: Type,
    pub result: Type,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub enum Kind {
    Int(i128),
    Bool(bool),
    /// A value from outside the nest, read as signed.
    Outer(Value),
    /// The iteration number of the surrounding loop at this depth, from 0.
    Counter(Depth),
    /// A variable at the start of an iteration.
    Carried(CarryId),
    /// A variable after its loop.
    Final(CarryId),
    /// A variable as it was at the start of a vector pass, which is the same in every lane.
    AtPass(CarryId),
    /// The iterations that the vector code of this loop had done when it was left.
    Done(Block),
    /// `[address, mask]`, with the bits in memory and how they are read.
    Load(AccessId, Width),
    Add,
    Sub,
    Mul,
    /// By a count that is not constant; otherwise it is a multiplication.
    Shl,
    /// Rounds towards minus infinity.
    Shr,
    /// `[x, count]`: the word `x` shifted right, to the nearest with ties upwards.
    Rounded,
    Min,
    Max,
    Abs,
    Bitwise(BinOp),
    /// The number of this width that is congruent to the operand.
    Wrap(Width),
    /// The operand, with the promise that it lies in a range wherever it matters.
    Within(Interval),
    Less,
    Equal,
    Not,
    And,
    Or,
    /// `[condition, if true, if false]`
    Select,
    Opaque(Opaque),
    /// `[arguments, callee, mask]`: the result of a function that touches no memory, and returns.
    Call(Op),
    /// `[first]` or `[first, rest]`: the arguments of a call.
    List,
    /// `[a, b]`: each in turn, for so many iterations of a rerolled loop. It and the next four
    /// exist only across lanes. Those treat each two iterations as one complex number.
    Alternating(u32),
    /// `[a]`, of floating point.
    Mirrored(Symmetry),
    /// `[a, b]`: `a` plus `b` turned.
    RotatedSum(Rotation),
    /// `[a, b]` or `[a, b, addend]`: `b` turned, times the part of `a` that lies that way.
    RotatedProduct(Rotation),
    /// `[a, b]`: their product, with `b` conjugated if this says so. Its parts may be wider than
    /// lanes.
    ComplexProduct(bool),
}

impl Kind {
    pub fn commutes(self) -> bool {
        use Kind::*;
        matches!(self, Add | Mul | Min | Max | Bitwise(_) | Equal | And | Or)
    }
}

/// Operands, padded with [`Graph::NONE`].
pub type Args = [Node; 3];

/// A value that comes from outside the nest.
#[derive(Clone, Debug)]
pub struct Input {
    pub ty: Type,
    pub constant: Option<Constant>,
    /// What the function promises of it, if it is a parameter.
    pub promises: ParamFlags,
}

#[derive(Clone, Debug)]
struct NodeData {
    kind: Kind,
    args: Args,
    class: Class,
    range: Interval,
    varies: Depths,
    depth: Depth,
    origin: Origin,
    height: u32,
}

#[derive(Clone, Debug)]
pub struct Graph {
    nodes: Vec<NodeData>,
    inputs: BTreeMap<Value, Input>,
    index: FxHashMap<(Kind, Args), Node>,
    polys: FxHashMap<(Node, u32), Poly>,
    strides: FxHashMap<(Poly, Depth), Option<Poly>>,
    /// Given to each new node.
    pub origin: Origin,
}

impl Graph {
    pub const NONE: Node = Node(0);
    pub const FALSE: Node = Node(1);
    pub const TRUE: Node = Node(2);

    pub fn new() -> Self {
        const USUAL_NODES: usize = 200;
        let (inputs, polys, strides, origin) = Default::default();
        let nodes = Vec::with_capacity(USUAL_NODES);
        let index = FxHashMap::with_capacity_and_hasher(USUAL_NODES, Default::default());
        let mut graph = Self { nodes, inputs, index, polys, strides, origin };
        for kind in [Kind::Not, Kind::Bool(false), Kind::Bool(true)] {
            graph.leaf(kind, Class::Bool, Interval::new(0, 1), Depths::default());
        }
        graph
    }

    pub fn input(&mut self, value: Value, input: Input, range: Interval) -> Node {
        let class = Class::of(input.ty);
        self.inputs.insert(value, input);
        self.leaf(Kind::Outer(value), class, range, Depths::default())
    }

    pub fn inputs(&self) -> &BTreeMap<Value, Input> {
        &self.inputs
    }

    #[cfg(test)]
    pub fn find(&self, leaf: Kind) -> Option<Node> {
        self.index.get(&(leaf, [Self::NONE; 3])).copied()
    }

    /// The range that a node promises, and what it promises that of.
    #[cfg(test)]
    pub fn as_promise(&self, node: Node) -> Option<(Node, Interval)> {
        let data = &self.nodes[node.index()];
        if let Kind::Within(range) = data.kind { Some((data.args[0], range)) } else { None }
    }

    pub fn as_float(&self, node: Node) -> Option<f64> {
        let Kind::Outer(value) = self.kind(node) else { return None };
        self.inputs[&value].constant.as_ref()?.as_float()
    }

    /// `node` without the promises around it.
    pub fn bare(&self, mut node: Node) -> Node {
        while let Kind::Within(_) = self.nodes[node.index()].kind {
            node = self.nodes[node.index()].args[0];
        }
        node
    }

    /// What a node computes, looking through promises.
    pub fn get(&self, node: Node) -> (Kind, Args) {
        let data = &self.nodes[self.bare(node).index()];
        (data.kind, data.args)
    }

    pub fn kind(&self, node: Node) -> Kind {
        self.get(node).0
    }

    pub fn operands(&self, node: Node) -> impl Iterator<Item = Node> + use<> {
        self.get(node).1.into_iter().filter(|&arg| arg != Self::NONE)
    }

    pub fn same(&self, a: Node, b: Node) -> bool {
        self.bare(a) == self.bare(b)
    }

    pub fn class(&self, node: Node) -> Class {
        self.nodes[node.index()].class
    }

    pub fn range(&self, node: Node) -> Interval {
        self.nodes[node.index()].range
    }

    pub fn fits(&self, node: Node, width: Width) -> bool {
        self.range(node).is_within(width.range())
    }

    /// A way to read `bits` bits that is right for all of `nodes`, signed if that will do.
    pub fn common_width(&self, nodes: &[Node], bits: u32) -> Option<Width> {
        let suits = |width: &Width| nodes.iter().all(|&node| self.fits(node, *width));
        [Width::signed(bits), Width::unsigned(bits)].into_iter().find(suits)
    }

    /// The loops in whose iterations the value may differ.
    pub fn varies(&self, node: Node) -> Depths {
        self.nodes[node.index()].varies
    }

    /// The outermost place at which the value can be computed.
    pub fn depth(&self, node: Node) -> Depth {
        self.nodes[node.index()].depth
    }

    /// The longest chain of operations that leads to it, from a load or a variable.
    pub fn height(&self, node: Node) -> u32 {
        self.nodes[self.bare(node).index()].height
    }

    pub fn origin_of(&self, node: Node) -> Origin {
        self.nodes[node.index()].origin
    }

    pub fn as_int(&self, node: Node) -> Option<i128> {
        if let Kind::Int(value) = self.kind(node) { Some(value) } else { None }
    }

    /// The operands of an opaque operation.
    pub fn as_op(&self, node: Node, op: Op) -> Option<Args> {
        let (Kind::Opaque(opaque), args) = self.get(node) else { return None };
        (opaque.op == op).then_some(args)
    }

    pub fn int(&mut self, value: i128) -> Node {
        self.leaf(Kind::Int(value), Class::Int, Interval::point(value), Depths::default())
    }

    pub fn counter(&mut self, depth: Depth) -> Node {
        self.leaf(
            Kind::Counter(depth),
            Class::Int,
            Width::unsigned(32).range(),
            Depths::only(depth),
        )
    }

    pub fn leaf(&mut self, kind: Kind, class: Class, range: Interval, varies: Depths) -> Node {
        let (args, depth, origin) = ([Self::NONE; 3], varies.deepest(), self.origin);
        self.intern(NodeData { kind, args, class, range, varies, depth, origin, height: 0 })
    }

    /// A node that cannot be computed further out than `depth`.
    pub fn anchored(&mut self, kind: Kind, operands: &[Node], ty: Type, depth: Depth) -> Node {
        let bits = ty.bits().max(1);
        let range = match kind {
            Kind::Load(_, width) => width.range(),
            Kind::Opaque(Opaque {
                op: Op::Intrinsic(Intrinsic::Ctlz | Intrinsic::Cttz | Intrinsic::Ctpop),
                ..
            }) if bits >= 8 => self.count_range(kind, operands[0], bits),
            _ => Interval::of_type(bits, true),
        };
        let data = self.data(kind, operands, Class::of(ty), range);
        self.intern(NodeData { depth: data.depth.max(depth), ..data })
    }

    /// What a count of some of the `bits` of `x` can be.
    fn count_range(&self, kind: Kind, x: Node, bits: u32) -> Interval {
        let zeros = |value: i128| i128::from(value.leading_zeros()) - i128::from(128 - bits);
        let Interval { low, high } = self.range(x);
        match kind {
            Kind::Opaque(Opaque { op: Op::Intrinsic(Intrinsic::Ctlz), .. })
                if self.fits(x, Width::unsigned(bits)) =>
            {
                Interval::new(zeros(high), zeros(low))
            }
            _ => Interval::new(0, bits.into()),
        }
    }

    pub fn opaque(&mut self, opaque: Opaque, operands: &[Node]) -> Node {
        self.anchored(Kind::Opaque(opaque), operands, opaque.result, 0)
    }

    /// A node that is each of `parts` in turn, in the iterations of the loop at `depth`.
    pub fn paired(
        &mut self,
        kind: Kind,
        operands: &[Node],
        parts: [Node; 2],
        depth: Depth,
    ) -> Node {
        let data = self.data(
            kind,
            operands,
            self.class(parts[0]),
            self.range(parts[0]).hull(self.range(parts[1])),
        );
        self.intern(NodeData { varies: data.varies.with(Depths::only(depth)), ..data })
    }

    fn make(&mut self, kind: Kind, operands: &[Node], class: Class, range: Interval) -> Node {
        match range.as_point() {
            Some(value) if class == Class::Int && range.fits(100, true) => self.int(value),
            _ => self.intern(self.data(kind, operands, class, range)),
        }
    }

    fn data(&self, kind: Kind, operands: &[Node], class: Class, range: Interval) -> NodeData {
        let mut args = [Self::NONE; 3];
        args[..operands.len()].copy_from_slice(operands);
        let varies = operands.iter().fold(Depths::default(), |all, &a| all.with(self.varies(a)));
        let depth = operands.iter().map(|&arg| self.depth(arg)).max().unwrap_or(0);
        let below = operands.iter().map(|&arg| self.height(arg)).max().unwrap_or(0);
        let height = if let Kind::Load(..) = kind { 1 } else { below + 1 };
        NodeData { kind, args, class, range, varies, depth, origin: self.origin, height }
    }

    fn intern(&mut self, data: NodeData) -> Node {
        let next = Node::from_index(self.nodes.len());
        let node = *self.index.entry((data.kind, data.args)).or_insert(next);
        if node == next {
            self.nodes.push(data);
        } else {
            debug_assert_eq!(self.class(node), data.class, "{:?} has two classes", data.kind);
        }
        node
    }

    /// Every node that `roots` are computed from, themselves included, without promises.
    pub fn reachable(&self, roots: impl IntoIterator<Item = Node>) -> Vec<Node> {
        let (mut seen, mut found) = (vec![false; self.nodes.len()], Vec::with_capacity(32));
        let mut pending: smallvec::SmallVec<[Node; 32]> = roots.into_iter().collect();
        while let Some(node) = pending.pop().map(|node| self.bare(node)) {
            if !std::mem::replace(&mut seen[node.index()], true) {
                found.push(node);
                pending.extend(self.operands(node));
            }
        }
        found
    }

    /// `node` with other leaves, unless a load, a call or a division depends on one that changes.
    pub fn with_leaves(&mut self, node: Node, known: &mut FxHashMap<Node, Node>) -> Option<Node> {
        let (bare, range) = (self.bare(node), self.range(node));
        if !known.contains_key(&bare) {
            let old: Vec<Node> = self.operands(node).collect();
            let new = old.iter().map(|&operand| self.with_leaves(operand, known));
            let new: Vec<Node> = new.collect::<Option<_>>()?;
            let rebuilt = match self.kind(node) {
                _ if new == old => bare,
                Kind::Load(..) | Kind::Call(_) | Kind::List => return None,
                Kind::Opaque(Opaque { op: Op::Binary(op), .. }) if op.is_division() => return None,
                _ => self.rebuilt(node, &new),
            };
            known.insert(bare, rebuilt);
        }
        Some(if known[&bare] == bare { node } else { self.within(known[&bare], range) })
    }

    /// Whether `node` is computed from one of a kind that `test` picks.
    pub fn mentions(&self, node: Node, test: impl Fn(Kind) -> bool) -> bool {
        if self.operands(node).next().is_none() {
            return test(self.kind(node));
        }
        self.reachable([node]).into_iter().any(|part| test(self.kind(part)))
    }
}
