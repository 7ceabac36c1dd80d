//! The kernel that `kernlift eject` hands to the user.

use super::device::{give_address_spaces, id, iteration};
use crate::analysis::Check;
use crate::ir::{Expr, ExprKind, Module, Routine, RoutineKind, Stmt, StmtKind, Type, Var, free_vars};
use crate::plan::{Plan, Step};

/// The plan's kernel as one would write it by hand, with the function's own parameters, and the range to launch it
/// over. `None` unless the plan is one plain kernel, for which `checked` are all the run-time checks that it needs.
pub fn plain_kernel(plan: &Plan, checked: &[Check], name: &str) -> Option<(Module, Vec<Expr>)> {
    let ([nest], [region]) = (&plan.nests[..], &plan.regions[..]) else { return None };
    let [Step::Launch(kernel)] = &nest.steps[..] else { return None };
    let is_checked = |check: &Check| checked.iter().any(|own| own.holds.to_string() == check.holds.to_string());
    let is_alone = plan.is_whole_function && region.body.len() == 1 && nest.setup.is_empty() && nest.finish.is_empty();
    if !is_alone
        || !kernel.is_map()
        || !(1..=3).contains(&kernel.band.len())
        || !nest.checks.iter().chain(&kernel.checks).all(is_checked)
    {
        return None;
    }
    let params = &plan.function.params;
    let range: Vec<Expr> = kernel.order.iter().map(|&level| kernel.band[level].count.clone()).collect();
    let outside = range.iter().enumerate().map(|(at, count)| id("global_id", at, Type::LONG).at_least(count));
    let mut body: Vec<Stmt> = params.iter().map(|param| StmtKind::Declare(param.clone(), None).into()).collect();
    body.push(Stmt::when(outside.reduce(Expr::or)?, vec![StmtKind::Return(None).into()]));
    for (dimension, &level) in kernel.order.iter().enumerate().rev() {
        let number = &kernel.band[level].number;
        body.push(Stmt::declare(number, id("global_id", dimension, number.ty.clone())));
    }
    let mut asserts = false;
    body.extend(iteration(kernel.code.clone(), &mut || {
        asserts = true;
        Stmt::comment("")
    }));
    let is_unnameable = |part: &Expr| matches!(part.kind, ExprKind::Intrinsic(..) | ExprKind::Call(..));
    let is_foreign = |var: &Var| var.constant.is_none();
    if asserts || range.iter().any(|count| count.any(&is_unnameable)) || free_vars(&body).iter().any(is_foreign) {
        return None;
    }
    give_address_spaces(&mut body, &nest.pointers);
    let params = body.drain(..params.len()).filter_map(|stmt| stmt.declared().cloned()).collect();
    let summary = "one work-item for each iteration".into();
    let routine = Routine {
        name: name.into(),
        kind: RoutineKind::Kernel,
        summary,
        span: kernel.span,
        result: Type::Void,
        params,
        body,
    };
    Some((Module { routines: vec![routine], ..Module::default() }, range))
}
