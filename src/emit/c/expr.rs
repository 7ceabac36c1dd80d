//! Expressions, with the brackets that C needs and those that `-Wparentheses` wants.

use super::Printer;
use super::convert::{balanced, unconverted};
use super::literal::{folded, quoted};
use super::wrap::{self, GAP};
use crate::ir::{BinaryOp, Expr, ExprKind, Type, UnaryOp};

/// How tightly printed code binds.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Level {
    Choice,
    Or,
    And,
    BitOr,
    BitXor,
    BitAnd,
    Comparison,
    Shift,
    Sum,
    Product,
    Unary,
    /// Binds as `Unary` does.
    Not,
    Postfix,
}

#[derive(Clone)]
pub struct Code {
    pub text: String,
    pub level: Level,
}

impl Code {
    pub fn new(text: impl Into<String>, level: Level) -> Code {
        Code { text: text.into(), level }
    }

    pub fn atom(text: impl Into<String>) -> Code {
        Code::new(text, Level::Postfix)
    }

    pub fn at_least(&self, level: Level) -> String {
        if self.level >= level { self.text.clone() } else { format!("({})", self.text) }
    }

    pub fn binary(op: BinaryOp, left: Code, right: Code) -> Code {
        let (sign, level) = spelling(op);
        let is_bitwise = matches!(level, Level::BitOr | Level::BitXor | Level::BitAnd);
        let tighter = match level {
            Level::Or | Level::And => Level::Comparison,
            Level::Comparison => Level::Sum,
            Level::Sum => Level::Product,
            _ => Level::Unary,
        };
        let left = match left.level {
            Level::Not if is_bitwise || op.is_comparison() => left.at_least(Level::Postfix),
            same if same == level && !op.is_comparison() && !op.is_shift() => wrap::ungrouped(&left.text).into(),
            _ => left.at_least(tighter),
        };
        let chains = right.level == level && op.is_logical();
        let right = if chains { wrap::ungrouped(&right.text).into() } else { right.at_least(tighter) };
        Code::new(wrap::group(&format!("{left} {sign}{GAP}{right}")), level)
    }
}

fn spelling(op: BinaryOp) -> (&'static str, Level) {
    match op {
        BinaryOp::Add => ("+", Level::Sum),
        BinaryOp::Sub => ("-", Level::Sum),
        BinaryOp::Mul => ("*", Level::Product),
        BinaryOp::Div => ("/", Level::Product),
        BinaryOp::Rem => ("%", Level::Product),
        BinaryOp::Shl => ("<<", Level::Shift),
        BinaryOp::Shr => (">>", Level::Shift),
        BinaryOp::BitAnd => ("&", Level::BitAnd),
        BinaryOp::BitOr => ("|", Level::BitOr),
        BinaryOp::BitXor => ("^", Level::BitXor),
        BinaryOp::And => ("&&", Level::And),
        BinaryOp::Or => ("||", Level::Or),
        BinaryOp::Eq => ("==", Level::Comparison),
        BinaryOp::Ne => ("!=", Level::Comparison),
        BinaryOp::Lt => ("<", Level::Comparison),
        BinaryOp::Le => ("<=", Level::Comparison),
        BinaryOp::Gt => (">", Level::Comparison),
        BinaryOp::Ge => (">=", Level::Comparison),
    }
}

impl Printer {
    /// Code with the value of `expr` and, after promotion, its type.
    pub(super) fn expr(&mut self, expr: &Expr) -> Code {
        self.note_type(&expr.ty);
        let literal = folded(expr);
        if let Some(wrapping) = self.through_unsigned(expr).filter(|_| literal.is_none()) {
            return self.expr(&wrapping);
        }
        let ty = &expr.ty;
        match &literal.as_ref().unwrap_or(expr).kind {
            ExprKind::Int(value) => self.integer(*value, ty),
            ExprKind::Float(bits) => self.real(f64::from_bits(*bits), ty),
            ExprKind::Var(_) | ExprKind::Index(..) | ExprKind::Field(..) => self.load(expr),
            ExprKind::AddressOf(place) => self.address(place),
            ExprKind::Unary(UnaryOp::Not, operand) => self.negation(operand),
            ExprKind::Unary(op, operand) => {
                let operand = self.promoted(operand);
                let level = if operand.text.starts_with('-') { Level::Postfix } else { Level::Unary };
                let sign = if *op == UnaryOp::Negate { '-' } else { '~' };
                Code::new(format!("{sign}{}", operand.at_least(level)), Level::Unary)
            }
            ExprKind::Binary(op, left, right) => self.binary(*op, left, right),
            ExprKind::Select(condition, yes, no) => {
                let condition = self.truth(condition);
                let is_clear = matches!(condition.level, Level::Or | Level::And | Level::Comparison);
                let condition = if is_clear { condition.text } else { condition.at_least(Level::Unary) };
                let [yes, no] = self.operands(yes, no, true);
                let text = format!("{condition}{GAP}? {}{GAP}: {}", yes.at_least(Level::Or), no.text);
                Code::new(wrap::group(&text), Level::Choice)
            }
            ExprKind::Cast(inner) => self.cast(inner, ty),
            ExprKind::Distance(to, from) => Code::binary(BinaryOp::Sub, self.typed_base(to), self.typed_base(from)),
            ExprKind::Aggregate(parts) => self.compound_literal(ty, parts),
            ExprKind::Math(name, args) => match expr.squared().filter(|_| self.home.is_device()) {
                Some(base) => self.expr(&(base.clone() * base)),
                None => self.math(name, args, ty),
            },
            ExprKind::Call(function, args) => self.pure_call(function, args),
            ExprKind::Intrinsic(name, args) => self.intrinsic(name, args, ty),
            ExprKind::Unsupported(..) => Code::atom("..."),
            ExprKind::Symbol(text) => {
                let has_operators = text.contains(' ') && !text.starts_with("sizeof(");
                Code::new(text, if has_operators { Level::Choice } else { Level::Postfix })
            }
            ExprKind::Text(content) => Code::atom(quoted(content)),
        }
    }

    /// The same operation without signed overflow, where that must wrap.
    fn through_unsigned(&self, expr: &Expr) -> Option<Expr> {
        let int = expr.ty.as_int().filter(|int| self.file.spells_out_wrapping && int.is_signed())?;
        let unsigned = |operand: &Expr| operand.clone().cast(&Type::Int(int.to_unsigned()));
        let operation = match &expr.kind {
            ExprKind::Unary(UnaryOp::Negate, operand) => Expr::unary(UnaryOp::Negate, unsigned(operand)),
            ExprKind::Binary(op @ (BinaryOp::Add | BinaryOp::Sub | BinaryOp::Mul), left, right) => {
                Expr::binary(*op, unsigned(left), unsigned(right))
            }
            _ => return None,
        };
        Some(operation.cast(&expr.ty))
    }

    fn binary(&mut self, op: BinaryOp, left: &Expr, right: &Expr) -> Code {
        self.note_operation(op, &left.ty);
        let [left, right] = match op {
            _ if op.is_logical() => [self.truth(left), self.truth(right)],
            _ if op.is_shift() => [self.promoted(left), self.widened(right)],
            _ => self.operands(left, right, op.is_comparison()),
        };
        Code::binary(op, left, right)
    }

    fn operands(&mut self, left: &Expr, right: &Expr, shows_sign: bool) -> [Code; 2] {
        let [bare_left, bare_right] = balanced(left, right, shows_sign);
        [self.expr(bare_left.as_ref().unwrap_or(left)), self.expr(bare_right.as_ref().unwrap_or(right))]
    }

    fn note_operation(&mut self, op: BinaryOp, ty: &Type) {
        self.note_type(ty);
        self.file.uses_float_divide_or_sqrt |= op == BinaryOp::Div && *ty == Type::FLOAT;
    }

    /// An assignment without its semicolon.
    pub(super) fn assignment(&mut self, place: &Expr, value: &Expr) -> String {
        let target = self.place(place);
        if self.holds_pointer_as_integer(place) {
            return wrap::assignment(&target.text, "=", &self.expr(&value.clone().cast(&Type::LONG)).text);
        }
        match self.as_update(place, value) {
            Some((op, amount)) => self.update(&target, op, &amount),
            None => wrap::assignment(&target.text, "=", &self.assigned(value).text),
        }
    }

    pub(super) fn update(&mut self, target: &Code, op: BinaryOp, amount: &Expr) -> String {
        let (sign, level) = spelling(op);
        if level == Level::Sum && amount.as_int() == Some(1) {
            format!("{}{sign}{sign}", target.at_least(Level::Postfix))
        } else {
            wrap::assignment(&target.text, &format!("{sign}="), &self.expr(amount).text)
        }
    }

    /// The operator and right side of the compound assignment that equals `place = value`.
    fn as_update(&mut self, place: &Expr, value: &Expr) -> Option<(BinaryOp, Expr)> {
        if let (ExprKind::AddressOf(element), Some(pointer)) = (&value.kind, place.ty.as_pointer()) {
            let ExprKind::Index(base, index) = &element.kind else { return None };
            return (**base == *place && !self.is_opaque(pointer)).then(|| super::place::signed_offset(index));
        }
        let operation = if let ExprKind::Cast(inner) = &value.kind { inner } else { value };
        let ExprKind::Binary(op, left, right) = &operation.kind else { return None };
        let reads_place = **left == *place || matches!(&left.kind, ExprKind::Cast(inner) if **inner == *place);
        if self.through_unsigned(operation).is_some() {
            return None;
        }
        if !reads_place || op.is_comparison() || op.is_logical() || place.ty == Type::BOOL {
            return None;
        }
        let restores = |amount: &Expr| match op.is_shift() {
            true => place.ty.promoted() == left.ty && amount.ty.promoted() == right.ty.promoted(),
            false => place.ty.common(&amount.ty) == left.ty,
        };
        // `i++` adds an `int`.
        let hides_type = |amount: &Expr| amount.as_int() == Some(1) && place.ty.promoted() != left.ty;
        let amount = unconverted(right).filter(restores).or_else(|| Some((**right).clone()).filter(restores))?;
        self.note_operation(*op, &left.ty);
        (!hides_type(&amount)).then_some((*op, amount))
    }
}
