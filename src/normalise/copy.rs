//! Substitution, and copies of statements with variables of their own.

use std::collections::BTreeMap;

use crate::ir::{Expr, Label, Stmt, StmtKind, Var, VarInfo, each_stmt, rewrite_exprs, rewrite_stmts};

pub type Values = BTreeMap<Var, Expr>;

fn replace(expr: &mut Expr, values: &Values) {
    if let Some(value) = expr.as_var().and_then(|var| values.get(var)) {
        *expr = value.clone().at(expr.span);
    }
}

pub fn substituted(expr: &Expr, values: &Values) -> Expr {
    let mut expr = expr.clone();
    expr.rewrite(&mut |part| replace(part, values));
    expr
}

pub fn substitute(stmts: &mut [Stmt], values: &Values) {
    rewrite_exprs(stmts, &mut |part| replace(part, values));
}

/// `stmts` with new variables and labels for those that they declare, and `values` for others.
pub fn fresh_copy(stmts: &[Stmt], mut values: Values) -> Vec<Stmt> {
    each_stmt(stmts, &mut |stmt| {
        let label = if let StmtKind::Block(Some(Label(label)), _) = &stmt.kind { Some(label) } else { None };
        values.extend(stmt.declared().or(label).map(|var| (var.clone(), var.copy_as(var.ty.clone()).get())));
    });
    let mut copy = stmts.to_vec();
    substitute(&mut copy, &values);
    rewrite_stmts(&mut copy, &mut |mut stmt| {
        let var = match &mut stmt.kind {
            StmtKind::Declare(var, _) | StmtKind::DeclareArray(var, _) => var,
            StmtKind::Call { result: Some(var), .. } => var,
            StmtKind::Block(Some(Label(var)), _) | StmtKind::Leave(Label(var)) => var,
            StmtKind::Counted(counted) => &mut counted.counter,
            _ => return vec![stmt],
        };
        if let Some(new) = values.get(var).and_then(Expr::as_var) {
            *var = new.clone();
        }
        vec![stmt]
    });
    copy
}

/// A new local that holds the value of `var` in a part of the function, where the user's source can still name it.
pub fn stand_in(var: &Var) -> Var {
    let storage = if var.is_static() { crate::ir::Storage::Auto } else { var.storage };
    Var::new(VarInfo { storage, ..(**var).clone() })
}
