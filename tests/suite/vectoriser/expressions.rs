//! Random integer expressions of mixed widths, stored and reduced at each number of lanes.
//! `HELIAC_SEEDS=FIRST..END` runs other seeds than the usual.

use crate::kit::{Random, assert_runs_like_reference, remarks, seeds};
use std::fmt::Write;

const FUNCTIONS: usize = 40;
const TYPES: [(&str, i128, i128); 6] = [
    ("int8_t", -128, 127),
    ("uint8_t", 0, 255),
    ("int16_t", -32768, 32767),
    ("uint16_t", 0, 65535),
    ("int32_t", -(1 << 31), (1 << 31) - 1),
    ("uint32_t", 0, (1 << 32) - 1),
];

/// C text of type `int` or `int64_t`, and its range, by which overflow is avoided.
#[derive(Clone)]
struct Expression(String, i128, i128);

impl Expression {
    fn of(text: &str, (_, low, high): (&str, i128, i128)) -> Self {
        Self(text.to_owned(), low, high).settled()
    }

    fn is_int(&self) -> bool {
        self.1 >= -(1 << 31) && self.2 < 1 << 31
    }

    fn settled(self) -> Self {
        let ty = if self.is_int() { "int" } else { "int64_t" };
        Self(format!("({ty})({})", self.0), self.1, self.2)
    }

    fn binary(self, op: &str, other: Self, apply: fn(i128, i128) -> i128) -> Self {
        let corners = [self.1, self.2].map(|a| [other.1, other.2].map(|b| apply(a, b))).concat();
        let mut result =
            Self(String::new(), *corners.iter().min().unwrap(), *corners.iter().max().unwrap());
        if result.1 < -(1 << 62) - (1 << 61) || result.2 > (1 << 62) + (1 << 61) {
            return self;
        }
        let cast = if result.is_int() { "" } else { "(int64_t)" };
        result.0 = format!("{cast}{} {op} {}", self.0, other.0);
        result.settled()
    }
}

struct Generator {
    random: Random,
    leaves: Vec<Expression>,
}

fn constant(value: i128) -> Expression {
    Expression(format!("{value}LL"), value, value).settled()
}

impl Generator {
    fn leaf(&mut self) -> Expression {
        match self.random.below(7) {
            0 => constant(*self.random.pick(&[1, 2, 3, -1, 77, 128, 255, -3329, 4096, 32767])),
            _ => self.random.pick(&self.leaves).clone(),
        }
    }

    fn expression(&mut self, depth: u32) -> Expression {
        if depth == 0 {
            return self.leaf();
        }
        let other_depth = self.random.below(depth as usize) as u32;
        let (a, b) = (self.expression(depth - 1), self.expression(other_depth));
        let (hull, ty) = ((a.1.min(b.1), a.2.max(b.2)), *self.random.pick(&TYPES));
        let width = 128 - a.1.abs().max(a.2.abs()).leading_zeros() as usize;
        let count = *self.random.pick(&[1, 2, 4, 7, 8, 14, 15, 16, 30, 31, 32])
            % width.clamp(2, if a.is_int() { 32 } else { 63 }) as i128;
        let shr = |a: Expression| a.binary(">>", constant(count), |a, b| a >> b);
        let both = |text: &str, (low, high)| {
            let text = format!(
                "({{ __auto_type p{depth} = {}; __auto_type q{depth} = {}; {text}; }})",
                a.0, b.0
            );
            Expression(
                text.replace('P', &format!("p{depth}")).replace('Q', &format!("q{depth}")),
                low,
                high,
            )
            .settled()
        };
        match self.random.below(17) {
            0 | 1 => a.binary("+", b, |a, b| a + b),
            2 => a.binary("-", b, |a, b| a - b),
            3..=5 => a.binary("*", b, |a, b| a * b),
            6 => shr(a),
            7 => shr(a.binary("+", constant((1 << count) / 2), |a, b| a + b)),
            8 => Expression::of(&format!("({}){}", ty.0, a.0), ty),
            9 | 10 => both(
                &format!("P < {1}LL ? {1}LL : P > {0}LL ? {0}LL : P", ty.2, ty.1),
                (a.1.clamp(ty.1, ty.2), a.2.clamp(ty.1, ty.2)),
            ),
            11 => both(
                self.random.pick::<&str>(&["P < Q ? P : Q", "P >= Q ? P : Q", "P & 4 ? P : Q"]),
                hull,
            ),
            12 => both("P < 0 ? -(int64_t)P : P", (0, a.1.abs().max(a.2.abs()))),
            13 => {
                let bound = 1 << (128 - hull.0.abs().max(hull.1).leading_zeros()).min(63);
                both(self.random.pick::<&str>(&["P & Q", "P | Q", "P ^ Q"]), (-bound, bound - 1))
            }
            14 => both(self.random.pick::<&str>(&["P < Q", "P == Q", "P > 9 && Q < 70"]), (0, 1)),
            15 if a.is_int() => {
                a.binary("/", constant(*self.random.pick(&[3, 4, 7, 9, 255, 1000])), |a, b| a / b)
            }
            _ => a.binary(">>", Expression("(k & 7)".into(), 0, 7), |a, b| a >> b),
        }
    }

    /// A function, and its call.
    fn function(&mut self, index: usize) -> (String, String) {
        let widest = *self.random.pick(&[2, 4, 4, 6]);
        let [a, b, s, out] = [0; 4].map(|_| TYPES[self.random.below(widest)]);
        let places =
            ["i", "i", "i", "i", "i + 1", "2 * i", "2 * i + 1", "4 * i + 2", "3 * i", "n - i"];
        let [first, second, third] = [0; 3].map(|_| *self.random.pick(&places));
        self.leaves = [(first, a), (third, a)]
            .map(|(at, ty)| Expression::of(&format!("a[{at}]"), ty))
            .to_vec();
        self.leaves.extend([Expression::of(&format!("b[{second}]"), b), Expression::of("s", s)]);
        if self.random.below(5) == 0 {
            self.leaves.push(
                self.random
                    .pick(&[Expression("i".into(), 0, 999), Expression::of("last", b)])
                    .clone(),
            );
        }
        let depth = 1 + self.random.below(4) as u32;
        let (value, other, test) =
            (self.expression(depth).0, self.expression(1).0, self.expression(1).0);
        let total = *self.random.pick(&["uint32_t", "uint32_t", "uint64_t", "uint16_t", "uint8_t"]);
        let statement = match self.random.below(12) {
            0..=3 => format!("o[i] = {value};"),
            4 => format!("o[2 * i] = {value}, o[2 * i + 1] = {other};"),
            5 => format!("if ({test} > 5) o[i] = {value};"),
            6 => format!("o[i] += {value};").replace("+= ", "+= (uint32_t)"),
            7 | 8 => format!("sum += (uint64_t){value};"),
            9 => format!("if ({test} > 5) sum -= (uint64_t){value}; else o[i] = {other};"),
            10 => format!(
                "{} v = {value}; if (v {} peak) peak = v;",
                out.0,
                self.random.pick(&["<", ">"])
            ),
            _ => format!(
                "{} v = {value}; if (v {} peak) peak = v, sum = i;",
                out.0,
                self.random.pick(&["<", ">", "<=", ">="])
            ),
        };
        let (out, lanes) = (out.0, *self.random.pick(&[4, 8, 8, 16]));
        let pragma = match self.random.below(4) {
            0 => "vectorize(enable)".to_owned(),
            1 => format!("vectorize_width({lanes}) interleave_count(2)"),
            _ => format!("vectorize_width({lanes})"),
        };
        let function = format!(
            "NOINLINE uint64_t f{index}({out} *restrict o, const {0} *restrict a,
                                        const {1} *restrict b, {2} s, int k, int n) {{
               {total} sum = 3; {out} peak = s; {1} last = 9;
             #pragma clang loop {pragma}
               for (int i = 0; i < n; i++) {{ {statement} last = b[i]; }}
               return sum * 5ull + peak;
             }}\n",
            a.0, b.0, s.0
        );
        let call = format!("RUN(f{index});\n");
        (function, call)
    }
}

fn program(seed: u64) -> String {
    let mut generator = Generator { random: Random(seed), leaves: Vec::new() };
    let (functions, calls): (String, String) =
        (0..FUNCTIONS).map(|index| generator.function(index)).unzip();
    let mut source = String::from(
        "#include \"check.h\"\nuint32_t in[2][1300], out[620]; uint64_t results[12];
         static const uint32_t scalars[] = {0x80000000, 0x8000, 0x80, 0x7fffffff, -1, 1234567};
         static const int sizes[] = {1, 3, 8, 16, 17, 31, 32, 33, 47, 300, 299, 298};
         #define RUN(f) FILL(out); for (int i = 0; i < 12; i++) { \\
           results[i] = f((void *)out, (void *)in[0] + 4 * i, (void *)in[1], \\
                          scalars[i % 6], i, sizes[i]); \\
           if (i % 3 == 2) show(#f, out, i < 9 ? 400 : sizeof out); } SHOW(results)\n",
    );
    write!(source, "{functions}int main(void) {{ FILL(in);\n{calls} }}").unwrap();
    source
}

#[test]
fn random_expressions_keep_their_values() {
    for seed in seeds(1..3) {
        let (source, flags) = (program(seed), "-O3 -w -fno-strict-aliasing");
        println!("seed {seed}");
        if let Some(path) = std::env::var_os("HELIAC_KEEP") {
            std::fs::write(path, &source).unwrap();
        }
        assert_runs_like_reference(&source, &[flags]);
        if seed == 1 {
            let vectorised = remarks(&source, flags).matches("remark: vectorised").count();
            assert!(vectorised >= FUNCTIONS / 3, "only {vectorised} loops were vectorised");
        }
    }
}
