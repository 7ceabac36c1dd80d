//! Brings the spellings of an accumulation to the two that analysis knows: `s = s op x` and `if (x > s) s = x`.

use std::collections::BTreeMap;

use super::accumulators::base_of;
use super::{Prepared, Rewrite, with_body};
use crate::analysis::{Access, LoopInfo, Trace, choice, operator};
use crate::ir::{BinaryOp, Expr, ExprKind, Stmt, StmtKind, Var, declared_vars, replace_equal, rewrite_stmts};
use crate::normalise::copy::{substitute, substituted};
use crate::normalise::effects::mentions_any;
use crate::normalise::{formula, liveness, zero};
use crate::plan::band::without_continue;

pub fn standardise(prepared: &mut Prepared) {
    // An element that each iteration owns is best written unconditionally, as it stands.
    let trace = prepared.trace();
    let scattered = trace.accesses.iter().filter(|access| access.is_write && !access.address_is_known());
    let scattered: Vec<Expr> = scattered.map(|access| access.place.clone()).collect();
    drop(trace);
    rewrite_stmts(&mut prepared.body, &mut |mut stmt| {
        // `if (x <= best) continue; best = x;` is a choice.
        if let StmtKind::Counted(counted) = &mut stmt.kind
            && !counted.body.iter().any(|inner| inner.any(&Stmt::is_loop))
            && !liveness::assigned_outer(&counted.body).is_empty()
        {
            counted.body = without_continue(std::mem::take(&mut counted.body));
        }
        vec![stmt]
    });
    step_after_use(&mut prepared.body);
    update_in_place(&mut prepared.body);
    rewrite_stmts(&mut prepared.body, &mut |stmt| match &stmt.kind {
        StmtKind::Assign(place, _) if !place.is_indirect() || scattered.contains(place) => vec![standard(stmt)],
        _ => vec![stmt],
    });
}

/// `t = s; s = t + 1; out[t] = x`, which `out[(*count)++] = x` gives, becomes `out[s] = x; s = s + 1`.
fn step_after_use(stmts: &mut Vec<Stmt>) {
    stmts.iter_mut().flat_map(Stmt::bodies_mut).for_each(step_after_use);
    for at in (0..stmts.len().saturating_sub(2)).rev() {
        let [copy, step, user, later @ ..] = &stmts[at..] else { continue };
        let (StmtKind::Declare(old, Some(current)), StmtKind::Assign(stepped, by), StmtKind::Assign(target, _)) =
            (&copy.kind, &step.kind, &user.kind)
        else {
            continue;
        };
        let Some(var) = current.as_var().filter(|_| stepped == current && target.is_indirect()) else { continue };
        let is_plain = !by.any(&|part| part.is_indirect()) && liveness::address_taken(&stmts[..]).is_empty();
        if is_plain && !user.mentions(var) && !later.iter().any(|stmt| stmt.mentions(old)) {
            let mut pair = [user.clone(), step.clone()];
            substitute(&mut pair, &BTreeMap::from([(old.clone(), current.clone())]));
            stmts.splice(at..at + 3, pair);
        }
    }
}

/// `t = s + x; ...; s = t` becomes `s = s + x; t = s; ...`.
fn update_in_place(stmts: &mut Vec<Stmt>) {
    stmts.iter_mut().flat_map(Stmt::bodies_mut).for_each(update_in_place);
    for last in (0..stmts.len()).rev() {
        let StmtKind::Assign(place, copy) = &stmts[last].kind else { continue };
        let (Some(var), Some(next)) = (place.as_var().cloned(), copy.as_var().cloned()) else { continue };
        let Some(first) = stmts[..last].iter().rposition(|stmt| stmt.mentions(&var)) else { continue };
        let between = &stmts[first + 1..last];
        if let StmtKind::Declare(declared, Some(value)) = &stmts[first].kind
            && *declared == next
            && value.as_var().is_none()
            && !liveness::assigned(between).contains(&next)
            && crate::ir::jumps_out(between).is_empty()
            && !liveness::address_taken(stmts).iter().any(|taken| *taken == var || *taken == next)
        {
            let (span, update) = (stmts[first].span, Stmt::assign(&var, value));
            stmts.remove(last);
            stmts.splice(first..=first, [update.at(span), Stmt::declare(&next, &var).at(span)]);
        }
    }
}

pub fn standard(stmt: Stmt) -> Stmt {
    let StmtKind::Assign(target, value) = &stmt.kind else { return stmt };
    let holds = |expr: &Expr| expr.any(&|part| part == target);
    if !holds(value) || !target.ty.is_arithmetic() {
        return stmt;
    }
    let mut value = value.clone();
    value.rewrite(&mut |part| {
        if let (ExprKind::Call(helper, args), true) = (&part.kind, holds(part))
            && let Some(formula) = formula(helper)
        {
            *part = substituted(&formula, &helper.params.iter().cloned().zip(args.iter().cloned()).collect());
        }
    });
    let recast = |inner: Expr| {
        let mut casts = Vec::new();
        let mut outer = &value;
        while let ExprKind::Cast(next) = &outer.kind {
            casts.push(&outer.ty);
            outer = next;
        }
        casts.into_iter().rev().fold(inner, |inner, ty| inner.cast(ty))
    };
    let new = match &value.without_casts().kind {
        ExprKind::Select(condition, yes, no) if holds(condition) && holds(yes) != holds(no) => {
            let (kept, taken) = if holds(yes) { (yes, no) } else { (no, yes) };
            let condition = if holds(yes) { !(**condition).clone() } else { (**condition).clone() };
            let candidate = Stmt::when(condition, vec![Stmt::assign(target, recast((**taken).clone())).at(stmt.span)]);
            Some(candidate).filter(|candidate| kept.without_casts() == target && choice(candidate).is_some())
        }
        // With the target last, what is read no longer depends on the iterations before.
        ExprKind::Binary(op @ (BinaryOp::And | BinaryOp::Or), ..) if operator(target, &value).is_some() => {
            let mut terms = vec![value.without_casts()];
            while let Some(at) =
                terms.iter().position(|term| matches!(&term.kind, ExprKind::Binary(inner, ..) if inner == op))
            {
                let operands = terms[at].operands();
                terms.splice(at..=at, operands);
            }
            terms.sort_by_key(|term| holds(term));
            terms
                .into_iter()
                .cloned()
                .reduce(|a, b| Expr::binary(*op, a, b))
                .map(|all| Stmt::assign(target, recast(all)))
        }
        _ => operator(target, &value).map(|_| Stmt::assign(target, &value)),
    };
    new.map_or_else(|| stmt.clone(), |new| new.at(stmt.span))
}

/// What `value` is before the first iteration, without reading memory if there is none.
pub fn first_value(info: &LoopInfo, value: &Expr) -> Option<Expr> {
    let counted = info.counted()?;
    let surely_runs = info.trips()?.range().0 > 0;
    let value = counted.at_start(value);
    Some(if surely_runs { value } else { Expr::select(counted.first_test(), value.clone(), zero(&value.ty)) })
}

/// `if (x[i] > x[best]) best = i` keeps `x[best]` in a variable.
pub fn name_best_value(_: &Prepared, trace: &Trace) -> Option<Rewrite> {
    trace.loops.iter().enumerate().find_map(|(id, info)| {
        let counted = info.counted()?;
        counted.body.iter().enumerate().find_map(|(at, stmt)| {
            let StmtKind::If(test, taken, otherwise) = &stmt.kind else { return None };
            let (ExprKind::Binary(op, a, b), [update], []) = (&test.kind, &taken[..], &otherwise[..]) else {
                return None;
            };
            let StmtKind::Assign(place, index) = &update.kind else { return None };
            let best = place.as_var()?;
            let (candidate, held) = if b.mentions(best) { (a, b) } else { (b, a) };
            let others: Vec<Stmt> = [&counted.body[..at], &counted.body[at + 1..]].concat();
            let mut changing = liveness::assigned(&others);
            changing.insert(counted.counter.clone());
            let taken_value = substituted(held, &BTreeMap::from([(best.clone(), index.clone())]));
            let is_stable = trace
                .accesses_of(std::slice::from_ref(stmt))
                .iter()
                .all(|read| !trace.accesses_in(id).iter().any(|write| write.is_write && write.array == read.array));
            let applies = op.is_comparison()
                && held.without_casts().as_var().is_none()
                && !candidate.mentions(best)
                && !declared_vars(&counted.body).contains(best)
                && !mentions_any(held, &changing)
                && crate::ir::jumps_out(&counted.body).is_empty();
            if !applies || !is_stable || taken_value != **candidate {
                return None;
            }
            let value = Var::temporary(format!("{}_value", best.name), held.ty.clone());
            let mut body = counted.body.clone();
            let (left, right) =
                if b.mentions(best) { ((**a).clone(), value.get()) } else { (value.get(), (**b).clone()) };
            let taken = vec![Stmt::assign(&value, &**candidate).at(update.span), update.clone()];
            body[at] = Stmt::when(Expr::binary(*op, left, right), taken).at(stmt.span);
            let before = Stmt::declare(&value, first_value(info, held)?);
            let reordered = trace
                .accesses_of(std::slice::from_ref(stmt))
                .into_iter()
                .flat_map(|read| base_of(trace, read))
                .collect();
            Some(Rewrite {
                reordered,
                ..Rewrite::of(info.stmt, vec![before, StmtKind::Counted(with_body(counted, body)).into()])
            })
        })
    })
}

/// `v[i] = v[i - 1] + x[i]` carries the element in a variable, which makes it a scan.
pub fn carry_recurrence(_: &Prepared, trace: &Trace) -> Option<Rewrite> {
    trace.loops.iter().enumerate().find_map(|(id, info)| {
        let (counted, accesses) = (info.counted()?, trace.accesses_in(id));
        let is_direct = |access: &&Access| access.loops.last() == Some(&id) && access.path == info.path;
        accesses.iter().enumerate().filter(|(_, write)| write.is_write && is_direct(write)).find_map(
            |(write_at, write)| {
                let (slope, _) = write
                    .offset
                    .linear_in(&info.counter)
                    .filter(|(slope, _)| slope.as_constant().is_some_and(|slope| slope.abs() >= write.size))?;
                let earlier = &write.offset - &slope;
                let is_previous = |read: &&Access| {
                    !read.is_write
                        && (read.array, &read.rows, read.size, &read.offset)
                            == (write.array, &write.rows, write.size, &earlier)
                };
                let previous = accesses[..write_at].iter().filter(is_previous).find(is_direct)?.place;
                let at = counted.body.iter().position(
                    |stmt| matches!(&stmt.kind, StmtKind::Assign(place, _) if std::ptr::eq(place, write.place)),
                )?;
                (previous.ty == write.place.ty).then_some(())?;
                let carry = Var::temporary("running", previous.ty.clone());
                let mut own = [counted.body[at].clone()];
                replace_equal(&mut own, previous, &carry.get());
                let span = own[0].span;
                let update = standard(Stmt::assign(&carry, own[0].exprs()[1]).at(span));
                if (choice(&update).is_none() && operator(&carry.get(), update.exprs().last()?).is_none())
                    || accesses.iter().filter(|other| other.is_write && other.may_meet(write)).count() != 1
                    || counted.body[at + 1..].iter().any(|stmt| stmt.any_expr(&|part| part == previous))
                    || mentions_any(previous, &liveness::assigned(&counted.body))
                {
                    return None;
                }

                let mut body = counted.body.clone();
                replace_equal(&mut body, previous, &carry.get());
                body.splice(at..=at, [update, Stmt::assign(write.place, &carry).at(span)]);
                let before = Stmt::declare(&carry, first_value(info, previous)?);
                let new = vec![before, StmtKind::Counted(with_body(counted, body)).into()];
                Some(Rewrite { reordered: base_of(trace, write), ..Rewrite::of(info.stmt, new) })
            },
        )
    })
}
