//! The backward slice.

use std::collections::BTreeSet;

use super::flow::Flow;
use super::liveness::assigned;
use crate::ir::{Stmt, StmtKind, Var};

/// Keeps stores through pointers, calls, `Run`, atomics, assertions, jumps out of `stmts`, assignments to `keep` and to
/// statics, and all that those depend on. A variable whose address is taken outside `stmts` belongs in `keep`.
pub fn remove_dead_code(stmts: &mut Vec<Stmt>, keep: &BTreeSet<Var>) {
    let mut flow = Flow::slicing(keep);
    flow.solve(stmts);
    prune(stmts, &flow, keep);
}

fn prune(stmts: &mut Vec<Stmt>, flow: &Flow, keep: &BTreeSet<Var>) {
    // Statements are known by address, so none moves before all are judged.
    let needed: Vec<bool> = stmts.iter().map(|stmt| flow.is_needed(stmt)).collect();
    let mut kept: Vec<Stmt> = Vec::new();
    for (mut stmt, is_needed) in std::mem::take(stmts).into_iter().zip(needed).rev() {
        if is_needed {
            stmt.bodies_mut().into_iter().for_each(|body| prune(body, flow, keep));
            kept.push(stmt);
        } else if let StmtKind::Declare(var, _) = &stmt.kind
            && (keep.contains(var) || kept.iter().any(|later| later.mentions(var)) || assigned(&kept).contains(var))
        {
            kept.push(Stmt::from(StmtKind::Declare(var.clone(), None)).at(stmt.span));
        }
    }
    stmts.extend(kept.into_iter().rev());
}
