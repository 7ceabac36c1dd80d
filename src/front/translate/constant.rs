//! Evaluates constant expressions as the compiler does.

use lang_c::ast::Expression;
use lang_c::span::Node;

use super::Checked;
use super::context::Context;
use crate::ir::{BinaryOp, Expr, ExprKind, IntType, Type, UnaryOp};

impl Context<'_> {
    pub fn constant_expr(&mut self, node: &Node<Expression>) -> Checked<Expr> {
        let value = self.unevaluated(|cx| cx.rvalue(node))?;
        match self.fold(&value.expr).filter(|folded| folded.ty.is_int()) {
            Some(folded) => Ok(folded),
            None => self.unreadable(node, format!("kernlift cannot work out the constant `{}`", self.quote(node))),
        }
    }

    pub fn constant_int(&mut self, node: &Node<Expression>) -> Checked<i128> {
        Ok(self.constant_expr(node)?.as_int().unwrap_or_default())
    }

    /// The expression as literals and aggregates of them. `const` variables count as their values.
    pub fn fold(&self, expr: &Expr) -> Option<Expr> {
        let ty = expr.ty.clone();
        let truth = |operand: &Expr| Some(is_true(&self.fold(operand)?));
        let folded = match &expr.kind {
            ExprKind::Int(_) | ExprKind::Float(_) if ty.is_arithmetic() => expr.clone(),
            ExprKind::Var(var) => var.constant.as_ref().or(self.frame.constants.get(var))?.clone(),
            ExprKind::Aggregate(parts) => {
                Expr::new(ExprKind::Aggregate(parts.iter().map(|part| self.fold(part)).collect::<Option<_>>()?), ty)
            }
            ExprKind::Cast(operand) => convert(&self.fold(operand)?, ty)?,
            ExprKind::Select(condition, yes, no) => self.fold(if truth(condition)? { yes } else { no })?,
            ExprKind::Unary(UnaryOp::Not, operand) => i32::from(!truth(operand)?).into(),
            ExprKind::Unary(op, operand) => match self.fold(operand)?.kind {
                ExprKind::Int(value) => Expr::number(if *op == UnaryOp::Negate { -value } else { !value }, ty),
                ExprKind::Float(bits) => Expr::float(-f64::from_bits(bits), ty),
                _ => return None,
            },
            ExprKind::Binary(BinaryOp::And, left, right) => i32::from(truth(left)? && truth(right)?).into(),
            ExprKind::Binary(BinaryOp::Or, left, right) => i32::from(truth(left)? || truth(right)?).into(),
            ExprKind::Binary(op, left, right) => match (self.fold(left)?.kind, self.fold(right)?.kind) {
                (ExprKind::Int(a), ExprKind::Int(b)) => Expr::number(int_operation(*op, a, b, ty.size()?)?, ty),
                (ExprKind::Float(a), ExprKind::Float(b)) => {
                    float_operation(*op, f64::from_bits(a), f64::from_bits(b), ty)?
                }
                _ => return None,
            },
            _ => return None,
        };
        Some(folded.at(expr.span))
    }
}

pub fn is_true(literal: &Expr) -> bool {
    match literal.kind {
        ExprKind::Float(bits) => f64::from_bits(bits) != 0.0,
        _ => literal.as_int() != Some(0),
    }
}

fn convert(literal: &Expr, ty: Type) -> Option<Expr> {
    match (&literal.kind, &ty) {
        (_, Type::Int(IntType::Bool)) => Some(Expr::number(is_true(literal).into(), ty)),
        (ExprKind::Int(value), &Type::FLOAT) => Some(Expr::float(f64::from(*value as f32), ty)),
        (ExprKind::Int(value), Type::Int(_) | Type::Float(_)) => Some(Expr::number(*value, ty)),
        (ExprKind::Float(bits), Type::Float(_)) => Some(Expr::float(f64::from_bits(*bits), ty)),
        (ExprKind::Float(bits), Type::Int(int)) => {
            let value = f64::from_bits(*bits);
            (!value.is_nan() && int.wrap(value as i128) == value as i128).then(|| Expr::number(value as i128, ty))
        }
        _ => None,
    }
}

fn comparison<T: PartialOrd>(op: BinaryOp, a: T, b: T) -> Option<bool> {
    use BinaryOp::*;
    Some(match op {
        Eq => a == b,
        Ne => a != b,
        Lt => a < b,
        Le => a <= b,
        Gt => a > b,
        Ge => a >= b,
        _ => return None,
    })
}

fn int_operation(op: BinaryOp, a: i128, b: i128, bytes: u64) -> Option<i128> {
    use BinaryOp::*;
    Some(match op {
        Add => a + b,
        Sub => a - b,
        Mul => a.wrapping_mul(b),
        Div => a.checked_div(b)?,
        Rem => a.checked_rem(b)?,
        Shl | Shr if !(0..i128::from(bytes) * 8).contains(&b) => return None,
        Shl => a << b,
        Shr => a >> b,
        BitAnd => a & b,
        BitOr => a | b,
        BitXor => a ^ b,
        _ => comparison(op, a, b)?.into(),
    })
}

/// `double` is wide enough that rounding its result to `float` equals computing in `float`.
fn float_operation(op: BinaryOp, a: f64, b: f64, ty: Type) -> Option<Expr> {
    let value = match op {
        BinaryOp::Add => a + b,
        BinaryOp::Sub => a - b,
        BinaryOp::Mul => a * b,
        BinaryOp::Div => a / b,
        _ => return Some(i32::from(comparison(op, a, b)?).into()),
    };
    // Compilers differ on the sign of a NaN that they compute.
    (!value.is_nan()).then(|| Expr::float(value, ty))
}
