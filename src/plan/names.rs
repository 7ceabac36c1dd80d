//! The declarations of an iteration that another work-item can repeat, to load something on its behalf.

use std::collections::{BTreeMap, BTreeSet};

use super::schedule::Scheduler;
use super::{Kernel, Level};
use crate::ir::{BinaryOp, Expr, ExprKind, Space, Stmt, StmtKind, Var, declared_vars, each_stmt};
use crate::normalise::effects::loads;
use crate::normalise::liveness;

/// The levels' numbers and the inner counters that a value is computed from.
pub type Roots = BTreeSet<Var>;

#[derive(Clone)]
pub struct Names {
    roots: BTreeMap<Var, Roots>,
    /// Those that read memory or can fault, so that only an iteration that exists may compute them.
    risky: BTreeSet<Var>,
    own: BTreeSet<Var>,
    changing: BTreeSet<Var>,
}

impl Names {
    pub fn of<'l>(code: &[Stmt], levels: impl IntoIterator<Item = &'l Level>) -> Names {
        let mut changing = liveness::address_taken(code);
        each_stmt(code, &mut |stmt| {
            if let StmtKind::Assign(place, _) = &stmt.kind {
                changing.extend(place.root_var().cloned());
            }
        });
        let mut names = Names { roots: BTreeMap::new(), risky: BTreeSet::new(), own: declared_vars(code), changing };
        levels.into_iter().for_each(|level| names.add_root(&level.number));
        names
    }

    pub fn add_root(&mut self, var: &Var) {
        self.roots.insert(var.clone(), Roots::from([var.clone()]));
    }

    /// `None` if it needs a variable of the iteration that is no name.
    pub fn roots(&self, expr: &Expr) -> Option<Roots> {
        let mut found = Some(Roots::new());
        expr.each(&mut |part| match part.as_var().map(|var| (self.roots.get(var), var)) {
            Some((Some(roots), _)) => found.iter_mut().for_each(|all| all.extend(roots.iter().cloned())),
            Some((None, var)) if self.own.contains(var) || self.changing.contains(var) => found = None,
            _ => {}
        });
        found
    }

    pub fn is_risky(&self, expr: &Expr) -> bool {
        expr.any(&|part| can_fault(part) || part.as_var().is_some_and(|var| self.risky.contains(var)))
            || !elements(expr).is_empty()
    }

    /// Whether any work-item can compute it, for any numbers.
    pub fn is_safe(&self, expr: &Expr) -> bool {
        self.roots(expr).is_some() && !self.is_risky(expr)
    }

    /// Whether the host can compute it, for all iterations.
    pub fn is_fixed(&self, expr: &Expr) -> bool {
        self.is_safe(expr)
            && super::schedule::host_can_evaluate(expr)
            && !expr.any(&|part| {
                matches!(part.kind, ExprKind::Call(..) | ExprKind::Math(..))
                    || part.as_var().is_some_and(|var| self.roots.contains_key(var))
            })
    }

    pub fn names_risk(&self, stmt: &Stmt) -> bool {
        stmt.declared().is_some_and(|var| self.risky.contains(var))
    }

    /// Parts the names from the other statements. `may_risk` admits a risky one, given its value and roots.
    pub fn take(&mut self, stmts: &[Stmt], may_risk: &dyn Fn(&Var, &Expr, &Roots) -> bool) -> (Vec<Stmt>, Vec<Stmt>) {
        stmts.iter().cloned().partition(|stmt| {
            let StmtKind::Declare(var, Some(value)) = &stmt.kind else { return false };
            let Some(roots) = self.roots(value).filter(|_| !self.changing.contains(var)) else { return false };
            if self.is_risky(value) {
                if !may_risk(var, value, &roots) {
                    return false;
                }
                self.risky.insert(var.clone());
            }
            self.roots.insert(var.clone(), roots);
            true
        })
    }
}

/// The array elements that an expression reads.
pub fn elements(expr: &Expr) -> Vec<&Expr> {
    loads(expr).into_iter().filter(|place| is_element(place)).collect()
}

pub fn is_element(place: &Expr) -> bool {
    match &place.kind {
        ExprKind::Field(base, _) => is_element(base),
        kind => matches!(kind, ExprKind::Index(..)),
    }
}

/// Whether this operation itself may trap, or never end, for some operands.
pub fn can_fault(expr: &Expr) -> bool {
    match &expr.kind {
        ExprKind::Binary(BinaryOp::Div | BinaryOp::Rem, _, by) => {
            expr.ty.is_int() && by.as_int().is_none_or(|by| by < 1)
        }
        ExprKind::Call(helper, _) => helper.body.iter().any(|stmt| {
            stmt.any(&|inner| inner.is_loop() || matches!(inner.kind, StmtKind::Call { .. }))
                || stmt.any_expr(&|part| can_fault(part) || is_element(part))
        }),
        _ => false,
    }
}

/// Whether copies of an iteration's code can stand side by side. A copy of a pointer is taken to be into user memory.
pub fn is_repeatable(scheduler: &Scheduler, kernel: &Kernel) -> bool {
    let pointers = scheduler.judge.pointers;
    kernel.folds.is_empty()
        && kernel.scatters.is_empty()
        && declared_vars(&kernel.code).iter().all(|var| pointers.space(&pointers.behind(&var.get())) == Space::Global)
}

pub fn stores(stmts: &[Stmt]) -> bool {
    stmts.iter().any(|stmt| stmt.any(&Stmt::is_store))
}

/// Whether the statements always run to their end.
pub fn runs_through(stmts: &[Stmt]) -> bool {
    crate::ir::jumps_out(stmts).is_empty() && !stmts.iter().any(|stmt| stmt.any(&Stmt::is_assertion))
}

/// Takes away each `if` without an `else` that is all the rest of an iteration, and gives their conditions.
pub fn unguard(code: &mut Vec<Stmt>, levels: &[Level]) -> Vec<Expr> {
    let mut guards = Vec::new();
    while let Some((Stmt { kind: StmtKind::If(condition, inside, otherwise), .. }, before)) = code.split_last() {
        let mut names = Names::of(code, levels);
        names.take(before, &|_, _, _| false);
        if !otherwise.is_empty() || !names.is_safe(condition) || stores(before) || !runs_through(before) {
            break;
        }
        guards.push(condition.clone());
        *code = [before, inside].concat();
    }
    guards
}

/// Declares the numbers of these levels, the fastest first, from a position among all their iterations.
pub fn numbers_at(levels: &[Level], position: Expr) -> Vec<Stmt> {
    let (mut rest, mut numbers) = (position, Vec::new());
    for (at, level) in levels.iter().enumerate() {
        let count = level.count.clone().cast(&rest.ty);
        let number = if at + 1 == levels.len() { rest.clone() } else { rest.clone() % &count };
        numbers.insert(0, Stmt::declare(&level.number, number));
        rest = rest / count;
    }
    numbers
}
