//! Places: elements, members, addresses, and reading them.

use super::context::{Context, Value};
use super::ctype::{Access, CType, Kind};
use super::unsupported::{self, reason_of};
use crate::ir::{Expr, ExprKind, IntType, Type};

pub fn is_place(expr: &Expr) -> bool {
    expr.root_var().is_some() || expr.is_indirect()
}

impl Context<'_> {
    /// C's conversion of a place to its value, of an array to a pointer, and of a function to its address.
    pub fn read(&mut self, place: Value) -> Value {
        let span = place.expr.span;
        let mut value = match (&place.ty.kind, place.ty.access) {
            (Kind::Array(..), _) if reason_of(&place.expr).is_some() => {
                let ty = place.ty.decayed();
                Value { expr: Expr { ty: self.lower(&ty), ..place.expr }, ty }
            }
            (Kind::Array(..), _) => self.offset(place, 0.into()),
            (Kind::Function(_), _) => self.address(place),
            (_, Access::Plain) => Value { ty: place.ty.unqualified(), ..place },
            (kind, access) => {
                let is_promoted = matches!((kind, access), (Kind::Int(_), Access::BitField(..32)));
                let ty = if is_promoted { IntType::Int.into() } else { place.ty.unqualified() };
                self.host_operation(vec![place], ty)
            }
        };
        value.expr.span = span;
        value
    }

    /// Gives a value, such as a compound literal or a returned struct, a place.
    fn materialised(&mut self, expr: Expr) -> Expr {
        if is_place(&expr) || reason_of(&expr).is_some() {
            return expr;
        }
        let place = self.hold("literal", expr);
        if !self.frame.is_in_operand {
            return place;
        }
        let why = unsupported::construct("the address of a temporary value under `&&`, `||` or `?:`");
        Expr::new(ExprKind::Unsupported(why, vec![place.clone().address()]), place.ty)
    }

    pub fn address(&mut self, place: Value) -> Value {
        let is_pointer_already = place.ty.has_variable_size();
        let ty = place.ty.pointer();
        let ir_type = self.lower(&ty);
        let place =
            if is_pointer_already { return Value { expr: place.expr, ty } } else { self.materialised(place.expr) };
        Value { expr: address_of(place, ir_type), ty }
    }

    /// `base[index]`, for a pointer that has been read or an array that has not.
    pub fn element(&mut self, base: Value, index: Expr) -> Value {
        let Some(target) = base.ty.element().cloned() else {
            return self.host_part(base, vec![index], CType::unknown());
        };
        if matches!(target.kind, Kind::Function(_)) || target.is_void() && index.as_int() != Some(0) {
            let why = reason_of(&base.expr)
                .unwrap_or_else(|| unsupported::construct("arithmetic on a pointer to `void` or to a function"));
            return self.host_value(why, vec![base.expr, index], target);
        }
        let is_flattened = base.ty.has_variable_size() || target.has_variable_size();
        if base.ty.is_array() && !is_flattened && reason_of(&base.expr).is_some() {
            return self.host_part(base, vec![index], target);
        }
        let (unit, index) = (self.lower(target.unit()), target.in_units(index));
        let index_into = |base, index| Expr::new(ExprKind::Index(Box::new(base), Box::new(index)), unit.clone());
        let place = match base.expr.kind {
            ExprKind::AddressOf(place) if place.ty == unit && index.as_int() == Some(0) => *place,
            ExprKind::AddressOf(place) if is_flattened && place.ty == unit => match place.kind {
                ExprKind::Index(start, first) if start.ty.is_pointer() => {
                    index_into(*start, first.cast(&Type::LONG) + index.cast(&Type::LONG))
                }
                _ => index_into(Expr { kind: ExprKind::AddressOf(place), ..base.expr }, index),
            },
            _ if base.expr.ty.is_pointer() => index_into(base.expr, index),
            _ => index_into(self.materialised(base.expr), index),
        };
        let expr = if target.has_variable_size() { address_of(place, self.lower(&target)) } else { place };
        Value { expr, ty: target }
    }

    /// `base + elements`.
    pub fn offset(&mut self, base: Value, elements: Expr) -> Value {
        let element = self.element(base, elements);
        self.address(element)
    }

    pub fn member(&mut self, base: Value, name: &str) -> Value {
        let Some(path) = self.member_path(&base.ty, name) else {
            return self.host_part(base, Vec::new(), CType::unknown());
        };
        path.into_iter().fold(base, |base, position| self.member_at(base, position))
    }

    pub fn member_at(&mut self, base: Value, position: usize) -> Value {
        let body = if let Kind::Record(id) = base.ty.kind { self.body(id) } else { None };
        let ty = body
            .as_ref()
            .and_then(|body| body.members.get(position))
            .map_or_else(CType::unknown, |member| member.ty.clone());
        let ty = ty.qualified(base.ty.is_const, base.ty.access);
        if base.expr.ty.fields().is_empty() || reason_of(&base.expr).is_some() {
            return self.host_part(base, Vec::new(), ty);
        }
        Value { expr: Expr::new(ExprKind::Field(Box::new(base.expr), position), self.lower(&ty)), ty }
    }

    /// A part of something that only the host understands. It may be written, so the whole counts as addressed.
    fn host_part(&mut self, whole: Value, mut operands: Vec<Expr>, ty: CType) -> Value {
        let why = reason_of(&whole.expr).unwrap_or_else(|| self.type_reason(&whole.ty, &whole.expr));
        operands.insert(0, if is_place(&whole.expr) { whole.expr.address() } else { whole.expr });
        self.host_value(why, operands, ty)
    }
}

fn address_of(place: Expr, ty: Type) -> Expr {
    match place.kind {
        ExprKind::Unsupported(..) => Expr { ty, ..place },
        ExprKind::Index(base, index) if index.as_int() == Some(0) && base.ty == ty => *base,
        _ => Expr::new(ExprKind::AddressOf(Box::new(place)), ty),
    }
}
