//! Recovers dimensions from flat offsets: `a[i * ld + j]` becomes row `i`, column `j`.
//!
//! Every split is an exact identity, so equal subscripts are always one element. The converse needs the strides to
//! keep rows apart, which is checked at run time. A poor guess here therefore costs speed and never correctness.

use std::collections::{BTreeMap, BTreeSet};

use super::atom::Atom;
use super::bounds::{Bounds, typical};
use super::cond::Cond;
use super::poly::{Monomial, Poly, gcd};
use super::trace::{Access, Trace};
use crate::ir::{BinaryOp, Expr, ExprKind, Type};

/// The invariant factor of each product of varying atoms.
type Slopes = BTreeMap<Monomial, Poly>;

const MOST_DIMENSIONS: usize = 6;

/// One access's offset and size in bytes, and the conditions on the way to it.
pub struct Reach<'p> {
    pub offset: Poly,
    pub size: i128,
    pub path: &'p [Cond],
    pub place: &'p Expr,
}

impl<'p> Reach<'p> {
    pub fn of(access: &'p Access) -> Reach<'p> {
        Reach { offset: access.offset.clone(), size: access.size, path: &access.path, place: access.place }
    }

    /// The bytes in each row that the source names: by an array's type, or by a constant factor in a subscript.
    fn row_sizes(&self) -> Vec<i128> {
        let mut sizes = self.declared_rows();
        self.place.each(&mut |part| {
            if let ExprKind::Binary(BinaryOp::Mul, a, b) = &part.kind {
                sizes.extend(a.as_int().or(b.as_int()).map(|factor| factor * self.size))
            }
        });
        sizes
    }

    fn declared_rows(&self) -> Vec<i128> {
        let mut sizes = Vec::new();
        self.place.each(&mut |part| {
            if matches!((&part.kind, &part.ty), (ExprKind::Index(..), Type::Array(..))) {
                sizes.extend(part.ty.size().map(i128::from))
            }
        });
        sizes
    }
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
        let mut shape = Shape::by_run_time_strides(reaches);
        if shape.strides.len() == 1 {
            if let Some(declared) = Shape::flat(reaches).by_declared_rows(reaches) {
                return declared;
            }
            let unit = shape.unit;
            let named: Vec<i128> = reaches
                .iter()
                .flat_map(Reach::row_sizes)
                .filter(|size| size % unit == 0)
                .map(|size| size / unit)
                .collect();
            shape.split_all(|rests| Shape::named_stride(rests, &named).or_else(|| Shape::next_constant_stride(rests)));
        }
        shape
    }

    /// Splits by the rows of the array's type if the accesses lie in different ones, as `a[1][k]` and `a[2][k]` do, or
    /// at a run-time distance, as `a[j][p]` and `a[j][q]` do. No loop's step need show those rows.
    fn by_declared_rows(mut self, reaches: &[Reach]) -> Option<Shape> {
        let mut rows = reaches.first()?.declared_rows();
        rows.retain(|row| *row > self.unit && row % self.unit == 0);
        rows.retain(|row| reaches.iter().all(|reach| reach.declared_rows().contains(row)));
        rows.sort_by_key(|row| -row);
        rows.dedup();
        let mut is_needed = self.plane_stride().is_some();
        for row in rows.into_iter().take(MOST_DIMENSIONS - 1) {
            let row = row / self.unit;
            let own: BTreeSet<Poly> =
                self.subscripts.iter().filter_map(|all| Some(constant_rows(all.last()?, row))).collect();
            is_needed |= own.len() > 1;
            if own.len() > 1 || !own.iter().all(Poly::is_invariant) {
                self.split_off(row.into());
            }
        }
        (is_needed && self.strides.len() > 1).then_some(self)
    }

    /// Only the dimensions without which the offsets are not affine.
    pub fn by_run_time_strides(reaches: &[Reach]) -> Shape {
        let mut shape = Shape::flat(reaches);
        shape.split_all(Shape::next_run_time_stride);
        shape
    }

    fn split_all(&mut self, next: impl Fn(&[Slopes]) -> Option<Poly>) {
        while self.strides.len() < MOST_DIMENSIONS {
            let rests: Vec<Slopes> = self.subscripts.iter().filter_map(|all| all.last().map(slopes)).collect();
            let Some(stride) = next(&rests).filter(|stride| !self.strides.contains(stride)) else { return };
            self.split_off(stride);
        }
    }

    /// The run-time distance between accesses that walk along rows alike.
    pub fn plane_stride(&self) -> Option<Poly> {
        // For each way of walking, the first access that has it.
        let mut firsts = BTreeMap::new();
        let columns = self.subscripts.iter().filter_map(|all| all.last()).filter(|column| !column.is_invariant());
        let gaps = columns.enumerate().filter_map(|(at, column)| {
            let (at, first) = *firsts.entry(column.fixed_and_varying().1).or_insert((at, column));
            first.gap(column).is_none().then(|| (at, first - column))
        });
        let (_, gap) = gaps.min_by_key(|(at, _)| *at)?;
        let gap = &gap - gap.constant_part();
        gap.divide_exactly(gap.content() * gap.leading()?.1.signum()).filter(|stride| !self.strides.contains(stride))
    }

    pub fn split_planes(&mut self, stride: Poly) {
        for subscripts in &mut self.subscripts {
            let offset = subscripts.pop().unwrap_or_default();
            let plane = offset.divide(&stride).0.constant_part();
            subscripts.extend([plane.into(), offset - &stride * plane]);
        }
        self.strides.insert(self.strides.len() - 1, stride);
    }

    /// The shape of the first access alone, without the dimensions that it does not use.
    pub fn first(mut self) -> Shape {
        self.subscripts.truncate(1);
        for dimension in (0..self.strides.len() - 1).rev() {
            if self.subscripts[0][dimension].is_zero() {
                self.subscripts[0].remove(dimension);
                self.strides.remove(dimension);
            }
        }
        self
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
            let (first, end) = symbols.hull(ends);
            (end - first, stride.clone())
        };
        self.strides.iter().enumerate().map(axis).collect()
    }

    fn next_run_time_stride(rests: &[Slopes]) -> Option<Poly> {
        let all = || rests.iter().flat_map(BTreeMap::values);
        let degree = |slope: &Poly| slope.leading().map_or(0, |(monomial, _)| monomial.len());
        // The largest first; and the diagonal's `n + 1` gives way to a plain `n`.
        let slope = all()
            .filter(|slope| degree(slope) > 0)
            .min_by_key(|slope| (std::cmp::Reverse(degree(slope)), slope.terms().count()))?;
        let (lead, coefficient) = slope.leading()?;
        let primitive = slope.divide_exactly(slope.content() * coefficient.signum())?;
        let multiple =
            all().fold(0, |multiple, other| gcd(multiple, other.coefficient(lead) / primitive.coefficient(lead)));
        Some(primitive * multiple)
    }

    /// The length of the source's rows, if the largest step goes along a diagonal of them.
    fn named_stride(rests: &[Slopes], named: &[i128]) -> Option<Poly> {
        let steps = || rests.iter().flat_map(BTreeMap::values).map(|slope| slope.constant_part().abs());
        let largest = steps().max()?;
        let row = named.iter().copied().filter(|row| *row > 16 && (row - largest).abs() <= 2).max()?;
        steps().any(|step| step != row).then(|| row.into())
    }

    /// A constant is a stride only if one access also moves in much smaller steps, as along rows of a fixed length.
    fn next_constant_stride(rests: &[Slopes]) -> Option<Poly> {
        let sizes = |slopes: &Slopes| slopes.values().map(|slope| slope.constant_part().abs()).collect::<Vec<_>>();
        let rows = rests.iter().map(sizes).filter_map(|sizes| {
            let (least, most) = (*sizes.iter().min()?, *sizes.iter().max()?);
            let is_diagonal = sizes.contains(&(most - 1)) && most > 16;
            (most >= 8 * least || is_diagonal).then_some(most)
        });
        let largest = rows.max()?;
        // An inner loop steps by a row; an outer one that also shifts the columns steps by one more or less.
        let innermost = |size: &i128| {
            let steps = rests.iter().flatten().filter(|(_, slope)| slope.constant_part().abs() == *size);
            steps.map(|(monomial, _)| monomial.iter().map(|atom| atom.varies).max()).max()
        };
        let has_both = rests.iter().map(sizes).any(|sizes| sizes.contains(&largest) && sizes.contains(&(largest - 1)));
        let candidates = [largest + 1, largest - 1, largest].into_iter();
        match has_both {
            true => candidates.max_by_key(innermost),
            false => candidates.filter(|size| innermost(size).is_some()).min(),
        }
        .map(Poly::from)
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

fn slopes(offset: &Poly) -> Slopes {
    let mut slopes = Slopes::new();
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
    // A column that counts upward may start a little below 0, as `j - 1` does, and `n - 3` further below.
    let column = offset - &row * size;
    let rising = column.terms().filter(|(monomial, coefficient)| !monomial.is_empty() && *coefficient > 0);
    let steepest = rising.max_by_key(|(monomial, c)| (*c, !monomial.iter().all(Atom::is_invariant)));
    let below = steepest.map_or(0, |(monomial, _)| size / if monomial.iter().all(Atom::is_invariant) { 2 } else { 8 });
    row + (offset.constant_part() + below).div_euclid(size)
}

impl Poly {
    /// The condition under which it is 0 in every iteration.
    pub fn vanishes(&self) -> Option<Cond> {
        let slopes = slopes(self);
        let fixed =
            slopes.iter().fold(self.clone(), |rest, (monomial, slope)| rest - slope * Poly::term(monomial.clone(), 1));
        let is_zero = |poly: Poly| Cond::zero(poly.divide_exactly(poly.content()).unwrap_or_default());
        self.is_known().then(|| Cond::all(slopes.into_values().chain([fixed]).map(is_zero)))
    }
}
