//! Recognises contractions: an inner loop whose every load is shared by a whole row or column of iterations.
//!
//! A matrix product is one, in any layout and with any operators. A group then keeps those loads in local memory,
//! and each item computes a block of iterations in registers.

use std::collections::{BTreeMap, BTreeSet};

use super::band::stride_cost;
use super::schedule::Scheduler;
use super::{Kernel, Staged, Tiles};
use crate::analysis::{LoopId, Operator, operator, trip_count};
use crate::base::FloatMode;
use crate::ir::{
    BinaryOp, Expr, ExprKind, Stmt, StmtKind, UnaryOp, Var, declared_vars, each_stmt, jumps_out, rewrite_stmts,
};
use crate::normalise::effects::{loads, unconditional_loads};
use crate::normalise::liveness;

const MOST_STAGED: usize = 4;
const MOST_CARRIED: usize = 3;

/// The levels' numbers and the inner counter that each variable is computed from.
type Sources = BTreeMap<Var, BTreeSet<Var>>;

pub fn tiles(scheduler: &Scheduler, kernel: &Kernel, levels: &[LoopId]) -> Option<Tiles> {
    let trace = scheduler.trace();
    if levels.len() < 2
        || !kernel.folds.is_empty()
        || !kernel.scatters.is_empty()
        || !kernel.scratch.is_empty()
        || kernel.probe.is_some()
    {
        return None;
    }
    let (mut code, mut guard) = (kernel.code.clone(), None);
    let mut sources: Sources =
        kernel.band.iter().map(|level| (level.number.clone(), BTreeSet::from([level.number.clone()]))).collect();
    let inner = &trace.loops[levels[levels.len() - 1]];
    let is_triangle = inner.trips()?.varies() & crate::analysis::loop_set(levels) != 0;
    if is_triangle {
        // Each inner number is then reached in some outer iteration, so it is safe to load for all of them.
        let is_line = inner
            .trips()?
            .linear_in(&trace.loops[levels[0]].counter)
            .is_some_and(|(slope, _)| slope.as_constant().is_some());
        let StmtKind::If(condition, inside, _) = code.pop().filter(|_| levels.len() == 2 && is_line)?.kind else {
            return None;
        };
        take_names(&code, &mut sources.clone()).1.is_empty().then_some(())?;
        guard = Some(condition);
        code.extend(inside);
    }
    let at = code.iter().position(Stmt::is_loop)?;
    let StmtKind::Counted(counted) = &code[at].kind else { return None };
    let changing = reassigned(&code);
    let (names, before) = take_names_unless(&code[..at], &mut sources, &changing);
    sources.insert(counted.counter.clone(), BTreeSet::from([counted.counter.clone()]));
    let (inner_names, mut body) =
        take_names_unless(&counted.body, &mut sources, &(&changing | &declared_vars(&before)));

    let carried: Vec<Var> = before.iter().filter_map(Stmt::declared).cloned().collect();
    let is_plain = |stmts: &[Stmt]| {
        let is_odd = |stmt: &Stmt| {
            stmt.is_loop()
                || matches!(&stmt.kind, StmtKind::Assign(place, _) if place.as_var().is_none())
                || matches!(stmt.kind, StmtKind::Assert(_))
        };
        jumps_out(stmts).is_empty()
            && !stmts.iter().any(|stmt| stmt.any(&is_odd))
            && declared_vars(stmts).iter().all(|var| var.ty.is_arithmetic())
    };
    let own = declared_vars(&code);
    let is_fixed = |expr: &Expr| {
        !expr.any(&|part| {
            part.is_indirect() || part.as_var().is_some_and(|var| sources.contains_key(var) || own.contains(var))
        })
    };
    let trips =
        trip_count(counted).filter(|trips| is_fixed(trips) && is_fixed(&counted.start) && is_fixed(&counted.step))?;
    // Items past the edge compute with zeros.
    let may_fault = body.iter().any(|stmt| {
        stmt.any_expr(&|part| can_fault(part) || matches!(part.kind, ExprKind::Call(..)) && part.ty.is_int())
    });
    let after = code[at + 1..].to_vec();
    let ends_plainly = jumps_out(&after).is_empty()
        && !after.iter().any(|stmt| stmt.any(&|part| matches!(part.kind, StmtKind::Assert(_))));
    if !is_plain(&before) || !is_plain(&body) || !ends_plainly || may_fault || carried.len() > MOST_CARRIED {
        return None;
    }

    let places = sure_loads(&body)?;
    let depends = |place: &Expr| {
        let (mut found, mut is_named) = (
            BTreeSet::new(),
            crate::normalise::effects::address_loads(place).iter().all(|part| part.as_var().is_some()),
        );
        place.each(&mut |part| match part.as_var().map(|var| (sources.get(var), own.contains(var))) {
            Some((Some(from), _)) => found.extend(from.iter().cloned()),
            Some((None, true)) => is_named = false,
            _ => {}
        });
        is_named.then_some(found)
    };
    let depends: Vec<BTreeSet<Var>> = places.iter().map(depends).collect::<Option<_>>()?;
    let x = kernel.order[0];
    let uses = |set: &BTreeSet<Var>, level: usize| set.contains(&kernel.band[level].number);
    let y = kernel.order[1..].iter().copied().find(|&y| {
        let walks = |level| depends.iter().any(|set| uses(set, level) && set.contains(&counted.counter));
        walks(x) && walks(y) && !depends.iter().any(|set| uses(set, x) && uses(set, y))
    })?;
    let reduced = (0..trace.loops.len()).find(|&id| trace.loops[id].stmt.declared() == Some(&counted.counter))?;
    let staged = places.into_iter().zip(&depends).map(|(place, set)| {
        let is_column = uses(set, x);
        let access = trace
            .accesses_in(reduced)
            .iter()
            .find(|access| *access.place == place)
            .map(std::slice::from_ref)
            .unwrap_or_default();
        let runs_along_loop = stride_cost(scheduler, access, reduced)
            < stride_cost(scheduler, access, levels[if is_column { x } else { y }]);
        Staged { place, is_column, runs_along_loop }
    });
    let staged: Vec<Staged> = staged.collect();
    let is_fused = scheduler.judge.float_mode != FloatMode::Strict && fuse(&mut body, &carried);
    let header = super::prepare::with_body(counted, inner_names);
    (staged.len() <= MOST_STAGED).then_some(Tiles {
        x,
        y,
        guard,
        names,
        before,
        carried,
        header,
        trips,
        body,
        after,
        staged,
        is_fused,
    })
}

fn can_fault(expr: &Expr) -> bool {
    matches!(&expr.kind, ExprKind::Binary(BinaryOp::Div | BinaryOp::Rem, _, by) if expr.ty.is_int() && by.as_int().is_none())
}

fn reassigned(stmts: &[Stmt]) -> BTreeSet<Var> {
    let mut vars = liveness::address_taken(stmts);
    each_stmt(stmts, &mut |stmt| {
        if let StmtKind::Assign(place, _) = &stmt.kind {
            vars.extend(place.root_var().cloned());
        }
    });
    vars
}

fn take_names(stmts: &[Stmt], sources: &mut Sources) -> (Vec<Stmt>, Vec<Stmt>) {
    take_names_unless(stmts, sources, &reassigned(stmts))
}

/// Parts the declarations that can be repeated anywhere, for any iteration, from the other statements.
fn take_names_unless(stmts: &[Stmt], sources: &mut Sources, changing: &BTreeSet<Var>) -> (Vec<Stmt>, Vec<Stmt>) {
    let mut others = changing.clone();
    stmts.iter().cloned().partition(|stmt| {
        if let StmtKind::Declare(var, Some(value)) = &stmt.kind
            && !others.contains(var)
            && loads(value).iter().all(|place| place.as_var().is_some_and(|var| !others.contains(var)))
            && !value.any(&|part| can_fault(part) || matches!(part.kind, ExprKind::Call(..)))
        {
            let from =
                loads(value).into_iter().filter_map(|place| sources.get(place.as_var()?)).flatten().cloned().collect();
            sources.insert(var.clone(), from);
            return true;
        }
        others.extend(stmt.declared().cloned());
        false
    })
}

/// The distinct loads of the body, if it makes each of them whatever happens.
fn sure_loads(body: &[Stmt]) -> Option<Vec<Expr>> {
    let (mut found, mut are_all) = (Vec::new(), true);
    body.iter().flat_map(Stmt::exprs).for_each(|expr| unconditional_loads(expr, &mut found));
    each_stmt(body, &mut |stmt| {
        are_all &= stmt
            .exprs()
            .into_iter()
            .flat_map(loads)
            .all(|place| !place.is_indirect() || (found.contains(&place) && place.ty.is_arithmetic()));
    });
    are_all.then(|| found.into_iter().cloned().collect())
}

/// Turns `sum += a * b` into a fused multiply-add. False if there is none.
fn fuse(body: &mut Vec<Stmt>, carried: &[Var]) -> bool {
    let is_sum = |var: &Var| {
        crate::analysis::folds(body)
            .is_ok_and(|folds| folds.iter().any(|fold| fold.var == *var && !fold.is_scan && fold.rounds()))
    };
    let sums: Vec<Var> = carried.iter().filter(|var| is_sum(var)).cloned().collect();
    let mut is_fused = false;
    rewrite_stmts(body, &mut |mut stmt| {
        if let StmtKind::Assign(place, value) = &mut stmt.kind
            && place.as_var().is_some_and(|var| sums.contains(var))
            && operator(place, value) == Some(Operator::Add)
            && let ExprKind::Binary(op, first, second) = &value.kind
            && let ExprKind::Binary(BinaryOp::Mul, a, b) = if **first == *place { &second.kind } else { &first.kind }
            && (**first == *place || **second == *place)
        {
            let a = if *op == BinaryOp::Sub { Expr::unary(UnaryOp::Negate, (**a).clone()) } else { (**a).clone() };
            *value = Expr::intrinsic("fma", vec![a, (**b).clone(), place.clone()], place.ty.clone());
            is_fused = true;
        }
        vec![stmt]
    });
    is_fused
}
