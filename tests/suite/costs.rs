//! `heliac cost`, the library's models, and agreement with LLVM's costs.

mod grid;

use crate::kit::{HELIAC, command, finish, heliac, output_of, project, refusal, text};
use heliac::model::{Access, Addressing, Indexing, Instruction, Loop, Model};
use heliac::{CostKind, Options};
use std::collections::BTreeMap;

/// In the order in which `opt` prints them.
const KINDS: [CostKind; 4] =
    [CostKind::Throughput, CostKind::CodeSize, CostKind::Latency, CostKind::SizeAndLatency];

/// For each function, each instruction's four costs by LLVM.
fn llvm_costs(target: &str, ir: &str) -> Vec<Vec<[Option<u32>; 4]>> {
    let opt = format!("opt-22 {target} -passes=print<cost-model> -cost-kind=all -disable-output");
    let report = text(&finish(&mut command(&opt), ir.as_bytes()).stderr);
    let costs = |line: &str| {
        let words = line.strip_prefix("Cost Model: Found costs of ")?.split(" for:").next()?;
        let all: Vec<_> =
            words.split(' ').map(|word| word.rsplit(':').next()?.parse().ok()).collect();
        Some([0, 1, 2, 3].map(|kind| all[kind % all.len()]))
    };
    let functions = report.split("Printing analysis").skip(1);
    functions.map(|function| function.lines().filter_map(costs).collect()).collect()
}

#[test]
fn costs_agree_with_llvm_on_nine_tenths_of_the_grid() {
    let grid = grid::grid();
    for (cpu, target) in [
        ("cortex-m55", "-mtriple=thumbv8.1m.main-none-eabihf"),
        ("cortex-m4", "-mtriple=thumbv7em-none-eabihf"),
        ("cortex-m0", "-mtriple=thumbv6m-none-eabi"),
        ("cortex-a9", "-mtriple=armv7a-none-eabihf -mattr=+neon"),
    ] {
        let theirs = llvm_costs(&format!("{target} -mcpu={cpu}"), &grid.text);
        assert_eq!(theirs.len(), grid.rows.len());
        let mut rows: BTreeMap<&str, (u32, u32)> = BTreeMap::new();
        for (column, kind) in KINDS.into_iter().enumerate() {
            let ours =
                heliac::costs(&grid.text, &Options::default().cpu(cpu).unwrap(), kind).unwrap();
            for ((ours, theirs), row) in ours.iter().zip(&theirs).zip(&grid.rows) {
                let probe = ours.instructions.iter().position(|i| i.text.starts_with("%probe"));
                let probe = probe.unwrap_or(theirs.len().saturating_sub(2));
                let agrees = theirs[probe][column] == Some(ours.instructions[probe].cost);
                for name in [row, "all"] {
                    let (same, count) = rows.entry(name).or_default();
                    (*same, *count) = (*same + u32::from(agrees), *count + 1);
                }
            }
        }
        println!("{cpu}: {rows:?}");
        assert!(10 * rows["all"].0 >= 9 * rows["all"].1, "{cpu}: {rows:?}");
    }
}

const SUM: &str = "define i32 @sum(ptr %p, ptr %q, i32 %n) {
entry:
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %loop ]
  %total = phi i32 [ 0, %entry ], [ %more, %loop ]
  %at = getelementptr <4 x i32>, ptr %p, i32 %i
  %v = load <4 x i32>, ptr %at
  %x = call i32 @llvm.vector.reduce.add.v4i32(<4 x i32> %v)
  %more = mul i32 %total, %x
  %next = add i32 %i, 1
  %done = icmp eq i32 %next, %n
  br i1 %done, label %exit, label %loop
exit:
  ret i32 %more
}";

#[test]
fn the_command_prints_each_instruction_and_a_total_for_each_loop() {
    let table = heliac("cost -", SUM);
    assert!(table.starts_with("sum:\n0\tbr label %loop\n"), "{table}");
    assert!(table.contains("\n2\t%v = load <4 x i32>, ptr %at\n"), "{table}");
    assert!(table.ends_with("loop at line 5, depth 1: total 8\n"), "{table}");
    assert!(heliac("cost - --cpu cortex-m52", SUM).contains("\n4\t%v = load"));
    assert!(heliac("cost - --kind code-size", SUM).contains("\n1\t%v = load"));
    assert!(heliac("cost - --cpu hexagon --kind latency", SUM).contains("\n16\t%v = load"));
    let json: serde_json::Value = serde_json::from_str(&heliac("cost - --json", SUM)).unwrap();
    assert_eq!(json["functions"][0]["loops"][0]["total"], 8);
    assert_eq!(json["functions"][0]["instructions"][4]["line"], 8);
}

#[test]
fn an_unknown_name_gets_the_nearest_and_the_list() {
    for (args, nearest, other) in [
        ("cost - --kind latncy", "latency", "code-size"),
        ("cost - --cpu cortex-m56", "cortex-m55", "hexagon"),
        ("opt - --passes lsrr", "lsr", "unroll"),
    ] {
        let message = refusal(args, SUM);
        assert!(message.contains(&format!("did you mean `{nearest}`")), "{message}");
        assert!(message.contains(other), "{message}");
    }
}

/// A model each of whose answers is a field.
#[derive(Clone, Copy)]
struct Custom {
    registers: u32,
    addressing: Addressing,
    is_indexed: bool,
    scales: bool,
    largest_immediate: i64,
    has_hardware_loops: bool,
    unroll_factor: u32,
}

impl Model for Custom {
    fn name(&self) -> &str {
        "custom"
    }
    fn registers(&self) -> u32 {
        self.registers
    }
    fn preferred_addressing(&self, _: &Loop) -> Addressing {
        self.addressing
    }
    fn is_legal_indexed(&self, _: Indexing, _: &Access, _: i64) -> bool {
        self.is_indexed
    }
    fn address_cost(&self, _: &Access, offset: i64, scale: i64) -> Option<u32> {
        (scale == 0 || self.scales && offset == 0).then_some(0)
    }
    fn is_legal_immediate(&self, value: i64) -> bool {
        value.abs() <= self.largest_immediate
    }
    fn has_hardware_loops(&self) -> bool {
        self.has_hardware_loops
    }
    fn unroll_factor(&self, _: &Loop) -> u32 {
        self.unroll_factor
    }
    fn cost(&self, instruction: &Instruction, _: CostKind) -> Option<u32> {
        (instruction.operation == "mul").then_some(9)
    }
}

#[test]
fn every_answer_of_an_outside_model_changes_the_output() {
    let source = "void f(int *a, int *b, int n) { for (int i = 0; i < n; i++) a[i] = b[i] + 1000; }
                  void h(int *a, int *end) { for (; a != end; a++) *a += 1; }
                  void g(int *a, int s, int n) {
                    for (int i = 0; i < n; i++) a[i] = a[i + s] + a[i + 2 * s];
                  }";
    let front = "clang-22 --target=arm-none-eabi -Os -fno-vectorize -S -emit-llvm -x c - -o -";
    let ir = output_of(&mut command(front), source).replace("optsize", "");
    let optimised =
        |model: Custom| heliac::optimise(&ir, &Options::default().model(model)).unwrap();
    let plain = Custom {
        registers: 16,
        addressing: Addressing::PostIndexed,
        is_indexed: true,
        scales: true,
        largest_immediate: 4095,
        has_hardware_loops: false,
        unroll_factor: 1,
    };
    let bare = Custom { is_indexed: false, ..plain };

    let pairs = [
        (plain, Custom { registers: 3, ..plain }),
        (plain, Custom { addressing: Addressing::PreIndexed, ..plain }),
        (plain, bare),
        (bare, Custom { scales: false, ..bare }),
        (plain, Custom { largest_immediate: 255, ..plain }),
        (plain, Custom { has_hardware_loops: true, ..plain }),
        (plain, Custom { unroll_factor: 2, ..plain }),
    ];
    for (index, (one, other)) in pairs.into_iter().enumerate() {
        assert_ne!(optimised(one), optimised(other), "pair {index}");
    }
    let options = Options::default().model(plain);
    let costs = heliac::costs(SUM, &options, CostKind::Latency).unwrap();
    assert!(costs[0].to_string().contains("9\t%more = mul"));
    assert!(heliac::compile(SUM, &options).unwrap_err().to_string().contains("`custom`"));
}

#[test]
fn kernels_run_on_hexagon_the_a9_and_the_m0() {
    let mut runner = command("python3");
    runner.arg(project("bench/cross.py")).args(["--heliac", HELIAC, "fir_q15", "insertion_sort"]);
    assert_eq!(output_of(&mut runner, "").matches("2/2 correct").count(), 4);
}
