//! Estimates the operations that one host core would spend, from the nest's real sizes.

use super::bounds::Bounds;
use super::checks::Checks;
use super::trace::{LoopId, Trace};
use crate::ir::{BinaryOp, Expr, ExprKind, Stmt, StmtKind, Type, each_stmt, math};

/// Guesses for loops that the data ends.
const DATA_TRIPS: f64 = 10.0;
const OPEN_TRIPS: f64 = 20.0;
/// The wait for a floating-point result.
const CHAIN: f64 = 2.5;

/// A `double` expression.
pub fn work(trace: &Trace, stmts: &[Stmt], checks: &mut Checks) -> Expr {
    let (fixed, varying) = of_list(trace, stmts, checks);
    total(fixed, varying)
}

/// Whether a C compiler may run the deepest loops in vectors, several times faster than [`work`] says.
pub fn is_vectorisable(trace: &Trace) -> bool {
    let Some(depth) = trace.loops.iter().map(|info| info.outer.len()).max() else { return false };
    trace.loops.iter().enumerate().filter(|(_, info)| info.outer.len() == depth).all(|(id, info)| {
        let is_in_step = |along: LoopId| {
            trace.accesses_in(id).iter().all(|access| {
                let step =
                    access.offset.linear_in(&trace.loops[along].counter).and_then(|(step, _)| step.as_constant());
                step.is_some_and(|step| step == 0 || step.abs() == access.size)
            })
        };
        // The source may have had the two innermost loops the other way round.
        let is_interchanged = info.outer.last().is_some_and(|&outer| is_in_step(outer));
        let is_call = |part: &Expr| matches!(part.kind, ExprKind::Math(..) | ExprKind::Call(..)) && cost(part) >= 3.0;
        info.trips().is_some()
            && (is_interchanged || is_in_step(id) && !info.stmt.any(&is_chain))
            && !info.stmt.any(&|stmt| stmt.exprs().iter().any(|expr| expr.any(&is_call)))
    })
}

fn total(fixed: f64, varying: Vec<Expr>) -> Expr {
    let fixed = (fixed >= 0.05 || varying.is_empty()).then(|| Expr::float((fixed * 10.0).round() / 10.0, Type::DOUBLE));
    varying.into_iter().chain(fixed).reduce(|a, b| a + b).unwrap_or_else(|| 0.into())
}

fn of_list(trace: &Trace, stmts: &[Stmt], checks: &mut Checks) -> (f64, Vec<Expr>) {
    let (mut fixed, mut varying) = (0.0, Vec::new());
    for stmt in stmts {
        let (mut inner, mut inner_varying) = (0.0, Vec::new());
        for body in stmt.bodies() {
            let (own, own_varying) = of_list(trace, body, checks);
            inner += own;
            inner_varying.extend(own_varying);
        }
        let Some(info) = trace.loop_of(stmt).map(|id| &trace.loops[id]) else {
            fixed += own_cost(stmt) + inner / stmt.bodies().len().max(1) as f64;
            varying.extend(inner_varying);
            continue;
        };
        // The chains of one loop advance side by side. Those of a loop that they end take several steps each.
        let chains = stmt.bodies().iter().flat_map(|body| body.iter()).filter(|stmt| is_chain(stmt)).count();
        inner -= CHAIN * chains.saturating_sub(1) as f64;
        inner += if info.counter.trips.get().is_none() { 4.0 * CHAIN } else { 0.0 };
        let share = |trips: &super::Poly| if trips.is_invariant() && info.early_exit.is_none() { 1.0 } else { 0.5 };
        let (scale, most) = match info.counter.trips.get() {
            Some(trips) if trips.is_known() => (share(trips), Bounds::new(&trace.symbols, &info.path).upper(trips)),
            Some(_) => (DATA_TRIPS, 1.into()),
            None => (OPEN_TRIPS, 1.into()),
        };
        let scaled =
            |factor: f64, expr: Expr| if factor == 1.0 { expr } else { Expr::float(factor, Type::DOUBLE) * expr };
        match most.as_constant() {
            Some(trips) => {
                let times = scale * trips.max(0) as f64;
                fixed += times * inner;
                varying.extend(inner_varying.into_iter().map(|expr| scaled(times, expr)));
            }
            None => varying.push(scaled(scale, total(inner, inner_varying)) * checks.value(&most)),
        }
    }
    (fixed, varying)
}

/// A floating-point accumulator cannot be vectorised, and each addition waits for the one before.
fn is_chain(stmt: &Stmt) -> bool {
    matches!(&stmt.kind, StmtKind::Assign(place, value) if place.ty.is_float() && place.as_var().is_some_and(|var| value.mentions(var)))
}

fn own_cost(stmt: &Stmt) -> f64 {
    let branch = matches!(stmt.kind, StmtKind::If(..) | StmtKind::Switch(..));
    stmt.exprs().into_iter().map(cost).sum::<f64>()
        + if is_chain(stmt) { CHAIN } else { 0.0 }
        + if branch { 1.0 } else { 0.0 }
}

fn cost(expr: &Expr) -> f64 {
    // A divider takes half as long for single precision.
    let width = if expr.ty == Type::FLOAT { 0.5 } else { 1.0 };
    let own = match &expr.kind {
        // Subscripts that step with a counter cost nothing; a gather does.
        ExprKind::Index(base, index) => {
            let is_gather = index.any(&|part| matches!(part.kind, ExprKind::Index(..)));
            return cost(base)
                + if is_gather { 2.0 + cost(index) } else { expr.ty.size().unwrap_or(8).min(8) as f64 / 8.0 };
        }
        ExprKind::Binary(BinaryOp::Div | BinaryOp::Rem, _, divisor) if divisor.as_int().is_none() => 4.0 * width,
        ExprKind::Binary(..) | ExprKind::Select(..) => 0.3,
        ExprKind::Math("sqrt", _) => 6.0 * width,
        ExprKind::Math("fmax" | "fmin" | "fmod", _) => 6.0,
        ExprKind::Math(name, _) => {
            if math::find(name).is_some_and(|function| function.is_exact) {
                1.0
            } else {
                25.0
            }
        }
        ExprKind::Call(function, _) => {
            let (mut sum, mut loops) = (0.0, 0);
            each_stmt(&function.body, &mut |stmt| {
                sum += own_cost(stmt);
                loops += i32::from(stmt.is_loop());
            });
            sum * OPEN_TRIPS.powi(loops.min(2))
        }
        _ => 0.0,
    };
    own + expr.operands().into_iter().map(cost).sum::<f64>()
}
