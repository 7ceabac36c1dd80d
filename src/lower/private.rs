//! Helpers for a work-item that runs several iterations.

use super::device::unrolled;
use crate::ir::{Expr, Stmt, StmtKind, Var};
use crate::normalise::copy::{Values, fresh_copy};
use crate::normalise::{liveness, remove_dead_code};

/// What every device has of local memory, less a little for other uses.
pub const LOCAL_BYTES: i32 = 27 << 10;

pub fn bytes<'v>(vars: impl IntoIterator<Item = &'v Var>) -> i32 {
    vars.into_iter().filter_map(|var| var.ty.size()).sum::<u64>() as i32
}

/// A copy of some of an iteration's code, without the declarations that it has no use for.
pub fn for_iteration(mut code: Vec<Stmt>) -> Vec<Stmt> {
    let results = liveness::assigned_outer(&code);
    remove_dead_code(&mut code, &results);
    fresh_copy(&code, Values::new())
}

/// A loop that is unrolled whole, so that the private arrays that it indexes are registers.
pub fn each(name: &str, count: i32, body: impl FnOnce(&Var) -> Vec<Stmt>) -> Stmt {
    unrolled(name, count.into(), count as u32, body)
}

/// A private array for each of some variables.
pub struct Arrays(Vec<(Var, Var)>);

impl Arrays {
    pub fn new<'v>(vars: impl IntoIterator<Item = &'v Var>, suffix: &str, length: i32, code: &mut Vec<Stmt>) -> Arrays {
        let array = |var: &Var| Var::temporary(format!("{}_{suffix}", var.name), var.ty.clone().array(length as u64));
        let arrays: Vec<(Var, Var)> = vars.into_iter().map(|var| (var.clone(), array(var))).collect();
        code.extend(arrays.iter().map(|(_, array)| Stmt::from(StmtKind::Declare(array.clone(), None))));
        Arrays(arrays)
    }

    pub fn at(&self, index: impl Into<Expr>) -> Values {
        let index = index.into();
        self.0.iter().map(|(var, array)| (var.clone(), array.get().index(&index))).collect()
    }

    pub fn of(&self, var: &Var, index: impl Into<Expr>) -> Expr {
        self.at(index).remove(var).unwrap_or_else(|| var.get())
    }
}
