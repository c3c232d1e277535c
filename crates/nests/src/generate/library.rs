//! The ways in which libraries for signals, images and neural networks spell things, each with near
//! misses.

use super::shapes::counted;
use super::values::Int;
use super::{Generator, INTS};

pub fn word(text: String) -> Int {
    Int::new(text, 0, u32::MAX.into())
}

impl Generator<'_> {
    pub fn library_idiom(&mut self) -> String {
        self.index_by(["i", "i", "i"], "i");
        match self.choices.below(15) {
            0 | 1 => self.requantisation(),
            2 => self.division(),
            3 => self.blend(),
            4 => self.packing(),
            5 => self.shifting_variable(),
            6 => self.best_place(),
            7 => self.split_sums(),
            8 => self.rows_by_call(),
            9 | 10 => self.butterflies(),
            11 | 12 => self.frames(),
            13 => self.levels(),
            _ => self.conversions(),
        }
    }

    /// A doubling high product, and a shift that rounds its ties in one of several ways.
    fn requantisation(&mut self) -> String {
        let value = self.input(0).signed().text;
        let factor = self.choices.pick(&["k * 21474836", "INT32_MIN", "1518500250", "b"]);
        let product = self.choices.pick(&[
            "a",
            "(int)(((int64_t)a * f + (1 << 30)) >> 31)",
            "a == f && a == INT32_MIN ? INT32_MAX : (int)((p + (p >= 0 ? Q : 1 - Q)) / H)",
            "a == f && a == INT32_MIN ? INT32_MAX : (int)((p + (p >= 0 ? Q : -Q)) / H)",
        ]);
        let by = self.choices.pick(&["m", "(k & 15)", "3", "(k & 31)"]);
        let tie = self.choices.pick(&[" + (x < 0)", " + (x < 0)", "", " + (x > 0)"]);
        let test = self.choices.pick(&[">", ">", ">", ">="]);
        let body = format!(
            "int a = {value}, b = {}, f = {factor};\n\
             int64_t p = (int64_t)a * f, Q = 1 << 30, H = 2 * Q;\n\
             int x = {product}, mask = (1u << {by}) - 1;\n",
            self.input(1).signed().text
        );
        let rounded = format!("((uint32_t)(x >> {by}) + ((x & mask) {test} (mask >> 1){tie}))");
        counted("i", "n", &(body + &self.put(&word(rounded))))
    }

    fn division(&mut self) -> String {
        let value = self.input(0);
        let value = if self.choices.one_in(2) { value.signed() } else { value.cast(INTS[5]) };
        let divisors = ["(m + 1)", "(k * 2 + 201)", "(s * 2 + 7)", "((k + 101) << 23)", "(-2 - m)"];
        let (op, divisor) = (self.choices.pick(&['/', '%']), self.choices.pick(&divisors));
        counted("i", "n", &self.put(&word(format!("({} {op} {divisor})", value.text))))
    }

    fn blend(&mut self) -> String {
        let [a, b, weight] = [0, 1, 2].map(|buffer| self.input(buffer));
        let weight = if self.choices.one_in(2) { Int::new("k", -100, 100) } else { weight };
        let weight = weight.masked(self.choices.pick(&[255, 255, 31, 511]));
        let rest = Int::constant(self.choices.pick(&[255, 256, 32, 254])).with('-', &weight);
        let mixed = a.with('*', &weight).with('+', &b.with('*', &rest));
        let mixed = mixed.plus(self.choices.pick(&[0, 128])).shifted(self.choices.pick(&[8, 5]));
        counted("i", "n", &self.put(&mixed))
    }

    /// Bit fields side by side, which may overlap or leave gaps.
    fn packing(&mut self) -> String {
        let (mut fields, mut place) = (Vec::new(), 0);
        for buffer in 0..3 {
            let (width, from) = (self.choices.pick(&[5, 6, 4, 1]), self.choices.pick(&[3, 2, 0]));
            let field = self.input(buffer).shifted(from).masked((1 << width) - 1);
            fields.push(format!("({} << {place})", field.text));
            place += width + self.choices.pick(&[0, 0, 0, 0, -1, 1]);
        }
        let packed = fields.join(self.choices.pick(&[" | ", " | ", " + "]));
        counted("i", "n", &self.put(&word(format!("({packed})"))))
    }

    fn shifting_variable(&mut self) -> String {
        let ty = self.choices.pick(&["uint32_t", "int", "uint8_t", "int16_t"]);
        let step = self.choices.pick(&["x >>= 1", "x >>= 3", "x = (uint32_t)x << 1", "x /= 2"]);
        let used = word("(uint32_t)x".into()).masked(self.choices.pick(&[1, 255, 0x7fff_ffff]));
        let value = used.with('*', &self.input(0));
        let body = format!("{}{step};\n", self.put(&value));
        format!("{ty} x = k * 0x1234567u;\n{}r = x;\n", counted("i", "n", &body))
    }

    /// The place of an extremum, whose value is read back each time.
    fn best_place(&mut self) -> String {
        let op = self.choices.pick(&[">", "<", ">=", "<="]);
        let (best, first) = self.choices.pick(&[("0", "1"), ("0", "0"), ("m", "0")]);
        format!(
            "int best = {best};\nfor (int i = {first}; i < n; i++)\n  \
             if (AT(0, p0 + i) {op} AT(0, p0 + best)) best = i;\nr = best;\n"
        )
    }

    /// Sums of unrolled source, of which only the total is used, or one part as well.
    fn split_sums(&mut self) -> String {
        let ty = self.choices.pick(&["uint32_t", "uint64_t", "uint16_t"]);
        let (count, mut body) = (self.choices.pick(&[2, 4, 3]), String::new());
        let is_product = self.choices.one_in(2);
        for part in 0..count {
            let index = format!("{count} * i + {part}");
            self.index_by([&index, &index, &index], "i");
            let first = self.input(0);
            let term = if is_product { first.with('*', &self.input(1)) } else { first };
            body += &format!("s{part} += {};\n", term.text);
        }
        let total = self.choices.pick(&["T", "T", "(uint32_t)(T)", "T + 3ull * s0"]);
        let total = total.replace('T', "s0 + s1 + s2 + s3");
        format!("{ty} s0 = k, s1 = 0, s2 = 0, s3 = 0;\n{}r = {total};\n", counted("i", "n", &body))
    }

    /// `memcpy` and `memset` in a loop.
    fn rows_by_call(&mut self) -> String {
        let length = self.choices.pick(&["n", "(n % 19)", "3", "20"]);
        let to = format!("SPAN(3, p3 + y * ({length} + {}), {length})", self.choices.below(2));
        let bytes = format!("{length} * sizeof *p3");
        let call = match self.choices.one_in(2) && !self.buffers[3].is_float() {
            true => format!("FILL({to}, {bytes}, k);\n"),
            false => format!("COPY({to}, SPAN(3, p3 - 400 - y * (s + 3), {length}), {bytes});\n"),
        };
        counted("y", "m", &call)
    }

    /// Frames of a few channels, with one gain for each frame or a record of gains that lies apart.
    fn frames(&mut self) -> String {
        let channels = self.choices.pick(&[2, 4, 2, 4, 3]);
        let gains = [1, 2].map(|_| {
            self.choices.pick(&["i", "i * s", "i * s + C", "8 * i + C", "i * 2 * m + C", "C - i"])
        });
        let is_float = self.buffers[..4].iter().all(|buffer| buffer.is_float());
        let is_whole = self.buffers[..4].iter().all(|buffer| INTS.contains(buffer));
        let mut body = String::new();
        for channel in 0..channels {
            let own = format!("{channels} * i + {channel}");
            let [b, c] = gains.map(|index| index.replace('C', &channel.to_string()));
            self.index_by([&own, &b, &c], &own);
            let [a, b, c, to] = [0, 1, 2, 3].map(|buffer| self.load(buffer));
            body += &match () {
                _ if is_float => format!("{to} = {a} * {b} + {c};\n"),
                _ if is_whole => format!("{to} = (uint32_t){a} * {b} + {c};\n"),
                _ => format!("{to} = ({a} > 2) + 2 * ({b} > 3) + 4 * ({c} > 1);\n"),
            };
        }
        counted("i", "n", &body)
    }

    /// An offset and a gain, four weighted neighbours, or an energy in 64 bits.
    fn levels(&mut self) -> String {
        let (a, b, by) = (self.input(0), self.input(1), self.choices.pick(&[6, 14, 1, 31]));
        let [k, s, m] = ["(uint32_t)k", "(uint32_t)s", "(uint32_t)m"];
        let (a, b) = (a.text, b.text);
        let value = match self.choices.below(4) {
            0 => format!("(({a} - {k}) * {s} + 32 >> {by})"),
            1 => format!("(({a} + {k}) * {s})"),
            2 => format!("(({a} * {k} + {b} * {s}) + ({b} * {m} + {a} * {s}) + 32 >> {by})"),
            _ => {
                let ty = self.choices.pick(&["(int64_t)(int)", "(uint64_t)(uint32_t)"]);
                return counted("i", "n", &format!("r += {ty}{a} * {ty}{b} >> {by};\n"));
            }
        };
        counted("i", "n", &self.put(&word(value)))
    }

    /// An integer that is divided as a `float`, and rounded by adding a half.
    fn conversions(&mut self) -> String {
        let whole = self.input(0).masked(self.choices.pick(&[255, 0xffff, 0xfff_ffff])).text;
        let divisor = self.choices.pick(&["2.0f", "4.0f", "-8.0f"]);
        let half = self.choices.pick(&["0.5", "0.5f"]);
        let nudge =
            self.choices.pick(&["H", "(x < 0 ? -H : H)", "(x > 0 ? H : -H)", "(x > 1 ? H : -H)"]);
        let most = self.choices.pick(&[127, 32767, 1 << 18, 1 << 24]);
        let body = format!(
            "float x = ((int){whole} - 100) / {divisor};\nint y = x + {};\n\
             y = y > {most} ? {most} : y < -{most} - 1 ? -{most} - 1 : y;\n",
            nudge.replace('H', half)
        );
        counted("i", "n", &(body + &self.put(&word("(uint32_t)y".into()))))
    }

    /// Two parts of one array that interleave, or may meet.
    fn butterflies(&mut self) -> String {
        let (first, second) = self.choices.pick(&[
            ("i", "i + n"),
            ("i", "i + m * 4"),
            ("i * s", "i * s + m"),
            ("i * (m + 1)", "i * (m + 1) + (k & 3)"),
            ("i", "2 * n - 1 - i"),
            ("i", "n - i"),
            ("2 * i", "2 * i + s"),
        ]);
        let (mut loads, mut stores) = (String::new(), String::new());
        for (name, index, value) in [("a", first, "(a + b)"), ("b", second, "(a - b * 3)")] {
            self.indices[3] = vec![format!("({index})")];
            loads += &format!("uint32_t {name} = {};\n", self.input(3).text);
            stores += &self.put(&word(value.into()));
        }
        counted("i", "n", &(loads + &stores))
    }
}
