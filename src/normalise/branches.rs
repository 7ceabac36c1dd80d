//! Takes out the branches that only the host can run and that a run is unlikely to take.
//!
//! An assertion takes their place. If it fails, the call is dropped and the original runs, branch and all, so this is
//! right for any branch. It applies only to code that a launcher runs: the user's own text keeps its branches, and
//! needs the variables that they read.

use super::effects::{is_harmless, mentions_any};
use super::{device_obstacle, liveness};
use crate::ir::{Callee, Expr, Stmt, StmtKind, rewrite_stmts};

/// Helpers nest no deeper than this around a call of `exit`.
const DEEPEST_HELPER: usize = 4;

/// Whether these statements come to a call that ends the program as a failure.
fn fails(stmts: &[Stmt], depth: usize) -> bool {
    stmts.iter().any(|stmt| match &stmt.kind {
        StmtKind::Call { callee: Callee::External(name), args, .. } => match name.as_str() {
            "abort" | "__builtin_trap" | "MPI_Abort" => true,
            "exit" | "_Exit" | "_exit" => args.first().is_some_and(|status| status.as_int() != Some(0)),
            _ => false,
        },
        StmtKind::Call { callee: Callee::Defined(helper), .. } => depth > 0 && fails(&helper.body, depth - 1),
        StmtKind::Block(_, inner) => fails(inner, depth),
        StmtKind::Loop(once) if once.body_first => fails(&once.body, depth),
        _ => false,
    })
}

fn calls(stmts: &[Stmt]) -> bool {
    stmts.iter().any(|stmt| stmt.any(&|inner| matches!(inner.kind, StmtKind::Call { .. })))
}

/// An `if` as an assertion, unless a constant decides it, and the branch that is left.
pub struct Assumed<'s> {
    pub assertion: Option<Stmt>,
    pub rest: &'s [Stmt],
}

/// `is_unlikely` gets a branch, and the condition under which it runs.
fn assumed<'s>(stmt: &'s Stmt, is_unlikely: &dyn Fn(&Expr, &[Stmt]) -> bool) -> Option<Assumed<'s>> {
    let StmtKind::If(condition, yes, no) = &stmt.kind else { return None };
    let (holds, rest) = match !condition.clone() {
        otherwise if is_unlikely(condition, yes) => (otherwise, no),
        otherwise if is_unlikely(&otherwise, no) => (condition.clone(), yes),
        _ => return None,
    };
    let is_needed = holds.as_int().is_none_or(|holds| holds == 0);
    Some(Assumed { assertion: is_needed.then(|| Stmt::from(StmtKind::Assert(holds)).at(stmt.span)), rest })
}

fn assume(stmts: &[Stmt], is_unlikely: &dyn Fn(&Expr, &[Stmt]) -> bool) -> Vec<Stmt> {
    let mut stmts = stmts.to_vec();
    rewrite_stmts(&mut stmts, &mut |stmt| {
        let Some(Assumed { assertion, rest }) = assumed(&stmt, is_unlikely) else { return vec![stmt] };
        let rest = (!rest.is_empty()).then(|| Stmt::from(StmtKind::Block(None, rest.to_vec())).at(stmt.span));
        assertion.into_iter().chain(rest).collect()
    });
    stmts
}

/// A branch that ends the program as a failure, or calls that a constant turns off.
fn is_failure(when: &Expr, branch: &[Stmt]) -> bool {
    fails(branch, DEEPEST_HELPER) || when.as_int() == Some(0) && calls(branch)
}

pub fn without_failure(stmt: &Stmt) -> Option<Assumed<'_>> {
    assumed(stmt, &is_failure)
}

pub fn without_failures(stmts: &[Stmt]) -> Vec<Stmt> {
    assume(stmts, &is_failure)
}

/// A loop without what it prints or times under a switch such as `if (verbose)`, which it cannot change.
pub fn without_reports(repeated: &[Stmt]) -> Vec<Stmt> {
    let changing = liveness::assigned(repeated);
    assume(repeated, &|when, branch| {
        when.as_int().is_none()
            && is_harmless(when)
            && !mentions_any(when, &changing)
            && calls(branch)
            && device_obstacle(branch).is_some()
    })
}
