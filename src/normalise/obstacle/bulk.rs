//! Limits on the code of one nest. Its analysis compares accesses in pairs and keeps a state for each branch.

use std::collections::BTreeMap;

use crate::base::{Code, Diagnostic};
use crate::ir::{ExprKind, Function, Stmt, StmtKind, each_expr, each_stmt, free_vars};

const MOST_ACCESSES: u64 = 4_000;
const MOST_BRANCHES: u64 = 600;
/// Each becomes an argument of a kernel, or several.
const MOST_VARIABLES: u64 = 500;
/// Counting a helper again for each call, as a device's compiler copies it.
const MOST_OPERATIONS: u64 = 1_000_000;

pub fn excess(stmts: &[Stmt]) -> Option<Diagnostic> {
    let (mut accesses, mut branches) = (0, 0);
    each_expr(stmts, &mut |expr| accesses += u64::from(matches!(expr.kind, ExprKind::Index(..))));
    each_stmt(stmts, &mut |stmt| match &stmt.kind {
        StmtKind::If(..) => branches += 1,
        StmtKind::Switch(_, cases) => branches += cases.len() as u64,
        _ => {}
    });
    let counts = [
        (accesses, MOST_ACCESSES, "subscripts"),
        (branches, MOST_BRANCHES, "branches"),
        (free_vars(stmts).len() as u64, MOST_VARIABLES, "variables from outside"),
        (operations(stmts, &mut BTreeMap::new()), MOST_OPERATIONS, "operations"),
    ];
    let (_, most, what) = counts.into_iter().find(|(count, most, _)| count > most)?;
    let message = format!("with its helpers, this code has more than {most} {what}");
    Some(Diagnostic::error(Code::TooLarge, stmts.first()?.span, message).help("split it into several loops"))
}

fn operations(stmts: &[Stmt], known: &mut BTreeMap<*const Function, u64>) -> u64 {
    let mut count = 0_u64;
    each_expr(stmts, &mut |expr| {
        let mut more = 1;
        if let ExprKind::Call(helper, _) = &expr.kind {
            let key = std::sync::Arc::as_ptr(helper);
            more = known.get(&key).copied().unwrap_or_else(|| operations(&helper.body, known));
            known.insert(key, more);
        }
        count = count.saturating_add(more);
    });
    count
}
