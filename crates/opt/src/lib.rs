//! Passes over the middle IR.
//!
//! This crate is internal to heliac and has no stable interface.

mod builtins;
pub mod calls;
pub mod canonical;
pub mod cleanup;
pub mod collisions;
mod combine;
mod comments;
mod compares;
mod context;
mod distribute;
mod exact_floats;
pub mod expand;
pub mod expect;
mod gather;
mod handover;
pub mod hardware_loop;
mod idioms;
mod interprocedural;
mod narrow;
mod order;
mod passes;
mod prefetch;
mod promote;
mod reciprocals;
mod rotate;
mod scope;
mod splats;
mod strength;
mod thread;
mod transfers;
mod unroll;
mod unselect;
mod unswitch;
mod widen;

pub use context::{Context, OptLevel, Options, Remark, RemarkKind, TailPredication, Vectorizer};
pub use passes::{Form, ORDER, PASSES, Pass, handover, pipeline};
pub use scope::Scope;
