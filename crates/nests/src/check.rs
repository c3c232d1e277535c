//! Builds a batch of nests twice, links both builds with the driver, and runs that on QEMU.

use crate::Nest;
use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::io::{self, Error};
use std::process::Command;
use tempfile::TempDir;

const CLANG: &str = "clang-22 --target=arm-none-eabi -isystem /usr/lib/arm-none-eabi/include";
const CORE: [&str; 3] = ["-mcpu=cortex-m55", "-mfloat-abi=hard", "-w"];
const QEMU: &str = "timeout 100 qemu-system-arm -M mps3-an547 -display none -monitor none \
                    -serial none -nic none -semihosting -kernel image.elf";
/// One instruction at a time on a virtual clock, with a log of those of the tested code.
const STEPPING: &str =
    "-singlestep -icount shift=8,sleep=off -d in_asm -dfilter 0x1000000..0x107ffff -D log";
const FILES: [(&str, &str); 3] = [
    ("nest.h", include_str!("../board/nest.h")),
    ("driver.c", include_str!("../board/driver.c")),
    ("board.ld", include_str!("../board/board.ld")),
];

pub struct Checker {
    /// The command that compiles the code under test, as a C compiler does.
    compiler: Vec<String>,
    with_interrupts: bool,
    folder: TempDir,
    libraries: Vec<String>,
}

#[derive(Default)]
pub struct Outcome {
    /// For each nest, what went wrong with it.
    pub failures: Vec<Option<String>>,
    /// How often each kind of remark was made, with its numbers left out.
    pub remarks: BTreeMap<String, u64>,
    pub interrupts: u64,
    /// Distinct instructions of the tested code, counted only with interrupts.
    pub interrupted_instructions: u64,
    pub executed_instructions: u64,
}

impl Checker {
    pub fn new(compiler: Vec<String>, with_interrupts: bool) -> io::Result<Self> {
        let mut checker =
            Self { compiler, with_interrupts, folder: tempfile::tempdir()?, libraries: Vec::new() };
        for (name, text) in FILES {
            fs::write(checker.folder.path().join(name), text)?;
        }
        checker.must(&format!("{CLANG} -O1 -fno-vectorize -fno-builtin -c driver.c"), &CORE)?;
        for name in ["libm.a", "libc.a", "libgcc.a"] {
            let gcc = "arm-none-eabi-gcc -march=armv8-m.main+fp.dp -mfloat-abi=hard -mthumb";
            let path = checker.must(&format!("{gcc} -print-file-name={name}"), &[])?;
            checker.libraries.push(path.trim().into());
        }
        Ok(checker)
    }

    /// Whether the command succeeded, and all that it printed.
    fn run(&self, words: &[&str]) -> io::Result<(bool, String)> {
        let output =
            Command::new(words[0]).args(&words[1..]).current_dir(self.folder.path()).output();
        let output =
            output.map_err(|error| Error::other(format!("cannot run {}: {error}", words[0])))?;
        Ok((
            output.status.success(),
            String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into(),
        ))
    }

    fn must(&self, command: &str, more: &[&str]) -> io::Result<String> {
        let words: Vec<&str> = command.split_whitespace().chain(more.iter().copied()).collect();
        let (succeeded, text) = self.run(&words)?;
        if succeeded { Ok(text) } else { Err(Error::other(format!("{command}: {text}"))) }
    }

    pub fn check(&self, nests: &[&Nest], flags: &[&str]) -> io::Result<Outcome> {
        let mut source = String::from("#include \"nest.h\"\n");
        if nests.iter().any(|nest| nest.uses_intrinsics) {
            source += "#include <arm_mve.h>\n";
        }
        let numbered = || nests.iter().enumerate();
        source.extend(numbered().map(|(number, nest)| nest.source(number)));
        source += "#ifdef REFERENCE\n";
        source.extend(numbered().map(|(number, _)| format!("Nest tested_{number};\n")));
        source += "const struct Case cases[] = {\n";
        source.extend(numbered().map(|(number, nest)| nest.row(number)));
        let (count, interrupts) = (nests.len(), u8::from(self.with_interrupts));
        source += &format!(
            "}};\nconst int case_count = {count}, with_interrupts = {interrupts};\n#endif\n"
        );
        fs::write(self.folder.path().join("nests.c"), source)?;

        let mut words: Vec<&str> = vec!["timeout", "300"];
        words.extend(
            self.compiler.iter().map(String::as_str).chain(CORE).chain(flags.iter().copied()),
        );
        let (compiled, remarks) =
            self.run(&[&words[..], &["-Rpass", "-c", "nests.c", "-o", "tested.o"]].concat())?;
        if !compiled {
            let error = remarks
                .lines()
                .find(|line| line.contains("error"))
                .unwrap_or("the compiler failed");
            return self.apart(nests, flags, error);
        }
        self.must(&format!("{CLANG} -O0 -ffp-contract=off -DREFERENCE -c nests.c"), &CORE)?;
        let libraries: Vec<&str> = self.libraries.iter().map(String::as_str).collect();
        if let Err(error) =
            self.must("ld.lld-22 -T board.ld -o image.elf driver.o nests.o tested.o", &libraries)
        {
            return self.apart(nests, flags, &error.to_string());
        }
        let stepping = if self.with_interrupts { STEPPING } else { "" };
        let (_, report) = self
            .run(&QEMU.split_whitespace().chain(stepping.split_whitespace()).collect::<Vec<_>>())?;
        let log = fs::read_to_string(self.folder.path().join("log")).unwrap_or_default();
        // Each entry is one instruction, though QEMU lists one that it cannot name as two.
        let entries =
            log.split("IN:").filter_map(|entry| entry.split_once("\n0x")?.1.split(':').next());
        let executed: BTreeSet<&str> = entries.collect();
        Ok(Outcome {
            executed_instructions: executed.len() as u64,
            ..read_report(&report, &remarks, count)
        })
    }

    /// Finds which nests keep a batch from being built, by halving it.
    fn apart(&self, nests: &[&Nest], flags: &[&str], error: &str) -> io::Result<Outcome> {
        if nests.len() == 1 {
            return Ok(Outcome { failures: vec![Some(error.into())], ..Outcome::default() });
        }
        let (first, second) = nests.split_at(nests.len() / 2);
        let mut outcome = self.check(first, flags)?;
        outcome.add(self.check(second, flags)?);
        Ok(outcome)
    }
}

impl Outcome {
    pub fn add(&mut self, other: Self) {
        self.failures.extend(other.failures);
        other
            .remarks
            .into_iter()
            .for_each(|(kind, count)| *self.remarks.entry(kind).or_default() += count);
        self.interrupts += other.interrupts;
        self.executed_instructions += other.executed_instructions;
        self.interrupted_instructions += other.interrupted_instructions;
    }
}

fn read_report(report: &str, remarks: &str, count: usize) -> Outcome {
    let mut outcome = Outcome::default();
    let line_of =
        |first: &str| report.lines().find_map(|line| line.strip_prefix(first)?.strip_prefix(' '));
    for number in 0..count {
        let verdict =
            line_of(&number.to_string()).unwrap_or("did not end, or came after one that did not");
        outcome.failures.push((verdict != "ok").then(|| verdict.into()));
    }
    let mut counts =
        line_of("interrupts").unwrap_or_default().split(' ').map(|n| n.parse().unwrap_or(0));
    (outcome.interrupts, outcome.interrupted_instructions) =
        (counts.next().unwrap_or(0), counts.next().unwrap_or(0));
    for (_, remark) in remarks.lines().filter_map(|line| line.split_once("remark: ")) {
        let (text, pass) = remark.rsplit_once(" [-Rpass=").unwrap_or((remark, ""));
        for clause in text.split([',', ':', ';']) {
            let words = clause
                .split_whitespace()
                .map(|word| if word.contains(char::is_numeric) { "N" } else { word });
            let kind =
                format!("{}: {}", pass.trim_end_matches(']'), words.collect::<Vec<_>>().join(" "));
            *outcome.remarks.entry(kind).or_default() += 1;
        }
    }
    outcome
}
