//! The user's files as they are written: places, marks, the macros that they depend on, and edits to them.

pub mod edits;
pub mod fingerprint;
pub mod foreign;
pub mod frozen;
pub mod kernel_file;
pub mod markers;
pub mod marks;
pub mod outline;
pub mod own_clauses;
pub mod places;
pub mod renumber;
pub mod statements;
pub mod undo;
mod written;

pub use written::{Group, Written};
