//! Keeps an element that a loop updates again and again, such as `c[i * n + j] +=`, in a variable during that loop.

use std::collections::BTreeSet;

use super::updates::first_value;
use super::{Prepared, Rewrite, with_body};
use crate::analysis::{Access, Array, Cond, Order, Prover, Trace, loop_set};
use crate::ir::{Expr, ExprKind, Stmt, StmtKind, Var, rewrite_exprs, rewrite_stmts};
use crate::normalise::effects::address_loads;
use crate::normalise::liveness;

pub fn base_of(trace: &Trace, access: &Access) -> Vec<Var> {
    if let Array::Host(base) = &trace.arrays[access.array] { vec![base.clone()] } else { Vec::new() }
}

pub fn promote_one(_: &Prepared, trace: &Trace) -> Option<Rewrite> {
    let prover = Prover::new(trace);
    trace.loops.iter().enumerate().find_map(|(id, info)| {
        let (counted, accesses) = (info.counted()?, trace.accesses_in(id));
        let outer = loop_set(&info.outer);
        let mut changing = liveness::assigned(&counted.body);
        changing.insert(counted.counter.clone());
        accesses.iter().filter(|write| write.is_write && write.address_varies() & !outer == 0).find_map(|write| {
            let (uses, others): (Vec<&Access>, Vec<&Access>) =
                accesses.iter().filter(|other| other.array == write.array).partition(|other| other.same_cell(write));
            let place = write.place;
            // The cell must be one that the original surely writes, if the loop runs.
            let before = &trace.accesses[..info.accesses.start];
            let was_written = before.iter().any(|earlier| {
                earlier.is_write
                    && earlier.same_cell(write)
                    && info.outer.starts_with(&earlier.loops)
                    && info.path.starts_with(&earlier.path)
            });
            let is_sure = |own: &&Access| own.is_write && own.path == info.path && own.loops.last() == Some(&id);
            let is_plain = place.ty.is_arithmetic()
                && !matches!(trace.arrays[write.array], Array::Private(_))
                && uses.iter().all(|own| own.place == place)
                && !takes_address_of(&counted.body, place)
                && accesses.iter().all(|other| other.place != place || other.same_cell(write))
                && !place.any(&|part| part.as_var().is_some_and(|var| changing.contains(var)));
            if !is_plain || !(was_written || uses.iter().any(is_sure)) || info.trips().is_none() {
                return None;
            }
            let checks = prover.prove_apart(&[write], &others, outer, Order::Any).ok()?;

            let held = Var::temporary(super::lift::member_name(place), place.ty.clone());
            let mut body = counted.body.clone();
            rewrite_exprs(&mut body, &mut |part| {
                if part == place {
                    *part = held.get().at(part.span);
                }
            });
            let store = Stmt::assign(place, &held).at(info.stmt.span);
            let (load, store) = match was_written || info.trips()?.range().0 > 0 {
                true => (place.clone(), store),
                false => (first_value(info, place)?, Stmt::when(counted.first_test(), vec![store])),
            };
            let new = vec![Stmt::declare(&held, load), StmtKind::Counted(with_body(counted, body)).into(), store];
            Some(Rewrite { checks, reordered: base_of(trace, write), ..Rewrite::of(info.stmt, new) })
        })
    })
}

/// `c[i] = 0; s = c[i];` becomes `s = 0;`, where `s` is a `held` cell that is stored whatever happens.
pub fn forward_stores(stmts: &mut Vec<Stmt>, held: &BTreeSet<Var>) {
    stmts.iter_mut().flat_map(Stmt::bodies_mut).for_each(|body| forward_stores(body, held));
    for at in (1..stmts.len()).rev() {
        if let (StmtKind::Assign(place, value), StmtKind::Declare(var, Some(loaded))) =
            (&stmts[at - 1].kind, &stmts[at].kind)
            && place == loaded
            && held.contains(var)
            && !address_loads(place).iter().any(|part| part.is_indirect() && !part.ty.is_pointer())
        {
            let declare = Stmt::declare(var, value).at(stmts[at - 1].span);
            stmts.splice(at - 1..=at, [declare]);
        }
    }
}

/// An element that an iteration stores and then steers by, as in `y[i] = f(x); if (y[i] > 0) z[i] = 1`, is also kept
/// in a variable, where a probe can follow it.
pub fn remember_one(_: &Prepared, trace: &Trace) -> Option<Rewrite> {
    let prover = Prover::new(trace);
    trace.loops.iter().enumerate().find_map(|(id, info)| {
        let (counted, accesses) = (info.counted()?, trace.accesses_in(id));
        let is_unsure = |access: &Access| !access.address_is_known() || !access.path.iter().all(Cond::is_known);
        counted.body.iter().enumerate().find_map(|(at, stmt)| {
            let StmtKind::Assign(place, value) = &stmt.kind else { return None };
            let first = accesses.iter().position(|access| std::ptr::eq(access.place, place))?;
            let (write, later, rest) = (&accesses[first], &accesses[first + 1..], &counted.body[at + 1..]);
            let is_read = later.iter().position(|read| !read.is_write && read.place == place)?;
            let changing = liveness::assigned(rest);
            let is_plain = place.ty.is_arithmetic()
                && write.address_is_known()
                && !matches!(trace.arrays[write.array], Array::Private(_))
                && later.iter().all(|other| other.place != place || other.same_cell(write))
                && !place.any(&|part| part.as_var().is_some_and(|var| changing.contains(var)))
                && !takes_address_of(rest, place);
            if !is_plain || !later[is_read..].iter().any(|other| is_unsure(other) && !other.same_cell(write)) {
                return None;
            }
            let others: Vec<&Access> = later
                .iter()
                .filter(|other| other.array == write.array && other.is_write && other.place != place)
                .collect();
            let checks = prover.prove_apart(&[write], &others, loop_set(&write.loops), Order::Any).ok()?;

            let held = Var::temporary(super::lift::member_name(place), place.ty.clone());
            let store = Stmt::assign(place, &held).at(stmt.span);
            let mut rest = rest.to_vec();
            rewrite_exprs(&mut rest, &mut |part| {
                *part = if part == place { held.get().at(part.span) } else { part.clone() }
            });
            rewrite_stmts(&mut rest, &mut |stmt| match &stmt.kind {
                StmtKind::Assign(target, _) if target.as_var() == Some(&held) => vec![stmt, store.clone()],
                _ => vec![stmt],
            });
            let body = [&counted.body[..at], &[Stmt::declare(&held, value).at(stmt.span), store], &rest].concat();
            let new = vec![StmtKind::Counted(with_body(counted, body)).into()];
            Some(Rewrite { checks, reordered: base_of(trace, write), ..Rewrite::of(info.stmt, new) })
        })
    })
}

pub fn takes_address_of(stmts: &[Stmt], place: &Expr) -> bool {
    stmts
        .iter()
        .any(|stmt| stmt.any_expr(&|part| matches!(&part.kind, ExprKind::AddressOf(inner) if **inner == *place)))
}
