//! Finds the inner loops that the items of a group can share, and the rows that those items can hold in registers.

use super::band::stride_cost;
use super::schedule::Scheduler;
use super::verdict::is_short;
use super::{Kernel, ONLY_IF, RowLength, Rows, SharedLoop};
use crate::analysis::Array;
use crate::analysis::{Access, ArrayId, Fold, LoopId, Poly, Rule, choice, trip_count};
use crate::ir::{ExprKind, Stmt, StmtKind, Type, Var, declared_vars, each_stmt, jumps_out};
use crate::normalise::liveness;

/// The loops at the top of one iteration that several items can share, and their numbers in the trace.
pub fn shared_loops(
    scheduler: &mut Scheduler,
    kernel: &Kernel,
    innermost: LoopId,
    fastest: LoopId,
    most: &dyn Fn(LoopId) -> Option<(Poly, bool)>,
) -> Option<(Rows, Vec<LoopId>)> {
    let trace = scheduler.trace();
    let is_plain = kernel.scratch.is_empty() && kernel.advance.is_empty() && kernel.scatters.is_empty();
    let own = declared_vars(&kernel.code);
    let holds_memory = trace.arrays.iter().any(|array| matches!(array, Array::Private(var) if own.contains(var)));
    let asserts = kernel.code.iter().any(|stmt| stmt.any(&Stmt::is_assertion));
    if !is_plain || holds_memory || asserts || !jumps_out(&kernel.code).is_empty() {
        return None;
    }
    let code = flattened(kernel.code.clone());
    let (mut loops, mut ids, mut lengths, mut costs) = (Vec::new(), Vec::new(), Vec::new(), (0, 0));
    for stmt in &code {
        let StmtKind::Counted(counted) = &stmt.kind else { continue };
        let is_this = |id: &LoopId| {
            trace.loops[*id].outer.last() == Some(&innermost)
                && trace.loops[*id].stmt.declared() == Some(&counted.counter)
        };
        let Some(id) = (0..trace.loops.len()).find(is_this).filter(|&id| !is_short(&trace.loops[id])) else { continue };
        let Ok(verdict) = scheduler.judge.judge(id, None, false) else { continue };
        // The kernel's code no longer computes what nothing reads.
        let assigned = liveness::assigned(&counted.body);
        let is_kept = |fold: &Fold| fold.vars().iter().any(|var| assigned.contains(var));
        let (folds, outer): (Vec<Fold>, Vec<Fold>) =
            verdict.folds.into_iter().filter(is_kept).partition(|fold| own.contains(&fold.var));
        // Lanes take more candidates than the probe did, and would read their companions.
        let mut reads_unprobed = false;
        each_stmt(&trace.loops[id].counted()?.body, &mut |inner| {
            let companions = choice(inner).filter(|choice| choice.guards_reads(inner)).map(|_| inner);
            let mut reads = companions.into_iter().flat_map(|other| trace.accesses_of(std::slice::from_ref(other)));
            reads_unprobed |= reads.any(|read| scheduler.unsure.contains(&std::ptr::from_ref(read.place)));
        });
        let is_simple = verdict.scatters.is_empty()
            && !reads_unprobed
            && folds.iter().flat_map(Fold::vars).all(|var| assigned.contains(var))
            && folds.iter().all(|fold| !fold.is_scan && fold.rule != Rule::Last)
            && outer.iter().all(|fold| matches!(fold.rule, Rule::Combine(_)));
        let Some(trips) = trip_count(counted).filter(|_| is_simple) else { continue };
        let accesses = trace.accesses_in(id);
        let walked = accesses.iter().find(|access| {
            scheduler.probed.contains(&access.array)
                && access.offset.linear_in(&trace.loops[id].counter).is_some_and(|(slope, _)| !slope.is_zero())
        });
        lengths.push(match (most(id), walked) {
            (Some((most, _)), _) => RowLength::Known(most.to_expr()),
            (None, Some(access)) if access.rows.is_empty() => RowLength::ShareOf(access.array),
            _ => RowLength::Known(32.into()),
        });
        // Rows that start where the data says lie anywhere.
        let is_scattered = walked.is_some_and(|access| !access.offset.is_known());
        costs = (
            costs.0 + stride_cost(scheduler, accesses, id),
            costs.1 + if is_scattered { u64::MAX >> 8 } else { stride_cost(scheduler, accesses, fastest) },
        );
        let is_uneven = most(id).is_none();
        loops.push(SharedLoop { counter: counted.counter.clone(), trips, folds, is_uneven });
        ids.push(id);
    }
    // Code between the loops that has effects runs in one item, which can hand only numbers to the others.
    let is_shared = |at: usize| loops.iter().any(|each| code[at].declared() == Some(&each.counter));
    let mut has_effect = false;
    for (at, stmt) in code.iter().enumerate() {
        has_effect = !is_shared(at) && (has_effect || super::has_effect(stmt, &own));
        let is_needed = |var: &Var| {
            code[at + 1..]
                .iter()
                .enumerate()
                .any(|(later, stmt)| stmt.mentions(var) && (0..=later).any(|between| is_shared(at + 1 + between)))
        };
        if has_effect
            && liveness::assigned(std::slice::from_ref(stmt))
                .iter()
                .any(|var| !var.ty.is_arithmetic() && is_needed(var))
        {
            return None;
        }
    }
    let held = held_arrays(scheduler, innermost, &ids);
    let holder = ids.iter().position(|&id| trace.accesses_in(id).iter().any(|access| held.contains(&access.array)));
    let length = lengths.into_iter().nth(holder.unwrap_or(0))?;
    Some((Rows { loops, length, held, is_contiguous: costs.0 < costs.1 }, ids))
}

/// The statements with the contents of those plain blocks in which one is `wanted`. Inlined helpers are such blocks.
pub fn without_blocks(code: Vec<Stmt>, wanted: &impl Fn(&Stmt) -> bool) -> Vec<Stmt> {
    let open = |stmt: Stmt| match stmt.kind {
        StmtKind::Block(None, inner) if inner.iter().any(|stmt| stmt.any(wanted)) => without_blocks(inner, wanted),
        _ => vec![stmt],
    };
    code.into_iter().flat_map(open).collect()
}

/// An iteration with the loops that stand in blocks, or under a condition at its end, brought to its top.
pub fn flattened(code: Vec<Stmt>) -> Vec<Stmt> {
    let mut code = without_blocks(code, &Stmt::is_loop);
    let guards_loop =
        |last: &mut Stmt| matches!(&last.kind, StmtKind::If(_, _, no) if no.is_empty()) && last.any(&Stmt::is_loop);
    while let Some(StmtKind::If(condition, rest, _)) = code.pop_if(guards_loop).map(|last| last.kind) {
        let goes_on = Var::temporary("goes_on", Type::INT);
        code.extend([Stmt::declare(&goes_on, !!condition), Stmt::run(ONLY_IF, vec![goes_on.get()])]);
        code.extend(without_blocks(rest, &Stmt::is_loop));
    }
    code
}

/// The written arrays in which every shared loop's iteration `n` touches only one element, the same for each loop.
fn held_arrays(scheduler: &Scheduler, innermost: LoopId, shared: &[LoopId]) -> Vec<ArrayId> {
    let trace = scheduler.trace();
    let is_held = |array: &ArrayId| {
        let accesses: Vec<&Access> =
            trace.accesses_in(innermost).iter().filter(|access| access.array == *array).collect();
        let form = |access: &Access<'_>| {
            let info = &trace.loops[*access.loops.last().filter(|id| shared.contains(id))?];
            let body = &info.counted()?.body;
            let is_outer_name = |var: &Var| {
                body.iter().any(|stmt| !stmt.is_loop() && stmt.declared() == Some(var))
                    || !declared_vars(body).contains(var)
            };
            let is_reassigned = |var: &Var| {
                body.iter().any(|stmt| {
                    stmt.any(&|inner| matches!(&inner.kind, StmtKind::Assign(place, _) if place.as_var() == Some(var)))
                })
            };
            let is_named_twice = body.iter().any(|stmt| {
                stmt.any_expr(&|part| {
                    matches!(part.kind, ExprKind::AddressOf(_)) && scheduler.judge.pointers.behind(part).contains(array)
                })
            });
            let mut is_steady = !is_named_twice
                && scheduler.judge.pointers.around(access.place).len() == 1
                && access.rows.is_empty()
                && jumps_out(body).is_empty()
                && access.place.ty.is_arithmetic();
            access.place.each(&mut |part| {
                is_steady &= part.as_var().is_none_or(|var| is_outer_name(var) && !is_reassigned(var))
            });
            let is_one_spelling =
                accesses.iter().all(|other| other.loops != access.loops || other.place == access.place);
            let line = access
                .offset
                .linear_in(&info.counter)
                .filter(|_| is_steady && is_one_spelling && access.address_is_known());
            Some((
                line?,
                access.rows.clone(),
                access.place.ty.clone(),
                info.trips().filter(|trips| trips.is_invariant())?.clone(),
            ))
        };
        let (Some(first), Some(last)) = (accesses.first(), accesses.last()) else { return false };
        let is_sure = first.loops.last().is_some_and(|&id| trace.loops[id].path == first.path);
        let forms: Vec<_> = accesses.iter().map(|access| form(access)).collect();
        is_sure
            && first.loops != last.loops
            && accesses.iter().any(|access| access.is_write)
            && forms.iter().all(|form| form.is_some() && *form == forms[0])
    };
    trace.shared_arrays().filter(is_held).collect()
}
