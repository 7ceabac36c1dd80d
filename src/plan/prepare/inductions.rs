//! Computes variables that advance in step with a loop, such as `k++` or `*out++`, from its counter.

use std::collections::BTreeMap;

use super::{Prepared, Rewrite, with_body};
use crate::analysis::{Checks, Poly, Trace};
use crate::ir::{Expr, Stmt, StmtKind, Type, Var, free_vars};
use crate::normalise::copy::substitute;
use crate::normalise::liveness;

/// The innermost first, because its total is what the loop around it advances by.
pub fn close_one(prepared: &Prepared, trace: &Trace) -> Option<Rewrite> {
    let changing = liveness::assigned(&prepared.body);
    let is_fixed = |expr: &Expr| free_vars(&[Stmt::run("", vec![expr.clone()])]).is_disjoint(&changing);
    trace.loops.iter().rev().find_map(|info| {
        let (counted, trips) = (info.counted()?, info.trips().filter(|trips| trips.is_invariant())?);
        let mut checks = Checks::default();
        let trips = Some(checks.value(&trace.symbols.max(trips, &Poly::default()))).filter(is_fixed)?;
        let (var, step) = info.inductions.iter().find_map(|(var, advance)| {
            let size = var.ty.element().map_or(Some(1), Type::size)?;
            let step = advance.divide_exactly(i128::from(size)).filter(|_| var.ty != Type::BOOL)?;
            Some((var, checks.value(&step))).filter(|(_, step)| is_fixed(step))
        })?;

        let mut before = Vec::new();
        let mut counted = with_body(counted, counted.body.clone());
        if counted.start.as_int().is_none() {
            let first = Var::temporary(format!("first_{}", counted.counter.name), counted.counter.ty.clone());
            before.push(Stmt::declare(&first, std::mem::replace(&mut counted.start, first.get())));
        }
        let (counter, start) = (counted.counter.get().cast(&Type::LONG), counted.start.clone().cast(&Type::LONG));
        let number =
            (if counted.down { start - counter } else { counter - start }) / counted.step.clone().cast(&Type::LONG);
        let after = |iterations: Expr| match var.ty.is_pointer() {
            true => var.get().offset(iterations * &step),
            false => (var.get().cast(&Type::LONG) + iterations * &step).cast(&var.ty),
        };
        let own = var.copy_as(var.ty.clone());
        substitute(&mut counted.body, &BTreeMap::from([(var.clone(), own.get())]));
        counted.body.insert(0, Stmt::declare(&own, after(number)).at(info.stmt.span));
        before.extend([StmtKind::Counted(counted).into(), Stmt::assign(var, after(trips.cast(&Type::LONG)))]);
        Some(Rewrite { checks, ..Rewrite::of(info.stmt, before) })
    })
}
