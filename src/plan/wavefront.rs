//! Runs nested sequential loops by diagonals, as for an edit distance or a Gauss-Seidel sweep.
//!
//! Where skewing leaves no dependence that runs backward along any loop, the diagonals are those of tiles. Otherwise
//! iteration (i, j) is in wave `skew * i + j`, which is right if none conflicts with a later one in the same or an
//! earlier wave.

use super::prepare::advanced;
use super::schedule::{Scheduler, host_can_evaluate};
use super::verdict::{Verdict, is_short, only_inner, prove_all_apart};
use super::{Kernel, Level, Step, band};
use crate::analysis::{
    Access, Bounds, Checks, Cond, LoopId, Order, Poly, Rule, Trace, folds, loop_set, trace, trip_count,
};
use crate::base::FloatMode;
use crate::ir::{Counted, IntType, LoopReport, Stmt, StmtKind, Type, Var};
use crate::normalise::liveness;

const DEEPEST: usize = 3;
const STEEPEST: i32 = 4;

pub fn steps(scheduler: &mut Scheduler, id: LoopId, pointers: &[Stmt]) -> Option<Vec<Step>> {
    let whole = scheduler.trace();
    let loops = perfect_nest(whole, id).filter(|loops| loops.len() >= 2)?;
    let alone = trace(std::slice::from_ref(whole.loops[id].stmt), scheduler.overflow);
    let front = Front { whole, alone: &alone, loops: &loops, pointers };
    let (steps, mapping, depth) = match front.tiled(scheduler) {
        Some(step) => (vec![step], "in skewed tiles, with one launch for each diagonal of tiles", loops.len()),
        None => {
            (front.untiled(scheduler)?, "one launch for each diagonal, with work-items for each of its iterations", 2)
        }
    };
    // The proofs took different pointers for different arrays.
    scheduler.reordered.extend(whole.accesses_in(id).iter().map(|access| access.array));
    scheduler.spread.push((vec![id], true));
    scheduler.reports.extend(loops[..depth].iter().map(|&id| LoopReport {
        span: whole.loops[id].stmt.span,
        is_parallel: true,
        verdict: "no two iterations of one diagonal conflict".into(),
        mapping: mapping.into(),
    }));
    Some(steps)
}

/// The loop and those inside it, as far as they are long and perfectly nested.
fn perfect_nest(trace: &Trace, id: LoopId) -> Option<Vec<LoopId>> {
    let is_long = |id: &LoopId| trace.loops[*id].trips().is_some() && !is_short(&trace.loops[*id]);
    let inner = |&id: &LoopId| only_inner(trace, id).filter(is_long);
    is_long(&id).then(|| std::iter::successors(Some(id), inner).take(DEEPEST).collect())
}

struct Front<'f, 't, 'a> {
    whole: &'t Trace<'a>,
    /// The outermost loop alone, which has its sizes in terms of the host's variables at the launch.
    alone: &'f Trace<'a>,
    loops: &'f [LoopId],
    pointers: &'f [Stmt],
}

impl<'t, 'a> Front<'_, 't, 'a> {
    fn counted(&self, depth: usize) -> Option<&'a Counted> {
        self.whole.loops[self.loops[depth]].counted()
    }

    /// A loop's trip count, and the most that it can be.
    fn trips(&self, id: LoopId) -> Option<(&Poly, Poly)> {
        let trips = self.alone.loops[self.alone.loop_of(self.whole.loops[id].stmt)?]
            .trips()
            .filter(|trips| trips.is_known())?;
        let most = Bounds::new(&self.alone.symbols, &[]).upper(trips);
        host_can_evaluate(&most.to_expr()).then_some((trips, most))
    }

    /// Shows that no dependence lowers this weighted sum of the first loops' numbers, or with `or_level` keeps it.
    fn prove_rising(&self, scheduler: &Scheduler<'_, 't, 'a>, weights: &[i32], or_level: bool) -> Option<Checks> {
        let (id, innermost) = (self.loops[0], self.loops[weights.len() - 1]);
        let accesses: Vec<&Access> = self.whole.accesses_in(innermost).iter().collect();
        let weights: Vec<(LoopId, i128)> =
            self.loops.iter().zip(weights).map(|(id, weight)| (*id, (*weight).into())).collect();
        let order = Order::Overtaken { weights: &weights, or_level };
        prove_all_apart(
            scheduler.judge.prover,
            &accesses,
            &accesses,
            innermost,
            loop_set(&self.whole.loops[id].outer),
            order,
        )
    }

    /// One iteration in terms of its numbers, of which those that `may_be_past` their loop's end are tested.
    fn iteration(&self, numbers: &[Var], may_be_past: impl Fn(usize) -> bool) -> Option<Vec<Stmt>> {
        let mut code = Vec::new();
        for (depth, number) in numbers.iter().enumerate().rev() {
            let counted = self.counted(depth)?;
            let own = if depth + 1 == numbers.len() {
                band::without_continue(counted.body.clone())
            } else {
                counted.body.split_last()?.1.to_vec()
            };
            code = [
                vec![Stmt::declare(&counted.counter, advanced(counted, counted.start.clone(), number.get()))],
                own,
                code,
            ]
            .concat();
            if may_be_past(depth) {
                code = vec![Stmt::when(number.get().below(trip_count(counted)?), code)];
            }
        }
        Some([self.pointers, &code].concat())
    }

    fn number(&self, depth: usize) -> Option<Var> {
        let (counter, (_, most)) = (&self.counted(depth)?.counter, self.trips(self.loops[depth])?);
        let is_narrow = most.range().1 <= i32::MAX.into() && counter.ty.size() <= Some(4);
        Some(Var::temporary(format!("{}_number", counter.name), if is_narrow { Type::INT } else { Type::LONG }))
    }

    fn kernel(
        &self,
        scheduler: &mut Scheduler<'_, 't, 'a>,
        depth: usize,
        code: Vec<Stmt>,
        verdict: Verdict,
    ) -> Option<Kernel> {
        let info = &self.whole.loops[self.loops[0]];
        let accesses = self.whole.accesses_in(self.loops[0]).iter().collect();
        let mut kernel =
            band::finish(scheduler, accesses, info.outer.len() + depth, code, verdict, info.stmt, true).ok()?;
        kernel.origin.levels = self.loops[..depth].to_vec();
        kernel.checks = band::launch_checks(scheduler, self.alone);
        Some(kernel)
    }

    fn tiled(&self, scheduler: &mut Scheduler<'_, 't, 'a>) -> Option<Step> {
        let (depth, innermost) = (self.loops.len(), *self.loops.last()?);
        let is_light = self.whole.loops.iter().all(|info| !info.outer.contains(&innermost) || is_short(info));
        let folds = folds(&self.counted(0)?.body).ok().filter(|_| is_light)?;
        let may_round = scheduler.judge.float_mode != FloatMode::Strict;
        folds
            .iter()
            .all(|fold| !fold.is_scan && fold.rule != Rule::Last && (may_round || !fold.rounds()))
            .then_some(())?;

        let (mut skews, mut checks) = (vec![Vec::new()], Checks::default());
        for level in 1..depth {
            let mut candidates: Vec<Vec<i32>> = vec![Vec::new()];
            for _ in 0..level {
                candidates = candidates
                    .iter()
                    .flat_map(|skew| {
                        (0..=STEEPEST / depth as i32 * level as i32).map(move |times| [&skew[..], &[times]].concat())
                    })
                    .collect();
            }
            candidates.sort_by_key(|skew| skew.iter().sum::<i32>());
            let weights = |skew: &[i32]| [skew, &[1], &vec![0; depth - level - 1]].concat();
            let (proof, skew) = candidates
                .into_iter()
                .find_map(|skew| Some((self.prove_rising(scheduler, &weights(&skew), false)?, skew)))?;
            checks.extend(proof);
            skews.push(skew);
        }
        let band: Vec<Level> = (0..depth)
            .map(|at| Some(Level { number: self.number(at)?, count: self.trips(self.loops[at])?.1.to_expr() }))
            .collect::<Option<_>>()?;
        let numbers: Vec<Var> = band.iter().map(|level| level.number.clone()).collect();
        let code =
            self.iteration(&numbers, |at| self.trips(self.loops[at]).is_none_or(|(trips, _)| !trips.is_invariant()))?;
        let mut kernel = self.kernel(scheduler, depth, code, Verdict { folds, ..Verdict::default() })?;
        // One probe serves all waves, so it must need nothing that they compute.
        let is_written =
            |place| scheduler.judge.pointers.around(place).iter().any(|&array| self.whole.is_written(array));
        if !kernel.scratch.is_empty()
            || kernel.probe.iter().flat_map(|probe| super::probe::read_places(probe)).any(is_written)
        {
            return None;
        }
        (kernel.band, kernel.order) = (band, (0..depth).rev().collect());
        scheduler.checks.extend(checks);
        Some(Step::Waves(Box::new(kernel), skews))
    }

    fn untiled(&self, scheduler: &mut Scheduler<'_, 't, 'a>) -> Option<Vec<Step>> {
        let (outer, inner) = (self.counted(0)?, self.counted(1)?);
        [&outer.body, &inner.body].iter().all(|body| liveness::assigned_outer(body).is_empty()).then_some(())?;
        let ((_, rows), (columns, most_columns)) = (self.trips(self.loops[0])?, self.trips(self.loops[1])?);
        let (skew, mut checks) =
            (0..=2).find_map(|skew| Some((i128::from(skew), self.prove_rising(scheduler, &[skew, 1], true)?)))?;

        // The rows that a wave crosses are those in which its column exists.
        let (symbols, wave) = (&self.alone.symbols, Var::temporary("wave", Type::LONG));
        let row = &self.alone.loops[0].counter;
        let column = symbols.host(wave.get(), (0, IntType::Long.range().1 >> 8)) - Poly::from(row) * skew;
        let (mut first, mut end, mut is_exact) = (Poly::default(), rows.clone(), true);
        for room in [column.clone(), columns - column - 1] {
            match room.linear_in(row).and_then(|(slope, rest)| Some((slope.as_constant()?, rest))) {
                Some((slope @ 1.., rest)) => first = symbols.max(&first, &-symbols.floor(&rest, &slope.into())),
                Some((slope @ ..=-1, rest)) => end = symbols.min(&end, &(symbols.floor(&rest, &(-slope).into()) + 1)),
                Some((_, rest)) => end = symbols.select(&Cond::non_negative(rest), &end, &0.into()),
                None => is_exact = false,
            }
        }
        let [first_row, place] = ["first_row", "place"].map(|name| Var::temporary(name, Type::LONG));
        let numbers = [self.number(0)?, Var::temporary(format!("{}_number", inner.counter.name), Type::LONG)];
        let position = [
            Stmt::declare(&numbers[0], first_row.get() + &place),
            Stmt::declare(&numbers[1], wave.get() - numbers[0].get().cast(&Type::LONG) * skew as i32),
        ];
        let code = [&position[..], &self.iteration(&numbers, |at| at == 1 && !is_exact)?].concat();
        let mut kernel = self.kernel(scheduler, 2, code, Verdict::default())?;
        (kernel.band, kernel.order) = (vec![Level { number: place, count: end.to_expr() - &first_row }], vec![0]);
        let most = |id| self.trips(id).map(|(trips, most)| (most, trips.is_invariant()));
        if let Some((rows, shared)) = super::rows::shared_loops(scheduler, &kernel, self.loops[1], self.loops[0], &most)
        {
            shared
                .into_iter()
                .filter_map(|id| scheduler.judge.judge(id, None, false).ok())
                .for_each(|verdict| checks.extend(verdict.checks));
            kernel.rows = Some(rows);
        }

        scheduler.checks.extend(checks);
        let StmtKind::Counted(waves) =
            Stmt::count(&wave, 0, ((rows - 1) * skew + most_columns).to_expr(), 1, Vec::new()).kind
        else {
            return None;
        };
        Some(vec![Step::Repeat(
            waves,
            vec![Step::Host(Stmt::declare(&first_row, first.to_expr())), Step::Launch(Box::new(kernel))],
        )])
    }
}
