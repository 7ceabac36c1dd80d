//! Turns a prepared nest into steps: kernels for parallel loops, and host code for the order around them.

use std::collections::BTreeSet;

use super::prepare::with_body;
use super::verdict::{Judge, Verdict, is_short};
use super::{Step, band};
use crate::analysis::{Array, ArrayId, Checks, Fold, LoopId, Overflow, Rule, Trace, work};
use crate::base::{Code, Diagnostic, Span};
use crate::ir::{
    Clauses, Expr, ExprKind, LoopReport, Stmt, StmtKind, Trust, Type, Var, declared_vars, free_vars, jumps_out,
};
use crate::normalise::liveness;

/// Fewer iterations than this, each with more work than that, are better run one after another, each on all of a device.
const FEW_ITERATIONS: i32 = 96;
const HEAVY_ITERATION: f64 = 100_000.0;
/// Each takes up to 4 KB of a group's local memory.
const MOST_GROUP_RESULTS: usize = 7;

pub struct Scheduler<'p, 't, 'a> {
    pub judge: Judge<'p, 't, 'a>,
    pub vouched: &'p [(Span, Trust)],
    pub prefers_atomics: bool,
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
    /// The arrays whose accesses change order on the assumption that no other name reaches them.
    pub reordered: BTreeSet<ArrayId>,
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
            let is_scalar = trace.accesses_of(own).is_empty() && !uses_pointers(stmt) && !stmt.any(&Stmt::is_assertion);
            let later = liveness::assigned(&stmts[at + 1..]);
            let is_pointer_name = matches!(&stmt.kind, StmtKind::Declare(var, Some(_)) if var.ty.is_pointer() && !later.contains(var))
                && free_vars(own).is_disjoint(&later)
                && trace.accesses_of(own).iter().all(|read| !trace.is_written(read.array));
            // Moving a pointer that the host owns is the host's job, if no kernel follows.
            let is_last_move = matches!(&stmt.kind, StmtKind::Assign(place, _) if place.as_var().is_some_and(|var| var.ty.is_pointer()))
                && trace.accesses_of(&stmts[at..]).is_empty()
                && trace.loops.iter().all(|info| !info.stmt.any(&|inner| std::ptr::eq(inner, stmt)));
            let uses = |user: &Stmt, other: &Stmt| {
                liveness::assigned(std::slice::from_ref(other)).iter().any(|var| user.mentions(var))
            };
            if is_scalar
                && !is_heavy
                && !is_whole_nest
                && pending.iter().all(|early| !uses(stmt, early) && !uses(early, stmt))
            {
                steps.push(Step::Host(stmt.clone()));
                continue;
            }
            if !(is_heavy || is_whole_nest || is_pointer_name || is_last_move) {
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
        Ok(super::fuse::fuse(self, steps))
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
        if verdict.is_err() && (self.prefers_atomics || !has_parallel_child()) {
            self.judge.judge(id, self.trust(id), true)
        } else {
            verdict
        }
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
                return self.sequential(id, pointers, [reported, reasons, spread]).ok_or(reason);
            }
        };

        let items = kernel.band.iter().fold(Expr::from(1), |all, level| all * level.count.clone());
        let is_few = items.as_int().map(|items| items < FEW_ITERATIONS.into());
        let inner_work = kernel.rows.is_some() || self.long_children(id).count() >= kernel.band.len();
        if is_few == Some(false)
            || (is_few.is_none() && kernel.band.len() > 1)
            || !inner_work
            || !kernel.scatters.is_empty()
            || kernel.column_loop().is_some()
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
        let is_heavy = (work(trace, self.body(id), &mut self.checks) * &kernel.band[0].count)
            .at_least(Expr::float(HEAVY_ITERATION, Type::DOUBLE) * &items);
        let choice = if is_few.is_some() { is_heavy } else { items.below(FEW_ITERATIONS).and(is_heavy) };
        Ok(vec![Step::Choose(choice, one_by_one, vec![Step::Launch(Box::new(kernel))])])
    }

    /// The loop on the host or by diagonals. `known` counts the reports, reasons and spread loops from before it.
    fn sequential(&mut self, id: LoopId, pointers: &[Stmt], known: [usize; 3]) -> Option<Vec<Step>> {
        let repeated = self.repeat(id, pointers).map(|steps| self.offer_one_group(id, steps));
        let is_sequential = |step: &Step| matches!(step, Step::Repeat(..) | Step::RepeatOrGroup(..) | Step::Waves(..));
        let holds_sequential =
            |step: &Step| matches!(step, Step::Repeat(_, inner) if inner.last().is_some_and(is_sequential));
        if repeated.as_ref().is_some_and(|steps| !steps.iter().any(holds_sequential)) {
            return repeated;
        }
        let kept =
            (self.reports.split_off(known[0]), self.reasons.split_off(known[1]), self.spread.split_off(known[2]));
        let (trace, waves) = (self.trace(), super::wavefront::steps(self, id, pointers));
        let cost = |steps: &Option<Vec<Step>>| {
            steps.as_ref().map_or(f64::INFINITY, |steps| super::cost::cost(trace, &trace.loops[id].outer, steps))
        };
        if cost(&waves) < cost(&repeated) {
            return waves;
        }
        self.reports.splice(known[0].., kept.0);
        self.reasons.splice(known[1].., kept.1);
        self.spread.splice(known[2].., kept.2);
        repeated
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

    fn body(&self, id: LoopId) -> &'a [Stmt] {
        self.trace().loops[id].counted().map_or(&[], |counted| &counted.body)
    }

    fn offer_one_group(&mut self, id: LoopId, steps: Vec<Step>) -> Vec<Step> {
        let body = self.body(id);
        let hands_on_numbers =
            (&liveness::assigned(body) - &declared_vars(body)).iter().all(|var| var.ty.is_arithmetic());
        let offer = |step| match step {
            Step::Repeat(header, inner) if hands_on_numbers && fits_one_group(&inner) => {
                Step::RepeatOrGroup(header, inner, work(self.trace(), body, &mut self.checks))
            }
            other => other,
        };
        steps.into_iter().map(offer).collect()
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

/// Whether one group can run the steps with a barrier after each, and would keep all its items busy.
pub fn fits_one_group(steps: &[Step]) -> bool {
    let mut shared = 0;
    Step::each_kernel(steps, &mut |kernel| shared += kernel.folds.iter().flat_map(Fold::vars).count());
    shared <= MOST_GROUP_RESULTS
        && steps.iter().all(|step| match step {
            Step::Host(stmt) => !stmt.any_expr(&|part| matches!(part.kind, ExprKind::Unsupported(..))),
            Step::Choose(_, yes, no) => fits_one_group(yes) && fits_one_group(no),
            Step::Launch(kernel) => {
                let is_plain = |fold: &Fold| !fold.is_scan && !matches!(fold.rule, Rule::Best { takes_nan: true, .. });
                let is_heavy = |stmt: &Stmt| stmt.is_loop() || stmt.is_assertion();
                kernel.folds.iter().all(is_plain)
                    && kernel.scatters.is_empty()
                    && kernel.scratch.is_empty()
                    && kernel.probe.is_none()
                    && kernel.checks.is_empty()
                    && !kernel.code.iter().any(|stmt| stmt.any(&is_heavy))
            }
            Step::Repeat(..) | Step::RepeatOrGroup(..) | Step::Waves(..) => false,
        })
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
