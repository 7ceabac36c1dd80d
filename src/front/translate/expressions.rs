//! Types each kind of expression.

use lang_c::ast::*;
use lang_c::span::Node;

use super::Checked;
use super::context::{Context, Symbol, Value};
use super::ctype::{CType, Kind, Length};
use super::effects::increment_of;
use super::operators::{Operator, operator};
use super::unsupported;
use crate::ir::{Expr, IntType, Type, UnaryOp};

impl Context<'_> {
    pub fn rvalue(&mut self, node: &Node<Expression>) -> Checked<Value> {
        let value = self.value(node)?;
        Ok(self.read(value))
    }

    pub fn type_of(&mut self, node: &Node<Expression>) -> Checked<CType> {
        Ok(self.unevaluated(|cx| cx.value(node))?.ty)
    }

    /// The type of the operand of `sizeof` or `typeof`, which C evaluates only for some types.
    pub fn operand_type(&mut self, node: &Node<Expression>, is_evaluated: fn(&CType) -> bool) -> Checked<CType> {
        let ty = self.type_of(node)?;
        if is_evaluated(&ty) { Ok(self.value(node)?.ty) } else { Ok(ty) }
    }

    /// The place or value that an expression stands for, not yet read.
    pub fn value(&mut self, node: &Node<Expression>) -> Checked<Value> {
        let mut value = match &node.node {
            Expression::Identifier(name) => self.identifier(name),
            Expression::BinaryOperator(binary) => self.binary_expression(&binary.node),
            Expression::UnaryOperator(unary) => self.unary_expression(&unary.node),
            Expression::Conditional(choice) => self.conditional(&choice.node),
            Expression::Call(call) => self.call(call, true),
            Expression::Member(member) => self.member_expression(&member.node),
            Expression::Cast(cast) => self.cast(&cast.node),
            _ => self.rarer_value(node),
        }?;
        value.expr.span = self.span(node);
        Ok(value)
    }

    fn rarer_value(&mut self, node: &Node<Expression>) -> Checked<Value> {
        let source = self.frame.source.clone();
        Ok(match &node.node {
            Expression::Constant(constant) => self.literal(source.literals(constant).first().unwrap_or(&&b"0"[..])),
            Expression::StringLiteral(string) => self.string(&source.literals(string)),
            Expression::Comma(all) => {
                let [rest @ .., last] = &all[..] else { return Ok(Value::void()) };
                rest.iter().try_for_each(|part| self.full_effect(part))?;
                self.rvalue(last)?
            }
            Expression::SizeOfTy(operand) => {
                let ty = self.type_name(&operand.node.0)?;
                self.size_of(&ty)
            }
            Expression::SizeOfVal(operand) => {
                let ty = self.operand_type(&operand.node.0, CType::has_variable_size)?;
                self.size_of(&ty)
            }
            Expression::AlignOf(operand) => self.align_of(&operand.node.0)?,
            Expression::OffsetOf(operand) => self.offset_of(&operand.node)?,
            Expression::CompoundLiteral(literal) => {
                let ty = self.type_name(&literal.node.type_name)?;
                let mut value = self.braced(&ty, &literal.node.initializer_list)?;
                if value.expr.ty.is_scalar() {
                    value.expr = self.hold("literal", value.expr);
                }
                value
            }
            Expression::GenericSelection(selection) => {
                let chosen = self.generic_choice(selection)?;
                self.value(chosen)?
            }
            Expression::Statement(block) => self.statement_expression(block)?,
            Expression::VaArg(operand) => {
                let (list, ty) = (self.value(&operand.node.va_list)?, self.type_name(&operand.node.type_name)?);
                let (why, list) = (unsupported::construct("`va_arg`"), self.address(list));
                self.host_statement(why.clone(), vec![list.expr]);
                self.host_value(why, Vec::new(), ty)
            }
            _ => self.value(node)?,
        })
    }

    fn identifier(&mut self, node: &Node<Identifier>) -> Checked<Value> {
        let name = self.name(node);
        Ok(match (self.lookup(&name), name.as_str()) {
            (Some(Symbol::Value(value)), _) => value,
            (Some(Symbol::Linked(ty)), _) if ty.signature().is_some() => {
                self.host_value(unsupported::function_address(&name), Vec::new(), ty)
            }
            (Some(Symbol::Linked(ty)), _) => self.global(&name, ty),
            // Some builtins take a type as an argument.
            (Some(Symbol::Type(_)), _) => self.host_value(
                unsupported::construct(&format!("this use of the type `{name}`")),
                Vec::new(),
                CType::unknown(),
            ),
            (None, "true" | "false") => Value::number(Expr::number((name == "true").into(), Type::BOOL)),
            (None, "nullptr" | "__null") => self.convert(Value::number(0.into()), &CType::from(Kind::Void).pointer()),
            (None, "__func__" | "__FUNCTION__" | "__PRETTY_FUNCTION__") => {
                self.host_value(unsupported::string(), Vec::new(), CType::from(self.abi().char).array(Length::Unknown))
            }
            _ => return self.unreadable(node, format!("`{name}` is not a variable or constant that is declared here")),
        })
    }

    fn operand_of(&mut self, node: &Node<Expression>) -> Checked<Value> {
        let value = self.value(node)?;
        Ok(self.operand(value))
    }

    fn binary_expression(&mut self, node: &BinaryOperatorExpression) -> Checked<Value> {
        let op = match operator(&node.operator.node) {
            Operator::Assign(op) => return self.assign(op, &node.lhs, &node.rhs, true),
            Operator::Plain(op) if op.is_logical() => return self.logical(op, &node.lhs, &node.rhs),
            Operator::Plain(op) => Some(op),
            Operator::Index => None,
        };
        let mut left = self.operand_of(&node.lhs)?;
        let right_starts = self.frame.out.len();
        let right = self.operand_of(&node.rhs)?;
        if let Some(op) = op {
            self.read_before_calls(op, &mut left.expr, &right.expr.ty, right_starts);
            return Ok(self.binary(op, left, right));
        }
        let (base, index) = if right.ty.element().is_some() { (right, left) } else { (left, right) };
        let index = self.subscript(index);
        Ok(self.element(base, index))
    }

    fn unary_expression(&mut self, node: &UnaryOperatorExpression) -> Checked<Value> {
        if let Some((op, is_postfix)) = increment_of(&node.operator.node) {
            return self.increment(&node.operand, op, is_postfix, true);
        }
        let value = self.value(&node.operand)?;
        let op = match node.operator.node {
            UnaryOperator::Address => return Ok(self.address(value)),
            UnaryOperator::Indirection => return Ok(self.dereference(value)),
            UnaryOperator::Minus => Some(UnaryOp::Negate),
            UnaryOperator::Complement => Some(UnaryOp::Complement),
            UnaryOperator::Negate => Some(UnaryOp::Not),
            _ => None,
        };
        let value = self.read(value);
        Ok(self.unary(op, value))
    }

    fn dereference(&mut self, pointer: Value) -> Value {
        let pointer = self.operand(pointer);
        self.element(pointer, 0.into())
    }

    fn member_expression(&mut self, node: &MemberExpression) -> Checked<Value> {
        let mut base = self.value(&node.expression)?;
        if node.operator.node == MemberOperator::Indirect {
            let span = base.expr.span;
            base = self.dereference(base);
            base.expr.span = span;
        }
        Ok(self.member(base, &self.name(&node.identifier)))
    }

    fn cast(&mut self, node: &CastExpression) -> Checked<Value> {
        let ty = self.type_name(&node.type_name)?.unqualified();
        if ty.is_void() {
            return self.full_effect(&node.expression).map(|()| Value::void());
        }
        let value = self.rvalue(&node.expression)?;
        Ok(self.convert(value, &ty))
    }

    fn measure(&mut self, bytes: Option<u64>, ty: &CType) -> Value {
        match bytes {
            Some(bytes) => Value::number(Expr::number(bytes.into(), Type::ULONG)),
            None => {
                let why = self.type_reason(ty, &0.into());
                self.host_value(why, Vec::new(), IntType::ULong.into())
            }
        }
    }

    fn size_of(&mut self, ty: &CType) -> Value {
        let size = if ty.is_void() { Some(1) } else { self.extent(ty.unit()).map(|extent| extent.size) };
        Value::number(ty.in_units(1.into()) * self.measure(size, ty).expr)
    }

    fn align_of(&mut self, name: &Node<TypeName>) -> Checked<Value> {
        let ty = self.unevaluated(|cx| cx.type_name(name))?;
        // A variable or member may be aligned otherwise than its type.
        if let [Node { node: SpecifierQualifier::TypeSpecifier(specifier), .. }] = &name.node.specifiers[..]
            && let TypeSpecifier::TypeOf(Node { node: TypeOf::Expression(operand), .. }) = &specifier.node
            && self.as_typedef(operand).is_none()
        {
            return Ok(self.host_value(
                unsupported::construct("`alignof` of an expression"),
                Vec::new(),
                IntType::ULong.into(),
            ));
        }
        let align = self.extent(ty.unit()).map(|extent| extent.align);
        Ok(self.measure(align, &ty))
    }

    fn offset_of(&mut self, node: &OffsetOfExpression) -> Checked<Value> {
        let whole = self.type_name(&node.type_name)?;
        if self.extent(&whole).is_none() {
            return Ok(self.measure(None, &whole));
        }
        let (mut ty, mut offset) = (whole, Expr::number(0, Type::ULONG));
        let base = OffsetMember::Member(node.designator.node.base.clone());
        for step in std::iter::once(&base).chain(node.designator.node.members.iter().map(|step| &step.node)) {
            match step {
                OffsetMember::Member(name) | OffsetMember::IndirectMember(name) => {
                    let Some(path) = self.member_path(&ty, &self.name(name)) else {
                        return self.unreadable(name, "kernlift cannot find this member");
                    };
                    for position in path {
                        let Kind::Record(id) = ty.kind else { break };
                        let Some(body) = self.body(id) else { break };
                        offset = offset + Expr::number(body.members[position].offset.into(), Type::ULONG);
                        ty = body.members[position].ty.clone();
                    }
                }
                OffsetMember::Index(index) => {
                    ty = ty.element().cloned().unwrap_or_else(CType::unknown);
                    let index = self.rvalue(index)?;
                    offset = offset + self.subscript(index).cast(&Type::ULONG) * self.size_of(&ty).expr;
                }
            }
        }
        Ok(Value::number(offset))
    }

    pub fn generic_choice<'n>(&mut self, node: &'n Node<GenericSelection>) -> Checked<&'n Node<Expression>> {
        let ty = self.unevaluated(|cx| cx.rvalue(&node.node.expression))?.ty;
        let (mut matches, mut default, mut is_sure) = (Vec::new(), None, true);
        for association in &node.node.associations {
            match &association.node {
                GenericAssociation::Default(expression) => default = Some(expression),
                GenericAssociation::Type(case) => match self.type_name(&case.node.type_name)?.is_compatible(&ty) {
                    Some(true) => matches.push(&case.node.expression),
                    Some(false) => {}
                    None => is_sure = false,
                },
            }
        }
        // Two enums can have one type here, and so can `float` and `_Float32`, which headers treat alike.
        let chosen = match matches[..] {
            [] => default.filter(|_| is_sure),
            [only] => Some(only),
            [first, ..] => matches!(ty.kind, Kind::Float(_)).then_some(first),
        };
        match chosen {
            Some(expression) => Ok(expression),
            None => self.unreadable(node, "kernlift cannot tell which case of this `_Generic` applies"),
        }
    }

    fn statement_expression(&mut self, block: &Node<Statement>) -> Checked<Value> {
        let Statement::Compound(items) = &block.node else { return self.unreadable(block, "this is not a block") };
        let [rest @ .., Node { node: BlockItem::Statement(Node { node: Statement::Expression(Some(last)), .. }), .. }] =
            &items[..]
        else {
            return self.statement(block).map(|()| Value::void());
        };
        self.scoped(self.span(block), |cx| {
            let (stmts, ()) = cx.capture(|cx| cx.items(rest))?;
            cx.frame.out.extend(stmts);
            let value = cx.settled(last)?;
            let is_constant = value.ty.is_void() || value.expr.as_int().is_some();
            Ok(if is_constant { value } else { Value { expr: cx.hold("value", value.expr), ..value } })
        })
    }
}
