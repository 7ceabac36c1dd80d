//! Has the host test the assertions that are the same for all iterations, so that no kernel need report them.

use std::collections::BTreeSet;

use super::Prepared;
use crate::ir::{Expr, Stmt, StmtKind, Var, jumps_out};
use crate::normalise::copy::{Values, substituted};
use crate::normalise::effects::{is_harmless, mentions_any};
use crate::normalise::liveness;

pub fn hoist(prepared: &mut Prepared) {
    let changing = liveness::assigned(&prepared.body);
    let mut hoister = Hoister { reassigned: liveness::reassigned(&prepared.body), changing, values: Values::new() };
    hoister.list(&mut prepared.body, &mut prepared.setup);
}

struct Hoister {
    changing: BTreeSet<Var>,
    reassigned: BTreeSet<Var>,
    /// The nest's own names for what the host can compute.
    values: Values,
}

impl Hoister {
    fn on_host(&self, expr: &Expr) -> Option<Expr> {
        Some(substituted(expr, &self.values)).filter(|value| is_harmless(value) && !mentions_any(value, &self.changing))
    }

    /// An assertion under a condition, or after a jump, may hold only where it is reached.
    fn list(&mut self, stmts: &mut Vec<Stmt>, setup: &mut Vec<Stmt>) {
        let mut is_reached = true;
        stmts.retain_mut(|stmt| {
            match &mut stmt.kind {
                _ if !is_reached => {}
                StmtKind::Declare(var, Some(value)) if var.ty.is_arithmetic() && !self.reassigned.contains(var) => {
                    self.values.extend(self.on_host(value).map(|value| (var.clone(), value)))
                }
                StmtKind::Assert(holds) => {
                    if let Some(holds) = self.on_host(holds) {
                        setup.push(Stmt::from(StmtKind::Assert(holds)).at(stmt.span));
                        return false;
                    }
                }
                StmtKind::Block(_, inner) => self.list(inner, setup),
                StmtKind::Counted(counted) => self.list(&mut counted.body, setup),
                _ => {}
            }
            is_reached &= jumps_out(std::slice::from_ref(stmt)).is_empty();
            true
        });
    }
}
