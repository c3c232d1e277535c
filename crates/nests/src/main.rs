//! `cargo run --release -p heliac-nests -- --batches 40`

use clap::Parser;
use heliac_nests::{
    Checker, Choices, Nest, Outcome, batch, flags_for, generate, is_fast_math, shrink,
};
use std::io;
use std::path::PathBuf;
use std::process::ExitCode;

/// Generates loop nests, checks them on QEMU against clang -O0, and shrinks those that fail
#[derive(Parser)]
struct Arguments {
    /// The heliac to test, or any C compiler with `--plain`
    #[arg(long, default_value = "target/release/heliac")]
    compiler: PathBuf,
    /// The compiler takes C flags directly, without `cc --verify-each`
    #[arg(long)]
    plain: bool,
    /// The number of the first batch, which also picks the optimisation level
    #[arg(long, default_value_t = 0)]
    first: u64,
    #[arg(long, default_value_t = 10)]
    batches: u64,
    /// Nests in each batch
    #[arg(long, default_value_t = 40)]
    size: u64,
    /// Interrupt the tested code before every instruction
    #[arg(long)]
    interrupts: bool,
    /// The most rounds of shrinking for each failure
    #[arg(long, default_value_t = 30)]
    shrink: usize,
    /// Further flags for the compiler; with `-mcpu`, nests of intrinsics are left out
    #[arg(last = true)]
    flags: Vec<String>,
}

fn run(arguments: &Arguments) -> io::Result<bool> {
    let mut compiler = vec![std::path::absolute(&arguments.compiler)?.display().to_string()];
    compiler
        .extend(["cc", "--verify-each"].into_iter().filter(|_| !arguments.plain).map(String::from));
    let (checker, mut total) = (Checker::new(compiler, arguments.interrupts)?, Outcome::default());
    for number in arguments.first..arguments.first + arguments.batches {
        let mut flags: Vec<&str> = flags_for(number);
        flags.extend(arguments.flags.iter().map(String::as_str));
        let check = |choices: &mut [Choices]| {
            let nests: Vec<Nest> =
                choices.iter_mut().map(|c| generate(c, is_fast_math(number))).collect();
            checker.check(&nests.iter().collect::<Vec<_>>(), &flags)
        };
        let mut choices = batch(number, arguments.size);
        if flags.iter().any(|flag| flag.starts_with("-mcpu")) {
            choices.retain_mut(|choices| !generate(choices, false).uses_intrinsics);
        }
        let outcome = check(&mut choices)?;
        for (index, failure) in outcome.failures.iter().enumerate() {
            let Some(failure) = failure else { continue };
            let kind = |failure: &str| {
                failure.split([' ', '`']).take(3).collect::<String>().contains("error")
            };
            let fails = |tries: &[Choices]| match check(&mut tries.to_vec()) {
                Ok(outcome) => (outcome.failures.iter())
                    .map(|other| other.as_deref().is_some_and(|other| kind(other) == kind(failure)))
                    .collect(),
                Err(_) => vec![false; tries.len()],
            };
            let mut small = shrink(choices[index].clone(), fails, arguments.shrink);
            let last = if arguments.shrink > 0 {
                check(&mut [small.clone()])?.failures.remove(0)
            } else {
                None
            };
            println!(
                "// batch {number}, nest {index}, {}: {}",
                flags.join(" "),
                last.as_ref().unwrap_or(failure)
            );
            println!("{}", generate(&mut small, is_fast_math(number)).source(index));
        }
        total.add(outcome);
    }
    total.remarks.iter().for_each(|(kind, count)| println!("{count:8}  {kind}"));
    if arguments.interrupts {
        let Outcome {
            interrupts, interrupted_instructions: hit, executed_instructions: all, ..
        } = total;
        println!("{interrupts} interrupts, before {hit} of the {all} instructions that ran");
    }
    let failed = total.failures.iter().flatten().count();
    println!("{} nests, {failed} failed", total.failures.len());
    Ok(failed == 0)
}

fn main() -> ExitCode {
    match run(&Arguments::parse()) {
        Ok(passed) => ExitCode::from(u8::from(!passed)),
        Err(error) => {
            eprintln!("error: {error}");
            ExitCode::from(2)
        }
    }
}
