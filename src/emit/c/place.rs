//! Variables, elements, members and addresses.

use super::expr::{Code, Level};
use super::{Printer, wrap};
use crate::ir::{BinaryOp, Expr, ExprKind, IntType, Space, Type, UnaryOp};

impl Printer {
    /// The value in a place.
    pub(super) fn load(&mut self, place: &Expr) -> Code {
        let code = self.place(place);
        let is_retyped = place.as_var().is_some_and(|var| self.usage.row_pointers.contains(var));
        if is_retyped || self.holds_pointer_as_integer(place) { self.cast_code(code, &place.ty) } else { code }
    }

    pub(super) fn place(&mut self, place: &Expr) -> Code {
        match &place.kind {
            ExprKind::Var(var) => Code::atom(self.variable(var)),
            ExprKind::Index(base, index) if self.is_dereference(base, index) => {
                Code::new(format!("*{}", self.typed_base(base).at_least(Level::Unary)), Level::Unary)
            }
            ExprKind::Index(base, index) => {
                let base = self.typed_base(base).at_least(Level::Postfix);
                let is_char = matches!(index.without_casts().ty, Type::Int(IntType::Char { .. }));
                let index = match is_char && self.dialect.silences_warnings {
                    true => self.expr(&(**index).clone().cast(&index.ty.promoted())),
                    false => self.widened(index),
                };
                Code::atom(format!("{base}[{}]", wrap::group(&index.text)))
            }
            ExprKind::Field(base, position) => {
                let name = self.member_name(base, *position);
                Code::atom(self.member_access(base) + &name)
            }
            _ => self.expr(place),
        }
    }

    fn is_dereference(&self, base: &Expr, index: &Expr) -> bool {
        let is_array = match &base.kind {
            ExprKind::Var(var) => self.usage.subscripted.contains(var),
            ExprKind::Cast(_) => false,
            _ => true,
        };
        index.as_int() == Some(0) && base.ty.is_pointer() && !is_array && !self.usage.prefers_subscripts
    }

    fn member_name(&mut self, base: &Expr, position: usize) -> String {
        let Type::Record(record) = &base.ty else { return String::new() };
        let is_mirror = self.is_mirrored(record) && !self.home.is_everything() && !self.is_member_of_named(base);
        let member = self.members(record, is_mirror).into_iter().find(|member| member.field == Some(position));
        member.map(|member| member.name).unwrap_or_default()
    }

    /// Whether the user's own definition gives this value its members, though its type may have no name.
    fn is_member_of_named(&self, value: &Expr) -> bool {
        let (ExprKind::Field(outer, _) | ExprKind::Index(outer, _)) = &value.kind else { return false };
        match &outer.ty {
            Type::Record(record) => !self.is_mirrored(record) || self.is_member_of_named(outer),
            Type::Array(..) => self.is_member_of_named(outer),
            _ => false,
        }
    }

    /// `base.` or `base->`.
    fn member_access(&mut self, base: &Expr) -> String {
        match &base.kind {
            ExprKind::Field(outer, position) if self.member_name(outer, *position).is_empty() => {
                self.member_access(outer)
            }
            ExprKind::Index(pointer, index) if pointer.ty.is_pointer() && index.as_int() == Some(0) => {
                self.typed_base(pointer).at_least(Level::Postfix) + "->"
            }
            _ => self.place(base).at_least(Level::Postfix) + ".",
        }
    }

    /// A pointer or an array, with a type that can be subscripted.
    pub(super) fn typed_base(&mut self, base: &Expr) -> Code {
        match base.ty.as_pointer() {
            Some(pointer) if self.is_opaque(pointer) && !self.home.is_everything() => {
                let code = self.expr(base).at_least(Level::Unary);
                Code::new(format!("({}){code}", self.transparent_name(pointer)), Level::Unary)
            }
            _ => self.expr(base),
        }
    }

    pub(super) fn address(&mut self, place: &Expr) -> Code {
        match &place.kind {
            ExprKind::Index(base, index) if index.as_int() == Some(0) && !base.is_first_row() => {
                return self.expr(base);
            }
            ExprKind::Index(base, index) if base.ty.is_pointer() => {
                let (op, offset) = signed_offset(index);
                let offset = self.widened(&offset);
                if offset.level > Level::Sum {
                    return Code::binary(op, self.typed_base(base), offset);
                }
            }
            ExprKind::Var(_) | ExprKind::Index(..) | ExprKind::Field(..) => {}
            ExprKind::Symbol(_) | ExprKind::Aggregate(_) => {}
            _ => {
                let literal = self.compound_literal(&place.ty, std::slice::from_ref(place));
                return Code::new(format!("&{}", literal.text), Level::Unary);
            }
        }
        Code::new(format!("&{}", self.place(place).at_least(Level::Unary)), Level::Unary)
    }

    /// Whether this place has a pointer type in the IR and is a `long` in the text.
    pub(super) fn holds_pointer_as_integer(&self, place: &Expr) -> bool {
        let mut part = place;
        while let (true, ExprKind::Field(base, _) | ExprKind::Index(base, _)) = (place.ty.is_pointer(), &part.kind) {
            match &base.ty {
                Type::Record(record) => {
                    let is_users = self.home.is_everything() || self.is_member_of_named(base);
                    return self.is_mirrored(record) && !is_users;
                }
                Type::Pointer(pointer) => return pointer.space != Space::Private,
                _ => part = base,
            }
        }
        false
    }
}

/// `+ index`, or `- magnitude` if it is written as a negative number.
pub fn signed_offset(index: &Expr) -> (BinaryOp, Expr) {
    let is_signed = index.ty.as_int().is_some_and(IntType::is_signed);
    match &index.kind {
        ExprKind::Unary(UnaryOp::Negate, magnitude) if is_signed => (BinaryOp::Sub, (**magnitude).clone()),
        ExprKind::Int(value) if (-0x7fff_ffff..0).contains(value) => (BinaryOp::Sub, Expr::number(-value, Type::INT)),
        _ => (BinaryOp::Add, index.clone()),
    }
}
