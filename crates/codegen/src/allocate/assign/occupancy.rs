//! Which group holds one unit of the register file, at each position.

const USUAL_RANGES: usize = 64;

#[derive(Clone, Copy)]
pub struct Held {
    start: u32,
    pub end: u32,
    pub group: u32,
}

/// In the order of their starts.
#[derive(Clone, Default)]
pub struct Occupancy(Vec<Held>);

impl Occupancy {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn insert(&mut self, start: u32, end: u32, group: usize) {
        let new = Held { start, end, group: group as u32 };
        if self.0.is_empty() {
            self.0.reserve(USUAL_RANGES);
        }
        match self.0.binary_search_by_key(&start, |held| held.start) {
            Ok(place) => self.0[place] = new,
            Err(place) => self.0.insert(place, new),
        }
    }

    pub fn remove(&mut self, start: u32) {
        if let Ok(place) = self.0.binary_search_by_key(&start, |held| held.start) {
            self.0.remove(place);
        }
    }

    /// The ranges that start before `position`, the last first.
    pub fn before(&self, position: u32) -> impl Iterator<Item = &Held> {
        self.0[..self.0.partition_point(|held| held.start < position)].iter().rev()
    }
}
