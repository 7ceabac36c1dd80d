//! Numbers, strings and initialisers.

use super::expr::{Code, Level};
use super::{Printer, wrap};
use crate::ir::{Expr, ExprKind, IntType, Type, UnaryOp};

/// The number that `expr` is, when it is a literal under signs and conversions.
pub fn folded(expr: &Expr) -> Option<Expr> {
    let ty = expr.ty.clone();
    match &expr.kind {
        _ if !ty.is_arithmetic() => None,
        ExprKind::Int(_) | ExprKind::Float(_) => Some(expr.clone()),
        ExprKind::Cast(inner) => match folded(inner)?.kind {
            // Going through `double` would round twice.
            ExprKind::Int(value) if ty == Type::FLOAT => Some(Expr::float((value as f32).into(), ty)),
            ExprKind::Int(value) => Some(Expr::number(value, ty)),
            ExprKind::Float(bits) if ty.is_float() => Some(Expr::float(f64::from_bits(bits), ty)),
            _ => None,
        },
        ExprKind::Unary(UnaryOp::Negate, inner) => match folded(inner)?.kind {
            ExprKind::Int(value) => Some(Expr::number(-value, ty)),
            ExprKind::Float(bits) => Some(Expr::float(-f64::from_bits(bits), ty)),
            _ => None,
        },
        _ => None,
    }
}

/// The fewest digits that give this number back, with an exponent in place of a long run of zeros.
fn shortest(number: impl std::fmt::Debug + std::fmt::LowerExp) -> String {
    let (plain, scientific) = (format!("{number:?}"), format!("{number:e}"));
    if scientific.len() + 4 < plain.len() { scientific } else { plain }
}

/// A C string literal with this content, safe from trigraphs.
pub fn quoted(content: impl AsRef<[u8]>) -> String {
    let mut out = String::from('"');
    for &byte in content.as_ref() {
        match byte {
            b'"' | b'\\' => out.extend(['\\', byte.into()]),
            b'?' if out.ends_with('?') => out += "\\?",
            b'\n' => out += "\\n",
            b' '..=b'~' => out.push(byte.into()),
            _ => out += &format!("\\{byte:03o}"),
        }
    }
    out + "\""
}

/// The definition that an initialiser's part belongs to.
#[derive(Clone, Copy, PartialEq)]
enum Within {
    Nothing,
    /// A mirror, whose pointers are integers.
    Mirror,
    /// One of the user's records, which defines its members' types even if they have no name.
    Original,
}

impl Printer {
    pub(super) fn integer(&self, value: i128, ty: &Type) -> Code {
        let int = ty.as_int().map_or(IntType::Int, IntType::promoted);
        let length = match int {
            IntType::Long | IntType::ULong => "L",
            IntType::LongLong | IntType::ULongLong => self.dialect.long_long_suffix,
            _ => "",
        };
        let suffix = format!("{}{length}", if int.is_signed() { "" } else { "u" });
        if value < 0 && value == int.range().0 {
            Code::atom(format!("({}{suffix} - 1)", value + 1))
        } else if !int.is_signed() && value > i32::MAX.into() && value % 1000 != 0 {
            Code::atom(format!("{value:#x}{suffix}"))
        } else {
            Code::new(format!("{value}{suffix}"), if value < 0 { Level::Unary } else { Level::Postfix })
        }
    }

    pub(super) fn real(&self, value: f64, ty: &Type) -> Code {
        let is_double = *ty != Type::FLOAT;
        let digits = match value.abs() {
            size if size.is_nan() => self.dialect.nan[usize::from(is_double)].into(),
            size if size.is_infinite() => self.dialect.infinity[usize::from(is_double)].into(),
            size if is_double => shortest(size),
            size => shortest(size as f32) + "f",
        };
        Code::new(format!("{}{digits}", if value.is_sign_negative() { "-" } else { "" }), Level::Unary)
    }

    /// What follows the `=` of a declaration.
    pub(super) fn initialiser(&mut self, value: &Expr) -> String {
        match &value.kind {
            ExprKind::Aggregate(parts) => self.braced(&value.ty, parts, Within::Nothing),
            _ => self.assigned(value).text,
        }
    }

    pub(super) fn compound_literal(&mut self, ty: &Type, parts: &[Expr]) -> Code {
        if self.dialect.is_cplusplus {
            let mut name = self.type_name(ty);
            if !matches!(ty, Type::Record(_)) {
                self.include_support("kernlift_literal");
                name = format!("kernlift_literal<{name}>");
            }
            return Code::atom(name + &self.braced(ty, parts, Within::Nothing));
        }
        let name = match ty {
            Type::Array(..) if parts.is_empty() && ty.size().unwrap_or(0) == 0 => return Code::atom("0"),
            Type::Array(element, length) if parts.len() as u64 >= *length => self.declarator(element, "[]", false),
            _ => self.type_name(ty),
        };
        Code::atom(format!("({name}){}", self.braced(ty, parts, Within::Nothing)))
    }

    /// Every member is given, since compilers warn about missing ones.
    fn braced(&mut self, ty: &Type, parts: &[Expr], within: Within) -> String {
        let mut items = Vec::new();
        if let Type::Record(record) = ty {
            let is_mirror = within != Within::Original && self.is_mirrored(record);
            let within = if is_mirror { Within::Mirror } else { Within::Original };
            let members = self.members(record, is_mirror).into_iter().filter(|member| member.ty.size() != Some(0));
            for member in members.take(if record.is_union { 1 } else { usize::MAX }) {
                items.push(match member.field.and_then(|at| parts.get(at)) {
                    Some(part) => self.part(part, within),
                    None => self.zero(&member.ty, within),
                });
            }
        } else {
            items.extend(parts.iter().map(|part| self.part(part, within)));
        }
        if items.is_empty() {
            items.push(if let Type::Array(element, _) = ty { self.zero(element, within) } else { "0".into() });
        }
        format!("{{{}}}", wrap::list(&items))
    }

    fn part(&mut self, part: &Expr, within: Within) -> String {
        match &part.kind {
            ExprKind::Aggregate(parts) => self.braced(&part.ty, parts, within),
            _ if within == Within::Mirror && part.ty.is_pointer() => self.expr(&part.clone().cast(&Type::LONG)).text,
            _ if self.dialect.is_cplusplus && part.as_int().is_none() => self.exact(part).text,
            _ => self.assigned(part).text,
        }
    }

    fn zero(&mut self, ty: &Type, within: Within) -> String {
        if matches!(ty, Type::Array(..) | Type::Record(_)) { self.braced(ty, &[], within) } else { "0".into() }
    }
}
