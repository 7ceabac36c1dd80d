//! Turns what analyses assume into tests for the launcher. None of them can overflow or fault.

use super::cond::Cond;
use super::poly::Poly;
use crate::ir::{Expr, ExprKind, Type};

#[derive(Clone, Debug, PartialEq)]
pub struct Check {
    pub holds: Expr,
    /// What it means if it does not.
    pub otherwise: String,
}

/// All host arithmetic on sizes passes through here, so that its range is checked before it is evaluated.
#[derive(Clone, Debug, Default)]
pub struct Checks {
    products: Vec<Vec<Expr>>,
    checks: Vec<Check>,
}

fn list(name: &'static str, element: Type, items: Vec<Expr>) -> Expr {
    let count = Expr::from(items.len() as i32);
    let ty = element.array(items.len() as u64);
    Expr::intrinsic(name, vec![count, Expr::new(ExprKind::Aggregate(items), ty)], Type::INT)
}

impl Checks {
    pub fn value(&mut self, poly: &Poly) -> Expr {
        poly.large_products(&mut self.products);
        poly.to_expr()
    }

    pub fn condition(&mut self, cond: &Cond) -> Expr {
        cond.polys().into_iter().for_each(|poly| poly.large_products(&mut self.products));
        cond.to_expr()
    }

    /// A `kernlift_axis`.
    pub fn axis(&mut self, count: &Poly, stride: &Poly) -> Expr {
        Expr::new(ExprKind::Aggregate(vec![self.value(count), self.value(stride)]), Type::Named("kernlift_axis"))
    }

    pub fn require(&mut self, cond: &Cond, otherwise: impl Into<String>) {
        if *cond != Cond::TRUE {
            let holds = self.condition(cond);
            self.push(Check { holds, otherwise: otherwise.into() });
        }
    }

    /// Where `when` holds, different subscripts along these (count, stride) axes must reach different elements.
    pub fn require_distinct(&mut self, when: &Cond, axes: &[(Poly, Poly)], array: &str) {
        let axes = axes.iter().map(|(count, stride)| self.axis(count, stride)).collect();
        let holds = self.condition(&when.negated()).or(list("kernlift_distinct", Type::Named("kernlift_axis"), axes));
        self.push(Check { holds, otherwise: format!("the strides of {array} make its elements overlap") });
    }

    pub fn extend(&mut self, other: Checks) {
        self.products.extend(other.products);
        other.checks.into_iter().for_each(|check| self.push(check));
    }

    /// Checks that pass if either set does.
    pub fn or(self, other: Checks) -> Checks {
        let Some(otherwise) = self.checks.first().map(|check| check.otherwise.clone()) else { return self };
        let mut either = Checks::default();
        let holds = either.absorb(self).or(either.absorb(other));
        either.push(Check { holds, otherwise });
        either
    }

    /// One condition for what `other` requires. The range of its arithmetic becomes a check of this set's.
    pub fn absorb(&mut self, other: Checks) -> Expr {
        self.products.extend(other.products);
        other
            .checks
            .into_iter()
            .filter(|check| !self.checks.contains(check))
            .fold(1.into(), |all, check| all.and(check.holds))
    }

    /// The checks, in the order in which they must run.
    pub fn ordered(&self) -> Vec<Check> {
        let is_within = |a: &[Expr], b: &[Expr]| {
            a.iter().all(|x| a.iter().filter(|y| *y == x).count() <= b.iter().filter(|y| *y == x).count())
        };
        let is_plain = |product: &[Expr]| product.iter().all(|factor| factor.operands().is_empty());
        let mut products: Vec<&Vec<Expr>> = Vec::new();
        // A product of variables can stand for any part of it. Other factors are arithmetic that earlier checks guard.
        for product in &self.products {
            let covers =
                |other: &Vec<Expr>| is_plain(other) && other.len() > product.len() && is_within(product, other);
            if !self.products.iter().any(covers) && !products.iter().any(|kept| is_within(product, kept)) {
                products.push(product);
            }
        }
        products.sort_by_key(|product| !is_plain(product));
        let modest = products.into_iter().map(|product| {
            list(
                "kernlift_modest",
                Type::DOUBLE,
                product.iter().map(|factor| factor.clone().cast(&Type::DOUBLE)).collect(),
            )
        });
        let sizes =
            modest.reduce(Expr::and).map(|holds| Check { holds, otherwise: "the sizes are too large to check".into() });
        sizes.into_iter().chain(self.checks.iter().cloned()).collect()
    }

    fn push(&mut self, check: Check) {
        if !self.checks.iter().any(|known| known.holds == check.holds) {
            self.checks.push(check);
        }
    }
}
