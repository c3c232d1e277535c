//! What a model is told about a loop that might be unrolled, and what it answers.

#[derive(Clone, Copy, PartialEq, Eq, Debug, Default)]
pub struct LoopTraits {
    pub blocks: usize,
    pub exits: usize,
    /// 1 for a loop that lies in no other.
    pub depth: u32,
    pub is_innermost: bool,
    /// The sum of its instructions' size-and-latency costs.
    pub cost: u32,
    pub has_call: bool,
    pub is_vectorised: bool,
    pub has_lane_mask: bool,
    /// The most values, pointers aside, that leave it by one exit.
    pub live_outs: usize,
    /// Its trip count changes from one iteration of the loop around it to the next.
    pub count_varies: bool,
    pub known_trips: Option<u64>,
    pub max_trips: Option<u64>,
    pub for_size: bool,
}

/// Limits are in instructions of the unrolled body.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
#[non_exhaustive]
pub struct Unrolling {
    /// For replacing the loop by all its iterations. `-O3` doubles it.
    pub full_limit: u32,
    /// The same is done for an unknown trip count that cannot pass this.
    pub max_upper_bound: u32,
    /// Why the loop is not unrolled in part, for the user.
    pub refusal: Option<&'static str>,
    /// Why that holds only if it needs a remainder at run time.
    pub runtime_refusal: Option<&'static str>,
    pub partial_limit: u32,
    pub runtime_factor: u32,
    /// The remainder is a run of copies rather than a loop.
    pub straighten_remainder: bool,
    /// Unroll even without a trip count, keeping every test.
    pub without_count: bool,
    /// The largest inner body whose outer loop is unrolled and jammed.
    pub jam_limit: u32,
    /// How many iterations to put before the loop, in place of unrolling it.
    pub peel: u32,
}

impl Unrolling {
    /// Unrolls short loops of a constant trip count, and no others.
    pub fn only_full(traits: &LoopTraits) -> Self {
        let for_size = traits.for_size.then_some("the function is optimised for size");
        Self {
            full_limit: if traits.for_size { 0 } else { 150 },
            max_upper_bound: 0,
            refusal: for_size.or(Some("this core gains nothing from it")),
            runtime_refusal: None,
            partial_limit: 150,
            runtime_factor: 4,
            straighten_remainder: false,
            without_count: false,
            jam_limit: 0,
            peel: 0,
        }
    }
}
