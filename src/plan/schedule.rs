//! Turns a prepared nest into steps: kernels for parallel loops, and host code for the order around them.

use std::collections::BTreeSet;

use super::prepare::with_body;
use super::verdict::{Judge, Verdict, is_short};
use super::{Step, band};
use crate::analysis::{Array, ArrayId, Checks, LoopId, Overflow, Trace, work};
use crate::base::{Code, Diagnostic, Span};
use crate::ir::{Clauses, Expr, LoopReport, Stmt, StmtKind, Trust, Type, Var, declared_vars, free_vars, jumps_out};
use crate::normalise::liveness;

/// Fewer iterations than this, each with more work than that, are better run one after another, each on all of a device.
const FEW_ITERATIONS: i32 = 96;
const HEAVY_ITERATION: f64 = 100_000.0;

pub struct Scheduler<'p, 't, 'a> {
    pub judge: Judge<'p, 't, 'a>,
    pub vouched: &'p [(Span, Trust)],
    pub overflow: Overflow,
    /// The nest's last statement, and the variables that are read after it.
    pub last: *const Stmt,
    pub live: &'p BTreeSet<Var>,
    pub clauses: &'p Clauses,
    /// The arrays whose windows only a probe can find, and the places that make it so.
    pub probed: BTreeSet<ArrayId>,
    pub unsure: BTreeSet<*const Expr>,
    pub checks: Checks,
    pub reports: Vec<LoopReport>,
    /// The loops whose iterations run at once, by kernel, and whether that kernel reads ahead of its own writes.
    pub spread: Vec<(Vec<LoopId>, bool)>,
    /// Why each sequential loop is.
    pub reasons: Vec<Diagnostic>,
}

impl<'t, 'a> Scheduler<'_, 't, 'a> {
    pub fn trace(&self) -> &'t Trace<'a> {
        self.judge.prover.trace
    }

    /// `pointers` are the declarations of derived pointers so far, which each kernel repeats.
    pub fn steps(&mut self, stmts: &'a [Stmt], pointers: &[Stmt]) -> Result<Vec<Step>, Diagnostic> {
        let trace = self.trace();
        let (mut steps, mut pointers) = (Vec::new(), pointers.to_vec());
        let mut pending: Vec<&'a Stmt> = Vec::new();
        for (at, stmt) in stmts.iter().enumerate() {
            let own = std::slice::from_ref(stmt);
            // A kernel's private memory ends with it.
            if stmt.declared().is_some_and(|var| trace.arrays.contains(&Array::Private(var.clone()))) {
                return Err(cannot_order(stmt.span));
            }
            let is_heavy = stmt.any(&|inner| trace.loop_of(inner).is_some_and(|id| !is_short(&trace.loops[id])));
            let is_whole_nest = stmt.is_loop()
                && trace.loops.iter().all(is_short)
                && trace.loop_of(stmt).is_some_and(|id| trace.loops[id].outer.is_empty());
            let is_scalar = trace.accesses_of(own).is_empty()
                && !uses_pointers(stmt)
                && !stmt.any(&|inner| matches!(inner.kind, StmtKind::Assert(_)));
            let later = liveness::assigned(&stmts[at + 1..]);
            let is_pointer_name = matches!(&stmt.kind, StmtKind::Declare(var, Some(_)) if var.ty.is_pointer() && !later.contains(var))
                && free_vars(own).is_disjoint(&later)
                && trace.accesses_of(own).iter().all(|read| !trace.is_written(read.array));
            // Moving a pointer that the host owns is the host's job, if no kernel follows.
            let is_last_move = matches!(&stmt.kind, StmtKind::Assign(place, _) if place.as_var().is_some_and(|var| var.ty.is_pointer()))
                && trace.accesses_of(&stmts[at..]).is_empty()
                && trace.loops.iter().all(|info| !info.stmt.any(&|inner| std::ptr::eq(inner, stmt)));
            if !(is_heavy || is_whole_nest || is_pointer_name || is_last_move || (is_scalar && pending.is_empty())) {
                pending.push(stmt);
                continue;
            }
            steps.extend(self.single(&std::mem::take(&mut pending), &pointers, &stmts[at..])?);
            match &stmt.kind {
                _ if is_pointer_name => pointers.push(stmt.clone()),
                _ if !is_heavy && !is_whole_nest => steps.push(Step::Host(stmt.clone())),
                StmtKind::Counted(_) | StmtKind::Loop(_) => steps.extend(self.loop_steps(stmt, &pointers)?),
                StmtKind::Block(None, body) => steps.extend(self.steps(body, &pointers)?),
                StmtKind::If(condition, yes, no) if host_can_evaluate(condition) => {
                    steps.push(Step::Choose(
                        condition.clone(),
                        self.steps(yes, &pointers)?,
                        self.steps(no, &pointers)?,
                    ));
                }
                _ => return Err(cannot_order(stmt.span)),
            }
        }
        steps.extend(self.single(&pending, &pointers, &[])?);
        Ok(steps)
    }

    pub fn trust(&self, id: LoopId) -> Option<Trust> {
        let span = self.trace().loops[id].stmt.span;
        self.vouched.iter().find(|(vouched, _)| *vouched == span).map(|(_, trust)| *trust)
    }

    /// The loops just inside this one that are long enough to matter.
    fn long_children(&self, id: LoopId) -> impl Iterator<Item = LoopId> {
        let loops = &self.trace().loops;
        (id + 1..loops.len()).filter(move |&inner| loops[inner].outer.contains(&id) && !is_short(&loops[inner]))
    }

    pub fn verdict(&self, id: LoopId) -> Result<Verdict, Diagnostic> {
        let verdict = self.judge.judge(id, self.trust(id), false);
        // Atomics are the last resort for conflicts that an inner parallel loop would avoid.
        let has_parallel_child =
            || self.long_children(id).any(|inner| self.judge.judge(inner, self.trust(inner), false).is_ok());
        if verdict.is_err() && !has_parallel_child() { self.judge.judge(id, self.trust(id), true) } else { verdict }
    }

    fn loop_steps(&mut self, stmt: &'a Stmt, pointers: &[Stmt]) -> Result<Vec<Step>, Diagnostic> {
        let trace = self.trace();
        let Some(id) = trace.loop_of(stmt) else { return Ok(Vec::new()) };
        let (reported, reasons, spread) = (self.reports.len(), self.reasons.len(), self.spread.len());
        let kernel = self.verdict(id).and_then(|verdict| band::kernel(self, id, verdict, pointers));
        let kernel = match kernel {
            Ok(kernel) => kernel,
            Err(reason) => {
                self.reports.truncate(reported);
                self.report(id, Err(&reason), "runs on the host, launching the loops inside");
                self.reasons.push(reason.clone());
                if let Some(steps) = self.repeat(id, pointers) {
                    return Ok(steps);
                }
                self.reports.truncate(reported);
                self.reasons.truncate(reasons);
                self.spread.truncate(spread);
                return super::wavefront::steps(self, id, pointers).ok_or(reason);
            }
        };

        let items = kernel.band.iter().fold(Expr::from(1), |all, level| all * level.count.clone());
        let is_few = items.as_int().map(|items| items < FEW_ITERATIONS.into());
        let inner_work = kernel.rows.is_some() || self.long_children(id).count() >= kernel.band.len();
        if is_few == Some(false)
            || (is_few.is_none() && kernel.band.len() > 1)
            || !inner_work
            || !kernel.scatters.is_empty()
        {
            return Ok(vec![Step::Launch(Box::new(kernel))]);
        }
        let kept = (self.reports.len(), self.reasons.len(), self.spread.len());
        let one_by_one = self.repeat(id, pointers);
        self.reports.truncate(kept.0);
        self.reasons.truncate(kept.1);
        let Some(one_by_one) = one_by_one else {
            self.spread.truncate(kept.2);
            return Ok(vec![Step::Launch(Box::new(kernel))]);
        };
        self.reports[reported].mapping += "; a few long iterations run one by one, each on the whole device";
        let is_heavy = work(trace, std::slice::from_ref(stmt), &mut self.checks)
            .at_least(Expr::float(HEAVY_ITERATION, Type::DOUBLE) * &items);
        let choice = if is_few.is_some() { is_heavy } else { items.below(FEW_ITERATIONS).and(is_heavy) };
        Ok(vec![Step::Choose(choice, one_by_one, vec![Step::Launch(Box::new(kernel))])])
    }

    /// The loop on the host, if there is a parallel one inside it.
    fn repeat(&mut self, id: LoopId, pointers: &[Stmt]) -> Option<Vec<Step>> {
        let info = &self.trace().loops[id];
        let counted = info.counted().filter(|counted| info.trips().is_some() && jumps_out(&counted.body).is_empty())?;
        info.stmt.exprs().into_iter().all(host_can_evaluate).then_some(())?;
        let steps = self.steps(&counted.body, pointers).ok()?;
        let mut is_parallel = false;
        Step::each_kernel(&steps, &mut |kernel| is_parallel |= !kernel.band.is_empty());
        is_parallel.then(|| vec![Step::Repeat(with_body(counted, Vec::new()), steps)])
    }

    /// A little sequential code that touches the arrays runs on the device too, to spare a round trip.
    fn single(&mut self, stmts: &[&'a Stmt], pointers: &[Stmt], later: &[Stmt]) -> Result<Vec<Step>, Diagnostic> {
        let Some(first) = stmts.first() else { return Ok(Vec::new()) };
        let mut code: Vec<Stmt> = stmts.iter().map(|stmt| (*stmt).clone()).collect();
        let mut steps = Vec::new();
        for stmt in &mut code {
            let Some(var) = stmt.declared().filter(|var| later.iter().any(|stmt| stmt.mentions(var))).cloned() else {
                continue;
            };
            let StmtKind::Declare(_, value) = stmt.kind.clone() else { return Err(cannot_order(stmt.span)) };
            steps.push(Step::Host(Stmt::declare(&var, crate::normalise::zero(&var.ty))));
            stmt.kind = value.map_or(StmtKind::Block(None, Vec::new()), |value| StmtKind::Assign(var.get(), value));
        }
        let results = &liveness::assigned(&code) - &declared_vars(&code);
        if !results.iter().all(|var| var.ty.is_arithmetic()) || !jumps_out(&code).is_empty() {
            return Err(cannot_order(first.span));
        }
        if !code.iter().all(|stmt| matches!(&stmt.kind, StmtKind::Block(None, body) if body.is_empty())) {
            steps.push(Step::Launch(Box::new(band::single(self, stmts, [pointers, &code].concat(), results)?)));
        }
        Ok(steps)
    }

    pub fn report(&mut self, id: LoopId, verdict: Result<&Verdict, &Diagnostic>, mapping: &str) {
        let trace = self.trace();
        let text = match verdict {
            Ok(verdict) => {
                let scatters =
                    verdict.scatters.iter().map(|scatter| scatter.describe(trace.arrays[scatter.array].name()));
                let helps: Vec<String> = verdict.folds.iter().map(|fold| fold.describe()).chain(scatters).collect();
                if helps.is_empty() {
                    "no iteration touches what another writes".into()
                } else {
                    format!("with {}", helps.join(", and "))
                }
            }
            Err(reason) => reason.message.clone(),
        };
        self.reports.push(LoopReport {
            span: trace.loops[id].stmt.span,
            is_parallel: verdict.is_ok(),
            verdict: text,
            mapping: mapping.into(),
        });
    }
}

fn uses_pointers(stmt: &Stmt) -> bool {
    stmt.any_expr(&|part| part.ty.is_pointer())
        || stmt.any(&|inner| inner.declared().is_some_and(|var| !var.ty.is_arithmetic()))
}

pub fn host_can_evaluate(expr: &Expr) -> bool {
    !expr.any(&|part| part.ty.is_pointer() || matches!(part.ty, Type::Array(..)))
}

fn cannot_order(span: Span) -> Diagnostic {
    Diagnostic::error(Code::UnsupportedConstruct, span, "this cannot run between the kernels of one nest")
        .help("move it out of the loop, or mark the inner loops")
}
