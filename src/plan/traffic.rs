//! Chooses a better way to memory for a kernel that is no contraction: sweeps, turned tiles or strips.

use super::names::{Names, is_repeatable, runs_through, unguard};
use super::prepare::with_body;
use super::schedule::Scheduler;
use super::streams::{Streamed, is_private, is_steady, streams};
use super::verdict::is_short;
use super::{Kernel, advanced};
use crate::analysis::{LoopId, Trace, trip_count};
use crate::ir::{Expr, ExprKind, Stmt, StmtKind, Type, Var, declared_vars};
use crate::normalise::effects::node_count;

/// More would leave too little local memory for each.
const MOST_STREAMS: usize = 12;
/// In operations. A larger strip builds slowly, and takes too many registers.
const LARGEST_STRIP: i128 = 20_000;

pub enum Traffic {
    /// Each iteration walks a row in order. A group moves slabs of its rows through local memory.
    Sweeps(Sweeps),
    /// Some accesses run along the level at this position in the band, and not along the fastest. A group turns them
    /// in local memory.
    Turned(Cells, usize),
    /// A work-item takes this many iterations, and has all their loads under way at once.
    Strips(Cells, i32),
}

pub struct Sweeps {
    /// Declarations that any work-item can repeat for any row.
    pub names: Vec<Stmt>,
    /// By position in the kernel's code.
    pub loops: Vec<(usize, Sweep)>,
    /// Memory is the limit however many rows there are.
    pub is_scattered: bool,
}

pub struct Sweep {
    /// It counts from 0, and the streams' names start with the user's counter.
    pub step: Var,
    pub trips: Expr,
    pub streamed: Streamed,
}

/// An iteration without long loops.
pub struct Cells {
    /// Declarations that can be repeated for any numbers, and what tells the iterations that exist.
    pub names: Vec<Stmt>,
    pub guard: Option<Expr>,
    pub streamed: Streamed,
}

impl Cells {
    /// The names, then `code` if the iteration exists.
    pub fn if_exists(&self, code: Vec<Stmt>) -> Vec<Stmt> {
        [self.names.clone(), self.guard.iter().fold(code, |code, guard| vec![Stmt::when(guard.clone(), code)])].concat()
    }
}

/// `band` are the loops of the kernel's levels, which the scheduler has just reported and spread.
pub fn traffic(scheduler: &mut Scheduler, kernel: &Kernel, band: &[LoopId]) -> Option<Traffic> {
    let trace = scheduler.trace();
    if kernel.tiles.is_some() || !is_repeatable(scheduler, kernel) || !runs_through(&kernel.code) {
        return None;
    }
    let innermost = *band.last()?;
    let is_long = |id: &LoopId| trace.loops[*id].outer.contains(&innermost) && !is_short(&trace.loops[*id]);
    let long: Vec<LoopId> = (0..trace.loops.len()).filter(is_long).collect();
    let found = if long.is_empty() { cells(scheduler, kernel, band)? } else { sweeps(scheduler, kernel, band, &long)? };
    let (all, reported, remark): (Vec<&Streamed>, _, _) = match &found {
        Traffic::Sweeps(sweeps) => {
            (sweeps.loops.iter().map(|(_, sweep)| &sweep.streamed).collect(), long, "in slabs through local memory")
        }
        Traffic::Turned(cells, level) => (vec![&cells.streamed], vec![band[*level]], "turned in local memory"),
        Traffic::Strips(cells, _) => (
            vec![&cells.streamed],
            vec![band[kernel.order[kernel.order.len().min(2) - 1]]],
            "several for each work-item",
        ),
    };
    all.iter().for_each(|streamed| scheduler.checks.extend(streamed.checks.clone()));
    // Two names for one array must allow for the new order.
    scheduler.spread.last_mut()?.1 = true;
    for id in reported {
        let report = scheduler.reports.iter_mut().rev().find(|report| report.span == trace.loops[id].stmt.span);
        report.into_iter().for_each(|report| report.mapping += &format!("; {remark}, where the sizes suit that"));
    }
    Some(found)
}

fn is_light(code: &[Stmt]) -> bool {
    let is_costly = |part: &Expr| match &part.kind {
        ExprKind::Math(name, _) => crate::ir::math::find(name).is_none_or(|function| !function.is_exact),
        ExprKind::Call(helper, _) => !is_light(&helper.body) || helper.body.iter().any(|stmt| stmt.any(&Stmt::is_loop)),
        _ => false,
    };
    !code.iter().any(|stmt| stmt.any_expr(&is_costly))
}

fn sweeps(scheduler: &Scheduler, kernel: &Kernel, band: &[LoopId], long: &[LoopId]) -> Option<Traffic> {
    let infos = &scheduler.trace().loops;
    let shared = kernel.rows.iter().flat_map(|rows| &rows.loops).count();
    if shared == long.len() {
        return None;
    }
    let mut names = Names::of(&kernel.code, &kernel.band);
    // Each row has its own slice of a scratch array.
    for (var, _) in &kernel.scratch {
        kernel.code.iter().any(|stmt| stmt.declared() == Some(var)).then(|| names.add_root(var))?;
    }
    let (outer_names, _) = names.take(&kernel.code, &|_, value, _| is_steady(scheduler, value));
    let mut loops = Vec::new();
    for &id in long {
        let at = kernel.code.iter().position(|stmt| stmt.is_loop() && stmt.declared() == infos[id].stmt.declared())?;
        let StmtKind::Counted(counted) = &kernel.code[at].kind else { return None };
        let trips = trip_count(counted).filter(|trips| names.is_fixed(trips) && names.is_fixed(&counted.step))?;
        let body = super::band::without_continue(counted.body.clone());
        if !runs_through(&body) || names.roots(&counted.start).is_none() || !is_steady(scheduler, &counted.start) {
            return None;
        }
        let step = Var::temporary(format!("{}_number", counted.counter.name), Type::INT);
        names.add_root(&counted.counter);
        let mut streamed =
            streams(scheduler, &mut names, &body, infos[id].accesses.clone(), (&infos[id].outer, Some((id, &step))))?;
        let header = with_body(counted, Vec::new());
        streamed.names.insert(0, Stmt::declare(&header.counter, advanced(&header, header.start.clone(), step.get())));
        streamed.orient(scheduler, id, band[kernel.order[0]]);
        (1..=MOST_STREAMS).contains(&streamed.all().count()).then_some(())?;
        loops.push((at, Sweep { step, trips, streamed }));
    }
    let is_scattered = is_light(&kernel.code)
        && loops.iter().flat_map(|(_, sweep)| sweep.streamed.all()).any(|stream| stream.is_crosswise);
    Some(Traffic::Sweeps(Sweeps { names: outer_names, loops, is_scattered }))
}

fn cells(scheduler: &Scheduler, kernel: &Kernel, band: &[LoopId]) -> Option<Traffic> {
    let trace = scheduler.trace();
    let mut code = Some(kernel.code.clone()).filter(|_| kernel.scratch.is_empty())?;
    let guard = unguard(&mut code, &kernel.band).into_iter().reduce(Expr::and);
    let mut names = Names::of(&code, &kernel.band);
    let (safe_names, code) = names.take(&code, &|_, _, _| false);
    let innermost = &trace.loops[*band.last()?];
    let outer = [&innermost.outer, &band[band.len() - 1..]].concat();
    let accesses = trace.loops[band[0]].accesses.clone();
    let streamed = streams(scheduler, &mut names, &code, accesses.clone(), (&outer, None))?;
    let mut cells = Cells { names: safe_names, guard, streamed };
    for &level in &kernel.order[1..] {
        cells.streamed.orient(scheduler, band[level], band[kernel.order[0]]);
        if (1..=MOST_STREAMS / 4).contains(&cells.streamed.all().filter(|stream| stream.is_crosswise).count()) {
            return Some(Traffic::Turned(cells, level));
        }
    }
    let shared = trace.accesses[accesses].iter().filter(|access| !is_private(scheduler, access));
    // The plain shape stores a whole struct at once.
    let stored =
        |access: &crate::analysis::Access| trace.arrays[access.array].element().size().filter(|_| access.is_write);
    let widest = shared.map(|access| stored(access).map_or(0, i128::from).max(access.size)).max()?;
    // An item that moves a few bytes is over before its group has paid for its start.
    let length = match (widest, code.iter().any(|stmt| stmt.any(&Stmt::is_loop))) {
        (..=2, _) | (..=4, true) => 8,
        (..=8, true) => 4,
        (..=4, _) if band.len() > 1 => 4,
        _ => return None,
    };
    let fits = |length: &i32| unrolled_size(trace, &code).saturating_mul(*length as i128) <= LARGEST_STRIP;
    let holds_arrays = declared_vars(&code).iter().any(|var| matches!(var.ty, Type::Array(..)));
    let length = [length, length / 2].into_iter().find(fits).filter(|_| is_light(&code) && !holds_arrays)?;
    (cells.streamed.all().count() <= 3 * MOST_STREAMS).then_some(Traffic::Strips(cells, length))
}

/// The operations of some code, with its short loops written out.
fn unrolled_size(trace: &Trace, code: &[Stmt]) -> i128 {
    let size = |stmt: &Stmt| {
        let info = trace.loops.iter().find(|info| stmt.is_loop() && info.stmt.declared() == stmt.declared());
        let trips = info.and_then(|info| info.counter.trips.get()).map_or(1, |trips| trips.range().1.max(1));
        let inner: i128 = stmt.bodies().into_iter().map(|body| unrolled_size(trace, body)).sum();
        (stmt.exprs().into_iter().map(node_count).sum::<usize>() as i128 + trips * inner).min(LARGEST_STRIP + 1)
    };
    code.iter().map(size).sum()
}
