//! Lets a relaxation in place, such as `if (a[i][k] + a[k][j] < a[i][j]) a[i][j] = ...`, run as one parallel step.
//!
//! Only the pivot's own row and column tie the iterations together, and a step seldom improves those. So the kernel
//! asserts that it does not, and the call goes to the host if it does.

use super::split::pivots;
use super::updates::standard;
use super::{Prepared, Rewrite};
use crate::analysis::{Operator, Prover, Trace, choice, operator};
use crate::ir::{Expr, ExprKind, Stmt, StmtKind, Type};
use crate::plan::verdict::is_short;

/// Whether a kernel that has failed an assertion can do no harm, so that one test after all launches will do.
pub fn may_run_on(prepared: &Prepared, trace: &Trace) -> bool {
    trace.accesses.iter().all(|access| access.address_is_known())
        && trace.loops.iter().all(|info| info.trips().is_some_and(|trips| trips.is_known()))
        && !prepared.body.iter().any(|stmt| stmt.any(&Stmt::is_assertion))
}

/// A statement that keeps the better of an element and a candidate: when it stores, and what.
fn improvement(stmt: &Stmt) -> Option<(Expr, Vec<Stmt>)> {
    let stmt = standard(stmt.clone());
    match &stmt.kind {
        StmtKind::If(improves, taken, _) => choice(&stmt).map(|_| (improves.clone(), taken.clone())),
        StmtKind::Assign(place, value) => matches!(operator(place, value), Some(Operator::Min | Operator::Max))
            .then(|| (1.into(), vec![stmt.clone()])),
        _ => None,
    }
}

/// That a lone store would leave its element as it is, to the bit. Other statements must not be reached at all.
fn changes_nothing(taken: &[Stmt]) -> Expr {
    let [Stmt { kind: StmtKind::Assign(place, value), .. }] = taken else { return 0.into() };
    let is_negative = |real: &Expr| Expr::new(ExprKind::Math("signbit", vec![real.clone()]), Type::INT).differs(0);
    let is_equal = value.clone().equals(place);
    if place.ty.is_float() { is_equal.and(is_negative(value).equals(is_negative(place))) } else { is_equal }
}

pub fn assume_one(prepared: &Prepared, trace: &Trace) -> Option<Rewrite> {
    let (prover, mut open) = (Prover::new(trace), Vec::from_iter(&prepared.body));
    let inside = |stmt| Stmt::bodies(stmt).into_iter().flatten();
    let statements = std::iter::from_fn(|| {
        let stmt = open.pop()?;
        // What is beside an assertion has been rewritten.
        if !inside(stmt).any(Stmt::is_assertion) {
            open.extend(inside(stmt));
        }
        Some(stmt)
    });
    statements.filter(|stmt| !stmt.any(&Stmt::is_assertion)).find_map(|stmt| {
        let (improves, taken) = improvement(stmt)?;
        let write = trace.accesses_of(std::slice::from_ref(stmt)).into_iter().find(|access| access.is_write)?;
        let mut at_pivot: Option<Expr> = None;
        for &id in write.loops.iter().filter(|&&id| !is_short(&trace.loops[id])) {
            let info = &trace.loops[id];
            let (Some(counted), Some((start, step))) = (info.counted(), info.unit_count()) else { continue };
            for pivot in pivots(&prover, id) {
                let at = trace.in_variables(&(start + pivot * step), &info.outer)?.to_expr();
                let is_there = counted.counter.get().equals(prepared.is_steady(&at).then_some(at)?);
                at_pivot = Some(at_pivot.map_or(is_there.clone(), |earlier| earlier.or(is_there)));
            }
        }
        let guarded = StmtKind::If(at_pivot?, vec![StmtKind::Assert(changes_nothing(&taken)).into()], taken).into();
        Some(Rewrite::of(stmt, vec![Stmt::when(improves, vec![guarded])]))
    })
}
