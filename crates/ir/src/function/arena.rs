//! A list whose copies have room to grow. A function is copied in order to be changed, and the
//! first thing added to a full list would move all of it again.

use std::ops::{Deref, DerefMut};

#[derive(Debug)]
pub(super) struct Arena<T>(Vec<T>);

impl<T> Default for Arena<T> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<T: Clone> Clone for Arena<T> {
    fn clone(&self) -> Self {
        let mut items = Vec::with_capacity(2 * self.len());
        items.extend_from_slice(self);
        Self(items)
    }
}

impl<T> Deref for Arena<T> {
    type Target = Vec<T>;

    fn deref(&self) -> &Vec<T> {
        &self.0
    }
}

impl<T> DerefMut for Arena<T> {
    fn deref_mut(&mut self) -> &mut Vec<T> {
        &mut self.0
    }
}
