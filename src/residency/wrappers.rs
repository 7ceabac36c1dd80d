//! Recognises the project's functions that only stand in for the library's: allocators and loggers.

use super::counted::assigned;
use super::library::{self, Role};
use super::objects::may_hold_pointer;
use crate::ir::{Callee, Expr, ExprKind, Function, Stmt, StmtKind, Type, Var};

const ALLOCATORS: &[&str] = &["malloc", "calloc", "aligned_alloc", "memalign"];

/// Whether each call returns new memory and keeps no pointer to it, so that calls need not be confused.
pub fn is_allocator(function: &Function, is_library: &dyn Fn(&str) -> bool) -> bool {
    let is_own = |var: &Var| var.ty.is_pointer() && !var.is_static() && !function.params.contains(var);
    let mentions_own = |expr: &Expr| expr.any(&|part| part.as_var().is_some_and(is_own));
    let is_new = |value: &Expr| value.without_casts().as_var().is_some_and(is_own) || value.as_int().is_some();
    let leaks = |stmt: &Stmt| match &stmt.kind {
        StmtKind::Call { callee, .. } if assigned(stmt).is_some_and(|var| var.ty.is_pointer()) => {
            !assigned(stmt).is_some_and(is_own)
                || !match callee {
                    Callee::Defined(callee) => is_allocator(callee, is_library),
                    Callee::External(name) => is_library(name) && ALLOCATORS.contains(&name.as_str()),
                }
        }
        StmtKind::Call { callee: Callee::External(name), .. } if is_library(name) && name == "memset" => false,
        StmtKind::Declare(var, Some(value)) if is_own(var) => !is_new(value),
        StmtKind::Assign(place, value) if place.as_var().is_some_and(is_own) => !is_new(value),
        StmtKind::Assign(place, _) => may_hold_pointer(&place.ty) || place.ty.size() == Some(1),
        StmtKind::Return(value) => !value.as_ref().is_some_and(is_new),
        StmtKind::If(..) | StmtKind::Assert(_) | StmtKind::Loop(_) => false,
        _ => stmt.exprs().into_iter().any(mentions_own),
    };
    let hides_own = |expr: &Expr| match &expr.kind {
        ExprKind::AddressOf(place) => place.as_var().is_some_and(is_own),
        ExprKind::Unsupported(..) => mentions_own(expr),
        _ => false,
    };
    function.result.is_pointer() && !function.body.iter().any(|stmt| stmt.any(&leaks) || stmt.any_expr(&hides_own))
}

/// Whether a variadic function does no more with its arguments than `printf` would, and perhaps exits.
pub fn is_logger(function: &Function, is_library: &dyn Fn(&str) -> bool) -> bool {
    let is_text_or_file = |ty: &Type| {
        ty.as_pointer().is_some_and(|pointer| {
            pointer.is_const && pointer.target.size() == Some(1)
                || matches!(&pointer.target, Type::Record(record) if record.name.contains("FILE"))
        })
    };
    let is_plain = |var: &Var| is_text_or_file(&var.ty) || var.ty.is_arithmetic();
    let does_more = |stmt: &Stmt| match &stmt.kind {
        StmtKind::Call { callee: Callee::External(name), .. } if is_library(name) => {
            let formats = ["vprintf", "vfprintf", "vsnprintf", "__builtin_va_start", "__builtin_va_end"];
            !formats.contains(&name.as_str()) && library::find(name).is_none_or(|known| known.role == Role::Clock)
        }
        StmtKind::Assign(place, _) => place.root_var().is_none_or(Var::is_static),
        kind => matches!(kind, StmtKind::Call { .. } | StmtKind::Unsupported(..)),
    };
    let reaches_out =
        |expr: &Expr| expr.is_indirect() || expr.as_var().is_some_and(|var| var.is_static() && !is_plain(var));
    !function.result.is_pointer()
        && function.params.iter().all(is_plain)
        && !function.body.iter().any(|stmt| stmt.any(&does_more) || stmt.any_expr(&reaches_out))
}
