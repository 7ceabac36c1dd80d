//! Takes out addresses that are followed at once, and aggregates that are taken apart at once.

use crate::ir::{Expr, ExprKind, Stmt, Type, rewrite_exprs};

pub fn fold_all(stmts: &mut [Stmt]) {
    rewrite_exprs(stmts, &mut fold);
}

pub fn folded(mut expr: Expr) -> Expr {
    expr.rewrite(&mut fold);
    expr
}

fn fold(expr: &mut Expr) {
    let simpler = match &expr.kind {
        ExprKind::Index(base, index) if base.ty.is_pointer() => element(base, index),
        ExprKind::Field(base, position) if matches!(base.kind, ExprKind::Aggregate(_) | ExprKind::Select(..)) => {
            // An array has no value of its own to choose.
            Some(part(base, *position))
                .filter(|part| !matches!((&part.kind, &part.ty), (ExprKind::Select(..), Type::Array(..))))
        }
        _ => None,
    };
    if let Some(simpler) = simpler {
        *expr = simpler.at(expr.span);
    }
}

/// The pointer before casts that end at the type they began with, `const` aside.
pub fn uncast(pointer: &Expr) -> &Expr {
    let (mut found, mut inner) = (pointer, pointer);
    while let ExprKind::Cast(next) = &inner.kind {
        if !next.ty.is_pointer() {
            break;
        }
        inner = next;
        if inner.ty.element() == pointer.ty.element() {
            found = inner;
        }
    }
    found
}

fn element(base: &Expr, index: &Expr) -> Option<Expr> {
    let pointer = uncast(base);
    let place = match &pointer.kind {
        ExprKind::AddressOf(place) if Some(&place.ty) == pointer.ty.element() => place,
        // A cast that takes `const` away is needed to write.
        _ if pointer.ty.as_pointer()?.is_const && !base.ty.as_pointer()?.is_const => return None,
        _ => return (!std::ptr::eq(pointer, base)).then(|| pointer.clone().index(index)),
    };
    match &place.kind {
        _ if index.as_int() == Some(0) => Some((**place).clone()),
        // The subscript may pass the first row.
        ExprKind::Index(row, _) if row.is_first_row() => None,
        ExprKind::Index(array, first) if first.as_int() == Some(0) => Some((**array).clone().index(index)),
        ExprKind::Index(array, first) => {
            Some((**array).clone().index((**first).clone().cast(&Type::LONG) + index.clone().cast(&Type::LONG)))
        }
        _ => None,
    }
}

pub fn zero(ty: &Type) -> Expr {
    match ty {
        Type::Array(..) | Type::Record(_) => Expr::new(ExprKind::Aggregate(Vec::new()), ty.clone()),
        _ => Expr::number(0, ty.clone()),
    }
}

/// The member or element with this position, of a struct or array.
pub fn part(whole: &Expr, position: usize) -> Expr {
    let plain = match &whole.ty {
        Type::Array(..) => whole.clone().index(Expr::number(position as i128, Type::INT)),
        _ => whole.clone().field(position),
    };
    match &whole.kind {
        _ if matches!(&whole.ty, Type::Record(record) if record.is_union) => plain,
        ExprKind::Aggregate(parts) => parts.get(position).cloned().unwrap_or_else(|| zero(&plain.ty)),
        ExprKind::Select(condition, yes, no) => {
            Expr::select((**condition).clone(), part(yes, position), part(no, position))
        }
        _ => plain,
    }
    .at(whole.span)
}
