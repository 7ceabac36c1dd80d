//! The choice between a kernel's plain form and one that makes better use of the memory hierarchy.

use super::chunks::Space;
use super::launch::Builder;
use super::{contraction, strips, sweeps, turned};
use crate::ir::{Expr, Stmt, Type};
use crate::plan::{Kernel, Traffic};

pub fn launch_or(builder: &mut Builder, kernel: &Kernel, space: &Space, plain: Vec<Stmt>) -> Vec<Stmt> {
    match &kernel.traffic {
        None => contraction::launch_or(builder, kernel, plain),
        Some(Traffic::Sweeps(rows)) => sweeps::launch_or(builder, kernel, space, rows, plain),
        Some(Traffic::Turned(cells, down)) => turned::launch_or(builder, kernel, space, cells, *down, plain),
        Some(Traffic::Strips(cells, length)) => strips::launch_or(builder, kernel, space, cells, *length, plain),
    }
}

impl Builder<'_> {
    pub fn size(&self, name: &str) -> Expr {
        self.output.runtime("kernlift_size", vec![Expr::text(name)], Type::LONG)
    }

    /// Whether the named size asks for a shape: at 1 where it suits, and at 2 always.
    pub fn wants(&self, name: &str, suits: Expr) -> Expr {
        (self.size(name) + suits).above(1)
    }
}
