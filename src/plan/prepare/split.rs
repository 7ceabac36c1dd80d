//! Splits a loop at the one iteration that writes what all the others read, such as a pivot's.

use std::collections::BTreeMap;

use super::accumulators::base_of;
use super::{Prepared, Rewrite, advanced};
use crate::analysis::{Access, Bounds, Checks, Cond, LoopId, Order, Poly, Prover, Trace, is_plausible, loop_set};
use crate::ir::{BinaryOp, Counted, Stmt, StmtKind, jumps_out};
use crate::normalise::copy::fresh_copy;
use crate::plan::verdict::{is_short, prove_all_apart};

pub fn split_one(prepared: &Prepared, trace: &Trace) -> Option<Rewrite> {
    let prover = Prover::new(trace);
    (0..trace.loops.len()).rev().find_map(|id| {
        let info = &trace.loops[id];
        let counted = info.counted().filter(|counted| !is_short(info) && jumps_out(&counted.body).is_empty())?;
        let (trips, (start, step)) = (info.trips().filter(|trips| trips.is_known())?, info.unit_count()?);
        let is_parallel_where = |side: Cond| {
            let narrowed = |access: &Access<'_>| [access.path.clone(), side.clone().conjuncts()].concat();
            let accesses: Vec<Access> = trace
                .accesses_in(id)
                .iter()
                .map(|access| Access { path: narrowed(access), ..access.clone() })
                .collect();
            let accesses: Vec<&Access> = accesses.iter().collect();
            prove_all_apart(&Prover::new(trace), &accesses, &accesses, id, loop_set(&info.outer), Order::Differ(id))
                .is_some()
        };
        let (candidates, number) = (pivots(&prover, id), Poly::from(&info.counter));
        if candidates.is_empty() || is_parallel_where(Cond::TRUE) {
            return None;
        }
        let pivot = candidates.into_iter().find(|pivot| {
            [pivot - &number, &number - pivot].iter().all(|gap| is_parallel_where(Cond::positive(gap)))
        })?;

        let bounds = Bounds::new(&trace.symbols, &info.path);
        let is_reached =
            Cond::all([Cond::non_negative(bounds.lower(&pivot)), Cond::positive(&bounds.lower(&(trips - &pivot)))]);
        let value = trace.in_variables(&(start + pivot * step), &info.outer)?;
        let mut checks = Checks::default();
        checks.require(
            &is_reached,
            format!("`{}` does not reach the iteration that the others depend on", counted.counter.name),
        );
        let at = value.to_expr().cast(&counted.counter.ty);
        let next = advanced(counted, at.clone(), 1.into());
        (is_plausible(&is_reached) && prepared.is_steady(&at)).then_some(())?;

        let before = counted.counter.get().apply(if counted.down { BinaryOp::Gt } else { BinaryOp::Lt }, &at);
        let pieces = [
            vec![StmtKind::Counted(Counted { test: before, ..counted.clone() }).into()],
            [vec![Stmt::declare(&counted.counter, at)], counted.body.clone()].concat(),
            vec![StmtKind::Counted(Counted { start: next, ..counted.clone() }).into()],
        ];
        let new = pieces.iter().flat_map(|piece: &Vec<Stmt>| fresh_copy(piece, BTreeMap::new())).collect();
        let reordered = trace.accesses_in(id).iter().flat_map(|access| base_of(trace, access)).collect();
        Some(Rewrite { checks, reordered, ..Rewrite::of(info.stmt, new) })
    })
}

/// The iteration numbers at which a moving write passes a subscript that the loop leaves alone.
pub fn pivots(prover: &Prover, id: LoopId) -> Vec<Poly> {
    let (info, accesses) = (&prover.trace.loops[id], prover.trace.accesses_in(id));
    let is_fixed = |poly: &Poly| poly.is_known() && poly.varies() & !loop_set(&info.outer) == 0;
    let mut found = Vec::new();
    for write in accesses.iter().filter(|write| write.is_write && write.address_varies() & info.counter.varies != 0) {
        let is_still = |read: &&Access| {
            read.array == write.array && !read.is_write && read.address_varies() & info.counter.varies == 0
        };
        for read in accesses.iter().filter(is_still) {
            let (both, _) = prover.subscripts(&[write, read], 0, false, &mut Checks::default());
            let [written, wanted] =
                [&both[0], &both[1]].map(|levels| levels.iter().flat_map(|(subscripts, _)| subscripts));
            for (written, wanted) in written.zip(wanted) {
                let (slope, rest) = written.split(&info.counter);
                let pivot = slope.as_constant().filter(|slope| slope.abs() == 1).map(|slope| (wanted - rest) * slope);
                found.extend(pivot.filter(|pivot| is_fixed(pivot) && !found.contains(pivot)));
            }
        }
    }
    found
}
