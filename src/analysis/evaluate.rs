//! Symbolic values of expressions, with C's wrapping made explicit.

use super::bounds::{Bounds, is_plausible};
use super::cond::Cond;
use super::execute::{Executor, Overflow};
use super::poly::Poly;
use super::trace::Array;
use super::value::{Int, State, Target, Value};
use crate::ir::{BinaryOp, Expr, ExprKind, Function, IntType, Jump, Stmt, Type, UnaryOp, Var};

impl<'a> Executor<'a> {
    /// The value of something that the host can evaluate before the nest.
    pub fn host_value(&mut self, expr: Expr) -> Value {
        match (&expr.ty, expr.as_var()) {
            (Type::Int(int), _) => {
                let is_test = matches!(expr.kind, ExprKind::Binary(op, ..) if op.is_comparison());
                let range = if is_test { (0, 1) } else { int.range() };
                Value::Int(self.trace.symbols.host(expr, range).into())
            }
            (Type::Pointer(_), Some(var)) => {
                Value::Pointer(vec![Target::start_of(self.array(Array::Host(var.clone())))])
            }
            _ => Value::Host(expr),
        }
    }

    pub fn evaluate(&mut self, expr: &'a Expr, state: &State) -> Value {
        let value = self.evaluate_any(expr, state);
        match value {
            Value::Int(int) if int.poly.is_tame() => Value::Int(int),
            _ if expr.ty.is_int() => self.unknown(&expr.ty),
            value => value,
        }
    }

    fn evaluate_any(&mut self, expr: &'a Expr, state: &State) -> Value {
        use BinaryOp::*;
        match &expr.kind {
            ExprKind::Int(_) if expr.ty.is_pointer() => Value::Pointer(Vec::new()),
            ExprKind::Int(value) => Value::Int(Poly::from(*value).into()),
            ExprKind::Float(_) => Value::Host(expr.clone()),
            ExprKind::Var(var) if var.constant.is_some() && var.ty.is_scalar() => {
                var.constant.as_ref().map_or(Value::Other, |constant| self.evaluate(constant, state))
            }
            ExprKind::Var(_) | ExprKind::Index(..) | ExprKind::Field(..) if self.is_memory(expr) => {
                self.load(expr, state)
            }
            ExprKind::Var(var) => state.values.get(var).cloned().unwrap_or_else(|| self.unknown(&var.ty)),
            ExprKind::Field(base, position) => match self.evaluate(base, state) {
                Value::Record(mut members) => members.remove(position).unwrap_or(Value::Other),
                Value::Host(record) => self.host_value(record.field(*position)),
                _ => Value::Other,
            },
            ExprKind::AddressOf(place) => Value::Pointer(self.locate(place, state)),
            ExprKind::Aggregate(members) => {
                Value::Record(members.iter().map(|member| self.evaluate(member, state)).enumerate().collect())
            }
            ExprKind::Select(condition, yes, no) => {
                let cond = self.condition(condition, state);
                let mut side =
                    |cond, side| state.clone().assuming(cond).map_or(Value::Other, |state| self.evaluate(side, &state));
                let (yes, no) = (side(cond.clone(), yes), side(cond.negated(), no));
                Value::select(&self.trace.symbols, &cond, yes, no)
            }
            ExprKind::Unary(UnaryOp::Not, _) | ExprKind::Binary(And | Or | Eq | Ne | Lt | Le | Gt | Ge, ..) => {
                self.truth_value(expr, state)
            }
            ExprKind::Cast(inner) if expr.ty == Type::BOOL => self.truth_value(inner, state),
            ExprKind::Cast(inner) if inner.ty.is_pointer() => self.evaluate(inner, state),
            ExprKind::Cast(inner) if inner.ty.is_int() && expr.ty.is_int() => self.convert(inner, &expr.ty, state),
            ExprKind::Unary(op, operand) if expr.ty.is_int() => {
                let operand = self.integer(operand, state);
                let poly = -&operand.poly - i128::from(*op == UnaryOp::Complement);
                Value::Int(Int { poly, fits: operand.fits && self.cannot_overflow(&expr.ty), ..operand })
            }
            ExprKind::Binary(op, a, b) if expr.ty.is_int() => self.arithmetic(*op, a, b, state),
            ExprKind::Distance(a, b) => {
                let size = a.ty.element().and_then(Type::size).unwrap_or(1);
                let gap = self.pointer_gap(a, b, state);
                gap.map_or(Value::Other, |gap| {
                    Value::Int(self.trace.symbols.quotient(&gap, &i128::from(size).into()).into())
                })
            }
            ExprKind::Math("abs", args) => {
                let value = self.observed(&args[0], state);
                Value::Int(Int { poly: self.trace.symbols.max(&value.poly, &-&value.poly), ..value })
            }
            ExprKind::Intrinsic(
                name @ ("kernlift_min" | "kernlift_max" | "kernlift_floor" | "kernlift_quotient"),
                args,
            ) => {
                let (a, b) = (self.observed(&args[0], state), self.observed(&args[1], state));
                let symbols = &self.trace.symbols;
                let poly = match *name {
                    "kernlift_min" => symbols.min(&a.poly, &b.poly),
                    "kernlift_max" => symbols.max(&a.poly, &b.poly),
                    "kernlift_quotient" => symbols.quotient(&a.poly, &b.poly),
                    _ => symbols.floor(&a.poly, &b.poly),
                };
                Value::Int(a.with(&b, poly, true))
            }
            ExprKind::Call(function, args) => self.call(function, args, state),
            _ => {
                let operands: Vec<Value> =
                    expr.operands().into_iter().map(|operand| self.evaluate(operand, state)).collect();
                // Rounding may differ between host and device, so only negation and widening count as the same there.
                match (&expr.kind, &operands[..]) {
                    (ExprKind::Unary(op, _), [Value::Host(operand)]) => Value::Host(Expr::unary(*op, operand.clone())),
                    (ExprKind::Cast(_), [Value::Host(operand)]) if expr.ty == Type::DOUBLE => {
                        Value::Host(operand.clone().cast(&expr.ty))
                    }
                    (ExprKind::Cast(inner), _) if inner.as_int().is_some() => Value::Host(expr.clone()),
                    _ => Value::Other,
                }
            }
        }
    }

    fn truth_value(&mut self, expr: &'a Expr, state: &State) -> Value {
        let cond = self.condition(expr, state);
        Value::Int(self.trace.symbols.select(&cond, &1.into(), &0.into()).into())
    }

    pub fn condition(&mut self, expr: &'a Expr, state: &State) -> Cond {
        match &expr.kind {
            ExprKind::Unary(UnaryOp::Not, operand) => self.condition(operand, state).negated(),
            ExprKind::Cast(operand) if expr.ty == Type::BOOL || operand.ty == Type::BOOL => {
                self.condition(operand, state)
            }
            ExprKind::Binary(op, a, b) if op.is_logical() => {
                let first = self.condition(a, state);
                let goes_on = if *op == BinaryOp::And { first.clone() } else { first.negated() };
                let Some(state) = state.clone().assuming(goes_on) else { return first };
                let both = [first, self.condition(b, &state)];
                if *op == BinaryOp::And { Cond::all(both) } else { Cond::any(both) }
            }
            ExprKind::Binary(op, a, b) if op.is_comparison() && a.ty.is_int() => {
                Cond::comparing(*op, self.exact(a, state) - self.exact(b, state))
            }
            ExprKind::Binary(op, a, b) if op.is_comparison() && a.ty.is_pointer() => {
                self.compare_pointers(*op, a, b, state)
            }
            ExprKind::Binary(op, a, b) if op.is_comparison() => {
                match (self.evaluate(a, state), self.evaluate(b, state)) {
                    (Value::Host(a), Value::Host(b)) => self.host_test(Expr::binary(*op, a, b)),
                    _ => self.unknown_cond(),
                }
            }
            _ if expr.ty.is_pointer() => self.is_not_null(expr, state),
            _ if expr.ty.is_int() => Cond::zero(self.exact(expr, state)).negated(),
            _ => match self.evaluate(expr, state) {
                Value::Host(value) => self.host_test(value.differs(0)),
                _ => self.unknown_cond(),
            },
        }
    }

    pub fn host_test(&self, test: Expr) -> Cond {
        Cond::positive(&self.trace.symbols.host(test, (0, 1)))
    }

    pub fn cannot_overflow(&self, ty: &Type) -> bool {
        let is_undefined = ty.as_int().is_some_and(|int| int.is_signed() && int >= IntType::Int);
        self.overflow == Overflow::Never || (is_undefined && self.overflow == Overflow::AsInC)
    }

    pub fn integer(&mut self, expr: &'a Expr, state: &State) -> Int {
        match self.evaluate(expr, state) {
            Value::Int(int) => int,
            _ => self.trace.symbols.unknown(self.here(), IntType::Long.range()).into(),
        }
    }

    fn observed(&mut self, expr: &'a Expr, state: &State) -> Int {
        let value = self.evaluate(expr, state);
        self.observe(value, &expr.ty, state)
    }

    /// The value itself, for a use that the analysis will rely on.
    pub fn exact(&mut self, expr: &'a Expr, state: &State) -> Poly {
        let value = self.observed(expr, state);
        self.rely_on(&value);
        value.poly
    }

    pub fn rely_on(&mut self, value: &Int) {
        for need in &value.needs {
            if !self.trace.assumptions.contains(need) {
                self.trace.assumptions.push(need.clone());
            }
        }
    }

    /// Makes a value fit its type: by proof, by a check that will usually pass, or by giving it up.
    pub fn observe(&mut self, value: Value, ty: &Type, state: &State) -> Int {
        let int = ty.as_int().unwrap_or(IntType::Long);
        let (low, high) = int.range();
        let Value::Int(mut value) = value else { return self.trace.symbols.unknown(self.here(), (low, high)).into() };
        if let Some(constant) = value.poly.as_constant() {
            return Int { poly: int.wrap(constant).into(), fits: true, ..value };
        }
        if value.fits || self.overflow == Overflow::Never {
            return Int { fits: true, ..value };
        }
        // Sizes are checked to be modest, so a 64-bit value that the data does not decide cannot be too large.
        let below_top = if int.bytes() == 8 && value.poly.is_known() {
            Cond::TRUE
        } else {
            Cond::non_negative(-&value.poly + high)
        };
        let check = self.check_for(&Cond::all([Cond::non_negative(&value.poly - low), below_top]), state);
        let is_hash = value
            .poly
            .terms()
            .any(|(monomial, coefficient)| !monomial.is_empty() && coefficient.abs() >> (4 * int.bytes()) > 0);
        let may_check = value.poly.is_known() && !is_hash && (int.bytes() >= 4 || self.testing.is_some());
        match check {
            Some(check) if check == Cond::TRUE || (may_check && is_plausible(&check)) => {
                value.needs.extend(check.conjuncts());
                Int { fits: true, ..value }
            }
            _ if value.poly.is_invariant()
                && int.bytes() < 8
                && value.poly.range().1 < 1 << 60
                && value.poly.range().0 > -(1 << 60) =>
            {
                Int { poly: self.trace.symbols.host(value.poly.to_expr().cast(ty), (low, high)), fits: true, ..value }
            }
            _ => self.trace.symbols.unknown(value.poly.varies(), (low, high)).into(),
        }
    }

    /// A condition for the host under which `cond` holds in every iteration.
    fn check_for(&self, cond: &Cond, state: &State) -> Option<Cond> {
        let known = Cond::all(state.path.iter().cloned());
        let bounds = Bounds::new(&self.trace.symbols, &state.path).testing(self.testing.as_ref());
        let parts = cond.given(&known).conjuncts().into_iter().map(|part| match part {
            _ if part.is_invariant() => Some(part),
            Cond::NonNegative(poly) => Some(Cond::non_negative(bounds.lower(&poly))),
            _ => None,
        });
        Some(Cond::all(parts.collect::<Option<Vec<_>>>()?))
    }

    /// Makes `cond` a run-time check, if it can be one.
    pub fn require(&mut self, cond: &Cond, state: &State) -> bool {
        let check = self
            .check_for(cond, state)
            .filter(|check| *check == Cond::TRUE || (cond.is_known() && is_plausible(check)));
        let Some(check) = check else { return self.overflow == Overflow::Never };
        self.rely_on(&Int { needs: check.conjuncts().into_iter().collect(), ..Poly::default().into() });
        true
    }

    fn convert(&mut self, inner: &'a Expr, to: &Type, state: &State) -> Value {
        let (Some(from), Some(to)) = (inner.ty.as_int(), to.as_int()) else { return Value::Other };
        let value = if to.bytes() > from.bytes() { self.observed(inner, state) } else { self.integer(inner, state) };
        let holds = |(low, high): (i128, i128)| to.range().0 <= low && high <= to.range().1;
        Value::Int(Int { fits: (value.fits && holds(from.range())) || holds(value.poly.range()), ..value })
    }

    fn arithmetic(&mut self, op: BinaryOp, left: &'a Expr, right: &'a Expr, state: &State) -> Value {
        use BinaryOp::*;
        let Some(int) = left.ty.as_int() else { return Value::Other };
        let (a, b) = match op {
            Add | Sub | Mul | Shl => (self.integer(left, state), self.integer(right, state)),
            _ => (self.observed(left, state), self.observed(right, state)),
        };
        let symbols = &self.trace.symbols;
        // Adding UINT_MAX is subtracting 1.
        let small = |poly: &Poly| match poly.as_constant() {
            Some(constant) if constant > int.range().1 - 1024 && !int.is_signed() => {
                (constant - int.range().1 - 1).into()
            }
            _ => poly.clone(),
        };
        let power = b
            .poly
            .as_constant()
            .filter(|bits| (0..8 * i128::from(int.bytes())).contains(bits))
            .map(|bits| Poly::from(1 << bits));
        let fits = a.fits && b.fits && self.cannot_overflow(&left.ty);
        let varies = a.poly.varies() | b.poly.varies();
        let (poly, fits) = match (op, power) {
            (Add, _) => (small(&a.poly) + small(&b.poly), fits),
            (Sub, _) => (small(&a.poly) - small(&b.poly), fits),
            (Mul, _) => (small(&a.poly) * small(&b.poly), fits),
            (Shl, Some(power)) => (&a.poly * power, false),
            (Shr, Some(power)) => (symbols.floor(&a.poly, &power), true),
            (Div, _) => (symbols.quotient(&a.poly, &b.poly), true),
            (Rem, _) => (symbols.remainder(&a.poly, &b.poly), true),
            (Shl | Shr, None) if b.poly.is_invariant() && b.fits => {
                let bits = Expr::binary(BitAnd, b.poly.to_expr(), (8 * int.bytes() as i32 - 1).into());
                let power = symbols
                    .host(Expr::binary(Shl, Expr::number(1, Type::ULONG), bits), (1, 1 << (8 * int.bytes() - 1)));
                if op == Shl { (&a.poly * power, false) } else { (symbols.floor(&a.poly, &power), true) }
            }
            (BitAnd, _) if b.poly.as_constant().is_some_and(|mask| mask > 0 && mask & (mask + 1) == 0) => {
                let period = &b.poly + 1;
                let low_bits = match a.poly.range().0 {
                    0.. => symbols.remainder(&a.poly, &period),
                    _ => symbols.remainder(&(symbols.remainder(&a.poly, &period) + &period), &period),
                };
                // The bits do not depend on whether the operand wrapped, but the polynomial is kept only if it is small.
                match a.poly.is_known() {
                    true => (low_bits, true),
                    false => (symbols.unknown(varies, (0, b.poly.constant_part())), true),
                }
            }
            (BitAnd | BitOr | BitXor, _) if a.poly.is_invariant() && b.poly.is_invariant() => {
                let [x, y] = [&a, &b].map(|operand| operand.poly.to_expr().cast(&left.ty));
                (symbols.host(Expr::binary(op, x, y), int.range()), true)
            }
            (BitAnd, _) if a.poly.range().0 >= 0 || b.poly.range().0 >= 0 => {
                let most = [a.poly.range(), b.poly.range()]
                    .into_iter()
                    .filter(|(low, _)| *low >= 0)
                    .map(|(_, high)| high)
                    .min();
                (symbols.unknown(varies, (0, most.unwrap_or(0).min(int.range().1))), true)
            }
            _ => return Value::Int(symbols.unknown(varies, int.range()).into()),
        };
        let (low, high) = poly.range();
        Value::Int(a.with(&b, poly, fits || (int.range().0 <= low && high <= int.range().1)))
    }

    /// Follows a pure helper, unless it loops, or so many have been followed that it would be slow.
    fn call(&mut self, function: &'a Function, args: &'a [Expr], state: &State) -> Value {
        let args: Vec<Value> = args.iter().map(|arg| self.evaluate(arg, state)).collect();
        let is_simple = !function.body.iter().any(|stmt| stmt.any(&Stmt::is_loop));
        if function.result.is_float() || !is_simple || self.calls_left == 0 {
            return Value::Other;
        }
        self.calls_left -= 1;
        let result = Var::temporary("result", function.result.clone());
        let outer = self.result.replace(result.clone());
        self.in_memory.extend(crate::normalise::liveness::address_taken(&function.body));
        let (since, recorded) = (self.jumps.len(), self.trace.accesses.len());
        let values = function.params.iter().cloned().zip(args).collect();
        self.block(&function.body, Some(State { values, path: state.path.clone() }));
        let end = self.land(&Jump::Return, since, None);
        self.trace.accesses.truncate(recorded);
        self.result = outer;
        end.and_then(|mut end| end.values.remove(&result)).unwrap_or(Value::Other)
    }
}
