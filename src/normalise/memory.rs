//! `memset`, `memcpy` and `memmove` become assignments: of whole elements where the length allows, else of bytes.
//!
//! A `memmove` stays a call unless its ranges lie in different variables, or at known places of one array.

use super::copy::Values;
use super::effects::Exposed;
use super::fold::{fold_all, zero};
use super::liveness::{address_taken, assigned_by};
use crate::ir::{
    BinaryOp, Callee, Counted, Expr, ExprKind, IntType, Stmt, StmtKind, Type, Var, each_stmt, rewrite_stmts,
};

pub fn is_block_function(name: &str) -> bool {
    matches!(name.trim_start_matches("__builtin_"), "memset" | "memcpy" | "memmove")
}

pub fn expand(stmts: &mut Vec<Stmt>) {
    let exposed = Exposed(address_taken(stmts));
    let context = Context { definitions: sole_definitions(stmts, &exposed), exposed };
    rewrite_stmts(stmts, &mut |stmt| {
        let expanded = match &stmt.kind {
            StmtKind::Call { result, callee: Callee::External(name), args } if is_block_function(name) => {
                context.expansion(name.trim_start_matches("__builtin_"), args, result.as_ref())
            }
            _ => None,
        };
        let Some(mut expanded) = expanded else { return vec![stmt] };
        rewrite_stmts(&mut expanded, &mut |new| vec![new.at(stmt.span)]);
        expanded
    });
    fold_all(stmts);
}

/// The integers that keep the value that they are declared with.
fn sole_definitions(stmts: &[Stmt], exposed: &Exposed) -> Values {
    let (mut definitions, mut changed) = (Values::new(), Vec::new());
    each_stmt(stmts, &mut |stmt| match &stmt.kind {
        StmtKind::Declare(var, Some(value)) if var.ty.is_int() => drop(definitions.insert(var.clone(), value.clone())),
        _ => changed.extend(assigned_by(stmt)),
    });
    definitions.retain(|var, value| !changed.contains(&var) && !exposed.has(var) && !value.mentions(var));
    definitions
}

struct Context {
    exposed: Exposed,
    definitions: Values,
}

/// Where the value of each element comes from.
enum Source {
    Fill(Expr),
    Copy(Expr),
}

impl Context {
    fn expansion(&self, name: &str, args: &[Expr], result: Option<&Var>) -> Option<Vec<Stmt>> {
        let [to, from, length] = args else { return None };
        let is_fill = name == "memset";
        if !to.ty.is_pointer() || !length.ty.is_int() || from.ty.is_pointer() == is_fill {
            return None;
        }
        let byte = from.clone().cast(&Type::INT).as_int().filter(|_| is_fill).map(|value| value as u8);
        let fits = |to: &Expr, from: Option<&Expr>| {
            let element = to.ty.element()?;
            let is_possible = match from {
                None => filled(element.innermost(), byte?).is_some(),
                Some(from) => can_copy(element, from.ty.element()?),
            };
            self.quotient(length, element.size()?.into(), 8).filter(|_| is_possible)
        };
        let sources: Vec<_> = if is_fill { vec![None] } else { views(from).into_iter().map(Some).collect() };
        let typed = views(to)
            .into_iter()
            .find_map(|to| sources.iter().find_map(|from| Some((fits(&to, from.as_ref())?, to.clone(), from.clone()))));
        let (count, to, from_elements) =
            typed.unwrap_or_else(|| (signed(length), as_bytes(to), (!is_fill).then(|| as_bytes(from))));

        let mut out = Vec::new();
        let goes_down = match &from_elements {
            Some(from) if name == "memmove" => must_go_down(&to, from)?,
            _ => 0.into(),
        };
        let returned = result.map(|result| (result, result.copy_as(result.ty.clone())));
        out.extend(returned.iter().map(|(_, copy)| Stmt::declare(copy, &args[0])));
        let is_single = count.as_int() == Some(1) && !matches!(to.ty.element(), Some(Type::Array(..)));
        let mut once = |name: &str, value: Expr| {
            if is_single || self.exposed.spares(&value) {
                return value;
            }
            let var = Var::temporary(name, value.ty.clone());
            out.push(Stmt::declare(&var, value));
            var.get()
        };
        let source = match (from_elements, byte) {
            (Some(from), _) => Source::Copy(once("from", from)),
            (None, Some(byte)) => Source::Fill(filled(to.ty.element()?.innermost(), byte)?),
            (None, None) => Source::Fill(once("byte", from.clone().cast(&Type::UCHAR))),
        };
        let (to, count) = (once("to", to), once("count", count));
        out.push(match goes_down.as_int() {
            Some(down) => elements(&to, &source, &count, down != 0),
            None => {
                let [down, up] = [true, false].map(|down| vec![elements(&to, &source, &count, down)]);
                StmtKind::If(goes_down, down, up).into()
            }
        });
        out.extend(returned.map(|(result, copy)| Stmt::assign(result, &copy)));
        Some(out)
    }

    /// `length / size` as a signed number, if that surely leaves no remainder. `reach` bounds the definitions followed.
    fn quotient(&self, length: &Expr, size: i128, reach: u32) -> Option<Expr> {
        let part = |length: &Expr| self.quotient(length, size, reach);
        let wide = |value: Expr| value.cast(&Type::LONG);
        let can_wrap = length.ty.as_int().is_none_or(|int| !int.is_signed() && int.bytes() < 8);
        match &length.kind {
            _ if size == 1 => Some(signed(length)),
            ExprKind::Int(bytes) => {
                let bytes = IntType::Long.wrap(*bytes);
                (bytes.checked_rem(size)? == 0).then(|| signed(&Expr::number(bytes / size, Type::LONG)))
            }
            ExprKind::Cast(inner) if inner.ty.size() <= length.ty.size() => part(inner),
            ExprKind::Binary(BinaryOp::Mul, a, b) if !can_wrap => {
                let (factor, rest) = part(b).map(|rest| (a, rest)).or_else(|| Some((b, part(a)?)))?;
                Some(if rest.as_int() == Some(1) { signed(factor) } else { wide(signed(factor)) * rest })
            }
            ExprKind::Binary(op @ (BinaryOp::Add | BinaryOp::Sub), a, b) if !can_wrap => {
                Some(wide(part(a)?).apply(*op, part(b)?))
            }
            ExprKind::Var(var) => {
                self.quotient(self.definitions.get(var)?, size, reach.checked_sub(1)?)?;
                Some(signed(length) / Expr::number(size, Type::LONG))
            }
            _ => None,
        }
    }
}

/// A length as an `int` or a `long`. No object is large enough for the difference to show.
fn signed(length: &Expr) -> Expr {
    match &length.kind {
        ExprKind::Int(value) if i32::try_from(*value).is_ok() => Expr::number(*value, Type::INT),
        _ if length.ty.promoted() == Type::INT => length.clone().cast(&Type::INT),
        _ if length.ty.size() != Some(8) => length.clone().cast(&Type::LONG),
        ExprKind::Cast(inner) if inner.ty.is_int() => signed(inner),
        ExprKind::Binary(op @ (BinaryOp::Add | BinaryOp::Sub | BinaryOp::Mul), a, b) => {
            signed(a).cast(&Type::LONG).apply(*op, signed(b))
        }
        _ => length.clone().cast(&Type::LONG),
    }
}

/// The pointer with the type that it had before any cast, then as a pointer into each level of an array.
fn views(mut pointer: &Expr) -> Vec<Expr> {
    while let ExprKind::Cast(inner) = &pointer.kind
        && inner.ty.element().is_some_and(|element| element.size().is_some() || *element == Type::Void)
    {
        pointer = inner;
    }
    let deeper = |view: &Expr| matches!(view.ty.element()?, Type::Array(..)).then(|| view.clone().index(0).offset(0));
    std::iter::successors(Some(pointer.clone()), deeper).collect()
}

fn as_bytes(pointer: &Expr) -> Expr {
    let pointer = views(pointer).swap_remove(0);
    let is_const = pointer.ty.as_pointer().is_some_and(|pointer| pointer.is_const);
    pointer.cast(&Type::UCHAR.pointer_in(Default::default(), is_const))
}

/// Whether assigning a value of this type sets every bit that has a meaning.
fn is_plain(ty: &Type) -> bool {
    !ty.holds(&|ty| matches!(ty, Type::Unsupported(_)) || matches!(ty, Type::Record(record) if record.is_union))
}

fn can_copy(to: &Type, from: &Type) -> bool {
    let is_number = |ty: &Type| ty.is_arithmetic() && *ty != Type::BOOL;
    to == from || (is_number(to) && is_number(from) && to.size() == from.size())
}

fn reinterpreted(value: Expr, ty: &Type) -> Expr {
    if value.ty.is_float() == ty.is_float() { value.cast(ty) } else { Expr::intrinsic("bits", vec![value], ty.clone()) }
}

/// The value whose every byte is `byte`.
fn filled(ty: &Type, byte: u8) -> Option<Expr> {
    let pattern = i128::from(u64::from_ne_bytes([byte; 8]));
    match ty {
        _ if byte == 0 => is_plain(ty).then(|| zero(ty)),
        Type::Int(IntType::Bool) if byte > 1 => None,
        Type::Int(_) => Some(Expr::number(pattern, ty.clone())),
        Type::Float(_) => {
            Some(reinterpreted(Expr::number(pattern, if *ty == Type::FLOAT { Type::UINT } else { Type::ULONG }), ty))
        }
        _ => None,
    }
}

/// The condition under which a `memmove` must start at its last element.
fn must_go_down(to: &Expr, from: &Expr) -> Option<Expr> {
    let located = |pointer: &Expr| match &pointer.kind {
        ExprKind::AddressOf(place) => match &place.kind {
            ExprKind::Index(array, index) => ((**array).clone(), (**index).clone().cast(&Type::LONG)),
            _ => ((**place).clone(), 0.into()),
        },
        _ => (pointer.clone(), 0.into()),
    };
    let ((to, to_index), (from, from_index)) = (located(to), located(from));
    if to == from {
        let known = to_index.as_int().zip(from_index.as_int());
        return Some(known.map_or_else(|| to_index.above(from_index), |(to, from)| i32::from(to > from).into()));
    }
    let is_object = |base: &Expr| !base.ty.is_pointer() && base.root_var().is_some();
    (is_object(&to) && is_object(&from) && to.root_var() != from.root_var()).then(|| 0.into())
}

/// Sets `count` elements of a pointer or an array.
fn elements(to: &Expr, source: &Source, count: &Expr, goes_down: bool) -> Stmt {
    let element = |index: Expr| {
        let place = to.clone().index(&index);
        let inner = match source {
            Source::Fill(value) => Source::Fill(value.clone()),
            Source::Copy(from) => Source::Copy(from.clone().index(index)),
        };
        match (&place.ty, inner) {
            (Type::Array(_, length), inner) => {
                elements(&place, &inner, &signed(&Expr::number((*length).into(), Type::LONG)), false)
            }
            (ty, Source::Fill(value) | Source::Copy(value)) => Stmt::assign(&place, reinterpreted(value, ty)),
        }
    };
    if count.as_int() == Some(1) {
        return element(0.into());
    }
    let counter = Var::temporary("k", count.ty.clone());
    let body = vec![element(counter.get())];
    if !goes_down {
        return Stmt::count(&counter, 0, count, 1, body);
    }
    let test = counter.get().at_least(0);
    StmtKind::Counted(Counted { counter, start: count.clone() - 1, test, step: 1.into(), down: true, body }).into()
}
