//! Runs two sequential loops by diagonals, as for an edit distance or a Gauss-Seidel sweep.
//!
//! Iteration (i, j) is in wave `skew * i + j`. That order is right if no iteration conflicts with a later one in
//! the same or an earlier wave.

use std::collections::BTreeSet;

use super::prepare::advanced;
use super::schedule::{Scheduler, host_can_evaluate};
use super::verdict::{Verdict, is_short, prove_all_apart};
use super::{Level, Step, band};
use crate::analysis::{Access, Bounds, LoopId, Order, loop_set, trace, trip_count};
use crate::ir::{Counted, LoopReport, Stmt, StmtKind, Type, Var, declared_vars, jumps_out};
use crate::normalise::liveness;

pub fn steps(scheduler: &mut Scheduler, id: LoopId, pointers: &[Stmt]) -> Option<Vec<Step>> {
    let whole = scheduler.trace();
    let (info, stmt) = (&whole.loops[id], whole.loops[id].stmt);
    let outer = info
        .counted()
        .filter(|outer| info.trips().is_some() && !is_short(info) && jumps_out(&outer.body).is_empty())?;
    let (last, names) = outer.body.split_last()?;
    let inner_id = whole.loop_of(last)?;
    let inner = whole.loops[inner_id]
        .counted()
        .filter(|_| whole.loops[inner_id].trips().is_some() && !is_short(&whole.loops[inner_id]))?;
    let repeated = &whole.accesses[info.accesses.start..whole.loops[inner_id].accesses.start];
    let shares_scalars =
        [&outer.body, &inner.body].iter().any(|body| !liveness::assigned(body).is_subset(&declared_vars(body)));
    let is_name = |stmt: &Stmt| matches!(&stmt.kind, StmtKind::Declare(var, Some(_)) if var.ty.is_scalar());
    if shares_scalars || !names.iter().all(is_name) || repeated.iter().any(|read| whole.is_written(read.array)) {
        return None;
    }
    let alone = trace(std::slice::from_ref(stmt), scheduler.overflow);
    let most = |at: usize| {
        let trips = alone.loops.get(at)?.trips().filter(|trips| trips.is_known() && alone.assumptions.is_empty())?;
        Some(Bounds::new(&alone.symbols, &[]).upper(trips)).filter(|most| host_can_evaluate(&most.to_expr()))
    };
    let (rows, columns) = (most(0)?, most(1)?);
    let accesses: Vec<&Access> = whole.accesses_in(inner_id).iter().collect();
    let (skew, checks) = (0..=2).find_map(|skew| {
        let order = Order::Overtaken { outer: id, inner: inner_id, skew };
        Some((
            skew,
            prove_all_apart(scheduler.judge.prover, &accesses, &accesses, inner_id, loop_set(&info.outer), order)?,
        ))
    })?;

    let [wave, row, column] =
        ["wave".into(), format!("{}_number", outer.counter.name), format!("{}_number", inner.counter.name)]
            .map(|name| Var::temporary(name, Type::LONG));
    let counter = |counted: &Counted, number: &Var| {
        Stmt::declare(&counted.counter, advanced(counted, counted.start.clone(), number.get()))
    };
    let cell = [vec![counter(inner, &column)], band::without_continue(inner.body.clone())].concat();
    let is_inside = column.get().at_least(0).and(column.get().below(trip_count(inner)?));
    let position = Stmt::declare(&column, wave.get() - row.get() * skew as i32);
    let code = [pointers, &[counter(outer, &row)], names, &[position, Stmt::when(is_inside, cell)]].concat();
    let mut kernel = band::finish(
        scheduler,
        whole.accesses_in(id).iter().collect(),
        info.outer.len() + 2,
        code,
        Verdict::default(),
        stmt,
        true,
    )
    .ok()?;
    (kernel.band, kernel.order) = (vec![Level { number: row, count: rows.to_expr() }], vec![0]);

    scheduler.checks.extend(checks);
    scheduler.spread.push((vec![id], true));
    let spans: BTreeSet<_> = [stmt.span, last.span].into();
    let mapping = "one launch for each diagonal, with one work-item for each of its iterations";
    scheduler.reports.extend(spans.into_iter().map(|span| LoopReport {
        span,
        is_parallel: true,
        verdict: "no two iterations of one diagonal conflict".into(),
        mapping: mapping.into(),
    }));
    let StmtKind::Counted(waves) = Stmt::count(&wave, 0, ((rows - 1) * skew + columns).to_expr(), 1, Vec::new()).kind
    else {
        return None;
    };
    Some(vec![Step::Repeat(waves, vec![Step::Launch(Box::new(kernel))])])
}
