//! Finds how long the rows of a sparse structure are together, from the first and the last of their offsets.

use super::atom::{Atom, AtomKind};
use super::checks::Checks;
use super::cond::Cond;
use super::poly::Poly;
use super::trace::{Array, LoopId, Trace};
use crate::ir::{Expr, Type};

/// For a loop from `offsets[i]` to `offsets[i + 1]`: its iterations for all `i` together, as a `double` that reads two
/// elements which the nest surely reads; and the number of those `i`.
pub fn total_length(trace: &Trace, id: LoopId, checks: &mut Checks) -> Option<(Expr, Expr)> {
    let info = &trace.loops[id];
    let rows = &trace.loops[*info.outer.last()?];
    let trips = info.trips()?;
    let load = |sign: i128| -> Option<&Atom> {
        let (monomial, _) = trips.terms().find(|(monomial, factor)| monomial.len() == 1 && *factor == sign)?;
        monomial.first()
    };
    let (end, start) = (load(1)?, load(-1)?);
    let (AtomKind::Load(array, from, int), AtomKind::Load(same, to, _)) = (&start.kind, &end.kind) else { return None };
    let (Array::Host(base), [from], [to]) = (&trace.arrays[*array], &from[..], &to[..]) else { return None };
    let size = Poly::from(i128::from(int.bytes()));
    let (step, first) = from.linear_in(&rows.counter)?;
    let first =
        first.divide_exactly(&size).filter(|first| first.is_invariant() && step == size && to - from == size)?;

    let running = info.outer.iter().map(|&outer| trace.loops[outer].trips().map(Cond::positive));
    let runs = Cond::all(running.collect::<Option<Vec<_>>>()?.into_iter().chain(info.path.iter().cloned()));
    (array == same && runs.is_invariant() && (trips - end + start).as_constant().is_some()).then_some(())?;
    let offsets = base.get().cast(&Type::Int(*int).pointer_in(Default::default(), true));
    let [first, last] =
        [&first, &(&first + rows.trips()?)].map(|at| offsets.clone().index(checks.value(at)).cast(&Type::DOUBLE));
    Some((Expr::select(checks.condition(&runs), last - first, 0.into()), checks.value(rows.trips()?)))
}
