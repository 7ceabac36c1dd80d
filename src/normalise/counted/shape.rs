//! Splits a loop around the statement that steps a variable of its test.

use crate::ir::{BinaryOp, Expr, ExprKind, Jump, Loop, Stmt, StmtKind, Type, UnaryOp, Var, escaping_jumps};
use crate::ir::{always_jumps, rewrite_escaping_jumps};
use crate::normalise::copy::{Values, fresh_copy, substituted};

/// `var += amount`, or `-=`, on an integer or a pointer.
pub struct Step {
    pub var: Var,
    pub amount: Expr,
    pub down: bool,
}

/// Each iteration runs `test`, `body`, `before`, the step and `after`, in this order.
pub struct Shape {
    pub step: Step,
    /// In the variable's value before the step.
    pub test: Expr,
    /// If the step is in the header of a `for`, the loop's body: `continue` goes to its end.
    pub body: Option<Vec<Stmt>>,
    pub before: Vec<Stmt>,
    pub after: Vec<Stmt>,
    /// The step is part of the test, so it also happens when that fails.
    pub steps_in_test: bool,
}

impl Step {
    /// What the step makes of `value`.
    pub fn applied(&self, value: Expr) -> Expr {
        let ty = value.ty.clone();
        match (ty.is_pointer(), self.down) {
            (true, false) => value.offset(&self.amount),
            (true, true) => value.offset(Expr::unary(UnaryOp::Negate, self.amount.clone().cast(&Type::LONG))),
            (false, false) => (value + &self.amount).cast(&ty),
            (false, true) => (value - &self.amount).cast(&ty),
        }
    }

    fn of(stmt: &Stmt) -> Option<Step> {
        let StmtKind::Assign(place, value) = &stmt.kind else { return None };
        let var = place.as_var().filter(|var| var.ty.is_pointer() || (var.ty.is_int() && var.ty != Type::BOOL))?;
        let is_var = |operand: &Expr| match &operand.kind {
            ExprKind::Cast(inner) => **inner == *place && operand.ty.is_int() && operand.ty.size() >= var.ty.size(),
            _ => operand == place,
        };
        let operation = if let ExprKind::Cast(inner) = &value.kind { inner } else { value };
        let (amount, down) = match &operation.kind {
            ExprKind::Binary(op @ (BinaryOp::Add | BinaryOp::Sub), a, b) if is_var(a) => (b, *op == BinaryOp::Sub),
            ExprKind::Binary(BinaryOp::Add, a, b) if is_var(b) => (a, false),
            ExprKind::AddressOf(element) => match &element.kind {
                ExprKind::Index(base, index) if **base == *place => (index, false),
                _ => return None,
            },
            _ => return None,
        };
        let (amount, is_negative) = magnitude(amount)?;
        Some(Step { var: var.clone(), amount, down: down != is_negative })
    }
}

/// The amount without its sign, and whether it had one. A constant is positive.
fn magnitude(amount: &Expr) -> Option<(Expr, bool)> {
    let int = amount.ty.as_int()?.promoted();
    let (lowest, highest) = int.range();
    match &amount.kind {
        ExprKind::Int(value) if *value == 0 || *value == lowest => None,
        ExprKind::Int(value) if *value < 0 || (!int.is_signed() && *value > highest / 2 && int.bytes() == 8) => {
            Some((Expr::number(-value, Type::Int(int)), true))
        }
        ExprKind::Unary(UnaryOp::Negate, inner) if int.is_signed() => {
            magnitude(inner).map(|(size, sign)| (size, !sign))
        }
        _ => Some((amount.clone(), false)),
    }
}

pub fn candidates(looped: &Loop) -> Vec<Shape> {
    if looped.body_first || !escaping_jumps(&looped.step).is_empty() {
        return Vec::new();
    }
    let (test, body) = match &looped.test {
        Some(test) => (test.clone(), &looped.body[..]),
        None => {
            let Some((position, test)) = looped.body.iter().enumerate().take(3).find_map(exit_test) else {
                return Vec::new();
            };
            let rest = &looped.body[position + 1..];
            if position > 0 {
                let after = then_each_time(rest.to_vec(), &looped.step);
                return Vec::from_iter(stepped_in_test(&looped.body[..position], &test, after));
            }
            (test, rest)
        }
    };
    let around = |stmts: &[Stmt], body: Option<&[Stmt]>| {
        let steps = stmts.iter().enumerate().filter_map(|(position, stmt)| Some((position, Step::of(stmt)?)));
        let tested = steps.filter(|(_, step)| test.mentions(&step.var));
        let shapes = tested.map(|(position, step)| Shape {
            step,
            test: test.clone(),
            body: body.map(<[Stmt]>::to_vec),
            before: stmts[..position].to_vec(),
            after: stmts[position + 1..].to_vec(),
            steps_in_test: false,
        });
        shapes.filter(|shape| !escaping_jumps(&shape.before).contains(&Jump::Continue)).collect::<Vec<_>>()
    };
    let mut shapes = around(&looped.step, Some(body));
    if shapes.is_empty() {
        shapes = around(&then_each_time(body.to_vec(), &looped.step), None);
    }
    // An integer makes a better counter than a pointer.
    shapes.sort_by_key(|shape| shape.step.var.ty.is_pointer());
    shapes
}

/// The condition for going on, if the statement is `if (...) break;`.
fn exit_test((position, stmt): (usize, &Stmt)) -> Option<(usize, Expr)> {
    let StmtKind::If(condition, yes, no) = &stmt.kind else { return None };
    let ([Stmt { kind: StmtKind::Break, .. }], []) = (&yes[..], &no[..]) else { return None };
    let opposite = |op| {
        use BinaryOp::*;
        let pairs = [(Lt, Ge), (Le, Gt), (Eq, Ne)];
        pairs.into_iter().flat_map(|(a, b)| [(a, b), (b, a)]).find(|pair| pair.0 == op).map(|pair| pair.1)
    };
    let test = match &condition.kind {
        ExprKind::Unary(UnaryOp::Not, test) => (**test).clone(),
        ExprKind::Binary(op, a, b) if !a.ty.is_float() => {
            Expr { kind: ExprKind::Binary(opposite(*op)?, a.clone(), b.clone()), ..condition.clone() }
        }
        _ => return None,
    };
    Some((position, test))
}

/// `old = i; i = i - 1; test`, or the same without `old`.
fn stepped_in_test(prefix: &[Stmt], test: &Expr, after: Vec<Stmt>) -> Option<Shape> {
    let step = Step::of(prefix.last()?)?;
    let mut values = Values::from([(step.var.clone(), step.applied(step.var.get()))]);
    if let [first, _] = prefix {
        let StmtKind::Declare(old, Some(value)) = &first.kind else { return None };
        if value.as_var() != Some(&step.var) || after.iter().any(|stmt| stmt.mentions(old)) {
            return None;
        }
        values.insert(old.clone(), value.clone());
    }
    Some(Shape { test: substituted(test, &values), step, body: None, before: Vec::new(), after, steps_in_test: true })
}

/// `body`, with `last` at its end and before each `continue`.
pub fn then_each_time(mut body: Vec<Stmt>, last: &[Stmt]) -> Vec<Stmt> {
    rewrite_escaping_jumps(&mut body, &mut |jump, stmt| match jump {
        Jump::Continue => [fresh_copy(last, Values::new()), vec![stmt]].concat(),
        _ => vec![stmt],
    });
    if !always_jumps(&body) {
        body.extend_from_slice(last);
    }
    body
}
