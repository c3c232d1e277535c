//! Loops, and the stores, reductions, carried values and exits in them.

use super::values::Int;
use super::{Generator, INTS, MAX_M, MAX_N, indent};

/// The most times that a statement runs in one call.
const MAX_RUNS: i128 = 2400;

/// What a statement needs before its loop, in it, and after it.
#[derive(Default)]
struct Parts {
    before: String,
    inside: String,
    after: String,
}

impl Generator<'_> {
    pub fn body(&mut self) -> String {
        if self.choices.one_in(6) {
            self.walked = (0..5).filter(|_| self.choices.one_in(2)).collect();
        }
        let depth = self.choices.pick(&[1, 1, 2, 2, 1, 2, 3, 2, 3, 4]);
        let long = self.choices.below(depth);
        let first = self.nest(depth, long);
        if self.choices.one_in(10) { first + &self.nest(1, 0) } else { first }
    }

    /// A loop with `depth - 1` more inside it. The one at `long` from the innermost counts to `n`.
    fn nest(&mut self, depth: usize, long: usize) -> String {
        let start = self.choices.position();
        let (head, tail, counter) = self.header(depth == long + 1);
        let (outer_runs, variables) = (self.runs, self.variables.len());
        self.runs *= counter.high - counter.low + 1;
        self.counters.push(counter);
        let mut parts = Parts::default();
        let count = if depth == 1 { self.choices.pick(&[1, 1, 1, 2, 2, 1, 3, 1, 2, 7]) } else { 0 };
        if depth > 1 && self.choices.one_in(5) {
            self.statement(&mut parts);
        }
        if depth > 1 {
            parts.inside += &self.nest(depth - 1, long);
        }
        for _ in 0..count + usize::from(depth > 1 && self.choices.one_in(5)) {
            self.statement(&mut parts);
        }
        for buffer in self.walked.clone() {
            let step = if depth == 1 {
                self.choices.pick(&[1, 1, 1, 2, -1])
            } else {
                self.choices.pick(&[0, 0, 1, -2])
            };
            parts.inside +=
                &if step == 0 { String::new() } else { format!("p{buffer} += {step};\n") };
        }
        self.counters.pop();
        self.variables.truncate(variables);
        self.runs = outer_runs;
        // Results go to memory outside the loop, where only the outer counters are in scope.
        let finish = |line: &str| match line.split_once('@') {
            Some((kind, value)) => self.keep(value, kind == "float"),
            None => format!("{line}\n"),
        };
        let after: String = parts.after.lines().map(finish).collect();
        self.choices.end_part(start);
        format!("{}{head}\n{}{tail}\n{after}", parts.before, indent(&parts.inside))
    }

    pub fn keep(&mut self, value: &str, is_float: bool) -> String {
        let buffer = self.choices.pick(&[3, 4]);
        let element = self.buffers[buffer];
        match (self.counters.is_empty() || self.choices.one_in(5), is_float) {
            (false, true) if matches!(element.kind, 'f' | 'd') => {
                format!("{} = {value};\n", self.load(buffer))
            }
            (false, false) if !element.is_float() => format!("{} = {value};\n", self.load(buffer)),
            (_, true) => {
                format!("r = r * 31 + ({value} > -1e9f && {value} < 1e9f ? (int){value} : 7);\n")
            }
            (_, false) => format!("r = r * 31 + {value};\n"),
        }
    }

    fn bound(&mut self, is_long: bool) -> Int {
        let bound = match (is_long, self.choices.below(12)) {
            (true, 7) => Int::new("n", 0, MAX_N).shifted(1),
            (true, 8) => Int::new("n", 0, MAX_N).plus(self.choices.pick(&[-1, 1, -3])),
            (true, 9) => Int::constant(self.choices.pick(&[16, 8, 17, 31, 64, 12])),
            (true, 10) => Int::new("(n & -4)", 0, MAX_N),
            (true, _) => Int::new("n", 0, MAX_N),
            (false, 0..=5) => Int::new("m", 0, MAX_M),
            (false, 6) if !self.counters.is_empty() => self.choices.pick(&self.counters),
            (false, 7) => Int::new("(n % 19)", 0, 18),
            (false, _) => Int::constant(self.choices.pick(&[3, 2, 4, 5, 8, 1, 16])),
        };
        let room = MAX_RUNS / self.runs / if is_long || self.runs > 18 { 1 } else { 8 };
        let shorter = [Int::new("(n % 66)", 0, 65), Int::new("(n % 19)", 0, 18)];
        let mut choices = [bound].into_iter().chain(shorter.into_iter().filter(|_| is_long));
        choices.find(|bound| bound.high < room).unwrap_or(Int::constant(room.clamp(1, 2)))
    }

    /// The lines that open and close a loop, and its counter.
    fn header(&mut self, is_long: bool) -> (String, String, Int) {
        let (bound, i) = (self.bound(is_long), self.name("i"));
        let (end, most) = (&bound.text, bound.high.max(0));
        let form = self.form(21, 28);
        let ty = self
            .choices
            .pick(&["unsigned", "uint8_t", "int16_t", "uint16_t", "int64_t", "uint32_t"]);
        let is_natural = bound.low >= 0;
        let head = match form {
            16..=18 if is_natural => format!("for ({ty} {i} = 0; {i} < ({ty}){end}; {i}++) {{"),
            19 => format!("for (int {i} = {end} - 1; {i} >= 0; {i}--) {{"),
            20 if is_natural => format!("for (unsigned {i} = {end}; {i}--;) {{"),
            21 if is_natural => format!("for (int {i} = 0; {i} != {end}; {i}++) {{"),
            22 => format!("for (int {i} = 1; {i} <= {end}; {i}++) {{"),
            23 => format!(
                "for (int {i} = 0; {i} < {end}; {i} += {}) {{",
                self.choices.pick(&["2", "3", "4", "m + 1"])
            ),
            24 => format!("for (int {i} = m; {i} < {end}; {i}++) {{"),
            25 => format!(
                "for (int {i} = {end}; {i} > 0; {i} -= {}) {{",
                self.choices.pick(&[1, 2, 4])
            ),
            26 => format!("int {i} = 0;\ndo {{"),
            _ => format!("for (int {i} = 0; {i} < {end}; {i}++) {{"),
        };
        let tail = if form == 26 { format!("}} while (++{i} < {end});") } else { "}".into() };
        let pragmas = [
            "unroll 2",
            "unroll",
            "unroll 3",
            "nounroll",
            "unroll_and_jam(2)",
            "clang loop vectorize(disable)",
            "clang loop vectorize_width(4)",
            "unroll 8",
            "clang loop vectorize(enable)",
            "clang loop vectorize_width(16)",
            "clang loop interleave_count(2)",
            "clang loop vectorize_predicate(disable)",
        ];
        let pragma = match self.choices.one_in(14) && form != 26 {
            true => format!("#pragma {}\n", self.choices.pick(&pragmas)),
            false => String::new(),
        };
        (pragma + &head, tail, Int::new(format!("(int){i}"), 0, most))
    }

    pub fn store(&mut self) -> String {
        let buffer = self.choices.pick(&[3, 3, 4]);
        let (element, depth) = (self.buffers[buffer], self.choices.pick(&[1, 2, 1, 2, 3]));
        let address = self.address(buffer);
        let is_free = self.indices[buffer].is_empty();
        let fields = if is_free { [1, 1, 1, 1, 1, 1, 2, 4][self.form(6, 8)] } else { 1 };
        let field = |field: usize| {
            let place = format!(
                "AT({buffer}, {address}{})",
                if field == 0 { String::new() } else { format!(" + {field}") }
            );
            let adds = self.choices.one_in(4);
            match element.kind {
                'f' | 'd' => format!(
                    "{place} {}= {};\n",
                    ["", "+"][usize::from(adds)],
                    self.float(depth.min(2))
                ),
                'h' => format!("{place} = {};\n", self.float(1)),
                _ if adds => format!("{place} = (uint64_t){place} + {};\n", self.int(depth).text),
                _ if element.bytes == 8 => format!(
                    "{place} = (int64_t)(int){} * {};\n",
                    self.int(1).text,
                    self.int(1).text
                ),
                _ => format!("{place} = {};\n", self.int(depth).text),
            }
        };
        (0..fields).map(field).collect()
    }

    fn statement(&mut self, parts: &mut Parts) {
        let start = self.choices.position();
        if !self.choices.is_part_erased() {
            self.add_statement(parts);
        }
        self.choices.end_part(start);
    }

    fn add_statement(&mut self, parts: &mut Parts) {
        let (form, name) = (self.form(20, 28), self.name("v"));
        let (before, inside, after) = match form {
            8 | 9 => {
                let otherwise = if self.choices.one_in(3) {
                    format!(" else {{\n{}}}", indent(&self.store()))
                } else {
                    String::new()
                };
                (
                    String::new(),
                    format!(
                        "if ({}) {{\n{}}}{otherwise}\n",
                        self.condition(),
                        indent(&self.store())
                    ),
                    String::new(),
                )
            }
            10..=15 => self.reduction(&name),
            16 | 17 => self.extremum(&name),
            18 => {
                let value = self.int(1).cast(INTS[1]);
                self.variables.push(Int::new(&name, -32768, 32767));
                (
                    format!("int {name} = k;\n"),
                    format!("{}{name} = {};\n", self.store(), value.text),
                    format!("int@{name}\n"),
                )
            }
            19 => {
                let step = self.choices.pick(&["3", "s", "-1", "77"]);
                let element = self.choices.pick(&INTS[1..]);
                self.variables.push(Int::new(&name, element.range().0, element.range().1));
                (
                    format!("{} {name} = k;\n", element.name),
                    format!("{}{name} += {step};\n", self.store()),
                    format!("int@{name}\n"),
                )
            }
            20 => {
                let leave = if self.walked.is_empty() {
                    self.choices.pick(&["break", "continue", "return r + 1"])
                } else {
                    "break"
                };
                let test = format!("if ({} == 5) {leave};\n", self.int(1).masked(15).text);
                (String::new(), test + &self.store(), String::new())
            }
            21 => self.local_array(&name),
            23 => (String::new(), self.nested_conditions(3), String::new()),
            24 => self.obstacle(&name),
            25 => self.many_sums(),
            7 | 26 => (String::new(), self.unrolled_store(), String::new()),
            22 => {
                let value = self.int(2);
                let line = format!(
                    "{} {name} = {};\n",
                    if value.high > i32::MAX.into() { "uint32_t" } else { "int" },
                    value.text
                );
                self.variables.push(Int::new(&name, value.low, value.high));
                (String::new(), line + &self.store() + &self.store(), String::new())
            }
            _ => (String::new(), self.store(), String::new()),
        };
        parts.before += &before;
        parts.inside += &inside;
        parts.after += &after;
    }

    fn nested_conditions(&mut self, depth: u32) -> String {
        let first = if self.choices.one_in(2) { self.store() } else { String::new() };
        let inner = if depth > 1 { self.nested_conditions(depth - 1) } else { self.store() };
        format!("if ({}) {{\n{}}}\n", self.condition(), indent(&(first + &inner)))
    }

    /// The same store for each of some neighbouring elements, or for all but one of them.
    pub fn unrolled_store(&mut self) -> String {
        let copies = self.choices.pick(&[2, 4, 3, 2, 4, 8]);
        let counter = self.counters.pop().expect("statements are in loops");
        let scaled = counter.with('*', &Int::constant(copies));
        self.counters.push(scaled.with('+', &Int::new("$", 0, copies - 1)));
        let store = self.store();
        self.counters.pop();
        self.counters.push(counter);
        let left_out = if self.choices.one_in(5) { self.choices.below(2) as i128 } else { copies };
        let kept = (0..copies).filter(|&copy| copy != left_out);
        kept.map(|copy| store.replace('$', &copy.to_string())).collect()
    }

    /// More values than there are registers for.
    fn many_sums(&mut self) -> (String, String, String) {
        let mut all = <(String, String, String)>::default();
        for _ in 0..self.choices.pick(&[5, 9, 13]) {
            let name = self.name("v");
            let (before, inside, after) = self.reduction(&name);
            all = (all.0 + &before, all.1 + &inside, all.2 + &after);
        }
        all
    }

    pub fn reduction(&mut self, name: &str) -> (String, String, String) {
        let guard = if self.choices.one_in(6) {
            format!("if ({}) ", self.condition())
        } else {
            String::new()
        };
        let start = self.choices.pick(&["0", "0", "k"]);
        if self.buffers[0].is_float() && !self.choices.one_in(4) {
            let update = format!("{guard}{name} += {};\n", self.float(2));
            return (format!("float {name} = {start};\n"), update, format!("float@{name}\n"));
        }
        let (a, b) = (self.int(1), self.int(0));
        let term = if self.choices.one_in(3) { a.clone() } else { a.with('*', &b) };
        let is_small = term.low.abs().max(term.high) * (MAX_N + 2) < 1 << 30;
        let (ty, op, term) = match self.choices.below(10) {
            4 => ("uint64_t", '+', format!("(int64_t)(int){} * {}", a.text, b.text)),
            5 => ("int64_t", '+', term.text),
            6 => (
                self.choices.pick(&["uint8_t", "uint16_t"]),
                '+',
                format!("(uint32_t){}", term.text),
            ),
            7 => ("uint32_t", self.choices.pick(&['^', '|', '&', '*', '-']), term.text),
            _ => (if is_small { "int" } else { "uint32_t" }, '+', term.text),
        };
        (
            format!("{ty} {name} = {start};\n"),
            format!("{guard}{name} {op}= {term};\n"),
            format!("int@{name}\n"),
        )
    }

    pub fn extremum(&mut self, name: &str) -> (String, String, String) {
        let is_float = self.buffers[0].is_float();
        let element = if self.buffers[0].bytes == 8 { INTS[0] } else { self.buffers[0] };
        let value = if is_float { self.float(1) } else { self.int(1).cast(element).text };
        let (ty, op) = (
            if is_float { "float" } else { element.name },
            self.choices.pick(&[">", "<", ">=", "<="]),
        );
        let (place, counter) = (self.name("at"), &self.counters[self.counters.len() - 1].text);
        let update = format!(
            "{ty} {name}x = {value};\n\
             if ({name}x {op} {name}) {name} = {name}x, {place} = {counter};\n"
        );
        let kept = if self.choices.one_in(3) { format!("int@{place}\n") } else { String::new() };
        (
            format!("{ty} {name} = k;\nint {place} = -1;\n"),
            update,
            format!("{}@{name}\n{kept}", if is_float { "float" } else { "int" }),
        )
    }

    fn local_array(&mut self, name: &str) -> (String, String, String) {
        let (size, j) = (self.choices.pick(&[4, 2, 3, 8]), self.name("j"));
        self.counters.push(Int::new(&j, 0, size - 1));
        let value = self.int(1).text;
        self.counters.pop();
        let each = format!("for (int {j} = 0; {j} < {size}; {j}++)");
        let after = format!("{each} r = r * 31 + {name}[{j}];\n");
        (
            format!("uint32_t {name}[{size}] = {{0}};\n"),
            format!("{each} {name}[{j}] += {value};\n"),
            after,
        )
    }
}
