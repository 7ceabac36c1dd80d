//! Splits each local struct that holds pointers, and whose address is not taken, into one variable per used member.

use std::collections::BTreeSet;

use super::copy::{Values, substitute};
use super::effects::mentions_any;
use super::flow::mentioned;
use super::fold::{fold_all, part};
use super::liveness::{address_taken, assigned_by};
use crate::ir::{Expr, ExprKind, Stmt, StmtKind, Type, Var, VarInfo, each_stmt, rewrite_exprs, rewrite_stmts};

/// Array members are copied element by element, so a struct with larger ones stays whole.
const LARGEST_STRUCT_BYTES: u64 = 1024;

pub fn pointer_structs(stmts: &mut Vec<Stmt>) {
    let mut whole = address_taken(stmts);
    let mut declared = Vec::new();
    each_stmt(stmts, &mut |stmt| match &stmt.kind {
        StmtKind::Declare(var, _) if is_split(&var.ty) => declared.push(var),
        StmtKind::Call { .. } | StmtKind::Unsupported(..) => whole.extend(assigned_by(stmt).into_iter().cloned()),
        _ => {}
    });
    let split = declared.into_iter().filter(|var| !whole.contains(var));
    let values: Values = split.map(|var| (var.clone(), members(var))).collect();
    if values.is_empty() {
        return;
    }
    substitute(stmts, &values);
    fold_all(stmts);
    rewrite_stmts(stmts, &mut |stmt| {
        let new = match &stmt.kind {
            StmtKind::Declare(var, value) if values.contains_key(var) => declarations(&values[var], value.as_ref()),
            StmtKind::Assign(place, value) if matches!(place.kind, ExprKind::Aggregate(_)) => assignments(place, value),
            _ => return vec![stmt],
        };
        new.into_iter().map(|new| new.at(stmt.span)).collect()
    });
    rewrite_exprs(stmts, &mut |expr| {
        if let ExprKind::Aggregate(parts) = &mut expr.kind {
            parts.iter_mut().for_each(|part| *part = initialiser(part));
        }
    });
    drop_unread(stmts, values.values().flat_map(mentioned).collect());
}

fn is_split(ty: &Type) -> bool {
    matches!(ty, Type::Record(record) if !record.is_union)
        && ty.holds(&Type::is_pointer)
        && ty.size().is_some_and(|size| size <= LARGEST_STRUCT_BYTES)
}

/// The value of `var` as an aggregate of new variables.
fn members(var: &Var) -> Expr {
    if !is_split(&var.ty) {
        return var.get();
    }
    let parts = var.ty.fields().iter().map(|field| {
        let name = if field.name.is_empty() { var.name.clone() } else { format!("{}.{}", var.name, field.name) };
        members(&Var::new(VarInfo { name, ty: field.ty.clone(), spelling: None, ..(**var).clone() }))
    });
    Expr::new(ExprKind::Aggregate(parts.collect()), var.ty.clone())
}

/// `value`, with an array spelled out, since C cannot copy one.
fn initialiser(value: &Expr) -> Expr {
    match (&value.kind, &value.ty) {
        (ExprKind::Aggregate(_), _) => value.clone(),
        (_, Type::Array(_, length)) => {
            let parts = (0..*length as usize).map(|position| initialiser(&part(value, position)));
            Expr::new(ExprKind::Aggregate(parts.collect()), value.ty.clone())
        }
        _ => value.clone(),
    }
}

fn declarations(members: &Expr, value: Option<&Expr>) -> Vec<Stmt> {
    if let Some(var) = members.as_var() {
        return vec![StmtKind::Declare(var.clone(), value.map(initialiser)).into()];
    }
    let parts = members.operands().into_iter().enumerate();
    parts.flat_map(|(at, member)| declarations(member, value.map(|value| part(value, at)).as_ref())).collect()
}

fn assignments(place: &Expr, value: &Expr) -> Vec<Stmt> {
    let mut cells = Vec::new();
    pair_cells(place, value, &mut cells);
    let mut stmts = Vec::new();
    if mentions_any(value, &mentioned(place).into_iter().collect()) {
        for (_, value) in &mut cells {
            let saved = Var::temporary("next", value.ty.clone());
            stmts.push(Stmt::declare(&saved, std::mem::replace(value, saved.get())));
        }
    }
    stmts.extend(cells.into_iter().map(|(place, value)| Stmt::assign(place, value)));
    stmts
}

fn pair_cells(place: &Expr, value: &Expr, cells: &mut Vec<(Expr, Expr)>) {
    let count = match (&place.kind, &place.ty) {
        (ExprKind::Aggregate(parts), _) => parts.len(),
        (_, Type::Array(_, length)) => *length as usize,
        _ => return cells.push((place.clone(), value.clone())),
    };
    (0..count).for_each(|position| pair_cells(&part(place, position), &part(value, position), cells));
}

fn drop_unread(stmts: &mut Vec<Stmt>, mut members: BTreeSet<Var>) {
    loop {
        let mut unread = members.clone();
        each_stmt(stmts, &mut |stmt| {
            let own = if matches!(stmt.kind, StmtKind::Assign(..)) { assigned_by(stmt) } else { Vec::new() };
            for var in stmt.exprs().into_iter().flat_map(mentioned).filter(|var| !own.contains(&var)) {
                unread.remove(&var);
            }
        });
        if unread.is_empty() {
            return;
        }
        rewrite_stmts(stmts, &mut |stmt| {
            if assigned_by(&stmt).iter().any(|var| unread.contains(var)) { Vec::new() } else { vec![stmt] }
        });
        members = &members - &unread;
    }
}
