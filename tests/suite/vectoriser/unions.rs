//! Random nests that load and store the same few places of a union, at each width and from each
//! depth. `HELIAC_SEEDS=FIRST..END` runs other seeds than the usual.

use crate::kit::{Random, assert_runs_like_reference, remarks, seeds};

const FUNCTIONS: usize = 80;
const COUNTERS: [&str; 3] = ["i", "j", "k"];
const MEMBERS: [&str; 4] = ["bytes", "halves", "words", "words"];
const PREAMBLE: &str = r#"#include "check.h"
typedef union { uint8_t bytes[2048]; uint16_t halves[1024]; uint32_t words[512]; } Places;
typedef uint32_t Nest(Places *, Places *, uint32_t *, const uint32_t *, int, int);
struct { Places places[2]; uint32_t out[1728], in[12]; } first, now;
NOINLINE static void run(const char *name, Nest *nest, int may_overlap) {
  static const int sizes[][2] = {{0, 3}, {1, 7}, {5, 1}, {11, 10}, {9, 0}, {11, 5}};
  static const int distances[] = {0, 0, 4, 0, 8, 48};
  uint32_t hash = 0;
  for (int round = 0; round < 12; round++) {
    int distance = may_overlap && round >= 6 ? distances[round - 6] : sizeof(Places);
    now = first;
    hash += nest(now.places, (Places *)((char *)now.places + distance), now.out, now.in,
                 sizes[round % 6][round / 6], sizes[round % 6][1 - round / 6]);
    for (int at = 0; at < sizeof now / 4; at++) hash = hash * 31 + ((uint32_t *)&now)[at];
  }
  show(name, &hash, sizeof hash);
}
"#;

#[derive(Clone)]
struct Place {
    /// How many counters must be in scope.
    depth: usize,
    base: &'static str,
    member: &'static str,
    index: String,
    offset: usize,
}

struct Generator {
    random: Random,
    members: Vec<&'static str>,
    used: Vec<Place>,
}

impl Generator {
    fn happens(&mut self, percent: usize) -> bool {
        self.random.below(100) < percent
    }

    /// Often one that is used elsewhere in the nest, or its neighbour.
    fn place(&mut self, depth: usize) -> String {
        let known: Vec<Place> = self.used.iter().filter(|p| p.depth <= depth).cloned().collect();
        let member = *self.random.pick(&self.members);
        let place = if !known.is_empty() && self.happens(55) {
            let place = self.random.pick(&known).clone();
            let offset = (place.offset + self.random.below(3)).saturating_sub(1);
            if self.happens(30) { Place { member, offset, ..place } } else { place }
        } else {
            let depth = self.random.below(depth + 1);
            let term = |counter| format!("{counter} * {} + ", self.random.pick(&[0, 1, 1, 2, 12]));
            let mut index: String = COUNTERS[..depth].iter().map(term).collect();
            match self.random.below(12) {
                0 => index += "m + ",
                1 | 2 => index += &format!("({} & 7) + ", self.place(depth)),
                _ => {}
            }
            let base = *self.random.pick(&["p", "p", "p", "q"]);
            Place { depth, base, member, index, offset: self.random.below(3) }
        };
        self.used.push(place.clone());
        format!("{}->{}[{}{}]", place.base, place.member, place.index, place.offset)
    }

    fn value(&mut self, depth: usize) -> String {
        let mut operand = || match self.random.below(if depth == 0 { 4 } else { 8 }) {
            0 | 1 => format!("(uint32_t){}", self.place(depth)),
            2 => self.random.pick(&["sum", "last"]).to_string(),
            3 => format!("{}u", self.random.below(9)),
            4 | 5 => format!("in[{}]", self.random.pick(&COUNTERS[..depth])),
            _ => format!("in[{}]", COUNTERS[depth - 1]),
        };
        let (left, right) = (operand(), operand());
        match self.happens(40) {
            true => left,
            false => format!("{left} {} {right}", self.random.pick(&["+", "-", "*", "^"])),
        }
    }

    fn statement(&mut self, depth: usize) -> String {
        let element = COUNTERS[..depth]
            .iter()
            .fold("0".into(), |row: String, counter| format!("({row}) * 12 + {counter}"));
        let target = match self.random.below(11) {
            0..4 => format!("{} =", self.place(depth)),
            4 | 5 => format!("{} +=", self.place(depth)),
            6 => "sum +=".into(),
            7 => "last =".into(),
            _ => format!("out[{element}] ="),
        };
        let guard = match self.random.below(14) {
            0 if depth > 0 => format!("if (in[{}] & 4) ", COUNTERS[depth - 1]),
            1 => "if (m & 1) ".into(),
            2 => format!("if ({} & 2) ", self.place(depth)),
            _ => String::new(),
        };
        format!("{guard}{target} {};\n", self.value(depth))
    }

    fn statements(&mut self, depth: usize, counts: &[usize]) -> String {
        (0..*self.random.pick(counts)).map(|_| self.statement(depth)).collect()
    }

    fn body(&mut self, depth: usize, deepest: usize) -> String {
        if depth == deepest {
            return self.statements(depth, &[1, 2, 3]);
        }
        let before = self.statements(depth, &[0, 0, 1, 1, 2]);
        let bound = match self.happens(12) {
            true => format!("({} & 7)", self.place(depth)),
            false => self.random.pick(&["n", "n", "n", "m", "m", "3", "4", "8"]).to_string(),
        };
        let (at, inner) = (COUNTERS[depth], self.body(depth + 1, deepest));
        let after = self.statements(depth, &[0, 0, 1]);
        format!("{before}for (int {at} = 0; {at} < {bound}; {at}++) {{\n{inner}}}\n{after}")
    }

    /// The function, and the call that checks it.
    fn function(&mut self, number: usize) -> (String, String) {
        let one = *self.random.pick(&MEMBERS);
        self.members = if self.happens(50) { vec![one] } else { MEMBERS.into() };
        self.used.clear();
        let (may_overlap, deepest) = (self.random.below(2), *self.random.pick(&[1, 2, 2, 2, 3]));
        let (only, body) = (["restrict", ""][may_overlap], self.body(0, deepest));
        let function = format!(
            "NOINLINE uint32_t f{number}(Places *{only} p, Places *{only} q, uint32_t *{only} out,
                                         const uint32_t *{only} in, int n, int m) {{
             uint32_t sum = 1, last = 2;\n{body}return sum + 3 * last; }}\n"
        );
        (function, format!("run(\"f{number}\", f{number}, {may_overlap});\n"))
    }
}

#[test]
fn random_nests_over_a_union_keep_their_values() {
    for seed in seeds(1..4) {
        let mut generator = Generator { random: Random(seed), members: vec![], used: vec![] };
        let (functions, calls): (String, String) =
            (0..FUNCTIONS).map(|number| generator.function(number)).unzip();
        let source = format!("{PREAMBLE}{functions}int main(void) {{ FILL(first);\n{calls}}}");
        let flags = "-O3 -w -fno-strict-aliasing";
        println!("seed {seed}:\n{functions}");
        assert_runs_like_reference(&source, &[flags]);
        if seed == 1 {
            let vectorised = remarks(&source, flags).matches("remark: vectorised").count();
            assert!(vectorised >= FUNCTIONS / 3, "only {vectorised} loops were vectorised");
        }
    }
}
