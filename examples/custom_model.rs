//! Adds a target model from outside the crate: a DSP whose accesses step their own pointers, whose
//! loops count themselves, and whose multiplier is slow. Run it with
//! `cargo run --example custom_model`.

use heliac::model::{Access, Addressing, Indexing, Instruction, Loop, Model};
use heliac::{CostKind, Options};

struct TinyDsp;

impl Model for TinyDsp {
    fn name(&self) -> &str {
        "tiny-dsp"
    }

    fn preferred_addressing(&self, _: &Loop) -> Addressing {
        Addressing::PostIndexed
    }

    fn is_legal_indexed(&self, indexing: Indexing, access: &Access, step: i64) -> bool {
        indexing == Indexing::Post && step.unsigned_abs() == access.bytes
    }

    fn has_hardware_loops(&self) -> bool {
        true
    }

    fn cost(&self, instruction: &Instruction, kind: CostKind) -> Option<u32> {
        (instruction.operation == "mul" && kind != CostKind::CodeSize).then_some(3)
    }
}

const SCALE: &str = "\
define void @scale(ptr %to, ptr %from, i32 %by, i32 %n) {
entry:
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %loop ]
  %source = getelementptr i32, ptr %from, i32 %i
  %x = load i32, ptr %source
  %y = mul i32 %x, %by
  %target = getelementptr i32, ptr %to, i32 %i
  store i32 %y, ptr %target
  %next = add i32 %i, 1
  %done = icmp eq i32 %next, %n
  br i1 %done, label %exit, label %loop
exit:
  ret void
}
";

fn main() -> Result<(), heliac::Error> {
    let options = Options::default().model(TinyDsp);
    let reduced = heliac::optimise(SCALE, &options.clone().passes(["lsr"])?)?;
    for function in heliac::costs(&reduced, &options, CostKind::Throughput)? {
        print!("{function}");
    }
    Ok(())
}
