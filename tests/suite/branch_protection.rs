//! Checks the rules of Armv8.1-M's PACBTI on emitted assembly, by following every path of it.
//!
//! - A return address that has been in memory is used only after `aut`, which must see the code that
//!   `pac` made and the `sp` of the function's entry.
//! - Whatever `bx` or `blx` can reach opens with `bti` or `pacbti`: a function, a label whose address
//!   is taken, a landing pad, and the return from `setjmp`. `tbb`, `tbh` and `add pc` need none.
//! - The unwind table lists the code wherever the prologue saves it.

use crate::kit::{command, output_of, project};
use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
enum Word {
    Return,
    /// The return address, loaded from memory and not yet checked.
    Reloaded,
    Code,
    /// The stack pointer on entry, plus an offset.
    Stack(i32),
}

#[derive(Clone, PartialEq, Eq, Hash, Default)]
struct State {
    registers: BTreeMap<String, Word>,
    stack: BTreeMap<i32, Word>,
    is_signed: bool,
}

struct Inst {
    /// Without its condition and its width.
    mnemonic: String,
    operands: Vec<String>,
    is_conditional: bool,
}

impl Inst {
    fn parse(line: &str, in_it_block: bool) -> Self {
        let (word, rest) = line.split_once('\t').unwrap_or((line, ""));
        let word = word.split('.').next().unwrap();
        let conditions = "eq ne cs hs cc lo mi pl vs vc hi ls ge lt gt le";
        let is_branch = conditions.split(' ').any(|own| word.strip_prefix('b') == Some(own));
        let is_conditional = in_it_block || is_branch;
        let operands = rest.split(|c| ", {}[]#!".contains(c)).filter(|own| !own.is_empty());
        Self {
            mnemonic: word[..word.len() - 2 * usize::from(is_conditional)].into(),
            operands: operands.map(String::from).collect(),
            is_conditional,
        }
    }
}

impl State {
    fn set(&mut self, register: &str, word: Option<Word>) {
        match word {
            Some(word) => self.registers.insert(register.into(), word),
            None => self.registers.remove(register),
        };
    }

    fn get(&self, register: &str) -> Option<Word> {
        self.registers.get(register).copied()
    }

    fn move_stack(&mut self, bytes: i32) -> Result<i32, String> {
        let Some(Word::Stack(old)) = self.get("sp") else { return Err("sp is not known".into()) };
        self.set("sp", Some(Word::Stack(old + bytes)));
        Ok(old.min(old + bytes))
    }

    fn run(&mut self, Inst { mnemonic, operands, .. }: &Inst) -> Result<(), String> {
        let operands: Vec<&str> = operands.iter().map(String::as_str).collect();
        let size = |name: &&str| if name.starts_with('d') { 8 } else { 4 };
        let bytes: i32 = operands.iter().map(size).sum();
        match (mnemonic.as_str(), &operands[..]) {
            ("pac" | "pacbti" | "aut", _) if self.get("sp") != Some(Word::Stack(0)) => {
                return Err("sp is not that of the entry".into());
            }
            ("pac" | "pacbti", _) if self.get("lr") == Some(Word::Return) => {
                self.set("r12", Some(Word::Code));
                self.is_signed = true;
            }
            ("aut", _) if self.get("r12") == Some(Word::Code) && self.get("lr").is_some() => {
                self.set("lr", Some(Word::Return));
                self.is_signed = false;
            }
            ("pac" | "pacbti" | "aut", _) => return Err("lr or r12 is lost".into()),
            ("push", _) => {
                for (name, at) in operands.iter().zip((self.move_stack(-bytes)?..).step_by(4)) {
                    let saved = self
                        .get(name)
                        .map(|own| if own == Word::Return { Word::Reloaded } else { own });
                    self.stack.extend(saved.map(|word| (at, word)));
                }
            }
            ("pop", _) => {
                for (name, at) in operands.iter().zip((self.move_stack(bytes)?..).step_by(4)) {
                    let word = self.stack.remove(&at);
                    self.set(name, word);
                }
            }
            ("vstr" | "vldr", ["fpcxtns" | "fpcxts", "sp", step]) => {
                _ = self.move_stack(step.parse().unwrap())?;
            }
            ("vpush", _) => _ = self.move_stack(-bytes)?,
            ("vpop", _) => _ = self.move_stack(bytes)?,
            ("bl" | "blx" | "blxns", _) => ["r12", "lr"].iter().for_each(|own| self.set(own, None)),
            ("mov", [to, from]) => self.set(to, self.get(from)),
            ("add" | "addw" | "sub" | "subw", [to, from, amount])
                if let (Some(Word::Stack(old)), Ok(amount)) =
                    (self.get(from), amount.parse::<i32>()) =>
            {
                let new = if mnemonic.starts_with("add") { old + amount } else { old - amount };
                self.set(to, ["sp", "r7"].contains(to).then_some(Word::Stack(new)));
            }
            (
                "cmp" | "cmn" | "tst" | "teq" | "bx" | "bxns" | "cbz" | "cbnz" | "vlstm" | "vlldm",
                _,
            ) => {}
            (store, _) if ["st", "vstm", "vldm"].iter().any(|own| store.starts_with(own)) => {}
            ("ldrd" | "umull" | "smull" | "vmov", [a, b, ..]) => {
                [a, b].iter().for_each(|own| self.set(own, None))
            }
            ("ldm" | "clrm", all) => {
                all.iter().filter(|own| **own != "sp").for_each(|own| self.set(own, None))
            }
            (_, [to, ..]) => self.set(to, None),
            _ => {}
        }
        Ok(())
    }
}

#[derive(Default)]
struct Function {
    insts: Vec<Inst>,
    labels: HashMap<String, usize>,
    /// The targets of each jump table, by its instruction.
    tables: HashMap<usize, Vec<String>>,
    directives: Vec<String>,
}

impl Function {
    fn parse(text: &str) -> Self {
        let (mut this, mut conditional) = (Self::default(), 0);
        for line in text.lines().map(|line| line.split('@').next().unwrap().trim()) {
            if let Some(label) = line.strip_suffix(':') {
                this.labels.insert(label.into(), this.insts.len());
            } else if let Some((target, _)) =
                line.split_once("\t(").and_then(|own| own.1.split_once("-.Ltmp"))
            {
                this.tables.entry(this.insts.len() - 1).or_default().push(target.into());
            } else if line.starts_with('.') {
                this.directives.push(line.into());
            } else if !line.is_empty() {
                let inst = Inst::parse(line, conditional > 0);
                conditional = inst
                    .mnemonic
                    .strip_prefix('i')
                    .filter(|own| own.starts_with('t'))
                    .map_or(conditional.max(1) - 1, str::len);
                this.insts.push(inst);
            }
        }
        this
    }

    fn is_landing(&self, at: usize) -> bool {
        self.insts.get(at).is_some_and(|inst| inst.mnemonic.ends_with("bti"))
    }

    /// Follows all paths from the entry, and gives the instructions that they reach.
    fn follow(&self) -> Result<BTreeSet<usize>, String> {
        let registers = [("lr".into(), Word::Return), ("sp".into(), Word::Stack(0))].into();
        let (mut pending, mut seen) =
            (vec![(0, State { registers, ..State::default() })], HashSet::new());
        while let Some((at, mut state)) = pending.pop() {
            let Some(inst) = self.insts.get(at).filter(|_| seen.insert((at, state.clone()))) else {
                continue;
            };
            let (mnemonic, last) =
                (inst.mnemonic.as_str(), inst.operands.last().map_or("", String::as_str));
            let fail = |why: String| format!("{mnemonic} {:?}: {why}", inst.operands);
            pending.extend(inst.is_conditional.then(|| (at + 1, state.clone())));
            state.run(inst).map_err(fail)?;
            let is_jump = ["b", "cbz", "cbnz", "le", "letp", "wls", "wlstp"].contains(&mnemonic);
            let targets = self.tables.get(&at).cloned().or(is_jump.then(|| vec![last.into()]));
            let inside =
                Vec::from_iter(targets.iter().flatten().filter_map(|own| self.labels.get(own)));
            pending.extend(inside.iter().map(|&&target| (target, state.clone())));
            let is_computed = mnemonic == "bx"
                && last != "lr"
                && self.labels.keys().any(|own| own.starts_with(".Laddress"));
            let leaves =
                (is_jump && inside.is_empty()) || mnemonic.starts_with("bx") || last == "pc";
            if is_computed {
                let taken = self.labels.iter().filter(|own| own.0.starts_with(".Laddress"));
                pending.extend(taken.map(|own| (*own.1, state.clone())));
            } else if leaves
                && (state.is_signed || last == "pc" || state.get("lr") != Some(Word::Return))
            {
                return Err(fail("the return address is not checked".into()));
            } else if !leaves
                && !["b", "tbb", "tbh", "udf"].contains(&mnemonic)
                && !self.never_returns(at)
            {
                pending.push((at + 1, state));
            }
        }
        Ok(seen.into_iter().map(|own| own.0).collect())
    }

    fn never_returns(&self, at: usize) -> bool {
        let names =
            ["abort", "longjmp", "__cxa_throw", "__cxa_rethrow", "__assert_func", "exit", "leave"];
        self.insts[at].mnemonic == "bl" && names.contains(&self.insts[at].operands[0].as_str())
    }

    fn check(&self) -> Result<(), String> {
        self.follow()?;
        let taken =
            self.labels.iter().filter(|own| own.0.starts_with(".Laddress")).map(|own| *own.1);
        let is_setjmp = |at: &usize| self.insts[at - 1].operands == ["setjmp"];
        let pads = self.directives.iter().filter_map(|line| self.landing_pad(line));
        let mut landings =
            taken.chain([0]).chain((1..self.insts.len()).filter(is_setjmp)).chain(pads);
        if let Some(at) = landings.find(|&at| !self.is_landing(at)) {
            return Err(format!("instruction {at} is no landing"));
        }
        let saves = |inst: &Inst| inst.mnemonic == "push" && inst.operands.contains(&"lr".into());
        let is_listed = |line: &String| line.contains("ra_auth_code, lr}") || line == ".cantunwind";
        match self.insts.iter().any(saves) && !self.directives.iter().any(is_listed) {
            true => Err("the unwind table lacks the code".into()),
            false => Ok(()),
        }
    }

    /// The instruction that an entry of the table of handlers names.
    fn landing_pad(&self, line: &str) -> Option<usize> {
        let (label, _) = line.strip_prefix(".uleb128\t")?.split(", ").nth(2)?.split_once('-')?;
        self.labels.get(label).copied()
    }
}

/// The faults of each function, and how many functions there are.
fn check(assembly: &str) -> (Vec<String>, usize) {
    let parts = assembly.split("\t.size\t").filter_map(|part| part.rsplit_once(",%function\n"));
    let functions = Vec::from_iter(parts.filter(|(_, text)| text.contains(".fnstart")));
    let fault = |(head, text): &(&str, &str)| {
        Some(format!("{} {}", head.lines().last()?, Function::parse(text).check().err()?))
    };
    (functions.iter().filter_map(fault).collect(), functions.len())
}

fn protected(flags: &str, source: &str) -> String {
    let line = format!(
        "heliac cc -mcpu=cortex-m85 -w -funwind-tables -mbranch-protection=standard {flags} -S - -o -"
    );
    output_of(
        command(&line)
            .arg("-I")
            .arg(project("tests/suite"))
            .arg("-I")
            .arg(project("tests/suite/programs")),
        source,
    )
}

fn all_protected() -> String {
    crate::security::PROTECTED.replace("=none", "=standard")
}

const FRAMES: &str = "void use(void *); float scale(float);
    int grown(int n) { char all[n]; use(all); return all[0]; }
    int aligned(void) { _Alignas(64) char all[70]; use(all); return all[0]; }
    int wrapped(int *p) { if (!p) return 0; use(p); return *p; }
    float floats(float x) { return scale(x) * x; }
    void counted(int *p, int n) { while (n--) p[n] += n; }
    void *whence(void) { return __builtin_return_address(0); }
    __attribute__((interrupt)) void handler(void) { use(0); }
    int many(int (*f)(int, int, int, int), int a, int b, int c) { return a ? f(a, b, c, 4) : b; }";

const SECURE: &str = "
    __attribute__((cmse_nonsecure_entry)) int entry(int x) { use(&x); return x; }
    __attribute__((cmse_nonsecure_entry)) float leaf(float x) { return x + 1; }
    int across(int __attribute__((cmse_nonsecure_call)) (*f)(int)) { return f(1) + 2; }";

#[test]
fn every_path_keeps_the_rules() {
    let read =
        |name: &str| std::fs::read_to_string(project("tests/suite/programs").join(name)).unwrap();
    let library =
        "#define STB_IMAGE_WRITE_IMPLEMENTATION\n#include \"/usr/include/stb/stb_image_write.h\"";
    let sources = [
        ("-xc", all_protected()),
        ("-xc", FRAMES.into()),
        ("-xc -fno-omit-frame-pointer -fstack-protector-all", FRAMES.into()),
        ("-xc", read("control.c")),
        ("-xc -mcmse", format!("{FRAMES}{SECURE}")),
        ("-xc++ -std=c++14 -fexceptions", read("exceptions.cpp")),
        ("-xc", library.into()),
    ];
    for (flags, source) in &sources {
        for level in ["-O0", "-O2", "-Oz"] {
            let (faults, count) = check(&protected(&format!("{level} {flags}"), source));
            assert!(faults.is_empty() && count > 3, "{level} {flags}: {faults:#?}");
        }
    }
}

#[test]
fn the_checker_finds_each_kind_of_fault() {
    let c = protected("-O2 -xc", &all_protected());
    let cxx =
        "void work(); int f() { try { work(); } catch (int code) { return code; } return 0; }";
    let cxx = protected("-O2 -xc++ -fexceptions", cxx);
    let changes = [
        (&c, "\taut\tr12, lr, sp\n", "", "not checked"),
        (&c, "\taut\t", "\tsub\tsp, sp, #4\n\taut\t", "sp is not"),
        (&c, "\taut\t", "\tmov\tr12, r0\n\taut\t", "is lost"),
        (&c, "pacbti", "pac", "no landing"),
        (&c, "setjmp\n\tbti", "setjmp", "no landing"),
        (&c, "ra_auth_code", "r12", "unwind table"),
        (&cxx, "\tbti\n", "", "no landing"),
    ];
    for (code, old, new, wanted) in changes {
        let (faults, _) = check(&code.replace(old, new));
        assert!(faults.iter().any(|fault| fault.contains(wanted)), "{old}: {faults:?}");
    }
}
