//! Checks that a loop's shape counts, and builds the counted loop.

use super::shape::{Shape, Step, then_each_time};
use super::{Context, condition, start};
use crate::ir::{Counted, Expr, ExprKind, Jump, Stmt, StmtKind, Storage, Type, Var};
use crate::ir::{each_stmt, escaping_jumps, rewrite_escaping_jumps};
use crate::normalise::copy::{Values, stand_in, substitute, substituted};
use crate::normalise::effects::{loads, mentions_any};
use crate::normalise::fold::folded;
use crate::normalise::liveness::{address_taken, assigned};

/// How the user's variable keeps its C value.
#[derive(Clone, Copy, PartialEq)]
enum Tracking {
    /// Nothing reads it after the loop.
    None,
    /// It holds the next iteration's value, and is put right before each jump out of the loop.
    Ahead,
    /// It changes when C changes it, since a pointer may read it or the step is loaded from memory.
    InStep,
}

impl Context {
    /// Appends the counted form of `original` to `out`, which holds the statements before it.
    pub(super) fn rebuild(&self, shape: Shape, original: &Stmt, out: &mut Vec<Stmt>) -> Option<()> {
        let all = [shape.body.as_deref().unwrap_or(&[]), &shape.before, &shape.after].concat();
        let tracking = self.tracking(&shape, &all, original)?;
        let (step, span) = (&shape.step, original.span);
        let var = &step.var;
        let changed = assigned(&all);

        let definition = start::definition(var, out, original, self);
        let mut first = definition.as_ref().map_or_else(|| var.get(), |(_, value)| value.clone());
        let mut saved = None;
        let is_steady = self.exposed.spares(&first) && !mentions_any(&first, &changed);
        if (var.ty.is_pointer() && !is_steady) || (tracking != Tracking::None && definition.is_none()) {
            let copy = Var::temporary(format!("first_{}", var.name), var.ty.clone());
            saved = Some(Stmt::declare(&copy, std::mem::replace(&mut first, copy.get())).at(span));
        }

        let counter = match (var.ty.is_pointer(), shape.steps_in_test) {
            (true, _) => Var::temporary(format!("{}_offset", var.name), Type::LONG),
            (false, true) => Var::temporary(format!("{}_before", var.name), var.ty.clone()),
            (false, false) => stand_in(var),
        };
        let value_at =
            |count: Expr| if var.ty.is_pointer() { folded(first.clone().offset(count)).cast(&var.ty) } else { count };
        let amount = if var.ty.is_pointer() { step.amount.clone().cast(&Type::LONG) } else { step.amount.clone() };
        let counting = Step { var: counter.clone(), amount, down: step.down };
        let (now, next) = (value_at(counter.get()), value_at(counting.applied(counter.get())));

        let resolve = |bound: &Expr| {
            let value = bound.as_var().and_then(|bound| start::definition(bound, out, original, self));
            let is_steady = |value: &Expr| self.exposed.spares(value) && !mentions_any(value, &changed);
            let value = value.map(|(_, value)| value).filter(|_| self.exposed.spares(bound));
            value.filter(is_steady).unwrap_or_else(|| bound.clone())
        };
        let ends_at_zero = step.down && step.amount.as_int() == Some(1) && must_be_positive(&counter, &all);
        let mut test = substituted(&shape.test, &Values::from([(var.clone(), now.clone())]));
        let mut is_bounded = false;
        condition::each_condition(&mut test, &mut |condition| {
            if var.ty.is_pointer() {
                condition::compare_offsets(condition, &first, &counter, &resolve);
            }
            is_bounded |= condition::tidy(condition, &counter, ends_at_zero && !var.ty.is_pointer());
        });
        if !is_bounded {
            return None;
        }

        if let (Some((position, _)), Tracking::None) = (definition, tracking)
            && out[position].span == span
            && !span.is_none()
            && !out[position + 1..].iter().any(|later| later.mentions(var))
        {
            out.remove(position);
        }
        out.extend(saved);
        let last =
            (shape.steps_in_test && tracking != Tracking::None).then(|| Stmt::assign(var, step.applied(var.get())));
        let start = if var.ty.is_pointer() { Expr::number(0, Type::LONG) } else { first };
        let body = body(shape, tracking, [now, next], original);
        let counted = Counted { counter, start, test: folded(test), step: counting.amount, down: counting.down, body };
        out.extend([StmtKind::Counted(counted).into()].into_iter().chain(last).map(|stmt: Stmt| stmt.at(span)));
        Some(())
    }

    /// `None` if something but the step can change the variable, the test's locals or the step's.
    fn tracking(&self, shape: &Shape, all: &[Stmt], original: &Stmt) -> Option<Tracking> {
        let Step { var, amount, .. } = &shape.step;
        let changed = assigned(all);
        let header = [Stmt::when(shape.test.clone(), Vec::new()), Stmt::when(amount.clone(), Vec::new())];
        let whole = [&header, all].concat();
        let is_steady =
            !mentions_any(&shape.test, &changed) && !mentions_any(amount, &changed) && !amount.mentions(var);
        let is_opaque = |stmt: &Stmt| self.has_goto && matches!(stmt.kind, StmtKind::Unsupported(..));
        if !is_steady || address_taken(&whole).contains(var) || all.iter().any(|stmt| stmt.any(&is_opaque)) {
            return None;
        }
        let is_reachable = self.exposed.0.contains(var) || matches!(var.storage, Storage::Global { .. });
        let may_be_var = |place: &Expr| is_reachable && place.is_indirect() && may_alias(&place.ty, &var.ty);
        let (mut may_be_written, mut may_be_read) = (false, false);
        each_stmt(&whole, &mut |stmt| {
            may_be_written |= match &stmt.kind {
                StmtKind::Assign(place, _) => may_be_var(place),
                other => self.exposed.has(var) && matches!(other, StmtKind::Call { .. } | StmtKind::Unsupported(..)),
            };
            may_be_read |= stmt.exprs().into_iter().flat_map(loads).any(may_be_var);
        });
        let loads_amount = !self.exposed.spares(amount);
        let is_last = shape.after.is_empty() && !shape.steps_in_test;
        if may_be_written || (loads_amount && !is_last) || (may_be_read && shape.steps_in_test) {
            return None;
        }
        Some(match self.is_live_after(var, original) {
            false => Tracking::None,
            true if may_be_read || loads_amount => Tracking::InStep,
            true => Tracking::Ahead,
        })
    }
}

/// Whether C lets a place of this type overlap a variable of the other.
fn may_alias(place: &Type, var: &Type) -> bool {
    let is_like =
        |ty: &Type| (ty.is_int() && var.is_int() && ty.size() == var.size()) || (ty.is_pointer() && var.is_pointer());
    place.size() == Some(1) || place.holds(&is_like)
}

/// Whether counting down by one from below zero could only end in an overflow, which C forbids.
fn must_be_positive(counter: &Var, body: &[Stmt]) -> bool {
    let may_stop = |stmt: &Stmt| matches!(stmt.kind, StmtKind::Call { .. } | StmtKind::Unsupported(..));
    let runs_on =
        escaping_jumps(body).iter().all(|jump| *jump == Jump::Continue) && !body.iter().any(|s| s.any(&may_stop));
    counter.ty.as_int().is_some_and(|int| !int.is_signed() || (runs_on && int == int.promoted()))
}

/// `now` and `next` are the variable's values before and after the step.
fn body(shape: Shape, tracking: Tracking, [now, next]: [Expr; 2], original: &Stmt) -> Vec<Stmt> {
    let Shape { step: Step { var, .. }, body, mut before, mut after, steps_in_test, .. } = shape;
    let set = |value: &Expr| Stmt::assign(&var, value).at(original.span);
    let is_for = body.is_some();
    let mut body = body.unwrap_or_default();
    let mut opening = read_as(&var, &now, &mut [&mut body, &mut before], original);
    let mut middle = read_as(&var, &next, &mut [&mut after], original);
    match tracking {
        Tracking::None => {}
        Tracking::InStep => {
            opening.insert(0, set(&now));
            middle.insert(0, set(&next));
        }
        Tracking::Ahead => {
            opening.insert(0, set(&next));
            let put_right = |stmts: &mut Vec<Stmt>, is_wanted: &dyn Fn(&Jump) -> bool| {
                rewrite_escaping_jumps(stmts, &mut |jump, stmt| {
                    if is_wanted(jump) { vec![set(&now).at(stmt.span), stmt] } else { vec![stmt] }
                });
            };
            let leaves = |jump: &Jump| *jump != Jump::Continue && (*jump != Jump::Return || var.is_static());
            put_right(&mut body, &leaves);
            put_right(&mut before, &leaves);
            // The step of a failed test follows the loop, where a `break` also lands.
            put_right(&mut after, &|jump| steps_in_test && *jump == Jump::Break);
        }
    }
    let rest = [before, middle, after].concat();
    [opening, if is_for { then_each_time(body, &rest) } else { rest }].concat()
}

/// Makes the lists read `value` for `var`, and returns the declaration that this needs, if any.
fn read_as(var: &Var, value: &Expr, lists: &mut [&mut Vec<Stmt>], original: &Stmt) -> Vec<Stmt> {
    let is_read = lists.iter().any(|stmts| stmts.iter().any(|stmt| stmt.mentions(var)));
    let local = (is_read && !matches!(value.kind, ExprKind::Var(_))).then(|| stand_in(var));
    let values = Values::from([(var.clone(), local.as_ref().map_or_else(|| value.clone(), Var::get))]);
    lists.iter_mut().for_each(|stmts| substitute(stmts, &values));
    Vec::from_iter(local.map(|local| Stmt::declare(&local, value).at(original.span)))
}
