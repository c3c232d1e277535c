//! A grid of small functions: each row of the table of costs, on scalars and on legal and illegal
//! vectors. The instruction under test is the last before `ret`, or is named `%probe`.

use std::fmt::{self, Write};

#[derive(Clone, Copy, PartialEq)]
struct Ty {
    lanes: u32,
    element: &'static str,
}

const INTS: [&str; 4] = ["i8", "i16", "i32", "i64"];
const FLOATS: [&str; 3] = ["half", "float", "double"];

impl Ty {
    fn bits(self) -> u32 {
        match self.element {
            "half" => 16,
            "float" | "ptr" => 32,
            "double" => 64,
            int => int[1..].parse().unwrap(),
        }
    }

    fn of(self, element: &'static str) -> Self {
        Self { element, ..self }
    }

    fn is_float(self) -> bool {
        FLOATS.contains(&self.element)
    }

    fn splat(self, value: i32) -> String {
        if self.lanes == 1 {
            value.to_string()
        } else {
            format!("splat ({} {value})", self.element)
        }
    }
}

impl fmt::Display for Ty {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.lanes {
            1 => f.write_str(self.element),
            lanes => write!(f, "<{lanes} x {}>", self.element),
        }
    }
}

#[derive(Default)]
pub struct Grid {
    pub text: String,
    /// The row of each function, which is named `f` and its index.
    pub rows: Vec<&'static str>,
}

impl Grid {
    /// The body may use `%a` and `%b` of type `t`, the mask `%m`, and the pointers `%p` and `%q`.
    fn add(&mut self, row: &'static str, t: Ty, body: String) {
        let (mask, pointers, name) = (t.of("i1"), t.of("ptr"), self.rows.len());
        let parameters = format!("{t} %a, {t} %b, {mask} %m, ptr %p, {pointers} %q, i32 %i");
        let body = body.replace("; ", "\n  ");
        writeln!(self.text, "define void @f{name}({parameters}) {{\n  {body}\n  ret void\n}}")
            .unwrap();
        self.rows.push(row);
    }

    fn arithmetic(&mut self, t: Ty) {
        let ops = match t.is_float() {
            true => "fadd fsub fmul fdiv frem",
            false => "add sub mul sdiv udiv srem urem shl lshr ashr and or xor",
        };
        for op in ops.split(' ') {
            self.add("arithmetic", t, format!("%r = {op} {t} %a, %b"));
        }
        if t.is_float() {
            return self.add("arithmetic", t, format!("%r = fneg {t} %a"));
        }
        for (op, value) in [
            ("add", 100),
            ("mul", 10),
            ("and", 127),
            ("xor", -1),
            ("sdiv", 7),
            ("udiv", 8),
            ("shl", 3),
        ] {
            self.add("immediates", t, format!("%r = {op} {t} %a, {}", t.splat(value)));
        }
        self.add(
            "arithmetic",
            t,
            format!("%probe = shl {t} %a, {}; %r = add {t} %probe, %b", t.splat(3)),
        );
        for wide in INTS.map(|int| t.of(int)).into_iter().filter(|wide| wide.bits() == 2 * t.bits())
        {
            let extend = format!("%x = sext {t} %a to {wide}; %y = sext {t} %b to {wide}");
            self.add(
                "arithmetic",
                t,
                format!("{extend}; %probe = mul {wide} %x, %y; %r = add {wide} %probe, %x"),
            );
        }
    }

    fn casts(&mut self, t: Ty) {
        for to in INTS.into_iter().chain(FLOATS).map(|element| t.of(element)).filter(|&to| to != t)
        {
            let widens = to.bits() > t.bits();
            let ops = match (t.is_float(), to.is_float()) {
                (false, false) if widens => "sext zext",
                (false, false) => "trunc",
                (true, true) if widens => "fpext",
                (true, true) => "fptrunc",
                (true, false) => "fptosi fptoui",
                (false, true) => "sitofp uitofp",
            };
            for op in ops.split(' ') {
                self.add("casts", t, format!("%r = {op} {t} %a to {to}"));
                if t.is_float() == to.is_float() && widens {
                    self.add(
                        "casts",
                        t,
                        format!("%x = load {t}, ptr %p; %r = {op} {t} %x to {to}"),
                    );
                } else if t.is_float() == to.is_float() {
                    self.add(
                        "casts",
                        t,
                        format!("%probe = {op} {t} %a to {to}; store {to} %probe, ptr %p"),
                    );
                }
            }
            if t.lanes > 1 && ops == "sext zext" {
                let load = format!(
                    "call {t} @llvm.masked.load(ptr align 8 %p, {} %m, {t} %b)",
                    t.of("i1")
                );
                self.add("casts", t, format!("%x = {load}; %r = zext {t} %x to {to}"));
                let extend = format!("%probe = sext {t} %a to {to}; %y = sext {t} %b to {to}");
                self.add("casts", t, format!("{extend}; %r = add {to} %probe, %y"));
            }
            if to.bits() == t.bits() {
                self.add("casts", t, format!("%r = bitcast {t} %a to {to}"));
            }
        }
    }

    fn compares_and_lanes(&mut self, t: Ty) {
        let (m, n, e) = (t.of("i1"), t.lanes, t.element);
        let compare = if t.is_float() { "fcmp olt" } else { "icmp slt" };
        self.add("compares", t, format!("%r = {compare} {t} %a, %b"));
        self.add("compares", t, format!("%r = select {m} %m, {t} %a, {t} %b"));
        let least = |c: &str, s: &str| {
            format!("%{c} = {compare} {t} %a, %b; %{s} = select {m} %{c}, {t} %a, {t} %b")
        };
        self.add("compares", t, least("probe", "r"));
        self.add("compares", t, least("c", "r"));
        if n == 1 {
            return;
        }
        self.add("lanes", t, format!("%r = extractelement {t} %a, i32 1"));
        self.add("lanes", t, format!("%r = insertelement {t} %a, {e} zeroinitializer, i32 1"));
        let picks: [&dyn Fn(u32) -> u32; 5] =
            [&|_| 0, &|i| n - 1 - i, &|i| i ^ 1, &|i| i + n * (i % 2), &|i| (i * 3 + 1) % (2 * n)];
        for pick in picks {
            let lanes: Vec<String> = (0..n).map(|lane| format!("i32 {}", pick(lane))).collect();
            self.add(
                "lanes",
                t,
                format!(
                    "%r = shufflevector {t} %a, {t} %b, {} <{}>",
                    t.of("i32"),
                    lanes.join(", ")
                ),
            );
        }
    }

    fn memory(&mut self, t: Ty) {
        let (m, q, e) = (t.of("i1"), t.of("ptr"), t.element);
        for align in [1, t.bits() / 8] {
            self.add("memory", t, format!("%r = load {t}, ptr %p, align {align}"));
            self.add("memory", t, format!("store {t} %a, ptr %p, align {align}"));
            if t.lanes > 1 {
                for (load, store, at) in [
                    ("load", "store", format!("ptr align {align} %p")),
                    ("gather", "scatter", format!("{q} align {align} %q")),
                ] {
                    self.add(
                        "memory",
                        t,
                        format!("%r = call {t} @llvm.masked.{load}({at}, {m} %m, {t} %b)"),
                    );
                    self.add(
                        "memory",
                        t,
                        format!("call void @llvm.masked.{store}({t} %a, {at}, {m} %m)"),
                    );
                }
            }
        }
        for index in ["1", "31", "4097", "%i"]
            .into_iter()
            .filter(|_| t.lanes == 1 || t.bits() * t.lanes == 128)
        {
            self.add("memory", t, format!("%r = getelementptr {t}, ptr %p, i32 {index}"));
        }
        if t.lanes > 2 {
            let (half, even) = (Ty { lanes: t.lanes / 2, element: "i32" }, (0..t.lanes).step_by(2));
            let even: Vec<String> = even.map(|lane| format!("i32 {lane}")).collect();
            let pick = format!("shufflevector {t} %x, {t} poison, {half} <{}>", even.join(", "));
            self.add("memory", t, format!("%x = load {t}, ptr %p; %r = {pick}"));
        }
        for bytes in [1, 4, 7, 16, 100].into_iter().filter(|_| t.lanes == 1 && e.starts_with('i')) {
            let p = format!("ptr align {} %p", t.bits() / 8);
            for (name, second) in [("memcpy", p.as_str()), ("memmove", &p), ("memset", "i8 1")] {
                self.add(
                    "memory",
                    t,
                    format!("call void @llvm.{name}({p}, {second}, i32 {bytes}, i1 false)"),
                );
            }
        }
    }

    fn reductions(&mut self, t: Ty) {
        let e = t.element;
        let plain =
            if t.is_float() { "fmin fmax" } else { "add mul and or xor smin smax umin umax" };
        for op in plain.split(' ') {
            self.add("reductions", t, format!("%r = call {e} @llvm.vector.reduce.{op}({t} %a)"));
        }
        for (flags, op) in [("", "fadd"), ("fast", "fadd"), ("", "fmul"), ("fast", "fmul")] {
            if t.is_float() {
                self.add(
                    "reductions",
                    t,
                    format!("%r = call {flags} {e} @llvm.vector.reduce.{op}({e} 1.0, {t} %a)"),
                );
            }
        }
        if !t.is_float() && t.bits() < 32 {
            let w = t.of("i32");
            let sum = format!("%r = call i32 @llvm.vector.reduce.add({w} %z)");
            self.add("reductions", t, format!("%z = sext {t} %a to {w}; {sum}"));
            self.add(
                "reductions",
                t,
                format!(
                    "%x = sext {t} %a to {w}; %y = sext {t} %b to {w}; %z = mul {w} %x, %y; {sum}"
                ),
            );
        }
    }

    fn intrinsics(&mut self, t: Ty) {
        let binary = match t.is_float() {
            true => "minnum maxnum",
            false => "sadd.sat uadd.sat ssub.sat usub.sat smin smax umin umax",
        };
        for name in binary.split(' ') {
            self.add("intrinsics", t, format!("%r = call {t} @llvm.{name}({t} %a, {t} %b)"));
        }
        if t.is_float() {
            for name in ["fabs", "sqrt"] {
                self.add("intrinsics", t, format!("%r = call {t} @llvm.{name}({t} %a)"));
            }
            self.add(
                "intrinsics",
                t,
                format!("%r = call {t} @llvm.fmuladd({t} %a, {t} %b, {t} %a)"),
            );
            for (name, to) in [("fptosi", "i16"), ("fptosi", "i32"), ("fptoui", "i32")] {
                self.add(
                    "intrinsics",
                    t,
                    format!("%r = call {} @llvm.{name}.sat({t} %a)", t.of(to)),
                );
            }
        } else {
            self.add("intrinsics", t, format!("%r = call {t} @llvm.abs({t} %a, i1 false)"));
        }
        if t.element == "i32" && t.lanes > 1 {
            self.add(
                "intrinsics",
                t,
                format!("%r = call {} @llvm.get.active.lane.mask(i32 %i, i32 100)", t.of("i1")),
            );
        }
    }

    fn control_flow(&mut self, t: Ty) {
        self.add("control flow", t, format!("br label %l; l:; %probe = phi {t} [ %a, %0 ]"));
        if t.lanes == 1 {
            self.add("control flow", t, "br label %l; l:".into());
            self.add("control flow", t, "br i1 %m, label %l, label %l; l:".into());
            self.add("control flow", t, String::new());
        }
    }
}

pub fn grid() -> Grid {
    let mut grid = Grid::default();
    for element in INTS.into_iter().chain(FLOATS) {
        for t in [1, 2, 4, 8, 16].map(|lanes| Ty { lanes, element }) {
            grid.arithmetic(t);
            grid.casts(t);
            grid.compares_and_lanes(t);
            grid.memory(t);
            grid.intrinsics(t);
            grid.control_flow(t);
            if t.lanes > 1 {
                grid.reductions(t);
            }
        }
    }
    grid
}
