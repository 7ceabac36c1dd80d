//! Which variables statements read and assign. An aggregate is dead only before an assignment to all of it.

use std::collections::BTreeSet;

use super::flow::Flow;
use crate::ir::{ExprKind, Function, Stmt, StmtKind, Var, declared_vars, each_expr, each_stmt};

/// What may be read after each loop of a function, and after the source statements that hold one.
pub struct Liveness {
    /// There is none if the function has a `goto`.
    flow: Option<Flow>,
    /// The static and the address-taken variables.
    always: BTreeSet<Var>,
    all: BTreeSet<Var>,
}

impl Liveness {
    pub fn of(function: &Function) -> Liveness {
        let flow = (!function.has_goto).then(|| {
            let mut flow = Flow::watching(around_loops(&function.body));
            flow.solve(&function.body);
            flow
        });
        let mut all = assigned(&function.body);
        all.extend(function.params.iter().cloned());
        each_expr(&function.body, &mut |expr| all.extend(expr.as_var().cloned()));
        let mut always = address_taken(&function.body);
        always.extend(all.iter().filter(|var| var.is_static()).cloned());
        Liveness { flow, always, all }
    }

    /// Whether `stmt` ends or jumps out. It is found by its address, and after any other statement all counts as live.
    pub fn after(&self, stmt: &Stmt) -> BTreeSet<Var> {
        self.flow.as_ref().and_then(|flow| flow.live_after(stmt)).unwrap_or(&self.all) | &self.always
    }
}

/// A source statement may have become several, which share its place.
fn around_loops(stmts: &[Stmt]) -> Vec<&Stmt> {
    let mut found = Vec::new();
    for group in stmts.chunk_by(|a, b| a.span == b.span) {
        let before = found.len();
        found.extend(group.iter().flat_map(Stmt::bodies).flat_map(|body| around_loops(body)));
        if found.len() > before || group.iter().any(Stmt::is_loop) {
            found.extend(group);
        }
    }
    found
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
