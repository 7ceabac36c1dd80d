//! Distributes and interchanges loops, to bring parallel ones together at the outside.
//!
//! Each step is proved on a trace of the nest as it then stands, and the final order is judged afresh.

use std::cell::OnceCell;
use std::collections::{BTreeMap, BTreeSet};

use super::accumulators::base_of;
use super::{Prepared, Rewrite, with_body};
use crate::analysis::{Access, Checks, LoopId, Order, Prover, Trace, loop_set};
use crate::ir::{Stmt, StmtKind, Var, free_vars, jumps_out};
use crate::normalise::copy::fresh_copy;
use crate::normalise::liveness;
use crate::plan::verdict::{is_short, prove_all_apart};

pub fn improve_one(_: &Prepared, trace: &Trace) -> Option<Rewrite> {
    let prover = Prover::new(trace);
    (0..trace.loops.len()).rev().find_map(|id| {
        let info = &trace.loops[id];
        let counted = info.counted().filter(|counted| info.trips().is_some() && jumps_out(&counted.body).is_empty())?;
        if !counted.body.iter().any(Stmt::is_loop) {
            return None;
        }
        let body = Body::new(&prover, id, &counted.body);
        let mut rewrite = body.interchange().or_else(|| body.distribute())?;
        rewrite.reordered = trace.accesses_in(id).iter().flat_map(|access| base_of(trace, access)).collect();
        Some(rewrite)
    })
}

pub struct Body<'p, 't, 'a> {
    prover: &'p Prover<'t, 'a>,
    id: LoopId,
    stmts: &'a [Stmt],
    /// The positions of the statements that do work. The others name values, and can be repeated anywhere after.
    pub items: Vec<usize>,
    /// Those of each statement.
    accesses: Vec<Vec<&'t Access<'a>>>,
    /// For each variable that ties items together, the numbers of the first and the last of them.
    ties: BTreeMap<Var, (usize, usize)>,
}

impl<'p, 't, 'a> Body<'p, 't, 'a> {
    pub fn new(prover: &'p Prover<'t, 'a>, id: LoopId, stmts: &'a [Stmt]) -> Self {
        let accesses = prover.trace.accesses_by_statement(stmts);
        let writes: Vec<&Access> = prover.trace.accesses_in(id).iter().filter(|access| access.is_write).collect();
        let mut changing = liveness::reassigned(stmts);
        let mut items = Vec::new();
        for (at, stmt) in stmts.iter().enumerate() {
            let is_name = matches!(&stmt.kind, StmtKind::Declare(var, Some(_))
                if var.ty.is_scalar() && !changing.contains(var))
                && free_vars(&stmts[at..=at]).is_disjoint(&changing)
                && !accesses[at].iter().any(|read| writes.iter().any(|write| write.may_meet(read)));
            if !is_name {
                changing.extend(stmt.declared().cloned());
                items.push(at);
            }
        }
        let (mut ties, mut assigned) = (BTreeMap::new(), BTreeSet::new());
        for (number, &at) in items.iter().enumerate() {
            let own = liveness::assigned(&stmts[at..=at]);
            for var in &own | &free_vars(&stmts[at..=at]) {
                ties.entry(var).or_insert((number, number)).1 = number;
            }
            assigned.extend(own);
        }
        ties.retain(|var, (first, last)| first != last && assigned.contains(var));
        Body { prover, id, stmts, items, accesses, ties }
    }

    fn accesses(&self, items: &[usize]) -> Vec<&'t Access<'a>> {
        items.iter().flat_map(|&at| &self.accesses[at]).copied().collect()
    }

    pub fn piece(&self, items: &[usize]) -> Vec<Stmt> {
        let last = items.last().copied().unwrap_or(0);
        (0..=last)
            .filter(|at| items.binary_search(at).is_ok() || self.items.binary_search(at).is_err())
            .map(|at| self.stmts[at].clone())
            .collect()
    }

    fn shared_scalars(&self, items: &[usize]) -> BTreeSet<Var> {
        let piece = self.piece(items);
        liveness::assigned_outer(&piece)
    }

    /// Shows that within these items nothing conflicts across `id`, whatever this loop's own iteration.
    fn independent(&self, items: &[usize], id: LoopId) -> Option<Checks> {
        let accesses = self.accesses(items);
        let same = loop_set(&self.prover.trace.loops[self.id].outer);
        self.shared_scalars(items).is_empty().then_some(())?;
        prove_all_apart(self.prover, &accesses, &accesses, id, same, Order::Differ(id))
    }

    /// The inner loop that is all of these items, if it could stand outside this one.
    fn liftable(&self, items: &[usize]) -> Option<(LoopId, Checks)> {
        let trace = self.prover.trace;
        let [only] = items else { return None };
        let inner = trace.loop_of(&self.stmts[*only])?;
        let counted = trace.loops[inner]
            .counted()
            .filter(|_| trace.loops[inner].trips().is_some() && !is_short(&trace.loops[inner]))?;
        let header = [StmtKind::Counted(with_body(counted, Vec::new())).into()];
        let mut own = liveness::assigned(self.stmts);
        own.extend(trace.loops[self.id].stmt.declared().cloned());
        let reads_memory = header.iter().any(|stmt: &Stmt| stmt.any_expr(&|part| part.is_indirect()));
        (free_vars(&header).is_disjoint(&own) && !reads_memory).then_some(())?;
        Some((inner, self.independent(items, inner)?))
    }

    fn interchange(&self) -> Option<Rewrite> {
        let trace = self.prover.trace;
        let (inner, checks) =
            self.liftable(&self.items).filter(|_| self.independent(&self.items, self.id).is_none())?;
        let (outer, lifted) = (&trace.loops[self.id], trace.loops[inner].counted()?);
        // The outer loop's bounds are now read once for each inner iteration, while others write.
        let bounds_change = trace.accesses[..outer.accesses.start].iter().any(|read| {
            outer.stmt.exprs().iter().any(|expr| expr.any(&|part| std::ptr::eq(part, read.place)))
                && trace.is_written(read.array)
        });
        if bounds_change {
            return None;
        }
        let mut body = self.piece(&self.items);
        body.pop();
        body.extend(lifted.body.iter().cloned());
        let sunk = Stmt::from(StmtKind::Counted(with_body(outer.counted()?, body))).at(outer.stmt.span);
        let new = Stmt::from(StmtKind::Counted(with_body(lifted, vec![sunk]))).at(trace.loops[inner].stmt.span);
        Some(Rewrite { checks, ..Rewrite::of(outer.stmt, vec![new]) })
    }

    /// Shows that all iterations of the items before `cut` can run before any of those after it, which get the
    /// `relayed` variables in another way.
    pub fn can_cut(&self, cut: usize, relayed: &BTreeSet<Var>) -> Option<Checks> {
        let (early, late) = self.items.split_at(cut);
        if self.ties.iter().any(|(var, &(first, last))| first < cut && cut <= last && !relayed.contains(var)) {
            return None;
        }
        let same = loop_set(&self.prover.trace.loops[self.id].outer);
        prove_all_apart(
            self.prover,
            &self.accesses(late),
            &self.accesses(early),
            self.id,
            same,
            Order::Earlier(self.id),
        )
    }

    fn distribute(&self) -> Option<Rewrite> {
        let trace = self.prover.trace;
        let info = &trace.loops[self.id];
        let counted = info.counted()?;
        if info.stmt.exprs().iter().any(|expr| expr.any(&|part| part.is_indirect())) || self.items.len() < 2 {
            return None;
        }
        let is_parallel = self.independent(&self.items, self.id).is_some();
        let cuts: Vec<OnceCell<Option<Checks>>> = vec![OnceCell::new(); self.items.len()];
        let cut =
            |at: usize| cuts.get(at).filter(|_| at > 0)?.get_or_init(|| self.can_cut(at, &BTreeSet::new())).as_ref();
        let is_end = |&at: &usize| at == 0 || at == self.items.len() || cut(at).is_some();
        // Each piece that gains stands alone; what lies between them stays together. Only one with a long loop can gain.
        let (mut chosen, mut end) = (BTreeSet::new(), 0);
        for (number, &at) in self.items.iter().enumerate() {
            let Some(inner) = trace.loop_of(&self.stmts[at]).filter(|&inner| !is_short(&trace.loops[inner])) else {
                continue;
            };
            if is_parallel {
                let ends = [number, number + 1];
                if ends.iter().all(is_end) && self.widens_band(inner) {
                    chosen.extend(ends);
                }
            } else if number >= end {
                let first = (0..=number).rfind(is_end)?;
                end = (number + 1..).find(is_end)?;
                let items = &self.items[first..end];
                if self.independent(items, self.id).is_some() || self.liftable(items).is_some() {
                    chosen.extend([first, end]);
                }
            }
        }
        chosen.retain(|&at| cut(at).is_some());
        if chosen.is_empty() {
            return None;
        }
        let mut checks = Checks::default();
        chosen.iter().filter_map(|&at| cut(at)).for_each(|own| checks.extend(own.clone()));
        let ends: Vec<usize> = [0].into_iter().chain(chosen).chain([self.items.len()]).collect();
        let pieces = ends.windows(2).flat_map(|pair| {
            let piece = Stmt::from(StmtKind::Counted(with_body(counted, self.piece(&self.items[pair[0]..pair[1]]))));
            fresh_copy(&[piece.at(info.stmt.span)], BTreeMap::new())
        });
        Some(Rewrite { checks, ..Rewrite::of(info.stmt, pieces.collect()) })
    }

    /// Whether an inner loop is parallel, and long enough to be worth its own kernel.
    fn widens_band(&self, inner: LoopId) -> bool {
        let info = &self.prover.trace.loops[inner];
        let Some(counted) =
            info.counted().filter(|_| info.trips().is_some_and(|trips| trips.is_known()) && !is_short(info))
        else {
            return false;
        };
        let accesses: Vec<&Access> = self.prover.trace.accesses_in(inner).iter().collect();
        liveness::assigned_outer(&counted.body).is_empty()
            && prove_all_apart(self.prover, &accesses, &accesses, inner, loop_set(&info.outer), Order::Differ(inner))
                .is_some()
    }
}
