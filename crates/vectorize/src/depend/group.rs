//! Accesses that lie at constant distances from each other, and so are tested together.

use crate::expr::{AccessId, Graph, Poly};
use crate::region::{Access, RegionLoop};

#[derive(Clone, Copy)]
pub struct Member<'a> {
    pub id: AccessId,
    pub access: &'a Access,
    /// Its place in its body, and how many inner loops come before it there.
    pub place: usize,
    pub run: usize,
}

impl Member<'_> {
    pub fn start(&self) -> i64 {
        self.access.address.constant()
    }

    pub fn end(&self) -> i64 {
        self.start() + self.access.bytes()
    }

    /// Whether it overlaps `other` when that lies `shift` bytes further on.
    pub fn overlaps(&self, other: &Self, shift: i64) -> bool {
        self.start() < other.end() + shift && other.start() + shift < self.end()
    }
}

/// The loads, or the stores, of one body that lie at constant distances from each other.
pub struct Group<'a> {
    pub path: Vec<&'a RegionLoop>,
    /// The address, but for each member's constant.
    pub address: Poly,
    pub members: Vec<Member<'a>>,
    /// Its loop may be left before its count is reached.
    pub may_be_cut_short: bool,
}

impl<'a> Group<'a> {
    pub fn first(&self) -> &Access {
        self.members[0].access
    }

    pub fn body(&self) -> Option<heliac_ir::Block> {
        self.path.last().map(|lp| lp.header)
    }

    pub fn bounds(&self) -> (i64, i64) {
        let starts = self.members.iter().map(Member::start);
        (starts.min().unwrap_or(0), self.members.iter().map(Member::end).max().unwrap_or(0))
    }

    pub fn pairs<'b>(
        &'b self,
        other: &'b Self,
    ) -> impl Iterator<Item = (Member<'a>, Member<'a>)> + 'b {
        self.members.iter().flat_map(|&a| other.members.iter().map(move |&b| (a, b)))
    }

    /// Whether it is reached in every iteration of its loops, or else in none. It then lies in one
    /// object, whose size keeps sums of its strides from wrapping.
    pub fn is_regular(&self, graph: &Graph) -> bool {
        let mut masks = self.members.iter().map(|member| member.access.mask);
        !self.may_be_cut_short
            && (masks.clone().any(|mask| mask == Graph::TRUE)
                || masks.all(|mask| graph.depth(mask) == 0))
            && self.path.iter().all(|lp| graph.depth(lp.guard) == 0)
    }

    pub fn left_loop(&self) -> bool {
        self.members.iter().any(|member| member.access.left_loop)
    }
}
