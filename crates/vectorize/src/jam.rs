//! Unroll-and-jam of a scalar nest: a plan with jammed copies and no lanes. It gets no run-time
//! check, so the source's nest is not kept.
//!
//! ```text
//! fore0 inner0 aft0 fore1 inner1 aft1   =>   fore0 fore1 (inner0 inner1) aft0 aft1
//! ```

use crate::depend::{Dependences, InPlace};
use crate::lift::{Source, lift};
use crate::lower::{Design, Program, lower};
use crate::region::Region;
use crate::region::lanes::{Jam, Plan};
use crate::region::refusal::Refusal;
use heliac_analysis::Loop;
use heliac_opt::Context;
use heliac_target::VectorUnit;

/// The program must run on any core.
const NO_UNIT: VectorUnit = VectorUnit {
    bits: 0,
    is_helium: false,
    max_interleave: 0,
    half: false,
    single: false,
    needs_fast_math: false,
};

const OVERLAP: &str = "a store may overlap another access of the nest; add `restrict`";
const UNCOUNTED: &str = "its trip count is not known on entry";

pub fn program(
    source: &Source,
    outer: Loop,
    copies: u32,
    cx: &Context,
) -> Result<(Region, Program), String> {
    let (mut graph, region) = lift(source, outer, &Default::default()).map_err(reason)?;
    let jam = Jam { header: source.forest.header(outer), copies };
    let plan = Plan { across: None, jams: vec![jam] };
    let safety = Dependences::new(source, &graph, &region)
        .safety(&mut graph, &plan, Default::default(), InPlace::Served)
        .map_err(reason)?;
    if safety.needs_scalar_copy() {
        return Err(if safety.overlap_checks > 0 { OVERLAP } else { UNCOUNTED }.to_owned());
    }
    let (target, options) = (cx.target, cx.options);
    let design =
        Design { region: &region, plan: &plan, safety: &safety, target, unit: NO_UNIT, options };
    let program = lower(&mut graph, design, &source.func.signature.attrs).map_err(reason)?;
    Ok((region, program))
}

fn reason(refusal: Refusal) -> String {
    match refusal {
        Refusal::Dependence { .. } | Refusal::MayOverlap { .. } | Refusal::TooManyChecks => OVERLAP,
        Refusal::Recurrence(_) => "each iteration needs the one before it to end",
        Refusal::Divergent(_) => "the inner loop's trip count differs from one run to the next",
        _ => return refusal.to_string(),
    }
    .to_owned()
}
