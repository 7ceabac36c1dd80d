//! Moves cells at a fixed address, such as `a->rows` or `*total`, into variables that the host loads and stores.

use std::collections::BTreeMap;

use super::lift::member_name;
use super::{Prepared, Rewrite, advanced};
use crate::analysis::{Access, Array, Checks, Cond, How, Prover, Trace, loop_set};
use crate::ir::{Expr, ExprKind, Stmt, StmtKind, Type, free_vars, jumps_out, replace_exprs};
use crate::normalise::copy::fresh_copy;
use crate::normalise::liveness;

/// Each round follows one more `->`.
const MOST_ROUNDS: usize = 8;
const MOST_CELLS: usize = 96;
const LONGEST_UNROLLED: i128 = 16;

struct Found {
    place: Expr,
    when: Expr,
    is_written: bool,
    uses: Vec<*const Expr>,
}

pub fn hoist(prepared: &mut Prepared) {
    for _ in 0..MOST_ROUNDS {
        let mut checks = Checks::default();
        let found = find(prepared, &mut checks);
        if found.is_empty() || prepared.cells.len() + found.len() > MOST_CELLS {
            return;
        }
        prepared.checks.extend(checks);
        let mut replacements = BTreeMap::new();
        for Found { place, when, is_written, uses } in found {
            let var = prepared.hold(place.clone(), &member_name(&place), when, is_written);
            replacements.extend(uses.into_iter().map(|place| (place, var.get())));
        }
        replace_exprs(&mut prepared.body, &replacements);
    }
}

fn find(prepared: &Prepared, checks: &mut Checks) -> Vec<Found> {
    let trace = prepared.trace();
    let prover = Prover::new(&trace);
    let fixed = &free_vars(&prepared.body) - &liveness::assigned(&prepared.body);
    let mut found = Vec::new();
    for (at, access) in trace.accesses.iter().enumerate() {
        let Array::Host(base) = &trace.arrays[access.array] else { continue };
        let is_first = !trace.accesses[..at].iter().any(|earlier| earlier.same_cell(access));
        if !access.offset.is_invariant() || !is_first {
            continue;
        }
        let (uses, others): (Vec<&Access>, Vec<&Access>) = trace
            .accesses
            .iter()
            .filter(|other| other.array == access.array)
            .partition(|other| other.same_cell(access));
        let is_written = uses.iter().any(|other| other.is_write);
        let is_constant = access.offset.as_constant().is_some();
        let ty = &access.place.ty;
        // A pointer that is one row among others stays with its table.
        let is_disturbed =
            others.iter().any(|other| other.may_meet(access) && (is_written || other.is_write || ty.is_pointer()));
        let is_worth_it = is_written
            || ty.is_int()
            || ty.is_pointer()
            || (is_constant && others.iter().all(|other| other.offset.is_invariant()));
        let is_simple = ty.is_scalar() || (!is_written && ty.size() <= Some(128) && !ty.holds(&Type::is_pointer));
        let means_only_this = |own: &&Access| {
            own.place.ty == *ty
                && trace.accesses.iter().all(|other| !std::ptr::eq(other.place, own.place) || other.same_cell(access))
        };
        if is_disturbed || !is_worth_it || !is_simple || !uses.iter().all(means_only_this) {
            continue;
        }

        let lies_within =
            |size: u64| access.offset.as_constant().is_some_and(|at| at >= 0 && at + access.size <= size.into());
        let element = trace.arrays[access.array].element();
        let is_one = element.size().is_some_and(lies_within)
            && (!element.fields().is_empty() || is_written && others.is_empty())
            && !uses.iter().any(|own| is_chosen_from_many(own.place));
        let when = if prepared.sizes.get(base).copied().is_some_and(lies_within) {
            1.into()
        } else if let Some(when) = uses.iter().map(|own| surely_when(&prover, own)).collect::<Option<Vec<_>>>() {
            checks.condition(&Cond::any(when))
        } else if is_one {
            // A pointer that is not null, and that is used for a struct or a result, points to one.
            checks.condition(&Cond::any(uses.iter().map(|own| needed(&trace, own)))).and(base.get().differs(0))
        } else {
            continue;
        };
        // Cells are loaded before the nest's checks run.
        let when = checks.condition(&Cond::all(trace.assumptions.iter().cloned())).and(when);
        let is_spelled = |own: &&&Access| {
            !own.place.any(&|part| {
                part.as_var().is_some_and(|var| !fixed.contains(var))
                    || (!std::ptr::eq(part, own.place) && part.is_indirect() && part.ty.is_scalar())
            })
        };
        let place = match uses.iter().find(is_spelled) {
            Some(own) => own.place.clone(),
            None => base
                .get()
                .cast(&Type::UCHAR.pointer())
                .offset(checks.value(&access.offset))
                .cast(&ty.clone().pointer())
                .index(0),
        };
        found.push(Found {
            place,
            when,
            is_written,
            uses: uses.iter().map(|own| std::ptr::from_ref(own.place)).collect(),
        });
    }
    if !found.is_empty() {
        trace.assumptions.iter().for_each(|assumption| checks.require(assumption, super::WRAPS));
    }
    found
}

/// Whether a pointer has a subscript that is computed, although it may always be 0, as in `bins[i % 1]`.
fn is_chosen_from_many(place: &Expr) -> bool {
    match &place.kind {
        ExprKind::Index(base, at) if base.ty.is_pointer() => at.any(&|part| part.as_var().is_some()),
        ExprKind::Index(base, _) | ExprKind::Field(base, _) => is_chosen_from_many(base),
        _ => false,
    }
}

/// Exactly when the original touches the cell, by this access or by one that always comes before it.
fn surely_when(prover: &Prover, access: &Access) -> Option<Cond> {
    let witnesses = prover.trace.accesses.iter().filter(|other| other.same_cell(access) && other.dominates(access));
    witnesses.filter_map(|witness| prover.rectangle(witness, How::Read)).map(|touch| touch.when).next()
}

/// What must hold for the access to happen at all.
fn needed(trace: &Trace, access: &Access) -> Cond {
    let runs = access.loops.iter().filter_map(|&id| trace.loops[id].counter.trips.get()).map(Cond::positive);
    Cond::all(runs.chain(access.path.iter().cloned()).flat_map(Cond::conjuncts).filter(Cond::is_invariant))
}

/// Unrolls a short inner loop that updates a small array, such as `sum[d] += x[i][d]`, so that each element is a cell.
pub fn unroll_small_accumulator(_: &Prepared, trace: &Trace) -> Option<Rewrite> {
    trace.loops.iter().enumerate().rev().find_map(|(id, info)| {
        let (counted, trips) = (info.counted()?, info.trips()?.as_constant()?);
        let is_short = |id: &usize| {
            trace.loops[*id]
                .trips()
                .and_then(|trips| trips.as_constant())
                .is_some_and(|trips| trips <= LONGEST_UNROLLED)
        };
        let short: Vec<usize> = (1..trace.loops.len()).filter(is_short).collect();
        let accumulates = |access: &Access| {
            let varies = access.address_varies();
            let is_small = |other: &Access| {
                other.array != access.array
                    || (other.address_is_known() && other.address_varies() & !loop_set(&short) == 0)
            };
            let is_read =
                trace.accesses_in(id).iter().find(|other| other.same_cell(access)).is_some_and(|first| !first.is_write);
            access.is_write
                && is_read
                && matches!(trace.arrays[access.array], Array::Host(_))
                && varies >> id & 1 == 1
                && trace.accesses.iter().all(is_small)
        };
        if !short.contains(&id)
            || !jumps_out(&counted.body).is_empty()
            || !trace.accesses_in(id).iter().any(accumulates)
        {
            return None;
        }
        let start = counted.start.as_int().map(|_| counted.start.clone())?;
        let copy = |step: i128| {
            let value = advanced(counted, start.clone(), Expr::number(step, Type::INT));
            Stmt::from(StmtKind::Block(
                None,
                fresh_copy(&counted.body, BTreeMap::from([(counted.counter.clone(), value)])),
            ))
        };
        Some(Rewrite::of(info.stmt, (0..trips).map(copy).collect()))
    })
}
