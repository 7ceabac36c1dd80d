//! Decides what runs where: which loops become kernels, in what shape, and what the host does around them.

mod arrays;
mod band;
mod coincide;
mod cost;
mod forms;
mod fuse;
mod hull;
mod localise;
mod model;
mod names;
mod nest;
mod operands;
mod own;
mod pieces;
mod prepare;
mod probe;
mod region;
mod rows;
mod schedule;
mod streams;
mod tiles;
mod traffic;
mod verdict;
mod wavefront;

pub use model::*;
pub use names::{numbers_at, stores};
pub use operands::Operand;
pub use own::{OwnPlan, plan as plan_own};
pub use prepare::{advanced, member_name, reach_by_pointer};
pub use region::plan;
pub use rows::flattened;
pub use streams::Stream;
pub use tiles::Tiles;
pub use traffic::{Cells, Sweep, Sweeps, Traffic};
pub use verdict::update_of;
