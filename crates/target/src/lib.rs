//! The target model.
//!
//! This crate is internal to heliac and has no stable interface.

mod access;
mod arm;
mod cost;
mod hexagon;
mod model;
mod select;
mod subtarget;
mod transfer;
mod tuning;
mod unrolling;

pub use access::{Access, AccessKind, Address, AddressingMode, Indexing};
pub use arm::{ArmModel, immediates};
pub use cost::{CostKind, plain_cost};
pub use hexagon::HexagonModel;
pub use model::*;
pub use select::{TargetError, unknown_name};
pub use subtarget::{Core, Features, Subtarget};
pub use transfer::{Transfer, TransferKind};
pub use tuning::Tuning;
pub use unrolling::{LoopTraits, Unrolling};

/// The built-in model of a subtarget.
pub fn model_for(subtarget: Subtarget) -> Box<dyn TargetModel> {
    match subtarget.core {
        Core::Hexagon => Box::new(HexagonModel::new(subtarget)),
        _ => Box::new(ArmModel::new(subtarget)),
    }
}
