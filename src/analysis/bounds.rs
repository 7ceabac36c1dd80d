//! Bounds that the host can evaluate. They may be generous, so they serve checks and never copies.

use std::cell::Cell;

use super::atom::{Atom, AtomKind, Symbols};
use super::cond::Cond;
use super::poly::Poly;

pub struct Bounds<'a> {
    symbols: &'a Symbols,
    path: &'a [Cond],
    /// The counter of a loop whose test is evaluated, which happens once more than its body.
    testing: Option<&'a Atom>,
    steps_left: Cell<u32>,
}

impl<'a> Bounds<'a> {
    pub fn new(symbols: &'a Symbols, path: &'a [Cond]) -> Self {
        Bounds { symbols, path, testing: None, steps_left: Cell::new(400) }
    }

    pub fn testing(self, counter: Option<&'a Atom>) -> Self {
        Bounds { testing: counter, ..self }
    }

    pub fn lower(&self, poly: &Poly) -> Poly {
        -self.upper(&-poly)
    }

    /// An invariant bound; at worst a constant.
    pub fn upper(&self, poly: &Poly) -> Poly {
        let bound = self.eliminate(poly);
        if bound.is_invariant() { bound } else { bound.range().1.min(1 << 62).into() }
    }

    /// Replaces one varying atom after another by its bound, innermost first, so that `j <= i` bounds `i - j`.
    fn eliminate(&self, poly: &Poly) -> Poly {
        let varying = poly.atoms().filter(|atom| !atom.is_invariant());
        let Some(atom) = varying.max_by_key(|atom| elimination_order(atom)) else { return poly.clone() };
        let Some(steps_left) = self.steps_left.get().checked_sub(1) else { return poly.range().1.into() };
        self.steps_left.set(steps_left);
        let (slope, rest) = poly.split(atom);
        if slope.atoms().any(|factor| factor == atom) {
            return self.upper_of_product(&slope, &atom.into()) + self.upper(&rest);
        }
        let best = |ends: Vec<Poly>| {
            let bounds = ends.iter().map(|end| self.upper(&(&slope * end + &rest)));
            bounds.reduce(|a, b| self.symbols.min(&a, &b)).unwrap_or_default()
        };
        match slope.range() {
            (0.., _) => best(self.ends(atom, 1)),
            (_, ..=0) => best(self.ends(atom, -1)),
            _ => {
                // With an unknown sign, tighter ends need not give a tighter bound, so take one of each.
                let end = |side| self.ends(atom, side).into_iter().take(1).collect();
                self.symbols.max(&best(end(1)), &best(end(-1)))
            }
        }
    }

    fn upper_of_product(&self, a: &Poly, b: &Poly) -> Poly {
        let (a, b) = ([self.lower(a), self.upper(a)], [self.lower(b), self.upper(b)]);
        let corners = a.iter().flat_map(|a| b.iter().map(move |b| a * b));
        corners.reduce(|a, b| self.symbols.max(&a, &b)).unwrap_or_default()
    }

    /// Values that the atom never passes, upward for `side` 1 and downward for -1.
    fn ends(&self, atom: &Atom, side: i128) -> Vec<Poly> {
        let symbols = self.symbols;
        let end = |poly: &Poly| self.upper(&(poly * side)) * side;
        let outer = |a: &Poly, b: &Poly| symbols.max(&(a * side), &(b * side)) * side;
        let own = match &atom.kind {
            AtomKind::Counter if side > 0 => atom.trips.get().map(|trips| match self.testing == Some(atom) {
                true => trips.clone(),
                false => trips - 1,
            }),
            AtomKind::Unknown => atom.limits.get().map(|(low, high)| if side > 0 { high } else { low }.clone()),
            AtomKind::Min(a, b) if side > 0 => return vec![a.clone(), b.clone()],
            AtomKind::Max(a, b) if side < 0 => return vec![a.clone(), b.clone()],
            AtomKind::Min(a, b) | AtomKind::Max(a, b) => Some(outer(&end(a), &end(b))),
            AtomKind::Select(cond, a, b) => {
                let under = |cond: Cond, value: &Poly| {
                    let path = [self.path, &[cond]].concat();
                    let inner = Bounds { path: &path, steps_left: Cell::new(self.steps_left.get() / 4), ..*self };
                    inner.upper(&(value * side)) * side
                };
                Some(outer(&under(cond.clone(), a), &under(cond.negated(), b)))
            }
            AtomKind::Floor(a, b) if b.is_invariant() => Some(symbols.floor(&end(a), b)),
            AtomKind::Quotient(a, b) if b.is_invariant() => {
                let (low, high) = (symbols.quotient(&self.lower(a), b), symbols.quotient(&self.upper(a), b));
                Some(outer(&low, &high))
            }
            AtomKind::Remainder(a, b) if b.is_invariant() => {
                let most = symbols.max(b, &-b) - 1;
                Some(symbols.max(&0.into(), &symbols.min(&(end(a) * side), &most)) * side)
            }
            _ => None,
        };
        let mut ends = vec![own.unwrap_or_else(|| if side > 0 { atom.range.1 } else { atom.range.0 }.into())];
        for cond in self.path.iter().cloned().flat_map(Cond::conjuncts) {
            let Cond::NonNegative(poly) = cond else { continue };
            let (slope, rest) = poly.split(atom);
            let is_outer = |other: &Atom| other.is_invariant() || elimination_order(other) < elimination_order(atom);
            if slope.as_constant() == Some(-side) && rest.is_known() && rest.atoms().all(is_outer) {
                ends.push(rest * side);
            }
        }
        ends
    }
}

/// The bounds of a variable that each iteration keeps or replaces, such as the position of the best so far.
/// It is `first` before the loop, `kept` when an iteration starts, and one of `ends` when that ends.
pub fn limits_of_choice(symbols: &Symbols, first: &Poly, kept: &Poly, ends: &[&Poly]) -> Option<(Poly, Poly)> {
    let (mut open, mut taken, mut is_kept) = (ends.to_vec(), vec![first], false);
    while let Some(value) = open.pop() {
        match value.atoms().next().filter(|atom| *value == Poly::from(*atom)).map(|atom| &atom.kind) {
            _ if value == kept => is_kept = true,
            Some(AtomKind::Select(_, a, b) | AtomKind::Min(a, b) | AtomKind::Max(a, b)) => open.extend([a, b]),
            _ if value.is_known() => taken.push(value),
            _ => return None,
        }
    }
    let bounds = Bounds::new(symbols, &[]);
    let each = taken.into_iter().filter(|_| is_kept).map(|value| (bounds.lower(value), bounds.upper(value)));
    each.reduce(|a, b| (symbols.min(&a.0, &b.0), symbols.max(&a.1, &b.1)))
}

/// Inner loops have higher bits, and a loop's counter goes after all else that changes with the loop.
fn elimination_order(atom: &Atom) -> (u32, bool, Atom) {
    (u128::BITS - atom.varies.leading_zeros(), atom.kind != AtomKind::Counter, atom.clone())
}

/// Whether the condition holds for some everyday sizes. A check that never would is not worth making.
pub fn is_plausible(cond: &Cond) -> bool {
    let mut leaves = Vec::new();
    for atom in cond.polys().into_iter().flat_map(Poly::atoms) {
        atom.each(&mut |atom| leaves.extend(matches!(atom.kind, AtomKind::Host(_)).then(|| atom.clone())));
    }
    leaves.sort();
    leaves.dedup();
    (0..1u32 << leaves.len().min(6)).any(|choice| {
        cond.evaluate(&|atom| {
            let is_small = leaves.iter().position(|leaf| leaf == atom).is_some_and(|at| choice >> (at % 6) & 1 == 1);
            if is_small { 16 } else { 1000 }.clamp(atom.range.0, atom.range.1)
        })
    })
}

/// A value for an everyday size, in the middle of each loop.
pub fn typical(poly: &Poly) -> i128 {
    poly.evaluate(&|atom| match atom.trips.get() {
        Some(trips) => typical(trips).max(0) / 2,
        None if atom.is_known => 1000.clamp(atom.range.0, atom.range.1),
        None => 0,
    })
}
