//! Computes variables that advance in step with a loop, such as `k++` or `*out++`, from its counter.

use std::collections::BTreeMap;

use super::{Prepared, Rewrite, with_body};
use crate::analysis::{Access, Checks, Poly, Trace};
use crate::ir::{
    BinaryOp, Counted, Expr, ExprKind, Stmt, StmtKind, Type, UnaryOp, Var, free_vars, jumps_out, rewrite_stmts,
};
use crate::normalise::copy::substitute;
use crate::normalise::effects::mentions_any;
use crate::normalise::liveness;

/// The innermost first, because its total is what the loop around it advances by.
pub fn close_one(prepared: &Prepared, trace: &Trace) -> Option<Rewrite> {
    let changing = liveness::assigned(&prepared.body);
    let is_fixed = |expr: &Expr| free_vars(&[Stmt::run("", vec![expr.clone()])]).is_disjoint(&changing);
    trace.loops.iter().rev().find_map(|info| {
        let (counted, trips) = (info.counted()?, info.trips().filter(|trips| trips.is_invariant())?);
        let mut checks = Checks::default();
        let trips = Some(checks.value(&trace.symbols.max(trips, &Poly::default()))).filter(is_fixed)?;
        let (var, step) = info.inductions.iter().find_map(|(var, advance)| {
            let size = var.ty.element().map_or(Some(1), Type::size)?;
            let step = advance.divide_exactly(i128::from(size)).filter(|_| var.ty != Type::BOOL)?;
            Some((var, checks.value(&step))).filter(|(_, step)| is_fixed(step))
        })?;

        let mut counted = with_body(counted, counted.body.clone());
        let mut before = Vec::from_iter(counted.start.as_int().is_none().then(|| name_start(&mut counted)));
        let (counter, start) = (counted.counter.get().cast(&Type::LONG), counted.start.clone().cast(&Type::LONG));
        let number =
            (if counted.down { start - counter } else { counter - start }) / counted.step.clone().cast(&Type::LONG);
        let after = |iterations: Expr| match var.ty.is_pointer() {
            true => var.get().offset(iterations * &step),
            false => (var.get().cast(&Type::LONG) + iterations * &step).cast(&var.ty),
        };
        let own = var.copy_as(var.ty.clone());
        substitute(&mut counted.body, &BTreeMap::from([(var.clone(), own.get())]));
        counted.body.insert(0, Stmt::declare(&own, after(number)).at(info.stmt.span));
        before.extend([StmtKind::Counted(counted).into(), Stmt::assign(var, after(trips.cast(&Type::LONG)))]);
        Some(Rewrite { checks, ..Rewrite::of(info.stmt, before) })
    })
}

/// A pointer that moves irregularly, as in `if (keep) *out++ = x`, stays put, and an index moves instead.
pub fn index_one(_: &Prepared, trace: &Trace) -> Option<Rewrite> {
    trace.loops.iter().find_map(|info| {
        let nest = std::slice::from_ref(info.stmt);
        let moved = &liveness::assigned(nest) & &liveness::exposed_reads(nest);
        let only_moves = |var: &&Var| {
            let is_other = |stmt: &Stmt| matches!(&stmt.kind, StmtKind::Assign(place, value) if place.as_var() == Some(var) && step_of(value, var).is_none());
            var.ty.is_pointer() && !info.stmt.any(&is_other)
        };
        let var = moved.iter().find(only_moves).filter(|_| jumps_out(nest).is_empty())?;
        let index = Var::temporary(format!("{}_index", var.name), Type::LONG);
        let mut new = nest.to_vec();
        rewrite_stmts(&mut new, &mut |stmt| match &stmt.kind {
            StmtKind::Assign(place, value) if place.as_var() == Some(var) => {
                step_of(value, var).map(|step| Stmt::assign(&index, index.get() + step.clone().cast(&Type::LONG)).at(stmt.span)).into_iter().collect()
            }
            _ => vec![stmt],
        });
        substitute(&mut new, &BTreeMap::from([(var.clone(), var.get().offset(&index))]));
        crate::normalise::fold_all(&mut new);
        new.insert(0, Stmt::declare(&index, 0));
        new.push(Stmt::assign(var, var.get().offset(&index)));
        Some(Rewrite::of(info.stmt, new))
    })
}

/// The `step` of `pointer + step`.
fn step_of<'e>(value: &'e Expr, pointer: &Var) -> Option<&'e Expr> {
    let ExprKind::AddressOf(place) = &value.kind else { return None };
    let ExprKind::Index(base, step) = &place.kind else { return None };
    (base.as_var() == Some(pointer) && !step.mentions(pointer)).then_some(step)
}

/// Later steps evaluate a loop's start again, so one that the loop itself can change is evaluated once, before it.
pub fn hold_start(_: &Prepared, trace: &Trace) -> Option<Rewrite> {
    trace.loops.iter().enumerate().find_map(|(id, info)| {
        let counted = info.counted()?;
        let is_read = |access: &&Access| counted.start.any(&|part| std::ptr::eq(part, access.place));
        let is_overwritten =
            |read: &Access| trace.accesses_in(id).iter().any(|write| write.is_write && write.may_meet(read));
        let changes = mentions_any(&counted.start, &liveness::assigned(&counted.body))
            || trace.accesses.iter().filter(is_read).any(is_overwritten);
        let mut counted = changes.then(|| counted.clone())?;
        Some(Rewrite::of(info.stmt, vec![name_start(&mut counted), StmtKind::Counted(counted).into()]))
    })
}

fn name_start(counted: &mut Counted) -> Stmt {
    let first = Var::temporary(format!("first_{}", counted.counter.name), counted.counter.ty.clone());
    Stmt::declare(&first, std::mem::replace(&mut counted.start, first.get()))
}

/// `for (size_t i = n - 1; i < n; i--)`, and the same with `i != SIZE_MAX`, count from `n` down to 1 instead.
pub fn stop_before_wrapping(mut stmt: Stmt) -> Stmt {
    let StmtKind::Counted(counted) = &mut stmt.kind else { return stmt };
    let Some(int) = counted.counter.ty.as_int().filter(|int| !int.is_signed() && int.bytes() >= 4) else { return stmt };
    let ExprKind::Binary(op, tested, bound) = &counted.test.kind else { return stmt };
    let is_literal = |expr: &Expr, value: i128| match &expr.without_casts().kind {
        ExprKind::Unary(UnaryOp::Negate, inner) => {
            inner.ty == Type::INT
                && inner.as_int() == Some(-value)
                && expr.operands().iter().all(|part| part.ty == Type::INT)
        }
        _ => expr.as_int() == Some(int.wrap(value)),
    };
    let count = match &counted.start.kind {
        ExprKind::Binary(BinaryOp::Sub, count, one) if is_literal(one, 1) => (**count).clone(),
        _ => counted.start.clone() + 1,
    };
    let ends_by_wrapping = (*op == BinaryOp::Ne && is_literal(bound, -1))
        || (*op == BinaryOp::Lt && **bound == count && count.as_var().is_some());
    if counted.down && counted.step.as_int() == Some(1) && tested.as_var() == Some(&counted.counter) && ends_by_wrapping
    {
        let left = Var::temporary(format!("{}_left", counted.counter.name), counted.counter.ty.clone());
        counted.body.insert(0, Stmt::declare(&counted.counter, left.get() - 1).at(stmt.span));
        (counted.start, counted.test, counted.counter) = (count, left.get().above(0), left);
    }
    stmt
}
