//! What expressions read.

use std::collections::BTreeSet;

use crate::ir::{BinaryOp, Expr, ExprKind, Var};

/// The places whose values `expr` reads, those in subscripts included.
pub fn loads(expr: &Expr) -> Vec<&Expr> {
    match &expr.kind {
        ExprKind::Var(_) | ExprKind::Index(..) | ExprKind::Field(..) => [vec![expr], address_loads(expr)].concat(),
        ExprKind::AddressOf(place) => address_loads(place),
        _ => expr.operands().into_iter().flat_map(loads).collect(),
    }
}

/// The places that are read to find where `place` is.
pub fn address_loads(place: &Expr) -> Vec<&Expr> {
    match &place.kind {
        ExprKind::Var(_) => Vec::new(),
        ExprKind::Field(base, _) => address_loads(base),
        ExprKind::Index(base, index) if base.ty.is_pointer() => [loads(base), loads(index)].concat(),
        ExprKind::Index(base, index) => [address_loads(base), loads(index)].concat(),
        _ => loads(place),
    }
}

/// The variables that a store through a pointer or a call can change.
pub struct Exposed(pub BTreeSet<Var>);

impl Exposed {
    pub fn has(&self, var: &Var) -> bool {
        (var.is_static() && var.constant.is_none()) || self.0.contains(var)
    }

    /// Whether only an assignment to a variable by its name can change the value of `expr`.
    pub fn spares(&self, expr: &Expr) -> bool {
        !expr.any(&|part| matches!(part.kind, ExprKind::Unsupported(..)))
            && loads(expr)
                .iter()
                .all(|place| !place.is_indirect() && !place.root_var().is_some_and(|var| self.has(var)))
    }
}

pub fn mentions_any(expr: &Expr, vars: &BTreeSet<Var>) -> bool {
    expr.any(&|part| part.as_var().is_some_and(|var| vars.contains(var)))
}

/// Whether `expr` reads no memory and cannot fault, so that it can be evaluated where the source would not.
pub fn is_harmless(expr: &Expr) -> bool {
    let may_fault = |part: &Expr| match &part.kind {
        ExprKind::Binary(BinaryOp::Div | BinaryOp::Rem, _, by) => {
            part.ty.is_int() && by.as_int().is_none_or(|by| by <= 0)
        }
        kind => matches!(kind, ExprKind::Call(..) | ExprKind::Unsupported(..)),
    };
    loads(expr).iter().all(|place| place.as_var().is_some()) && !expr.any(&may_fault)
}

pub fn node_count(expr: &Expr) -> usize {
    1 + expr.operands().into_iter().map(node_count).sum::<usize>()
}

/// Adds the distinct places behind pointers that `expr` reads whatever its conditions say.
pub fn unconditional_loads<'e>(expr: &'e Expr, found: &mut Vec<&'e Expr>) {
    match &expr.kind {
        _ if expr.is_indirect() => found.extend((!found.contains(&expr)).then_some(expr)),
        ExprKind::AddressOf(_) => {}
        ExprKind::Select(first, ..) => unconditional_loads(first, found),
        ExprKind::Binary(op, first, _) if op.is_logical() => unconditional_loads(first, found),
        _ => expr.operands().into_iter().for_each(|operand| unconditional_loads(operand, found)),
    }
}
