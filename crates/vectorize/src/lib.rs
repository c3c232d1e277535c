//! The vectoriser. This crate is internal to heliac and has no stable interface.
//!
//! Each stage uses only those above it.
//!
//! | Stage | Takes | Gives |
//! |---|---|---|
//! | `expr` | | The graph of values, and the language of rules |
//! | `region` | | A loop nest as loops, accesses and variables |
//! | `prepare` | IR | IR in which more loops can be lifted |
//! | `lift` | IR | A region |
//! | `depend` | A region, a choice of lanes | What must be checked at run time |
//! | `transform` | A region | Its variants |
//! | `lower` | A region, a choice of lanes | A vector program |
//! | `price` | A vector program | Cycles, bytes and stack |
//! | `plan` | A loop | The best variant and lanes |
//! | `jam` | A scalar nest | A program that runs iterations of its outer loop in step |
//! | `emit` | A vector program | IR |
//! | `lanewise` | Generic vector IR | The same in Helium's instructions, by way of a region |
//! | `pack` | Straight-line IR | Generic vector IR, for statements that are alike |
//! | `report` | A plan | Remarks, and the text of each stage |
//! | `evaluate` | A region or a program, and inputs | Its results, for tests |

mod depend;
mod emit;
#[cfg(test)]
mod evaluate;
mod expr;
mod jam;
mod lanewise;
mod lift;
mod lower;
mod pack;
mod plan;
mod prepare;
mod price;
mod region;
mod report;
mod transform;

pub use prepare::inline::Callees;
pub use price::{BlockPrice, Pricer};
pub use report::Stage;

use depend::SecondCopy;
use heliac_analysis::{Loop, LoopForest};
use heliac_ir::{Block, FnFlags, Function, Origin, UnrollHint};
use heliac_opt::{Context, Remark, RemarkKind, canonical};
use lift::Source;
use plan::{Choice, Machine, Planner, Version, Versions};
use region::refusal::Refusal;
use std::cell::RefCell;

/// The pass `vectorize`, for one function.
#[derive(Default)]
pub struct Vectorizer<'a> {
    /// The back end, if it is to choose among the best plans.
    pub pricer: Option<&'a dyn Pricer>,
    /// The functions that may be inlined into a loop.
    pub callees: Option<&'a Callees>,
    /// Check each region and each vector program.
    pub verify: bool,
    pub printed_stages: Vec<Stage>,
    /// The text of those stages, for each nest that was vectorised.
    pub printed: RefCell<Vec<(Stage, String)>>,
}

impl heliac_opt::Vectorizer for Vectorizer<'_> {
    fn run(&self, func: &mut Function, cx: &mut Context) {
        let Some(unit) = cx.target.vector_unit() else { return };
        if !cx.options.vectorize || func.signature.attrs.flags.contains(FnFlags::STRICTFP) {
            return;
        }
        let mut forest = LoopForest::new(func);
        if forest.roots().next().is_none() {
            return;
        }
        if !func.may_add_vectors() {
            for lp in forest.loops().filter(|&lp| forest.is_innermost(lp)) {
                let refusal = Refusal::UnitMayBeOff;
                cx.missed(func, forest.origin(func, lp), format_args!("not vectorised: {refusal}"));
            }
            return;
        }
        if unit.is_helium && prepare::blocks::expand(func, &forest, cx) {
            forest = canonical::closed_loops(func);
        }
        prepare::simplify_variables(func, &forest, cx.scope);
        let machine = (unit, self.pricer.filter(|_| unit.is_helium));
        let mut forest = plan::split_loops(func, forest, cx, machine);
        let none = Callees::default();
        let mut versions = Versions::new(machine, self.callees.unwrap_or(&none));
        while let Some(mut version) = versions.next(func, &forest, cx) {
            let origin = forest.headed_by(version.original).map(|lp| forest.origin(func, lp));
            let Version { func: tried, forest: loops, choices, fixes_stride, .. } = &mut version;
            let packs_better =
                |choice: &Choice| pack::does_better(tried, loops, choice, cx, machine);
            if !(*fixes_stride && choices.iter().any(packs_better))
                && func.decisions.allow("made a version of a nest", origin.unwrap_or_default())
            {
                *func = self.with_version(version, cx, machine);
                forest = canonical::closed_loops(func);
            }
        }
        self.vectorise_nests(func, &forest, cx, machine, &versions.refusals);
    }

    fn pack(&self, func: &mut Function, cx: &mut Context) {
        if let Some(unit) = cx.target.vector_unit() {
            pack::run(func, cx, (unit, self.pricer));
        }
    }

    fn jam(
        &self,
        func: &mut Function,
        forest: &LoopForest,
        outer: Loop,
        copies: u32,
        cx: &Context,
    ) -> Result<bool, String> {
        let (region, program) = Source::with(func, forest, cx.module, |source| {
            jam::program(source, outer, copies, cx)
        })?;
        let is_allowed = func.decisions.allow("jammed a nest", region.root().origin);
        if is_allowed {
            emit::emit(func, &region, &program);
        }
        Ok(is_allowed)
    }

    fn lower_generic(&self, func: &mut Function, cx: &mut Context) {
        lanewise::lower_source(func, cx);
    }
}

impl Vectorizer<'_> {
    fn vectorise_nests(
        &self,
        func: &mut Function,
        forest: &LoopForest,
        cx: &mut Context,
        machine: Machine,
        when_rewritten: &[(Origin, Refusal)],
    ) {
        let outcome = Source::with(func, forest, cx.module, |source| {
            Planner::new(source, cx, machine).run(forest.roots())
        });
        for (origin, own) in outcome.refusals {
            let refusal =
                when_rewritten.iter().find(|one| one.0 == origin).map_or(own, |one| one.1);
            cx.missed(func, origin, format_args!("not vectorised: {refusal}"));
        }
        let mut choices = outcome.choices;
        choices.retain(|choice| !pack::does_better(func, forest, choice, cx, machine));
        if !choices.is_empty() {
            self.emit_choices(func, forest, cx, machine, choices, "");
            heliac_opt::cleanup::clean_up(func, cx.module);
        }
    }

    /// The function with a version's vector code. Its failed checks lead to the nest that it was
    /// copied from, unless the copy has more to offer.
    fn with_version(&self, version: Version, cx: &mut Context, machine: Machine) -> Function {
        let Version { mut func, forest, copy, header, original, choices, description, .. } =
            version;
        let is_about_call = |remark: &Remark| {
            remark.pass == "explain-calls" && version.inlined.contains(&remark.origin)
        };
        cx.remarks.retain(|remark| !is_about_call(remark));
        if let Some(root) = forest.headed_by(header).filter(|_| choices.is_empty()) {
            cx.passed(&func, forest.origin(&func, root), format_args!("made {description}"));
        }
        cx.has_guarded_versions |= !version.is_last;
        if version.is_last {
            keep_scalar(&mut func, &forest, original);
            heliac_opt::expect::put_behind_guard(&mut func, &forest, original);
        }
        let is_spent = |choice: &Choice| {
            choice.region.boundary.header == header
                && choice.program.handover.is_none()
                && !(version.is_last && choice.safety.second_copy().is_some())
        };
        match <[Choice; 1]>::try_from(choices) {
            Ok([choice]) if is_spent(&choice) => {
                self.inspect(&func, &forest, cx, std::slice::from_ref(&choice));
                let fallback = emit::emit(&mut func, &choice.region, &choice.program);
                func.remove_incoming(header, fallback);
                func.retarget(fallback, header, copy.way_round(&func));
                report::report(&func, cx, choice, &description);
            }
            choices => {
                let choices = choices.map_or_else(|all| all, Vec::from);
                self.emit_choices(&mut func, &forest, cx, machine, choices, &description);
            }
        }
        copy.settle(&mut func);
        heliac_opt::cleanup::clean_up(&mut func, cx.module);
        func
    }

    fn emit_choices(
        &self,
        func: &mut Function,
        forest: &LoopForest,
        cx: &mut Context,
        machine: Machine,
        choices: Vec<Choice>,
        version: &str,
    ) {
        self.inspect(func, forest, cx, &choices);
        let mut doubted = Vec::new();
        for choice in choices {
            if func.decisions.allow("vectorised a nest", choice.region.root().origin) {
                let header = choice.region.boundary.header;
                match choice.safety.second_copy().filter(|_| choice.program.handover.is_none()) {
                    Some(purpose) => doubted.push((header, purpose)),
                    None => keep_scalar(func, forest, header),
                }
                heliac_opt::expect::put_behind_guard(func, forest, header);
                emit::emit(func, &choice.region, &choice.program);
                report::report(func, cx, choice, version);
            }
        }
        if !doubted.is_empty() {
            self.vectorise_copies(func, cx, machine, &doubted);
        }
    }

    /// Vectorises in a simpler way the scalar copies that doubtful checks lead to. The rows that an
    /// overlap-add updates do meet, which rules out jamming them but not running along each. A loop
    /// that works in place cannot be run again after a flush, but can be resumed.
    fn vectorise_copies(
        &self,
        func: &mut Function,
        cx: &mut Context,
        machine: Machine,
        copies: &[(Block, SecondCopy)],
    ) {
        let forest = canonical::closed_loops(func);
        let choices = Source::with(func, &forest, cx.module, |source| {
            let choose = |&(header, purpose): &(Block, SecondCopy)| {
                let root = forest.headed_by(header).into_iter();
                Planner::new(source, cx, machine).for_second_copy(purpose).run(root).choices
            };
            copies.iter().flat_map(choose).collect::<Vec<Choice>>()
        });
        self.inspect(func, &forest, cx, &choices);
        copies.iter().for_each(|&(header, _)| keep_scalar(func, &forest, header));
        for Choice { region, plan, program, .. } in choices {
            let origin = region.root().origin;
            if func.decisions.allow("vectorised a second copy of a nest", origin) {
                heliac_opt::expect::put_behind_guard(func, &forest, region.boundary.header);
                emit::emit(func, &region, &program);
                let plan = plan.display(&region);
                let text = format!("where parts of one array meet, a second copy runs: {plan}");
                cx.remark(RemarkKind::Analysis, func, origin, text);
            }
        }
    }

    /// Verifies and prints choices, as far as that is asked for.
    fn inspect(&self, func: &Function, forest: &LoopForest, cx: &Context, choices: &[Choice]) {
        for choice in choices {
            if self.verify {
                if let Err(fault) = choice.region.verify(&choice.graph) {
                    panic!("a region is malformed: {fault}");
                }
                if let Err(fault) = heliac_ir::verify_function(&choice.program.func) {
                    panic!("a vector program is malformed: {fault}");
                }
            }
            for &stage in &self.printed_stages {
                let text = |source: &Source| report::stage_text(stage, source, choice);
                self.printed
                    .borrow_mut()
                    .push((stage, Source::with(func, forest, cx.module, text)));
            }
        }
    }
}

/// Keeps later passes from growing the nest at `header`, which is to be a scalar copy.
fn keep_scalar(func: &mut Function, forest: &LoopForest, header: Block) {
    let Some(root) = forest.headed_by(header) else { return };
    let is_busy = heliac_opt::expect::often_fails_guard(func, forest, root);
    for lp in forest.loops().filter(|&lp| forest.contains_loop(root, lp)) {
        let latch = forest.latch(func, lp).expect("the nest is canonical");
        let hints = func.details_mut(func.terminator(latch)).loop_hints.get_or_insert_default();
        (hints.vectorized, hints.unroll) =
            (true, if is_busy { hints.unroll } else { UnrollHint::Disable });
    }
}

#[cfg(test)]
mod tests {
    use std::path::{Path, PathBuf};

    fn sources(path: PathBuf) -> Vec<PathBuf> {
        match path.read_dir() {
            Ok(folder) => folder.flat_map(|entry| sources(entry.unwrap().path())).collect(),
            Err(_) => vec![path],
        }
    }

    #[test]
    fn a_stage_uses_only_those_above_it() {
        let rows = include_str!("lib.rs").lines().filter_map(|line| line.strip_prefix("//! | `"));
        let stages: Vec<&str> = rows.filter_map(|row| row.split('`').next()).collect();
        let root = Path::new(concat!(env!("CARGO_MANIFEST_DIR"), "/src"));
        for path in sources(root.into()) {
            let own = path.strip_prefix(root).unwrap().with_extension("");
            if own == Path::new("lib") || own.ends_with("tests") {
                continue;
            }
            let rank = stages.iter().position(|stage| own.starts_with(stage));
            let allowed = &stages[..=rank.expect("the table has every stage")];
            let text = std::fs::read_to_string(&path).unwrap();
            let code = text.lines().filter(|line| !line.trim_start().starts_with("//"));
            for used in code.flat_map(|line| line.split("crate::").skip(1)) {
                let is_allowed = allowed.contains(&used.split([':', ';']).next().unwrap());
                assert!(is_allowed, "{} uses {used}", path.display());
            }
        }
    }
}
