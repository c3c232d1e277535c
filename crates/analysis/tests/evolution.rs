//! Scalar evolution against the truth: 8-bit loops of every shape are run for a grid of inputs, and
//! each count, bound and expression is compared with what happened.

use heliac_analysis::{Atom, Evolution, Expr, Extreme, LoopForest, fold_compare};
use heliac_ir::{Function, IntPred, Value, low_mask, read_module, sign_extend};

fn function(text: &str) -> Function {
    read_module(text).unwrap_or_else(|e| panic!("{}\n{text}", e.message)).functions.remove(0)
}

fn named(func: &Function, name: &str) -> Value {
    let has_name = |&v: &Value| func.inst(v).details.name.is_some_and(|own| own.as_str() == name);
    func.all_insts().find(has_name).unwrap()
}

/// The value of `expr` for the given parameters and iteration.
fn evaluate(func: &Function, expr: &Expr, inputs: [u128; 2], iteration: u128) -> u128 {
    let of = |expr: &Expr| evaluate(func, expr, inputs, iteration);
    let signed = |expr: &Expr| sign_extend(of(expr), expr.bits());
    let atom = |atom: &Atom| match atom {
        Atom::Value(value) => inputs[func.params().iter().position(|p| p == value).unwrap()],
        Atom::Resize { signed: true, inner } => signed(inner) as u128,
        Atom::Resize { inner, .. } => of(inner),
        Atom::UDiv(a, b) => of(a) / of(b),
        Atom::Extreme(Extreme::UMin, a, b) => of(a).min(of(b)),
        Atom::Extreme(Extreme::UMax, a, b) => of(a).max(of(b)),
        Atom::Extreme(Extreme::SMin, a, b) => signed(a).min(signed(b)) as u128,
        Atom::Extreme(Extreme::SMax, a, b) => signed(a).max(signed(b)) as u128,
        Atom::Iteration(_) => iteration,
        Atom::Address(_) => unreachable!(),
    };
    let terms = expr.terms().iter();
    let terms = terms.map(|t| t.factors.iter().map(atom).fold(t.scale as u128, u128::wrapping_mul));
    terms.fold(expr.constant() as u128, u128::wrapping_add) & low_mask(expr.bits())
}

#[derive(Clone, Copy, Debug)]
struct Shape {
    predicate: IntPred,
    step: i128,
    flag: &'static str,
    tests_next: bool,
    guarded: bool,
    /// Constants in place of the two parameters.
    fixed: [Option<u128>; 2],
    must_progress: bool,
}

impl Shape {
    fn text(self) -> String {
        let Self { step, flag, .. } = self;
        let operand = |i: usize| self.fixed[i].map_or(format!("%p{i}"), |c| (c as i8).to_string());
        let (start, end, predicate) = (operand(0), operand(1), self.predicate.keyword());
        let (tested, guard) =
            (["%i", "%next"][self.tests_next as usize], ["true", "%enters"][self.guarded as usize]);
        format!(
            "define void @f(i8 %p0, i8 %p1) {} {{\nentry:\n\
             %enters = icmp {predicate} i8 {start}, {end}\n\
             br i1 {guard}, label %loop, label %exit\nloop:\n\
             %i = phi i8 [ {start}, %entry ], [ %next, %loop ]\n\
             %z = zext i8 %i to i32\n%s = sext i8 %i to i32\n%half = lshr i8 %i, 1\n\
             %next = add {flag} i8 %i, {step}\n%stays = icmp {predicate} i8 {tested}, {end}\n\
             br i1 %stays, label %loop, label %exit\nexit:\nret void\n}}",
            if self.must_progress { "mustprogress" } else { "" }
        )
    }

    /// The counter's values, or `Err(true)` if the loop never ends. `Err(false)` if it is not
    /// entered, or branches on poison.
    fn run(self, [start, end]: [u128; 2]) -> Result<Vec<u128>, bool> {
        let holds = |value| fold_compare(self.predicate, value, end, 8);
        if self.guarded && !holds(start) {
            return Err(false);
        }
        let (mut values, mut i) = (Vec::new(), start);
        while values.len() <= 256 {
            values.push(i);
            let is_poison = match self.flag {
                "nsw" => i8::try_from(sign_extend(i, 8) + self.step).is_err(),
                "nuw" => i + (self.step as u128 & 255) > 255,
                _ => false,
            };
            let next = i.wrapping_add(self.step as u128) & 255;
            match holds(if self.tests_next { next } else { i }) {
                stays if is_poison && (stays || self.tests_next) => return Err(false),
                true => i = next,
                false => return Ok(values),
            }
        }
        Err(!self.must_progress)
    }

    /// Returns whether a trip count was found.
    fn check(self) -> bool {
        const GRID: [u128; 16] = [0, 1, 2, 3, 4, 5, 9, 124, 126, 127, 128, 129, 131, 252, 254, 255];
        let func = function(&self.text());
        let forest = LoopForest::new(&func);
        let (evolution, lp) = (Evolution::new(&func, &forest), forest.loops().next().unwrap());
        let (count, most) = (evolution.trip_count(lp), evolution.max_backedges(lp));
        let [i, z, s, half] =
            ["i", "z", "s", "half"].map(|name| evolution.of(named(&func, name)).unwrap());
        let bounds = evolution.bounds(&i, forest.header(lp));
        let choices = |index: usize| self.fixed[index].map_or(GRID.to_vec(), |only| vec![only]);
        for inputs in
            choices(0).into_iter().flat_map(|a| choices(1).into_iter().map(move |b| [a, b]))
        {
            let context = || format!("{self:?} on {inputs:?}: {count:?}");
            let values = match self.run(inputs) {
                Ok(values) => values,
                Err(is_endless) => {
                    assert!(!is_endless || most.is_none(), "{}", context());
                    continue;
                }
            };
            let backedges = values.len() as u128 - 1;
            assert!(most.is_none_or(|most| backedges <= most.into()), "{}", context());
            if let Some(count) = &count {
                assert_eq!(
                    evaluate(&func, &count.backedges, inputs, 0),
                    backedges,
                    "{}",
                    context()
                );
                let iterations = count.iterations.as_ref().unwrap();
                assert_eq!(evaluate(&func, iterations, inputs, 0), backedges + 1, "{}", context());
            }
            for iteration in [0, backedges / 2, backedges] {
                let (value, at) =
                    (values[iteration as usize], |e| evaluate(&func, e, inputs, iteration));
                let wide = sign_extend(value, 8);
                assert_eq!(
                    [at(&i), at(&z), at(&s)],
                    [value, value, wide as u32 as u128],
                    "{}",
                    context()
                );
                assert!(half.as_value().is_some() || at(&half) == value >> 1, "{}", context());
                assert!(
                    bounds.unsigned.contains(value as i128) && bounds.signed.contains(wide),
                    "{}",
                    context()
                );
            }
        }
        count.is_some()
    }
}

#[test]
fn counts_bounds_and_extensions_match_every_run() {
    let (mut shapes, mut counted) = (0, 0);
    for &predicate in IntPred::ALL {
        for step in [1, -1, 3, 4, -4] {
            for (flag, must_progress) in [("", false), ("", true), ("nsw", false), ("nuw", false)] {
                for fixed in [
                    [None, None],
                    [Some(0), None],
                    [None, Some(4)],
                    [None, Some(126)],
                    [Some(250), Some(2)],
                ] {
                    for (tests_next, guarded) in
                        [(true, true), (true, false), (false, true), (false, false)]
                    {
                        let shape = Shape {
                            predicate,
                            step,
                            flag,
                            tests_next,
                            guarded,
                            fixed,
                            must_progress,
                        };
                        (shapes, counted) = (shapes + 1, counted + u32::from(shape.check()));
                    }
                }
            }
        }
    }
    assert!(counted * 3 > shapes, "only {counted} of {shapes} shapes have a count");
}

const NEST: &str = "define void @f(ptr %p, i32 %n) {
entry:
  %any = icmp sgt i32 %n, 0
  br i1 %any, label %outer, label %exit
outer:
  %row = phi i32 [ 0, %entry ], [ %row.next, %latch ]
  %start = phi ptr [ %p, %entry ], [ %walk.next, %latch ]
  br label %inner
inner:
  %i = phi i32 [ %row, %outer ], [ %i.next, %inner ]
  %walk = phi ptr [ %start, %outer ], [ %walk.next, %inner ]
  %scaled = mul i32 %row, %n
  %index = add i32 %scaled, %i
  %at = getelementptr i16, ptr %p, i32 %index
  %square = mul i32 %i, %i
  %walk.next = getelementptr i8, ptr %walk, i32 4
  %i.next = add nsw i32 %i, 1
  %more = icmp slt i32 %i.next, %n
  br i1 %more, label %inner, label %latch
latch:
  %row.next = add nuw nsw i32 %row, 1
  %done = icmp eq i32 %row.next, %n
  br i1 %done, label %exit, label %outer
exit:
  ret void
}";

#[test]
fn a_triangular_nest_has_strides_in_both_loops_and_no_maximum_in_its_count() {
    let func = function(NEST);
    let forest = LoopForest::new(&func);
    let evolution = Evolution::new(&func, &forest);
    let (inner, outer) = (forest.loops().next().unwrap(), forest.loops().last().unwrap());
    let of = |name| evolution.of(named(&func, name)).unwrap();
    let n = evolution.of(func.params()[1]).unwrap();
    let address = evolution.affine(&of("at"), inner).unwrap();
    assert_eq!(address.step.as_int(), Some(2));
    assert_eq!(evolution.affine(&address.start, outer).unwrap().step, n.plus(1).times(2));
    assert_eq!(evolution.trip_count(inner).unwrap().iterations, Some(&n - &of("row")));
    assert_eq!(evolution.affine(&of("square"), inner), None);
    // Each row is shorter than the last, so the pointer that walks them all has no fixed step.
    assert_eq!(evolution.recurrence(named(&func, "start"), outer), None);
}
