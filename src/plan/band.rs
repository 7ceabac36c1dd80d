//! Builds the kernel of a parallel loop: which inner loops join it, which moves fastest, and which a group can share.

use std::collections::{BTreeMap, BTreeSet};

use super::prepare::{WRAPS, advanced};
use super::schedule::{Scheduler, host_can_evaluate};
use super::verdict::{Verdict, is_short};
use super::{Kernel, Level, Origin, ScatterKind, probe};
use crate::analysis::{Access, Array, Bounds, Check, Fold, LoopId, Poly, Rule, Trace, trace, trip_count};
use crate::base::{Code, Diagnostic};
use crate::ir::{
    Expr, ExprKind, IntType, Jump, Label, Stmt, StmtKind, Type, Var, each_stmt, jumps_out, rewrite_escaping_jumps,
    rewrite_stmts,
};
use crate::normalise::copy::{substitute, substituted};
use crate::normalise::remove_dead_code;

const DEEPEST_BAND: usize = 6;

pub fn kernel<'a>(
    scheduler: &mut Scheduler<'_, '_, 'a>,
    id: LoopId,
    mut verdict: Verdict,
    pointers: &[Stmt],
) -> Result<Kernel, Diagnostic> {
    let trace = scheduler.trace();
    let stmt = trace.loops[id].stmt;
    let unknown_count = || super::verdict::not_counted(stmt, None);
    // Seen alone, the loop has its sizes in terms of the host's variables at the launch.
    let alone = self::trace(std::slice::from_ref(stmt), scheduler.overflow);
    let most = |level: LoopId| {
        let trips = alone.loops[alone.loop_of(trace.loops[level].stmt)?].trips().filter(|trips| trips.is_known())?;
        Some((Bounds::new(&alone.symbols, &[]).upper(trips), trips.is_invariant()))
            .filter(|(most, _)| host_can_evaluate(&most.to_expr()))
    };
    most(id).ok_or_else(unknown_count)?;

    let mut levels = vec![id];
    let mut verdicts = vec![verdict.clone()];
    while levels.len() < DEEPEST_BAND
        && let Some((inner, own)) = next_level(scheduler, &levels, &verdict).filter(|(inner, _)| most(*inner).is_some())
    {
        verdict.checks.extend(own.checks.clone());
        verdict.scatters.extend(
            own.scatters
                .iter()
                .filter(|scatter| !verdicts.iter().any(|outer| outer.scatters.contains(scatter)))
                .cloned(),
        );
        levels.push(inner);
        verdicts.push(own);
    }
    let accesses = trace.accesses_in(id);
    let mut order: Vec<usize> = (0..levels.len()).rev().collect();
    let keeps_order = verdict.folds.iter().any(|fold| fold.is_scan || !matches!(fold.rule, Rule::Combine(_)))
        || verdict.scatters.iter().any(|scatter| scatter.kind == ScatterKind::LastWriter);
    if !keeps_order {
        order.sort_by_key(|&level| {
            (is_short(&trace.loops[levels[level]]), stride_cost(scheduler, accesses, levels[level]))
        });
    }

    let (mut band, mut code): (Vec<Level>, Vec<Stmt>) = (Vec::new(), Vec::new());
    let mut lasts = Lasts::new(&mut verdict.folds);
    for (depth, &level) in levels.iter().enumerate().rev() {
        let counted = trace.loops[level].counted().ok_or_else(unknown_count)?;
        let (most, is_exact) = most(level).ok_or_else(unknown_count)?;
        let narrow = most.range().1 <= i32::MAX.into() && counted.counter.ty.size() <= Some(4);
        let is_counter = counted.start.as_int() == Some(0)
            && counted.step.as_int() == Some(1)
            && !counted.down
            && counted.counter.ty.size() >= Some(4);
        let number = match is_counter {
            true => counted.counter.clone(),
            false => Var::temporary(
                format!("{}_number", counted.counter.name),
                Type::Int(if narrow { IntType::Int } else { IntType::Long }),
            ),
        };
        let mut own = counted.body.clone();
        own.truncate(own.len() - usize::from(depth + 1 < levels.len()));
        lasts.capture(&mut own, band.iter().fold(1.into(), |all: Expr, inner| all.and(inner.number.get().equals(0))));
        own.extend(code);
        code = without_continue(own);
        if !is_counter {
            let value = lasts.within(&advanced(counted, counted.start.clone(), number.get()));
            code.insert(0, Stmt::declare(&counted.counter, value).at(trace.loops[level].stmt.span));
        }
        // What comes before an inner loop must run even where that loop does not.
        let follows_effects = depth > 0 && lasts.any_before(&levels[..depth], scheduler);
        if depth > 0 && (!is_exact || follows_effects) {
            code = vec![Stmt::when(
                number.get().below(lasts.within(&trip_count(counted).ok_or_else(unknown_count)?)),
                code,
            )];
        }
        let most = if follows_effects { alone.symbols.max(&most, &1.into()) } else { most };
        band.insert(0, Level { number, count: most.to_expr() });
    }
    code.splice(0..0, pointers.iter().cloned().chain(lasts.declarations()));

    let innermost = levels[levels.len() - 1];
    let mut kernel = finish(
        scheduler,
        accesses.iter().collect(),
        levels.len() + trace.loops[id].outer.len(),
        code,
        verdict.clone(),
        stmt,
        true,
    )?;
    (kernel.band, kernel.order, kernel.origin.levels) = (band, order.clone(), levels.clone());
    let is_read_later = |var: &Var| scheduler.live.contains(var) || !std::ptr::eq(stmt, scheduler.last);
    kernel.needs_totals =
        !kernel.scatters.is_empty() || kernel.folds.iter().any(|fold| fold.is_scan && is_read_later(&fold.var));
    kernel.tiles = super::tiles::tiles(scheduler, &kernel, &levels);
    let mut spread = levels.clone();
    let shared = super::rows::shared_loops(scheduler, &kernel, innermost, levels[order[0]], &most);
    for (level, own) in levels.iter().zip(&verdicts) {
        let place = order.iter().position(|at| levels[*at] == *level).unwrap_or(0);
        let mapping = match (place, levels.len()) {
            (_, 1) => "spread over the work-items".into(),
            (0, _) => "spread over the work-items, fastest".into(),
            _ => format!("spread over the work-items, dimension {place}"),
        };
        scheduler.report(*level, Ok(own), &mapping);
    }
    for inner in (innermost + 1..trace.loops.len()).filter(|&inner| trace.loops[inner].outer.contains(&innermost)) {
        let own = scheduler.judge.judge(inner, None, false);
        let is_shared = shared.as_ref().is_some_and(|(_, ids)| ids.contains(&inner));
        let is_tiled = kernel.tiles.as_ref().is_some_and(|tiles| tiles.walk.loops.contains(&inner));
        let mapping = if is_tiled {
            "walked in slabs through local memory, for tiles of iterations, where the sizes suit that"
        } else if is_shared {
            "shared by the items of a group, where the sizes suit that"
        } else {
            "runs in order within each work-item"
        };
        scheduler.report(inner, own.as_ref(), mapping);
        if let (true, Ok(own)) = (is_shared, own) {
            verdict.checks.extend(own.checks);
            spread.push(inner);
        }
    }
    scheduler.checks.extend(verdict.checks);
    kernel.checks = launch_checks(scheduler, &alone);
    let holds_rows = shared.as_ref().is_some_and(|(rows, _)| !rows.held.is_empty());
    scheduler.spread.push((
        spread,
        holds_rows || kernel.probe.is_some() || !kernel.advance.is_empty() || !kernel.scatters.is_empty(),
    ));
    kernel.rows = shared.map(|(rows, _)| rows);
    kernel.traffic = super::traffic::traffic(scheduler, &kernel, &levels);
    Ok(kernel)
}

/// What the sizes of a loop that is traced `alone` need at its launch, beyond the nest's checks.
pub fn launch_checks(scheduler: &Scheduler, alone: &Trace) -> Vec<Check> {
    let known = scheduler.checks.ordered();
    let needs = alone.assumptions.iter().map(|need| Check { holds: need.to_expr(), otherwise: WRAPS.into() });
    needs.filter(|need| !known.contains(need) && host_can_evaluate(&need.holds)).collect()
}

/// The kernel in which one item runs `code`, which is made from `stmts`.
pub fn single<'a>(
    scheduler: &mut Scheduler<'_, '_, 'a>,
    stmts: &[&'a Stmt],
    code: Vec<Stmt>,
    results: BTreeSet<Var>,
) -> Result<Kernel, Diagnostic> {
    let trace = scheduler.trace();
    let accesses: Vec<&Access> = stmts.iter().flat_map(|stmt| trace.accesses_of(std::slice::from_ref(*stmt))).collect();
    let depth = trace
        .loops
        .iter()
        .filter(|info| !std::ptr::eq(info.stmt, stmts[0]) && info.stmt.any(&|inner| std::ptr::eq(inner, stmts[0])))
        .count();
    let folds = results.into_iter().map(|var| Fold { var, rule: Rule::Last, is_scan: false }).collect();
    let kernel = finish(scheduler, accesses, depth, code, Verdict { folds, ..Verdict::default() }, stmts[0], false)?;
    scheduler.spread.push((Vec::new(), kernel.probe.is_some()));
    Ok(kernel)
}

/// `depth` is the number of loops around one work-item's code.
pub fn finish<'t, 'a>(
    scheduler: &mut Scheduler<'_, 't, 'a>,
    accesses: Vec<&'t Access<'a>>,
    depth: usize,
    mut code: Vec<Stmt>,
    verdict: Verdict,
    source: &Stmt,
    is_parallel: bool,
) -> Result<Kernel, Diagnostic> {
    let results = verdict.folds.iter().flat_map(Fold::vars).cloned().collect();
    remove_dead_code(&mut code, &results);
    let mut scratch = Vec::new();
    let trace = scheduler.trace();
    let mut arrays = BTreeSet::new();
    each_stmt(&code, &mut |stmt| {
        arrays.extend(stmt.declared().filter(|_| matches!(stmt.kind, StmtKind::DeclareArray(..))).cloned())
    });
    for var in arrays {
        // The trace leaves out what cannot be reached.
        let unreached = (!trace.arrays.contains(&Array::Private(var.clone()))).then(Poly::default);
        let Some(length) = trace.lengths.get(&var).or(unreached.as_ref()) else {
            let message = format!("the length of `{}` depends on the data", var.name);
            return Err(Diagnostic::error(Code::UnknownExtent, var.span.or(source.span), message)
                .help("give it the greatest length that it can need"));
        };
        scratch.push((var, scheduler.checks.value(length)));
    }
    let slicer =
        probe::Slicer { scheduler, accesses: &accesses, depth, verdict: &verdict, span: source.span, is_parallel };
    let probe::Slices { advance, probe, claims, checks } = slicer.slices(&code)?;
    scheduler.checks.extend(checks);
    let Verdict { folds, scatters, .. } = verdict;
    let group = scheduler.clauses.group.clone();
    let is_own = |at: &usize| accesses.iter().any(|access| std::ptr::eq(*access, &trace.accesses[*at]));
    Ok(Kernel {
        span: source.span,
        origin: Origin { levels: Vec::new(), accesses: (0..trace.accesses.len()).filter(is_own).collect() },
        band: Vec::new(),
        order: Vec::new(),
        code,
        folds,
        advance,
        scatters,
        rows: None,
        needs_totals: true,
        tiles: None,
        traffic: None,
        tile: scheduler.clauses.tile.clone(),
        probe,
        claims,
        scratch,
        checks: Vec::new(),
        group,
    })
}

/// The inner loop that ends the innermost level's body, if each of its iterations can repeat what comes before it.
fn next_level(scheduler: &Scheduler, levels: &[LoopId], verdict: &Verdict) -> Option<(LoopId, Verdict)> {
    let trace = scheduler.trace();
    let (last, before) = trace.loops[*levels.last()?].counted()?.body.split_last()?;
    let inner = trace.loop_of(last)?;
    let is_innermost = !trace.loops.iter().any(|info| info.outer.contains(&inner) && !is_short(info));
    if is_short(&trace.loops[inner]) && is_innermost && !levels.iter().all(|&level| is_short(&trace.loops[level])) {
        return None;
    }
    let accumulates = |fold: &Fold| {
        fold.rule != Rule::Last && fold.vars().iter().any(|var| before.iter().any(|stmt| stmt.mentions(var)))
    };
    let is_costly = |stmt: &Stmt| {
        stmt.any(&|part| part.is_loop() || matches!(part.kind, StmtKind::DeclareArray(..)))
            || stmt.any_expr(&|part| matches!(&part.kind, ExprKind::Call(helper, _) if helper.body.iter().any(|stmt| stmt.any(&Stmt::is_loop))))
    };
    if before.iter().any(is_costly) || verdict.folds.iter().any(accumulates) {
        return None;
    }
    // The repeated statements, and the inner loop's bounds, must read nothing that its other iterations write.
    let (outer, own) = (&trace.loops[*levels.last()?], &trace.loops[inner]);
    let repeated: Vec<&Access> =
        trace.accesses[trace.loops[levels[0]].accesses.start..own.accesses.start].iter().collect();
    let is_shared = |access: &&Access| !matches!(trace.arrays[access.array], Array::Private(_));
    if repeated.iter().any(|access| access.is_write && is_shared(access)) || outer.accesses.end != own.accesses.end {
        return None;
    }
    let mut found = scheduler.judge.judge(inner, scheduler.trust(inner), false).ok()?;
    let writes: Vec<&Access> = trace.accesses_in(inner).iter().filter(|access| access.is_write).collect();
    for read in repeated.iter().filter(|access| is_shared(access)) {
        let writes: Vec<&Access> = writes.iter().copied().filter(|write| write.array == read.array).collect();
        let same = crate::analysis::loop_set(&read.loops);
        found
            .checks
            .extend(scheduler.judge.prover.prove_apart(&[read], &writes, same, crate::analysis::Order::Any).ok()?);
    }
    let is_outer_fold =
        |fold: &Fold| verdict.folds.iter().any(|outer| outer.var == fold.var && outer.rule == fold.rule);
    let is_compatible = |scatter: &super::Scatter| {
        let outer = verdict.scatters.iter().find(|outer| outer.array == scatter.array);
        outer.is_none_or(|outer| outer == scatter)
            && (outer.is_some() || !scatter.cell.is_float() || scatter.kind == ScatterKind::Trusted)
    };
    (found.folds.iter().all(is_outer_fold)
        && found.scatters.iter().all(is_compatible)
        && trip_count(own.counted()?).is_some())
    .then_some((inner, found))
}

/// How badly neighbouring iterations of a loop miss each other's cache lines.
pub fn stride_cost(scheduler: &Scheduler, accesses: &[Access], id: LoopId) -> u64 {
    let trace = scheduler.trace();
    let cost = |access: &Access| {
        let varies = |poly: &Poly| poly.varies() >> id & 1 == 1;
        let moving =
            access.offset.terms().filter(|(monomial, _)| monomial.iter().any(|atom| atom.varies >> id & 1 == 1));
        let step = moving
            .map(|(monomial, coefficient)| if monomial.len() == 1 { coefficient.abs().min(128) } else { 128 })
            .max();
        let step = if access.rows.iter().any(varies) { 128 } else { step.unwrap_or(0) };
        let long_loops = access.loops.iter().filter(|&&id| !is_short(&trace.loops[id])).count().min(8) as u32;
        step as u64 * if access.is_write { 3 } else { 2 } * 16u64.pow(long_loops)
    };
    accesses.iter().filter(|access| !matches!(trace.arrays[access.array], Array::Private(_))).map(cost).sum()
}

/// Splits each variable whose last value is wanted into one for the iteration and one that keeps that value.
struct Lasts(BTreeMap<Var, Var>);

impl Lasts {
    fn new(folds: &mut [Fold]) -> Lasts {
        let lasts = folds.iter().filter(|fold| fold.rule == Rule::Last);
        Lasts(lasts.map(|fold| (fold.var.clone(), fold.var.copy_as(fold.var.ty.clone()))).collect())
    }

    /// An expression in terms of the iteration's own variables.
    fn within(&self, expr: &Expr) -> Expr {
        substituted(expr, &self.0.iter().map(|(var, own)| (var.clone(), own.get())).collect())
    }

    fn declarations(&self) -> impl Iterator<Item = Stmt> {
        self.0.values().map(|own| StmtKind::Declare(own.clone(), None).into())
    }

    /// `is_first` tells the one item, among those that repeat these statements, that counts.
    fn capture(&mut self, stmts: &mut Vec<Stmt>, is_first: Expr) {
        substitute(stmts, &self.0.iter().map(|(var, own)| (var.clone(), own.get())).collect());
        rewrite_stmts(stmts, &mut |stmt| {
            let assigned = if let StmtKind::Assign(place, _) = &stmt.kind { place.as_var() } else { None };
            let Some((var, own)) = self.0.iter().find(|(_, own)| Some(*own) == assigned) else { return vec![stmt] };
            let keep = Stmt::assign(var, own).at(stmt.span);
            vec![stmt, if is_first.as_int().is_some() { keep } else { Stmt::when(is_first.clone(), vec![keep]) }]
        });
    }

    fn any_before(&self, outer: &[LoopId], scheduler: &Scheduler) -> bool {
        let preludes = outer.iter().filter_map(|&id| scheduler.trace().loops[id].counted()?.body.split_last());
        preludes
            .flat_map(|(_, before)| before)
            .any(|stmt| stmt.any(&Stmt::is_assertion) || self.0.keys().any(|var| stmt.mentions(var)))
    }
}

/// The statements of one iteration, with `continue` as a jump to their end.
pub fn without_continue(mut stmts: Vec<Stmt>) -> Vec<Stmt> {
    let ends_in_continue = |stmt: &Stmt| matches!(&stmt.kind, StmtKind::If(_, yes, no) if no.is_empty() && matches!(yes.last().map(|last| &last.kind), Some(StmtKind::Continue)));
    if let Some(at) = stmts.iter().position(ends_in_continue) {
        let rest = without_continue(stmts.split_off(at + 1));
        if let StmtKind::If(condition, yes, no) = &mut stmts[at].kind {
            yes.pop();
            match yes.is_empty() {
                true => (*condition, *yes) = (!condition.clone(), rest),
                false => *no = rest,
            }
        }
    }
    if jumps_out(&stmts).iter().all(|jump| jump.as_jump() != Some(Jump::Continue)) {
        return stmts;
    }
    let next = Label::new("next");
    rewrite_escaping_jumps(&mut stmts, &mut |jump, stmt| {
        vec![if *jump == Jump::Continue { Stmt::from(StmtKind::Leave(next.clone())).at(stmt.span) } else { stmt }]
    });
    vec![StmtKind::Block(Some(next), stmts).into()]
}
