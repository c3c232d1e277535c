//! The middle IR: LLVM's instructions and semantics, in index-based arenas.
//!
//! A [`Function`] is self-contained. It names globals by [`Symbol`] and holds interned types, so
//! passes edit functions in parallel while they share one read-only [`ModuleInfo`].
//!
//! This crate is internal to heliac and has no stable interface.

mod attributes;
mod block_routines;
mod builder;
mod constant;
mod decisions;
mod exceptions;
mod function;
mod inst;
mod intrinsics;
mod keywords;
mod metadata;
mod module;
mod print;
mod profile;
mod read;
mod symbol;
mod table;
mod types;
mod variables;
mod verify;

pub use attributes::*;
pub use builder::*;
pub use constant::*;
pub use decisions::*;
pub use exceptions::{CaughtType, Clause, Handler};
pub use function::*;
pub use inst::*;
pub use internment::Intern;
pub use intrinsics::*;
pub use metadata::*;
pub use module::*;
pub use print::{print_function, print_module};
pub use profile::*;
pub use read::{ReadError, read_module, split_expression};
pub use symbol::*;
pub use table::*;
pub use types::*;
pub use variables::{
    Aside, Binding, Copies, Derivation, Input, StateId, Sum, Variable, VariableId, Variables,
    Viewpoint,
};
pub use verify::{VerifyError, verify_function, verify_module};
