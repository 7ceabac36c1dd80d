//! Replaces calls of small pure helpers on integers, such as `index(i, j)` or `clamp(x, 0, n - 1)`, with their
//! formulas, so that analysis sees through subscripts and bounds. Other pure helpers stay functions.

use std::collections::BTreeMap;

use super::copy::{Values, substituted};
use super::effects::node_count;
use crate::ir::{Expr, ExprKind, Function, Stmt, StmtKind, rewrite_exprs};

/// In expression nodes.
const LARGEST_FORMULA: usize = 160;
const MOST_STATEMENTS: usize = 64;

pub fn expand(stmts: &mut [Stmt]) {
    let mut formulas = Formulas::default();
    rewrite_exprs(stmts, &mut |expr| formulas.expand(expr));
}

/// A small helper's result as one expression of its parameters.
pub fn formula(helper: &Function) -> Option<Expr> {
    let values = helper.params.iter().map(|param| (param.clone(), param.get())).collect();
    returned(&helper.body.iter().collect::<Vec<_>>(), values, &mut { MOST_STATEMENTS })
}

#[derive(Default)]
struct Formulas(BTreeMap<*const Function, Option<Expr>>);

impl Formulas {
    fn expand(&mut self, expr: &mut Expr) {
        let ExprKind::Call(helper, args) = &expr.kind else { return };
        let Some(mut formula) = self.of(helper).filter(|_| args.len() == helper.params.len()) else { return };
        formula.rewrite(&mut |part| part.span = expr.span);
        let value = substituted(&formula, &helper.params.iter().cloned().zip(args.iter().cloned()).collect());
        if node_count(&value) <= LARGEST_FORMULA {
            *expr = value;
        }
    }

    fn of(&mut self, helper: &Function) -> Option<Expr> {
        if let Some(known) = self.0.get(&(helper as _)) {
            return known.clone();
        }
        let on_integers = helper.result.is_int() && helper.params.iter().all(|param| param.ty.is_int());
        let mut formula = on_integers.then(|| formula(helper)).flatten();
        formula.iter_mut().for_each(|formula| formula.rewrite(&mut |part| self.expand(part)));
        self.0.insert(helper, formula.clone());
        formula
    }
}

/// What `stmts` return, given the values of the variables so far.
fn returned(stmts: &[&Stmt], mut values: Values, budget: &mut usize) -> Option<Expr> {
    *budget = budget.checked_sub(1)?;
    let (stmt, rest) = stmts.split_first()?;
    let evaluate = |expr: &Expr, values: &Values| {
        let is_unknown = |part: &Expr| match &part.kind {
            ExprKind::Var(var) => !values.contains_key(var) && var.constant.is_none(),
            other => matches!(other, ExprKind::AddressOf(_)),
        };
        (!expr.any(&is_unknown)).then(|| substituted(expr, values)).filter(|new| node_count(new) <= LARGEST_FORMULA)
    };
    let mut then = |first: &[Stmt], values: Values| {
        returned(&first.iter().chain(rest.iter().copied()).collect::<Vec<_>>(), values, budget)
    };
    let (var, value) = match &stmt.kind {
        StmtKind::Return(value) => return evaluate(value.as_ref()?, &values),
        StmtKind::If(condition, yes, no) => {
            let condition = evaluate(condition, &values)?;
            return Some(Expr::select(condition, then(yes, values.clone())?, then(no, values)?));
        }
        StmtKind::Block(None, inner) => return then(inner, values),
        StmtKind::Declare(_, None) => return then(&[], values),
        StmtKind::Declare(var, Some(value)) => (var, value),
        StmtKind::Assign(place, value) => (place.as_var()?, value),
        _ => return None,
    };
    // A formula that reuses its own results, as a hash does, would compute them many times.
    let value = evaluate(value, &values).filter(|value| var.ty.is_int() && node_count(value) <= 12)?;
    values.insert(var.clone(), value);
    then(&[], values)
}
