//! How one function uses its variables, as far as spelling depends on it.

use std::collections::BTreeSet;

use crate::ir::{Expr, ExprKind, Space, Stmt, StmtKind, Storage, Var, each_expr, each_stmt};

#[derive(Default)]
pub struct Usage {
    /// Read for something other than its own next value.
    pub read: BTreeSet<Var>,
    /// Assigned, or open to assignment through a pointer.
    pub changed: BTreeSet<Var>,
    /// Pointers with a subscript other than 0, for which `p[0]` reads better than `*p`.
    pub subscripted: BTreeSet<Var>,
    pub prefers_subscripts: bool,
    /// Arrays of the work-group, which must be declared in the kernel's outermost scope.
    pub group_arrays: Vec<Var>,
    /// Constant tables that a private pointer points into.
    pub private_tables: Vec<Var>,
    /// Parameters declared as pointers to rows of a run-time length, which the IR types as pointers to elements.
    pub row_pointers: BTreeSet<Var>,
}

impl Usage {
    pub fn of(body: &[Stmt]) -> Usage {
        let mut usage = Usage::default();
        each_stmt(body, &mut |stmt| {
            let target = match &stmt.kind {
                StmtKind::Assign(place, _) => place.root_var(),
                StmtKind::Call { result, .. } => result.as_ref(),
                _ => None,
            };
            usage.changed.extend(target.cloned());
            for expr in stmt.exprs() {
                expr.each(&mut |expr| usage.read.extend(expr.as_var().filter(|var| Some(*var) != target).cloned()));
            }
        });
        each_expr(body, &mut |expr| usage.note(expr));
        usage
    }

    fn note(&mut self, expr: &Expr) {
        match &expr.kind {
            ExprKind::Var(var) if var.storage == Storage::Group => add(&mut self.group_arrays, var),
            ExprKind::Index(base, index) if index.as_int() != Some(0) => {
                self.subscripted.extend(base.as_var().cloned());
            }
            ExprKind::AddressOf(place) => {
                let Some(var) = place.root_var() else { return };
                self.changed.insert(var.clone());
                if var.constant.is_some() && expr.ty.as_pointer().is_some_and(|to| to.space == Space::Private) {
                    add(&mut self.private_tables, var);
                }
            }
            _ => {}
        }
    }
}

fn add(vars: &mut Vec<Var>, var: &Var) {
    if !vars.contains(var) {
        vars.push(var.clone());
    }
}
