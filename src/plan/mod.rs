//! Decides what runs where: which loops become kernels, in what shape, and what the host does around them.

mod arrays;
mod band;
mod coincide;
mod localise;
mod model;
mod nest;
mod prepare;
mod probe;
mod region;
mod schedule;
mod verdict;

pub use model::*;
pub use region::plan;
