//! Why a function could not be compiled.

use heliac_ir::Origin;

#[derive(Clone, PartialEq, Eq, Debug, thiserror::Error)]
pub enum Error {
    /// The input holds something that heliac does not compile. `what` names it.
    #[error("{what} is not supported")]
    Unsupported { what: String, origin: Origin },
    /// The input is wrong, such as inline assembly whose operands cannot be met.
    #[error("{message}")]
    Invalid { message: String, origin: Origin },
    /// A check of heliac's own work failed.
    #[error("{message}")]
    Internal { pass: &'static str, message: String },
}

impl Error {
    pub fn unsupported(what: impl Into<String>, origin: Origin) -> Self {
        Self::Unsupported { what: what.into(), origin }
    }

    pub fn invalid(message: impl Into<String>, origin: Origin) -> Self {
        Self::Invalid { message: message.into(), origin }
    }
}
