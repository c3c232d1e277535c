//! The target model.
//!
//! This crate is internal to heliac and has no stable interface.

mod access;
mod arm;
mod model;
mod select;
mod subtarget;

pub use access::{Access, AccessKind, Address, AddressingMode, Indexing};
pub use arm::{ArmModel, immediates};
pub use model::*;
pub use select::{TargetError, unknown_name};
pub use subtarget::{Core, Features, Subtarget};

/// The built-in model of a subtarget.
pub fn model_for(subtarget: Subtarget) -> Box<dyn TargetModel> {
    Box::new(ArmModel::new(subtarget))
}
