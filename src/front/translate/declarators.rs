//! Declarators: pointers, arrays and functions around a base type.

use std::sync::Arc;

use lang_c::ast::*;
use lang_c::span::Node;

use super::Checked;
use super::context::{Context, Symbol, Value};
use super::ctype::{Access, CType, Kind, Length};
use super::specifiers::{Attributes, Specified, with_qualifier};
use super::spelling;
use crate::base::Span;
use crate::ir::{Expr, ExprKind, Storage, Type, Var, VarInfo};

/// A declarator without its parentheses.
#[derive(Default)]
pub struct Shape<'n> {
    pub name: Option<&'n Node<Identifier>>,
    /// In the order in which they apply to the base type.
    steps: Vec<&'n Node<DerivedDeclarator>>,
    attributes: Vec<&'n [Node<Extension>]>,
}

impl<'n> Shape<'n> {
    pub fn of(mut declarator: Option<&'n Node<Declarator>>) -> Self {
        let mut shape = Shape::default();
        while let Some(Node { node, .. }) = declarator.take() {
            let is_prefix =
                |step: &&Node<_>| matches!(step.node, DerivedDeclarator::Pointer(_) | DerivedDeclarator::Block(_));
            shape.steps.extend(node.derived.iter().filter(is_prefix));
            shape.steps.extend(node.derived.iter().rev().filter(|step| !is_prefix(step)));
            shape.attributes.push(&node.extensions);
            match &node.kind.node {
                DeclaratorKind::Abstract => {}
                DeclaratorKind::Identifier(name) => shape.name = Some(name),
                DeclaratorKind::Declarator(inner) => declarator = Some(inner),
            }
        }
        shape
    }

    /// The parameter list, if this declares a function.
    pub fn function(&self) -> Option<&'n DerivedDeclarator> {
        let last = &self.steps.last()?.node;
        matches!(last, DerivedDeclarator::Function(_) | DerivedDeclarator::KRFunction(_)).then_some(last)
    }
}

pub struct Declared {
    /// Empty if the declarator is abstract.
    pub name: String,
    pub span: Span,
    pub ty: CType,
    pub attributes: Attributes,
}

impl Context<'_> {
    pub fn type_name(&mut self, name: &Node<TypeName>) -> Checked<CType> {
        let specified = self.specifiers(&name.node.specifiers)?;
        let declared = self.declarator(&specified, Shape::of(name.node.declarator.as_ref()))?;
        Ok(self.realigned(declared.ty, &declared.attributes))
    }

    /// The type that a typedef with these attributes names.
    pub fn realigned(&mut self, ty: CType, attributes: &Attributes) -> CType {
        let Some(align) = attributes.align else { return ty };
        match self.extent(&ty) {
            Some(natural) if align >= natural.align => CType { align: Some(align), ..ty },
            _ => CType::opaque("a type with reduced alignment", None),
        }
    }

    pub fn declarator(&mut self, specified: &Specified, shape: Shape) -> Checked<Declared> {
        let mut attributes = specified.attributes.clone();
        shape.attributes.iter().for_each(|list| self.attributes(list, &mut attributes));
        let name = shape.name.map(|name| self.name(name)).unwrap_or_default();
        let mut ty = attributes.applied_to(specified.ty.clone());
        for step in shape.steps {
            ty = match &step.node {
                DerivedDeclarator::Pointer(qualifiers) => {
                    qualifiers.iter().fold(ty.pointer(), |ty, qualifier| match &qualifier.node {
                        PointerQualifier::TypeQualifier(qualifier) => with_qualifier(ty, &qualifier.node),
                        PointerQualifier::Extension(_) => CType::opaque("a pointer with a layout attribute", None),
                    })
                }
                DerivedDeclarator::Block(_) => CType::opaque("a block", None),
                DerivedDeclarator::Array(array) => self.array_of(ty, &array.node.size, &name)?,
                DerivedDeclarator::KRFunction(_) => CType::function(ty.unqualified(), None, false),
                DerivedDeclarator::Function(function) => {
                    let list = &function.node.parameters;
                    let params = self.unevaluated(|cx| cx.scoped(Span::NONE, |cx| cx.parameters(list)))?;
                    let types = params.into_iter().map(|(_, ty)| ty.unqualified()).collect();
                    CType::function(
                        ty.unqualified(),
                        (!list.is_empty()).then_some(types),
                        function.node.ellipsis == Ellipsis::Some,
                    )
                }
            };
        }
        Ok(Declared { name, span: shape.name.map_or(self.frame.span, |name| self.span(name)), ty, attributes })
    }

    fn array_of(&mut self, element: CType, size: &ArraySize, name: &str) -> Checked<CType> {
        let size = match size {
            ArraySize::Unknown => return Ok(element.array(Length::Unknown)),
            ArraySize::VariableUnknown => {
                return Ok(element.array(Length::Variable(Arc::new(Expr::number(0, Type::LONG)))));
            }
            ArraySize::VariableExpression(size) | ArraySize::StaticExpression(size) => size,
        };
        let value = self.settled(size)?;
        let length = self.convert(value, &CType::of_number(&Type::LONG)).expr;
        if let Some(fixed) = self.fold(&length).and_then(|folded| u64::try_from(folded.as_int()?).ok()) {
            return Ok(element.array(Length::Fixed(fixed)));
        }
        let may_change = |expr: &Expr| match &expr.kind {
            ExprKind::Var(var) => !self.frame.usage.is_fixed(var),
            ExprKind::Index(..) | ExprKind::Unsupported(..) => true,
            _ => false,
        };
        let length = if length.any(&may_change) { self.hold(&format!("{name}_length"), length) } else { length };
        Ok(element.array(Length::Variable(Arc::new(length))))
    }

    /// Declares the parameters of a prototype in the innermost scope.
    pub fn parameters(&mut self, list: &[Node<ParameterDeclaration>]) -> Checked<Vec<(Var, CType)>> {
        let mut params = Vec::new();
        for parameter in list {
            let specified = self.specifiers(&parameter.node.specifiers)?;
            let mut shape = Shape::of(parameter.node.declarator.as_ref());
            if specified.ty.is_void() && shape.steps.is_empty() {
                continue;
            }
            shape.attributes.push(&parameter.node.extensions);
            let spelling = shape.name.map(|_| spelling::of_declaration(self.unit(), self.span(parameter)));
            params.push(self.parameter(&specified, shape, spelling)?);
        }
        Ok(params)
    }

    pub fn parameter(
        &mut self,
        specified: &Specified,
        mut shape: Shape,
        spelling: Option<String>,
    ) -> Checked<(Var, CType)> {
        // The outermost length is no part of a parameter's type.
        let outermost = shape.steps.pop_if(|step| matches!(step.node, DerivedDeclarator::Array(_)));
        let mut declared = self.declarator(specified, shape)?;
        declared.ty = match outermost.map(|step| &step.node) {
            Some(DerivedDeclarator::Array(array)) => {
                if let ArraySize::VariableExpression(size) | ArraySize::StaticExpression(size) = &array.node.size {
                    self.full_effect(size)?;
                }
                array
                    .node
                    .qualifiers
                    .iter()
                    .fold(declared.ty.pointer(), |ty, qualifier| with_qualifier(ty, &qualifier.node))
            }
            _ => declared.ty.decayed(),
        };
        if declared.name.is_empty() {
            declared.name = "unnamed parameter".into();
        }
        let info = VarInfo { spelling, ..self.var_info(&declared, automatic(specified)) };
        Ok((self.bind_var(info, &declared.ty), declared.ty))
    }

    pub fn var_info(&mut self, declared: &Declared, storage: Storage) -> VarInfo {
        let Declared { name, span, ty, .. } = declared;
        let is_const = ty.innermost().is_const && ty.innermost().access == Access::Plain && !ty.has_variable_size();
        VarInfo {
            name: name.clone(),
            ty: self.lower(ty),
            storage,
            is_const,
            constant: None,
            spelling: None,
            has_vla_rows: ty.element().is_some_and(CType::has_variable_size),
            span: *span,
        }
    }

    pub fn bind_var(&mut self, info: VarInfo, ty: &CType) -> Var {
        let var = Var::new(info);
        self.bind(var.name.clone(), var.span, Symbol::Value(Value { expr: var.get(), ty: ty.clone() }));
        var
    }

    pub fn bind_typedef(&mut self, declared: Declared) {
        if let Kind::Record(id) = declared.ty.kind {
            let is_exact = self.is_at_file_scope() && !declared.ty.is_const && declared.ty.access == Access::Plain;
            self.records[id].adopt_name(&declared.name, is_exact, self.frame.site);
        }
        let ty = self.realigned(declared.ty, &declared.attributes);
        self.bind(declared.name, declared.span, Symbol::Type(ty));
    }
}

pub fn automatic(specified: &Specified) -> Storage {
    if specified.storage == Some(StorageClassSpecifier::Register) { Storage::Register } else { Storage::Auto }
}
