//! Takes out the blocking that suits a CPU's caches: a loop over blocks and one within each become one loop again.

use super::accumulators::base_of;
use super::{Prepared, Rewrite, with_body};
use crate::analysis::{Access, Checks, LoopId, LoopInfo, Order, Poly, Prover, Trace, loop_set};
use crate::ir::{Stmt, StmtKind, free_vars};
use crate::normalise::{liveness, remove_dead_code};
use crate::plan::verdict::{only_inner, prove_all_apart};

pub fn untile_one(prepared: &Prepared, trace: &Trace) -> Option<Rewrite> {
    (0..trace.loops.len()).filter(|&id| trace.loops[id].unit_count().is_none()).find_map(|id| {
        let chain: Vec<LoopId> = std::iter::successors(Some(id), |&outer| only_inner(trace, outer)).collect();
        let pair = |blocks: usize| {
            (blocks + 1..chain.len())
                .find_map(|points| Some((blocks, points, whole_end(trace, chain[blocks], chain[points])?)))
        };
        let pairs: Vec<(usize, usize, Poly)> = (0..chain.len()).filter_map(pair).collect();
        let deepest = pairs.iter().map(|(_, points, _)| *points).max().filter(|_| pairs[0].0 == 0)?;

        let (mut new, mut checks) = (trace.loops[chain[deepest]].counted()?.body.clone(), Checks::default());
        for (depth, info) in chain[..=deepest].iter().map(|&id| &trace.loops[id]).enumerate().rev() {
            let names =
                info.counted()?.body.split_last().filter(|_| depth < deepest).map_or(&[][..], |(_, names)| names);
            let mut counted = with_body(info.counted()?, [names, &new].concat());
            if let Some((blocks, _, end)) = pairs.iter().find(|(_, points, _)| *points == depth) {
                checks.value(end);
                let start = &trace.loops[chain[*blocks]].course.as_ref()?.0;
                let [start, end] = [start, end].map(|bound| {
                    Some(trace.in_variables(bound, &trace.loops[id].outer)?.to_expr())
                        .filter(|bound| prepared.is_steady(bound))
                });
                (counted.start, counted.test) = (start?.cast(&counted.counter.ty), counted.counter.get().below(end?));
            }
            let is_dropped = pairs.iter().any(|(blocks, ..)| *blocks == depth);
            new =
                if is_dropped { counted.body } else { vec![Stmt::from(StmtKind::Counted(counted)).at(info.stmt.span)] };
        }
        let shared = liveness::assigned_outer(&new);
        remove_dead_code(&mut new, &shared);
        let used = free_vars(&new);
        pairs
            .iter()
            .all(|(blocks, ..)| {
                trace.loops[chain[*blocks]].stmt.declared().is_some_and(|counter| !used.contains(counter))
            })
            .then_some(())?;
        let mut reordered = Vec::new();
        if pairs.iter().any(|(blocks, points, _)| blocks + 1 != *points) {
            checks.extend(may_be_blocked(prepared, &new, deepest + 1 - pairs.len()).filter(|_| shared.is_empty())?);
            reordered.extend(trace.accesses_in(id).iter().flat_map(|access| base_of(trace, access)));
        }
        Some(Rewrite { checks, reordered, ..Rewrite::of(trace.loops[id].stmt, new) })
    })
}

/// The end of all blocks together, if the inner loop walks each of them from its start to the next one's.
fn whole_end(trace: &Trace, blocks: LoopId, points: LoopId) -> Option<Poly> {
    let (symbols, outer, inner) = (&trace.symbols, &trace.loops[blocks], &trace.loops[points]);
    let (start, length) = outer.course.as_ref().filter(|_| outer.counted().is_some_and(|counted| !counted.down))?;
    let (first, count, trips) = (start + length * &outer.counter, outer.trips()?, inner.trips()?);
    if inner.unit_count() != Some((&first, 1)) {
        return None;
    } else if trips == length && length.as_constant().is_some_and(|length| length > 0) {
        return Some(start + length * symbols.max(count, &0.into()));
    }
    let operands = trips.atoms().flat_map(|atom| atom.operands());
    let is_last_block_short = |end: &Poly| {
        end.varies() & !loop_set(&outer.outer) == 0
            && [symbols.min(&(&first + length), end) - &first, symbols.min(length, &(end - &first))].contains(trips)
            && *count == symbols.floor(&(end - start + length - 1), length)
    };
    operands.flat_map(|operand| [operand.clone(), operand + &first]).find(is_last_block_short)
}

/// Shows that no dependence runs backward along any of the first loops, so that all blockings of them are alike.
fn may_be_blocked(prepared: &Prepared, stmts: &[Stmt], depth: usize) -> Option<Checks> {
    let alone = crate::analysis::trace(stmts, prepared.overflow);
    let is_rectangle =
        |info: &LoopInfo| info.trips().is_some() && info.course.as_ref().is_some_and(|(start, _)| start.is_invariant());
    (alone.problem.is_none() && alone.loops.get(..depth)?.iter().all(is_rectangle)).then_some(())?;
    let (prover, mut checks) = (Prover::new(&alone), Checks::default());
    let accesses: Vec<&Access> = alone.accesses_in(depth - 1).iter().collect();
    for level in 1..depth {
        let weights: Vec<(LoopId, i128)> = (0..depth).map(|id| (id, (id == level).into())).collect();
        checks.extend(prove_all_apart(
            &prover,
            &accesses,
            &accesses,
            depth - 1,
            0,
            Order::Overtaken { weights: &weights, or_level: false },
        )?);
    }
    prepared.can_check_first(&checks).then_some(checks)
}
