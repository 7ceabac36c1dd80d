//! Polynomials with integer coefficients: the values of subscripts, bounds and strides.

use std::collections::BTreeMap;
use std::ops::{Add, Mul, Neg, Sub};

use super::atom::{Atom, Loops};

/// A sorted product of atoms. The empty one is 1.
pub type Monomial = Vec<Atom>;

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Poly(BTreeMap<Monomial, i128>);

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
        monomial.sort();
        Poly((coefficient != 0).then_some((monomial, coefficient)).into_iter().collect())
    }

    pub fn terms(&self) -> impl DoubleEndedIterator<Item = (&Monomial, i128)> {
        self.0.iter().map(|(monomial, coefficient)| (monomial, *coefficient))
    }

    pub fn atoms(&self) -> impl Iterator<Item = &Atom> {
        self.0.keys().flatten()
    }

    pub fn coefficient(&self, monomial: &[Atom]) -> i128 {
        self.0.get(monomial).copied().unwrap_or(0)
    }

    pub fn constant_part(&self) -> i128 {
        self.coefficient(&[])
    }

    pub fn as_constant(&self) -> Option<i128> {
        self.atoms().next().is_none().then(|| self.constant_part())
    }

    pub fn is_zero(&self) -> bool {
        self.0.is_empty()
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
        self.0.len() <= 48 && self.terms().all(|(monomial, c)| monomial.len() <= 8 && c.unsigned_abs() <= 1 << 64)
    }

    /// `(c, r)` with `self = c * atom + r`, where `r` lacks the atom.
    pub fn split(&self, atom: &Atom) -> (Poly, Poly) {
        let (mut with, mut without) = (Poly::default(), Poly::default());
        for (monomial, coefficient) in self.terms() {
            match divide_monomial(monomial, std::slice::from_ref(atom)) {
                Some(rest) => with.add_term(rest, coefficient),
                None => without.add_term(monomial.clone(), coefficient),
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

    fn add_term(&mut self, monomial: Monomial, coefficient: i128) {
        match self.coefficient(&monomial).saturating_add(coefficient) {
            0 => self.0.remove(&monomial),
            sum => self.0.insert(monomial, sum),
        };
    }
}

impl From<i128> for Poly {
    fn from(value: i128) -> Poly {
        Poly::term(Vec::new(), value)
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
                let mut sum: Poly = self.into();
                right.into().0.into_iter().for_each(|(monomial, coefficient)| sum.add_term(monomial, coefficient));
                sum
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
                let (right, mut product) = (right.into(), Poly::default());
                for ((a, x), (b, y)) in self.terms().flat_map(|left| right.terms().map(move |right| (left, right))) {
                    let mut monomial = [&a[..], &b[..]].concat();
                    monomial.sort();
                    product.add_term(monomial, x.saturating_mul(y));
                }
                product
            }
        }

        impl Neg for $left {
            type Output = Poly;

            fn neg(self) -> Poly {
                let mut negated: Poly = self.into();
                negated.0.values_mut().for_each(|coefficient| *coefficient = coefficient.saturating_neg());
                negated
            }
        }
    )*};
}
arithmetic!(Poly, &Poly);
