//! Vector programs: the code for a plan, as a value that stands apart from the function.
//!
//! A program is a function of the IR, so it has the IR's text form and verifier. Its parameters are
//! the region's inputs, and a last one to which it stores the region's results.

use crate::expr::Graph;
use heliac_ir::{Block, Builder, Flags, FnAttrs, Function, Inst, Op, Signature, Type, Value};
use heliac_opt::expect::Trips;
use rustc_hash::FxHashMap;

const USUAL_VALUES: usize = 160;

/// How often each block runs.
pub type Frequencies = Vec<(Block, Trips)>;

#[derive(Clone)]
pub struct Program {
    pub func: Function,
    /// What each parameter but the last stands for, in the function that holds the region.
    pub inputs: Vec<Value>,
    /// The block that stores the results and returns.
    pub end: Block,
    /// The block that returns when the source's own loops must run.
    pub fallback: Block,
    /// The block that stores the region's state and returns, for the source's loop to go on.
    pub handover: Option<Block>,
    pub frequencies: Frequencies,
    /// How the vector loop reaches memory, other than by plain loads and stores.
    pub forms: Vec<&'static str>,
    /// It has no gathers, and no values wider than its lanes.
    pub is_plain: bool,
    /// A loop has become straight code, which may hold invariants of the loop around it.
    pub has_single_pass: bool,
}

impl Program {
    /// The stores of the values that a returning block hands on, in their order.
    pub fn outputs(&self, block: Block) -> impl Iterator<Item = Value> + '_ {
        let sink = self.func.params()[self.inputs.len()];
        self.func.insts(block).filter(move |&inst| self.func.args(inst).contains(&sink))
    }
}

/// A function without blocks, what its parameters stand for, and what stands for each input.
pub(super) fn empty_function(
    graph: &Graph,
    attrs: &FnAttrs,
) -> (Function, Vec<Value>, FxHashMap<Value, Value>) {
    let variables = || graph.inputs().iter().filter(|(_, input)| input.constant.is_none());
    let types: Vec<Type> = variables().map(|(_, input)| input.ty).chain([Type::Ptr]).collect();
    let mut signature = Signature { attrs: attrs.clone(), ..Signature::plain(Type::Void, &types) };
    for (param, (_, input)) in signature.params.iter_mut().zip(variables()) {
        param.attrs.flags = input.promises;
    }
    let mut func = Function::new("program".into(), signature);
    func.reserve(USUAL_VALUES);
    let inputs: Vec<Value> = variables().map(|(&value, _)| value).collect();
    let mut stand_ins: FxHashMap<Value, Value> =
        inputs.iter().copied().zip(func.params().iter().copied()).collect();
    for (&value, input) in graph.inputs() {
        stand_ins.extend(input.constant.clone().map(|constant| (value, func.constant(constant))));
    }
    (func, inputs, stand_ins)
}

/// Returns the instruction that ends `end`.
pub(super) fn close(func: &mut Function, end: Block, results: &[Value]) -> Value {
    let sink = *func.params().last().expect("the results have a parameter");
    for &result in results {
        let align = func.ty(result).align();
        let store = Builder::at_end(func, end).store(result, sink, align);
        func.details_mut(store).flags |= Flags::VOLATILE;
    }
    Builder::at_end(func, end).insert(Inst::new(Op::Ret, &[]), Type::Void)
}
