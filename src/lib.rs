//! kernlift moves ordinary C onto a GPU. `docs/architecture.md` describes the stages.

pub mod base;
pub mod emit;
pub mod front;
pub mod ir;
pub mod normalise;
pub mod offload;
pub mod runtime;
