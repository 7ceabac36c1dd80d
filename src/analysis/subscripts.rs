//! Recovers dimensions from flat offsets: `a[i * ld + j]` becomes row `i`, column `j`.
//!
//! Every split is an exact identity, so equal subscripts are always one element. The converse needs the strides to
//! keep rows apart, which is checked at run time. A poor guess here therefore costs speed and never correctness.

use std::collections::BTreeMap;

use super::atom::Atom;
use super::bounds::{Bounds, typical};
use super::cond::Cond;
use super::poly::{Monomial, Poly, gcd};
use super::trace::Trace;

/// One access's offset and size in bytes, and the conditions on the way to it.
pub struct Reach<'p> {
    pub offset: Poly,
    pub size: i128,
    pub path: &'p [Cond],
}

pub struct Shape {
    /// In units, the largest first as far as can be told. The last is 1.
    pub strides: Vec<Poly>,
    /// Bytes per unit.
    pub unit: i128,
    /// For each access, one subscript per stride.
    pub subscripts: Vec<Vec<Poly>>,
    /// For each access, how many units it spans.
    pub lengths: Vec<i128>,
}

impl Shape {
    pub fn flat(reaches: &[Reach]) -> Shape {
        let unit = reaches.iter().fold(0, |unit, reach| gcd(gcd(unit, reach.size), reach.offset.content())).max(1);
        Shape {
            strides: vec![1.into()],
            unit,
            subscripts: reaches
                .iter()
                .map(|reach| vec![reach.offset.divide_exactly(unit).unwrap_or_default()])
                .collect(),
            lengths: reaches.iter().map(|reach| reach.size / unit).collect(),
        }
    }

    pub fn recover(reaches: &[Reach]) -> Shape {
        let mut shape = Shape::flat(reaches);
        while shape.strides.len() < 6
            && let Some(stride) = shape.next_stride()
        {
            shape.split_off(stride);
        }
        shape
    }

    /// The (count, stride) of each dimension in which the accesses spread.
    pub fn axes(&self, trace: &Trace, reaches: &[Reach]) -> Vec<(Poly, Poly)> {
        let symbols = &trace.symbols;
        let axis = |(dimension, stride): (usize, &Poly)| {
            let ends = reaches.iter().enumerate().map(|(at, reach)| {
                let (bounds, subscript) = (Bounds::new(symbols, reach.path), &self.subscripts[at][dimension]);
                let length = if dimension + 1 == self.strides.len() { self.lengths[at] } else { 1 };
                (bounds.lower(subscript), bounds.upper(subscript) + length)
            });
            let (first, end) =
                ends.reduce(|a, b| (symbols.min(&a.0, &b.0), symbols.max(&a.1, &b.1))).unwrap_or_default();
            (end - first, stride.clone())
        };
        self.strides.iter().enumerate().map(axis).collect()
    }

    /// The largest stride that is left in the last subscripts.
    fn next_stride(&self) -> Option<Poly> {
        let rests: Vec<BTreeMap<Monomial, Poly>> =
            self.subscripts.iter().filter_map(|all| all.last().map(slopes)).collect();
        let all = || rests.iter().flat_map(BTreeMap::values);
        let degree = |slope: &Poly| slope.leading().map_or(0, |(monomial, _)| monomial.len());
        // The diagonal's `n + 1` gives way to a plain `n`.
        if let Some(slope) = all()
            .filter(|slope| degree(slope) > 0)
            .min_by_key(|slope| (std::cmp::Reverse(degree(slope)), slope.terms().count()))
        {
            let (lead, sign) = slope.leading().map(|(lead, coefficient)| (lead, coefficient.signum()))?;
            let primitive = slope.divide_exactly(slope.content() * sign)?;
            let multiple =
                all().fold(0, |multiple, other| gcd(multiple, other.coefficient(lead) / primitive.coefficient(lead)));
            return Some(primitive * multiple).filter(|stride| !self.strides.contains(stride));
        }
        // A constant is a stride only if one access also moves in much smaller steps, as rows of a fixed length do.
        let sizes = |slopes: &BTreeMap<Monomial, Poly>| {
            slopes.values().map(|slope| slope.constant_part().abs()).collect::<Vec<_>>()
        };
        let rows = rests.iter().map(sizes).filter_map(|sizes| {
            let (least, most) = (*sizes.iter().min()?, *sizes.iter().max()?);
            (most >= 8 * least).then_some(most)
        });
        let largest = rows.max()?;
        let votes = |size: &i128| all().filter(|slope| slope.constant_part().abs() == *size).count();
        let stride = [largest + 1, largest - 1, largest].into_iter().max_by_key(votes)?;
        Some(Poly::from(stride)).filter(|stride| !self.strides.contains(stride))
    }

    fn split_off(&mut self, stride: Poly) {
        for subscripts in &mut self.subscripts {
            let offset = subscripts.pop().unwrap_or_default();
            let row = match stride.as_constant() {
                Some(size) => constant_rows(&offset, size),
                None => {
                    // `a[(i + 1) * n - 1]` is the end of row `i`, not a column before row `i + 1`.
                    let (row, column) = offset.divide(&stride);
                    let (column, whole) = (typical(&column), row.constant_part());
                    row - i128::from(column < 0 && whole > 0) + i128::from(column >= typical(&stride) && whole < 0)
                }
            };
            subscripts.extend([row.clone(), offset - row * &stride]);
        }
        self.strides.insert(self.strides.len() - 1, stride);
    }
}

/// The invariant factor of each product of varying atoms.
fn slopes(offset: &Poly) -> BTreeMap<Monomial, Poly> {
    let mut slopes: BTreeMap<Monomial, Poly> = BTreeMap::new();
    for (monomial, coefficient) in offset.terms() {
        let (fixed, varying): (Vec<_>, Vec<_>) = monomial.iter().cloned().partition(Atom::is_invariant);
        if !varying.is_empty() {
            let slope = slopes.entry(varying).or_default();
            *slope = &*slope + Poly::term(fixed, coefficient);
        }
    }
    slopes
}

fn constant_rows(offset: &Poly, size: i128) -> Poly {
    let nearest = |value: i128| (value + size / 8).div_euclid(size);
    let variable = offset.terms().filter(|(monomial, _)| !monomial.is_empty());
    let row = variable
        .fold(Poly::default(), |row, (monomial, c)| row + Poly::term(monomial.clone(), c.signum() * nearest(c.abs())));
    // A column that counts upward may start a little below 0, as `j - 1` does.
    let rises = (offset - &row * size).terms().any(|(monomial, coefficient)| !monomial.is_empty() && coefficient > 0);
    let constant = offset.constant_part();
    row + if rises { nearest(constant) } else { constant.div_euclid(size) }
}

impl Poly {
    /// The condition under which it is 0 in every iteration.
    pub fn vanishes(&self) -> Option<Cond> {
        let slopes = slopes(self);
        let fixed =
            slopes.iter().fold(self.clone(), |rest, (monomial, slope)| rest - slope * Poly::term(monomial.clone(), 1));
        self.is_known().then(|| Cond::all(slopes.into_values().chain([fixed]).map(Cond::zero)))
    }
}
