//! Plans a nest in each form that may suit a device, and keeps the best.

use std::collections::BTreeSet;

use super::Step;
use super::nest::{Planned, Setting, plan_form};
use super::prepare::{Prepared, Scratch};
use super::verdict::is_short;
use crate::analysis::Overflow;
use crate::base::{Code, Diagnostic, Span};
use crate::ir::{Stmt, StmtKind, Var};
use crate::normalise::device_obstacle;

/// A form that is further from the source must be this much faster.
const LEAST_GAIN: f64 = 1.25;

pub fn plan_nest(stmt: &Stmt, live: BTreeSet<Var>, setting: &Setting) -> Result<Planned, Diagnostic> {
    if let Some(obstacle) = device_obstacle(std::slice::from_ref(stmt)) {
        return Err(obstacle);
    }
    let overflow = if setting.options.signed_wraps { Overflow::SignedWraps } else { Overflow::AsInC };
    let prepare = |scratch| Prepared::new(stmt, live.clone(), &setting.in_memory, overflow, scratch);
    let source = prepare(Scratch::Private)?;
    let planner = Planner { setting, span: stmt.span, source: &source };
    let mut best = planner.plan(source.clone(), None);
    if setting.is_hopeful
        || best.as_ref().is_err_and(|reason| {
            !matches!(
                reason.code,
                Code::MemoryDependence | Code::ScalarDependence | Code::FloatOrder | Code::UnsupportedConstruct
            )
        })
    {
        return best;
    }

    let has_scratch =
        source.body.iter().any(|stmt| stmt.any(&|inner| matches!(inner.kind, StmtKind::DeclareArray(..))));
    let mut base = source.clone();
    if has_scratch
        && let Ok(expanded) = prepare(Scratch::Expanded)
        && !expanded.temporaries.is_empty()
    {
        base = expanded;
        planner.consider(&mut best, base.clone(), true);
    }
    for change in [Prepared::read_copies, Prepared::split_ranges] {
        let mut form = base.clone();
        if !sequential(&best, &base).is_empty() && change(&mut form) {
            planner.consider(&mut best, form, true);
        }
    }
    if may_gain_from_reordering(&best, &base) && base.reschedule().is_some() {
        planner.consider(&mut best, base, false);
    }
    best
}

struct Planner<'p> {
    setting: &'p Setting<'p>,
    span: Span,
    source: &'p Prepared,
}

impl Planner<'_> {
    fn plan(&self, form: Prepared, other: Option<&Setting>) -> Result<Planned, Diagnostic> {
        let plan = |form| plan_form(form, other.map(|_| self.source), self.span, other.unwrap_or(self.setting));
        let mut restructured = form.clone();
        restructured.restructure().then(|| plan(restructured).ok()).flatten().map_or_else(|| plan(form), Ok)
    }

    /// `keeps_loops` is false if what the user vouched for no longer describes the form's loops.
    fn consider(&self, best: &mut Result<Planned, Diagnostic>, form: Prepared, keeps_loops: bool) {
        let vouched = if keeps_loops { self.setting.vouched.clone() } else { Vec::new() };
        let planned = self.plan(form, Some(&Setting { vouched, ..self.setting.clone() }));
        if planned.as_ref().is_ok_and(|new| best.as_ref().map_or(true, |old| new.cost * LEAST_GAIN < old.cost)) {
            *best = planned;
        }
    }
}

/// The long loops of the form that the best plan so far runs in order, or by single diagonals.
fn sequential(best: &Result<Planned, Diagnostic>, form: &Prepared) -> Vec<usize> {
    let is_sequential = |span| {
        best.as_ref().map_or(true, |best| best.loops.iter().any(|report| report.span == span && !report.is_parallel))
    };
    let by_diagonals = best.as_ref().is_ok_and(|best| {
        best.nest.steps.iter().any(|step| matches!(step, Step::Repeat(header, _) if header.counter.span.is_none()))
    });
    if best.as_ref().is_ok_and(|best| !by_diagonals && best.loops.iter().all(|report| report.is_parallel)) {
        return Vec::new();
    }
    let trace = form.trace();
    (0..trace.loops.len())
        .filter(|&id| !is_short(&trace.loops[id]) && (by_diagonals || is_sequential(trace.loops[id].stmt.span)))
        .collect()
}

/// No order helps a time loop, which writes the same elements in each step, or a recurrence in an innermost loop.
fn may_gain_from_reordering(best: &Result<Planned, Diagnostic>, form: &Prepared) -> bool {
    let loops = sequential(best, form);
    let trace = (!loops.is_empty()).then(|| form.trace());
    trace.is_some_and(|trace| {
        loops.into_iter().any(|id| {
            trace.loops.iter().any(|inner| inner.outer.contains(&id) && !is_short(inner))
                && trace.accesses_in(id).iter().any(|write| write.is_write && write.address_varies() >> id & 1 == 1)
        })
    })
}
