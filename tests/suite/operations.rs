//! Every generic IR operation, on types of many widths and shapes, run on edge values and random
//! ones. Each case is a function that reads operands from three buffers and writes to a fourth.
//! The reference is clang's build for the host.

use crate::kit::{Board, Compiler, Program, Random, for_board, host_output};

const INTEGERS: &[&str] =
    &["i1", "i5", "i8", "i16", "i24", "i32", "i33", "i48", "i64", "i65", "i128", "i256"];
const FLOATS: &[&str] = &["half", "float", "double"];

#[derive(Clone, Copy)]
struct Ty {
    /// 0 for a scalar.
    lanes: usize,
    element: &'static str,
}

impl Ty {
    fn of(self, element: &'static str) -> Self {
        Self { element, ..self }
    }

    fn bits(self) -> usize {
        let float = FLOATS.iter().position(|name| *name == self.element);
        float.map_or_else(|| self.element[1..].parse().unwrap(), |index| 16 << index)
    }

    fn all(self, value: impl std::fmt::Display) -> String {
        if self.lanes == 0 {
            value.to_string()
        } else {
            format!("splat ({} {value})", self.element)
        }
    }
}

impl std::fmt::Display for Ty {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self.lanes {
            0 => f.write_str(self.element),
            lanes => write!(f, "<{lanes} x {}>", self.element),
        }
    }
}

fn scalar(element: &'static str) -> Ty {
    Ty { lanes: 0, element }
}

#[derive(Default)]
struct Cases {
    /// Each case's description and function.
    all: Vec<(String, String)>,
}

impl Cases {
    /// `body` computes `%r`, of type `result`, from `%a`, `%b` and `%c`, of type `ty`.
    fn add(&mut self, ty: Ty, result: Ty, body: &str) {
        let mut text = String::new();
        for name in ["a", "b", "c"] {
            let wide = ty.of(match ty.bits() {
                ..8 => "i8",
                24 => "i32",
                33 | 48 => "i64",
                65 => "i128",
                _ => ty.element,
            });
            text += &if FLOATS.contains(&ty.element) {
                let call = format!("call void @make_{}(ptr %p{name})", ty.element);
                format!("{call}\n%{name} = load {ty}, ptr %p{name}, align 8\n")
            } else if wide.element == ty.element {
                format!("%{name} = load {ty}, ptr %p{name}, align 8\n")
            } else {
                format!(
                    "%w{name} = load {wide}, ptr %p{name}, align 8\n%{name} = trunc {wide} \
                     %w{name} to {ty}\n"
                )
            };
        }
        text += &body
            .replace('T', &ty.to_string())
            .replace('R', &result.to_string())
            .replace("; ", "\n");
        let mask = result.of("i1");
        text += &if FLOATS.contains(&result.element) {
            format!(
                "\n%nan = fcmp uno {result} %r, %r\n%s = select {mask} %nan, {result} {}, \
                 {result} %r\nstore {result} %s",
                result.all("12.0")
            )
        } else if !result.bits().is_multiple_of(8) {
            let wide = result.of(if result.bits() < 32 { "i32" } else { "i128" });
            format!("\n%s = sext {result} %r to {wide}\nstore {wide} %s")
        } else {
            format!("\nstore {result} %r")
        };
        let function = format!(
            "define void @case{}(ptr %out, ptr %pa, ptr %pb, ptr %pc) #0 {{\nentry:\n{text}, ptr \
             %out, align 8\nret void\n}}\n",
            self.all.len()
        );
        self.all.push((format!("T={ty} R={result} {body}"), function));
    }

    fn integer_arithmetic(&mut self, ty: Ty) {
        let (mask, bits) = (ty.of("i1"), ty.bits());
        for op in ["add", "sub", "mul", "and", "or", "xor"] {
            self.add(ty, ty, &format!("%r = {op} T %a, %b"));
        }
        for predicate in ["eq", "ne", "ult", "uge", "sgt", "sle"] {
            self.add(ty, mask, &format!("%r = icmp {predicate} T %a, %b"));
        }
        self.add(ty, ty, &format!("%m = icmp slt T %a, %b; %r = select {mask} %m, T %c, T %b"));
        for name in ["smin", "smax", "umin", "umax", "sadd.sat", "uadd.sat", "ssub.sat", "usub.sat"]
        {
            self.add(ty, ty, &format!("%r = call T @llvm.{name}(T %a, T %b)"));
        }
        if bits == 1 {
            return;
        }
        let amount = format!("%n = and T %b, {}", ty.all((1 << bits.ilog2()) - 1));
        for op in ["shl", "lshr", "ashr"] {
            self.add(ty, ty, &format!("{amount}; %r = {op} T %a, %n"));
            self.add(ty, ty, &format!("%r = {op} T %a, {}", ty.all(bits * 2 / 3)));
        }
        for op in ["udiv", "urem", "sdiv", "srem"] {
            let safe = format!(
                "{amount}; %x = ashr T %c, %n; %y = and T %x, {}; %d = or T %y, {}",
                ty.all(-2),
                ty.all(2)
            );
            self.add(ty, ty, &format!("{safe}; %r = {op} T %a, %d"));
            for divisor in [4, 7, 10] {
                self.add(ty, ty, &format!("%r = {op} T %a, {}", ty.all(divisor)));
            }
        }
        for name in
            ["smul.fix", "umul.fix", "smul.fix.sat", "umul.fix.sat", "sdiv.fix.sat", "udiv.fix.sat"]
        {
            if ty.lanes == 0 && matches!(bits, 16 | 32) {
                self.add(
                    ty,
                    ty,
                    &format!("%d = or T %b, 1; %r = call T @llvm.{name}(T %a, T %d, i32 7)"),
                );
            }
        }
        for name in ["sshl.sat", "ushl.sat"] {
            self.add(ty, ty, &format!("{amount}; %r = call T @llvm.{name}(T %a, T %n)"));
        }
        for name in ["abs", "ctlz", "cttz"] {
            self.add(ty, ty, &format!("%r = call T @llvm.{name}(T %a, i1 false)"));
        }
        for name in ["ctpop", "bitreverse"].into_iter().chain((bits % 16 == 0).then_some("bswap")) {
            self.add(ty, ty, &format!("%r = call T @llvm.{name}(T %a)"));
        }
        for name in ["fshl", "fshr"] {
            for (low, amount) in [("%b", "%c".into()), ("%a", "%c".into()), ("%b", ty.all(3))] {
                self.add(ty, ty, &format!("%r = call T @llvm.{name}(T %a, T {low}, T {amount})"));
            }
        }
        for name in ["scmp", "ucmp"] {
            self.add(ty, ty.of("i8"), &format!("%r = call R @llvm.{name}(T %a, T %b)"));
        }
        // The host has no checked product beyond 128 bits.
        let products: &[&str] = if bits <= 128 { &["smul", "umul"] } else { &[] };
        for name in ["sadd", "uadd", "ssub", "usub"].iter().chain(products) {
            let call = format!("%p = call {{T, {mask}}} @llvm.{name}.with.overflow(T %a, T %b)");
            let parts = format!(
                "%v = extractvalue {{T, {mask}}} %p, 0; %o = extractvalue {{T, {mask}}} %p, 1"
            );
            self.add(ty, ty, &format!("{call}; {parts}; %r = select {mask} %o, T %c, T %v"));
        }
    }

    fn float_arithmetic(&mut self, ty: Ty) {
        let mask = ty.of("i1");
        for op in ["fadd", "fsub", "fmul", "fdiv", "frem"] {
            self.add(ty, ty, &format!("%r = {op} T %a, %b"));
        }
        self.add(ty, ty, "%r = fneg T %a");
        for predicate in
            "false oeq ogt oge olt ole one ord uno ueq ugt uge ult ule une true".split(' ')
        {
            self.add(ty, mask, &format!("%r = fcmp {predicate} T %a, %b"));
        }
        self.add(ty, ty, &format!("%m = fcmp olt T %a, %b; %r = select {mask} %m, T %c, T %b"));
        for name in ["fabs", "sqrt", "floor", "ceil", "trunc", "round", "rint", "nearbyint"] {
            self.add(ty, ty, &format!("%r = call T @llvm.{name}(T %a)"));
        }
        for name in ["copysign", "minimum", "maximum"] {
            self.add(ty, ty, &format!("%r = call T @llvm.{name}(T %a, T %b)"));
        }
        for name in ["minnum", "maxnum"] {
            // Either zero may be chosen.
            self.add(
                ty,
                ty,
                &format!("%x = call T @llvm.{name}(T %a, T %b); %r = fadd T %x, {}", ty.all("0.0")),
            );
        }
        for classes in [3, 96, 264, 516, 504, 60, 897] {
            self.add(ty, mask, &format!("%r = call R @llvm.is.fpclass(T %a, i32 {classes})"));
        }
    }

    fn conversions(&mut self, ty: Ty, others: &[&'static str]) {
        for to in others.iter().map(|other| ty.of(other)).filter(|to| to.element != ty.element) {
            let ops: &[&str] = match (
                FLOATS.contains(&ty.element),
                FLOATS.contains(&to.element),
                to.bits() > ty.bits(),
            ) {
                (false, false, true) => &["zext", "sext"],
                (false, false, false) => &["trunc"],
                (true, true, true) => &["fpext"],
                (true, true, false) => &["fptrunc"],
                (false, true, _) if ty.bits() <= 128 => &["sitofp", "uitofp"],
                (true, false, _) if (8..=128).contains(&to.bits()) => {
                    for op in ["fptosi", "fptoui"] {
                        self.add(ty, to, &format!("%r = call R @llvm.{op}.sat(T %a)"));
                        let small = format!(
                            "%x = call T @llvm.fabs(T %a); %m = fcmp olt T %x, {}",
                            ty.all("100.0")
                        );
                        let value =
                            format!("%v = select {} %m, T %x, T zeroinitializer", ty.of("i1"));
                        self.add(ty, to, &format!("{small}; {value}; %r = {op} T %v to R"));
                    }
                    &[]
                }
                _ => &[],
            };
            ops.iter().for_each(|op| self.add(ty, to, &format!("%r = {op} T %a to R")));
        }
    }

    /// What counts or tests the lanes of the mask `%m`, which `condition` makes.
    fn mask_readers(&mut self, ty: Ty, condition: &str) {
        let (mask, bits) = (ty.of("i1"), format!("i{}", ty.lanes));
        let packed = format!("{condition}; %i = bitcast {mask} %m to {bits}");
        for test in ["eq {} %i, 0", "ne {} %i, -1", "eq {} %i, 1"] {
            let test = test.replace("{}", &bits);
            self.add(
                ty,
                scalar("i32"),
                &format!("{packed}; %t = icmp {test}; %r = zext i1 %t to R"),
            );
        }
        let count = format!("%n = call {bits} @llvm.ctpop({bits} %i); %r = zext {bits} %n to R");
        self.add(ty, scalar("i32"), &format!("{packed}; {count}"));
        let first = format!("%r = call R @llvm.experimental.cttz.elts({mask} %m, i1 false)");
        self.add(ty, scalar("i32"), &format!("{condition}; {first}"));
        if ty.bits() >= 8 && ty.bits().is_power_of_two() {
            let load = format!("%r = call T @llvm.masked.expandload(ptr %pa, {mask} %m, T %b)");
            self.add(ty, ty, &format!("{condition}; {load}"));
            let align = ty.bits() / 8;
            let store = format!(
                "call void @llvm.masked.compressstore(T %a, ptr align {align} %pb, {mask} %m)"
            );
            self.add(ty, ty, &format!("{condition}; {store}; %r = load T, ptr %pb, align 1"));
        }
    }

    fn movement(&mut self, ty: Ty, random: &mut Random) {
        let (element, lanes, mask) = (scalar(ty.element), ty.lanes, ty.of("i1"));
        let index = format!("%x = load i8, ptr %pc; %i = urem i8 %x, {lanes}");
        for at in [format!("i32 {}", random.below(lanes)), "i8 %i".into()] {
            self.add(ty, element, &format!("{index}; %r = extractelement T %a, {at}"));
            self.add(
                ty,
                ty,
                &format!(
                    "{index}; %e = extractelement T %b, i32 0; %r = \
             insertelement T %a, {element} %e, {at}"
                ),
            );
        }
        let half = lanes.div_ceil(2);
        let shuffles: [Vec<usize>; 10] = [
            (0..lanes).map(|_| random.below(2 * lanes)).collect(),
            (0..half).map(|_| random.below(2 * lanes)).collect(),
            (0..2 * lanes).map(|lane| lane / 2 + lane % 2 * lanes).collect(),
            (0..half).map(|lane| 2 * lane + 1).collect(),
            (0..half).map(|lane| 2 * lane).collect(),
            (0..lanes).rev().collect(),
            vec![0; lanes],
            (1..=lanes).collect(),
            (0..lanes).map(|lane| (lane + 3) % lanes).collect(),
            (0..lanes).map(|_| random.below(lanes)).collect(),
        ];
        for picks in shuffles {
            let (result, list) =
                (Ty { lanes: picks.len(), ..ty }, picks.iter().map(|pick| format!("i32 {pick}")));
            let list = list.collect::<Vec<_>>().join(", ");
            self.add(
                ty,
                result,
                &format!("%r = shufflevector T %a, T %b, {} <{list}>", result.of("i32")),
            );
        }
        let total = ty.bits() * lanes;
        for to in ["i8", "i32", "i64"]
            .map(scalar)
            .into_iter()
            .filter(|to| total.is_multiple_of(to.bits()))
        {
            self.add(ty, Ty { lanes: total / to.bits(), ..to }, "%r = bitcast T %a to R");
        }
        let condition =
            format!("%x = load {}, ptr %pc; %m = icmp sgt {0} %x, zeroinitializer", ty.of("i8"));
        self.add(
            ty,
            scalar("i64"),
            &format!("{condition}; %i = bitcast {mask} %m to i{lanes}; %r = zext i{lanes} %i to R"),
        );
        let unpacked = format!("%x = load i64, ptr %pc; %i = trunc i64 %x to i{lanes}");
        let chosen = format!("%r = select {mask} %m, T %a, T %b");
        self.add(ty, ty, &format!("{unpacked}; %m = bitcast i{lanes} %i to {mask}; {chosen}"));
        let choice = "%x = load i8, ptr %pc; %m = icmp sgt i8 %x, 0";
        self.add(
            ty,
            ty,
            &format!(
                "{choice}; br i1 %m, label %t, label %j; t:; br label %j; j:; \
         %r = phi T [%a, %entry], [%b, %t]"
            ),
        );
        self.add(ty, ty, &format!("{choice}; %r = select i1 %m, T %a, T %b"));
        let size = ty.bits() / 8;
        if size.is_power_of_two() && ty.bits().is_multiple_of(8) {
            let addresses = format!(
                "%o = and {} %x, {}; %p = getelementptr {element}, ptr %pa, {0} %o",
                ty.of("i8"),
                ty.of("i8").all(1)
            );
            let pointers = ty.of("ptr");
            self.add(
                ty,
                ty,
                &format!(
                    "{condition}; %r = call T @llvm.masked.load(ptr align \
             {size} %pa, {mask} %m, T %b)"
                ),
            );
            self.add(
                ty,
                ty,
                &format!(
                    "{condition}; call void @llvm.masked.store(T %a, ptr align \
             {size} %pb, {mask} %m); %r = load T, ptr %pb, align 1"
                ),
            );
            self.add(
                ty,
                ty,
                &format!(
                    "{condition}; {addresses}; %r = call T \
             @llvm.masked.gather({pointers} align {size} %p, {mask} %m, T %b)"
                ),
            );
            self.add(
                ty,
                ty,
                &format!(
                    "{condition}; {addresses}; call void \
             @llvm.masked.scatter(T %b, {pointers} align {size} %p, {mask} %m); %r = load T, ptr \
             %pa, align 8"
                ),
            );
        }
        self.mask_readers(ty, &condition);
        if FLOATS.contains(&ty.element) {
            self.add(ty, element, "%r = call R @llvm.vector.reduce.fadd(R 1.0, T %a)");
            self.add(
                ty,
                element,
                "%x = call R @llvm.vector.reduce.fmax(T %a); %r = fadd R %x, 0.0",
            );
            return;
        }
        for name in ["add", "mul", "and", "or", "xor", "smin", "smax", "umin", "umax"] {
            self.add(ty, element, &format!("%r = call R @llvm.vector.reduce.{name}(T %a)"));
        }
    }

    fn check(&self, boards: &[Board]) {
        let functions: String = self.all.iter().map(|(_, function)| function.as_str()).collect();
        let helpers = FLOATS.iter().map(|ty| format!("declare void @make_{ty}(ptr)\n"));
        let ir = format!("{functions}{}", helpers.collect::<String>());
        let entry = |(index, (name, _)): (usize, &(String, String))| {
            format!("CASE(case{index}, \"{name}\")\n")
        };
        let list: String = self.all.iter().enumerate().map(entry).collect();
        let driver = include_str!("programs/operations.c").replace("CASES;", &list);
        let expected = host_output(&[("c", &driver), ("ll", &ir)], "-O0");
        for &board in boards {
            let program = Program::new(board).c(Compiler::Clang, "-O1", &driver);
            let program = program.source(Compiler::Heliac, "-O2", "ll", &for_board(board, &ir));
            program.assert_prints(&expected, board.flags);
        }
    }
}

const SCALAR_BOARDS: &[Board] = &[Board::M55, Board::M4, Board::M4_SOFT];

#[test]
fn integers_of_any_width() {
    let mut cases = Cases::default();
    for ty in INTEGERS.iter().map(|name| scalar(name)) {
        cases.integer_arithmetic(ty);
        cases.conversions(ty, INTEGERS);
    }
    cases.check(&[Board::M55, Board::M4_SOFT]);
}

#[test]
fn floats_in_hardware_and_in_software() {
    let mut cases = Cases::default();
    for ty in FLOATS.iter().map(|name| scalar(name)) {
        cases.float_arithmetic(ty);
        cases.conversions(ty, &[FLOATS, INTEGERS].concat());
    }
    INTEGERS.iter().for_each(|name| cases.conversions(scalar(name), FLOATS));
    cases.check(&[SCALAR_BOARDS, &[Board::M7, Board::M33, Board::M55_INTEGER]].concat());
}

fn check_vectors(shapes: &[(usize, &'static str)], boards: &[Board]) {
    let (mut cases, mut random) = (Cases::default(), Random(shapes.len() as u64));
    for &(lanes, element) in shapes {
        let ty = Ty { lanes, element };
        if FLOATS.contains(&element) {
            cases.float_arithmetic(ty)
        } else {
            cases.integer_arithmetic(ty)
        }
        cases.conversions(ty, &["i1", "i8", "i16", "i32", "i64", "half", "float", "double"]);
        cases.movement(ty, &mut random);
    }
    cases.check(boards);
}

#[test]
fn vectors_of_one_register() {
    let shapes =
        [(16, "i8"), (8, "i16"), (4, "i32"), (2, "i64"), (8, "half"), (4, "float"), (2, "double")];
    check_vectors(&shapes, &[Board::M55, Board::M55_INTEGER]);
}

#[test]
fn narrow_vectors() {
    check_vectors(
        &[(4, "i8"), (8, "i8"), (4, "i16"), (2, "i32"), (4, "half"), (4, "i1"), (16, "i1")],
        &[Board::M55],
    );
}

#[test]
fn wide_and_odd_vectors() {
    check_vectors(
        &[(16, "i16"), (8, "i32"), (8, "float"), (3, "i32"), (6, "i16"), (4, "i5"), (1, "i64")],
        &[Board::M55],
    );
}

#[test]
fn vectors_without_helium() {
    check_vectors(&[(4, "i16"), (4, "float")], &[Board::M4]);
}
