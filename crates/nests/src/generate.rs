//! Writes one nest. Every integer carries its range, so that signed arithmetic appears only where
//! it cannot overflow and every index stays in its buffer: the C has no undefined behaviour.

mod applications;
mod decisions;
mod indices;
mod intrinsics;
mod library;
mod obstacles;
mod packs;
mod places;
mod reshaped;
mod shapes;
mod statements;
mod values;
mod wrapping;

use crate::Choices;
use values::Int;

/// The largest `n` and `m` that the driver passes.
const MAX_N: i128 = 270;
const MAX_M: i128 = 5;
/// The first choice of a nest that is straight-line code.
pub const STRAIGHT_LINE: usize = 9;
/// The least first choice of a loop as applications write them.
pub const APPLICATION: usize = 24;

#[derive(Clone, Copy, PartialEq)]
struct Element {
    name: &'static str,
    bytes: u32,
    /// `s`, `u`, or for floating point `h`, `f` or `d`.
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
const FLOAT: Element = element("float", 4, 'f');
const HALF: Element = element("_Float16", 2, 'h');
const OTHERS: [Element; 5] = [FLOAT, FLOAT, FLOAT, HALF, HALF];
/// The types that Helium has no arithmetic for.
const WIDE: [Element; 3] =
    [element("int64_t", 8, 's'), element("uint64_t", 8, 'u'), element("double", 8, 'd')];

impl Element {
    fn is_float(self) -> bool {
        matches!(self.kind, 'h' | 'f' | 'd')
    }

    /// Whether C lets pointers to the two types reach the same bytes.
    fn may_alias(self, other: Self) -> bool {
        let are_ints = !self.is_float() && !other.is_float();
        self == other || are_ints && (self.bytes == other.bytes || self.bytes.min(other.bytes) == 1)
    }
}

/// The C text of a function, less its name, and its row of the driver's table.
pub struct Nest {
    text: String,
    row: String,
    /// Or inline assembly for Helium.
    pub uses_intrinsics: bool,
}

impl Nest {
    /// Reads functions in the form that [`Self::source`] writes, and ignores the text between them.
    pub fn read_all(text: &str, fast_math: bool) -> Option<Vec<Self>> {
        let read = |function: &str| {
            let (head, rest) = function.split_once("  uint64_t r = 0;\n")?;
            let (body, _) = rest.split_once("  return r;\n}")?;
            let known = || INTS.into_iter().chain(OTHERS).chain(WIDE);
            let words = head.split([' ', '(', '\n']);
            let types = words.filter_map(|word| known().find(|element| element.name == word));
            let buffers = types.collect::<Vec<_>>().try_into().ok()?;
            let may_overlap = overlaps(buffers, head.contains("restrict"), fast_math);
            Some(Self::new(buffers, head.contains("restrict"), may_overlap, fast_math, body))
        };
        text.split("uint64_t NAME").skip(1).map(read).collect()
    }

    /// A nest whose five buffers hold `int32_t` and lie apart, from the statements of its body.
    pub fn written_out(body: &str) -> Self {
        Self::new([INTS[0]; 5], false, 0, false, body)
    }

    fn new(
        buffers: [Element; 5],
        is_restricted: bool,
        may_overlap: u32,
        fast_math: bool,
        body: &str,
    ) -> Self {
        let parameter = |(index, buffer): (usize, &Element)| {
            let constant = if index < 3 { "const " } else { "" };
            let restrict = if is_restricted { "restrict " } else { "" };
            format!("{constant}{} *{restrict}p{index}, ", buffer.name)
        };
        let parameters: String = buffers.iter().enumerate().map(parameter).collect();
        let kinds = String::from_iter(buffers.map(|b| if b.is_float() { b.kind } else { 'i' }));
        let sizes = buffers.map(|buffer| buffer.bytes.to_string()).join(", ");
        let statements = indent(&format!("uint64_t r = 0;\n{body}return r;"));
        let exactness = match fast_math {
            true => "ROUNDED_FREELY",
            false if body.contains("fminf") || body.contains("fmaxf") => "EXACT_BUT_FOR_ZEROS",
            false => "EXACT",
        };
        Self {
            text: format!("({parameters}int n, int m, int s, int k) {{\n{statements}}}\n"),
            row: format!("{{{sizes}}}, \"{kinds}\", {may_overlap}, {exactness}"),
            uses_intrinsics: body.contains("vld1q") || body.contains("\"q"),
        }
    }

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
    /// For each buffer, the indices that a shape allows; any, if there are none.
    indices: [Vec<String>; 5],
    /// Irregular addresses, loops and statements are rare, so that more nests are vectorised.
    is_tidy: bool,
    /// No floating-point result comes back as an input, so all stay small.
    has_small_floats: bool,
}

/// The buffers that may overlap buffer 3, as a bit set.
fn overlaps(buffers: [Element; 5], is_restricted: bool, fast_math: bool) -> u32 {
    // Results that feed back through an overlap grow, and are then no longer exact in any order.
    let is_inexact = buffers[3].is_float() && (fast_math || buffers[3].bytes == 2);
    let may_overlap = |&index: &usize| index != 3 && buffers[index].may_alias(buffers[3]);
    let set = (0..5).filter(may_overlap).map(|index| 1 << index).sum();
    if is_restricted || is_inexact { 0 } else { set }
}

pub fn generate(choices: &mut Choices, fast_math: bool) -> Nest {
    choices.rewind();
    let family = choices.below(30);
    let is_shaped = (10..21).contains(&family);
    let uses_intrinsics = (21..APPLICATION).contains(&family);
    let any = |choices: &mut Choices| match choices.below(24) {
        14..=17 if !uses_intrinsics && !fast_math => FLOAT,
        18..=22 if !uses_intrinsics => choices.pick(&OTHERS),
        23 if !uses_intrinsics => choices.pick(&WIDE),
        _ => choices.pick(&INTS),
    };
    let (usual, odds) = (any(choices), choices.pick(&[100, 3, 6]));
    let buffers = [(); 5]
        .map(|()| if choices.one_in(odds) && !uses_intrinsics { any(choices) } else { usual });
    let is_restricted = choices.one_in(2);
    let may_overlap = overlaps(buffers, is_restricted, fast_math);
    let (counters, variables, walked, indices) = Default::default();
    let mut generator = Generator {
        is_tidy: !choices.one_in(3),
        has_small_floats: is_restricted
            || !buffers[3].is_float()
            || fast_math
            || buffers[3].bytes == 2,
        choices,
        buffers,
        counters,
        variables,
        runs: 1,
        names: 0,
        walked,
        indices,
    };
    let body = match (uses_intrinsics, is_shaped) {
        (true, _) => generator.intrinsics_loop(),
        (_, true) => generator.shape(),
        _ if family == STRAIGHT_LINE => generator.straight_line(),
        _ if family >= APPLICATION => generator.application_loop(),
        _ => generator.body(),
    };
    Nest::new(buffers, is_restricted, may_overlap, fast_math, &body)
}

fn indent(text: &str) -> String {
    text.lines().map(|line| format!("  {line}\n")).collect()
}

impl Generator<'_> {
    /// A choice below `limit`, which in a tidy nest is mostly below `regular`.
    fn form(&mut self, regular: usize, limit: usize) -> usize {
        let is_regular = self.is_tidy && !self.choices.one_in(4);
        self.choices.below(if is_regular { regular } else { limit })
    }

    fn name(&mut self, prefix: &str) -> String {
        self.names += 1;
        format!("{prefix}{}", self.names)
    }
}
