//! Marks the values from the device that decide what the launcher does next. A rehearsal must stop at those.

use std::collections::BTreeSet;

use crate::analysis::trip_count;
use crate::ir::{BinaryOp, Expr, ExprKind, Stmt, StmtKind, Type, Var, each_expr, each_stmt};
use crate::normalise::effects::mentions_any;
use crate::normalise::liveness;

pub fn mark(body: &mut [Stmt]) {
    let mut steers = BTreeSet::new();
    each_stmt(body, &mut |stmt| {
        let is_decision = !matches!(stmt.kind, StmtKind::Declare(..) | StmtKind::Assign(..));
        stmt.exprs().into_iter().for_each(|expr| seed(expr, is_decision, &mut steers));
    });
    loop {
        let known = steers.len();
        each_stmt(body, &mut |stmt| {
            let target = if let StmtKind::Assign(place, _) = &stmt.kind { place.root_var() } else { stmt.declared() };
            if target.is_some_and(|var| steers.contains(var)) {
                stmt.exprs().into_iter().for_each(|expr| seed(expr, true, &mut steers));
            }
        });
        // A stored value may come back through any load of its type. The runtime relies on stored pointers.
        let mut loaded: Vec<Type> = Vec::new();
        each_expr(body, &mut |expr| {
            loaded.extend(moved(expr, "kernlift_load", 1).filter(|var| steers.contains(var)).map(|var| var.ty.clone()))
        });
        each_expr(body, &mut |expr| {
            let comes_back = |var: &&Var| var.ty.is_pointer() || loaded.contains(&var.ty);
            steers.extend(moved(expr, "kernlift_store", 3).filter(comes_back).cloned())
        });
        if steers.len() == known {
            break;
        }
    }
    mark_within(body, &steers, Some(1.into()));
}

/// `rounds` is the most times that these statements run, if that is known.
fn mark_within(stmts: &mut [Stmt], steers: &BTreeSet<Var>, mut rounds: Option<Expr>) {
    let is_repeating = |stmt: &Stmt| stmt.is_loop() && !super::pieces::is_loop_over_pieces(stmt);
    for stmt in stmts.iter_mut().rev() {
        let purpose = match &rounds {
            Some(once) if once.as_int() == Some(1) => Expr::symbol("KERNLIFT_STEERS_ONCE", Type::INT),
            Some(most) => Expr::intrinsic("kernlift_steers", vec![most.clone()], Type::INT),
            None => Expr::symbol("KERNLIFT_STEERS", Type::INT),
        };
        for expr in stmt.exprs_mut() {
            expr.rewrite(&mut |call| {
                let is_steering = ["kernlift_load", "kernlift_fetch"]
                    .iter()
                    .any(|name| moved(call, name, 1).is_some_and(|var| steers.contains(var)));
                let is_result =
                    |last: &&mut Expr| matches!(&last.kind, ExprKind::Symbol(own) if own == "KERNLIFT_RESULT");
                if let Some(last) = call.operands_mut().pop().filter(is_result).filter(|_| is_steering) {
                    *last = purpose.clone();
                }
            });
        }
        let inner = match &stmt.kind {
            _ if !is_repeating(stmt) => rounds.clone(),
            StmtKind::Counted(counted) if rounds.as_ref().is_some_and(|outer| outer.as_int() == Some(1)) => {
                trip_count(counted).filter(|trips| !mentions_any(trips, &liveness::assigned(&counted.body)))
            }
            _ => None,
        };
        stmt.bodies_mut().into_iter().for_each(|body| mark_within(body, steers, inner.clone()));
        // What comes before `while (error > limit)` is usually a first round.
        if stmt.any(&|inner| is_repeating(inner) && matches!(inner.kind, StmtKind::Loop(_))) {
            rounds = None;
        }
    }
}

/// The variable whose address is this argument of this runtime function.
fn moved<'e>(expr: &'e Expr, function: &str, position: usize) -> Option<&'e Var> {
    let ExprKind::Intrinsic(name, args) = &expr.kind else { return None };
    args.get(position).filter(|_| *name == function)?.operands().first()?.as_var()
}

fn seed(expr: &Expr, decides: bool, steers: &mut BTreeSet<Var>) {
    let decides = match &expr.kind {
        ExprKind::Var(var) => return steers.extend(decides.then(|| var.clone())),
        ExprKind::Intrinsic(super::sample::SAMPLED, _) => return,
        // Handing a value on decides nothing.
        ExprKind::AddressOf(place) if place.as_var().is_some() => return,
        // These serve only the estimate.
        ExprKind::Intrinsic("kernlift_bind" | "kernlift_walks", _) => return,
        // Zeros could fault in these, or never end.
        ExprKind::Binary(BinaryOp::Div | BinaryOp::Rem, a, b) if expr.ty.is_int() => {
            seed(b, true, steers);
            return seed(a, decides, steers);
        }
        ExprKind::Intrinsic(..) | ExprKind::Index(..) | ExprKind::Call(..) => true,
        _ => decides,
    };
    expr.operands().into_iter().for_each(|operand| seed(operand, decides, steers));
}
