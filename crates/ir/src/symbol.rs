//! Interned names.

use internment::Intern;
use std::fmt;

/// An interned string, such as the name of a global. Equality takes constant time, and the order
/// is that of the text, so sorting is deterministic.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Symbol(Intern<String>);

impl Symbol {
    pub fn new(text: &str) -> Self {
        Self(Intern::from_ref(text))
    }

    pub fn as_str(self) -> &'static str {
        self.0.as_ref().as_str()
    }
}

impl From<&str> for Symbol {
    fn from(text: &str) -> Self {
        Self::new(text)
    }
}

impl fmt::Display for Symbol {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.as_str())
    }
}

impl fmt::Debug for Symbol {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(self.as_str(), f)
    }
}
