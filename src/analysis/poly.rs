//! Polynomials with integer coefficients: the values of subscripts, bounds and strides.

use std::cmp::Ordering;
use std::ops::{Add, Mul, Neg, Sub};
use std::rc::Rc;

use super::atom::{Atom, Loops};

/// A sorted product of atoms. The empty one is 1.
pub type Monomial = Vec<Atom>;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Poly {
    constant: i128,
    /// The other terms, in order. None is 0.
    terms: Vec<(Rc<Monomial>, i128)>,
}

pub fn gcd(a: i128, b: i128) -> i128 {
    if b == 0 { a.saturating_abs() } else { gcd(b, a % b) }
}

/// `whole / part`, if every factor of `part` is in `whole`.
pub fn divide_monomial(whole: &[Atom], part: &[Atom]) -> Option<Monomial> {
    let mut rest = whole.to_vec();
    for factor in part {
        rest.remove(rest.iter().position(|atom| atom == factor)?);
    }
    Some(rest)
}

impl Poly {
    pub fn term(mut monomial: Monomial, coefficient: i128) -> Poly {
        if monomial.is_empty() || coefficient == 0 {
            return coefficient.into();
        }
        monomial.sort();
        Poly { constant: 0, terms: vec![(monomial.into(), coefficient)] }
    }

    pub fn terms(&self) -> impl DoubleEndedIterator<Item = (&Monomial, i128)> {
        const ONE: &Monomial = &Vec::new();
        let others = self.terms.iter().map(|(monomial, coefficient)| (&**monomial, *coefficient));
        (self.constant != 0).then_some((ONE, self.constant)).into_iter().chain(others)
    }

    pub fn atoms(&self) -> impl Iterator<Item = &Atom> {
        self.terms.iter().flat_map(|(monomial, _)| monomial.iter())
    }

    pub fn coefficient(&self, monomial: &[Atom]) -> i128 {
        if monomial.is_empty() { self.constant } else { self.position(monomial).map_or(0, |at| self.terms[at].1) }
    }

    pub fn constant_part(&self) -> i128 {
        self.constant
    }

    /// The terms that the host can evaluate before the nest, and the others.
    pub fn fixed_and_varying(&self) -> (Poly, Poly) {
        let (fixed, varying) = self.terms.iter().cloned().partition(|term| term.0.iter().all(Atom::is_invariant));
        (Poly { constant: self.constant, terms: fixed }, Poly { constant: 0, terms: varying })
    }

    /// `self - other`, if that is a constant.
    pub fn gap(&self, other: &Poly) -> Option<i128> {
        (self.terms == other.terms).then(|| self.constant.saturating_sub(other.constant))
    }

    pub fn as_constant(&self) -> Option<i128> {
        self.atoms().next().is_none().then(|| self.constant_part())
    }

    pub fn is_zero(&self) -> bool {
        self.as_constant() == Some(0)
    }

    /// The loops whose iteration changes the value.
    pub fn varies(&self) -> Loops {
        self.atoms().fold(0, |loops, atom| loops | atom.varies)
    }

    /// Whether it depends on no data, only on parameters and counters.
    pub fn is_known(&self) -> bool {
        self.atoms().all(|atom| atom.is_known)
    }

    /// Whether the host can evaluate it before the nest.
    pub fn is_invariant(&self) -> bool {
        self.atoms().all(Atom::is_invariant)
    }

    /// Whether it is small enough to reason about. Saturated coefficients are not.
    pub fn is_tame(&self) -> bool {
        self.terms().count() <= 48
            && self.terms().all(|(monomial, c)| monomial.len() <= 8 && c.unsigned_abs() <= 1 << 64)
    }

    /// `(c, r)` with `self = c * atom + r`, where `r` lacks the atom.
    pub fn split(&self, atom: &Atom) -> (Poly, Poly) {
        let (mut with, mut without) = (Poly::default(), Poly::from(self.constant));
        for (monomial, coefficient) in &self.terms {
            match monomial.contains(atom).then(|| divide_monomial(monomial, std::slice::from_ref(atom))).flatten() {
                Some(rest) => with = with + Poly::term(rest, *coefficient),
                None => without.terms.push((monomial.clone(), *coefficient)),
            }
        }
        (with, without)
    }

    /// Like [`Poly::split`] for a loop's counter, if nothing else in either part changes with that loop.
    pub fn linear_in(&self, counter: &Atom) -> Option<(Poly, Poly)> {
        let (slope, rest) = self.split(counter);
        ((slope.varies() | rest.varies()) & counter.varies == 0).then_some((slope, rest))
    }

    /// The greatest common divisor of the coefficients.
    pub fn content(&self) -> i128 {
        self.terms().fold(0, |all, (_, coefficient)| gcd(all, coefficient))
    }

    /// The term of the highest degree.
    pub fn leading(&self) -> Option<(&Monomial, i128)> {
        self.terms().max_by_key(|(monomial, _)| monomial.len())
    }

    /// `(q, r)` with `self = q * divisor + r`, where the divisor's leading term divides no term of `r`.
    pub fn divide(&self, divisor: &Poly) -> (Poly, Poly) {
        let (mut quotient, mut rest) = (Poly::default(), self.clone());
        let Some((lead, lead_coefficient)) = divisor.leading() else { return (quotient, rest) };
        for _ in 0..64 {
            let next = rest.terms().rev().find_map(|(monomial, coefficient)| {
                let factor = divide_monomial(monomial, lead)?;
                (coefficient % lead_coefficient == 0).then(|| Poly::term(factor, coefficient / lead_coefficient))
            });
            let Some(next) = next else { break };
            rest = rest - &next * divisor;
            quotient = quotient + next;
        }
        (quotient, rest)
    }

    pub fn divide_exactly(&self, divisor: impl Into<Poly>) -> Option<Poly> {
        let divisor = divisor.into();
        if let Some(by @ 1..) = divisor.as_constant() {
            return self.terms().all(|(_, c)| c % by == 0).then(|| self.clone().map_coefficients(|c| c / by));
        }
        let (quotient, rest) = self.divide(&divisor);
        (rest.is_zero() && !divisor.is_zero()).then_some(quotient)
    }

    /// The least and greatest value, from the atoms' own ranges.
    pub fn range(&self) -> (i128, i128) {
        self.terms().fold((0, 0), |(low, high), (monomial, coefficient)| {
            let (a, b) = monomial.iter().fold((coefficient, coefficient), |(a, b), atom| {
                let (c, d) = atom.range;
                let corners = [a.saturating_mul(c), a.saturating_mul(d), b.saturating_mul(c), b.saturating_mul(d)];
                corners.into_iter().fold((i128::MAX, i128::MIN), |(low, high), x| (low.min(x), high.max(x)))
            });
            let (a, b) = (a.max(-(1 << 120)), b.min(1 << 120));
            (a.saturating_add(low), b.saturating_add(high))
        })
    }

    /// The value when `leaf` gives those of parameters, counters and unknowns.
    pub fn evaluate(&self, leaf: &impl Fn(&Atom) -> i128) -> i128 {
        self.terms().fold(0i128, |sum, (monomial, coefficient)| {
            sum.saturating_add(monomial.iter().fold(coefficient, |all, atom| all.saturating_mul(atom.evaluate(leaf))))
        })
    }

    fn position(&self, monomial: &[Atom]) -> Result<usize, usize> {
        self.terms.binary_search_by(|(own, _)| own[..].cmp(monomial))
    }

    fn plus(mut self, other: Poly) -> Poly {
        self.constant = self.constant.saturating_add(other.constant);
        for (monomial, coefficient) in other.terms {
            match self.position(&monomial) {
                Ok(at) => self.terms[at].1 = self.terms[at].1.saturating_add(coefficient),
                Err(at) => self.terms.insert(at, (monomial, coefficient)),
            }
        }
        self.terms.retain(|term| term.1 != 0);
        self
    }

    fn times(self, other: Poly) -> Poly {
        match (self.as_constant(), other.as_constant()) {
            (Some(factor), _) => other.map_coefficients(|c| c.saturating_mul(factor)),
            (_, Some(factor)) => self.map_coefficients(|c| c.saturating_mul(factor)),
            _ => (self.terms().flat_map(|left| other.terms().map(move |right| (left, right))))
                .map(|((a, x), (b, y))| Poly::term([&a[..], &b[..]].concat(), x.saturating_mul(y)))
                .fold(Poly::default(), Poly::plus),
        }
    }

    fn map_coefficients(mut self, change: impl Fn(i128) -> i128) -> Poly {
        self.constant = change(self.constant);
        self.terms.iter_mut().for_each(|term| term.1 = change(term.1));
        self.terms.retain(|term| term.1 != 0);
        self
    }
}

impl Ord for Poly {
    fn cmp(&self, other: &Poly) -> Ordering {
        self.terms().cmp(other.terms())
    }
}

impl PartialOrd for Poly {
    fn partial_cmp(&self, other: &Poly) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl From<i128> for Poly {
    fn from(constant: i128) -> Poly {
        Poly { constant, terms: Vec::new() }
    }
}

impl From<&Atom> for Poly {
    fn from(atom: &Atom) -> Poly {
        Poly::term(vec![atom.clone()], 1)
    }
}

impl From<&Poly> for Poly {
    fn from(poly: &Poly) -> Poly {
        poly.clone()
    }
}

macro_rules! arithmetic {
    ($($left:ty),*) => {$(
        impl<R: Into<Poly>> Add<R> for $left {
            type Output = Poly;

            fn add(self, right: R) -> Poly {
                Poly::plus(self.into(), right.into())
            }
        }

        impl<R: Into<Poly>> Sub<R> for $left {
            type Output = Poly;

            fn sub(self, right: R) -> Poly {
                Add::add(self, -right.into())
            }
        }

        impl<R: Into<Poly>> Mul<R> for $left {
            type Output = Poly;

            fn mul(self, right: R) -> Poly {
                Poly::times(self.into(), right.into())
            }
        }

        impl Neg for $left {
            type Output = Poly;

            fn neg(self) -> Poly {
                Poly::map_coefficients(self.into(), i128::saturating_neg)
            }
        }
    )*};
}
arithmetic!(Poly, &Poly);
