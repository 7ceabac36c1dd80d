//! Gives each iteration's scalar or scratch array a place in device memory, so that its uses can be in different kernels.

use std::collections::BTreeSet;

use super::{Prepared, Rewrite};
use crate::analysis::{Access, Bounds, Checks, LoopId, Poly, Trace, loop_set};
use crate::ir::{Expr, Space, Stmt, StmtKind, Type, Var};

pub fn temporary(name: String, element: &Type) -> Var {
    Var::temporary(name, element.clone().pointer_in(Space::Global, false))
}

/// A temporary array, and where in it the current iteration's elements start.
pub struct Pool {
    pub var: Var,
    pub length: Expr,
    pub index: Expr,
}

impl Pool {
    /// Room for `each` elements in every iteration of `loops`. It is refused unless the nest has an array as large,
    /// which keeps the memory in proportion.
    pub fn new(
        prepared: &Prepared,
        trace: &Trace,
        loops: &[LoopId],
        (name, element): (&str, &Type),
        each: &Poly,
        checks: &mut Checks,
    ) -> Option<Pool> {
        let dimensions = loops.len() + usize::from(each.as_constant() != Some(1));
        let is_as_large = |access: &Access| {
            let slope = |id: &LoopId| access.offset.split(&trace.loops[*id].counter).0;
            let strides: BTreeSet<Poly> = access
                .loops
                .iter()
                .map(slope)
                .filter(|slope| !slope.is_zero())
                .map(|slope| (-&slope).max(slope))
                .collect();
            let moves = (access.is_write || dimensions == 1) && loop_set(loops) & !access.address_varies() == 0;
            moves && strides.len() + access.rows.len() >= dimensions
        };
        if !loops.is_empty() && !trace.accesses.iter().any(is_as_large) {
            return None;
        }
        let (mut index, mut stride, mut length) = (Poly::default(), each.clone(), trace.symbols.max(each, &0.into()));
        for &id in loops.iter().rev() {
            let info = &trace.loops[id];
            let most = Bounds::new(&trace.symbols, &[]).upper(info.trips().filter(|trips| trips.is_known())?);
            index = index + &stride * &info.counter;
            stride = stride * &most;
            length = length * trace.symbols.max(&most, &0.into());
        }
        let (length, index) = (checks.value(&length), trace.in_variables(&index, loops)?.to_expr());
        let var = temporary(format!("all_{name}"), element);
        (prepared.is_steady(&length) && prepared.is_steady(&index)).then_some(Pool { var, length, index })
    }

    pub fn cell(&self) -> Expr {
        self.var.get().index(&self.index)
    }
}

/// A local array that is too large to be private gets a slice for each iteration, or else one for all of them.
pub fn expand_array(prepared: &Prepared, trace: &Trace) -> Option<Rewrite> {
    trace.loops.iter().enumerate().find_map(|(id, info)| {
        info.counted()?.body.iter().find_map(|stmt| {
            let StmtKind::DeclareArray(var, _) = &stmt.kind else { return None };
            let (kind, each) = ((var.name.as_str(), var.ty.element()?), trace.lengths.get(var)?);
            let (loops, mut checks) = ([&info.outer[..], &[id]].concat(), Checks::default());
            let pool = [&loops[..], &[]]
                .into_iter()
                .find_map(|loops| Pool::new(prepared, trace, loops, kind, each, &mut checks))?;
            let new = vec![Stmt::declare(var, pool.cell().address())];
            Some(Rewrite { checks, temporaries: vec![(pool.var, pool.length)], ..Rewrite::of(stmt, new) })
        })
    })
}
