//! Recognises statements that fold a value into a variable or an element, by what they compute.

use crate::ir::{BinaryOp, Expr, ExprKind, Stmt, StmtKind, Type, UnaryOp};

/// An associative and commutative operation, up to floating-point rounding.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operator {
    Add,
    Mul,
    BitAnd,
    BitOr,
    BitXor,
    And,
    Or,
    Min,
    Max,
}

impl Operator {
    /// The value that changes nothing, unless repeating the starting value changes nothing either.
    pub fn identity(self, ty: &Type) -> Option<Expr> {
        match self {
            Operator::Add if ty.is_float() => Some(Expr::float(-0.0, ty.clone())),
            Operator::Add | Operator::BitXor => Some(Expr::number(0, ty.clone())),
            Operator::Mul => Some(Expr::number(1, ty.clone())),
            _ => None,
        }
    }

    /// Whether the order of the operands changes the result's bits.
    pub fn rounds(self, ty: &Type) -> bool {
        ty.is_float() && matches!(self, Operator::Add | Operator::Mul)
    }

    pub fn noun(self) -> &'static str {
        match self {
            Operator::Add => "sum",
            Operator::Mul => "product",
            Operator::BitAnd | Operator::And => "conjunction",
            Operator::BitOr | Operator::Or => "disjunction",
            Operator::BitXor => "parity",
            Operator::Min => "minimum",
            Operator::Max => "maximum",
        }
    }
}

fn holds(expr: &Expr, target: &Expr) -> bool {
    expr.any(&|part| part == target)
}

/// The operator by which `target = value` folds something into the target.
pub fn operator(target: &Expr, value: &Expr) -> Option<Operator> {
    let op = chain(value, target)??;
    let mut allowed = true;
    value.each(&mut |part| {
        if matches!(part.kind, ExprKind::Cast(_)) && holds(part, target) {
            allowed &= match (&part.ty, &target.ty) {
                // Rounding never reverses an order.
                (Type::Float(_), _) if matches!(op, Operator::Min | Operator::Max) => target.ty.fits_in(&part.ty),
                (Type::Float(wide), Type::Float(own)) => wide >= own,
                (Type::Int(_), Type::Int(_)) if part.ty == Type::BOOL => target.ty == Type::BOOL,
                (Type::Int(wide), Type::Int(own)) => wide.bytes() >= own.bytes(),
                _ => false,
            };
        }
    });
    match op {
        _ if !allowed || !target.ty.is_arithmetic() => None,
        Operator::BitOr | Operator::Or if target.ty == Type::BOOL => Some(Operator::Or),
        Operator::BitAnd | Operator::And if target.ty == Type::BOOL => Some(Operator::And),
        _ if target.ty == Type::BOOL => None,
        Operator::And | Operator::Or if !target.ty.is_int() => None,
        op => Some(op),
    }
}

/// Follows the one way from `expr` down to the target. The inner `None` means that no operator was passed.
fn chain(expr: &Expr, target: &Expr) -> Option<Option<Operator>> {
    let through = |op: Operator, a: &Expr, b: &Expr| {
        let inner = match (holds(a, target), holds(b, target)) {
            (true, false) => chain(a, target)?,
            (false, true) => chain(b, target)?,
            _ => return None,
        };
        inner.is_none_or(|inner| inner == op).then_some(Some(op))
    };
    match &expr.kind {
        _ if expr == target => Some(None),
        ExprKind::Cast(inner) => chain(inner, target),
        ExprKind::Binary(BinaryOp::Sub, a, b) if !holds(b, target) => through(Operator::Add, a, b),
        ExprKind::Binary(op, a, b) => {
            use BinaryOp as B;
            use Operator as O;
            let known = [
                (B::Add, O::Add),
                (B::Mul, O::Mul),
                (B::BitAnd, O::BitAnd),
                (B::BitOr, O::BitOr),
                (B::BitXor, O::BitXor),
                (B::And, O::And),
                (B::Or, O::Or),
            ];
            through(known.into_iter().find(|(binary, _)| binary == op)?.1, a, b)
        }
        ExprKind::Math("fmin", args) => through(Operator::Min, &args[0], &args[1]),
        ExprKind::Math("fmax", args) => through(Operator::Max, &args[0], &args[1]),
        ExprKind::Math("fma", args) if !holds(&args[0], target) && !holds(&args[1], target) => {
            through(Operator::Add, &args[0], &args[2])
        }
        ExprKind::Select(condition, a, b) if !holds(condition, target) => {
            match (chain(a, target)?, chain(b, target)?) {
                (Some(a), Some(b)) if a != b => None,
                (a, b) => Some(a.or(b)),
            }
        }
        _ => None,
    }
}

fn without_widening(expr: &Expr) -> &Expr {
    match &expr.kind {
        ExprKind::Cast(inner) if inner.ty.fits_in(&expr.ty) => without_widening(inner),
        _ => expr,
    }
}

/// `if (candidate > target) { target = candidate; ... }`, in any direction and with further conditions.
pub struct Choice<'a> {
    pub target: &'a Expr,
    pub candidate: &'a Expr,
    /// The comparison of the two, as it stands in the condition.
    pub test: &'a Expr,
    pub prefers_greater: bool,
    pub takes_ties: bool,
    /// The test is a negation, which a NaN passes.
    pub takes_nan: bool,
    /// The other statements that run when the candidate is taken.
    pub others: Vec<&'a Stmt>,
}

impl Choice<'_> {
    /// Whether the comparison, in this statement, decides if anything else is read.
    pub fn guards_reads(&self, stmt: &Stmt) -> bool {
        stmt.any_expr(&|part| part.is_indirect() && !holds(self.test, part))
    }
}

pub fn choice(stmt: &Stmt) -> Option<Choice<'_>> {
    let StmtKind::If(condition, taken, otherwise) = &stmt.kind else { return None };
    let mut conjuncts = vec![condition];
    while let Some(at) = conjuncts.iter().position(|part| matches!(part.kind, ExprKind::Binary(BinaryOp::And, ..))) {
        let both = conjuncts.remove(at).operands();
        conjuncts.extend(both);
    }
    let as_choice = |assignment: &'_ Stmt, test: &'_ Expr| -> Option<(BinaryOp, bool)> {
        let StmtKind::Assign(target, value) = &assignment.kind else { return None };
        let (comparison, is_negated) = match &test.kind {
            ExprKind::Unary(UnaryOp::Not, inner) => (&**inner, true),
            _ => (test, false),
        };
        let ExprKind::Binary(op @ (BinaryOp::Lt | BinaryOp::Le | BinaryOp::Gt | BinaryOp::Ge), a, b) = &comparison.kind
        else {
            return None;
        };
        let (op, compared) = match (without_widening(a), without_widening(b)) {
            (compared, best) if best == target => (*op, compared),
            (best, compared) if best == target => (op.mirrored(), compared),
            _ => return None,
        };
        // Rounding keeps the order of the values, but not which of them comes first.
        let is_rounded = taken.len() == 1
            && value.ty.is_float()
            && matches!(&value.kind, ExprKind::Cast(inner) if without_widening(inner) == compared);
        let is_alone = conjuncts.iter().filter(|part| holds(part, target)).count() == 1;
        ((without_widening(value) == compared || is_rounded) && is_alone && !holds(compared, target))
            .then_some((op, is_negated))
    };
    taken.iter().filter(|_| otherwise.is_empty()).find_map(|assignment| {
        let (test, (op, is_negated)) = conjuncts.iter().find_map(|test| Some((*test, as_choice(assignment, test)?)))?;
        let StmtKind::Assign(target, candidate) = &assignment.kind else { return None };
        Some(Choice {
            target,
            candidate,
            test,
            prefers_greater: matches!(op, BinaryOp::Gt | BinaryOp::Ge) != is_negated,
            takes_ties: matches!(op, BinaryOp::Le | BinaryOp::Ge) != is_negated,
            takes_nan: is_negated && target.ty.is_float(),
            others: taken.iter().filter(|other| !std::ptr::eq(*other, assignment)).collect(),
        })
        .filter(|choice| choice.target.ty.is_arithmetic())
    })
}
