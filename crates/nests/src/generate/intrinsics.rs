//! Users' own `vctp` loops, some of which look at their inactive lanes.

use super::{Generator, indent};

impl Generator<'_> {
    pub fn intrinsics_loop(&mut self) -> String {
        let element = self.buffers[0];
        let (bits, lanes) = (8 * element.bytes, 16 / element.bytes);
        let vector = format!("{}x{lanes}_t", element.name.trim_end_matches("_t"));
        let suffix = format!("{}{bits}", element.kind);
        let (head, left, tail) = match self.choices.below(6) {
            0 => (
                format!("for (int left = n; left > 0; left -= {lanes}, i += {lanes}) {{"),
                "left",
                "}".into(),
            ),
            1 => (format!("for (; i < n; i += {lanes}) {{"), "n - i", "}".into()),
            2 => (
                "int left = n;\ndo {".into(),
                "left",
                format!("  left -= {lanes}, i += {lanes};\n}} while (left > 0);"),
            ),
            3 => (
                format!("for (unsigned b = (n + {lanes} - 1u) / {lanes}; b; b--, i += {lanes}) {{"),
                "n - i",
                "}".into(),
            ),
            4 => (
                format!("for (int b = n / {lanes} + 1; b > 0; b--, i += {lanes}) {{"),
                "n - i",
                "}".into(),
            ),
            _ => (format!("for (; i < n - 2; i += {lanes}) {{"), "n - i", "}".into()),
        };
        let span = |buffer: usize| {
            format!("SPAN({buffer}, p{buffer} + i, {left} < {lanes} ? {left} : {lanes})")
        };
        let mut body = format!("mve_pred16_t p = vctp{bits}q({left});\n");
        body += &format!("{vector} a = vld1q_z({}, p), b = vld1q_z({}, p);\n", span(0), span(1));
        for _ in 0..=self.choices.below(4) {
            let [x, y] = [(); 2].map(|()| self.choices.pick(&["a", "b", "a", "b", "acc", "pad"]));
            let op = self
                .choices
                .pick(&["vaddq", "vmulq", "vsubq", "vmaxq", "vqaddq", "veorq", "vhaddq", "vabdq"]);
            let to = self.choices.pick(&["a", "acc", "b"]);
            body += &match self.choices.below(16) {
                0..=2 => format!("{to} = {op}({x}, {y});\n"),
                3..=5 => format!("acc = {op}_m(acc, {x}, {y}, p);\n"),
                6 => format!("{to} = {op}_m({}, {x}, {y}, p);\n", self.choices.pick(&["pad", "a"])),
                7 => format!("acc = vaddq(acc, {x});\n"),
                8 => format!("sum += vaddvq_p({x}, p);\n"),
                9 => format!("sum += vaddvq({x});\n"),
                10 => format!("sum += vmladavq({x}, {y});\n"),
                11 => format!(
                    "sum += vmaxvq{};\n",
                    self.choices
                        .pick(&["_p(0, a, p)", "(0, a)"])
                        .replace('0', &format!("({})3", element.name))
                ),
                12 => format!("sum += vgetq_lane({x}, {});\n", self.choices.pick(&[0, lanes - 1])),
                13 => format!("{to} = vrev64q({x});\n"),
                14 => format!(
                    "{to} = vpselq({x}, {y}, {});\n",
                    self.choices.pick(&["p", "vcmpneq(a, b)", "vcmpeqq_m(a, b, p)"])
                ),
                _ => format!("sum += {};\n", self.choices.pick(&["p", "vcmpeqq(a, b)"])),
            };
        }
        if self.choices.below(3) != 2 {
            body +=
                &format!("vst1q_p({}, {}, p);\n", span(3), self.choices.pick(&["a", "acc", "b"]));
        }
        let kept = self.choices.pick(&["pad", "acc", "acc"]);
        format!(
            "{vector} pad = vdupq_n_{suffix}(k), acc = vld1q(SPAN(2, p2, {lanes}));\n\
             uint32_t sum = 0;\nint i = 0;\n{head}\n{}{tail}\nvst1q(SPAN(4, p4, {lanes}), {kept});\nr = sum;\n",
            indent(&body)
        )
    }
}
