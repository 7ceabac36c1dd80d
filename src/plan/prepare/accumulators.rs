//! Keeps an element that a loop updates again and again, such as `c[i * n + j] +=`, in a variable during that loop.

use std::collections::BTreeSet;

use super::{Prepared, Rewrite, with_body};
use crate::analysis::{Access, Array, Cond, Order, Prover, Trace, loop_set};
use crate::ir::{Expr, ExprKind, Stmt, StmtKind, Var, declared_vars, replace_equal, rewrite_stmts};
use crate::normalise::effects::{address_loads, is_harmless, mentions_any};
use crate::normalise::{liveness, zero};

pub fn base_of(trace: &Trace, access: &Access) -> Vec<Var> {
    if let Array::Host(base) = &trace.arrays[access.array] { vec![base.clone()] } else { Vec::new() }
}

pub fn promote_one(_: &Prepared, trace: &Trace) -> Option<Rewrite> {
    clear_the_way(trace).or_else(|| promote(trace))
}

/// Moves the names that lead to such an element out of the loop, or a condition around all of its body.
fn clear_the_way(trace: &Trace) -> Option<Rewrite> {
    trace.loops.iter().enumerate().rev().find_map(|(id, info)| {
        let counted = info.counted()?;
        let is_still = |write: &&Access| write.is_write && write.address_varies() & !loop_set(&info.outer) == 0;
        let still: Vec<&Access> = trace.accesses_in(id).iter().filter(is_still).collect();
        let mut body = (!still.is_empty()).then(|| counted.body.clone())?;
        let mut new = take_invariants(&mut body, &counted.counter);
        let is_needed = still.iter().any(|write| mentions_any(write.place, &declared_vars(&new)));
        let mut changing = liveness::assigned(&body);
        changing.insert(counted.counter.clone());
        let is_name = |stmt: &Stmt| matches!(stmt.kind, StmtKind::Declare(..));
        let guard = match body.split_last().map(|(last, before)| (&last.kind, before)) {
            Some((StmtKind::If(condition, yes, no), before))
                if no.is_empty()
                    && !info.outer.is_empty()
                    && before.iter().all(is_name)
                    && is_harmless(condition)
                    && !mentions_any(condition, &changing) =>
            {
                Some((condition.clone(), [before, yes].concat()))
            }
            _ => None,
        };
        let around = |body| Stmt::from(StmtKind::Counted(with_body(counted, body))).at(info.stmt.span);
        new.push(match guard {
            Some((condition, body)) => Stmt::when(condition, vec![around(body)]),
            None => is_needed.then(|| around(body))?,
        });
        Some(Rewrite::of(info.stmt, new))
    })
}

fn promote(trace: &Trace) -> Option<Rewrite> {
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
            let runs = |own: &&Access| {
                let mut inner = own.loops[info.outer.len() + 1..].iter().map(|&inner| &trace.loops[inner]);
                let runs = inner.try_fold(counted.first_test(), |all, inner| {
                    let test = inner.counted().filter(|_| inner.trips().is_some())?.first_test();
                    (is_harmless(&test) && !mentions_any(&test, &changing)).then(|| all.and(test))
                });
                // No other use may happen without it.
                let leads = uses.iter().all(|other| other.loops.starts_with(&own.loops));
                runs.filter(|_| own.is_write && own.path == info.path && leads)
            };
            let runs = uses.iter().find_map(runs);
            let is_plain = place.ty.is_arithmetic()
                && !matches!(trace.arrays[write.array], Array::Private(_))
                && uses.iter().all(|own| own.place == place)
                && !takes_address_of(&counted.body, place)
                && accesses.iter().all(|other| other.place != place || other.same_cell(write))
                && !mentions_any(place, &changing);
            if !is_plain || !(was_written || runs.is_some()) || info.trips().is_none() {
                return None;
            }
            let checks = prover.prove_apart(&[write], &others, outer, Order::Any).ok()?;

            let held = Var::temporary(super::lift::member_name(place), place.ty.clone());
            let mut body = counted.body.clone();
            replace_equal(&mut body, place, &held.get());
            let store = Stmt::assign(place, &held).at(info.stmt.span);
            let surely_runs = info.trips()?.range().0 > 0 && runs == Some(counted.first_test());
            let (load, store) = match runs.filter(|_| !was_written && !surely_runs) {
                Some(runs) => {
                    (Expr::select(runs.clone(), place.clone(), zero(&place.ty)), Stmt::when(runs, vec![store]))
                }
                None => (place.clone(), store),
            };
            let new = vec![Stmt::declare(&held, load), StmtKind::Counted(with_body(counted, body)).into(), store];
            Some(Rewrite { checks, reordered: base_of(trace, write), ..Rewrite::of(info.stmt, new) })
        })
    })
}

/// `c[i] = 0; s = c[i];` becomes `s = 0;`, where `s` is a `held` cell that is stored whatever happens.
/// That happens once for each, since it then starts from a value that is not its cell.
pub fn forward_stores(stmts: &mut Vec<Stmt>, held: &mut BTreeSet<Var>) {
    stmts.iter_mut().flat_map(Stmt::bodies_mut).for_each(|body| forward_stores(body, held));
    for at in (1..stmts.len()).rev() {
        if let (StmtKind::Assign(place, value), StmtKind::Declare(var, Some(loaded))) =
            (&stmts[at - 1].kind, &stmts[at].kind)
            && place == loaded
            && !address_loads(place).iter().any(|part| part.is_indirect() && !part.ty.is_pointer())
            && held.remove(var)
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
                && !mentions_any(place, &changing)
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
            replace_equal(&mut rest, place, &held.get());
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

/// Takes out of a loop's body the names that are the same in each iteration, and can be evaluated even if there is none.
pub fn take_invariants(body: &mut Vec<Stmt>, counter: &Var) -> Vec<Stmt> {
    let mut varying = liveness::reassigned(body);
    varying.insert(counter.clone());
    let is_invariant = |stmt: &mut Stmt| {
        let is_harmless = |value: &Expr| is_harmless(value) && !mentions_any(value, &varying);
        let moves = matches!(&stmt.kind, StmtKind::Declare(var, Some(value)) if var.ty.is_scalar() && !varying.contains(var) && is_harmless(value));
        varying.extend(stmt.declared().filter(|_| !moves).cloned());
        moves
    };
    body.extract_if(.., is_invariant).collect()
}
