//! The outlines that particular transformations look for, and near misses of them, around random
//! expressions. Free nests seldom fall into these by chance.

use super::values::Int;
use super::{Generator, INTS, MAX_M, MAX_N, indent};

pub fn counted(counter: &str, end: &str, body: &str) -> String {
    format!("for (int {counter} = 0; {counter} < {end}; {counter}++) {{\n{}}}\n", indent(body))
}

impl Generator<'_> {
    pub fn shape(&mut self) -> String {
        self.counters.push(Int::new("i", 0, MAX_N));
        match self.choices.below(58) {
            52..=57 => self.wrapping(),
            33..=41 => self.placed_idiom(),
            42..=51 => self.deciding_idiom(),
            26..=32 => self.library_idiom(),
            0..=2 | 24 => self.fixed_point(),
            20..=23 => self.statistic(),
            25 => self.few_places(),
            3..=5 => self.sum_of_products(),
            6 => self.rank_updates(),
            7 | 8 => self.image(),
            9 | 10 => self.records(),
            11 => self.complex(),
            12 => self.ring(),
            13 => self.channels(),
            14 | 15 => self.in_place(),
            16 => self.block_transfer(),
            17 => self.search(),
            18 => self.conversion(),
            _ => self.invariant_tests(),
        }
    }

    /// Fixes the indices of the three inputs and of both outputs. Alternatives are parted by `|`.
    pub fn index_by(&mut self, inputs: [&str; 3], outputs: &str) {
        let all = [inputs[0], inputs[1], inputs[2], outputs, outputs];
        self.indices = all.map(|some| some.split('|').map(|one| format!("({one})")).collect());
    }

    pub fn input(&mut self, buffer: usize) -> Int {
        let text = self.load(buffer);
        self.int_load(buffer, text)
    }

    /// An assignment to buffer 3, of a value that is small enough for any type.
    pub fn put(&mut self, value: &Int) -> String {
        let value = if self.buffers[3].is_float() { value.masked(7) } else { value.clone() };
        format!("{} = {};\n", self.load(3), value.text)
    }

    /// A reduction or an extremum, with its declaration and the use of its result.
    fn folded(&mut self, counter: &str, end: &str) -> String {
        let name = self.name("v");
        let (before, inside, after) =
            if self.choices.one_in(3) { self.extremum(&name) } else { self.reduction(&name) };
        self.counters.retain(|outer| outer.text != counter);
        let keep = |line: &str| {
            let (kind, value) = line.split_once('@').expect("a result is marked");
            self.keep(value, kind == "float")
        };
        before + &counted(counter, end, &inside) + &after.lines().map(keep).collect::<String>()
    }

    fn fixed_point(&mut self) -> String {
        self.index_by(["i", "i", "i"], "i");
        let bits = 8 * self.buffers[0].bytes.min(4);
        let by = self.choices.pick(&[bits - 1, bits - 1, bits.min(31), 1, 3, bits / 2]);
        let (a, b) = (self.input(0), self.input(1));
        let b = if self.choices.one_in(4) { Int::new("k", -100, 100) } else { b };
        let half = self.choices.pick(&[0, 1i64 << (by - 1), 1 << (by - 1), (1 << (by - 1)) - 1]);
        let (x, y) = (format!("(int64_t){}", a.text), &b.text);
        let wide = match self.choices.below(9) {
            0 => return counted("i", "n", &self.saturated_into_output(a, by)),
            1 | 2 => format!("({x} * {} + {half}) >> {by}", b.signed().text),
            3 => format!("(({x} * {} + {half}) >> {by}) + {}", b.signed().text, self.input(2).text),
            4 => format!("({x} {} {y} + {}) >> 1", self.choices.pick(&['+', '-']), half.min(1)),
            5 => format!("({x} + {half}) >> {by}"),
            6 => format!("{x} > {y} ? {x} - {y} : {y} - {x}"),
            7 => format!("{x} * {}", 1 << by.min(20)),
            _ => format!("{x} {} {y}", self.choices.pick(&['+', '-'])),
        };
        let (low, high) = self.buffers[3].range();
        let (low, high) = (low + self.choices.pick(&[0, 0, 0, 0, 1]), high);
        let clamped = match self.choices.below(5) {
            4 => "t".into(),
            3 => format!("(t > {high} ? {high} : t)"),
            _ => format!("(t < {low} ? {low} : t > {high} ? {high} : t)"),
        };
        let store = self.put(&Int::new(clamped, low, high));
        counted("i", "n", &format!("int64_t t = {wide};\n{store}"))
    }

    fn saturated_into_output(&mut self, a: Int, by: u32) -> String {
        let value = self.saturated(a, 1, by);
        self.put(&value)
    }

    /// One number from whole arrays: sums, distances and extrema, with or without their places.
    fn statistic(&mut self) -> String {
        self.index_by(["i", "i", "i"], "i");
        if self.choices.one_in(2) {
            return self.folded("i", "n");
        }
        let (x, y) = (self.input(0).text, self.input(1).text);
        let element = if self.buffers[0].is_float() { INTS[0] } else { self.buffers[0] };
        let (ty, update) = self.choices.pick(&[
            ("uint32_t", "v += x > y ? x - y : y - x"),
            ("uint32_t", "v += x < 0 ? -x : x"),
            ("int64_t", "v += x"),
            ("int64_t", "v += x * (int16_t)y"),
            ("int64_t", "v -= x * (int16_t)y >> 3"),
            ("uint16_t", "v += x > y"),
            ("uint8_t", "v += x == y"),
            ("uint32_t", "x = x < 0 ? -x : x, v = x > v ? x : v"),
            (element.name, "v = x > v ? x : v"),
            (element.name, "v = y > 0 && x < v ? x : v"),
            (element.name, "if (x >= v) v = x, r = i"),
            (element.name, "if (x < v) v = x, r = i"),
            (element.name, "if (x > y) v = x"),
        ]);
        let body = format!("int64_t x = {x}, y = {y};\n{update};\n");
        format!("{ty} v = k;\n{}r = r * 31 + v;\n", counted("i", "n", &body))
    }

    /// Places that could live in registers once a short loop is unrolled, if always stored to.
    fn few_places(&mut self) -> String {
        self.index_by(["i * 2 + j|i", "i", "j"], "j");
        let (place, value) = (self.load(3), self.input(0).text);
        let update = match self.buffers[3].is_float() {
            true => format!("{place} = {};\n", self.float(1)),
            false => format!("{place} = (uint64_t){place} * 3 + {value};\n"),
        };
        let guard = match self.choices.one_in(2) {
            true => format!("if ({} == j) ", self.input(1).masked(7).text),
            false => String::new(),
        };
        counted("i", "n", &counted("j", self.choices.pick(&["2", "3", "4"]), &(guard + &update)))
    }

    /// Matrix products, filters and pooling.
    fn sum_of_products(&mut self) -> String {
        let taps = self.choices.pick(&["m", "(m + 4)", "3", "(n % 19)", "8", "5"]);
        let (first, second) = self.choices.pick(&[
            ("y * T + t", "t * n + i"),
            ("y * T + t", "i * T + t"),
            ("i + t + y * n", "t"),
            ("i - t", "T - 1 - t"),
            ("2 * i + t", "y * T + t"),
            ("(y + t) * n + i", "t * n + i"),
            ("t * s + i", "y"),
        ]);
        let [first, second] = [first, second].map(|index| index.replace('T', taps));
        let output = self.choices.pick(&["y * n + i", "y * n + i", "i * m + y", "i"]);
        self.index_by([&first, &second, "i"], output);
        let is_float = self.buffers[0].is_float() && self.buffers[1].is_float();
        let sum = if self.choices.one_in(3) {
            self.folded("t", taps)
        } else if is_float {
            let term = format!("sum += (float){} * {};\n", self.load(0), self.load(1));
            format!("float sum = 0;\n{}{}", counted("t", taps, &term), self.keep("sum", true))
        } else {
            let offset = Int::new(self.choices.pick(&["0", "0", "k", "128"]), -128, 128);
            let term = self.input(0).with('+', &offset).with('*', &self.input(1));
            let ty = self.choices.pick(&["uint32_t", "uint32_t", "int64_t"]);
            let start = if self.choices.one_in(3) { self.input(2).text } else { "0".into() };
            let total = Int::new("(int)sum", i32::MIN.into(), i32::MAX.into());
            let end = match self.choices.below(3) {
                0 => self.put(&total),
                1 => self.put(&total.shifted(7)),
                _ => {
                    self.index_by(["i", "i", "i"], output);
                    self.saturated_into_output(total, 8)
                }
            };
            let adding = counted("t", taps, &format!("sum += {};\n", term.text));
            format!("{ty} sum = {start};\n{adding}{end}")
        };
        match self.choices.below(4) {
            0 | 1 => counted("y", "m", &counted("i", "n", &sum)),
            2 => counted("i", "n", &counted("y", "m", &sum)),
            _ => format!("int y = 0;\n{}", counted("i", "n", &sum)),
        }
    }

    /// An outer loop that updates the same elements each time.
    fn rank_updates(&mut self) -> String {
        let output = self.choices.pick(&["y * n + i", "y * n + i", "i", "y * n + i + t"]);
        self.index_by(["y * m + t", "t * n + i", "i"], output);
        let place = self.load(3);
        let update = match self.buffers[3].kind {
            'f' | 'd' => format!("{place} += {} * {};\n", self.float(0), self.float(0)),
            'h' => self.store(),
            _ => {
                let term = self.input(0).with('*', &self.input(1));
                format!("{place} = (uint64_t){place} + {};\n", term.text)
            }
        };
        let rows = self.choices.pick(&["m", "1", "3"]);
        counted("y", rows, &counted("t", "m", &counted("i", "n", &update)))
    }

    /// Rows that can be merged, stencils, transposes and blocks.
    fn image(&mut self) -> String {
        let width = self.choices.pick(&["n", "n", "(n + 1)", "(n % 19)", "8", "16"]);
        let near = "y * W + i|y * W + i + 1|y * W + i - 1|(y + 1) * W + i|(y - 1) * W + i + 1";
        let plain = "y * W + i";
        let (input, output) = self.choices.pick(&[
            (plain, plain),
            (near, plain),
            (near, plain),
            ("i * m + y", plain),
            (plain, "i * m + y"),
            ("2 * y * W + 2 * i|2 * y * W + 2 * i + 1|(2 * y + 1) * W + 2 * i", plain),
            ("y * W + W - 1 - i", "y * s + i"),
        ]);
        let [input, output] = [input, output].map(|index| index.replace('W', width));
        let other = self.choices.pick(&[&input[..], "i", "y"]);
        self.index_by([&input, &input, other], &output);
        self.counters.push(Int::new("y", 0, MAX_M));
        let end = self.choices.pick(&[width, width, "n"]);
        if self.choices.one_in(4) {
            let name = self.name("v");
            let (before, inside, _) = self.reduction(&name);
            let (before, is_float) =
                (before.replacen("int ", "uint32_t ", 1), before.contains("fl"));
            self.counters.clear();
            let sum = counted("y", "m", &counted("i", end, &inside));
            return before + &sum + &self.keep(&name, is_float);
        }
        counted("y", "m", &counted("i", end, &self.store()))
    }

    /// Interleaved fields, some of which may be skipped.
    fn records(&mut self) -> String {
        let fields = |generator: &mut Self| {
            let count = generator.choices.pick(&[2, 4, 1, 3, 2, 4]);
            let index = |field| format!("{count} * i + {field}");
            (0..count).map(index).collect::<Vec<_>>()
        };
        let (inputs, outputs) = (fields(self).join("|"), fields(self));
        let mut body = String::new();
        if self.choices.one_in(4) {
            return counted("i", "n", &self.unrolled_store());
        }
        for output in &outputs {
            self.index_by([&inputs, &inputs, "i"], output);
            if body.is_empty() || !self.choices.one_in(8) {
                body += &match self.buffers[3].is_float() {
                    true => format!("{} = {};\n", self.load(3), self.float(1)),
                    false => format!("{} = {};\n", self.load(3), self.int(1).text),
                };
            }
        }
        counted("i", "n", &body)
    }

    /// Products and rotated sums of complex numbers, with the signs sometimes wrong.
    fn complex(&mut self) -> String {
        let is_float = [0, 1, 3].iter().all(|&buffer| self.buffers[buffer].is_float());
        let roots = self.choices.pick(&["2 * i", "2 * i", "2 * i * s", "6 * i", "5 * i", "i * m"]);
        let mut body = String::new();
        for (name, buffer, part) in [("a", 0, 0), ("b", 0, 1), ("c", 1, 0), ("d", 1, 1)] {
            self.indices[buffer] = vec![format!("{} + {part}", ["2 * i", roots][buffer])];
            body += &match is_float {
                true => format!("{1} {name} = {0};\n", self.load(buffer), self.buffers[3].name),
                false => format!("uint32_t {name} = {};\n", self.input(buffer).text),
            };
        }
        let plain = self.choices.pick(&[
            ["a * c - b * d", "a * d + b * c"],
            ["a * c + b * d", "b * c - a * d"],
            ["a - d", "b + c"],
            ["a + d", "b - c"],
            ["a * c + b * d", "a * d + b * c"],
            ["a + d", "b + c"],
        ]);
        let mut parts = plain.map(String::from);
        for _ in 0..self.choices.pick(&[0, 0, 1, 2]) {
            let other = self.choices.pick(&[["a", "b"], ["c", "d"], ["a - c", "b - d"]]);
            let [first, second] = [parts, other.map(String::from)].map(|term| self.mirrored(term));
            parts = [0, 1].map(|part| format!("{} + {}", first[part], second[part]));
        }
        let place = self.choices.pick(&["i", "i", "(n - i)"]);
        for (part, value) in parts.iter().enumerate() {
            self.indices[3] = vec![format!("2 * {place} + {part}")];
            body += &match is_float {
                true => format!("{} = {value};\n", self.load(3)),
                false => self.put(&Int::new(format!("({value})"), 0, u32::MAX.into())),
            };
        }
        counted("i", "n", &body)
    }

    /// The parts of a complex number, perhaps exchanged and perhaps negated.
    fn mirrored(&mut self, mut parts: [String; 2]) -> [String; 2] {
        parts.rotate_left(self.choices.pick(&[0, 1]));
        parts.map(|part| format!("{}({part})", self.choices.pick(&["", "-"])))
    }

    /// An index that wraps round.
    fn ring(&mut self) -> String {
        let length = self.choices.pick(&["(m * 7 + 1)", "(n + 1)", "32", "(n / 2 + 3)"]);
        let step = self.choices.pick(&[
            "if (++j == L) j = 0;",
            "if (++j >= L) j = 0;",
            "j = (j + 1) % L;",
            "j = (j + 1) & 31;",
            "j += 2;\nif (j >= L) j -= L;",
            "if (--j < 0) j = L - 1;",
            "if (++j > L) j = 1;",
        ]);
        let (input, output) = self.choices.pick(&[("j", "i"), ("i", "j"), ("j", "j")]);
        self.index_by([input, "i", "i"], output);
        let body = self.store() + &step.replace('L', length) + "\n";
        format!("int j = (k + 100) % {length};\n{}r = j;\n", counted("i", "n", &body))
    }

    /// A recurrence in each of `n` channels.
    fn channels(&mut self) -> String {
        let index = self.choices.pick(&["t * n + i", "i * m + t"]);
        self.index_by([index, "i", "t"], index);
        let state = Int::new("state", -32768, 32767);
        self.variables.push(state.clone());
        let next = state.with('*', &self.input(1)).shifted(3).with('+', &self.int(1)).cast(INTS[1]);
        let step = format!("state = {};\n{}", next.text, self.put(&state));
        if self.choices.one_in(2) || self.buffers[4].is_float() {
            let one = format!("int state = k;\n{}r += state;\n", counted("t", "m", &step));
            return counted("i", "n", &one);
        }
        let step = format!("int state = (int16_t)AT(4, p4 + i);\n{step}AT(4, p4 + i) = state;\n");
        counted("t", "m", &counted("i", "n", &step))
    }

    /// A long body that reads what it stored some iterations before, which neither the vectoriser
    /// nor the software pipeliner may overtake.
    fn in_place(&mut self) -> String {
        self.index_by(["i", "i", "i"], "i");
        let offsets =
            ["0", "1", "4", "5", "8", "16", "17", "21", "32", "37", "n", "m", "-4", "-16"];
        let mut body = String::new();
        for name in ["x", "y"] {
            self.indices[3] = vec![format!("i + {}", self.choices.pick(&offsets))];
            body += &format!("uint32_t {name} = {};\n", self.input(3).text);
        }
        body += &format!("uint32_t z = (y * {} + k) ^ y;\n", self.input(0).text);
        for value in ["(z + z * y)", "((x * y ^ y) + k)"] {
            self.indices[3] = vec![format!("i + {}", self.choices.pick(&offsets))];
            body += &match self.choices.one_in(2) && !self.buffers[4].is_float() {
                true => format!("AT(4, p4 + i) = {value};\n"),
                false => self.put(&Int::new(value, 0, u32::MAX.into())),
            };
        }
        match self.choices.one_in(5) {
            true => format!("for (int i = n; i--;) {{\n{}}}\n", indent(&body)),
            false => counted("i", "n", &body),
        }
    }

    /// Loops that only fill or copy.
    fn block_transfer(&mut self) -> String {
        let to = self.choices.pick(&["i", "i", "i + 1", "n - i", "i + m", "2 * i"]);
        let from = self.choices.pick(&[to, to, "i", "i + 2"]);
        let source = self.choices.pick(&[0, 0, 3]);
        let value = match self.choices.below(6) {
            0 => "0".into(),
            1 => self.choices.pick(&["-1", "k", "257"]).into(),
            _ if self.buffers[source] == self.buffers[3] => {
                format!("AT({source}, p{source} + {from})")
            }
            _ => "1".to_owned(),
        };
        let body = format!("AT(3, p3 + {to}) = {value};\n");
        match self.choices.below(4) {
            3 => format!("for (int i = n; i--;) {body}"),
            2 => counted("y", "m", &(counted("i", "n", &body) + "p3 += s, p0 += n;\n")),
            _ => counted("i", self.choices.pick(&["n", "n", "12", "(n & 7)"]), &body),
        }
    }

    /// A loop that may end early, after which nothing more may be read or written.
    fn search(&mut self) -> String {
        self.index_by(["i", "i", "i"], "i");
        let test = match self.choices.below(3) {
            0 => format!("{} == (k & 7)", self.input(0).text),
            1 => format!("{} == 5", self.int(1).masked(31).text),
            _ => format!("{} > {} && {}", self.input(0).text, self.input(1).text, self.condition()),
        };
        let leave = format!("if ({test}) {};\n", self.choices.pick(&["break", "return i + 99"]));
        let body = match self.choices.below(4) {
            0 | 1 => leave,
            2 => leave + &self.store(),
            _ => format!("r += {};\n{leave}", self.input(1).text),
        };
        format!("int i = 0;\nfor (; i < n; i++) {{\n{}}}\nr = r * 256 + i;\n", indent(&body))
    }

    /// Between integers and fractions, exactly.
    fn conversion(&mut self) -> String {
        self.index_by(["i", "i", "i"], "i");
        let scale = self.choices.pick(&["32768.0f", "128.0f", "2.0f", "0.25f"]);
        let whole = self.input(0).cast(self.choices.pick(&INTS[1..5]));
        if matches!(self.buffers[3].kind, 'f' | 'd') && self.has_small_floats {
            return counted("i", "n", &format!("AT(3, p3 + i) = {} / {scale};\n", whole.text));
        }
        let round =
            self.choices.pick(&["", "floorf", "ceilf", "roundf", "truncf", "rintf", "lroundf"]);
        let function = if round.is_empty() { String::new() } else { format!("__builtin_{round}") };
        let text = format!("(int){function}({} * 0.125f * {scale})", whole.text);
        counted("i", "n", &self.put(&Int::new(text, -(1 << 28), 1 << 28)))
    }

    /// Tests that are made before the loop, so that their flags are live across its start.
    fn invariant_tests(&mut self) -> String {
        self.index_by(["i", "i", "i"], "i");
        let test = self.choices.pick(&["k & 4", "m > 2", "s < k", "n & 1"]);
        let mut value = format!("(uint32_t){}", self.input(3).text);
        for _ in 0..=self.choices.below(5) {
            let [a, b] = [(); 2].map(|()| self.choices.pick(&["k", "0", "-1", "s", "1", "m"]));
            let op = self.choices.pick(&['^', '&', '*', '+', '|']);
            value = format!("({value} {op} ({test} ? {a} : {b}))");
        }
        let store = self.put(&Int::new(value, 0, u32::MAX.into()));
        let end = self.choices.pick(&["(unsigned)n", "n"]);
        format!("for (unsigned i = 0; i < {end}; i++) {store}r = {test} ? s : k;\n")
    }
}
