//! Loops that count up by one, and the subscripts that follow their counters.

use crate::ir::{BinaryOp, Expr, ExprKind, Loop, Stmt, StmtKind, Type, Var};

/// `for (; counter < end; counter++)`, perhaps with more conditions after `&&`.
pub struct Counter {
    pub var: Var,
    /// The first value that the test refuses.
    pub end: Expr,
}

/// Whether a statement itself gives the variable a value.
pub fn assigned(stmt: &Stmt) -> Option<&Var> {
    match &stmt.kind {
        StmtKind::Assign(place, _) => place.as_var(),
        StmtKind::Call { result, .. } => result.as_ref(),
        _ => stmt.declared(),
    }
}

/// Without conversions to the width of an address.
fn widened(expr: &Expr) -> &Expr {
    match &expr.kind {
        ExprKind::Cast(inner) if inner.ty.is_int() && expr.ty.size() == Some(8) && expr.ty.is_int() => widened(inner),
        _ => expr,
    }
}

pub fn counter(repeat: &Loop) -> Option<Counter> {
    let mut test = repeat.test.as_ref().filter(|_| !repeat.body_first)?;
    while let ExprKind::Binary(BinaryOp::And, first, _) = &test.kind {
        test = first;
    }
    let ExprKind::Binary(op @ (BinaryOp::Lt | BinaryOp::Le), left, bound) = &test.kind else { return None };
    let var =
        widened(left).as_var().filter(|var| var.ty.is_int() && var.ty.size() >= Some(4) && !bound.mentions(var))?;
    let changes = |stmt: &&Stmt| stmt.any(&|inner| assigned(inner) == Some(var));
    let [Stmt { kind: StmtKind::Assign(_, next), .. }] = repeat.step.iter().filter(changes).collect::<Vec<_>>()[..]
    else {
        return None;
    };
    let is_increment = matches!(&next.kind, ExprKind::Binary(BinaryOp::Add, old, one) if old.as_var() == Some(var) && one.as_int() == Some(1));
    let bound = (**bound).clone();
    let end = if *op == BinaryOp::Le { bound.cast(&Type::LONG).apply(BinaryOp::Add, 1) } else { bound };
    (is_increment && !repeat.body.iter().any(|stmt| changes(&stmt))).then(|| Counter { var: var.clone(), end })
}

/// The values of one loop's counter.
pub struct Sweep {
    pub counter: Var,
    pub first: Expr,
    pub end: Expr,
}

impl Sweep {
    /// The last value less the first, as a `long`.
    fn width(&self) -> Expr {
        let end = self.end.clone().cast(&Type::LONG);
        match self.first.as_int() {
            Some(first) => plus(end, -first - 1),
            None => plus(end.apply(BinaryOp::Sub, self.first.clone().cast(&Type::LONG)), -1),
        }
    }

    /// Whether a value is positive whenever the loop runs, as `n` is in `for (i = 1; i < n - 1; i++)`.
    fn shows_positive(&self, value: &Expr) -> bool {
        let mut end = widened(&self.end);
        if let ExprKind::Binary(BinaryOp::Sub, whole, less) = &end.kind
            && less.as_int() >= Some(0)
        {
            end = widened(whole);
        }
        self.first.as_int() >= Some(0) && end == widened(value)
    }
}

/// A `long` plus a constant, with one constant at most.
pub fn plus(value: Expr, constant: i128) -> Expr {
    let number = |value: i128| Expr::number(value, Type::LONG);
    let is_signed = widened(&value).ty.as_int().is_some_and(|int| int.is_signed());
    match &widened(&value).kind {
        ExprKind::Binary(op @ (BinaryOp::Add | BinaryOp::Sub), rest, last) if is_signed && last.as_int().is_some() => {
            let last = last.as_int().unwrap_or_default();
            plus((**rest).clone().cast(&Type::LONG), constant + if *op == BinaryOp::Add { last } else { -last })
        }
        _ if constant < 0 => value.apply(BinaryOp::Sub, number(-constant)),
        _ => value.apply(BinaryOp::Add, number(constant)),
    }
}

/// How far a subscript rises above its first value, if it never falls while the counters rise.
pub fn rise(index: &Expr, sweeps: &[Sweep]) -> Option<Expr> {
    let varies = |expr: &Expr| sweeps.iter().any(|sweep| expr.mentions(&sweep.counter));
    let is_positive = |factor: &Expr| {
        !varies(factor) && (factor.as_int() > Some(0) || sweeps.iter().any(|sweep| sweep.shows_positive(factor)))
    };
    let scaled =
        |term: &Expr, factor: &Expr| Some(rise(term, sweeps)?.apply(BinaryOp::Mul, factor.clone().cast(&Type::LONG)));
    let index = widened(index);
    match &index.kind {
        _ if !varies(index) => Some(Expr::number(0, Type::LONG)),
        ExprKind::Var(var) => sweeps.iter().find(|sweep| sweep.counter == *var).map(Sweep::width),
        ExprKind::Binary(BinaryOp::Add, left, right) => {
            let (left, right) = (rise(left, sweeps)?, rise(right, sweeps)?);
            Some(match &right.kind {
                ExprKind::Binary(BinaryOp::Sub, whole, less) => {
                    left.apply(BinaryOp::Add, (**whole).clone()).apply(BinaryOp::Sub, (**less).clone())
                }
                _ => left.apply(BinaryOp::Add, right),
            })
        }
        // Under a condition, `i - 1u` may have a first value that wraps and is never used.
        ExprKind::Binary(BinaryOp::Sub, left, right) if !varies(right) && index.ty != Type::UINT => rise(left, sweeps),
        ExprKind::Binary(BinaryOp::Mul, term, factor) if is_positive(factor) => scaled(term, factor),
        ExprKind::Binary(BinaryOp::Mul, factor, term) if is_positive(factor) => scaled(term, factor),
        _ => None,
    }
}

/// The expression for one value of a variable.
pub fn with_value(expr: &Expr, var: &Var, value: &Expr) -> Expr {
    let mut result = expr.clone();
    result.rewrite(&mut |part| match &part.kind {
        ExprKind::Var(named) if named == var => *part = value.clone(),
        ExprKind::Cast(inner) if inner.as_int().is_some() => *part = (**inner).clone().cast(&part.ty),
        ExprKind::Binary(BinaryOp::Mul, left, right)
            if part.ty.is_int() && [left, right].iter().any(|factor| factor.as_int() == Some(0)) =>
        {
            *part = Expr::number(0, part.ty.clone());
        }
        ExprKind::Binary(op @ (BinaryOp::Add | BinaryOp::Sub | BinaryOp::Mul), left, right) if part.ty.is_int() => {
            *part = (**left).clone().apply(*op, (**right).clone());
        }
        _ => {}
    });
    result
}
