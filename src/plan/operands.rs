//! The body of a contraction: which parts of it whole rows or columns of iterations share, and what it sums.

use super::names::{Names, Roots, can_fault, elements, is_element};
use crate::analysis::{Operator, operator};
use crate::ir::{BinaryOp, Expr, ExprKind, Stmt, StmtKind, UnaryOp, Var, rewrite_stmts};

/// A value that one work-item computes for a whole row or column of a tile.
pub struct Operand {
    /// What stands for it in the body.
    pub var: Var,
    pub source: Expr,
    /// 0 if it changes across a tile, and 1 if it does not.
    pub side: usize,
    /// Neighbouring inner iterations load neighbouring elements.
    pub runs_along_loop: bool,
    /// It is an element that the original reads only under a condition, so it is loaded only if it is on the device.
    pub is_speculative: bool,
}

pub struct Extractor<'e> {
    pub names: &'e Names,
    /// The numbers that change across a tile, and down it.
    pub sides: &'e [Roots; 2],
    /// Safe values that are computed from these are worth sharing too.
    pub costly: Roots,
    pub may_speculate: &'e dyn Fn(&Expr) -> bool,
    /// The elements that each inner iteration reads, whatever its conditions say.
    pub sure: Vec<Expr>,
    pub operands: Vec<Operand>,
}

pub fn side_of(roots: &Roots, sides: &[Roots; 2]) -> Option<usize> {
    (0..2).rev().find(|&side| roots.is_disjoint(&sides[1 - side]))
}

impl Extractor<'_> {
    /// Replaces all that reads memory or can fault by operands, so that any work-item can run what is left.
    pub fn extract(&mut self, stmts: &mut [Stmt], is_sure: bool) -> Option<()> {
        for stmt in stmts {
            match &mut stmt.kind {
                StmtKind::Assign(place, _) if place.as_var().is_none() => return None,
                StmtKind::Declare(var, _) if !var.ty.is_arithmetic() => return None,
                StmtKind::Assign(_, value) | StmtKind::Declare(_, Some(value)) | StmtKind::If(value, ..) => {
                    self.extract_from(value, is_sure)?
                }
                StmtKind::Declare(..) | StmtKind::Block(..) | StmtKind::Leave(_) => {}
                _ => return None,
            }
            stmt.bodies_mut().into_iter().try_for_each(|body| self.extract(body, false))?;
        }
        Some(())
    }

    fn extract_from(&mut self, expr: &mut Expr, is_sure: bool) -> Option<()> {
        let roots = self.names.roots(expr);
        let is_costly = roots.as_ref().is_some_and(|roots| !roots.is_disjoint(&self.costly));
        if !self.names.is_risky(expr) && !is_costly && roots.is_some() {
            return Some(());
        }
        let side = roots.and_then(|roots| side_of(&roots, self.sides)).filter(|_| expr.ty.is_arithmetic());
        let is_allowed =
            is_sure || (!expr.any(&can_fault) && elements(expr).into_iter().all(|place| self.sure.contains(place)));
        if let Some(side) = side.filter(|_| is_allowed || (is_element(expr) && (self.may_speculate)(expr))) {
            if !self.operands.iter().any(|known| known.source == *expr) {
                let place = elements(expr).first().copied().unwrap_or(expr);
                let var = Var::temporary(super::member_name(place).replace("_value", ""), expr.ty.clone());
                let source = expr.clone();
                self.operands.push(Operand { var, source, side, runs_along_loop: false, is_speculative: !is_allowed });
            }
            *expr = self.operands.iter().find(|known| known.source == *expr)?.var.get();
            return Some(());
        }
        if is_element(expr) || can_fault(expr) || (expr.as_var().is_some() && self.names.is_risky(expr)) {
            return None;
        }
        let is_lazy = matches!(&expr.kind, ExprKind::Select(..))
            || matches!(&expr.kind, ExprKind::Binary(op, ..) if op.is_logical());
        let mut operands = expr.operands_mut().into_iter().enumerate();
        operands.try_for_each(|(at, operand)| self.extract_from(operand, is_sure && !(is_lazy && at > 0)))
    }
}

/// Turns `sum += a * b`, and a sum of such products, into fused multiply-adds.
pub fn fuse(body: &mut Vec<Stmt>, sums: &[Var]) {
    rewrite_stmts(body, &mut |mut stmt| {
        if let StmtKind::Assign(place, value) = &mut stmt.kind
            && place.as_var().is_some_and(|var| sums.contains(var) && var.ty.is_float())
            && operator(place, value) == Some(Operator::Add)
            && let ExprKind::Binary(op, first, second) = &value.kind
            && (**first == *place || **second == *place)
            && let Some(fused) =
                added(place.clone(), if **first == *place { second } else { first }, *op == BinaryOp::Sub)
        {
            *value = fused;
        }
        vec![stmt]
    });
}

fn added(sum: Expr, terms: &Expr, is_negated: bool) -> Option<Expr> {
    match &terms.kind {
        ExprKind::Binary(BinaryOp::Mul, a, b) => {
            let a = if is_negated { Expr::unary(UnaryOp::Negate, (**a).clone()) } else { (**a).clone() };
            Some(Expr::intrinsic("fma", vec![a, (**b).clone(), sum], terms.ty.clone()))
        }
        ExprKind::Binary(op @ (BinaryOp::Add | BinaryOp::Sub), a, b) => {
            added(added(sum, a, is_negated)?, b, is_negated != (*op == BinaryOp::Sub))
        }
        _ => None,
    }
}
