//! Proves that accesses never touch the same bytes in different iterations. Unknown means dependent.

use std::collections::{BTreeMap, BTreeSet};

use super::atom::{Atom, Loops};
use super::bounds::Bounds;
use super::checks::Checks;
use super::cond::Cond;
use super::formula::{Formula, Side};
use super::isl::Isl;
use super::linear::Constraint::{self, All, Any, NonZero, Zero};
use super::poly::Poly;
use super::subscripts::{Reach, Shape};
use super::trace::{Access, LoopId, Trace, loop_set};

pub struct Prover<'t, 'a> {
    pub trace: &'t Trace<'a>,
    pub(super) isl: Isl,
    /// A conflict that only some parameter values cause may be left to a run-time check.
    pub is_hopeful: bool,
}

/// Which pairs of instances a question is about, given that they agree in the loops that it names as the same.
#[derive(Clone, Copy, PartialEq)]
pub enum Order<'o> {
    Any,
    Differ(LoopId),
    /// The first access is in an earlier iteration than the second.
    Earlier(LoopId),
    /// The first comes earlier in these nested loops, yet its iteration numbers have a weighted sum that is greater,
    /// or with `or_level` no less.
    Overtaken {
        weights: &'o [(LoopId, i128)],
        or_level: bool,
    },
    /// In some pair, the first's iteration number differs from the second's. No loop counts as number 0.
    Unmatched(&'o [[Option<LoopId>; 2]]),
}

#[derive(Clone, Copy)]
pub struct Conflict<'t, 'a> {
    pub first: &'t Access<'a>,
    pub second: &'t Access<'a>,
    /// The subscripts themselves show it; it is not merely that they cannot be told apart.
    pub is_certain: bool,
}

/// Per access and level of indirection, its subscripts and the units that it spans in the last.
pub type Subscripts = Vec<(Vec<Poly>, i128)>;

/// Loops shorter than this are not what a mark is for.
const LONG_LOOP: i128 = 64;

impl<'t, 'a> Prover<'t, 'a> {
    pub fn new(trace: &'t Trace<'a>) -> Self {
        Prover { trace, isl: Isl::new(), is_hopeful: false }
    }

    /// Shows that none of `firsts` meets one of `seconds` where either writes, taking all to be in one array.
    pub fn prove_apart(
        &self,
        firsts: &[&'t Access<'a>],
        seconds: &[&'t Access<'a>],
        same: Loops,
        order: Order,
    ) -> Result<Checks, Conflict<'t, 'a>> {
        let (firsts, seconds) = (distinct(firsts), distinct(seconds));
        let (firsts, seconds) = (meeting(&firsts, &seconds), meeting(&seconds, &firsts));
        let all = [&firsts[..], &seconds[..]].concat();
        let prove = |by_planes| {
            let mut checks = Checks::default();
            let (subscripts, has_planes) = self.subscripts(&all, same, by_planes, &mut checks);
            let proof = match self.plainly_apart(&Vec::from_iter(&subscripts), same, order) {
                true => Ok(()),
                false => self.ask_in_pairs(&all, &subscripts, firsts.len(), same, order, &mut checks),
            };
            (proof.map(|()| checks), has_planes)
        };
        // Only the sizes at run time tell whether an offset leads along a row or to another plane.
        match prove(false) {
            (by_rows, false) => by_rows,
            (by_rows, true) => match (by_rows, prove(true).0) {
                (Ok(by_rows), Ok(by_planes)) => Ok(by_rows.or(by_planes)),
                (by_rows, by_planes) => by_planes.or(by_rows),
            },
        }
    }

    /// Whether, within one iteration of the first `depth` loops, `read` never sees what `write` stores.
    pub fn never_sees(
        &self,
        read: &'t Access<'a>,
        write: &'t Access<'a>,
        write_is_first: bool,
        depth: usize,
        checks: &mut Checks,
    ) -> bool {
        let shared = read.loops.iter().zip(&write.loops).take_while(|(a, b)| a == b).count();
        let across = (depth..shared).map(|level| (level, Order::Earlier(read.loops[level])));
        across.chain(write_is_first.then_some((shared, Order::Any))).all(|(level, order)| {
            self.prove_apart(&[write], &[read], loop_set(&read.loops[..level]), order)
                .map(|own| checks.extend(own))
                .is_ok()
        })
    }

    /// Also says whether the accesses could be taken `by_planes`, as in `a[y * n + x]` and `a[y * n + x + plane]`.
    pub fn subscripts(
        &self,
        accesses: &[&Access],
        same: Loops,
        by_planes: bool,
        checks: &mut Checks,
    ) -> (Vec<Subscripts>, bool) {
        let (mut found, mut has_planes) = (vec![Vec::new(); accesses.len()], false);
        let Some(model) = accesses.first() else { return (found, false) };
        for level in 0..=model.rows.len() {
            let reach = |access: &&'_ Access| match access.rows.get(level) {
                Some(slot) => (slot.clone(), 8),
                None => (access.offset.clone(), access.size),
            };
            let offsets: Vec<(Poly, i128)> = accesses.iter().map(reach).collect();
            // What all instances have in common moves none of them against another.
            let common = offsets[0].0.terms().filter(|(monomial, coefficient)| {
                monomial.iter().any(|atom| !atom.is_invariant())
                    && monomial.iter().all(|atom| atom.varies & !same == 0)
                    && offsets.iter().all(|(offset, _)| offset.coefficient(monomial) == *coefficient)
            });
            let common = common.fold(Poly::default(), |sum, (monomial, c)| sum + Poly::term(monomial.clone(), c));
            let reaches: Vec<Reach> = (offsets.iter().zip(accesses))
                .map(|((offset, size), access)| Reach { offset: offset - &common, size: *size, ..Reach::of(access) })
                .collect();
            let mut shape = Shape::recover(&reaches);
            let plane = shape.plane_stride().filter(|_| shape.strides.len() > 1 || !common.is_zero());
            has_planes |= plane.is_some();
            plane.into_iter().filter(|_| by_planes).for_each(|stride| shape.split_planes(stride));
            let shape = self.checked_shape(shape, &reaches, accesses, checks);
            for (all, own) in found.iter_mut().zip(shape.subscripts.into_iter().zip(shape.lengths)) {
                all.push(own);
            }
        }
        (found, has_planes)
    }

    /// The recovered dimensions with the check that keeps them apart, or none if that check could never pass.
    fn checked_shape(&self, shape: Shape, reaches: &[Reach], accesses: &[&Access], checks: &mut Checks) -> Shape {
        if shape.strides.len() == 1 {
            return shape;
        }
        let mut axes = shape.axes(self.trace, reaches);
        let is_unbounded = |count: &Poly| count.constant_part() >= 1 << 30;
        let rooms: Vec<Poly> = axes.windows(2).map(|pair| &pair[0].1 - &pair[1].0 * &pair[1].1).collect();
        let is_hopeless = axes[1..].iter().any(|(count, _)| is_unbounded(count))
            || rooms.last().and_then(Poly::as_constant).is_some_and(|room| room < 0);
        if is_hopeless {
            return Shape::flat(reaches);
        }
        // Rows as long as their stride need no check, unless a stride of 0 could come with columns to fill it.
        if !rooms.iter().all(|room| room.as_constant().is_some_and(|room| room >= 0)) {
            axes.retain(|(count, _)| count.as_constant() != Some(1));
            axes.iter_mut().filter(|(count, _)| is_unbounded(count)).for_each(|(count, _)| *count = (1 << 32).into());
            let fixed = |access: &&Access| {
                // Nothing conflicts if a loop never runs, which an axis shows only if it has that loop's count.
                let counts = access.loops.iter().filter_map(|&id| self.trace.loops[id].trips());
                let most = counts
                    .filter(|trips| trips.is_known() && axes.iter().all(|(count, _)| count != *trips))
                    .map(|trips| Bounds::new(&self.trace.symbols, &[]).upper(trips));
                Cond::all(
                    access
                        .path
                        .iter()
                        .filter(|cond| cond.is_invariant())
                        .cloned()
                        .chain(most.map(|most| Cond::positive(&most))),
                )
            };
            let when = Cond::any(accesses.iter().filter(|access| access.is_write).map(fixed));
            checks.require_distinct(&when, &axes, self.trace.arrays[accesses[0].array].name());
        }
        shape
    }

    /// The usual case, which needs no solver: one subscript is the loop's own counter in all.
    fn plainly_apart(&self, all: &[&Subscripts], same: Loops, order: Order) -> bool {
        let (Order::Differ(id) | Order::Earlier(id), Some(model)) = (order, all.first()) else { return false };
        model.iter().enumerate().any(|(level, (subscripts, _))| {
            subscripts.iter().enumerate().any(|(at, model)| {
                let (slope, rest) = model.split(&self.trace.loops[id].counter);
                let reach = all.iter().try_fold((0, 0), |(first, end), each| {
                    let gap = each[level].0[at].gap(model)?;
                    let length = if at + 1 == subscripts.len() { each[level].1 } else { 1 };
                    Some((gap.min(first), gap.saturating_add(length).max(end)))
                });
                let fits = |(slope, (first, end)): (i128, (i128, i128))| slope.abs() >= end.saturating_sub(first);
                rest.varies() & !same == 0 && slope.as_constant().zip(reach).is_some_and(fits)
            })
        })
    }

    /// Pairs each of the first `count` accesses with each of the others. Accesses of one kind differ by a fixed amount,
    /// so one question serves all pairs of two kinds that lie equally far apart.
    fn ask_in_pairs(
        &self,
        all: &[&'t Access<'a>],
        subscripts: &[Subscripts],
        count: usize,
        same: Loops,
        order: Order,
        checks: &mut Checks,
    ) -> Result<(), Conflict<'t, 'a>> {
        let mut kinds = BTreeMap::new();
        let describe = |(access, own): (&&'t Access<'a>, &Subscripts)| {
            let parts = own.iter().flat_map(|level| &level.0).map(Poly::fixed_and_varying);
            let (fixed, varying): (Vec<Poly>, Vec<Poly>) = parts.unzip();
            let telling: Vec<Cond> = access.path.iter().cloned().flat_map(Cond::conjuncts).filter(is_telling).collect();
            let number = kinds.len();
            (*kinds.entry((varying, access.size, &access.loops, telling)).or_insert(number), fixed, access.residue())
        };
        let described: Vec<_> = all.iter().zip(subscripts).map(describe).collect();
        let (mut asked, mut uncertain) = (BTreeSet::new(), None);
        for (a, b) in (0..count).flat_map(|a| (count..all.len()).map(move |b| (a, b))) {
            let ((a_kind, a_fixed, a_residue), (b_kind, b_fixed, b_residue)) = (&described[a], &described[b]);
            let gaps = || Vec::from_iter(a_fixed.iter().zip(b_fixed).map(|(a, b)| a - b));
            if (all[a].is_write || all[b].is_write)
                && a_residue.may_meet(*b_residue)
                && asked.insert((a_kind, b_kind, gaps()))
                && !self.plainly_apart(&[&subscripts[a], &subscripts[b]], same, order)
            {
                match self.ask((all[a], &subscripts[a]), (all[b], &subscripts[b]), same, order, checks) {
                    Err(conflict) if conflict.is_certain => return Err(conflict),
                    answer => uncertain = uncertain.or(answer.err()),
                }
            }
        }
        uncertain.map_or(Ok(()), Err)
    }

    fn ask(
        &self,
        (first, a): (&'t Access<'a>, &Subscripts),
        (second, b): (&'t Access<'a>, &Subscripts),
        same: Loops,
        order: Order,
        checks: &mut Checks,
    ) -> Result<(), Conflict<'t, 'a>> {
        let mut formula = Formula::new(same, true);
        let mut meeting = Vec::new();
        for ((a, a_length), (b, b_length)) in a.iter().zip(b) {
            for at in 0..a.len() {
                let (x, y) = (formula.value(&a[at], Side::First), formula.value(&b[at], Side::Second));
                let is_last = at + 1 == a.len();
                meeting.push(if is_last {
                    All(vec![x.below(&y + *b_length), y.below(&x + *a_length)])
                } else {
                    x.equals(y)
                });
            }
        }
        let is_certain = formula.is_exact();
        let number = |id: Option<LoopId>| id.map_or(Poly::default(), |id| Poly::from(&self.trace.loops[id].counter));
        let mut gain =
            |first: &Poly, second: &Poly| &formula.value(second, Side::Second) - formula.value(first, Side::First);
        match order {
            Order::Any => {}
            Order::Differ(id) => meeting.push(NonZero(gain(&number(Some(id)), &number(Some(id))))),
            Order::Earlier(id) => meeting.push(gain(&number(Some(id)), &number(Some(id))).above(0)),
            Order::Overtaken { weights, or_level } => {
                let sum = weights.iter().fold(Poly::default(), |sum, (id, weight)| sum + number(Some(*id)) * *weight);
                meeting.push(gain(&sum, &sum).below(i128::from(or_level)));
                let gains = weights.iter().rev().map(|(id, _)| gain(&number(Some(*id)), &number(Some(*id))));
                meeting.push(
                    gains.fold(Any(Vec::new()), |inner, own| Any(vec![own.above(0), All(vec![Zero(own), inner])])),
                );
            }
            Order::Unmatched(pairs) => {
                meeting.push(Any(pairs.iter().map(|[a, b]| NonZero(gain(&number(*a), &number(*b)))).collect()));
            }
        }
        let mut running = Vec::new();
        for (access, side) in [(first, Side::First), (second, Side::Second)] {
            let telling = self.trace.domain(access).into_iter().flat_map(Cond::conjuncts).filter(is_telling);
            running.extend(telling.map(|cond| formula.condition(&cond, side)));
        }
        let conflict = [&meeting[..], &running[..]].concat();
        if formula.is_empty(&self.isl, &conflict) == Some(true) {
            return Ok(());
        }
        let conflict = All(conflict).to_string();
        let hope =
            (self.is_hopeful && is_certain).then(|| self.harmless_sizes(formula, &conflict, running, [first, second]));
        let Some(Some(cond)) = hope else { return Err(Conflict { first, second, is_certain }) };
        checks.require(&cond, format!("{} and {} may be one element", first.place, second.place));
        Ok(())
    }

    /// The parameter values without a conflict, if long loops can have such values.
    fn harmless_sizes(
        &self,
        mut formula: Formula,
        conflict: &str,
        mut running: Vec<Constraint>,
        pair: [&Access; 2],
    ) -> Option<Cond> {
        let trips = pair.iter().flat_map(|access| &access.loops).filter_map(|&id| self.trace.loops[id].trips());
        for trips in trips.filter(|trips| trips.is_invariant() && trips.as_constant().is_none()) {
            running.push(formula.condition(&Cond::NonNegative(trips - LONG_LOOP), Side::First));
        }
        let harmful = self.isl.read(&formula.host_set(&[], conflict)).params();
        let wanted = self.isl.read(&formula.host_set(&[], &All(running).to_string())).params();
        if wanted.is_subset(&harmful)? {
            return None;
        }
        let facts = self.isl.read(&formula.host_set(&[], "0 = 0")).params();
        Some(harmful.given(&facts).condition(&self.trace.symbols, &|name| formula.meaning(name))?.negated())
    }
}

/// Conditions on data rarely keep accesses apart, and leaving one out only adds instances.
fn is_telling(cond: &Cond) -> bool {
    let is_counter = |atom: &Atom| atom.kind == super::atom::AtomKind::Counter;
    cond.is_known() || matches!(cond, Cond::NonNegative(poly) if poly.atoms().any(is_counter))
}

fn distinct<'t, 'a>(accesses: &[&'t Access<'a>]) -> Vec<&'t Access<'a>> {
    let mut kept: BTreeMap<_, Vec<&Access>> = BTreeMap::new();
    let is_new = |&access: &&'t Access<'a>| {
        let alike = kept.entry((access.array, &access.rows, &access.offset, access.size, access.is_write)).or_default();
        let is_new = !alike.iter().any(|other| other.dominates(access));
        alike.extend(is_new.then_some(access));
        is_new
    };
    accesses.iter().copied().filter(is_new).collect()
}

/// The accesses whose bytes one of `others` may reach, where either writes.
fn meeting<'t, 'a>(accesses: &[&'t Access<'a>], others: &[&Access]) -> Vec<&'t Access<'a>> {
    let residues = |is_write| {
        Vec::from_iter(others.iter().filter(|other| other.is_write == is_write).map(|other| other.residue()))
    };
    let (writes, reads) = (residues(true), residues(false));
    let meets = |access: &&Access| {
        let own = access.residue();
        writes.iter().chain(if access.is_write { &reads[..] } else { &[] }).any(|other| own.may_meet(*other))
    };
    accesses.iter().copied().filter(meets).collect()
}
