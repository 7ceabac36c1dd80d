//! kernlift moves ordinary C onto a GPU. `docs/architecture.md` describes the stages.

pub mod analysis;
pub mod base;
pub mod cli;
pub mod emit;
pub mod forecast;
pub mod front;
pub mod ir;
pub mod launcher;
pub mod lower;
pub mod lsp;
pub mod normalise;
pub mod offload;
pub mod pipeline;
pub mod plan;
pub mod residency;
pub mod runtime;
pub mod scan;
pub mod source;
pub mod tune;
pub mod verify;
pub mod workspace;
