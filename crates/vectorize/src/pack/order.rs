//! The order of a segment once packs have replaced some of its instructions.
//!
//! What stays scalar keeps its order, as far as it can. A store is made where its last lane was,
//! and any other pack just before its first user, which keeps few vectors alive.

use super::addresses::plain_access;
use super::graph::{Graph, PackId, Shape};
use super::segments::SegmentId;
use heliac_ir::{Op, Table, Value};
use rustc_hash::FxHashMap;
use std::collections::BTreeMap;

#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub enum Step {
    Scalar(Value),
    Vector(PackId),
    /// Clearing the flags that note a flush, and testing them.
    ClearFlags,
    TestFlags,
}

/// The steps of each segment that has a pack.
pub type Schedule = BTreeMap<SegmentId, Vec<Step>>;

struct Scheduler<'a> {
    graph: &'a Graph<'a>,
    is_kept: &'a Table<PackId, bool>,
    segment: SegmentId,
    /// The packs that read what each load does.
    readers: FxHashMap<Value, Vec<PackId>>,
    /// `false` while a step waits for those before it.
    is_done: FxHashMap<Step, bool>,
    steps: Vec<Step>,
}

/// `None` if two packs must each come before the other.
pub fn schedule(
    graph: &Graph,
    packs: &[PackId],
    is_kept: &Table<PackId, bool>,
) -> Option<Schedule> {
    let mut by_segment: BTreeMap<SegmentId, Vec<PackId>> = BTreeMap::new();
    for &id in packs.iter().filter(|&&id| !matches!(graph.get(id).shape, Shape::Phi(_))) {
        by_segment.entry(graph.get(id).segment).or_default().push(id);
    }
    let order = |(segment, packs): (SegmentId, Vec<PackId>)| {
        let (readers, is_done, steps) = Default::default();
        let scheduler = Scheduler { graph, is_kept, segment, readers, is_done, steps };
        Some((segment, scheduler.run(&packs)?))
    };
    by_segment.into_iter().map(order).collect()
}

impl Scheduler<'_> {
    fn run(mut self, packs: &[PackId]) -> Option<Vec<Step>> {
        let (graph, func) = (self.graph, &*self.graph.func);
        for &id in packs.iter().filter(|&&id| matches!(graph.get(id).shape, Shape::Load(_))) {
            for &load in &graph.get(id).lanes {
                self.readers.entry(load).or_default().push(id);
            }
        }
        if graph.may_flush_in(packs) {
            self.compute_first(packs)?;
        }
        let insts = &graph.segments.get(self.segment).insts;
        for &inst in insts {
            match self.owner(inst).map(|id| (id, graph.get(id))) {
                Some((id, pack)) => {
                    let last = pack.replaced.iter().max_by_key(|&&at| graph.segments.position(at));
                    let is_root = matches!(pack.shape, Shape::Store(_) | Shape::Reduction(_));
                    if is_root && last == Some(&inst) {
                        self.visit(Step::Vector(id))?;
                    }
                }
                None if matches!(func.op(inst), Some(Op::Load(_)))
                    && func.users(inst).iter().all(|&user| self.owner(user).is_some()) => {}
                None => self.visit(Step::Scalar(inst))?,
            }
        }
        for &id in packs {
            self.visit(Step::Vector(id))?;
        }
        for &inst in insts {
            if self.owner(inst).is_none() {
                self.visit(Step::Scalar(inst))?;
            }
        }
        Some(self.steps)
    }

    /// Puts all arithmetic between the steps of a guard. That must be work that can be done again,
    /// and that cannot fault because of a flush.
    fn compute_first(&mut self, packs: &[PackId]) -> Option<()> {
        let (graph, func) = (self.graph, &*self.graph.func);
        let stores = |id: &&PackId| matches!(graph.get(**id).shape, Shape::Store(_));
        self.steps.push(Step::ClearFlags);
        for &id in packs.iter().filter(|id| !stores(id)) {
            self.visit(Step::Vector(id))?;
        }
        let replaced: Vec<Value> =
            packs.iter().flat_map(|&id| graph.get(id).replaced.clone()).collect();
        let is_harmless = |inst: Value| {
            heliac_opt::cleanup::is_speculatable(func, inst)
                || !func.inst(inst).has_side_effects() && graph.are_independent(&[inst], &replaced)
        };
        let is_safe = |step: &Step| match *step {
            Step::Scalar(inst) => is_harmless(inst),
            Step::Vector(id) => graph
                .get(id)
                .lanes
                .iter()
                .all(|&lane| plain_access(func, lane).is_none() || is_harmless(lane)),
            _ => true,
        };
        self.steps.iter().all(is_safe).then(|| self.steps.push(Step::TestFlags))
    }

    fn owner(&self, inst: Value) -> Option<PackId> {
        self.graph.owners[inst].filter(|&id| self.is_kept[id])
    }

    /// Adds a step after all that it needs.
    fn visit(&mut self, step: Step) -> Option<()> {
        let mut pending = vec![(step, false)];
        while let Some((step, is_ready)) = pending.pop() {
            match self.is_done.get(&step) {
                _ if is_ready => {
                    self.is_done.insert(step, true);
                    self.steps.push(step);
                }
                Some(true) => {}
                Some(false) => return None,
                None => {
                    self.is_done.insert(step, false);
                    pending.push((step, true));
                    pending.extend(self.needs(step).into_iter().rev().map(|step| (step, false)));
                }
            }
        }
        Some(())
    }

    fn needs(&self, step: Step) -> Vec<Step> {
        let (graph, func) = (self.graph, &*self.graph.func);
        let mut needs = Vec::new();
        let maker = |value: Value| {
            let step = self.owner(value).map_or(Step::Scalar(value), Step::Vector);
            (graph.segments.of(value) == Some(self.segment)).then_some(step)
        };
        let accesses = match step {
            Step::ClearFlags | Step::TestFlags => Vec::new(),
            Step::Scalar(inst) => {
                needs.extend(func.args(inst).iter().filter_map(|&arg| maker(arg)));
                vec![inst]
            }
            Step::Vector(id) => {
                let pack = graph.get(id);
                for &id in &pack.operands {
                    let operand = graph.get(id);
                    if !self.is_kept[id] {
                        needs.extend(operand.lanes.iter().filter_map(|&lane| maker(lane)));
                    } else if operand.segment == self.segment
                        && !matches!(operand.shape, Shape::Phi(_))
                    {
                        needs.push(Step::Vector(id));
                    }
                }
                match &pack.shape {
                    Shape::Reduction(reduction) => {
                        needs.extend(reduction.rest.iter().filter_map(|term| maker(term.0)));
                        Vec::new()
                    }
                    Shape::Load(_) | Shape::Store(_) => {
                        let pointer = |&access: &Value| maker(plain_access(func, access)?.1);
                        needs.extend(pack.lanes.iter().filter_map(pointer));
                        pack.lanes.clone()
                    }
                    _ => Vec::new(),
                }
            }
        };
        for &earlier in accesses.iter().flat_map(|&at| graph.segments.accesses_before(func, at)) {
            needs.extend(maker(earlier));
            needs.extend(
                self.readers.get(&earlier).into_iter().flatten().map(|&id| Step::Vector(id)),
            );
        }
        needs
    }
}
