//! Facts about one loop nest: what it touches, which iterations conflict, and what it accumulates.
//!
//! [`trace`] runs the nest symbolically. Each other module asks questions of that trace, and records in [`Checks`]
//! whatever its answer needs to be true at run time.

mod atom;
mod bounds;
mod checks;
mod cond;
mod coverage;
mod dependence;
mod effort;
mod evaluate;
mod execute;
mod folds;
mod footprint;
mod formula;
mod host_value;
mod isl;
mod linear;
mod locate;
mod poly;
mod reorder;
mod repeat;
mod segments;
mod subscripts;
mod trace;
mod trips;
mod update;
mod value;
mod work;

pub use bounds::{Bounds, is_plausible, typical};
pub use checks::{Check, Checks};
pub use cond::Cond;
pub use dependence::{Conflict, Order, Prover};
pub use effort::within_budget;
pub use execute::{Overflow, trace};
pub use folds::{Fold, Rule, folds};
pub use footprint::{Footprint, How, Touch};
pub use isl::Node;
pub use poly::Poly;
pub use reorder::{Blocks, Unit, is_affine_loop};
pub use trace::{Access, Array, ArrayId, LoopId, LoopInfo, Trace, loop_set};
pub use trips::trip_count;
pub use update::{Choice, Operator, choice, operator};
pub use work::{SparseWork, is_vectorisable, round_work, sparse_work, straight_work, work};
