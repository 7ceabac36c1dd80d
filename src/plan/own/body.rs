//! Finds what a function touches, taking all of its body for one nest.

use crate::analysis::{Array, Checks, Overflow, Prover, is_vectorisable, work};
use crate::base::{Diagnostic, Options};
use crate::ir::{ArrayReport, Expr, Function, Label, Stmt, StmtKind, Type, Var, rewrite_stmts};
use crate::normalise::{device_obstacle, liveness};
use crate::plan::ArrayPlan;
use crate::plan::arrays::arrays;
use crate::plan::prepare::{Prepared, WRAPS};

#[derive(Default)]
pub struct Body {
    pub prepared: Option<Prepared>,
    /// Each with the pointer that it is behind.
    pub arrays: Vec<(Option<Var>, ArrayPlan, Option<ArrayReport>)>,
    pub checks: Checks,
    pub work: Option<Expr>,
    pub is_vectorisable: bool,
}

pub fn analyse(function: &Function, mut stmts: Vec<Stmt>, options: &Options) -> Result<Body, Diagnostic> {
    let (end, returned) = (Label::new("end"), Var::temporary("returned", function.result.clone()));
    rewrite_stmts(&mut stmts, &mut |stmt| match &stmt.kind {
        StmtKind::Return(value) => {
            let kept = value.iter().filter(|_| returned.ty != Type::Void).map(|value| Stmt::assign(&returned, value));
            kept.chain([StmtKind::Leave(end.clone()).into()]).map(|new| new.at(stmt.span)).collect()
        }
        _ => vec![stmt],
    });
    let whole = Stmt::from(StmtKind::Block(Some(end), stmts)).at(function.span);
    if let Some(obstacle) = device_obstacle(std::slice::from_ref(&whole)) {
        return Err(obstacle);
    }
    let overflow = if options.signed_wraps { Overflow::SignedWraps } else { Overflow::AsInC };
    let in_memory = liveness::address_taken(&function.body);
    let prepared = Prepared::with_same_accesses(&whole, [returned].into(), &in_memory, overflow)?;

    let trace = prepared.trace();
    let prover = Prover::new(&trace);
    let base = |array: &Array| if let Array::Host(base) = array { Some(base.clone()) } else { None };
    let mut checks = prepared.checks.clone();
    trace.assumptions.iter().for_each(|assumption| checks.require(assumption, WRAPS));
    let found = arrays(&prover, &prepared, &[], &mut checks);
    let with_report = |plan: ArrayPlan| {
        let report = found.reports.iter().find(|report| report.name == plan.name).cloned();
        (base(&trace.arrays[plan.id]), plan, report)
    };
    let arrays = found.plans.into_iter().map(with_report).collect();
    let (work, is_vectorisable) = (Some(work(&trace, &prepared.body, &mut checks)), is_vectorisable(&trace));
    drop(prover);
    drop(trace);
    Ok(Body { prepared: Some(prepared), arrays, checks, work, is_vectorisable })
}
