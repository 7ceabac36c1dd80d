//! Joins neighbouring kernels over about the same grid, to spare a launch and to read shared data once.

use super::schedule::Scheduler;
use super::verdict::prove_all_apart;
use super::{Kernel, Level, Origin, Step};
use crate::analysis::{Access, Bounds, Checks, LoopId, Order, Poly, loop_set};
use crate::ir::{Expr, Stmt, StmtKind, Type, Var, each_expr};
use crate::normalise::copy::fresh_copy;

/// Larger kernels gain little, and may run short of registers or arguments.
const MOST_NODES: usize = 600;
/// Grids may differ by a border this wide.
const WIDEST_BORDER: i128 = 8;

pub fn fuse(scheduler: &mut Scheduler, steps: Vec<Step>) -> Vec<Step> {
    let (mut fused, mut run) = (Vec::new(), Vec::<Kernel>::new());
    for step in steps {
        match step {
            Step::Launch(kernel) if is_plain(scheduler, &kernel) => {
                match can_join(scheduler, &run, &kernel) {
                    Some(checks) => scheduler.checks.extend(checks),
                    None => fused.extend(join(scheduler, std::mem::take(&mut run))),
                }
                run.push(*kernel);
            }
            other => fused.extend(join(scheduler, std::mem::take(&mut run)).into_iter().chain([other])),
        }
    }
    fused.extend(join(scheduler, run));
    fused
}

fn accesses<'t, 'a>(scheduler: &Scheduler<'_, 't, 'a>, kernel: &Kernel) -> Vec<&'t Access<'a>> {
    kernel.origin.accesses.iter().map(|&at| &scheduler.trace().accesses[at]).collect()
}

fn is_plain(scheduler: &Scheduler, kernel: &Kernel) -> bool {
    kernel.is_map()
        && kernel.band.len() <= 3
        && !kernel.code.iter().any(|stmt| stmt.any(&Stmt::is_loop))
        && !accesses(scheduler, kernel).is_empty()
}

/// The loop that a kernel spreads over this dimension of its grid.
fn level(kernel: &Kernel, dimension: usize) -> Option<LoopId> {
    kernel.order.get(dimension).map(|&at| kernel.origin.levels[at])
}

/// Shows that each item of `next` needs only what the same item does in the run.
fn can_join(scheduler: &Scheduler, run: &[Kernel], next: &Kernel) -> Option<Checks> {
    let trace = scheduler.trace();
    let mut nodes = 0;
    run.iter().chain([next]).for_each(|kernel| each_expr(&kernel.code, &mut |_| nodes += 1));
    (nodes <= MOST_NODES).then_some(())?;
    let mut checks = Checks::default();
    for earlier in run {
        let pairs: Vec<[Option<LoopId>; 2]> =
            (0..3).map(|dimension| [earlier, next].map(|kernel| level(kernel, dimension))).collect();
        let (firsts, seconds) = (accesses(scheduler, earlier), accesses(scheduler, next));
        let around: Vec<LoopId> = firsts[0].loops.iter().copied().filter(|id| seconds[0].loops.contains(id)).collect();
        let most = |id: LoopId| trace.loops[id].trips().map(|trips| Bounds::new(&trace.symbols, &[]).upper(trips));
        let gap = |a, b| most(a).zip(most(b)).and_then(|(a, b): (Poly, Poly)| (a - b).as_constant());
        let is_alike = |pair: &[Option<LoopId>; 2]| {
            pair[0].zip(pair[1]).is_none_or(|(a, b)| gap(a, b).is_some_and(|gap| gap.abs() <= WIDEST_BORDER))
        };
        pairs.iter().all(is_alike).then_some(())?;
        checks.extend(prove_all_apart(
            scheduler.judge.prover,
            &firsts,
            &seconds,
            0,
            loop_set(&around),
            Order::Unmatched(&pairs),
        )?);
    }
    Some(checks)
}

fn join(scheduler: &mut Scheduler, mut run: Vec<Kernel>) -> Option<Step> {
    if run.len() < 2 {
        return run.pop().map(|kernel| Step::Launch(Box::new(kernel)));
    }
    let widest = (0..run.len()).max_by_key(|&at| run[at].band.len())?;
    let own_level = |kernel: &'_ Kernel, dimension: usize| kernel.order.get(dimension).copied();
    let count = |kernel: &Kernel, dimension| {
        own_level(kernel, dimension).map_or(Expr::from(1), |at| kernel.band[at].count.clone())
    };
    let grid: Vec<Level> = (0..run[widest].band.len())
        .map(|dimension| {
            let mut counts: Vec<Expr> = Vec::new();
            run.iter()
                .map(|kernel| count(kernel, dimension))
                .for_each(|own| counts.extend((!counts.contains(&own)).then_some(own)));
            let mut numbers = run.iter().filter_map(|kernel| Some(&kernel.band[own_level(kernel, dimension)?].number));
            let ty = if numbers.all(|number| number.ty == Type::INT) { Type::INT } else { Type::LONG };
            let name = format!("{}_number", run[widest].band[run[widest].order[dimension]].name());
            let most = counts.into_iter().reduce(|a, b| Expr::intrinsic("kernlift_max", vec![a, b], Type::LONG));
            Level { number: Var::temporary(name, ty), count: most.unwrap_or(1.into()) }
        })
        .collect();

    let (mut code, mut origin, mut checks) = (Vec::new(), Origin::default(), Vec::new());
    for kernel in &run {
        let mut is_inside = Expr::from(1);
        let mut numbers = std::collections::BTreeMap::new();
        for (dimension, level) in grid.iter().enumerate() {
            let own = count(kernel, dimension);
            is_inside = if own == level.count { is_inside } else { is_inside.and(level.number.get().below(own)) };
            numbers.extend(
                own_level(kernel, dimension)
                    .map(|at| &kernel.band[at].number)
                    .map(|number| (number.clone(), level.number.get().cast(&number.ty))),
            );
        }
        let own = fresh_copy(&kernel.code, numbers);
        code.push(if is_inside.as_int().is_some() {
            StmtKind::Block(None, own).into()
        } else {
            Stmt::when(is_inside, own)
        });
        origin.accesses.extend(&kernel.origin.accesses);
        checks.extend(kernel.checks.iter().cloned());
    }
    origin.levels = (0..grid.len()).rev().filter_map(|dimension| level(&run[widest], dimension)).collect();
    // The proofs took different pointers for different arrays.
    scheduler
        .reordered
        .extend(origin.accesses.iter().map(|&at| scheduler.trace().accesses[at].array).collect::<Vec<_>>());
    let (order, band) = ((0..grid.len()).rev().collect(), grid.into_iter().rev().collect());
    let span = run[0].span;
    Some(Step::Launch(Box::new(Kernel {
        span,
        origin,
        band,
        order,
        code,
        checks,
        traffic: None,
        ..run.swap_remove(widest)
    })))
}
