//! Lets the runtime run a nest's one kernel in pieces: consecutive iterations of its outermost loop, one piece after
//! another. That keeps the source's order, so any kernel allows it. It pays where arrays move in step with that loop.

use std::collections::BTreeSet;

use super::{ArrayPlan, Claims, Kernel, Level, Pieces, Step, Traffic};
use crate::analysis::{Array, ArrayId, Bounds, Checks, LoopId, Poly, Trace};
use crate::ir::{Expr, Stmt, Type, Var};

pub fn divide(trace: &Trace, steps: &[Step], arrays: &[ArrayPlan], checks: &mut Checks) -> Option<Pieces> {
    let (kernel, when) = only_kernel(steps)?;
    let outermost = *kernel.origin.levels.first()?;
    if kernel.has_special_shape() && kernel.probe.is_some() {
        return None;
    }
    let is_plain = |array: &&ArrayPlan| {
        !array.is_probed
            && matches!(trace.arrays[array.id], Array::Host(_))
            && kernel.scatters.iter().all(|scatter| scatter.array != array.id)
    };
    let slices =
        arrays.iter().filter(is_plain).filter_map(|array| Some((array.id, slice(trace, outermost, array.id)?)));
    let slices: Vec<_> = slices.map(|(id, parts)| (id, parts.map(|part| checks.value(&part)))).collect();
    if slices.is_empty() {
        return None;
    }

    let level = &kernel.band[0];
    let ty = if level.number.ty == Type::INT && level.count.ty == Type::INT { Type::INT } else { Type::LONG };
    let [first, count] = [format!("first_{}", level.name()), format!("{}_count", level.name())]
        .map(|name| Var::temporary(name, ty.clone()));
    let piece = Box::new(piece_of(kernel, &first, &count));
    let (iterations, is_last_resort) =
        (level.count.clone().cast(&ty), kernel.tiles.is_some() || matches!(kernel.traffic, Some(Traffic::Sweeps(_))));
    Some(Pieces { when, number: level.number.clone(), iterations, first, count, piece, is_last_resort, slices })
}

fn piece_of(kernel: &Kernel, first: &Var, count: &Var) -> Kernel {
    let level = &kernel.band[0];
    let own = Var::temporary(format!("{}_in_piece", level.name()), level.number.ty.clone());
    let shifted = |code: &Vec<Stmt>| {
        let is_used = code.iter().any(|stmt| stmt.mentions(&level.number));
        is_used.then(|| Stmt::declare(&level.number, first.get() + &own)).into_iter().chain(code.clone()).collect()
    };
    let claims = |claims: &Claims| Claims { writes: shifted(&claims.writes), all: shifted(&claims.all) };
    let outermost = Level { number: own.clone(), count: count.get() };
    Kernel {
        span: kernel.span,
        origin: kernel.origin.clone(),
        band: [outermost].into_iter().chain(kernel.band[1..].iter().cloned()).collect(),
        order: kernel.order.clone(),
        code: shifted(&kernel.code),
        folds: kernel.folds.clone(),
        advance: shifted(&kernel.advance),
        needs_totals: kernel.needs_totals,
        scatters: kernel.scatters.clone(),
        rows: kernel.rows.clone(),
        tiles: None,
        traffic: None,
        probe: kernel.probe.as_ref().map(shifted),
        claims: kernel.claims.iter().map(|(array, own)| (*array, claims(own))).collect(),
        scratch: kernel.scratch.clone(),
        checks: Vec::new(),
        group: kernel.group.clone(),
        tile: kernel.tile.clone(),
    }
}

/// The kernel that does all of the nest's work, if the condition holds at the nest's start.
fn only_kernel(steps: &[Step]) -> Option<(&Kernel, Expr)> {
    let (step, rest) = steps.split_first()?;
    if !rest.iter().all(|step| matches!(step, Step::Host(_))) {
        return None;
    }
    match step {
        Step::Launch(kernel) => Some((kernel, 1.into())),
        Step::Choose(condition, _, otherwise) => {
            only_kernel(otherwise).map(|(kernel, when)| (kernel, (!condition.clone()).and(when)))
        }
        _ => None,
    }
}

/// The bytes by which an array's accesses move with each iteration, and a first and end byte for iteration 0.
fn slice(trace: &Trace, id: LoopId, array: ArrayId) -> Option<[Poly; 3]> {
    let symbols = &trace.symbols;
    let (mut steps, mut ranges) = (BTreeSet::new(), Vec::new());
    for access in trace.accesses.iter().filter(|access| access.array == array) {
        let (step, rest) = access.offset.linear_in(&trace.loops[id].counter)?;
        let bounds = Bounds::new(symbols, &access.path);
        steps.insert(step);
        ranges.push((bounds.lower(&rest), bounds.upper(&rest) + access.size));
    }
    let step = steps.pop_first().filter(|_| steps.is_empty())?;
    let (first, end) = symbols.hull(ranges);
    let is_modest = |part: &Poly| part.is_invariant() && part.terms().all(|(_, factor)| factor.abs() < 1 << 30);
    Some([step, first, end]).filter(|parts| !parts[0].is_zero() && parts.iter().all(is_modest))
}
