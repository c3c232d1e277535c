//! The search for an order of a dependence graph in which few registers are live.

use heliac_ir::Value;
use rustc_hash::FxHashSet;

const WORDS: usize = 5;
pub(super) const MAX_NODES: usize = 64 * WORDS;
/// How many beginnings of each length the search keeps.
const WIDTH: usize = 24;

#[derive(Clone, Copy, PartialEq, Eq, Hash, Default)]
pub(super) struct Set([u64; WORDS]);

impl Set {
    pub fn add(&mut self, member: usize) {
        self.0[member / 64] |= 1 << (member % 64);
    }

    pub fn has(&self, member: usize) -> bool {
        self.0[member / 64] >> (member % 64) & 1 == 1
    }

    pub fn join(&mut self, other: &Self) {
        self.0.iter_mut().zip(other.0).for_each(|(own, other)| *own |= other);
    }

    fn remove(&mut self, member: usize) {
        self.0[member / 64] &= !(1 << (member % 64));
    }

    /// The least member that is `from` or more.
    fn first_from(&self, from: usize) -> Option<usize> {
        (from / 64..WORDS).find_map(|word| {
            let skipped = from.saturating_sub(64 * word);
            let rest = self.0[word] >> skipped << skipped;
            (rest != 0).then(|| 64 * word + rest.trailing_zeros() as usize)
        })
    }

    fn members(self) -> impl Iterator<Item = usize> {
        std::iter::successors(self.first_from(0), move |&member| self.first_from(member + 1))
    }

    fn len(&self) -> u32 {
        self.0.iter().map(|word| word.count_ones()).sum()
    }

    fn is_within(&self, other: &Self) -> bool {
        self.0.iter().zip(other.0).all(|(own, other)| own & !other == 0)
    }
}

/// An instruction that has a place of its own. The others go just before their first user.
pub(super) struct Node {
    pub inst: Value,
    pub after: Set,
    /// The nodes whose registers it reads, and those that read its own.
    pub reads: Vec<usize>,
    pub readers: Set,
    pub registers: u32,
    pub outlives: bool,
}

/// Some nodes that have run, and the registers that this took.
#[derive(Clone, Copy, Default)]
pub(super) struct Beginning {
    done: Set,
    pub live: u32,
    pub most: u32,
    /// The squares of what was lacking at each instruction.
    pub cost: u32,
}

impl Beginning {
    /// The registers that are free again once `node` has run.
    fn freed_by(&self, nodes: &[Node], node: usize) -> u32 {
        let mut done = self.done;
        done.add(node);
        let read = nodes[node].reads.iter().map(|&read| &nodes[read]);
        read.filter(|one| !one.outlives && one.readers.is_within(&done))
            .map(|one| one.registers)
            .sum()
    }

    pub fn run(&mut self, nodes: &[Node], node: usize, free: u32) {
        self.live = self.live + nodes[node].registers - self.freed_by(nodes, node);
        self.most = self.most.max(self.live);
        self.cost += self.live.saturating_sub(free).pow(2);
        self.done.add(node);
    }

    fn is_ready(&self, nodes: &[Node], node: usize) -> bool {
        !self.done.has(node) && nodes[node].after.is_within(&self.done)
    }
}

pub(super) struct Order {
    pub nodes: Vec<usize>,
    pub usage: Beginning,
}

/// A beam is drawn to what is cheap at first, and may leave that half done while it does the costly
/// part. So a second search loads nothing while anything else is ready, and starts on the costly part.
pub(super) fn best_order(nodes: &[Node], free: u32) -> Order {
    let mut beam = Beam { nodes, free, affected: affected(nodes), trail: Vec::new() };
    let open = beam.search(|ready| ready);
    if open.usage.most <= free + 2 {
        return open;
    }
    let ranks = largest_first(nodes);
    let frugal = beam.search(|ready| {
        let (mut rest, mut first) = (ready, Set::default());
        let sources = || ready.members().filter(|&node| nodes[node].reads.is_empty());
        sources().for_each(|node| rest.remove(node));
        sources().min_by_key(|&node| ranks[node]).into_iter().for_each(|node| first.add(node));
        if rest.len() == 0 { first } else { rest }
    });
    if frugal.usage.cost < open.usage.cost { frugal } else { open }
}

/// For each node, those that its running can make ready, or the last readers of a register.
fn affected(nodes: &[Node]) -> Vec<Set> {
    let mut affected = vec![Set::default(); nodes.len()];
    for (index, node) in nodes.iter().enumerate() {
        let mut indirect = Set::default();
        node.after.members().for_each(|earlier| indirect.join(&nodes[earlier].after));
        let direct = node.after.members().filter(|&earlier| !indirect.has(earlier));
        direct.for_each(|earlier| affected[earlier].add(index));
        node.reads.iter().for_each(|&read| affected[index].join(&nodes[read].readers));
    }
    affected
}

/// The place of each node in a walk from the results that takes the operand with most behind it first.
fn largest_first(nodes: &[Node]) -> Vec<usize> {
    let (mut ranks, mut next) = (vec![usize::MAX; nodes.len()], 0);
    let is_result = |&node: &usize| nodes[node].readers.len() == 0;
    let mut pending: Vec<usize> = (0..nodes.len()).rev().filter(is_result).collect();
    while let Some(node) = pending.pop() {
        if ranks[node] == usize::MAX {
            (ranks[node], next) = (next, next + 1);
            let mut operands = nodes[node].reads.clone();
            operands.sort_by_key(|&operand| nodes[operand].after.len());
            pending.extend(operands);
        }
    }
    ranks
}

struct Beam<'a> {
    nodes: &'a [Node],
    free: u32,
    affected: Vec<Set>,
    /// Each node that some beginning has run, with the place here of the one that it ran before.
    trail: Vec<(u16, Option<u32>)>,
}

#[derive(Clone, Copy, Default)]
struct State {
    usage: Beginning,
    ready: Set,
    /// Its last node's place in the trail.
    last: Option<u32>,
}

impl Beam<'_> {
    fn run(&mut self, state: &mut State, node: usize) {
        state.usage.run(self.nodes, node, self.free);
        state.ready.remove(node);
        for other in self.affected[node].members() {
            if state.usage.is_ready(self.nodes, other) {
                state.ready.add(other);
            }
        }
        self.trail.push((node as u16, state.last));
        state.last = Some(self.trail.len() as u32 - 1);
    }

    /// Runs `node`, and then whatever takes no more registers than it frees, which can do no harm.
    fn extended(&mut self, mut state: State, node: usize) -> State {
        let mut doubtful = if state.last.is_none() { state.ready } else { Set::default() };
        self.run(&mut state, node);
        doubtful.join(&self.affected[node]);
        let mut from = 0;
        while let Some(next) = doubtful.first_from(from).or(doubtful.first_from(0)) {
            doubtful.remove(next);
            from = next + 1;
            if state.ready.has(next)
                && self.nodes[next].registers <= state.usage.freed_by(self.nodes, next)
            {
                self.run(&mut state, next);
                doubtful.join(&self.affected[next]);
            }
        }
        state
    }

    /// `choices` picks from the nodes that are ready.
    fn search(&mut self, choices: impl Fn(Set) -> Set) -> Order {
        let (count, mut first) = (self.nodes.len(), State::default());
        for node in (0..count).filter(|&node| self.nodes[node].after.len() == 0) {
            first.ready.add(node);
        }
        let mut by_length: Vec<Vec<State>> = vec![Vec::new(); count + 1];
        by_length[0].push(first);
        for length in 0..count {
            let (all, mut seen) = (std::mem::take(&mut by_length[length]), FxHashSet::default());
            let mut kept: Vec<&State> = all.iter().collect();
            kept.sort_by_key(|one| (one.usage.cost + 2 * one.usage.live.pow(2), one.usage.most));
            for &from in kept.into_iter().filter(|one| seen.insert(one.usage.done)).take(WIDTH) {
                for node in choices(from.ready).members() {
                    let next = self.extended(from, node);
                    by_length[next.usage.done.len() as usize].push(next);
                }
            }
        }
        let whole = by_length.pop().into_iter().flatten();
        let best = whole.min_by_key(|one| one.usage.cost).expect("the given order is one");
        let places = std::iter::successors(best.last, |&place| self.trail[place as usize].1);
        let mut nodes: Vec<usize> = places.map(|at| self.trail[at as usize].0.into()).collect();
        nodes.reverse();
        self.trail.clear();
        Order { nodes, usage: best.usage }
    }
}
