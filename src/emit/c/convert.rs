//! Conversions: a cast is left out only where C puts exactly the same one back.

use super::Printer;
use super::expr::{Code, Level};
use super::literal::folded;
use crate::ir::{BinaryOp, Expr, ExprKind, IntType, Type, UnaryOp};

impl Printer {
    pub(super) fn cast(&mut self, inner: &Expr, ty: &Type) -> Code {
        if *ty == Type::BOOL {
            return if is_zero_or_one(inner) { self.expr(inner) } else { self.compared_with_zero(inner, BinaryOp::Ne) };
        }
        if self.holds_pointer_as_integer(inner) {
            let stored = self.place(inner);
            return if *ty == Type::LONG { stored } else { self.cast_code(stored, ty) };
        }
        let is_same = self.type_name(&inner.ty) == self.type_name(ty);
        let code = self.expr(inner);
        if is_same { code } else { self.cast_code(code, ty) }
    }

    pub(super) fn cast_code(&mut self, code: Code, ty: &Type) -> Code {
        Code::new(format!("({}){}", self.type_name(ty), code.at_least(Level::Unary)), Level::Unary)
    }

    /// A value that is converted to its own type as if by assignment. Casts that lose digits stay, to be seen.
    pub(super) fn assigned(&mut self, value: &Expr) -> Code {
        match unconverted(value) {
            Some(inner) if value.ty.is_float() || (inner.ty.is_int() && inner.ty.size() <= value.ty.size()) => {
                self.expr(&inner)
            }
            _ => self.widened(value),
        }
    }

    /// A value whose type does not matter, without conversions that keep it.
    pub(super) fn widened(&mut self, value: &Expr) -> Code {
        match (&value.kind, unconverted(value)) {
            (_, Some(inner)) if inner.as_int().is_some() || inner.ty.fits_in(&value.ty) => self.widened(&inner),
            (ExprKind::Cast(inner), _) if converts_silently(&inner.ty, &value.ty) => self.expr(inner),
            (ExprKind::Intrinsic("sizeof", _), _) => self.expr(&Expr { ty: Type::ULONG, ..value.clone() }),
            _ => self.expr(value),
        }
    }

    /// An argument that chooses an overload by its type.
    pub(super) fn exact(&mut self, value: &Expr) -> Code {
        let code = self.expr(value);
        let is_promoted =
            folded(value).is_some() || matches!(value.kind, ExprKind::Select(..)) || value.ty == Type::BOOL;
        let is_null = value.ty.is_pointer() && value.as_int().is_some();
        if is_null || (is_promoted && value.ty != value.ty.promoted()) { self.cast_code(code, &value.ty) } else { code }
    }

    /// An operand that C promotes by itself.
    pub(super) fn promoted(&mut self, value: &Expr) -> Code {
        match unconverted(value) {
            Some(inner) if inner.ty.promoted() == value.ty && inner.ty != Type::BOOL => self.expr(&inner),
            _ => self.expr(value),
        }
    }

    /// A condition. OpenCL C wants no floating one, and gcc suspects products and choices.
    pub(super) fn truth(&mut self, value: &Expr) -> Code {
        let value = tested(value);
        let is_suspect = matches!(
            value.kind,
            ExprKind::Binary(BinaryOp::Mul | BinaryOp::Shl, ..)
                | ExprKind::Unary(UnaryOp::Negate | UnaryOp::Complement, _)
        ) || (matches!(value.kind, ExprKind::Select(..)) && !is_zero_or_one(value));
        if is_suspect || value.ty.is_float() { self.compared_with_zero(value, BinaryOp::Ne) } else { self.expr(value) }
    }

    pub(super) fn negation(&mut self, value: &Expr) -> Code {
        let value = tested(value);
        if let ExprKind::Binary(op @ (BinaryOp::Eq | BinaryOp::Ne), left, right) = &value.kind {
            let opposite = if *op == BinaryOp::Eq { BinaryOp::Ne } else { BinaryOp::Eq };
            return self.expr(&Expr { kind: ExprKind::Binary(opposite, left.clone(), right.clone()), ..value.clone() });
        }
        if value.ty.is_float() || matches!(value.kind, ExprKind::Binary(BinaryOp::Mul | BinaryOp::Shl, ..)) {
            return self.compared_with_zero(value, BinaryOp::Eq);
        }
        Code::new(format!("!{}", self.truth(value).at_least(Level::Unary)), Level::Not)
    }

    fn compared_with_zero(&mut self, value: &Expr, op: BinaryOp) -> Code {
        Code::binary(op, self.expr(value), Code::atom("0"))
    }
}

/// The operands of one arithmetic type, with as few casts as leave that type the common one.
/// `shows_sign` keeps those from signed to unsigned, whose absence compilers warn about.
pub fn balanced(left: &Expr, right: &Expr, shows_sign: bool) -> [Option<Expr>; 2] {
    let bare = |operand: &Expr| {
        let is_signed = |ty: &Type| ty.as_int().map(IntType::is_signed);
        let changes_sign = |inner: &Expr| is_signed(&inner.ty) == Some(true) && is_signed(&operand.ty) == Some(false);
        unconverted(operand).filter(|inner| !shows_sign || inner.as_int().is_some() || !changes_sign(inner))
    };
    let restores = |a: &Expr, b: &Expr| a.ty.common(&b.ty) == left.ty;
    match [bare(left), bare(right)] {
        _ if left.ty != right.ty => [None, None],
        [Some(a), Some(b)] if restores(&a, &b) => [Some(a), Some(b)],
        [_, Some(b)] if restores(left, &b) => [None, Some(b)],
        [Some(a), _] if restores(&a, right) => [Some(a), None],
        _ => [None, None],
    }
}

/// The number that `value` is converted from. A small literal of any integer type comes from an `int`.
pub fn unconverted(value: &Expr) -> Option<Expr> {
    match (folded(value), &value.kind) {
        (Some(literal), _) => {
            let small = literal.as_int().filter(|number| i32::try_from(*number).is_ok() && value.ty != Type::INT)?;
            Some(Expr::number(small, Type::INT))
        }
        (None, ExprKind::Cast(inner)) if inner.ty.is_arithmetic() && value.ty.is_arithmetic() => {
            (value.ty != Type::BOOL).then(|| (**inner).clone())
        }
        _ => None,
    }
}

/// The innermost value that is zero exactly when `value` is.
fn tested(value: &Expr) -> &Expr {
    match &value.kind {
        ExprKind::Cast(inner) if value.ty == Type::BOOL || inner.ty.fits_in(&value.ty) => tested(inner),
        _ => value,
    }
}

fn converts_silently(from: &Type, to: &Type) -> bool {
    let (Some(from), Some(to)) = (from.as_pointer(), to.as_pointer()) else { return false };
    let is_plain = |target: &Type| !matches!(target, Type::Array(..) | Type::Unsupported(_));
    from.space == to.space
        && (to.is_const || !from.is_const)
        && is_plain(&from.target)
        && is_plain(&to.target)
        && (from.target == to.target || to.target == Type::Void)
}

fn is_zero_or_one(value: &Expr) -> bool {
    match &value.kind {
        ExprKind::Int(number) => matches!(number, 0 | 1) && value.ty.is_int(),
        ExprKind::Binary(op, ..) => op.is_comparison() || op.is_logical(),
        ExprKind::Unary(op, _) => *op == UnaryOp::Not,
        ExprKind::Select(_, yes, no) => is_zero_or_one(yes) && is_zero_or_one(no),
        _ => value.ty == Type::BOOL,
    }
}
