//! The test of a counted loop, as comparisons of its counter.

use crate::ir::{BinaryOp, Expr, ExprKind, IntType, Type, Var};
use crate::normalise::fold::uncast;

/// Applies `change` to each operand of the `&&`s that make up `test`.
pub fn each_condition(test: &mut Expr, change: &mut impl FnMut(&mut Expr)) {
    match &mut test.kind {
        ExprKind::Binary(BinaryOp::And, a, b) => [a, b].into_iter().for_each(|part| each_condition(part, change)),
        _ => change(test),
    }
}

/// Whether the value is computed from the counter, and not merely loaded with it.
fn follows(value: &Expr, counter: &Var) -> bool {
    match &value.kind {
        ExprKind::Var(var) => var == counter,
        ExprKind::Index(..) | ExprKind::Field(..) | ExprKind::AddressOf(_) => false,
        _ => value.operands().into_iter().any(|operand| follows(operand, counter)),
    }
}

/// Writes the condition as a comparison, and returns whether it is one that bounds the counter.
/// `ends_at_zero` says that a counter that differs from 0 is above it.
pub fn tidy(condition: &mut Expr, counter: &Var, ends_at_zero: bool) -> bool {
    let is_counter = |value: &Expr| match &value.kind {
        ExprKind::Cast(inner) => inner.as_var() == Some(counter) && value.ty == counter.ty.promoted(),
        _ => value.as_var() == Some(counter),
    };
    let span = condition.span;
    if !matches!(condition.kind, ExprKind::Binary(op, ..) if op.is_comparison()) && follows(condition, counter) {
        *condition = condition.clone().differs(0).at(span);
    }
    let ExprKind::Binary(op, left, right) = &condition.kind else { return false };
    let cannot_wrap = left.ty == counter.ty && left.ty.as_int().is_some_and(IntType::is_signed);
    let is_above_zero = match (op, right.as_int()) {
        (BinaryOp::Ne, Some(0)) => ends_at_zero && is_counter(left),
        (BinaryOp::Ge, Some(0)) => cannot_wrap && **left == counter.get() - 1,
        _ => false,
    };
    let bounds = op.is_comparison() && (follows(left, counter) || follows(right, counter));
    if is_above_zero {
        *condition = counter.get().above(0).at(span);
    }
    bounds
}

/// The pointer that `pointer` is an offset from, and the offset.
fn parts(pointer: &Expr) -> (Expr, Expr) {
    let pointer = uncast(pointer);
    if let ExprKind::AddressOf(place) = &pointer.kind
        && let ExprKind::Index(base, index) = &place.kind
    {
        let (base, offset) = if base.ty.is_pointer() { parts(base) } else { ((**base).clone().offset(0), 0.into()) };
        return (base, offset + (**index).clone().cast(&Type::LONG));
    }
    (pointer.clone(), Expr::number(0, Type::LONG))
}

/// Turns a comparison of `first + offset` with another pointer into one of `offset`. `resolve` gives a bound's value.
pub fn compare_offsets(condition: &mut Expr, first: &Expr, counter: &Var, resolve: &impl Fn(&Expr) -> Expr) {
    let ExprKind::Binary(op, left, right) = &condition.kind else { return };
    let (op, moving, bound) = if left.mentions(counter) { (*op, left, right) } else { (op.mirrored(), right, left) };
    let ((base, offset), same_type) = (parts(moving), |pointer: &Expr| pointer.ty.element() == first.ty.element());
    if !op.is_comparison() || !same_type(moving) || !same_type(bound) || base != parts(first).0 {
        return;
    }
    if bound.mentions(counter) || bound.as_int().is_some() {
        return;
    }
    let (bound_base, bound_offset) = parts(&resolve(uncast(bound)));
    let (first_offset, distance) =
        (parts(first).1, ExprKind::Distance(uncast(bound).clone().into(), uncast(first).clone().into()));
    let limit =
        if bound_base == base { difference(bound_offset, &first_offset) } else { Expr::new(distance, Type::LONG) };
    *condition = difference(offset, &first_offset).apply(op, limit).at(condition.span);
}

/// `sum - first`, without `first` if the sum starts with it.
fn difference(sum: Expr, first: &Expr) -> Expr {
    fn rest(sum: &Expr, first: &Expr) -> Option<Expr> {
        match &sum.kind {
            _ if sum == first => Some(Expr::number(0, Type::LONG)),
            ExprKind::Binary(BinaryOp::Add, left, right) => Some(rest(left, first)? + &**right),
            _ => None,
        }
    }
    rest(&sum, first).unwrap_or_else(|| sum - first)
}
