//! Decides what runs where: which loops become kernels, in what shape, and what the host does around them.

mod arrays;
mod band;
mod coincide;
mod cost;
mod forms;
mod fuse;
mod localise;
mod model;
mod nest;
mod prepare;
mod probe;
mod region;
mod rows;
mod schedule;
mod tiles;
mod verdict;
mod wavefront;

pub use model::*;
pub use prepare::{advanced, member_name, reach_by_pointer};
pub use region::plan;
pub use verdict::update_of;
