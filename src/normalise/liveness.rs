//! Which variables statements read and assign. An aggregate is dead only before an assignment to all of it.

use std::collections::BTreeSet;

use super::flow::Flow;
use crate::ir::{ExprKind, Function, Stmt, StmtKind, Var, declared_vars, each_expr, each_stmt};

/// The variables that may be read after `stmt`, which is found by its address, whether it ends or jumps out.
/// Static and address-taken variables are always among them, and all are if the function has a `goto`.
pub fn live_after(function: &Function, stmt: &Stmt) -> BTreeSet<Var> {
    let is_inside = function.body.iter().any(|outer| outer.any(&|inner| std::ptr::eq(inner, stmt)));
    let all_are_live = function.has_goto || !is_inside;
    let mut flow = Flow::watching([stmt]);
    flow.solve(&function.body);
    let mut live = address_taken(&function.body);
    live.extend(flow.live_after(stmt).into_iter().flatten().cloned());
    let mut all = assigned(&function.body);
    all.extend(function.params.iter().cloned());
    each_expr(&function.body, &mut |expr| all.extend(expr.as_var().cloned()));
    live.extend(all.into_iter().filter(|var| all_are_live || var.is_static()));
    live
}

/// The variables that may be read, or have their address taken, before they are assigned.
pub fn exposed_reads(stmts: &[Stmt]) -> BTreeSet<Var> {
    Flow::default().solve(stmts)
}

/// The variables that may be assigned by name, in whole or in part. A declaration counts.
pub fn assigned(stmts: &[Stmt]) -> BTreeSet<Var> {
    let mut vars = BTreeSet::new();
    each_stmt(stmts, &mut |stmt| vars.extend(assigned_by(stmt).into_iter().cloned()));
    vars
}

/// Those that are assigned and not declared, so that the value outlives the statements.
pub fn assigned_outer(stmts: &[Stmt]) -> BTreeSet<Var> {
    &assigned(stmts) - &declared_vars(stmts)
}

/// The variables whose address, or that of a part, is taken.
pub fn address_taken(stmts: &[Stmt]) -> BTreeSet<Var> {
    let mut vars = BTreeSet::new();
    each_stmt(stmts, &mut |stmt| vars.extend(address_taken_by(stmt)));
    vars
}

/// The variables that may change after their declaration.
pub fn reassigned(stmts: &[Stmt]) -> BTreeSet<Var> {
    let mut vars = address_taken(stmts);
    each_stmt(stmts, &mut |stmt| {
        vars.extend(assigned_by(stmt).into_iter().filter(|_| stmt.declared().is_none()).cloned())
    });
    vars
}

pub(super) fn assigned_by(stmt: &Stmt) -> Vec<&Var> {
    match &stmt.kind {
        StmtKind::Assign(place, _) => Vec::from_iter(place.root_var()),
        StmtKind::Call { result, .. } => Vec::from_iter(result),
        StmtKind::Unsupported(_, operands) => operands.iter().filter_map(|operand| operand.root_var()).collect(),
        _ => Vec::from_iter(stmt.declared()),
    }
}

pub(super) fn address_taken_by(stmt: &Stmt) -> Vec<Var> {
    let mut vars = Vec::new();
    for expr in stmt.exprs() {
        expr.each(&mut |part| {
            if let ExprKind::AddressOf(place) = &part.kind {
                vars.extend(place.root_var().cloned());
            }
        });
    }
    vars
}
