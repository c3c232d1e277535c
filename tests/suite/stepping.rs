//! Steps through generated programs by instructions, and compares each value that gdb shows in
//! optimised code with those that it shows on the same line without optimisation.

use crate::kit::{Board, Compiler, Program, Random, project, seeds};
use std::collections::{HashMap, HashSet};

/// Writes C with one statement on each line, in which every variable starts with a value.
struct Generator {
    random: Random,
    text: String,
    /// The variables in scope that may be assigned, and those that may only be read.
    variables: Vec<String>,
    counters: Vec<String>,
    callees: Vec<&'static str>,
    /// Those of type `unsigned`, whose address may be taken.
    words: Vec<String>,
    arrays: Vec<String>,
    pairs: Vec<String>,
    names: usize,
}

impl Generator {
    fn line(&mut self, text: String) {
        self.text += &(text + "\n");
    }

    fn fresh(&mut self) -> String {
        self.names += 1;
        format!("v{}", self.names)
    }

    fn operand(&mut self) -> String {
        let all = [&self.variables[..], &self.counters].concat();
        format!("(unsigned){}", self.random.pick(&all))
    }

    fn expression(&mut self) -> String {
        let (a, b, number) = (self.operand(), self.operand(), self.random.below(90) + 2);
        match self.random.below(8) {
            0 => format!("{a} + {number}"),
            1 => format!("{a} * {number} ^ {b}"),
            2 => format!("({a} >> {}) - {b}", number % 7),
            3 => format!("data[{a} % 24] + {b}"),
            4 => format!("{number}"),
            5 => format!("port + {a}"),
            6 => a,
            _ => format!("({a} | {number}) * {b}"),
        }
    }

    fn block(&mut self, depth: usize, count: usize) {
        let outer = [&self.variables, &self.words, &self.arrays, &self.pairs].map(Vec::clone);
        (0..count).for_each(|_| self.statement(depth));
        // A block without an effect may vanish, and its records with it.
        if self.random.below(2) == 0 {
            let last = self.operand();
            self.line(format!("port = {last};"));
        }
        [self.variables, self.words, self.arrays, self.pairs] = outer;
    }

    fn counted(&mut self, limit: String, body: impl FnOnce(&mut Self, &str)) {
        let counter = self.fresh();
        self.line(format!("for (unsigned {counter} = 0; {counter} < {limit}; {counter}++) {{"));
        self.counters.push(counter.clone());
        body(self, &counter);
        self.counters.pop();
        self.line("}".into());
    }

    /// A statement that puts a variable in memory, at least until calls are inlined.
    fn memory_statement(&mut self, value: String, name: String, target: String) {
        let (other, word) = (self.operand(), self.random.pick(&self.words).clone());
        let how = *self.random.pick(&["apart", "inlined"]);
        match self.random.below(8) {
            0 | 1 if !self.arrays.is_empty() => {
                let array = self.random.pick(&self.arrays).clone();
                match self.random.below(4) {
                    0 => self.line(format!("{array}[{other} % 4] = {value};")),
                    1 => self.line(format!("{target} = {array}[{other} % 4];")),
                    2 => self.line(format!("bump_{how}({array} + 1, {value});")),
                    _ => {
                        let limit = ["4", "few"][self.random.below(2)].to_owned();
                        self.counted(limit, |this, counter| {
                            this.line(format!("{array}[{counter}] += {value};"));
                        });
                    }
                }
            }
            0..=2 => {
                let rest = ["", &format!(", {other}, 7, 9")][self.random.below(2)].to_owned();
                self.line(format!("unsigned {name}[4] = {{{value}{rest}}};"));
                self.variables.extend([0, 3].map(|index| format!("{name}[{index}]")));
                self.arrays.push(name);
            }
            3 | 4 if !self.pairs.is_empty() => {
                let pair = self.random.pick(&self.pairs).clone();
                match self.random.below(3) {
                    0 => {
                        let source = self.random.pick(&self.pairs).clone();
                        self.line(format!("{pair} = {source};"));
                    }
                    _ => self.line(format!("{target} = swap_{how}(&{pair});")),
                }
            }
            5 => {
                self.line(format!("unsigned *{name} = &{word};"));
                self.variables.push(format!("*{name}"));
            }
            _ => self.line(format!("bump_{how}(&{word}, {value});")),
        }
    }

    fn branch(&mut self, depth: usize, value: String, name: String, target: String) {
        let number = self.random.below(90);
        self.line(format!("unsigned {name} = 0;"));
        self.line(format!("if (({value}) & 2) {{"));
        match self.random.below(5) {
            0 => self.block(depth - 1, 1),
            1 => self.line(format!("{target} = {number};")),
            2 if !self.counters.is_empty() => self.line(["break;", "continue;"][number % 2].into()),
            _ => self.line(format!("{name} = 1;")),
        }
        self.line("}".into());
        // The test of a flag, which jump threading removes.
        self.line(format!("if ({name}) {{"));
        self.block(depth - 1, 1);
        if number.is_multiple_of(5) {
            self.line(format!("return {target};"));
        }
        self.line("}".into());
    }

    fn statement(&mut self, depth: usize) {
        let (value, name) = (self.expression(), self.fresh());
        let target = self.random.pick(&self.variables).clone();
        match self.random.below(if depth == 0 { 11 } else { 17 }) {
            0..=2 => {
                let types = ["unsigned", "unsigned", "short", "unsigned char", "long long"];
                let ty = self.random.pick(&types);
                self.line(format!("{ty} {name} = {value};"));
                self.words.extend((*ty == "unsigned").then(|| name.clone()));
                self.variables.push(name);
            }
            3 => {
                let other = self.operand();
                self.line(format!("struct pair {name} = {{{value}, {other}}};"));
                self.variables.extend(["low", "high"].map(|member| format!("{name}.{member}")));
                self.pairs.push(name);
            }
            4 => {
                self.line(format!("float {name} = ({value}) % 999 * 0.5f;"));
                self.line(format!("{target} = (int)({name} * 3 + (port & 7));"));
            }
            5 if !self.callees.is_empty() => {
                let (callee, other) = (*self.random.pick(&self.callees), self.operand());
                self.line(format!("{target} = {callee}({value}, {other});"));
            }
            5..=7 => self.line(format!("{target} = {value};")),
            8..=10 => self.memory_statement(value, name, target),
            11 | 12 => self.branch(depth, value, name, target),
            13 => {
                self.line(format!("if (({value}) & 4) {{"));
                self.block(depth - 1, 2);
                self.line("} else {".into());
                self.block(depth - 1, 1);
                self.line("}".into());
            }
            14 => {
                let limit = ["3", "few"][self.random.below(2)].to_owned();
                self.counted(limit, |this, _| this.block(depth - 1, 2));
            }
            // Loops for the vectoriser and the unroller.
            _ => {
                let (limit, factor) =
                    (["4", "many"][self.random.below(2)].to_owned(), self.operand());
                self.counted(limit, |this, counter| {
                    this.line(format!("unsigned {name} = data[{counter}] * {factor} + {counter};"));
                    this.line(format!("result[{counter}] = {name} >> 3;"));
                    this.line(format!("total += {name};"));
                });
            }
        }
    }

    fn function(&mut self, attributes: &str, name: &'static str, depth: usize, count: usize) {
        self.line(format!("{attributes} unsigned {name}(unsigned a, unsigned b) {{"));
        self.line("unsigned total = a ^ 5;".into());
        self.variables = ["a", "b", "total"].map(String::from).into();
        (self.words, self.arrays, self.pairs) = (self.variables.clone(), Vec::new(), Vec::new());
        (0..count).for_each(|_| self.statement(depth));
        let all: Vec<String> = (0..self.variables.len()).map(|_| self.operand()).collect();
        self.line(format!("return {};\n}}", all.join(" + ")));
        self.callees.push(name);
    }
}

fn program(seed: u64) -> String {
    let text = "volatile unsigned port = 11; unsigned few = 2, many = 6, data[24], result[24];
        struct pair { unsigned low; short high; };\n";
    let (variables, counters, callees, words, arrays, pairs, names) = Default::default();
    let (random, text) = (Random(seed), text.into());
    let mut generator =
        Generator { random, text, variables, counters, callees, words, arrays, pairs, names };
    for (how, attributes) in [("apart", "__attribute__((noinline))"), ("inlined", "static inline")]
    {
        generator.line(format!(
            "{attributes} void bump_{how}(unsigned *place, unsigned by) {{
               if (by & 1)
                 *place += by;
             }}
             {attributes} unsigned swap_{how}(struct pair *pair) {{
               unsigned low = pair->low;
               pair->low = pair->high;
               pair->high = low;
               return low;
             }}"
        ));
    }
    generator.function("__attribute__((noinline))", "apart", 0, 3);
    generator.function("static inline", "inlined", 0, 3);
    generator.function("__attribute__((noinline))", "subject", 2, 12);
    generator.text
        + "int main(void) {
          for (int i = 0; i < 24; i++) data[i] = i * 2654435761u;
          port = subject(port * 77, 1234);
        }"
}

/// Short chains of shifts, masks and choices, in which each variable is read once.
fn bit_fields(seed: u64) -> String {
    let (mut random, mut text) = (Random(seed), String::new());
    for _ in 0..10 {
        text += "{\nunsigned x = port;\nunsigned y = port >> 1;\n";
        let mut last = "x".to_owned();
        for name in &["p", "q", "r"][..2 + random.below(2)] {
            let (count, other) = (random.below(7) + 1, random.below(7) + 1);
            let (number, mask) = (random.below(900) + 2, (4 << random.below(12)) - 1);
            let value = match random.below(15) {
                0 => format!("{last} << {count}"),
                1 => format!("{last} >> {count}"),
                2 => format!("{last} << {count} | {number}"),
                3 => format!("{last} >> {count} & {mask}"),
                4 => format!("{last} << {count} ^ y << {other}"),
                5 => format!("{last} * {}", 1 << count),
                6 => format!("{last} / {}", 1 << count),
                7 => format!("{last} + {last}"),
                8 => format!("{last} & 2 ? {number} : {}", other - 1),
                9 => format!("y & 2 ? {last} << {count} : {number}"),
                10 => format!(
                    "{number};\nif (port & {count}) {{\n{name} = {last} << {other};\nstop();\n}}"
                ),
                11 => format!("{last} & {mask}"),
                12 => format!("{last} * y"),
                13 => format!("{last} ^ {number}"),
                _ => format!("{last} + {number}"),
            };
            text += &format!("unsigned {name} = {value};\nport = port;\n");
            last = (*name).to_owned();
        }
        let ty = random.pick(&["unsigned", "unsigned", "unsigned char"]);
        text += &format!("out = ({ty}){last};\n}}\n");
    }
    format!(
        "volatile unsigned port = {}, out;
        __attribute__((noinline)) void stop(void) {{ out = 0; }}
        __attribute__((noinline)) void subject(void) {{\n{text}}}
        int main(void) {{ subject(); }}",
        random.below(1 << 30) * 3
    )
}

/// A function's frame at one instruction. The value of what is optimised out is `?`.
struct Frame {
    function: String,
    line: u32,
    values: Vec<String>,
}

/// Each instruction's address and frames, outermost first.
fn trace(program: &Program) -> Vec<(String, Vec<Frame>)> {
    let session =
        program.debug(&[&format!("source {}", project("tests/suite/programs/trace.py").display())]);
    assert!(!session.contains("Error"), "{}", &session[session.len().saturating_sub(2000)..]);
    let frame = |text: &str| {
        let mut words = text.split_whitespace().map(String::from);
        let (function, line) = (words.next().unwrap(), words.next().unwrap().parse().unwrap());
        Frame { function, line, values: words.collect() }
    };
    let step = |line: &str| {
        let mut parts = line.strip_prefix("step ")?.split('|');
        Some((parts.next()?.to_owned(), parts.map(frame).collect()))
    };
    session.lines().filter_map(step).collect()
}

/// For each line, and each time that it runs, the values seen from its start to its end.
type Visits = HashMap<u32, Vec<HashSet<String>>>;

fn visits(steps: &[(String, Vec<Frame>)]) -> Visits {
    let (mut all, mut open) = (Visits::new(), Vec::<(u32, HashSet<String>)>::new());
    let mut close = |(line, seen)| all.entry(line).or_default().push(seen);
    for (_, frames) in steps {
        open.drain(frames.len().min(open.len())..).for_each(&mut close);
        for (depth, frame) in frames.iter().enumerate() {
            if depth == open.len() {
                open.push((frame.line, HashSet::new()));
            }
            open[depth].1.extend(frame.values.iter().cloned());
            if open[depth].0 != frame.line {
                let new = (frame.line, frame.values.iter().cloned().collect());
                close(std::mem::replace(&mut open[depth], new));
            }
        }
    }
    open.into_iter().for_each(close);
    all
}

/// The frames that no one run of their line accounts for, and the share of values that are shown.
fn compare(steps: &[(String, Vec<Frame>)], reference: &Visits) -> (Vec<String>, f64) {
    let (mut wrong, mut shown, mut all) = (Vec::new(), 0, 0);
    let mut sure: &[Frame] = &[];
    for (address, frames) in steps {
        // An instruction of an IT block has a line that may not run, and then the last line's values.
        sure = if address.contains("if") { sure } else { frames };
        for Frame { function, line, values } in frames {
            let last = sure.iter().find(|frame| frame.function == *function);
            let known: Vec<&String> = values.iter().filter(|value| !value.ends_with('?')).collect();
            (shown, all) = (shown + known.len(), all + values.len());
            // An instruction may be run ahead of time, for a line that is then not reached.
            let Some(runs) = reference.get(line) else { continue };
            let missing = |run: &HashSet<String>| -> Vec<&String> {
                known.iter().copied().filter(|value| !run.contains(*value)).collect()
            };
            let others =
                last.filter(|last| last.line != *line).and_then(|last| reference.get(&last.line));
            let fewest = runs
                .iter()
                .chain(others.into_iter().flatten())
                .map(missing)
                .min_by_key(Vec::len)
                .unwrap();
            wrong.extend(
                (!fewest.is_empty()).then(|| format!("{address}{function}:{line} {fewest:?}")),
            );
        }
    }
    (wrong, shown as f64 / all as f64)
}

/// The share of the values that a program shows under some flags, all of which must be right.
#[track_caller]
fn share_shown(source: &str, levels: &[&str]) -> f64 {
    let steps = |level: &str| {
        trace(&Program::new(Board::M55).c(Compiler::Heliac, &format!("{level} -g"), source))
    };
    let unoptimised = steps("-O0");
    let reference = visits(&unoptimised);
    assert!(unoptimised.len() > 10 && compare(&unoptimised, &reference) == (Vec::new(), 1.0));
    let share = |level: &&str| {
        let mut steps = steps(level);
        if *level == "-Og" {
            // As at `-O0`, a parameter's place holds anything until the prologue has stored it.
            let is_opening = |frame: &Frame| {
                let text = source.lines().nth(frame.line as usize - 1).unwrap();
                text.contains("noinline))") && text.contains(&frame.function)
            };
            steps.retain(|(_, frames)| !frames.last().is_some_and(is_opening));
        }
        let (wrong, share) = compare(&steps, &reference);
        assert!(wrong.is_empty(), "{level}: {wrong:#?}\n{source}");
        share
    };
    levels.iter().map(share).sum::<f64>() / levels.len() as f64
}

#[test]
fn no_value_that_is_shown_is_wrong() {
    let shares = Vec::from_iter(
        seeds(1..3).map(|seed| share_shown(&program(seed), &["-Og", "-O2", "-O3", "-Os"])),
    );
    assert!(shares.iter().sum::<f64>() > 0.4 * shares.len() as f64, "{shares:?}");
}

/// Each of these programs has one way to go wrong, so it needs a new seed if the generator changes.
#[test]
fn values_that_the_optimisers_leave_behind_are_not_shown() {
    let cases = [
        (5, "-Og", "a store is sunk out of its loop"),
        (173, "-Og", "the same, within another loop"),
        (134, "-O2", "a first store is removed"),
        (19, "-O2", "a store is moved, and has no location"),
        (111, "-Og", "two variables share their place"),
        (25, "-O2", "the record of a write through a pointer is dropped"),
        (15, "-O2", "records are sunk with their instructions"),
        (534, "-O2", "the same, past an assignment of a number"),
        (109, "-O2", "a loop is removed, and its test stays"),
        (182, "-O2", "a load is hoisted over a loop"),
        (42, "-O2", "an operation is folded into a phi"),
        (51, "-O2", "an operation is simplified for its low bits"),
        (327, "-Og", "the same, until nothing is left of it"),
        (618, "-O2", "a shift is folded into its operand"),
        (1020, "-O2", "an argument is sunk past an assignment of its parameter"),
        (1054, "-Os", "an operation is folded into a phi that is an argument"),
        (2002, "-O2", "a truncation skips an operation, and is then removed"),
        (14, "-O2", "padding follows an instruction"),
        (74, "-Os", "one arm of an IT block overwrites what the other reads"),
    ];
    for (seed, level, why) in cases {
        assert!(share_shown(&program(seed), &[level]) > 0.1, "{why}");
    }
}

#[test]
fn values_that_are_changed_for_their_users_are_not_shown() {
    // The fixed seeds narrow phis, fold into them, skip an addition, shift products and make zeros.
    for seed in seeds(0..3).chain([5, 19, 28, 36, 44, 99, 124]) {
        assert!(share_shown(&bit_fields(seed), &["-O2"]) > 0.1, "{seed}");
    }
}

#[test]
fn a_shifted_value_is_shown_unless_another_shift_is_folded_into_it() {
    let source = "volatile unsigned port = 5;
        __attribute__((noinline)) void stop(void) { port = port; }
        int main(void) {
          unsigned kept = port << 3 | 3, folded = port << 3 | 3;
          stop();
          port = kept;
          port = folded << 1;
        }";
    let program = Program::new(Board::M55).c(Compiler::Heliac, "-O2 -g", source);
    let session = program.debug(&["break stop", "continue", "up", "info locals"]);
    for wanted in ["kept = 43", "folded = <optimized out>"] {
        assert!(session.contains(wanted), "no `{wanted}` in:\n{session}");
    }
}

#[test]
fn a_counter_that_is_gone_is_computed_from_another_induction_variable() {
    let source = "struct item { int key, a, b; } items[9]; volatile int port = 7;
        __attribute__((noinline)) void stop(struct item *item) { port = item->key; }
        __attribute__((noinline)) void subject(struct item *all, int count) {
          for (int i = 2; i < count; i++)
            stop(&all[i]);
          for (int left = count - 1; left > 0; left -= 2)
            stop(&all[left]);
          stop(all + count);
        }
        int main(void) { subject(items, port - 2); }";
    let program = Program::new(Board::M55).c(Compiler::Heliac, "-O2 -g", source);
    let look = ["continue", "up", "info locals"];
    let session = program.debug(&[&["break stop"], &look.repeat(5)[..]].concat());
    let is_counter = |line: &&str| line.starts_with("i = ") || line.starts_with("left = ");
    let shown = Vec::from_iter(session.lines().filter(is_counter));
    assert_eq!(shown, ["i = 2", "i = 3", "i = 4", "left = 4", "left = 2"], "{session}");
    share_shown(source, &["-O2", "-Os"]);
}

#[test]
fn a_loops_variables_have_the_values_of_the_iteration_that_is_shown() {
    let source = "volatile unsigned port = 3; unsigned data[9];
        __attribute__((noinline)) unsigned subject(int first, int count, unsigned total) {
          int closed_form = 0;
          for (int i = first; i < first + count; i += 2) {
            total = total * 5 + port;
            closed_form += 4;
          }
          port = closed_form;
          for (int two_exits = 0; two_exits < 5; two_exits += 2) {
            total += data[two_exits];
            if (data[two_exits + 1] == total)
              break;
          }
          int removed = 0;
          for (int i = first; i < 5; i += 2) {
            if (data[removed] & 1)
              total ^= data[removed + 1];
            if (data[removed] & 1)
              total ^= data[removed + 1];
            removed += 2;
          }
          return total;
        }
        int main(void) { port = subject(port - 2, port + 2, port); }";
    assert!(share_shown(source, &["-O2", "-Os"]) > 0.2);
}

#[test]
fn og_shows_every_value() {
    for seed in seeds(3..6) {
        assert_eq!(share_shown(&program(seed), &["-Og"]), 1.0, "{seed}");
    }
}

#[test]
fn a_variable_in_memory_is_shown_where_its_stores_have_been_made() {
    let source = "volatile int port = 4; struct pair { int low, high; };
        __attribute__((noinline)) void stop(void) { port = port; }
        __attribute__((noinline)) void show(struct pair *pair) { port = pair->low + pair->high; }
        int main(void) {
          int squares[6];
          struct pair pair = {port, 1};
          for (int i = 0; i < 6; i++) squares[i] = i * i;
          stop();
          pair.high = squares[port];
          show(&pair);
        }";
    let program = Program::new(Board::M55).c(Compiler::Heliac, "-O2 -g", source);
    let look = ["continue", "up", "info locals"];
    let session = program.debug(&[&["break stop", "break show"], &look[..], &look].concat());
    for wanted in
        ["{0, 1, 4, 9, 16, 25}", "{low = 4, high = <optimized out>}", "{low = 4, high = 16}"]
    {
        assert!(session.contains(wanted), "no `{wanted}` in:\n{session}");
    }
}
