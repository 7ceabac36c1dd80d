//! What the front end hands on: one mark with the code that it stands before.

use std::sync::Arc;

use super::{Expr, Function};
use crate::base::Span;

#[derive(Clone, Debug)]
pub struct Mark {
    /// The name in statistics and reports, and the stem of generated names: the function's, or for a loop
    /// `FUNCTION_loopN`, where N counts the function's marked loops from 1.
    pub name: String,
    /// The marked function, or the one that holds the marked statements.
    pub function: Arc<Function>,
    /// The marked loop, or the run of statements of a `scop`. `None` marks the whole function.
    pub statements: Option<Span>,
    /// Calls cannot be redirected: the definition is variadic, `main`, or `inline` without `static`.
    pub needs_dispatch_inside: bool,
    pub clauses: Clauses,
    /// Loops inside the marked code with a mark or pragma of their own that vouches for them.
    pub vouched_loops: Vec<(Span, Trust)>,
}

#[derive(Clone, Debug, Default)]
pub struct Clauses {
    pub extents: Vec<Extent>,
    pub trust: Option<Trust>,
    /// Work-group sizes, fastest dimension first.
    pub group: Vec<u32>,
    pub tile: Vec<u32>,
    pub own: Option<super::Own>,
}

/// `extent(pointer[first:length])`, typed in the scope of the mark.
#[derive(Clone, Debug)]
pub struct Extent {
    pub pointer: Expr,
    pub first: Expr,
    pub length: Expr,
}

/// Who says that iterations do not conflict.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Trust {
    /// The `independent` clause.
    Independent,
    /// An OpenMP or OpenACC pragma.
    Pragma,
}
