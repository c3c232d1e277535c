//! The table of passes, the pipeline, and the reasons for its order.

use crate::{Context, OptLevel, Options, canonical};
use heliac_ir::{FnFlags, Function};

/// The shape that a function must have before a pass runs.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Debug)]
pub enum Form {
    Any,
    /// No block is unreachable, and each loop has a preheader, one latch and dedicated exits,
    /// unless an indirect branch prevents it.
    Loops,
    /// As `Loops`, and values leave a loop only through phis in its exit blocks.
    ClosedLoops,
}

pub struct Pass {
    pub name: &'static str,
    pub description: &'static str,
    pub needs: Form,
    run: fn(&mut Function, &mut Context),
}

/// Every pass, by name.
pub static PASSES: &[Pass] = &[
    Pass {
        name: "canonical-loops",
        description: "Give each loop a preheader, one latch and exits of its own",
        needs: Form::Loops,
        run: |_, _| {},
    },
    Pass {
        name: "lcssa",
        description: "Make values leave loops only through phis in the exit blocks",
        needs: Form::ClosedLoops,
        run: |_, _| {},
    },
    Pass {
        name: "clean-up",
        description: "Fold constants, and remove repeated values, dead code and needless branches",
        needs: Form::Any,
        run: |func, cx| crate::cleanup::clean_up(func, cx.module),
    },
    Pass {
        name: "licm",
        description: "Move invariant operations and loads out of loops",
        needs: Form::Loops,
        run: |func, cx| crate::cleanup::hoist_invariants(func, cx.module),
    },
    Pass {
        name: "hardware-loops",
        description: "Give loops the counter of a low-overhead or tail-predicated loop",
        needs: Form::Loops,
        run: crate::hardware_loop::run,
    },
    Pass {
        name: "lsr",
        description: "Choose each loop's induction variables and addresses for the target",
        needs: Form::ClosedLoops,
        run: crate::strength::run,
    },
];

/// The passes of an optimising build, in order. A name may come more than once.
#[rustfmt::skip]
const PIPELINE: &[&str] = &[
    "clean-up",
    "licm",
    "hardware-loops",
    "lsr",
    "clean-up",
    "canonical-loops",
];

/// `(a, b, why)`: the first run of `a` comes before the last run of `b`.
#[rustfmt::skip]
pub const ORDER: &[(&str, &str, &str)] = &[
];

impl Pass {
    pub fn named(name: &str) -> Option<&'static Self> {
        PASSES.iter().find(|pass| pass.name == name)
    }

    /// Brings the function into the form that the pass needs, and runs it. Functions marked
    /// `optnone` or `naked` are left alone.
    pub fn run(&self, func: &mut Function, cx: &mut Context) {
        if func.signature.attrs.flags.intersects(FnFlags::OPTNONE | FnFlags::NAKED) {
            return;
        }
        if self.needs >= Form::Loops {
            let forest = canonical::canonicalise_loops(func);
            if self.needs == Form::ClosedLoops {
                canonical::close_loops(func, &forest);
            }
        }
        cx.pass = self.name;
        (self.run)(func, cx);
    }
}

/// The passes that `options` call for, in order.
pub fn pipeline(options: &Options) -> Vec<&'static Pass> {
    let names = if options.level == OptLevel::O0 { &[] } else { PIPELINE };
    names.iter().map(|name| Pass::named(name).expect("the pipeline names passes")).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_pipeline_keeps_the_stated_order() {
        let passes = pipeline(&Options::default());
        for (a, b, why) in ORDER {
            let first = passes.iter().position(|pass| pass.name == *a).expect(a);
            let last = passes.iter().rposition(|pass| pass.name == *b).expect(b);
            assert!(first < last, "{a} must run before {b}, because {why}");
        }
    }
}
