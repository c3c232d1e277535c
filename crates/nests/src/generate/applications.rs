//! Loops as applications write them, which reach lanes only by a version, an inlined call, a serial
//! part, a test in each pass or a finer check. Each has near misses.

use super::library::word;
use super::shapes::counted;
use super::values::Int;
use super::{Generator, INTS, MAX_M, MAX_N};

/// Asks for lanes where the price would refuse them.
const FORCED: [&str; 4] = [
    "",
    "",
    "_Pragma(\"clang loop vectorize(enable)\")\n",
    "_Pragma(\"clang loop vectorize_width(8)\")\n",
];

impl Generator<'_> {
    pub fn application_loop(&mut self) -> String {
        self.counters.push(Int::new("i", 0, MAX_N));
        self.index_by(["i", "i", "i"], "i");
        match self.choices.below(24) {
            0 | 1 => self.short_inner_loop(),
            2 => self.run_time_strides(),
            3 => self.modes(),
            4 | 5 => self.helper_calls(),
            6 | 7 => self.small_values(),
            8..=10 => self.serial_part(),
            11 | 12 => self.known_size_search(),
            13 => self.tested_indices(),
            14 | 15 => self.parts_that_meet(),
            16 => self.overwritten_stores(),
            17 | 18 => self.butterfly_legs(),
            19 => self.kept_elements(),
            20 => self.sums_of_rows(),
            21 => self.tested_at_top(),
            22 => self.falling_with_result(),
            _ => self.packed_fields(),
        }
    }

    /// A loop to `n` whose body is `first`, and which may have a reduction or an extremum too.
    fn with_results(&mut self, first: &str) -> String {
        let (mut before, mut body, mut after) = (String::new(), first.to_owned(), String::new());
        self.variables.clear();
        for _ in 0..self.choices.pick(&[0, 0, 1, 2]) {
            let name = self.name("v");
            let (start, step, results) =
                if self.choices.one_in(3) { self.extremum(&name) } else { self.reduction(&name) };
            before += &start;
            body = if self.choices.one_in(3) { step + &body } else { body + &step };
            let counters = std::mem::take(&mut self.counters);
            for (kind, value) in results.lines().filter_map(|line| line.split_once('@')) {
                after += &self.keep(value, kind == "float");
            }
            self.counters = counters;
        }
        before + self.choices.pick(&FORCED) + &counted("i", "n", &body) + &after
    }

    /// Declares a word with enough arithmetic behind it to be worth lanes.
    fn wide_work(&mut self, name: &str) -> String {
        let (a, b, c) = (self.input(0), self.input(1), self.int(2));
        let value = a.with('*', &b).shifted(5).with('+', &self.saturated(c, 1, 3));
        self.variables.push(word(name.into()));
        format!("uint32_t {name} = {};\n", value.text)
    }

    /// Records whose size is known only at run time, and the passes of a transform.
    fn short_inner_loop(&mut self) -> String {
        let (count, size) = self.choices.pick(&[
            ("m", "m"),
            ("m", "m"),
            ("m", "(m + 1)"),
            ("m - 1", "m"),
            ("(1 << (k & 2))", "(2 << (k & 2))"),
            ("(uint8_t)m", "(uint8_t)m"),
        ]);
        let (own, far) = (format!("i * {size} + c"), format!("i * {size} + c + {count}"));
        let output = self.choices.pick(&[&*own, &own, &far, "c", "c * n + i"]);
        self.index_by([&format!("{own}|{far}"), &format!("c|{own}"), "i|c"], output);
        self.counters.push(Int::new("c", 0, MAX_M));
        let body = if self.choices.one_in(3) {
            let term = self.int(1).text;
            self.index_by(["i", "i", "i"], "i");
            let sum = counted("c", count, &format!("sum += {term};\n"));
            format!("uint32_t sum = k;\n{sum}{}", self.put(&word("sum".into())))
        } else {
            counted("c", count, &self.store())
        };
        let last = self.choices.pick(&["", "", "r += i;\n", "if (s == 17) return r;\n"]);
        let nest = counted("i", "n", &(body + last));
        if self.choices.one_in(4) { counted("y", "(k & 3)", &nest) } else { nest }
    }

    fn run_time_strides(&mut self) -> String {
        let pairs = "i * s|i * s + 1";
        let [a, b, output] =
            [(); 3].map(|()| self.choices.pick(&["i * s", "i * m", "i", pairs, "i * 2 * m"]));
        self.index_by([a, b, "i"], output);
        let store = self.store();
        self.with_results(&store)
    }

    /// Branches and exits that the loop cannot change, some with an arm that lanes cannot do.
    fn modes(&mut self) -> String {
        let [a, b, c] = [(); 3].map(|()| match self.choices.below(8) {
            5 => "r += opaque(i);\n".into(),
            6 => "return r + i;\n".into(),
            7 => "continue;\n".into(),
            _ => self.store(),
        });
        let branch = match self.choices.below(3) {
            0 => format!("if (k & 4) {{\n{a}}} else if (m > 2) {{\n{b}}}\n"),
            1 => format!("switch (s) {{\ncase 1: {a}break;\ncase -1: {b}case 2: {c}}}\n"),
            _ => format!("if (s > 2 && ({})) {{\n{a}}}\n", self.condition()),
        };
        let body = branch + &self.store();
        let row = self.with_results(&body);
        if self.choices.one_in(3) { counted("y", "m", &row) } else { row }
    }

    /// The helpers of `nest.h`, and instructions that are spelled in inline assembly.
    fn helper_calls(&mut self) -> String {
        let mut body = self.wide_work("w");
        for _ in 0..self.choices.pick(&[1, 1, 2]) {
            let [a, b] = [1, 0].map(|depth| self.int(depth).signed().text);
            let call = match self.choices.below(10) {
                0 | 1 => format!("limited({a}, {b})"),
                2 => format!("by_case({a}, {b})"),
                3 => format!("repeated({a}, m)"),
                4 => format!("(w & 1 ? only_odd(w, {a}) : {b})"),
                5 => format!("only_odd(w | 1, {a})"),
                6 => format!("SATURATED(\"ssat\", {}, {a})", self.choices.pick(&[16, 8, 1, 32])),
                7 => format!("SATURATED(\"usat\", {}, {a})", self.choices.pick(&[8, 15, 0, 31])),
                8 => {
                    let name = self.choices.pick(&["qadd", "qsub", "smmul", "smulwb", "smuad"]);
                    format!("BINARY(\"{name}\", {a}, {b})")
                }
                _ => {
                    let name = self.choices.pick(&["smmla", "smlawb", "smlad", "smmls"]);
                    format!("TERNARY(\"{name}\", {a}, {b}, w)")
                }
            };
            let guard = if self.choices.one_in(4) { self.condition() } else { "1".into() };
            body += &format!("if ({guard}) w = {call};\n");
        }
        let value = word("w".into()).with('+', &self.int(1));
        body += &self.put(&value);
        self.with_results(&body)
    }

    /// Structures and bit-fields that are copied whole, to and from the bytes of the buffers.
    fn small_values(&mut self) -> String {
        if [0, 3].iter().any(|&buffer| self.buffers[buffer].is_float()) {
            return self.helper_calls();
        }
        let (fields, bytes) = self.choices.pick(&[
            ("uint8_t a, b, c;", 3u32),
            ("uint8_t a, b, c, d;", 4),
            ("int8_t a, b; int16_t c;", 4),
            ("int16_t a, b, c;", 6),
            ("int32_t a; int16_t b, c;", 8),
            ("uint16_t a : 5, b : 6, c : 5;", 2),
            ("int32_t a : 8, b : 12, c : 12;", 4),
            ("int32_t a : 4, b : 12, c : 8;", 3),
            ("int64_t a : 24, b : 8, c : 32;", 8),
        ]);
        let [from, to] = [0, 3].map(|buffer| {
            let count = bytes.div_ceil(self.buffers[buffer].bytes);
            let step = count + self.choices.pick(&[0, 0, 0, 1]);
            format!("SPAN({buffer}, p{buffer} + i * {step}, {count})")
        });
        let mut body = format!("T t;\nCOPY(&t, {from}, sizeof t);\n");
        for name in ["t.a", "t.b", "t.c"] {
            self.variables.push(Int::new(format!("(int){name}"), i32::MIN.into(), i32::MAX.into()));
        }
        for _ in 0..self.choices.below(4) {
            let [field, other] = [(); 2].map(|()| self.choices.pick(&['a', 'b', 'c']));
            let value = word(format!("(uint32_t)t.{other}")).with('+', &self.int(1));
            body += &format!("t.{field} = {};\n", value.text);
        }
        body += &match self.choices.below(5) {
            0 => format!("if ({}) t = last;\n", self.condition()),
            1 => "T own = t;\nt = last, last = own;\n".into(),
            _ => String::new(),
        };
        let guard = if self.choices.one_in(4) { self.condition() } else { "1".into() };
        body += &format!("if ({guard}) COPY({to}, &t, sizeof t);\n");
        let ty = format!("typedef struct __attribute__((packed)) {{ {fields} }} T;\n");
        format!("{ty}T last = {{k, m, s}};\n{}r += last.b;\n", self.with_results(&body))
    }

    /// A recurrence, a histogram or a best-so-far, between work that lanes can do.
    fn serial_part(&mut self) -> String {
        let ty = self.choices.pick(&["uint32_t", "uint32_t", "int16_t", "uint8_t"]);
        let mut body = self.wide_work("w");
        for _ in 0..self.choices.pick(&[1, 1, 2]) {
            let guard = if self.choices.one_in(4) { self.condition() } else { "1".into() };
            let step = match self.choices.below(9) {
                0 => "x += (w - x) >> 3;\n".into(),
                1 => "{ uint32_t t = w + x * 3u - (y >> 1); y = x, x = t; }\n".into(),
                2 => "x = x * 1664525u + 1013904223u;\n".into(),
                3 => "if ((w & 1023) * y > (x & 1023) * 99u) x = w, y = (w >> 26) + 70;\n".into(),
                4 => "if (w > x + (x & 7u)) x = w, y = i;\n".into(),
                5 => format!("x = {};\n", self.at_index(2, "(w + x) & 63", None)),
                _ => {
                    let places = ["w & 7", "w >> 27", "(w & 3) + i", "i + 1", "x & 3", "i - m"];
                    let [from, other] = [(); 2].map(|()| self.choices.pick(&places));
                    let to = if self.choices.one_in(3) { other } else { from };
                    let old = self.at_index(3, from, None);
                    let kept = self.choices.pick(&["", "w ^= t;", "y += t;"]);
                    let store = self.at_index(3, to, Some("(t + (w >> 8))"));
                    format!("{{\nuint32_t t = {old};\n{store}{kept}}}\n")
                }
            };
            body += &format!("if ({guard}) {{\n{step}}}\n");
        }
        if !self.choices.one_in(4) {
            self.variables.push(word("(uint32_t)x".into()));
            body += &self.wide_work("z");
            let value =
                word("(z + x)".into()).masked(if self.buffers[4].is_float() { 7 } else { 65535 });
            body += &format!("AT(4, p4 + i) = {};\n", value.text);
        }
        format!("{ty} x = k;\nuint32_t y = m;\n{}r += x + 999ull * y;\n", self.with_results(&body))
    }

    /// An element as an integer, or a statement that stores `value` to it in buffer 3.
    fn at_index(&mut self, buffer: usize, index: &str, value: Option<&str>) -> String {
        let usual = std::mem::replace(&mut self.indices[buffer], vec![format!("(int)({index})")]);
        let text = match value {
            Some(value) => self.put(&word(value.into())),
            None => self.input(buffer).text,
        };
        self.indices[buffer] = usual;
        text
    }

    /// Only the local array may be read past the exit, and it may be shorter than the count.
    fn known_size_search(&mut self) -> String {
        let ty = self.choices.pick(&INTS).name;
        let (size, last) = self.choices.pick(&[(MAX_N + 2, ""), (40, "keys[37] = 5;\n")]);
        let key = self.input(2).masked(self.choices.pick(&[63, 15, 255])).text;
        let keys = counted("i", &size.to_string(), &format!("keys[i] = {key};\n"));
        let places = ["i", "i", "2 * i", "4 * i|4 * i + 1", "i & 3", "i >> 1", "0", "n - i"];
        let [a, b] = [(); 2].map(|()| self.choices.pick(&places));
        self.index_by([a, b, "i"], "i");
        let exit = |generator: &mut Self| {
            let leave = generator.choices.pick(&["break", "break", "return r + i"]);
            let test = match generator.choices.below(5) {
                0 => "keys[i] == 5 || keys[i + 1] == keys[i]".into(),
                1 => "keys[i] == 5 || i * m > k + 150".into(),
                2 => format!("keys[i] == 5 || ({})", generator.condition()),
                _ => "keys[i] == 5".to_owned(),
            };
            format!("if ({test}) {leave};\n")
        };
        let mut body = exit(self);
        for _ in 0..self.choices.pick(&[1, 0, 2, 3]) {
            let statement = match self.choices.below(6) {
                0 => exit(self),
                1 => "r = r + k + i;\n".into(),
                _ => self.store(),
            };
            body = if self.choices.one_in(3) { statement + &body } else { body + &statement };
        }
        let search = self.with_results(&body);
        format!("{ty} keys[{size}];\n{keys}{last}{search}")
    }

    /// Indices of which the compiler knows no bounds.
    fn tested_indices(&mut self) -> String {
        let index = self.input(2).masked(self.choices.pick(&[255, 15, 1023]));
        let indices = counted("i", "n", &format!("at[i] = {} - 9;\n", index.text));
        let [from, to] = self.choices.pick(&[
            ["at[i]", "i"],
            ["at[i]|at[i] + 1", "i"],
            ["i", "at[i]"],
            ["at[i]", "n - i"],
        ]);
        self.index_by([from, "i", "i"], to);
        let value = self.input(0).with('+', &self.int(1));
        let guard = if self.choices.one_in(4) { self.condition() } else { "1".into() };
        let body = format!("if ({guard}) {}", self.put(&value));
        format!("int at[{MAX_N}];\n{indices}{}", self.with_results(&body))
    }

    /// Two parts of one array that run towards each other, apart, or in step.
    fn parts_that_meet(&mut self) -> String {
        let step = self.choices.pick(&[1, 1, 2, 2, 4]);
        let gap = self.choices.pick(&["0", "s", "m - 3", "1", "k / 8", "-1", "m * 4"]);
        let far = self.choices.pick(&["2 * (n - 1) - i", "2 * n - i", "-i", "n - i", "i"]);
        let starts = [format!("{step} * i"), format!("{step} * ({far}) + {gap}")];
        let fields = self.choices.pick(&[1, step.min(2), step.min(2), 2]);
        let mut places: Vec<String> = (0..fields)
            .flat_map(|field| starts.iter().map(move |start| format!("{start} + {field} + y * s")))
            .collect();
        let (mut loads, mut stores) = (String::new(), String::new());
        while !places.is_empty() {
            let place = places.remove(self.choices.below(places.len()));
            if !self.choices.one_in(4) {
                let load = format!("t = t * 3 + {};\n", self.at_index(3, &place, None));
                *(if self.choices.one_in(6) { &mut stores } else { &mut loads }) += &load;
            }
            if !self.choices.one_in(5) {
                let value = format!("(t >> {})", places.len());
                stores += &self.at_index(3, &place, Some(&value));
            }
        }
        let body = format!("uint32_t t = {};\n{loads}{stores}r += t;\n", self.input(0).text);
        let row = self.choices.pick(&FORCED).to_owned() + &counted("i", "n", &body);
        counted("y", self.choices.pick(&["1", "1", "m"]), &row)
    }

    /// The legs of a butterfly, a run-time distance apart, which also serve as its temporaries.
    fn butterfly_legs(&mut self) -> String {
        let apart = self.choices.pick(&["n", "n", "s", "k", "(n + k / 8)", "(m * 8)"]);
        let (fields, legs) = (self.choices.pick(&[1, 2]), self.choices.pick(&[2, 3, 4, 4]));
        let mut body = format!("uint32_t t = {}, u = k;\n", self.input(0).text);
        for _ in 0..self.choices.pick(&[4, 7, 12]) {
            let (leg, field) = (self.choices.below(legs), self.choices.below(fields));
            let place = format!("{fields} * (i + {leg} * {apart}) + {field}");
            let old = self.at_index(3, &place, None);
            body += &match self.choices.below(6) {
                0 => format!("t = t * 3 + {old};\n"),
                1 => format!("u ^= {old};\n"),
                2 => self.at_index(3, &place, Some("(t - u)")),
                3 => format!("if (t & 2) {}", self.at_index(3, &place, Some("u"))),
                _ => self.at_index(3, &place, Some(&format!("(t + {old})"))),
            };
        }
        self.choices.pick(&FORCED).to_owned() + &counted("i", "n", &body)
    }

    /// Stores that a later iteration overwrites.
    fn overwritten_stores(&mut self) -> String {
        let step = self.choices.pick(&["1", "2", "3", "4", "s", "m", "-2"]);
        let (mut fields, mut body) =
            (Vec::from_iter(0..self.choices.pick(&[2, 3, 4, 6, 8])), String::new());
        let is_shuffled = self.choices.one_in(2);
        while !fields.is_empty() {
            let field =
                fields.remove(if is_shuffled { self.choices.below(fields.len()) } else { 0 });
            let value = self.int(1).plus(field).text;
            let store = self.at_index(3, &format!("i * {step} + {field}"), Some(&value));
            body += &match self.choices.below(8) {
                6 => format!("if ({}) {store}", self.condition()),
                7 => String::new(),
                _ => store,
            };
        }
        self.with_results(&body)
    }

    /// A filter that hands its elements on in variables, to save loads.
    fn kept_elements(&mut self) -> String {
        let ahead = self.choices.pick(&["i + t + 2", "i + t + 2", "i + t + 3", "i - t + 2"]);
        let [a, b, c] = ["i", "i + 1", ahead].map(|index| format!("AT(0, p0 + {index})"));
        let [x, y, z] = ["x", "y", "z"].map(|name| self.int_load(0, name.into()));
        let term = x.with('*', &z).with('+', &y).text;
        let between = if self.choices.one_in(4) { self.store() } else { String::new() };
        let tap = format!("__auto_type z = {c};\nsum += {term}, x = y, y = z;\n");
        let last = self.choices.pick(&[Int::constant(0), x, y]);
        let body = format!(
            "__typeof__(+*p0) x = {a}, y = {b};\nuint32_t sum = k;\n{between}{}{}",
            counted("t", self.choices.pick(&["m", "(n % 19)", "m + 1"]), &tap),
            self.put(&word("sum".into()).with('+', &last))
        );
        counted("i", "n", &body)
    }
}
