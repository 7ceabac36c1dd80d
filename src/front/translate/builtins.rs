//! The C library's pure functions, and the builtins that gcc's and clang's headers expand to.

use lang_c::ast::Expression;
use lang_c::span::Node;

use super::Checked;
use super::context::{Context, Value};
use super::ctype::{CType, Kind, Signature};
use crate::ir::math::{self, MathFunction, Shape};
use crate::ir::{Expr, ExprKind, IntType, Type};

/// The name that the user wrote, for `__builtin_memcpy`, `__printf_chk` and the like.
pub fn library_name(name: &str) -> &str {
    let inner = name.strip_prefix("__builtin_").unwrap_or(name);
    match inner.strip_prefix("__").and_then(|rest| rest.strip_suffix("_chk")) {
        Some(plain) => plain,
        None if matches!(inner, "memset" | "memcpy" | "memmove" | "alloca") => inner,
        None => name,
    }
}

/// The function that a C name means, with the type of its first argument unless any floating type will do.
fn math_function(name: &str) -> Option<(&'static MathFunction, Option<Type>)> {
    let builtin = name.strip_prefix("__builtin_");
    let plain = builtin.unwrap_or(name);
    let test = builtin.or(name.strip_prefix("__inline_")).unwrap_or(name.trim_start_matches("__"));
    // The library's `isinf`, unlike the builtin, gives -1 for negative infinity.
    let is_library = builtin.is_none() && !name.starts_with("__inline_");
    let stems = [Some(test), test.strip_suffix(['f', 'd'])].into_iter().flatten();
    let found = stems.filter_map(|stem| math::find(if stem == "isinf" && is_library { "isinf_sign" } else { stem }));
    if let Some(function) = found.into_iter().find(|function| matches!(function.shape, Shape::Test(_))) {
        return Some((function, None));
    }
    use IntType::*;
    math::FUNCTIONS.iter().filter(|function| plain.contains(function.name)).find_map(|function| {
        let types = match function.shape {
            Shape::Magnitude => [Int, Long, LongLong].map(Type::Int).to_vec(),
            Shape::Bits if builtin.is_some() => [UInt, ULong, ULongLong].map(Type::Int).to_vec(),
            Shape::Bits | Shape::Test(_) => Vec::new(),
            _ => vec![Type::DOUBLE, Type::FLOAT],
        };
        types.into_iter().find(|ty| function.c_name(ty) == plain).map(|ty| (function, Some(ty)))
    })
}

fn math_signature(shape: Shape, ty: Type) -> (Vec<Type>, Type) {
    match shape {
        Shape::Real(count) => (vec![ty.clone(); count], ty),
        Shape::Scale(int) => (vec![ty.clone(), Type::Int(int)], ty),
        Shape::ToInteger(int) => (vec![ty], Type::Int(int)),
        Shape::Test(count) => (vec![ty; count], Type::INT),
        Shape::Magnitude => (vec![ty.clone()], ty),
        Shape::Bits => (vec![ty], Type::INT),
    }
}

/// The type that `<tgmath.h>` computes in for these arguments, if a device has it.
fn generic_type(values: &[Value]) -> Option<Type> {
    let all_are = |test: fn(&Type) -> bool| values.iter().all(|value| test(&value.expr.ty));
    all_are(Type::is_arithmetic).then(|| if all_are(|ty| *ty == Type::FLOAT) { Type::FLOAT } else { Type::DOUBLE })
}

impl Context<'_> {
    /// The value of a call, if the compiler or the C library gives this name a meaning that the IR can express.
    pub fn builtin(
        &mut self,
        name: &str,
        declared: Option<&Signature>,
        nodes: &[Node<Expression>],
    ) -> Checked<Option<Value>> {
        let constant = |value: f64, ty: Type| Value::number(Expr::float(value, ty));
        let is_empty_string = |node: &Node<_>| self.frame.source.literals(node) == [b"\"\""];
        Ok(Some(match (name, nodes) {
            ("__builtin_inf" | "__builtin_huge_val", []) => constant(f64::INFINITY, Type::DOUBLE),
            ("__builtin_inff" | "__builtin_huge_valf", []) => constant(f64::INFINITY, Type::FLOAT),
            ("__builtin_nan" | "nan", [payload]) if is_empty_string(payload) => constant(f64::NAN, Type::DOUBLE),
            ("__builtin_nanf" | "nanf", [payload]) if is_empty_string(payload) => constant(f64::NAN, Type::FLOAT),
            ("__builtin_expect" | "__builtin_expect_with_probability", [first, rest @ ..]) => {
                self.hinted(first, rest, IntType::Long.into())?
            }
            ("__builtin_assume_aligned", [first, rest @ ..]) => {
                self.hinted(first, rest, CType::from(Kind::Void).pointer())?
            }
            ("__builtin_prefetch", _) => {
                nodes.iter().try_for_each(|node| self.full_effect(node)).map(|()| Value::void())?
            }
            ("__builtin_assume" | "__builtin_unreachable", _) => Value::void(),
            ("__builtin_constant_p", [operand]) => {
                let value = self.unevaluated(|cx| cx.rvalue(operand))?;
                Value::number(i32::from(self.fold(&value.expr).is_some()).into())
            }
            ("__builtin_choose_expr", [condition, yes, no]) => {
                let chosen = if self.constant_int(condition)? != 0 { yes } else { no };
                self.value(chosen)?
            }
            (
                "__builtin_types_compatible_p",
                [Node { node: Expression::SizeOfTy(a), .. }, Node { node: Expression::SizeOfTy(b), .. }],
            ) => {
                let (a, b) = (self.type_name(&a.node.0)?, self.type_name(&b.node.0)?);
                let Some(is_same) = a.unqualified().is_compatible(&b.unqualified()) else { return Ok(None) };
                Value::number(i32::from(is_same).into())
            }
            ("__builtin_fpclassify", [_, _, _, _, _, _]) => self.classify(nodes)?,
            ("__builtin_tgmath", _) => return self.gcc_generic_math(nodes),
            ("__tg_promote", [operand]) => {
                let value = self.rvalue(operand)?;
                generic_type(std::slice::from_ref(&value)).map_or(value, |ty| constant(0.0, ty))
            }
            _ => {
                let generic = name.strip_prefix("__tg_").and_then(math::find).map(|function| (function, None));
                let Some((function, ty)) = generic.or_else(|| math_function(name)) else { return Ok(None) };
                let (params, result) = math_signature(function.shape, ty.clone().unwrap_or(Type::DOUBLE));
                // A program may have a function of its own under a name whose header it does not include.
                let is_foreign = declared.filter(|_| ty.is_some()).is_some_and(|declared| {
                    let own: Option<Vec<Type>> =
                        declared.params.as_ref().map(|own| own.iter().map(|ty| self.lower(ty)).collect());
                    self.lower(&declared.result) != result || own.is_some_and(|own| own != params)
                });
                if is_foreign || params.len() != nodes.len() {
                    return Ok(None);
                }
                self.math(function, ty, nodes)?
            }
        }))
    }

    fn hinted(&mut self, first: &Node<Expression>, hints: &[Node<Expression>], ty: CType) -> Checked<Value> {
        hints.iter().try_for_each(|hint| self.full_effect(hint))?;
        let value = self.rvalue(first)?;
        Ok(self.convert(value, &ty))
    }

    fn math(
        &mut self,
        function: &'static MathFunction,
        ty: Option<Type>,
        nodes: &[Node<Expression>],
    ) -> Checked<Value> {
        let values = self.argument_values(nodes)?;
        let deciding = if matches!(function.shape, Shape::Scale(_)) { &values[..1] } else { &values[..] };
        let Some(ty) = ty.or_else(|| generic_type(deciding)) else {
            let result = if matches!(function.shape, Shape::Test(_)) { IntType::Int.into() } else { CType::unknown() };
            return Ok(self.host_operation(values, result));
        };
        let (params, result) = math_signature(function.shape, ty);
        let args = values.into_iter().zip(&params).map(|(value, ty)| self.convert(value, &CType::of_number(ty)).expr);
        Ok(Value::number(Expr::new(ExprKind::Math(function.name, args.collect()), result)))
    }

    /// `__builtin_tgmath(sinf, sin, sinl, ..., x)`.
    fn gcc_generic_math(&mut self, nodes: &[Node<Expression>]) -> Checked<Option<Value>> {
        let Some(Expression::Identifier(first)) = nodes.first().map(|node| &node.node) else { return Ok(None) };
        let Some((function, Some(ty))) = math_function(&first.node.name) else { return Ok(None) };
        let count = math_signature(function.shape, ty).0.len();
        nodes.len().checked_sub(count).map(|start| self.math(function, None, &nodes[start..])).transpose()
    }

    /// `__builtin_fpclassify(nan, infinite, normal, subnormal, zero, x)`.
    fn classify(&mut self, nodes: &[Node<Expression>]) -> Checked<Value> {
        let values = self.argument_values(nodes)?;
        if !values[5].expr.ty.is_float() || generic_type(&values).is_none() {
            return Ok(self.host_operation(values, IntType::Int.into()));
        }
        let (class, x) =
            (|position: usize| values[position].expr.clone(), self.hold("classified", values[5].expr.clone()));
        let small = Expr::select(x.clone().equals(0), class(4), class(3));
        let tests = [("isnormal", 2), ("isinf", 1), ("isnan", 0)].into_iter();
        Ok(Value::number(tests.fold(small, |rest, (test, position)| {
            Expr::select(Expr::new(ExprKind::Math(test, vec![x.clone()]), Type::INT), class(position), rest)
        })))
    }
}
