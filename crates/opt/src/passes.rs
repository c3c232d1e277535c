//! The table of passes, the pipeline, and the reasons for its order.

use crate::{Context, OptLevel, Options, canonical};
use Work::{EachFunction, WholeModule};
use heliac_ir::{Decisions, FnFlags, Function, Module, ModuleInfo};
use heliac_target::TargetModel;
use rustc_hash::FxBuildHasher;
use std::hash::BuildHasher;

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
    run: Work,
}

/// Gives the model for a function, if it has one.
pub type TargetOf<'a> = &'a dyn Fn(&Function, &ModuleInfo) -> Option<Box<dyn TargetModel + 'a>>;

enum Work {
    /// It changes globals, so it runs before the functions go their own ways.
    WholeModule(fn(&mut Module, &Options, TargetOf)),
    EachFunction(fn(&mut Function, &mut Context)),
}

/// Every pass, by name.
pub static PASSES: &[Pass] = &[
    Pass {
        name: "canonical-loops",
        description: "Give each loop a preheader, one latch and exits of its own",
        needs: Form::Loops,
        run: EachFunction(|_, _| {}),
    },
    Pass {
        name: "lcssa",
        description: "Make values leave loops only through phis in the exit blocks",
        needs: Form::ClosedLoops,
        run: EachFunction(|_, _| {}),
    },
    Pass {
        name: "clean-up",
        description: "Fold constants, and remove repeated values, dead code and needless branches",
        needs: Form::Any,
        run: EachFunction(|func, cx| crate::cleanup::clean_up_in(func, cx.module, cx.scope)),
    },
    Pass {
        name: "licm",
        description: "Move invariant operations and loads out of loops",
        needs: Form::Loops,
        run: EachFunction(|func, cx| crate::cleanup::hoist_invariants(func, cx.module, cx.scope)),
    },
    Pass {
        name: "hardware-loops",
        description: "Give loops the counter of a low-overhead or tail-predicated loop",
        needs: Form::Loops,
        run: EachFunction(crate::hardware_loop::run),
    },
    Pass {
        name: "lsr",
        description: "Choose each loop's induction variables and addresses for the target",
        needs: Form::ClosedLoops,
        run: EachFunction(crate::strength::run),
    },
    Pass {
        name: "pad-globals",
        description: "Pad small constant arrays that are copied whole to a multiple of a word",
        needs: Form::Any,
        run: WholeModule(crate::transfers::pad_globals),
    },
    Pass {
        name: "specialise",
        description: "Copy a function for constant arguments, where the gain pays for the bytes",
        needs: Form::Any,
        run: WholeModule(crate::interprocedural::specialise::run),
    },
    Pass {
        name: "argument-facts",
        description: "Give parameters the ranges, alignment and distinct objects of all callers",
        needs: Form::Any,
        run: WholeModule(crate::interprocedural::arguments::run),
    },
    Pass {
        name: "inline-transfers",
        description: "Turn short `memcpy`, `memmove` and `memset` into loads and stores",
        needs: Form::Any,
        run: EachFunction(crate::transfers::inline),
    },
    Pass {
        name: "combine",
        description: "Simplify Helium's and Neon's intrinsics",
        needs: Form::Any,
        run: EachFunction(crate::combine::run),
    },
    Pass {
        name: "builtins",
        description: "Replace calls of `lrint`, `lround`, `sqrt` and `memcmp` by instructions",
        needs: Form::Any,
        run: EachFunction(crate::builtins::run),
    },
    Pass {
        name: "exact-floats",
        description: "Replace divisions by constants, and roundings in `double`, with no change of result",
        needs: Form::Any,
        run: EachFunction(crate::exact_floats::run),
    },
    Pass {
        name: "reciprocals",
        description: "Let divisions by one value share its reciprocal, under `-ffast-math`",
        needs: Form::Any,
        run: EachFunction(crate::reciprocals::share),
    },
    Pass {
        name: "distribute",
        description: "Split a loop whose independent sums do not fit in registers",
        needs: Form::ClosedLoops,
        run: EachFunction(crate::distribute::run),
    },
    Pass {
        name: "rotate",
        description: "Move the test of a loop's counter from its header to its latch",
        needs: Form::ClosedLoops,
        run: EachFunction(crate::rotate::run),
    },
    Pass {
        name: "sink-splats",
        description: "Move broadcasts behind the calls that may switch the vector unit on",
        needs: Form::Loops,
        run: EachFunction(crate::splats::sink),
    },
    Pass {
        name: "explain-calls",
        description: "Say why each call in a loop was not inlined",
        needs: Form::Any,
        run: EachFunction(crate::calls::explain),
    },
    Pass {
        name: "unswitch",
        description: "Move the guards of inner loops out of the loops around them",
        needs: Form::Loops,
        run: EachFunction(crate::unswitch::run),
    },
    Pass {
        name: "idioms",
        description: "Replace loops that only fill or copy memory by `memset` or `memcpy`",
        needs: Form::Loops,
        run: EachFunction(crate::idioms::run),
    },
    Pass {
        name: "unroll-early",
        description: "Fully unroll loops that would stand in the vectoriser's way",
        needs: Form::ClosedLoops,
        run: EachFunction(|func, cx| crate::unroll::run(func, cx, crate::unroll::Stage::Early)),
    },
    Pass {
        name: "unroll",
        description: "Unroll, jam and peel loops as pragmas ask or the target prefers",
        needs: Form::ClosedLoops,
        run: EachFunction(|func, cx| crate::unroll::run(func, cx, crate::unroll::Stage::Late)),
    },
    Pass {
        name: "thread-jumps",
        description: "Send edges that decide a later branch straight to its target",
        needs: Form::Any,
        run: EachFunction(crate::thread::run),
    },
    Pass {
        name: "unselect",
        description: "Branch around the slow or seldom chosen arm of a select",
        needs: Form::Any,
        run: EachFunction(crate::unselect::run),
    },
    Pass {
        name: "widen-stores",
        description: "Join stores to neighbouring bytes, and the loads that feed them",
        needs: Form::Any,
        run: EachFunction(crate::widen::run),
    },
    Pass {
        name: "promote",
        description: "Move local arrays whose indices are all constant into registers",
        needs: Form::Loops,
        run: EachFunction(|func, _| _ = crate::promote::promote_locals(func)),
    },
    Pass {
        name: "sink-compares",
        description: "Repeat comparisons beside the branches and selects that they decide",
        needs: Form::Any,
        run: EachFunction(crate::compares::sink),
    },
    Pass {
        name: "order-vectors",
        description: "Order a block that is short of vector registers so that fewer values wait",
        needs: Form::Any,
        run: EachFunction(crate::order::run),
    },
    Pass {
        name: "promote-memory",
        description: "Keep places that a loop stores to in every iteration in registers",
        needs: Form::Loops,
        run: EachFunction(crate::promote::memory::run),
    },
    Pass {
        name: "prefetch",
        description: "Prefetch the streams of inner loops (not in the pipeline)",
        needs: Form::Loops,
        run: EachFunction(crate::prefetch::run),
    },
    Pass {
        name: "sink-operands",
        description: "Move splats and extensions next to the instructions that absorb them",
        needs: Form::Any,
        run: EachFunction(crate::handover::sink_operands),
    },
    Pass {
        name: "hoist-constants",
        description: "Build costly constants once, outside loops",
        needs: Form::Loops,
        run: EachFunction(crate::handover::hoist_constants),
    },
    Pass {
        name: "vectorize",
        description: "Run one loop of each nest across vector lanes, and jam the loops around it",
        needs: Form::ClosedLoops,
        run: EachFunction(|func, cx| {
            cx.vectorizer.into_iter().for_each(|vectorizer| vectorizer.run(func, cx))
        }),
    },
    Pass {
        name: "slp",
        description: "Pack statements that are alike into vectors, in straight-line code",
        needs: Form::Loops,
        run: EachFunction(|func, cx| {
            cx.vectorizer.into_iter().for_each(|vectorizer| vectorizer.pack(func, cx))
        }),
    },
    Pass {
        name: "generic-vectors",
        description: "Find Helium's instructions for GNU vectors that widen on their way",
        needs: Form::Any,
        run: EachFunction(|func, cx| {
            cx.vectorizer.into_iter().for_each(|vectorizer| vectorizer.lower_generic(func, cx))
        }),
    },
    Pass {
        name: "narrow-counters",
        description: "Give 32 bits to 64-bit induction variables that fit them",
        needs: Form::Loops,
        run: EachFunction(crate::narrow::run),
    },
    Pass {
        name: "remove-comments",
        description: "Remove from loops the inline assembly that is only a comment",
        needs: Form::Any,
        run: EachFunction(crate::comments::remove),
    },
    Pass {
        name: "gathers",
        description: "Fold the addresses of gathers and scatters, and step them outside the loop",
        needs: Form::Loops,
        run: EachFunction(crate::gather::run),
    },
];

/// The passes of an optimising build, in order. A name may come more than once.
#[rustfmt::skip]
const PIPELINE: &[&str] = &[
    "specialise",
    "argument-facts",
    "pad-globals",
    "builtins",
    "exact-floats",
    "explain-calls",
    "remove-comments",
    "combine",
    "generic-vectors",
    "sink-splats",
    "narrow-counters",
    "rotate",
    "unroll-early",
    "inline-transfers",
    "clean-up",
    "licm",
    "promote-memory",
    "unswitch",
    "idioms",
    "reciprocals",
    "distribute",
    "vectorize",
    "slp",
    "gathers",
    "unroll",
    "slp",
    "gathers",
    "thread-jumps",
    "licm",
    "promote-memory",
    "unselect",
    "hardware-loops",
    "lsr",
    "clean-up",
    "widen-stores",
    "order-vectors",
    "sink-compares",
    "canonical-loops",
];

/// `(a, b, why)`: the first run of `a` comes before the last run of `b`.
#[rustfmt::skip]
pub const ORDER: &[(&str, &str, &str)] = &[
    ("vectorize", "unroll", "an unrolled body hides the loop's shape"),
    ("rotate", "vectorize", "a loop's count is that of its latch"),
    ("promote-memory", "distribute", "sums in memory become variables"),
    ("vectorize", "gathers", "strided accesses become gathers, which may then step themselves"),
    ("vectorize", "slp", "a loop has more to put in lanes than one of its iterations"),
    ("slp", "unroll", "a packed loop is not unrolled"),
    ("unroll", "slp", "a loop that is unrolled fully becomes straight-line code"),
    ("slp", "gathers", "it writes generic gathers"),
    ("vectorize", "unselect", "lanes compute both arms anyway"),
    ("gathers", "lsr", "a gather that steps itself needs no scalar induction"),
    ("specialise", "argument-facts", "a copy has fewer callers, which agree on more"),
    ("pad-globals", "inline-transfers", "whole words take fewer pieces"),
    ("unroll-early", "inline-transfers", "a local array's `memset` is best split by element"),
    ("inline-transfers", "hardware-loops", "a `memcpy` that stays is a call"),
    ("unroll", "hardware-loops", "it changes trip counts"),
    ("hardware-loops", "lsr", "a loop that the hardware counts needs no exit test"),
];

impl Pass {
    pub fn named(name: &str) -> Option<&'static Self> {
        PASSES.iter().find(|pass| pass.name == name)
    }

    /// Runs the pass, if it is one for a whole module.
    pub fn run_on_module(
        &self,
        module: &mut Module,
        decisions: &Decisions,
        options: &Options,
        target_of: TargetOf,
    ) {
        if let WholeModule(run) = self.run {
            decisions.run_pass(self.name, module, |_| 0, |module| run(module, options, target_of));
        }
    }

    /// Brings the function into the form that the pass needs, and runs it. Functions marked
    /// `optnone` or `naked` are left alone.
    pub fn run(&self, func: &mut Function, cx: &mut Context) {
        let EachFunction(run) = self.run else { return };
        if func.signature.attrs.flags.intersects(FnFlags::OPTNONE | FnFlags::NAKED)
            || !func.decisions.remain()
        {
            return;
        }
        if self.needs >= Form::Loops {
            let forest = canonical::canonicalise_loops(func);
            if self.needs == Form::ClosedLoops {
                canonical::close_loops(func, &forest);
            }
        }
        cx.pass = self.name;
        func.decisions.clone().run_pass(self.name, func, fingerprint, |func| run(func, cx));
    }
}

fn fingerprint(func: &Function) -> u64 {
    let shape = |inst| (inst, func.block_of(inst), func.op(inst), func.args(inst));
    FxBuildHasher.hash_one(func.all_insts().map(shape).collect::<Vec<_>>())
}

/// The passes that `options` call for, in order.
pub fn pipeline(options: &Options) -> Vec<&'static Pass> {
    let names = if options.level == OptLevel::O0 { &[] } else { PIPELINE };
    names.iter().map(|name| Pass::named(name).expect("the pipeline names passes")).collect()
}

/// The passes that follow the pipeline when another compiler is to finish the IR.
pub fn handover(options: &Options) -> Vec<&'static Pass> {
    let names =
        if options.level == OptLevel::O0 { &[][..] } else { &["sink-operands", "hoist-constants"] };
    names.iter().filter_map(|name| Pass::named(name)).collect()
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
