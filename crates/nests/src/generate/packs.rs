//! Straight-line code whose statements are alike, or nearly so: rows of stores, variables of a loop
//! that stays scalar, written-out sums, complex pairs, and GNU vectors.

use super::values::Int;
use super::{Element, Generator, INTS, indent};

/// Where the lanes of an operand lie.
#[derive(Clone, Copy)]
struct Places {
    buffer: usize,
    first: usize,
    order: Order,
}

#[derive(Clone, Copy, PartialEq)]
enum Order {
    Rising,
    Same,
    Falling,
    Swapped,
    Doubled,
    Strided,
    /// Two neighbours, and then a gap.
    Pairs,
}

/// An integer expression, which each lane spells in its own way.
#[derive(Clone)]
enum Template {
    Load(Places),
    /// The first constant, and what each lane adds to it.
    Constant(i128, i128),
    Parameter,
    /// Even lanes take the first operator, and odd ones the second.
    Binary([char; 2], Box<[Template; 2]>),
    Shifted(u32, Box<Template>),
    Clamped(Element, Box<Template>),
    Greater(Box<[Template; 2]>),
    Bitwise(char, Box<[Template; 2]>),
    HighProduct(u32, Box<[Template; 2]>),
    /// The first, but in this lane the second.
    Except(usize, Box<[Template; 2]>),
}

impl Places {
    fn element(self, lane: usize) -> String {
        let offset = match self.order {
            Order::Rising => lane,
            Order::Same => 0,
            Order::Falling => 31 - lane,
            Order::Swapped => lane ^ 1,
            Order::Doubled => lane / 2,
            Order::Strided => 3 * lane,
            Order::Pairs => lane / 2 * 7 + lane % 2,
        };
        format!("AT({0}, p{0} + j + {1})", self.buffer, self.first + offset)
    }
}

impl Generator<'_> {
    pub fn straight_line(&mut self) -> String {
        let lanes = self.choices.pick(&[4, 4, 8, 16, 2, 3, 6, 12, 5]);
        let is_float = self.buffers[3].is_float();
        let body = match self.choices.below(12) {
            0 | 1 => return self.variables_in_step(lanes.max(4)),
            8 if !is_float => return self.legs(),
            9..=11 if self.buffers[3].kind != 'h' => self.updated_row(lanes.max(4)),
            2 => self.written_out_sum(2 * lanes),
            3 if is_float => self.complex_rows(lanes.div_ceil(2)),
            3 if self.buffers.iter().all(|buffer| !buffer.is_float()) => self.gnu_vectors(),
            _ => (0..=self.choices.below(3)).map(|_| self.row_of_stores(lanes)).collect(),
        };
        match self.choices.below(3) {
            0 => format!("int j = m;\n{body}"),
            _ => format!("int j = m;\n{}", self.scalar_loop(&body)),
        }
    }

    /// A loop that updates parts of one array in turn, and comes back to some, as a butterfly does.
    fn legs(&mut self) -> String {
        let fields = self.choices.pick(&[1, 2]);
        let leg = |this: &mut Self| {
            let (part, field) =
                (this.choices.pick(&["0", "4 * m", "8 * m", "m"]), this.choices.below(fields));
            format!("AT(3, p3 + {fields} * i + {part} + {field})")
        };
        let mut body = String::new();
        for turn in 0..3 + self.choices.below(4) {
            let (to, from) = (leg(self), leg(self));
            body += &format!("{to} ^= ({from} >> 1) ^ (i + {turn});\n");
        }
        format!("for (int i = 0; i < n % 23; i++) {{\n{}}}\n", indent(&body))
    }

    /// A loop that a recurrence or a call keeps scalar. `j` is small.
    fn scalar_loop(&mut self, body: &str) -> String {
        let step = self.choices.pick(&["(j * 5 + 1) & 63", "opaque(j) & 31", "(j * j + i) & 15"]);
        format!("for (int i = 0; i < n % 7; i++) {{\n{}  j = {step};\n}}\n", indent(body))
    }

    fn places(&mut self, buffers: &[usize]) -> Places {
        use Order::*;
        let orders = [Rising, Rising, Rising, Same, Falling, Swapped, Doubled, Strided, Pairs];
        let (buffer, first) = (self.choices.pick(buffers), self.choices.pick(&[0, 4, 8, 1, 16, 3]));
        Places { buffer, first, order: orders[self.form(4, orders.len())] }
    }

    fn template(&mut self, depth: usize) -> Template {
        let two = |this: &mut Self| Box::new([(); 2].map(|()| this.template(depth - 1)));
        match if depth == 0 { self.choices.below(3) } else { self.choices.below(16) } {
            0 | 1 => Template::Load(self.places(&[0, 1, 0, 2, 1, 3])),
            2 if self.choices.one_in(3) => Template::Parameter,
            2 => Template::Constant(
                self.choices.pick(&[3, 1, 0, 128, -7, 16384]),
                self.choices.pick(&[0, 1, 0, 5]),
            ),
            3..=8 => {
                let operators = ["++", "**", "--", "++", "**", "-+", "+-"];
                let operators = self.choices.pick(&operators).as_bytes();
                Template::Binary([operators[0].into(), operators[1].into()], two(self))
            }
            9 | 10 => {
                let count = self.choices.pick(&[1, 4, 7, 8, 15, 16]);
                Template::Shifted(count, Box::new(self.template(depth - 1)))
            }
            11 => Template::Clamped(
                self.choices.pick(&INTS[1..5]),
                Box::new(self.template(depth - 1)),
            ),
            12 => Template::Greater(two(self)),
            13 => Template::Bitwise(self.choices.pick(&['^', '&', '|']), two(self)),
            14 => Template::HighProduct(self.choices.pick(&[32, 31, 16]), two(self)),
            _ => Template::Except(self.choices.below(4), two(self)),
        }
    }

    fn spelled(&mut self, template: &Template, lane: usize) -> Int {
        let mut both =
            |parts: &[Template; 2]| parts.each_ref().map(|part| self.spelled(part, lane));
        let word = |text: String| Int::new(text, i32::MIN.into(), i32::MAX.into());
        match template {
            Template::Load(places) => match self.buffers[places.buffer] {
                element if element.is_float() || element.bytes == 8 => {
                    Int::new(format!("({} > 2)", places.element(lane)), 0, 1)
                }
                element => Int::new(places.element(lane), element.range().0, element.range().1),
            },
            &Template::Constant(first, step) => Int::constant(first + step * lane as i128),
            Template::Parameter => Int::new("k", -100, 100),
            Template::Binary(operators, parts) => {
                let [a, b] = both(parts);
                a.with(operators[lane % 2], &b)
            }
            Template::Shifted(count, part) => self.spelled(part, lane).shifted(*count),
            Template::Clamped(element, part) => {
                let (x, (low, high)) = (self.spelled(part, lane).signed().text, element.range());
                let own = self.name("x");
                let clamp = format!("{own} < {low} ? {low} : {own} > {high} ? {high} : {own}");
                let text = format!("({{ int {own} = {x}; {clamp}; }})");
                Int::new(text, low, high)
            }
            Template::Greater(parts) => {
                let [a, b] = both(parts).map(|part| part.signed());
                let text = format!("({0} > {1} ? {0} : {1})", a.text, b.text);
                Int::new(text, a.low.max(b.low), a.high.max(b.high))
            }
            Template::Bitwise(operator, parts) => {
                let [a, b] = both(parts).map(|part| part.signed().text);
                word(format!("({a} {operator} {b})"))
            }
            Template::HighProduct(count, parts) => {
                let [a, b] = both(parts).map(|part| part.signed().text);
                word(format!("(int)((int64_t){a} * {b} >> {count})"))
            }
            Template::Except(odd, parts) => self.spelled(&parts[usize::from(lane == *odd)], lane),
        }
    }

    /// Each lane of a value for buffer 3. Floating point stays small enough to be exact.
    fn lanes_of_value(&mut self, lanes: usize) -> Vec<String> {
        let element = self.buffers[3];
        if !element.is_float() {
            let depth = 1 + self.choices.below(3);
            let template = self.template(depth);
            return (0..lanes).map(|lane| self.spelled(&template, lane).text).collect();
        }
        let mut rows = vec![Vec::new(); lanes];
        for _ in 0..=self.choices.below(4) {
            let signs = self.choices.pick(&["++", "++", "--", "-+", "+-"]);
            let factors: Vec<Places> =
                (0..=self.choices.below(2)).map(|_| self.places(&[0, 1, 2])).collect();
            let missing = self.choices.pick(&[99, 99, 99, 3, 0]);
            for (lane, row) in rows.iter_mut().enumerate().filter(|(lane, _)| *lane != missing) {
                let factors = factors.iter().map(|places| self.small(*places, lane));
                let product = factors.collect::<Vec<_>>().join(" * ");
                row.push(format!("{} {product}", &signs[lane % 2..][..1]));
            }
        }
        let turns = self.choices.below(2);
        let spell = |(lane, mut row): (usize, Vec<String>)| {
            row.push(format!("+ ({}){}", element.name, turns * lane));
            let by = turns * lane % row.len();
            row.rotate_left(by);
            format!("({})", row.join(" "))
        };
        rows.into_iter().enumerate().map(spell).collect()
    }

    /// An operand of the type of buffer 3, which is at most 8 in size.
    fn small(&self, places: Places, lane: usize) -> String {
        let (name, own) = (self.buffers[3].name, self.buffers[places.buffer]);
        match own.is_float() {
            true => format!("({name}){}", places.element(lane)),
            false => format!("({name})(int)({} & 7)", places.element(lane)),
        }
    }

    fn row_of_stores(&mut self, lanes: usize) -> String {
        let values = self.lanes_of_value(lanes);
        self.stored_row(&values)
    }

    /// Adds to each element of a row in turn. The row may stay in one place while its inputs move.
    fn updated_row(&mut self, lanes: usize) -> String {
        let (element, place) = (self.buffers[3], self.choices.pick(&["j", "m"]));
        let update = |(lane, value): (usize, String)| {
            let own = format!("AT(3, p3 + {place} + {lane})");
            match element.is_float() {
                true => format!("{own} = {value} - {own};\n"),
                false => format!("{own} = (uint32_t){own} + {value};\n"),
            }
        };
        self.lanes_of_value(lanes).into_iter().enumerate().map(update).collect()
    }

    /// Stores the values, each as it is made or all at the end, and may use one of them again.
    fn stored_row(&mut self, values: &[String]) -> String {
        let mut places = self.places(&[3]);
        if matches!(places.order, Order::Same) {
            places.order = Order::Rising;
        }
        let (name, element) = (self.name("t"), self.buffers[3].name);
        let define =
            |(lane, value): (usize, &String)| format!("{element} {name}_{lane} = {value};\n");
        let skipped = self.choices.pick(&[99, 99, 99, 99, 1, 3]);
        let store = |lane: usize| match lane == skipped {
            true => String::new(),
            false => format!("{} = {name}_{lane};\n", places.element(lane)),
        };
        let lanes = values.iter().enumerate();
        let mut text: String = match self.choices.one_in(3) {
            true => lanes.map(|lane| define(lane) + &store(lane.0)).collect(),
            false => lanes.map(define).chain((0..values.len()).map(store)).collect(),
        };
        if self.choices.one_in(4) {
            let test = if self.buffers[3].is_float() { " > 1" } else { "" };
            text += &format!("r = r * 3 + ({name}_{}{test});\n", self.choices.below(values.len()));
        }
        text
    }

    fn variables_in_step(&mut self, lanes: usize) -> String {
        let element = self.buffers[3];
        let ty = if element.is_float() {
            element.name
        } else {
            self.choices.pick(&["uint32_t", element.name])
        };
        let start = self.choices.pick(&["0", "m", "LANE"]);
        let update = match element.is_float() {
            // At most four terms of 64 in each of three iterations, which `_Float16` holds exactly.
            true => self.choices.pick(&["OWN + NEW", "NEW - OWN"]),
            false => self.choices.pick(&[
                "(uint32_t)OWN + NEW",
                "(OWN >> 1) ^ NEW",
                "(uint32_t)OWN * 3 - NEW",
                "(uint32_t)NEXT + NEW",
            ]),
        };
        let (mut before, mut body, mut moves) = (String::new(), String::new(), String::new());
        for (lane, value) in self.lanes_of_value(lanes).iter().enumerate() {
            before += &format!("{ty} v{lane} = {};\n", start.replace("LANE", &lane.to_string()));
            let next = update.replace("OWN", &format!("v{lane}"));
            let next = next.replace("NEXT", &format!("v{}", (lane + 1) % lanes));
            body += &format!("{ty} w{lane} = {};\n", next.replace("NEW", value));
            moves += &format!("v{lane} = w{lane};\n");
        }
        let test = self.choices.pick(&["1", "1", "j & 1"]);
        let body = format!("if ({test}) {{\n{}}}\n", indent(&(body + &moves)));
        let names: Vec<String> = (0..lanes).map(|lane| format!("v{lane}")).collect();
        let (looped, stores) = (self.scalar_loop(&body), self.stored_row(&names));
        let looped = if element.is_float() { looped.replace("n % 7", "n % 4") } else { looped };
        format!("int j = m;\n{before}{looped}{stores}")
    }

    fn written_out_sum(&mut self, terms: usize) -> String {
        let element = self.buffers[3];
        if element.is_float() {
            let terms = if element.bytes == 2 { terms.min(6) } else { terms };
            let total = self.lanes_of_value(terms).join(" +\n  ");
            return format!("AT(3, p3 + j) = {total};\n");
        }
        let ty = self.choices.pick(&["uint32_t", "uint32_t", "uint64_t", "uint16_t", "int32_t"]);
        let step = match ty {
            "int32_t" => self.choices.pick(&["t = t > x ? t : x", "t = t < x ? t : x", "t ^= x"]),
            _ => self.choices.pick(&["t += x", "t += x", "t -= x", "t |= x"]),
        };
        let (a, b) = (self.template(0), self.template(0));
        let is_wide = ty == "uint64_t" && self.choices.one_in(2);
        let mut text = format!("{ty} t = k, x;\n");
        for (lane, value) in self.lanes_of_value(terms).into_iter().enumerate() {
            let [a, b] = [&a, &b].map(|factor| self.spelled(factor, lane).signed().text);
            let value = if is_wide { format!("(int64_t){a} * {b}") } else { value };
            text += &format!("x = {value}, {step};\n");
        }
        format!("{{\n{}  r += t;\n}}\n", indent(&text))
    }

    /// Products, conjugates and rotated sums, and some that only look so.
    fn complex_rows(&mut self, numbers: usize) -> String {
        let [a, b, c] = [0, 1, 2].map(|buffer| self.places(&[buffer]));
        let parts = self.choices.pick(&[
            ["P * R - S * Q", "P * Q + S * R"],
            ["P * R + S * Q", "S * R - P * Q"],
            ["X + P * R - S * Q", "Y + P * Q + S * R"],
            ["X - (P * R - S * Q)", "Y - (P * Q + S * R)"],
            ["X - (P * R + S * Q)", "Y + P * Q - S * R"],
            ["P - Q", "S + R"],
            ["P + Q - X", "S - R - Y"],
            ["S * Q - P * R", "P * Q + S * R"],
            ["P * R - S * Q", "P * Q - S * R"],
        ]);
        let spell = |lane: usize| {
            let operands = [
                ("@P", a, 0),
                ("@S", a, 1),
                ("@R", b, 0),
                ("@Q", b, 1),
                ("@X", c, 0),
                ("@Y", c, 1),
            ];
            let marked = |letter: char| {
                if letter.is_alphabetic() { format!("@{letter}") } else { letter.into() }
            };
            let text: String = parts[lane % 2].chars().map(marked).collect();
            operands.iter().fold(text, |text, &(mark, places, part)| {
                text.replace(mark, &self.small(places, lane / 2 * 2 + part))
            })
        };
        let values: Vec<String> = (0..2 * numbers).map(spell).collect();
        self.stored_row(&values)
    }

    /// Arithmetic on GNU vectors that is wider on its way than its operands and its result.
    fn gnu_vectors(&mut self) -> String {
        let (narrow, wide, lanes, bits) = self.choices.pick(&[
            ("int16_t", "int32_t", 8, 16),
            ("uint8_t", "int32_t", 16, 8),
            ("int8_t", "int16_t", 16, 8),
            ("int32_t", "int64_t", 4, 32),
            ("uint16_t", "uint32_t", 8, 16),
            ("uint32_t", "uint64_t", 4, 32),
        ]);
        let formula = self.choices.pick(&[
            "A * B >> BITS",
            "A * B >> (BITS - 1)",
            "(A + B + 1) >> 1",
            "(A - B) >> 1",
            "(A * 3 + B) >> 2",
            "__builtin_elementwise_min(A + B, (W){0} + 100)",
            "__builtin_elementwise_max(A, B) - __builtin_elementwise_min(A, B)",
            "(A * (int8_t)(k & 63) + 8) >> 4",
            "A / 7 + (A > B)",
            "A * B",
        ]);
        let formula = formula.replace("BITS", &bits.to_string());
        let mut text = String::new();
        for (name, ty) in [("N", narrow), ("W", wide)] {
            text += &format!(
                "typedef {ty} {name} __attribute__((vector_size({lanes} * sizeof({ty}))));\n"
            );
        }
        for name in ["A", "B"] {
            let template = self.template(0);
            let each =
                (0..lanes).map(|lane| format!("({narrow}){}", self.spelled(&template, lane).text));
            let list = each.collect::<Vec<_>>().join(", ");
            text += &format!("W {name} = __builtin_convertvector((N){{{list}}}, W);\n");
        }
        if self.choices.one_in(3) {
            let sum =
                format!("r += __builtin_reduce_add(__builtin_convertvector({formula}, U));\n");
            let unsigned = format!("typedef u{} U ", wide.trim_start_matches('u'));
            let size = "__attribute__((vector_size(sizeof(W))));\n";
            return format!("{{\n{}}}\n", indent(&(text + &unsigned + size + &sum)));
        }
        text += &format!("N C = __builtin_convertvector({formula}, N);\n");
        let values: Vec<String> = (0..lanes).map(|lane| format!("C[{lane}]")).collect();
        format!("{{\n{}}}\n", indent(&(text + &self.stored_row(&values))))
    }
}
