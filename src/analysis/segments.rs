//! Finds how long the rows of a sparse structure are together, from a few of their offsets or counts.

use super::atom::{Atom, AtomKind};
use super::checks::Checks;
use super::cond::Cond;
use super::poly::Poly;
use super::trace::{Array, LoopId, Trace};
use crate::ir::{Expr, Type};

/// For a loop from `offsets[i]` to `offsets[i + 1]`, or up to `counts[i]`: its iterations for all `i` together, as a
/// `double` that reads a few elements which the nest surely reads; and the number of those `i`.
pub fn total_length(trace: &Trace, id: LoopId, checks: &mut Checks) -> Option<(Expr, Expr)> {
    let info = &trace.loops[id];
    let rows = &trace.loops[*info.outer.last()?];
    let trips = info.trips()?;
    let load = |sign: i128| -> Option<&Atom> {
        let (monomial, _) = trips.terms().find(|(monomial, factor)| monomial.len() == 1 && *factor == sign)?;
        monomial.first()
    };
    let (end, start) = (load(1)?, load(-1));
    let AtomKind::Load(array, from, int) = &start.unwrap_or(end).kind else { return None };
    let (Array::Host(base), [from]) = (&trace.arrays[*array], &from[..]) else { return None };
    let size = Poly::from(i128::from(int.bytes()));
    let (step, first) = from.linear_in(&rows.counter)?;
    let first = first.divide_exactly(&size).filter(|first| first.is_invariant() && step == size)?;
    let follows = start.is_none() || end.kind == AtomKind::Load(*array, vec![from + &size], *int);

    let running = info.outer.iter().map(|&outer| trace.loops[outer].trips().map(Cond::positive));
    let runs = Cond::all(running.collect::<Option<Vec<_>>>()?.into_iter().chain(info.path.iter().cloned()));
    let rest = trips - end + start.map_or(Poly::default(), Poly::from);
    let count = rows.trips()?;
    (follows && runs.is_invariant() && count.is_invariant() && rest.as_constant().is_some()).then_some(())?;
    let offsets = base.get().cast(&Type::Int(*int).pointer_in(Default::default(), true));
    let mut at = |row: Poly| offsets.clone().index(checks.value(&(&first + row))).cast(&Type::DOUBLE);
    let total = match start {
        Some(_) => at(count.clone()) - at(0.into()),
        None => {
            let three = at(0.into()) + at(trace.symbols.floor(count, &2.into())) + at(count - 1);
            three * checks.value(count) / 3
        }
    };
    Some((Expr::select(checks.condition(&runs), total, 0.into()), checks.value(count)))
}
