//! Turns the side effects of expressions into statements, in C's order.
//!
//! A value is an expression that is evaluated after the statements emitted so far. C leaves the order of operands open,
//! so this is right except across a sequence point, where a value is used at once or held in a temporary.
//! The assignment of `x++` waits in [`Frame::pending`](super::context::Frame::pending) if nothing else can see `x`.

use lang_c::ast::{ConditionalExpression, Expression, UnaryOperator};
use lang_c::span::Node;

use super::Checked;
use super::constant::is_true;
use super::context::{Context, Value};
use super::ctype::Access;
use super::operators::{Operator, operator};
use super::places::is_place;
use super::syntax::OMITTED;
use super::unsupported::{self, reason_of};
use crate::ir::{BinaryOp, Callee, Expr, ExprKind, Stmt, StmtKind, Storage, Type, UnaryOp, Var};

/// What the C libraries' `assert` calls when it fails.
const ASSERT_FAILURES: &[&str] = &["__assert_fail", "__assert_rtn", "__assert", "__assert2", "__assert_func"];

impl Context<'_> {
    /// Emits the pending assignments from position `first` on.
    pub fn flush(&mut self, first: usize) {
        let stmts = self.frame.pending.drain(first..).map(|(_, stmt)| stmt);
        self.frame.out.extend(stmts);
    }

    /// The same, keeping the meaning of a value that reads their variables.
    fn settle(&mut self, first: usize, value: &mut Expr) {
        for (var, stmt) in self.frame.pending.split_off(first) {
            if value.mentions(&var) {
                let old = self.hold(&format!("old_{}", var.name), var.get());
                value.rewrite(&mut |expr| {
                    if expr.as_var() == Some(&var) {
                        expr.kind = old.kind.clone();
                    }
                });
            }
            self.frame.out.push(stmt);
        }
    }

    /// The value of an expression that a sequence point follows.
    pub fn settled(&mut self, node: &Node<Expression>) -> Checked<Value> {
        let first = self.frame.pending.len();
        let mut value = self.rvalue(node)?;
        self.settle(first, &mut value.expr);
        Ok(value)
    }

    pub fn condition(&mut self, node: &Node<Expression>) -> Checked<Expr> {
        let value = self.settled(node)?;
        Ok(self.truth(value))
    }

    /// Evaluates an expression that a sequence point follows, for its effects alone.
    pub fn full_effect(&mut self, node: &Node<Expression>) -> Checked<()> {
        let first = self.frame.pending.len();
        self.effect(node)?;
        self.flush(first);
        Ok(())
    }

    fn effect(&mut self, node: &Node<Expression>) -> Checked<()> {
        match &node.node {
            Expression::Comma(all) => return all.iter().try_for_each(|part| self.full_effect(part)),
            Expression::Statement(block) => return self.statement(block),
            Expression::Call(call) => {
                let value = self.call(call, false)?;
                self.discard(value.expr);
                return Ok(());
            }
            Expression::Cast(cast) => {
                self.type_name(&cast.node.type_name)?;
                return self.effect(&cast.node.expression);
            }
            Expression::Conditional(choice) if !is_omitted(&choice.node.then_expression) => {
                let condition = self.condition(&choice.node.condition)?;
                let (yes, ()) = self.branch(|cx| cx.effect(&choice.node.then_expression))?;
                let (no, ()) = self.branch(|cx| cx.effect(&choice.node.else_expression))?;
                self.emit_if(condition, yes, no);
                return Ok(());
            }
            Expression::UnaryOperator(unary) => {
                if let Some((op, _)) = increment_of(&unary.node.operator.node) {
                    return self.increment(&unary.node.operand, op, false, false).map(drop);
                }
            }
            Expression::BinaryOperator(binary) => match operator(&binary.node.operator.node) {
                Operator::Assign(op) => return self.assign(op, &binary.node.lhs, &binary.node.rhs, false).map(drop),
                Operator::Plain(op) if op.is_logical() => {
                    let condition = self.condition(&binary.node.lhs)?;
                    let (rest, ()) = self.branch(|cx| cx.effect(&binary.node.rhs))?;
                    let (yes, no) = if op == BinaryOp::And { (rest, Vec::new()) } else { (Vec::new(), rest) };
                    self.emit_if(condition, yes, no);
                    return Ok(());
                }
                _ => {}
            },
            _ => {}
        }
        let value = self.rvalue(node)?;
        self.discard(value.expr);
        Ok(())
    }

    /// An unused value matters only if evaluating it may do something, as reading a `volatile` does.
    fn discard(&mut self, value: Expr) {
        let mut why = None;
        value.each(&mut |expr| why = why.take().or_else(|| reason_of(expr).filter(|_| !expr.operands().is_empty())));
        if let Some(why) = why {
            self.host_statement(why, vec![value]);
        }
    }

    fn branch<T>(&mut self, work: impl FnOnce(&mut Self) -> Checked<T>) -> Checked<(Vec<Stmt>, T)> {
        let before = std::mem::replace(&mut self.frame.is_in_operand, true);
        let outcome = self.capture(work);
        self.frame.is_in_operand = before;
        outcome
    }

    pub fn emit_if(&mut self, condition: Expr, yes: Vec<Stmt>, no: Vec<Stmt>) {
        let fails = |stmts: &[Stmt]| matches!(stmts, [Stmt { kind: StmtKind::Call { callee: Callee::External(name), .. }, .. }] if ASSERT_FAILURES.contains(&name.as_str()));
        self.emit(match (yes.is_empty(), no.is_empty()) {
            (true, false) if fails(&no) => StmtKind::Assert(condition),
            (false, true) if fails(&yes) => StmtKind::Assert(negated(condition)),
            (true, false) => StmtKind::If(negated(condition), no, yes),
            _ => StmtKind::If(condition, yes, no),
        });
    }

    pub fn assign(
        &mut self,
        op: Option<BinaryOp>,
        left: &Node<Expression>,
        right: &Node<Expression>,
        is_used: bool,
    ) -> Checked<Value> {
        let first = self.frame.pending.len();
        let place = self.place(left)?;
        let mut value = self.rvalue(right)?;
        // In `x = f(x++)` the increment comes first.
        if self.frame.pending[first..].iter().any(|(var, _)| place.expr.as_var() == Some(var)) {
            self.settle(first, &mut value.expr);
        }
        if let Some(op) = op {
            value = self.binary(op, place.clone(), value);
            value.expr.span = self.span(left).to(self.span(right));
        }
        Ok(self.store(place, value, is_used))
    }

    fn place(&mut self, node: &Node<Expression>) -> Checked<Value> {
        let mut place = self.value(node)?;
        if place.ty.is_array() {
            return self.unreadable(node, "an array cannot be assigned");
        }
        if !is_place(&place.expr) && reason_of(&place.expr).is_none() {
            place = self.host_value(
                unsupported::construct("an assignment to a temporary value"),
                vec![place.expr],
                place.ty,
            );
        }
        Ok(place)
    }

    fn is_private(&self, expr: &Expr) -> bool {
        expr.as_var().is_some_and(|var| self.frame.usage.is_private(var))
    }

    /// Emits `place = value`, and gives the value of that assignment if it is used.
    fn store(&mut self, place: Value, value: Value, is_used: bool) -> Value {
        let mut value = self.convert(value, &place.ty);
        let rereads = self.is_private(&place.expr) || place.ty.access != Access::Plain;
        let is_steady = matches!(value.expr.without_casts().kind, ExprKind::Int(_) | ExprKind::Float(_))
            || self.is_private(&value.expr);
        if is_used && !rereads && !is_steady {
            value.expr = self.hold("value", value.expr);
        }
        let result = match is_used {
            false => Value::void(),
            true if rereads => self.read(place.clone()),
            true => Value { expr: value.expr.clone(), ty: place.ty.unqualified() },
        };
        if let Some(why) = reason_of(&place.expr) {
            self.host_statement(why, vec![place.expr, value.expr]);
        } else if !(self.is_private(&place.expr)
            && place.expr.as_var().is_some_and(|var| self.redirect_call(&value.expr, var, false)))
        {
            self.emit(StmtKind::Assign(place.expr, value.expr));
        }
        result
    }

    /// If `value` is the result of the call just emitted, lets that call write `var` instead of a temporary.
    pub fn redirect_call(&mut self, value: &Expr, var: &Var, declares: bool) -> bool {
        let out = &mut self.frame.out;
        let [
            ..,
            Stmt { kind: StmtKind::Declare(declared, None), .. },
            Stmt { kind: StmtKind::Call { result: Some(result), .. }, .. },
        ] = &mut out[..]
        else {
            return false;
        };
        if value.as_var() != Some(result) || declared != result || result.storage != Storage::Temporary || var.is_const
        {
            return false;
        }
        (*declared, *result) = (var.clone(), var.clone());
        if !declares {
            out.remove(out.len() - 2);
        }
        true
    }

    pub fn increment(
        &mut self,
        node: &Node<Expression>,
        op: BinaryOp,
        is_postfix: bool,
        is_used: bool,
    ) -> Checked<Value> {
        let place = self.place(node)?;
        let mut old = self.read(place.clone());
        let waiting = place.expr.as_var().filter(|var| is_postfix && self.frame.usage.is_private(var)).cloned();
        if is_postfix && waiting.is_none() {
            old.expr = self.hold("old", old.expr);
        }
        let mut new = self.binary(op, old.clone(), Value::number(1.into()));
        new.expr.span = place.expr.span;
        let stored = self.store(place, new, is_used && !is_postfix);
        if let Some(var) = waiting {
            self.frame.pending.extend(self.frame.out.pop().map(|stmt| (var, stmt)));
        }
        Ok(if is_postfix { old } else { stored })
    }

    /// C leaves open whether `x - f(&x)` reads `x` before the call. Compilers do, except that gcc puts a plain variable
    /// last where the operator allows it. The right operand's statements begin at `first`.
    pub fn read_before_calls(&mut self, op: BinaryOp, left: &mut Expr, right: &Type, first: usize) {
        use BinaryOp::*;
        let reaches_left = |arg: &Expr| {
            let is_shared = |var: &Var| var.ty.element().is_some() || !self.frame.usage.is_private(var);
            arg.ty.is_pointer()
                && arg.any(&|part| part.as_var().is_some_and(|var| is_shared(var) && left.mentions(var)))
        };
        let may_change =
            |stmt: &Stmt| matches!(&stmt.kind, StmtKind::Call { args, .. } if args.iter().any(reaches_left));
        if !left.ty.is_arithmetic() || !self.frame.out.iter().skip(first).any(|stmt| stmt.any(&may_change)) {
            return;
        }
        let is_plain = left.as_var().is_some() && right.is_arithmetic() && left.ty.common(right) == left.ty;
        if self.abi().is_clang || !is_plain || matches!(op, Sub | Div | Rem | Shl | Shr) {
            *left = self.hold("before", left.clone());
            self.frame.out[first..].rotate_right(1);
        }
    }

    /// `&&` or `||`.
    pub fn logical(&mut self, op: BinaryOp, left: &Node<Expression>, right: &Node<Expression>) -> Checked<Value> {
        let left = self.condition(left)?;
        let (mut effects, right) = self.branch(|cx| cx.condition(right))?;
        if effects.is_empty() {
            return Ok(Value::number(Expr::binary(op, left, right)));
        }
        let flag = self.hold(if op == BinaryOp::And { "both" } else { "either" }, zero_or_one(left));
        effects.push(Stmt::assign(&flag, zero_or_one(right)).at(self.frame.span));
        self.emit(Stmt::when(if op == BinaryOp::And { flag.clone() } else { !flag.clone() }, effects));
        Ok(Value::number(flag))
    }

    pub fn conditional(&mut self, node: &ConditionalExpression) -> Checked<Value> {
        let mut first = self.settled(&node.condition)?;
        let (mut yes_effects, yes) = if is_omitted(&node.then_expression) {
            first.expr = self.fold(&first.expr).unwrap_or_else(|| self.hold("first", first.expr.clone()));
            (Vec::new(), first.clone())
        } else {
            self.branch(|cx| cx.settled(&node.then_expression))?
        };
        let condition = self.truth(first);
        let (mut no_effects, no) = self.branch(|cx| cx.settled(&node.else_expression))?;
        let ty = self.common_type(&yes, &no);
        if ty.is_void() {
            self.emit_if(condition, yes_effects, no_effects);
            return Ok(Value::void());
        }
        let (yes, no) = (self.convert(yes, &ty).expr, self.convert(no, &ty).expr);
        // Headers choose a function by `sizeof`, and the sides not taken need not suit a device.
        let reads_variable = condition.any(&|expr| expr.as_var().is_some());
        if let Some(known) = self.fold(&condition).filter(|_| !reads_variable) {
            let (effects, expr) = if is_true(&known) { (yes_effects, yes) } else { (no_effects, no) };
            self.frame.out.extend(effects);
            return Ok(Value { expr, ty });
        }
        if yes_effects.is_empty() && no_effects.is_empty() {
            return Ok(Value { expr: Expr::select(condition, yes, no), ty });
        }
        let choice = Var::temporary("choice", yes.ty.clone());
        self.emit(StmtKind::Declare(choice.clone(), None));
        yes_effects.push(Stmt::assign(&choice, yes).at(self.frame.span));
        no_effects.push(Stmt::assign(&choice, no).at(self.frame.span));
        self.emit(StmtKind::If(condition, yes_effects, no_effects));
        Ok(Value { expr: choice.get(), ty })
    }
}

/// The operation of `++` or `--`, and whether it is postfix.
pub fn increment_of(operator: &UnaryOperator) -> Option<(BinaryOp, bool)> {
    match operator {
        UnaryOperator::PreIncrement => Some((BinaryOp::Add, false)),
        UnaryOperator::PreDecrement => Some((BinaryOp::Sub, false)),
        UnaryOperator::PostIncrement => Some((BinaryOp::Add, true)),
        UnaryOperator::PostDecrement => Some((BinaryOp::Sub, true)),
        _ => None,
    }
}

pub fn is_omitted(node: &Node<Expression>) -> bool {
    matches!(&node.node, Expression::Identifier(name) if name.node.name == OMITTED)
}

/// The opposite of a condition.
pub fn negated(condition: Expr) -> Expr {
    let span = condition.span;
    match condition.kind {
        ExprKind::Unary(UnaryOp::Not, inner) => *inner,
        _ => (!condition).at(span),
    }
}

fn zero_or_one(condition: Expr) -> Expr {
    match condition.kind {
        ExprKind::Unary(UnaryOp::Not, _) => condition,
        ExprKind::Binary(op, ..) if op.is_comparison() || op.is_logical() => condition,
        _ if condition.ty == Type::BOOL => condition.cast(&Type::INT),
        _ => Expr::binary(BinaryOp::Ne, condition, 0.into()),
    }
}
