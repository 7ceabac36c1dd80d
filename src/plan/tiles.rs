//! Recognises contractions: an inner loop whose every load is shared by a whole row or column of iterations.
//!
//! A matrix product is one, in any layout and with any operators, and so is a convolution of many channels. Several
//! levels may form one side of the tiles, and several nested loops the walk. The band may be a triangle, and the walk's
//! range may depend on the iteration, as long as the ranges in any one row or column share their start or their end:
//! together they are then one range, and a load for all of them reads nothing that the original does not.

mod held;

use super::band::stride_cost;
use super::hull::{Boxed, Hull, boxed};
use super::names::{Names, Roots, elements, is_repeatable, numbers_at, runs_through, stores, unguard};
use super::operands::{Extractor, Operand, fuse, side_of};
use super::schedule::Scheduler;
use super::verdict::is_short;
use super::{Kernel, Level, advanced};
use crate::analysis::{Access, Array, LoopId, Operator, Rule, folds, trip_count};
use crate::base::FloatMode;
use crate::ir::{Counted, Expr, Stmt, StmtKind, Type, Var, each_stmt, free_vars};
use crate::normalise::effects::{address_loads, unconditional_loads};

/// The operands and the carried variables that a work-item has registers for.
const MOST_FOR_TILES: (usize, usize) = (6, 3);
const MOST_FOR_PAIRS: (usize, usize) = (24, 12);

/// An iteration taken apart around the loops that tiles walk together.
pub struct Tiles {
    /// The levels that count across a tile and down it, then the others, each with the fastest first.
    pub sides: [Vec<Level>; 2],
    pub planes: Vec<Level>,
    /// On the host: the counts can be trusted.
    pub holds: Expr,
    /// Declarations that can be repeated for any numbers, what tells the iterations that exist, and declarations that
    /// can be repeated for those.
    pub names: Vec<Stmt>,
    pub guard: Option<Expr>,
    pub loaded_names: Vec<Stmt>,
    /// The code before the walk, and the variables that it hands on.
    pub before: Vec<Stmt>,
    pub carried: Vec<Var>,
    pub walk: Walk,
    pub body: Vec<Stmt>,
    pub operands: Vec<Operand>,
    pub after: Vec<Stmt>,
    /// All that the walk changes, if those are sums that may be taken in parts.
    pub sums: Vec<Var>,
    /// It fuses or reorders floating-point sums.
    pub rounds: bool,
}

/// The inner loops as one, whose positions count from 0.
pub struct Walk {
    pub loops: Vec<LoopId>,
    pub position: Var,
    /// Declares the counters and the loops' names from the position.
    pub names: Vec<Stmt>,
    /// On the host: the most positions.
    pub length: Expr,
    /// An iteration's first position and its count of them, if those differ between iterations.
    pub range: Option<[Expr; 2]>,
}

impl Tiles {
    /// All iterations walk the same elements, as in all-pairs forces. The operands across do not change on the way.
    pub fn is_pairs(&self) -> bool {
        self.sides[1].is_empty()
    }

    pub fn is_ragged(&self) -> bool {
        self.guard.is_some() || self.walk.range.is_some()
    }
}

/// The code in front of a perfect nest of loops, and within it, parted into names and other statements.
struct Parted<'c> {
    names: Names,
    outer_names: Vec<Stmt>,
    before: Vec<Stmt>,
    /// Each loop, and the names at the top of its body.
    loops: Vec<(&'c Counted, Vec<Stmt>)>,
    body: Vec<Stmt>,
}

impl<'c> Parted<'c> {
    /// A name that reads memory must be one that `is_shared` accepts, unless the loops have no use for it.
    fn of(code: &'c [Stmt], at: usize, levels: &[Level], is_shared: &dyn Fn(&Roots) -> bool) -> Option<Self> {
        let mut names = Names::of(code, levels);
        let (may_load, used) = (!stores(&code[..at]), free_vars(&code[at..=at]));
        let (outer_names, before) =
            names.take(&code[..at], &|var, _, roots| may_load && (is_shared(roots) || !used.contains(var)));
        let (mut loops, mut stmt) = (Vec::new(), &code[at]);
        loop {
            let StmtKind::Counted(counted) = &stmt.kind else { return None };
            names.add_root(&counted.counter);
            let (own, body) = names.take(&counted.body, &|_, _, roots| is_shared(roots));
            loops.push((counted, own));
            match counted.body.last().filter(|last| last.is_loop() && body.len() == 1) {
                Some(inner) => stmt = inner,
                None => return Some(Parted { names, outer_names, before, loops, body }),
            }
        }
    }

    fn counters(&self) -> Roots {
        self.loops.iter().map(|(counted, _)| counted.counter.clone()).collect()
    }

    fn inside(&self) -> Vec<Stmt> {
        self.loops.iter().flat_map(|(_, names)| names).chain(&self.body).cloned().collect()
    }
}

pub fn tiles(scheduler: &Scheduler, kernel: &Kernel, loops: &[LoopId]) -> Option<Tiles> {
    if !is_repeatable(scheduler, kernel) || !kernel.scratch.is_empty() {
        return None;
    }
    let mut code = kernel.code.clone();
    let fixed = Names::of(&code, &kernel.band);
    let (mut conditions, own_guards): (Vec<_>, Vec<_>) =
        unguard(&mut code, &kernel.band).into_iter().partition(|guard| fixed.is_fixed(guard));
    let loops_run = held::assume_loops_run(&mut code, &fixed);
    held::hold_outside(&mut code, scheduler.judge.pointers, &loops_run);
    conditions.retain(|condition| !loops_run.contains(condition));
    conditions.extend(loops_run);
    let Boxed { levels, guards, holds } = boxed(scheduler, &kernel.band, loops, &mut code)?;
    let at = code.iter().position(Stmt::is_loop).filter(|_| runs_through(&code))?;
    let whole = Parted::of(&code, at, &levels, &|_| true)?;
    let [across, down, planes] = arrange(scheduler, kernel, loops, &levels, &whole)?;
    let mut numbers = [&across, &down].map(|side| side.iter().map(|&at| levels[at].number.clone()).collect::<Roots>());
    let is_pairs = down.is_empty();
    if is_pairs {
        numbers[1] = whole.counters();
    }
    let parted = Parted::of(&code, at, &levels, &|roots| side_of(roots, &numbers).is_some())?;
    let (walk, walk_holds) = walk(scheduler, loops, &parted, &numbers)?;
    let (mut body, mut operands) = extract(scheduler, &parted, &numbers)?;
    let (most_operands, most_carried) = if is_pairs { MOST_FOR_PAIRS } else { MOST_FOR_TILES };
    let is_ragged = walk.range.is_some() || !guards.is_empty() || !own_guards.is_empty();
    if operands.len() > most_operands || (is_pairs && is_ragged) {
        return None;
    }
    for operand in operands.iter_mut().filter(|_| !is_pairs) {
        let accesses = accesses_behind(scheduler, &walk, &parted, &operand.source);
        let cost = |id: LoopId| stride_cost(scheduler, &accesses, id);
        operand.runs_along_loop = cost(*walk.loops.last()?) < cost(loops[[&across, &down][operand.side][0]]);
    }

    let Parted { names, outer_names, before, .. } = parted;
    let later = free_vars(&[&body, &code[at + 1..]].concat());
    let carried: Vec<Var> =
        before.iter().filter_map(Stmt::declared).filter(|var| later.contains(var)).cloned().collect();
    if carried.is_empty() || carried.len() > most_carried || !carried.iter().all(|var| var.ty.is_arithmetic()) {
        return None;
    }
    let may_reorder = |var: &Var| var.ty.is_int() || scheduler.judge.float_mode != FloatMode::Strict;
    let sums = folds(&body).unwrap_or_default().into_iter();
    let sums = sums.filter(|fold| fold.rule == Rule::Combine(Operator::Add) && !fold.is_scan && may_reorder(&fold.var));
    let mut sums: Vec<Var> = sums.map(|fold| fold.var).collect();
    let rounds = sums.iter().any(|sum| sum.ty.is_float());
    fuse(&mut body, &sums);
    if stores(&before) || carried.len() > sums.len() {
        sums.clear();
    }
    let (loaded_names, safe_names) = outer_names.into_iter().partition(|name| names.names_risk(name));
    let levels_at = |positions: &Vec<usize>| positions.iter().map(|&at| levels[at].clone()).collect();
    Some(Tiles {
        sides: [&across, &down].map(levels_at),
        planes: levels_at(&planes),
        holds: conditions.into_iter().fold(holds.and(walk_holds), |all, condition| all.and(condition)),
        names: safe_names,
        guard: guards.into_iter().chain(own_guards).reduce(Expr::and),
        loaded_names,
        before,
        carried,
        walk,
        body,
        operands,
        after: code[at + 1..].to_vec(),
        sums,
        rounds,
    })
}

/// The positions in the band of the levels across a tile, down it, and of the rest.
fn arrange(
    scheduler: &Scheduler,
    kernel: &Kernel,
    loops: &[LoopId],
    levels: &[Level],
    parted: &Parted,
) -> Option<[Vec<usize>; 3]> {
    let (mut loads, counters) = (Vec::new(), parted.counters());
    each_stmt(&parted.inside(), &mut |stmt| {
        loads.extend(stmt.exprs().into_iter().flat_map(elements).map(|place| parted.names.roots(place)))
    });
    let loads: Vec<Roots> = loads.into_iter().collect::<Option<_>>()?;
    let uses = |load: &Roots, level: usize| load.contains(&levels[level].number);
    let walks = |level: usize| loads.iter().any(|load| uses(load, level) && !load.is_disjoint(&counters));
    let is_common = |load: &Roots| load.is_subset(&counters) && !load.is_empty();
    if loads.iter().any(is_common) && !(0..levels.len()).any(walks) {
        return Some([kernel.order.clone(), Vec::new(), Vec::new()]);
    }
    let x = Some(kernel.order[0]).filter(|&x| walks(x))?;
    let y =
        *kernel.order[1..].iter().find(|&&y| walks(y) && !loads.iter().any(|load| uses(load, x) && uses(load, y)))?;
    let mut groups = [vec![x], vec![y], Vec::new()];
    for &level in kernel.order.iter().filter(|level| ![x, y].contains(level)) {
        let follows = |first: usize| walks(level) && loads.iter().all(|load| !uses(load, level) || uses(load, first));
        groups[[x, y].into_iter().position(follows).unwrap_or(2)].push(level);
    }
    // Neighbouring items should store neighbouring results.
    let accesses = scheduler.trace().accesses_in(*loops.last()?);
    let results: Vec<Access> = accesses.iter().filter(|access| access.is_write).cloned().collect();
    if stride_cost(scheduler, &results, loops[y]) < stride_cost(scheduler, &results, loops[x]) {
        groups.swap(0, 1);
    }
    Some(groups)
}

/// The walk, and what the host must check for it.
fn walk(scheduler: &Scheduler, band: &[LoopId], parted: &Parted, sides: &[Roots; 2]) -> Option<(Walk, Expr)> {
    let (infos, names) = (&scheduler.trace().loops, &parted.names);
    let id_of = |counted: &Counted| {
        let is_this = |id: &LoopId| infos[*id].stmt.declared() == Some(&counted.counter);
        (0..infos.len()).filter(is_this).find(|&id| band.iter().all(|level| infos[id].outer.contains(level)))
    };
    let loops: Vec<LoopId> = parted.loops.iter().map(|(counted, _)| id_of(counted)).collect::<Option<_>>()?;
    let trips: Vec<Expr> = parted.loops.iter().map(|(counted, _)| trip_count(counted)).collect::<Option<_>>()?;
    if loops.iter().all(|&id| is_short(&infos[id])) && loops.len() < 3 {
        return None;
    }
    let position = Var::temporary("position", Type::INT);
    let is_fixed = |((counted, _), trips): (&(&Counted, _), &Expr)| {
        [&counted.start, &counted.step, &counted.first_test(), trips].into_iter().all(|part| names.is_fixed(part))
    };
    if parted.loops.iter().zip(&trips).all(is_fixed) {
        let (mut levels, mut declared) = (Vec::new(), Vec::new());
        for ((counted, own), trips) in parted.loops.iter().zip(&trips) {
            let number = Var::temporary(format!("{}_number", counted.counter.name), Type::INT);
            let value = if loops.len() == 1 { position.get() } else { number.get() };
            declared.push(Stmt::declare(&counted.counter, advanced(counted, counted.start.clone(), value)));
            declared.extend(own.iter().cloned());
            levels.insert(0, Level { number, count: trips.clone() });
        }
        let length = trips.into_iter().reduce(|all, trips| all.cast(&Type::LONG) * trips)?;
        let names = [numbers_at(&levels, position.get()), declared].concat();
        return Some((Walk { loops, position, names, length, range: None }, 1.into()));
    }

    let ([(counted, own)], [trips]) = (&parted.loops[..], &trips[..]) else { return None };
    let ends = [names.roots(&counted.start)?, names.roots(&counted.test)?];
    let share_an_end = sides.iter().all(|side| ends.iter().any(|end| end.is_disjoint(side)));
    if counted.step.as_int() != Some(1) || !share_an_end || !names.is_safe(&counted.start) || !names.is_safe(trips) {
        return None;
    }
    let hull = Hull::of(scheduler, &[band, &loops].concat())?;
    let names = [vec![Stmt::declare(&counted.counter, hull.value(counted, &position))], own.clone()].concat();
    let count = Expr::select(trips.clone().above(0), trips.clone(), 0.into());
    let range = Some([hull.start(counted), count].map(|part| part.cast(&Type::INT)));
    Some((Walk { loops, position, names, length: hull.count, range }, hull.holds))
}

fn extract(scheduler: &Scheduler, parted: &Parted, sides: &[Roots; 2]) -> Option<(Vec<Stmt>, Vec<Operand>)> {
    let (trace, inside, mut sure) = (scheduler.trace(), parted.inside(), Vec::new());
    inside.iter().flat_map(Stmt::exprs).for_each(|expr| unconditional_loads(expr, &mut sure));
    let may_speculate = |place: &Expr| {
        let arrays = Vec::from_iter(scheduler.judge.pointers.around(place));
        matches!(arrays[..], [array] if matches!(trace.arrays[array], Array::Host(_)) && !trace.is_written(array))
            && address_loads(place).into_iter().all(|part| parted.names.is_safe(part))
            && !place.any(&super::names::can_fault)
    };
    let mut extractor = Extractor {
        names: &parted.names,
        sides,
        // The counters of a nest come from divisions.
        costly: if parted.loops.len() > 1 { parted.counters() } else { Roots::new() },
        may_speculate: &may_speculate,
        sure: sure.into_iter().flat_map(elements).cloned().collect(),
        operands: Vec::new(),
    };
    let mut body = parted.body.clone();
    extractor.extract(&mut body, true)?;
    Some((body, extractor.operands))
}

/// The accesses within the walk that an operand makes, itself or through names.
fn accesses_behind<'a>(
    scheduler: &Scheduler<'_, '_, 'a>,
    walk: &Walk,
    parted: &Parted,
    source: &Expr,
) -> Vec<Access<'a>> {
    let mut values = vec![source.clone()];
    for name in parted.inside().iter().rev() {
        if name.declared().is_some_and(|var| values.iter().any(|value| value.mentions(var))) {
            values.extend(name.exprs().into_iter().cloned());
        }
    }
    let is_made = |access: &&Access| values.iter().any(|value| value.any(&|part| part == access.place));
    scheduler.trace().accesses_in(walk.loops[0]).iter().filter(is_made).cloned().collect()
}
