//! Looks back from a loop for the value that a variable has when it starts.

use super::Context;
use crate::ir::{Expr, Stmt, StmtKind, Storage, Var};
use crate::normalise::flow::mentioned;

/// How many statements are searched.
const REACH: usize = 16;

/// The position of the statement of `earlier` that last sets `var`, and its value, if that is the same when evaluated
/// at the start of `looped`.
pub fn definition(var: &Var, earlier: &[Stmt], looped: &Stmt, context: &Context) -> Option<(usize, Expr)> {
    let Context { exposed, has_goto, .. } = context;
    let mut changed: Vec<&Var> = Vec::new();
    for (position, stmt) in earlier.iter().enumerate().rev().take(REACH) {
        let (target, value) = match &stmt.kind {
            // A label may stand between two statements.
            _ if *has_goto && stmt.span != looped.span => return None,
            StmtKind::Declare(target, value) => (target, value.as_ref()),
            StmtKind::Assign(place, value) => (place.as_var()?, Some(value)),
            _ => return None,
        };
        changed.push(target);
        if target != var {
            continue;
        }
        let value = value?;
        let operands = mentioned(value);
        // Names are compared, since the user's source must be able to name each operand at the loop.
        let is_hidden = |operand: &Var| {
            changed.iter().any(|other| other.name == operand.name)
                || (operand.storage == Storage::Temporary
                    && var.storage != Storage::Temporary
                    && stmt.span != looped.span)
        };
        let is_safe = exposed.spares(value) || !changed.iter().any(|other| exposed.has(other));
        return (is_safe && !operands.iter().any(is_hidden)).then(|| (position, value.clone()));
    }
    None
}
