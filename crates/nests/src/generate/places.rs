//! Loops in which it matters where an iteration lies: borders, rings, periods, moments, running
//! sums and ends that meet, each with near misses.

use super::Generator;
use super::library::word;
use super::shapes::counted;

impl Generator<'_> {
    pub fn placed_idiom(&mut self) -> String {
        self.index_by(["i", "i", "i"], "i");
        match self.choices.below(8) {
            0 | 1 => self.bordered(),
            2 => self.delay_line(),
            3 => self.periodic(),
            4 => self.moment(),
            5 => self.meeting_ends(),
            _ => self.running_sum(),
        }
    }

    /// A filter whose taps are clamped, mirrored or skipped outside the row.
    fn bordered(&mut self) -> String {
        let size = self.choices.pick(&["n", "n", "(n - m)", "(n + 2)", "(k + 100)", "40"]);
        let (taps, at) = self.choices.pick(&[
            ("3", "i + t - 1"),
            ("5", "i - t + 2"),
            ("m", "i + t - s"),
            ("1", "i + k"),
            ("3", "i + 2 * t - 2"),
            ("2", "i + t + INT32_MAX - 300 + 0u + k"),
        ]);
        let (test, index) = self.choices.pick(&[
            ("1", "x < 0 ? 0 : x >= S ? S - 1 : x"),
            ("1", "x <= 1 ? 1 : x > S ? S : x"),
            ("x > -99 && x < 999", "x < 0 ? -x : x < S ? x : 2 * S - x"),
            ("x >= 0 && x < S", "x"),
            ("(unsigned)x < (unsigned)S && x < 999", "i"),
            ("x != 0 && x != S - 1", "i + t"),
            ("x > 2 || x <= S", "i + t"),
            ("(unsigned)x > 3", "i - t"),
        ]);
        let [test, index] = [test, index].map(|text| text.replace('S', size));
        self.index_by([&index, "t", "i"], "y * n + i");
        let term = self.input(0).with('*', &self.input(1)).text;
        let tap = format!("int x = {at};\nif ({test}) sum += {term};\n");
        let last = self.choices.pick(&["", "", "r += sum;\n", "r = sum;\n"]);
        let store = self.put(&word("sum".into()));
        let row = counted(
            "i",
            "n",
            &format!("uint32_t sum = k;\n{}{store}{last}", counted("t", taps, &tap)),
        );
        counted("y", self.choices.pick(&["1", "m"]), &row)
    }

    /// Indices that are wrapped afresh in each iteration.
    fn delay_line(&mut self) -> String {
        let size = self.choices.pick(&["64", "(1 << m + 2)", "(m * 13 + 1)", "(n / 2 + 3)"]);
        let mut wrapped = |raw: &str| {
            let forms = [
                "(X) & (S - 1)",
                "(unsigned)(X) % S",
                "(int)(X) % S",
                "(X) < 0 ? (X) + S : (X)",
                "(X) >= S ? (X) - S : (X)",
                "(X) > S ? (X) - k : (X) + m",
                "(X) + ((X) <= k ? S : 3)",
            ];
            self.choices.pick(&forms).replace('X', raw).replace('S', size)
        };
        let (read, written) = (wrapped("j - k"), wrapped("i + s"));
        let step =
            self.choices.pick(&["j++", "j += 2", "j = (j + 1) & (S - 1)", "if (++j >= S) j = 0"]);
        let output = self.choices.pick(&["i", "j", &written]);
        self.index_by([&read, "i", &written], output);
        let mut value = self.input(0).with('+', &self.input(2));
        if self.choices.one_in(2) {
            self.indices[3] = vec![format!("({read})")];
            value = value.with('-', &self.input(3));
            self.indices[3] = vec![format!("({output})")];
        }
        let body = format!("{}{};\n", self.put(&value), step.replace('S', size));
        format!("int j = m;\n{}r = j;\n", counted("i", "n", &body))
    }

    /// Tables and masks that repeat with the place, within a vector or not.
    fn periodic(&mut self) -> String {
        let place = self.choices.pick(&["i", "i", "i + k", "3 * i + 1", "i + y", "n - i"]);
        let phase = format!("(({place}) & {})", self.choices.pick(&[1, 3, 3, 7, 15, 31]));
        self.index_by(["y * n + i", &format!("{phase} + 4 * y"), "i"], "y * n + i");
        let other = match self.choices.below(4) {
            0 => word(format!("(0x80u >> {phase})")),
            1 => word(format!("({phase} == 1 ? k : m)")),
            2 => {
                self.indices[3] = vec![phase];
                let table = self.input(3);
                self.indices[3] = vec!["(y * n + i)".into()];
                table
            }
            _ => self.input(1),
        };
        let value = self.input(0).with('+', &other);
        counted("y", self.choices.pick(&["1", "m"]), &counted("i", "n", &self.put(&value)))
    }

    /// Sums of places, weighted or picked by the data.
    fn moment(&mut self) -> String {
        let place = self.choices.pick(&["i", "(i + k)", "(3 * i)", "(9 * i + y)", "(n - i)"]);
        let weight = self.input(0);
        let term = match self.choices.one_in(2) {
            true => format!("(uint32_t){place} * {}", weight.text),
            false => place.into(),
        };
        let test = if self.choices.one_in(3) { "1".into() } else { self.condition() };
        let (ty, op) =
            self.choices.pick(&[("uint32_t", '+'), ("uint32_t", '-'), ("uint64_t", '+')]);
        let row = counted("i", "n", &format!("if ({test}) v {op}= {term}, c++;\n"));
        format!("{ty} v = k, c = 0;\n{}r = v * 999 + c;\n", counted("y", "m", &row))
    }

    fn meeting_ends(&mut self) -> String {
        let test = self.choices.pick(&["a < b", "a < b", "a <= b", "b > a"]);
        let steps = self.choices.pick(&["a++, b--", "a++, b--", "a += 2, b--", "a++, b -= 3"]);
        let (start, first, second) = match self.choices.one_in(2) {
            true => ("int a = y * W, b = a + n - 1", "p3 + a", "p3 + b"),
            false => ("__auto_type a = p3 + y * W;\n__auto_type b = a + n - 1", "a", "b"),
        };
        let start = start.replace('W', self.choices.pick(&["n", "(n + s)", "s"]));
        let [first, second] = [first, second].map(|address| format!("AT(3, {address})"));
        let swap = format!("{{ __auto_type t = {first}; {first} = {second}; {second} = t; }}");
        counted("y", "m", &format!("{start};\nfor (; {test}; {steps}) {swap}\n"))
    }

    fn running_sum(&mut self) -> String {
        let ty = self.choices.pick(&["uint32_t", "uint32_t", "uint16_t", "uint8_t", "int16_t"]);
        let grow = |generator: &mut Self| {
            let (op, term) = (generator.choices.pick(&['+', '-']), generator.int(1).text);
            let guard =
                if generator.choices.one_in(4) { generator.condition() } else { "1".into() };
            format!("if ({guard}) v {op}= (uint32_t){term};\n")
        };
        let before = grow(self);
        let after = match self.choices.below(5) {
            0 => grow(self),
            1 => "v += v >> 3;\n".into(),
            _ => String::new(),
        };
        let (sum, weight) = (word("(uint32_t)v".into()), self.input(1));
        let read = match self.choices.below(4) {
            0 => "w += v;\n".into(),
            1 => self.put(&sum.with('*', &weight).shifted(3).with('*', &weight)),
            _ => self.put(&sum),
        };
        let sums = counted("i", "n", &(before + &read + &after));
        let pragma = self.choices.pick(&["", "_Pragma(\"clang loop vectorize(enable)\")\n"]);
        format!("{ty} v = k;\nuint32_t w = 0;\n{pragma}{sums}r = v + 77ull * w;\n")
    }
}
