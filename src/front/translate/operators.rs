//! C's conversions, and the operators without side effects.

use lang_c::ast::BinaryOperator;

use super::context::{Context, Value};
use super::ctype::{Access, CType, Kind};
use super::{literals, unsupported};
use crate::ir::{BinaryOp, Expr, ExprKind, IntType, Type, UnaryOp};

pub enum Operator {
    Index,
    Plain(BinaryOp),
    Assign(Option<BinaryOp>),
}

pub fn operator(operator: &BinaryOperator) -> Operator {
    use BinaryOp::*;
    use BinaryOperator as C;
    use Operator::{Assign, Plain};
    match operator {
        C::Index => Operator::Index,
        C::Multiply => Plain(Mul),
        C::Divide => Plain(Div),
        C::Modulo => Plain(Rem),
        C::Plus => Plain(Add),
        C::Minus => Plain(Sub),
        C::ShiftLeft => Plain(Shl),
        C::ShiftRight => Plain(Shr),
        C::Less => Plain(Lt),
        C::Greater => Plain(Gt),
        C::LessOrEqual => Plain(Le),
        C::GreaterOrEqual => Plain(Ge),
        C::Equals => Plain(Eq),
        C::NotEquals => Plain(Ne),
        C::BitwiseAnd => Plain(BitAnd),
        C::BitwiseXor => Plain(BitXor),
        C::BitwiseOr => Plain(BitOr),
        C::LogicalAnd => Plain(And),
        C::LogicalOr => Plain(Or),
        C::Assign => Assign(None),
        C::AssignMultiply => Assign(Some(Mul)),
        C::AssignDivide => Assign(Some(Div)),
        C::AssignModulo => Assign(Some(Rem)),
        C::AssignPlus => Assign(Some(Add)),
        C::AssignMinus => Assign(Some(Sub)),
        C::AssignShiftLeft => Assign(Some(Shl)),
        C::AssignShiftRight => Assign(Some(Shr)),
        C::AssignBitwiseAnd => Assign(Some(BitAnd)),
        C::AssignBitwiseXor => Assign(Some(BitXor)),
        C::AssignBitwiseOr => Assign(Some(BitOr)),
    }
}

impl Context<'_> {
    /// Converts a value that has been read, as a cast or an assignment does.
    pub fn convert(&mut self, value: Value, ty: &CType) -> Value {
        let (to, span) = (self.lower(ty), value.expr.span);
        let from = &value.expr.ty;
        let expr = if *from == to {
            value.expr
        } else if from.is_arithmetic() && to.is_arithmetic() || from.is_pointer() && to == Type::BOOL {
            value.expr.cast(&to)
        } else if to.is_pointer() && self.is_null(&value) {
            Expr::number(0, to)
        } else if from.is_pointer() && to.is_pointer() {
            match value.expr.kind {
                ExprKind::Cast(inner) if inner.ty.is_pointer() => inner.cast(&to),
                _ => value.expr.cast(&to),
            }
        } else if from.is_scalar() && to.is_scalar() {
            let why = unsupported::construct("a conversion between a pointer and an integer");
            self.host_value(why, vec![value.expr], ty.clone()).expr
        } else {
            literals::narrowed(&value, &to).unwrap_or_else(|| self.host_operation(vec![value], ty.clone()).expr)
        };
        Value { expr: expr.at(span), ty: ty.clone() }
    }

    fn is_null(&self, value: &Value) -> bool {
        value.expr.as_int() == Some(0) || self.fold(&value.expr).is_some_and(|folded| folded.as_int() == Some(0))
    }

    /// A scalar that is zero if and only if the value is.
    pub fn truth(&mut self, value: Value) -> Expr {
        match value.expr.kind {
            ExprKind::Cast(inner) if inner.ty.is_int() && value.expr.ty == Type::LONG => *inner,
            // As in `assert(test && "message")`.
            ExprKind::Unsupported(why, operands) if operands.is_empty() && why == unsupported::string() => 1.into(),
            _ if value.expr.ty.is_scalar() => value.expr,
            _ => self.convert(value, &IntType::Int.into()).expr,
        }
    }

    /// An integer that can be a subscript.
    pub fn subscript(&mut self, value: Value) -> Expr {
        if value.expr.ty.is_int() { value.expr } else { self.convert(value, &IntType::Long.into()).expr }
    }

    /// `op` is `None` for unary plus.
    pub fn unary(&mut self, op: Option<UnaryOp>, value: Value) -> Value {
        let promoted = value.expr.ty.promoted();
        Value::number(match (op, value.expr.as_int()) {
            (Some(UnaryOp::Not), _) => !self.truth(value),
            _ if !promoted.is_arithmetic() => {
                let ty = value.ty.clone();
                return self.host_operation(vec![value], ty);
            }
            (None, _) => value.expr.cast(&promoted),
            // C has no negative literals, and this is how it writes them.
            (Some(UnaryOp::Negate), Some(literal)) => Expr::number(-literal, promoted),
            (Some(op), _) => Expr::unary(op, value.expr),
        })
    }

    /// Reads a place, but leaves an array for [`Self::element`], so that its subscripts stay together.
    pub fn operand(&mut self, place: Value) -> Value {
        if place.ty.is_array() { place } else { self.read(place) }
    }

    /// Any operator but `&&` and `||`, on [operands](Self::operand).
    pub fn binary(&mut self, op: BinaryOp, left: Value, right: Value) -> Value {
        match (op, left.ty.element().is_some(), right.ty.element().is_some()) {
            (BinaryOp::Add, false, true) => return self.binary(op, right, left),
            (BinaryOp::Add, true, false) => {
                let elements = self.subscript(right);
                return self.offset(left, elements);
            }
            (BinaryOp::Sub, true, false) => {
                let elements = self.subscript(right);
                let is_signed = elements.ty.promoted().as_int().is_some_and(IntType::is_signed);
                let elements = if is_signed { elements } else { elements.cast(&Type::LONG) };
                let back = self.unary(Some(UnaryOp::Negate), Value::number(elements));
                return self.offset(left, back.expr);
            }
            _ => {}
        }
        let (left, right) = (self.read(left), self.read(right));
        if left.ty.is_arithmetic() && right.ty.is_arithmetic() {
            return Value::number(Expr::binary(op, left.expr, right.expr));
        }
        let common = self.common_type(&left, &right);
        match (op, common.element()) {
            (BinaryOp::Sub, Some(target)) if !target.is_void() => {
                let [left, right] = [left, right].map(|side| Box::new(self.convert(side, &common).expr));
                Value::number(Expr::new(ExprKind::Distance(left, right), Type::LONG) / target.in_units(1.into()))
            }
            (BinaryOp::Sub, Some(_)) => self.host_operation(vec![left, right], IntType::Long.into()),
            (_, Some(_)) if op.is_comparison() => {
                let [left, right] = [left, right].map(|side| self.convert(side, &common).expr);
                Value::number(Expr::binary(op, left, right))
            }
            _ if op.is_comparison() && common.is_long_double() => {
                self.host_operation(vec![left, right], IntType::Int.into())
            }
            _ => self.host_operation(vec![left, right], common),
        }
    }

    /// The type that `?:` or a comparison converts these two values to.
    pub fn common_type(&mut self, left: &Value, right: &Value) -> CType {
        let is_null_constant = |value: &Value| value.ty.element().is_none_or(CType::is_void) && self.is_null(value);
        match (&left.ty.kind, &right.ty.kind) {
            _ if left.ty.is_arithmetic() && right.ty.is_arithmetic() => {
                CType::of_number(&left.expr.ty.common(&right.expr.ty))
            }
            (Kind::Void, _) | (_, Kind::Void) => Kind::Void.into(),
            (Kind::Pointer(_), _) if is_null_constant(right) => left.ty.clone(),
            (_, Kind::Pointer(_)) if is_null_constant(left) => right.ty.clone(),
            (Kind::Pointer(a), Kind::Pointer(b)) => {
                let (kept, other) = if b.is_void() { (b, a.innermost()) } else { (a, b.innermost()) };
                CType::clone(kept)
                    .qualified(other.is_const, if kept.is_void() { Access::Plain } else { other.access })
                    .pointer()
            }
            (Kind::Pointer(_), _) | (Kind::Record(_), Kind::Record(_)) => left.ty.clone(),
            (_, Kind::Pointer(_)) => right.ty.clone(),
            _ if [left, right].iter().all(|side| side.ty.is_arithmetic() || side.ty.is_long_double()) => {
                self.long_double()
            }
            // Which of the two it is, and so its size, is not worked out.
            (Kind::Opaque(name, _), _) | (_, Kind::Opaque(name, _)) => CType::opaque(name, None),
            _ => CType::unknown(),
        }
    }
}
