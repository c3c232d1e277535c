//! Loops that are given another shape before the vectoriser sees them: distributed, rotated, reversed, or
//! with a shifted word turned into a reduction. Each has near misses.

use super::library::word;
use super::shapes::counted;
use super::values::Int;
use super::{Generator, indent};

impl Generator<'_> {
    /// More sums than registers, each over a row of its own.
    pub fn sums_of_rows(&mut self) -> String {
        let (ty, count) = self.choices.pick(&[
            ("uint32_t", 8),
            ("uint32_t", 11),
            ("uint64_t", 4),
            ("uint64_t", 7),
        ]);
        let (mut before, mut body, mut after) = (String::new(), String::new(), String::new());
        for row in 0..count {
            self.index_by([&format!("i + {row} * m"), "i", "i"], "i");
            let term = self.input(0).with('*', &self.input(1)).text;
            before += &format!("{ty} v{row} = k + {row};\n");
            body += &format!("v{row} {}= {term};\n", self.choices.pick(&['+', '+', '-', '^']));
            after += &format!("r = r * 3 + v{row};\n");
        }
        body += &match self.choices.below(10) {
            5 => "v1 ^= v0;\n".into(),
            6 => "v3 += v0 + v1 + v2;\n".into(),
            7 => "last = v0 + v3;\n".into(),
            8 => "last = v2 + i;\n".into(),
            9 => self.put(&word("(uint32_t)v1".into())),
            _ => String::new(),
        };
        format!("{before}{ty} last = 0;\n{}{after}r += last;\n", counted("i", "n", &body))
    }

    /// A loop that tests its counter first, and its data last.
    pub fn tested_at_top(&mut self) -> String {
        let (start, test, step) = self.choices.pick(&[
            ("n", "i--", ""),
            ("n", "--i >= 0", ""),
            ("-1", "++i != n", ""),
            ("0", "i != n", "i++;\n"),
        ]);
        let work = match self.choices.below(3) {
            0 => String::new(),
            1 => "r = r * 3 + i;\n".into(),
            _ => self.store(),
        };
        let (data, leave) =
            (self.input(0).masked(15).text, self.choices.pick(&["break", "return r + i"]));
        let body = format!("{work}int seen = {data};\n{step}if (seen == m) {leave};\n");
        format!("int i = {start};\nwhile ({test}) {{\n{}}}\nr += i;\n", indent(&body))
    }

    /// A sum that may be made in the other direction, and something of its last iteration.
    pub fn falling_with_result(&mut self) -> String {
        let element = self.input(0).text;
        let keep = self.choices.pick(&[
            "last = now;",
            "last = before, before = now;",
            "last = now * 3 + i;",
            "last = i;",
            "last = sum;",
        ]);
        let body = format!("uint32_t now = {element};\n{keep}\nsum += now;\n");
        format!(
            "uint32_t sum = 0, last = k, before = m;\nfor (int i = n - 1; i >= 0; i--) {{\n{}}}\n\
             r = sum + 77ull * last;\n",
            indent(&body)
        )
    }

    /// A word into which one field after another is shifted.
    pub fn packed_fields(&mut self) -> String {
        let (ty, trips, bits) = self.choices.pick(&[
            ("uint32_t", 32, 1),
            ("uint32_t", 16, 2),
            ("uint32_t", 13, 2),
            ("uint16_t", 16, 1),
            ("uint32_t", 17, 2),
        ]);
        self.counters = vec![Int::new("i", 0, trips - 1)];
        let (field, op) = (self.int(1).text, self.choices.pick(&['|', '+', '^', '-']));
        let read = self.choices.pick(&["", "", "", "r += w;\n"]);
        let body = format!("w = ((uint32_t)w << {bits}) {op} (uint32_t){field};\n{read}");
        format!("{ty} w = k;\n{}r += w;\n", counted("i", &trips.to_string(), &body))
    }
}
