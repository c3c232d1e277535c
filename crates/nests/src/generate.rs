//! Writes one nest. Every integer carries its range, so that signed arithmetic appears only where
//! it cannot overflow and every index stays in its buffer: the C has no undefined behaviour.

mod indices;
mod intrinsics;
mod statements;
mod values;

use crate::Choices;
use values::Int;

/// The largest `n` and `m` that the driver passes.
const MAX_N: i128 = 65;
const MAX_M: i128 = 5;

#[derive(Clone, Copy, PartialEq)]
struct Element {
    name: &'static str,
    bytes: u32,
    /// `s`, `u`, or for floating point `h` or `f`.
    kind: char,
}

const fn element(name: &'static str, bytes: u32, kind: char) -> Element {
    Element { name, bytes, kind }
}

const INTS: [Element; 6] = [
    element("int32_t", 4, 's'),
    element("int16_t", 2, 's'),
    element("int8_t", 1, 's'),
    element("uint8_t", 1, 'u'),
    element("uint16_t", 2, 'u'),
    element("uint32_t", 4, 'u'),
];
const OTHERS: [Element; 5] = [
    element("float", 4, 'f'),
    element("float", 4, 'f'),
    element("float", 4, 'f'),
    element("_Float16", 2, 'h'),
    element("int64_t", 8, 's'),
];

impl Element {
    fn is_float(self) -> bool {
        matches!(self.kind, 'h' | 'f')
    }
}

/// The C text of a function, less its name, and its row of the driver's table.
pub struct Nest {
    text: String,
    row: String,
    pub uses_intrinsics: bool,
}

impl Nest {
    pub fn source(&self, number: usize) -> String {
        format!("uint64_t NAME({number}){}", self.text)
    }

    pub(crate) fn row(&self, number: usize) -> String {
        format!("  {{(Nest *)reference_{number}, tested_{number}, {}}},\n", self.row)
    }
}

struct Generator<'a> {
    choices: &'a mut Choices,
    buffers: [Element; 5],
    /// The counters of the loops around, outermost first.
    counters: Vec<Int>,
    /// Integers that expressions may read.
    variables: Vec<Int>,
    /// How often the statement being written can run.
    runs: i128,
    names: usize,
    /// The buffers that are walked by a pointer, which no other statement may index.
    walked: Vec<usize>,
}

pub fn generate(choices: &mut Choices, fast_math: bool) -> Nest {
    choices.rewind();
    let uses_intrinsics = choices.one_in(10);
    let any = |choices: &mut Choices| match choices.one_in(4) && !uses_intrinsics {
        true => choices.pick(&OTHERS),
        false => choices.pick(&INTS),
    };
    let usual = any(choices);
    let buffers =
        [(); 5].map(|()| if choices.one_in(3) && !uses_intrinsics { any(choices) } else { usual });
    let is_restricted = choices.one_in(2);
    let (counters, variables, walked) = Default::default();
    let mut generator =
        Generator { choices, buffers, counters, variables, runs: 1, names: 0, walked };
    let body = if uses_intrinsics { generator.intrinsics_loop() } else { generator.body() };

    let parameter = |(index, buffer): (usize, &Element)| {
        let (constant, restrict) =
            (if index < 3 { "const " } else { "" }, ["", "restrict "][usize::from(is_restricted)]);
        format!("{constant}{} *{restrict}p{index}, ", buffer.name)
    };
    let parameters: String = buffers.iter().enumerate().map(parameter).collect();
    // Results that feed back through an overlap grow, and are then no longer exact in any order.
    let can_overlap =
        !(is_restricted || buffers[3].is_float() && (fast_math || buffers[3].bytes == 2));
    let overlaps =
        (0..5).filter(|&index| can_overlap && index != 3 && buffers[index] == buffers[3]);
    let kinds: String = buffers.iter().map(|b| if b.is_float() { b.kind } else { 'i' }).collect();
    let sizes = buffers.map(|buffer| buffer.bytes.to_string()).join(", ");
    Nest {
        text: format!(
            "({parameters}int n, int m, int s, int k) {{\n  uint64_t r = 0;\n{}  return r;\n}}\n",
            indent(&body)
        ),
        row: format!("{{{sizes}}}, \"{kinds}\", {}", overlaps.map(|index| 1 << index).sum::<u32>()),
        uses_intrinsics,
    }
}

fn indent(text: &str) -> String {
    text.lines().map(|line| format!("  {line}\n")).collect()
}

impl Generator<'_> {
    fn name(&mut self, prefix: &str) -> String {
        self.names += 1;
        format!("{prefix}{}", self.names)
    }
}
