//! Describes an element to the runtime, which compares and merges by it.

use crate::ir::{Expr, Type};

/// Enough for any struct that is worth naming members of; the rest are compared as the bytes that they are.
const MOST_MEMBERS: usize = 64;

pub fn layout(ty: &Type) -> Expr {
    Expr::text(scalar(ty).unwrap_or_else(|| {
        let (size, mut members) = (ty.size().unwrap_or(1), Vec::new());
        flatten(ty, "", 0, &mut members);
        if members.len() > MOST_MEMBERS || members.is_empty() {
            members = vec![format!("bytes=u8@0*{size}")];
        }
        format!("{size}:{}", members.join(","))
    }))
}

fn scalar(ty: &Type) -> Option<String> {
    let bits = ty.size()? * 8;
    match ty {
        Type::Int(int) => Some(format!("{}{bits}", if int.is_signed() { 'i' } else { 'u' })),
        Type::Float(_) => Some(format!("f{bits}")),
        Type::Pointer(_) => Some("p".into()),
        _ => None,
    }
}

fn flatten(ty: &Type, name: &str, offset: u64, members: &mut Vec<String>) {
    let inner = ty.innermost();
    let count = ty.size().zip(inner.size()).map_or(0, |(whole, one)| whole / one.max(1));
    if let Some(scalar) = scalar(inner).filter(|_| count > 0) {
        members
            .push(format!("{name}={scalar}@{offset}{}", if count > 1 { format!("*{count}") } else { String::new() }));
        return;
    }
    for at in (0..count).take(MOST_MEMBERS + 1) {
        let name = if inner == ty { name.into() } else { format!("{name}[{at}]") };
        for field in inner.fields() {
            let dot = if name.is_empty() || field.name.is_empty() { "" } else { "." };
            flatten(
                &field.ty,
                &format!("{name}{dot}{}", field.name),
                offset + at * inner.size().unwrap_or(0) + field.offset,
                members,
            );
        }
    }
}
