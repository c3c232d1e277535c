//! The target model's cost of each instruction of a module, with totals for its loops.

use crate::Error;
use crate::error::printable;
use crate::pipeline::{self, Settings, Unit};
use heliac_analysis::LoopForest;
use heliac_ir::{Function, Table, Value};
use heliac_target::{Subtarget, TargetModel};
use serde_json::json;
use std::fmt;

/// What a cost counts. One plain instruction costs 1 in each.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
#[non_exhaustive]
pub enum CostKind {
    /// How long the instruction keeps the core from starting others.
    Throughput,
    /// How long its result takes.
    Latency,
    CodeSize,
    SizeAndLatency,
}

const KINDS: [(CostKind, heliac_target::CostKind); 4] = [
    (CostKind::Throughput, heliac_target::CostKind::Throughput),
    (CostKind::Latency, heliac_target::CostKind::Latency),
    (CostKind::CodeSize, heliac_target::CostKind::CodeSize),
    (CostKind::SizeAndLatency, heliac_target::CostKind::SizeAndLatency),
];

impl CostKind {
    pub(crate) fn from_inner(kind: heliac_target::CostKind) -> Self {
        KINDS[kind as usize].0
    }

    fn inner(self) -> heliac_target::CostKind {
        KINDS[self as usize].1
    }
}

/// The costs of one function. It displays as `heliac cost` prints it.
#[derive(Clone, PartialEq, Eq, Debug)]
#[non_exhaustive]
pub struct FunctionCosts {
    pub name: String,
    /// The name of the model that was asked.
    pub cpu: String,
    /// In the order of the text.
    pub instructions: Vec<InstructionCost>,
    /// Each before the loops inside it.
    pub loops: Vec<LoopCost>,
}

#[derive(Clone, PartialEq, Eq, Debug)]
#[non_exhaustive]
pub struct InstructionCost {
    pub cost: u32,
    /// Its line in the IR, from 1.
    pub line: u32,
    pub text: String,
}

#[derive(Clone, PartialEq, Eq, Debug)]
#[non_exhaustive]
pub struct LoopCost {
    /// The sum over its instructions, those of inner loops included, each counted once.
    pub total: u64,
    /// The line in the IR of its first instruction.
    pub line: u32,
    /// 1 for a loop that lies in no other.
    pub depth: u32,
}

pub(crate) fn measure(
    unit: &Unit,
    settings: &Settings,
    kind: CostKind,
) -> Result<Vec<FunctionCosts>, Error> {
    pipeline::guarded(settings, "cost", || {
        let (module, lines) = (unit.read()?, unit.text.lines().collect::<Vec<_>>());
        let measure = |func: &Function| {
            let model = settings.model(|| {
                Subtarget::for_function(&func.signature.attrs, &module.info, settings.cpu)
            });
            let model = model
                .map_err(|error| Error::input(error).at(unit.place(func.origin, &module.info)))?;
            Ok(function_costs(func, &*model, kind, &lines))
        };
        module.functions.iter().map(measure).collect()
    })
}

fn function_costs(
    func: &Function,
    model: &dyn TargetModel,
    kind: CostKind,
    lines: &[&str],
) -> FunctionCosts {
    let mut costs: Table<Value, u32> = Table::default();
    let mut instructions: Vec<InstructionCost> = Vec::new();
    for inst in func.all_insts() {
        let (cost, line) =
            (model.cost(func, inst, kind.inner()), func.inst(inst).details.origin.ir_line);
        costs[inst] = cost;
        // A constant expression is read as instructions of its own, on its user's line.
        match instructions.last_mut() {
            Some(last) if last.line == line => last.cost += cost,
            _ => {
                let text = (line as usize).checked_sub(1).and_then(|index| lines.get(index));
                instructions.push(InstructionCost {
                    cost,
                    line,
                    text: text.map_or("", |text| text.trim()).into(),
                });
            }
        }
    }
    let forest = LoopForest::new(func);
    let loops = forest.loops().rev().map(|lp| LoopCost {
        total: forest.insts(func, lp).map(|inst| u64::from(costs[inst])).sum(),
        line: forest.origin(func, lp).ir_line,
        depth: forest.depth(lp),
    });
    FunctionCosts {
        name: func.name.to_string(),
        cpu: model.name().into(),
        instructions,
        loops: loops.collect(),
    }
}

impl fmt::Display for FunctionCosts {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "{}:", printable(&self.name))?;
        for InstructionCost { cost, text, .. } in &self.instructions {
            writeln!(f, "{cost}\t{}", printable(text))?;
        }
        for LoopCost { total, line, depth } in &self.loops {
            writeln!(f, "loop at line {line}, depth {depth}: total {total}")?;
        }
        Ok(())
    }
}

pub(crate) fn to_json(functions: &[FunctionCosts], kind: CostKind) -> String {
    let function = |function: &FunctionCosts| {
        let instruction =
            |i: &InstructionCost| json!({ "cost": i.cost, "line": i.line, "text": i.text });
        let of_loop = |l: &LoopCost| json!({ "total": l.total, "line": l.line, "depth": l.depth });
        json!({
            "name": function.name,
            "cpu": function.cpu,
            "instructions": function.instructions.iter().map(instruction).collect::<Vec<_>>(),
            "loops": function.loops.iter().map(of_loop).collect::<Vec<_>>(),
        })
    };
    let functions: Vec<_> = functions.iter().map(function).collect();
    format!("{:#}\n", json!({ "kind": kind.inner().keyword(), "functions": functions }))
}
