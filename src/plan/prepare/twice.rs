//! Computes a pair's terms once for each of its two ends, as in `force[i] += pull; force[j] -= pull`.
//!
//! The updates of the two ends are then separate statements, and each can get the loop order that suits it.

use std::collections::BTreeMap;

use super::accumulators::base_of;
use super::{Prepared, Rewrite, with_body};
use crate::analysis::{Access, Array, Checks, Order, Prover, Trace, loop_set};
use crate::ir::{Counted, Jump, Stmt, StmtKind, declared_vars, escaping_jumps, rewrite_stmts};
use crate::normalise::copy::fresh_copy;
use crate::normalise::liveness;
use crate::plan::band::without_continue;
use crate::plan::verdict::is_short;

pub fn part_ends(_: &Prepared, trace: &Trace) -> Option<Rewrite> {
    let prover = Prover::new(trace);
    trace.loops.iter().enumerate().find_map(|(id, info)| {
        let counted = info.counted().filter(|_| !info.outer.is_empty() && !is_short(info))?;
        let is_parted = counted.body.iter().all(|stmt| matches!(stmt.kind, StmtKind::Block(..)));
        let is_plain = liveness::assigned_outer(&counted.body).is_empty()
            && escaping_jumps(&counted.body).iter().all(|jump| *jump == Jump::Continue)
            && trace.loops.iter().all(|inner| !inner.outer.contains(&id) || is_short(inner));
        // A local array from outside the loop would get each of its updates twice.
        let own = declared_vars(&counted.body);
        let is_outer_local = |write: &Access| {
            write.is_write && matches!(&trace.arrays[write.array], Array::Private(var) if !own.contains(var))
        };
        (is_plain && !is_parted && !trace.accesses_in(id).iter().any(is_outer_local)).then_some(())?;
        let shared =
            || trace.accesses_in(id).iter().filter(|own| !matches!(trace.arrays[own.array], Array::Private(_)));
        let (moving, still): (Vec<&Access>, Vec<&Access>) =
            shared().filter(|own| own.is_write).partition(|write| write.address_varies() >> id & 1 == 1);
        (!moving.is_empty() && !still.is_empty()).then_some(())?;
        let only = |dropped: &[&Access]| {
            let mut body = without_continue(counted.body.clone());
            rewrite_stmts(&mut body, &mut |stmt| match &stmt.kind {
                StmtKind::Assign(place, _) if dropped.iter().any(|write| write.place == place) => Vec::new(),
                _ => vec![stmt],
            });
            Stmt::from(StmtKind::Block(None, fresh_copy(&body, BTreeMap::new())))
        };

        // Within one iteration, neither end's statements may touch what the other end's write.
        let (same, mut checks) = (loop_set(&info.outer) | loop_set(&[id]), Checks::default());
        still.iter().all(|write| moving.iter().all(|other| other.place != write.place)).then_some(())?;
        for written in [&still, &moving] {
            for write in written {
                let is_own_update =
                    |read: &Access| written.iter().any(|own| own.place == read.place) && updates_only(read, counted);
                let seen: Vec<&Access> =
                    shared().filter(|own| own.array == write.array && !is_own_update(own)).collect();
                checks.extend(prover.prove_apart(&[write], &seen, same, Order::Any).ok()?);
            }
        }
        let new = StmtKind::Counted(with_body(counted, vec![only(&moving), only(&still)])).into();
        let reordered = shared().flat_map(|access| base_of(trace, access)).collect();
        Some(Rewrite { checks, reordered, ..Rewrite::of(info.stmt, vec![new]) })
    })
}

/// Whether the access is part of a statement that stores to its own place.
fn updates_only(access: &Access, counted: &Counted) -> bool {
    let holds = |stmt: &Stmt| {
        matches!(&stmt.kind, StmtKind::Assign(place, _) if place == access.place)
            && stmt.any_expr(&|part| std::ptr::eq(part, access.place))
    };
    counted.body.iter().any(|stmt| stmt.any(&holds))
}
