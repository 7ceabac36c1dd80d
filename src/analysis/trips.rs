//! Finds how many times a counted loop runs.

use super::atom::{Atom, Symbols};
use super::cond::Cond;
use super::poly::Poly;
use crate::ir::{BinaryOp, Counted, Expr, ExprKind, Type};

pub struct Count {
    /// Below 1 means none.
    pub trips: Poly,
    pub needs: Vec<Cond>,
    /// False if the test has further parts, which may end the loop sooner.
    pub is_whole_test: bool,
}

/// The first iteration at which `test` fails.
pub fn solve(symbols: &Symbols, test: &Cond, counter: &Atom) -> Option<Count> {
    let (mut limits, mut needs, mut gates, mut is_whole_test) = (Vec::new(), Vec::new(), Vec::new(), true);
    for part in test.clone().conjuncts() {
        let line = part.polys().first().and_then(|poly| poly.linear_in(counter));
        match (&part, line) {
            _ if part.varies() & counter.varies == 0 => gates.push(part),
            (Cond::NonNegative(_), Some((slope, room))) if slope.range().0 < 0 => {
                needs.push(Cond::positive(&-&slope));
                limits.push(symbols.floor(&(room - &slope), &-slope));
            }
            (Cond::NonZero(_), Some((slope, gap))) if slope.as_constant().is_some() => {
                let step = slope.constant_part();
                let (gap, step) = (gap * -step.signum(), Poly::from(step.abs()));
                needs.extend([Cond::non_negative(gap.clone()), Cond::zero(symbols.remainder(&gap, &step))]);
                limits.push(symbols.floor(&gap, &step));
            }
            _ => is_whole_test = false,
        }
    }
    let is_never = gates.contains(&Cond::Constant(false));
    let trips = limits.into_iter().reduce(|a, b| symbols.min(&a, &b)).or(is_never.then(Poly::default))?;
    Some(Count { trips: symbols.select(&Cond::all(gates), &trips, &Poly::default()), needs, is_whole_test })
}

/// The trip count in terms of the variables just before the loop, for a loop that a trace has found to be counted.
pub fn trip_count(counted: &Counted) -> Option<Expr> {
    let symbols = Symbols::default();
    let counter = symbols.counter(1);
    let step = polynomial(&counted.step, &symbols, None)? * if counted.down { -1 } else { 1 };
    let value = polynomial(&counted.start, &symbols, None)? + step * &counter;
    let test = condition(&counted.test, &symbols, (counted, &value))?;
    let mut trips = solve(&symbols, &test, &counter).filter(|count| count.is_whole_test)?.trips;
    // A count is a `long`, in which an unsigned start or bound that has wrapped around is negative.
    let is_wide = |part: &Expr| part.ty.as_int().is_some_and(|int| int.range().1 > i64::MAX.into());
    let limits: Vec<Count> = test.conjuncts().iter().filter_map(|part| solve(&symbols, part, &counter)).collect();
    let is_plain = counted.start.as_int().is_some() && !counted.down && limits.len() < 2;
    let may_wrap = !is_plain && counted.test.any(&is_wide);
    if may_wrap && limits.len() > 1 {
        let far = |trips: &Poly| symbols.select(&Cond::positive(trips), trips, &i128::from(i64::MAX).into());
        trips = limits.iter().map(|limit| far(&limit.trips)).reduce(|a, b| symbols.min(&a, &b))?;
    }
    // A step may be anything where the loop does not run.
    let needs_test = may_wrap || counted.step.as_int().is_none();
    Some(if needs_test { Expr::select(counted.first_test(), trips.to_expr(), 0.into()) } else { trips.to_expr() })
}

fn condition(test: &Expr, symbols: &Symbols, counter: (&Counted, &Poly)) -> Option<Cond> {
    let value = |expr| polynomial(expr, symbols, Some(counter));
    match &test.kind {
        ExprKind::Binary(BinaryOp::And, a, b) => {
            Some(Cond::all([condition(a, symbols, counter)?, condition(b, symbols, counter)?]))
        }
        _ if !test.mentions(&counter.0.counter) => Some(Cond::positive(&symbols.host(!!test.clone(), (0, 1)))),
        ExprKind::Binary(op, a, b) if op.is_comparison() => Some(Cond::comparing(*op, value(a)? - value(b)?)),
        _ => Some(Cond::comparing(BinaryOp::Ne, value(test)?)),
    }
}

/// Whatever does not hold the counter is one opaque value, unless it is plain signed arithmetic.
fn polynomial(expr: &Expr, symbols: &Symbols, counter: Option<(&Counted, &Poly)>) -> Option<Poly> {
    let int = expr.ty.as_int()?;
    let holds_counter = counter.is_some_and(|(counted, _)| expr.mentions(&counted.counter));
    let of = |operand| polynomial(operand, symbols, counter);
    let widens = |from: &Type| {
        from.as_int().is_some_and(|from| from.range().0 >= int.range().0 && from.range().1 <= int.range().1)
    };
    match &expr.kind {
        ExprKind::Int(value) => Some((*value).into()),
        ExprKind::Var(_) if holds_counter => counter.map(|(_, value)| value.clone()),
        ExprKind::Cast(inner) if holds_counter || widens(&inner.ty) => of(inner),
        ExprKind::Binary(op, a, b) if holds_counter || (int.is_signed() && b.as_int().is_some()) => match op {
            BinaryOp::Add => Some(of(a)? + of(b)?),
            BinaryOp::Sub => Some(of(a)? - of(b)?),
            BinaryOp::Mul => Some(of(a)? * of(b)?),
            _ => (!holds_counter).then(|| symbols.host(expr.clone(), int.range())),
        },
        _ => (!holds_counter).then(|| symbols.host(expr.clone(), int.range())),
    }
}
