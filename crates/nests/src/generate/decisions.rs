//! Loops that decide something for each element or each row: thresholds, limits, flags and the best
//! of several sums, each with near misses.

use super::library::word;
use super::shapes::counted;
use super::values::Int;
use super::{Generator, INTS};

/// Numbers that the loop does not change, in and around the ranges of narrow data.
const LIMITS: [&str; 6] = ["k", "k * 3", "k * 700", "m * 64 - 1", "s + 32765", "m - 130"];

impl Generator<'_> {
    pub fn deciding_idiom(&mut self) -> String {
        self.index_by(["i", "i", "i"], "i");
        match self.choices.below(10) {
            0 | 1 => self.wide_limits(),
            2 => self.flags(),
            3 => self.branches(),
            4 => self.clamped_fields(),
            5 => self.float_limits(),
            6 | 7 => self.complex_integers(),
            _ => self.row_results(),
        }
    }

    fn wide_limits(&mut self) -> String {
        let [low, high] = [(); 2].map(|()| self.choices.pick(&LIMITS));
        let test = self.choices.pick(&["<", ">", "<=", ">=", "==", "!="]);
        let value = match self.choices.below(5) {
            0 => format!("(x {test} a ? 255 : x)"),
            1 => "(x < a ? a : x)".into(),
            2 => "(x < a ? a : x > b ? b : x)".into(),
            3 => "(x = x > b ? b : x, x < a ? a : x)".into(),
            _ => format!("(r += x {test} b, x >= 0 && x < a ? -1 : 0)"),
        };
        let body = format!("int x = {};\n{}", self.int(1).signed().text, self.put(&word(value)));
        format!("int a = {low}, b = {high};\n{}", counted("i", "n", &body))
    }

    /// Bits that tests set, which may be the same ones.
    fn flags(&mut self) -> String {
        let mut body =
            format!("uint32_t x = {};\n", self.input(0).masked(self.buffers[0].bytes.into()).text);
        for _ in 0..=self.choices.below(5) {
            let op = self.choices.pick(&['|', '|', '^', '+', '-']);
            let bit = self.choices.pick(&[1, 2, 8, 16, 24, 128, 256]);
            body += &format!("x {op}= ({}) * {bit};\n", self.condition());
        }
        counted("i", "n", &(body + &self.put(&word("x".into()))))
    }

    /// A few tests that are each named several times, and a field that only some iterations read.
    fn branches(&mut self) -> String {
        let tests = [(); 3].map(|()| self.condition());
        let mut compound = || {
            let mut test =
                || format!("{}({})", self.choices.pick(&["", "!"]), self.choices.pick(&tests));
            let [a, b, c] = [test(), test(), test()];
            let [p, q] = [(); 2].map(|()| self.choices.pick(&["&&", "||"]));
            format!("({a} {p} {b}) {q} {c}")
        };
        let (first, second) = (compound(), compound());
        let value = self.int(1);
        let [before, field, after] = [0, self.choices.pick(&[1, 1, 3]), 2].map(|at| {
            self.indices[2] = vec![format!("{}", at - 9)];
            self.input(2)
        });
        let (one, other) = (self.put(&value), self.put(&field));
        let body =
            format!("if ({first}) {{ {one} c++; }}\nelse if ({second}) {{ {other} c++; }}\n");
        let start = before.with('+', &after).text;
        format!("uint32_t c = {start};\n{}r = c;\n", counted("i", "n", &body))
    }

    fn clamped_fields(&mut self) -> String {
        let (mut body, mut fields) = (String::new(), Vec::new());
        for (buffer, dropped, place) in [(0, 3, 11), (1, 2, 5), (2, 3, 0)] {
            let value = self
                .input(buffer)
                .cast(self.choices.pick(&INTS[1..4]))
                .plus(self.choices.pick(&[0, 0, 99]));
            let (low, high) =
                self.choices.pick(&[(0, 255), (0, 255), (0, 255), (16, 255), (0, 235)]);
            let (x, place) = (format!("x{buffer}"), place + i32::from(self.choices.one_in(9)));
            body += &format!("int {x} = {};\n", value.text);
            fields.push(format!(
                "({x} < {low} ? {low} : {x} > {high} ? {high} : {x}) >> {dropped} << {place}"
            ));
        }
        counted("i", "n", &(body + &self.put(&word(format!("({})", fields.join(" | "))))))
    }

    /// Limits of either sign and in either order, and sums and peaks that are wider than their
    /// data.
    fn float_limits(&mut self) -> String {
        let [low, high] = [(); 2].map(|()| self.choices.pick(&["0", "-3", "2", "6", "-1"]));
        let update = self.choices.pick(&[
            "x = x < L ? L : x > H ? H : x",
            "x = x > H ? H : x < L ? L : x",
            "x = __builtin_fminf(__builtin_fmaxf(x, L), H)",
            "v += x * x",
            "v = __builtin_fmaxf(v, __builtin_fabsf(x))",
            "if (x > H) v = __builtin_fmaxf(v, __builtin_fabsf(x))",
        ]);
        let update = update.replace('L', low).replace('H', high);
        let store = match self.buffers[3].is_float() {
            true => format!("{} = x;\n", self.load(3)),
            false => self.put(&Int::new("(int)x", -64, 64)),
        };
        let store = if update.contains("v ") && self.choices.one_in(2) { "" } else { &store };
        let body = format!("float x = {};\n{update};\n{store}", self.float(1));
        format!("float v = k % 8;\n{}r = (int)v;\n", counted("i", "n", &body))
    }

    /// Fixed-point complex products and their sums, with the signs sometimes wrong.
    fn complex_integers(&mut self) -> String {
        let mut body = String::new();
        for (name, buffer, part) in [("a", 0, 0), ("b", 0, 1), ("c", 1, 0), ("d", 1, 1)] {
            self.indices[buffer] = vec![format!("2 * i + {part}")];
            body += &format!("int64_t {name} = (int16_t){};\n", self.input(buffer).text);
        }
        let parts = self.choices.pick(&[
            ["a * c - b * d", "a * d + b * c"],
            ["a * c - b * d", "b * c + a * d"],
            ["a * c + b * d", "b * c - a * d"],
            ["b * d - a * c", "a * d - b * c"],
            ["-a * c - b * d", "a * b + a * b"],
            ["a * a + b * b", "a * d + b * d"],
        ]);
        if self.choices.one_in(2) {
            let ty = self.choices.pick(&["uint32_t", "int64_t"]);
            let sums = counted("i", "n", &format!("{body}v += {}, w -= {};\n", parts[0], parts[1]));
            return format!("{ty} v = k, w = 0;\n{sums}r = v * 31ull + w;\n");
        }
        let (by, (low, high)) = (
            8 * self.buffers[3].bytes.min(2) - self.choices.pick(&[1, 1, 0, 2]),
            self.buffers[3].range(),
        );
        let (half, clamps) =
            (self.choices.pick(&[0, 1 << (by - 1), 1 << (by - 2)]), !self.choices.one_in(3));
        for (part, value) in parts.iter().enumerate() {
            self.indices[3] = vec![format!("2 * i + {part}")];
            let t = format!("(({value} + {half}) >> {by})");
            let result = if clamps {
                format!("({t} < {low} ? {low} : {t} > {high} ? {high} : {t})")
            } else {
                t
            };
            body += &self.put(&Int::new(result, low, high));
        }
        counted("i", "n", &body)
    }

    /// What is done with the sum of each row: it is requantised, or compared with the best so far.
    fn row_results(&mut self) -> String {
        self.index_by(["i", "y * n + i", "y"], "y");
        let term = self.input(0).with('*', &self.input(1)).text;
        let sum =
            counted("i", self.choices.pick(&["n", "n", "n + 1"]), &format!("sum += {term};\n"));
        let start = self.choices.pick(&["0", "0", "0", "best"]);
        let result = match self.choices.below(4) {
            0 => "if (sum < best) best = sum, at = y;\n".into(),
            1 => format!("best = best * 3 + sum;\n{}", self.choices.pick(&["", "at += best;\n"])),
            _ => {
                let output = self.choices.pick(&["y", "y", "y * s", "2 * y + 1", "9 - y"]);
                self.index_by(["y", "2 * y", "y"], output);
                self.counters = vec![Int::new("y", 0, 9)];
                let total = Int::new("(int)sum", i32::MIN.into(), i32::MAX.into());
                let scaled = self.saturated(total, 1, 7).with('*', &self.input(2)).shifted(2);
                let value = self.saturated(scaled, 1, 3);
                self.put(&value)
            }
        };
        let rows = counted("y", "m + 4", &format!("uint32_t sum = {start};\n{sum}{result}"));
        format!("uint32_t best = k, at = 0;\n{rows}r = best * 99ull + at;\n")
    }
}
