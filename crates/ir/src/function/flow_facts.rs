//! What analyses have found from the edges between blocks. It is kept until an edge changes, so
//! passes can ask for the dominators and the loops as often as they like.

use super::Function;
use std::any::Any;
use std::sync::{Arc, OnceLock};

/// One place for each type that is kept.
pub(super) type FlowFacts = [OnceLock<Arc<dyn Any + Send + Sync>>; 3];

impl Function {
    /// The fact of this type, if no edge has changed since it was remembered.
    pub fn recall<T: Any + Send + Sync>(&self) -> Option<Arc<T>> {
        let known = self.flow_facts.iter().map_while(OnceLock::get).find(|fact| fact.is::<T>())?;
        known.clone().downcast().ok()
    }

    /// Keeps a fact that follows from the blocks and their terminators alone.
    pub fn remember<T: Any + Send + Sync>(&self, fact: T) -> Arc<T> {
        let fact = Arc::new(fact);
        if let Some(free) = self.flow_facts.iter().find(|place| place.get().is_none()) {
            _ = free.set(fact.clone());
        }
        fact
    }

    pub(super) fn forget_flow(&mut self) {
        self.flow_facts = FlowFacts::default();
    }
}
