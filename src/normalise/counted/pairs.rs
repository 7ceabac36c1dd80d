//! `for (; low < high; low++, high--)` tests two counters. Writing the second in terms of the first leaves one.

use std::collections::BTreeMap;

use crate::ir::{BinaryOp, Expr, ExprKind, IntType, Stmt, StmtKind, Type, Var, rewrite_stmts};
use crate::normalise::copy::substituted;
use crate::normalise::liveness::{address_taken, assigned};

pub fn test_one_counter(stmts: &mut Vec<Stmt>) {
    let exposed = address_taken(stmts);
    rewrite_stmts(stmts, &mut |mut stmt| {
        let span = stmt.span;
        let StmtKind::Loop(looped) = &mut stmt.kind else { return vec![stmt] };
        let (Some(test), [a, b]) = (&mut looped.test, &looped.step[..]) else { return vec![stmt] };
        let changed = assigned(&looped.body);
        let is_counter = |(var, _): &(Var, i128)| {
            test.mentions(var) && !changed.contains(var) && !exposed.contains(var) && !var.is_static()
        };
        let (Some((first, by)), Some((second, other_by))) = (step(a).filter(is_counter), step(b).filter(is_counter))
        else {
            return vec![stmt];
        };
        if by.abs() != 1 || first == second || looped.body_first {
            return vec![stmt];
        }
        let scaled = first.get().cast(&Type::LONG) * Expr::number(by * other_by, Type::LONG);
        let offset = Var::temporary(format!("{}_offset", second.name), Type::LONG);
        let before = Stmt::declare(&offset, second.get().cast(&Type::LONG) - &scaled).at(span);
        *test = substituted(test, &BTreeMap::from([(second.clone(), (offset.get() + scaled).cast(&second.ty))]));
        vec![before, stmt]
    });
}

/// The variable and the amount of `v += constant`, where overflow is not a way for the loop to end.
fn step(stmt: &Stmt) -> Option<(Var, i128)> {
    let StmtKind::Assign(place, value) = &stmt.kind else { return None };
    let var = place.as_var().filter(|var| var.ty.as_int().is_some_and(|int| int.is_signed() && int >= IntType::Int))?;
    match &value.kind {
        ExprKind::Binary(BinaryOp::Add, from, by) if **from == *place => Some((var.clone(), by.as_int()?)),
        ExprKind::Binary(BinaryOp::Sub, from, by) if **from == *place => Some((var.clone(), -by.as_int()?)),
        _ => None,
    }
}
