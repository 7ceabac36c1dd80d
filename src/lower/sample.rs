//! Weighs loops that end when their own results say so, by having the host try a few of a kernel's iterations.
//!
//! The trial is the iteration without all that depends on memory or on other iterations. It counts operations, not
//! time, so the same call always gets the same estimate.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::chunks::Space;
use super::device::iteration;
use super::launch::Builder;
use crate::analysis::{round_work, straight_work};
use crate::base::Span;
use crate::ir::{Expr, ExprKind, Function, Stmt, StmtKind, Type, Var, each_stmt, free_vars, jumps_out, rewrite_stmts};
use crate::normalise::copy::fresh_copy;
use crate::normalise::effects::mentions_any;
use crate::normalise::{liveness, remove_dead_code};
use crate::plan::{Kernel, Step};

/// A trial ends here, having shown that the call is worth any device.
const ENOUGH_WORK: f64 = 2e7;

/// The host's code, if this kernel is all of its nest.
pub fn weigh(builder: &Builder, kernel: &Kernel, space: &Space) -> Option<Vec<Stmt>> {
    let mut kernels = 0;
    Step::each_kernel(&builder.nest.steps, &mut |_| kernels += 1);
    if kernels > 1 || builder.is_repeated || kernel.band.is_empty() || !has_open_loop(&kernel.code) {
        return None;
    }
    let mut unknown = liveness::assigned_outer(&kernel.code);
    let work = Var::temporary("work", Type::DOUBLE);
    let mut code = iteration(kernel.code.clone(), &mut || Stmt::comment(""));
    meter(&mut code, &work);
    unknown.remove(&work);
    find_unknown(&code, &mut unknown);
    let code = without(code, &unknown, &work)?;

    let [samples, sample, position] = ["samples", "sample", "at"].map(|name| Var::temporary(name, Type::LONG));
    let items = space.items().cast(&Type::LONG);
    let place = Expr::intrinsic("kernlift_sample_at", vec![sample.get(), items.clone()], Type::LONG);
    let each = [vec![Stmt::declare(&position, place)], space.at(kernel, &position, code)].concat();
    let mut body = vec![Stmt::declare(&work, 0), Stmt::count(&sample, 0, &samples, 1, each)];
    body.push(StmtKind::Return(Some(work.get())).into());
    let inputs: Vec<Var> = free_vars(&body).into_iter().filter(|var| var.constant.is_none()).collect();
    let name = format!("{}_work", builder.name(""));
    let trial = function(name, &inputs, body);
    let result = Expr::new(ExprKind::Call(trial, inputs.iter().map(Var::get).collect()), Type::DOUBLE);
    let tell = StmtKind::Run(builder.output.runtime(SAMPLED, vec![result], Type::Void));
    let count = builder.output.runtime("kernlift_samples", vec![items], Type::LONG);
    Some(vec![Stmt::declare(&samples, count), Stmt::when(samples.get(), vec![tell.into()])])
}

/// Its argument is evaluated only while no value of the rehearsal is a guess, so it steers nothing.
pub const SAMPLED: &str = "kernlift_sampled";

fn function(name: String, inputs: &[Var], mut body: Vec<Stmt>) -> Arc<Function> {
    remove_dead_code(&mut body, &BTreeSet::new());
    let params: Vec<Var> =
        inputs.iter().map(|var| Var::temporary(var.name.replace('.', "_"), var.ty.clone())).collect();
    let body = fresh_copy(&body, inputs.iter().cloned().zip(params.iter().map(Var::get)).collect());
    Arc::new(Function {
        name,
        result: Type::DOUBLE,
        params,
        body,
        is_static: true,
        is_pure: true,
        has_goto: false,
        span: Span::NONE,
        names: Arc::default(),
        normal: Default::default(),
    })
}

fn has_open_loop(stmts: &[Stmt]) -> bool {
    let is_open = |stmt: &Stmt| match &stmt.kind {
        StmtKind::Counted(counted) => crate::analysis::trip_count(counted).is_none() || stmt.early_exit().is_some(),
        _ => stmt.is_loop(),
    };
    stmts.iter().any(|stmt| stmt.any(&is_open) || stmt.any_expr(&|part| looping_callee(part).is_some()))
}

fn looping_callee(expr: &Expr) -> Option<&Function> {
    let ExprKind::Call(callee, _) = &expr.kind else { return None };
    let loops = |stmt: &Stmt| stmt.any(&Stmt::is_loop) || stmt.any_expr(&|part| looping_callee(part).is_some());
    callee.body.iter().any(loops).then_some(callee)
}

fn unconditional_calls<'e>(expr: &'e Expr, found: &mut Vec<&'e Expr>) {
    let is_choice =
        matches!(expr.kind, ExprKind::Select(..)) || matches!(expr.kind, ExprKind::Binary(op, ..) if op.is_logical());
    found.extend(matches!(expr.kind, ExprKind::Call(..)).then_some(expr));
    let operands = expr.operands().into_iter().take(if is_choice { 1 } else { usize::MAX });
    operands.for_each(|operand| unconditional_calls(operand, found));
}

/// Makes the statements add their operations to `work`.
fn meter(stmts: &mut Vec<Stmt>, work: &Var) {
    let add = |amount: Expr| Stmt::assign(work, work.get() + amount);
    let rounded = |amount: f64| Expr::float((amount * 10.0).round() / 10.0, Type::DOUBLE);
    let mut rounds = Vec::new();
    each_stmt(stmts, &mut |stmt| rounds.extend(stmt.is_loop().then(|| round_work(stmt, false))));
    let once = add(rounded(straight_work(stmts, false)));
    fn visit(
        stmts: &mut Vec<Stmt>,
        start_round: &mut dyn FnMut() -> Vec<Stmt>,
        of_call: &dyn Fn(&Expr) -> Option<Stmt>,
    ) {
        for mut stmt in std::mem::take(stmts) {
            let start = stmt.is_loop().then(&mut *start_round);
            let mut calls = Vec::new();
            stmt.exprs().into_iter().filter(|_| start.is_none()).for_each(|expr| unconditional_calls(expr, &mut calls));
            stmts.extend(calls.into_iter().filter_map(of_call));
            stmt.bodies_mut().into_iter().for_each(|body| visit(body, start_round, of_call));
            match &mut stmt.kind {
                StmtKind::Counted(counted) => _ = counted.body.splice(0..0, start.into_iter().flatten()),
                StmtKind::Loop(repeated) => _ = repeated.body.splice(0..0, start.into_iter().flatten()),
                _ => {}
            }
            stmts.push(stmt);
        }
    }
    let of_call = |call: &Expr| {
        let counter = metered(looping_callee(call)?);
        Some(add(Expr::new(ExprKind::Call(counter, call.operands().into_iter().cloned().collect()), Type::DOUBLE)))
    };
    let mut rounds = rounds.into_iter();
    let enough = Stmt::when(work.get().above(rounded(ENOUGH_WORK)), vec![StmtKind::Return(Some(work.get())).into()]);
    visit(stmts, &mut || vec![add(rounded(rounds.next().unwrap_or(0.0).max(1.0))), enough.clone()], &of_call);
    stmts.insert(0, once);
}

/// A function with the same parameters, which returns its operations.
fn metered(callee: &Function) -> Arc<Function> {
    let work = Var::temporary("work", Type::DOUBLE);
    let mut body = callee.body.clone();
    meter(&mut body, &work);
    rewrite_stmts(&mut body, &mut |stmt| match stmt.kind {
        StmtKind::Return(_) => vec![StmtKind::Return(Some(work.get())).into()],
        _ => vec![stmt],
    });
    body.insert(0, Stmt::declare(&work, 0));
    function(format!("{}_work", callee.name), &callee.params, body)
}

fn is_unknown(expr: &Expr, unknown: &BTreeSet<Var>) -> bool {
    mentions_any(expr, unknown)
        || expr.any(&|part| part.ty.element().is_some() || matches!(part.kind, ExprKind::Intrinsic(..)))
}

fn is_dropped(stmt: &Stmt, unknown: &BTreeSet<Var>) -> bool {
    stmt.exprs().into_iter().any(|expr| is_unknown(expr, unknown))
        || stmt.declared().is_some_and(|var| var.ty.element().is_some() || unknown.contains(var))
}

fn find_unknown(stmts: &[Stmt], unknown: &mut BTreeSet<Var>) {
    loop {
        let known = unknown.len();
        each_stmt(stmts, &mut |stmt| {
            if is_dropped(stmt, unknown) {
                let own = std::slice::from_ref(stmt);
                unknown.extend(liveness::assigned(own));
            }
        });
        if unknown.len() == known {
            return;
        }
    }
}

/// `None` if something unknown decides how often a loop repeats.
fn without(stmts: Vec<Stmt>, unknown: &BTreeSet<Var>, work: &Var) -> Option<Vec<Stmt>> {
    let mut kept = Vec::new();
    for mut stmt in stmts {
        if is_dropped(&stmt, unknown) {
            (!unknown.contains(work) && jumps_out(std::slice::from_ref(&stmt)).is_empty()).then_some(())?;
            continue;
        }
        for body in stmt.bodies_mut() {
            *body = without(std::mem::take(body), unknown, work)?;
        }
        kept.push(stmt);
    }
    Some(kept)
}
