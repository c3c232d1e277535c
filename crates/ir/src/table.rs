//! Typed indices, and side tables keyed by them.

use std::marker::PhantomData;
use std::ops::{Index, IndexMut};

/// An index into an arena.
pub trait Id: Copy {
    fn from_index(index: usize) -> Self;
    fn index(self) -> usize;
}

/// Declares an [`Id`] type that prints as a prefix and its number.
#[macro_export]
macro_rules! id_type {
    ($(#[$doc:meta])* $name:ident, $prefix:literal) => {
        $(#[$doc])*
        #[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
        pub struct $name(pub u32);

        impl $crate::Id for $name {
            #[inline]
            fn from_index(index: usize) -> Self {
                Self(index as u32)
            }

            #[inline]
            fn index(self) -> usize {
                self.0 as usize
            }
        }

        impl std::fmt::Debug for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                write!(f, concat!($prefix, "{}"), self.0)
            }
        }
    };
}

/// A dense map in which every key that was never written holds the default value.
#[derive(Clone, Debug)]
pub struct Table<K, V> {
    values: Vec<V>,
    default: V,
    key: PhantomData<K>,
}

impl<K: Id, V: Clone> Table<K, V> {
    pub fn filled_with(default: V) -> Self {
        Self { values: Vec::new(), default, key: PhantomData }
    }

    /// A table that need not grow for keys below `count`.
    pub fn sized(count: usize, default: V) -> Self {
        Self { values: vec![default.clone(); count], default, key: PhantomData }
    }

    #[cold]
    fn grow_to(&mut self, index: usize) {
        self.values.resize((index + 1).max(2 * self.values.len()).max(64), self.default.clone());
    }
}

impl<K: Id, V: Clone + Default> Default for Table<K, V> {
    fn default() -> Self {
        Self::filled_with(V::default())
    }
}

impl<K: Id, V: Clone> Index<K> for Table<K, V> {
    type Output = V;

    #[inline]
    fn index(&self, key: K) -> &V {
        self.values.get(key.index()).unwrap_or(&self.default)
    }
}

impl<K: Id, V: Clone> IndexMut<K> for Table<K, V> {
    #[inline]
    fn index_mut(&mut self, key: K) -> &mut V {
        if key.index() >= self.values.len() {
            self.grow_to(key.index());
        }
        &mut self.values[key.index()]
    }
}
