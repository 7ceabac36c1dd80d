//! Turns invariant polynomials and conditions back into C, computed in `long`.

use super::atom::{Atom, AtomKind};
use super::cond::Cond;
use super::poly::Poly;
use crate::ir::{BinaryOp, Expr, Type, UnaryOp};

fn literal(value: i128) -> Expr {
    Expr::number(value, if i32::try_from(value).is_ok() { Type::INT } else { Type::LONG })
}

impl Poly {
    /// An `int` where the value surely fits one, else a `long`. The polynomial must be invariant.
    pub fn to_expr(&self) -> Expr {
        let mut terms: Vec<_> = self.terms().collect();
        terms.sort_by_key(|(monomial, coefficient)| (*coefficient < 0, std::cmp::Reverse(monomial.len())));
        let mut sum: Option<Expr> = None;
        let is_single = terms.len() == 1;
        for (monomial, coefficient) in terms {
            let size = if sum.is_none() && monomial.is_empty() { coefficient } else { coefficient.abs() };
            let mut factors: Vec<Expr> = monomial.iter().map(Atom::to_expr).collect();
            if size != 1 || factors.is_empty() {
                factors.push(literal(size));
            }
            let is_plain = factors.len() == 1 && (sum.is_some() || (is_single && (coefficient > 0 || size < 0)));
            let first = factors.remove(0);
            let term = factors.into_iter().fold(if is_plain { first } else { first.cast(&Type::LONG) }, |a, b| a * b);
            sum = Some(match sum {
                Some(sum) => sum.apply(if coefficient < 0 { BinaryOp::Sub } else { BinaryOp::Add }, term),
                None if size == coefficient => term,
                None => Expr::unary(UnaryOp::Negate, term),
            });
        }
        sum.unwrap_or_else(|| 0.into())
    }

    /// The products whose size must be checked before [`Poly::to_expr`] can be trusted not to overflow.
    pub fn large_products(&self, found: &mut Vec<Vec<Expr>>) {
        for (monomial, coefficient) in self.terms() {
            for atom in monomial {
                atom.operands().into_iter().for_each(|operand| operand.large_products(found));
            }
            let (low, high) = Poly::term(monomial.clone(), coefficient).range();
            let is_bounded_by_operands = matches!(&monomial[..], [atom] if !matches!(atom.kind, AtomKind::Host(_)));
            if (low < -(1 << 56) || high > 1 << 56) && !(is_bounded_by_operands && coefficient.abs() <= 16) {
                let magnitude = |atom: &Atom| match &atom.kind {
                    AtomKind::Host(expr) => expr.clone(),
                    _ => atom.to_expr(),
                };
                let scale = (coefficient.abs() > 4).then(|| Expr::float(coefficient.abs() as f64, Type::DOUBLE));
                found.push(monomial.iter().map(magnitude).chain(scale).collect());
            }
        }
    }
}

impl Atom {
    fn to_expr(&self) -> Expr {
        let call = |name, a: &Poly, b: &Poly| Expr::intrinsic(name, vec![a.to_expr(), b.to_expr()], Type::LONG);
        let is_positive = |b: &Poly| b.as_constant().is_some_and(|b| b > 0);
        match &self.kind {
            AtomKind::Host(expr) if expr.ty.promoted() == Type::INT => expr.clone(),
            AtomKind::Host(expr) => expr.clone().cast(&Type::LONG),
            AtomKind::Floor(a, b) if is_positive(b) && a.range().0 >= 0 => a.to_expr() / b.to_expr(),
            AtomKind::Quotient(a, b) if is_positive(b) => a.to_expr() / b.to_expr(),
            AtomKind::Remainder(a, b) if is_positive(b) => a.to_expr() % b.to_expr(),
            AtomKind::Floor(a, b) => call("kernlift_floor", a, b),
            AtomKind::Quotient(a, b) => call("kernlift_quotient", a, b),
            AtomKind::Remainder(a, b) => call("kernlift_remainder", a, b),
            AtomKind::Min(a, b) => call("kernlift_min", a, b),
            AtomKind::Max(a, b) => call("kernlift_max", a, b),
            AtomKind::Select(cond, a, b) => Expr::select(cond.to_expr(), a.to_expr(), b.to_expr()),
            AtomKind::Counter | AtomKind::Unknown | AtomKind::Load(..) => {
                Expr::symbol("kernlift_internal_error_varying_value", Type::LONG)
            }
        }
    }
}

impl Cond {
    /// The condition must be invariant.
    pub fn to_expr(&self) -> Expr {
        let compare = |poly: &Poly, op: BinaryOp| {
            let negative = poly.terms().filter(|(_, coefficient)| *coefficient < 0);
            let right = negative.fold(Poly::default(), |sum, (monomial, c)| sum + Poly::term(monomial.clone(), -c));
            let left = poly + &right;
            let (op, right) = match op {
                BinaryOp::Ge if right.constant_part() > 0 => (BinaryOp::Gt, right - 1),
                _ => (op, right),
            };
            let (op, left, right) =
                if left.as_constant().is_some() { (op.mirrored(), right, left) } else { (op, left, right) };
            match (op, left.to_expr(), right.as_constant()) {
                (BinaryOp::Gt, flag, Some(0)) if left.range() == (0, 1) => flag,
                (BinaryOp::Le, flag, Some(0)) if left.range() == (0, 1) => !flag,
                (op, left, _) => Expr::binary(op, left, right.to_expr()),
            }
        };
        let join = |parts: &[Cond], op| parts.iter().map(Cond::to_expr).reduce(|a, b| a.apply(op, b));
        match self {
            Cond::Constant(holds) => i32::from(*holds).into(),
            Cond::NonNegative(poly) => compare(poly, BinaryOp::Ge),
            Cond::Zero(poly) => compare(poly, BinaryOp::Eq),
            Cond::NonZero(poly) => compare(poly, BinaryOp::Ne),
            Cond::All(parts) => join(parts, BinaryOp::And).unwrap_or_else(|| 1.into()),
            Cond::Any(parts) => join(parts, BinaryOp::Or).unwrap_or_else(|| 0.into()),
        }
    }
}
