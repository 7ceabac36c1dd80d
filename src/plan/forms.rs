//! Plans a nest in each form that may suit a device, and keeps the best.

use std::collections::BTreeSet;

use super::Step;
use super::nest::{Planned, Setting, plan_form};
use super::prepare::{Prepared, Scratch};
use super::verdict::{is_short, update_of};
use crate::analysis::{Access, Array};
use crate::base::{Code, Diagnostic, Span};
use crate::ir::{Stmt, StmtKind, Var, each_stmt};
use crate::normalise::device_obstacle;

/// A form that is further from the source must be this much faster.
const LEAST_GAIN: f64 = 1.25;
/// Atomic sums are taken in an order that varies from run to run.
const LEAST_GAIN_OF_ATOMICS: f64 = 3.0;
/// Gathered updates pay only beyond the typical sizes, where launches no longer decide.
const GATHERING_ALLOWANCE: f64 = 1.6;

pub fn plan_nest(stmt: &Stmt, live: BTreeSet<Var>, setting: &Setting) -> Result<Planned, Diagnostic> {
    if let Some(obstacle) = device_obstacle(std::slice::from_ref(stmt)) {
        return Err(obstacle);
    }
    let begun = Prepared::new(stmt, live, &setting.in_memory, setting.overflow());
    let prepare = |scratch| begun.clone().with_scratch(scratch);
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
    for change in [Prepared::assume_idle_pivots, Prepared::split_ranges, Prepared::read_copies, Prepared::relay_scalars]
    {
        let mut form = base.clone();
        if !sequential(&best, &base).is_empty() && change(&mut form) {
            planner.consider(&mut best, form, true);
        }
    }
    if may_gain_from_reordering(&best, &base) {
        planner.reorder(&mut best, base.clone());
    }
    if only_accumulates(&best, &base) || best.as_ref().is_ok_and(sums_atomically) {
        planner.accumulate(&mut best, base);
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
        let plan = |form, source| plan_form(form, source, self.span, other.unwrap_or(self.setting));
        let mut restructured = form.clone();
        let planned = restructured.restructure().then(|| plan(restructured, Some(self.source)).ok()).flatten();
        planned.map_or_else(|| plan(form, other.map(|_| self.source)), Ok)
    }

    /// `keeps_loops` is false if what the user vouched for no longer describes the form's loops.
    fn plan_other(&self, form: Prepared, keeps_loops: bool) -> Result<Planned, Diagnostic> {
        let vouched = if keeps_loops { self.setting.vouched.clone() } else { Vec::new() };
        self.plan(form, Some(&Setting { vouched, ..self.setting.clone() }))
    }

    fn reorder(&self, best: &mut Result<Planned, Diagnostic>, mut base: Prepared) {
        let mut form = base.clone();
        if form.reschedule().is_some() && self.consider(best, form.clone(), false) {
            base = form;
        }
        if let Ok(planned) = best
            && updates_matrix_by_steps(&planned.nest.steps)
            && base.gather_updates().is_some()
            && let Ok(gathered) = self.plan_other(base, false)
            && gathered.cost < planned.cost * GATHERING_ALLOWANCE
        {
            *planned = gathered;
        }
    }

    /// For loops that only update elements: with atomics, or else with each end of a pair on its own.
    fn accumulate(&self, best: &mut Result<Planned, Diagnostic>, base: Prepared) {
        let rank =
            |planned: &Planned| planned.cost * if sums_atomically(planned) { LEAST_GAIN_OF_ATOMICS } else { 1.0 };
        let mut parted = base.clone();
        let parted = (parted.part_ends() && parted.reschedule().is_some()).then(|| self.plan_other(parted, false));
        let atomic = (!best.as_ref().is_ok_and(sums_atomically)).then(|| {
            plan_form(base, Some(self.source), self.span, &Setting { prefers_atomics: true, ..self.setting.clone() })
        });
        for planned in [parted, atomic].into_iter().flatten().flatten() {
            if best.as_ref().map_or(true, |old| rank(&planned) * LEAST_GAIN < rank(old)) {
                *best = Ok(planned);
            }
        }
    }

    /// True if the form's plan becomes the best.
    fn consider(&self, best: &mut Result<Planned, Diagnostic>, form: Prepared, keeps_loops: bool) -> bool {
        let planned = self.plan_other(form, keeps_loops);
        let is_better =
            planned.as_ref().is_ok_and(|new| best.as_ref().map_or(true, |old| new.cost * LEAST_GAIN < old.cost));
        if is_better {
            *best = planned;
        }
        is_better
    }
}

fn sums_atomically(planned: &Planned) -> bool {
    planned.nest.has_atomic_updates()
}

fn updates_matrix_by_steps(steps: &[Step]) -> bool {
    let is_update =
        |step: &Step| matches!(step, Step::Launch(kernel) if kernel.band.len() >= 2 && kernel.tiles.is_none());
    steps.iter().any(|step| match step {
        Step::Repeat(_, inner) | Step::RepeatOrGroup(_, inner, _) => inner.iter().any(is_update),
        Step::Choose(_, yes, _) => updates_matrix_by_steps(yes),
        _ => false,
    })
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

/// Whether the host orders a loop that stores nothing but updates, as of the forces on both bodies of a pair.
fn only_accumulates(best: &Result<Planned, Diagnostic>, form: &Prepared) -> bool {
    let is_ordered = |step: &Step| matches!(step, Step::Repeat(..) | Step::RepeatOrGroup(..) | Step::Waves(..));
    if best.as_ref().is_ok_and(|best| !best.nest.steps.iter().any(is_ordered)) {
        return false;
    }
    let (trace, mut updated) = (form.trace(), BTreeSet::new());
    each_stmt(&form.body, &mut |stmt| updated.extend(update_of(stmt).map(|(place, ..)| std::ptr::from_ref(place))));
    let is_shared = |access: &&Access| access.is_write && !matches!(trace.arrays[access.array], Array::Private(_));
    sequential(best, form).into_iter().any(|id| {
        trace.accesses_in(id).iter().filter(is_shared).all(|write| updated.contains(&std::ptr::from_ref(write.place)))
    })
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
